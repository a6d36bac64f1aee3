"""Compiled SQL: a piece of DuckDB SQL together with its Snowflake types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.types import SEMI_STRUCTURED, Family, Field, Type


class Value(NamedTuple):
    """A compiled expression. Its SQL needs no further parentheses, and a NUMBER has the same scale in DuckDB."""

    sql: str
    type: Type
    constant: str | Decimal | None = None
    explicit_collation: bool = False  # Set by COLLATE, which takes precedence over a column's collation.

    @property
    def family(self) -> Family:
        return self.type.family


NULL = Value("NULL", types.NULL)


def text(constant: str | None) -> Value:
    if constant is None:
        return Value("CAST(NULL AS VARCHAR)", types.TEXT)
    quoted = "'" + constant.replace("'", "''") + "'"
    sql = "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in constant else quoted
    return Value(sql, types.TEXT, constant)


def numeral(digits: str) -> Value:
    """Compile a number literal, with the smallest NUMBER type that holds it, or as a FLOAT if none does."""
    constant = Decimal(digits)
    if abs(constant.adjusted()) <= 2 * types.MAX_DIGITS:
        whole, _, fraction = f"{constant.copy_abs():f}".partition(".")
        fraction = fraction.rstrip("0")
        if len(whole) + len(fraction) <= types.MAX_DIGITS:
            plain = f"{whole}.{fraction}".rstrip(".")
            return Value(f"(-{plain})" if constant < 0 else plain, types.number(len(whole), len(fraction)), constant)
    if digits.isdecimal():
        raise errors.compilation(f"Integer literal is out of representable range: {digits}")
    return Value(f"CAST('{constant}' AS DOUBLE)", types.FLOAT)


@dataclass(frozen=True)
class Relation:
    """A compiled source of rows: a SELECT whose columns are c0, c1 and so on, or the name of a table or CTE."""

    sql: str
    fields: Sequence[Field]
    stored_as: Sequence[str] | None = None  # The columns of the table or CTE that `sql` names.
    input: str | None = None  # Set if these are exactly the rows of that entry in `Compilation.inputs`.

    @property
    def item(self) -> str:
        return f"({self.sql})" if self.stored_as is None else self.sql

    def values(self, alias: str) -> list[Value]:
        values = []
        for name, (_, type_) in zip(self.stored_as or positional(len(self.fields)), self.fields, strict=True):
            changed_by_arrow = self.input and (type_.family in SEMI_STRUCTURED or type_.family is Family.TZ)
            values.append(Value(f"{alias}.{name}" + (f"::{type_.duckdb}" if changed_by_arrow else ""), type_))
        return values


def positional(count: int) -> list[str]:
    return [f"c{index}" for index in range(count)]


def select_list(values: Sequence[Value]) -> str:
    return ", ".join(f"{value.sql} AS c{index}" for index, value in enumerate(values))
