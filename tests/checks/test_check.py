import threading
from xml.etree import ElementTree

import pytest

import airflow_dq_provider as api
from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.outcomes.services import Run
from tests.support.files import ENDLESS, condition, fresh, metric, query, rows, volume


def scans(sent):
    return [sql for sql in sent if "DQ_PART0" in sql]


def test_one_statement_a_table_and_one_scan_for_all_that_needs_no_grouping(shop, files, dq):
    files.write(
        volume(),
        volume(name="open", filters="status = 'open'"),
        *(metric(name, field) for name, field in (("mean", "amount"), ("unique_count", "id"), ("median", "id"))),
        rows(),
        metric("duplicate_count", "id"),
        volume(name="customers", entity="shop.core.customers"),
    )
    with shop.watching() as sent:
        dq("check", status=1)
    assert sorted(sql.count("SHOP.CORE.") for sql in scans(sent)) == [1, 2]


def test_tables_are_checked_at_the_same_time(shop, files, dq):
    files.write(volume(), volume(name="customers", entity="shop.core.customers"))
    both_have_arrived = threading.Barrier(2, timeout=60)
    shop.snowflake.intercept = lambda sql: scans([sql]) and both_have_arrived.wait()
    dq("check", status=0)


def test_the_assertion_at_fault_gets_the_error_and_the_others_their_results(shop, files, dq):
    files.write(
        volume(),
        volume(name="divides", filters="1 / (id - 2) > 0"),
        metric(),
        query("SELECT * FROM orders LIMIT 1", name="wide"),
        rows("amuont", name="column"),
        volume(name="table", entity="shop.core.ordres"),
        query("SELECT MAX(status::NUMBER) FROM orders", name="casts"),
        rows(),
    )
    ran = dq("check", status=3)
    assert {name: verdict for name, verdict in ran.verdicts.items() if verdict[0] != "error"} == {
        "volume": ("pass", 4),
        "null_count": ("fail", 1),
        "rows": ("fail", 1),
    }
    assert "Division by zero" in ran.results["divides"]["message"]
    assert "Did you mean 'amount'?" in ran.results["column"]["message"]
    assert "Did you mean 'shop.core.orders'?" in ran.results["table"]["message"]
    assert not any(value in ran.results["casts"]["message"] for value in ("open", "void", "sent"))


def test_an_unreadable_table_is_not_searched_for_a_culprit(shop, files, dq):
    files.write(*(volume(name=str(number), filters=f"id > {number}") for number in range(20)), query("SELECT 0"))
    with shop.refusing(r"FROM SHOP\.CORE\.ORDERS"), shop.watching() as sent:
        ran = dq("check", status=3)
    assert len(scans(sent)) == 2
    assert [name for name, (status, _) in ran.verdicts.items() if status != "error"] == ["query"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (rows("amount", "equal_to", "ten"), "is not a number"),
        (rows("amount", "in", [1, "two"]), "is not a number"),
        (rows("amount", "contains", "1"), "needs a string column"),
        (rows("status", "greater_than", 1), "needs a number, date, timestamp or time column"),
        (rows("day", "less_than", 5), "is not a date"),
        (metric("mean", "status"), "needs a number column"),
        (
            rows("status", condition={"type": "references", "entity": "shop.core.customers", "field": "id"}),
            "cannot be compared",
        ),
        ({"type": "freshness", "last_modified_field": "id", "lookback_interval": "1h"}, "needs a date or timestamp"),
    ],
)
def test_a_condition_that_does_not_suit_its_column_is_an_error_that_hides_no_other(shop, files, dq, entry, words):
    files.write(volume(), {**entry, "name": "unsuited"})
    assert words in dq("apply", status=3).said()
    assert set(shop.associations()) == {("ROW_COUNT",)}
    ran = dq("check", status=3)
    assert ran.verdicts == {"volume": ("pass", 4), "unsuited": ("error", None)}
    assert words in ran.results["unsuited"]["message"]


def test_a_number_keeps_its_spelling_against_text_and_times_take_the_assertions_zone(account, files, dq):
    account.execute(
        "CREATE DATABASE d; CREATE SCHEMA d.s;"
        "CREATE TABLE d.s.t (zip VARCHAR, zoned TIMESTAMP_LTZ, bare TIMESTAMP_NTZ);"
        "INSERT INTO d.s.t VALUES ('010', '2024-01-01 00:30:00+01:00', '2024-01-01 00:30:00')"
    )
    files.text(
        """
        version: 1
        defaults: {entity: d.s.t, type: field}
        assertions:
          - {name: zip, field: zip, condition: {type: not_in, value: [010]}}
          - {name: utc, field: zoned, condition: {type: greater_than, value: 2024-01-01}}
          - {name: oslo, field: zoned, condition: {type: greater_than, value: 2024-01-01}, timezone: Europe/Oslo}
          - {name: bare, field: bare, condition: {type: equal_to, value: "2023-12-31T23:30:00Z"}, timezone: Europe/Oslo}
        """
    )
    assert dq("check").verdicts == {"zip": ("fail", 1), "utc": ("fail", 1), "oslo": ("pass", 0), "bare": ("pass", 0)}


def test_a_partition_joins_each_filter(shop, files, dq):
    files.write(
        volume(filters="id = 1 OR id = 3"),
        rows(),
        metric("duplicate_count", "status"),
        query("SELECT COUNT(*) FROM orders"),
    )
    ran = dq("check", "--partition", "day = '2024-03-02' OR day IS NULL -- today")
    assert ran.verdicts == {
        "volume": ("pass", 1),
        "rows": ("fail", 1),
        "duplicate_count": ("pass", 0),
        "query": ("fail", 4),
    }
    assert "partition does not apply" in ran.results["query"]["message"]
    assert "2024-03-02" in ran.results["rows"]["failing_rows_query"]


@pytest.mark.parametrize("partition", ["", "TRUE) OR (TRUE", "day = '{{ ds }}'", "1 = 1; DROP TABLE shop.core.orders"])
def test_a_partition_is_one_expression(files, dq, partition):
    files.write(volume())
    assert "partition" in dq("check", "--partition", partition, status=2).said()


def test_a_table_that_lacks_the_partitions_column_is_an_error(shop, files, dq):
    files.write(volume(), volume(name="customers", entity="shop.core.customers"))
    assert dq("check", "--partition", "day = '2024-03-02'").verdicts == {
        "volume": ("pass", 2),
        "customers": ("error", None),
    }


def test_schema_assertions_count_the_differences(shop, files, dq):
    columns = [
        {"name": "ID", "type": "INTEGER"},
        {"name": "amount", "type": "string"},
        {"name": "gone", "type": "date"},
    ]
    files.write(
        *(
            {"name": kind, "type": "schema", "condition": {"type": kind, "columns": columns}}
            for kind in ("contains", "exact_match")
        )
    )
    ran = dq("check", "--datahub", status=1)
    assert ran.verdicts == {"contains": ("fail", 2), "exact_match": ("fail", 4)}
    assert "amount is NUMBER, not string; gone is missing; STATUS is extra" in ran.results["exact_match"]["message"]


def test_type_dmf_is_called_directly_where_snowflake_allows(shop, files, dq):
    shop.execute(
        "CREATE DATA METRIC FUNCTION sandbox.dq.total (t TABLE(a NUMBER(10,2), b NUMBER)) RETURNS NUMBER "
        "AS 'SELECT SUM(a * b)::NUMBER FROM t'"
    )
    calls = {
        "sandbox.dq.total": ["amount", "id"],
        "null_percent": ["amount"],
        "row_count": [],
        "duplicate_count": ["status", "day"],
        "freshness": [],
    }
    files.write(
        *(
            {"name": f, "type": "dmf", "function": f, "fields": on, "expectation": "VALUE > 1 AND NOT VALUE = 25"}
            for f, on in calls.items()
        )
    )
    with shop.watching() as sent:
        ran = dq("check", status=3)
    assert 'SNOWFLAKE.CORE.NULL_PERCENT(SELECT "AMOUNT" FROM' in scans(sent)[0]
    assert "only on a schedule" in ran.results["freshness"]["message"]
    expected = {
        "sandbox.dq.total": ("pass", 99),
        "null_percent": ("fail", 25),
        "row_count": ("pass", 4),
        "duplicate_count": ("fail", 1),
    }
    assert ran.verdicts == expected | {"freshness": ("error", None)}
    dq.apply()
    shop.measure()
    assert dq("results", "--exclude", "freshness").verdicts == expected


def test_rows_leave_the_warehouse_only_on_request_and_are_never_stored(shop, files, dq):
    files.write(rows("status", "equal_to", "sent", id="rows"), metric("max", "amount", "less_than", 20))
    assert "void" not in dq("check").out
    ran = dq("check", "--show-rows", "2", "--datahub")
    assert len(ran.results["rows"]["rows"]) == 2
    assert [row["AMOUNT"] for row in ran.results["max"]["rows"]] == ["25.00"]
    assert '"STATUS": "open"' in dq("check", "--show-rows", "3", output="text").out
    assert "open" not in str(shop.execute("SELECT * FROM sandbox.dq.dq_history")) + str(shop.events("rows"))


def test_a_warning_blocks_nothing_and_junit_says_so(shop, files, dq):
    files.write(volume(), metric(severity="warn"))
    dq("check", status=0)
    files.write(volume(), metric(severity="warn"), rows(name="<b>&é\x1b", owner="finance"), query("SELECT 1/0"))
    root = ElementTree.fromstring(dq("check", output="junit", status=3).out)
    assert {key: root.get(key) for key in ("tests", "failures", "errors", "skipped")} == {
        "tests": "4",
        "failures": "1",
        "errors": "1",
        "skipped": "1",
    }
    assert "owner: finance" in root.find(".//testcase[@name='<b>&é\ufffd']/failure").text


def test_cancelling_stops_the_running_query_and_starts_no_other(shop, files):
    files.write(volume(), query(ENDLESS))
    with Invocation(str(files.folder)).open() as session:
        project, services = session.project, session.services
        check = Check(project, services, CheckOptions(), Run())
        cancel = threading.Timer(0.3, services.snowflake.cancel)
        shop.snowflake.intercept = lambda sql: scans([sql]) and cancel.start()
        with shop.watching() as sent, pytest.raises(ServiceError, match="cancel"):
            check.finish()
        cancel.join()
    assert len(scans(sent)) == 1


class TestChange:
    @pytest.fixture
    def growth(self, shop, files):
        files.write(volume("less_than_or_equal_to", 1, change_type="absolute"))
        return lambda *ids: shop.execute(f"INSERT INTO shop.core.orders (id) VALUES {', '.join(f'({i})' for i in ids)}")

    def test_the_first_time_is_learning_and_a_failure_is_a_baseline(self, growth, dq):
        assert dq("check", status=0).verdicts == {"volume": ("learning", None)}
        growth(5, 6)
        assert dq("check", "--no-record").verdicts == dq("check").verdicts == {"volume": ("fail", 2)}
        assert dq("check").verdicts == {"volume": ("pass", 0)}

    def test_an_error_a_partition_and_another_filter_are_no_baseline(self, growth, shop, files, dq):
        dq("check")
        growth(5)
        with shop.refusing("DQ_PART0"):
            dq("check", status=3)
        assert dq("check", "--partition", "id = 1").verdicts == {"volume": ("learning", None)}
        assert dq("check").verdicts == {"volume": ("pass", 1)}
        files.write(volume("less_than", 1, change_type="absolute", filters="id > 1"))
        assert dq("check").verdicts == {"volume": ("learning", None)}

    def test_it_needs_a_memory(self, growth, files, dq):
        files.settings(dmf_schema=None)
        assert "needs a history" in dq("check", status=2).said()

    @pytest.mark.parametrize(
        ("before", "after", "verdict"),
        [(-4, -5, ("fail", -25)), (3, 4, ("pass", 33.333333333)), (0, 0, ("pass", 0)), (0, 2, ("no_data", None))],
    )
    def test_a_percentage_is_over_the_previous_values_size(self, shop, files, dq, before, after, verdict):
        files.write(
            query("SELECT MAX(id) FROM orders", change_type="percentage", condition=condition("between", (0, 150)))
        )
        for value in (before, after):
            shop.execute(f"UPDATE shop.core.orders SET id = {value}")
            ran = dq("check")
        assert ran.verdicts == {"query": verdict}


def test_tables_in_sql_are_found_as_entities_are(shop, files, dq):
    shop.execute('CREATE TABLE shop.core."lower" AS SELECT 1 AS n')
    files.write(
        query("SELECT COUNT(*) FROM lower", value=1, name="other case"),
        query("SELECT 0 FROM dual", name="dual"),
        query("SELECT COUNT(*) FROM custmers", name="misspelt"),
    )
    ran = dq("check", status=3)
    assert ran.verdicts == {"other case": ("pass", 1), "dual": ("pass", 0), "misspelt": ("error", None)}


def test_failing_rows_keep_their_columns_names_and_are_json(shop, files, dq):
    shop.execute("""CREATE TABLE shop.core.odd AS SELECT 'NaN'::FLOAT AS "a", 1 AS a""")
    files.write(rows('"a"', entity="shop.core.odd"))
    assert dq("check", "--show-rows", "1", status=1).results["rows"]["rows"] == [{"a": "nan", "A": 1}]


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        ({"function": "null_count", "fields": ["amount"]}, [2]),
        ({"function": "null_percent", "fields": ["amount"]}, [2]),
        ({"function": "duplicate_count", "fields": ["status", "day"]}, [1, 2]),
        ({"function": "max", "fields": ["amount"]}, [4]),
        ({"function": "accepted_values", "fields": ["status"], "predicate": "status IN ('open', 'sent')"}, [3]),
    ],
)
def test_the_failing_rows_of_a_system_dmf_are_those_that_it_counts(shop, files, dq, keys, ids):
    files.write({"name": "dmf", "type": "dmf", "expectation": "VALUE = 0", **keys})
    assert sorted(row[0] for row in shop.execute(dq("check", status=1).results["dmf"]["failing_rows_query"])) == ids


def test_the_failing_rows_of_an_extreme_include_the_nan_that_made_it_an_error(shop, files, dq):
    shop.execute("CREATE TABLE shop.core.t AS SELECT 1 AS id, 'NaN'::FLOAT AS x UNION ALL SELECT 2, 5::FLOAT")
    files.write(metric("min", "x", "greater_than", 0, entity="shop.core.t"))
    assert [row[0] for row in shop.execute(dq("check", status=3).results["min"]["failing_rows_query"])] == [1]


def test_a_partition_that_did_not_apply_is_not_in_the_failing_rows_query(shop, files, dq):
    files.write(
        {"name": "dmf", "type": "dmf", "function": "max", "fields": ["amount"], "expectation": "VALUE = 0"},
        {"name": "fresh", "type": "freshness", "lookback_interval": "0.001s"},
    )
    results = dq("check", "--partition", "id < 2", status=1).results.values()
    assert [len(shop.execute(result["failing_rows_query"])) for result in results] == [1, 4]
    assert not any("id < 2" in result["failing_rows_query"] for result in results)


def test_freshness_that_reads_no_column_prints_no_failing_rows(clock, shop, files):
    clock(hours=5)
    files.write(fresh(name="by metadata"), fresh(name="by column", last_modified_field="day"))
    run = api.check(files.folder)
    assert all(result.failing_rows_query for result in run.results)
    with pytest.raises(api.ChecksFailedError) as failure:
        run.raise_for_failures()
    (line,) = (line for line in str(failure.value).splitlines() if "failing rows" in line)
    assert "ORDER BY" in line


def test_a_star_in_a_urn_is_part_of_the_tables_name(shop, files, dq):
    shop.execute('CREATE TABLE shop.core."ORD*" AS SELECT 1 AS id')
    files.write(volume(entity="urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.core.ord*,PROD)"))
    assert dq("check").verdicts == {"volume": ("pass", 1)}


def test_a_setting_for_other_tools_checks_only_warns(shop, files, dq):
    files.write(volume())
    assert "Add --from" in dq("check", "--var", "day=1", "--strict", status=0).said("warning")


def test_a_cast_that_fails_on_a_csv_file_is_not_blamed_on_the_file(files, dq):
    files.text("id,code\n1,secret\n", "t.csv")
    files.text("platform: duckdb\nfiles: {t: t.csv}", "dq.yml")
    files.write({"name": "cast", "entity": "t", "type": "row", "expression": "CAST(code AS INT) > 0"})
    message = dq("check", status=3).results["cast"]["message"]
    assert "a value of code cannot be cast to INTEGER" in message
    assert "secret" not in message
