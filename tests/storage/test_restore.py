import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psycopg
import pytest

from keepwell import AlreadyDecided, Assistant, Refused, StorageError
from keepwell.storage.restoring import put_in_place
from keepwell.testing import ScriptedModel
from tests.support.checks import assert_well_formed, places_holding
from tests.support.desk import Desk
from tests.support.postgres import Postgres, find_pgbouncer, find_programs, pgbouncer

DELETED = ("sesame", "zeppelin", "marmot", "quokka")
KEPT = "The train leaves at nine."


class Story(Desk):
    """One of everything before a backup, and its deletion or decision afterwards."""

    def before(self, **place):
        self.open(**place)
        admin, ada = self.assistant.admin, self.assistant.user("ada")
        self.sam.send(f"I grow sesame. {KEPT} I keep a quokka.", "diet")
        self.facts = [self.sam.memory.save(text).id for text in ("Grows sesame", "Keeps a quokka")]
        self.sam.memory.save("Plays the cello")
        self.sam.threads.rename("diet", "No sesame")
        self.sam.threads.rate("diet", 1, "down")
        self.sam.send("My zeppelin is moored outside", "secret")
        ada.send("I own a marmot", "pets")
        self.revoked, self.valid, self.adas = (admin.create_token(id)[1].id for id in ("sam", "sam", "ada"))
        self.paying, self.rejected, self.waiting = (
            self.sam.send(f"Refund {amount} for a lamp", f"refund{amount}").pending[0].id
            for amount in (10, 20, 30)
        )
        self.submitted = self.submit()
        return self

    def after(self):
        # The log has no trace of a title or a memory's version that only the backup holds.
        self.sam.threads.rename("diet", "Food")
        newer = self.sam.memory.save("Grows black sesame", replaces=self.facts[0])
        for id in (newer.id, self.facts[1]):
            self.sam.memory.forget(id)
        self.sam.threads.unrate("diet", 1)
        self.sam.threads.delete("secret")
        self.assistant.user("ada").erase()
        self.assistant.admin.revoke_token(self.revoked)
        self.sam.approve(self.paying)
        self.sam.reject(self.rejected)
        self.fay.approve(self.submitted)
        self.later = self.sam.send("Refund 40 for a rug", "later").pending[0].id
        self.sam.approve(self.later)

    def statuses(self):
        return [self.status(id) for id in (self.paying, self.rejected, self.submitted, self.waiting)]

    def assert_repeated(self, waiting="pending", result="It was done"):
        self.open()
        assert {word: places_holding(self.assistant, word) for word in DELETED} == {w: [] for w in DELETED}
        assert [each.text for each in self.sam.memory.list()] == ["Plays the cello"]
        assert [token.id for token in self.assistant.admin.tokens()] == [self.valid]
        assert self.sam.threads.feedback("diet") == []
        assert "ada" not in self.assistant.admin.users()
        assert self.statuses() == ["done", "rejected", "done", waiting]
        for user, id in ((self.sam, self.paying), (self.fay, self.submitted)):
            with pytest.raises(AlreadyDecided):
                user.approve(id)
        self.sam.send("When?", "diet")
        assert KEPT in self.told()
        self.sam.send("Did it go out?", "refund10")
        assert result in self.told()
        assert_well_formed(self.model.requests[-1])
        if waiting == "pending":
            self.sam.approve(self.waiting)
        assert self.paid == [10, 600, 40, 30][: 3 + (waiting == "pending")]


@pytest.fixture
def story(open_assistant):
    return Story(open_assistant)


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    folder = tmp_path_factory.mktemp("told")
    story = Story(partial(Assistant, home=folder / "home", embedder="none")).before()
    story.assistant.admin.backup(folder / "monday")
    story.after()
    story.assistant.close()
    return folder, story


@pytest.fixture
def tell(told, story, keepwell, tmp_path):
    """Copies in the home as the story leaves it, and its backup `monday`."""

    def run():
        shutil.copytree(told[0], tmp_path, dirs_exist_ok=True)
        vars(story).update({name: it for name, it in vars(told[1]).items() if isinstance(it, str)})
        story.paid += told[1].paid
        return story

    return run


def test_a_restore_repeats_all_that_happened_since(tell, keepwell, tmp_path):
    story, backup = tell(), tmp_path / "monday" / "keepwell.db"
    before = backup.read_bytes()
    for _ in range(2):
        outcome = keepwell("db", "restore", "monday", "--yes", "--json").json
        assert (outcome["complete"], outcome["unknown"], outcome["lost"]) == (True, [], [story.later])
        assert list(outcome["repeated"].values()) == [2, 1, 1, 1, 3]
    story.assert_repeated()
    assert backup.read_bytes() == before


@pytest.mark.parametrize("loss", ["database", "header", "pages", "log"])
def test_either_the_database_or_the_log_file_is_enough(loss, tell, keepwell, home):
    story, file = tell(), home / "keepwell.db"
    if loss in ("header", "pages"):
        data = file.read_bytes()
        file.write_bytes(data[: 0 if loss == "header" else 20_000].ljust(len(data), b"x"))
    else:
        (file if loss == "database" else home / "deletions.jsonl").unlink()
    assert keepwell("db", "restore", "monday", "--yes").code == 0
    story.assert_repeated()


def test_a_log_kept_elsewhere_outlives_the_home_and_holds_no_text(story, keepwell, home, monkeypatch):
    monkeypatch.setenv("KEEPWELL_DELETION_LOG", "elsewhere.jsonl")
    story.before().assistant.admin.backup("monday")
    story.after()
    story.assistant.close()
    log = Path("elsewhere.jsonl")
    written = log.read_text().lower()
    assert not [word for word in (*DELETED, '"sam"', '"ada"', "lamp", "diet") if word in written]
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    shutil.rmtree(home)
    # A supervisor starts the server again, on an empty home.
    keepwell("memory", "add", "Rows", "--user", "sam")
    assert keepwell("erase", "--user", "sam", "--yes").code == 0
    assert keepwell("db", "restore", "monday", "--yes").code == 0
    story.assert_repeated()


@pytest.mark.parametrize("case", ["copy", "up to date", "damaged"])
def test_a_log_that_may_lack_something_leaves_no_action_pending(case, tell, keepwell, home):
    story = tell()
    Path("copy").write_text((home / "deletions.jsonl").read_text() + ('{"ho' if case == "damaged" else ""))
    shutil.rmtree(home)
    flags = [] if case == "copy" else ["--up-to-date"]
    assert keepwell("db", "restore", "monday", "--log", "copy", "--yes", *flags).code == 0
    story.assert_repeated(waiting="pending" if case == "up to date" else "unknown")


def test_with_no_log_open_actions_are_unknown_and_stay_so(tell, keepwell, home, caplog):
    story = tell()
    shutil.rmtree(home)
    for _ in range(2):
        assert not keepwell("db", "restore", "monday", "--yes", "--json").json["complete"]
    assert "revoked tokens may be back" in caplog.text
    assert story.open().statuses() == ["unknown"] * 4


def test_a_backup_opened_by_itself_warns_once_and_can_still_be_restored(tell, keepwell, tmp_path, caplog):
    story = tell()
    for _ in range(2):
        assert story.open(home=tmp_path / "monday").statuses() == ["unknown"] * 4
        story.assistant.close()
    assert caplog.text.count("This database is a backup") == 1
    assert keepwell("db", "restore", "monday", "--yes").code == 0
    story.assert_repeated(waiting="unknown")


def test_a_backup_put_in_place_by_hand_gets_the_log_beside_it(tell, home):
    story = tell()
    shutil.copy("monday/keepwell.db", home)
    story.assert_repeated(waiting="unknown")


@pytest.mark.parametrize("command", [("backup", "safety"), ("log", "exported")])
def test_a_log_that_is_written_from_a_backup_is_not_complete(command, tell, keepwell, home):
    story = tell()
    (home / "deletions.jsonl").unlink()
    shutil.copy("monday/keepwell.db", home)
    assert keepwell("db", *command).code == 0
    flags = ["--log", "exported", "--up-to-date"] if "log" in command else []
    assert not keepwell("db", "restore", "monday", "--yes", "--json", *flags).json["complete"]
    assert story.open().statuses() == ["unknown"] * 4


def test_a_log_that_is_exported_halfway_through_a_restore_holds_what_is_owed(tell, keepwell, home):
    story = tell()
    put_in_place(Path("monday"), home, None, [], up_to_date=False)
    assert keepwell("db", "log", "exported").code == 0
    shutil.rmtree(home)
    assert keepwell("db", "restore", "monday", "--log", "exported", "--up-to-date", "--yes").code == 0
    story.assert_repeated()


def test_an_erasure_is_not_repeated_on_what_came_after_it(open_assistant, keepwell):
    with open_assistant() as assistant:
        assistant.user("me").memory.save("Before")
        assistant.admin.backup("monday")
        assistant.user("me").erase()
        assistant.user("me").memory.save("After")
        assistant.admin.backup("tuesday")
    for backup, texts in (("monday", []), ("tuesday", ["After"])):
        keepwell("db", "restore", backup, "--yes")
        assert [each["text"] for each in keepwell("memory", "list", "--json").json] == texts


def test_an_older_summary_is_made_again_and_other_users_keep_theirs(open_assistant, keepwell):
    summaries = ScriptedModel(lambda messages: "They make their own tahini.")
    options = {"threads": {"summarize_after": 4, "keep": 2, "summary_model": summaries}}
    with open_assistant(model=ScriptedModel(lambda messages: "Noted."), **options) as assistant:
        for user in map(assistant.user, ("sam", "ada")):
            for number in range(4):
                user.send(f"Line {number}", "long")
            assert user.threads.window("long").summary
        fact = assistant.user("sam").memory.save("Grows sesame")
        assistant.admin.backup("monday")
        assistant.user("sam").memory.forget(fact.id)
    keepwell("db", "restore", "monday", "--yes")
    assistant = open_assistant()
    assert [bool(assistant.user(id).threads.window("long").summary) for id in ("sam", "ada")] == [False, True]


def test_a_backup_of_the_first_format_takes_the_homes_key(open_assistant, keepwell, home):
    old = Path(__file__).parents[1] / "homes" / "format-0001"
    shutil.copytree(old, home)
    shutil.copytree(old, "monday")
    with open_assistant() as assistant:
        assistant.user("lena").erase()
    assert not keepwell("db", "restore", "monday", "--yes", "--json").json["complete"]
    admin = open_assistant().admin
    assert admin.users() == ["sam"] and [action.status for action in admin.actions()] == ["unknown"]


KILLER = """
import os, signal, sys
from pydoc import locate
from keepwell.cli import main
owner, _, name = sys.argv.pop(1).rpartition(".")
real = getattr(locate(owner), name)
def killing(*args, **keywords):
    real(*args, **keywords)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(locate(owner), name, killing)
main()
"""


@pytest.mark.parametrize(
    "after",
    [
        "storage.restoring.mark",
        "storage.restoring.put_in_place",
        "forgetting.forget.Forgetting.finish",
        "storage.restoring.finish",
    ],
)
def test_a_kill_leaves_the_old_home_or_a_restore_that_the_next_start_finishes(after, tell, home):
    story = tell()
    (home / "deletions.jsonl").unlink()
    command = [sys.executable, "-c", KILLER, f"keepwell.{after}", "db", "restore", "monday", "--yes"]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    story.assert_repeated(result="Paid 10." if after.endswith("mark") else "It was done")


def test_what_is_refused_changes_nothing(tell, keepwell, open_assistant, home, tmp_path):
    story = tell()
    open_assistant(home=tmp_path / "other").admin.export_log("other.jsonl")
    Path("notes.db").write_text("Some notes")
    Path("cut.db").write_bytes(Path("monday/keepwell.db").read_bytes()[:50_000])
    refusals = {
        ("restore", "monday"): "--yes",
        ("restore", "--yes"): "Name the backup",
        ("restore", "tuesday", "--yes"): "There is no",
        ("restore", "notes.db", "--yes"): "Cannot read",
        ("restore", "cut.db", "--yes"): "as it was",
        ("restore", home, "--yes"): "the home itself",
        ("restore", "monday", "--yes", "--log", "other.jsonl"): "not a deletion log of the home",
        ("restore", "monday", "--yes", "--log", "absent"): "Cannot read the deletion log",
        ("log", "notes.db"): "is not a deletion log",
    }
    for arguments, words in refusals.items():
        outcome = keepwell("db", *arguments)
        assert outcome.code and words in outcome.err
    story.open()
    assert "Stop Keepwell" in keepwell("db", "restore", "monday", "--yes").err
    assert story.status(story.later) == "done"


def test_a_restore_that_is_refused_leaves_a_damaged_database_to_be_rescued(tell, keepwell, home):
    tell()
    file = home / "keepwell.db"
    file.write_bytes(damaged := b"x" * 100 + file.read_bytes()[100:])
    assert "Cannot read" in keepwell("db", "restore", "monday", "--log", "absent", "--yes").err
    assert file.read_bytes() == damaged


def test_nothing_runs_that_the_log_cannot_record(open_assistant, tmp_path):
    desk = Desk(open_assistant).open(deletion_log=tmp_path / "unmounted" / "log")
    [action] = desk.sam.send("Refund 10 for a lamp").pending
    with pytest.raises(StorageError, match="unmounted"):
        desk.sam.approve(action.id)
    assert (desk.paid, desk.status(action.id)) == ([], "pending")
    (tmp_path / "unmounted").mkdir()
    lines = []
    desk.fault = lambda: lines.extend((tmp_path / "unmounted" / "log").read_text().splitlines())
    desk.sam.approve(action.id)
    assert json.loads(lines[-1])["ids"] == {"action": action.id, "status": "running"}


def test_after_a_copy_only_the_new_home_approves(story, keepwell, postgres_url):
    story.before().assistant.admin.backup("monday")
    assert keepwell("db", "copy", postgres_url).code == 0
    for user, id in ((story.sam, story.paying), (story.fay, story.submitted)):
        with pytest.raises(Refused, match="copied into PostgreSQL"):
            user.approve(id)
    story.assistant.close()
    story.open(database=postgres_url).sam.approve(story.paying)
    assert keepwell("db", "restore", "monday", "--yes").code == 0
    assert (story.paid, story.open().statuses()) == ([10], ["unknown"] * 4)


def test_a_copy_that_is_refused_leaves_the_home_working(story, keepwell, open_assistant, postgres_url):
    open_assistant(database=postgres_url).user("ada").memory.save("Was here first")
    story.before()
    assert "already holds" in keepwell("db", "copy", postgres_url).err
    story.sam.approve(story.paying)
    assert story.paid == [10]


@pytest.fixture(params=["direct", "pgbouncer"])
def address(request, postgres_server):
    if request.param == "direct":
        yield postgres_server
        return
    if not find_pgbouncer():
        pytest.skip("PgBouncer is not installed")
    with pgbouncer(postgres_server) as url:
        yield url


def new_database(server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return name


@pytest.fixture
def loaded(story, keepwell, postgres_server, address, monkeypatch):
    """The address of a new database with the story's dump in it. Its log is exported as `log`."""
    first, second = new_database(postgres_server), new_database(postgres_server)
    story.before(database=f"{address}/{first}")
    programs = find_programs()
    subprocess.run([programs / "pg_dump", "-Fc", "-f", "dump", f"{postgres_server}/{first}"], check=True)
    story.after()
    monkeypatch.setenv("KEEPWELL_DATABASE", f"{address}/{first}")
    assert keepwell("db", "log", "log").code == 0
    subprocess.run([programs / "pg_restore", "-d", f"{postgres_server}/{second}", "dump"], check=True)
    monkeypatch.setenv("KEEPWELL_DATABASE", f"{address}/{second}")
    return f"{postgres_server}/{second}"


def test_postgresql_is_restored_from_a_dump_and_an_exported_log(loaded, story, keepwell, home):
    assert keepwell("db", "restore", "--log", "log", "--up-to-date", "--yes", "--json").json["complete"]
    story.assert_repeated()
    assert not home.exists()
    if not os.environ.get("TEST_POSTGRES_URL"):
        with psycopg.connect(loaded, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            [(pages,)] = connection.execute("SELECT pg_read_binary_file(pg_relation_filepath('messages'))")
        assert KEPT.encode() in pages and not [word for word in DELETED if word.encode() in pages]


def test_replicas_that_start_on_a_dump_notice_it(loaded, story, open_assistant, caplog):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: open_assistant(), range(3)))
    assert story.open().statuses() == ["unknown"] * 4
    assert caplog.text.count("This database is a backup") == 1


@pytest.mark.skipif(not find_programs(), reason="PostgreSQL is not installed")
def test_a_dump_of_a_restored_database_is_noticed_in_another_new_cluster(story, keepwell, monkeypatch):
    """New clusters give a dump's tables the same OIDs each time."""
    programs = find_programs()
    with ExitStack() as clusters:

        def new_cluster(source=None):
            clusters.callback((server := Postgres()).remove)
            url = f"{server.url}/postgres"
            if source:
                subprocess.run([programs / "pg_dump", "-Fc", "-f", "dump", source], check=True)
                subprocess.run([programs / "pg_restore", "-d", url, "dump"], check=True)
            return url

        story.open(database=(first := new_cluster())).assistant.close()
        monkeypatch.setenv("KEEPWELL_DATABASE", second := new_cluster(first))
        assert keepwell("db", "restore", "--yes").code == 0
        [action] = story.open(database=second).sam.send("Refund 10 for a lamp").pending
        story.assistant.close()
        with psycopg.connect(second, autocommit=True) as connection:
            connection.execute("VACUUM (FULL, FREEZE) properties")
        for url, status in ((second, "pending"), (new_cluster(second), "unknown")):
            assert story.open(database=url).status(action.id) == status
            story.assistant.close()


def test_an_empty_database_is_left_empty_for_pg_restore(keepwell, postgres_url, monkeypatch):
    monkeypatch.setenv("KEEPWELL_DATABASE", postgres_url)
    for arguments in (("restore", "--yes"), ("log", "log"), ("purge",)):
        outcome = keepwell("db", *arguments)
        assert outcome.code == 2 and "pg_restore first" in outcome.err
    with psycopg.connect(postgres_url) as connection:
        assert connection.execute("SELECT to_regclass('properties')").fetchone() == (None,)


def test_the_timeouts_hold_in_every_transaction(address, postgres_server, open_assistant):
    url = f"{address}/{new_database(postgres_server)}"
    assistant = open_assistant(database=url)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: assistant.user(f"u{number % 6}").memory.save(f"N {number}"), range(90)))
    with assistant._db.write() as connection:
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "20s"
    with psycopg.connect(url) as other_program:
        assert other_program.execute("SHOW lock_timeout").fetchone() == ("0",)
