"""A result's scores in plain words."""

from bisect import bisect
from typing import NamedTuple

from gambid_cli.report.tables import Row, is_missing

GRADES = ("good", "fair", "poor")
TOPICS = ("Noise left", "Structure removed", "Level")

_SOME, _MUCH, _NEARLY_ALL = 0.3, 0.45, 0.85
"""In deviations of the noise. A clean image, scored as a result, mostly stays below the first."""
_PATCH, _WIDE = 0.02, 0.2
"""Shares of the image. Chance marks less than the first."""
_KEPT_DB, _MOVED_DB = 0.1, 0.5
_UNSEEN_SHIFT = 0.01
"""In deviations of the noise. dB mislead where the mean is near 0, or holds the bias of noisy magnitudes."""


class Finding(NamedTuple):
    grade: str
    word: str
    clause: str
    """Says it after the result's name."""
    detail: str = ""


def findings(row: Row) -> list[Finding]:
    """One for each of `TOPICS`, or none without a noisy image whose noise could be measured."""
    if is_missing(row["ratio_error"]):
        return []
    return [_noise(row), _amount(row, "structure_removed", "removes {} structure"), _level(row)]


def sentence(row: Row) -> str:
    """What follows the name of a result that has findings."""
    noise, structure, level = (finding.clause for finding in findings(row))
    return f"{noise}, {structure}, and {level}."


def _noise(row: Row) -> Finding:
    if row["noise_left"] >= _NEARLY_ALL:
        return Finding("poor", "nearly all", "leaves nearly all the noise")
    return _amount(row, "noise_left", "leaves {} noise")


def _amount(row: Row, fault: str, clause: str) -> Finding:
    overall, area = bisect((_SOME, _MUCH), row[fault]), row[f"{fault}_area"]
    grade = max(overall, bisect((_PATCH, _WIDE), area))
    word = ("little", "some", "much")[grade]
    detail = f"plainly on {area:.0%} of the image" if area >= _PATCH else ""
    return Finding(GRADES[grade], word, clause.format(word) + (f" ({detail})" if detail else ""), detail)


def _level(row: Row) -> Finding:
    bias, area = row["bias_db"], row["level_moved_area"]
    change = "" if is_missing(bias) else f"{bias:+z.2f} dB"
    is_close = bool(change) and abs(bias) <= _KEPT_DB
    if is_close or row["level_moved"] < _UNSEEN_SHIFT:
        if grade := bisect((_PATCH, _WIDE), area):
            where = f"on {area:.0%} of the image"
            return Finding(GRADES[grade], "moved", f"moves the level {where}", where)
        return Finding("good", "kept", "keeps the level", change if is_close else "as far as the noise allows")
    if not change:
        return Finding("poor", "moved", "moves the level")
    word, verb = ("lower", "lowers") if bias < 0 else ("higher", "raises")
    return Finding(
        GRADES[bisect((_KEPT_DB, _MOVED_DB), abs(bias))], word, f"{verb} the level by {abs(bias):.2f} dB", change
    )
