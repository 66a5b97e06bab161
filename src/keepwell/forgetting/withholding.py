"""Keeps a fact from being learned again from conversations that still hold it."""

from sqlalchemy import Connection, select, update

from keepwell.forgetting import jobs
from keepwell.forgetting.exposure import History
from keepwell.forgetting.matching.rules import Matcher
from keepwell.forgetting.plan import Plan
from keepwell.storage.indexes import Indexes
from keepwell.storage.schema import messages
from keepwell.storage.searchable import visible_text
from keepwell.threads import transcript
from keepwell.threads.leases import Leases


def withhold(connection: Connection, indexes: Indexes, user_id: str, plan: Plan, history: History) -> None:
    """At the depth `memory`: mark the chosen sentences, which search, mentions and extraction then skip."""
    indexes.bump(connection, "messages", user_id, removed=True)
    for key, part in plan.threads.items():
        for position in sorted({each.position for each in part.cuts}):
            row = history.messages[key][position]
            spans = [[it.start, it.start + len(it.text)] for it in part.cuts if it.position == position]
            connection.execute(transcript.drop_sentences(row))
            this = update(messages).where(messages.c.number == row.number, messages.c.text == row.text)
            connection.execute(
                this.values(withheld=_joined([*(row.withheld or ()), *spans]), vector=None, version=None)
            )


def _joined(spans: list[list[int]]) -> list[list[int]]:
    joined: list[list[int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(end, joined[-1][1])
        else:
            joined.append([start, end])
    return joined


def is_being_forgotten(leases: Leases, connection: Connection, user_id: str, memory: str) -> bool:
    """Whether the running turn's model could have this memory only from what was forgotten."""
    for plan in map(jobs.plan_of, jobs.owed(connection, user_id)):
        # At that depth, whatever a model writes before the scrub may be derived from the fact.
        if plan.depth == "derived" or Matcher(plan.facts, [], topic=plan.topic).anywhere(memory):
            return True
    if leases.current is None:
        return False
    said = select(messages.c.text, messages.c.withheld).where(messages.c.thread_key == leases.current.key)
    marked = connection.execute(said.where(messages.c.withheld.is_not(None))).all()
    states_it = Matcher([memory], []).anywhere if marked else lambda _: None
    if not any(states_it(text[start:end]) for text, spans in marked for start, end in spans):
        return False
    latest = said.where(messages.c.role == "user").order_by(messages.c.position.desc()).limit(1)
    return not states_it(visible_text(*connection.execute(latest).one()))
