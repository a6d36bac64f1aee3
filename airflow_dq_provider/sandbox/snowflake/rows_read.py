"""Estimates how many rows Snowflake would read for a statement.

Snowflake has no indexes. It skips a micro-partition only if its smallest and largest values rule it out, and that
works for numbers and times that grow as rows are added. So a table's rows count as read unless they fail a condition
that compares only such columns with constants, in the WHERE clause beside the table. Conditions on text, joins and
LIMIT save nothing here.
"""

from __future__ import annotations

from collections import Counter

import sqlglot
from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.statements.dispatch import run_script
from airflow_dq_provider.sandbox.snowflake.tokens import parse_name
from airflow_dq_provider.sandbox.snowflake.types import Family

_ORDERED = (Family.NUMBER, Family.FLOAT, Family.DATE, Family.NTZ, Family.LTZ, Family.TZ)
_PRUNING_NODES = (
    *(exp.And, exp.Or, exp.Paren, exp.Between, exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Neg),
)


def rows_read(account: Account, statement: str) -> Counter[str]:
    """Return the rows by table, as the tables are now. Views, system views and DDL are not counted."""
    counts: Counter[str] = Counter()
    if statement.split()[0].upper() not in ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE"):
        return counts
    for node in sqlglot.parse_one(statement, "snowflake").find_all(exp.Table):
        reader = node.find_ancestor(exp.Select, exp.Update, exp.Delete, exp.Merge)
        if reader is None or not node.catalog or node.catalog.upper() == "SNOWFLAKE":
            continue
        name = exp.table_name(node, "snowflake")
        table = None if node.db.upper() == "INFORMATION_SCHEMA" else Session(account).find_table(parse_name(name))
        if table and table.query is None:
            ordered = {column.name for column in table.columns if column.type.family in _ORDERED}
            where = " AND ".join(["TRUE", *_pruning_conditions(reader, node, ordered)])
            query = f"SELECT COUNT(*) FROM {name} AS {node.alias_or_name} WHERE {where}"
            counts[table.name] += run_script(account, query)[0][0]
    return counts


def _pruning_conditions(reader: exp.Expr, table: exp.Table, ordered: set[str]) -> list[str]:
    def prunes(condition: exp.Expr) -> bool:
        columns = list(condition.find_all(exp.Column))
        own = all(one.name.upper() in ordered and one.table in ("", table.alias_or_name) for one in columns)
        between_columns = any(isinstance(one.args.get("expression"), exp.Column) for one in condition.walk())
        return own and not between_columns and all(isinstance(part, _PRUNING_NODES) for part in condition.walk())

    where = reader.args.get("where")
    conditions = [] if not where else where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
    return [f"({condition.sql('snowflake')})" for condition in conditions if prunes(condition)]
