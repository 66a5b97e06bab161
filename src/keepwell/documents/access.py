"""Who may read a document.

Groups are given to a path and outlive its files, so that a file added later, or deleted and saved again,
is limited too. A file has the groups of the nearest path that was given any, itself included.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Connection, select

from keepwell.errors import InvalidInput
from keepwell.storage.database import Database
from keepwell.storage.schema import properties
from keepwell.text import checked_id

_PREFIX = "document groups:"


def checked_groups(groups: Iterable[str]) -> list[str]:
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InvalidInput('The groups must be a list of names, such as ["hr"].')
    return sorted({checked_id(group, "group") for group in groups})


def save_groups(db: Database, connection: Connection, path: Path, groups: list[str]) -> None:
    value = json.dumps(groups)
    insert = db.insert(properties).values(name=f"{_PREFIX}{path}", value=value)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


class GroupRules:
    def __init__(self, connection: Connection) -> None:
        query = select(*properties.c["name", "value"]).where(properties.c.name.startswith(_PREFIX))
        rows = connection.execute(query)
        self._groups: dict[str, list[str]] = {
            name.removeprefix(_PREFIX): json.loads(value) for name, value in rows
        }

    def groups_of(self, path: Path) -> list[str] | None:
        """None if nobody said. A link to a limited file is as limited as that file."""
        if not self._groups:
            return None
        origins = map(self.origin, (Path(os.path.realpath(path)), path))
        real, named = (self._groups[str(origin)] if origin else None for origin in origins)
        return real or named

    def origin(self, path: Path) -> Path | None:
        """The nearest path that was given groups."""
        return next((place for place in (path, *path.parents) if str(place) in self._groups), None)
