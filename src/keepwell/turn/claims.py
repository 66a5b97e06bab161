"""Models say that they did what they did not. A notice beside the reply then says what really happened."""

from keepwell.approvals import ledger
from keepwell.language.claims import Claim, claims_in
from keepwell.storage.database import Database
from keepwell.turn.state import Turn

_CORRECTIONS: dict[Claim, str] = {
    "save": "Nothing was saved to memory in this turn.",
    "forget": "Nothing was forgotten in this turn.",
    "send": "Nothing was sent in this turn.",
}


def correct_false_claims(db: Database, turn: Turn, reply: str) -> None:
    turn.report_forgotten()
    happened = {"save": turn.timeline.saved, "forget": turn.forgot}
    if not (unmet := [claim for claim in sorted(claims_in(reply)) if not happened.get(claim)]):
        return
    with db.read() as connection:
        actions = ledger.of_turn(connection, turn.start.thread.key, turn.start.position)
    # What an application's own write tool does is not known here: it may well save, delete or send.
    if not any(action.status in ("done", "unknown") for action in actions):
        for claim in unmet:
            turn.notify(_CORRECTIONS[claim])
