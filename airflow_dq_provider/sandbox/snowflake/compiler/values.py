"""VALUES lists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import unify
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, positional, select_list
from airflow_dq_provider.sandbox.snowflake.sql.packed_values import CellTemplate
from airflow_dq_provider.sandbox.snowflake.sql.parsed import PackedValues
from airflow_dq_provider.sandbox.snowflake.types import SEMI_STRUCTURED, Field


def compile_values(node: exp.Expr, scope: Scope, defaults: Sequence[Value] = ()) -> Relation:
    """Compile a VALUES list. In an INSERT, `defaults` holds the value of the keyword DEFAULT for each column."""
    rows = [row.expressions for row in node.expressions]
    if scope.parsed and rows[0] and isinstance(rows[0][0], exp.Placeholder) and rows[0][0].name in scope.parsed.packs:
        return _packed(scope.parsed.packs[rows[0][0].name], scope, defaults)
    if not rows[0] or any(len(row) != len(rows[0]) for row in rows):
        raise errors.compilation("The rows of a VALUES clause differ in their number of columns.", 2020, "21S01")
    columns = [
        unify([_cell(cell, scope, defaults[index : index + 1]) for cell in cells], "VALUES")
        for index, cells in enumerate(zip(*rows, strict=True))
    ]
    listed = ", ".join(f"({', '.join(value.sql for value in row)})" for row in zip(*columns, strict=True))
    sql = f"SELECT * FROM (VALUES {listed}) AS v({', '.join(positional(len(columns)))})"
    return Relation(sql, _fields([column[0] for column in columns]))


def _fields(values: Sequence[Value]) -> list[Field]:
    return [Field(f"COLUMN{index}", value.type) for index, value in enumerate(values, 1)]


def _cell(node: exp.Expr, scope: Scope, default: Sequence[Value]) -> Value:
    if default and isinstance(node, (exp.Var, exp.Column)) and node.sql().upper() == "DEFAULT":
        return default[0]
    value = scope.value(node)
    if value.family in SEMI_STRUCTURED:  # Snowflake wants INSERT ... SELECT for these.
        raise errors.compilation(f"Invalid expression [{node.sql('snowflake')}] in VALUES clause", 2014, "22000")
    return value


def _packed(pack: PackedValues, scope: Scope, defaults: Sequence[Value]) -> Relation:
    arrays, values = {}, []
    for index, (column, trees) in enumerate(zip(pack.columns, pack.templates, strict=True)):
        arrays[f"literal{index}"] = pa.array(column.literals, pa.string())
        arrays[f"template{index}"] = pa.array(column.template_of_row, pa.int32())
        cells = [
            _cell(
                tree,
                replace(scope, packed_literal=_literal_column(template, f"literal{index}")),
                defaults[index : index + 1],
            )
            for template, tree in zip(column.templates, trees, strict=True)
        ]
        cells = unify(cells, "VALUES")
        branches = " ".join(f"WHEN {number} THEN {cell.sql}" for number, cell in enumerate(cells))
        values.append(Value(f"CASE template{index} {branches} END", cells[0].type) if len(cells) > 1 else cells[0])
    source = scope.compilation.input(Result((), pa.table(arrays)))
    return Relation(f"SELECT {select_list(values)} FROM {source.sql}", _fields(values))


def _literal_column(template: CellTemplate, column: str) -> Value:
    if template.literal_type == types.TEXT:
        return Value(column, types.TEXT)
    # Only the rows of this template hold such a number, but DuckDB may compute the cast for all of them.
    return Value(f"TRY_CAST({column} AS {template.literal_type.duckdb})", template.literal_type)
