"""Finds pairs of columns of which one is never below the other, such as ``shipped_on >= ordered_on``.

One scan compares the pairs in every row. A second tests whether the pairs that are in order could be so by chance.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

from airflow_dq_provider.collect.aggregates import aggregate, micros
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.tables import TIMES, Family
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence, Ordering
from airflow_dq_provider.suggest.vocabulary import EXTREMES, MONEY, QUANTITIES

_MOST_PAIRS = 100
_MOST_PROPOSED = 5
_LEAST_BY_CHANCE = 10
"""An order counts only if it would break in this many rows, were the two columns' values paired at random."""
_LEAST_TIES = 5
# Every platform's keywords with an underscore start in one of these ways.
_NO_KEYWORD = re.compile(r"(?!(assert|connect|current|graph|match|pivot|session|system|try)_)[a-z][a-z0-9]*_\w+")

_Pair = tuple[ColumnStats, ColumnStats]


def find_orderings(reader: Reader, evidence: Evidence) -> list[Ordering]:
    columns = [stats for stats in evidence.columns.values() if _is_time_or_quantity(evidence, stats)]
    pairs = [pair for pair in combinations(columns, 2) if _can_compare(*pair)]
    pairs.sort(key=lambda pair: (pair[0].family not in TIMES, not _have_related_names(*pair)))
    in_order, means = _compare(reader, evidence, pairs[:_MOST_PAIRS])
    found = _beyond_chance(reader, evidence, in_order, means)
    return [one for one in found if not _follows_from_others(one, found)][:_MOST_PROPOSED]


def _is_time_or_quantity(evidence: Evidence, stats: ColumnStats) -> bool:
    # A column that is withheld, or holds NaN, has no ends.
    if stats.low is None or (stats.distinct or 0) <= 2 or stats.count < 4 * _LEAST_BY_CHANCE:
        return False
    return stats.family in TIMES or not (stats.is_identifier or evidence.in_key(stats.name))


def _overlap(one: ColumnStats, other: ColumnStats) -> tuple[float, float]:
    lows, highs = (one.low or 0, other.low or 0), (one.high or 0, other.high or 0)
    return float(max(lows)), float(min(highs))


def _can_compare(one: ColumnStats, other: ColumnStats) -> bool:
    """Return whether an order between the two columns would mean something.

    Times must be of the same kind, or the session's zone would affect the result. The ranges must overlap, or the order
    would hold for any pairing of the values.
    """
    low, high = _overlap(one, other)
    return one.column.type.time_kind == other.column.type.time_kind and low < high


def _have_related_names(one: ColumnStats, other: ColumnStats) -> bool:
    kinds = (MONEY, EXTREMES, QUANTITIES)
    return bool(one.words & other.words) or any(one.words & kind and other.words & kind for kind in kinds)


def _spelled(evidence: Evidence, stats: ColumnStats) -> str:
    """Return a column's name in SQL, without quotes where that is safe."""
    name = evidence.yaml_name(stats.name)
    return name if _NO_KEYWORD.fullmatch(name) else evidence.dialect.quoted(stats.name)


def _as_float(evidence: Evidence, stats: ColumnStats) -> str:
    dialect = evidence.dialect
    return dialect.as_float(micros(dialect, stats.column) if stats.family in TIMES else dialect.quoted(stats.name))


def _compare(reader: Reader, evidence: Evidence, pairs: Sequence[_Pair]) -> tuple[list[Ordering], dict[str, float]]:
    """Return the pairs that are in order in every row, and the mean of each column."""
    count_if, wanted = evidence.dialect.count_if, {}
    for position, pair in enumerate(pairs):
        left, right = (_spelled(evidence, stats) for stats in pair)
        wanted[f"pair {position}"] = {sign: count_if(f"{left} {sign} {right}") for sign in "<=>"}
        wanted |= {f"column {stats.name}": {"mean": f"AVG({_as_float(evidence, stats)})"} for stats in pair}
    values = aggregate(reader.warehouse, evidence.source, wanted).values if wanted else {}
    found = []
    for position, (one, other) in enumerate(pairs):
        counts = values.get(f"pair {position}")
        # Columns that are always equal may be copies, or a row's two times before its first update.
        if not counts or bool(counts["<"]) == bool(counts[">"]):
            continue
        # Miles may always exceed minutes. Numbers in one unit have related names, or else sometimes meet.
        meet = counts["="] >= _LEAST_TIES and one.is_integer == other.is_integer
        if one.family is Family.NUMBER and not (meet or _have_related_names(one, other)):
            continue
        greater, lesser = (one, other) if counts[">"] else (other, one)
        expression = f"{_spelled(evidence, greater)} >= {_spelled(evidence, lesser)}"
        found.append(Ordering(greater, lesser, expression, sum(counts[sign] for sign in "<=>"), counts["="]))
    means = {name: float(values[key]["mean"]) for name in evidence.columns if (key := f"column {name}") in values}
    return found, means


def _beyond_chance(
    reader: Reader, evidence: Evidence, orderings: Sequence[Ordering], means: Mapping[str, float]
) -> list[Ordering]:
    """Return the orderings that values paired at random would break.

    If a share p of the greater column is at or below some point, and a share q of the lesser column is above it,
    then at least p times q of random pairs are out of order. A few points are tried.
    """
    dialect, wanted, points = evidence.dialect, {}, []
    for position, (greater, lesser, expression, *_) in enumerate(orderings):
        low, high = _overlap(greater, lesser)
        middles = (means.get(greater.name, low), means.get(lesser.name, low), low / 2 + high / 2)
        points.append({point for point in middles if low <= point <= high})
        wanted[str(position)] = {
            f"{sign} {point}": dialect.count_if(
                f"{expression} AND {_as_float(evidence, stats)} {sign} {dialect.as_float(dialect.text(repr(point)))}"
            )
            for point in points[position]
            for stats, sign in ((greater, "<="), (lesser, ">"))
        }
    values = aggregate(reader.warehouse, evidence.source, wanted).values if wanted else {}
    return [
        ordering
        for position, ordering in enumerate(orderings)
        if (counts := values.get(str(position)))
        and any(counts[f"<= {at}"] * counts[f"> {at}"] >= _LEAST_BY_CHANCE * ordering.rows for at in points[position])
    ]


def _follows_from_others(ordering: Ordering, found: Sequence[Ordering]) -> bool:
    """Return whether ``c >= a`` follows from ``c >= b`` and ``b >= a``, where b has a value whenever a or c does."""
    return any(
        upper.greater is ordering.greater
        and upper.lesser is lower.greater
        and lower.lesser is ordering.lesser
        and (upper.rows == upper.greater.count or lower.rows == lower.lesser.count)
        for upper in found
        for lower in found
    )
