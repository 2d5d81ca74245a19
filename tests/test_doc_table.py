"""Scripts write the manual's measured tables."""

import re

import pytest

from benchmarks import doc_table
from tests.conftest import ROOT

PAGE = "Before.\n<!-- Measured: a -->\nold\n<!-- End of a -->\n<!-- Measured: a-b -->\nkept\n<!-- End of a-b -->\n"


def refresh(folder, page, name, table):
    (folder / "page.md").write_text(page, "utf-8")
    (folder / "table.md").write_text(table, "utf-8")
    doc_table.main(folder / "page.md", name, folder / "table.md")
    return (folder / "page.md").read_text("utf-8")


def test_only_the_named_region_is_replaced(tmp_path):
    once = refresh(tmp_path, PAGE, "a", "| 1.9° |\n\n")
    assert once == PAGE.replace("old", "\n| 1.9° |\n")
    assert refresh(tmp_path, once, "a", "| 1.9° |\n") == once


@pytest.mark.parametrize(
    ("page", "table"),
    [
        (PAGE, "\n"),
        (PAGE * 2, "new"),
        (PAGE.replace("End of a ", ""), "new"),
        ("\n".join(PAGE.split("\n")[::-1]), "new"),
    ],
    ids=["no output", "two regions", "no end", "end first"],
)
def test_a_page_is_left_alone_when_something_is_amiss(tmp_path, page, table):
    with pytest.raises(SystemExit, match=r"\.md: "):
        refresh(tmp_path, page, "a", table)
    assert (tmp_path / "page.md").read_text("utf-8") == page


def test_each_table_that_make_writes_has_its_place(tmp_path):
    rules = (ROOT / "Makefile").read_text() + (ROOT / "benchmarks/thesis/rules.mk").read_text()
    places = re.findall(r"(?:doc_table |call doc_table,)(docs/\S+\.md)[ ,]([\w-]+)", rules)
    assert len(places) >= 5
    for page, name in places:
        assert "\nthe new table\n" in refresh(tmp_path, (ROOT / page).read_text("utf-8"), name, "the new table")
