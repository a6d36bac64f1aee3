"""Which segments are named for each kind of assertion."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.explain import sales
from tests.explain.sales import AGAINST, COPY, NOW, ODD, PER_DAY, SALES, field
from tests.support.engines.duckdb import DuckDbDatabase
from tests.support.files import condition

SECOND_DAY = {"field": "sold_at", "last": "1 day", "offset": "54 hours"}
LOST_TILL = "batch < 3 OR till <> 1"
LOST_RATE = {"entity": SALES, "filters": "rate <> 2"}
CASES = {
    "filter": (field("amount", "greater_than", 0, filters="till < 3"), {"region": ODD}),
    "subquery": (field("amount", "greater_than", 0, filters="id IN (SELECT id FROM items)"), {"region": ODD}),
    "window": ({"type": "row", "expression": "weight < 100", "window": SECOND_DAY}, {"till": 0}),
    "groups": (field("amount", "greater_than", 0, group_by=["till"]), {"region": ODD}),
    "warning": (field("code", "equal_to", 0, metric="null_percentage", severity="warn"), {"region": None}),
    "minimum": (field("amount", "between", (0, 5), metric="min"), {"region": ODD}),
    "unique": (field("receipt", "equal_to", 100, metric="unique_percentage"), {"rate": 1.25}),
    "repeats": (field("receipt", "equal_to", 0, metric="duplicate_count", filters="online"), {"rate": 1.25}),
    "checked column": (field("till", "less_than", 3, filters="batch <> 1 AND batch <> 3"), None),
    "every row": (field("till", "greater_than", 9), None),
    "sum": (field("price", "less_than", 10, metric="sum", change_type="percentage", **PER_DAY), {"till": 1}),
    "median": (field("price", "less_than", 1, metric="median", **PER_DAY), {"till": 1}),
    "volume": (
        {"type": "volume", "filters": LOST_TILL, "condition": condition("equal_to", 120), **PER_DAY},
        {"till": 1},
    ),
    "volume everywhere": (
        {"type": "volume", "filters": "batch < 3 OR id % 2 = 0", "condition": condition("equal_to", 120), **PER_DAY},
        None,
    ),
    "one table": ({"type": "comparison", "metric": "row_count", "against": LOST_RATE}, {"rate": 2}),
    "sums apart": ({**AGAINST, "metric": "sum", "field": "price"}, {"region": "EU", "till": 3}),
    "groups apart": ({**AGAINST, "metric": "row_count", "group_by": ["till"]}, {"region": "EU", "till": 3}),
    "distribution": ({**AGAINST, "metric": "distribution", "field": "region"}, {"region": "EU"}),
}
WITHOUT_SEGMENTS = {
    "too few": ({"type": "volume", "condition": condition("greater_than", 1000)}, "too low"),
    "too few nulls": (field("code", "greater_than", 1000, metric="null_count"), "too low"),
    "mean": (field("price", "less_than", 1, metric="mean"), "No single row"),
    "sql": ({"type": "sql", "failing_rows": "SELECT * FROM dq_table"}, "own query"),
    "stale": (
        {"type": "freshness", "last_modified_field": "sold_at", "lookback_interval": "1 minute"},
        "latest change",
    ),
    "no data": (field("price", "less_than", 1, metric="mean", filters="id < 0"), "nothing to judge"),
    "no rise": (field("price", "greater_than", 99, metric="mean", **PER_DAY), "No movement explains it"),
    "low maximum": (field("price", "greater_than", 99, metric="max"), "No single row"),
    "first day": (
        {"type": "volume", "filters": "batch = 3", "condition": condition("equal_to", 0), **PER_DAY},
        "no rows on 2024-03-03",
    ),
}


def test_the_first_segment_of_each_kind(shop_files):
    ran = shop_files.write(*sales.entries(CASES))("explain", "--now", NOW)
    assert (ran.said(), ran.status) == ("", 0)
    assert sales.first_segments(ran) == sales.expected(CASES)
    found = {one["name"]: one for one in ran.json["explanations"]}
    assert "nowhere in particular" in found["volume everywhere"]["note"]
    before = sum(row["batch"] == 2 and row["till"] == 1 for row in sales.rows())
    moved = found["volume"]["segments"][0]
    assert (moved["value"], moved["baseline"], moved["failing"]) == (0, before, before)
    assert found["volume"]["lines"][0].startswith(
        f"Where till is 1, the row count is 0, against {before} on 2024-03-03"
    )
    assert found["median"]["note"].endswith("whose mean moved.")


def test_a_kind_without_failing_rows_says_why_and_a_pass_is_left_out(shop_files):
    passing = {"name": "passes", "entity": SALES, **field("id", "is_not_null")}
    ran = shop_files.write(*sales.entries(WITHOUT_SEGMENTS), passing)("explain", "--now", NOW, status=0)
    assert sales.first_segments(ran) == dict.fromkeys(WITHOUT_SEGMENTS)
    for one in ran.json["explanations"]:
        assert WITHOUT_SEGMENTS[one["name"]][1] in one["note"]


def test_a_partition_narrows_the_rows_and_not_the_earlier_period(shop_files):
    cases = {name: CASES[name] for name in ("groups", "volume")}
    partition = "sold_at >= TIMESTAMPTZ '2024-03-04 00:00:00Z'"
    ran = shop_files.write(*sales.entries(cases))("explain", "--now", NOW, "--partition", partition, status=0)
    assert sales.first_segments(ran) == sales.expected(cases)
    in_partition = sum(row["batch"] == 3 and row["region"] == ODD for row in sales.rows())
    assert ran.json["explanations"][0]["segments"][0]["rows"] == in_partition


def test_a_comparison_across_connections(shop_files, tmp_path, request):
    copy = pa.Table.from_pylist([row for row in sales.rows() if row["till"] != 2])
    conn = DuckDbDatabase(tmp_path, request).load({("far", "core", "sales"): copy})["connections"]["duckdb"]
    against = {"entity": "far.core.sales", "conn": conn}
    ran = shop_files.write({"entity": COPY, "type": "comparison", "metric": "row_count", "against": against})
    segments = ran("explain", status=0).json["explanations"][0]["segments"]
    assert segments[0]["where"] == {"till": 2}
    assert segments[0]["baseline"] == 0


@pytest.fixture
def explain(files, dq):
    def segments(columns, entry, *flags):
        pyarrow.parquet.write_table(pa.table(columns), path := files.folder / "rows.parquet")
        files.text(str({"version": 1, "assertions": [{"entity": "t", **entry}]}))
        explanation = dq("explain", "--file", f"t={path}", *flags, status=0).json["explanations"][0]
        return [one["where"] for one in explanation["segments"]]

    return segments


def test_two_faults_are_named_and_their_near_copies_are_not(explain):
    ids = range(3000)
    columns = {
        "shop": [at % 30 for at in ids],
        "town": [f"t{at % 30 // 2}" for at in ids],
        "nearly_shop": [0 if at % 7 == 0 else at % 30 for at in ids],
        "hour": [at // 30 % 25 for at in ids],
        "ok": [not (at % 30 == 4 or (at // 30 % 25 == 9 and at % 30 % 3)) for at in ids],
    }
    assert explain(columns, field("ok", "is_true")) == [{"shop": 4}, {"hour": 9}]


def test_a_column_that_is_null_on_the_same_rows_does_not_hide_where_they_are(explain):
    times = [None if at % 10 == 3 and at % 3 else at for at in range(900)]
    columns = {"left_at": times, "delay": [at and at % 4 for at in times], "gate": [at % 10 for at in range(900)]}
    assert explain(columns, field("left_at", "is_not_null")) == [{"delay": None}, {"gate": 3}]


def test_a_few_rows_are_enough_to_show_the_one_segment_that_moved(explain):
    kept = [(day, shop) for day in (1, 2) for shop in "abc" * 4 if (day, shop) != (2, "b")]
    columns = {"day": [date(2024, 3, day) for day, _ in kept], "shop": [shop for _, shop in kept]}
    entry = {"type": "volume", "condition": condition("equal_to", 12), "per": {"field": "day", "period": "day"}}
    assert explain(columns, entry, "--now", "2024-03-03T01:00:00Z") == [{"shop": "b"}]


def test_a_wide_table_and_values_too_long_to_show(explain):
    ids = range(200)
    columns = {f"c{number}": [at * (number + 3) // 7 % 2 for at in ids] for number in range(40)}
    columns |= {"essay": ["x" * 500 * (at % 11 == 0) for at in ids], "last": [at % 11 for at in ids]}
    assert explain({**columns, "ok": [at % 11 > 0 for at in ids]}, field("ok", "is_true")) == [{"last": 0}]
