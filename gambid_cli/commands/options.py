"""The flags that commands share, declared once. Nothing here imports NumPy, so that `--help` is quick."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from gambid_cli.commands.converters import (
    AUTO,
    Assignment,
    Bands,
    Correlation,
    Crop,
    Number,
    Numbers,
    Size,
    choice,
)
from gambid_cli.core.unit_names import UNITS
from gambid_cli.core.window import Window
from gambid_cli.errors import UsageError
from gambid_cli.formats.options import DTYPES, Box, ReadOptions, WriteOptions
from gambid_cli.noise.options import LAWS, NoiseOptions

if TYPE_CHECKING:
    from gambid_cli.pipeline.resources import Resources

__all__ = ["Number", "Numbers", "choice"]

Flags = Mapping[str, Any]
Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _none_for_auto(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    return None if value == AUTO else value


noise_flags = together(
    click.option(
        "--noise",
        type=choice(*LAWS),
        metavar="LAW",
        callback=_none_for_auto,
        help=f"The noise law: {', '.join(LAWS)}.",
    ),
    click.option("--looks", type=Number(above=0, auto=True), help="Equivalent number of looks of the speckle."),
    click.option(
        "--sigma", type=Number(at_least=0, auto=True), help="Deviation of the additive noise, in linear units."
    ),
    click.option("--gain", type=Number(above=0, auto=True), help="Value of one photon."),
    click.option(
        "--correlation",
        type=Correlation(),
        metavar="R|ROWS,COLS",
        help="Correlation of adjacent pixels' noise, in intensity.",
    ),
)
unit_flag = click.option(
    "--unit", type=choice(AUTO, *UNITS), callback=_none_for_auto, help="What the input's values are.  [default: auto]"
)
out_unit_flag = click.option("--out-unit", type=choice(*UNITS), help="Unit of the output.  [default: the input's]")
bands_flag = click.option("--bands", type=Bands(), metavar="LIST", help="Only these bands, such as 1,3 or VV,VH.")
crop_flag = click.option("--crop", type=Crop(), metavar="ROW,COL,HEIGHT,WIDTH", help="Only this window.")
nodata_flag = click.option(
    "--nodata", type=float, metavar="VALUE", help="The value that marks missing pixels, in place of the file's own."
)
format_flags = together(
    click.option(
        "--dtype",
        type=choice(*DTYPES),
        metavar="TYPE",
        help=f"Type of the output, rounded and clipped: {', '.join(DTYPES)}.  [default: float32; a PNG keeps its own]",
    ),
    click.option("--cog/--no-cog", help="Write a Cloud Optimized GeoTIFF."),
    click.option(
        "--co",
        type=Assignment(),
        multiple=True,
        metavar="KEY=VALUE",
        callback=lambda ctx, param, pairs: dict(pairs),
        help="A GDAL creation option, such as COMPRESS=NONE. May be repeated.",
    ),
)
overwrite_flag = click.option("--overwrite/--no-overwrite", help="Replace existing outputs, whatever they hold.")
quiet_flag = click.option("-q", "--quiet", is_flag=True, help="Print only what needs your attention, such as errors.")
resource_flags = together(
    click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all allowed]"),
    click.option("--tile", type=click.IntRange(min=16), metavar="PIXELS", help="Side of a tile.  [default: to fit]"),
    click.option("--memory", type=Size(), help="Limit for the whole run, such as 2G.  [default: 1.4G]"),
)


def noise_options(flags: Flags) -> NoiseOptions:
    return NoiseOptions(flags["noise"] or AUTO, flags["looks"], flags["sigma"], flags["gain"], flags["correlation"])


def read_options(flags: Flags) -> ReadOptions:
    """From those of the flags that the command has."""
    crop, box = flags.get("crop"), flags.get("bbox")
    if crop and box:
        raise UsageError("--crop and --bbox each choose the area; keep one")
    if (keeps_noise := flags.get("keep_thermal_noise", False)) and not flags["calibrate"]:
        raise UsageError("--keep-thermal-noise would do nothing, since only --calibrate removes it; drop the flag")
    given = {name: flags.get(name) for name in ("unit", "nodata", "bands", "calibrate")}
    return ReadOptions(
        crop=Window(*crop) if crop else None, bbox=Box(*box) if box else None, keep_thermal_noise=keeps_noise, **given
    )


def write_options(flags: Flags) -> WriteOptions:
    creation = tuple(sorted(flags["co"].items()))
    return WriteOptions(dtype=flags["dtype"], cog=flags["cog"], creation=creation)


def resources(flags: Flags) -> Resources:
    from gambid_cli.pipeline.resources import Resources

    return Resources(flags["threads"], flags["memory"], flags["tile"])
