"""The public functions. Each wraps its arrays as images and runs the same job as its command."""

import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.arrays.job import ArrayJob
from gambid_cli.core.array_image import ArrayImage
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Image, Layer
from gambid_cli.core.unit_names import UNITS, UNKNOWN
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.methods.flags import FLAGS
from gambid_cli.methods.table import DEFAULT_METHOD
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.resources import Resources
from gambid_cli.pipeline.settings import Settings

if TYPE_CHECKING:
    from xarray import Dataset

    from gambid_cli.matching.hits import Hit

Correlation = float | tuple[float, float] | None
Crop = tuple[int, int, int, int] | None


def denoise(
    image: "ArrayLike | Dataset",
    *,
    method: str = DEFAULT_METHOD,
    unit: str = "auto",
    out_unit: str | None = None,
    nodata: float | None = None,
    bands: Sequence[int | str] | None = None,
    crop: Crop = None,
    noise: str | Noise = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: Correlation = None,
    refine: Literal["network", "wiener", "none"] | None = None,
    samples: int | None = None,
    patch: int | None = None,
    window: int | None = None,
    strength: float | None = None,
    seed: int | None = None,
    criterion: str | None = None,
    dictionary: ArrayLike | os.PathLike[str] | None = None,
    atoms: int | None = None,
    joint: bool = False,
    stack: bool = False,
    past: int | None = None,
    volume: bool = False,
    matrix: bool = False,
    hot_pixels: bool = False,
    threads: int | None = None,
    tile: int | None = None,
    memory: int | None = None,
) -> Any:
    """Remove noise from an image, as `gambid denoise` does. What is left out is estimated.

    Parameters
    ----------
    image : array_like, dask.array.Array, xarray.DataArray or xarray.Dataset
        The last two axes are rows and columns. Any others hold bands, which are filtered one by one.
        xarray's dimensions go by their names, and of a Dataset only the images are filtered.
    method : str
        One of those that `gambid denoise --help` lists.
    unit : {"auto", "intensity", "amplitude", "db"}
        What the values are. Complex values are turned into intensity.
    out_unit : {"intensity", "amplitude", "db"}, optional
        The unit of the result. By default it is the image's.
    nodata : float, optional
        The value that marks missing pixels. NaN and masked pixels always do.
    bands : sequence of int, optional
        Only these bands of the third axis from the end, counting from 1. xarray's labels and variables may be named.
    crop : (row, col, height, width), optional
        Only this window.
    noise : str or Noise
        A noise law, such as "gamma" or "rician", or the result of `estimate_noise`.
    looks, sigma, gain : float, optional
        The speckle's number of looks, the additive noise's deviation, and the value of one photon.
    correlation : float or (float, float), optional
        Of the noise in adjacent pixels: one number, or one for rows and one for columns.
    refine : {"network", "wiener", "none"}, optional
        The default method's second stage.
    samples, patch, window : int, optional
        How many neighbours are drawn, and the full widths of the compared patches and of the search window.
    strength : float, optional
        Above 1 smooths more, and below 1 less.
    seed : int, optional
        Of the method's random draws.
    criterion, dictionary, atoms : optional
        For "glr": how patches are compared, a clean image or its path, and how many atoms to learn from that.
    joint : bool
        Let the bands borrow from each other.
    stack, volume : bool
        The first axis holds dates, or slices, which borrow from each other.
    past : int, optional
        With `stack`, a date borrows only from this many before it, so that adding a date changes no earlier result.
    matrix : bool
        The first axis holds the 4 or 9 real elements of a polarimetric matrix: C11, C12_real, C12_imag and so on.
    hot_pixels : bool
        Replace lone stuck pixels, which are otherwise kept as point targets.
    threads, tile, memory : int, optional
        The cores to use, the side of a tile in pixels, and the limit on working memory in bytes.

    Returns
    -------
    numpy.ndarray, or the image's own kind
        New values in float32. NaN and masked pixels come out as NaN, and other nodata and fill as they went in.
        What Dask holds stays lazy and keeps its chunks; only the sample for the estimate is computed at once.

    Raises
    ------
    UsageError
        If a keyword is wrong, or is one that the method would ignore.
    InputError
        If the image cannot be filtered.

    Examples
    --------
    >>> noisy = synthesize(np.full((128, 128), 10.0), looks=4)
    >>> bool(denoise(noisy).std() < noisy.std() / 4)
    True
    >>> round(float(denoise(noisy, unit="intensity", out_unit="db").mean()))
    10
    """
    tuning = {name: value for name, value in locals().items() if name in FLAGS and value is not None}
    if dictionary is not None:
        tuning["dictionary"] = _dictionary(dictionary)
    options = NoiseOptions.of(noise, looks, sigma, gain, correlation)
    settings = Settings(
        method, tuning, options, _unit(out_unit, "out_unit"), joint or None, stack, volume, hot_pixels, past=past
    )
    job = ArrayJob(settings, Resources(threads, memory, tile), _unit(unit), nodata, matrix)
    if not _is_a(image, "xarray", "DataArray", "Dataset"):
        return _run(job, _selected(image if _is_lazy(image) else np.asanyarray(image), bands, crop))
    from gambid_cli.arrays import labelled

    if crop is not None and len(crop) != 4:
        raise InputError(f"crop {crop} is no window; give (row, col, height, width)")
    function: Any = labelled.denoise_dataset if _is_a(image, "xarray", "Dataset") else labelled.denoise_data_array
    return function(_run, job, image, bands, crop and Window(*crop))


def estimate_noise(
    image: ArrayLike,
    *,
    unit: str = "auto",
    nodata: float | None = None,
    noise: str = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: Correlation = None,
) -> Noise:
    """Find an image's noise, as `gambid denoise --dry-run` does. What is given is held fixed.

    Parameters
    ----------
    image : array_like
        The last two axes are rows and columns. Any others hold more images with the same noise.
    unit, nodata, noise, looks, sigma, gain, correlation
        As in `denoise`.

    Returns
    -------
    Noise
        The `law`, with its `looks`, `sigma`, `gain` and `correlation`. It describes the intensity if the image is
        complex, amplitude or dB. `denoise`, `match` and `synthesize` take it as `noise`.

    Examples
    --------
    >>> found = estimate_noise(synthesize("sar", size=256, looks=4))
    >>> found.law, round(found.looks)
    ('gamma', 4)
    """
    options = NoiseOptions.of(noise, looks, sigma, gain, correlation)
    job = ArrayJob(Settings(), Resources(), _unit(unit), nodata)
    if _is_a(image, "xarray", "DataArray"):
        from gambid_cli.arrays.labelled import unlabelled

        job, image = unlabelled(job, cast(Any, image))
    if _is_lazy(image):
        from gambid_cli.arrays.sampling import Sampler

        (whole,) = job.images(image, Sampler(image))
    else:
        (whole,) = job.images(np.asanyarray(image))
    inspector = Inspector(whole, options)
    found = inspector.measure_together(inspector.image.layers)
    inspector.inspect_layer(inspector.image.layers[0], found=found)  # It refuses the values that a run would.
    return found.noise


def synthesize(
    clean: ArrayLike | str,
    *,
    size: int | tuple[int, int] | None = None,
    level: str | None = None,
    noise: str | Noise = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: Correlation = None,
    psf: float | None = None,
    imaging: str | None = None,
    damage: str | Sequence[str] = (),
    unit: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    tile: int | None = None,
    memory: int | None = None,
) -> Pixels:
    """Add noise to an image, as `gambid synth` does. With no noise keywords it is one-look speckle.

    Parameters
    ----------
    clean : array_like or {"structure", "texture", "dead-leaves", "sar"}
        An image, or the name of a built-in scene. Each image along any leading axes gets its own noise.
    size : int or (rows, columns), optional
        Of a built-in scene. By default it is 512.
    level : {"N1", ..., "N8"}, optional
        One of the thesis's noise levels, in place of the other noise keywords.
    noise, looks, sigma, gain, correlation
        As in `denoise`. Looks and gain are 1 unless given.
    psf : float, optional
        The deviation in pixels of a Gaussian blur after the speckle.
    imaging : str, optional
        An instrument that draws its own noise, in place of the noise keywords, such as "radar", "mri" or "b-mode".
    damage : str or sequence of str, optional
        What then happens to the image, in order, such as ``("decibels", "floor", "nearest")``.
    unit : {"intensity", "amplitude", "db"}, optional
        Of the clean values and of the result. The noise is always drawn on intensity.
    seed : int
        The same seed gives the same pixels.
    threads, tile, memory
        As in `denoise`.

    Returns
    -------
    numpy.ndarray
        A new float32 array, which is never clipped. Nodata stays as it was.

    Examples
    --------
    >>> noisy = synthesize(np.ones((256, 256)), looks=4)
    >>> round(float(noisy.std()), 1)
    0.5
    """
    from gambid_cli.pipeline import synthesize as job

    options, steps = (
        NoiseOptions.of(noise, looks, sigma, gain, correlation),
        [damage] if isinstance(damage, str) else damage,
    )
    synthesis = job.Synthesis.of(options, level, psf, _unit(unit), seed, imaging, steps)
    image: Image
    if isinstance(clean, str):
        image = scene = job.Scene(clean, size, synthesis)
        result = np.empty(scene.shape, np.float32)
        places: dict[Layer, tuple[int, ...]] = {image.layers[0]: ()}
    elif size is None:
        image = array = ArrayImage(clean)
        result, places = array.copy(), {layer: array.index(layer) for layer in array.layers}
    else:
        raise UsageError("size is for a built-in scene; an array keeps its own")

    def store(layer: Layer, part: Window, noisy: Pixels, clean: Pixels | None) -> None:
        np.copyto(result[places[layer]][part.slices], noisy, where=~np.isnan(noisy))

    layers = {layer: (synthesis, (seed, *place)) for layer, place in places.items()}
    job.synthesize(image, layers, Resources(threads, memory, tile), store)
    return result


def match(
    image: ArrayLike,
    templates: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
    *,
    criterion: str = "glr",
    top: int | None = None,
    false_alarms: float | None = None,
    inverted: bool = False,
    unit: str = "auto",
    nodata: float | None = None,
    bands: Sequence[int] | None = None,
    crop: Crop = None,
    noise: str | Noise = "auto",
    looks: float | None = None,
    sigma: float | None = None,
    gain: float | None = None,
    correlation: Correlation = None,
    threads: int | None = None,
    tile: int | None = None,
    memory: int | None = None,
) -> list["Hit"]:
    """Find templates in an image whatever their brightness and contrast, as `gambid match` does.

    Parameters
    ----------
    image : array_like
        One band of rows and columns.
    templates : array_like, or a list or a mapping of them
        In the image's unit. Those in a list are named "0", "1" and so on.
    criterion : {"glr", "stabilised-glr", "correlation", "stabilised-correlation"}
        How a template is compared with the image.
    top : int, optional
        At most this many hits. By default there are ten.
    false_alarms : float, optional
        Give every hit above the score that the noise alone passes this many times in the scene.
    inverted : bool
        Also count objects that are dark where the template is bright.
    unit, nodata, bands, crop, noise, looks, sigma, gain, correlation, threads, tile, memory
        As in `denoise`.

    Returns
    -------
    list of Hit
        Best first, and never overlapping. `row` and `col` are the template's top-left pixel in the whole image.

    Examples
    --------
    >>> image = synthesize("dead-leaves", size=128, looks=4)
    >>> template = synthesize("dead-leaves", size=128, looks=1000)[40:64, 70:94]
    >>> [(hit.row, hit.col) for hit in match(image, template, top=1)]
    [(40, 70)]
    """
    from gambid_cli.pipeline.match import Matcher, Query

    options = NoiseOptions.of(noise, looks, sigma, gain, correlation)
    scene = _one_band("the image", _selected(np.asanyarray(image), bands, crop), _unit(unit), nodata)
    layer = Inspector(scene, options).inspect_first()
    shapes = {}
    for name, values in _named(templates).items():
        template = _one_band(name, values, None, nodata)
        own_unit = "intensity" if np.iscomplexobj(values) and layer.unit != UNKNOWN else layer.stored_unit
        shapes[name] = LayerPlan.of(template, template.layers[0], own_unit, layer.linear).read(template)
    matcher = Matcher(scene, layer, shapes, Query(criterion, top, false_alarms, inverted))
    hits = matcher.run(Resources(threads, memory, tile))
    return [replace(hit, row=hit.row + crop[0], col=hit.col + crop[1]) for hit in hits] if crop else hits


def evaluate(
    result: ArrayLike,
    reference: ArrayLike | None = None,
    *,
    noisy: ArrayLike | None = None,
    peak: float | None = None,
    unit: str = "auto",
    domain: str | None = None,
    regions: Mapping[str, Any] | None = None,
    nodata: float | None = None,
    bands: Sequence[int] | None = None,
    threads: int | None = None,
    tile: int | None = None,
    memory: int | None = None,
) -> dict[str, Any]:
    """Score a result against the clean image, the noisy one, or both, as `gambid evaluate` does.

    Parameters
    ----------
    result : array_like
        One band of rows and columns.
    reference : array_like, optional
        The clean image, for PSNR, SSIM and edge preservation.
    noisy : array_like, optional
        The image that was filtered, for ENL, CNR, the bias and the ratio image.
    peak : float, optional
        Of PSNR and SSIM. By default it is 255 for a uint8 reference, and the range of any other.
    unit : {"auto", "intensity", "amplitude", "db"}
        Of all the real arrays; a complex one gives intensity. It is found from `noisy`, and without that is intensity.
    domain : {"intensity", "amplitude", "db"}, optional
        The unit in which PSNR and SSIM are taken. By default it is the reference's.
    regions : mapping, optional
        Where to measure, with the keys of a regions file. Those left out are chosen on `noisy`.
    nodata, bands, threads, tile, memory
        As in `denoise`.

    Returns
    -------
    dict
        The scores and settings, named as in `gambid evaluate --format json`. One that the arguments do not allow is
        None. One that the pixels do not allow, such as MS-SSIM below 176 a side, is NaN or infinite.

    Examples
    --------
    >>> clean = np.full((64, 64), 100.0)
    >>> round(evaluate(clean + 2.55, clean, peak=255)["psnr"])
    40
    """
    from gambid_cli.metrics.region_settings import parse_regions
    from gambid_cli.pipeline import evaluate as job

    if reference is None and noisy is None and not regions:
        raise UsageError("nothing to compare the result with; give `reference`, `noisy` or both")
    if reference is None and (peak is not None or domain):
        raise UsageError("`peak` and `domain` are for PSNR and SSIM, which need `reference`")
    if peak is not None and not 0 < peak < math.inf:
        raise UsageError(f"peak must be finite and above 0, not {peak}")
    given, stated, domain = parse_regions(regions or {}, "regions"), _unit(unit), _unit(domain, "domain")
    images = {}
    for name, values in ("result", result), ("reference", reference), ("noisy", noisy):
        if values is not None or name == "result":
            array = _selected(np.asanyarray(values), bands, None)
            images[name] = _one_band(name, array, None if np.iscomplexobj(array) else stated, nodata)
            shapes = images["result"].array.shape, images[name].array.shape
            if shapes[0] != shapes[1]:
                raise InputError(f"result has shape {shapes[0]} and {name} has {shapes[1]}; they must be equal")
    found = Inspector(images["noisy"]).inspect_first() if "noisy" in images else None
    shown = found.stored_unit if found and (found.unit != UNKNOWN or not domain) else "intensity"

    def reading(image: ArrayImage) -> job.Reading:
        own_unit = "intensity" if np.iscomplexobj(image.array) else stated or shown
        return job.Reading(image, LayerPlan.of(image, image.layers[0], own_unit), image.array.dtype == np.uint8)

    scored = reading(images["result"])
    tiling, baseline = (
        job.tiling_for([(scored.image, scored.plan.layer)], Resources(threads, memory, tile)),
        job.Baseline(),
    )
    if "reference" in images:
        clean = reading(images["reference"])
        baseline = job.Baseline(clean, job.Scale.of(clean, tiling, domain, peak and float(peak)))
    if found:
        before = job.Reading(images["noisy"], found)
        baseline = replace(baseline, noisy=before, survey=job.Survey.of(before, given))
    elif regions:
        baseline = replace(baseline, survey=job.Survey.without_noisy(scored, given))
    return job.score(scored, baseline, tiling)


def _is_a(value: object, library: str, *kinds: str) -> bool:
    """A library that the program has not imported has made no value, and is slow to load."""
    return library in sys.modules and isinstance(value, tuple(getattr(sys.modules[library], kind) for kind in kinds))


def _is_lazy(image: object) -> bool:
    return _is_a(image, "dask.array", "Array")


def _run(job: ArrayJob, array: Any) -> Any:
    if not _is_lazy(array):
        return job.run(np.asanyarray(array))
    from gambid_cli.arrays.lazy import denoise_lazily

    return denoise_lazily(job, array)


def _unit(unit: str | None, keyword: str = "unit") -> str | None:
    if unit not in (None, "auto", *UNITS):
        raise UsageError(f"unknown unit {unit!r}; {keyword} must be one of auto, {', '.join(UNITS)}")
    return None if unit == "auto" else unit


def _selected(array: Any, bands: Sequence[int | str] | None, crop: Crop) -> Any:
    if crop is not None:
        if len(crop) != 4 or array.ndim < 2 or not Window(*crop).fits((array.shape[-2], array.shape[-1])):
            raise InputError(f"crop {crop} does not lie within the shape {array.shape}; give (row, col, height, width)")
        array = array[(..., *Window(*crop).slices)]
    if bands is not None:
        if array.ndim < 3 or not len(bands) or not all(band in range(1, array.shape[-3] + 1) for band in bands):
            raise InputError(f"the shape {array.shape} has no bands {bands}; they count from 1")
        array = array[..., [int(band) - 1 for band in bands], :, :]
    return array


def _one_band(name: str, values: ArrayLike, unit: str | None, nodata: float | None) -> ArrayImage:
    image = ArrayImage(values, name, unit, nodata)
    if len(image.layers) > 1:
        raise InputError(f"{name} must be 2-D, with rows and columns only, not the shape {image.array.shape}")
    return image


def _named(templates: object) -> Mapping[str, Any]:
    if not isinstance(templates, Mapping | Sequence | np.ndarray) or not len(templates):
        raise InputError("expected a template array, or a list or mapping of them")
    if isinstance(templates, Mapping):
        return templates
    several = np.ndim(templates[0]) >= 2
    return {str(number): template for number, template in enumerate(templates)} if several else {"0": templates}


def _dictionary(given: ArrayLike | os.PathLike[str]) -> Pixels:
    if not isinstance(given, str | os.PathLike):
        return ArrayImage(given, "the dictionary").copy()
    from gambid_cli.batch.templates import read_dictionary  # Only a path needs the code for files.

    return read_dictionary(os.fspath(given))
