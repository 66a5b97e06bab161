"""The `keepwell` command. Commands import what they need as they run, so that it starts quickly."""

import inspect
import logging
import sys
from collections.abc import Callable
from typing import Any

import typer

from keepwell.cli.commands import (
    actions,
    audit,
    docs,
    evals,
    forgetting,
    init,
    memory,
    operate,
    review,
    serve,
    threads,
    tokens,
)
from keepwell.cli.commands import chat as talk
from keepwell.cli.common import Options, warn
from keepwell.errors import ConfigError, InvalidInput, KeepwellError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="An assistant that remembers, really forgets, and never acts unapproved or twice.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    _add(
        app,
        talk.chat,
        talk.ask,
        forgetting.forget_topic,
        threads.export,
        threads.erase,
        serve.lab,
        serve.serve,
        serve.mcp,
    )
    init.register(app)
    _add(app, operate.usage, audit.audit, operate.doctor)

    group = _group(app, "docs", "Add and search the documents that the assistant answers from.")
    _add(group, docs.add, docs.search, docs.list_documents, docs.remove)
    group = _group(app, "memory", "Read, correct, move and forget what is remembered.")
    _add(group, memory.list_memories, memory.add, memory.search, forgetting.forget_memory, memory.history)
    _add(group, memory.recall, review.review, memory.export, memory.import_memories, memory.edit)
    group = _group(app, "threads", "Read, search, import and delete conversations.")
    _add(group, threads.list_threads, threads.show, threads.search, threads.import_threads, threads.delete)
    _add(group, forgetting.forget_message, forgetting.why)
    group = _group(app, "actions", "Decide your own actions, and those that wait for your approval.")
    _add(group, actions.list_actions, actions.inbox, actions.show)
    _add(group, actions.approve, actions.reject, actions.resolve)
    group = _group(app, "token", "Make and revoke the bearer tokens that `keepwell serve` takes.")
    _add(group, tokens.create, tokens.list_tokens, tokens.revoke)
    group = typer.Typer(cls=evals.RunByDefault, help="Run eval cases, or capture one from a thread.")
    app.add_typer(group, name="eval")
    _add(group, evals.run, evals.capture)
    group.command()(evals.schema)
    group = _group(app, "db", "Back up, restore, copy, purge and reindex the database.")
    _add(group, operate.backup, operate.restore, operate.log, operate.copy, operate.purge, operate.reindex)
    return app


def _group(app: typer.Typer, name: str, help: str) -> typer.Typer:
    group = typer.Typer(help=help, no_args_is_help=True)
    app.add_typer(group, name=name)
    return group


def _add(app: typer.Typer, *functions: Callable[..., None]) -> None:
    """Each command is named by its function's first word: `list_threads` is `list`."""
    for function in functions:
        name = function.__name__.partition("_")[0]
        app.command(name, help=inspect.getdoc(function))(_with_options(function))


def _with_options(function: Callable[..., None]) -> Callable[..., None]:
    """Spread a function's first parameter, an `Options`, into the common options."""
    own = list(inspect.signature(function).parameters.values())[1:]
    common = inspect.signature(Options).parameters

    def run(**values: Any) -> None:
        function(Options(**{key: values.pop(key) for key in common}), **values)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *common.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def main() -> None:
    # Commands show notices themselves.
    logging.getLogger("keepwell.notices").disabled = True
    try:
        build_app()(prog_name="keepwell")
    except KeepwellError as error:
        warn(f"Error: {error}")
        sys.exit(2 if isinstance(error, ConfigError | InvalidInput) else 1)
