import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keepwell import InvalidInput, NotFound
from keepwell.documents.formats import TEXT_LIMIT_MB
from tests.support.documents import PICTURE, page, pdf, write


@pytest.fixture
def docs(open_on_both):
    return open_on_both().docs


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "handbook", {"a.md": "Otters swim.", "sub/b.txt": "Badgers dig."})


def names(paths):
    return [Path(path).name for path in paths]


def texts(docs, query):
    return [passage.text for passage in docs.search(query)]


def test_adding_again_skips_replaces_and_drops(docs, folder, open_on_both):
    reader = open_on_both().docs
    write(folder, {"c.md": "Crows call."})
    told = []
    assert names(docs.add(folder, progress=lambda *step: told.append(step[:2])).added) == [
        "a.md",
        "c.md",
        "b.txt",
    ]
    assert told == [(1, 3), (2, 3), (3, 3)]
    assert [passage.source for passage in reader.search("otters")] == [str(folder / "a.md")]

    before = (folder / "a.md").stat()
    write(folder, {"a.md": "Otters dive.", "d.md": "Deer run."})
    os.utime(folder / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    shutil.rmtree(folder / "sub")
    report = docs.add(folder)
    outcome = [names(paths) for paths in (report.added, report.changed, report.unchanged, report.removed)]
    assert outcome == [["d.md"], ["a.md"], ["c.md"], ["b.txt"]]
    assert (texts(reader, "otters"), texts(reader, "badgers")) == (["Otters dive."], [])


def test_bad_files_are_named_and_the_rest_go_on(docs, folder):
    write(folder, {"scan.pdf": pdf(PICTURE), "big.txt": "", "empty.md": "\n", "logo.png": b"\x89PNG"})
    os.truncate(folder / "big.txt", TEXT_LIMIT_MB * 2**20 + 1)
    os.mkfifo(folder / "pipe.txt")
    (folder / "dangling.md").symlink_to("nowhere")
    report = docs.add(folder)
    assert names(report.added) == ["a.md", "b.txt"]
    assert sorted(names(report.skipped)) == ["empty.md", "logo.png"]
    assert names(report.failed) == ["big.txt", "dangling.md", "pipe.txt", "scan.pdf"]
    assert report.failed[str(folder / "scan.pdf")] == (
        f"Cannot read {folder / 'scan.pdf'}: it is a scan with no text. Run OCR on it, then add it again."
    )
    for name in ("logo.png", "empty.md"):
        assert names(docs.add(folder / name).failed) == [name]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_fails_alone(docs, folder):
    write(folder, {os.fsdecode(b"caf\xe9.md"): "Tea."})
    report = docs.add(folder)
    assert len(report.added) == 2 and "Rename it" in next(iter(report.failed.values()))


def test_a_file_that_turned_bad_keeps_its_last_version_and_an_emptied_one_goes(docs, folder):
    docs.add(write(folder, {"c.pdf": pdf(page((11, 700, "Crows call.")))}))
    report = docs.add(write(folder, {"c.pdf": b"%PDF-", "a.md": ""}))
    assert "earlier is still searched" in report.failed[str(folder / "c.pdf")]
    assert [(passage.text, passage.page) for passage in docs.search("crows")] == [("Crows call.", 1)]
    assert names(report.removed) == ["a.md"] and not docs.search("otters")


def test_a_missing_or_unmounted_folder_keeps_its_documents(docs, folder):
    docs.add(folder)
    shutil.rmtree(folder)
    with pytest.raises(InvalidInput, match=r"no such file or folder.*docs remove"):
        docs.add(folder)
    folder.mkdir()
    assert "may not be mounted" in docs.add(folder).failed[str(folder)]
    assert len(docs.list()) == 2
    folder.rmdir()
    assert names(docs.remove(folder)) == ["a.md", "b.txt"]
    assert docs.list() == [] and docs.search("otters") == []


def test_hidden_files_and_links_to_folders_are_passed_over(docs, folder):
    write(folder, {".git/x.md": "No.", "._a.md": "No.", "~$a.docx": "No.", ".drafts/y.md": "Yaks graze."})
    (folder / "sub" / "loop").symlink_to(folder)
    docs.add(folder / ".drafts")
    report = docs.add(folder)
    assert (names(report.added), names(report.skipped), report.failed) == (["a.md", "b.txt"], ["loop"], {})
    assert texts(docs, "yaks") == ["Yaks graze."]


def test_a_folder_is_one_folder_by_any_name_and_no_other(docs, folder, tmp_path, monkeypatch):
    for other in ("handbook-old", "HANDBOOK/sub", "handboo_"):
        docs.add(write(tmp_path / other, {"z.md": "Zebras run."}))
    docs.add(folder)
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    for spelling in ("handbook/", "./handbook/sub/..", "link"):
        assert len(docs.add(spelling).unchanged) == 2
    assert len(docs.remove("handbook")) == 2 and len(docs.list()) == 3
    with pytest.raises(NotFound):
        docs.remove("handbook")


def test_additions_at_once_store_each_file_once(docs, folder, open_on_both):
    write(folder, {f"{n}.pdf": pdf(page((11, 700, f"Crow {n} calls."))) for n in range(2)})
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda each: each.add(folder), [docs, docs, open_on_both().docs]))
    assert not any(report.failed for report in reports)
    assert [document.passages for document in docs.list()] == [1] * 4


# With no guard on __main__, as users write them. It stops inside the third file's transaction.
STALLING_SCRIPT = """
import sys
from sqlalchemy import Engine, event
from keepwell import Assistant

inserts = []

@event.listens_for(Engine, "before_cursor_execute")
def stall(connection, cursor, statement, *_):
    if statement.startswith("INSERT INTO passages"):
        inserts.append(statement)
        if len(inserts) == 3:
            print("stalled", flush=True)
            sys.stdin.read()

Assistant(home=sys.argv[1], database=sys.argv[3] or None, embedder="none").docs.add(sys.argv[2])
"""


def test_a_kill_loses_only_the_file_in_hand(docs, tmp_path, home, database_url):
    def version(animal):
        return write(tmp_path / "many", {f"{n}.md": f"## A\n{animal} {n}\n## B\n{animal}" for n in range(5)})

    docs.add(version("otter"))
    script = write(tmp_path, {"script.py": STALLING_SCRIPT}) / "script.py"
    command = [sys.executable, script, home, version("badger"), database_url or ""]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "stalled\n"
        process.kill()
    assert [len(docs.search(animal, limit=20)) for animal in ("badger", "otter")] == [4, 6]
    report = docs.add(tmp_path / "many")
    assert (names(report.unchanged), names(report.changed)) == (["0.md", "1.md"], ["2.md", "3.md", "4.md"])
    assert [len(docs.search(animal, limit=20)) for animal in ("badger", "otter")] == [10, 0]


@pytest.mark.parametrize("path", ["", None, ["a.md"], "a\0.md", "x" * 300, "x/" * 1500])
def test_a_bad_path_gets_one_line(open_assistant, path):
    with pytest.raises(InvalidInput):
        open_assistant().docs.add(path)


def test_what_older_readers_stored_is_read_again(docs, folder, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("keepwell.documents.formats.VERSION", 0)
        docs.add(folder)
    assert names(docs.add(folder).changed) == names(docs.add(folder).unchanged) == ["a.md", "b.txt"]
