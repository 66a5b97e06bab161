"""A session in the terminal: sends a message, shows the turn, and has its actions decided."""

import sys
from collections.abc import Generator
from contextlib import closing
from typing import cast

from keepwell.api.user import User
from keepwell.cli.chat.view import PlainView, TerminalView
from keepwell.cli.common import Options
from keepwell.errors import AlreadyDecided, InvalidInput
from keepwell.events import Event, Started
from keepwell.records import Action, Mention, Reply


class Session:
    def __init__(self, options: Options, user: User, thread: str | None, private: bool) -> None:
        self.options = options
        self.user = user
        self.thread = thread
        self.private = self.always_private = private
        # Whether the last message reached the transcript.
        self.accepted = False
        # Those that the last reply was given.
        self.mentions: list[Mention] = []
        on_screen = sys.stdout.isatty() and not options.json
        self.interactive = on_screen and sys.stdin.isatty()
        self.view = TerminalView() if on_screen else PlainView(options.json)

    def send(self, text: str) -> None:
        reply = self._show(self.user.stream(text, thread=self.thread, private=self.private))
        self.settle(reply.pending)

    def settle(self, pending: list[Action], ask: bool = True) -> None:
        """Ask about each waiting action in turn. What is not decided here stays pending."""
        asking = ask and self.interactive
        while pending:
            action, *rest = pending
            self.view.action(action)
            after = self._decide(action) if asking else None
            if after is None:
                asking = False
                self._say_how_to_decide(action)
            pending = rest if after is None else after

    def _decide(self, action: Action) -> list[Action] | None:
        """What waits after this action is decided, or None if it is left for later."""
        from keepwell.cli.chat.approval import ask_for_decision

        args = action.args
        while decision := ask_for_decision(action, args, self.view):
            try:
                stream = self.user.stream_decision(
                    action.id, approve=decision.approve, args=decision.args, reason=decision.reason
                )
                return self._show(stream).pending
            except InvalidInput as error:
                # The edit is still what is on the screen, so it is what the next answer is about.
                args = decision.args or args
                self.view.problem(str(error))
            except AlreadyDecided as error:
                self.view.problem(str(error))
                return self.user.actions.list(status="pending", thread=action.thread)
        return None

    def _show(self, events: Generator[Event, None, None]) -> Reply:
        # Closing the stream is what cancels the turn after Ctrl-C.
        with closing(events), self.view.working():
            for event in events:
                if isinstance(event, Started):
                    self.thread, self.accepted = event.thread, True
                self.view.event(event)
        reply = cast(Reply, event)
        self.mentions = reply.mentions
        for action in self.user.actions.list("unknown", reply.thread) if reply.notices else ():
            line = self.options.command_line("actions", "resolve", action.id)
            self.view.problem(
                f"To record what became of {action.tool}: {line} --happened or --did-not-happen"
            )
        return reply

    def _say_how_to_decide(self, action: Action) -> None:
        lines = [self.options.command_line("actions", verb, action.id) for verb in ("approve", "reject")]
        self.view.say("Nothing has been done. To decide, run one of:\n  " + "\n  ".join(lines))

    def say_how_to_continue(self, *words: str) -> None:
        line = self.options.command_line(*words, "--thread", self.thread or "")
        self.view.aside(f"To go on: {line}")
