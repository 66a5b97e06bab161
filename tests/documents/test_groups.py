import shutil

import pytest

from keepwell import InvalidInput
from tests.support.documents import write


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "handbook", {"open.md": "Payday is Friday.", "hr/pay.md": "Salary bands."})


@pytest.fixture
def docs(open_on_both, folder):
    docs = open_on_both().docs
    docs.add(folder / "hr", groups=["hr"])
    return docs


def readers(docs, query="salary"):
    return [groups for groups in ([], ["staff"], ["hr"]) if docs.search(query, groups=groups)]


def test_only_members_find_a_limited_document(docs):
    assert readers(docs) == [["hr"]]
    assert docs.search("salary", groups=["staff", "hr"]) and not docs.search("salary", groups=["HR", "h"])


def test_groups_are_filtered_before_ranking(docs, folder):
    write(folder, {"hr/all.md": "".join(f"## Payday {n}\nPayday, payday.\n" for n in range(80))})
    docs.add(folder)
    assert [passage.text for passage in docs.search("payday", limit=1)] == ["Payday is Friday."]


def test_adding_again_without_groups_publishes_nothing(docs, folder):
    write(folder, {"hr/pay.md": "Salary steps.", "hr/new/bonus.md": "Salary bonus."})
    (folder / "shortcut.md").symlink_to(folder / "hr/pay.md")
    for path in (folder / "hr/pay.md", folder / "hr", folder):
        docs.add(path)
        assert readers(docs) == [["hr"]]
    docs.remove(folder)
    docs.add(folder)
    assert readers(docs) == [["hr"]] and len(readers(docs, "payday")) == 3


def test_the_nearest_groups_hold(docs, folder):
    docs.add(folder, groups=["staff"])
    assert (readers(docs), readers(docs, "payday")) == ([["hr"]], [["staff"]])
    docs.add(folder, public=True)
    assert readers(docs) == [["hr"]] and len(readers(docs, "payday")) == 3


def test_a_renamed_folder_stays_limited_with_what_was_edited_or_added_in_it(docs, folder):
    shutil.move(folder / "hr", folder / "people")
    write(folder, {"people/a-new.md": "Salary bonus."})
    assert "limited to hr" in next(iter(docs.add(folder).warnings.values()))
    assert readers(docs) == [["hr"]]


def test_new_groups_hold_at_once_for_other_processes_even_if_the_file_is_bad(docs, folder, open_on_both):
    other = open_on_both().docs
    assert readers(other) == [["hr"]]
    assert docs.add(folder / "hr", public=True).changed == [str(folder / "hr/pay.md")]
    assert len(readers(other)) == 3
    assert docs.add(write(folder / "hr", {"pay.md": b"%PDF-"}), groups=["staff"]).failed
    assert readers(other) == [["staff"]]


@pytest.mark.parametrize("options", [{"groups": "hr"}, {"groups": [""]}, {"groups": ["hr"], "public": True}])
def test_unclear_groups_are_refused(open_assistant, folder, options):
    with pytest.raises(InvalidInput):
        open_assistant().docs.add(folder, **options)
