import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from keepwell.evals import load_cases
from keepwell.records import Usage
from keepwell.storage import usage
from keepwell.testing import call

LEAVE = b"# Leave\n\nAnnual leave is 25 days a year."


def say(client, text, thread="t"):
    return client.post(f"/v1/threads/{thread}/messages", json={"text": text}).raise_for_status()


def test_feedback_shares_one_exchange_and_becomes_a_case(console, database_url, tmp_path):
    script = ["Noted.", call("search_docs", query="annual leave"), "You have **20** days [1].", "Bye."]
    server, hana = console(script, database=database_url)
    server.assistant.docs.upload("leave.md", LEAVE)
    sam = server.client()
    for text in ("I own a zeppelin", "How much annual leave: days?", "My ferret says hello"):
        say(sam, text)
    address = "/v1/threads/t/messages/3/feedback"
    assert sam.put("/v1/threads/t/messages/2/feedback", json={"rating": "up"}).status_code == 404
    assert server.client("lena").put(address, json={"rating": "up"}).status_code == 404
    sam.put(address, json={"rating": "down", "comment": "It is 25.\n# really"}).raise_for_status()

    listed = hana.get("/v1/admin/feedback")
    [shared] = listed.json()["items"]
    assert (shared["question"], shared["reply"]) == ("How much annual leave: days?", script[2])
    assert hana.get("/v1/admin/feedback", params={"rating": "up"}).json()["items"] == []
    download = hana.get(f"/v1/admin/feedback/{shared['id']}/case")
    assert "attachment" in download.headers["content-disposition"]
    assert not any(word in listed.text + download.text for word in ("zeppelin", "ferret"))
    (tmp_path / "case.yaml").write_bytes(download.content)
    [case] = load_cases(tmp_path / "case.yaml")
    assert case.steps[0].say == shared["question"] and "It is 25." in case.steps[0].expect.judge[0]
    assert "25 days" in case.given.documents[0].text
    assert "It is 25." in json.dumps(sam.get("/v1/me/export").json())

    sam.delete(address)
    assert hana.get(f"/v1/admin/feedback/{shared['id']}/case").status_code == 404
    sam.put(address, json={"rating": "up"})
    sam.delete("/v1/threads/t")
    assert hana.get("/v1/admin/feedback").json()["items"] == []


def test_questions_that_the_documents_did_not_cover_are_counted_once(console, database_url):
    missed, hit = call("search_docs", query="zeppelin parking"), call("search_docs", query="annual leave")
    script = [
        missed,
        hit,
        "25 days.",
        missed,
        call("search_docs", query="airships"),
        "I don't know.",
        "Hello.",
    ]
    server, hana = console(script, database=database_url)
    server.assistant.docs.upload("leave.md", LEAVE)
    for text in ("Leave?", "Where do I park?", "Hi"):
        say(server.client(), text)
    days = hana.get("/v1/admin/coverage", params={"days": 3}).json()["items"]
    assert len(days) == 3
    assert [sum(day[count] for day in days) for count in ("searched", "uncovered")] == [2, 1]


def test_cost_is_by_day_user_and_model_at_the_settings_prices(console, database_url, monkeypatch):
    prices = {"big": {"input": 3, "output": 15, "cached_input": 0.3}, "small": {"input": 1, "output": 2}}
    server, hana = console(database=database_url, prices=prices, currency="EUR")
    db, today = server.assistant._db, usage.today()
    spent = Usage(input_tokens=1_000_000, cached_tokens=600_000, output_tokens=100_000, model_calls=4)
    for day, user, model in [
        (today, "sam", "big"),
        (today, "sam", "small"),
        (today, "lena", "local"),
        ("2001-01-01", "ana", "big"),
    ]:
        monkeypatch.setattr(usage, "today", lambda day=day: day)
        with db.write() as connection:
            usage.add(db, connection, user, spent, model)
    report = hana.get("/v1/admin/usage", params={"days": 7}).json()
    costs = {by: {row["key"]: row["cost"] for row in report[by]} for by in ("days", "users", "models")}
    big, small = 0.4 * 3 + 0.6 * 0.3 + 0.1 * 15, 1 + 0.1 * 2
    assert costs["models"] == pytest.approx({"big": big, "small": small, "local": None})
    assert costs["users"] == pytest.approx({"sam": big + small, "lena": None})
    assert len(costs["days"]) == 7 and costs["days"][today] == pytest.approx(sum(costs["days"].values()))
    assert (report["total"]["cost"], report["total"]["cached_tokens"]) == (
        pytest.approx(big + small),
        1_800_000,
    )
    assert (report["currency"], report["unpriced"]) == ("EUR", ["local"])


def test_metrics_count_the_work_and_name_nobody(console):
    script = [call("search_docs", query="leave"), call("zeppelin_tool"), "I don't know."]
    server, hana = console(script, server={"metrics_groups": ["monitoring"]})
    say(server.client("zeppelin@example.com"), "Leave?", thread="zeppelin")
    hana.get("/zeppelin")
    scraped = server.client(kind="service", name="prometheus", groups=["monitoring"]).get("/metrics").text
    assert "zeppelin" not in scraped and "hana" not in hana.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(scraped) for sample in family.samples]
    values = {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}
    assert all(name.startswith("keepwell_") for name, *_ in values)
    assert values["keepwell_turns_total", "answered"] == 1
    assert values["keepwell_requests_total", "/v1/threads/{id}/messages", "200", "POST"] == 1
    assert values["keepwell_tool_calls_total", "done", "search_docs"] == 1
