"""Comparisons give the same answers on every engine. Set DQ_TEST_SEEDS for more drawn ones."""

import os
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.comparisons import NAN, Comparisons

NOT_ON = ("connect", "databricks")
"""The local Spark runs their SQL too, and is slow to plan it."""
SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "1")))
DRAWS = {"spark": 3, "bigquery": 2, "snowflake": 6, "redshift": 6}
"""Fewer where each query is slow."""
WITHOUT_32_BIT_FLOATS = ("snowflake", "bigquery")
ORDERS = [
    (1, "same", 1.5),
    (2, "only ours", 1.5),
    (4, "open", 1.5),
    (5, "twice", 1.5),
    (5, "twice", 1.5),
    (6, "twice on both", None),
    (6, "twice on both", None),
    (7, "space", None),
    (8, "first", 1.5),
    (8, "second", 1.5),
    (None, "no key", NAN),
]
COPIES = [
    (1, "same", 1.5),
    (3, "only theirs", 1.5),
    (4, "paid", 2.5),
    (5, "twice", 1.5),
    (6, "twice on both", None),
    (6, "twice on both", None),
    (7, "space ", None),
    (8, "first", 1.5),
    (8, "third", 1.5),
    (None, "no key", NAN),
]


def table(rows, *names):
    return pa.table(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))


def decimals(scale, *values):
    return pa.array(list(map(Decimal, values)), pa.decimal128(38, scale))


TYPES = {
    "whole": decimals(0, "1", "2"),
    "nearly": decimals(9, "1.000000001", "2"),
    "single": pa.array([0.1, 2], pa.float32()),
    "twofold": [0.1, 2.0],
    "tenth": decimals(3, "0.1", "2"),
    "words": ["1", "2"],
    "dt": [date(2024, 1, 1)] * 2,
    "naive": [datetime.fromisoformat("2024-01-01")] * 2,
    "zoned": [datetime(2024, 1, 1, tzinfo=timezone.utc)] * 2,
}
TABLES = {
    "orders": table(ORDERS, "id", "status", "amount"),
    "copies": table(COPIES, "id", "state", "amount"),
}


@pytest.fixture(scope="module")
def compare(project_of, engine):
    kinds = pa.table(TYPES).drop_columns(["single"] if engine.platform in WITHOUT_32_BIT_FLOATS else [])
    project = project_of({("shop", "core", name): rows for name, rows in (TABLES | {"kinds": kinds}).items()})

    def run(*entries, ours="orders", theirs="copies", flags=()):
        ours, theirs = (engine.entity("shop", "core", name) for name in (ours, theirs))
        whole = (
            {**one, "name": str(at), "type": "comparison", "entity": ours}
            | {"against": {"entity": theirs, **one.get("against", {})}}
            for at, one in enumerate(entries)
        )
        return list(project.check(*whole, flags=("--show-rows", "20", *flags)).results.values())

    return run


def rows_of(result):
    return [tuple(row.values()) for row in result["rows"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_an_engine_equals_plain_python(project_of, engine, seed):
    drawn = Comparisons(seed, draws=DRAWS.get(engine.platform, 15))
    entries = drawn.on(*(engine.entity("drawn", "s", name) for name in ("ours", "theirs")))
    ran = project_of(drawn.tables("drawn", "s")).check(*entries, flags=("--show-rows", "99"))
    wrong = [one for one in entries if ran.verdicts[one["name"]] != drawn.expected[one["name"]]]
    assert [(one, ran.results[one["name"]]["message"], drawn.expected[one["name"]]) for one in wrong] == []
    assert [one["message"] for one in ran.results.values() if one["status"] == "fail" and not one.get("rows")] == []
    for name, keys in drawn.differing_keys.items():
        shown = [(row["dq_ours_rows"], row["dq_theirs_rows"]) for row in ran.results[name].get("rows", ())]
        assert sorted(shown) == sorted((ours.total(), theirs.total()) for ours, theirs in keys.values())


def test_each_differing_key_is_shown_with_both_sides_and_the_fields_that_differ(compare):
    (result,) = compare({"key": ["id"], "fields": ["status", "amount"], "against": {"fields": ["state", "amount"]}})
    assert (result["value"], "rows" in result) == (6, True), result["message"]
    assert list(result["rows"][0]) == [
        *("id", "dq_difference", "dq_ours_rows", "dq_theirs_rows", "dq_fields"),
        *("ours_status", "theirs_status", "ours_amount", "theirs_amount"),
    ]
    assert rows_of(result) == [
        (2, "only in ours", 1, 0, None, "only ours", None, 1.5, None),
        (3, "only in theirs", 0, 1, None, None, "only theirs", None, 1.5),
        (4, "different", 1, 1, "status, amount", "open", "paid", 1.5, 2.5),
        (5, "more rows in ours", 2, 1, None, "twice", "twice", 1.5, 1.5),
        (7, "different", 1, 1, "status", "space", "space ", None, None),
        (8, "different", 2, 2, "status", "second", "third", 1.5, 1.5),
    ]


def test_a_distribution_shows_its_widest_gap_first(compare):
    sides = {"filters": "id IN (1, 2, 5)", "against": {"filters": "id IN (4, 5)"}}
    numbers, texts = compare(
        {"metric": "distribution", "field": "id", **sides},
        {"metric": "distribution", "field": "status", **sides, "against": {"field": "state", "filters": "id = 5"}},
    )
    assert (numbers["value"], rows_of(numbers)[0]) == (0.5, (2, 1, 0, 0.5, 0, 0.5))
    assert (texts["value"], rows_of(texts)[0]) == (0.5, ("twice", 2, 1, 0.5, 1, -0.5))


def test_a_metric_shows_both_values(compare):
    (result,) = compare({"metric": "row_count"})
    assert (result["value"], result["rows"]) == (1, [{"ours_row_count": 11, "theirs_row_count": 10}])


def test_numbers_of_other_types_are_compared_by_value(compare, engine):
    pairs = [("whole", "nearly"), ("tenth", "twofold")]
    if engine.platform not in WITHOUT_32_BIT_FLOATS:
        pairs += [("single", "twofold"), ("single", "tenth")]
    results = compare(*({"key": [a], "against": {"key": [b]}} for a, b in pairs), ours="kinds", theirs="kinds")
    assert [one["value"] for one in results] == [2] + [0] * (len(pairs) - 1)


def test_types_that_do_not_compare_are_an_error_that_names_both_columns(compare):
    pairs = [("whole", "words"), ("dt", "naive"), ("naive", "zoned")]
    results = compare(*({"key": [a], "against": {"key": [b]}} for a, b in pairs), ours="kinds", theirs="kinds")
    for result, (a, b) in zip(results, pairs, strict=True):
        assert result["status"] == "error"
        assert all(part in result["message"] for part in (f".{a} is", f".{b} is", "cannot be compared"))


def test_a_partition_narrows_both_sides(compare):
    entries = {"key": ["id"]}, {"metric": "distribution", "field": "id"}, {"metric": "row_count"}
    keyed, distribution, metric = compare(*entries, flags=("--partition", "id = 2 OR id = 6"))
    assert [one["value"] for one in (keyed, distribution, metric)] == [1, 0.333333333, 1]
    assert (rows_of(keyed), rows_of(metric)) == ([(2, "only in ours", 1, 0)], [(3, 2)])


def test_a_partition_whose_column_the_other_table_lacks_is_an_error(compare):
    keyed, metric = compare({"key": ["id"]}, {"metric": "row_count"}, flags=("--partition", "status = 'same'"))
    assert keyed["status"] == metric["status"] == "error"
    assert "copies has no column 'status'" in keyed["message"].lower()
    assert all(name in metric["message"].lower() for name in ("copies", "status"))
