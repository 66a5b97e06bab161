"""Real processes meet real faults. Each time nothing acknowledged is lost, and the thread answers again."""

import os
import resource
import signal
import sqlite3
from contextlib import closing
from itertools import count

import psycopg
import pytest
from sqlalchemy import Engine, event

from keepwell import Assistant, StorageError
from keepwell.server.problems import to_problem
from keepwell.storage import dialects
from keepwell.testing import ScriptedModel
from tests.support.checks import eventually, places_holding, text_of
from tests.support.cli import run_process
from tests.support.proofs import processes
from tests.support.providers import Hang, Provider, Say, Status

RECORDS = [{"text": f"Fact number {number}"} for number in range(4_500)]


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_at(kind, number):
    seen = count(1)
    event.listen(Engine, kind, lambda *_: next(seen) == number and die())


def was_killed(target, *args):
    child = processes.Process(target=target, args=args)
    child.start()
    child.join(120)
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


@pytest.fixture
def settings(home, database_url):
    return {"home": home, "database": database_url, "embedder": "none", "threads": {"lease_seconds": 1}}


def talk_and_die(settings):
    sam = Assistant(model=ScriptedModel(["First answer", die]), **settings).user("sam")
    sam.send("First", thread="t")
    sam.send("Second", thread="t")


def test_killed_during_a_turn(settings, open_on_both):
    assert was_killed(talk_and_die, settings)
    model = ScriptedModel(["Here"])
    sam = open_on_both(model=model).user("sam")
    eventually(lambda: not sam.threads.get("t").busy)
    assert sam.send("Third", thread="t").text == "Here"
    assert [each.text for each in model.requests[0][1:]] == ["First", "First answer", "Second", "Third"]


def forget_until(commit, settings):
    sam = Assistant(model="demo", **settings).user("sam")
    die_at("commit", commit)
    sam.memory.forget("boat")


def test_killed_at_each_step_of_a_forget(settings, open_on_both):
    model = ScriptedModel(lambda messages: "A fine kayak.")
    sam, finished_later = open_on_both(model=model).user("sam"), 0
    for commit in count(1):
        sam.memory.save("Owns a kayak", key="boat")
        for thread in "ab":
            sam.send("I own a kayak. It rains.", thread=thread)
        killed = was_killed(forget_until, commit, settings)
        restarted = open_on_both()
        if sam.memory.get("boat") is None:
            assert places_holding(restarted, "kayak") == []
            finished_later += killed
        restarted.close()
        if not killed:
            break
    assert finished_later >= 3
    sam.send("Still there?", thread="a")
    assert "It rains." in text_of(model.requests[-1]) and "kayak" not in text_of(model.requests[-1])


def import_until(commit, settings):
    sam = Assistant(model="demo", **settings).user("sam")
    die_at("commit", commit)
    sam.memory.load(RECORDS)


def test_killed_during_an_import_it_can_simply_be_run_again(settings, open_on_both):
    memory = open_on_both().user("sam").memory
    memory.save("Rows")
    assert was_killed(import_until, 2, settings)
    assert 1 < len(memory.list()) < len(RECORDS)
    memory.load(RECORDS)
    assert [each.text for each in memory.list()] == ["Rows", *(each["text"] for each in RECORDS)]


def migrate_until(statement, settings):
    die_at("after_cursor_execute", statement)
    Assistant(model="demo", **settings)


def test_killed_during_a_migration(settings, open_on_both):
    for statement in (8, 16, 24):
        assert was_killed(migrate_until, statement, settings)
    assert open_on_both(model=ScriptedModel(["Hello"])).user("sam").send("Hi").text == "Hello"


def fill_the_disk(home, pipe):
    sam = Assistant(
        home=home, embedder="none", model=ScriptedModel(lambda messages: "ok"), threads={"lease_seconds": 1}
    ).user("sam")
    # The kernel refuses to let any file grow past this, as on a full disk.
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, resource.RLIM_INFINITY))
    for answered in count():
        try:
            sam.send(f"{answered} " + "x" * 5_000, thread="t")
        except StorageError as error:
            pipe.send((answered, str(error)))
            break
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    eventually(lambda: not sam.threads.get("t").busy)
    assert sam.send("Space again", thread="t").text == "ok"


def test_a_full_disk(home, open_assistant):
    ours, theirs = processes.Pipe()
    assert not was_killed(fill_the_disk, home, theirs)
    answered, message = ours.recv()
    assert answered > 0 and "disk is full" in message
    kept = [each.text.split()[0] for each in open_assistant().user("sam").threads.messages("t")]
    assert kept[: 2 * answered] == [word for number in range(answered) for word in (str(number), "ok")]


def hold_the_lock(file, pipe):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        pipe.send("locked")
        pipe.recv()


def test_a_database_locked_by_another_program(home, open_assistant, monkeypatch):
    monkeypatch.setattr(dialects, "BUSY_SECONDS", 1)
    sam = open_assistant(model=ScriptedModel(["Hello"])).user("sam")
    ours, theirs = processes.Pipe()
    child = processes.Process(target=hold_the_lock, args=(home / "keepwell.db", theirs))
    child.start()
    ours.recv()
    try:
        with pytest.raises(StorageError, match="locked by another program"):
            sam.send("Hi", thread="t")
        assert sam.memory.list() == []
    finally:
        child.kill()
        child.join()
    assert sam.send("Hi", thread="t").text == "Hello"


def test_a_table_locked_in_postgresql(postgres_url, open_assistant, monkeypatch):
    monkeypatch.setattr(dialects, "BUSY_SECONDS", 1)
    sam = open_assistant(model=ScriptedModel(["Hello"]), database=postgres_url).user("sam")
    with psycopg.connect(postgres_url) as other:
        other.execute("LOCK TABLE messages")
        with pytest.raises(StorageError, match="locked by another program"):
            sam.send("Hi", thread="t")
    assert sam.send("Hi", thread="t").text == "Hello"


def test_a_reply_that_cannot_be_stored_is_logged_as_broken(home, open_assistant, monkeypatch, caplog):
    monkeypatch.setattr(dialects, "BUSY_SECONDS", 1)
    caplog.set_level("INFO", "keepwell")

    def lock_and_answer(_):
        other.execute("BEGIN IMMEDIATE")
        return "Hello"

    sam = open_assistant(model=ScriptedModel(lock_and_answer)).user("sam")
    other = sqlite3.connect(home / "keepwell.db", check_same_thread=False)
    with closing(other), pytest.raises(StorageError) as failure:
        sam.send("Hi")
    assert [each.ending for each in caplog.records if each.msg == "turn"] == ["broken"]
    told = to_problem(failure.value).detail
    assert "locked" in told and str(home) in str(failure.value) and str(home) not in told


def test_a_caller_is_told_when_a_reader_keeps_forgotten_text_in_the_log(home, open_assistant, monkeypatch):
    monkeypatch.setattr(dialects, "BUSY_SECONDS", 1)
    memory = open_assistant().user("sam").memory
    saved = memory.save("Owns a kayak")
    with closing(sqlite3.connect(home / "keepwell.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM memories").fetchall()
        receipt = memory.forget(saved.id)
    assert not receipt.complete and "log" in receipt.owed and str(home) not in str(receipt)


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "pages"])
def test_a_corrupt_database_is_named_and_left_as_it_is(home, open_assistant, start):
    with open_assistant() as assistant:
        assistant.user("me").memory.save("Rows")
    file = home / "keepwell.db"
    damaged = file.read_bytes()[:start].ljust(file.stat().st_size, b"?")
    file.write_bytes(damaged)
    outcome = run_process("memory", "list", "--home", home)
    assert outcome.code == 1 and "is corrupt. Restore it from a backup" in outcome.err
    assert outcome.err.count("\n") == 1 and file.read_bytes() == damaged


def test_a_provider_that_hangs_drops_and_overflows(home):
    overflow = Status(400, "This model's maximum context length is 8192 tokens.")
    with Provider(
        "openai", [Hang(), Say("Half a", fault="drop"), overflow, "They said one, two, three.", "Here."]
    ) as server:
        quick = {
            "KEEPWELL_PROVIDER__TIMEOUT": "2",
            "KEEPWELL_PROVIDER__RETRIES": "0",
            "KEEPWELL_EMBEDDER": "none",
        }
        variables = {**os.environ, **server.environment(), **quick}
        outcomes = [
            run_process("ask", text, "--thread", "t", "--home", home, env=variables)
            for text in ("one", "two", "three", "four")
        ]
    assert [each.code for each in outcomes] == [1, 1, 1, 0] and "Here." in outcomes[-1].out
    for outcome, cause in zip(outcomes, ("time", "connection", "longer than"), strict=False):
        assert cause in outcome.err and outcome.err.strip().count("\n") == 0
    assert server.rejected == [] and "one" in str(server.requests[3]) and "three" in str(server.requests[3])
