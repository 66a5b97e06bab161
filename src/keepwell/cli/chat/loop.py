"""The loop of `keepwell chat`: reads a line, and runs it as a slash command or sends it."""

import re
import sys
from collections.abc import Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory

from keepwell.cli.chat.approval import new_line_keys
from keepwell.cli.chat.session import Conversation
from keepwell.cli.common import plain, print_table
from keepwell.errors import InvalidInput, KeepwellError, NotFound, suggest
from keepwell.records import Message, Thread
from keepwell.text import decode

_COMMANDS = {
    "/new": "Start a new thread. `/new private` starts one that uses no long-term memory.",
    "/threads": "List your recent threads. `/threads 2` or `/threads ID` goes back to one.",
    "/memories": "List all that is remembered about you.",
    "/help": "Show this.",
    "/quit": "Leave. So does Ctrl-D.",
}
_KEYS = "Up recalls a line, Ctrl-R searches them, Alt-Enter starts a new line, and Ctrl-C stops a turn."
_THREADS_LISTED = 20
_RECAP = 4


def run_chat(conversation: Conversation, model: str) -> None:
    view = conversation.view
    if conversation.interactive:
        view.aside(f"Keepwell, as {conversation.user.id}, with {model}. /help lists commands; Ctrl-D leaves.")
        _resume(conversation)
    for line in _lines(conversation):
        if line in ("/quit", "/exit"):
            break
        try:
            _run(conversation, line)
        except KeyboardInterrupt:
            view.problem("Stopped. The thread is kept.")
        except KeepwellError as error:
            if not conversation.interactive:
                raise
            view.problem(f"Error: {error}")
    if conversation.thread:
        conversation.say_how_to_continue("chat")


def _lines(conversation: Conversation) -> Iterator[str]:
    if not conversation.interactive:
        yield from filter(None, (decode(line, "the message").strip() for line in sys.stdin.buffer))
        return
    last = ""
    while True:
        session: PromptSession[str] = PromptSession(
            [("bold", "private> " if conversation.private else "you> ")],
            history=InMemoryHistory(_history(conversation, unsent=last)),
            completer=WordCompleter(list(_COMMANDS), sentence=True, meta_dict=_COMMANDS),
            complete_while_typing=False,
            key_bindings=new_line_keys(),
        )
        conversation.view.say("")
        try:
            last = session.prompt().strip()
        except KeyboardInterrupt:
            conversation.view.aside("Ctrl-D leaves.")
            continue
        except EOFError:
            return
        if last:
            conversation.accepted = False
            yield last
            last = "" if conversation.accepted else last


def _history(conversation: Conversation, unsent: str) -> list[str]:
    """Read from the transcripts before each prompt and never stored, so a forgotten fact leaves it too."""
    threads = conversation.user.threads.list(limit=5)
    threads = [each for each in reversed(threads) if not each.private or each.id == conversation.thread]
    threads.sort(key=lambda each: each.id == conversation.thread)
    messages = [message for thread in threads for message in _latest(conversation, thread, 100)]
    lines = [plain(message.text) for message in messages if message.role == "user"]
    return [*lines, unsent] if unsent else lines


def _latest(conversation: Conversation, thread: Thread, count: int) -> list[Message]:
    return conversation.user.threads.messages(thread.id, offset=max(0, thread.length - count))


def _run(conversation: Conversation, line: str) -> None:
    found = re.fullmatch(r"(/[a-z?]*)(?: +(.*))?", line)
    if not found:
        conversation.send(line)
        return
    name, argument = found.groups("")
    if name == "/new" and argument in ("", "private"):
        conversation.thread = None
        conversation.private = bool(argument) or conversation.always_private
        conversation.view.aside("New private thread." if conversation.private else "New thread.")
    elif name == "/threads":
        _threads(conversation, argument)
    elif name == "/memories":
        memories = conversation.user.memory.list()
        rows = [(each.id, "yes" if each.pinned else "", each.key, each.text) for each in memories]
        print_table(("id", "pinned", "key", "text"), rows, "Nothing is remembered about you.")
    elif name in (*_COMMANDS, "/?", "/"):
        conversation.view.say("\n".join([*(f"{key:<11}{text}" for key, text in _COMMANDS.items()), _KEYS]))
    else:
        raise InvalidInput(f"There is no command {name}. {suggest(name, _COMMANDS)}")


def _threads(conversation: Conversation, choice: str) -> None:
    threads = conversation.user.threads.list(limit=_THREADS_LISTED)
    numbered = {str(number): thread for number, thread in enumerate(threads, 1)}
    if not choice:
        rows = [
            (number + "*" * (each.id == conversation.thread), each.id, each.updated_at, _title(each))
            for number, each in numbered.items()
        ]
        print_table(("#", "id", "updated", "title"), rows, "You have no threads yet.")
        return
    chosen = numbered.get(choice) or conversation.user.threads.get(choice)
    conversation.thread, conversation.private = chosen.id, chosen.private
    _resume(conversation)


def _title(thread: Thread) -> str:
    return f"(private) {thread.title}" if thread.private else thread.title


def _resume(conversation: Conversation) -> None:
    """Show where the thread stood, and ask about what still waits in it."""
    if conversation.thread is None:
        return
    try:
        thread = conversation.user.threads.get(conversation.thread)
    except NotFound:
        return
    conversation.private = conversation.private or thread.private
    for message in _latest(conversation, thread, _RECAP):
        if message.role == "user":
            conversation.view.aside(f"\nyou> {message.text}")
        else:
            conversation.view.markdown(message.text)
    conversation.settle(conversation.user.actions.list(status="pending", thread=thread.id))
