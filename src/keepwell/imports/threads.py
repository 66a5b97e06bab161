"""Imports conversations. A file is checked whole, then stored a thread at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select, update

from keepwell.api.admin import database_of
from keepwell.api.user import User
from keepwell.assistant import Assistant
from keepwell.errors import InvalidInput, TooLarge
from keepwell.imports import services
from keepwell.imports.files import Export
from keepwell.imports.json_stream import ITEM_LIMIT_MB
from keepwell.imports.services import Conversation
from keepwell.language.dates import possible_times
from keepwell.records import Thread
from keepwell.storage import deletions
from keepwell.storage.pseudonyms import fingerprint
from keepwell.storage.schema import messages, now, threads
from keepwell.text import checked_id
from keepwell.threads import catalog, transcript

Lines = list[dict[str, Any]]
_LISTS = ("threads", "conversations")
_TIME_NAMES = ("at", "timestamp", "created_at", "createdAt", "create_time")
DELETED = "conversations that you deleted here"
_HELD = "conversations that were already imported"


@dataclass
class ThreadReport:
    threads: list[Thread] = field(default_factory=list)
    messages: int = 0
    # How many were left out, by kind.
    skipped: Counter[str] = field(default_factory=Counter)


class ThreadImport:
    def __init__(self, assistant: Assistant, user: User, export: Export) -> None:
        self._db, self._user, self._export = database_of(assistant.admin), user, export
        self._upkeep = assistant._upkeep
        days = assistant.settings.threads.retention_days
        self._oldest_kept = now() - timedelta(days=days) if days else None
        self._began = now()  # A message with no date gets a later one than this.
        self._ids: set[str] = set()
        self._deleted: set[str] = set()
        self.report, self.total = ThreadReport(), 0
        owners, self.has_memories = set(), export.has_file("memories.json")
        for conversation, _ in self._checked():
            self.total += 1
            owners.add(conversation.owner)
            self.has_memories |= conversation.has_memories
        if len(owners - {None}) > 1:
            raise InvalidInput(f"{export.name} holds the chats of several users. Have each export their own.")

    def run(self, thread: str | None = None, restore_forgotten: bool = False) -> Iterator[int]:
        """Gives the number done after each conversation. With `thread`, the file's messages go there."""
        if thread is not None and self.total > 1:
            raise InvalidInput(f"{self._export.name} holds {self.total} conversations. Leave out --thread.")
        self._ids = {held.id for held in self._user.threads.list()}
        if not restore_forgotten:
            with self._db.read() as connection:
                self._deleted = deletions.deleted_threads(connection, self._user.id)
        for done, (conversation, lines) in enumerate(self._checked(), 1):
            if reason := self._store(conversation, lines, thread):
                self.report.skipped[reason] += 1
            else:
                self.report.skipped += conversation.skipped
            yield done

    def index(self, progress: Callable[[int, int], object]) -> None:
        """Make the messages ready for search and for mentions. If this is cut short, upkeep finishes it."""
        theirs = (messages.c.user_id == self._user.id, ~threads.c.private, messages.c.version.is_(None))

        def waiting() -> int:
            with self._db.read() as connection:
                return connection.execute(
                    select(func.count()).select_from(messages.join(threads)).where(*theirs)
                ).scalar_one()

        total = waiting()

        def before_each_batch() -> bool:
            progress(total - waiting(), total)
            return False

        self._upkeep.indexer.index_all(self._user.id, stopped=before_each_batch)

    def index_later(self) -> None:
        self._upkeep.wake(self._user.id)

    def _checked(self) -> Iterator[tuple[Conversation, Lines | None]]:
        """A fault in a file that a person wrote is theirs to fix. A service's damaged item has no lines."""
        for number, conversation in enumerate(_conversations(self._export), 1):
            try:
                if conversation.id is not None:
                    checked_id(conversation.id, "id")
                is_empty = not conversation.messages and (conversation.service or conversation.id)
                lines = (
                    []
                    if is_empty
                    else transcript.checked_lines(map(_regular, conversation.messages), self._user.timezone)
                )
            except InvalidInput as error:
                if not conversation.service:
                    where = f", conversation {number}" if number > 1 else ""
                    raise type(error)(f"Cannot import {self._export.name}{where}. {error}") from None
                yield conversation, None
            else:
                conversation.skipped["system, tool and empty messages"] += len(conversation.messages) - len(
                    lines
                )
                yield conversation, lines

    def _store(self, conversation: Conversation, lines: Lines | None, thread: str | None) -> str | None:
        """Gives the reason if nothing is stored."""
        if not lines:
            return "conversations that are damaged" if lines is None else "conversations with no messages"
        if thread is not None:
            self._user.threads.load(lines, thread, conversation.private)
            return self._count(thread, lines)
        if conversation.service and self._oldest_kept and lines[-1]["at"] < self._oldest_kept:
            return "conversations that are older than the retention period"
        name = conversation.id or self._name_for(lines)
        if self._deleted and name not in self._ids and self._fingerprint(name) in self._deleted:
            return DELETED
        if conversation.service:
            lines = self._append_unheld(name, lines)
        elif name in self._ids:
            lines = []
        else:
            self._ids.add(self._user.threads.load(lines, name, conversation.private).id)
        return self._count(name, lines) if lines else _HELD

    def _append_unheld(self, name: str, lines: Lines) -> Lines:
        """Unlike `threads.load`, it queues nothing for extraction: years of history would cost a fortune."""
        with self._db.write() as connection:
            row = catalog.lock_or_create(self._db, connection, self._user.id, name, False)
            if 0 < row.length < len(lines):  # A later export has more of it.
                is_last = (messages.c.thread_key == row.key) & (messages.c.position == row.length - 1)
                if connection.scalar(select(messages.c.at).where(is_last)) != lines[row.length - 1]["at"]:
                    return []  # It was continued here.
            dates = {} if row.length else {"created_at": lines[0]["at"]}
            lines = lines[row.length :]
            if lines:
                transcript.append(connection, row, row.length, lines)
                dated = update(threads).values(updated_at=lines[-1]["at"], **dates)
                connection.execute(dated.where(threads.c.key == row.key))
        return lines

    def _count(self, name: str, lines: Lines) -> str | None:
        self.report.threads.append(self._user.threads.get(name))
        self.report.messages += len(lines)
        return None

    def _name_for(self, lines: Lines) -> str:
        """A conversation with no id is known by its words, and by its start if the file gives that."""
        start = lines[0]["at"].timestamp() if lines[0]["at"] < self._began else None
        return self._fingerprint(ascii([start, *(line["text"] for line in lines)]))

    def _fingerprint(self, text: str) -> str:
        with self._db.read() as connection:
            return fingerprint(connection, self._user.id, text)


def _regular(message: Any) -> Any:
    """With its time as `at`, in ISO 8601. An empty reply becomes one of the messages that are passed over."""
    if not isinstance(message, dict):
        return message
    text = message.get("content", message.get("text"))
    if str(message.get("role")).lower() in ("assistant", "ai") and not (
        text.strip() if isinstance(text, str) else text
    ):
        return {"role": "system"}
    written = next((message[name] for name in _TIME_NAMES if message.get(name)), None)
    times = possible_times(str(written).strip()) if written else set()
    return message | {"at": times.pop() if len(times) == 1 else written}


def holds_conversations(export: Export) -> bool:
    first = export.first(_LISTS)
    is_ours = isinstance(first, dict) and ("messages" in first or {"role", "content"} <= first.keys())
    return is_ours or bool(services.reader_of(first))


def _conversations(export: Export) -> Iterator[Conversation]:
    """Messages that stand in no conversation make one."""
    loose, characters, count = Conversation(), 0, 0
    for count, (_, item) in enumerate(export.items(_LISTS), 1):  # noqa: B007
        if read := services.reader_of(item):
            try:
                yield read(item)
            except (AttributeError, KeyError, TypeError):
                yield Conversation([None], service="unknown")
        elif isinstance(item, dict) and isinstance(item.get("messages"), list):
            id = None if item.get("id") is None else str(item["id"])
            yield Conversation(item["messages"], id, private=item.get("private") is True)
        elif not (export.is_archive and services.is_claude_memory(item)):
            if not loose.messages and not (isinstance(item, dict) and "role" in item):
                raise InvalidInput(
                    f"Cannot import {export.name}. It is not a list of {{role, content}}, or an export of "
                    "conversations. If it holds memories, use: keepwell memory import",
                    public=f"{export.name} is not an export of conversations that Keepwell can read.",
                )
            loose.messages.append(item)
            if (characters := characters + len(str(item))) > ITEM_LIMIT_MB * 2**20:
                raise TooLarge(
                    f"{export.name} is over the limit of {ITEM_LIMIT_MB} MB for one conversation. Split it."
                )
    if loose.messages or not count:
        yield loose
