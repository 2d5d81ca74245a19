"""Imports point one way, and the manual's links lead somewhere."""

import re

import pytest

from tests.conftest import ROOT

LAYERS = ["commands", "batch", "rasters", "methods", "matching", "metrics", "simulate", "noise", "core"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    source = "".join(path.read_text() for path in (ROOT / "gambid_cli" / layer).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) gambid_cli\.(\w+)", source))
    assert layer in imported and not imported & set(LAYERS[: LAYERS.index(layer)])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
