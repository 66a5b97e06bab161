"""The routes that exist only under `keepwell lab`: the one-time link and the user switcher."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from keepwell.server.auth.sign_in import Caller
from keepwell.server.problems import Problem
from keepwell.server.services import Body, Shared, SignedIn

router = APIRouter(include_in_schema=False)


class Switch(Body):
    user: str


@router.get("/sign-in")
def follow_link(request: Request, shared: Shared, code: str = "") -> Response:
    link = shared.sign_in.tokens.spend_link(code)
    response = RedirectResponse("./" if link else "./#spent-link", 303)
    if link:
        shared.sign_in.give_cookie(request, response, Caller(link.user_id, link.groups, None, "lab"), "lab")
    return response


@router.put("/v1/session/user", status_code=204)
def switch_user(body: Switch, request: Request, response: Response, caller: SignedIn, shared: Shared) -> None:
    if caller.kind != "lab" or not caller.token_id:
        raise Problem(403, "forbidden", "To switch users, sign in with the link that `keepwell lab` prints.")
    shared.sign_in.give_cookie(request, response, replace(caller, user_id=body.user, token_id=None), "lab")
    shared.sign_in.tokens.revoke(caller.token_id)
