import re


def test_every_route_refuses_a_visitor_a_user_and_a_service_token(console):
    server, hana = console(server={"requests_per_minute": 10_000})
    server.assistant.user("sam").memory.save("Likes jazz")
    paths = hana.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if "admin" in path for method in paths[path]]
    tagged = [path for path in paths for operation in paths[path].values() if "admin" in operation["tags"]]
    assert len(routes) == len(tagged) >= 14
    visitor, user = server.client(None), server.client("sam", groups=["hr", "HR-admins"])
    service = server.client(kind="service", name="bot", groups=["hr-admins"])
    for method, pattern in [*routes, ("get", "/metrics")]:
        path = re.sub(r"{\w+}", "sam", pattern)
        answers = [
            visitor.request(method, path),
            user.request(method, path),
            service.request(method, path),
            service.request(method, path, headers={"X-Keepwell-User": "hana"}),
        ]
        assert [answer.status_code for answer in answers] == [401, 403, 403, 403], pattern
        if method == "get":
            assert hana.get(path).status_code in (200, 404, 422), pattern
    for spelling in ("/v1/%61dmin/users", "/v1//admin/users", "//v1/admin/users", "/v1/Admin/users"):
        assert user.get(server.url + spelling).status_code == 404
    assert [memory.text for memory in server.assistant.user("sam").memory.list()] == ["Likes jazz"]


def test_with_no_admin_groups_nobody_is_an_administrator(serve):
    client = serve().client(groups=["admin", "admins"])
    assert client.get("/v1/admin/users").status_code == 403
    assert client.get("/v1/me").json()["admin"] is False
