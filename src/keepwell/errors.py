"""Every error that Keepwell raises. A message is one line that names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class KeepwellError(Exception):
    """The base of all Keepwell's errors.

    `public` is what the server says: words for someone who has no terminal and cannot change the settings.
    """

    _public: str | None = None

    def __init__(self, *args: object, public: str | None = None) -> None:
        super().__init__(*args)
        self._public = public or self._public

    @property
    def public(self) -> str:
        return self._public or str(self)


class NotFound(KeepwellError):
    """It does not exist, or it belongs to someone else: the two are never told apart."""


class Refused(KeepwellError):
    """The memory policy does not allow this. The message never repeats the text."""


class Busy(KeepwellError):
    """The thread is in a turn."""


class AlreadyDecided(KeepwellError):
    """The action is no longer pending."""


class InvalidInput(KeepwellError):
    """An argument, message or file cannot be used as it is."""


class TooLarge(InvalidInput):
    """Input is past a stated limit."""


class OverBudget(KeepwellError):
    """The user has spent their tokens for the day."""


class Cancelled(KeepwellError):
    """The turn was stopped before it finished. The thread takes the next message as usual."""


class ConfigError(KeepwellError):
    """A setting or a tool's definition is wrong."""

    _public = "The assistant is not set up correctly. Tell whoever runs it."


class ModelError(KeepwellError):
    """The chat model or the embedder failed."""

    _public = "The model could not answer. Try again, and if it keeps failing, tell whoever runs it."


class ContextOverflow(ModelError):
    """The request was longer than the model can read."""

    _public = "That was more than the model can read. Send less at a time, or start a new thread."


class StorageError(KeepwellError):
    """The database is locked, full, corrupt or out of reach."""

    def __init__(self, message: str, *, public: str = "The database does not answer.") -> None:
        super().__init__(message, public=public)


class ToolError(KeepwellError):
    """Raise in a tool that did nothing. The model reads the message, so say what to try next.

    `transient=True` lets a read-only tool be tried again, after `retry_after` seconds if given.
    """

    def __init__(self, message: str, *, transient: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after


class OutcomeUnknown(KeepwellError):
    """Raise in a write tool that cannot tell whether its effect happened."""


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The sentence that follows an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(word, names, n=1, cutoff=cutoff)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {', '.join(names)}."


def missing_extra(feature: str, extra: str) -> ConfigError:
    return ConfigError(
        f'{feature} needs the {extra} extra. In a clone of Keepwell, run: pip install ".[{extra}]"'
    )
