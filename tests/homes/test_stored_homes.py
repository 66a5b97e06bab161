"""Every stored home opens whole: as it is, from a backup, copied into PostgreSQL, and migrated there."""

import shutil
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, select

from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.storage.schema import REVISION
from keepwell.testing import ScriptedModel
from tests.support.checks import assert_well_formed, text_of

HOMES = sorted(Path(__file__).parent.glob("format-*"))


def test_the_current_format_has_a_stored_home():
    assert HOMES[-1].name == f"format-{REVISION}"


@pytest.fixture(params=HOMES, ids=lambda path: path.name)
def stored(request, home):
    shutil.copytree(request.param, home)
    return request.param.name.removeprefix("format-")


def assert_whole(stored, open_assistant, **place):
    model = ScriptedModel(lambda messages: "ok")
    assistant = open_assistant(model=model, embedder=DEFAULT_EMBEDDER, **place)
    sam = assistant.user("sam")
    kept = [(each.text, each.key, each.pinned) for each in sam.memory.list()]
    assert kept == [
        ("Cycles to work", None, False),
        ("short", "answer_style", True),
        ("colour: dark", None, False),
        ("Allergic to sesame", None, True),
    ]
    [cycling] = sam.memory.search("bicycle commute", 1)
    assert [each.text for each in sam.memory.history(cycling.id)] == ["Takes the tram to work"]
    assert assistant.store.get(("preferences", "sam"), "theme").value == {"colour": "dark"}
    assert [each.title for each in assistant.docs.search("Where do visitors park?")] == ["Parking"]
    assert assistant.docs.search("When are pay bands reviewed?") == []
    assert assistant.docs.search("When are pay bands reviewed?", groups=["hr"])[0].title == "Pay bands"
    assert (
        len(sam.threads.messages("long")) == 6
        and sam.threads.messages("long")[2].sources[0].title == "Parking"
    )
    assert sam.threads.search("allergic")[0].thread == "long"
    assert assistant.user("lena").threads.get("private").private
    assert sam.usage().model_calls == (6 if stored == "0001" else 7)  # The first counted no summary.

    sam.send("And now?", thread="long")
    assert "Sam has a sesame allergy." in model.requests[-1][0].text and "On level two." in text_of(
        model.requests[-1]
    )
    [action] = sam.actions.list(status="pending")
    assert action.args["body"] == "Park on level two." and sam.approve(action.id).text == "ok"
    assert_well_formed(model.requests[-1])
    assert sam.actions.get(action.id).status == "dry_run" and sam.memory.save("Rows")


def test_it_opens_whole(stored, open_assistant):
    assert_whole(stored, open_assistant)


def test_a_backup_of_it_restores(stored, open_assistant, keepwell, tmp_path):
    assert keepwell("db", "backup", "monday.db").code == 0
    assert "already exists" in keepwell("db", "backup", "monday.db").err
    assert keepwell("db", "log", "log").code == 0
    flags = ("--home", "restored", "--log", "log", "--up-to-date", "--yes")
    assert keepwell("db", "restore", "monday.db", *flags).code == 0
    assert_whole(stored, open_assistant, home=tmp_path / "restored")


def test_it_copies_into_postgresql_once(stored, open_assistant, keepwell, postgres_url):
    assert keepwell("db", "copy", postgres_url, "--json").json["actions"] == 1
    assert "already holds" in keepwell("db", "copy", postgres_url).err
    assert_whole(stored, open_assistant, database=postgres_url)


def put_in_postgresql(stored, home, postgres_url):
    """In the format that it has."""
    source = create_engine(f"sqlite:///{home / 'keepwell.db'}")
    target = create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with source.connect() as reading, target.begin() as writing:
        config = Config(attributes={"connection": writing})
        config.set_main_option("script_location", "keepwell.storage:migrations")
        command.upgrade(config, stored)
        # The home brings its own key, in place of the one that the migration has just made.
        writing.exec_driver_sql("DELETE FROM properties WHERE name = 'pseudonym_key'")
        old = MetaData()
        old.reflect(reading, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            for row in reading.execute(table.select()).mappings():
                writing.execute(
                    table.insert(), {name: value for name, value in row.items() if value is not None}
                )
            if "number" in table.c:
                sequence = func.pg_get_serial_sequence(table.name, "number")
                writing.execute(select(func.setval(sequence, func.max(table.c.number))))
    for engine in (source, target):
        engine.dispose()


def test_it_migrates_in_postgresql(stored, home, open_assistant, postgres_url):
    put_in_postgresql(stored, home, postgres_url)
    assert_whole(stored, open_assistant, database=postgres_url)


def test_its_waiting_action_follows_a_rule_that_is_newer(stored, home, open_assistant, database_url):
    if database_url:
        put_in_postgresql(stored, home, database_url)
    model = ScriptedModel(lambda messages: "ok")
    settings = {"model": model, "embedder": DEFAULT_EMBEDDER, "database": database_url}
    settings["approvals"] = [{"tool": "send_message", "approvers": ["user:lena"]}]
    sam, lena = open_assistant(**settings).user("sam"), open_assistant(**settings).user("lena")
    [action] = sam.actions.list(status="pending")
    sam.approve(action.id)
    assert [each.id for each in lena.actions.inbox()] == [action.id]
    lena.approve(action.id)
    assert sam.actions.get(action.id).status == "dry_run"
    sam.send("Any news?", thread="waiting")
    assert_well_formed(model.requests[-1])
    assert "approved by lena" in text_of(model.requests[-1])
