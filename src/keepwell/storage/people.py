"""Who the users are: their ids, and the names and claims that came with their sign-ins."""

from sqlalchemy import Connection, func, select, union

from keepwell.records import Person
from keepwell.storage import schema
from keepwell.storage.database import Database
from keepwell.storage.schema import people
from keepwell.storage.tokens import NOBODY

_PEOPLE = select(people.c.user_id, people.c.name, people.c.email, people.c.claims, people.c.signed_in_at)
_OWNED = (schema.threads, schema.memories, schema.actions, schema.tokens, schema.usage, people)


def save(db: Database, person: Person) -> None:
    values = {name: getattr(person, name) for name in ("name", "email", "claims")}
    values["signed_in_at"] = schema.now()
    with db.write() as connection:
        connection.execute(
            db.insert(people)
            .values(user_id=person.id, **values)
            .on_conflict_do_update(index_elements=[people.c.user_id], set_=values)
        )


def get(connection: Connection, user_id: str) -> Person:
    """Someone who never signed in through the provider has an id and nothing else."""
    return _signed_in(connection, user_id).get(user_id) or Person(id=user_id)


def is_known(connection: Connection, user_id: str) -> bool:
    return any(connection.scalar(select(select(1).where(t.c.user_id == user_id).exists())) for t in _OWNED)


def held(connection: Connection, user_id: str) -> dict[str, int]:
    current = schema.memories.c.replaced_at.is_(None)
    counted = {schema.threads: [], schema.memories: [current], schema.actions: []}
    return {
        table.name: connection.execute(
            select(func.count()).where(table.c.user_id == user_id, *only)
        ).scalar_one()
        for table, only in counted.items()
    }


def everyone(connection: Connection) -> list[Person]:
    """All on whom anything is held, by id."""
    ids = set(connection.scalars(union(*(select(table.c.user_id) for table in _OWNED)))) - {NOBODY}
    known = _signed_in(connection)
    return [known.get(id) or Person(id=id) for id in sorted(ids)]


def names(connection: Connection) -> dict[str, str]:
    return {id: name for id, name in connection.execute(select(people.c.user_id, people.c.name)) if name}


def _signed_in(connection: Connection, user_id: str | None = None) -> dict[str, Person]:
    rows = connection.execute(_PEOPLE if user_id is None else _PEOPLE.where(people.c.user_id == user_id))
    return {
        id: Person(id=id, name=name, email=email, claims=claims, signed_in_at=at)
        for id, name, email, claims, at in rows
    }
