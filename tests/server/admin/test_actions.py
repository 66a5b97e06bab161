from keepwell import OutcomeUnknown
from keepwell.testing import call


def pay(amount: int) -> str:
    """Pay an invoice. Use it only when the user asks for a payment."""
    if amount == 2:
        raise OutcomeUnknown("The bank did not answer.")
    return "Paid."


def test_unknown_actions_come_first_and_the_audit_names_who_resolved_one(console, database_url):
    script = [step for amount in (1, 2, 3) for step in (call("pay", amount=amount), "Done.")]
    server, hana = console(
        [*script, call("pay", amount=4)], tools=[pay], dry_run=False, database=database_url
    )
    for user in map(server.assistant.user, ("ana", "sam", "ana")):
        user.approve(user.send("Pay").pending[0].id)
    [waiting] = server.assistant.user("lena").send("Pay").pending

    def listed(path, **params):
        return hana.get(f"/v1/admin/{path}", params=params).json()["items"]

    unknown, *rest = listed("actions")
    assert [each["args"]["amount"] for each in (unknown, *rest)] == [2, 4, 3, 1]
    assert (
        listed("actions", limit=2, offset=1) == rest[:2] and listed("actions", status="pending") == rest[:1]
    )
    assert hana.post(f"/v1/actions/{waiting.id}/approve").status_code == 404
    assert hana.post(f"/v1/admin/actions/{waiting.id}/resolve", json={"happened": True}).status_code == 409
    resolved = hana.post(f"/v1/admin/actions/{unknown['id']}/resolve", json={"happened": True}).json()
    assert (resolved["status"], resolved["resolved_by"]) == ("done", "hana")
    newest = listed("audit")[0]
    assert (newest["event"], newest["actor"], newest["subject"]) == ("resolved", "hana", "sam")
    assert {each["subject"] for each in listed("audit", user="lena")} == {"lena"}


def test_the_audit_records_tokens_exports_and_erasures(console):
    server, hana = console()
    admin = server.assistant.admin
    _, token = admin.create_token("sam")
    server.assistant.user("sam").memory.save("Likes jazz")
    for method, path in [("GET", "/export"), ("DELETE", "/tokens"), ("DELETE", "")]:
        hana.request(method, f"/v1/admin/users/sam{path}").raise_for_status()
    entries = admin.audit(user="sam")
    assert [(each.event, each.actor, each.target) for each in entries] == [
        ("token_created", None, token.id),
        ("exported", "hana", None),
        ("token_revoked", "hana", None),
        ("erased", "hana", None),
    ]
    admin.revoke_token(admin.create_service_token("bot")[0])
    assert [(each.event, each.service) for each in admin.audit()[-2:]] == [
        ("token_created", "bot"),
        ("token_revoked", "bot"),
    ]
