"""The shared documents. Adding and removing them is for administrators."""

from fastapi import APIRouter

from keepwell.records import Passage
from keepwell.server.rest.paging import Page, SearchLimit, SearchText, only_page
from keepwell.server.services import Me, Shared

router = APIRouter(prefix="/v1", tags=["documents"])


@router.get("/documents/search")
def search_documents(q: SearchText, user: Me, shared: Shared, limit: SearchLimit = 5) -> Page[Passage]:
    """Passages from the documents that the caller's groups may read."""
    return only_page(shared.assistant.docs.search(q, limit=limit, groups=user.groups))
