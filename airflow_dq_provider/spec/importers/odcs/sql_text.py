"""The few pieces of SQL that reading and writing a contract need, in a platform's dialect."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from airflow_dq_provider.model.names import Name, qualified


def identifier(name: Name, platform: str) -> str:
    """Return a name as SQL. It is quoted only where it must be, since quotes make letter case count."""
    is_plain = qualified(name.stored) == name.stored and "$" not in name.text
    return exp.to_identifier(name.text, quoted=name.exact or not is_plain).sql(platform)


def text_literal(text: str, platform: str) -> str:
    return exp.Literal.string(text).sql(platform)


def cast(sql: str, type_: str, platform: str) -> str:
    return exp.Cast(this=exp.Var(this=sql), to=exp.DataType.build(type_)).sql(platform)


def is_type(written: str, platform: str) -> bool:
    try:
        return not exp.DataType.build(written, dialect=platform).is_type("unknown")
    except (SqlglotError, ValueError):
        return False
