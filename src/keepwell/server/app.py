"""Puts the routes, the page and MCP together behind the guard."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from keepwell.api.admin import database_of
from keepwell.assistant import Assistant
from keepwell.server.admin import routes as admin
from keepwell.server.agui import routes as agui
from keepwell.server.auth import discovery
from keepwell.server.auth.addresses import route_path
from keepwell.server.auth.browser_rules import BrowserRules
from keepwell.server.auth.guard import Guard
from keepwell.server.auth.rights import is_open
from keepwell.server.auth.sign_in import SignIn
from keepwell.server.mcp_endpoint import McpEndpoint
from keepwell.server.metrics import Metrics
from keepwell.server.openai import routes as openai
from keepwell.server.page import routes as page
from keepwell.server.page.receipts import Receipts
from keepwell.server.problems import MEDIA_TYPE, ProblemBody, to_problem
from keepwell.server.rest import (
    account,
    actions,
    documents,
    feedback,
    forgetting,
    imports,
    memories,
    probes,
    threads,
)
from keepwell.server.rest import lab as lab_only
from keepwell.server.services import Services
from keepwell.server.turns import Turns

_PAGE = Path(__file__).parent / "page" / "static"


def create_app(assistant: Assistant, *, host: str = "127.0.0.1", lab: bool = False) -> FastAPI:
    """The whole server, to run or to mount under a prefix. It answers to the name `host` too."""
    settings, db = assistant.settings.server, database_of(assistant.admin)
    metrics = Metrics(assistant)
    services = Services(assistant, db, SignIn(db, settings, lab), Turns(metrics), metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await asyncio.to_thread(assistant.start)
        yield
        await services.turns.drain(settings.drain_seconds)

    app = FastAPI(
        title="Keepwell",
        version=version("keepwell"),
        lifespan=lifespan,
        # Both viewers load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own records quote exceptions, and its spans quote search queries.
        telemetry={"logs": False, "tracing": assistant.settings.trace_content},
        exception_handlers={HTTPException: _answer, RequestValidationError: _answer},
    )
    app.state.services = services
    app.add_middleware(Receipts)
    app.add_middleware(Guard, services=services, rules=BrowserRules(settings, host))
    for module in (threads, feedback, memories, actions, documents, account, agui, openai, probes, discovery):
        app.include_router(module.router)
    app.include_router(forgetting.router)
    app.include_router(imports.router)
    app.include_router(admin.router)
    app.include_router(page.router)
    if settings.oidc:
        # Authlib is slow to import.
        from keepwell.server.auth.oidc import Oidc

        app.include_router(Oidc(settings.oidc, settings, services.sign_in).router)
    if lab:
        app.include_router(lab_only.router)
    app.add_route("/mcp", McpEndpoint(services), include_in_schema=False)  # type: ignore[arg-type]
    app.add_route("/", _page, include_in_schema=False)
    app.add_route("/admin", _admin_page, include_in_schema=False)
    # Windows may list .js as plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_PAGE))
    generated = app.openapi
    app.openapi = cache(lambda: _with_sign_in_and_problems(generated()))  # type: ignore[method-assign]
    return app


async def _answer(request: Request, error: Exception) -> Response:
    return to_problem(error).response(route_path(request.scope))


async def _page(request: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _admin_page(request: Request) -> Response:
    return FileResponse(_PAGE / "admin.html")


def _with_sign_in_and_problems(spec: dict[str, Any]) -> dict[str, Any]:
    """FastAPI cannot see what the guard adds to every route."""
    schemas = spec["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = ProblemBody.model_json_schema() | {"title": "Problem"}
    spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for path, operations in spec["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if is_open(path) else [{"token": []}]
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "The request is refused.", "content": content}
            operation["responses"]["5XX"] = {
                "description": "A part of the server failed.",
                "content": content,
            }
    return spec
