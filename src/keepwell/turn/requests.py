"""What starts a turn: a new message, or a decision on an action."""

from dataclasses import dataclass
from hashlib import sha256

from keepwell.approvals.gate import Decision
from keepwell.turn.formats import ResponseFormat


@dataclass(frozen=True)
class NewMessage:
    text: str
    thread: str | None
    private: bool
    idempotency_key: str | None
    # Where it stands in its thread, if it is stored already and is to be answered again.
    position: int | None = None
    response_format: ResponseFormat | None = None

    @property
    def request_id(self) -> str | None:
        return self.idempotency_key and sha256(self.idempotency_key.encode()).hexdigest()[:32]


Request = NewMessage | Decision
