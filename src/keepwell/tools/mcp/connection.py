"""Talks to one MCP server, and tells a call that never left from one whose outcome nobody knows."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from typing import Any

from fastmcp import Client
from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool, ToolException
from mcp import MCPError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND
from mcp.types import Tool as RemoteTool

from keepwell.context import Context
from keepwell.errors import ConfigError, OutcomeUnknown, ToolError
from keepwell.importing import imported
from keepwell.settings import McpServerSettings
from keepwell.tools.loop import run_async

with suppress_langchain_beta_warning():
    from langchain.mcp import as_langchain_tool


class Connection:
    """Each call connects anew, so a server that was restarted works again. A child process is kept alive."""

    def __init__(self, name: str, settings: McpServerSettings) -> None:
        if settings.url is not None and not settings.url.startswith(("http://", "https://")):
            raise ConfigError(
                f"The setting 'mcp.{name}.url' is not a URL. Start it with https:// or http://."
            )
        self._user_headers = imported(settings.user_headers, "function")
        if self._user_headers is not None and not (settings.url and callable(self._user_headers)):
            raise ConfigError(
                f"The setting 'mcp.{name}.user_headers' needs a url, and must be a function of the context."
            )
        self.name = name
        self.settings = settings
        self._process = None
        if settings.command is not None:
            folder = str(settings.cwd) if settings.cwd else None
            self._process = StdioTransport(
                settings.command, settings.args, settings.env, folder, log_file=sys.__stderr__
            )
        # Calls share the child's session, which must be initialised only once.
        self._handshake = asyncio.Lock() if self._process else nullcontext()
        self._closed = False

    def is_read_only(self, remote: RemoteTool) -> bool:
        return remote.name in self.settings.read_only

    def headers_for(self, context: Context) -> dict[str, str]:
        """A user who has no credentials is refused, rather than given those of the whole server."""
        try:
            headers = self._user_headers(context)
        except ToolError:
            raise
        except Exception as error:  # noqa: BLE001 - its text could hold a credential
            raise ToolError(
                f"The function mcp.{self.name}.user_headers raised {type(error).__name__}."
            ) from None
        if not headers or not isinstance(headers, Mapping):
            raise ToolError(f"This user has no credentials for the MCP server {self.name!r}.")
        return dict(headers)

    async def list_tools(self) -> list[tuple[RemoteTool, BaseTool]]:
        async with self._client() as client:
            try:
                async with asyncio.timeout(self.settings.connect_timeout):
                    remotes = await client.list_tools()
                return [(remote, await as_langchain_tool(remote, client)) for remote in remotes]
            except Exception as error:
                raise self._unreachable(error) from error

    async def call(self, remote: RemoteTool, arguments: dict[str, Any], headers: dict[str, str]) -> str:
        async with self._client(headers) as client:
            adapted: Any = await as_langchain_tool(remote, client)
            try:
                # Through `invoke`, a lost connection and a tool's own error would be the same message.
                blocks, artifact = await adapted.coroutine(**arguments)
            except NotImplementedError:
                return "The tool ran. Its result is not text, so it is left out."
            except Exception as error:
                raise self._failure(remote, error) from error
        parts = [_text(block) for block in blocks]
        if artifact and not any(_states(part, artifact["structured_content"]) for part in parts):
            parts.append(json.dumps(artifact["structured_content"], ensure_ascii=False))
        return "\n".join(parts) or "The tool ran and returned nothing."

    def close(self) -> None:
        self._closed = True
        if self._process:
            run_async(self._process.close())  # type: ignore[no-untyped-call]

    @asynccontextmanager
    async def _client(self, own_headers: dict[str, str] | None = None) -> AsyncIterator[Client[Any]]:
        if self._closed:
            raise ToolError(f"The connection to the MCP server {self.name!r} is closed.")
        given = (*self.settings.headers.items(), *(own_headers or {}).items())
        headers = {name.lower(): value for name, value in given}
        transport = self._process or StreamableHttpTransport(str(self.settings.url), headers)
        stack = AsyncExitStack()
        try:
            async with asyncio.timeout(self.settings.connect_timeout), self._handshake:
                client = await stack.enter_async_context(Client(transport))
        except Exception as error:
            raise self._unreachable(error) from error
        try:
            yield client
        finally:
            with suppress(Exception):  # An error on closing must not hide how the call went.
                await stack.aclose()

    def _unreachable(self, error: BaseException) -> ToolError:
        while error.__cause__ and not isinstance(error, OSError):
            error = error.__cause__
        # An error's own text may hold the URL, and a URL may hold a key.
        if isinstance(error, TimeoutError):
            cause = f"no answer within {self.settings.connect_timeout:g} seconds"
        elif status := getattr(getattr(error, "response", None), "status_code", None):
            cause = f"HTTP {status}"
        else:
            cause = getattr(error, "strerror", None) or type(error).__name__
        fields = "command and args" if self._process else "url and headers"
        return ToolError(
            f"Cannot reach the MCP server {self.name!r} ({cause}). Check it, and the {fields} in "
            f"[mcp.{self.name}].",
            transient=True,
        )

    def _failure(self, remote: RemoteTool, error: Exception) -> Exception:
        cause = error.__cause__
        if isinstance(error, ToolException) and cause is None:  # The tool itself answered with an error.
            return ToolError(str(error))
        if isinstance(cause, MCPError) and cause.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
            return ToolError(f"The MCP server {self.name!r} refused the call: {cause.message}")
        lost = f"The MCP server {self.name!r} took the call but gave no usable answer."
        return ToolError(lost, transient=True) if self.is_read_only(remote) else OutcomeUnknown(lost)


def _states(text: str, data: Any) -> bool:
    """Servers repeat structured content as text for older clients, and wrap a plain value as `result`."""
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        said = text
    return data in (said, {"result": said}, {"result": text})


def _text(block: dict[str, Any]) -> str:
    if block["type"] == "text":
        return str(block["text"])
    return f"[{block['type']}: {block.get('url') or 'left out'}]"
