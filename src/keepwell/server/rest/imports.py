"""A user's own history, from another assistant's export or from a file."""

import json
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from itertools import chain
from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from keepwell.api.user import User
from keepwell.errors import KeepwellError, TooLarge
from keepwell.imports.files import LIMIT_MB, Export
from keepwell.imports.memories import MemoryImport, holds_memories
from keepwell.imports.threads import ThreadImport, holds_conversations
from keepwell.server.problems import Problem, to_problem
from keepwell.server.services import Me, Shared

IMPORT_PATH = "/v1/me/import"
_AT_ONCE = 4
_EVENTS = "text/event-stream"
router = APIRouter(tags=["account"])


async def _upload(request: Request, user: Me, shared: Shared) -> AsyncIterator[IO[bytes]]:
    """The body, in a file with no name that lasts until the response ends. The guard leaves it unread."""
    too_large = TooLarge(
        f"The file is over the limit of {LIMIT_MB:,} MB. Of a zip, send conversations.json alone."
    )
    if int(request.headers.get("content-length", 0)) > LIMIT_MB * 2**20:
        raise too_large
    if user.id in shared.importing:
        raise Problem(409, "busy", "Another import of yours is running. Wait for it to end.")
    if len(shared.importing) >= _AT_ONCE:
        raise Problem(503, "overloaded", "Other imports are running. Try again soon.", {"Retry-After": "60"})
    shared.importing.add(user.id)
    try:
        with tempfile.TemporaryFile() as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > LIMIT_MB * 2**20:
                    raise too_large
                await run_in_threadpool(file.write, chunk)
            yield file
    finally:
        shared.importing.discard(user.id)


@router.post(
    IMPORT_PATH,
    response_class=StreamingResponse,
    responses={200: {"content": {_EVENTS: {}}, "description": "Progress, the report, then null."}},
    openapi_extra={
        "requestBody": {
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        }
    },
)
def import_history(
    user: Me,
    shared: Shared,
    file: Annotated[IO[bytes], Depends(_upload)],
    name: Annotated[str, Query(max_length=256, description="The file's name, for its ending.")] = "the file",
    memories: Annotated[bool, Query(description="Also the memories in an export of conversations.")] = True,
    restore_forgotten: Annotated[bool, Query(description="Also what was deleted or forgotten here.")] = False,
) -> StreamingResponse:
    """The body is the file as it was downloaded. If it is sent again, nothing is added twice."""
    export = Export(file, name)
    threads = ThreadImport(shared.assistant, user, export) if holds_conversations(export) else None
    wanted = not threads or (memories and (threads.has_memories or holds_memories(export)))
    events = _run(
        user, threads, MemoryImport(shared.assistant, export) if wanted else None, restore_forgotten
    )
    frames = (f"data: {json.dumps(event)}\n\n" for event in chain(events, [None]))
    return StreamingResponse(frames, headers={"X-Accel-Buffering": "no"}, media_type=_EVENTS)


def _run(
    user: User, threads: ThreadImport | None, memories: MemoryImport | None, restore_forgotten: bool
) -> Iterator[dict[str, Any]]:
    report: dict[str, Any] = {"threads": 0, "messages": 0, "memories": 0}
    skipped: Counter[str] = Counter()
    try:
        if threads:
            for done in threads.run(restore_forgotten=restore_forgotten):
                yield {"step": "conversations", "done": done, "total": threads.total}
            report |= {"threads": len(threads.report.threads), "messages": threads.report.messages}
            skipped += threads.report.skipped
        if memories:
            for done in memories.run(user, restore_forgotten=restore_forgotten):
                yield {"step": "memories", "done": done, "total": memories.total}
            report["memories"] = memories.report.saved.total()
            skipped.update(f"memories: {why}" for _, why in memories.report.refused + memories.report.skipped)
    except KeepwellError as error:
        yield {"error": to_problem(error).detail}
    else:
        yield {"report": report | {"skipped": skipped}}
    finally:
        if threads:
            threads.index_later()
