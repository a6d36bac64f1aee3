"""Parsed SQL, and functions that read names from sqlglot's tree."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.sql.packed_values import PackedColumn
from airflow_dq_provider.sandbox.snowflake.tokens import Name, parse_name


@dataclass(frozen=True)
class PackedValues:
    columns: list[PackedColumn]
    templates: list[list[exp.Expr]]


@dataclass(frozen=True)
class ParsedSql:
    """A syntax tree and its source text. Compiling never changes the tree, so views and functions can reuse it."""

    tree: exp.Expr
    text: str
    packs: dict[str, PackedValues] = field(default_factory=dict)  # By the name of the placeholder that stands for each.


def name_of(node: exp.Expr) -> str:
    return node.name if node.args.get("quoted") else node.name.upper()


def path_of(table: exp.Expr) -> Name:
    if isinstance(table.this, exp.DynamicIdentifier):
        return parse_name(table.this.name)
    parts = [table.args.get(key) for key in ("catalog", "db", "this")]
    if parts[0] and not parts[1]:
        parts[1] = exp.to_identifier("PUBLIC")
    if not all(isinstance(part, exp.Identifier) for part in parts if part):
        raise errors.not_modelled(table.sql("snowflake"))
    return tuple(name_of(part) for part in parts if part)


def allow_only(node: exp.Expr, *keys: str) -> None:
    """Raise an error if the node has any clause other than `keys`, so that no clause is silently ignored."""
    for key, clause in node.args.items():
        if clause and key not in keys:
            raise errors.not_modelled(f"{key.strip('_').upper()} in {node.key.upper()}")
