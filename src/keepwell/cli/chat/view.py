"""What is shown of a turn, as plain text: the reply on stdout, and the steps on stderr."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keepwell.cli.common import local_time, plain, print_json, say, warn
from keepwell.events import Event, Notice, Recalled, ToolFinished, ToolProgress, ToolStarted
from keepwell.records import Action, Reply, ToolCall

_LINE = 160
_MEMORIES_SHOWN = 3


class PlainView:
    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._noticed: set[str] = set()

    def say(self, text: str) -> None:
        (warn if self._as_json else say)(text)

    def aside(self, text: str) -> None:
        warn(text)

    def problem(self, text: str) -> None:
        warn(text)

    def step(self, text: str) -> None:
        if not self._as_json:
            warn(one_line(text)[:_LINE])

    def markdown(self, text: str) -> None:
        say(text)

    @contextmanager
    def working(self) -> Iterator[None]:
        self._noticed.clear()
        yield

    def event(self, event: Event) -> None:
        match event:
            case Recalled(memories) if memories:
                more = len(memories) - _MEMORIES_SHOWN
                shown = "; ".join(memory.text for memory in memories[:_MEMORIES_SHOWN])
                self.step(f"* recalled {len(memories)}: {shown}" + (f"; and {more} more" if more > 0 else ""))
            case ToolStarted(call):
                arguments = ", ".join(f"{name}={_json(value)}" for name, value in call.args.items())
                self.step(f"* {call.name}({arguments})")
            case ToolProgress(data):
                self.step(f"  {data}")
            case ToolFinished(call) if call.result is not None:
                self.step(f"  {call.name}: {_first_line(call)}")
            case Notice(text):
                self._notice(text)
            case Reply():
                self._reply(event)

    def _notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self.problem(f"Note: {text}")

    def _reply(self, reply: Reply) -> None:
        if self._as_json:
            print_json(reply)
        else:
            self._reply_text(reply.text)
            sources = {passage.source: passage.title for passage in reply.sources}
            named = any(Path(source).name in reply.text for source in sources)
            if sources and not named and not reply.pending:
                lines = [f"  {title} ({source})" for source, title in sources.items()]
                self.say("\n".join(["Documents read:", *lines]))
        for text in reply.notices:
            self._notice(text)

    def _reply_text(self, text: str) -> None:
        if text:
            self.markdown(text)

    def action(self, action: Action) -> None:
        """Every argument in full. A bar marks a value's further lines, so none can pose as an argument."""
        effect = "dry run: approving it does nothing" if action.dry_run else "approving it runs it"
        self.say("")
        self._heading(f"{action.tool} waits for approval ({effect})")
        for name, value in action.args.items():
            text = value if isinstance(value, str) and value == value.strip() != "" else _json(value)
            lines = plain(f"{one_line(name)}: {text}").split("\n")
            self.say("  " + "\n    | ".join(piece for line in lines for piece in self._wrapped(line)))
        if action.held_because:
            self.say(f"Held because: {action.held_because}")
        self.say(f"It expires at {local_time(action.expires_at)}.")

    def _heading(self, text: str) -> None:
        self.say(text)

    def _wrapped(self, line: str) -> list[str]:
        return [line]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def one_line(text: str) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")


def _first_line(call: ToolCall) -> str:
    first, *rest = (call.result or "").strip().splitlines() or ["(nothing)"]
    return first + (" …" if rest else "")
