"""The SQL functions that the sandbox implements itself. `compiler.fallback` handles all others."""

from airflow_dq_provider.sandbox.snowflake.compiler.functions import (
    aggregates,
    dates,
    ddl,
    estimates,
    scalars,
    session,
    strings,
)
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import FUNCTIONS

# Importing a module is what adds its functions to the table.
__all__ = ["FUNCTIONS", "aggregates", "dates", "ddl", "estimates", "scalars", "session", "strings"]
