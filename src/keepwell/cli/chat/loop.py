"""The loop of `keepwell chat`: reads a line, and runs it as a slash command or sends it."""

import re
import sys
from collections.abc import Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory

from keepwell.cli.chat import mentions
from keepwell.cli.chat.approval import new_line_keys
from keepwell.cli.chat.session import Session
from keepwell.cli.common import plain, say, table
from keepwell.errors import InvalidInput, KeepwellError, NotFound, suggest
from keepwell.records import Message, Thread
from keepwell.text import decode

_COMMANDS = {
    "/new": "Start a new thread. `/new private` starts one that uses no long-term memory.",
    "/threads": "List your recent threads. `/threads 2` or `/threads ID` goes back to one.",
    "/memories": "List all that is remembered about you.",
    "/mentions": "List what you said before that the last reply was given. Add `save 2` or `forget 2`.",
    "/help": "Show this.",
    "/quit": "Leave. So does Ctrl-D.",
}
_KEYS = "Up recalls a line, Ctrl-R searches them, Alt-Enter starts a new line, and Ctrl-C stops a turn."
_THREADS_LISTED = 20
_RECAP = 4


def run_chat(session: Session, model: str) -> None:
    view = session.view
    if session.interactive:
        view.aside(f"Keepwell, as {session.user.id}, with {model}. /help lists commands; Ctrl-D leaves.")
        _resume(session)
    for line in _lines(session):
        if line in ("/quit", "/exit"):
            break
        try:
            _run(session, line)
        except KeyboardInterrupt:
            view.problem("Stopped. The thread is kept.")
        except KeepwellError as error:
            if not session.interactive:
                raise
            view.problem(f"Error: {error}")
    if session.thread:
        session.say_how_to_continue("chat")


def _lines(session: Session) -> Iterator[str]:
    if not session.interactive:
        yield from filter(None, (decode(line, "the message").strip() for line in sys.stdin.buffer))
        return
    last = ""
    while True:
        reader: PromptSession[str] = PromptSession(
            [("bold", "private> " if session.private else "you> ")],
            history=InMemoryHistory(_history(session, unsent=last)),
            completer=WordCompleter(list(_COMMANDS), sentence=True, meta_dict=_COMMANDS),
            complete_while_typing=False,
            key_bindings=new_line_keys(),
        )
        session.view.say("")
        try:
            last = reader.prompt().strip()
        except KeyboardInterrupt:
            session.view.aside("Ctrl-D leaves.")
            continue
        except EOFError:
            return
        if last:
            session.accepted = False
            yield last
            last = "" if session.accepted else last


def _history(session: Session, unsent: str) -> list[str]:
    """Read from the transcripts before each prompt and never stored, so a forgotten fact leaves it too."""
    threads = session.user.threads.list(limit=5)
    threads = [each for each in reversed(threads) if not each.private or each.id == session.thread]
    threads.sort(key=lambda each: each.id == session.thread)
    messages = [message for thread in threads for message in _latest(session, thread, 100)]
    lines = [plain(message.text) for message in messages if message.role == "user"]
    return [*lines, unsent] if unsent else lines


def _latest(session: Session, thread: Thread, count: int) -> list[Message]:
    return session.user.threads.messages(thread.id, offset=max(0, thread.length - count))


def _run(session: Session, line: str) -> None:
    found = re.fullmatch(r"(/[a-z?]*)(?: +(.*))?", line)
    if not found:
        session.send(line)
        return
    name, argument = found.groups("")
    if name == "/new" and argument in ("", "private"):
        session.thread = None
        session.private = bool(argument) or session.always_private
        session.view.aside("New private thread." if session.private else "New thread.")
    elif name == "/threads":
        _threads(session, argument)
    elif name == "/memories":
        memories = session.user.memory.list()
        rows = [(each.id, "yes" if each.pinned else "", each.key, each.text) for each in memories]
        say(table(("id", "pinned", "key", "text"), rows, "Nothing is remembered about you."))
    elif name == "/mentions":
        mentions.run(session, argument)
    elif name in (*_COMMANDS, "/?", "/"):
        session.view.say("\n".join([*(f"{key:<11}{text}" for key, text in _COMMANDS.items()), _KEYS]))
    else:
        raise InvalidInput(f"There is no command {name}. {suggest(name, _COMMANDS)}")


def _threads(session: Session, choice: str) -> None:
    threads = session.user.threads.list(limit=_THREADS_LISTED)
    numbered = {str(number): thread for number, thread in enumerate(threads, 1)}
    if not choice:
        rows = [
            (number + "*" * (each.id == session.thread), each.id, each.updated_at, _title(each))
            for number, each in numbered.items()
        ]
        say(table(("#", "id", "updated", "title"), rows, "You have no threads yet."))
        return
    chosen = numbered.get(choice) or session.user.threads.get(choice)
    session.thread, session.private = chosen.id, chosen.private
    _resume(session)


def _title(thread: Thread) -> str:
    return f"(private) {thread.title}" if thread.private else thread.title


def _resume(session: Session) -> None:
    """Show where the thread stood, and ask about what still waits in it."""
    if session.thread is None:
        return
    try:
        thread = session.user.threads.get(session.thread)
    except NotFound:
        return
    session.private = session.private or thread.private
    for message in _latest(session, thread, _RECAP):
        if message.role == "user":
            session.view.aside(f"\nyou> {message.text}")
        else:
            session.view.markdown(message.text)
    session.settle(session.user.actions.list(status="pending", thread=thread.id))
