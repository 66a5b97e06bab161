"""The chat history. It keeps everything; only the checkpoint's window is ever summarised."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo
from typing import Any

from sqlalchemy import Connection, Delete, bindparam, delete, insert, select, update

from keepwell.errors import InvalidInput
from keepwell.records import Message, Passage, ToolCall
from keepwell.storage.edits import FORGOTTEN, WIPE, Edit, Scrub, scrub_arguments, scrub_json
from keepwell.storage.rows import MessageRow, ThreadRow, fetch, fetch_one, paged, select_rows
from keepwell.storage.schema import messages, now, sentences, threads
from keepwell.text import checked_id, checked_moment, checked_text

# What a model is shown in place of a message that a middleware or its provider refused.
REFUSED = "[This message was refused, and is left out.]"
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
# The kinds of part, in what a turn showed, that hold words of their own.
_PROSE = ("text", "notice")
ROWS = select_rows(MessageRow, messages, thread=threads.c.id).join_from(messages, threads)
# A range, unlike IS NOT NULL, makes both databases use the index.
_TO_EXTRACT = messages.c.extract_day > ""
_OF_A_THREAD = ROWS.where(messages.c.thread_key == bindparam("key")).order_by(messages.c.position)
_INSERT = insert(messages)
_GROW = update(threads).where(threads.c.key == bindparam("thread_key"))
_AT = (messages.c.thread_key == bindparam("key"), messages.c.position == bindparam("place"))
_DESCRIBE = update(messages).where(*_AT)


def append(connection: Connection, thread: ThreadRow, position: int, lines: list[dict[str, Any]]) -> None:
    """The caller has locked the thread, and `position` is its length. Indexing follows later."""
    owner = {"thread_key": thread.key, "user_id": thread.user_id, "at": now()}
    connection.execute(
        _INSERT, [{**owner, "position": at, **line} for at, line in enumerate(lines, position)]
    )
    connection.execute(
        _GROW, {"thread_key": thread.key, "length": position + len(lines), "updated_at": now()}
    )


def describe_turn(connection: Connection, key: str, position: int, details: dict[str, Any]) -> None:
    connection.execute(_DESCRIBE, {"key": key, "place": position, "details": details})


def set_guarded(connection: Connection, key: str, position: int, text: str | None) -> None:
    """What models may read of a message, if that is not its text. It is indexed again."""
    values = {"key": key, "place": position, "guarded": text, "version": None, "vector": None}
    connection.execute(_DESCRIBE, values)


def for_window(rows: Iterable[MessageRow], asking: int) -> list[tuple[int, str, str]]:
    """The position, role and text of each. They pass users' middleware again on their way to the model."""
    return [
        (row.position, row.role, REFUSED if was_refused(row) and row.position != asking else row.text)
        for row in rows
        if row.role == "user" or row.guarded != ""
    ]


def was_refused(row: MessageRow) -> bool:
    return bool(row.details and row.details.get("refused"))


def read(connection: Connection, key: str, start: int = 0, limit: int | None = None) -> list[MessageRow]:
    query = paged(_OF_A_THREAD, limit, start) if (start, limit) != (0, None) else _OF_A_THREAD
    return fetch(connection, MessageRow, query, {"key": key})


def with_request_id(connection: Connection, user_id: str, request_id: str) -> MessageRow | None:
    query = ROWS.where(messages.c.user_id == user_id, messages.c.request_id == request_id)
    return fetch_one(connection, MessageRow, query)


def awaiting_extraction(connection: Connection, user_id: str | None) -> list[MessageRow]:
    """Oldest first, less those whose turn is still running."""
    answered = (
        messages.c.details.is_not(None) | threads.c.lease_until.is_(None) | (threads.c.lease_until < now())
    )
    query = ROWS.where(_TO_EXTRACT, answered)
    if user_id is not None:
        query = query.where(messages.c.user_id == user_id)
    return sorted(fetch(connection, MessageRow, query), key=lambda row: row.number)


def still_awaits_extraction(connection: Connection, message: MessageRow) -> bool:
    unchanged = (messages.c.number == message.number, messages.c.text == message.text, _TO_EXTRACT)
    return connection.execute(select(messages.c.number).where(*unchanged)).first() is not None


def set_extracted(connection: Connection, message: MessageRow) -> None:
    connection.execute(update(messages).where(messages.c.number == message.number).values(extract_day=None))


def to_message(row: MessageRow) -> Message:
    details = row.details or {}
    return Message(
        role=row.role,
        text=row.text,
        at=row.at,
        position=row.position,
        name=row.name,
        tool_calls=[ToolCall(**call) for call in details.get("tool_calls", {}).values()],
        sources=[Passage(**passage) for passage in details.get("sources", [])],
        asides=[part[kind] for part in details.get("shown", []) for kind in _PROSE if kind in part],
    )


def checked_lines(conversation: Iterable[Mapping[str, Any]], zone: tzinfo) -> list[dict[str, Any]]:
    """An imported conversation as rows. System and tool messages are no part of what was said."""
    lines: list[dict[str, Any]] = []
    for number, given in enumerate(conversation, 1):
        try:
            if line := _checked_line(given, zone, lines[-1]["at"] if lines else now()):
                lines.append(line)
        except InvalidInput as error:
            raise type(error)(f"Message {number}: {error} Nothing was imported.") from None
    if not lines:
        raise InvalidInput("The conversation has no messages. Give a list of {role, content}.")
    return lines


def _checked_line(given: object, zone: tzinfo, previous_time: object) -> dict[str, Any] | None:
    if not isinstance(given, Mapping):
        raise InvalidInput("It must be an object with a role and content.")
    role = str(given.get("role")).strip().lower()
    content = given.get("content", given.get("text"))
    if role in ("system", "developer", "tool") or (not content and given.get("tool_calls")):
        return None
    if role not in _ROLES:
        raise InvalidInput("Its role must be user or assistant.")
    return {
        "role": _ROLES[role],
        "text": checked_text(content, "content"),
        "name": checked_id(given["name"], "name") if given.get("name") else None,
        "at": checked_moment(given.get("at") or previous_time, "'at'", zone),
    }


def edits(connection: Connection, key: str, scrub: Scrub) -> Iterator[Edit]:
    for row in read(connection, key):
        written = scrub.written_at(row.position)
        values: dict[str, Any] = {}
        is_derived = row.role == "assistant" and written is WIPE
        text = FORGOTTEN if is_derived else scrub.said_at(row.position, row.text)
        name = row.name and scrub(row.name)
        if (text, name) != (row.text, row.name):
            withheld = _still_withheld(row, text)
            values = {"text": text, "name": name, "withheld": withheld, "vector": None, "version": None}
            yield Edit([], drop_sentences(row))
        if row.guarded and (guarded := scrub(scrub.said_at(row.position, row.guarded))) != row.guarded:
            values["guarded"] = guarded
        places = ["messages"] if values else []
        if row.details:
            calls = row.details["tool_calls"]
            scrubbed = {name: _scrubbed_call(call, written) for name, call in calls.items()}
            places += ["tool_calls" for name in calls if calls[name] != scrubbed[name]]
            # Which passages were found tells what was searched for.
            cited = [] if written is WIPE else row.details["sources"]
            sources = [{**each, "text": scrub(each["text"])} for each in cited]
            shown = _scrubbed_shown(row.details, written)
            places += ["messages"] if shown and not places else []
            if shown or scrubbed != calls or sources != row.details["sources"]:
                values["details"] = {**row.details, **shown, "tool_calls": scrubbed, "sources": sources}
        if values:
            yield Edit(places, update(messages).where(messages.c.number == row.number).values(values))


def drop_sentences(row: MessageRow) -> Delete:
    """Their vectors tell what the message said. It is indexed again once it has no version."""
    return delete(sentences).where(sentences.c.message == row.number)


def _still_withheld(row: MessageRow, text: str) -> list[list[int]] | None:
    """The withheld spans in the message's new text. If only part of one is left, all of it is withheld."""
    pieces = [row.text[start:end] for start, end in row.withheld or ()]
    if not all(piece in text for piece in pieces):
        return [[0, len(text)]]
    return sorted([text.index(piece), text.index(piece) + len(piece)] for piece in pieces) or None


def _scrubbed_shown(details: dict[str, Any], scrub: Scrub) -> dict[str, Any]:
    """What changes of the words and the error that a turn showed."""

    def scrubbed(part: dict[str, Any]) -> dict[str, Any]:
        return part | {kind: scrub(part[kind]) for kind in (*_PROSE, "public") if kind in part}

    shown, error = details.get("shown"), details.get("error")
    new = {"shown": shown and [scrubbed(part) for part in shown], "error": error and scrubbed(error)}
    return {name: value for name, value in new.items() if value != details.get(name)}


def _scrubbed_call(call: dict[str, Any], scrub: Scrub) -> dict[str, Any]:
    return {**call, "args": scrub_arguments(call["args"], scrub), "result": scrub_json(call["result"], scrub)}
