"""`keepwell token`."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from keepwell.cli.common import DEFAULT_USER, Options, local_time, table, warn
from keepwell.errors import InvalidInput

if TYPE_CHECKING:
    from keepwell.storage.tokens import Token

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def create(
    options: Options,
    expires: Annotated[str, typer.Option(help="How long it lasts: 30m, 12h, 90d or never.")] = "90d",
    groups: Annotated[
        list[str] | None, typer.Option("--group", help="A group whose documents it may read. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A note of what it is for.")] = None,
    service: Annotated[
        bool, typer.Option("--service", help="It acts for the user that each request names. Needs --name.")
    ] = False,
) -> None:
    """Print a new token for --user, or for a service. Only its hash is kept, so it is shown once."""
    expires_at = _expiry(expires)
    if service and (not name or options.user != DEFAULT_USER):
        raise InvalidInput("A service token has a name and no user. Give --name, and leave out --user.")
    with options.open() as assistant:
        admin = assistant.admin
        make = admin.create_service_token if service else partial(admin.create_token, options.user)
        secret, token = make(name=name or "", groups=groups or (), expires_at=expires_at)
    record = {"token": secret, "id": token.id, "user_id": token.user_id, "expires_at": expires_at}
    options.show(record, secret)
    ends = f"expires {local_time(expires_at)}" if expires_at else "never expires"
    if not options.json:
        warn(f"Token {token.id} for {_holder(token)} {ends}. It is not shown again.")


def list_tokens(options: Options) -> None:
    """List everyone's tokens, or with --user, one person's."""
    with options.open() as assistant:
        found = assistant.admin.tokens(None if options.user == DEFAULT_USER else options.user)
    rows = [
        (it.id, it.created_at, it.expires_at or "never", _holder(it), ", ".join(it.groups), it.name)
        for it in found
    ]
    empty = "No tokens. Make one with `keepwell token create --user ID`."
    options.show(found, table(["id", "created", "expires", "user", "groups", "name"], rows, empty))


def revoke(options: Options, id: Annotated[str, typer.Argument(help="Its id, or the token itself.")]) -> None:
    """End a token, and the page sign-ins that were made with it."""
    with options.open() as assistant:
        token_id = assistant.admin.revoke_token(id)
    options.show({"revoked": token_id}, f"Revoked {token_id}.")


def _holder(token: "Token") -> str:
    return "(any user)" if token.kind == "service" else token.user_id


def _expiry(text: str) -> datetime | None:
    if text == "never":
        return None
    if not (span := re.fullmatch(r"([1-9][0-9]{0,4})([smhd])", text)):
        raise InvalidInput(f"Cannot read --expires {text[:40]!r}. Write it as 30m, 12h, 90d or never.")
    return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})
