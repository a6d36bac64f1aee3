"""What DataHub is told, and what happens when it does not listen."""

import time
from datetime import timedelta

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.hooks import DataHubHook
from airflow_dq_provider.operators import RegisterAssertionsOperator
from tests.support.files import ORDERS_URN, condition, fresh, metric, query, rows, volume
from tests.support.publications import Mart
from tests.support.tasks import context


def info(account, assertion_id):
    return account.datahub.aspect(f"urn:li:assertion:{assertion_id}", "assertionInfo")


def removed(account, assertion_id):
    return account.datahub.aspect(f"urn:li:assertion:{assertion_id}", "status")["removed"]


def number(text):
    return {"type": "NUMBER", "value": text}


def test_definitions_keep_their_filters_thresholds_and_whole_days(shop, files, dq):
    severities = {"default_severity": "LOW", "rules": [{"severity": "HIGH", "operator": "GREATER_THAN", "value": 1}]}
    files.write(
        volume("between", (1, 9), id="volume", filters="id > 0 -- kept", change_type="percentage"),
        rows(
            "status",
            "in",
            ["a", 1],
            id="in",
            failure_threshold={"type": "percentage", "value": 2},
            failure_severity_config=severities,
        ),
        rows("status", "length_less_than", 3, id="length"),
        query("SELECT 1", id="sql"),
        {"id": "fresh", "type": "freshness", "last_modified_field": "day", "lookback_interval": "1.5 days"},
    )
    dq("register", status=0)
    assert info(shop, "volume")["volumeAssertion"] == {
        "entity": ORDERS_URN,
        "type": "ROW_COUNT_CHANGE",
        "filter": {"type": "SQL", "sql": "id > 0 -- kept"},
        "rowCountChange": {
            "type": "PERCENTAGE",
            "operator": "BETWEEN",
            "parameters": {"minValue": number("1"), "maxValue": number("9")},
        },
    }
    values = info(shop, "in")["fieldAssertion"]["fieldValuesAssertion"]
    assert (values["parameters"]["value"]["value"], values["failThreshold"]) == (
        '["a", 1]',
        {"type": "PERCENTAGE", "value": 2},
    )
    length = info(shop, "length")["fieldAssertion"]["fieldValuesAssertion"]
    assert (length["transform"], length["operator"]) == ({"type": "LENGTH"}, "LESS_THAN")
    assert info(shop, "fresh")["freshnessAssertion"]["schedule"]["fixedInterval"] == {"unit": "HOUR", "multiple": 36}
    dq("check", "--datahub")
    assert shop.events("in")[0]["result"]["severity"] == "HIGH"


@pytest.mark.parametrize(
    "entry",
    [
        metric("sum"),
        metric("duplicate_count", ["id", "day"]),
        metric("mean", change_type="absolute"),
        rows("status", "not_empty", None),
        rows(failure_threshold={"type": "percentage", "value": 0.5}),
        {"type": "freshness", "last_modified_field": "day", "cron": "0 8 * * *", "skip_dates": ["2024-12-25"]},
        {"type": "dmf", "function": "row_count", "condition": condition("greater_than", 0)},
    ],
)
def test_what_datahub_cannot_express_is_a_custom_assertion(account, files, dq, entry):
    files.write({**entry, "id": "x"})
    dq("register", status=0)
    assert (info(account, "x")["type"], info(account, "x")["customAssertion"]["entity"]) == ("CUSTOM", ORDERS_URN)


def test_what_is_gone_is_retired_by_a_whole_run_alone_and_returns_when_restored(account, files, dq):
    both = volume(id="kept"), rows(id="gone")
    files.write(*both)
    dq("register", status=0)
    files.write(both[0])
    assert "stayed registered" in dq("register", "--select", "kept").said("warning")
    assert not removed(account, "gone")
    assert [dq("register").json["retired"] for _ in range(2)] == [["gone"], []]
    assert removed(account, "gone")
    files.write(*both)
    dq("register")
    assert not removed(account, "gone")


def test_retiring_more_than_half_needs_the_flag(account, files, dq):
    files.write(volume(id="kept"), rows(id="gone"), metric(id="also-gone"))
    dq("register", status=0)
    files.write(volume(id="kept"), query("SELECT 0", id="new"))
    account.datahub.proposals.clear()
    assert "retires 2 of the project's 3 assertions" in dq("register", status=2).said()
    with pytest.raises(AirflowFailException, match="more than half"):
        RegisterAssertionsOperator(task_id="task", path=files.folder).execute(context())
    assert account.datahub.proposals == []
    allowed = RegisterAssertionsOperator(task_id="task", path=files.folder, allow_mass_removal=True)
    assert allowed.execute(context()) == {"registered": 2, "retired": 2}


def test_apply_also_guards_the_assertions_that_are_not_dmfs(shop, files, dq):
    files.write(volume(id="kept"), *(fresh(id=own, name=own, source_type="datahub_operation") for own in "ab"))
    dq.apply("--datahub")
    files.write(volume(id="kept"))
    assert "retires 2 of the project's 3" in dq("apply", "--datahub", status=2).said()
    assert not removed(shop, "a")
    dq.apply("--datahub", "--allow-mass-removal")
    assert removed(shop, "a")
    files.write(volume(id="renamed"))
    dq.apply("--datahub")
    assert removed(shop, "kept")


def test_disabling_is_deliberate_and_needs_no_flag(account, files, dq):
    for enabled, retired in ((True, []), (False, ["only"])):
        files.write(volume(id="only", enabled=enabled))
        assert dq("register", status=0).json["retired"] == retired


def test_a_custom_assertion_names_its_columns_as_the_server_knows_how(account, files, dq):
    files.write(metric("duplicate_count", ["id", "day"], id="x"))
    columns = [f"urn:li:schemaField:({ORDERS_URN},{name})" for name in ("id", "day")]
    for unknown, fields in (((), columns), (("/customAssertion/fields",), None)):
        account.datahub.refuse_fields(*unknown)
        dq("register", status=0)
        custom = info(account, "x")["customAssertion"]
        assert (custom["field"], custom.get("fields")) == (columns[0], fields)


def shown_in_the_ui(account, assertion_id):
    result = account.events(assertion_id)[-1]["result"]
    numbers = {key: value for key, value in result["nativeResults"].items() if key[0].isupper()}
    return numbers | {key: result[key] for key in result.keys() & {"rowCount"}}


def test_numbers_are_under_the_keys_that_the_ui_reads(shop, files, dq):
    total = "SELECT SUM(id) FROM shop.core.orders"
    files.write(
        volume(id="volume"),
        volume(id="growth", name="growth", change_type="percentage"),
        metric("max", id="max"),
        rows(id="rows"),
        rows(id="share", name="share", failure_threshold={"type": "percentage", "value": 1}),
        query(total, id="sql"),
        query(total, id="sql-change", name="change", change_type="absolute"),
    )
    dq("check", "--datahub")
    assert shown_in_the_ui(shop, "growth") == {"rowCount": 4}
    shop.execute("INSERT INTO shop.core.orders VALUES (5, -1, 'open', NULL)")
    dq("check", "--datahub")
    expected = {
        "volume": {"rowCount": 5},
        "growth": {"rowCount": 5, "Previous Row Count": "4"},
        "max": {"Metric Value": "25"},
        "rows": {"Invalid Rows": "2"},
        "share": {},
        "sql": {"Value": "15"},
        "sql-change": {"Value": "15", "Previous Value": "10"},
    }
    assert {own: shown_in_the_ui(shop, own) for own in expected} == expected


@pytest.mark.parametrize("flags", [(), ("--no-record",)])
def test_a_schema_result_lists_its_columns(shop, files, dq, flags):
    types = {"id": "number", "amount": "string", "day": "date", "gone": "date"}
    columns = [{"name": name, "type": kind} for name, kind in types.items()]
    files.write({"id": "schema", "type": "schema", "condition": {"type": "exact_match", "columns": columns}})
    dq("check", "--datahub", *flags, status=1)
    assert shown_in_the_ui(shop, "schema") == {
        "Extra Fields in Expected": '["gone"]',
        "Mismatched Type Fields": '["amount"]',
        "Extra Fields in Actual": '["STATUS"]',
    }


def test_a_dmf_result_has_its_numbers_too(shop, files, dq):
    files.write(volume(id="growth", change_type="absolute"), rows(id="rows"))
    dq.apply()
    shop.measure()
    shop.execute("DELETE FROM shop.core.orders WHERE id = 1")
    shop.measure()
    dq("results", "--datahub")
    assert shown_in_the_ui(shop, "growth") == {"rowCount": 3, "Previous Row Count": "4"}
    assert shown_in_the_ui(shop, "rows") == {"Invalid Rows": "1"}


def test_a_load_that_was_held_back_has_its_row_count(shop, files):
    mart = Mart(shop, files)
    mart.checked_by(volume("greater_than", -20, id="growth", change_type="percentage"))
    mart.run("--datahub")
    shop.execute("DELETE FROM shop.core.orders WHERE id = 1")
    mart.run("--datahub", status=1)
    assert shown_in_the_ui(shop, "growth") == {"rowCount": 2, "Previous Row Count": "3"}


def test_a_value_beyond_32_bits_is_sent_as_text_alone(shop, files, dq):
    files.write(query("SELECT 1e40::FLOAT", id="huge"))
    dq("check", "--datahub", status=1)
    result = shop.events("huge")[0]["result"]
    assert ("actualAggValue" in result, float(result["nativeResults"]["Value"])) == (False, 1e40)


@pytest.mark.parametrize("flags", [(), ("--no-record",)])
def test_a_result_dated_ahead_is_reported_at_the_time_of_its_run(shop, files, dq, flags):
    files.write(volume(id="volume"))
    before = time.time() * 1000 - 1
    dq("check", "--datahub", "--now", "2999-01-01", *flags, status=0)
    (event,) = shop.events("volume")
    assert before <= event["timestampMillis"] <= time.time() * 1000
    assert event["result"]["nativeResults"]["evaluated as of"].startswith("2999-01-01")


def test_the_sandbox_takes_the_results_of_an_advanced_clock(shop, files, dq):
    files.write(volume(id="volume", schedule={"type": "cron", "cron": "0 * * * *"}))
    dq.apply()
    shop.snowflake.advance(timedelta(hours=3))
    assert dq("results", "--datahub", status=0).json["reported"] == len(shop.events("volume")) == 3


def test_each_status_has_its_datahub_result(shop, files, dq):
    files.write(
        volume(id="pass"),
        metric(id="fail", owner="finance", runbook="https://example.com/runbook"),
        metric("max", id="no_data", filters="FALSE"),
        volume(id="learning", name="change", change_type="absolute"),
        query("SELECT 1/0", id="error"),
    )
    dq("check", "--datahub", status=3)
    results = {id_: shop.events(id_)[0]["result"] for id_ in ("pass", "fail", "no_data", "learning", "error")}
    assert [(result["type"], result.get("error", {}).get("type")) for result in results.values()] == [
        ("SUCCESS", None),
        ("FAILURE", None),
        ("ERROR", "INSUFFICIENT_DATA"),
        ("INIT", None),
        ("ERROR", "SOURCE_QUERY_FAILED"),
    ]
    assert results["fail"]["nativeResults"].keys() == {
        "message",
        "value",
        "Metric Value",
        "owner",
        "runbook",
        "failing rows",
    }


@pytest.mark.slow
@pytest.mark.parametrize("fault", [401, 429, 500, "drop", "drop-after-write", {"status": "error"}], ids=str)
@pytest.mark.parametrize("after", [0, 1, 3])
def test_an_outage_loses_and_doubles_nothing(shop, files, dq, impatient, fault, after):
    files.write(metric(id="nulls", incident=True))
    shop.datahub.fail(fault, times=None, after=after)
    ran = dq("check", *impatient, status=3)
    assert ran.verdicts == {"null_count": ("fail", 1)}
    assert shop.datahub.token not in ran.out + ran.err
    shop.datahub.recover()
    dq("check", *impatient, status=1)
    assert (len(shop.events("nulls")), len(shop.incidents())) == (2, 1)


@pytest.mark.parametrize("fault", [429, "drop-after-write"])
def test_dmf_results_that_an_outage_held_back_go_with_the_next_poll(shop, files, dq, impatient, fault):
    files.write(metric(id="nulls", incident=True))
    dq.apply()
    shop.datahub.fail(fault, times=None, after=1)
    for _ in range(2):
        shop.measure()
        assert "go with the next run" in dq("results", *impatient, status=3).said()
    shop.datahub.recover()
    assert [dq("results", *impatient, status=1).json["reported"] for _ in range(2)] == [2, 0]
    assert (len(shop.events("nulls")), len(shop.incidents())) == (2, 1)


def test_a_graphql_error_is_a_fault_though_it_comes_with_status_200(shop, files, dq, impatient):
    DataHubHook().report_operation(ORDERS_URN, "INSERT")
    files.write(fresh(id="fresh", source_type="datahub_operation"), metric(id="nulls", incident=True))
    shop.datahub.fail("graphql", times=None)
    ran = dq("check", *impatient, status=3)
    assert ran.verdicts["fresh"][0] == "error"
    assert shop.datahub.token not in ran.out + ran.err
    shop.datahub.recover()
    assert dq("check", *impatient, status=1).verdicts["fresh"][0] == "pass"
    assert (len(shop.events("fresh")), len(shop.events("nulls")), len(shop.incidents())) == (2, 2, 1)


def test_one_thing_that_datahub_refuses_holds_nothing_else_up(shop, files, dq, impatient):
    files.write(volume(id="first"), metric(id="second"))
    shop.datahub.fail(422, times=2)
    assert "'volume' was not reported" in dq("check", *impatient, status=3).said()
    assert shop.datahub.aspect("urn:li:assertion:second", "assertionInfo")
    dq("check", *impatient, status=1)
    assert (len(shop.events("first")), len(shop.events("second"))) == (2, 2)
    assert shop.datahub.aspect("urn:li:assertion:first", "assertionInfo")


def test_a_passing_fault_is_retried(shop, files, dq):
    files.write(volume())
    shop.datahub.fail(503)
    assert dq("check", "--datahub", status=0).json["reported"] == 1


class TestIncidents:
    def states(self, shop):
        return sorted(incident["status"]["state"] for incident in shop.incidents())

    def test_one_for_each_run_of_failures(self, shop, files, dq):
        for limit, states in ((0, ["ACTIVE"]), (0, ["ACTIVE"]), (1, ["RESOLVED"]), (0, ["ACTIVE", "RESOLVED"])):
            files.write(metric("null_count", "amount", "equal_to", limit, incident=True))
            dq("check", "--datahub")
            assert self.states(shop) == states
        files.write()
        dq("register", "--allow-mass-removal")
        assert self.states(shop) == ["RESOLVED", "RESOLVED"]

    def test_resolving_can_be_left_to_people(self, shop, files, dq):
        for limit in (0, 1):
            files.write(metric("null_count", "amount", "equal_to", limit, incident={"raise": True, "resolve": False}))
            dq("check", "--datahub")
        assert self.states(shop) == ["ACTIVE"]

    def test_a_backfill_and_a_late_result_do_not_touch_it(self, shop, files, dq):
        files.write(metric(id="nulls", incident=True))
        dq("check", "--datahub", status=1)
        dq("check", "--datahub", "--partition", "id = 1", status=0)
        shop.execute("UPDATE shop.core.orders SET amount = 1")
        dq("check", "--datahub", "--now", "2024-01-01", status=0)
        assert self.states(shop) == ["ACTIVE"]
        assert shop.events("nulls")[-1]["partitionSpec"] == {"type": "PARTITION", "partition": "id = 1"}

    def test_someone_elses_incident_is_left_alone(self, shop, files, dq):
        DataHubHook().raise_incident("theirs", ORDERS_URN, title="Late", description="Someone is on it.")
        for limit in (0, 1):
            files.write(metric("null_count", "amount", "equal_to", limit, incident=True))
            dq("check", "--datahub")
        assert self.states(shop) == ["ACTIVE", "RESOLVED"]

    def test_a_late_result_from_within_a_run_changes_nothing(self, shop, files, dq):
        for limit, day, states in ((1, 3, []), (0, 2, []), (0, 4, ["ACTIVE"]), (0, 6, ["ACTIVE"]), (1, 5, ["ACTIVE"])):
            files.write(metric("null_count", "amount", "equal_to", limit, incident=True))
            dq("check", "--datahub", "--now", f"2024-01-0{day}")
            assert self.states(shop) == states

    def test_a_result_dated_ahead_does_not_mute_those_that_follow(self, shop, files, dq):
        for limit, flags in ((1, ("--now", "2999-01-01")), (0, ())):
            files.write(metric("null_count", "amount", "equal_to", limit, incident=True))
            dq("check", "--datahub", *flags)
        assert self.states(shop) == ["ACTIVE"]

    def test_one_whose_answer_was_lost_is_not_raised_again_by_another_reader(self, shop, files, dq, impatient):
        files.write(metric(id="nulls", incident=True))
        dq.apply()
        shop.datahub.fail("drop-after-write", after=3)
        dq("check", *impatient, status=3)
        assert self.states(shop) == ["ACTIVE"]
        shop.measure()
        dq("results", *impatient, status=1)
        assert self.states(shop) == ["ACTIVE"]

    def test_one_that_datahub_refuses_holds_nothing_else_up(self, shop, files, dq, impatient):
        files.write(metric(incident=True), rows(incident=True))
        shop.datahub.fail(422, after=3)
        ran = dq("check", *impatient, status=3)
        assert (ran.json["reported"], self.states(shop)) == (2, ["ACTIVE"])
        assert "no incident was updated" in ran.said()
        assert (dq("check", *impatient, status=1).json["reported"], self.states(shop)) == (2, ["ACTIVE", "ACTIVE"])


def test_one_retirement_that_datahub_refuses_holds_no_other_up(account, files, dq):
    files.write(volume(id="first"), rows(id="second"))
    dq("register", status=0)
    files.write()
    account.datahub.fail(422, times=2)
    assert [len(dq("register", "--allow-mass-removal", status=status).json["retired"]) for status in (3, 0)] == [1, 1]
    assert removed(account, "first")
    assert removed(account, "second")


def test_an_address_that_is_no_url_is_bad_input(account, files, dq, monkeypatch):
    files.write(volume())
    monkeypatch.setenv("DATAHUB_GMS_URL", "http://[")
    assert "is not a URL" in dq("register", status=2).said()
    assert "is not a URL" in dq("doctor", output="text").out
