"""Progress on standard error: a bar at a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keepwell.cli.common import warn

_A_LINE_EVERY = 50


@contextmanager
def progress_bar(doing: str, things: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the number done and the total."""
    if not sys.stderr.isatty():
        shown = 0

        def print_line(done: int, total: int) -> None:
            nonlocal shown
            if done - shown >= max(_A_LINE_EVERY, total // 100):
                warn(f"{(shown := done)} of {total} {things}")

        yield print_line
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
