"""A template made ready for one criterion and one band's noise."""

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.matching.domain import Domain, inflation
from gambid_cli.matching.positive import positive_template
from gambid_cli.matching.power_fit import as_rows
from gambid_cli.matching.scoring import Scale
from gambid_cli.matching.texture import detail_weights
from gambid_cli.matching.windows import Pattern
from gambid_cli.noise import gamma_moments

LARGEST_SIDE = 1024
_FEWEST_PIXELS = 4  # Two go to the contrast and the brightness.
_CLUTTER = np.outer(*[0.85 ** np.arange(-4.0, 5.0) ** 2] * 2)  # The correlation of a scene's own structure.
_MOST_CLUTTER = 8.0
_CUT = "cut out the object with a margin of its background"


def check_size(name: str, shape: tuple[int, ...], scene: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"{name}: a template has rows and columns only, not the shape {shape}")
    size = f"{name}: the template is {shape[0]}x{shape[1]} pixels"
    if shape[0] > scene[0] or shape[1] > scene[1]:
        raise InputError(f"{size}, larger than the {scene[0]}x{scene[1]} image; the image comes first, then templates")
    if max(shape) > LARGEST_SIDE:
        raise InputError(f"{size}, over the limit of {LARGEST_SIDE} a side; {_CUT}")


class Template:
    def __init__(self, name: str, pixels: np.ndarray, domain: Domain, size: tuple[int, int], inverted: bool) -> None:
        pixels = np.where(np.isfinite(pixels), pixels, np.nan).astype(np.float64)
        valid = np.count_nonzero(~np.isnan(pixels))
        if not valid:
            raise InputError(f"{name}: the template is all nodata; cut it where the image has data")
        if valid < _FEWEST_PIXELS:
            raise InputError(f"{name}: the template has fewer than {_FEWEST_PIXELS} valid pixels; {_CUT}")
        if np.nanmax(pixels) - np.nanmin(pixels) <= 1e-6 * np.nanmax(np.abs(pixels)):
            raise InputError(f"{name}: the template is flat, so it would match anywhere; {_CUT}")
        if np.nanmax(pixels) <= 0 and (domain.law or domain.noise.speckle) and not domain.is_raw:
            raise InputError(f"{name}: the template has no value above 0; give it in the image's unit")
        self.name = name
        self.height, self.width = pixels.shape
        shape, looks = domain.shape(pixels), domain.law.looks if domain.law else 0.0
        self.pattern = Pattern(detail_weights(shape) if looks else shape, size)
        self.screen = _scale(self.pattern, domain.covariance, 0.5, domain, inverted)
        """The scale of the closed form."""
        self.scored, self.scale = self.pattern, self.screen
        """The shape and scale of the fit that gives the score."""
        if domain.law:
            logs = np.log(positive_template(pixels))
            pixel_misfit = -looks * gamma_moments.log_bias(looks) if looks else 0.5
            self.scored = self.pattern if looks else Pattern(logs, size)
            self.scale = _scale(self.scored, domain.pixel_covariance, pixel_misfit, domain, inverted)
            self.log_rows = as_rows(logs - np.nanmean(logs))
            self.weight_rows = as_rows(np.where(self.scored.valid, self.scored.centred, np.nan))
        self.is_glr = domain.is_glr
        self._freedom = max(self.pattern.pixels - self.scale.spent, 0.5) / self.scale.inflation

    def score(self, root: np.ndarray) -> np.ndarray:
        """F = t^2 for a likelihood ratio, or the correlation C; 0 for inverted contrast, unless that counts."""
        square = np.maximum(root, 0) ** 2
        return square if self.is_glr else np.sqrt(square / (square + self._freedom))

    def root(self, score: np.ndarray) -> np.ndarray:
        """The inverse of `score`."""
        return np.sqrt(score if self.is_glr else self._freedom * score**2 / np.maximum(1 - score**2, 1e-12))


def _scale(pattern: Pattern, covariance: np.ndarray, pixel_misfit: float, domain: Domain, inverted: bool) -> Scale:
    along_shape = inflation(pattern.centred, covariance)
    spent = along_shape + inflation(pattern.valid.astype(float), covariance)
    if not domain.is_glr:
        return Scale(along_shape, spent, pixel_misfit, 0.0, 1.0, 1.0, bool(inverted))
    # Two deviations of the misfit, and a tenth for an error in the noise estimate.
    most_share = 1.1 + 2 * float(2 * (covariance**2).sum() / pattern.pixels) ** 0.5
    clutter = min(max(inflation(pattern.centred, _CLUTTER) / along_shape, 1.0), _MOST_CLUTTER)
    return Scale(along_shape, spent, pixel_misfit, 0.5, most_share, clutter, bool(inverted))
