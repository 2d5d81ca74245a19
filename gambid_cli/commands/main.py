"""The `gambid` command: it finds the subcommand, and turns failures into one line and an exit code."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from gambid_cli.commands.messages import complain, say
from gambid_cli.errors import UsageError, cause_of
from gambid_cli.version import __version__

COMMANDS = ("denoise", "synth", "match", "evaluate")
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def load_command(name: str) -> click.Command:
    return getattr(import_module(f"{__package__}.{name}"), name)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _stopping_cleanly():
                return super().invoke(ctx)
        except click.UsageError as error:
            complain(" ".join(error.format_message().split()))
            ctx.exit(2)
        except UsageError as error:
            complain(error)
            ctx.exit(2)
        except click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` has left.
        except Exception as error:
            complain(cause_of(error))
        except KeyboardInterrupt as stop:
            say("stopped; finished outputs are kept")
            ctx.exit(128 + (stop.args[0] if stop.args else signal.SIGINT))
        ctx.exit(1)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """The first signal unwinds the stack, which removes drafts. A second one ends the process at once."""

    def stop(number: int, frame: object) -> None:
        for each in handlers:
            signal.signal(each, signal.SIG_DFL)
        raise KeyboardInterrupt(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays ignored.
    wanted = [each for each in _STOP_SIGNALS if in_main_thread and signal.getsignal(each) != signal.SIG_IGN]
    handlers = {each: signal.signal(each, stop) for each in wanted}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="gambid")
def cli() -> None:
    """Denoise SAR, ultrasound, MRI and photon-limited images.

    \b
      gambid denoise scene.tif -o clean.tif

    Exit codes: 0 all done or up to date, 1 an input failed and the others were finished, 2 a usage error.
    """
