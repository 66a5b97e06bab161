"""What may be kept in memory, and the filter that holds every write to it."""

import hashlib
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from keepwell import limits
from keepwell.errors import ConfigError, suggest
from keepwell.language.secrets import find_secrets, secret_answer
from keepwell.language.text import is_unspaced, sentence_spans, stem, words
from keepwell.memory.policy.topics import TOPICS, is_calibrated_for, topic_by_rules, topics_by_meaning

if TYPE_CHECKING:
    from keepwell.search.embedding import Embedder

CATEGORIES = ("secrets", *TOPICS)
# Raise this when the rules or the weights change, so that stored conversations are screened again.
_RULES_VERSION = 2
_PRESETS: dict[str, dict[str, Any]] = {
    "personal": {},
    "workplace": {
        "categories": CATEGORIES,
        "keys": ("answer_style", "language", "preferred_name", "contact_time"),
        "max_length": 60,
    },
}


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What may be kept in memory. With no arguments it is the `personal` policy.

    `categories` are refused: any of "secrets", "health" and "pay". `keys` are the only keys allowed,
    or None for any; a fact with no key passes unless `require_key` is set. `check(text, key)` returns
    the reason to refuse, or None.
    """

    categories: Collection[str] = ("secrets",)
    keys: Collection[str] | None = None
    require_key: bool = False
    max_length: int = limits.MEMORY
    blocked_words: Collection[str] = ()
    check: Callable[[str, str | None], str | None] | None = None

    def __post_init__(self) -> None:
        for name in ("categories", "blocked_words", *(() if self.keys is None else ("keys",))):
            object.__setattr__(self, name, _texts(name, getattr(self, name)))
        for category in self.categories:
            if category not in CATEGORIES:
                raise ConfigError(f"Unknown policy category {category!r}. {suggest(category, CATEGORIES)}")
        if type(self.max_length) is not int or not 0 < self.max_length <= limits.MEMORY:
            raise _wrong("max_length", f"a whole number from 1 to {limits.MEMORY}")
        if not isinstance(self.require_key, bool):
            raise _wrong("require_key", "true or false")
        if not all(map(words, self.blocked_words)):
            raise _wrong("blocked_words", "words or phrases, each with a letter or a digit")
        if self.check is not None and not callable(self.check):
            raise _wrong("check", 'a function, or in a file "module:function"')

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Policy":
        """The `personal` or `workplace` policy, with any fields changed."""
        if not isinstance(name, str) or name not in _PRESETS:
            raise ConfigError(f"Unknown policy {name!r}. {suggest(str(name), _PRESETS)}")
        known = [field.name for field in fields(cls)]
        for key in changes:
            if key not in known:
                raise ConfigError(f"Unknown setting 'policy.{key}'. {suggest(key, [*known, 'base'])}")
        return replace(cls(**_PRESETS[name]), **changes)


def _texts(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, list | tuple | Set) and all(isinstance(each, str) for each in value):
        return tuple(value)
    raise _wrong(name, 'a list of texts, such as ["one", "two"]')


def _wrong(name: str, expected: str) -> ConfigError:
    return ConfigError(f"The setting 'policy.{name}' is wrong. Make it {expected}.")


def load_policy(value: object) -> Policy:
    """A policy from its name, from a `[policy]` table, or as it is."""
    if isinstance(value, Policy):
        return value
    if isinstance(value, str):
        return Policy.named(value)
    if not isinstance(value, Mapping):
        raise ConfigError('The setting \'policy\' is wrong. Make it "personal", "workplace" or a Policy.')
    table = {str(key): _from_variable(key, item) for key, item in value.items()}
    if isinstance(name := table.get("check"), str):
        try:
            table["check"] = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(
                f"Cannot load the policy's check {name!r}: {error}. Give module:function on Python's path."
            ) from None
    return Policy.named(table.pop("base", "personal"), **table)


def _from_variable(key: str, value: Any) -> Any:
    """KEEPWELL_POLICY__* variables give numbers and switches as text."""
    if key == "max_length" and isinstance(value, str) and value.isdecimal():
        return int(value)
    if key == "require_key" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return value


class PolicyFilter:
    """Applies a policy. A reason names the rule, never the text."""

    def __init__(self, policy: Policy, embedder: "Embedder | None") -> None:
        self._policy = policy
        self._embedder = embedder
        self._topics = [topic for topic in TOPICS if topic in policy.categories]
        self._blocked = [_comparable(phrase) for phrase in policy.blocked_words]

    @property
    def limits_keys(self) -> bool:
        return self._policy.keys is not None or self._policy.require_key

    @property
    def fingerprint(self) -> str:
        """Changes whenever `without_refused` might give another result."""
        by_meaning = bool(self._topics) and is_calibrated_for(self._embedder)
        parts = (_RULES_VERSION, sorted(self._policy.categories), sorted(self._blocked), by_meaning)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]

    def refusals(self, items: Sequence[tuple[str, str | None]]) -> list[str | None]:
        """For each text and key, the reason to refuse it, or None."""
        # A key gives its value meaning ("pin: 4821"), and can hold a secret or a diagnosis itself.
        facts = [f"{_spoken(key)}: {text}" if key else text for text, key in items]
        reasons = [self._by_rules(fact, *item) for fact, item in zip(facts, items, strict=True)]
        passed = [index for index, reason in enumerate(reasons) if reason is None]
        topics = topics_by_meaning([facts[index] for index in passed], self._topics, self._embedder)
        for index, topic in zip(passed, topics, strict=True):
            reasons[index] = _topic_reason(topic) if topic else self._by_own_check(*items[index])
        return reasons

    def secret_answer(self, question: str, answer: str) -> str | None:
        return secret_answer(question, answer) if "secrets" in self._policy.categories else None

    def without_refused(self, text: str) -> str:
        if not (refused := set(self.refused_spans(text))):
            return text
        return " ".join(text[slice(*span)] for span in sentence_spans(text) if span not in refused)

    def refused_spans(self, text: str, question: str = "") -> list[tuple[int, int]]:
        """Each sentence that is in a refused category or holds a blocked word. `question` came before it."""
        if self.secret_answer(question, text):
            return sentence_spans(text)
        spans = {span: text[slice(*span)] for span in sentence_spans(text)}
        # Secrets are sought in the whole text, since one can span lines or follow its label's line.
        secret = bytearray(len(text))
        for found in find_secrets(text) if "secrets" in self._policy.categories else ():
            secret[found.start : found.end] = b"\1" * (found.end - found.start)
        kept = {
            span: sentence
            for span, sentence in spans.items()
            if not (
                1 in secret[slice(*span)]
                or topic_by_rules(sentence, self._topics)
                or self._is_blocked(sentence)
            )
        }
        topics = dict(
            zip(kept, topics_by_meaning(list(kept.values()), self._topics, self._embedder), strict=True)
        )
        return [span for span in spans if span not in kept or topics[span]]

    def _by_rules(self, fact: str, text: str, key: str | None) -> str | None:
        policy = self._policy
        if "secrets" in policy.categories:
            secret = next(find_secrets(fact), None) or (key and next(find_secrets(key), None))
            if secret:
                return f"The memory policy keeps no secrets, and this looks like {secret.kind}. Leave it out."
        if topic := topic_by_rules(fact, self._topics):
            return _topic_reason(topic)
        if self._is_blocked(fact):
            return "The memory policy blocks a word in this. Leave it out."
        if key and policy.keys is not None and key not in policy.keys:
            return f"The memory policy does not allow that key. {self._allowed_keys()}"
        if not key and policy.require_key:
            return f"The memory policy keeps only facts that have a key. {self._allowed_keys()}"
        # At the default, the fixed limits decide, and a program's own state may be longer than a fact.
        if policy.max_length < limits.MEMORY and len(text) > policy.max_length:
            return (
                f"The memory policy allows {policy.max_length:,} characters, not {len(text):,}. Shorten it."
            )
        return None

    def _allowed_keys(self) -> str:
        if self._policy.keys is None:
            return "Give it one."
        return f"Use one of: {', '.join(self._policy.keys)}." if self._policy.keys else "It allows no keys."

    def _is_blocked(self, text: str) -> bool:
        if not self._blocked:
            return False
        comparable = _comparable(text)
        return any(phrase in comparable for phrase in self._blocked)

    def _by_own_check(self, text: str, key: str | None) -> str | None:
        reason: object = self._policy.check(text, key) if self._policy.check else None
        if reason is None or isinstance(reason, str):
            return reason or None
        # True could mean "fine" or "refuse", and a wrong guess would keep what must not be kept.
        raise ConfigError(
            f"The policy's check returned {type(reason).__name__}. Return the reason to refuse, or None."
        )


def _topic_reason(topic: str) -> str:
    return f"The memory policy does not keep information about {topic}. Leave it out."


def _spoken(key: str) -> str:
    return re.sub(r"[_.-]|(?<=[a-z])(?=[A-Z])", " ", key)


def _comparable(text: str) -> str:
    """Stems with a space on each side, so that a phrase is found only as whole words."""
    spaced = "".join(word if is_unspaced(word) else f" {stem(word)} " for word in words(text))
    return spaced.replace("  ", " ")
