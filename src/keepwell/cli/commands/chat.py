"""`keepwell chat` and `keepwell ask`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell import limits
from keepwell.cli.common import Options, command, warn
from keepwell.errors import InvalidInput, TooLarge
from keepwell.models.choice import DEMO, DEMO_NOTICE
from keepwell.text import checked_text, decode

if TYPE_CHECKING:
    from keepwell.assistant import Assistant
    from keepwell.records import Reply

Thread = Annotated[
    str | None, typer.Option("--thread", help="Go on with this thread, or start it.", show_default=False)
]
Private = Annotated[bool, typer.Option("--private", help="Neither read nor write long-term memory.")]


def register(app: typer.Typer) -> None:
    @command(app)
    def chat(options: Options, thread: Thread = None, private: Private = False) -> None:
        """Talk to the assistant in the terminal."""
        if options.json:
            raise InvalidInput("chat has no JSON form. Use: keepwell ask --json TEXT")
        from keepwell.cli.chat.loop import run_chat
        from keepwell.cli.chat.session import Conversation

        with options.open(runs_turns=True) as assistant:
            conversation = Conversation(options, assistant.user(options.user), thread, private)
            _say_if_demo(assistant)
            # Now, so that a missing key shows before anything is typed.
            assistant.start()
            run_chat(conversation, assistant.model_name)

    @command(app)
    def ask(
        options: Options,
        text: Annotated[list[str], typer.Argument(help="The message, or - to read it from stdin.")],
        thread: Thread = None,
        private: Private = False,
    ) -> None:
        """Send one message and print the reply."""
        message = checked_text(_read_stdin() if text == ["-"] else " ".join(text), "message")
        from keepwell.cli.chat.session import Conversation

        with options.open(runs_turns=True) as assistant:
            conversation = Conversation(options, assistant.user(options.user), thread, private)
            _say_if_demo(assistant)
            # Now, so that the bar of a first download has the screen to itself.
            assistant.start()
            try:
                conversation.send(message)
            except KeyboardInterrupt:
                warn("Stopped.")
                raise typer.Exit(130) from None
            if not thread and not options.json:
                conversation.say_how_to_continue("ask", "TEXT")


def print_reply(options: Options, assistant: "Assistant", reply: "Reply") -> None:
    """Show a finished turn as `ask` would, with the commands for what still waits."""
    from keepwell.cli.chat.session import Conversation

    _say_if_demo(assistant)
    conversation = Conversation(options, assistant.user(options.user), reply.thread, private=False)
    conversation.view.event(reply)
    conversation.leave_pending(reply.pending)


def _say_if_demo(assistant: "Assistant") -> None:
    if assistant.model_name == DEMO:
        warn(DEMO_NOTICE)


def _read_stdin() -> str:
    most = limits.MESSAGE * 4 + 4  # Four bytes a character, and a byte order mark.
    data = sys.stdin.buffer.read(most + 1)
    if len(data) > most:
        raise TooLarge(f"The message is over the limit of {limits.MESSAGE:,} characters. Shorten it.")
    return decode(data, "the message").strip()
