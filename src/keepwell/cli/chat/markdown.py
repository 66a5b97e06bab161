"""Markdown that appears as it is written. Finished blocks are printed once; only the last is redrawn."""

from collections.abc import Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, Segments
from rich.spinner import Spinner

from keepwell.cli.common import plain


class MarkdownStream:
    def __init__(self, console: Console) -> None:
        self._console = console
        # Rich would hide HTML and an image's address, and an entity can spell a control character.
        self._parser = MarkdownIt(options_update={"html": False}).enable(["table", "strikethrough"])
        self._parser.disable(["entity", "image", "reference"])
        self._spinner = Spinner("dots", style="dim")
        self._open = ""
        self._gap = False

    @contextmanager
    def live(self) -> Iterator[None]:
        try:
            with Live(
                console=self._console, get_renderable=self._tail, transient=True, refresh_per_second=15
            ):
                yield
        finally:
            self.flush()
            self._gap = False

    def add(self, text: str) -> None:
        self._open += text
        if "\n" not in text:
            return
        # Half a line cannot say which block it belongs to.
        *whole, partial = self._open.replace("\r\n", "\n").split("\n")
        tokens = self._parser.parse(plain("\n".join(whole)))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        if len(starts) > 1:
            self._open = "\n".join([*whole[starts[-1] :], partial])
            self._print("\n".join(whole[: starts[-1]]))

    def flush(self) -> None:
        text, self._open = self._open, ""
        if text.strip():
            self._print(text)
            self._gap = False

    def leave_a_gap(self) -> None:
        self._gap = True

    def _print(self, text: str) -> None:
        self._console.print(Segments([segment for line in self._lines(text) for segment in line]))
        self._gap = True

    def _tail(self) -> RenderableType:
        lines = self._lines(self._open)[-max(1, self._console.height - 2) :] if self._open.strip() else []
        return Segments([segment for line in lines for segment in line][:-1]) if lines else self._spinner

    def _lines(self, text: str) -> list[list[Segment]]:
        markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        markdown.parsed = self._parser.parse(plain(text))
        for token in markdown.parsed:
            for child in token.children or []:
                if child.type == "softbreak":  # In a chat, a line break is meant.
                    child.type = "hardbreak"
        lines = self._console.render_lines(markdown, pad=False)
        while lines and not any(segment.text.strip() for segment in lines[0]):
            del lines[0]
        # An autolink's text is percent-decoded, so what was parsed is made plain once more.
        safe = [[Segment(plain(segment.text), segment.style) for segment in line] for line in lines]
        return [[*line, Segment.line()] for line in ([[], *safe] if self._gap else safe)]
