from pathlib import Path

PATH = "/v1/admin/documents"
BANDS = b"# Pay bands\n\nThe top salary band is seven."


def upload(client, name, data=BANDS, **fields):
    return client.post(PATH, files={"file": (name, data)}, data=fields)


def found(client, path="/v1/documents/search", **params):
    return [each["text"] for each in client.get(path, params={"q": "salary band", **params}).json()["items"]]


def test_an_upload_reaches_its_groups_on_every_replica_until_it_is_removed(console, database_url):
    (_, hana), (other, _) = (console(database=database_url) for _ in range(2))
    made = upload(hana, "pay.md", groups=["hr", "cn=pay,ou=staff"], url="https://wiki.example.com/pay")
    assert made.status_code == 201
    assert hana.get(PATH).json()["items"] == [made.json()]
    assert (made.json()["title"], made.json()["groups"]) == ("Pay bands", ["cn=pay,ou=staff", "hr"])
    member, outsider = other.client(groups=["hr"]), other.client("lena")
    assert "seven" in found(member)[0] and found(outsider) == []
    assert found(hana, f"{PATH}/search") == [] and found(hana, f"{PATH}/search", group="hr") == found(member)

    address = f"{PATH}/{made.json()['id']}"
    opened = hana.patch(address, json={"groups": []}).json()
    assert opened["url"] == "https://wiki.example.com/pay" and found(outsider) == found(member)
    assert hana.delete(address).status_code == 204
    assert found(member) == [] and hana.delete(address).status_code == 404


def test_a_replacement_stays_limited_and_a_bad_one_changes_nothing(console):
    server, hana = console()
    upload(hana, "pay.md", groups="hr", url="https://wiki.example.com/pay")
    second = upload(hana, "pay.md", BANDS.replace(b"seven", b"eight"), groups="").json()
    assert upload(hana, "pay.pdf", b"%PDF-1.7 cut sh", replaces=second["id"]).status_code == 422
    assert hana.get(PATH).json()["items"] == [second]
    third = upload(hana, "pay-2.txt", BANDS.replace(b"seven", b"nine"), replaces=second["id"]).json()
    assert hana.get(PATH).json()["items"] == [third]
    assert (third["groups"], third["url"]) == (["hr"], "https://wiki.example.com/pay")
    [text] = found(server.client(groups=["hr"]))
    assert "nine" in text and found(server.client()) == []


def test_names_and_ids_choose_no_path(console, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server, hana = console()
    Path("handbook").mkdir()
    Path("handbook/pay.md").write_bytes(BANDS)
    server.assistant.docs.add("handbook")
    for name in ("../up.md", f"{tmp_path}/up.md", "C:\\Users\\hana\\up.md"):
        assert upload(hana, name).json()["location"] == "up.md"
    assert list(tmp_path.rglob("up.md")) == []
    assert hana.delete(f"{PATH}/handbook").status_code == hana.delete(f"{PATH}/%2F").status_code == 404
    listed, searched = hana.get(PATH), hana.get(f"{PATH}/search", params={"q": "salary band"})
    assert [each["location"] for each in listed.json()["items"]] == ["pay.md", "up.md"]
    assert "seven" in searched.text and str(tmp_path) not in listed.text + searched.text


def test_a_bad_upload_names_its_cause(console):
    _, hana = console(server={"upload_mb": 1})
    for answer, status, cause in [
        (upload(hana, "big.md", b"a " * 2**20), 413, "1 MB"),
        (upload(hana, "setup.exe"), 422, "setup.exe"),
        (upload(hana, "empty.md", b""), 422, "no text"),
        (upload(hana, "pay.md", url="javascript:alert(1)"), 422, "https://"),
        (upload(hana, "pay.md", replaces="gone"), 404, "no such document"),
        (hana.post(PATH, json={}), 422, "file"),
    ]:
        assert answer.status_code == status and cause in answer.json()["detail"], answer.text
    assert hana.get(PATH).json()["items"] == []
