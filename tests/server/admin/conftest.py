import pytest


@pytest.fixture
def console(serve):
    """Starts a server, and gives it with a client for its administrator, Hana."""

    def start(script=None, server=(), **options):
        running = serve(script, server={"admin_groups": ["hr-admins"], **dict(server)}, **options)
        return running, running.client("hana", groups=["hr-admins"])

    return start
