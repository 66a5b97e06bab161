"""Lists a plan for the person who decides, and takes out of it what they keep."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection

from keepwell.approvals import ledger
from keepwell.errors import InvalidInput
from keepwell.forgetting import places
from keepwell.forgetting.choosing import ThreadScrub
from keepwell.forgetting.plan import NO_THREAD, ThreadPlan
from keepwell.forgetting.planning import Draft, copies_of
from keepwell.records import Removal
from keepwell.storage.edits import FORGOTTEN, Edit, scrub_arguments
from keepwell.storage.rows import MessageRow, fetch, select_rows
from keepwell.storage.schema import actions
from keepwell.storage.searchable import memory_text

_MEMORY_TOOLS = ("save_memory", "forget_memory")


class _Action(NamedTuple):
    id: str
    thread_key: str
    position: int
    tool: str
    args: dict[str, Any]
    status: str


@dataclass
class Preview:
    """A dry run of the plan over every place. It also adds what it finds there to the plan."""

    draft: Draft
    user_id: str
    items: list[Removal] = field(default_factory=list)
    removed: Counter[str] = field(default_factory=Counter)
    # The actions that have already carried the fact out of Keepwell.
    sent: list[str] = field(default_factory=list)
    # By an item's id: the key of its thread, and the sentences that stay if it is kept.
    _spares: dict[str, tuple[str, list[str]]] = field(default_factory=dict)

    def run(self, connection: Connection) -> None:
        self.items, self.removed, self.sent = [], Counter(), []
        draft, history = self.draft, self.draft.history
        for row in history.memories:
            if rule := draft.memories.get(row.id):
                self.removed["history" if row.replaced_at else "memories"] += 1
                self.items.append(
                    Removal(id=row.id, kind="memory", text=memory_text(row.text, row.key), rule=rule)
                )
        if draft.plan.depth == "memory":
            return
        query = select_rows(_Action, actions).where(actions.c.user_id == self.user_id)
        by_thread: dict[str, list[_Action]] = {}
        for action in fetch(connection, _Action, query.order_by(actions.c.created_at)):
            key = action.thread_key if action.thread_key in history.threads else NO_THREAD
            by_thread.setdefault(key, []).append(action)
        for key in (*history.threads, NO_THREAD):
            self._run_in(connection, key, by_thread.get(key, []))

    def _run_in(self, connection: Connection, key: str, proposed: list[_Action]) -> None:
        plan, rows = self.draft.plan, self.draft.history.messages.get(key, [])
        part = plan.threads.setdefault(key, ThreadPlan())
        work = ThreadScrub(plan, self.draft.matcher, key, rows)
        edits = self._edits(connection, key, work)
        if work.taken and part.stated_from is None and part.exposed_from is None and key != NO_THREAD:
            # It is in the thread's state, and nothing says since when.
            part.stated_from = part.exposed_from = 0
            work = ThreadScrub(plan, self.draft.matcher, key, rows)
            edits = self._edits(connection, key, work)
        self.removed.update(place for edit in edits for place in edit.places)
        part.elsewhere = dict(work.taken)
        for each in sorted(part.cuts):
            self._add(key, "sentence", each.text, each.rule, each.position, rows[each.position].role)
        listed = {each.text for each in part.cuts}
        for text, rule in part.elsewhere.items():
            if text not in listed:
                self._add(key, "sentence", text, rule)
        if work.scrub.derived_from is not None:
            for start, text in _written(rows, work.scrub.derived_from):
                if start not in part.kept_turns:
                    self._add(key, "turn", text, "derived", start, "assistant")
        for action in proposed:
            self._add_action(key, action, work)

    def _edits(self, connection: Connection, key: str, work: ThreadScrub) -> list[Edit]:
        try:
            return places.edits(connection, self.user_id, key, work.scrub)
        except ValueError:
            # A damaged row must not keep the memory from going. The scrub meets it again, and reports it.
            return []

    def _add_action(self, key: str, action: _Action, work: ThreadScrub) -> None:
        work.taken = {}
        states_it = scrub_arguments(action.args, work.scrub) != action.args
        changes = scrub_arguments(action.args, work.scrub.written_at(action.position)) != action.args
        if changes and action.status in ledger.NOT_BEGUN and action.tool != "forget_memory":
            rule = "arguments" if states_it else "derived"
            self._add(
                key, "action", action.tool, rule, action.position, id=action.id, spares=list(work.taken)
            )
        if changes and action.status in ("running", "done", "unknown") and action.tool not in _MEMORY_TOOLS:
            self.sent.append(f"{action.tool} ({action.id})")

    def _add(
        self,
        key: str,
        kind: Literal["sentence", "turn", "action"],
        text: str,
        rule: str,
        position: int | None = None,
        role: Literal["user", "assistant"] | None = None,
        id: str | None = None,
        spares: list[str] | None = None,
    ) -> None:
        # The thread's key is secret, so an id in an access log tells nothing of the text.
        named = f"{key} {kind} {position} {text if kind == 'sentence' else ''}"
        id = id or hashlib.sha256(named.encode(errors="replace")).hexdigest()[:12]
        thread = self.draft.history.threads.get(key)
        item = Removal(
            id=id, kind=kind, text=text, rule=rule, thread=thread and thread.id, position=position, role=role
        )
        if item not in self.items[-50:]:
            self.items.append(item)
        self._spares[id] = (key, [text] if kind == "sentence" else spares or [])

    def keep(self, connection: Connection, wanted: Iterable[str]) -> None:
        """Each is an item's id or its text. Keeping a turn lists what it holds, which can be kept too."""
        names = set(wanted)
        while names:
            kept = [item for item in self.items if item.id in names or item.text in names]
            if not kept:
                raise InvalidInput(
                    f"{len(names)} of the items to keep are not in the preview, so nothing was forgotten. "
                    "Preview it again, and give the ids or sentences as they are listed."
                )
            names -= {name for item in kept for name in (item.id, item.text)}
            self._keep(kept)
            self.run(connection)

    def _keep(self, kept: list[Removal]) -> None:
        plan = self.draft.plan
        for item in kept:
            if item.kind == "memory":
                self._keep_memory(item.id)
                continue
            key, sentences = self._spares[item.id]
            part = plan.threads[key]
            part.kept += sentences
            if item.kind == "sentence":
                part.cuts = [it for it in part.cuts if (it.position, it.text) != (item.position, item.text)]
            # At `derived`, a reply's sentence can only stay if its turn does.
            in_a_turn = item.kind != "sentence" or (item.role == "assistant" and plan.depth == "derived")
            if in_a_turn and item.position is not None:
                start = self.draft.history.turn_of.get((key, item.position), item.position)
                turn = self.draft.history.turns.get((key, start), [])
                part.kept_turns += [start, *(row.position for row in turn[1:])]
        if plan.depth == "memory" and not self.draft.memories:
            # Every memory was kept. Their sentences were never listed, and must not be hidden unasked.
            plan.threads.clear()
        plan.copies = copies_of([each for part in plan.threads.values() for each in part.cuts])

    def _keep_memory(self, id: str) -> None:
        """A current memory keeps its history."""
        rows = self.draft.history.memories
        [named] = [row for row in rows if row.id == id]
        for row in rows:
            if row is named or (row.lineage == named.lineage and not named.replaced_at):
                self.draft.memories.pop(row.id, None)
                self.draft.plan.kept_memories.append(row.id)
        if not named.replaced_at:
            self.draft.similar.append(named)


def _written(rows: list[MessageRow], since: int) -> Iterator[tuple[int, str]]:
    """The position of each turn from there on in which a model wrote something, and its replies."""
    turns: dict[int, list[str]] = {}
    start = since
    for row in rows[since:]:
        start = row.position if row.role == "user" else start
        if row.role == "assistant" and row.text != FORGOTTEN:
            turns.setdefault(start, []).append(row.text)
        elif any(call["args"] for call in (row.details or {}).get("tool_calls", {}).values()):
            turns[start] = []
    return ((start, "\n\n".join(replies)) for start, replies in turns.items())
