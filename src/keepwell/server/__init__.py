"""The assistant over HTTP and MCP, and the Memory Lab page."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keepwell.server.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> Any:
    # FastAPI and FastMCP are slow to import, and commands use this package's smaller modules.
    if name != "create_app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from keepwell.server.app import create_app

    return create_app
