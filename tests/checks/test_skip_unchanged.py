"""``--skip-unchanged`` on Snowflake."""

import json
import os
import random
from datetime import date, datetime, timezone
from decimal import Decimal
from unittest.mock import ANY

import pytest
from airflow.providers.common.compat.sdk import TaskDeferred

import airflow_dq_provider as api
from airflow_dq_provider.checks import stored_answers
from airflow_dq_provider.operators import CheckAssertionsOperator
from tests.support.every_kind import OF_THE_CLOCK, every_kind
from tests.support.files import ORDERS, metric, query, rows, volume
from tests.support.tasks import context, first_event, to_the_end

SKIP = "--skip-unchanged"
CUSTOMERS = "shop.core.customers"
LOAD = f"INSERT INTO {ORDERS} VALUES (5, 1, 'open', '2024-03-03')"
MASK = """
    CREATE MASKING POLICY shop.core.mask AS (v NUMBER) RETURNS NUMBER -> 0;
    CREATE TAG shop.core.secret; ALTER TAG shop.core.secret SET MASKING POLICY shop.core.mask
"""
READER = """
    CREATE ROLE reader; GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA shop.core TO ROLE reader;
    GRANT SELECT ON ALL VIEWS IN SCHEMA shop.core TO ROLE reader
"""


def scans(sent):
    return [sql for sql in sent if "DQ_PART0" in sql]


@pytest.fixture
def reused(files, dq):
    """Runs a check, with history in a file, and returns the names of the results that were reused."""
    files.settings(dmf_schema=None, history="history.db")

    def run(*flags):
        run.results = dq("check", SKIP, *flags).results
        return {name for name, result in run.results.items() if result["reused"]}

    return run


def test_only_what_reads_a_changed_table_is_measured_again(shop, files, reused):
    files.write(
        volume(),
        volume(name="subquery", filters="id IN (SELECT id FROM customers)"),
        rows("id", name="reference", condition={"type": "references", "entity": CUSTOMERS, "field": "id"}),
        query("WITH orders AS (SELECT * FROM customers) SELECT COUNT(*) FROM orders"),
    )
    assert reused() == set()
    before = reused.results
    with shop.watching() as sent:
        assert reused() == before.keys()
    assert not scans(sent)
    for name, result in reused.results.items():
        assert result == before[name] | {"reused": True, "measured_at": result["measured_at"]}
    shop.execute(f"INSERT INTO {CUSTOMERS} VALUES (3, NULL)")
    assert reused() == {"volume"}
    shop.execute(LOAD)
    assert reused() == {"query"}


def test_a_new_threshold_is_judged_without_a_scan_and_any_other_edit_is_measured(shop, files, reused):
    files.write(volume(), rows())
    reused()
    files.write(volume(value=10), rows(failure_threshold={"type": "count", "value": 1}))
    assert reused() == {"volume", "rows"}
    assert [result["status"] for result in reused.results.values()] == ["fail", "pass"]
    files.write(volume(), rows(value=20))
    assert reused() == {"volume"}
    assert reused("--partition", "id > 1") == set()


def test_assertions_that_share_a_statement_and_read_it_differently_each_reuse_their_own_values(shop, files, dq, reused):
    share = {"failure_threshold": {"type": "percentage", "value": 30}}
    alike = [metric(), metric("null_percentage"), rows(operator="is_not_null", value=None), volume()]
    alike += [rows(name="share", operator="is_not_null", value=None, **share)]
    alike += [one | {"name": f"{one['name']} by status", "group_by": ["status"]} for one in alike]
    for assertions in (alike, alike[::-1]):
        files.write(*assertions)
        fresh = dq("check", "--no-record").verdicts
        for _ in range(2):
            assert dq("check", SKIP).verdicts == fresh
    assert reused() == fresh.keys()


def test_every_kind_is_reused_but_those_of_the_clock(shop, files, reused):
    files.write(*every_kind(ORDERS))
    reused()
    before = reused.results
    assert before.keys() - reused() == OF_THE_CLOCK
    for name in before.keys() - OF_THE_CLOCK:
        assert before[name]["status"] != "error"
        assert reused.results[name] == before[name] | {"reused": True, "measured_at": ANY}


def test_groups_that_were_measured_beside_others_are_reused_alone(shop, files, dq, reused):
    fixed = volume(value=1, group_by=["status"])
    change = volume("less_than", 1, name="change", change_type="absolute", group_by=["status"])
    files.write(fixed, change)
    reused()
    assert (reused(), reused.results["change"]["status"]) == ({"volume", "change"}, "pass")
    files.write(fixed)
    assert reused() == {"volume"}
    measured = dq("check").results["volume"]
    assert reused.results["volume"] == measured | {"reused": True, "measured_at": ANY}
    assert len(measured["groups"]) == 2
    files.write(volume(value=0, group_by=["status"]))
    reused()
    assert reused.results["volume"]["status"] == "pass"


VIEW = "CREATE VIEW shop.core.t AS SELECT id FROM"


@pytest.mark.parametrize(
    "statements",
    [
        f"{VIEW} {ORDERS} WHERE day < CURRENT_DATE()",
        f"CREATE VIEW shop.core.u AS SELECT RANDOM() AS id FROM {ORDERS}; {VIEW} u",
        f"CREATE FUNCTION shop.core.f(x NUMBER) RETURNS NUMBER AS 'x'; {VIEW} {ORDERS} WHERE shop.core.f(id) > 0",
        f"CREATE SECURE VIEW shop.core.t AS SELECT id FROM {ORDERS}",
        f"{VIEW} {ORDERS}, shop.information_schema.tables",
        "CREATE WAREHOUSE w; CREATE DYNAMIC TABLE shop.core.t TARGET_LAG = '1 hour' WAREHOUSE = w "
        f"AS SELECT id FROM {ORDERS}",
        f"{MASK}; ALTER TABLE {ORDERS} MODIFY COLUMN id SET MASKING POLICY shop.core.mask; {VIEW} {ORDERS}",
        f"{MASK}; ALTER DATABASE shop SET TAG shop.core.secret = 'yes'; {VIEW} {ORDERS}",
        f"{VIEW} {ORDERS}; CREATE ROW ACCESS POLICY shop.core.p AS (v NUMBER) RETURNS BOOLEAN -> TRUE;"
        "ALTER VIEW shop.core.t ADD ROW ACCESS POLICY shop.core.p ON (id)",
    ],
    ids=["clock", "chance", "udf", "secure", "catalog", "dynamic", "mask", "tag", "row policy"],
)
def test_in_doubt_it_measures(shop, files, reused, statements):
    shop.execute(statements)
    files.write(volume(entity="shop.core.t"))
    assert [reused(), reused(), reused.results["volume"]["status"]] == [set(), set(), "pass"]


def test_another_role_or_zone_measures_and_a_lost_privilege_shows(shop, files, reused, monkeypatch):
    shop.execute(f"{VIEW} {ORDERS}; {READER}")
    files.write(volume(entity="shop.core.t"))
    assert [reused(), reused("--role", "reader"), reused("--role", "reader")] == [set(), set(), {"volume"}]
    connection = json.loads(os.environ["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
    connection["extra"]["session_parameters"] = {"TIMEZONE": "Asia/Tokyo"}
    monkeypatch.setenv("AIRFLOW_CONN_SNOWFLAKE_DEFAULT", json.dumps(connection))
    assert reused("--role", "reader") == set()
    shop.execute(
        "REVOKE SELECT ON VIEW shop.core.t FROM ROLE reader; GRANT REFERENCES ON VIEW shop.core.t TO ROLE reader"
    )
    assert (reused("--role", "reader"), reused.results["volume"]["status"]) == (set(), "error")


def test_an_error_is_not_kept_and_a_refused_proof_costs_only_a_scan(shop, files, reused):
    files.write(volume(), query("SELECT MAX(status) FROM orders"))
    assert [reused(), reused()] == [set(), {"volume"}]
    assert b"void" not in b"".join(file.read_bytes() for file in files.folder.glob("history.db*"))
    for refused in ("GET_DDL", "SHOW PARAMETERS"):
        with shop.refusing(refused):
            assert (reused(), reused.results["volume"]["status"]) == (set(), "pass")


def test_the_setting_the_flags_and_the_python_api(shop, files, dq):
    files.settings(skip_unchanged=True)
    files.write(volume())

    def is_reused(**options):
        return api.check(files.folder, **options).results[0].reused

    assert [is_reused(no_record=True), is_reused(), is_reused(), is_reused(skip_unchanged=False)] == [
        False,
        False,
        True,
        False,
    ]
    assert "volume (reused)" in dq("check", output="text").out
    assert not dq("check", "--no-skip-unchanged").results["volume"]["reused"]
    files.settings(dmf_schema=None)
    assert "nothing was skipped" in dq("check", SKIP, status=0).said("warning")


def test_a_deferred_check_keeps_an_answer_only_if_nothing_changed_while_it_waited(shop, files, reused):
    files.write(volume())

    def task():
        return CheckAssertionsOperator(
            task_id="task", path=str(files.folder), skip_unchanged=True, deferrable=True, poll_interval=0.01
        )

    with pytest.raises(TaskDeferred) as deferred:
        task().execute(context())
    event = first_event(deferred.value.trigger)
    shop.execute(LOAD)
    with shop.watching() as sent:
        task().execute_complete(context(), event)
    assert not scans(sent)
    assert (reused(), reused.results["volume"]["value"]) == (set(), 5)

    shop.execute(LOAD)
    to_the_end(task, context("second"))
    assert (reused(), reused.results["volume"]["value"]) == ({"volume"}, 6)


@pytest.mark.parametrize("tables", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_a_second_run_scans_no_table_in_at_most_8_statements(shop, files, dq, tables):
    names = [f"shop.core.t{number}" for number in range(tables)]
    shop.execute(";".join(f"CREATE TABLE {name} AS SELECT 1 AS amount" for name in names))
    files.write(
        *(entry(entity=name) for name in names for entry in (volume, rows)),
        volume(entity=names[0], name="fails", value=9),
    )
    dq("check", SKIP, status=1)
    with shop.watching() as sent:
        ran = dq("check", SKIP, status=1)
    assert (scans(sent), ran.json["recorded"]) == ([], 2 * tables + 1)
    assert len(sent) <= 8


def test_stored_rows_keep_their_types_and_digits():
    values = [None, True, False, 10**37, 0.1, Decimal("1.10"), "a:b", "", date(2024, 3, 1), datetime.now(timezone.utc)]
    stored = json.loads(json.dumps(stored_answers._encoded([{"V": value} for value in values])))
    assert [repr(stored_answers._decoded(row["V"])) for row in stored] == list(map(repr, values))
    assert stored_answers._encoded([{"V": [1]}]) is None


SETUP = f"""
    CREATE DATABASE shop; CREATE SCHEMA shop.core; CREATE SCHEMA shop.side; {MASK};
    CREATE TABLE shop.core.a AS SELECT 1::NUMBER AS id, 2::NUMBER AS n;
    CREATE TABLE shop.core.b AS SELECT 1::NUMBER AS id, 3::NUMBER AS n;
    CREATE TABLE shop.side.c AS SELECT 2::NUMBER AS id, 4::NUMBER AS n;
    CREATE TABLE shop.core.allowed AS SELECT 1 AS id;
    CREATE ROW ACCESS POLICY shop.core.p AS (v NUMBER) RETURNS BOOLEAN ->
        EXISTS (SELECT 1 FROM shop.core.allowed WHERE id <= v);
    CREATE VIEW shop.core.inner_view AS SELECT id, n FROM a;
    CREATE VIEW shop.core.outer_view AS SELECT id, n FROM inner_view UNION ALL SELECT id, n FROM side.c
"""
TABLES = ("shop.core.a", "shop.core.b", "shop.side.c")
TAG, UNTAG = (
    "ALTER SCHEMA shop.side SET TAG shop.core.secret = 'yes'",
    "ALTER SCHEMA shop.side UNSET TAG shop.core.secret",
)


def episodes(draw):
    """Return every kind of change, in a drawn order. What follows ``during`` runs between the proof and the scan."""

    def episode(*steps):
        (one, other), n = draw.sample(TABLES, 2), draw.randrange(2, 10**6)
        return [step.format(one=one, other=other, n=n) for step in steps]

    inner = "CREATE OR REPLACE VIEW shop.core.inner_view AS SELECT id, "
    found = [
        episode("INSERT INTO {one} VALUES (2, {n})", "UPDATE {other} SET n = {n}"),
        episode("TRUNCATE TABLE {one}", "INSERT INTO {one} VALUES (1, {n})"),
        episode("CREATE OR REPLACE TABLE {one} AS SELECT 3::NUMBER AS id, {n}::NUMBER AS n"),
        episode("CREATE OR REPLACE TABLE {one} CLONE {other}", "COMMENT ON TABLE {one} IS '{n}'"),
        episode("ALTER TABLE {one} SWAP WITH {other}", "ALTER TABLE {one} SWAP WITH {other}"),
        episode(
            "ALTER TABLE {one} RENAME TO shop.core.x; ALTER TABLE {other} RENAME TO {one};"
            "ALTER TABLE shop.core.x RENAME TO {other}"
        ),
        episode("ALTER TABLE {one} DROP COLUMN n; ALTER TABLE {one} ADD COLUMN n NUMBER", "UPDATE {one} SET n = {n}"),
        episode(inner + "n + {n} AS n FROM {one}", "UPDATE {one} SET n = {n}"),
        episode(
            inner + "DATEDIFF(day, '2020-01-01', CURRENT_DATE()) AS n FROM {one}", "tomorrow", inner + "n FROM {one}"
        ),
        episode(
            "ALTER TABLE {one} ADD ROW ACCESS POLICY shop.core.p ON (id)",
            "UPDATE shop.core.allowed SET id = 9",
            "UPDATE shop.core.allowed SET id = 1; ALTER TABLE {one} DROP ROW ACCESS POLICY shop.core.p",
        ),
        episode(TAG, UNTAG),
        episode("UPDATE {one} SET n = {n} during UPDATE {one} SET n = {n} + 1", "SELECT 1"),
        episode("UPDATE shop.side.c SET n = {n} during " + TAG, UNTAG),
    ]
    draw.shuffle(found)
    return [step for one in found for step in one]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("DQ_TEST_SEEDS", "1"))))
def test_a_reused_value_is_never_other_than_a_fresh_one(account, clock, files, dq, reused, seed):
    account.execute(SETUP)
    home = {"entity": "shop.core.a"}
    files.write(
        *(metric("sum", "n", name=name, entity=name) for name in (*TABLES, "shop.core.outer_view")),
        metric("sum", "n", name="subquery", filters="id IN (SELECT id FROM b)", **home),
        rows("id", condition={"type": "references", "entity": "shop.side.c", "field": "id"}, **home),
        query("SELECT SUM(n) FROM inner_view", **home),
        metric("sum", "n", "greater_than", 1000, name="groups", group_by=["id"], entity="shop.core.outer_view"),
    )
    reuses = len(reused())
    for step in episodes(random.Random(seed)):
        before, _, during = step.partition(" during ")
        clock(days=1) if before == "tomorrow" else account.execute(before)
        pending = [during] if during else []

        def interfere(sql, pending=pending):
            if scans([sql]):
                for statement in pending:
                    account.execute(statement)

        account.snowflake.intercept = interfere
        names = reused()
        account.snowflake.intercept = None
        reuses += len(names)
        if names and not during:
            measured = dq("check", "--no-record").verdicts
            assert {n: (reused.results[n]["status"], reused.results[n]["value"]) for n in names} == {
                n: measured[n] for n in names
            }, step
    assert reuses > 30
