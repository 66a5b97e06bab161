"""`make test-live` is not run in CI. This keeps its code working, against a scripted stand-in."""

import json

import pytest

from keepwell.testing import call
from tests.live import contract
from tests.live.contract import open_user  # noqa: F401 - a fixture


def ferret(body):
    return "Zorblax." if "Zorblax" in json.dumps(body) else "I don't know."


SCRIPTS = {
    "test_a_tool_is_called_and_its_result_is_used": [
        call("locker_code", locker=12),
        "It is 7319.",
        "Welcome.",
    ],
    "test_a_write_waits_for_approval_and_runs_once": [call("book_room", room="Orion"), "Booked."],
    "test_a_forgotten_fact_is_gone_and_the_thread_goes_on": ferret,
    "test_a_summary_carries_a_long_thread": ["The offsite is in Tromsø.", "In Tromsø."],
    "test_the_next_turn_is_read_from_the_cache": ["One.", "Two.", "Three."],
}


@pytest.mark.parametrize("name", [name for name in vars(contract) if name.startswith("test_")])
def test_the_contract_holds_for_the_stand_in(name, serve, monkeypatch, request):
    server = serve("anthropic", SCRIPTS[name], model="claude-sonnet-5-5", metered=True)
    for variable, value in server.environment().items():
        monkeypatch.setenv(variable, value)
    getattr(contract, name)(request.getfixturevalue("open_user"))
