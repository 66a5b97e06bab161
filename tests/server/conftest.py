from contextlib import ExitStack

import pytest

from keepwell.testing import ScriptedModel
from tests.support.browser import browser, visit  # noqa: F401 - fixtures
from tests.support.server import RunningServer


@pytest.fixture
def serve(open_assistant):
    """Starts servers on one home. With a script, `server.model` is the scripted model."""
    with ExitStack() as stack:

        def start(script=None, lab=False, **options):
            model = ScriptedModel(script) if script is not None else "demo"
            server = stack.enter_context(RunningServer(open_assistant(model=model, **options), lab))
            server.model = model
            return server

        yield start


@pytest.fixture
def booked():
    return []


@pytest.fixture
def booking(booked):
    """Settings that add one real write tool."""

    def book_room(room: str, nights: int = 1) -> str:
        """Book a hotel room for the user. Use it only when they ask for a booking."""
        booked.append((room, nights))
        return f"Booked {room}."

    return {"tools": [book_room], "dry_run": False}
