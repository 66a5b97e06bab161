"""Who a request is from: a bearer token, a JWT or the page's cookie, and nothing else."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from jwt import PyJWTError
from starlette.requests import Request
from starlette.responses import Response

from keepwell.server.auth.identity_provider import IdentityProvider
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings
from keepwell.storage.schema import now
from keepwell.storage.tokens import PREFIX, Kind, Token, Tokens

COOKIE_LIFE = timedelta(days=7)
_LINK_LIFE = timedelta(hours=12)


@dataclass(frozen=True, slots=True)
class Caller:
    user_id: str
    groups: list[str]
    expires_at: datetime | None
    kind: Kind | Literal["jwt"]
    token_id: str | None = None

    @classmethod
    def of(cls, token: Token) -> "Caller":
        return cls(token.user_id, token.groups, token.expires_at, token.kind, token.id)


class SignIn:
    def __init__(self, tokens: Tokens, settings: ServerSettings, lab: bool) -> None:
        self.tokens = tokens
        self._lab = lab
        self._https = (settings.public_url or "").startswith("https:")
        self._provider = IdentityProvider(settings.jwks_url, settings) if settings.jwks_url else None

    def caller(self, request: Request) -> Caller:
        if (header := request.headers.get("authorization")) is not None:
            scheme, _, secret = header.partition(" ")
            if scheme.lower() != "bearer":
                raise _unauthorized("Send the header as `Authorization: Bearer TOKEN`.")
            return self._bearer(secret.strip())
        if cookie := request.cookies.get(self._cookie_name(request)):
            if token := self.tokens.find(cookie, ["cookie", "lab"] if self._lab else ["cookie"]):
                return Caller.of(token)
            raise _unauthorized("The sign-in has ended. Sign in again.")
        raise _unauthorized("This needs a bearer token. Make one with `keepwell token create --user ID`.")

    def _bearer(self, secret: str) -> Caller:
        if self._provider and "." in secret and not secret.startswith(PREFIX):
            try:
                return Caller(*self._provider.verify(secret), "jwt")
            except PyJWTError as error:
                raise _unauthorized(f"The JWT is refused ({str(error)[:100]}). Get a new one.") from None
        if token := self.tokens.find(secret, ["bearer"]):
            return Caller.of(token)
        raise _unauthorized("The token is unknown, revoked or expired. Ask for a new one.")

    def new_link(self, address: str, user_id: str) -> str:
        code, _ = self.tokens.create(user_id, kind="link", expires_at=now() + _LINK_LIFE)
        return f"{address}/sign-in?code={code}"

    def give_cookie(self, request: Request, response: Response, caller: Caller, kind: Kind) -> None:
        """It never outlives the token that it is given for."""
        expires_at = min(filter(None, [caller.expires_at, now() + COOKIE_LIFE]))
        secret, _ = self.tokens.create(
            caller.user_id, kind=kind, groups=caller.groups, expires_at=expires_at, parent_id=caller.token_id
        )
        response.set_cookie(
            self._cookie_name(request),
            secret,
            expires=expires_at,
            httponly=True,
            samesite="strict",
            secure=self._https or request.scope["scheme"] == "https",
        )

    def end_cookie(self, request: Request, response: Response, caller: Caller) -> None:
        if caller.token_id and caller.kind in ("cookie", "lab"):
            self.tokens.revoke(caller.token_id)
        response.delete_cookie(self._cookie_name(request), httponly=True, samesite="strict")

    def _cookie_name(self, request: Request) -> str:
        # Browsers share cookies between ports, and several labs may run on one machine.
        return f"keepwell_lab_{request.scope['server'][1]}" if self._lab else "keepwell"


def _unauthorized(detail: str) -> Problem:
    return Problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
