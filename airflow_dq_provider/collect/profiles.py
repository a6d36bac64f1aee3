"""Counts, ranges and distributions of each column, computed in the warehouse."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

from airflow_dq_provider.adapters.snowflake.dialect import SnowflakeDialect
from airflow_dq_provider.collect.aggregates import COMPARABLE, aggregate, finite, micros
from airflow_dq_provider.collect.masked_columns import Withheld
from airflow_dq_provider.collect.objects import Column, Inventory, Json, Relation
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import Sampling
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.progress import tracked
from airflow_dq_provider.model.tables import TIMES, Family
from airflow_dq_provider.model.values import from_micros, json_number
from airflow_dq_provider.sql import quoting

_SQL = SnowflakeDialect()
_QUANTILES = ("0.05", "0.25", "0.5", "0.75", "0.95")
_LENGTHS = {"min": "MIN", "max": "MAX", "mean": "AVG"}
_BINS = 10
_EXAMPLE_LENGTH = 200
_COLUMNS_A_UNION = 50


def add_profiles(
    reader: Reader, inventory: Inventory, withheld: Mapping[ObjectName, Withheld], sampling: Sampling
) -> None:
    def profile(table: Relation) -> None:
        table.facts["profile"] = None
        try:
            _profile(reader, table, withheld[table.name], sampling)
        except StatementError as error:
            reader.note_gap("profile", table.name, error)

    reader.warehouse.map(*tracked("Profiling tables", profile, inventory.tables.values()))


def _profile(reader: Reader, table: Relation, withheld: Withheld, sampling: Sampling) -> None:
    # The catalog has no count of a view, and that of a table ignores row access policies.
    rows = aggregate(reader.warehouse, str(table.name), {}).rows
    sampled = sampling.rows is not None and rows > sampling.rows
    source = f"{table.name} SAMPLE ({sampling.rows} ROWS)" if sampled else str(table.name)
    wanted = {name: _aggregates(column, sampling, name in withheld) for name, column in table.columns.items()}
    found = aggregate(reader.warehouse, source, wanted)
    table.facts["profile"] = {
        "rows": rows,
        "rows_read": found.rows,
        "sampled": sampled,
        "exact_distinct": sampling.exact_distinct,
    }
    for name, column in table.columns.items():
        column.facts["profile"] = _to_json(column, found.values[name]) if name in found.values else None
        if name in withheld and column.facts["profile"]:
            column.facts["profile"]["withheld"] = withheld[name]
    for name, reason in found.refused.items():
        reader.note_gap("profile", f"{table.name}.{quoting.qualified(name)}", reason)
    shown = [column for name, column in table.columns.items() if name in found.values and name not in withheld]
    _add_histograms(reader, source, shown)
    if sampling.examples:
        _add_examples(reader, source, [column for column in shown if column.type.family in COMPARABLE], sampling)


def _aggregates(column: Column, sampling: Sampling, withheld: bool) -> dict[str, str]:
    name, family = quoting.quoted(column.name), column.type.family
    wanted = {"count": f"COUNT({name})"}
    if family in COMPARABLE:
        wanted["distinct"] = f"COUNT(DISTINCT {name})" if sampling.exact_distinct else f"APPROX_COUNT_DISTINCT({name})"
    if withheld:
        return wanted
    if family is Family.NUMBER:
        exact = finite(_SQL, column)
        x = f"CAST({exact} AS FLOAT)"
        wanted |= {"min": f"MIN({exact})", "max": f"MAX({exact})", "mean": f"AVG({x})", "stddev": f"STDDEV({x})"}
        wanted |= {"zeros": _SQL.count_if(f"{exact} = 0"), "negatives": _SQL.count_if(f"{exact} < 0")}
        wanted |= {at: f"APPROX_PERCENTILE({x}, {at})" for at in _QUANTILES}
    elif family in TIMES:
        wanted |= {"min": f"MIN({micros(_SQL, column)})", "max": f"MAX({micros(_SQL, column)})"}
    elif family is Family.TEXT:
        # The least and the greatest text would be somebody's name or address.
        wanted |= {f"{word}_length": f"{function}(LENGTH({name}))" for word, function in _LENGTHS.items()}
        wanted["blanks"] = _SQL.count_if(f"LENGTH(TRIM({name})) = 0")
    elif family is Family.BOOLEAN:
        wanted["trues"] = _SQL.count_if(name)
    return wanted


def _to_json(column: Column, values: Mapping[str, Any]) -> Json:
    profile = {name: _number(value) for name, value in values.items() if name != "rows"}
    profile = {"count": profile["count"], "nulls": values["rows"] - profile["count"], **profile}
    if "distinct" in profile:
        profile["distinct"] = min(profile["distinct"], profile["count"])  # An estimate may overshoot.
    if _QUANTILES[0] in profile:
        profile["quantiles"] = {at: profile.pop(at) for at in _QUANTILES}
    if column.type.family in TIMES and "min" in profile:
        profile |= {end: _moment(column, profile[end]) for end in ("min", "max")}
    return profile


def _number(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return json_number(value) if isinstance(value, Decimal) else value


def _moment(column: Column, at: int | None) -> str | None:
    try:
        moment = None if at is None else from_micros(at)
    except OverflowError:  # Snowflake's years go past Python's.
        return None
    if moment is None or column.type.zoned:
        return moment.isoformat() if moment else None
    return (moment.date() if column.type.family is Family.DATE else moment.replace(tzinfo=None)).isoformat()


def _add_histograms(reader: Reader, source: str, columns: list[Column]) -> None:
    """Add bins of equal width. They come from a second sample, so they hold shares, and the outer two are open."""
    edges: dict[str, list[float]] = {}
    wanted = {}
    for column in (column for column in columns if column.type.family is Family.NUMBER):
        low, high = (column.facts["profile"][end] for end in ("min", "max"))
        if low is not None and high is not None and low < high and max(-low, high) <= sys.float_info.max:
            start, width = Fraction(str(low)), Fraction(str(high)) - Fraction(str(low))  # A float could overflow.
            bins = min(_BINS, high - low + 1) if column.type.whole else _BINS
            edges[column.name] = own = [float(start + width * step / bins) for step in range(bins + 1)]
            x = f"CAST({finite(_SQL, column)} AS FLOAT)"
            below = {
                str(step): _SQL.count_if(f"{x} < CAST('{edge!r}' AS FLOAT)") for step, edge in enumerate(own[1:-1])
            }
            wanted[column.name] = below | {"all": f"COUNT({x})"}
    found = aggregate(reader.warehouse, source, wanted).values if wanted else {}
    for column in (column for column in columns if column.name in found):
        below_each = [0, *(found[column.name][name] for name in wanted[column.name])]
        shares = [round((upper - lower) / (below_each[-1] or 1), 6) for lower, upper in pairwise(below_each)]
        column.facts["profile"]["histogram"] = {"boundaries": edges[column.name], "shares": shares}


def _add_examples(reader: Reader, source: str, columns: list[Column], sampling: Sampling) -> None:
    """Add each column's most frequent values, as text."""
    for column in columns:
        column.facts["profile"]["examples"] = []
    for batch in batches(columns, _COLUMNS_A_UNION):
        names = [quoting.quoted(column.name) for column in batch]
        arms = (
            f"SELECT * FROM (SELECT {position} AS DQ_COLUMN,"
            f" LEFT(CAST({_SQL.uncollated(name, column.type)} AS VARCHAR), {_EXAMPLE_LENGTH}) AS DQ_VALUE,"
            f" COUNT(*) AS DQ_COUNT FROM DQ_ROWS WHERE {name} IS NOT NULL GROUP BY 2"
            f" ORDER BY 3 DESC, 2 LIMIT {sampling.examples})"
            for position, (name, column) in enumerate(zip(names, batch, strict=True))
        )
        union = "\nUNION ALL ".join(arms)
        rows = reader.warehouse.query(f"WITH DQ_ROWS AS (SELECT {', '.join(names)} FROM {source})\n{union}")
        for row in sorted(rows, key=lambda row: (-row["DQ_COUNT"], row["DQ_VALUE"])):
            example = {"value": row["DQ_VALUE"], "count": row["DQ_COUNT"]}
            batch[row["DQ_COLUMN"]].facts["profile"]["examples"].append(example)
