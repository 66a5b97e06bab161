from keepwell.testing import call


def service(server, user=None, **options):
    client = server.client(kind="service", name="chat-bot", **options)
    client.headers.update({"X-Keepwell-User": user} if user else {})
    return client


def test_it_chats_and_confirms_for_the_user_that_it_names(serve, booking, booked):
    server = serve([call("book_room", room="12"), "Booked."], **booking)
    for_zoe, for_lena = service(server, "zo%C3%AB", groups=["hr"]), service(server, "lena")
    account = for_zoe.get("/v1/me").json()
    assert (account["user"], account["groups"]) == ("zoë", ["hr"])
    [action] = for_zoe.post("/v1/threads/t/messages", json={"text": "Book room 12"}).json()["pending"]
    assert for_lena.post(f"/v1/actions/{action['id']}/approve").status_code == 404
    assert for_zoe.post(f"/v1/actions/{action['id']}/approve").json()["text"] == "Booked."
    assert booked == [("12", 1)] and server.assistant.admin.users() == ["zoë"]


def test_it_never_exports_erases_or_gets_a_cookie(serve):
    server = serve()
    server.assistant.user("sam").memory.save("Likes jazz")
    bot = service(server, "sam")
    for method, path in [
        ("GET", "/v1/me/export"),
        ("GET", "/v1/memories/export"),
        ("DELETE", "/v1/me"),
        ("POST", "/v1/session"),
    ]:
        refused = bot.request(method, path)
        assert refused.status_code == 403 and "set-cookie" not in refused.headers
    assert len(server.assistant.user("sam").memory.list()) == 1


def test_it_must_name_exactly_one_user(serve):
    bot = service(serve())
    assert bot.get("/v1/models").status_code == 200
    for headers, code in [
        ([], "user_required"),
        ([("X-Keepwell-User", "")], "user_required"),
        ([("X-Keepwell-User", "a%00b")], "invalid_input"),
        ([("X-Keepwell-User", "zo%EB")], "invalid_input"),
        ([("X-Keepwell-User", "{{USER_EMAIL}}")], "user_required"),
        ([("X-Keepwell-User", "sam"), ("X-Keepwell-User", "lena")], "wrong_user"),
    ]:
        assert bot.get("/v1/threads", headers=headers).json()["code"] == code


def test_it_never_decides_as_an_approver_and_the_audit_names_it(serve, booking, booked):
    rule = {"tool": "book_room", "approvers": ["group:finance", "user:lena"]}
    server = serve([call("book_room", room="12"), *["Noted."] * 2], approvals=[rule], **booking)
    for_sam, for_lena = service(server, "sam"), service(server, "lena", groups=["finance"])
    [action] = for_sam.post("/v1/threads/t/messages", json={"text": "Book room 12"}).json()["pending"]
    address = f"/v1/actions/{action['id']}"
    for_sam.post(f"{address}/approve").raise_for_status()
    [submitted] = server.assistant.admin.audit(event="submitted")
    assert (submitted.actor, submitted.service) == ("sam", "chat-bot")
    assert [for_lena.post(f"{address}/{verb}").status_code for verb in ("approve", "reject")] == [404, 404]
    assert booked == []
    server.client("lena").post(f"{address}/approve").raise_for_status()
    assert booked == [("12", 1)]
