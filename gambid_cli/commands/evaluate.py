"""`gambid evaluate`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gambid_cli.commands import options
from gambid_cli.commands.config import config_flag
from gambid_cli.commands.messages import complain
from gambid_cli.commands.text_outputs import style_for
from gambid_cli.core.unit_names import UNITS
from gambid_cli.errors import UsageError

if TYPE_CHECKING:
    from gambid_cli.batch.evaluation import Evaluation
    from gambid_cli.metrics.regions import Regions

_FORMATS = {".txt": "table", ".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".htm": "html"}
_IMAGE_SUFFIXES = {".tif", ".tiff", ".png", ".jpg", ".jpeg", ".img", ".bin", ".jp2", ".vrt"}


@click.command()
@click.argument("results", nargs=-1, required=True, metavar="RESULT...")
@click.option("--reference", metavar="CLEAN", help="The clean image, or a folder of them named as the results are.")
@click.option("--noisy", metavar="NOISY", help="The image that was filtered, or a folder of them.")
@click.option(
    "--peak",
    type=options.Number(above=0, auto=True),
    help="Peak of PSNR and SSIM.  [default: 255 for 8-bit grey levels, else the reference's range]",
)
@click.option("--domain", type=options.choice(*UNITS), help="Unit of PSNR and SSIM.  [default: the reference's]")
@click.option("--regions", metavar="FILE.yaml", help="Where to measure ENL and CNR.  [default: chosen on NOISY]")
@click.option(
    "--format",
    "style",
    type=options.choice(*dict.fromkeys(_FORMATS.values())),
    help="[default: by the suffix of -o, else table]",
)
@click.option("-o", "--output", metavar="FILE", help="Write the report here.  [default: standard output]")
@click.option("--summary/--no-summary", help="One row a folder, with the mean and deviation over its results.")
@options.unit_flag
@options.bands_flag
@options.nodata_flag
@options.resource_flags
@options.quiet_flag
@config_flag
def evaluate(results: tuple[str, ...], output: str | None, style: str | None, summary: bool, **flags: Any) -> None:
    """Score results against a clean image, the noisy one, or both.

    With --reference: PSNR, SSIM, MS-SSIM and edge preservation. With --noisy: a verdict on the noise left, the
    structure removed and the level, with ENL, CNR and the ratio image's statistics. An output named .html is a page
    on which to compare the pictures. A RESULT is a file, a folder, a glob, or - for a list on stdin.

    \b
      gambid evaluate lee.tif gambid.tif --reference clean.png
      gambid evaluate clean.tif --noisy scene.tif -o scores.html
      gambid evaluate lee/ bm3d/ --reference clean/ --peak 255 --summary -o scores.csv
    """
    from gambid_cli.batch.evaluation import Evaluation, Request
    from gambid_cli.batch.protection import direct, protect
    from gambid_cli.commands.progress import progress
    from gambid_cli.formats.staging import staged

    output = None if output == "-" else output and direct(output)
    request = Request(
        results,
        reference=flags["reference"],
        noisy=flags["noisy"],
        regions=_load_regions(flags["regions"]) if flags["regions"] else None,
        peak=flags["peak"],
        domain=flags["domain"],
        reading=options.read_options(flags),
        resources=options.resources(flags),
        with_pictures=(style or _FORMATS.get(Path(output or "").suffix.lower())) == "html" and not summary,
    )
    evaluation = Evaluation(request)
    if output:
        documents = flags["regions"], click.get_current_context().meta.get("config")
        _check_output(output, [*evaluation.paths, *filter(None, documents)])
        protect(evaluation.paths, [output])
    style = style or style_for(output, _FORMATS)

    failed = False
    with progress(len(evaluation.results), flags["quiet"]) as bar:
        for failure in evaluation.run(bar.advance):
            failed = True
            with bar.aside():
                complain(failure)
    if evaluation.rows:
        text = _report(evaluation, style, summary).encode()
        if output:
            with staged(output) as draft:
                draft.write_bytes(text)
        else:
            click.echo(text, nl=False)
    if failed:
        click.get_current_context().exit(1)


def _load_regions(path: str) -> Regions:
    from gambid_cli.commands.documents import load_yaml
    from gambid_cli.metrics.region_settings import BOX, parse_regions

    document = load_yaml(path)
    if not document.keys() - {"version"}:
        raise UsageError(f"{path}: names no region; write `flat: {BOX}`, or leave --regions out to have them chosen")
    return parse_regions(document, path)


def _check_output(output: str, inputs: Iterable[str]) -> None:
    if os.path.isdir(output) or output.endswith(os.sep):
        raise UsageError(f"{output}: is a folder; give -o a file, such as {os.path.join(output, 'scores.html')}")
    is_input = os.path.exists(output) and any(os.path.exists(p) and os.path.samefile(p, output) for p in inputs)
    if is_input or Path(output).suffix.lower() in {*_IMAGE_SUFFIXES, ".yaml", ".yml"}:
        kind = "an input" if is_input else "named like an input"
        raise UsageError(f"{output}: is {kind}; give -o a name that ends in {', '.join(_FORMATS)}")


def _report(evaluation: Evaluation, style: str, summary: bool) -> str:
    from gambid_cli.report import page, scores

    if style == "html":
        return page.html_page(evaluation.rows, evaluation.pictures, summary)
    return scores.as_text(evaluation.rows, style, summary)
