"""The language's meaning in plain Python, written from the manual and sharing no code with the product."""

import json
import math
import re
import statistics
from collections import Counter
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

NOW = datetime(2024, 11, 4, 5, 30, tzinfo=timezone.utc)
"""The evaluation time. New York's clocks went back a day before."""
UNREADABLE = object()
EXPRESSIONS = {
    "n < d": lambda row: None if None in (row["n"], row["d"]) else row["n"] < row["d"],
    "b OR n > 0 -- either": lambda row: _either(row["b"], None if row["n"] is None else row["n"] > 0),
    "t IS NULL OR f >= 0.2": lambda row: _either(row["t"] is None, None if row["f"] is None else row["f"] >= 0.2),
}
AGGREGATE_EXPRESSIONS = {
    "COUNT(*) - COUNT(DISTINCT n)": lambda rows: len(rows) - len({row["n"] for row in rows} - {None}),
    "SUM(d * 2) -- twice": lambda rows: _of_present(lambda values: 2 * sum(values), rows, "d"),
    "MAX(n) > 1": lambda rows: _of_present(lambda values: int(max(values) > 1), rows, "n"),
}


def _of_present(aggregate, rows, column):
    values = [row[column] for row in rows if row[column] is not None]
    return aggregate(values) if values else None


def _either(*outcomes):
    return True if True in outcomes else None if None in outcomes else False


def nine_decimals(value):
    scaled = Fraction(value) * 10**9
    return Fraction(int(math.copysign(1, scaled)) * math.floor(abs(scaled) + Fraction(1, 2)), 10**9)


def _exact(value):
    return (
        Fraction(Decimal(str(value)))
        if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool)
        else value
    )


def holds(condition, x):
    kind = condition["type"]
    x, value = _exact(x), condition.get("value")
    value = [_exact(one) for one in value] if isinstance(value, list) else _exact(value)
    low, high = _exact(condition.get("min")), _exact(condition.get("max"))

    def is_inside():
        excluded = {"min": [low], "max": [high], "both": [low, high]}.get(condition.get("exclude"), [])
        return low <= x <= high and x not in excluded

    return {
        "equal_to": lambda: x == value,
        "not_equal_to": lambda: x != value,
        "greater_than": lambda: x > value,
        "greater_than_or_equal_to": lambda: x >= value,
        "less_than": lambda: x < value,
        "less_than_or_equal_to": lambda: x <= value,
        "between": is_inside,
        "not_between": lambda: not is_inside(),
        "in": lambda: x in value,
        "not_in": lambda: x not in value,
        "is_true": lambda: x is True,
        "is_false": lambda: x is False,
        "multiple_of": lambda: x % value == 0,
        "contains": lambda: value in x,
        "starts_with": lambda: x.startswith(value),
        "ends_with": lambda: x.endswith(value),
        "matches_regex": lambda: re.fullmatch(value, x, re.ASCII) is not None,
        "contains_regex": lambda: re.search(value, x, re.ASCII) is not None,
        "not_empty": lambda: x.strip(" ") != "",
        "not_blank": lambda: x.strip() != "",
        "length_greater_than": lambda: len(x) > value,
        "length_less_than": lambda: len(x) < value,
        "length_between": lambda: low <= len(x) <= high,
    }[kind]()


COUNTED = {
    "null": lambda x: x is None,
    "empty": lambda x: x is None or (isinstance(x, str) and not x.strip(" ")),
    "negative": lambda x: x is not None and x < 0,
    "zero": lambda x: x is not None and x == 0,
    "blank": lambda x: x is not None and not x.strip(" "),
    "untrimmed_string": lambda x: x is not None and x != x.strip(" "),
}
AGGREGATES = {
    "min": min,
    "max": max,
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "median": statistics.median,
    "stddev": lambda values: math.sqrt(statistics.variance(values)) if len(values) > 1 else None,
    "min_length": lambda values: min(map(len, values)),
    "max_length": lambda values: max(map(len, values)),
}


def _metric(name, values):
    present = [_exact(x) for x in values if x is not None]
    if name in AGGREGATES:
        return AGGREGATES[name](present) if present else None
    stem, _, form = name.rpartition("_")
    count = len(set(present)) if stem == "unique" else sum(map(COUNTED[stem], values))
    if form == "count":
        return count
    return Fraction(100 * count, len(values)) if values else None if stem == "unique" else 0


def _repeats(assertion, values):
    stem, _, form = assertion["metric"].rpartition("_")
    copies = Counter(x for x in values if x is not None or not assertion.get("exclude_nulls")).values()
    count = sum(times > 1 if stem == "duplicate" else times - 1 for times in copies)
    return count if form == "count" else Fraction(100 * count, len(values) or 1)


def _percentile(values, which):
    position = (len(values) - 1) * _exact(which) / 100
    low, high = (sorted(values)[at] for at in (math.floor(position), math.ceil(position)))
    return low + (high - low) * (position % 1)


def _instant(value, zone):
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(timezone.utc)


def _period(instant, period, zone):
    """What the instants of one period share. An hour that the clocks show twice is two periods."""
    local = instant.astimezone(zone)
    days = {"day": local.date(), "week": local.date() - timedelta(local.weekday()), "month": (local.year, local.month)}
    return days.get(period, (local.date(), local.hour, local.fold))


def _missing_periods(values, period, zone):
    times = [_instant(value, zone) for value in values]
    step = timedelta(minutes=30) if period == "hour" else timedelta(hours=12)
    spanned = (min(times) + at * step for at in range((max(times) - min(times)) // step + 1))
    missing = {_period(one, period, zone) for one in spanned} - {_period(one, period, zone) for one in times}
    if period == "hour" and not getattr(values[0], "tzinfo", None):  # Such a time fills both of the repeated hours.
        shown = {_period(one, period, zone)[:2] for one in times}
        missing = {one for one in missing if one[:2] not in shown}
    return len(missing)


def is_in_time(assertion, row, zone):
    keys = assertion.get("window") or assertion.get("per")
    if not keys or (value := row[keys["field"]]) is None:
        return not keys
    instant = _instant(_read_as(value, keys.get("read_as")), zone)
    if "last" in keys:
        last, offset = (timedelta(hours=int(keys.get(key, "0 hours").split()[0])) for key in ("last", "offset"))
        return NOW - offset - last < instant <= NOW - offset
    before = NOW
    while _period(before, keys["period"], zone) == _period(NOW, keys["period"], zone):
        before -= timedelta(minutes=30)
    return _period(instant, keys["period"], zone) == _period(before, keys["period"], zone)


def _read_as(value, read_as):
    readers = {
        None: lambda: value,
        "number": lambda: Decimal(str(value)),
        "date": lambda: date.fromisoformat(value),
        "timestamp": lambda: datetime.fromisoformat(value.replace("Z", "+00:00")),
        "epoch_seconds": lambda: datetime.fromtimestamp(value, timezone.utc),
    }
    try:
        return None if value is None else readers[read_as]()
    except (ValueError, ArithmeticError):
        return UNREADABLE


def _value(assertion, row):
    field = assertion.get("field")
    if isinstance(field, list):
        return None if any(row[one] is None for one in field) else [row[one] for one in field]
    value = row.get(field)
    if "path" in assertion and value is not None:
        try:
            value = json.loads(value)
        except ValueError:
            return UNREADABLE
        for name, position in re.findall(r"(\w+)|\[(\d+)\]", assertion["path"]):
            inside = dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
            value = inside.get(name or int(position))
    return _read_as(value, assertion.get("read_as"))


def _failing_rows(assertion, kept, table):
    skips_nulls = assertion.get("exclude_nulls", True)
    if assertion["type"] == "row":
        outcomes = map(EXPRESSIONS[assertion["expression"]], kept)
        return [not outcome for outcome in outcomes if outcome is not None or not skips_nulls]
    condition, values = assertion["condition"], [_value(assertion, row) for row in kept]
    if condition["type"] in ("is_null", "is_not_null"):
        return [x is UNREADABLE or (x is None) != (condition["type"] == "is_null") for x in values]
    considered = [x for x in values if x is not None or not skips_nulls]
    if condition["type"] == "references":
        return [x is None or x not in [_value(condition, row) for row in table] for x in considered]
    return [x is None or x is UNREADABLE or not holds(condition, x) for x in considered]


def _failures(assertion, kind, kept, table):
    """The number that a threshold of this type bounds."""
    failing = _failing_rows(assertion, kept, table)
    if kind.startswith("percentage"):
        return Fraction(100 * sum(failing), len(failing if kind == "percentage" else kept) or 1)
    count = sum(failing)
    if kind == "distinct_count":
        values = (_value(assertion, row) for row in kept if any(_failing_rows(assertion, [row], table)))
        count = len({None if x is UNREADABLE else x for x in values})
    return min(count, assertion.get("limit", count))


def _measured(assertion, values, zone):
    name, present = assertion["metric"], [x for x in values if x is not None]
    if name.startswith(("duplicate", "surplus")):
        return _repeats(assertion, values)
    if name == "percentile":
        return _percentile(list(map(_exact, present)), assertion["percentile"]) if present else None
    if name == "missing_period_count":
        return _missing_periods(present, assertion["period"], zone) if present else None
    if name in ("min", "max") and present and isinstance(present[0], date):
        return AGGREGATES[name](_exact(_instant(x, zone).timestamp()) for x in present)
    return _metric(name, values)


def evaluate(assertion, table, keep):
    """The status and the value."""
    zone = ZoneInfo(assertion.get("timezone", "UTC"))
    kept = [row for row in table if keep(row) and is_in_time(assertion, row, zone)]
    condition = assertion.get("condition")
    if assertion["type"] in ("volume", "sql"):  # A drawn query counts the rows of dq_table.
        value = len(kept)
    elif assertion["type"] == "aggregate":
        value = AGGREGATE_EXPRESSIONS[assertion["expression"]](kept)
    elif "metric" in assertion:
        values = [_value(assertion, row) for row in kept]
        if UNREADABLE in values:
            return "error", None
        value = _measured(assertion, values, zone)
    else:
        threshold = assertion.get("failure_threshold", {"type": "count", "value": 0})
        value = _failures(assertion, threshold["type"], kept, table)
        condition = threshold.get("condition") or {"type": "less_than_or_equal_to", "value": threshold["value"]}
    if value is None:
        return "pass" if assertion.get("on_no_data") else "no_data", None
    value = nine_decimals(value)
    return "pass" if holds(condition, value) else "fail", value
