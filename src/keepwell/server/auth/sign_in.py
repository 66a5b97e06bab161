"""Who a request is from: a bearer token, a JWT or the page's cookie, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.responses import Response

from keepwell.records import Person
from keepwell.server.auth.addresses import base_url, route_path
from keepwell.server.auth.claims import ClaimReader
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings
from keepwell.storage import people
from keepwell.storage.database import Database
from keepwell.storage.schema import now
from keepwell.storage.tokens import ISSUED, PREFIX, Kind, Token, Tokens
from keepwell.text import checked_id

COOKIE_LIFE = timedelta(days=7)
SIGNED_OUT = "keepwell_signed_out"
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_LINK_LIFE = timedelta(hours=12)


@dataclass(frozen=True, slots=True)
class Caller:
    user_id: str
    groups: list[str]
    expires_at: datetime | None
    kind: Kind | Literal["jwt"]
    token_id: str | None = None
    # The name of the service token that acts for this user.
    service: str | None = None
    # From the JWT, or else from the user's last sign-in through the identity provider.
    name: str | None = None
    email: str | None = None
    claims: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, token: Token) -> "Caller":
        service = token.name if token.kind == "service" else None
        return cls(token.user_id, token.groups, token.expires_at, token.kind, token.id, service)

    def known_as(self, person: Person) -> "Caller":
        return replace(self, name=person.name, email=person.email, claims=person.claims)


class SignIn:
    def __init__(self, db: Database, settings: ServerSettings, lab: bool) -> None:
        self.tokens = Tokens(db)
        self._db, self._settings, self._lab = db, settings, lab
        self._claims = ClaimReader(settings)
        self._jwts = None
        if settings.jwks_url:
            # Its cryptography takes 10 MB.
            from keepwell.server.auth.jwts import JwtVerifier

            self._jwts = JwtVerifier(settings.jwks_url, settings)

    def caller(self, request: Request) -> Caller:
        caller = self._authenticate(request)
        for header in request.headers.getlist("x-keepwell-user"):
            # Some clients send a name's letters as they are, in UTF-8.
            named = unquote(header.encode("latin-1"), errors="surrogateescape")
            if caller.service and not caller.user_id:
                caller = replace(caller, user_id=named and checked_id(named, "X-Keepwell-User header"))
            # A browser's tabs share one cookie, so a page may still show whoever was signed in before.
            elif named != caller.user_id:
                detail = "X-Keepwell-User is not the percent-encoded id of who is signed in. Sign in as them."
                raise Problem(403, "wrong_user", detail)
        if caller.kind == "jwt" or not (self._jwts or self._settings.oidc):
            return caller
        with self._db.read() as connection:
            return caller.known_as(people.get(connection, caller.user_id))

    def _authenticate(self, request: Request) -> Caller:
        if (header := request.headers.get("authorization")) is not None:
            scheme, _, secret = header.partition(" ")
            if scheme.lower() != "bearer":
                raise self._unauthorized(request, "Send the header as `Authorization: Bearer TOKEN`.")
            return self._bearer(request, secret.strip())
        if cookie := request.cookies.get(self._cookie_name(request)):
            if token := self.tokens.find(cookie, ["cookie", "lab"] if self._lab else ["cookie"]):
                return Caller.of(token)
            raise self._unauthorized(request, "The sign-in has ended. Sign in again.")
        raise self._unauthorized(request, "You are not signed in. Sign in, or send a bearer token.")

    def _bearer(self, request: Request, secret: str) -> Caller:
        if self._jwts and "." in secret and not secret.startswith(PREFIX):
            from jwt import PyJWTError

            try:
                claims = self._jwts.verify(secret)
            except PyJWTError as error:
                detail = f"The JWT is refused ({str(error)[:100]}). Get a new one."
                raise self._unauthorized(request, detail) from None
            return self._from_claims(claims, datetime.fromtimestamp(min(int(claims["exp"]), 2**33), UTC))
        if token := self.tokens.find(secret, ISSUED):
            return Caller.of(token)
        raise self._unauthorized(request, "The token is unknown, revoked or expired. Ask for a new one.")

    def _from_claims(self, claims: Mapping[str, Any], expires_at: datetime) -> Caller:
        person = self._claims.person(claims)
        user_id = checked_id(person.id, "user claim")
        return Caller(user_id, self._claims.groups(claims), expires_at, "jwt").known_as(person)

    def admit(self, request: Request, response: Response, claims: Mapping[str, Any], hours: float) -> None:
        """Sign a browser in as the person for whom the identity provider has just vouched."""
        caller = self._from_claims(claims, now() + timedelta(hours=hours))
        people.save(
            self._db, Person(id=caller.user_id, name=caller.name, email=caller.email, claims=caller.claims)
        )
        self.give_cookie(request, response, caller, "cookie")
        response.delete_cookie(SIGNED_OUT, **self.cookie_options(request))

    def remember(self, caller: Caller) -> None:
        """Store what is new in a JWT, for administrators and for approval rules that name a claim."""
        with self._db.read() as connection:
            known = people.get(connection, caller.user_id)
        # A JWT may hold fewer claims than company sign-in gave, which renews them all itself.
        claims = (known.claims if self._settings.oidc else {}) | caller.claims
        person = replace(
            known, name=caller.name or known.name, email=caller.email or known.email, claims=claims
        )
        if person != known:
            people.save(self._db, person)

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
            self._cookie_name(request), secret, expires=expires_at, **self.cookie_options(request)
        )

    def end_cookie(self, request: Request, response: Response, caller: Caller) -> None:
        if caller.token_id and caller.kind in ("cookie", "lab"):
            self.tokens.revoke(caller.token_id)
        options = self.cookie_options(request)
        response.delete_cookie(self._cookie_name(request), **options)
        if self._settings.oidc:
            response.set_cookie(SIGNED_OUT, "1", expires=now() + COOKIE_LIFE, **options)

    def cookie_options(self, request: Request) -> dict[str, Any]:
        base = urlsplit(base_url(request, self._settings))
        secure = "https" in (base.scheme, request.scope["scheme"])
        return {"httponly": True, "samesite": "strict", "secure": secure, "path": base.path or "/"}

    def _cookie_name(self, request: Request) -> str:
        # Browsers share cookies between ports, and several labs may run on one machine.
        return f"keepwell_lab_{request.scope['server'][1]}" if self._lab else "keepwell"

    def _unauthorized(self, request: Request, detail: str) -> Problem:
        challenge = "Bearer"
        if self._jwts:
            resource = "/mcp" if route_path(request.scope) == "/mcp" else ""
            challenge += (
                f' resource_metadata="{base_url(request, self._settings)}{RESOURCE_METADATA}{resource}"'
            )
        return Problem(401, "unauthorized", detail, {"WWW-Authenticate": challenge})
