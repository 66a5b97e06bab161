import json
import sys
import threading
from itertools import count
from pathlib import Path

from keepwell.settings import DEFAULT_EMBEDDER
from tests.support.checks import eventually
from tests.support.mail import MailServer
from tests.support.postgres import free_port
from tests.support.providers import Provider


def configure(monkeypatch, **settings):
    for name, value in settings.items():
        monkeypatch.setenv(
            f"KEEPWELL_{name.upper()}", value if isinstance(value, str) else json.dumps(value, default=str)
        )


def test_doctor_uses_every_part_and_sends_no_mail(keepwell, monkeypatch, tmp_path):
    shop = {
        "command": sys.executable,
        "args": [Path(__file__).parents[1] / "support" / "mcp_server.py"],
        "connect_timeout": 120,
    }
    with Provider("openai", ["OK"]) as provider, MailServer(tmp_path, "starttls", ("desk", "secret")) as mail:
        configure(
            monkeypatch,
            **provider.settings(),
            smtp=mail.settings,
            mcp={"shop": shop},
            embedder=DEFAULT_EMBEDDER,
        )
        outcome = keepwell("doctor", "--json")
    found = {each["check"]: each["ok"] for each in outcome.json}
    assert found == dict.fromkeys(
        ["config", "database", "embedder", "model", "tools", "mail", "mcp.shop"], True
    )
    assert (outcome.code, len(provider.requests), mail.messages) == (0, 1, [])


def test_doctor_names_every_fault_and_its_fix(keepwell, monkeypatch, home):
    home.mkdir()
    (home / "keepwell.db").write_text("not a database" * 100)
    smtp = {"host": "127.0.0.1", "port": free_port(), "sender": "desk@example.com"}
    mcp = {"shop": {"url": f"http://127.0.0.1:{free_port()}/mcp"}}
    configure(
        monkeypatch,
        model="anthropic:any",
        embedder="no-such/model",
        tools=["absent:tool"],
        smtp=smtp,
        mcp=mcp,
    )
    outcome = keepwell("doctor")
    failed = [line for line in outcome.out.splitlines() if line.startswith("FAILED")]
    fixes = ["backup", 'embedder = "none"', "ANTHROPIC_API_KEY", "absent", "smtp.host", "shop"]
    assert outcome.code == 1 and all(fix in line for fix, line in zip(fixes, failed, strict=True))


def test_doctor_says_what_the_database_holds(keepwell):
    keepwell("memory", "add", "Rows")
    assert "0 threads, 1 memories, 0 documents" in keepwell("doctor").out


def test_doctor_stops_at_a_broken_config(keepwell, tmp_path):
    (tmp_path / "keepwell.toml").write_text('polcy = "workplace"')
    outcome = keepwell("doctor")
    assert outcome.code == 2 and "Did you mean 'policy'" in outcome.out


def test_a_backup_of_a_live_home_is_consistent(keepwell, open_assistant, tmp_path):
    sam, stop = open_assistant().user("sam"), threading.Event()

    def keep_writing():
        for number in count():
            if stop.wait(0.001):
                return
            sam.memory.save(str(number), key="counter")

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        eventually(lambda: sam.memory.get("counter") and len(sam.memory.history("counter")) > 20)
        assert keepwell("db", "backup", "monday").code == 0
    finally:
        stop.set()
        writer.join()
    restored = open_assistant(home=tmp_path / "monday").user("sam").memory
    assert len(restored.history("counter")) == int(restored.get("counter").text) > 20


def test_a_missing_home_is_not_backed_up_as_an_empty_one(keepwell, home):
    assert keepwell("db", "backup", "monday").code == 2 and not home.exists()


def test_reindex_embeds_what_has_no_vector(keepwell, monkeypatch):
    keepwell("memory", "add", "Keeps bees")
    configure(monkeypatch, embedder=DEFAULT_EMBEDDER)
    assert [keepwell("db", "reindex", "--json").json["reindexed"] for _ in range(2)] == [1, 0]
