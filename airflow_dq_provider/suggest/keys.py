"""Checks a table's declared keys, and looks for others. Columns that are unique by mere chance are no key."""

from __future__ import annotations

import math
from collections.abc import Sequence

from airflow_dq_provider.collect.aggregates import TIMES, aggregate
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence, Key, key_columns

_LEAST_EXPECTED_REPEATS = 5
"""Unique values count as a key only if random ones would have repeated at least this often."""
_MOST_COLUMNS = 4
_MOST_CANDIDATES = 20
_LONGEST_PART = 64
_DAY = 86400 * 10**6


def find_keys(reader: Reader, evidence: Evidence) -> list[Key]:
    table = evidence.table
    declared = [key for key in dict.fromkeys((table.primary_key, *table.unique_keys)) if key]
    declared = [key for key in declared if evidence.columns.keys() >= {*key}]  # A column may have been refused.
    keys = [Key(columns, True, repeats) for columns, repeats in _count_repeats(reader, evidence, declared).items()]
    keys += [
        Key((name,))
        for name, stats in evidence.columns.items()
        if (name,) not in declared and stats.distinct == evidence.rows > 1 and _is_key(stats, evidence)
    ]
    return keys or _find_composite_key(reader, evidence)


def _count_repeats(reader: Reader, evidence: Evidence, keys: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    """Count the rows beyond the first of each value, for each key. Rows with a NULL in the key are left out."""
    dialect, wanted = evidence.dialect, {}
    for key in keys:
        filled = " AND ".join(f"{dialect.quoted(name)} IS NOT NULL" for name in key)
        values = dialect.subquery(
            f"SELECT DISTINCT {key_columns(dialect, evidence.table, key)} FROM {evidence.source} WHERE {filled}"
        )
        wanted[str(key)] = {"repeats": f"{dialect.count_if(filled)} - (SELECT COUNT(*) FROM {values})"}
    found = aggregate(reader.warehouse, evidence.source, wanted).values if wanted else {}
    return {key: int(found[str(key)]["repeats"]) for key in keys if str(key) in found}


def _chance_would_repeat(rows: int, possible: float) -> bool:
    return rows * (rows - 1) / 2 >= _LEAST_EXPECTED_REPEATS * possible


def _can_identify(stats: ColumnStats) -> bool:
    return (
        stats.is_integer or stats.family in TIMES or (stats.family is Family.TEXT and stats.max_length <= _LONGEST_PART)
    )


def _is_key(stats: ColumnStats, evidence: Evidence) -> bool:
    if not _can_identify(stats):
        return False
    if stats.is_identifier or (stats.family not in TIMES and stats.name == next(iter(evidence.table.columns))):
        return True
    if stats.family is Family.TEXT:
        return stats.format is not None and evidence.rows >= 100
    if stats.low is None or stats.high is None or stats.family is Family.TIMESTAMP:
        return False
    return _chance_would_repeat(
        evidence.rows, float(stats.high - stats.low) / (_DAY if stats.family is Family.DATE else 1) + 1
    )


def _find_composite_key(reader: Reader, evidence: Evidence) -> list[Key]:
    """Start from the identifier or time with most values, and keep adding the column that leaves fewest repeats."""
    rows = evidence.rows
    candidates = sorted(
        (s for s in evidence.columns.values() if s.count == rows and 1 < (s.distinct or 0) < rows and _can_identify(s)),
        key=lambda stats: (not (stats.is_identifier or stats.family in TIMES), -(stats.distinct or 0)),
    )[:_MOST_CANDIDATES]
    chosen = candidates[:1]
    while 0 < len(chosen) < _MOST_COLUMNS:
        names = tuple(stats.name for stats in chosen)
        possible = math.prod(stats.distinct or 0 for stats in chosen)
        options = [
            s for s in candidates if s.name not in names and _chance_would_repeat(rows, possible * (s.distinct or 0))
        ]
        repeats = _count_repeats(reader, evidence, [(*names, stats.name) for stats in options])
        tried = [stats for stats in options if (*names, stats.name) in repeats]
        if not tried:
            break
        # Of equals, a label makes a better key than a quantity.
        best = min(tried, key=lambda s: (repeats[(*names, s.name)], not s.is_identifier, s.family is Family.NUMBER))
        chosen.append(best)
        if not repeats[(*names, best.name)]:
            return [Key(tuple(name for name in evidence.columns if name in (*names, best.name)))]
    return []
