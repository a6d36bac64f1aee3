"""Counts the keys that differ by joining whole rows, which on some platforms is much quicker than grouping them.

If no row has more than one partner, each row that has one is there once on each side, and so the keys that differ are
just those of the rows without a partner. The join shows whether that is so: a row with two partners comes out twice.
"""

from __future__ import annotations

from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.scope import group_by_sql


def joined_count(sides: BothSides, key_length: int) -> tuple[str, str]:
    """Return an aggregate and what follows its FROM. It is NULL if a row has several partners, or there are no rows."""
    sql, key = sides.dialect, sides.columns[:key_length]
    # Both are taken from the union, so that they have the very types that grouping would compare.
    ours, theirs = (f"(SELECT * FROM {sides.rows()} WHERE DQ_SIDE = {side})" for side in (1, -1))
    same = " AND ".join(f"DQ_O.{one.sql} IS NOT DISTINCT FROM DQ_T.{one.sql}" for one in sides.columns)
    alone = "(DQ_O.DQ_SIDE IS NULL OR DQ_T.DQ_SIDE IS NULL)"
    keys = (f"CASE WHEN {alone} THEN COALESCE(DQ_O.{one.sql}, DQ_T.{one.sql}) END" for one in key)
    selected = ", ".join(f"{sql.comparable(own, one.type)} AS {one.sql}" for own, one in zip(keys, key, strict=True))
    total = f"(SELECT COUNT(*) FROM {sides.rows()})"
    # A million copies of a row on each side would make a trillion pairs. One pair too many is enough to tell.
    joined = sql.subquery(
        f"SELECT {selected}, {alone} AS DQ_ALONE\nFROM {ours} AS DQ_O\nFULL JOIN {theirs} AS DQ_T ON {same}\n"
        f"LIMIT {total} + 1"
    )
    by_key = sql.subquery(
        f"SELECT DQ_ALONE, COUNT(*) AS DQ_JOINED FROM {joined}\nGROUP BY DQ_ALONE, {group_by_sql(sql, key)}"
    )
    seen = "SUM(CASE WHEN DQ_ALONE THEN DQ_JOINED ELSE 2 * DQ_JOINED END)"
    return f"CASE WHEN {seen} = {total} THEN {sql.count_if('DQ_ALONE')} END", by_key
