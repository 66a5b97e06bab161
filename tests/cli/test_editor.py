import shlex
import sys
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.memory.io.editing import Difference, difference, page, parse
from keepwell.records import Memory


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def edit(keepwell, scratch, tmp_path, monkeypatch):
    """Runs the command with an editor that makes each replacement, and leaves a backup as editors do."""

    def run(*replacements, status=0, options=()):
        script = tmp_path / "my editor.py"
        script.write_text(
            "import pathlib, re, sys\n"
            "file = pathlib.Path(sys.argv[1])\n"
            "text = file.read_text()\n"
            "file.with_suffix('.bak').write_text(text)\n"
            f"for old, new in {replacements!r}: text = re.sub(old, new, text)\n"
            f"file.write_text(text)\nsys.exit({status})"
        )
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-I", str(script)]))
        return keepwell("memory", "edit", *options)

    return run


@pytest.fixture
def memory(open_assistant):
    memory = open_assistant().user("me").memory
    memory.load([{"text": "Owns a kayak"}, {"text": "Likes plums"}, {"text": "short", "key": "style"}])
    return memory


def held(memory):
    return {(each.key, each.text, each.pinned) for each in memory.list()}


def resuming(outcome):
    words = shlex.split(outcome.err.partition("run: ")[2].splitlines()[0])
    return words[words.index("edit") + 1 :]


def test_the_difference_is_applied_and_no_copy_is_left(edit, memory, scratch):
    outcome = edit(("- Owns a kayak.*", "Is vegan"), ("short", "long"), ("plums", "pears"))
    assert outcome.out == "2 changed, 1 added, 1 forgotten.\n"
    assert held(memory) == {(None, "Is vegan", True), (None, "Likes pears", False), ("style", "long", True)}
    assert [each.text for each in memory.history("style")] == ["short"]
    assert list(scratch.iterdir()) == []


def test_moving_a_line_pins_it(edit, memory):
    edit(("(## Others\n)(- Owns.*\n)", r"\2\1"))
    assert (None, "Owns a kayak", True) in held(memory)


def test_a_key_can_be_changed_but_not_dropped(edit, memory):
    assert "cannot lose its key" in edit(("`style`: ", "")).err
    edit(("`style`", "`tone`"))
    assert (memory.get("style"), memory.get("tone").text) == (None, "short")


@pytest.mark.parametrize("slip", [("", ""), (r" +\[\w{15}\]", ""), ("a kayak", "a\n  kayak"), ("\n", "\r\n")])
def test_a_slip_that_changes_no_text_changes_nothing(edit, memory, slip):
    before = memory.export()
    assert edit(slip).out == "No changes.\n"
    assert memory.export() == before


def test_an_emptied_file_forgets_nothing(edit, memory):
    assert edit(("(?s).*", "")).code == 2
    assert len(memory.list()) == 3


def test_a_refused_line_is_kept_to_be_mended(edit, memory, scratch):
    outcome = edit(("Likes plums", "My PIN is 4821"), ("short", "long"))
    assert outcome.code == 1 and "4821" not in outcome.err
    assert {each.text for each in memory.list()} == {"Owns a kayak", "Likes plums", "long"}

    assert edit(("My PIN is 4821", "Likes figs"), options=resuming(outcome)).code == 0
    assert {each.text for each in memory.list()} == {"Owns a kayak", "Likes figs", "long"}
    assert list(scratch.iterdir()) == []


def test_edits_outlive_a_failed_editor_and_spare_what_changed_meanwhile(edit, memory):
    outcome = edit(("plums", "pears"), status=1)
    assert outcome.code == 1 and (None, "Likes plums", False) in held(memory)
    memory.forget("style")
    memory.save("Rows")
    assert edit(options=[*resuming(outcome), "--user", "ana"]).code == 2
    assert edit(options=resuming(outcome)).out == "1 changed.\n"
    assert {each.text for each in memory.list()} == {"Owns a kayak", "Likes pears", "Rows"}


def test_a_missing_editor_is_named_and_leaves_nothing(keepwell, scratch, monkeypatch):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    assert "Set EDITOR" in keepwell("memory", "edit").err
    assert list(scratch.iterdir()) == []


written = st.text("ab `:#-[]↵\n\r\u2028é", min_size=1).filter(str.strip)


@given(st.lists(st.tuples(written, st.none() | written, st.booleans()), max_size=5))
def test_an_untouched_page_makes_no_difference(fields):
    memories = [
        Memory(id=f"{n:015x}", text=text, key=key, pinned=pin, source=None, created_at=None, updated_at=None)
        for n, (text, key, pin) in enumerate(fields)
    ]
    text, shown = page(memories)
    assert len(shown) == len(memories)
    assert difference(shown, parse(text)) == Difference([], [], [], [])
