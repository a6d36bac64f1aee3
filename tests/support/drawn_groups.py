"""Draws assertions with groups and warning bounds, and evaluates them in plain Python, one group at a time."""

from collections import defaultdict
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from tests.conformance import reference


def with_groups(draw, entry, columns=("t", "t", "u", "n", "b", "d", "f", "day")):
    """Return a drawn assertion with drawn groups. Keys are NULL, awkward text and much else."""
    by = list(dict.fromkeys(draw.choices([one for one in columns if one in draw.columns], k=draw.choice([1, 1, 2]))))
    grouped = {**entry, "group_by": by}
    if draw.random() < 0.25:
        grouped["min_group_rows"] = draw.choice([2, 3])
    if draw.random() < 0.25:
        keys = {tuple(draw.choice([None, *[draw.value(one)] * 3]) for one in by) for _ in range(2)}
        written = sorted(([_plain(part) for part in key] for key in keys), key=repr)
        grouped["expected_groups"] = written if len(by) > 1 else [part for (part,) in written]
    if (threshold := entry.get("failure_threshold", {})).get("value") and draw.random() < 0.5:
        grouped["warn"] = {"failure_threshold": threshold | {"value": threshold["value"] // 2}}
    return grouped


def evaluate_groups(entry, table, keep):
    """The status, the value, whether it only warns, and the status and value of each listed group by its key."""
    zone, sizes = ZoneInfo(entry.get("timezone", "UTC")), defaultdict(int)

    def key_of(row):
        return tuple(_plain(row[one]) for one in entry["group_by"])

    for row in table:
        if keep(row) and reference.is_in_time(entry, row, zone):
            sizes[key_of(row)] += 1
    expected = [tuple(one) if isinstance(one, list) else (one,) for one in entry.get("expected_groups", ())]
    keys = [key for key, size in sizes.items() if size >= entry.get("min_group_rows", 0)]
    keys += [key for key in expected if key not in sizes]
    if not keys:
        return "pass" if entry.get("on_no_data") else "no_data", None, False, {}
    for only_warns, bounds in enumerate(filter(None, (entry, "warn" in entry and entry | entry["warn"]))):
        judged = {
            key: reference.evaluate(bounds, table, lambda row, key=key: keep(row) and key_of(row) == key)
            for key in keys
        }
        if failed := {key: verdict for key, verdict in judged.items() if verdict[0] != "pass"}:
            return "fail", len(failed), bool(only_warns), failed
    return "pass", 0, False, {}


def _plain(value):
    """As YAML and JSON hold it."""
    if isinstance(value, (date, datetime)):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
