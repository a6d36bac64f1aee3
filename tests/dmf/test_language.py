"""Row expressions, times, JSON, warnings and ``baseline: last_pass`` give as DMFs what they give by query."""

from datetime import datetime, timezone

import pytest
import time_machine

from airflow_dq_provider.dmf.compile.encoding import Encoding, judge_stored
from airflow_dq_provider.metrics.rule import Rule
from tests.support.files import CASES, ORDERS, as_expected, condition, expectations, fresh, metric, query, rows, volume

ON_CHANGE = {"type": "on_table_change"}
LANDED = """
CREATE TABLE shop.core.landed (doc VARIANT, tags ARRAY, qty VARCHAR, seen VARCHAR, opens TIME, note VARCHAR);
INSERT INTO shop.core.landed
SELECT PARSE_JSON(column1), PARSE_JSON(column2)::ARRAY, column3, column4, column5::TIME, column6 FROM VALUES
  ('{"n": 2.5}', '[1, 2]', '1', '2024-03-01T10:00:00Z', '08:00', 'x'), ('{}', '[]', 'few', 'soon', '23:00', '\\t')"""
CUSTOMERS = {"type": "references", "entity": "shop.core.customers", "field": ["id", "email"]}
ON_LANDED = {"entity": "shop.core.landed"}
FRESH = {"type": "freshness", "last_modified_field": "seen", "read_as": "timestamp", "lookback_interval": "1 hour"}
OTHER_DAYS = {"type": "comparison", "field": "day", "against": {"filters": "id = 1"}}
KINDS = [
    ({"type": "row", "expression": "orders.amount > id -- each"}, "fail", 1),
    ({"type": "row", "expression": "amount > 0", "exclude_nulls": False, "filters": "id < 4"}, "fail", 2),
    ({"type": "row", "expression": "EXISTS (SELECT 1 FROM customers AS c WHERE c.id = orders.id)"}, "fail", 2),
    ({"type": "sql", "failing_rows": "SELECT * FROM dq_table WHERE amount > 0", "filters": "id > 1"}, "fail", 1),
    (query("SELECT MAX(id) FROM dq_table", value=2, filters="status = 'open'"), "pass", 2),
    (rows(["id", "status"]) | {"condition": CUSTOMERS}, "fail", 4),
    (metric("percentile", "id", "less_than", 4, percentile=95), "pass", 3.85),
    (metric("missing_period_count", "day", period="hour"), "fail", 23),
    (metric("missing_period_count", "day", period="day", filters="id < 0"), "no_data", None),
    (metric("max", "day", "greater_than", "2024-03-01", timezone="Asia/Tokyo"), "pass", 1709305200),
    (metric("min", "day", "greater_than", "2024-03-01", filters="id < 0"), "no_data", None),
    (OTHER_DAYS | {"metric": "max"}, "fail", 86400),
    (OTHER_DAYS | {"metric": "missing_period_count", "period": "hour"}, "fail", 23),
    (OTHER_DAYS | {"metric": "percentile", "percentile": 50, "field": "id"}, "fail", 1.5),
    (metric("max", "doc", "less_than", 3, path="n", read_as="number", **ON_LANDED), "pass", 2.5),
    (metric("null_count", "doc", path="n", **ON_LANDED), "fail", 1),
    (metric("min_length", "tags", **ON_LANDED), "pass", 0),
    (rows("opens", "less_than", "18:00", **ON_LANDED), "fail", 1),
    (rows("note", "not_blank", None, **ON_LANDED), "fail", 1),
    (rows("qty", read_as="number", **ON_LANDED), "fail", 1),
    (FRESH | ON_LANDED, "error", None),
    *(
        (metric(name, "qty", "less_than", 99, read_as="number", **ON_LANDED, **kept), *expected)
        for name, value in {"min": 1, "mean": 1, "duplicate_count": 0, "null_count": 0, "zero_percentage": 0}.items()
        for kept, expected in (({}, ("error", None)), ({"filters": "note = 'x'"}, ("pass", value)))
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("style", ["native", "datahub"])
def test_each_kind_gives_what_a_query_gives(shop, files, dq, style):
    shop.execute(LANDED)
    files.write(*(entry | {"name": str(at)} for at, (entry, *_) in enumerate(KINDS)))
    dq.apply("--style", style)
    shop.measure()
    expected = {str(at): kind[1:] for at, kind in enumerate(KINDS)}
    if style == "datahub":
        shop.snowflake.statements.clear()  # sqlfluff is slow, and sees the same SQL in the native style.
        expected = {name: ("pass" if status == "pass" else "fail", None) for name, (status, _) in expected.items()}
    else:
        assert dq("check", "--no-record").verdicts == expected
    assert dq("results", "--style", style).verdicts == expected
    assert dq("plan", "--style", style).actions == []


@pytest.mark.slow
def test_the_cases_of_columns_give_their_values_as_dmfs_or_say_why_they_run_by_query(account, files, dq):
    cases = CASES / "columns"
    account.load(str(cases / "setup.sql"))
    files.settings()
    files.text((cases / "checks.yml").read_text(encoding="utf-8"))
    reasons = {one["name"]: one["reason"] for one in dq.apply().json["in_pipeline"]}
    assert all("depends on the current time" in reason for reason in reasons.values())
    with time_machine.travel(datetime(2026, 3, 1, 12, tzinfo=timezone.utc), tick=False):
        account.measure()
        found = dq("results").verdicts
    account.snowflake.statements.clear()  # sqlfluff is slow, and sees these kinds of body in the test above.
    expected = expectations(cases / "checks.yml")
    assert found == {name: as_expected(**one) for name, one in expected.items() if name not in reasons}


def test_a_table_without_a_plain_column_has_its_dmfs_on_an_array_or_gets_advice(shop, files, dq):
    shop.execute("CREATE TABLE shop.core.landed (doc VARIANT, tags ARRAY); CREATE TABLE shop.core.raw (doc VARIANT)")
    shop.execute("""INSERT INTO shop.core.landed SELECT PARSE_JSON('{"n": null}'), NULL""")
    files.write(*(metric(field="doc", path="n", name=one, entity=f"shop.core.{one}") for one in ("landed", "raw")))
    (error,) = dq("apply", status=3).said().splitlines()
    assert error.startswith("SHOP.CORE.RAW")
    assert "schedule: {type: manual}" in error
    shop.measure()
    assert dq("results").verdicts == {"landed": ("fail", 1), "raw": ("error", None)}


def test_dq_table_is_not_taken_for_another_table(shop, files, dq):
    files.write(query("SELECT MIN(id) FROM dq_table", value=1, schedule=ON_CHANGE))
    assert "also reads" not in dq.apply().said("warning")
    shop.measure()
    assert "by query" not in dq("results", status=0).results["query"]["message"]


def test_a_warning_bound_blocks_nothing_and_is_no_part_of_the_expectation(shop, files, dq, passed):
    passed(volume())
    files.write(volume(warn={"condition": condition("greater_than", 9)}))
    assert dq("plan").actions == []
    result = dq("results", status=0).results["volume"]
    assert (result["status"], result["severity"]) == ("fail", "warn")
    assert "cannot warn" in str(dq("plan", "--style", "datahub").json)


def test_a_rule_that_the_first_release_stored_is_judged():
    stored = {"subject": "row_count", "operator": "greater_than", "values": [["3", "number"]], "on_no_data": "no_data"}
    rule = Rule.from_json(stored | {"change": None, "suffix": "", "learned": None, "unit": "count"})
    assert [judge_stored(rule, Encoding("plain"), value).status for value in ("3", "4")] == ["fail", "pass"]


def change(**keys):
    return volume("greater_than", -30, change_type="percentage", **keys)


def measure_with(shop, clock, *counts):
    for count in counts:
        shop.execute(f"DELETE FROM {ORDERS}; INSERT INTO {ORDERS} (id) VALUES {', '.join(['(1)'] * count)}")
        shop.measure()
        clock(seconds=30)


def test_a_later_warning_does_not_hide_a_failed_change(shop, dq, clock, passed):
    passed(change(warn={"condition": condition("greater_than", -10)}))
    measure_with(shop, clock, 20, 10, 8)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -50)}
    assert dq("results", status=0).verdicts == {"volume": ("fail", -20)}


def test_a_loss_fails_until_it_is_mended_however_many_results_a_poll_brings(shop, dq, clock, passed):
    passed(change(baseline="last_pass"))
    measure_with(shop, clock, 10, 5, 5)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -50)}
    measure_with(shop, clock, 6)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -40)}
    measure_with(shop, clock, 5, 9)
    assert dq("results", status=0).verdicts == {"volume": ("pass", -10)}


def test_an_accepted_value_is_the_new_normal(shop, dq, clock, passed):
    passed(change(baseline="last_pass"))
    measure_with(shop, clock, 2)
    dq("results", status=1)
    dq("accept", "--select", "volume", status=0)
    assert dq("results", "--wait", "--since", "2000-01-01T00:00:00Z", status=0).verdicts == {"volume": ("pass", 0)}
    measure_with(shop, clock, 3)
    assert dq("results", status=0).verdicts == {"volume": ("pass", 50)}


def test_a_dmf_reads_a_date_as_its_end_and_none_is_made_for_as_of(shop, files, dq):
    shop.execute("CREATE TABLE shop.core.days AS SELECT DATEADD(DAY, -2, CURRENT_DATE) AS day")
    age = {"entity": "shop.core.days", "last_modified_field": "day", "lookback_interval": "2 days"}
    as_of = fresh(name="then", as_of="2999-01-01T00:00:00Z", **age | {"lookback_interval": "9 days"})
    files.write(fresh(name="start", **age), fresh(name="end", date_as="end_of_day", **age), as_of)
    dq.apply()
    shop.measure()
    by_dmf, by_query = dq("results").verdicts, dq("check").verdicts
    assert by_query.pop("then")[0] == "fail"
    assert by_dmf == {name: (status, pytest.approx(value, abs=60)) for name, (status, value) in by_query.items()}
    assert by_dmf["start"][1] - by_dmf["end"][1] == pytest.approx(86_400, abs=60)
