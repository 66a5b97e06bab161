"""The peer: `create_agent` with its SQLite checkpointer and summaries, behind FastAPI, as tutorials wire it.

It has no sign-in, recall, transcript, lease or indexing. Its two routes take and give what Keepwell's do.
"""

import asyncio
import json
import os
import socket

import uvicorn
from fastapi import FastAPI, Header
from fastapi.responses import StreamingResponse
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


def look_up(topic: str) -> str:
    """Look a topic up."""
    return topic


def app_for(agent) -> FastAPI:
    app = FastAPI()

    def run(user: str, thread: str, text: str) -> tuple[dict, dict]:
        return {"messages": [("user", text)]}, {"configurable": {"thread_id": f"{user} {thread}"}}

    @app.post("/v1/threads/{thread}/messages")
    async def send(thread: str, body: dict, authorization: str = Header()) -> dict:
        state = await agent.ainvoke(*run(authorization, thread, body["text"]))
        return {"text": state["messages"][-1].text}

    @app.post("/v1/agui")
    async def stream(body: dict, authorization: str = Header()) -> StreamingResponse:
        async def frames():
            given = run(authorization, body["threadId"], body["messages"][-1]["content"])
            async for chunk, _ in agent.astream(*given, stream_mode="messages"):
                yield f"data: {json.dumps({'type': 'TEXT_MESSAGE_CONTENT', 'delta': chunk.text})}\n\n"
            yield 'data: {"type": "RUN_FINISHED"}\n\n'

        return StreamingResponse(frames(), media_type="text/event-stream")

    return app


async def main() -> None:
    address, key = (os.environ[f"KEEPWELL_PROVIDER__{name}"] for name in ("BASE_URL", "API_KEY"))
    model = ChatOpenAI(model="small-model", base_url=address, api_key=key, streaming=True)
    summaries = SummarizationMiddleware(model, trigger=("messages", 40), keep=("messages", 12))
    async with AsyncSqliteSaver.from_conn_string("stock.db") as saver:
        app = app_for(create_agent(model, [look_up], middleware=[summaries], checkpointer=saver))
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


if __name__ == "__main__":
    asyncio.run(main())
