"""Measures a table's columns. Every row is read, so that what is proposed holds for the table as it is.

The only values that leave the warehouse are the ends of numbers and times, the hours in which rows lately arrived, and
categories: see ``_read_categories``.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from airflow_dq_provider.collect.aggregates import COMPARABLE, TIMES, aggregate, count_of, finite, micros
from airflow_dq_provider.collect.objects import Column, Relation
from airflow_dq_provider.collect.reading import Reader
from airflow_dq_provider.learning.freshness import is_regular
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.freshness import CLOCK_SKEW_MICROS
from airflow_dq_provider.model.tables import Family
from airflow_dq_provider.model.values import from_micros, to_micros
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.suggest import formats
from airflow_dq_provider.suggest.evidence import Clock, Evidence, Seen

_MOST_CATEGORIES = 30
_ROWS_A_CATEGORY = 5
_LONGEST_CATEGORY = 64
_COLUMNS_A_UNION = 50
_HOUR = 3600 * 10**6
_RECENT = 100 * 24 * _HOUR
# Words in the name of a column that tells when its row arrived, the surest first.
_ARRIVALS = tuple(
    re.compile(rf"(?<![a-z])({words})(ed|d)?(_?(at|on|ts|time|date))?(?![a-z])", re.IGNORECASE)
    for words in ("load|ingest|sync|etl|extract|import", "update|modified|change|refresh", "create|insert|event")
)


def gather(reader: Reader, table: Relation, withheld: Collection[str], now: datetime) -> Evidence:
    wanted = {name: _aggregates(column, name in withheld) for name, column in table.columns.items()}
    found = aggregate(reader.warehouse, str(table.name), wanted)
    for name, reason in found.refused.items():
        reader.lacks("rules", f"{table.name}.{quoting.qualified(name)}", reason)
    columns = {name: _seen(table.columns[name], values, name in withheld) for name, values in found.values.items()}
    evidence = Evidence(table, found.rows, now, columns)
    _look_closer(reader, evidence)
    _read_categories(reader, evidence)
    evidence.clock = _find_clock(reader, evidence)
    return evidence


def _aggregates(column: Column, withheld: bool) -> dict[str, str]:
    name, family = quoting.quoted(column.name), column.type.family
    wanted = {"count": f"COUNT({name})"}
    if family in COMPARABLE:
        wanted["distinct"] = f"COUNT(DISTINCT {name})"
    if withheld:
        return wanted
    if family is Family.NUMBER:
        x = finite(column)
        wanted |= {"low": f"MIN({x})", "high": f"MAX({x})", "finite": f"COUNT({x})", "negatives": count_of(f"{x} < 0")}
    elif family in TIMES:
        wanted |= {"low": f"MIN({micros(column)})", "high": f"MAX({micros(column)})"}
    elif family is Family.TEXT:
        wanted |= {"min_length": f"MIN(LENGTH({name}))", "max_length": f"MAX(LENGTH({name}))"}
    return wanted


def _seen(column: Column, values: Mapping[str, Any], withheld: bool) -> Seen:
    seen = Seen(column, values["count"], values.get("distinct"), withheld, negatives=values.get("negatives", 0))
    seen.min_length, seen.max_length = values.get("min_length") or 0, values.get("max_length") or 0
    # NaN and infinity lie in no range.
    if values.get("low") is not None and values.get("finite", seen.count) == seen.count:
        seen.low, seen.high = Decimal(str(values["low"])), Decimal(str(values["high"]))
    return seen


def _look_closer(reader: Reader, evidence: Evidence) -> None:
    """A second scan, for questions that only some columns raise."""
    wanted = {}
    for name, seen in evidence.columns.items():
        if formats.worth_asking(seen):
            wanted[name] = formats.aggregates(seen)
        elif seen.family is Family.NUMBER and seen.high is not None and 0 < seen.high <= 100:
            wanted[name] = {"at_high": count_of(f"{quoting.quoted(name)} = {quoting.number(round(seen.high))}")}
    for name, values in aggregate(reader.warehouse, str(evidence.table.name), wanted).values.items() if wanted else ():
        seen = evidence.columns[name]
        if "at_high" in values:
            seen.at_high = values["at_high"] if seen.high == round(seen.high or 0) else 0
        else:
            seen.format = formats.recognise(seen, values)


def _read_categories(reader: Reader, evidence: Evidence) -> None:
    """The values of a column that has few, all short and none of them in just one row or like an email address.

    Snowflake applies the last two tests, so that the values of a column that fails them stay there.
    """
    columns = [
        seen
        for seen in evidence.columns.values()
        if 0 < seen.max_length <= _LONGEST_CATEGORY
        and (seen.distinct or 0) <= min(_MOST_CATEGORIES, seen.count / _ROWS_A_CATEGORY)
    ]
    for batch in batches(columns, _COLUMNS_A_UNION):
        counts = "\nUNION ALL ".join(
            f"SELECT {position} AS DQ_COLUMN, {name} AS DQ_VALUE, COUNT(*) AS DQ_COUNT"
            f" FROM {evidence.table.name} WHERE {name} IS NOT NULL GROUP BY 2"
            for position, name in enumerate(quoting.quoted(seen.name) for seen in batch)
        )
        rows = reader.rows(
            "accepted values",
            evidence.table.name,
            f"SELECT * FROM ({counts})\n"
            "QUALIFY MAX(CASE WHEN DQ_COUNT = 1 OR DQ_VALUE LIKE '%_@_%' THEN 1 ELSE 0 END)"
            " OVER (PARTITION BY DQ_COLUMN) = 0",
        )
        for row in rows or ():
            batch[row["DQ_COLUMN"]].categories[row["DQ_VALUE"]] = row["DQ_COUNT"]


def _find_clock(reader: Reader, evidence: Evidence) -> Clock | None:
    now = to_micros(evidence.now)

    def rank(seen: Seen) -> int:
        return next((at for at, words in enumerate(_ARRIVALS) if words.search(seen.name)), len(_ARRIVALS))

    # A column with values in the future holds plans, and not arrivals.
    ranked = sorted(
        (rank(seen), -int(seen.high), name)
        for name, seen in evidence.columns.items()
        if seen.family in TIMES and seen.high is not None and seen.high <= now + CLOCK_SKEW_MICROS
    )
    if not ranked:
        return None
    named, latest, seen = ranked[0][0] < len(_ARRIVALS), -ranked[0][1], evidence.columns[ranked[0][2]]
    at = micros(seen.column)
    hours = f"SELECT DISTINCT FLOOR({at} / {_HOUR}) AS H FROM {evidence.table.name} WHERE {at} >= {latest - _RECENT}"
    times = sorted(int(row["H"]) * _HOUR for row in reader.rows("freshness", evidence.table.name, hours) or ())
    if len(times) < (1 if named else 3):
        return None
    pause = max((later - earlier for earlier, later in pairwise(times)), default=0)
    rhythmic = now - latest < _RECENT and is_regular(map(from_micros, times))
    return Clock(seen, max(now - latest, 0) // 10**6, pause // 10**6, rhythmic)
