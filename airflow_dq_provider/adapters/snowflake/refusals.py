"""Why Snowflake refused a statement, for the callers that can do without its answer."""

from __future__ import annotations

from airflow_dq_provider.adapters.database import Database, Row
from airflow_dq_provider.model.errors import StatementError


def is_unsupported(error: StatementError) -> bool:
    """Whether the account's edition lacks the feature, as Standard Edition lacks DMFs and masking policies."""
    return "Unsupported feature" in str(error)


def is_denied(error: StatementError) -> bool:
    """Whether our role lacks a privilege, or may not see an object at all."""
    return error.missing or "privilege" in str(error)


def rows_if_visible(warehouse: Database, sql: str) -> list[Row]:
    """Run a query. Return no rows if it names something that does not exist, or that our role may not see."""
    try:
        return warehouse.query(sql)
    except StatementError as error:
        if error.missing:
            return []
        raise
