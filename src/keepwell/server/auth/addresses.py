"""Where the server is, when it is mounted under a prefix or stands behind a proxy."""

from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.types import Scope

from keepwell.errors import ConfigError
from keepwell.settings import ServerSettings


def route_path(scope: Scope) -> str:
    """The path as it was sent, less the prefix."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


def base_url(request: Request, settings: ServerSettings) -> str:
    """With no slash at its end."""
    own = f"{request.url.scheme}://{request.url.netloc}{quote(request.scope.get('root_path', ''))}"
    return (settings.public_url or own).rstrip("/")


def require_https(url: str, setting: str) -> None:
    address = urlsplit(url)
    local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
    if address.scheme != "https" and not local:
        raise ConfigError(f"{setting} is not an https:// address. Copy it from the identity provider.")
