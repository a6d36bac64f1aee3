"""plan and apply, as the files and the tables change."""

import pytest

from airflow_dq_provider.sandbox import SandboxError
from airflow_dq_provider.sandbox.errors import SqlError
from tests.support.account import ddl
from tests.support.files import metric, query, rows, volume

pytestmark = pytest.mark.slow


def test_system_dmfs_serve_unfiltered_counts_and_custom_ones_the_rest(shop, files, dq):
    files.write(
        volume(),
        metric(),
        rows("amount", "is_not_null", None, name="present"),
        metric("null_percentage"),
        volume(name="open", filters="status = 'open'"),
    )
    dq.apply()
    assert set(shop.associations()) == {
        ("ROW_COUNT",),
        ("NULL_COUNT", "AMOUNT"),
        ("custom NULL_PERCENTAGE", "AMOUNT"),
        ("custom ROW_COUNT", "STATUS"),
    }
    assert len(shop.expectations()) == 5


def test_plan_only_reads_and_a_second_apply_writes_nothing(shop, files, dq):
    files.write(volume("between", (1, 9)), rows(), query("SELECT 1"))
    with shop.watching() as planning:
        planned = dq("plan", "--exit-code", status=1)
    with shop.watching() as applying:
        dq.apply()
    with shop.watching() as again:
        assert dq("apply", status=0).json["changes"] == []
    assert {sql.split()[0] for sql in planning + again} == {"SELECT"}
    shown = [sql for change in planned.json["changes"] for sql in change["statements"]]
    assert sorted(sql for sql in ddl(applying) if "DQ_HISTORY" not in sql) == sorted(shown)


def test_tables_and_columns_share_a_function(shop, files, dq):
    files.write(metric("null_percentage", "status"), metric("null_percentage", "email", entity="shop.core.customers"))
    dq.apply()
    assert len(shop.functions()) == 1


def test_a_new_threshold_keeps_the_association(shop, files, dq):
    files.write(metric("null_percentage", "amount", "less_than", 5))
    dq.apply()
    before = shop.associations()
    files.write(metric("null_percentage", "amount", "less_than", 30))
    assert dq.apply().actions == ["update"]
    assert shop.associations() == before
    assert list(shop.expectations().values()) == ["VALUE < 30000000000"]


def test_a_new_filter_attaches_the_successor_before_the_old_goes(shop, files, dq):
    files.write(rows(filters="status = 'open'"))
    dq.apply()
    old = shop.functions()
    files.write(rows(filters="status = 'sent'"))
    assert dq.apply().actions == ["create_function", "attach", "detach", "drop_function"]
    assert len(shop.functions()) == len(shop.associations()) == 1
    assert shop.functions() != old


def test_the_old_association_stays_while_its_successor_cannot_be_attached(shop, files, dq):
    files.write(rows(filters="status = 'open'"))
    dq.apply()
    before = shop.associations()
    files.write(rows(filters="status = 'sent'"))
    with shop.refusing("ADD DATA METRIC"):
        assert "keeps its old DMF" in dq("apply", status=3).said()
    assert shop.associations() == before
    assert dq.apply().actions == ["attach", "detach", "drop_function"]


def test_one_bad_assertion_does_not_keep_the_others_from_their_table(shop, files, dq):
    files.write(
        volume(),
        query("SELECT MAX(nothing) FROM orders"),
        {"name": "wrong type", "type": "dmf", "function": "blank_count", "fields": ["id"], "expectation": "VALUE = 0"},
        rows(),
    )
    said = dq("apply", status=3).said()
    assert "NOTHING" in said
    assert "column of this type" in said
    assert set(shop.associations()) == {("ROW_COUNT",), ("custom GREATER_THAN", "AMOUNT")}


def test_additions_that_time_out_are_not_tried_one_by_one(shop, files, dq):
    files.write(volume(), metric(), rows())
    attempts = []

    def time_out(sql):
        if "ADD DATA METRIC" in sql:
            attempts.append(sql)
            raise SqlError("Statement reached its statement or warehouse timeout", 630, "57014")

    shop.snowflake.intercept = time_out
    assert "timeout" in dq("apply", status=3).said()
    assert len(attempts) == 1


@pytest.mark.parametrize("style", ["native", "datahub"])
@pytest.mark.parametrize("cut", range(1, 9))
def test_an_apply_that_is_cut_off_is_finished_by_the_next(shop, files, dq, style, cut):
    files.settings(style=style)
    files.write(rows(), volume(entity="shop.core.customers"))
    dq.apply()
    files.write(rows(value=1, filters="id > 0"), metric(), metric("mean"))
    writes = []

    def stop_after_some(sql):
        writes.extend([sql] if not sql.startswith(("SELECT", "SHOW")) else [])
        if len(writes) > cut:
            raise SandboxError("The connection was lost.")

    shop.snowflake.intercept = stop_after_some
    dq("apply")
    shop.snowflake.intercept = None
    dq.apply()
    assert len(shop.associations()) == len(shop.expectations()) == 3
    assert shop.associations("shop.core.customers") == {}
    assert len(shop.functions()) == (2 if style == "native" else 3)


def test_a_table_that_left_the_files_is_found_through_history(shop, files, dq):
    files.write(volume(), rows("id", entity="shop.core.customers"))
    dq.apply()
    files.write(volume())
    assert dq.apply().actions == ["detach", "drop_function"]
    assert shop.associations("shop.core.customers") == {}


@pytest.mark.parametrize("how", ["no project", "selected", "one file"])
def test_a_run_that_sees_a_part_removes_nothing_and_says_so(shop, files, dq, how):
    files.settings(**({"project": None} if how == "no project" else {}))
    files.write(volume(), rows())
    dq.apply()
    path = files.write(volume(value=2))
    ran = dq("apply", *(["--select", "orders"] if how == "selected" else []), path=path if how == "one file" else None)
    assert ran.actions == ["update"]
    assert "1 assertion not in these files stayed attached" in ran.said("warning")
    assert len(shop.associations()) == 2


@pytest.mark.parametrize("stop", [{"enabled": False}, {"schedule": {"type": "manual"}}])
def test_stopping_an_assertion_keeps_a_dmf_that_another_uses(shop, files, dq, stop):
    files.write(volume(), volume(name="other"), rows())
    dq.apply()
    files.write(volume(), volume(name="other", **stop), rows(**stop))
    dq.apply()
    assert set(shop.associations()) == {("ROW_COUNT",)}
    assert len(shop.expectations()) == 1


def test_a_rebuilt_table_gets_its_dmfs_back(shop, files, dq):
    files.write(volume(), rows())
    dq.apply()
    shop.execute("CREATE OR REPLACE TABLE shop.core.orders (id NUMBER, amount FLOAT)")
    assert dq.apply().actions == ["create_function", "schedule", "attach", "drop_function"]


def test_a_column_that_was_dropped_and_added_is_attached_again(shop, files, dq):
    files.write(metric())
    dq.apply()
    shop.execute(
        "ALTER TABLE shop.core.orders DROP COLUMN amount; ALTER TABLE shop.core.orders ADD COLUMN amount NUMBER"
    )
    assert dq.apply().actions == ["clear", "attach"]


def test_a_dmf_that_was_suspended_by_hand_is_resumed(shop, files, dq):
    files.write(volume())
    dq.apply()
    shop.execute("ALTER TABLE shop.core.orders MODIFY DATA METRIC FUNCTION snowflake.core.row_count ON () SUSPEND")
    assert dq.apply().json["changes"][0]["statements"][0].endswith("RESUME")


def test_an_expectation_that_was_edited_by_hand_is_put_back(shop, files, dq):
    files.write(volume("between", (1, 9)))
    dq.apply()
    (name,) = shop.expectations()
    modify = (
        "ALTER TABLE shop.core.orders MODIFY DATA METRIC FUNCTION snowflake.core.row_count ON () MODIFY EXPECTATION"
    )
    shop.execute(f"{modify} {name} (VALUE >= 1 AND VALUE < 9)")
    assert dq.apply().actions == ["update"]


def test_a_new_role_takes_a_new_association(shop, files, dq):
    shop.execute("CREATE ROLE dq_runner")
    files.write(volume())
    dq.apply()
    files.settings(execute_as_role="dq_runner")
    changes = dq.apply().json["changes"]
    assert [change["action"] for change in changes] == ["clear", "attach"]
    assert changes[1]["statements"][0].endswith("EXECUTE AS ROLE DQ_RUNNER")


def test_missing_objects_stop_everything_unless_allowed(shop, files, dq):
    files.write(volume(), rows("amuont"), volume(entity="shop.core.ordres"), volume(entity="shpo.core.orders"))
    with shop.watching() as sent:
        said = dq("apply", status=2).said()
    assert ddl(sent) == []
    assert "Did you mean 'amount'?" in said
    assert said.count("Did you mean 'shop.core.orders'?") == 2
    assert len(dq.apply("--allow-missing").json["pending"]) == 3
    assert set(shop.associations()) == {("ROW_COUNT",)}


def test_a_missing_dmf_schema_is_named(shop, files, dq):
    files.write(volume())
    assert "SANDBOX.NOPE does not exist" in dq("apply", "--dmf-schema", "sandbox.nope", status=2).said()


def test_names_are_found_in_another_case_and_odd_ones_are_quoted(account, files, dq):
    account.execute(
        'CREATE DATABASE "lower"; CREATE SCHEMA "lower"."it\'s 5%"; '
        'CREATE TABLE "lower"."it\'s 5%"."a.b""c" ("Net ""x""" NUMBER, "kind" VARCHAR); '
        'INSERT INTO "lower"."it\'s 5%"."a.b""c" VALUES (-1, \'x\'), (-1, \'y\')'
    )
    files.settings(dmf_schema='"lower"."it\'s 5%"')
    files.write(rows('"Net ""x"""', entity='lower."it\'s 5%"."a.b""c"', filters="kind = 'x'"))
    dq.apply()
    account.measure()
    assert dq("results").verdicts == dq("check").verdicts == {"rows": ("fail", 1)}
    account.snowflake.statements.clear()  # sqlfluff cannot read a doubled quote inside a name.


@pytest.mark.parametrize(
    ("schedule", "parameter"),
    [
        ({"type": "interval", "interval": "5m"}, "5 MINUTES"),
        ({"type": "interval", "interval": "1 day"}, "1440 MINUTES"),
        ({"type": "interval", "interval": "12 hours"}, "720 MINUTES"),
        ({"type": "interval", "interval": "10m"}, "USING CRON */10 * * * * UTC"),
        ({"type": "interval", "interval": "6 hours"}, "USING CRON 0 */6 * * * UTC"),
        (
            {"type": "cron", "cron": "0 8 * * mon-fri", "timezone": "europe/oslo"},
            "USING CRON 0 8 * * MON-FRI Europe/Oslo",
        ),
        ({"type": "cron", "cron": "0 8 * * 5L"}, "USING CRON 0 8 * * 5L UTC"),
        ({"type": "on_table_change"}, "TRIGGER_ON_CHANGES"),
    ],
)
def test_schedules(shop, files, dq, schedule, parameter):
    files.write(volume())
    dq.apply()
    files.write(volume(schedule=schedule))
    assert dq.apply().actions == ["schedule"]
    assert shop.schedule() == parameter


def test_without_a_schedule_a_table_keeps_its_own(shop, files, dq):
    files.settings(defaults={})
    fresh = {"name": "fresh", "type": "freshness", "last_modified_field": "day", "lookback_interval": "1d"}
    files.write(volume(), fresh, volume(entity="shop.core.customers"))
    shop.execute("ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = 'TRIGGER_ON_CHANGES'")
    ran = dq.apply()
    assert shop.schedule() == "TRIGGER_ON_CHANGES"
    assert [one["name"] for one in ran.json["in_pipeline"]] == ["fresh"]
    assert ran.said("warning").count("hourly") == 1
    assert "CUSTOMERS" in ran.said("warning")


def test_columns_that_a_dmf_cannot_take_and_subqueries_are_read_by_name(shop, files, dq):
    shop.execute(
        "CREATE TABLE shop.core.events AS SELECT PARSE_JSON('{\"n\": 1}') AS payload, 7 AS id UNION ALL SELECT NULL, 1"
    )
    files.write(
        metric("null_count", "payload", entity="shop.core.events"),
        volume(entity="shop.core.events", filters="payload:n::int = 1"),
        rows(filters="EXISTS (SELECT 1 FROM customers c WHERE c.id = orders.id)", exclude_nulls=False),
    )
    dq.apply()
    shop.measure()
    assert (
        dq("results").verdicts
        == dq("check").verdicts
        == {"null_count": ("fail", 1), "volume": ("pass", 1), "rows": ("fail", 1)}
    )


def retype_amount(shop, how):
    """Make the column text, by one of the ways that leave its DMFs attached or by one that does not."""
    shop.execute(
        {
            "added again": "ALTER TABLE shop.core.orders DROP COLUMN amount;"
            "ALTER TABLE shop.core.orders ADD COLUMN amount VARCHAR",
            "rebuilt": "CREATE OR REPLACE TABLE shop.core.orders AS SELECT id, 'many' AS amount FROM shop.core.orders",
        }[how]
    )


@pytest.mark.parametrize("style", ["native", "datahub"])
@pytest.mark.parametrize("how", ["added again", "rebuilt"])
def test_a_column_that_changed_type_is_the_error_of_its_own_assertions(shop, files, dq, style, how):
    files.settings(style=style)
    on_amount = rows(), metric("negative_count")
    files.write(*on_amount, volume())
    dq.apply()
    before = shop.associations()
    retype_amount(shop, how)
    files.write(*on_amount, volume(), metric("null_count", "id", entity="shop.core.customers"))

    assert "AMOUNT is VARCHAR" in dq("plan", status=3).said()
    errors = [one for one in dq("apply", status=3).json["problems"] if one["level"] == "error"]
    assert [(one["line"], "AMOUNT is VARCHAR" in one["message"]) for one in errors] == [(3, True), (4, True)]
    assert len(shop.associations("shop.core.customers")) == 1
    assert shop.associations() == before if how == "added again" else len(shop.associations()) == 1

    shop.measure()
    for command in (["check"], ["results"], ["results", "--wait", "--timeout", "1s"]):
        ran = dq(*command, status=3)
        statuses = {name: result["status"] for name, result in ran.results.items()}
        assert statuses == {"rows": "error", "negative_count": "error", "volume": "pass", "null_count": "pass"}
        assert "AMOUNT is VARCHAR" in ran.results["rows"]["message"]


def test_a_dmf_that_was_kept_through_a_change_of_type_is_mended_with_the_column(shop, files, dq):
    files.write(rows())
    dq.apply()
    functions = shop.functions()
    retype_amount(shop, "added again")
    assert dq("apply", status=3).actions == []
    assert shop.functions() == functions
    shop.execute("ALTER TABLE shop.core.orders DROP COLUMN amount")
    shop.execute("ALTER TABLE shop.core.orders ADD COLUMN amount NUMBER(10,2)")
    assert dq.apply().actions == ["clear", "attach"]


@pytest.mark.parametrize("style", ["native", "datahub"])
@pytest.mark.parametrize("cut", range(9))
def test_a_table_is_measured_wherever_the_replacement_of_a_dmf_stops(shop, files, dq, style, cut):
    files.settings(style=style)
    files.write(rows(id="amounts"))
    dq.apply()
    files.write(rows(id="amounts", filters="id > 0"))
    sent = []

    def stop_after_some(sql):
        sent.extend(ddl([sql]) if "DQ_HISTORY" not in sql else [])
        if ddl([sql]) and len(sent) > cut:
            raise SandboxError("The connection was lost.")

    shop.snowflake.intercept = stop_after_some
    dq("apply")
    shop.snowflake.intercept = None
    assert shop.associations()
    if cut >= 2:  # The new body is attached, under its own name or as a stand-in.
        shop.measure()
        assert dq("results").results["rows"]["status"] == "fail"
    dq.apply()
    assert len(shop.associations()) == len(shop.functions()) == 1


def test_a_whole_apply_deletes_what_is_older_than_keep_history(shop, files, dq, clock):
    def stored():
        return shop.execute("SELECT COUNT(*) FROM sandbox.dq.dq_history WHERE kind = 'result'")[0][0]

    files.settings(keep_history="30 days")
    files.write(volume(), volume(name="other"))
    for _ in range(4):
        dq("check", status=0)
        clock(hours=1)
    clock(days=40)
    dq("plan", status=0)
    dq("apply", "--select", "other", status=0)
    assert stored() == 8
    with shop.refusing("^DELETE"):
        assert "old results were not deleted" in dq("apply", status=0).said("warning")
    dq("apply", status=0)
    assert 0 < stored() < 8
