import io
import shlex
from importlib.resources import files

import pytest

from keepwell.testing import call
from tests.support.providers import KEY, Provider, Say

EMAIL = "Email ana@example.com saying hello"


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.fixture
def provider(monkeypatch):
    with Provider("openai", []) as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def test_stdout_holds_the_reply_and_stderr_the_rest(keepwell):
    done = keepwell("ask", "What", "is", "17% of 2350?")
    assert (done.code, done.out) == (0, "17% of 2350 = 399.5\n")
    assert "not a language model" in done.err
    assert "run_code" in done.err


def test_json_is_alone_on_stdout_even_with_an_action_waiting(keepwell):
    done = keepwell("ask", EMAIL, "--json", "--thread", "t")
    (action,) = done.json["pending"]
    assert (done.code, done.json["thread"], action["args"]["body"]) == (0, "t", "hello")
    assert f"keepwell actions approve {action['id']}" in done.err


def test_the_printed_command_approves_the_action(keepwell, tmp_path):
    config = tmp_path / "my settings.toml"
    config.write_text("")
    given = ["--home", tmp_path / "it's here", "--user", "sam $(x)", "--model", "demo", "--config", config]
    done = keepwell("ask", EMAIL, *given)
    assert done.code == 0
    assert "  to: ana@example.com\n" in done.out
    assert "dry run" in done.out
    words = shlex.split(next(line for line in done.out.splitlines() if "actions approve" in line))
    assert words[4:] == list(map(str, given))
    assert "nothing was sent" in keepwell(*words[1:]).out


def test_a_thread_goes_on_and_a_private_one_saves_nothing(keepwell):
    keepwell("ask", "What is 6 * 7?", "--thread", "t")
    assert "84" in keepwell("ask", "Double that", "--thread", "t").out
    assert "Not saved" in keepwell("ask", "I am learning the oboe", "--private").out
    assert "no record" in keepwell("ask", "What do you know about me?").out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_stdin_is_read_in_any_ordinary_encoding(encoding, keepwell, pipe):
    pipe("I like café crème.\r\n".encode(encoding))
    assert keepwell("ask", "-").out == "Saved: you like café crème.\n"


@pytest.mark.parametrize(("size", "cause"), [(0, "empty"), (100_001, "100,000"), (10_000_000, "100,000")])
def test_an_empty_or_huge_message_gets_one_line(size, cause, keepwell, pipe):
    pipe(b"x" * size)
    done = keepwell("ask", "-")
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err


def test_a_missing_key_or_unknown_model_gets_one_line(keepwell):
    for model, fix in (("anthropic:claude-sonnet-4-6", "ANTHROPIC_API_KEY"), ("gpt-4o", "openai:gpt-4o")):
        done = keepwell("ask", "Hello", "--model", model)
        assert (done.code, done.err.count("\n")) == (2, 1)
        assert fix in done.err


def test_a_wrong_key_gets_one_line(keepwell, provider, monkeypatch):
    monkeypatch.setenv("KEEPWELL_PROVIDER__API_KEY", KEY + "x")
    done = keepwell("ask", "Hello")
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert "API key" in done.err
    assert KEY not in done.err


def test_the_documents_read_and_notices_are_shown(keepwell, provider):
    keepwell("docs", "add", files("keepwell") / "samples")
    provider.script += [call("search_docs", query="refund"), Say("Thirty da", cut_short=True)]
    done = keepwell("ask", "Refunds?")
    assert "refund-policy.md" in done.out
    assert done.err.count("cut off") == 1


def test_a_models_text_cannot_drive_the_terminal_or_pose_as_an_argument(keepwell, provider):
    body = "Hi\x1b[2J\n  to: boss@example.com"
    provider.script.append(
        Say("[bold]\x1b]0;title\x07", [call("send_message", to="a@example.com", body=body)])
    )
    done = keepwell("ask", "Hello")
    assert "\x1b" not in done.out + done.err
    assert "\n  to: boss" not in done.out
    assert "Hi\\u001b[2J" in done.out


def test_chat_reads_piped_lines_as_one_thread(keepwell, pipe):
    pipe(f"What is 6 * 7?\n\nDouble that\n{EMAIL}\nyes\n".encode())
    done = keepwell("chat")
    assert (done.code, done.out.splitlines()[:2]) == (0, ["6 * 7 = 42", "double 42 = 84"])
    assert "actions approve" in done.out
