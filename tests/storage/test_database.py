import subprocess
import sys
import threading
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from keepwell.errors import ConfigError, StorageError
from keepwell.storage import dialects
from keepwell.storage.database import Database
from keepwell.storage.schema import metadata


def test_the_migrations_build_the_declared_schema(db):
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_format_is_refused(db, home, database_url):
    with db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConfigError, match="newer Keepwell"):
        Database(home, database_url)


def test_four_processes_open_a_new_database_at_once(home, database_url):
    code = (
        "import sys, pathlib, alembic.command; from keepwell.storage.database import Database;"
        "print(flush=True); input(); Database(pathlib.Path(sys.argv[1]), sys.argv[2])"
    )
    command = [sys.executable, "-c", code, home, database_url or ""]
    children = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(4)]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.write(b"go\n")
        child.stdin.flush()
    assert [child.wait() for child in children] == [0, 0, 0, 0]


def test_the_home_is_private(home):
    Database(home).close()
    assert home.stat().st_mode & 0o777 == 0o700
    assert (home / "keepwell.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("inside", ["", "below"])
def test_an_unusable_home_names_the_fix(home, inside):
    home.write_text("a file")
    with pytest.raises(ConfigError, match="folder you can write"):
        Database(home / inside)
    assert home.read_text() == "a file"


def test_a_database_address_that_is_not_postgresql_is_refused_without_its_password(home):
    with pytest.raises(ConfigError, match="postgresql://") as caught:
        Database(home, "mysql://sam:hunter2@localhost/x")
    assert "hunter2" not in str(caught.value)


def test_a_writer_gives_up_only_on_a_queue_that_has_stopped(home, monkeypatch):
    monkeypatch.setattr(dialects, "BUSY_SECONDS", 0.05)
    sqlite = Database(home).dialect
    sqlite._writer.acquire()
    with pytest.raises(StorageError, match="locked"), sqlite.write():
        pass
    sqlite._last_commit = time.monotonic() + 60
    threading.Timer(0.2, sqlite._writer.release).start()
    with sqlite.write() as connection:
        assert connection.in_transaction()
    sqlite.engine.dispose()
