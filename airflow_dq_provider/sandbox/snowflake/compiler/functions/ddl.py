"""GET_DDL, for tables and views."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Table
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, text
from airflow_dq_provider.sandbox.snowflake.tokens import display, parse_name


@function("GET_DDL", 2, 3)
def _get_ddl(call: Call) -> Value:
    compilation = call.scope.compilation
    compilation.mark_nondeterministic(call.name)
    kind = call.constant_text(0).upper()
    if kind not in ("TABLE", "VIEW"):
        raise errors.not_modelled(f"GET_DDL of a {kind}")
    table = compilation.session.table(parse_name(call.constant_text(1)), kind.capitalize(), call.scope.namespace)
    if table.secure and not compilation.rights.owns(table):
        raise errors.compilation("Object does not exist, or operation cannot be performed.", 2043, "02000")
    is_qualified = len(call.nodes) == 3 and call.arguments[2].sql == "True"
    return text(_definition(table, table.full_name if is_qualified else display(table.name)))


def _definition(table: Table, name: str) -> str:
    modifier = "secure " if table.secure else "TRANSIENT " if table.transient and not table.query else ""
    lines = [_column(table, column) for column in table.columns]
    lines += [f"{key.kind.lower()} {_names(table, key.columns)}" for key in table.keys if not key.target]
    head = f"{table.kind.value.lower()} {name}" if table.query else f"{table.kind.value} {name} "
    ddl = f"create or replace {modifier}{head}(\n\t" + ",\n\t".join(lines) + "\n)"
    if applied := table.row_policy:
        ddl += f" WITH ROW ACCESS POLICY {applied.policy.full_name} ON {_names(table, applied.columns)}"
    if table.comment is not None:
        ddl += f" COMMENT={_literal(table.comment)}"
    return f"{ddl} as {table.query.text};" if table.query else f"{ddl};"


def _column(table: Table, column: Column) -> str:
    parts = [display(column.name)] if table.query else [display(column.name), str(column.type)]
    if not column.nullable:
        parts.append("NOT NULL")
    if column.default:
        parts.append(f"DEFAULT {column.default.text}")
    if mask := column.mask:
        using = f" USING {_names(table, mask.columns)}" if mask.columns[1:] else ""
        parts.append(f"WITH MASKING POLICY {mask.policy.full_name}{using}")
    if column.comment is not None:
        parts.append(f"COMMENT {_literal(column.comment)}")
    return " ".join(parts)


def _names(table: Table, ids: tuple[int, ...]) -> str:
    return f"({', '.join(map(display, table.column_names(ids)))})"


def _literal(comment: str) -> str:
    return "'" + comment.replace("\\", "\\\\").replace("'", "''") + "'"
