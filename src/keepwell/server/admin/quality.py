"""What users think of the replies, and how often the documents had no answer."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from keepwell.errors import NotFound
from keepwell.records import Feedback
from keepwell.server.admin.period import Days
from keepwell.server.rest.paging import Page, Pager, only_page
from keepwell.server.services import PathId, Shared
from keepwell.storage import coverage, schema
from keepwell.threads import feedback

router = APIRouter(prefix="/v1/admin", tags=["admin"])


class Coverage(BaseModel):
    day: str
    searched: int = Field(description="Questions for which the documents were searched.")
    uncovered: int = Field(description="Those of them for which no search found a passage.")


class YamlFile(Response):
    media_type = "application/yaml"


@router.get("/feedback")
def list_feedback(shared: Shared, page: Pager, rating: Literal["up", "down"] | None = None) -> Page[Feedback]:
    """Newest first, each with the exchange that its user shared."""
    return page(shared.assistant.admin.feedback, rating=rating)


@router.get("/feedback/{id}/case", response_class=YamlFile)
def download_case(id: PathId, shared: Shared) -> Response:
    """The shared exchange as a case for `keepwell eval`."""
    from keepwell.evals.capture import as_yaml, feedback_case

    with shared.db.read() as connection:
        found = feedback.listed(connection, schema.feedback.c.id == id)
    if not found:
        raise NotFound("There is no such feedback. Its user may have withdrawn it.")
    [rated] = found
    saved_as = {"content-disposition": f'attachment; filename="feedback-{rated.id}.yaml"'}
    return YamlFile(as_yaml(feedback_case(rated), rated.reply) + "\n", headers=saved_as)


@router.get("/coverage")
def count_uncovered(shared: Shared, days: Days) -> Page[Coverage]:
    """Counts only: the questions themselves were not shared."""
    with shared.db.read() as connection:
        counts = coverage.by_day(connection, days[0])
    rows = ((day, *counts.get(day, (0, 0))) for day in days)
    return only_page([Coverage(day=day, searched=all, uncovered=missed) for day, all, missed in rows])
