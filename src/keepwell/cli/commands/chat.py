"""`keepwell chat` and `keepwell ask`."""

from typing import TYPE_CHECKING, Annotated

import typer

from keepwell import limits
from keepwell.cli.common import Options, read_stdin, warn
from keepwell.errors import InvalidInput
from keepwell.models.choice import DEMO, DEMO_NOTICE
from keepwell.records import Reply
from keepwell.text import checked_text

if TYPE_CHECKING:
    from keepwell.assistant import Assistant
    from keepwell.cli.chat.session import Session

Thread = Annotated[
    str | None, typer.Option("--thread", help="Go on with this thread, or start it.", show_default=False)
]
Private = Annotated[bool, typer.Option("--private", help="Neither read nor write long-term memory.")]


def chat(options: Options, thread: Thread = None, private: Private = False) -> None:
    """Talk to the assistant in the terminal."""
    if options.json:
        raise InvalidInput("chat has no JSON form. Use: keepwell ask --json TEXT")
    from keepwell.cli.chat.loop import run_chat

    with options.open(runs_turns=True) as assistant:
        session = _session(options, assistant, thread, private)
        assistant.start()  # Now, so that a missing key shows before anything is typed.
        run_chat(session, assistant.model_name)


def ask(
    options: Options,
    text: Annotated[list[str], typer.Argument(help="The message, or - to read it from stdin.")],
    thread: Thread = None,
    private: Private = False,
) -> None:
    """Send one message and print the reply."""
    if text == ["-"]:
        # Four bytes a character, and a byte order mark.
        text = [read_stdin("message", limits.MESSAGE * 4 + 4, f"{limits.MESSAGE:,} characters").strip()]
    message = checked_text(" ".join(text), "message")
    with options.open(runs_turns=True) as assistant:
        session = _session(options, assistant, thread, private)
        assistant.start()  # Now, so that a first download's progress bar has the screen to itself.
        try:
            session.send(message)
        except KeyboardInterrupt:
            warn("Stopped.")
            raise typer.Exit(130) from None
        if not thread and not options.json:
            session.say_how_to_continue("ask", "TEXT")


def print_reply(options: Options, assistant: "Assistant", reply: Reply) -> None:
    """Show a finished turn as `ask` would, with the commands for what still waits."""
    session = _session(options, assistant, reply.thread, private=False)
    session.view.event(reply)
    session.settle(reply.pending, ask=False)


def _session(options: Options, assistant: "Assistant", thread: str | None, private: bool) -> "Session":
    from keepwell.cli.chat.session import Session

    session = Session(options, assistant.user(options.user), thread, private)
    if assistant.model_name == DEMO:
        warn(DEMO_NOTICE)
    return session
