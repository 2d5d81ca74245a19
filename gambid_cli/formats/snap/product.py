"""NAME.dim with its NAME.data. The image is its backscatter; an output of the same kind also has all the rest."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import ArrayFile
from gambid_cli.formats.arrays.variable import Variable, Windowed
from gambid_cli.formats.arrays.writer import ArrayWriter, check_layout_kept
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal import reader as gdal
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.matrix import reader as folders
from gambid_cli.formats.matrix.names import RECORD
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.radar import snap
from gambid_cli.formats.radar.complex_parts import other_part_file, part_in_file
from gambid_cli.formats.radar.labels import REASON_TAG
from gambid_cli.formats.radar.names import auxiliary_file, polarisation_of, stem_of
from gambid_cli.formats.snap.description import as_text, describe_results, move_files, parse

_ENVI_TYPES = {"uint8": 1, "int16": 2, "int32": 3, "float32": 4, "float64": 5, "uint16": 12, "uint32": 13}
_RADAR_UNIT = re.compile(r"(intensity|amplitude)(_db)?|db|real|imaginary", re.IGNORECASE)


class SnapProduct(ArrayFile):
    def __init__(self, path: str, options: ReadOptions, opened: ExitStack) -> None:
        self.folder, text = Path(snap.folder_of(path)), Path(path).read_bytes()
        self.description = parse(text, path)
        present, files = set(os.listdir(self.folder)), {}
        for band in snap.bands_in(text.decode("latin-1")):
            if not band.is_virtual:
                if not {f"{band.name}.img", f"{band.name}.hdr"} <= present:
                    raise InputError(f"{path}: {self.folder.name} lacks the band {band.name}; copy or export it again")
                files[band] = str(self.folder / f"{band.name}.img")
        # Opening them all shows one that is truncated, which would otherwise be copied as it is.
        whole = ReadOptions(nodata=options.nodata)
        every = {band: opened.enter_context(gdal.open_file(file, whole)) for band, file in files.items()}
        self.parts = _chosen(path, every, options.bands)
        tags = read_tags(path)
        super().__init__(path, replace(options, bands=None), list(map(_variable, self.parts)), tags)

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix != ".data":
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        if self.options.crop:
            raise InputError(
                f"{self.path}: --crop and --bbox would misplace its grids and metadata; "
                "take a Subset in SNAP first, or name the output .tif"
            )
        return partial(SnapWriter, source=self)

    def _read_grid(self) -> Grid:
        return self.parts[0].grid


class SnapWriter(ArrayWriter):
    source: SnapProduct

    def _save(self) -> None:
        source = self.source
        others = [stem_of(other) for part in source.parts if (other := other_part_file(part.path))]
        replaced = {stem_of(part.path) for part in source.parts} | set(others)
        self.path.mkdir()
        for path in source.folder.iterdir():
            if path.is_dir():
                shutil.copytree(path, self.path / path.name, copy_function=shutil.copyfile)
            elif path.name.partition(".img")[0].removesuffix(".hdr") not in replaced:
                shutil.copyfile(path, self.path / path.name)
        for variable, part in zip(source.variables, source.parts, strict=True):
            self._save_band(variable, Path(part.path).with_suffix(".hdr"))
        describe_results(source.description, source, self.profile, others, has_files=True)
        move_files(source.description, self.path.stem)
        self.path.with_suffix(".dim").write_bytes(as_text(source.description))
        is_filtered = {REASON_TAG: "see each band"} if any(REASON_TAG in b.tags for b in self.profile.bands) else {}
        (self.path / RECORD).write_text(json.dumps(is_filtered | self.profile.tags, indent=1))

    def _save_band(self, variable: Variable, old_header: Path) -> None:
        """SNAP reads big-endian numbers, whatever the ENVI header says."""
        (band,), dtype = self.bands_of(variable), self.profile.dtype
        with open(self.path / f"{band.name}.img", "wb") as file:
            for _, values in self.results(variable):
                file.write(values.astype(dtype.newbyteorder(">")).tobytes())
        facts = {
            "data type": _ENVI_TYPES[dtype.name],
            "byte order": 1,
            "header offset": 0,
            "band names": f"{{ {band.name} }}",
            "data gain values": f"{{{band.scale}}}",
            "data offset values": f"{{{band.offset}}}",
        }
        stale = "|".join([*facts, "description", "data ignore value"])
        kept = re.sub(rf"(?im)^({stale})\s*=\s*(\{{[^}}]*\}}|.*)\s*", "", old_header.read_text("latin-1")).rstrip()
        lines = "".join(f"\n{key} = {value}" for key, value in facts.items())
        (self.path / f"{band.name}.hdr").write_text(f"{kept}{lines}\n", "latin-1")


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[SnapProduct]:
    with ExitStack() as opened, closing(SnapProduct(path, options, opened)) as product:
        yield product


def read_tags(path: str) -> dict[str, str]:
    return folders.read_tags(snap.folder_of(path))


def _chosen(path: str, files: Mapping[snap.SnapBand, ImageFile], wanted: Sequence[int | str] | None) -> list[ImageFile]:
    """If any band has a radar's unit, those that have none are something else."""
    stored = {band.name.lower() for band in files}
    images = {band: file for band, file in files.items() if _is_image(file.path, stored)}
    found = [file for band, file in images.items() if _RADAR_UNIT.fullmatch(band.unit or "")] or list(images.values())
    if not found:
        raise InputError(f"{path}: none of its bands holds backscatter; give a product with intensity or amplitude")
    chosen = []
    for band in map(str, wanted or ()):
        named = [file for file in images.values() if band.lower() in _names_of(file)]
        named = named or [
            file for at, file in enumerate(found, 1) if band.upper() in (str(at), polarisation_of(file.path))
        ]
        if not named:
            offer = ", ".join(str(file.band(file.layers[0]).name) for file in list(images.values())[:12])
            raise InputError(f"{path}: has no band {band} to filter; give --bands from {offer}")
        chosen += named
    return list(dict.fromkeys(chosen)) or found


def _is_image(file: str, stored: set[str]) -> bool:
    """A pair of parts is read through its first, unless its intensity is there too."""
    if (part := part_in_file(file)) and other_part_file(file):
        return part.is_real and part.intensity_name.lower() not in stored
    return not auxiliary_file(file)


def _names_of(file: ImageFile) -> set[str]:
    return {name.lower() for name in (file.band(file.layers[0]).name or "", stem_of(file.path))}


def _variable(file: ImageFile) -> Variable:
    (layer,) = file.layers
    band = replace(file.band(layer), other_part=None, tags={})
    return Variable(Windowed(file.shape, partial(file.raw, layer)), "yx", (band,), name=str(band.name))
