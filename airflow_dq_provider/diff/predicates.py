"""Compares two SQL conditions by the parts that they join with AND or OR."""

from __future__ import annotations

from airflow_dq_provider.diff.effects import Effect
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.sql.definitions import hash_query
from airflow_dq_provider.sql.parsing import dialect_of, parse_expression


def compare_predicates(before: Fragment, after: Fragment) -> Effect:
    """Return WEAKENS if the condition is now true of more rows, as when ``a AND b`` becomes ``a`` or ``a OR b``."""
    if hash_query(before.text, before.platform) == hash_query(after.text, after.platform):
        return Effect.NONE
    (old_all, old_any), (new_all, new_any) = ((_parts(one, "and"), _parts(one, "or")) for one in (before, after))
    if old_all == new_all or old_any == new_any:
        return Effect.NONE
    if old_all > new_all or old_any < new_any or old_all & new_any:
        return Effect.WEAKENS
    if old_all < new_all or old_any > new_any or old_any & new_all:
        return Effect.TIGHTENS
    return Effect.UNCERTAIN


def _parts(condition: Fragment, joined_by: str) -> set[str]:
    tree, platform = parse_expression(condition.text, condition.platform)[1].unnest(), condition.platform
    parts = tree.flatten() if tree.key == joined_by else [tree]
    return {hash_query(part.unnest().sql(dialect_of(platform)), platform) for part in parts}
