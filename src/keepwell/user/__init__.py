"""Everything about one person goes through a `User`, so no call can leave out whose data it touches."""

from keepwell.user.user import User

__all__ = ["User"]
