"""The model here is the demo model or a script, so these test the job's bookkeeping."""

import os
import time
from datetime import timedelta

import digest
import pytest

from keepwell import Assistant
from keepwell.testing import ScriptedModel, call


@pytest.fixture
def items(tmp_path):
    folder = tmp_path / "items"
    folder.mkdir()
    (folder / "a.txt").write_text("Lunch moves\nIt is on Friday. Not urgent.")
    (folder / "b.md").write_text("# Invoice 7\nIt is overdue.", encoding="utf-16")
    return folder


@pytest.fixture
def run(tmp_path, items):
    """One run in an assistant of its own, as cron would start it."""

    def run(model="demo", **options):
        own = {"home": tmp_path / "home", "database": "", "embedder": "none", "dry_run": True}
        with Assistant.from_file(digest.HERE / "keepwell.toml", model=model, **own | options) as assistant:
            assistant.upkeep()
            return digest.run(assistant, assistant.user("job"), str(items)).text

    return run


def test_urgent_items_lead_and_a_second_run_repeats_nothing(run):
    text = run()
    assert text.index("URGENT: Invoice 7") < text.index("- Lunch moves")
    assert run() == "Nothing new."


def test_only_what_is_new_is_reported_even_if_it_is_dated_long_ago(run, items):
    run()
    (items / "a.txt").touch()
    (items / "c.txt").write_text("New café", encoding="cp1252")
    os.utime(items / "c.txt", (1, 1))
    text = run()
    assert "1 of 1 new items" in text
    assert "New café" in text


def test_going_live_sends_what_dry_runs_saw_once(run):
    outbox = []

    def send_message(to: str, body: str, subject: str = "") -> str:
        """Send an email."""
        outbox.append(body)
        return "Sent."

    live = {"dry_run": False, "tools": [send_message], "disabled_tools": ["send_message"]}
    run()
    run(**live)
    run(**live)
    [body] = outbox
    assert "Invoice 7" in body


def test_an_item_that_the_model_left_out_comes_again(run):
    run(ScriptedModel([call("send_message", to="team@example.com", body="Invoice 7 is overdue"), "Done."]))
    text = run()
    assert "Lunch moves" in text
    assert "Invoice 7" not in text


def test_items_that_share_a_title_are_told_apart_and_a_reworded_one_is_not_repeated(run, items):
    (items / "c.txt").write_text("Lunch moves\nThe canteen has a gas leak. CRITICAL.")
    tags = {item.title: item.tag for item in digest.read_items(items, since=0)}
    body = f"A bill is late {tags['Invoice 7']}. Lunch moves {tags['Lunch moves']}."
    run(ScriptedModel([call("send_message", to="team@example.com", body=body), "Done."]))
    text = run()
    assert "1 of 1" in text
    assert "URGENT: Lunch moves. The canteen" in text


def test_mail_to_another_address_is_not_sent_and_loses_nothing(run):
    with pytest.raises(digest.NotSent):
        run(ScriptedModel([call("send_message", to="other@example.com", body="Invoice 7, Lunch moves")]))
    assert "2 of 2" in run()


def test_the_marker_keeps_old_items_quiet_after_their_flags_expire(run, tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "KEEP_FLAGS", timedelta(seconds=1))
    monkeypatch.setattr(digest, "CLOCK_SLACK", timedelta(seconds=-1))
    run()
    time.sleep(1)
    assert run() == "Nothing new."
    with Assistant(home=tmp_path / "home", database="", embedder="none") as assistant:
        assert [memory.key for memory in assistant.user("job").memory.list()] == ["dry_run_last_seen"]
