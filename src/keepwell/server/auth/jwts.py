"""JWTs from a company's identity provider, checked against its published keys."""

import logging
from importlib.metadata import version
from typing import Any

import jwt

from keepwell.errors import ConfigError
from keepwell.server.auth.addresses import require_https
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings

log = logging.getLogger(__name__)
# Public-key algorithms only: with a shared-secret one, anyone could sign with the published key.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 30
# Some providers block Python's default.
USER_AGENT = f"Keepwell/{version('keepwell')}"


class JwtVerifier:
    def __init__(self, url: str, settings: ServerSettings) -> None:
        if not settings.issuer or not settings.audience:
            raise ConfigError("server.jwks_url needs server.issuer and server.audience. Set both.")
        require_https(url, "server.jwks_url")
        self._settings = settings
        self._keys = jwt.PyJWKClient(url, headers={"User-Agent": USER_AGENT}, timeout=5)

    def verify(self, token: str) -> dict[str, Any]:
        """Its claims. Raises `jwt.PyJWTError` for a token that is not good."""
        return jwt.decode(
            token,
            self._signing_key(token),
            algorithms=_ALGORITHMS,
            issuer=self._settings.issuer,
            audience=self._settings.audience,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp"]},
        )

    def _signing_key(self, token: str) -> jwt.PyJWK:
        try:
            return self._keys.get_signing_key_from_jwt(token)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError) as error:
            log.error("identity_provider_unreachable", exc_info=error)
            detail = "The identity provider's keys cannot be fetched. Try again, or check server.jwks_url."
            raise Problem(503, "identity_provider_error", detail) from error
