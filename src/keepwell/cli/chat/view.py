"""What is shown of a turn, in a pipe and on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from keepwell.cli.chat.markdown import MarkdownStream
from keepwell.cli.common import local_time, one_line_json, plain, print_json, say, warn
from keepwell.events import (
    Event,
    Mentioned,
    Notice,
    Recalled,
    TextDelta,
    ToolFinished,
    ToolProgress,
    ToolStarted,
)
from keepwell.records import Action, Reply

_LINE = 160
_MEMORIES_SHOWN = 3


class PlainView:
    """The reply on stdout, and the steps on stderr."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._noticed: set[str] = set()
        self._streamed: list[str] = []

    def say(self, text: str, style: str = "") -> None:
        (warn if self._as_json else say)(text)

    def aside(self, text: str, style: str = "dim") -> None:
        warn(text)

    def problem(self, text: str) -> None:
        self.aside(text, "yellow")

    def step(self, text: str) -> None:
        if not self._as_json:
            warn(_one_line(text)[:_LINE])

    def markdown(self, text: str) -> None:
        say(text)

    @contextmanager
    def working(self) -> Iterator[None]:
        self._noticed.clear()
        self._streamed.clear()
        yield

    def event(self, event: Event) -> None:
        match event:
            case Recalled(memories) if memories:
                more = len(memories) - _MEMORIES_SHOWN
                shown = "; ".join(memory.text for memory in memories[:_MEMORIES_SHOWN])
                self.step(f"* recalled {len(memories)}: {shown}" + (f"; and {more} more" if more > 0 else ""))
            case Mentioned(mentions):
                for each in mentions[-_MEMORIES_SHOWN:]:
                    self.step(
                        f"* you said ({each.at.astimezone():%Y-%m-%d}, thread {each.thread}): {each.text}"
                    )
                if len(mentions) > _MEMORIES_SHOWN:
                    self.step(f"  and {len(mentions) - _MEMORIES_SHOWN} more before that")
            case ToolStarted(call):
                arguments = ", ".join(f"{name}={one_line_json(value)}" for name, value in call.args.items())
                self.step(f"* {call.name}({arguments})")
            case ToolProgress(data):
                self.step(f"  {data}")
            case ToolFinished(call) if call.result is not None:
                first, *rest = call.result.strip().splitlines() or ["(nothing)"]
                self.step(f"  {call.name}: {first}{' …' if rest else ''}")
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
            # Some replies are not streamed: a tool's direct result, or the one that ends a turn at its cap.
            if reply.text.strip() not in "".join(self._streamed):
                self.markdown(reply.text)
            sources = {passage.source: passage.title for passage in reply.sources}
            named = any(Path(source).name in reply.text for source in sources)
            if sources and not named and not reply.pending:
                lines = [f"  {title} ({source})" for source, title in sources.items()]
                self.say("\n".join(["Documents read:", *lines]))
        for text in reply.notices:
            self._notice(text)

    def action(self, action: Action) -> None:
        """Every argument in full. A bar marks a value's further lines, so none can pose as an argument."""
        effect = "dry run: approving it does nothing" if action.dry_run else "approving it runs it"
        if action.approvers and not action.dry_run:
            effect = f"approving it sends it to {_one_line(', '.join(action.approvers))}"
        self.say("")
        self.say(f"{action.tool} waits for approval ({effect})", "bold yellow")
        for name, value in action.args.items():
            text = value if isinstance(value, str) and value == value.strip() != "" else one_line_json(value)
            lines = plain(f"{_one_line(name)}: {text}").split("\n")
            self.say("  " + "\n    | ".join(piece for line in lines for piece in self._wrapped(line)))
        if action.submitted_at:
            self.say(f"It was edited by {_one_line(action.edited_by or '')}.")
        if action.held_because:
            self.say(f"Held because: {action.held_because}")
        self.say(f"It expires at {local_time(action.expires_at)}.")

    def _wrapped(self, line: str) -> list[str]:
        return [line]


class TerminalView(PlainView):
    """The same content as in a pipe, live and in colour."""

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._stream = MarkdownStream(self._console)

    def say(self, text: str, style: str = "") -> None:
        # The terminal wraps, not rich, so that a command can be copied as one line.
        self._console.print(plain(text), style=style, soft_wrap=True)

    def aside(self, text: str, style: str = "dim") -> None:
        self.say(text, style)

    def _wrapped(self, line: str) -> list[str]:
        return [piece.plain for piece in Text(line).wrap(self._console, max(20, self._console.width - 6))]

    def step(self, text: str) -> None:
        self._console.print(_one_line(text)[:1000], style="dim", no_wrap=True, overflow="ellipsis")
        self._stream.leave_a_gap()

    def markdown(self, text: str) -> None:
        self._stream.add(text)
        self._stream.flush()

    @contextmanager
    def working(self) -> Iterator[None]:
        with super().working(), self._stream.live():
            yield

    def event(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._streamed.append(event.text)
            self._stream.add(event.text)
        else:
            self._stream.flush()
            super().event(event)


def _one_line(text: str) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")
