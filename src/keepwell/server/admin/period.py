"""The days that a report covers."""

from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Query

from keepwell.storage.schema import now


async def _days(
    days: Annotated[int, Query(ge=1, le=366, description="UTC days, up to and including today.")] = 30,
) -> list[str]:
    today = now().date()
    return [(today - timedelta(days=back)).isoformat() for back in reversed(range(days))]


Days = Annotated[list[str], Depends(_days)]
