"""For load balancers and orchestrators. They need no token, so they tell nothing more."""

from fastapi import APIRouter
from sqlalchemy import select

from keepwell.errors import StorageError
from keepwell.server.problems import Problem, to_problem
from keepwell.server.services import Shared
from keepwell.storage.schema import tokens

router = APIRouter(tags=["probes"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def is_ready(shared: Shared) -> dict[str, str]:
    """The database answers, and the server is not shutting down."""
    if shared.turns.draining:
        raise Problem(503, "shutting_down", "The server is shutting down.")
    try:
        with shared.db.read() as connection:
            connection.execute(select(tokens.c.id).limit(1))
    except StorageError as error:
        raise Problem(503, to_problem(error).code, "The database fails. The log gives the cause.") from None
    return {"status": "ok"}
