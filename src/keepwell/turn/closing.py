"""A turn's last transaction: the reply, the checkpoint and the proposed actions are stored together."""

from dataclasses import asdict
from typing import Any

from keepwell.approvals import ledger
from keepwell.context import Turn
from keepwell.records import Action, Usage
from keepwell.storage import usage
from keepwell.threads import checkpoints, transcript
from keepwell.turn.opening import Opened
from keepwell.turn.parts import Parts


def close_turn(parts: Parts, opened: Opened, turn: Turn, text: str | None) -> list[Action]:
    """`text` is None for a turn that failed, and empty when there is nothing new to add to the transcript.

    Gives the actions that now wait.
    """
    key, stored, pending = turn.thread_key, opened.stored, []
    with parts.db.write() as connection:
        details = _details(opened.details, turn, answered=text is not None)
        if text:
            transcript.append(connection, opened.thread, opened.length, [{"role": "assistant", "text": text}])
            details["reply"] = opened.length
            stored.through += 1
        transcript.describe_turn(connection, key, turn.position, details)
        if stored.ending == "waiting" and text is not None:
            if turn.proposed:
                ledger.add(connection, _in_call_order(turn))
            waiting = (
                row for row in ledger.of_turn(connection, key, turn.position) if row.status == "pending"
            )
            pending = [ledger.to_action(row) for row in waiting]
        checkpoints.write(connection, key, stored)
        usage.add(parts.db, connection, turn.context.user_id, turn.usage)
        parts.leases.release(connection, opened.lease)
        if text is None:
            ledger.close_pending(connection, key, "Its turn failed before it was decided.")
        if text is None or opened.resumed:
            ledger.settle_thread(connection, key)
    return pending


def _in_call_order(turn: Turn) -> list[dict[str, Any]]:
    """Parallel calls reach the gate in any order; people should see them in the model's."""
    # A middleware that retries can bring one call to the gate twice.
    rows = {(row["message_id"], row["call_id"]): row for row in turn.proposed}
    times = sorted(row["created_at"] for row in rows.values())
    ordered = [rows[key] for key in turn.tool_calls if key in rows]
    return [{**row, "created_at": time} for row, time in zip(ordered, times, strict=True)]


def _details(earlier: dict[str, Any], turn: Turn, answered: bool) -> dict[str, Any]:
    calls = {" ".join(key): asdict(call) for key, call in turn.tool_calls.items()}
    return {
        "answered": answered or earlier.get("answered", False),
        "reply": earlier.get("reply"),
        "tool_calls": {**earlier.get("tool_calls", {}), **calls},
        "sources": [asdict(passage) for passage in dict.fromkeys(turn.sources)],
        "recalled": [memory.id for memory in turn.recalled or []],
        "usage": asdict(Usage(**earlier.get("usage", {})) + turn.usage),
    }
