"""Schema conditions, and the warnings of schema and freshness assertions, on each engine."""

from datetime import datetime, timezone

import pyarrow as pa
import pytest

NOT_ON = ("connect",)
"""It would get the same SQL as the local Spark, which is slow to plan it."""
REAL_ENGINES_ONLY = True
NAME = ("shop", "core", "visits")
NOON = "2026-03-01T12:00:00Z"


@pytest.fixture(scope="module")
def check(project_of, engine):
    seen = [datetime(2026, 3, 1, hour, tzinfo=timezone.utc) for hour in (11, 9, 5)]
    project = project_of({NAME: pa.table({"id": [1, 2, 3], "pii_mail": ["a", "b", "c"], "seen": seen})})

    def run(entries):
        named = ({"name": name, "entity": engine.entity(*NAME), **entry} for name, entry in entries.items())
        results = project.check(*named, flags=("--now", NOON)).results
        return {name: (one["status"], one["severity"], one["value"]) for name, one in results.items()}

    return run


def contains(*columns, **others):
    return {"type": "contains", **({"columns": columns} if columns else {}), **others}


def test_a_schema_counts_each_column_at_fault_once(check):
    conditions = {
        "present": (contains({"name": "id"}, {"name": "seen"}, in_order=True), 0),
        "absent": (contains({"name": "gone"}, {"name": "maybe", "type": "date", "optional": True}), 1),
        "optional and there": (contains({"name": "id", "type": "date", "optional": True}), 1),
        "either type": (contains({"name": "seen", "type": ["date", "timestamp"]}), 0),
        "the very type": (contains({"name": "id", "exact_type": "BigInt"}), 0),
        "only the family": (contains({"name": "id", "exact_type": "smallint"}), 1),
        "no such type": (contains({"name": "id", "exact_type": "what is this"}), 1),
        "position": (contains({"name": "id", "position": 1}, {"name": "seen", "type": "string", "position": 2}), 1),
        "order": (contains({"name": "seen"}, {"name": "id"}, in_order=True), 2),
        "forbidden": (contains(forbidden=["PII_*", "i", "see."]), 1),
    }
    found = check({name: {"type": "schema", "condition": one} for name, (one, _) in conditions.items()})
    assert found == {name: ("fail" if n else "pass", "error", n) for name, (_, n) in conditions.items()}


def test_a_pass_alone_has_the_value_zero_on_request(check):
    def low_ids(allowed):
        return {"type": "row", "expression": "id > 2", "failure_threshold": {"value": allowed}, "zero_on_pass": True}

    assert check({"few": low_ids(2), "many": low_ids(1)}) == {"few": ("pass", "error", 0), "many": ("fail", "error", 2)}


def test_a_stricter_bound_only_warns(check):
    def fresh(lookback, warn, **others):
        keys = {"lookback_interval": lookback, "warn": {"lookback_interval": warn}}
        return {"type": "freshness", "last_modified_field": "seen", **keys, **others}

    def schema(column):
        return {
            "type": "schema",
            "condition": contains({"name": column}),
            "warn": {"condition": contains(forbidden="*i*")},
        }

    entries = {
        "on the limit": fresh("2h", "1h"),
        "late": fresh("2h", "59m"),
        "stale": fresh("59m", "1m"),
        "late groups": fresh("7h", "2h", group_by="id"),
        "a stale group": fresh("6h", "2h", group_by="id"),
        "unwanted": schema("id"),
        "missing": schema("gone"),
    }
    assert check(entries) == {
        "on the limit": ("pass", "error", 3600),
        "late": ("fail", "warn", 3600),
        "stale": ("fail", "error", 3600),
        "late groups": ("fail", "warn", 2),
        "a stale group": ("fail", "error", 1),
        "unwanted": ("fail", "warn", 2),
        "missing": ("fail", "error", 1),
    }
