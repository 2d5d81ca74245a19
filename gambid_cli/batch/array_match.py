"""Finding templates in an array."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.arrays import Pixels
from gambid_cli.batch.array_noise import _as_pixels
from gambid_cli.batch.inspection import _level
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.search import plan_tiles, search_tiles
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.hits import Hit, Shortlist
from gambid_cli.matching.search import Search
from gambid_cli.noise.estimation import estimate
from gambid_cli.noise.options import NoiseOptions, correlation_pair
from gambid_cli.noise.sampling import take_sample
from gambid_cli.noise.unit import unit_from_values
from gambid_cli.rasters.options import UNITS, Window
from gambid_cli.rasters.units import convert


def match(
    image: ArrayLike,
    templates: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
    *,
    criterion: str = "glr",
    top: int | None = None,
    false_alarms: float | None = None,
    inverted: bool = False,
    unit: str = "auto",
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: float | tuple[float, float] | None = None,
    threads: int | None = None,
    tile: int | None = None,
) -> list[Hit]:
    """Find templates in a 2-D image, whatever their brightness and contrast. The keywords are `gambid match`'s flags.

    `templates` is one 2-D array, a list of them (named "0", "1" and so on) or a mapping from names, all in the
    image's unit. NaN and masked pixels are nodata. Hits come best first: ten, unless `top` or `false_alarms` is given.
    """
    options = NoiseOptions(noise, looks, sigma, gain, None if correlation is None else correlation_pair(correlation))
    if unit not in ("auto", *UNITS):
        raise UsageError(f"unknown unit {unit!r}; choose from auto, {', '.join(UNITS)}")
    pixels = _as_pixels(image)
    if pixels.ndim != 2:
        raise InputError(f"the image must have rows and columns only, not the shape {pixels.shape}; pick one band")
    sample = take_sample(pixels)
    stored = "intensity" if np.iscomplexobj(image) else None if unit == "auto" else unit
    if stored is None and not options.takes_magnitudes:
        stored = unit_from_values(sample)

    def linear(values: Pixels) -> Pixels:
        wanted = "amplitude" if noise in ("rayleigh", "rician") else "intensity"
        return convert(values.copy(), stored, wanted) if stored and stored != wanted else values

    found = estimate(linear(sample), options)

    def read(window: Window) -> Pixels:
        row, col, height, width = window
        return found.to_working(linear(pixels[row : row + height, col : col + width]))

    domain = Domain(criterion, found.variance, _level(found.to_working(linear(sample))))
    shapes = [(name, found.to_working(linear(_as_pixels(template)))) for name, template in _named(templates).items()]
    search = Search(shapes, domain, (pixels.shape[0], pixels.shape[1]), inverted)
    shortlist = Shortlist(search, top, false_alarms)
    for _, part in search_tiles(read, search, plan_tiles(search, Resources(threads, tile=tile))):
        shortlist.add(part)
    return shortlist.hits()


def _named(templates: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> Mapping[str, ArrayLike]:
    if not isinstance(templates, Mapping | Sequence | np.ndarray) or not len(templates):
        raise InputError("expected a template array, or a list or mapping of them")
    if isinstance(templates, Mapping):
        return templates
    several = np.ndim(templates[0]) >= 2
    return {str(number): template for number, template in enumerate(templates)} if several else {"0": templates}
