"""A keyed hash that stands for a user in the logs which outlive their erasure."""

import hmac

from sqlalchemy import Connection, select

from keepwell.storage.schema import properties

# Made with the schema. It is in the database, so that replicas, copies and backups share it.
_KEY = select(properties.c.value).where(properties.c.name == "pseudonym_key")


def pseudonym(connection: Connection, user_id: str) -> str:
    key = bytes.fromhex(connection.execute(_KEY).scalar_one())
    return hmac.digest(key, user_id.encode(), "sha256")[:16].hex()
