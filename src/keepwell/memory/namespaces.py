"""Which user a namespace of the LangGraph store belongs to.

The home remembers the setting `memory.namespace`, so that every process files items in the same way.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from keepwell.errors import InvalidInput
from keepwell.memory.rows import ROWS
from keepwell.settings import USER_PART
from keepwell.storage.database import Database
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MemoryRow, fetch, fetch_one
from keepwell.storage.schema import memories, new_id, now, properties
from keepwell.text import checked_id

Namespace = tuple[str, ...]

# Where memories that did not come through the store are listed. They show under any other label too.
_DEFAULT_LABEL = "memories"
_LABEL = re.compile(
    r"([a-z]+[_-])?(memor(y|ies)|(fact|pref|preference|profile|note|setting|instruction|episode|triple|todo"
    r"|task|event|conversation|email)s?|episodic|semantic|procedural|history|context|chitchat|info|data"
    r"|users)",
    re.IGNORECASE,
)
_PROPERTY = "store_namespace"
_STORED = select(properties.c.value).where(properties.c.name == _PROPERTY)
_SET_IT = 'Say where the user is with the setting memory.namespace, such as ["{user_id}", "{label}"].'


def _is_label(part: object) -> bool:
    return _LABEL.fullmatch(str(part)) is not None


@dataclass(frozen=True)
class NamespaceRule:
    """With no pattern, the user is the second part, or the first if a usual label follows it."""

    pattern: Namespace = ()

    @classmethod
    def of_home(cls, db: Database) -> "NamespaceRule":
        with db.read() as connection:
            return cls(tuple(json.loads(connection.scalar(_STORED) or "[]")))

    @property
    def user_depth(self) -> int:
        """How many parts it takes to name a user."""
        return self.pattern.index(USER_PART) + 1 if self.pattern else 2

    def _position(self, namespace: Sequence[str], asker: str | None = None) -> int | None:
        if len(namespace) < self.user_depth:
            return None
        if self.pattern:
            fits = all(
                want.startswith("{") or want == have
                for want, have in zip(self.pattern, namespace, strict=False)
            )
            return self.user_depth - 1 if fits else None
        first, second = namespace[:2]
        if not _is_label(second) or second in (asker, first):
            return 1
        # Of two labels either could be a user's id, and a guess could show one user the other's memories.
        return 0 if first == asker or not _is_label(first) else None

    def user_of(self, namespace: Sequence[str], asker: str | None = None) -> str:
        """`asker` is the user of the running turn, whose id is never taken for a label."""
        parts = namespace if isinstance(namespace, tuple | list) else ()
        if (position := self._position(parts, asker)) is not None:
            return checked_id(parts[position], "user id")
        if self.pattern:
            raise InvalidInput(f"A namespace must begin like the setting memory.namespace: {self.pattern}.")
        if len(parts) < 2:
            raise InvalidInput(f'A namespace must name its user, as in ("preferences", user_id). {_SET_IT}')
        raise InvalidInput(f"Either {parts[0]!r} or {parts[1]!r} could be this namespace's user. {_SET_IT}")

    def for_user(self, namespace: Sequence[str], user_id: str) -> Namespace:
        """An exported item's namespace, for the user who loads it."""
        position = self._position(namespace, user_id)
        if user_id in namespace and (position is None or _is_label(namespace[position])):
            return tuple(namespace)
        if position is None:
            position = NamespaceRule()._position(namespace)
        position = 1 if position is None else position
        return (*namespace[:position], user_id, *namespace[position + 1 :])

    def listed_under(self, user_id: str, prefix: Namespace, asker: str | None = None) -> Namespace:
        """The namespace in which a search of `prefix` shows a memory that did not come through the store."""
        if self.pattern:
            shape = self.pattern if len(self.pattern) > 1 else (USER_PART, "{label}")
        elif len(prefix) == 1 and not asker and not _is_label(prefix[0]):
            # The prefix may be somebody's id, so other users' memories must not take it as their label.
            shape = (USER_PART, "{label}")
        else:
            first = prefix[:1] == (user_id,) and prefix[1:2] != (user_id,)
            shape = (USER_PART, "{label}") if first else ("{label}", USER_PART)
        labels = (*prefix, *[_DEFAULT_LABEL] * len(shape))
        return tuple(
            user_id if part == USER_PART else label if part.startswith("{") else part
            for part, label in zip(shape, labels, strict=False)
        )

    def owner_of(self, namespace: Namespace, holder: str) -> str:
        """Whose a stored item is. In doubt it stays with the user who has it."""
        position = self._position(namespace)
        # ("preferences", "sam") is still Sam's after a setting has put the user first.
        if position is None or (_is_label(namespace[position]) and not _is_label(holder)):
            return holder
        return str(namespace[position])


def refile_items(db: Database, indexes: Indexes, setting: Sequence[str] | None) -> None:
    """Put stored items under the users that the rule names, once for each change of the setting."""
    with db.read() as connection:
        stored = connection.scalar(_STORED)
    wanted = (stored or "[]") if setting is None else json.dumps(list(setting))
    if wanted == stored:
        return
    rule = NamespaceRule(tuple(json.loads(wanted)))
    with db.write() as connection:
        # Written first, so that processes which start together take turns.
        insert = db.insert(properties).values(name=_PROPERTY, value=wanted)
        connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": wanted}))
        moves = defaultdict(list)
        for row in fetch(connection, MemoryRow, ROWS.where(memories.c.item.is_not(None))):
            if row.item and (owner := rule.owner_of(row.item["namespace"], row.user_id)) != row.user_id:
                moves[row.user_id, row.lineage, owner].append(row)
        users = sorted({user for holder, _, owner in moves for user in (holder, owner)})
        versions = {user: indexes.bump(connection, "memories", user, removed=True) for user in users}
        for (_, _, owner), rows in moves.items():
            # A turn writes only for its own user, so what one wrote was never misfiled.
            if not any(row.source_thread for row in rows):
                _move(connection, rows, owner, versions[owner])


def _move(connection: Connection, rows: list[MemoryRow], owner: str, version: int) -> None:
    """Move the versions of one item. If the owner has that item too, the older one becomes its history."""
    lineage = new_id()
    if current := next((row for row in rows if row.slot), None):
        same_item = ROWS.where(memories.c.user_id == owner, memories.c.slot == current.slot)
        if occupant := fetch_one(connection, MemoryRow, same_item):
            lineage, older = occupant.lineage, min(current, occupant, key=lambda row: row.updated_at)
            retire = update(memories).where(memories.c.number == older.number)
            connection.execute(retire.values(replaced_at=now(), slot=None, vector=None, version=version))
    moved = update(memories).where(memories.c.number.in_([row.number for row in rows]))
    connection.execute(moved.values(user_id=owner, lineage=lineage, version=version))
