"""Imports keep to an allow-list, and the manual's links lead somewhere."""

import ast
import re
import sys

import pytest

from tests.conftest import ROOT

PACKAGE = ROOT / "gambid_cli"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

EVERYWHERE = "errors urls version numpy"
# What each package or top module may import, apart from itself and the standard library.
ALLOWED = {
    "errors": "",
    "urls": "",
    "version": "",
    "core": "numba llvmlite",
    "noise": "core",
    "simulate": "core noise scipy PIL",
    "metrics": "core scipy",
    "matching": "core noise simulate scipy",
    "methods": "core noise matching numba llvmlite scipy",
    "pipeline": "core noise simulate metrics matching methods psutil scipy",
    "formats": "core pipeline.layer_plan rasterio affine tifffile filelock nibabel pydicom zarr netCDF4 cftime",
    "report": "core metrics matching formats.grid PIL imageio",
    "batch": "core noise simulate metrics matching methods pipeline formats report distributed",
    "arrays": "core noise pipeline formats.cubes.conventions formats.header formats.radar.labels dask xarray",
    # xarray is for an annotation, and the templates are for a dictionary's path.
    "api": "core noise metrics matching methods pipeline arrays xarray batch.templates",
    "commands": "core noise simulate metrics matching methods pipeline formats report batch click yaml tqdm",
    "__init__": "api",
    "__main__": "commands",
}


def imports_of(path):
    """Dotted names, without the package's own. Those inside functions count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).removeprefix("gambid_cli.") for alias in node.names)


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_every_part_of_the_package_has_an_allow_list():
    assert {part_of(path) for path in PACKAGE.rglob("*.py")} == set(ALLOWED)


@pytest.mark.parametrize("part", ALLOWED)
def test_a_part_imports_only_what_it_is_allowed(part):
    allowed = tuple(f"{name}." for name in (part, *sys.stdlib_module_names, *f"{ALLOWED[part]} {EVERYWHERE}".split()))
    paths = [path for path in PACKAGE.rglob("*.py") if part_of(path) == part]
    assert not [(path.name, name) for path in paths for name in imports_of(path) if not f"{name}.".startswith(allowed)]


def test_the_pipeline_knows_no_path():
    paths = [path for path in (PACKAGE / "pipeline").glob("*.py") if path.name != "limits.py"]  # That reads /proc.
    assert not [name for path in paths for name in imports_of(path) if name.split(".")[0] in ("os", "pathlib")]


def test_only_measure_reaches_the_estimator():
    outside = [path for path in PACKAGE.rglob("*.py") if part_of(path) != "noise"]
    used = {name.split(".")[1] for path in outside for name in imports_of(path) if name.startswith("noise.")}
    assert used <= {"measure", "differences", "model", "options", "laws", "stabilise", "gamma_moments", "sampling"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
