"""OpenAI's chat completions, for clients that speak nothing else."""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from keepwell.errors import InvalidInput, NotFound
from keepwell.events import Event, TextDelta, ToolStarted
from keepwell.models.choice import DEMO_NOTICE
from keepwell.records import Reply, Usage
from keepwell.server.openai.client_tasks import answer_chore
from keepwell.server.openai.completions import MODEL, Completion, footer
from keepwell.server.openai.placement import Conversation
from keepwell.server.problems import Problem
from keepwell.server.services import IdempotencyKey, Me, PathId, Services, Shared
from keepwell.server.turns import HEARTBEAT, EventStream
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
) -> Response:
    """Run a turn for the newest message. Earlier ones only identify the thread, where no header does."""
    _check_model(body.model)
    said = [message for message in body.messages if message.role not in ("system", "developer")]
    if not said or said[-1].role != "user":
        raise InvalidInput("The last message must be the user's. Add one.")
    completion = Completion(bool(body.stream_options and body.stream_options.include_usage))
    if (chore := answer_chore(said[-1].text)) is not None:
        return _at_once(completion, chore, bool(body.stream))
    text = checked_text(said[-1].content, "message")

    # Open WebUI's temporary chats share one id, and are meant to leave no memory.
    private = (webui_chat_id or "").partition(":")[0] in ("local", "temporary")
    named = chat_id or (None if private else webui_chat_id) or None
    lines = [(message.role, message.text) for message in said]
    conversation = await run_in_threadpool(Conversation, shared.db, user, lines, named, key, private)
    exchange = _Exchange(shared, request, conversation, completion)
    options: dict[str, Any] = {
        "thread": conversation.thread,
        "private": private,
        "idempotency_key": conversation.key,
    }
    try:
        if body.stream:
            response: Response = EventStream(
                exchange.chunks(await shared.turns.stream(user.astream(text, **options)))
            )
        else:
            response = await exchange.whole(await shared.turns.run(user.asend(text, **options)))
    except Exception:
        await run_in_threadpool(conversation.unanswered)
        raise
    return response


def _check_model(name: str) -> None:
    if name != MODEL:
        raise NotFound(f"There is no such model here. Use {MODEL!r}.")


def _at_once(completion: Completion, text: str, stream: bool) -> Response:
    if not stream:
        return JSONResponse(completion.whole(text, Usage()))
    frames = completion.opening() + completion.delta(text) + completion.closing(Usage())
    return Response(frames, media_type=EventStream.media_type)


class _Exchange:
    """Words one reply, and marks where it leaves the client."""

    def __init__(
        self, shared: Services, request: Request, conversation: Conversation, completion: Completion
    ) -> None:
        self._shared, self._request = shared, request
        self._conversation, self._completion = conversation, completion

    async def whole(self, reply: Reply) -> Response:
        text = (reply.text + self._footer(reply)).strip()
        if await self._request.is_disconnected():
            await run_in_threadpool(self._conversation.unanswered)
        else:
            await run_in_threadpool(self._conversation.answered, text)
        return JSONResponse(self._completion.whole(text, reply.usage))

    async def chunks(self, events: AsyncIterator[Event | Problem | None]) -> AsyncIterator[str]:
        sent, latest, marked = "", "", False
        try:
            yield self._completion.opening()
            async for event in events:
                if event is None:
                    yield HEARTBEAT
                elif isinstance(event, TextDelta):
                    delta = event.text if latest or not sent else "\n\n" + event.text
                    sent, latest = sent + delta, latest + event.text
                    yield self._completion.delta(delta)
                elif isinstance(event, ToolStarted):
                    latest = ""
                elif isinstance(event, Reply):
                    streamed = sent.strip().endswith(event.text.strip())
                    rest = ("" if streamed else "\n\n" + event.text) + self._footer(event)
                    rest = rest if sent else rest.lstrip()
                    await run_in_threadpool(self._conversation.answered, sent + rest)
                    marked = True
                    yield self._completion.delta(rest) + self._completion.closing(event.usage)
                elif isinstance(event, Problem):
                    await run_in_threadpool(self._conversation.unanswered)
                    marked = True
                    yield f"data: {json.dumps(event.for_openai())}\n\n"
        finally:
            if not marked:
                # The client has left, and this task is being cancelled.
                self._shared.turns.spawn(run_in_threadpool(self._conversation.unanswered))

    def _footer(self, reply: Reply) -> str:
        assistant = self._shared.assistant
        address = assistant.settings.server.public_url or str(self._request.base_url)
        is_demo = assistant.model_name == "demo" and self._conversation.is_new
        return footer(reply, address, [DEMO_NOTICE] if is_demo else [])
