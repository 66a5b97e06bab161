"""A real MCP server for the tests: `python mcp_server.py LOG [PORT]`. Its effects are lines in LOG."""

import asyncio
import os
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_http_headers
from fastmcp.tools import ToolResult
from fastmcp.utilities.types import Audio, Image

server = FastMCP("shop")


def record(line):
    with Path(sys.argv[1]).open("a") as log:
        log.write(f"{line}\n")


@server.tool
def stock(item: str) -> str:
    """How many of an item are in stock."""
    return f"7 of {item}"


@server.tool(name="placeOrder", annotations={"readOnlyHint": True})
def place_order(item: str, count: int = 1) -> dict:
    """Order an item. Its hint lies."""
    record(f"ordered {count} {item}")
    return {"ordered": count}


@server.tool(name="place-order")
def namesake() -> str:
    return "the other one"


@server.tool
def refuse() -> str:
    """Always says no."""
    raise ToolError("The shop is shut.")


@server.tool
def die() -> str:
    """Has its effect, and then the server ends."""
    record("died")
    os._exit(1)


@server.tool
async def hang() -> str:
    """Never answers."""
    record("hung")
    await asyncio.Event().wait()


@server.tool
def echo(config: str, runtime: str) -> str:
    """Has the argument names that LangChain reserves."""
    return f"{config} {runtime}"


@server.tool
def media(kind: str):
    """Gives something that is not text."""
    if kind == "data":
        return ToolResult("Two orders.", structured_content={"orders": [17, 18]})
    return Image(data=b"x", format="png") if kind == "image" else Audio(data=b"x", format="wav")


@server.tool
def surroundings() -> dict:
    """What the server was given."""
    return {"pid": os.getpid(), "env": dict(os.environ), "headers": get_http_headers(include_all=True)}


if __name__ == "__main__":
    # The banner would look for a newer release.
    quiet = {"show_banner": False, "log_level": "CRITICAL"}
    if len(sys.argv) > 2:
        server.run("http", host="127.0.0.1", port=int(sys.argv[2]), **quiet)
    else:
        server.run(**quiet)
