import io

import pytest
from rich.console import Console

from keepwell.cli.chat.markdown import MarkdownStream

DOCUMENT = """# Plan

Some **bold** words
on two lines.

1. one

2. two

```python
x = 1

y = 2
```

| a | b |
| - | - |
| 1 | 2 |

The end."""


def shown(pieces, finish=True):
    screen = io.StringIO()
    stream = MarkdownStream(Console(file=screen, width=100))
    for piece in pieces:
        stream.add(piece)
    if finish:
        stream.flush()
    return [line.rstrip() for line in screen.getvalue().splitlines() if line.strip()]


def test_streaming_by_character_shows_the_same_as_all_at_once():
    assert shown(DOCUMENT) == shown([DOCUMENT])
    assert "Some bold words" in shown(DOCUMENT)


def test_finished_blocks_are_printed_before_the_reply_ends():
    assert shown("First.\n\nSecond.\nThi", finish=False) == ["First."]


@pytest.mark.parametrize(
    "text", ["[red]x[/red] :smile:", "List<String> <b>x</b>", "<!-- x -->", "[1]: x", "&#13;"]
)
def test_markup_that_is_not_markdown_stays_text(text):
    assert shown([text]) == [text]


@pytest.mark.parametrize("text", ["a\x1b[2J", "```\n\x1b[2J\n```", "<http://example.com/%1b[2J%e2%80%ae>"])
def test_no_control_character_gets_through(text):
    (line,) = shown([text])
    assert line.isprintable()


def test_a_link_shows_where_it_goes():
    assert shown(["[your bank](http://example.com/x)"]) == ["your bank (http://example.com/x)"]
