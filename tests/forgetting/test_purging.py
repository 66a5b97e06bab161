"""When the database's own files are cleaned, and what the receipt says until then."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert

from keepwell import StorageError
from keepwell.forgetting import purging
from keepwell.storage.dialects import SQLite
from keepwell.storage.schema import audit, audit_details, forgettings, now
from tests.support.checks import places_holding


@pytest.fixture
def rebuilds(monkeypatch):
    done, rebuild = [], SQLite.rebuild
    monkeypatch.setattr(SQLite, "rebuild", lambda *args: done.append(rebuild(*args)))
    monkeypatch.setattr(purging, "_BRIEFLY", 0.1)
    return done


def forget_a_kayak(assistant, name="sam"):
    user = assistant.user(name)
    user.threads.load([{"role": "user", "content": "I own a kayak."}], "t")
    return user.memory.forget(user.memory.save("Owns a kayak").id)


def test_in_a_large_home_one_rebuild_serves_all_that_wait(open_assistant, rebuilds):
    assistant = open_assistant(purge_limit_mb=0)
    receipts = [forget_a_kayak(assistant), assistant.user("sam").threads.delete("t")]
    assert [(each.complete, list(each.owed)) for each in receipts] == [(False, ["rebuild"])] * 2
    assert not {"messages", "memories", "keepwell.db-wal"} & set(places_holding(assistant, "kayak"))
    assistant._upkeep.sweep()
    assert rebuilds == [] and assistant.admin.purge() == 2
    assert len(rebuilds) == 1 and places_holding(assistant, "kayak") == [] and assistant.admin.purge() == 0


@pytest.mark.parametrize(("hours_off", "expected"), [(0, 1), (2, 0)])
def test_the_quiet_hour_rebuilds_once(open_assistant, rebuilds, monkeypatch, hours_off, expected):
    present = datetime.now(UTC) + timedelta(days=1)
    monkeypatch.setattr("keepwell.upkeep.now", lambda: present)
    assistant = open_assistant(purge_limit_mb=0, purge_hour=(present.hour + hours_off) % 24, timezone="UTC")
    forget_a_kayak(assistant)
    for _ in range(2):
        assistant._upkeep.purge_if_quiet()
    assert len(rebuilds) == expected


def test_erasing_an_unknown_user_rebuilds_nothing(open_assistant, rebuilds):
    assert open_assistant().user("nobody").erase().complete and rebuilds == []


def test_a_backup_that_is_reading_puts_the_rebuild_off_and_holds_up_nobody(open_assistant, rebuilds, home):
    assistant = open_assistant()
    with closing(sqlite3.connect(home / "keepwell.db")) as backup:
        backup.executescript("BEGIN; SELECT count(*) FROM threads")
        assert forget_a_kayak(assistant).owed.keys() == {"log", "rebuild"}
        assert assistant.user("lena").send("Hello").text and rebuilds == []
    assistant._upkeep.sweep()
    assert places_holding(assistant, "kayak") == []


def test_space_is_checked_first_and_the_rest_goes_on(open_assistant, monkeypatch, home):
    assistant = open_assistant()
    nearly_full = shutil.disk_usage(home)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    receipt = forget_a_kayak(assistant)
    assert not receipt.complete and "Free some space" in receipt.owed["rebuild"]
    with pytest.raises(StorageError, match="MB free"):
        assistant.admin.purge()
    open_assistant(threads={"retention_days": 1e-9})
    assert assistant.user("sam").threads.list() == []
    monkeypatch.undo()
    assistant._upkeep.sweep()
    assert places_holding(assistant, "kayak") == []


def test_what_retention_ends_is_purged_too(open_assistant, rebuilds):
    assistant = open_assistant()
    with assistant._db.write() as connection:
        connection.execute(insert(audit).values(number=99, at=now(), event="approved"))
        connection.execute(insert(audit_details).values(entry=99, details={"a": "kayak"}, kept_until=now()))
    assistant._upkeep.sweep()
    assert len(rebuilds) == 1 and places_holding(assistant, "kayak") == []
    with assistant._db.read() as connection:
        assert connection.execute(forgettings.select()).all() == []


def test_postgresql_keeps_no_statistics_on_text_and_purge_rewrites_its_tables(open_assistant, postgres_url):
    assistant = open_assistant(database=postgres_url)
    for name in ("sam", "lena"):
        assistant.user(name).send("I own a kayak. Remember that I own a kayak.", "t")
    files = "SELECT pg_relation_filenode('messages')"
    with assistant._db.write() as connection:
        connection.exec_driver_sql("ANALYZE messages, memories, threads, checkpoints, actions")
        statistics = connection.exec_driver_sql(
            "SELECT attname, most_common_vals::text, histogram_bounds::text FROM pg_stats "
            "WHERE schemaname = current_schema()"
        ).all()
        before = connection.exec_driver_sql(files).scalar()
    assert statistics and "kayak" not in str(statistics)
    receipt = forget_a_kayak(assistant)
    assert receipt.complete and "dead_rows" in receipt.out_of_reach
    assistant.admin.purge()
    with assistant._db.read() as connection:
        assert connection.exec_driver_sql(files).scalar() != before
