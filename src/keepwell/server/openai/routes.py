"""The models and chat completions routes."""

import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from keepwell.errors import InvalidInput, NotFound
from keepwell.events import Event, TextDelta, ToolStarted
from keepwell.models.choice import DEMO_NOTICE
from keepwell.records import Reply, Usage
from keepwell.server.auth.addresses import base_url
from keepwell.server.openai import attachments
from keepwell.server.openai.client_tasks import answer_client_task
from keepwell.server.openai.completions import MODEL, Completion, footer
from keepwell.server.openai.placement import Placement
from keepwell.server.problems import Problem
from keepwell.server.response_formats import checked_schema
from keepwell.server.services import IdempotencyKey, Me, PathId, Shared
from keepwell.server.turns import HEARTBEAT, EventStream, Turns
from keepwell.text import checked_text

router = APIRouter(prefix="/v1", tags=["openai"])


class ChatMessage(BaseModel):
    role: str
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part.get("text", "")) for part in self.content)
        return self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Other fields, such as `temperature` and `tools`, are accepted and have no effect."""

    model: str = MODEL
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    response_format: dict[str, Any] | None = None


@router.get("/models")
async def list_models(shared: Shared) -> dict[str, Any]:
    return {"object": "list", "data": [await get_model(MODEL, shared)]}


@router.get("/models/{id}")
async def get_model(id: PathId, shared: Shared) -> dict[str, Any]:
    _check_model(id)
    name = f"Keepwell ({shared.assistant.model_name})"
    return {"id": MODEL, "object": "model", "created": 0, "owned_by": "keepwell", "name": name}


@router.post("/chat/completions", responses={200: {"content": {EventStream.media_type: {}}}})
async def create_chat_completion(
    body: ChatRequest,
    request: Request,
    user: Me,
    shared: Shared,
    key: IdempotencyKey = None,
    chat_id: Annotated[str | None, Header(alias="X-Chat-Id")] = None,
    webui_chat_id: Annotated[str | None, Header(alias="X-OpenWebUI-Chat-Id")] = None,
    task: Annotated[str | None, Header(alias="X-OpenWebUI-Task")] = None,
) -> Response:
    """Run a turn for the newest message. Earlier ones only identify the thread, where no header does."""
    _check_model(body.model)
    said = [message for message in body.messages if message.role not in ("system", "developer")]
    if not said or said[-1].role != "user":
        raise InvalidInput("The last message must be the user's. Add one.")
    completion = Completion(bool(body.stream_options and body.stream_options.include_usage))
    words = attachments.own_words(said[-1].text)
    as_json = (body.response_format or {}).get("type") in ("json_object", "json_schema")
    if (answer := answer_client_task(words, task, as_json)) is not None:
        if not body.stream:
            return JSONResponse(completion.whole(answer, Usage()))
        frames = completion.opening() + completion.delta(answer) + completion.closing(Usage())
        return Response(frames, media_type=EventStream.media_type)
    has_schema = (body.response_format or {}).get("type") == "json_schema"
    wanted = checked_schema(body.response_format) if has_schema else None
    attached = words != said[-1].text
    if attached and not words:
        raise InvalidInput(attachments.NOTICE)
    text = checked_text(words if attached else said[-1].content, "message")

    # Open WebUI's temporary chats share one id, and are meant to leave no memory.
    private = (webui_chat_id or "").partition(":")[0] in ("local", "temporary")
    named = chat_id or (None if private else webui_chat_id) or None
    lines = [(message.role, attachments.own_words(message.text)) for message in said]
    placement = await run_in_threadpool(Placement, shared.db, user, lines, named, key, private)
    notices = [attachments.NOTICE] if attached else []
    if shared.assistant.model_name == "demo" and not placement.length:
        notices.append(DEMO_NOTICE)
    ending = partial(footer, address=base_url(request, shared.assistant.settings.server), notices=notices)
    thread, key = placement.thread, placement.key
    try:
        if body.stream:
            events = await shared.turns.stream(
                user.astream(text, thread, private, idempotency_key=key, response_format=wanted)
            )
            return EventStream(_chunks(events, completion, ending, placement, shared.turns))
        reply = await shared.turns.run(
            user.asend(text, thread, private, idempotency_key=key, response_format=wanted)
        )
        answer = (reply.text + ending(reply)).strip()
        await run_in_threadpool(placement.record, None if await request.is_disconnected() else answer)
    except Exception:
        await run_in_threadpool(placement.record, None)
        raise
    return JSONResponse(completion.whole(answer, reply.usage))


def _check_model(name: str) -> None:
    if name != MODEL:
        raise NotFound(f"There is no such model here. Use {MODEL!r}.")


async def _chunks(
    events: AsyncIterator[Event | Problem | None],
    completion: Completion,
    ending: Callable[[Reply], str],
    placement: Placement,
    turns: Turns,
) -> AsyncIterator[str]:
    sent, latest, recorded = "", "", False
    try:
        yield completion.opening()
        async for event in events:
            if event is None:
                yield HEARTBEAT
            elif isinstance(event, TextDelta):
                delta = event.text if latest or not sent else "\n\n" + event.text
                sent, latest = sent + delta, latest + event.text
                yield completion.delta(delta)
            elif isinstance(event, ToolStarted):
                latest = ""
            elif isinstance(event, Reply):
                streamed = sent.strip().endswith(event.text.strip())
                rest = ("" if streamed else "\n\n" + event.text) + ending(event)
                rest = rest if sent else rest.lstrip()
                await run_in_threadpool(placement.record, sent + rest)
                recorded = True
                yield completion.delta(rest) + completion.closing(event.usage)
            elif isinstance(event, Problem):
                await run_in_threadpool(placement.record, None)
                recorded = True
                yield f"data: {json.dumps(event.for_openai())}\n\n"
    finally:
        if not recorded:
            # The client has left, and this task is being cancelled.
            turns.spawn(run_in_threadpool(placement.record, None))
