"""The `keepwell` command. Each module adds one group of commands and imports what it needs as they run."""

import logging
import sys
from importlib import import_module

import typer

from keepwell.cli.common import warn
from keepwell.errors import ConfigError, InvalidInput, KeepwellError

_MODULES = ("chat", "docs", "memory", "threads", "actions", "serve", "tokens", "evals", "init", "operate")


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="An assistant that remembers, really forgets, and never acts unapproved or twice.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in _MODULES:
        import_module(f"keepwell.cli.commands.{name}").register(app)
    return app


def main() -> None:
    # Commands show notices themselves.
    logging.getLogger("keepwell.notices").disabled = True
    try:
        build_app()(prog_name="keepwell")
    except KeepwellError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError | InvalidInput) else 1)
