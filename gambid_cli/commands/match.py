"""`gambid match`."""

from typing import Any

import click

from gambid_cli.commands import options
from gambid_cli.commands.config import config_flag
from gambid_cli.commands.messages import say
from gambid_cli.commands.text_outputs import style_for
from gambid_cli.matching import CRITERIA

FORMATS = ("table", "json", "csv", "geojson")
_FILE = click.Path(readable=False)


@click.command()
@click.argument("image", type=_FILE)
@click.argument("templates", metavar="TEMPLATE...", nargs=-1, required=True, type=_FILE)
@config_flag
@click.option(
    "--criterion",
    type=options.choice(*CRITERIA),
    default="glr",
    metavar="NAME",
    help=f"One of {', '.join(CRITERIA)}.  [default: glr]",
)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="At most N hits.  [default: 10]")
@click.option(
    "--false-alarms",
    type=options.Number(above=0),
    help="Give every hit above the score that the noise alone passes this many times in the scene.",
)
@click.option("--inverted/--no-inverted", help="Also count objects that are dark where the template is bright.")
@click.option("--format", "style", type=options.choice(*FORMATS), help="[default: as -o ends, or table]")
@click.option("-o", "--output", type=_FILE, metavar="FILE", help="Write the hits here instead of printing them.")
@click.option(
    "--score-map", type=_FILE, metavar="FILE.tif", help="Write the score of the window centred on each pixel."
)
@click.option("--preview", type=_FILE, metavar="FILE.png", help="Draw the hits on the scene, and beside the template.")
@options.noise_flags
@options.unit_flag
@options.bands_flag
@options.crop_flag
@options.nodata_flag
@options.resource_flags
@options.overwrite_flag
@options.quiet_flag
def match(image: str, templates: tuple[str, ...], **flags: Any) -> None:
    """Find objects in a noisy image, whatever their brightness and contrast.

    A TEMPLATE is a file, a folder of them, a window of IMAGE (@ROW,COL,HEIGHT,WIDTH), or a window of another image
    (FILE@ROW,COL,HEIGHT,WIDTH). Its nodata pixels are left out. One band is searched: the first, or that of --bands.

    \b
      gambid match scene.tif ship.tif
      gambid match scene.tif @412,380,24,24 --preview hits.png
      gambid match scene.tif ships/ --false-alarms 0.1 -o ships.geojson

    Hits come best first, and never overlap. row and col are the template's top-left pixel; x, y, lon and lat are its
    centre.
    """
    from gambid_cli.batch.matching import Outputs, Request, match_file
    from gambid_cli.commands.progress import progress
    from gambid_cli.pipeline.match import Query

    style = flags["style"] or style_for(flags["output"], {f".{name}": name for name in FORMATS[1:]})
    query = Query(**{name: flags[name] for name in ("criterion", "top", "false_alarms", "inverted")})
    request = Request(options.noise_options(flags), options.read_options(flags), options.resources(flags), query)
    outputs = Outputs(style, *(flags[name] for name in ("output", "score_map", "preview", "overwrite")))
    with progress(1, flags["quiet"]) as bar:
        summary, text = match_file(image, templates, request, outputs, bar.advance)
    if not flags["quiet"]:
        say(summary)
    click.echo(text, nl=False)
