"""Plumbing through a real Ollama. The 135M model is too small to judge, so no test rests on its wisdom."""

import os
import shutil
import socket
import subprocess
import time
from datetime import date
from typing import Literal

import httpx
import pytest
from pydantic import BaseModel, Field

from keepwell import ModelError, Reply
from keepwell.errors import ContextOverflow
from keepwell.events import TextDelta
from tests.fetch_local_model import fetch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not on PATH"),
]


def wait_until_up(server, address):
    while server.poll() is None:
        try:
            return httpx.get(address)
        except httpx.ConnectError:
            time.sleep(0.2)
    pytest.fail("ollama serve stopped")


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The address of a server of our own, which has the model as `tiny`."""
    folder = tmp_path_factory.mktemp("ollama")
    # Ollama will not follow the links in the hub's cache.
    shutil.copytree(fetch(), folder / "weights")
    (folder / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"http://127.0.0.1:{free.getsockname()[1]}"
    env = os.environ | {"HOME": str(folder), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with subprocess.Popen(["ollama", "serve"], env=env) as server:
        try:
            wait_until_up(server, address)
            subprocess.run(["ollama", "create", "tiny"], cwd=folder, env=env, check=True)
            yield address
        finally:
            server.terminate()


@pytest.fixture
def open_tiny(open_assistant, ollama):
    provider = {"base_url": ollama, "max_output_tokens": 60, "context_length": 1024}
    return lambda model="ollama:tiny": open_assistant(model=model, provider=provider)


def test_a_turn_calls_a_tool_and_streams_words(open_tiny):
    sam = open_tiny().user("sam")
    *events, reply = sam.stream("Remember that I keep bees.")
    assert isinstance(reply, Reply)
    assert [memory.text for memory in sam.memory.list()] == ["I keep bees."]
    assert (
        "".join(event.text for event in events if isinstance(event, TextDelta)).strip() == reply.text.strip()
    )
    assert reply.text.strip()
    assert '{"tool"' not in reply.text
    assert reply.usage.input_tokens > reply.usage.output_tokens > 0


class Booking(BaseModel):
    """Book a room."""

    room: Literal["Cedar", "Birch"]
    day: date
    # Sent as they are, the first would fail the request and the second would crash the runner.
    floor: Literal["1", "2"] = Field(json_schema_extra={"pattern": r"\d(?!x)", "maxLength": 100_000})


def test_the_server_holds_the_model_to_a_tools_schema(open_tiny):
    answer = open_tiny().chat_model.bind_tools([Booking], tool_choice="any").invoke("Cedar, on 2030-03-04.")
    [call] = answer.tool_calls
    assert call["args"].keys() == {"room", "day", "floor"}
    assert call["args"]["room"] in ("Cedar", "Birch")


def test_input_past_the_context_is_refused_not_cut(open_tiny):
    with pytest.raises(ContextOverflow):
        open_tiny().chat_model.invoke("word " * 2000)


def test_a_model_that_was_not_pulled_gives_the_command(open_tiny):
    with pytest.raises(ModelError, match="ollama pull absent"):
        open_tiny("ollama:absent").start()
