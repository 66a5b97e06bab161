"""Thumbs up or down on a reply. A rating shares that exchange with the administrators."""

from typing import Literal

from fastapi import APIRouter

from keepwell.records import Feedback
from keepwell.server.rest.paging import Page, only_page
from keepwell.server.services import Body, Me, PathId

router = APIRouter(prefix="/v1", tags=["feedback"])


class Rating(Body):
    rating: Literal["up", "down"]
    comment: str | None = None


@router.put("/threads/{id}/messages/{position}/feedback")
def rate_reply(id: PathId, position: int, body: Rating, user: Me) -> Feedback:
    """Rate a reply. Administrators can then read it and the message that it answers."""
    return user.threads.rate(id, position, body.rating, body.comment)


@router.delete("/threads/{id}/messages/{position}/feedback", status_code=204)
def withdraw_rating(id: PathId, position: int, user: Me) -> None:
    user.threads.unrate(id, position)


@router.get("/threads/{id}/feedback")
def list_ratings(id: PathId, user: Me) -> Page[Feedback]:
    return only_page(user.threads.feedback(id))
