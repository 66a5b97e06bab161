"""Places a stateless chat request in a thread. Of its messages, only the newest is ever stored or read."""

from collections.abc import Sequence

from keepwell.api.user import User
from keepwell.errors import NotFound
from keepwell.server.openai.fingerprints import Fingerprints, Line, Mark, digest
from keepwell.storage.database import Database
from keepwell.storage.schema import new_id


class Conversation:
    """Its calls block on the database."""

    def __init__(
        self,
        db: Database,
        user: User,
        lines: Sequence[Line],
        chat_id: str | None,
        key: str | None,
        private: bool,
    ) -> None:
        self._user, self._lines, self._named = user, list(lines), chat_id is not None
        self._private = private
        self._marks = Fingerprints(db, user.id, private)
        self._keyed: list[Line] | None = [("key", key)] if key else None
        self._at = self._end_of(chat_id) if chat_id is not None else self._recognise()
        self.thread = self._at.thread
        self.is_new = self._at.length == 0
        # SDKs retry by themselves and send no key. The same text at the same point is such a retry.
        self.key = key or digest([(self.thread, str(self._at.length)), self._lines[-1]])

    def answered(self, text: str) -> None:
        self._leave([*self._lines, ("assistant", text)], None)

    def unanswered(self) -> None:
        """The turn failed, or the client left before the end. It may try again, or go on from here."""
        self._leave(self._lines, self._at.length)

    def _leave(self, lines: list[Line], length: int | None) -> None:
        if not self._named:
            self._marks.leave(lines, self.thread, length)
            if self._keyed:
                self._marks.leave(self._keyed, self.thread, self._at.length)

    def _end_of(self, thread: str) -> Mark:
        try:
            length = self._user.threads.get(thread).length
        except NotFound:
            return Mark(thread, 0)
        last = self._user.threads.messages(thread, offset=max(length - 1, 0))
        retried = bool(last) and (last[-1].role, last[-1].text) == self._lines[-1]
        return Mark(thread, length - retried)

    def _recognise(self) -> Mark:
        if retried := (self._keyed and self._marks.find(self._keyed)) or self._marks.take(self._lines):
            return retried
        earlier = self._lines[:-1]
        if not earlier:
            return Mark(new_id(), 0)
        if mark := self._marks.take(earlier):
            return self._end_of(mark.thread)
        # A client that was stopped in mid-reply keeps the part that it got.
        if earlier[-1][0] == "assistant" and (mark := self._marks.take(earlier[:-1])):
            return self._end_of(mark.thread)
        if mark := self._marks.find(earlier):
            return self._branch(mark)
        return Mark(new_id(), 0)

    def _branch(self, mark: Mark) -> Mark:
        """The client went back to edit or regenerate. Copy our own transcript, which forgets scrub."""
        thread = new_id()
        if not mark.length:
            return Mark(thread, 0)
        shared = self._user.threads.messages(mark.thread, limit=mark.length)
        copies = [{"role": line.role, "content": line.text, "at": line.at.isoformat()} for line in shared]
        self._user.threads.load(copies, thread=thread, private=self._private)
        return Mark(thread, len(copies))
