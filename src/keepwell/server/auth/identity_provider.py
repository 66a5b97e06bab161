"""JWTs from a company's identity provider, checked against its published keys."""

import logging
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import jwt

from keepwell.errors import ConfigError
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings

log = logging.getLogger(__name__)
# Public-key algorithms only: with a shared-secret one, anyone could sign with the published key.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30


class IdentityProvider:
    def __init__(self, url: str, settings: ServerSettings) -> None:
        if not settings.issuer or not settings.audience:
            raise ConfigError("server.jwks_url needs server.issuer and server.audience. Set both.")
        address = urlsplit(url)
        local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
        if address.scheme != "https" and not local:
            raise ConfigError("server.jwks_url is not an https:// address. Use the provider's jwks_uri.")
        self._settings = settings
        self._keys = jwt.PyJWKClient(url, timeout=5)

    def verify(self, token: str) -> tuple[str, list[str], datetime]:
        """The user, their groups and the expiry. Raises `jwt.PyJWTError` for a token that is not good."""
        claims: dict[str, Any] = jwt.decode(
            token,
            self._signing_key(token),
            algorithms=_ALGORITHMS,
            issuer=self._settings.issuer,
            audience=self._settings.audience,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", self._settings.user_claim]},
        )
        user_id = claims[self._settings.user_claim]
        groups = claims.get(self._settings.groups_claim) or []
        groups = groups if isinstance(groups, list) else [groups]
        if not user_id or not all(isinstance(name, str) for name in (user_id, *groups)):
            raise jwt.InvalidTokenError("its user and groups must be text")
        return user_id, groups, datetime.fromtimestamp(min(int(claims["exp"]), 2**33), UTC)

    def _signing_key(self, token: str) -> jwt.PyJWK:
        try:
            return self._keys.get_signing_key_from_jwt(token)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError) as error:
            log.error("identity_provider_unreachable", exc_info=error)
            detail = "The identity provider's keys cannot be fetched. Try again, or check server.jwks_url."
            raise Problem(503, "identity_provider_error", detail) from error
