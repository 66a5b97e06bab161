import json
import logging

import pytest

from keepwell import read_only
from keepwell.server.logs import JsonFormatter
from keepwell.testing import call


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
