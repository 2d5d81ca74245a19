"""`--config FILE.yaml`: the long flags as keys, with optional sections for each command and each method.

The narrowest place wins: a flag, the method's section, the command's section, the top of the file.
"""

from functools import partial
from typing import Any

import click

from gambid_cli.commands.converters import Assignment, Converter
from gambid_cli.commands.main import COMMANDS, load_command
from gambid_cli.errors import UsageError, check_keys
from gambid_cli.methods.table import METHODS

CONFIG_VERSION = "1"

Section = dict[str, Any]


def _apply(ctx: click.Context, param: click.Parameter, path: str | None) -> None:
    if path is None or ctx.resilient_parsing:
        return
    from gambid_cli.commands.documents import load_yaml  # Only now, so that other runs need not load PyYAML.

    top, ctx.meta["config"] = _section(load_yaml(path), path), path
    if (version := top.pop("version", CONFIG_VERSION)) != CONFIG_VERSION:
        raise UsageError(f"{path}: is config version {version}, and this gambid reads {CONFIG_VERSION}; upgrade it")
    flags = _flags(ctx.command)
    if unknown := [key for key in top if key not in {*flags, *COMMANDS, *METHODS}]:
        # One file may serve several commands, so a key at the top need only belong to one of them.
        anywhere = {key for name in COMMANDS for key in _flags(load_command(name))}
        check_keys(unknown, {*anywhere, *COMMANDS, *METHODS, "version"}, path)

    defaults = _values(ctx, flags, top, path)
    by_method = _method_sections(top, path)
    for name in (name for name in COMMANDS if name in top):
        where = f"{path}, section {name}"
        section = _section(top[name], where)
        check_keys(section, {*_flags(load_command(name)), *(METHODS if name == "denoise" else ())}, where)
        if name == ctx.command.name:
            defaults |= _values(ctx, flags, section, where)
        for method, tuning in _method_sections(section, where).items():
            by_method[method] = by_method.get(method, {}) | tuning

    ctx.default_map = defaults
    if "method" in flags:
        tunings = {name: _values(ctx, flags, keys, f"{path}, section {name}") for name, keys in by_method.items()}
        # Click settles --method before the tuning flags, which are declared after it, and only then asks for these.
        for name in {name for tuning in tunings.values() for name in tuning}:
            defaults[name] = partial(_for_chosen_method, ctx, tunings, name, defaults.get(name))


def _for_chosen_method(ctx: click.Context, tunings: dict[str, Section], name: str, otherwise: Any) -> Any:
    return tunings.get(ctx.params.get("method", ""), {}).get(name, otherwise)


def _flags(command: click.Command) -> dict[str, click.Option]:
    """By their long names, leaving out those that act at once, such as --config."""
    options = [param for param in command.params if isinstance(param, click.Option) and param.expose_value]
    return {name[2:]: option for option in options for name in option.opts if name.startswith("--")}


def _section(content: Any, where: str) -> Section:
    """The keys as the flags spell them, whatever their case, and with - for _."""
    if not isinstance(content or {}, dict):
        raise UsageError(f"{where}: must hold indented `key: value` lines")
    section: Section = {}
    for spelling, value in (content or {}).items():
        key = spelling.strip().lower().replace("_", "-").removeprefix("--")
        if key in section:
            raise UsageError(f"{where}: the key {key[:80]!r} is repeated; keep one")
        section[key] = value
    return section


def _method_sections(parent: Section, where: str) -> dict[str, Section]:
    sections = {name: _section(parent[name], f"{where}, section {name}") for name in METHODS if name in parent}
    for name, section in sections.items():
        check_keys(section, [key.replace("_", "-") for key in METHODS[name].tuning], f"{where}, section {name}")
    return sections


def _values(ctx: click.Context, flags: dict[str, click.Option], section: Section, where: str) -> Section:
    """The command's own keys as a user would type them, checked now so that an error can name the file."""
    values = {}
    for key, value in section.items():
        if key in flags and value is not None:
            option = flags[key]
            try:
                typed = _as_typed(option, value)
                option.type_cast_value(ctx, typed)
            except click.BadParameter as error:
                raise UsageError(f"{where}: {key}: {error.message}") from None
            values[str(option.name)] = typed
    return values


def _as_typed(option: click.Option, value: Any) -> str | list[str]:
    if isinstance(value, dict) and isinstance(option.type, Assignment):
        value = [f"{key}={word}" if isinstance(word, str) else None for key, word in value.items()]
    words = value if isinstance(value, list) else [value]
    if not all(isinstance(word, str) for word in words):
        raise click.BadParameter("expected a value or a flat list of values")
    if option.multiple or option.nargs > 1:
        return words
    takes_list = isinstance(option.type, Converter) or option.type.name not in ("path", "file", "filename", "text")
    if len(words) != 1 and not takes_list:
        raise click.BadParameter("expected one value, not a list")
    return ",".join(words)


config_flag = click.option(
    "-c",
    "--config",
    type=click.Path(readable=False),
    metavar="FILE.yaml",
    is_eager=True,
    expose_value=False,
    callback=_apply,
    help="Take flags from this file. A flag beats the file.",
)
