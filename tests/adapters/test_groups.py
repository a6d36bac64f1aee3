"""Groups and periods give the same answers on every engine. Set DQ_TEST_SEEDS for more drawn ones."""

import json
import os
import statistics
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.conformance import reference
from tests.support.drawn import SCHEMA, WideDraw
from tests.support.drawn_groups import evaluate_groups, with_groups
from tests.support.files import condition

NOT_ON = ("connect", "databricks")
"""The local Spark runs their SQL too, and is slow to plan it."""
SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "1")))
NOW = datetime(2024, 3, 11, 12, tzinfo=timezone.utc)
AMOUNTS = {"EU": [*range(120), 5000], "US": [*range(5000, 5120), 0, 1], None: [1, 2, 4, 9], "EU ": [7]}
ORDERS = pa.Table.from_pylist(
    [
        {"region": region, "amount": amount, "loaded": NOW - timedelta(hours=30 if region == "US" else 1)}
        for region, amounts in AMOUNTS.items()
        for amount in amounts
    ]
)
COPIES = pa.table({"region": ["EU", "US", "US", None, "APAC"], "amount": [12140, 607000, 100, 16, 0]})
EDGES = pa.table(
    {
        "id": [1, 2, 3, 4],
        "far": [1e300, -1e50, 1e-50, 0.5],
        "huge": pa.array([Decimal(10**20 + step) for step in (-1, 0, 1, 2)], pa.decimal128(38, 0)),
        "fine": pa.array(map(Decimal, ("0.4999999994", "0.4999999995", "0.5", "0.5000000005")), pa.decimal128(20, 10)),
    }
)
MANY = pa.table({"id": range(300), "amount": [step - 150 for step in range(300)]})
DAYS = pa.Table.from_pylist(
    [
        {"shop": shop, "dt": date(2024, 3, 10) - timedelta(back)}
        for back in range(4)
        for shop, rows in (("steady", 4), ("halved", 4 if back else 2), ("gone", 3 if back else 0))
        for _ in range(rows)
    ]
)


@pytest.fixture(scope="module")
def check(project_of, engine):
    tables = {"orders": ORDERS, "copies": COPIES, "edges": EDGES, "many": MANY, "days": DAYS}
    project = project_of({("shop", "grouped", name): rows for name, rows in tables.items()})

    def run(table, *entries, flags=()):
        named = [{"entity": run.entity(table), "name": str(at), **one} for at, one in enumerate(entries)]
        return list(project.check(*named, flags=("--now", NOW.isoformat(), *flags)).results.values())

    run.entity = lambda table: engine.entity("shop", "grouped", table)
    return run


def listed(result):
    assert result["status"] == "fail", result["message"]
    return {key: one["value"] for one in result["groups"] for key in one["key"]}


def metric(name, field, bound, by="region", **keys):
    return {"type": "field", "field": field, "metric": name, "condition": bound, "group_by": [by], **keys}


def test_a_metric_that_looks_at_other_rows_looks_only_at_its_group(check):
    never = condition("less_than", 0)
    medians, percentiles, outliers = check(
        "orders",
        metric("median", "amount", never),
        metric("percentile", "amount", never, percentile=50),
        metric("outlier_count", "amount", condition("equal_to", 0)),
        flags=("--show-rows", "10"),
    )
    assert listed(medians) == listed(percentiles) == {key: statistics.median(own) for key, own in AMOUNTS.items()}
    assert listed(outliers) == {"US": 2, "EU": 1}
    assert sorted(tuple(row.values())[:2] for row in outliers["rows"]) == [("EU", 5000), ("US", 0), ("US", 1)]


def test_the_rows_of_a_group_are_found_by_a_float_of_any_size(check):
    entry = {"type": "volume", "group_by": ["far"], "condition": condition("equal_to", 0)}
    (result,) = check("edges", entry, flags=("--show-rows", "10"))
    assert len(result.get("rows", ())) == 4, result["message"]


def test_numbers_that_floats_cannot_tell_from_a_limit_are_judged_exactly(check):
    results = check(
        "edges",
        metric("max", "huge", condition("less_than_or_equal_to", 10**20), "id"),
        metric("mean", "fine", condition("equal_to", 0.5), "id"),
    )
    assert [sorted(listed(result)) for result in results] == [[3, 4], [1, 4]]


def test_every_failing_group_is_counted_and_the_worst_hundred_are_listed(check):
    (result,) = check("many", metric("sum", "amount", condition("between", (-10, 20)), "id"))
    worst = sorted((amount for amount in range(-150, 150) if not -10 <= amount <= 20), key=lambda x: -abs(x - 5))
    assert result["value"] == 269
    assert [abs(one["value"] - 5) for one in result["groups"]] == [abs(amount - 5) for amount in worst[:100]]


def test_freshness_is_judged_for_each_group(check):
    fresh = {"type": "freshness", "last_modified_field": "loaded", "lookback_interval": "2 hours"}
    (result,) = check("orders", fresh | {"group_by": ["region"], "expected_groups": ["EU", "APAC"]})
    assert listed(result) == {"US": 30 * 3600, "APAC": None}


@pytest.mark.parametrize(
    ("keys", "failing"),
    [
        ({}, {"US": 41, "EU ": None, "APAC": None}),
        ({"difference": "percentage", "condition": condition("between", (-1, 1)), "min_group_rows": 2}, None),
        ({"metric": "row_count", "field": None}, {"EU": 120, "US": 120, None: 3, "EU ": 1, "APAC": -1}),
    ],
)
def test_metrics_are_compared_for_each_group_of_either_side(check, keys, failing):
    entry = {"type": "comparison", "against": {"entity": check.entity("copies")}, "metric": "sum", "field": "amount"}
    (result,) = check("orders", entry | {"group_by": ["region"]} | keys, flags=("--show-rows", "9"))
    assert (result["status"], result["value"]) == (("fail", len(failing)) if failing else ("pass", 0)), result[
        "message"
    ]
    assert not failing or (listed(result), len(result["rows"])) == (failing, len(failing))


def test_each_group_is_compared_with_its_own_previous_period(check):
    entry = {"type": "volume", "change_type": "percentage", "condition": condition("greater_than", -20)}
    entry |= {"per": {"field": "dt", "period": "day"}}
    whole, by_shop = check("days", entry, entry | {"group_by": ["shop"], "min_group_rows": 3})
    assert (whole["status"], whole["value"]) == ("fail", pytest.approx(-500 / 11))
    assert listed(by_shop) == {"gone": -100, "halved": -50}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_drawn_groups_equal_plain_python(project_of, engine, seed):
    if not engine.is_real:
        pytest.skip("a stand-in's rounding is that of DuckDB")
    draw, tables, entries, expected = WideDraw(f"groups {seed}"), {}, [], {}
    for name in (("drawn", "grouped", f"t{at}") for at in range(4)):
        table = [row for _ in range(2) for row in draw.table()]
        tables[name] = pa.Table.from_pylist(table, SCHEMA)
        for _ in range(3 if engine.platform == "spark" else 25):
            (sql, keep), entry = draw.filter(), draw.assertion(engine.entity(*name))
            if entry["type"] != "sql":
                entry = with_groups(draw, entry)
                label = f"{len(entries)} {json.dumps([entry, sql])}"
                entries.append(
                    entry | {"entity": engine.entity(*name), "name": label, "filters": sql and engine.sql(sql)}
                )
                *verdict, groups = evaluate_groups(entry, table, keep)
                close = {
                    key: (status, x if x is None else pytest.approx(float(x), abs=1.1e-9))
                    for key, (status, x) in groups.items()
                }
                expected[label] = (*verdict, close)
    results = project_of(tables).check(*entries, flags=("--now", reference.NOW.isoformat())).results

    def found(result):
        groups = {tuple(one["key"]): (one["status"], one["value"]) for one in result.get("groups", ())}
        return result["status"], result["value"], result["severity"] == "warn", groups

    wrong = {
        name: (results[name]["message"], expected[name]) for name in expected if found(results[name]) != expected[name]
    }
    assert wrong == {}
