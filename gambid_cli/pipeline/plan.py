"""Everything that denoising decides before it filters a pixel."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gambid_cli.core.image import Image
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.pipeline.agreement import in_agreement
from gambid_cli.pipeline.groups import Group, Series, groups_of
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.settings import Settings
from gambid_cli.pipeline.stacks import as_channels, stacks_of

_THICKEST = 3
"""In pixels: slices further apart than this have too little in common to be a volume by default."""
_KEPT_SAMPLES = 16
"""An image of more layers has each sample read again when it is needed, so that memory does not grow with them."""


@dataclass(frozen=True)
class Plan:
    """A plain value, which holds no open file and can be sent to another process."""

    method: str
    revision: int
    tuning: Mapping[str, Any]
    layers: Sequence[Sequence[LayerPlan]]
    """Of each image."""
    groups: Sequence[Group]


def make_plan(images: Sequence[Image], settings: Settings, wanted: Collection[int] | None = None) -> Plan:
    """For one image, or for those of a stack's dates or of joint channels. Those that are not `wanted` only lend."""
    image, method = images[0], METHODS[settings.method]
    if image.is_diffusion and settings.volume is not False:
        raise InputError(
            f"{image.name}: is a diffusion series, whose anisotropy gambid would distort; use MRtrix3's dwidenoise "
            "or DIPY's patch2self, or pass --no-volume to filter each slice alone"
        )
    spacing = image.voxel[0] / max(image.voxel[1:]) if image.voxel else None
    if settings.volume is None and "slices" in method.together and not settings.stack and len(images) == 1:
        settings = replace(settings, volume=spacing is not None and spacing <= _THICKEST)
    keeps_samples = method.uses_sample and len(image.layers) <= _KEPT_SAMPLES
    inspectors = [
        Inspector(each, settings.noise, number, keeps_samples, settings.hot_pixels)
        for number, each in enumerate(images)
    ]
    joint = settings.joint or (settings.joint is None and image.is_colour_picture and "joint" in method.together)
    wanted = range(len(images)) if wanted is None else wanted
    every_series: list[Series]
    if image.is_matrix:
        every_series = [[inspectors[0].inspect()]]
        _check_matrix(image, settings)
    else:
        if settings.stack:
            every_series = list(stacks_of(inspectors, settings, joint, wanted))
        else:
            every_series = [as_channels(inspectors)] if images[1:] else list(_volumes(inspectors[0], settings, joint))
        _check_axes(image, every_series, settings)
    every_series = [[_for_output(images, date, settings.out_unit) for date in series] for series in every_series]
    if settings.joint is None and any(layer.overlay for layer in every_series[0][0]):
        joint = False  # The colours of a scanner's screen repeat one grey, with the same noise.
    if not (settings.stack or settings.volume):
        every_series = [[date] for series in every_series for date in series]

    if image.is_matrix:
        groups = [Group("matrix", series) for series in every_series if not series[0][0].copied]
    else:
        groups = [group for series in every_series for group in groups_of(series, joint, wanted, settings, spacing)]
    start = -1 if settings.past else 0
    found = {layer.key: layer for series in every_series for date in series[start:] for layer in date}
    found |= {layer.key: replace(layer, notes=layer.notes + group.notes) for group in groups for layer in group.wanted}
    layers = [[found[number, layer] for layer in each.layers] for number, each in enumerate(images)]
    return Plan(settings.method, method.revision, settings.tuning, layers, groups)


def _for_output(images: Sequence[Image], layers: Sequence[LayerPlan], unit: str | None) -> Sequence[LayerPlan]:
    if unit is None:
        return layers
    for layer in layers:
        if layer.unit == UNKNOWN and not layer.copied:
            name = images[layer.image].name
            raise InputError(f"{name}: --out-unit needs the input's unit, which it does not show; pass --unit")
    return [replace(layer, asked_unit=unit) for layer in layers]


def _volumes(inspector: Inspector, settings: Settings, joint: bool) -> Iterator[Series]:
    """Series of slices, which agree on their unit and law. An ordinary image is a series of one."""
    plans = {plan.layer: plan for plan in inspector.inspect(pools=bool(settings.volume or inspector.image.voxel))}
    volumes = inspector.image.volumes
    if settings.volume and not joint and len({layer.page for layer in plans}) == 1:
        volumes = [[[layer] for layer in plans]]  # GDAL's tools keep the slices of a volume as bands.
    for volume in volumes:
        channels = [in_agreement(inspector, [plans[layer] for layer in each]) for each in zip(*volume, strict=True)]
        yield list(zip(*channels, strict=True))


def _check_axes(image: Image, every_series: Sequence[Series], settings: Settings) -> None:
    """Refuse a flag that finds nothing to filter together."""
    longest = max(map(len, every_series))
    channels = max(sum(layer.is_signal for layer in date) for series in every_series for date in series)
    if settings.stack and longest == 1 and not settings.past:
        raise InputError(
            f"{image.name}: is the only date of its place, track and polarisation; give the others, or drop --stack"
        )
    if settings.volume and longest == 1:
        cause = "with --joint, its bands are channels" if settings.joint else "it has one slice"
        raise InputError(f"{image.name}: --volume would do nothing, since {cause}; drop the flag")
    if settings.joint and channels < 2:
        raise InputError(
            f"{image.name}: --joint would do nothing, since it has one channel; drop the flag, or give "
            "with it the file whose name differs only in the polarisation, as X_VH.tif does from X_VV.tif"
        )


def _check_matrix(image: Image, settings: Settings) -> None:
    is_able = "matrix" in METHODS[settings.method].together
    faults = {
        f"--method {settings.method} would spoil it; use gambid or boxcar": not is_able,
        "--stack and --volume cannot take it; drop the flag": settings.stack or settings.volume,
        "its elements always share their weights; drop --no-joint": settings.joint is False,
        "radar has no stuck pixels; drop --hot-pixels": settings.hot_pixels,
        "it has no refinement stage; drop --refine": "refine" in settings.tuning.keys() - settings.saved,
        "its elements have no other unit; drop --out-unit": settings.out_unit not in (None, "intensity"),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"{image.name}: is a polarimetric matrix, and {fault}")
