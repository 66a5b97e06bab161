"""The copies that a deletion cannot reach, as its receipt names them."""

from collections.abc import Sequence

from keepwell.approvals import audit
from keepwell.storage.database import Database
from keepwell.storage.dialects import PostgreSQL


def out_of_reach(db: Database, user_id: str, was_read: bool, actions: Sequence[str] = ()) -> dict[str, str]:
    found = {"backups": "Any backup or export made before now still holds it."}
    if was_read:
        found["provider"] = "A model has read it. If that model is hosted, its provider may keep a log."
    if actions:
        found["actions"] = f"These actions have already carried it elsewhere: {', '.join(actions)}."
    if isinstance(db.dialect, PostgreSQL):
        found["dead_rows"] = (
            "PostgreSQL keeps deleted rows until it vacuums or the operator purges, "
            "and its write-ahead log until that is recycled."
        )
    return found | audit.kept_about(db, user_id)
