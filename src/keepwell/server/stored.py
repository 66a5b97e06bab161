"""Whether a message has arrived before."""

from keepwell.storage.database import Database
from keepwell.storage.rows import MessageRow
from keepwell.threads import transcript
from keepwell.turn.requests import NewMessage


def stored_message(db: Database, user_id: str, idempotency_key: str) -> MessageRow | None:
    request_id = NewMessage("", None, False, idempotency_key).request_id
    with db.read() as connection:
        return transcript.with_request_id(connection, user_id, request_id or "")
