"""Collations. DuckDB's own lack most of Snowflake's options, so text is compared by a key without what is ignored.

Under 'en-ci-ai' the key of 'Été' is 'ete'. Keys sort by code point, whatever the locale.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value

_KEYS = {
    "trim": "trim({}, ' ')",
    "ltrim": "ltrim({}, ' ')",
    "rtrim": "rtrim({}, ' ')",
    "pi": r"regexp_replace({}, '[\pP\pZ]', '', 'g')",
    "ai": "strip_accents({})",
    "ci": "lower({})",
    "lower": "lower({})",
    "upper": "upper({})",
}


def collation_of(values: Sequence[Value]) -> str:
    """Return the collation of an operation on the values. COLLATE wins over a column's, and that over having none."""
    collated = [value for value in values if value.type.collation]
    strongest = [value for value in collated if value.explicit_collation] or collated
    found = list(dict.fromkeys(value.type.collation for value in strongest))
    if len(found) > 1:
        raise errors.compilation(f"Incompatible collations: '{found[0]}' and '{found[1]}'")
    return found[0] if found else ""


def text_type(values: Sequence[Value]) -> types.Type:
    """Return the type of text that is made from the values."""
    collation = collation_of(values)
    return replace(types.TEXT, collation=collation) if collation else types.TEXT


def without_collation(value: Value) -> Value:
    return Value(value.sql, replace(value.type, collation=""), value.constant) if value.type.collation else value


def sort_key(sql: str, collation: str) -> str:
    """Return SQL that is equal for two texts exactly if the collation takes them for equal."""
    options = collation.split("-")
    for option, template in _KEYS.items():
        sql = template.format(sql) if option in options else sql
    return sql


def search_key(sql: str, collation: str, function: str) -> str:
    """Return the key for a function that looks for one text inside another, such as LIKE."""
    if "pi" in collation.split("-") or "trim" in collation:
        raise errors.not_modelled(f"{function} with the collation '{collation}'")
    return sort_key(sql, collation)


def refuse_collation(function: str, values: Sequence[Value]) -> None:
    """Refuse collated arguments (Assumption.COLLATED_REGEX)."""
    if any(value.type.collation for value in values):
        raise errors.compilation(f"Function {function} does not support collation.")
