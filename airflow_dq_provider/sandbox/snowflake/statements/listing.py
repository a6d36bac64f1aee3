"""The columns and rows of one SHOW statement, such as SHOW TABLES."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from airflow_dq_provider.sandbox.snowflake.results import Row, fields
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.tokens import Name
from airflow_dq_provider.sandbox.snowflake.types import LTZ, Field

CREATED = fields(created_on=LTZ)


@dataclass(frozen=True)
class Listing:
    fields: Sequence[Field]  # The second is the name that LIKE and STARTS WITH look at.
    rows: Callable[[Execution, Name], Iterator[Row]]  # Given the path that IN names.


def flag(condition: object) -> str:
    return "Y" if condition else "N"
