import json
import logging

import pytest

from keepwell import read_only
from keepwell.server.logs import JsonFormatter
from keepwell.testing import call
from tests.support.server import ServerProcess, http_client


def test_exceptions_and_other_libraries_messages_lose_their_text(caplog):
    said = "I own a zeppelin"
    try:
        raise ValueError(said)
    except ValueError:
        logging.getLogger("keepwell.server").exception("internal_error")
    logging.getLogger("some.library").warning("Bad arguments: %s", said)
    ours, theirs = (JsonFormatter().format(record) for record in caplog.records)
    assert said not in ours + theirs
    assert json.loads(ours)["error"]["type"] == "ValueError"
    assert json.loads(theirs)["event"].startswith("test_logs.py:")


@pytest.mark.parametrize("streamed", [False, True])
def test_a_turns_lines_carry_its_requests_id(serve, caplog, streamed):
    @read_only
    def look_up(name: str) -> str:
        """Look a colleague up in the directory, by their name."""
        logging.getLogger("keepwell.test").info("in_tool")
        return "Found."

    caplog.set_level(logging.INFO, "keepwell")
    caplog.handler.setFormatter(JsonFormatter())
    client = serve([call("look_up", name="Ana"), "Done."], tools=[look_up]).client()
    body = {"messages": [{"role": "user", "content": "Find Ana"}], "stream": streamed}
    id = client.post("/v1/chat/completions", json=body).headers["x-request-id"]
    ids = {line["event"]: line.get("request_id") for line in map(json.loads, caplog.text.splitlines())}
    assert ids["in_tool"] == ids["turn"] == id


def test_mcps_library_logs_as_json_though_it_is_loaded_late(open_assistant, home, tmp_path):
    (tmp_path / "keepwell.toml").write_text('embedder = "none"')
    token, _ = open_assistant().admin.create_token("sam")
    wrong = {"name": "save_memory", "arguments": {"fact": ["Plays the oboe"]}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": wrong}
    with (
        ServerProcess(tmp_path, "serve", "--port", 0, "--home", home) as server,
        http_client(server.url, token) as sam,
    ):
        assert sam.post("/mcp", json=body).json()["result"]["isError"]
        assert any(line["logger"].startswith("fastmcp") for line in server.log)
        assert "oboe" not in str(server.log)
