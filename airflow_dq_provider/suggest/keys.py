"""Checks a table's declared keys, and looks for others. Columns that are unique only by chance do not count."""

from __future__ import annotations

import math
from collections.abc import Sequence

from airflow_dq_provider.collect.aggregates import aggregate
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.model.tables import TIMES, Family
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence, Key, key_columns
from airflow_dq_provider.suggest.vocabulary import MEASURES

_LEAST_EXPECTED_REPEATS = 5
"""Unique values count as a key only if random ones would have repeated at least this often."""
_MOST_COLUMNS = 4
_MOST_CANDIDATES = 9
_MOST_REPEATED = 0.001
"""Columns that repeat in no more than this share of the rows may be a key with a fault."""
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
    """Grow a key from the table's first identifier or time, and failing that from the one with most values."""
    candidates = sorted(
        (stats for stats in evidence.columns.values() if _can_be_part(stats, evidence.rows)),
        key=lambda stats: (not _is_id_or_time(stats), stats.family is Family.NUMBER, -(stats.distinct or 0)),
    )
    # Text is more often a part of a key than a number is, but a wide table's text must not crowd the numbers out.
    numbers = [stats for stats in candidates if stats.family is Family.NUMBER and not stats.is_identifier]
    others = [stats for stats in candidates if stats not in numbers]
    candidates = others[: max(_MOST_CANDIDATES - len(numbers), _MOST_CANDIDATES * 2 // 3)]
    candidates += numbers[: _MOST_CANDIDATES - len(candidates)]
    in_order = [stats for stats in evidence.columns.values() if stats in candidates]
    starts = [*(list(filter(_is_id_or_time, in_order)) or in_order)[:1], *candidates[:1]]
    found = []
    for start in {stats.name: stats for stats in starts}.values():
        if key := _grow_key(reader, evidence, start, in_order):
            found.append(key)
            if not key.repeats:
                break
    return sorted(found, key=lambda key: key.repeats)[:1]


def _is_id_or_time(stats: ColumnStats) -> bool:
    return stats.is_identifier or stats.family in TIMES


def _can_be_part(stats: ColumnStats, rows: int) -> bool:
    if stats.count < rows or not 1 < (stats.distinct or 0) < rows or not _can_identify(stats):
        return False
    return stats.family is not Family.NUMBER or stats.is_identifier or not (stats.negatives or stats.words & MEASURES)


def _grow_key(reader: Reader, evidence: Evidence, start: ColumnStats, candidates: Sequence[ColumnStats]) -> Key | None:
    """Keep adding the column that leaves the fewest duplicates. If no key is found, return a nearly unique one."""
    names: tuple[str, ...] = (start.name,)
    rows, nearly = evidence.rows, None
    repeats = rows - (start.distinct or 0)
    while len(names) < _MOST_COLUMNS:
        # At least so many pairs of rows agree so far. By chance, one in n of them also agrees on a column of n values.
        pairs = max(repeats, rows * repeats / (rows - repeats) / 2)
        by_chance = {stats.name: pairs / (stats.distinct or 1) for stats in candidates if stats.name not in names}
        options = [(*names, name) for name, expected in by_chance.items() if expected >= _LEAST_EXPECTED_REPEATS]
        counted = _count_repeats(reader, evidence, options)
        if not counted:
            break
        # Of equals, a label makes a better key than a number, and then the column that comes first.
        added = {key: evidence.columns[key[-1]] for key in counted}
        names = min(counted, key=lambda k: (counted[k], not added[k].is_identifier, added[k].family is Family.NUMBER))
        if not (repeats := counted[names]):
            return Key(_in_table_order(evidence, _without_spare_columns(reader, evidence, names)))
        if not nearly and repeats <= min(rows * _MOST_REPEATED, by_chance[names[-1]] / 20):
            nearly = Key(_in_table_order(evidence, names), repeats=repeats)
    return nearly


def _without_spare_columns(reader: Reader, evidence: Evidence, key: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the columns that later ones made needless. The key is known to repeat without its last."""
    for spare in key[:-1]:
        rest = tuple(name for name in key if name != spare)
        possible = math.prod(evidence.columns[name].distinct or 0 for name in rest)
        if possible >= evidence.rows and _count_repeats(reader, evidence, [rest]).get(rest) == 0:
            key = rest
    return key


def _in_table_order(evidence: Evidence, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in evidence.columns if name in names)
