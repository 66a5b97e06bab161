import json
import logging

from keepwell.server.logs import JsonFormatter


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
