"""What keeps other sites' pages away from a signed-in browser."""

import ipaddress
from fnmatch import fnmatch
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from keepwell.errors import ConfigError
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings

SECURITY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class BrowserRules:
    def __init__(self, settings: ServerSettings, bound_host: str) -> None:
        public = urlsplit(settings.public_url or "")
        if settings.public_url and (public.scheme not in ("http", "https") or not public.hostname):
            raise ConfigError("server.public_url is not a web address. Write it as https://name.example.com.")
        self._public_origin = f"{public.scheme}://{public.netloc}".lower()
        names = ["localhost", bound_host, public.hostname or "", *settings.allowed_hosts]
        self._names = [_name(name) for name in names if name]

    def check(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        name = _name(host)
        # A hostile page can point its own name at this server, but never a bare address.
        if not _is_address(name) and not any(fnmatch(name, known) for known in self._names):
            detail = "This server does not answer to that host name. Add it to server.allowed_hosts."
            raise Problem(400, "unknown_host", detail)
        origin = headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}", self._public_origin):
            detail = "Pages of other sites may not call this server. Behind a proxy, set server.public_url."
            raise Problem(403, "foreign_origin", detail)


def _name(host: str) -> str:
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
