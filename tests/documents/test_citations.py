import pytest

from keepwell.documents.reports import citation
from keepwell.errors import InvalidInput, NotFound

LEAVE = b"# Leave\n\n## Sickness\n\nSick leave lasts ten days."


@pytest.fixture
def docs(open_on_both):
    return open_on_both().docs


def test_a_citation_gives_the_path_inside_the_folder_that_was_added(docs, tmp_path):
    file = tmp_path / "handbook/hr/leave.md"
    file.parent.mkdir(parents=True)
    file.write_bytes(LEAVE)
    docs.add(tmp_path / "handbook")
    file.write_bytes(LEAVE + b" Ask first.")
    docs.add(file)
    (passage,) = docs.search("sick leave")
    assert (passage.source, citation(passage)) == (str(file), "Leave > Sickness (hr/leave.md)")


def test_an_upload_is_cited_by_its_url_limited_replaced_and_removed(docs, tmp_path, monkeypatch):
    first = docs.upload("leave.md", b"Nothing yet.")
    document = docs.upload("leave.md", LEAVE, groups=["hr"], url="https://wiki.example/leave")
    assert docs.list() == [document] and document.id == first.id and document.uploaded
    # Its name is no path, so the working folder's groups are not its own.
    monkeypatch.chdir(tmp_path)
    docs.add(tmp_path, public=True)
    assert not docs.search("sick leave")
    assert citation(docs.search("sick leave", groups=["hr"])[0]).endswith("(https://wiki.example/leave)")
    docs.update(document.id, groups=[], url="")
    assert citation(docs.search("sick leave")[0]).endswith("(leave.md)")
    assert docs.remove(document.id) == ["upload:leave.md"]
    with pytest.raises(NotFound):
        docs.update(document.id, groups=[])


@pytest.mark.parametrize(
    ("name", "data", "url", "cause"),
    [
        ("a.exe", LEAVE, None, "kind of file"),
        ("a.md", b" ", None, "no text"),
        ("a.docx", LEAVE, None, "corrupt"),
        ("a.md", LEAVE, "javascript:alert(1)", "must begin with https"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(docs, name, data, url, cause):
    with pytest.raises(InvalidInput, match=cause):
        docs.upload(name, data, url=url)
    assert not docs.list()
