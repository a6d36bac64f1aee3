"""The current database and schema."""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display


class Namespace(NamedTuple):
    """The database and schema that complete a partial name: the session's, or those of a view or function."""

    database: str | None = None
    schema: str | None = None

    def qualify(self, name: Name, length: int = 3) -> Name:
        if len(name) > length:
            raise errors.missing("Object", display(*name))
        prefix = self[: length - len(name)]
        if None in prefix:
            level, errno = ("database", 90105) if self.database is None else ("schema", 90106)
            raise errors.SqlError(
                f"Cannot resolve '{display(*name)}'. This session does not have a current {level}. "
                f"Call 'USE {level.upper()}', or use a qualified name.",
                errno,
                "22000",
            )
        return *map(str, prefix), *name
