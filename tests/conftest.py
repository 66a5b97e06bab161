import os
import runpy
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from keepwell.storage.database import Database
from tests.support.cli import keepwell  # noqa: F401 - a fixture
from tests.support.postgres import Postgres, find_programs

ROOT = Path(__file__).parent.parent
GUARD = ROOT / "tests" / "support" / "guard"
OUTSIDE_SETTINGS = ("KEEPWELL_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_", "BRAVE_")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_configure(config):
    """`make test` has fetched the models. From here on, nothing leaves loopback."""
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        del os.environ[name]
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["PYTHONPATH"] = os.pathsep.join([str(GUARD), str(ROOT)])
    runpy.run_path(str(GUARD / "sitecustomize.py"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI installs every program, so nothing may be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_server():
    """The address of the server that CI started, or else of one started here."""
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
        return
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    server = Postgres()
    yield server.url
    server.remove()


@pytest.fixture
def postgres_url(postgres_server):
    """An empty schema of its own, which is much quicker to make than a database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return f"{postgres_server}/postgres?options=-csearch_path%3D{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Runs a test on both databases. None means SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def db(home, database_url):
    database = Database(home, database_url)
    yield database
    database.close()


@pytest.fixture
def open_assistant(home):
    """Opens assistants on one SQLite home: the demo model and no embedder, unless told otherwise."""
    from keepwell import Assistant

    with ExitStack() as stack:
        defaults = {"home": home, "model": "demo", "embedder": "none"}
        yield lambda **options: stack.enter_context(Assistant(**{**defaults, **options}))


@pytest.fixture
def open_on_both(open_assistant, database_url):
    """`open_assistant`, with the test run on each database."""
    return lambda **options: open_assistant(database=database_url, **options)
