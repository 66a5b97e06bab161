"""Reads a person and their groups from what an identity provider says."""

import logging
from collections.abc import Mapping
from typing import Any

from keepwell.records import Person
from keepwell.server.problems import Problem
from keepwell.settings import ServerSettings
from keepwell.text import clean_json

log = logging.getLogger(__name__)
# These describe the token, not the person.
_PROTOCOL = {"aud", "azp", "exp", "iat", "nbf", "jti", "nonce", "at_hash", "c_hash", "s_hash", "sid"}


class ClaimReader:
    def __init__(self, settings: ServerSettings) -> None:
        self._user_claim, self._groups_claim = settings.user_claim, settings.groups_claim
        self._warned = False

    def person(self, claims: Mapping[str, Any]) -> Person:
        user_id = _claim(claims, self._user_claim)
        if not user_id or not isinstance(user_id, str):
            raise _refused(f"It has no text in the claim {self._user_claim!r}. Check server.user_claim.")
        verified = claims.get("email_verified") not in (False, "false")
        if self._user_claim == "email" and not verified:
            raise _refused("Its email address is not verified. Verify it with the identity provider.")
        kept = clean_json({name: value for name, value in claims.items() if name not in _PROTOCOL})
        name = _text(kept, "name") or _text(kept, "given_name", "family_name")
        return Person(
            id=user_id,
            name=name or _text(kept, "preferred_username"),
            email=_text(kept, "email") if verified else None,
            claims=kept,
        )

    def groups(self, claims: Mapping[str, Any]) -> list[str]:
        groups = _claim(claims, self._groups_claim)
        if groups is None:
            self._explain_absence(claims)
            return []
        groups = groups if isinstance(groups, list) else [groups]
        if not all(isinstance(name, str) for name in groups):
            raise _refused(
                f"The claim {self._groups_claim!r} is not a list of names. Check server.groups_claim."
            )
        return [name for name in groups if name]

    def _explain_absence(self, claims: Mapping[str, Any]) -> None:
        # Microsoft Entra sends a pointer to its Graph API in place of a list that is too long.
        elsewhere = _claim(claims, f"_claim_names.{self._groups_claim}")
        if elsewhere or (self._groups_claim == "groups" and claims.get("hasgroups")):
            detail = (
                "You are in too many groups for the identity provider to list. An administrator can have it "
                "send only the groups assigned to this application, or app roles."
            )
            raise Problem(403, "too_many_groups", detail)
        if not self._warned:
            self._warned = True
            found = {"groups_claim": self._groups_claim, "claims_with_lists": _lists_in(claims)}
            log.warning("groups_claim_missing", extra=found)


def _claim(claims: Any, name: str) -> Any:
    """Dots lead into nested objects, as in `realm_access.roles`. A name may also hold dots of its own."""
    if not isinstance(claims, Mapping):
        return None
    if name in claims:
        return claims[name]
    inner = (_claim(claims[key], name[len(key) + 1 :]) for key in claims if name.startswith(f"{key}."))
    return next((value for value in inner if value is not None), None)


def _lists_in(claims: Mapping[str, Any]) -> list[str]:
    names = [name for name, value in claims.items() if isinstance(value, list)]
    nested = {name: value for name, value in claims.items() if isinstance(value, Mapping)}
    return names + [f"{name}.{inner}" for name, value in nested.items() for inner in _lists_in(value)]


def _text(claims: Mapping[str, Any], *names: str) -> str | None:
    return " ".join(claims[name] for name in names if isinstance(claims.get(name), str)).strip() or None


def _refused(cause: str) -> Problem:
    detail = f"The identity provider's token is refused. {cause}"
    return Problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
