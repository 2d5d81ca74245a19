"""`gambid denoise`."""

import os
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from gambid_cli.commands import options
from gambid_cli.commands.config import config_flag
from gambid_cli.commands.converters import LonLatBox, Number, choice
from gambid_cli.commands.messages import complain, say
from gambid_cli.commands.text_outputs import style_for
from gambid_cli.formats.options import CALIBRATIONS
from gambid_cli.methods.flags import FLAGS, Between, Flag
from gambid_cli.methods.table import DEFAULT_METHOD, METHODS
from gambid_cli.pipeline.settings import Settings
from gambid_cli.report.tables import printable
from gambid_cli.urls import redact

if TYPE_CHECKING:
    from gambid_cli.batch.jobs import Job, Outcome


def _tuning_option(name: str, flag: Flag) -> options.Decorator:
    """The method checks the value, since the limits are its own."""
    kind: click.ParamType = click.Path(exists=True, dir_okay=False)
    if isinstance(flag.values, range):
        kind = click.INT
    elif isinstance(flag.values, Between):
        kind = Number(above=0)
    elif flag.values:
        kind = choice(*flag.values)
    return click.option(f"--{name}", type=kind, metavar=flag.metavar, help=flag.help)


def _method_list() -> str:
    lines = ["\b", "Methods, with the tuning flags that each takes and their defaults:"]
    for name, method in METHODS.items():
        flags = " ".join(f"--{flag}" if value is None else f"--{flag} {value}" for flag, value in method.tuning.items())
        lines += [f"  {name:<13} {method.paper}"]
        if flags:
            lines.append(f"  {'':<13}   {flags}")
    return "\n".join(lines)


def _show_config(ctx: click.Context, param: click.Parameter, path: str | None) -> None:
    if path is not None and not ctx.resilient_parsing:
        from gambid_cli.commands.show_config import as_config

        click.echo(as_config(path), nl=False)
        ctx.exit()


@click.command(epilog=_method_list())
@click.argument("inputs", nargs=-1, required=True, type=click.Path(readable=False), metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(readable=False),
    help="A file for one input, or a folder: one that exists, or a path ending in /.",
)
@config_flag
@click.option("--method", type=choice(*METHODS), default=DEFAULT_METHOD, metavar="NAME", help="See the list below.")
@options.together(*(_tuning_option(name, flag) for name, flag in FLAGS.items()))
@click.option(
    "--joint/--no-joint",
    default=None,
    help="Bands, or files for VV and VH, borrow from each other.  [default: for a colour PNG or JPEG only]",
)
@click.option("--stack/--no-stack", help="The inputs, or one input's bands, are dates that borrow from each other.")
@click.option("--past", type=click.INT, metavar="N", help="With --stack, a date borrows only from the N before it.")
@click.option("--only", type=click.Path(readable=False), metavar="INPUT", help="With --stack, write this date alone.")
@click.option(
    "--volume/--no-volume",
    default=None,
    help="Pages or slices are a third axis, such as depth or time.  [default: for a scan with thin slices only]",
)
@click.option("--hot-pixels/--no-hot-pixels", help="Replace lone stuck pixels, which are otherwise kept as points.")
@options.noise_flags
@options.unit_flag
@options.out_unit_flag
@click.option("--calibrate", type=choice(*CALIBRATIONS), help="Apply a Sentinel-1 SAFE's calibration and noise tables.")
@click.option("--keep-thermal-noise/--no-keep-thermal-noise", help="With --calibrate, do not subtract the noise table.")
@options.bands_flag
@options.crop_flag
@click.option("--bbox", type=LonLatBox(), metavar="W,S,E,N", help="Only this area, in longitude and latitude.")
@options.nodata_flag
@options.format_flags
@options.resource_flags
@click.option("--scheduler", metavar="ADDRESS", help="Send the files to a Dask cluster that shares this storage.")
@options.overwrite_flag
@click.option("--dry-run", is_flag=True, help="Print the plan, with each file's unit and noise, and write nothing.")
@click.option("--report", type=click.Path(dir_okay=False), metavar="FILE.jsonl", help="Append a JSON line a file.")
@click.option("--preview/--no-preview", help="Also write NAME.preview.png: before, after and ratio.")
@options.quiet_flag
@click.option(
    "--show-config",
    type=click.Path(),
    metavar="OUTPUT",
    is_eager=True,
    expose_value=False,
    callback=_show_config,
    help="Print the config that made an earlier output, and exit.",
)
def denoise(inputs: tuple[str, ...], output: str, method: str, quiet: bool, **flags: Any) -> None:
    """Remove noise from rasters. The unit and the noise are found from each band unless flags give them.

    An INPUT is a file, a folder, a quoted glob, a zip or SAFE, a GDAL path, or - for a list on stdin.
    Outputs that are up to date are skipped.

    \b
      gambid denoise scene.tif -o clean.tif
      gambid denoise S1A_IW_GRDH.zip --calibrate sigma0 --out-unit db -o clean/
      gambid denoise 'incoming/*.tif' -o clean/ --quiet --report night.jsonl
      gambid denoise dates/*.tif --stack -o clean/
    """
    from gambid_cli.batch.jobs import Request, plan_jobs
    from gambid_cli.batch.report import open_report
    from gambid_cli.batch.runner import run_jobs
    from gambid_cli.commands.progress import progress

    tuning = {name: flags[name] for name in FLAGS if flags[name] is not None}
    source_of = click.get_current_context().get_parameter_source
    saved = frozenset(name for name in tuning if source_of(name) is ParameterSource.DEFAULT_MAP)
    if flags["report"] and not os.path.exists(flags["report"]):
        style_for(flags["report"], dict.fromkeys((".jsonl", ".ndjson", ".json"), "lines"))
    if "dictionary" in tuning:
        tuning["dictionary"] = os.path.abspath(tuning["dictionary"])
    noise, resources = options.noise_options(flags), options.resources(flags)
    axes = {name: flags[name] for name in ("joint", "stack", "volume", "past")}
    settings = Settings(method, tuning, noise, flags["out_unit"], **axes, hot_pixels=flags["hot_pixels"], saved=saved)
    switches = {name: flags[name] for name in ("preview", "overwrite", "dry_run")}
    request = Request(settings, options.read_options(flags), options.write_options(flags), **switches)
    jobs = plan_jobs(inputs, output, request, flags["only"])

    account = _Account(quiet)
    with (
        open_report(None if flags["dry_run"] else flags["report"], jobs) as report,
        progress(len(jobs), quiet or not jobs) as bar,
        closing(run_jobs(jobs, resources, flags["scheduler"], bar.advance)) as outcomes,
    ):
        for job, outcome in outcomes:
            with bar.aside():
                report.add(job, outcome)
                account.add(job, outcome)
    if report.error:
        complain(f"{flags['report']}: the report is incomplete ({report.error.strerror}); check the free space")
    click.get_current_context().exit(account.close() or int(bool(report.error)))


class _Account:
    """Tells the user of each file, and of the whole."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.counts: Counter[str] = Counter()
        self.usage_errors = 0
        self.failures: set[str] = set()

    def add(self, job: Job, outcome: Outcome) -> None:
        self.counts[outcome.status] += 1
        self.usage_errors += outcome.is_usage_error
        names = redact(job.source) + ("" if job.left_out else f" -> {job.output}")
        if outcome.status == "failed":
            if outcome.reason not in self.failures:  # One cause may fail many files.
                complain(outcome.reason)
            self.failures.add(outcome.reason)
        elif job.request.dry_run:
            verb = "skip" if outcome.status == "skipped" else "write"
            click.echo(printable(f"{names}: would {verb} ({outcome.reason}); {outcome.summary}".removesuffix("; ")))
        elif self.quiet:
            if outcome.status == "done" and not outcome.pixels:
                say(f"{names}: {outcome.summary}")  # Nothing was filtered, which a quiet batch must not hide.
        elif outcome.status == "skipped":
            say(f"{names}: skipped, {outcome.reason}")
        else:
            again = "" if outcome.reason in ("new", "--overwrite") else f"; redone, as {outcome.reason}"
            speed = f", {outcome.pixels / outcome.seconds / 1e6:.3g} Mpx/s" if outcome.pixels else ""
            say(f"{names}: {outcome.summary}{again}; {outcome.seconds:.2f} s{speed}")

    def close(self) -> int:
        """Gives the exit code."""
        if self.counts.total() != 1 and not self.quiet:
            say(", ".join(f"{count} {status}" for status, count in self.counts.items()) or "no input matches")
        if not self.counts["failed"]:
            return 0
        return 2 if self.usage_errors == self.counts["failed"] and not self.counts["done"] else 1
