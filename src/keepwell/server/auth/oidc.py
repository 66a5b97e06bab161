"""Company sign-in: OpenID Connect's authorization code flow with PKCE, through Authlib.

What a sign-in needs between its two requests travels in a cookie, so any replica can finish it.
"""

import logging
import re
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from keepwell.errors import KeepwellError
from keepwell.server.auth.addresses import base_url, require_https
from keepwell.server.auth.jwts import USER_AGENT
from keepwell.server.auth.sign_in import SIGNED_OUT, SignIn
from keepwell.server.problems import Problem, to_problem
from keepwell.settings import OidcSettings, ServerSettings

log = logging.getLogger(__name__)
_ATTEMPT_SECONDS = 900
_LONGEST_FRAGMENT = 1_000


class Oidc:
    def __init__(self, oidc: OidcSettings, settings: ServerSettings, sign_in: SignIn) -> None:
        require_https(oidc.issuer, "server.oidc.issuer")
        self._settings, self._sign_in, self._hours = settings, sign_in, oidc.session_hours
        self._provider: Any = OAuth().register(
            "provider",
            client_id=oidc.client_id,
            client_secret=oidc.client_secret and oidc.client_secret.get_secret_value(),
            server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
            user_agent=USER_AGENT,
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes])),
                "code_challenge_method": "S256",
                "timeout": 10,
            },
        )
        self.router = APIRouter(prefix="/oidc", include_in_schema=False)
        self.router.add_api_route("/start", self.start)
        self.router.add_api_route("/callback", self.finish)

    async def start(self, request: Request, page: str = "", next: str = "") -> Response:
        """`next` is the fragment of the page to come back to, such as an approval's link."""
        base = base_url(request, self._settings)
        # Otherwise the provider's own session would sign the next person in as the one who left.
        prompt = {"prompt": "login"} if SIGNED_OUT in request.cookies else {}
        try:
            begun = await self._provider.create_authorization_url(f"{base}/oidc/callback", **prompt)
        except Exception as error:  # noqa: BLE001 - whatever the provider did, the person needs a page
            return _failed(base, "identity_provider_error", error)
        response = RedirectResponse(begun["url"], 303)
        fragment = quote(next.removeprefix("#"), safe="%=&/:+")
        attempt = {
            "nonce": begun["nonce"],
            "verifier": begun["code_verifier"],
            "page": "admin" if page == "admin" else "",
            "fragment": fragment if len(fragment) <= _LONGEST_FRAGMENT else "",
        }
        # Lax, because the browser comes back from another site. A name of its own lets two tabs sign in.
        options = self._sign_in.cookie_options(request)
        options.update(samesite="lax", max_age=_ATTEMPT_SECONDS)
        response.set_cookie(_attempt_cookie(begun["state"]), urlencode(attempt), **options)
        return response

    async def finish(self, request: Request, state: str = "", code: str = "", error: str = "") -> Response:
        base = base_url(request, self._settings)
        attempt = dict(parse_qsl(request.cookies.get(_attempt_cookie(state), "")))
        if not attempt.keys() >= {"nonce", "verifier"}:
            return _failed(base, "took_too_long")
        if error or not code:
            refusal = "access_denied" if error == "access_denied" else "identity_provider_error"
            response = _failed(base, refusal, provider_error=error[:60])
        else:
            response = await self._redeem(request, base, code, attempt)
        response.delete_cookie(_attempt_cookie(state), **self._sign_in.cookie_options(request))
        return response

    async def _redeem(self, request: Request, base: str, code: str, attempt: dict[str, str]) -> Response:
        try:
            claims = await self._claims(f"{base}/oidc/callback", code, attempt)
        except Exception as error:  # noqa: BLE001 - whatever the provider did, the person needs a page
            return _failed(
                base, "identity_provider_error", error, provider_error=getattr(error, "error", None)
            )
        back = f"{base}/{attempt.get('page', '')}#{attempt.get('fragment', '')}"
        response = RedirectResponse(back.removesuffix("#"), 303)
        try:
            await run_in_threadpool(self._sign_in.admit, request, response, claims, self._hours)
        except (Problem, KeepwellError) as error:
            problem = to_problem(error)
            return _failed(base, problem.code, detail=problem.detail)
        return response

    async def _claims(self, callback: str, code: str, attempt: dict[str, str]) -> dict[str, Any]:
        token = await self._provider.fetch_access_token(
            callback, code=code, code_verifier=attempt["verifier"]
        )
        claims = token["userinfo"] = dict(await self._provider.parse_id_token(token, attempt["nonce"]))
        # Some providers keep names and groups out of the ID token.
        if "userinfo_endpoint" in self._provider.server_metadata:
            return {**await self._provider.userinfo(token=token), **claims}
        return claims


def _attempt_cookie(state: str) -> str:
    return f"keepwell_oidc_{state}" if re.fullmatch(r"[\w-]+", state, re.ASCII) else ""


def _failed(base: str, code: str, error: Exception | None = None, **fields: object) -> Response:
    """The page words the code. Text in the address would let any link put words on the sign-in screen."""
    log.warning("sign_in_failed", exc_info=error, extra={"code": code, **fields})
    return RedirectResponse(f"{base}/#sign-in-failed={code}", 303)
