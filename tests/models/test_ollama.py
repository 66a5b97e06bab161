import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from keepwell.errors import ConfigError, ContextOverflow, ModelError
from keepwell.models.json_calling.model import JsonToolModel
from keepwell.models.ollama import load_ollama
from keepwell.settings import ProviderSettings
from tests.support.providers import KEY, Hang, Provider, Say, Status


def connect(server, name="small-model", **provider):
    return load_ollama(name, ProviderSettings(**server.settings(**provider)["provider"]))


@contextmanager
def showing(answer):
    """The address of a server that gives one answer to every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def load_shown(*capabilities, longest=4096, parameters=8e9, **provider):
    facts = {
        "general.architecture": "llama",
        "llama.context_length": longest,
        "general.parameter_count": parameters,
    }
    with showing(json.dumps({"capabilities": capabilities, "model_info": facts})) as address:
        return load_ollama("small", ProviderSettings(base_url=address, **provider))


@pytest.mark.parametrize(
    ("capabilities", "setting", "in_json"),
    [
        (["completion"], "auto", True),
        (["completion", "tools"], "auto", False),
        (["completion", "tools"], "json", True),
        (["completion", "tools"], "native", False),
    ],
)
def test_capabilities_choose_the_way_of_calling_tools(capabilities, setting, in_json):
    assert isinstance(load_shown(*capabilities, tool_calling=setting), JsonToolModel) is in_json


def test_a_small_model_calls_tools_in_json_unless_told_otherwise():
    assert isinstance(load_shown("completion", "tools", parameters=3e9), JsonToolModel)
    assert not isinstance(
        load_shown("completion", "tools", parameters=3e9, tool_calling="native"), JsonToolModel
    )


def test_the_temperature_is_low_unless_it_is_set():
    assert load_shown("completion", "tools").temperature == 0.2
    model = load_shown("completion", "tools", temperature=1, reasoning="off", options={"top_k": 5})
    assert (model.temperature, model.reasoning, model.top_k) == (1, False, 5)


def test_a_model_that_cannot_do_what_is_asked_is_refused_at_load():
    with pytest.raises(ConfigError, match="no native tool calling"):
        load_shown("completion", tool_calling="native")
    with pytest.raises(ConfigError, match="not a chat model"):
        load_shown("embedding")


def test_the_context_is_the_setting_or_the_models_own_limit_if_that_is_less():
    assert load_shown("completion", "tools", longest=2048).num_ctx == 2048
    assert load_shown("completion", "tools", longest=131_072, context_length=16_000).num_ctx == 16_000


def test_every_request_forbids_cutting_whether_sync_or_async():
    with Provider("ollama", ["One.", "Two."]) as server:
        model = connect(server)
        assert model.invoke("Hi").text == "One."
        assert asyncio.run(model.ainvoke("Hi")).text == "Two."
    sent = [(body["truncate"], body["shift"], body["options"]["num_ctx"]) for body in server.requests]
    assert sent == [(False, False, 8192)] * 2


def test_ollama_host_gives_the_address_unless_base_url_does(monkeypatch):
    with Provider("ollama", ["First."]) as first, Provider("ollama", ["Second."]) as second:
        monkeypatch.setenv("OLLAMA_HOST", first.url.removeprefix("http://"))
        assert connect(first, base_url=None).invoke("Hi").text == "First."
        assert connect(second).invoke("Hi").text == "Second."


def test_a_busy_server_is_tried_again_as_often_as_the_setting_says():
    busy = [Status(503, retry_after="0"), Status(429, retry_after="0")]
    with Provider("ollama", [*busy, "Here.", *busy, "Too late."]) as server:
        assert connect(server, retries=2).invoke("Hi").text == "Here."
        with pytest.raises(ModelError, match="rate limit"):
            connect(server, retries=1).invoke("Hi")


@pytest.mark.parametrize(
    ("fault", "kind", "fix"),
    [
        (Status(400, "the input length exceeds the context length"), ContextOverflow, "context_length"),
        (Status(500, f"runner died\nwith {KEY}"), ModelError, "runner died"),
        (Say("half ", fault="end"), ModelError, "ended before the reply did"),
    ],
)
def test_a_failure_is_one_line_without_the_key(fault, kind, fix):
    with Provider("ollama", [fault]) as server, pytest.raises(kind, match=fix) as raised:
        connect(server, retries=0).invoke("Hi")
    assert "\n" not in str(raised.value)
    assert KEY not in str(raised.value)


def test_silence_names_the_timeout():
    with Provider("ollama", [Hang()]) as server, pytest.raises(ModelError, match=r"provider\.timeout"):
        connect(server, timeout=1).invoke("Hi")


def test_a_wrong_name_path_or_key_fails_at_load_with_the_fix():
    with Provider("ollama", []) as server:
        with pytest.raises(ModelError, match="ollama pull absent"):
            connect(server, name="absent")
        with pytest.raises(ModelError, match="with no path"):
            connect(server, base_url=f"{server.url}/v1")
        with pytest.raises(ModelError, match=r"provider\.api_key"):
            connect(server, api_key="another-key")


def test_a_server_that_is_down_says_how_to_start_it():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="ollama serve"):
            load_ollama("small", ProviderSettings(base_url=f"127.0.0.1:{unheard.getsockname()[1]}"))


@pytest.mark.parametrize("answer", ["<html>Welcome</html>", "[]", "{}"])
def test_a_server_that_is_not_ollama_is_named_as_such(answer):
    with showing(answer) as address, pytest.raises(ConfigError, match="not the address of an Ollama"):
        load_ollama("small", ProviderSettings(base_url=address))


def test_an_address_that_cannot_be_read_names_its_variable(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:port")
    with pytest.raises(ConfigError, match="OLLAMA_HOST"):
        load_ollama("small", ProviderSettings())
