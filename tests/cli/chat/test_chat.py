"""`keepwell chat` on a real pseudo-terminal. A process is slow to start, so each test does a lot."""

import os
import signal
import sys
from contextlib import ExitStack

import pexpect
import pytest

from keepwell.testing import call
from tests.support.providers import Provider, Say, Status

UP, CLEAR_LINE, CTRL_C = "\x1b[A", "\x15", "\x03"


class Terminal:
    def __init__(self, child):
        self.child = child

    def sees(self, *texts):
        for text in texts:
            self.child.expect_exact(text)

    def says(self, line, *then):
        self.presses(f"{line}\r", *then)

    def presses(self, keys, *then):
        # Bracketed paste is switched on once for each new prompt, never for a redrawn one.
        self.sees("\x1b[?2004h")
        self.child.send(keys)
        self.sees(*then)

    def exit_code(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def terminal(home, tmp_path):
    with ExitStack() as stack:

        def start(*args, **variables):
            own = {"KEEPWELL_HOME": str(home), "KEEPWELL_EMBEDDER": "none", "HOME": str(tmp_path)}
            environment = os.environ | own | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | variables
            command = ["-m", "keepwell", *args]
            child = pexpect.spawn(
                sys.executable,
                command,
                cwd=tmp_path,
                env=environment,
                encoding="utf-8",
                timeout=90,
                # A test run in the background would hand down an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            child.setwinsize(40, 200)
            child.logfile_read = sys.stdout  # Shown when a test fails.
            stack.callback(child.close, force=True)
            return Terminal(child)

        yield start


def test_memory_commands_and_history(terminal, tmp_path):
    chat = terminal("chat")
    chat.sees("not a language model")
    chat.says("I own a kayak.", "save_memory", "you own a kayak")
    chat.says("/new", "New thread.")
    chat.says("What do I own?", "recalled 1", "you own a kayak")
    chat.says("/memories", "TEXT", "I own a kayak")
    chat.says("/threads", "TITLE", "What do I own?", "I own a kayak")
    chat.says("/threads 2", "you own a kayak")
    chat.says("/memory", "Did you mean '/memories'?")
    chat.says("/help", "Ctrl-C stops a turn")
    chat.says("What is 6 * 7?", "= 42")
    chat.says(UP, "= 42")
    chat.says("Forget that I own a kayak.", "I have forgotten")
    chat.presses(UP, "[forgotten]")
    chat.child.send(CTRL_C)
    chat.says("/new private", "private>")
    chat.child.send("I am learning the oboe\r")
    chat.sees("Not saved")
    chat.presses("\x04", "--thread")
    assert chat.exit_code() == 0
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"kayak" in path.read_bytes()]


def test_edit_reject_and_leave_for_later(terminal, open_assistant):
    chat = terminal("chat", "--thread", "t")
    chat.says(
        "Email ana@example.com saying Meet at 3\ra", "dry run", "to: ana@example.com", "body: Meet at 3"
    )
    # Neither the "a" typed ahead nor a bare Enter decides anything.
    chat.says("")
    chat.says("e")
    chat.says(f"{CLEAR_LINE}not an address")
    chat.says("")
    chat.says("", "to: not an address")
    chat.says("a", "exactly one email address")
    chat.says("a", "exactly one email address")
    chat.says("e")
    chat.says(f"{CLEAR_LINE}bo@example.com")
    chat.says("\x7f4")
    chat.says("", "body: Meet at 4")
    chat.says("a", "nothing was sent")
    chat.says("Email ana@example.com saying Second", "body: Second")
    chat.presses(CTRL_C, "keepwell actions approve")
    chat.says("/threads t", "body: Second")
    chat.says("r")
    chat.says("Too soon", "You rejected")
    chat.says("/quit")
    assert chat.exit_code() == 0
    edited, rejected = open_assistant().user("me").actions.list()
    assert (edited.status, edited.args["to"], edited.args["body"]) == (
        "dry_run",
        "bo@example.com",
        "Meet at 4",
    )
    assert (rejected.status, rejected.reason) == ("rejected", "Too soon")


def test_ctrl_c_and_failures_keep_the_thread(terminal):
    endless = call("run_code", code="while True: pass")
    script = [Say("Half a thought", fault="stall"), endless, Status(400, "[red]No"), "**Still** here."]
    with Provider("anthropic", script) as server:
        chat = terminal("chat", **server.environment())
        chat.says("First", "Half a thought")
        chat.child.send(CTRL_C)
        chat.sees("Stopped.")
        chat.says("Second", "run_code")
        chat.child.send(CTRL_C)
        chat.sees("Stopped.")
        chat.says("Third", "Error:", "[red]No")
        chat.says("Are you there?", "\x1b[1mStill")
        chat.says("/quit")
        assert chat.exit_code() == 0
    assert server.rejected == []
    assert all(word in str(server.requests[-1]["messages"]) for word in ("First", "Second", "Third"))


def test_ask_prompts_on_a_terminal(terminal):
    ask = terminal("ask", "Email ana@example.com saying hello")
    ask.sees("body: hello")
    ask.says("y", "nothing was sent")
    assert ask.exit_code() == 0


def test_a_mention_is_forgotten_only_once_that_is_confirmed(terminal, open_assistant, home):
    with open_assistant() as assistant:
        assistant.user("me").threads.load([{"role": "user", "content": "I can't stand cilantro in soup."}])
    chat = terminal("chat")
    chat.says("Suggest a soup", "you said", "cilantro")
    chat.says("/mentions forget 1", "cilantro")
    chat.presses("n")
    chat.says("/mentions", "THREAD", "cilantro")
    assert b"cilantro" in b"".join(file.read_bytes() for file in home.glob("keepwell.db*"))
    chat.says("/mentions forget 1", "cilantro")
    chat.presses("y")
    chat.says("/mentions", "given none")
    assert b"cilantro" not in b"".join(file.read_bytes() for file in home.glob("keepwell.db*"))
