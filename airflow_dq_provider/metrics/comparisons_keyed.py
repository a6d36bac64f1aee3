"""Finds the keys whose rows are not the same on both sides.

Both sides are grouped together rather than joined. GROUP BY treats two NULLs as equal on every platform, and it counts
the copies of a row, which a join would multiply.
"""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.scope import Operand, group_by_sql, listed
from airflow_dq_provider.model.assertion import ComparisonAssertion

_WHOLE_PARTITION = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
_SIDES = ("OURS", "THEIRS")
_DIFFERENCE = (
    "CASE WHEN DQ_OURS_ROWS = 0 THEN 'only in theirs' WHEN DQ_THEIRS_ROWS = 0 THEN 'only in ours'\n"
    "    WHEN DQ_OURS_ROWS > DQ_THEIRS_ROWS THEN 'more rows in ours'\n"
    "    WHEN DQ_OURS_ROWS < DQ_THEIRS_ROWS THEN 'more rows in theirs' ELSE 'different' END"
)


def differing_keys(sides: BothSides, key_length: int) -> str:
    """Return what follows FROM to give one row for each such key."""
    sql, key = sides.dialect, sides.columns[:key_length]
    rows = sides.rows(in_order=sql.sorts_to_group)
    unmatched = sql.subquery(
        f"SELECT {listed(key)} FROM {rows}\nGROUP BY {group_by_sql(sql, sides.columns)} HAVING SUM(DQ_SIDE) <> 0"
    )
    if key == sides.columns:
        return unmatched
    return sql.subquery(f"SELECT {listed(key)} FROM {unmatched}\nGROUP BY {group_by_sql(sql, key)}")


def any_row(sides: BothSides) -> str:
    """Return a scalar subquery that is 1 if either side has a row, and otherwise 0."""
    first = sides.dialect.subquery(f"SELECT DQ_SIDE FROM {sides.rows()} LIMIT 1")
    return f"(SELECT COUNT(*) FROM {first})"


def differing_keys_query(sides: BothSides, assertion: ComparisonAssertion) -> str:
    """Return a query with a row for each such key: how it differs, in which fields, and both sides' values."""
    sql, length = sides.dialect, assertion.key_length
    key, fields = sides.columns[:length], sides.columns[length:]
    names = [name.text for name in assertion.fields]
    shown = [(column.sql, name) for column, name in zip(key, names, strict=False)]
    shown.append((_DIFFERENCE, "dq_difference"))
    shown += [(sql.as_integer(f"DQ_{side}_ROWS"), f"dq_{side.lower()}_rows") for side in _SIDES]
    if fields:
        shown.append((_differing_fields(sides, fields, names[length:]), "dq_fields"))
    for column, name in zip(fields, names[length:], strict=True):
        shown += [(f"{column.sql}_{side}", f"{side.lower()}_{name}") for side in _SIDES]
    selected = ",\n  ".join(f"{value} AS {sql.quoted(name)}" for value, name in shown)
    return f"SELECT {selected}\nFROM {_side_by_side(sides, key, fields)}\nWHERE DQ_POSITION = 1 ORDER BY {listed(key)}"


def _side_by_side(sides: BothSides, key: Sequence[Operand], fields: Sequence[Operand]) -> str:
    """Return the distinct rows of the differing keys. Each has its key's row counts, and one row of either side."""
    sql = sides.dialect
    same_key = "PARTITION BY " + ", ".join(sql.window_key(sql.equatable(*one), one.type) for one in key)
    counted = sql.subquery(
        f"SELECT {listed(sides.columns)}, DQ_OURS, DQ_THEIRS, "
        + "".join(f"SUM(DQ_{side}) OVER ({same_key}) AS DQ_{side}_ROWS, " for side in _SIDES)
        + f"MAX(ABS(DQ_OURS - DQ_THEIRS)) OVER ({same_key}) AS DQ_UNMATCHED\nFROM {sides.tallies()}"
    )
    selected = [listed(key), "DQ_OURS_ROWS, DQ_THEIRS_ROWS"]
    selected.append(f"ROW_NUMBER() OVER ({same_key} ORDER BY DQ_OURS) AS DQ_POSITION")
    for side, other in (_SIDES, _SIDES[::-1]):
        # Of a side's several rows, the one to show is that with the most copies which the other side lacks.
        order = f"SIGN(DQ_{side}) DESC, DQ_{side} - DQ_{other} DESC, {listed(fields)}"
        selected += [
            f"FIRST_VALUE(CASE WHEN DQ_{side} > 0 THEN {field.sql} END) "
            f"OVER ({same_key} ORDER BY {order} {_WHOLE_PARTITION}) AS {field.sql}_{side}"
            for field in fields
        ]
    return sql.subquery("SELECT " + ",\n  ".join(selected) + f"\nFROM {counted} WHERE DQ_UNMATCHED > 0")


def _differing_fields(sides: BothSides, fields: Sequence[Operand], names: Sequence[str]) -> str:
    """Return SQL for text such as ``amount, status``. It is NULL where one side has no row, or no field differs."""
    sql, parts = sides.dialect, []
    for field, name in zip(fields, names, strict=True):
        ours, theirs = (sql.equatable(f"{field.sql}_{side}", field.type) for side in _SIDES)
        parts.append(f"CASE WHEN {ours} IS DISTINCT FROM {theirs} THEN {sql.text(f', {name}')} ELSE '' END")
    joined = "\n    || ".join(parts)
    return f"CASE WHEN DQ_OURS_ROWS > 0 AND DQ_THEIRS_ROWS > 0 THEN NULLIF(SUBSTRING({joined}, 3), '') END"
