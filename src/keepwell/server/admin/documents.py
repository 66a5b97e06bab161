"""The documents that the assistant answers from."""

from datetime import datetime
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Form, Query, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from keepwell.documents.reports import Document
from keepwell.errors import NotFound
from keepwell.records import Passage
from keepwell.server.rest.paging import Page, Pager, SearchLimit, SearchText, only_page
from keepwell.server.services import Body, PathId, Services, Shared

router = APIRouter(prefix="/v1/admin/documents", tags=["admin"])


class StoredDocument(BaseModel):
    """A document, less its path on the server."""

    model_config = ConfigDict(from_attributes=True)

    id: str
    title: str
    location: str
    url: str | None
    groups: list[str] = Field(description="Empty when everyone may read it.")
    passages: int
    added_at: datetime
    uploaded: bool
    warnings: list[str] = Field(description="What could not be read in it.")


class DocumentChange(Body):
    groups: list[str] | None = None
    """An empty list opens it to everyone."""
    url: str | None = None
    """Empty text removes it."""


@router.get("")
def list_documents(shared: Shared, page: Pager) -> Page[StoredDocument]:
    documents = [StoredDocument.model_validate(each) for each in shared.assistant.docs.list()]
    return page(lambda limit, offset: documents[offset : offset + limit])


@router.post("", status_code=201)
def upload_document(
    shared: Shared,
    file: UploadFile,
    groups: Annotated[list[str] | None, Form(description="One field for each group.")] = None,
    url: Annotated[str | None, Form(description="Where citations link to.")] = None,
    replaces: Annotated[str | None, Form(description="The id of a document that this one replaces.")] = None,
) -> StoredDocument:
    """It replaces an upload of the same name. A replacement keeps the groups and URL, unless given others."""
    docs, name = shared.assistant.docs, PureWindowsPath(file.filename or "").name
    namesake = next((each for each in docs.list() if each.uploaded and each.location == name), None)
    old = _find(shared, replaces) if replaces else namesake
    # A form that says nothing of groups must not open a limited document to everyone.
    groups = [group for group in groups or () if group] or (old.groups if old else [])
    new = docs.upload(name, file.file.read(), groups=groups, url=url or (old.url if old else None))
    if old and old.id != new.id:
        docs.remove(old.id)
    return StoredDocument.model_validate(new)


@router.get("/search")
def try_search(
    q: SearchText,
    shared: Shared,
    group: Annotated[list[str] | None, Query(description="Search as a member of these groups.")] = None,
    limit: SearchLimit = 5,
) -> Page[Passage]:
    return only_page(shared.assistant.docs.search(q, limit=limit, groups=group or ()))


@router.patch("/{id}")
def change_document(id: PathId, body: DocumentChange, shared: Shared) -> StoredDocument:
    return StoredDocument.model_validate(shared.assistant.docs.update(id, groups=body.groups, url=body.url))


@router.delete("/{id}", status_code=204)
def remove_document(id: PathId, shared: Shared) -> None:
    shared.assistant.docs.remove(_find(shared, id).id)


def _find(shared: Services, id: str) -> Document:
    """By id alone: `docs.remove` also takes a folder's path."""
    if found := next((each for each in shared.assistant.docs.list() if each.id == id), None):
        return found
    raise NotFound("There is no such document. It may have been removed.")
