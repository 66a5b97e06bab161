from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.context import current_action
from keepwell.errors import ConfigError, InvalidInput, OutcomeUnknown, ToolError
from keepwell.settings import SmtpSettings
from keepwell.testing import ScriptedModel, call
from keepwell.tools.builtin.mail import send_message_tool
from keepwell.tools.validation import validate_args
from tests.support.mail import MailServer
from tests.support.postgres import free_port

NOTE = {"to": "ana@example.com", "body": "Meet at 3"}
OFFLINE = {"host": "127.0.0.1", "sender": "desk@example.com"}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(MailServer(tmp_path, **options))


def send(settings, **args):
    tool = send_message_tool(SmtpSettings(**settings))
    token = current_action.set("action-1")
    try:
        return tool.invoke(validate_args(tool, NOTE | args))
    finally:
        current_action.reset(token)


@pytest.mark.parametrize("security", ["none", "starttls", "tls"])
def test_a_message_arrives_after_a_login(start, security):
    server = start(security=security, login=("desk", "open sesame"))
    result = send(server.settings, subject="Réunion à 3 h ☕", body="Grüße,\n.\n.会议\n")
    [message] = server.messages
    assert message["Subject"] == "Réunion à 3 h ☕"
    assert message.get_content().splitlines() == ["Grüße,", ".", ".会议"]
    assert message["Message-ID"] == "<action-1@example.com>"
    assert message["From"] == "Help desk <desk@example.com>"
    assert server.envelopes[0].rcpt_tos == ["ana@example.com"]
    assert server.envelopes[0].content.isascii()
    assert "<action-1@example.com>" in result


def test_any_subject_and_body_arrive_as_approved_and_add_no_header(start):
    server = start()
    pieces = ["=?utf-8?q?a=0D=0ABcc:_x@example.org?=", "Bcc: x", " ", "é", "long" * 20, "=", ".", "word"]
    line = st.lists(st.sampled_from(pieces), min_size=1, max_size=3).map("".join).filter(str.strip)

    @given(subject=line, body=st.lists(line, min_size=1, max_size=4))
    def check(subject, body):
        send(server.settings, subject=subject, body="\n".join(body))
        message = server.messages[-1]
        assert message["Subject"] == subject.strip()
        assert message.get_content().splitlines() == body
        assert "Bcc" not in message

    check()


@pytest.mark.parametrize("field", ["to", "subject"])
@pytest.mark.parametrize("gap", ["\n", "\r", "\r\n", "\x0b", "\x85", "\u2028"])
def test_a_line_break_is_refused_before_anyone_is_asked(field, gap):
    with pytest.raises(InvalidInput, match=f"{field}: it must be one line"):
        validate_args(send_message_tool(None), NOTE | {field: f"ana@example.com{gap}Bcc: eve@example.org"})


@pytest.mark.parametrize(
    "to",
    [
        "ana",
        "",
        "ana@example.com, eve@example.org",
        "eve@example.org",
        "eve@mail.example.com",
        "eve@example.com.example.org",
        "eve@еxample.com",
        '"ana@example.com" <eve@example.org>',
        "eve%example.org@example.com",
        "example.org!eve@example.com",
    ],
)
def test_only_one_address_at_an_allowed_domain_passes(to):
    tool = send_message_tool(SmtpSettings(**OFFLINE, allowed_domains=["@Example.com"]))
    assert validate_args(tool, NOTE | {"to": "Ana <ana@EXAMPLE.com>"}) == NOTE
    with pytest.raises(InvalidInput, match="send_message: to: "):
        validate_args(tool, NOTE | {"to": to})


def test_an_international_domain_is_shown_and_sent_in_ascii(start):
    server = start()
    send(server.settings | {"allowed_domains": ["bücher.example.com"]}, to="ana@Bücher.example.com")
    assert server.envelopes[0].rcpt_tos == ["ana@xn--bcher-kva.example.com"]


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA"])
@pytest.mark.parametrize(("reply", "advice"), [("550 No", "will not help"), ("451 Busy", "may work later")])
def test_a_refusal_is_a_failure(start, command, reply, advice):
    server = start()
    server.replies[command] = reply
    with pytest.raises(ToolError, match=f"Nothing was sent.*{reply}.*{advice}"):
        send(server.settings)
    assert not server.messages


def test_a_connection_lost_after_the_data_is_unknown(start):
    server = start(security="starttls")
    server.on["DATA"] = lambda connection: connection.abort()
    with pytest.raises(OutcomeUnknown, match=r"<action-1@example\.com>"):
        send(server.settings)
    assert len(server.messages) == 1


def test_a_garbled_answer_to_the_data_is_unknown(start):
    server = start()
    server.replies["DATA"] = "what?"
    with pytest.raises(OutcomeUnknown):
        send(server.settings)


def test_a_connection_lost_after_acceptance_is_still_sent(start):
    server = start()
    server.on["QUIT"] = lambda connection: connection.abort()
    assert send(server.settings).startswith("Sent to ana@example.com")


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ({"security": "starttls"}, {"ca_file": None}, "not trusted"),
        ({"security": "tls"}, {"ca_file": None}, "not trusted"),
        ({"security": "starttls", "certified": "mail.example.com"}, {}, "not trusted"),
        ({"security": "none"}, {"security": "starttls"}, "STARTTLS"),
        ({"security": "none"}, {"security": "tls"}, "smtp.security"),
        ({"security": "starttls", "login": ("desk", "right")}, {"password": "hunter2"}, "refused the login"),
    ],
)
def test_nothing_goes_over_a_connection_that_is_not_as_set(start, options, change, cause):
    server = start(**options)
    with pytest.raises(ToolError, match=f"Nothing was sent.*{cause}") as caught:
        send(server.settings | change)
    assert not server.messages
    assert "hunter2" not in str(caught.value)


def test_a_server_that_is_down_is_a_failure():
    with pytest.raises(ToolError, match=r"Nothing was sent.*smtp\.host"):
        send(OFFLINE | {"port": free_port()})


def test_without_settings_the_error_names_the_fix():
    with pytest.raises(ToolError, match=r"\[smtp\]"):
        send_message_tool(None).invoke(NOTE)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"sender": "desk"}, "smtp.sender"),
        ({"sender": "desk@example.com\nBcc: eve@example.org"}, "smtp.sender"),
        ({"username": "desk"}, "smtp.password"),
        ({"username": "desk", "password": "pässword"}, "ASCII"),
        (
            {"username": "desk", "password": "x", "security": "none", "host": "mail.example.com"},
            "unencrypted",
        ),
        ({"ca_file": "missing.pem"}, "smtp.ca_file"),
        ({"allowed_domains": ["*.example.com"]}, "smtp.allowed_domains"),
    ],
)
def test_wrong_settings_are_named_at_start_up(change, named):
    with pytest.raises(ConfigError, match=named):
        send_message_tool(SmtpSettings(**OFFLINE | change))


def test_in_a_turn_a_bad_call_asks_nobody_and_each_ending_reaches_the_ledger(start, open_assistant):
    server = start()
    bad = call("send_message", **NOTE, subject="Hi\nBcc: eve@example.org")
    model = ScriptedModel([bad, *(call("send_message", **NOTE, subject=n) for n in "123"), "Noted."])
    sam = open_assistant(model=model, smtp=server.settings, dry_run=False).user("sam")
    reply = sam.send("Tell Ana")
    assert "subject: it must be one line" in reply.tool_calls[0].result

    reply = sam.approve(reply.pending[0].id)
    server.replies["RCPT"] = "550 No such person"
    reply = sam.approve(reply.pending[0].id)
    server.replies, server.on["DATA"] = {}, lambda connection: connection.abort()
    sam.approve(reply.pending[0].id)

    done, _, unknown = actions = sam.actions.list()
    assert [action.status for action in actions] == ["done", "failed", "unknown"]
    sent = [message["Message-ID"] for message in server.messages]
    assert sent == [f"<{action.id}@example.com>" for action in (done, unknown)]
