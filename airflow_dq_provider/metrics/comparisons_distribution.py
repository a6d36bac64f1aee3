"""Measures how much the distributions of two columns differ.

Shares are never computed in SQL, where a division may keep few decimals. With ``a`` of our ``A`` values and ``b`` of
their ``B``, the gap ``a/A - b/B`` is the whole number ``a*B - b*A`` over ``A*B``.
"""

from __future__ import annotations

from typing import NamedTuple

from airflow_dq_provider.metrics.comparisons import ORDERED, BothSides
from airflow_dq_provider.metrics.scope import Ratio


class Distance(NamedTuple):
    """Aggregates over ``source``. The ratio's denominator is 0 or NULL if a side has no values."""

    value: Ratio
    source: str
    nans: str | None
    """Not 0 if a value is NaN, which has no place in the order."""


def distance(sides: BothSides) -> Distance:
    sql, (column,) = sides.dialect, sides.columns
    gap, scale = _gap(sides), f"MAX({sql.as_decimal('DQ_OURS_TOTAL', 0)} * DQ_THEIRS_TOTAL)"
    if column.type.family not in ORDERED:
        return Distance(Ratio(f"SUM({gap})", f"2 * {scale}"), _counts(sides), None)
    nans = sql.count_if(f"NOT ({sql.is_not_nan(column.sql)})") if sql.can_be_nan(column.type) else None
    return Distance(Ratio(f"MAX({gap})", scale), _counts(sides), nans)


def widest_gaps_query(sides: BothSides, name: str) -> str:
    """Return a query for each value's share on both sides, with the widest gap first. ``name`` is that of the field."""
    sql, (column,) = sides.dialect, sides.columns
    ordered = column.type.family in ORDERED
    share = "cumulative_share" if ordered else "share"
    ours, theirs = (f"{sql.as_float(f'DQ_{side}_PART')} / NULLIF(DQ_{side}_TOTAL, 0)" for side in ("OURS", "THEIRS"))
    shown = [
        (column.sql, name),
        ("DQ_OURS", "dq_ours_rows"),
        ("DQ_THEIRS", "dq_theirs_rows"),
        (ours, f"dq_ours_{share}"),
        (theirs, f"dq_theirs_{share}"),
        (f"{ours} - {theirs}", "dq_difference"),
    ]
    order = [f"{_gap(sides)} DESC", column.sql]
    if sql.can_be_nan(column.type):  # One NaN makes the result an error.
        order.insert(0, f"CASE WHEN {sql.is_not_nan(column.sql)} THEN 1 ELSE 0 END")
    selected = ",\n  ".join(f"{value} AS {sql.quoted(label)}" for value, label in shown)
    return f"SELECT {selected}\nFROM {_counts(sides)}\nORDER BY {', '.join(order)}"


def _counts(sides: BothSides) -> str:
    """Return a subquery with a row for each value, and each side's counts.

    A side's PART is its number of rows with that value. For numbers and times, it also includes all lower values.
    """
    (column,) = sides.columns
    selected = [column.sql]
    for count in ("DQ_OURS", "DQ_THEIRS"):
        running = f"SUM({count}) OVER (ORDER BY {column.sql} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
        part = running if column.type.family in ORDERED else count
        selected.append(f"{count}, {part} AS {count}_PART, SUM({count}) OVER () AS {count}_TOTAL")
    values = sides.tallies(f"{column.sql} IS NOT NULL")
    return sides.dialect.subquery("SELECT " + ",\n  ".join(selected) + f"\nFROM {values}")


def _gap(sides: BothSides) -> str:
    # The product of two counts can outgrow 64 bits.
    ours, theirs = (sides.dialect.as_decimal(f"DQ_{side}_PART", 0) for side in ("OURS", "THEIRS"))
    return f"ABS({ours} * DQ_THEIRS_TOTAL - {theirs} * DQ_OURS_TOTAL)"
