"""`keepwell serve`, `lab` and `mcp`."""

import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from keepwell.cli.common import Options
from keepwell.models.choice import DEMO, DEMO_NOTICE, model_name, resolve_model
from keepwell.server.listening import address_of, listen

Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 is every address.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]
_SAMPLES = Path(__file__).parents[2] / "samples"


def serve(
    options: Options,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes. Each uses about one core.")] = 1,
) -> None:
    """Serve the assistant over REST, AG-UI, OpenAI's chat API and MCP, with the Memory Lab page."""
    with listen(host, port) as listener:
        address = address_of(listener)
        lines = [
            f"Keepwell is serving at {address}",
            f"Make a token with: {replace(options, user='ID').command_line('token', 'create')}",
        ]
        model = model_name(resolve_model(options.settings().model))
        announce = partial(_announce, options, model, lines, address=address)
        if workers == 1:
            _serve(options, host, listener, announce)
            return
        from keepwell.server.logs import configure_logs
        from keepwell.server.processes import Workers

        # Once, here, so that no worker waits on another's migration.
        options.open().close()
        configure_logs(requests=False)
        Workers(partial(_serve, options, host, listener), workers).run(listener, announce)


def _serve(options: Options, host: str, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    with options.open(runs_turns=True) as assistant:
        from keepwell.server.run import Server, start_app

        Server(start_app(assistant, host, lab=False), on_ready).run([listener])


def lab(
    options: Options,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="If it is taken, the next free one.")] = 8000,
    samples: Annotated[bool, typer.Option("--samples", help="Add the sample documents first.")] = False,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a browser.")] = True,
) -> None:
    """Open the Memory Lab: chat, and watch what is remembered, recalled and done."""
    with listen(host, port, or_next=True) as listener, options.open(runs_turns=True) as assistant:
        from keepwell.server.run import Server, start_app

        address, user = address_of(listener), assistant.user(options.user)
        app = start_app(assistant, host, lab=True)
        if samples:
            assistant.docs.add(_SAMPLES)

        new_link = partial(app.state.services.sign_in.new_link, address, user.id)

        def on_ready() -> None:
            link = new_link()
            lines = [
                f"The Memory Lab is at {address}",
                f"Sign in with this link. It works once:\n\n  {link}\n",
            ]
            _announce(
                options, assistant.model_name, [*lines, "Press Ctrl-C to stop."], address=address, link=link
            )
            if browser and _has_browser():
                # A link of its own, so that the printed one still works.
                threading.Thread(target=webbrowser.open, args=(new_link(),), daemon=True).start()

        Server(app, on_ready).run([listener])


def mcp(options: Options) -> None:
    """Give an MCP client one user's memory tools and search, over stdio."""
    with options.open() as assistant:
        from keepwell.server.logs import configure_logs
        from keepwell.server.mcp import mcp_server

        user = assistant.user(options.user)
        configure_logs(requests=False)
        # The banner would also ask a package index for a newer FastMCP.
        mcp_server(assistant, lambda: user).run("stdio", show_banner=False)


def _announce(options: Options, name: str, lines: list[str], **fields: str) -> None:
    model = DEMO_NOTICE if name == DEMO else f"The model is {name}."
    options.show({**fields, "model": name}, "\n".join([model, *lines]))
    sys.stdout.flush()


def _has_browser() -> bool:
    """Without a screen, Python would start a text browser in this terminal."""
    screen = sys.platform in ("darwin", "win32") or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
    return bool(os.getenv("BROWSER") or (screen and not os.getenv("SSH_CONNECTION"))) and sys.stdout.isatty()
