import csv
import io
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gambid_cli.report.tables import format_rows

ROWS = [
    {"name": "lee_5x5.tif", "psnr": np.float32(21.5), "count": np.int64(3), "bias": -0.001},
    {"name": "b.tif", "psnr": math.nan, "count": 12, "bias": None},
]


def test_table_aligns_text_left_and_numbers_right():
    assert format_rows(ROWS, "table", decimals={"psnr": 2, "bias": 2}).splitlines() == [
        "name          psnr  count  bias",
        "lee_5x5.tif  21.50      3  0.00",
        "b.tif            -     12     -",
    ]


def test_markdown_has_a_rule_under_the_chosen_columns():
    assert format_rows(ROWS, "markdown", ["name", "count"]).splitlines() == [
        "| name        | count |",
        "| ---         |  ---: |",
        "| lee_5x5.tif |     3 |",
        "| b.tif       |    12 |",
    ]


def test_json_has_null_for_what_is_not_finite():
    text = format_rows([{"a": np.float32("nan"), "b": {"c": [math.inf, np.int8(2)]}}], "json")
    assert json.loads(text) == [{"a": None, "b": {"c": [None, 2]}}]


def test_csv_keeps_precision_and_negative_numbers():
    assert format_rows(ROWS, "csv") == "name,psnr,count,bias\nlee_5x5.tif,21.5,3,-0.001\nb.tif,,12,\n"


def test_csv_without_rows_keeps_its_header():
    assert format_rows([], "csv", ["row", "col"]) == "row,col\n"


@pytest.mark.parametrize("name", ["=1+1.tif", "+a.tif", "-a.tif", "@a.tif", " =a.tif"])
def test_csv_names_are_no_formulas(name):
    assert format_rows([{"name": name}], "csv").splitlines()[1] == f"'{name}"


def test_markdown_names_are_no_markup():
    text = format_rows([{"name": "_a_|<b>*c*[d](e).tif"}], "markdown")
    assert text.splitlines()[2] == r"| \_a\_\|\<b\>\*c\*\[d\](e).tif |"


@given(st.text(st.characters(), min_size=1))
def test_any_name_takes_one_line_that_can_be_printed(name):
    rows = [{"name": name, "score": 1}]
    for style, header_lines in (("table", 1), ("csv", 1), ("markdown", 2)):
        assert len(format_rows(rows, style).encode().decode().splitlines()) == header_lines + 1
    assert [len(line) for line in csv.reader(io.StringIO(format_rows(rows, "csv")))] == [2, 2]
    assert json.loads(format_rows(rows, "json"))[0]["score"] == 1
