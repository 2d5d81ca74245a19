"""A module a subcommand: parse, call, print."""
