"""Lines for people. They go to stderr; data goes to stdout."""

import click

from gambid_cli.report.tables import printable
from gambid_cli.urls import redact


def say(line: object) -> None:
    click.echo(printable(redact(str(line))), err=True)


def complain(line: object) -> None:
    say(f"error: {line}")
