from datetime import UTC, date, datetime, timedelta

import pytest

from keepwell import Assistant, InvalidInput, NotFound


@pytest.fixture
def assistant(tmp_path):
    with Assistant(model="demo", home=tmp_path / "home", embedder="none") as assistant:
        yield assistant


def test_users_actions_and_usage_span_everyone(assistant):
    admin = assistant.admin
    assistant.user("ana").memory.save("I drink tea")
    sent = [assistant.user(name).send("Email lee@example.com that I am late") for name in ("sam", "kim")]
    first, second = (reply.pending[0] for reply in sent)

    assert admin.users() == ["ana", "kim", "sam"]
    assert admin.actions(status="pending") == [first, second]
    assert admin.actions(user="kim") == admin.actions(limit=1, offset=1) == [second]
    assert admin.action(first.id) == first
    assert list(admin.usage(datetime.now(UTC) - timedelta(days=1))) == ["kim", "sam"]
    assert admin.usage(date.max) == {}
    assistant.user("sam").erase()
    assert admin.users() == ["ana", "kim"]


def test_a_token_is_revoked_by_its_id_or_its_secret(assistant):
    admin = assistant.admin
    secret, first = admin.create_token("sam", groups="finance")
    _, second = admin.create_token("kim")
    assert admin.tokens("sam") == [first]
    assert first.groups == ["finance"]
    assert [admin.revoke_token(secret), admin.revoke_token(second.id)] == [first.id, second.id]
    assert admin.tokens() == []
    with pytest.raises(NotFound):
        admin.revoke_token(secret)


def test_a_backup_opens_as_a_home(assistant, tmp_path):
    assistant.user("sam").memory.save("I drink tea")
    file = assistant.admin.backup(str(tmp_path / "copy"))
    with Assistant(model="demo", home=file.parent, embedder="none") as restored:
        assert restored.admin.check_database() == str(file)
        assert restored.admin.check_embedder() is None
        assert restored.admin.stats()["memories"] == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda admin: admin.usage("monday"),
        lambda admin: admin.actions(user=""),
        lambda admin: admin.copy(""),
        lambda admin: admin.create_token("sam", expires_at=datetime.fromisoformat("2099-01-01")),
    ],
)
def test_bad_arguments_are_refused(assistant, call):
    with pytest.raises(InvalidInput):
        call(assistant.admin)
