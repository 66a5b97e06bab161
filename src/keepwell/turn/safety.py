"""Pins a safety constraint that the model did not, and tells the user."""

from keepwell.errors import Cancelled, KeepwellError
from keepwell.events import MemorySaved
from keepwell.memory.safety.pinning import SafetyPins
from keepwell.records import Source
from keepwell.threads import transcript
from keepwell.turn.state import Turn


def pin_what_was_missed(pins: SafetyPins | None, turn: Turn, message: str) -> None:
    turn.report_forgotten()
    # A user who asks to forget an allergy names it too.
    if not (pins and message) or turn.private or turn.refused or turn.forgot:
        return
    source = Source("thread", turn.thread, turn.position)

    def last_reply() -> str:
        with pins.memories.db.read() as connection:
            before = transcript.read(connection, turn.start.thread.key, max(turn.start.position - 1, 0), 1)
        return "".join(row.text for row in before if row.role == "assistant")

    try:
        kept = pins.keep(turn.user_id, message if turn.passed is None else turn.passed, source, last_reply)
    except Cancelled:
        return
    except KeepwellError as error:
        turn.notify(f"This message could not be checked for allergies and other safety needs. {error.public}")
        return
    for memory in kept:
        turn.emit(MemorySaved(memory))
        turn.notify("Saved to memory and pinned, so that it is never missed.", quoting=memory.text)
