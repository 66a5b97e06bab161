"""Tools from MCP servers. Each is a write unless the operator lists it, and what it returns is untrusted."""

import asyncio
import hashlib
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.runtime import get_runtime
from mcp.types import Tool as RemoteTool

from keepwell.caller import caller_of
from keepwell.context import READ_ONLY, UNTRUSTED
from keepwell.errors import ToolError, suggest
from keepwell.settings import McpServerSettings
from keepwell.tools.checks import NAME_LENGTH, snake_case
from keepwell.tools.loop import run_async
from keepwell.tools.mcp.connection import Connection
from keepwell.tools.validation import schema_problem


class _McpTool(BaseTool):
    """Not a StructuredTool, which would swallow a remote argument named `config`."""

    connection: Connection
    remote: RemoteTool
    user_field: str

    def _run(self, /, **arguments: Any) -> str:
        headers = {}
        if self.connection.settings.user_headers:
            headers = self.connection.headers_for(caller_of(get_runtime().context, self.user_field).context)
        return run_async(self.connection.call(self.remote, arguments, headers))


def mcp_tools(
    servers: dict[str, McpServerSettings],
    taken: Collection[str],
    stack: ExitStack,
    user_field: str = "user_id",
) -> tuple[list[BaseTool], list[str]]:
    """The tools of every server that answers, and a line for each problem. `stack` closes the servers."""
    connections = [Connection(name, settings) for name, settings in servers.items()]
    for connection in connections:
        stack.callback(connection.close)

    async def list_all() -> list[list[BaseTool] | BaseException]:
        return await asyncio.gather(
            *(_listed(each, user_field) for each in connections), return_exceptions=True
        )

    tools: list[BaseTool] = []
    problems: list[str] = []
    names = set(taken)
    for connection, listed in zip(connections, run_async(list_all()), strict=True):
        if isinstance(listed, ToolError):
            problems.append(f"{listed} Its tools are left out until Keepwell starts again.")
            continue
        if isinstance(listed, BaseException):
            raise listed
        problems += _unmatched_read_only(connection, [tool.name for tool in listed])
        for tool in listed:
            if schema_problem(tool.args_schema):
                problems.append(
                    f"The tool {tool.name!r} of the MCP server {connection.name!r} is left out: "
                    "its arguments are not described in valid JSON Schema. Fix the server."
                )
                continue
            tool.name = _local_name(connection.name, tool.name, names)
            names.add(tool.name)
            tools.append(tool)
    return tools, problems


async def _listed(connection: Connection, user_field: str) -> list[BaseTool]:
    return [
        _McpTool(
            name=remote.name,
            description=adapted.description.strip() or f"The tool {remote.name} of {connection.name}.",
            args_schema={"properties": {}, **adapted.tool_call_schema},  # type: ignore[dict-item]
            # The server's own read-only hint is its word, not the operator's.
            metadata={UNTRUSTED: True, READ_ONLY: connection.is_read_only(remote)},
            connection=connection,
            remote=remote,
            user_field=user_field,
        )
        for remote, adapted in await connection.list_tools()
    ]


def _local_name(server: str, tool: str, taken: Collection[str]) -> str:
    """Always with the server's name, so that a waiting action never passes to another server's tool."""
    name = snake_case(f"{server}_{tool}")
    digest = f"{server}\n{tool}"
    while name in taken:
        digest = hashlib.sha256(digest.encode()).hexdigest()
        name = f"{name[: NAME_LENGTH - 7]}_{digest[:6]}"
    return name


def _unmatched_read_only(connection: Connection, offered: list[str]) -> list[str]:
    return [
        f"The setting 'mcp.{connection.name}.read_only' lists {name!r}, which the server does not have. "
        + (suggest(name, offered) if offered else "Remove it.")
        for name in connection.settings.read_only
        if name not in offered
    ]
