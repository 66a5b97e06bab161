from contextlib import ExitStack

import pytest

from tests.support.providers import Provider


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda kind, script, **options: stack.enter_context(Provider(kind, script, **options))


@pytest.fixture
def connect(serve, open_assistant):
    def connect(kind, script, provider=None, name=None, **options):
        server = serve(kind, script, model=name)
        return server, open_assistant(**server.settings(**provider or {}), **options).user("sam")

    return connect
