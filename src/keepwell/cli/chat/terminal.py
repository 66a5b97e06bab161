"""A turn on a terminal: the same content as in a pipe, live and in colour."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from keepwell.cli.chat.markdown import MarkdownStream
from keepwell.cli.chat.view import PlainView, one_line
from keepwell.cli.common import plain
from keepwell.events import Event, TextDelta


class TerminalView(PlainView):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._stream = MarkdownStream(self._console)
        self._streamed: list[str] = []

    def _print(self, text: str, style: str = "") -> None:
        # The terminal wraps, not rich, so that a command can be copied as one line.
        self._console.print(plain(text), style=style, soft_wrap=True)

    def say(self, text: str) -> None:
        self._print(text)

    def aside(self, text: str) -> None:
        self._print(text, "dim")

    def problem(self, text: str) -> None:
        self._print(text, "yellow")

    def _heading(self, text: str) -> None:
        self._print(text, "bold yellow")

    def _wrapped(self, line: str) -> list[str]:
        return [piece.plain for piece in Text(line).wrap(self._console, max(20, self._console.width - 6))]

    def step(self, text: str) -> None:
        self._console.print(one_line(text)[:1000], style="dim", no_wrap=True, overflow="ellipsis")
        self._stream.leave_a_gap()

    def markdown(self, text: str) -> None:
        self._stream.add(text)
        self._stream.flush()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._streamed.clear()
        with super().working(), self._stream.live():
            yield

    def event(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._streamed.append(event.text)
            self._stream.add(event.text)
        else:
            self._stream.flush()
            super().event(event)

    def _reply_text(self, text: str) -> None:
        # Some replies are not streamed: a tool's direct result, or the one that ends a turn at its cap.
        if text.strip() not in "".join(self._streamed):
            self.markdown(text)
