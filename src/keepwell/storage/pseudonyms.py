"""A keyed hash that stands for a user in the logs which outlive their erasure."""

import hmac

from sqlalchemy import Connection, select

from keepwell.storage.schema import properties

# Made with the schema. It is in the database, so that replicas, copies and backups share it.
KEY = "pseudonym_key"
_READ_KEY = select(properties.c.value).where(properties.c.name == KEY)


def pseudonym(connection: Connection, user_id: str) -> str:
    key = bytes.fromhex(connection.execute(_READ_KEY).scalar_one())
    return hmac.digest(key, user_id.encode(), "sha256")[:16].hex()


def fingerprint(connection: Connection, user_id: str, text: str) -> str:
    """An id that is the same whenever this user imports this text, and tells nothing without the key."""
    return pseudonym(connection, ascii((user_id, text)))[:15]


def home_id(connection: Connection) -> str:
    """The same for a database and its backups. No user's id has this character."""
    return pseudonym(connection, "\0")
