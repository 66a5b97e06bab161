"""Each user's requests in the current minute, counted in the database so that replicas share one limit."""

import time

from sqlalchemy import case

from keepwell.errors import StorageError
from keepwell.server.problems import Problem
from keepwell.storage.database import Database
from keepwell.storage.schema import rates


def count_request(db: Database, user_id: str, limit: int) -> None:
    minute, second = divmod(int(time.time()), 60)
    # A replica whose clock is behind adds to the newer minute rather than starting the count again.
    is_new = rates.c.minute < minute
    counted = (
        db.insert(rates)
        .values(user_id=user_id, minute=minute, requests=1)
        .on_conflict_do_update(
            index_elements=[rates.c.user_id],
            set_={
                "minute": case((is_new, minute), else_=rates.c.minute),
                "requests": case((is_new, 1), else_=rates.c.requests + 1),
            },
        )
        .returning(rates.c.requests)
    )
    try:
        with db.write() as connection:
            requests = connection.execute(counted).scalar_one()
    except StorageError:
        # On a full disk people can still read. A request that writes will report the cause itself.
        return
    if requests > limit:
        wait = 60 - second
        detail = f"Over the limit of {limit} requests a minute. Try again in {wait} seconds."
        raise Problem(429, "rate_limited", detail, {"Retry-After": str(wait)})
