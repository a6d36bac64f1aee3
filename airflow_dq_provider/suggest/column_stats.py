"""Measures a table's columns. Every row is read, so that what is proposed holds for the table as it is.

The only values that it takes from the database are the least and greatest numbers and times, the hours in which recent
rows arrived, and the values of columns that ``_read_categories`` accepts.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from airflow_dq_provider.collect.aggregates import COMPARABLE, aggregate, finite, micros
from airflow_dq_provider.collect.objects import Column, Relation
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.learning.freshness import is_regular
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS
from airflow_dq_provider.model.tables import TIMES, Family
from airflow_dq_provider.model.values import from_micros, to_micros
from airflow_dq_provider.sql.dialect import Dialect
from airflow_dq_provider.suggest import formats
from airflow_dq_provider.suggest.evidence import ArrivalColumn, ColumnStats, Evidence, comparable
from airflow_dq_provider.suggest.vocabulary import OTHER_TIMES

_MOST_CATEGORIES = 30
_LEAST_ROWS_PER_CATEGORY = 5
_LONGEST_CATEGORY = 64
_COLUMNS_PER_UNION = 50
_HOUR = 3600 * 10**6
_RECENT = 100 * 24 * _HOUR
# Words in the name of a column that tells when its row arrived, the surest first.
_ARRIVALS = tuple(
    re.compile(rf"(?<![a-z])({words})(ed|d)?(_?(at|on|ts|time|date))?(?![a-z])", re.IGNORECASE)
    for words in ("load|ingest|sync|etl|extract|import", "update|modified|change|refresh", "create|insert|event")
)


def measure_columns(reader: Reader, table: Relation, withheld: Collection[str], now: datetime) -> Evidence:
    """Return what the table's columns hold. The ``withheld`` ones are only counted."""
    dialect = reader.warehouse.dialect
    wanted = {name: _aggregates(dialect, column, name in withheld) for name, column in table.columns.items()}
    found = aggregate(reader.warehouse, dialect.table(table.as_table), wanted)
    for name, reason in found.refused.items():
        reader.note_gap("rules", f"{dialect.shown(table.name)}.{dialect.name(name)}", reason)
    columns = {name: _stats(table.columns[name], values, name in withheld) for name, values in found.values.items()}
    evidence = Evidence(dialect, table, found.rows, now, columns)
    _read_formats_and_scales(reader, evidence)
    _read_categories(reader, evidence)
    evidence.arrival = _find_arrival_column(reader, evidence)
    return evidence


def _aggregates(dialect: Dialect, column: Column, withheld: bool) -> dict[str, str]:
    name, value, family = dialect.quoted(column.name), comparable(dialect, column), column.type.family
    wanted = {"count": f"COUNT({name})"}
    if family in COMPARABLE:
        wanted["distinct"] = f"COUNT(DISTINCT {value})"
    if column.type.whole and column.type.scale is None:  # PostgreSQL lists its NUMERIC without a scale.
        wanted["fractions"] = dialect.count_if(f"{name} <> FLOOR({name})")
    if withheld:
        return wanted
    if family is Family.NUMBER or family in TIMES:
        x = finite(dialect, column) if family is Family.NUMBER else micros(dialect, column)
        wanted |= {"low": f"MIN({x})", "high": f"MAX({x})", "finite": f"COUNT({x})"}
        wanted |= {"negatives": dialect.count_if(f"{x} < 0")} if family is Family.NUMBER else {}
    elif family is Family.TEXT:
        wanted |= {"min_length": f"MIN({dialect.length(value)})", "max_length": f"MAX({dialect.length(value)})"}
        wanted["shape"] = formats.shape_of(dialect, f"MIN({dialect.uncollated(value, column.type)})")
    return wanted


def _stats(column: Column, values: Mapping[str, Any], withheld: bool) -> ColumnStats:
    stats = ColumnStats(column, values["count"], values.get("distinct"), withheld, negatives=values.get("negatives", 0))
    stats.min_length, stats.max_length = values.get("min_length") or 0, values.get("max_length") or 0
    stats.shape = values.get("shape") or ""
    stats.is_integer = column.type.whole and not values.get("fractions")
    # A column that holds NaN or infinity gets no range.
    if values.get("low") is not None and values["finite"] == stats.count:
        low, high = Decimal(str(values["low"])), Decimal(str(values["high"]))
        if low.is_finite() and high.is_finite():
            stats.low, stats.high = low, high
    return stats


def _read_formats_and_scales(reader: Reader, evidence: Evidence) -> None:
    """Scan again, for the formats of text columns and for how many small integers are at their maximum."""
    dialect, wanted = evidence.dialect, {}
    for name, stats in evidence.columns.items():
        if formats.may_have_format(stats):
            wanted[name] = formats.aggregates(dialect, stats)
        elif stats.family is Family.NUMBER and stats.high and stats.high in range(1, 101):
            wanted[name] = {"at_high": dialect.count_if(f"{dialect.quoted(name)} = {round(stats.high)}")}
    for name, values in aggregate(reader.warehouse, evidence.source, wanted).values.items() if wanted else ():
        stats = evidence.columns[name]
        if "at_high" in values:
            stats.at_high = values["at_high"]
        else:
            stats.format = formats.recognise(stats, values)


def _read_categories(reader: Reader, evidence: Evidence) -> None:
    """Read the values of each text column that has only a few short ones.

    A column may be personal if some value occurs just once or looks like an email address. The query itself leaves
    such a column out, so that its values never leave the database.
    """
    dialect = evidence.dialect
    columns = [
        stats
        for stats in evidence.columns.values()
        if 0 < stats.max_length <= _LONGEST_CATEGORY
        and (stats.distinct or 0) <= min(_MOST_CATEGORIES, stats.count / _LEAST_ROWS_PER_CATEGORY)
    ]
    personal = "DQ_COUNT = 1 OR DQ_VALUE LIKE '%_@_%'"
    for batch in batches(columns, _COLUMNS_PER_UNION):
        counts = "\nUNION ALL ".join(
            f"SELECT {position} AS DQ_COLUMN, {value} AS DQ_VALUE, COUNT(*) AS DQ_COUNT"
            f" FROM {evidence.source} WHERE {value} IS NOT NULL GROUP BY 2"
            for position, value in enumerate(
                dialect.uncollated(comparable(dialect, stats.column), stats.column.type) for stats in batch
            )
        )
        flagged = (
            f"SELECT DQ_COLUMN, DQ_VALUE, DQ_COUNT, MAX(CASE WHEN {personal} THEN 1 ELSE 0 END)"
            f" OVER (PARTITION BY DQ_COLUMN) AS DQ_PERSONAL FROM {dialect.subquery(counts)}"
        )
        sql = f"SELECT * FROM {dialect.subquery(flagged)} WHERE DQ_PERSONAL = 0"
        for row in reader.rows("accepted values", evidence.label, sql) or ():
            batch[row["DQ_COLUMN"]].categories[row["DQ_VALUE"]] = row["DQ_COUNT"]


def _find_arrival_column(reader: Reader, evidence: Evidence) -> ArrivalColumn | None:
    """Return the column that best tells when rows arrive: by its name, and else the one with the latest value."""
    now = to_micros(evidence.now)

    def rank(stats: ColumnStats) -> int:
        return next((at for at, words in enumerate(_ARRIVALS) if words.search(stats.name)), len(_ARRIVALS))

    # A column with values in the future holds due dates or the like.
    ranked = sorted(
        (rank(stats), -int(stats.high), name)
        for name, stats in evidence.columns.items()
        if stats.family in TIMES and stats.high is not None and stats.high <= now + CLOCK_SKEW_MICROS
        if rank(stats) < len(_ARRIVALS) or not stats.words & OTHER_TIMES
    )
    if not ranked:
        return None
    named, latest, stats = ranked[0][0] < len(_ARRIVALS), -ranked[0][1], evidence.columns[ranked[0][2]]
    at = micros(evidence.dialect, stats.column)
    hours = f"SELECT DISTINCT FLOOR({at} / {_HOUR}) AS H FROM {evidence.source} WHERE {at} >= {latest - _RECENT}"
    times = sorted(int(row["H"]) * _HOUR for row in reader.rows("freshness", evidence.label, hours) or ())
    if len(times) < (1 if named else 3):
        return None
    pause = max((later - earlier for earlier, later in pairwise(times)), default=0)
    regular = now - latest < _RECENT and is_regular(map(from_micros, times))
    return ArrivalColumn(stats, max(now - latest, 0) // 10**6, pause // 10**6, regular)
