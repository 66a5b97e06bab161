import json
from typing import Any

import pytest

from keepwell import InvalidInput
from keepwell.testing import ScriptedModel, call
from tests.support.providers import Provider


def keep(value: Any) -> str:
    """Keep a value."""
    return repr(value)


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@pytest.mark.parametrize("value", [2**70, {"debts": [-(2**70)]}, nested(63)], ids=["large", "inside", "deep"])
def test_it_survives_an_approval_a_forget_and_an_export(value, open_on_both):
    model = ScriptedModel([call("keep", value=value), "Kept.", "Hello."])
    sam = open_on_both(model=model, tools=[keep], dry_run=False).user("sam")
    [action] = sam.send("Keep it", thread="t").pending
    sam.memory.forget(sam.memory.save("Owns a zebra").id)
    assert sam.approve(action.id).tool_calls[0].result == repr(value)
    sam.send("Hi", thread="t")
    assert model.requests[-1][2].tool_calls[0]["args"] == {"value": value}
    assert json.loads(json.dumps(sam.export()))["actions"][0]["args"] == {"value": value}


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_deeper_arguments_are_refused_with_the_limit(kind, open_assistant):
    with Provider(kind, [call("keep", value=nested(300)), call("keep", value=1), "Kept."]) as server:
        sam = open_assistant(**server.settings(), tools=[keep]).user("sam")
        reply = sam.send("Keep it", thread="t")
        assert "64 levels" in reply.tool_calls[0].result
        with pytest.raises(InvalidInput, match="64 levels"):
            sam.approve(reply.pending[0].id, {"value": nested(64)})
        assert sam.approve(reply.pending[0].id).text == "Kept."
    assert json.dumps(sam.export())
