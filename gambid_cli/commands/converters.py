"""Text to values, for flags and config files alike."""

import math
import re
from typing import Any

import click

AUTO = "auto"


def choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


class Converter(click.ParamType):
    """Subclasses parse text, and raise ValueError if it is not what they expect."""

    expected: str

    def parse(self, text: str) -> Any:
        raise NotImplementedError

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return self.parse(value.strip())
        except ValueError, OverflowError:
            self.fail(f"expected {self.expected}, not {value[:80]!r}", param, ctx)


class Number(Converter):
    """A finite number within bounds. With `auto`, that word gives None, so that a flag can undo a config's value."""

    name = "number"

    def __init__(
        self,
        above: float | None = None,
        at_least: float | None = None,
        below: float | None = None,
        at_most: float | None = None,
        auto: bool = False,
    ) -> None:
        self.auto = auto
        bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
        self.bounds = {words: bound for words, bound in bounds.items() if bound is not None}
        self.expected = (
            "a number " + " and ".join(f"{words} {bound:g}" for words, bound in self.bounds.items())
        ).strip()

    def parse(self, text: str) -> float | None:
        if self.auto and text.lower() == AUTO:
            return None
        number, bound = float(text), self.bounds.get
        if not bound("above", -math.inf) < number < bound("below", math.inf):
            raise ValueError
        if not bound("at least", number) <= number <= bound("at most", number):
            raise ValueError
        return number


class Numbers(Converter):
    """So many finite numbers, separated by commas."""

    name = "numbers"

    def __init__(self, count: int, kind: type = float) -> None:
        self.count, self.kind = count, kind
        self.expected = f"{count} {'whole ' if kind is int else ''}numbers separated by commas"

    def parse(self, text: str) -> tuple[Any, ...]:
        numbers = tuple(map(self.kind, text.split(",")))
        if len(numbers) != self.count or not all(map(math.isfinite, numbers)):
            raise ValueError
        return numbers


class Crop(Numbers):
    def __init__(self) -> None:
        super().__init__(4, int)
        self.expected = "ROW,COL,HEIGHT,WIDTH in pixels, with the corner from 0 and the size from 1"

    def parse(self, text: str) -> tuple[int, ...]:
        numbers = super().parse(text)
        if min(numbers[:2]) < 0 or min(numbers[2:]) < 1:
            raise ValueError
        return numbers


class LonLatBox(Numbers):
    def __init__(self) -> None:
        super().__init__(4)
        self.expected = "WEST,SOUTH,EAST,NORTH in degrees of longitude and latitude"

    def parse(self, text: str) -> tuple[float, ...]:
        west, south, east, north = numbers = super().parse(text)
        if not (-180 <= min(west, east) <= max(west, east) <= 360 and max(abs(south), abs(north)) <= 90):
            raise ValueError
        if west >= east or south >= north:
            across = "; across the antimeridian, add 360 to EAST" if west > 0 > east else ""
            self.fail(f"{text} is inside out; give WEST,SOUTH,EAST,NORTH, the lower of each pair first{across}")
        return numbers


class Correlation(Converter):
    name = "correlation"
    expected = "one number or ROWS,COLS, each at least 0 and below 1"

    def parse(self, text: str) -> tuple[float, float] | None:
        if text.lower() == AUTO:
            return None
        numbers = [float(word) for word in text.split(",")]
        if len(numbers) > 2 or not all(0 <= number < 1 for number in numbers):
            raise ValueError
        return numbers[0], numbers[-1]


class Bands(Converter):
    name = "bands"
    expected = "band numbers from 1, or band names, separated by commas, each once"

    def parse(self, text: str) -> tuple[int | str, ...]:
        words = [word.strip() for word in text.split(",")]
        bands = tuple(int(word) if word.isdecimal() else word for word in words)
        if not all(bands) or len(set(bands)) < len(bands):
            raise ValueError
        return bands


class Size(Converter):
    """Bytes, in binary multiples."""

    name = "size"
    expected = "a size with its unit, such as 800M or 2G"

    def parse(self, text: str) -> int:
        found = re.fullmatch(r"([\d.]+) ?([KMGT])(I?B)?", text.upper())
        if not found:
            raise ValueError
        return int(float(found[1]) * 1024 ** (1 + "KMGT".index(found[2])))


class Assignment(Converter):
    name = "assignment"
    expected = "KEY=VALUE"

    def parse(self, text: str) -> tuple[str, str]:
        key, value = (word.strip() for word in text.split("=", 1))
        if not key or not value:
            raise ValueError
        return key.upper(), value
