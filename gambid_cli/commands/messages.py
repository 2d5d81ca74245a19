"""Lines for people. They go to stderr; data goes to stdout."""

import click


def one_line(text: object) -> str:
    """File names and tags may hold line breaks and escape codes, which must stay text."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(line: object) -> None:
    click.echo(one_line(line), err=True)


def complain(line: object) -> None:
    say(f"error: {line}")
