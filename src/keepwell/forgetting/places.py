"""Every place that holds a user's text, by the function that says how to take a fact out of it.

Rows need no entry to be deleted: they go with their thread by the foreign key, and with their user by the
column `user_id`.
"""

from collections.abc import Callable, Iterable

from sqlalchemy import Connection

from keepwell.approvals import privacy
from keepwell.forgetting.plan import NO_THREAD
from keepwell.storage.edits import Edit, Scrub
from keepwell.threads import checkpoints, feedback, graph_checkpoints, titles, transcript

Place = Callable[[Connection, str, Scrub], Iterable[Edit]]

# Each is given a thread's key. Its edits are made while that thread is idle.
IN_A_THREAD: list[Place] = [
    transcript.edits,
    checkpoints.edits,
    graph_checkpoints.edits,
    privacy.edits,
    feedback.edits,
    titles.edits,
]
# Each is given a user's id, for text that belongs to no thread.
OF_A_USER: list[Place] = [
    privacy.threadless_edits,
]


def edits(connection: Connection, user_id: str, key: str, scrub: Scrub) -> list[Edit]:
    registered, owner = (OF_A_USER, user_id) if key == NO_THREAD else (IN_A_THREAD, key)
    return [edit for place in registered for edit in place(connection, owner, scrub)]
