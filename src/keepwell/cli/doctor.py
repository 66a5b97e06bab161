"""The checks behind `keepwell doctor`. Each really uses its part, and a failure does not hide the rest."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from keepwell.api.admin import open_admin
from keepwell.cli.common import Options
from keepwell.errors import ConfigError, KeepwellError
from keepwell.memory.policy.policy import load_policy
from keepwell.models.chat import explain_failure, load_chat_model
from keepwell.models.choice import DEMO_NOTICE, model_name, resolve_model
from keepwell.settings import Settings
from keepwell.tools.builtin.smtp import Mailer

# So that a fault in one part is not reported against another.
_BARE: dict[str, Any] = {"model": "demo", "mcp": {}}


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(options: Options) -> Iterator[Finding]:
    yield (config := _run("config", partial(_config, options)))
    if not config.ok:
        return
    settings = options.settings()
    yield (database := _run("database", partial(_database, settings)))
    with tempfile.TemporaryDirectory() as scratch:
        empty: dict[str, Any] = {"home": scratch, "database": ""}
        yield _run("embedder", partial(_embedder, options, {} if database.ok else empty))
        yield _run("model", partial(_model, settings))
        yield _run("tools", partial(_tools, options, empty))
    yield _run("mail", partial(_mail, settings))
    for name in settings.mcp:
        yield _run(f"mcp.{name}", partial(_mcp, settings, name))


def _run(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except KeepwellError as error:
        return Finding(name, False, str(error))


def _config(options: Options) -> str:
    load_policy(options.settings().policy)
    return str(options.config_file or "No keepwell.toml here, so the defaults apply.")


def _database(settings: Settings) -> str:
    with open_admin(settings) as admin:
        place, stats = admin.check_database(), admin.stats()
    # A restore that left an empty file opens as a new database: the counts show it.
    return f"{place}: " + ", ".join(
        f"{stats[name]:,} {name}" for name in ("threads", "memories", "documents")
    )


def _embedder(options: Options, place: dict[str, Any]) -> str:
    with options.open(**_BARE, **place) as assistant:
        return assistant.admin.check_embedder() or "None, so search is by keywords only."


def _model(settings: Settings) -> str:
    name = model_name(resolve_model(settings.model))
    if name == "demo":
        return DEMO_NOTICE
    quick = settings.provider.model_copy(update={"retries": 0, "max_output_tokens": 16})
    model = load_chat_model(settings.model, quick)
    try:
        model.invoke("Say OK.")
    except Exception as error:
        raise explain_failure(error, name) from error
    return f"{name} answers."


def _tools(options: Options, place: dict[str, Any]) -> str:
    with options.open(runs_turns=True, embedder="none", **_BARE, **place) as assistant:
        return ", ".join(tool.name for tool in assistant.tools)


def _mail(settings: Settings) -> str:
    live = not settings.is_dry_run("send_message") and "send_message" not in settings.disabled_tools
    if settings.smtp is None:
        if live:
            raise ConfigError(
                "send_message is not a dry run, but there is no [smtp] table. Add one, or disable it."
            )
        return "No [smtp] table, and none is needed while send_message is a dry run."
    Mailer(settings.smtp).check()
    return f"{settings.smtp.host} accepts us." + ("" if live else " send_message is still a dry run.")


def _mcp(settings: Settings, name: str) -> str:
    from keepwell.tools.mcp.tools import mcp_tools

    with ExitStack() as stack:
        tools, problems = mcp_tools({name: settings.mcp[name]}, [], stack)
    if problems:
        raise ConfigError(" ".join(problems))
    return ", ".join(tool.name for tool in tools)
