"""`gambid synth`."""

from dataclasses import replace
from typing import Any

import click

from gambid_cli.commands import options
from gambid_cli.commands.config import config_flag
from gambid_cli.commands.converters import Converter, Number, choice
from gambid_cli.commands.messages import complain, say
from gambid_cli.errors import InputError, UsageError
from gambid_cli.simulate import DAMAGE, INSTRUMENTS, LEVELS, SCENES


class Sides(Converter):
    name = "size"
    expected = "one whole number, or ROWS,COLS"

    def parse(self, text: str) -> tuple[int, ...]:
        return tuple(map(int, text.split(",")))


class Steps(Converter):
    name = "steps"
    expected = "names, separated by commas"

    def parse(self, text: str) -> tuple[str, ...]:
        return tuple(name.strip().lower() for name in text.split(","))


@click.command(short_help="Add simulated noise to images or to a built-in scene.")
@click.argument("clean", nargs=-1, type=click.Path(readable=False, allow_dash=True))
@click.option("-o", "--output", required=True, metavar="OUT", help="A TIFF file, or a folder (ending in /).")
@click.option("--scene", type=choice(*SCENES), help="A built-in scene, in place of CLEAN files.")
@click.option("--size", type=Sides(), metavar="N|ROWS,COLS", help="Of the scene.  [default: 512]")
@click.option("--clean-out", metavar="OUT", help="Also write the clean image, to score results against.")
@click.option("--level", type=click.Choice(LEVELS, case_sensitive=False), metavar="N1..N8", help="A thesis level.")
@options.noise_flags
@click.option("--psf", type=Number(at_least=0), help="Deviation in pixels of a Gaussian blur after the speckle.")
@click.option(
    "--imaging",
    type=choice(*INSTRUMENTS),
    metavar="NAME",
    help=f"In place of the noise flags: {', '.join(INSTRUMENTS)}.",
)
@click.option(
    "--damage", type=Steps(), metavar="STEP,...", help=f"What then happens to the image: {', '.join(DAMAGE)}."
)
@options.unit_flag
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of noise and scene.  [default: 0]")
@options.format_flags
@options.resource_flags
@options.overwrite_flag
@options.quiet_flag
@config_flag
def synth(clean: tuple[str, ...], output: str, scene: str | None, **flags: Any) -> None:
    """Add noise to CLEAN images or to a built-in scene. The result is a float TIFF, never clipped.

    With no noise flags it is one-look speckle. Looks and gain are 1 unless given. The same seed gives the same
    pixels, and each file gets its own noise. With --unit amplitude, grey levels are amplitudes, in and out.

    \b
      gambid synth --scene sar --looks 4.4 --correlation 0.6 -o grd.tif --clean-out truth.tif
      gambid synth --scene texture --level N3 -o n3.tif
      gambid synth photos/ --noise rician --sigma 12 -o noisy/
      gambid synth --scene sar --imaging radar --damage decibels,floor,nearest -o export.tif
    """
    if bool(clean) == bool(scene):
        raise UsageError(f"give either clean images or --scene ({', '.join(SCENES)}){', not both' if scene else ''}")
    if flags["size"] and not scene:
        raise UsageError("--size is for --scene; a file keeps its own size")

    from gambid_cli.batch.synthesis import Request, plan_jobs
    from gambid_cli.commands.progress import progress
    from gambid_cli.pipeline.synthesize import Scene, Synthesis

    noise, steps = options.noise_options(flags), flags["damage"] or ()
    synthesis = Synthesis.of(noise, flags["level"], flags["psf"], flags["unit"], flags["seed"], flags["imaging"], steps)
    writing, resources = options.write_options(flags), options.resources(flags)
    if writing.dtype not in (None, "float32", "float64"):
        raise UsageError(f"{writing.dtype} would round and clip the noise; drop --dtype")
    writing = replace(writing, threads=resources.cores)
    built_in = Scene(scene, flags["size"], synthesis) if scene else None
    request = Request(synthesis, built_in, writing, resources, flags["overwrite"])
    jobs, failed = plan_jobs(clean, scene, output, flags["clean_out"]), False
    if not jobs:
        raise InputError(f"no images found in {', '.join(clean)}")
    with progress(len(jobs), flags["quiet"]) as bar:
        for job in jobs:
            try:
                applied = request.run(job, bar.advance)
            except InputError as error:
                failed = True
                with bar.aside():
                    complain(error)
            else:
                if not flags["quiet"]:
                    with bar.aside():
                        say(f"{job.noisy}: {applied.describe() if applied else 'up to date'}")
    if failed:
        click.get_current_context().exit(1)
