"""What a plan tells its reviewer."""

import re

from tests.support.files import HOURLY, metric, query, rows, volume

ON_CHANGE = {"type": "on_table_change"}


def test_a_plan_reads_as_a_diff_with_what_it_does_to_runs(shop, files, dq):
    files.write(volume(), metric(), metric("null_count", "id", name="keys"))
    dq.apply()
    files.settings(defaults={"schedule": {**HOURLY, "interval": "12 hours"}})
    files.write(volume(value=2), metric(), metric("null_count", "email", entity="shop.core.customers", name="emails"))
    assert dq("plan", output="text").out.splitlines()[:-1] == [
        "SHOP.CORE.CUSTOMERS",
        "  ~ schedule: runs on '720 MINUTE'",
        "  + attach: measures 'emails' (+2 runs a day)",
        "SHOP.CORE.ORDERS",
        "  ~ schedule: runs on '720 MINUTE' instead of '0 */1 * * * UTC' (-66 runs a day)",
        "  ~ update: 'volume' now expects row_count > 2 (was row_count > 0)",
        "  - detach: 'keys' is no longer in the files (-2 runs a day)",
        "Edited since production last ran or applied them:",
        "  shop.core.orders 'volume': these files change the condition",
        "5 changes to make (-66 runs a day).",
    ]


def test_a_new_function_is_described_by_its_old_and_new_rule(shop, files, dq):
    files.write(rows("amount", "between", (0, 100)), volume(filters="id > 1"))
    dq.apply()
    files.write(rows("amount", "between", (0, 500)), volume(filters="id > 2"))
    text = dq("plan", output="text").out
    assert "amount between 0 and 500 in every row (was amount between 0 and 100 in every row)" in text
    assert "row_count > 0, where id > 2 (was row_count > 0, where id > 1)" in text
    assert not [line for line in text.splitlines() if "DQ_" in line and "function:" not in line]


def test_edits_that_change_no_dmf_are_named(shop, files, dq):
    manual = {"name": "floor", "schedule": {"type": "manual"}}
    files.write(metric(), volume(value=5000, **manual))
    dq.apply()
    files.write(metric(severity="warn"), volume(value=0, **manual))
    ran = dq("plan")
    assert ran.json["changes"] == []
    assert [(one["name"], one["reason"]) for one in ran.json["edited"]] == [
        ("null_count", "these files change severity"),
        ("floor", "these files change the condition"),
    ]
    assert "run 'airflow-dq diff'" in dq("plan", output="text").out


def test_the_line_that_a_plan_gives_keeps_an_id(shop, files, dq):
    files.write(rows(name="before"))
    dq.apply()
    files.write(rows(name="after"))
    (kept,) = re.findall(r'add this line: id: "(.*)"', dq("plan", status=0).said("warning"))
    files.write(rows(name="after", id=kept))
    ran = dq("plan", status=0)
    assert (ran.json["changes"], ran.json["problems"]) == ([], [])


def test_an_on_change_assertion_that_reads_another_table_draws_a_warning(shop, files, dq):
    files.settings(defaults={"schedule": ON_CHANGE})
    files.write(query("SELECT COUNT(*) FROM orders", name="own"), query("SELECT COUNT(*) FROM customers", name="other"))
    ran = dq("plan", status=0)
    assert re.findall(r"'(\w+)' also reads", ran.said("warning")) == ["other"]
    assert sum(change["runs_a_change"] for change in ran.json["changes"]) == 2


def test_a_rebuild_is_named_and_a_selected_apply_looks_at_that_table_alone(shop, files, dq):
    files.write(volume(), rows(), volume(entity="shop.core.customers"))
    dq.apply()
    shop.execute("CREATE OR REPLACE TABLE shop.core.orders AS SELECT * FROM shop.core.orders")
    with shop.watching() as sent:
        ran = dq("apply", "--select", "orders", status=0)
    assert "has lost the DMFs of 2 assertions" in ran.said("warning")
    assert not any("CUSTOMERS" in sql for sql in sent)
    assert dq("plan", status=0).json["changes"] == []


def test_one_tables_failure_is_explained_and_does_not_stop_the_others(shop, files, dq):
    files.write(volume(), volume(entity="shop.core.customers"))
    with shop.refusing("ALTER TABLE SHOP.CORE.CUSTOMERS"):
        ran = dq("apply", status=3)
    assert "doctor" in ran.said()
    assert re.search(r"Changing SHOP.CORE.ORDERS \(\d of 2\)", ran.err)
    assert (len(shop.associations()), shop.associations("shop.core.customers")) == (1, {})


def test_a_bad_new_body_leaves_the_old_dmf_of_the_datahub_style_running(shop, files, dq):
    files.settings(style="datahub")
    files.write(query("SELECT MAX(id) FROM orders", id="q"))
    dq.apply()
    before = shop.associations()
    files.write(query("SELECT MAX(nothing) FROM orders", id="q"))
    dq("apply", status=3)
    assert (shop.associations(), shop.functions()) == (before, ["DATAHUB__Q"])
