"""Complex data kept as two real bands or files, by their names. Light enough for planning.

Smoothing the parts would cancel the signal, so a pair is read as one complex band. Only its power is used, for which it
does not matter which part is which.
"""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.radar import snap

_PAIRS = [("i", "q"), ("real", "imag"), ("real", "imaginary"), ("re", "im"), ("in-phase", "quadrature")]
_WORD = "|".join(sorted({word for pair in _PAIRS for word in pair}, key=lambda word: (-len(word), word)))
_FORMS = [re.compile(form, re.IGNORECASE) for form in (rf"()({_WORD})([_ .].+|)", rf"(.+[_ .-])({_WORD})()")]
POLARISATION = re.compile(r"(?<![a-z0-9])[hv]{2}(?![a-z0-9])", re.IGNORECASE)
MATRIX_PART = re.compile(r"[ct]\d\d_(real|imag)", re.IGNORECASE)


class Part(NamedTuple):
    """A name, split around the word that marks the part."""

    before: str
    word: str
    after: str

    @property
    def is_real(self) -> bool:
        return any(self.word.lower() == real for real, _ in _PAIRS)

    @property
    def is_polarised(self) -> bool:
        return bool(POLARISATION.search(self.before + self.after))

    @property
    def intensity_name(self) -> str:
        """As SNAP has it: Intensity_VV for i_VV."""
        return f"{self.before}Intensity{self.after}"

    @property
    def other_names(self) -> list[str]:
        """What the other part may be called, in the same letter case."""
        word = self.word.lower()
        others = [pair[pair[0] == word] for pair in _PAIRS if word in pair]
        case = str.upper if self.word.isupper() else str.capitalize if self.word[0].isupper() else str.lower
        return [self.before + case(other) + self.after for other in others]


def part_named(name: str) -> Part | None:
    """A matrix's elements are not among them: their sign and phase are the signal."""
    found = next(filter(None, (form.fullmatch(name) for form in _FORMS)), None)
    return Part(*found.groups()) if found and not MATRIX_PART.fullmatch(name) else None


def part_in_file(path: str) -> Part | None:
    """A letter or two may only number a series of files, so they need a polarisation or a SNAP product too."""
    part = part_named(os.path.splitext(os.path.basename(path))[0])
    return part if part and (len(part.word) > 2 or part.is_polarised or snap.is_in_product(path)) else None


def other_part_file(path: str) -> str | None:
    """The file beside this one that holds the other part, such as q_VV.img for i_VV.img."""
    part = part_in_file(path)
    for name in part.other_names if part else ():
        other = path.removesuffix(os.path.basename(path)) + name + os.path.splitext(path)[1]
        with suppress(OSError), open_bytes(other):
            return other
    return None
