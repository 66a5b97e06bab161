from keepwell.records import Person
from keepwell.storage import people

ZOE = "/v1/admin/users/idp%7Czo%C3%AB%2F1"


def test_a_person_is_found_exported_signed_out_and_erased(console, database_url):
    server, hana = console(["Noted."], database=database_url)
    person = Person(id="idp|zoë/1", name="Zoë Åberg", email="z.aberg@example.com", claims={"desk": "4F"})
    people.save(server.assistant._db, person)
    zoe, sam = server.client(person.id, name="laptop"), server.client()
    server.token(kind="service", name="bot")
    zoe.post("/v1/threads/t/messages", json={"text": "I own a zeppelin"})
    zoe.post("/v1/memories", json={"text": "Owns a zeppelin"})

    def find(query):
        return [each["id"] for each in hana.get("/v1/admin/users", params={"q": query}).json()["items"]]

    assert find("") == server.assistant.admin.users() == ["hana", person.id, "sam"]
    assert find("aberg ZOE") == find("z.aberg@") == find("idp|") == [person.id]
    assert find("%") == find("zeppelin") == []
    detail = hana.get(ZOE)
    assert detail.json()["held"] == {"threads": 1, "memories": 1, "actions": 0}
    assert [token["name"] for token in detail.json()["tokens"]] == [
        "laptop"
    ] and "zeppelin" not in detail.text
    exported = hana.get(f"{ZOE}/export").json()
    assert exported == zoe.get("/v1/me/export").json()
    assert exported["profile"]["claims"] == {"desk": "4F"}

    browser = server.client(None)
    browser.post("/v1/session", headers=zoe.headers)
    assert hana.delete(f"{ZOE}/tokens").json() == {"revoked": 2}
    assert [client.get("/v1/me").status_code for client in (zoe, browser, sam)] == [401, 401, 200]
    receipt = hana.delete(ZOE).json()
    assert (receipt["removed"]["memories"], receipt["removed"]["threads"]) == (1, 1)
    assert find("aberg") == [] and server.count("people") == 0
    for method, path in [
        ("GET", ZOE),
        ("GET", f"{ZOE}/export"),
        ("DELETE", ZOE),
        ("DELETE", f"{ZOE}/tokens"),
    ]:
        assert hana.request(method, path).status_code == 404
