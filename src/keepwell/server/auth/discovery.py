"""What a client may learn before it signs in: how to do so."""

from typing import Any

from fastapi import APIRouter, Request

from keepwell.server.auth.addresses import base_url
from keepwell.server.auth.sign_in import RESOURCE_METADATA
from keepwell.server.problems import Problem
from keepwell.server.services import Shared

router = APIRouter(include_in_schema=False)


@router.get("/sign-in/options")
async def sign_in_options(shared: Shared) -> dict[str, Any]:
    settings = shared.assistant.settings.server
    return {"title": settings.title, "oidc": settings.oidc is not None}


@router.get("/.well-known/{document:path}")
async def describe_resource(request: Request, document: str, shared: Shared) -> dict[str, Any]:
    """RFC 9728: it tells an MCP client which provider gives the JWTs that this server takes."""
    settings, path = shared.assistant.settings.server, f"/.well-known/{document}"
    if not settings.jwks_url:
        detail = (
            "This server takes no OAuth tokens. Use a token from `keepwell token create`, "
            "or set server.jwks_url, server.issuer and server.audience."
        )
        raise Problem(404, "not_found", detail)
    if path not in (RESOURCE_METADATA, f"{RESOURCE_METADATA}/mcp"):
        raise Problem(404, "not_found", f"This server issues no tokens. {RESOURCE_METADATA} says who does.")
    return {
        "resource": base_url(request, settings) + path.removeprefix(RESOURCE_METADATA),
        "resource_name": settings.title,
        "authorization_servers": [settings.issuer],
        "bearer_methods_supported": ["header"],
    }
