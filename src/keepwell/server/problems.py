"""Every failure over HTTP, as problem+json (RFC 9457)."""

import logging
import time
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from keepwell import errors
from keepwell.text import clean

MEDIA_TYPE = "application/problem+json"
log = logging.getLogger(__name__)

# The first match wins, so a subclass stands before its base.
_KINDS: list[tuple[type[errors.KeepwellError], int, str]] = [
    (errors.NotFound, 404, "not_found"),
    (errors.Busy, 409, "busy"),
    (errors.AlreadyDecided, 409, "already_decided"),
    (errors.Cancelled, 409, "stopped"),
    (errors.TooLarge, 413, "too_large"),
    (errors.InvalidInput, 422, "invalid_input"),
    (errors.Refused, 422, "refused"),
    (errors.OverBudget, 429, "over_budget"),
    (errors.ModelError, 502, "model_error"),
    (errors.StorageError, 503, "storage_error"),
]
_OPENAI_PATHS = ("/v1/chat/completions", "/v1/models")


class ProblemBody(BaseModel):
    """An error, as RFC 9457 lays it out."""

    title: str
    status: int
    code: str = Field(description="A stable name for the kind of error, such as busy or already_decided.")
    detail: str = Field(description="The cause and the fix.")


class Problem(Exception):
    """A failure that only HTTP has, or the HTTP form of any other."""

    def __init__(self, status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail, self.headers = status, code, clean(detail), headers

    def for_openai(self) -> dict[str, Any]:
        return {"error": {"message": self.detail, "type": self.code, "code": self.code}}

    def response(self, path: str) -> JSONResponse:
        title = HTTPStatus(self.status).phrase
        body = ProblemBody(title=title, status=self.status, code=self.code, detail=self.detail).model_dump()
        if path.startswith(_OPENAI_PATHS):
            body |= self.for_openai()
        return JSONResponse(body, self.status, self.headers, MEDIA_TYPE)


def to_problem(error: Exception) -> Problem:
    """Also logs what is the server's fault."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, RequestValidationError):
        return Problem(422, "invalid_input", _explain(error))
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail}. See /openapi.json for the routes."
        return Problem(error.status_code, code, detail, dict(error.headers or {}))
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            if status >= 500:
                log.error(code, exc_info=error)
            # Budgets run by the UTC day.
            wait = {"Retry-After": str(86_400 - int(time.time()) % 86_400)}
            return Problem(status, code, error.public, wait if kind is errors.OverBudget else None)
    log.error("internal_error", exc_info=error)
    return Problem(500, "internal_error", "The server failed. Its log shows where.")


def _explain(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid" or isinstance(first.get("input"), bytes):
        return "The body is not JSON. Send a JSON object, with Content-Type: application/json."
    place, *path = first["loc"]
    name = ".".join(str(part)[:60] for part in path)
    subject = f"{name!r} in the {place}" if name else f"The {place}"
    return f"{subject} is wrong: {first['msg'][:200]}. See /openapi.json."
