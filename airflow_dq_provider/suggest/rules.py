"""Turns a table's measurements into assertions. To add a kind of rule, write a function and list it in ``RULES``.

Each rule must hold for the table as it is, or else be disabled. Its limits leave room for more rows of the same kind.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.tables import TIMES, Family
from airflow_dq_provider.model.values import EXACT, counted, describe_duration, from_micros
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.suggest.draft import Entry
from airflow_dq_provider.suggest.evidence import ColumnStats, Evidence

_LEAST_VALUES = 20
"""A column with fewer values gets no limits beyond its sign."""
_FINEST = Decimal("1e-9")
_HOUR, _DAY = 3600, 86400
# A daily load may come a little late, and a weekly or a monthly one by a day or more.
_LOOKBACKS = (26 * _HOUR, *(days * _DAY for days in (2, 3, 5, 8, 15, 33, 65, 160)))
_SCALES = (1, 4, 5, 7, 10, 12, 23, 24, 31, 59, 60, 100)
"""The usual maxima of flags, ratings, parts of dates and times, and percentages."""
_YEARS = range(-30_000_000_000 * 10**6, 200_000_000_000 * 10**6)
_NEEDS_HISTORY = "It needs earlier runs. Enable it if checks run regularly, and dq.yml has history or dmf_schema."


def _condition(operator: str, value: Any = None) -> dict[str, Any]:
    return {"type": operator} if value is None else {"type": operator, "value": value}


def _field_entry(
    evidence: Evidence, stats: ColumnStats, words: str, condition: dict[str, Any], metric: str | None = None
) -> dict[str, Any]:
    field = evidence.yaml_name(stats.name)
    keys = {"name": f"{field} {words}", "type": "field", "field": field, "metric": metric, "condition": condition}
    return {key: value for key, value in keys.items() if value is not None}


def _one_or_list(evidence: Evidence, columns: Sequence[str]) -> str | list[str]:
    fields = [evidence.yaml_name(name) for name in columns]
    return fields[0] if len(fields) == 1 else fields


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({100 * part / whole:.3g}%)"


def _percentage_limit(part: int, whole: int) -> int:
    """Return a limit above today's share: by half of it plus three standard errors, and at most halfway to 100."""
    share = part / whole
    room = share / 2 + 3 * math.sqrt(share * (1 - share) / whole)
    return math.ceil(100 * (share + min(room, (1 - share) / 2)))


def volume(evidence: Evidence) -> Iterator[Entry]:
    rows = evidence.rows
    if rows:
        step = 10 ** max(len(str(rows)) - 2, 0)
        low, high = max(rows * 3 // 4 // step * step, 1), max(rows * 3 // 2 // step * step, rows)
        yield Entry(
            f"It has {counted(rows, 'row')}. This notices the loss of about a quarter, or a load that ran twice. "
            "For a table that keeps growing, judge the change instead, with 'change_type: percentage' and "
            "'baseline: last_pass'.",
            {"name": "row count", "type": "volume", "condition": {"type": "between", "min": low, "max": high}},
        )
    if evidence.period_volume and not evidence.period_volume.ended_on:
        yield Entry(
            "The table keeps getting rows, so it may outgrow a fixed range. This fails when it loses a tenth of them "
            "at once, and until they are back or the loss is accepted.",
            {
                "name": "no rows are lost",
                "type": "volume",
                "change_type": "percentage",
                "baseline": "last_pass",
                "condition": _condition("greater_than", -10),
            },
        ).disabled(_NEEDS_HISTORY)


def period_volume(evidence: Evidence) -> Iterator[Entry]:
    if (found := evidence.period_volume) is None:
        return
    field, period = evidence.yaml_name(found.stats.name), found.period
    flagged = f"{len(found.flagged)} ({', '.join(map(str, found.flagged))})" if found.flagged else "none"
    entry = Entry(
        f"By {field}, a typical {period} has {counted(found.typical, 'row')}. Of its last "
        f"{counted(found.replayed, period)}, {flagged} would have failed. It learns from the table itself. "
        "Add 'timezone' if your days are not those of UTC, and a 'calendar' such as US if holidays are quiet.",
        {
            "name": f"each {period} has the usual number of rows",
            "type": "volume",
            "per": {"field": field, "period": period},
            "condition": _condition("learned"),
        },
    )
    if found.ended_on:
        entry = entry.disabled(
            f"The rows end on {found.ended_on}, so there is no recent {period} to judge. "
            "Enable it if the table is still loaded."
        )
    elif found.failing_now:
        rows, bounds = found.failing_now
        entry = entry.disabled(
            f"It would fail now: the latest whole {period} has {counted(rows, 'row')}, and {bounds.lower:,f} to "
            f"{bounds.upper:,f} are expected. Enable it to run at a time when that {period} has been loaded."
        )
    yield entry


def orderings(evidence: Evidence) -> Iterator[Entry]:
    for greater, lesser, expression, rows, ties in evidence.orderings:
        words = "is not before" if greater.family in TIMES else "is at least"
        equal = f", and they are equal in {ties:,}" if ties else ""
        yield Entry(
            f"It holds in all {rows:,} rows that have both{equal}. Their values overlap, so it is not by chance.",
            {
                "name": f"{evidence.yaml_name(greater.name)} {words} {evidence.yaml_name(lesser.name)}",
                "type": "row",
                "expression": expression,
            },
        )


def keys(evidence: Evidence) -> Iterator[Entry]:
    for key in evidence.keys:
        fields = [evidence.yaml_name(name) for name in key.columns]
        entry: dict[str, Any] = {
            "name": f"{', '.join(fields)} {'is unique' if len(fields) == 1 else 'are unique together'}",
            "type": "field",
            "field": _one_or_list(evidence, key.columns),
            "metric": "duplicate_count",
            "condition": _condition("equal_to", 0),
        }
        if any(evidence.columns[name].count < evidence.rows for name in key.columns):
            entry["exclude_nulls"] = True
        basis = "It is a declared key, but the database does not enforce it. " if key.declared else ""
        if len(fields) > 1 and not key.declared:
            basis = "No single column is unique. Together these are, and too reliably for it to be chance. "
        if key.repeats:
            why = f"It would fail now: {counted(key.repeats, 'row')} too many. Fix the duplicates, and enable it."
            yield Entry(basis.strip(), entry).disabled(why)
        else:
            what = "value" if len(fields) == 1 else "combination"
            yield Entry(f"{basis}No {what} repeats in {counted(evidence.rows, 'row')}.", entry)


def freshness(evidence: Evidence) -> Iterator[Entry]:
    if evidence.arrival is None:
        return
    stats, age, pause, is_regular = evidence.arrival
    stale = age > max(3 * pause, 3 * _DAY)
    # A DATE is its midnight, so even today's is up to a day old.
    needed = max(pause + _DAY * (stats.family is Family.DATE), 0 if stale else age) * 1.25
    lookback = describe_duration(next((step for step in _LOOKBACKS if step >= needed), 400 * _DAY))
    field = evidence.yaml_name(stats.name)
    paused = f", and its values have lately been up to {_roughly(pause)} apart" if pause else ""
    entry = Entry(
        f"The latest {field} is {_roughly(age)} old{paused}. Set the interval to what your loads promise.",
        {
            "name": f"{field} is recent",
            "type": "freshness",
            "last_modified_field": field,
            "lookback_interval": lookback,
        },
    )
    yield entry.disabled("It would fail now. Enable it if the table is still loaded.") if stale else entry
    if is_regular and not stale:
        keys = {"name": f"{field} is as recent as usual", "lookback_interval": "learned"}
        rhythm = "Rows arrive at regular times. A learned limit knows the quiet times, so it notices a stall sooner."
        yield Entry(rhythm, {**entry.keys, **keys}).disabled(_NEEDS_HISTORY)


def _roughly(seconds: int) -> str:
    if seconds < _HOUR:
        return "under an hour"
    return counted(seconds // _DAY, "day") if seconds >= 2 * _DAY else counted(math.ceil(seconds / _HOUR), "hour")


def nulls(evidence: Evidence) -> Iterator[Entry]:
    rows = evidence.rows
    for name, stats in evidence.columns.items() if rows else ():
        missing = rows - stats.count
        # A declared NOT NULL needs no check, except on a key: a table that is rebuilt may lose the constraint.
        if not missing and (stats.column.nullable or evidence.in_key(name)):
            yield Entry(
                f"None of {rows:,} is NULL.", _field_entry(evidence, stats, "is never null", _condition("is_not_null"))
            )
        elif 0 < missing <= 0.9 * rows:
            condition = _condition("less_than_or_equal_to", _percentage_limit(missing, rows))
            yield Entry(
                f"NULL in {_share(missing, rows)}.",
                _field_entry(evidence, stats, "is filled as usual", condition, "null_percentage"),
            )


def accepted_values(evidence: Evidence) -> Iterator[Entry]:
    for stats in evidence.columns.values():
        if values := stats.categories:
            yield Entry(
                f"{counted(len(values), 'value')} in {stats.count:,} rows, the rarest in {min(values.values()):,}.",
                _field_entry(evidence, stats, "is a known value", _condition("in", sorted(values))),
            )


def ranges(evidence: Evidence) -> Iterator[Entry]:
    for stats in evidence.columns.values():
        if stats.low is None or stats.high is None:
            continue
        if stats.family is Family.NUMBER:
            yield from _number_range(evidence, stats, stats.low, stats.high)
        elif (
            stats.family in TIMES
            and stats.count >= _LEAST_VALUES
            and int(stats.low) in _YEARS
            and int(stats.high) in _YEARS
        ):
            first, last = from_micros(int(stats.low)), from_micros(int(stats.high))
            year = max(first.year - 1 - (min(last.year, evidence.now.year) - first.year) // 2, 1000)
            yield Entry(
                f"The earliest is in {first.year}. This notices a default such as 1970, or a misread year.",
                _field_entry(
                    evidence,
                    stats,
                    "is not too early",
                    _condition("greater_than_or_equal_to", f"{min(year, first.year)}-01-01"),
                ),
            )


def _number_range(evidence: Evidence, stats: ColumnStats, low: Decimal, high: Decimal) -> Iterator[Entry]:
    # Identifiers keep growing, and a constant or a few values say nothing of how far the next may lie.
    is_serial = stats.is_integer and stats.distinct == stats.count == high - low + 1
    open_ended = stats.is_identifier or is_serial or stats.count < _LEAST_VALUES or low == high
    least = Decimal(0) if low >= 0 else None if open_ended else _limit_beyond(low)
    most = Decimal(0) if low < 0 and high <= 0 else None if open_ended else _limit_beyond(high)
    found = f"{counted(stats.count, 'value')} from {quoting.number(low)} to {quoting.number(high)}."
    if not open_ended and 0 < high <= 4 * low:
        least = _round(EXACT.divide(low, 2), math.floor)  # So far from zero that a default of 0 is a fault.
    if not open_ended and low in (0, 1) and high in _SCALES and stats.at_high >= max(_LEAST_VALUES, stats.count / 100):
        least, most = low, high
        found += f" {stats.at_high:,} are at the top, so that looks like the end of a scale."
    if least is not None and most is not None:
        yield Entry(found, _field_entry(evidence, stats, "is in range", {"type": "between", "min": least, "max": most}))
    elif least is not None:
        yield Entry(
            found, _field_entry(evidence, stats, "is not too low", _condition("greater_than_or_equal_to", least))
        )
    elif most is not None:
        yield Entry(found, _field_entry(evidence, stats, "is not too high", _condition("less_than_or_equal_to", most)))
    # Where the range would let a flipped sign through, the share of negatives may not.
    symmetric = low < 0 < high and (least is None or least <= -high) and (most is None or most >= -low)
    if symmetric and stats.count >= _LEAST_VALUES and not 0.25 < stats.negatives / stats.count < 0.75:
        # The metric is over all rows, so NULLs are filtered out.
        mostly = "greater_than" if 2 * stats.negatives > stats.count else "less_than"
        keys = _field_entry(evidence, stats, "keeps its sign", _condition(mostly, 50), "negative_percentage")
        keys["filters"] = f"{evidence.dialect.quoted(stats.name)} IS NOT NULL"
        yield Entry(f"Negative in {_share(stats.negatives, stats.count)}.", keys)


def _limit_beyond(end: Decimal) -> Decimal | None:
    """Return the first round number at least 1.5 times as far from zero, or None if it is too large to write."""
    size = _round(max(EXACT.multiply(end.copy_abs(), Decimal("1.5")), _FINEST), math.ceil)
    return size.copy_sign(end) if size else None


def _round(size: Decimal, direction: Callable[[Decimal], int]) -> Decimal:
    """Round to one significant digit. Return zero for a number that is too small or too large to write."""
    step = Decimal(1).scaleb(size.adjusted())
    return direction(EXACT.divide(size, step)) * step if _FINEST <= size < 10**30 else Decimal(0)


def formats(evidence: Evidence) -> Iterator[Entry]:
    for stats in evidence.columns.values():
        if stats.format and not stats.categories:
            yield Entry(
                f"Each of {stats.count:,} values, {stats.distinct:,} of them distinct, is {stats.format.words}.",
                _field_entry(evidence, stats, "is well formed", _condition("matches_regex", stats.format.regex)),
            )


def references(evidence: Evidence) -> Iterator[Entry]:
    for key, reason, rows, orphans, query in evidence.references:
        name = f"{', '.join(map(evidence.yaml_name, key.columns))} is in {evidence.yaml_name(key.table.name)}"
        found = f"{reason} Not found there: {_share(orphans, rows) if orphans else f'none of {rows:,}'}."
        if not query:
            condition = {
                "type": "references",
                "entity": evidence.yaml_name(*key.table),
                "field": _one_or_list(evidence, key.referenced),
            }
            keys = {"name": name, "type": "field", "field": _one_or_list(evidence, key.columns), "condition": condition}
        else:
            keys = {"name": name, "type": "sql", "statement": query, "condition": _condition("equal_to", 0)}
        if orphans and (query or len(key.columns) > 1 or orphans > rows / 5):
            yield Entry(found, keys).disabled("It would fail now. Fix those rows, and enable it.")
        else:
            threshold = {"type": "percentage", "value": _percentage_limit(orphans, rows)} if orphans else None
            yield Entry(found, keys | {"failure_threshold": threshold} if threshold else keys)


RULES: tuple[Callable[[Evidence], Iterator[Entry]], ...] = (
    volume,
    period_volume,
    freshness,
    keys,
    references,
    orderings,
    nulls,
    accepted_values,
    formats,
    ranges,
)
