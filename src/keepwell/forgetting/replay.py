"""Repeats the deletion log's entries on a database that is older than they are, such as a restored backup."""

from collections.abc import Iterable

from sqlalchemy import select, union

from keepwell.forgetting.erasing import Eraser
from keepwell.forgetting.exposure import History
from keepwell.forgetting.forget import Forgetting
from keepwell.forgetting.plan import Cut, Plan, ThreadPlan
from keepwell.forgetting.planning import copies_of, facts_of
from keepwell.storage import schema
from keepwell.storage.deletions import Entry, ThreadEntry
from keepwell.storage.pseudonyms import pseudonym
from keepwell.storage.rows import MessageRow
from keepwell.threads import catalog


def replay(eraser: Eraser, entries: Iterable[Entry]) -> None:
    """`entries` are those that this database lacks, oldest first. It must have their key for pseudonyms.

    Entries about actions and tokens are left to the caller.
    """
    owners = [select(table.c.user_id) for table in schema.metadata.sorted_tables if "user_id" in table.c]
    with eraser.db.read() as connection:
        users = {pseudonym(connection, user): user for user in connection.scalars(union(*owners)).all()}
    for entry in entries:
        if (user_id := users.get(entry.pseudonym)) is None:
            continue
        if entry.kind == "erase":
            eraser.erase_user(user_id)
        elif entry.kind == "threads":
            with eraser.db.read() as connection:
                threads = catalog.owned_by(connection, user_id)
            eraser.delete_threads(user_id, [row for row in threads if row.key in entry.ids["threads"]])
        elif entry.kind == "forget":
            _forget_again(eraser.forgetting, user_id, entry)


def _forget_again(forgetting: Forgetting, user_id: str, entry: Entry) -> None:
    memories = forgetting.memories.rows(user_id)
    with forgetting.db.read() as connection:
        history = History.read(connection, user_id, memories)
    plan = Plan(depth=entry.ids["depth"])
    logged: dict[str, ThreadEntry] = entry.ids["threads"]
    for key, rows in history.messages.items():
        plan.threads[key] = _thread_plan(logged[key], rows) if key in logged else ThreadPlan(length=len(rows))
    gone = [row for row in memories if row.id in entry.ids["memories"]]
    plan.copies = copies_of([each for part in plan.threads.values() for each in part.cuts])
    # The log has no span for a tool's text. That is matched again, with the words that this database has.
    if any(part["elsewhere"] for part in logged.values()):
        plan.facts = facts_of([row for row in gone if row.id in entry.ids["stating"]]) or plan.copies
    forgetting.begin(user_id, plan, gone, history, entry.ids["stating"])
    forgetting.finish(user_id)


def _thread_plan(logged: ThreadEntry, rows: list[MessageRow]) -> ThreadPlan:
    cuts = []
    for position, start, end, length in logged["spans"]:
        if position < len(rows):
            text = rows[position].text
            # If it is not the text that the spans were counted in, all of it goes.
            first, last = (start, end) if len(text) == length else (0, len(text))
            cuts.append(Cut(position, first, text[first:last], "replayed"))
    return ThreadPlan(
        length=len(rows),
        cuts=cuts,
        stated_from=logged["stated_from"],
        exposed_from=logged["exposed_from"],
        kept_turns=logged["kept_turns"],
    )
