"""When a write to memory must wait for approval after all: a stranger's text may have asked for it."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage

_URL = re.compile(r"https?://[^\s\"'<>)\]]{1,200}")


def untrusted_reading(messages: Sequence[AnyMessage], untrusted: Collection[str]) -> str | None:
    """Names the web or MCP content that the model has read since the user last spoke."""
    turn = takewhile(lambda message: not isinstance(message, HumanMessage), reversed(messages))
    results = [each for each in turn if isinstance(each, ToolMessage) and each.name in untrusted]
    if not results:
        return None
    tools = dict.fromkeys(str(result.name) for result in results)
    urls = dict.fromkeys(url for result in results for url in _URL.findall(result.text))
    where = f" ({', '.join(list(urls)[:5])})" if urls else ""
    return f"It may come from content that {', '.join(tools)} returned{where}, and not from you."
