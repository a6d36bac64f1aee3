"""Which way an edit goes. Nothing that lets more through may be called tightened, or go unlisted."""

import itertools
import os
import random
from pathlib import Path

import pyarrow as pa
import pytest

import airflow_dq_provider as api
from airflow_dq_provider.diff.differences import Version, differences
from airflow_dq_provider.diff.effects import Effect
from airflow_dq_provider.spec.loader import load_entries
from airflow_dq_provider.spec.settings import Options
from tests.support.files import HOURLY, ORDERS, condition, fresh, metric, query, rows, volume

WEAKENS, TIGHTENS, UNCERTAIN, NONE = Effect.WEAKENS, Effect.TIGHTENS, Effect.UNCERTAIN, Effect.NONE


def version(*entries):
    return Version(load_entries([{"entity": ORDERS, **entry} for entry in entries], Options()), Path())


def share(value, kind="percentage"):
    return {"failure_threshold": {"type": kind, "value": value}}


def learned(sensitivity):
    return {**volume(), "condition": {"type": "learned", "sensitivity": sensitivity}}


def columns(*names, match="contains", **types):
    listed = [{"name": name, "type": types.get(name, "string")} for name in names]
    return {"name": "schema", "type": "schema", "condition": {"type": match, "columns": listed}}


def cron(expression):
    return {"schedule": {"type": "cron", "cron": expression}}


def days(last, **keys):
    return {"window": {"field": "day", "last": last, **keys}}


def row(expression, **keys):
    return {"name": "row", "type": "row", "expression": expression, **keys}


def key(*names):
    return {"name": "key", "type": "field", "field": list(names), "metric": "duplicate_count", "condition": NO_REPEATS}


NO_REPEATS = condition("equal_to", 0)
GROUPED = {"group_by": ["status"]}
EXPECTING = {**GROUPED, "expected_groups": ["a"]}
MANY = [f"v{number}" for number in range(12)]
# Each is a stricter version, a looser one, and the effect of going back from the looser.
LOOSENINGS = {
    "severity": (volume(), volume(severity="warn"), TIGHTENS),
    "enabled": (volume(), volume(enabled=False), TIGHTENS),
    "no data": (metric("max"), metric("max", on_no_data="pass"), TIGHTENS),
    "floor": (volume(value=5000), volume(value=0), TIGHTENS),
    "open end": (volume(value=5), volume("greater_than_or_equal_to", 5), TIGHTENS),
    "range to floor": (volume("between", (5, 9)), volume(value=4), TIGHTENS),
    "shifted range": (volume("between", (0, 10)), volume("between", (5, 20)), WEAKENS),
    "mixed keys": (volume(value=1), volume(value=9, severity="warn"), WEAKENS),
    "query bound": (query("SELECT 1", "less_than", 1), query("SELECT 2", "less_than", 2), UNCERTAIN),
    "row operator": (rows(), rows(operator="greater_than_or_equal_to"), TIGHTENS),
    "dates": (rows("day", value="2024-02-01"), rows("day", value="2024-01-01"), TIGHTENS),
    "accepted": (rows("status", "in", ["a"]), rows("status", "in", ["a", "b"]), TIGHTENS),
    "long list": (rows("status", "in", MANY), rows("status", "in", [*MANY, "void"]), TIGHTENS),
    "refused": (rows("status", "not_in", ["a", "b"]), rows("status", "not_equal_to", "a"), TIGHTENS),
    "prefix": (rows("status", "starts_with", "ab"), rows("status", "contains", "b"), TIGHTENS),
    "length": (rows("status", "length_between", (2, 3)), rows("status", "length_less_than", 4), TIGHTENS),
    "not null": (rows(operator="is_not_null", value=None), rows(), WEAKENS),
    "nulls": (rows(exclude_nulls=False), rows(), TIGHTENS),
    "threshold": (rows(), rows(**share(1)), TIGHTENS),
    "threshold type": (rows(**share(5, "count")), rows(**share(1)), WEAKENS),
    "warn": (volume(warn={"condition": condition("greater_than", 9)}), volume(), TIGHTENS),
    "warn bound": (rows(**share(9), warn=share(1)), rows(**share(9), warn=share(2)), TIGHTENS),
    "filter": (rows(), rows(filters="id > 1"), TIGHTENS),
    "more filter": (rows(filters="id > 1"), rows(filters="status = 'a' and ID>1"), TIGHTENS),
    "fewer alternatives": (rows(filters="id > 1 OR id < 0"), rows(filters="id > 1"), TIGHTENS),
    "filter with expected groups": (rows(**EXPECTING), rows(**EXPECTING, filters="id > 1"), UNCERTAIN),
    "shifted window": (rows(**days("1 day")), rows(**days("1 day", offset="1 day")), WEAKENS),
    "dropped condition": (row("id > 0 AND amount > 0"), row("id > 0"), TIGHTENS),
    "exception": (row("id > 0"), row("(id > 0) OR status = 'void'"), TIGHTENS),
    "longer key": (key("id"), key("id", "day"), TIGHTENS),
    "filter on a share": (rows(**share(1)), rows(**share(1), filters="id > 1"), UNCERTAIN),
    "floor on all rows": (volume(filters="id > 1"), volume(), UNCERTAIN),
    "window": (rows(**days("7 days")), rows(**days("1 day")), TIGHTENS),
    "groups": (volume(**GROUPED), volume(), UNCERTAIN),
    "small groups": (rows(**GROUPED), rows(**GROUPED, min_group_rows=30), TIGHTENS),
    "expected": (volume(**GROUPED, expected_groups=["a", "b"]), volume(**GROUPED, expected_groups=["a"]), TIGHTENS),
    "sensitivity": (learned("high"), learned("low"), TIGHTENS),
    "learned": (volume(), learned("high"), UNCERTAIN),
    "baseline": (volume(change_type="absolute", baseline="last_pass"), volume(change_type="absolute"), UNCERTAIN),
    "lookback": (fresh(), fresh(lookback_interval="2 days"), TIGHTENS),
    "deadline": (fresh(cron="0 8 * * *"), fresh(cron="0 8 * * MON"), UNCERTAIN),
    "skipped": (fresh(cron="0 8 * * *"), fresh(cron="0 8 * * *", skip_dates=["2024-12-25"]), TIGHTENS),
    "column": (columns("a", "b"), columns("a"), TIGHTENS),
    "exact": (columns("a", match="exact_match"), columns("a"), TIGHTENS),
    "rarer": (volume(schedule=HOURLY), volume(**cron("*/5 3-9 * * *")), TIGHTENS),
    "manual": (volume(**cron("0 5 * * *")), volume(schedule={"type": "manual"}), TIGHTENS),
}


@pytest.mark.parametrize(("strict", "loose", "back"), LOOSENINGS.values(), ids=LOOSENINGS)
def test_a_loosening_is_weakened_and_reads_differently(strict, loose, back):
    (there,), (again,) = differences(version(strict), version(loose)), differences(version(loose), version(strict))
    assert (there.change, again.effect) == ("weakened", back)
    assert there.before_in_words != there.after_in_words


@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        (query("SELECT 1"), query("SELECT 2"), UNCERTAIN),
        (rows("status", "matches_regex", "a+"), rows("status", "matches_regex", "a*"), UNCERTAIN),
        (rows("status", "in", ["007"]), rows("status", "in", [7]), UNCERTAIN),
        (rows(filters="id > 1"), rows(filters="id > 2"), UNCERTAIN),
        (rows(filters="status = 'a'"), rows(filters="status = 'A'"), UNCERTAIN),
        (rows(filters="id > 1 AND id < 9"), rows(filters="id < 9 AND id > 1"), NONE),
        (rows(), rows("id"), UNCERTAIN),
        (metric("max"), metric("max", "id"), UNCERTAIN),
        (metric("max"), {**metric("min"), "name": "max"}, UNCERTAIN),
        (columns("a"), columns("a", a="number"), UNCERTAIN),
        (volume(tags=["gate"]), volume(), UNCERTAIN),
        (volume(), volume("greater_than_or_equal_to", 1), NONE),
        (volume(), volume(name="renamed", owner="ann"), NONE),
        (volume(enabled=False), volume(value=9, enabled=False), NONE),
    ],
)
def test_other_edits_are_changed(before, after, effect):
    (found,) = differences(version(before), version(after))
    assert (found.change, found.effect) == ("changed", effect)


def test_a_comparison_by_key_is_weakened_by_dropping_any_of_its_fields_or_all():
    compared = {"name": "same", "type": "comparison", "key": ["id"], "against": {"entity": "shop.core.copy"}}
    strict = version({**compared, "fields": ["amount", "status"]})
    for loose in ({**compared, "fields": ["amount"]}, compared):
        assert [one.change for one in differences(strict, version(loose))] == ["weakened"]


def test_spacing_and_order_are_no_difference():
    assert not differences(version(rows(filters="id>1"), volume()), version(volume(), rows(filters="ID > 1 -- why")))


def test_an_assertion_whose_id_changed_is_paired_only_where_that_is_clear():
    def changes(before, after):
        unnamed = ([{key: one[key] for key in one.keys() - {"name"}} for one in side] for side in (before, after))
        return [one.change for one in differences(*(version(*side) for side in unnamed))]

    floor, wider = rows(), rows(operator="greater_than_or_equal_to")
    assert changes([floor, rows("id")], [wider, rows("id")]) == ["weakened"]
    assert changes([floor, rows(operator="less_than", value=9)], [wider]) == ["removed", "removed", "added"]
    unrelated = differences(version(query("SELECT 1", name="one")), version(query("SELECT 2", name="two")))
    assert [one.change for one in unrelated] == ["removed", "added"]


def drawn_entry(draw):
    operator = draw.choice(["greater_than", "less_than_or_equal_to", "between", "not_between", "in", "not_equal_to"])
    low = draw.randint(0, 3)
    value = {"between": (low, low + 2), "not_between": (low, low + 1), "in": draw.sample(range(5), 3)}.get(
        operator, low
    )
    entry = draw.choice(
        [volume(operator, value), metric("max", "x", operator, value), *[rows("x", operator, value)] * 3]
    )
    if draw.random() < 0.25:
        entry = row(draw.choice(["x > 1", "x > 1 AND y > 0", "x > 1 OR y > 0", "y > 0"]))
    extras = [{"filters": one} for one in ("y > 0", "y > 0 AND y < 3", "y > 0 OR x > 2")]
    extras += [{"group_by": ["y"]}, {"group_by": ["y"], "expected_groups": [0]}, {"severity": "warn"}]
    if entry["name"] in ("rows", "row"):
        extras += [share(1, "count"), share(30), share(30, "percentage_of_all_rows"), {"exclude_nulls": False}]
    return {key: own for part in (entry, *draw.sample(extras, draw.randint(0, 2))) for key, own in part.items()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DQ_TEST_SEEDS", "1"))))
def test_what_is_not_flagged_lets_no_table_through_that_was_blocked(seed):
    """Drawn assertions are run on drawn tables by DuckDB, and every pair is then compared as an edit."""
    draw = random.Random(seed)
    entries = [drawn_entry(draw) for _ in range(50)]
    frames = {}
    for table, size in enumerate((2, 3, 4, 6, 9)):
        xs, ys = [draw.choice([None, *range(5)]) for _ in range(size)], [1, *draw.choices(range(4), k=size - 1)]
        frames[f"t{table}"] = pa.table({"x": pa.array(xs, pa.int64()), "y": ys})
    named = [{**entry, "entity": table, "name": str(at)} for at, entry in enumerate(entries) for table in frames]
    blocked = [set() for _ in entries]
    for result in api.check(named, frames=frames).results:
        blocked[int(result.name)] |= {result.table} if result.blocks else set()
    versions, safe = [version({**entry, "id": "same"}) for entry in entries], 0
    for old, new in itertools.permutations(range(len(entries)), 2):
        if all(one.effect <= TIGHTENS for one in differences(versions[old], versions[new])):
            safe += 1
            assert blocked[old] <= blocked[new], (entries[old], entries[new])
    assert safe > 10
