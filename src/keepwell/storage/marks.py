"""How a database shows that it is a copy, which lacks what has happened since it was taken."""

from sqlalchemy import Connection, delete, insert, select

from keepwell.storage.schema import properties

# Properties. The first marks a backup, and the second a home that was copied into PostgreSQL.
BACKED_UP, MOVED = "backed_up_at", "moved_at"
# On PostgreSQL: the OID of the table `properties`. A dump does not keep it, so it shows that one was loaded.
TABLE_OID = "table_oid"
_OID = "'properties'::regclass::oid::text"
# Dumps get the same OIDs in every new cluster, so a restore adds the transaction that wrote the row.
_OID_AND_WRITER = f"{_OID} || ' ' || xmin::text"


def is_unannounced(connection: Connection) -> bool:
    """Whether this is a backup or a loaded dump on which no restore has begun."""
    if connection.scalar(select(properties.c.value).where(properties.c.name == BACKED_UP)):
        return True
    if connection.dialect.name != "postgresql":
        return False
    query = f"SELECT value IN ({_OID}, {_OID_AND_WRITER}) FROM properties WHERE name = '{TABLE_OID}'"
    return not connection.exec_driver_sql(query).scalar()


def make_home(connection: Connection) -> None:
    connection.execute(delete(properties).where(properties.c.name.in_([BACKED_UP, MOVED, TABLE_OID])))
    if connection.dialect.name == "postgresql":
        connection.execute(insert(properties), {"name": TABLE_OID, "value": ""})
        connection.exec_driver_sql(
            f"UPDATE properties SET value = {_OID_AND_WRITER} WHERE name = '{TABLE_OID}'"
        )
