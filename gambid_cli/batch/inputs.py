"""From what the user names (files, folders, globs, archives, a list) to inputs, each with its output."""

import glob
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import TextIO

from gambid_cli.batch.extras import find_extras
from gambid_cli.errors import UsageError
from gambid_cli.formats.archives import split_archive
from gambid_cli.formats.foreign import SIDE_FORMATS, foreign_by_content, foreign_by_name
from gambid_cli.formats.matrix.names import RECORD, description_of, element_files, elements_in
from gambid_cli.formats.medical.names import is_dicom_file
from gambid_cli.formats.radar import snap
from gambid_cli.formats.radar.complex_parts import other_part_file, part_in_file
from gambid_cli.formats.radar.names import is_browse_picture, is_hdf5_product
from gambid_cli.formats.stores import files_in
from gambid_cli.formats.table import BARE_PIXELS, has_image_suffix, is_store, names_a_store, output_name, read_tags
from gambid_cli.urls import public_name

_PREVIEW = ".preview.png"


@dataclass(frozen=True)
class Input:
    path: str
    """Text, since pathlib would spoil a GDAL path such as /vsizip//data/a.zip/b.tif."""
    name: PurePath
    """Its output's place below the output folder."""
    left_out: str | None = None
    """Why it is not to be processed."""


def find_inputs(names: Iterable[str], output: str | None = None, stdin: TextIO | None = None) -> list[Input]:
    """Expand the names, in order and each file once. "-" reads a list. Nothing is looked for in the output folder.

    A name that leads nowhere stays in the list, to fail alone when it is opened. A glob may match nothing.
    """
    avoided = os.path.realpath(output) if output and not _is_users_file(output) else None
    found: dict[str, Input] = {}
    for name in map(os.fspath, names):
        for entry in _listed(stdin or sys.stdin) if name == "-" else [name]:
            for item in _or_what_there_is(list(_expand(entry, avoided))):
                found.setdefault(_absolute(item.path), item)
    inputs = _gather_matrices(list(found.values()))
    extras = find_extras([item.path for item in inputs])
    return [replace(item, left_out=item.left_out or extras.get(item.path)) for item in inputs]


def pair_outputs(inputs: Sequence[Input], output: str) -> list[tuple[Input, Path]]:
    """Give each input its output, or refuse names that collide with each other or with an input."""
    wanted = [item for item in inputs if not item.left_out]
    is_one_product = len(wanted) == 1 and (os.path.isdir(wanted[0].path) or snap.is_product(wanted[0].path))
    if is_one_product and output.endswith(".dim"):  # SNAP's name for a product, whose pixels lie in NAME.data.
        if not wanted[0].path.lower().endswith((".data", ".dim")):
            raise UsageError(f"{output}: only a SNAP product can be written as one; name a folder or a .tif")
        pairs = [(item, Path(output).with_suffix(".data")) for item in inputs]
    # A product's folder that an earlier run made is the output itself, not a folder of outputs.
    elif is_folder(output) and not (is_one_product and Path(output, RECORD).is_file()):
        pairs = [(item, Path(output, item.name)) for item in inputs]
    elif len(wanted) > 1:
        raise UsageError(f"{len(wanted)} inputs need a folder; end the output with a slash: -o {output}/")
    else:
        pairs = [(item, Path(output)) for item in inputs]
    sources = {_file_key(_container(item.path)): item for item in inputs}
    taken: dict[str, Input] = {}
    for item, target in pairs:
        if item.left_out:
            continue
        if (key := _file_key(str(target))) and key in sources:
            raise UsageError(f"{target} would overwrite the input {sources[key].path}; name another output")
        if (other := taken.setdefault(str(target).casefold(), item)) is not item:
            raise UsageError(
                f"{other.path} and {item.path} would both become {target}; "
                "name their folders instead, which become subfolders, or run them apart"
            )
    return pairs


def is_folder(output: str) -> bool:
    return (output.endswith(("/", os.sep)) or os.path.isdir(output)) and not names_a_store(output)


def identify(path: str) -> tuple[str, int, int]:
    """An input's absolute path, with the size and time of the file that holds it (zeros if that is not local)."""
    try:
        inside = files_in(path) if is_store(path) else elements_in(path).values()
        files = [os.stat(file) for file in inside or [_container(path)]]
    except OSError, ValueError:
        return _absolute(path), 0, 0
    return _absolute(path), sum(file.st_size for file in files), max(file.st_mtime_ns for file in files)


def _is_users_file(output: str) -> bool:
    """Such an output stays among the inputs that a folder or glob gives, so that it cannot be overwritten."""
    if not (os.path.isfile(output) or is_store(output)):
        return False
    return "GAMBID_VERSION" not in read_tags(output)


def _container(path: str) -> str:
    """The file that holds an archive's member or a variable."""
    variable = _variable(path)
    return variable[1] if variable else (split_archive(path) or (path,))[0]


def _variable(path: str) -> re.Match[str] | None:
    """The file and the variable in a name such as NETCDF:"a.nc":vv."""
    parts = re.fullmatch(r'\w+:"?([^":]+)"?:(.+)', path)
    return parts if parts and os.path.isfile(parts[1]) and not os.path.exists(path) else None


def _absolute(path: str) -> str:
    if inside := split_archive(path):
        return f"/{path.split('/')[1]}/{os.path.realpath(inside[0])}/{inside[1]}".rstrip("/")
    return os.path.realpath(path) if os.path.exists(path) else path


def _file_key(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino


def _listed(stream: TextIO) -> list[str]:
    """One name a line, or names ended by NUL as `find -print0` gives them."""
    text = stream.read().removeprefix("\ufeff")
    lines = text.split("\0") if "\0" in text else re.split(r"\r\n|\r|\n", text)
    return [line if os.path.exists(line) else line.strip() for line in lines if line.strip()]


def _expand(name: str, avoided: str | None) -> Iterator[Input]:
    inside = split_archive(name)
    if inside and name.startswith("/vsizip/") and not PurePosixPath(inside[1]).suffix.lower().removesuffix(".safe"):
        yield from _in_zip(inside[0], PurePath(), inside[1]) or [_file(name, PurePath())]
    elif os.path.exists(name):
        yield from _existing(name, avoided)
    elif not re.search(r"[*?\[]", name) or name.startswith("/vsi") or "://" in name:
        yield _file(name, PurePath())
    else:
        root = os.path.realpath(os.path.dirname(re.split(r"[*?\[]", name)[0]))
        # A glob that starts inside the output folder asks for it by name.
        asked = avoided is None or PurePath(root).is_relative_to(avoided)
        for match in sorted(glob.glob(os.path.expanduser(name), recursive=True)):
            real = os.path.realpath(match)
            is_output = real == avoided or (not asked and PurePath(real).is_relative_to(avoided or ""))
            if not is_output and _glob_means(name, match):
                yield from _existing(_snap_product_of(match) or match, avoided)
            elif not is_output:
                yield from _passed_over(match, PurePath())


def _glob_means(pattern: str, match: str) -> bool:
    """A pattern that ends in a suffix names its format; one that ends in * takes what a folder would give."""
    if not pattern.endswith("*") or os.path.isdir(match) or match.lower().endswith(".zip"):
        return not match.endswith(_PREVIEW)
    return _is_raster(match, os.path.exists)


def _existing(path: str, avoided: str | None) -> list[Input]:
    if os.path.basename(path).lower() == "manifest.safe":
        path = os.path.dirname(path) or "."
    elif snap.is_product(path) and elements_in(snap.folder_of(path)):
        path = snap.folder_of(path)
    if is_store(path) or names_a_store(path):
        return [_file(os.path.abspath(path) if path.rstrip("/") in (".", "..") else path.rstrip("/"), PurePath())]
    if os.path.isdir(path):
        if os.path.realpath(path) == avoided:
            raise UsageError(f"{path} is both an input and the output folder; name another output")
        return list(_in_folder(path, PurePath(_product_name(os.path.abspath(path))), avoided))
    return (path.lower().endswith(".zip") and _in_zip(path, PurePath())) or [_file(path, PurePath())]


def _in_folder(folder: str, below: PurePath, avoided: str | None, above: tuple[str, ...] = ()) -> Iterator[Input]:
    real = os.path.realpath(folder)
    if real in above or (above and real == avoided):  # A link may lead back up.
        return
    try:
        names = sorted(name for name in os.listdir(folder) if _is_visible(name))
    except OSError:
        yield _file(folder, below.parent)
        return
    if "measurement" in names and ("manifest.safe" in names or real.upper().endswith(".SAFE")):
        yield from _in_folder(os.path.join(folder, "measurement"), below, avoided, (*above, real))
        return
    if is_store(folder) or names_a_store(folder):
        yield _file(folder, below.parent)
        return
    if element_files(names):
        yield Input(folder.rstrip("/"), below)
        return
    if above and (product := _snap_product_of(folder)):
        yield _file(product, below.parent)
        return
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            yield from _in_folder(path, below / _product_name(name), avoided, (*above, real))
        elif name.lower().endswith(".zip"):
            yield from _in_zip(path, below) or [_file(path, below)]
        elif not _is_raster(path, os.path.exists):
            yield from _passed_over(path, below)
        elif os.path.realpath(path) != avoided:
            yield _file(path, below)


def _snap_product_of(folder: str) -> str | None:
    return next(filter(snap.is_product, description_of(folder)), None)


def _passed_over(path: str, below: PurePath) -> list[Input]:
    """An image of another format is listed as left out. Any other file is not listed."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in SIDE_FORMATS:
        return [replace(_file(path, below), left_out=f"{SIDE_FORMATS[suffix]} beside other rasters; give it by name")]
    is_unmarked = not suffix[1:].isalpha() and os.path.isfile(path)
    kind = foreign_by_name(path) or (foreign_by_content(path) if is_unmarked else None)
    return [replace(_file(path, below), left_out=f"{kind}, which gambid cannot read")] if kind else []


def _or_what_there_is(found: list[Input]) -> list[Input]:
    """Where there are only images of other formats, they are tried, so that the run fails and says why.

    One is enough of those that cannot be read, of which a folder may have hundreds.
    """
    if any(not item.left_out and not is_browse_picture(item.path) for item in found):
        return found
    others = [item for item in found if item.left_out]
    tried = [item for item in others if os.path.splitext(item.path)[1].lower() in SIDE_FORMATS] or others[:1]
    return [*(item for item in found if not item.left_out), *(replace(item, left_out=None) for item in tried)]


def _in_zip(archive: str, below: PurePath, within: str = "") -> list[Input]:
    """The rasters of an archive: of a SAFE, only its measurements. None if it is broken."""
    import zipfile

    try:
        with zipfile.ZipFile(archive) as opened:
            names = set(opened.namelist())
    except OSError, zipfile.BadZipFile:
        return []
    members = [PurePosixPath(name) for name in sorted(names) if name.startswith(within) and not name.endswith("/")]
    members = [member for member in members if not member.is_absolute() and all(map(_is_visible, member.parts))]
    if any(re.search(r"\.SAFE/|(^|/)manifest\.safe$", name, re.IGNORECASE) for name in names):
        members = [member for member in members if member.parent.name == "measurement"]
    prefix = f"/vsizip/{os.path.abspath(archive)}"
    exists = {f"{prefix}/{name}" for name in names}.__contains__
    others = [member for member in members if not _is_raster(f"{prefix}/{member}", exists)]
    members = [member for member in members if _is_raster(f"{prefix}/{member}", exists)]
    shared = len(PurePosixPath(posixpath.commonpath([str(member.parent) for member in members] or [""])).parts)
    below /= _product_name(archive)
    found = [_file(f"{prefix}/{member}", below.joinpath(*member.parent.parts[shared:])) for member in members]
    found += [item for member in others for item in _passed_over(f"{prefix}/{member}", below / member.parent)]
    return _or_what_there_is(found)


def _is_visible(name: str) -> bool:
    """Also rules out "..", by which an archive could place an output outside the output folder."""
    return not name.startswith(".") and name != "__MACOSX"


def _is_raster(name: str, exists: Callable[[str], bool]) -> bool:
    stem, suffix = os.path.splitext(name)
    if is_dicom_file(name):
        return True
    if suffix.lower() in BARE_PIXELS:
        return exists(f"{name}.hdr") or exists(f"{stem}.hdr")
    return (has_image_suffix(name) or is_hdf5_product(name)) and not name.endswith(_PREVIEW)


def _product_name(path: str) -> str:
    return re.sub(r"(?<=.)(\.SAFE)?(\.zip)?$", "", os.path.basename(path), flags=re.IGNORECASE)


def _file(path: str, below: PurePath) -> Input:
    name = public_name(path.split("?")[0] if "://" in path else path)
    if variable := _variable(path):
        name = f"{PurePath(variable[1]).stem}_{PurePosixPath(variable[2]).name}.tif"
    if (part := part_in_file(path)) and other_part_file(path):
        name = part.intensity_name + os.path.splitext(name)[1]
    return Input(path, below / output_name(name, path))


def _gather_matrices(inputs: list[Input]) -> list[Input]:
    """A signed element cannot be filtered alone, so C3/*.bin stands for the folder."""
    names: dict[str, list[str]] = {}
    for item in inputs:
        names.setdefault(os.path.dirname(item.path), []).append(os.path.basename(item.path))
    gathered: dict[str, Input] = {}
    elements = {folder: set(element_files(files).values()) for folder, files in names.items()}
    for item in inputs:
        folder, name = os.path.split(item.path)
        if name in elements[folder] and os.path.isfile(item.path):
            item = Input(folder or ".", PurePath(os.path.basename(os.path.abspath(folder))))
        gathered.setdefault(item.path, item)
    return list(gathered.values())
