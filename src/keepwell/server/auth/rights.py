"""Who may call which path. The guard asks before any route runs, so a new route cannot forget to."""

import re

from keepwell.server.auth.sign_in import Caller
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings

PROBES = ("/healthz", "/readyz")
RECEIPT = "/v1/page/receipt"
_OPEN_PATHS = ("/", "/admin", "/sign-in", "/sign-in/options", RECEIPT, *PROBES)
_OPEN_FOLDERS = ("/static/", "/oidc/", "/.well-known/")
_PLACEHOLDER = re.compile(r"\{\{\w+\}\}")
# A service token can name any user, so it must not take all that is held on one, or become them.
_IN_PERSON = {
    ("GET", "/v1/me/export"),
    ("GET", "/v1/memories/export"),
    ("DELETE", "/v1/me"),
    ("POST", "/v1/session"),
}


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


def is_admin(caller: Caller, settings: ServerSettings) -> bool:
    return not caller.service and bool(set(caller.groups) & set(settings.admin_groups))


def require_rights(caller: Caller, method: str, path: str, settings: ServerSettings) -> None:
    if path == "/metrics" and set(caller.groups) & set(settings.metrics_groups):
        return
    for_admins = path == "/metrics" or path.startswith("/v1/admin")
    if caller.service and (for_admins or (method, path) in _IN_PERSON):
        raise Problem(
            403, "forbidden", "A service token may not do this. A person must, with their own sign-in."
        )
    if for_admins and not is_admin(caller, settings):
        raise Problem(403, "forbidden", "This is for administrators: those in one of server.admin_groups.")
    # A client lists the models before it has a user to name.
    # One that leaves its placeholder unfilled would give all its users one memory.
    unnamed = caller.service and (not caller.user_id or _PLACEHOLDER.fullmatch(caller.user_id))
    if unnamed and not path.startswith("/v1/models"):
        detail = "A service token acts for a user. Send their id, percent-encoded, as X-Keepwell-User."
        raise Problem(400, "user_required", detail)
