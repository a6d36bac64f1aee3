"""A change is judged against the last measurement, whoever made it, and a failure between two polls is not lost."""

import sys

import pytest

import airflow_dq_provider.dmf.results.gate
from airflow_dq_provider.api import verdicts
from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS, metric, volume

pytestmark = pytest.mark.slow
HALVE = f"DELETE FROM {ORDERS} WHERE id > 2"
TOUCH = f"UPDATE {ORDERS} SET status = 'open' WHERE id = 1"
AT_ONCE = ("--wait", "--timeout", "0")


@pytest.fixture
def measured(shop, files, dq):
    """A change assertion whose DMF has counted four rows."""
    files.write(volume(value=-20, id="loss", change_type="percentage"))
    dq.apply()
    shop.measure()
    return shop


def then(account, *statements):
    for statement in statements:
        account.execute(statement)
        account.measure()


@pytest.fixture
def gate(files):
    def run(reader, run_id):
        with Session.open(files.folder, Options(), Access()) as session:
            (result,) = verdicts.gate(session, Run(reader, run_id), None, None).results
        return result.status.value, result.verdict.value

    return run


@pytest.mark.parametrize("polled", [False, True])
@pytest.mark.parametrize("applied_again", [False, True])
def test_a_gates_query_is_compared_with_the_dmfs_last_result(measured, dq, polled, applied_again):
    if polled:
        dq("results", status=0)
    measured.execute(f"CREATE OR REPLACE TABLE {ORDERS} (id NUMBER)")
    if applied_again:
        dq.apply()
    dq("check", status=0)  # It has a baseline of its own, which must not stand in for the DMF's.
    assert dq("results", *AT_ONCE, status=1).verdicts == {"volume": ("fail", -100)}


def test_the_dmfs_next_result_is_compared_with_the_gates_query(measured, dq):
    measured.execute(f"INSERT INTO {ORDERS} SELECT * FROM {ORDERS}")
    assert dq("results", *AT_ONCE, status=0).verdicts == {"volume": ("pass", 100)}
    then(measured, HALVE)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -50)}


def test_a_dmfs_last_result_is_read_however_late_the_first_poll_comes(measured, dq, clock):
    measured.execute(f"CREATE OR REPLACE TABLE {ORDERS} (id NUMBER)")
    dq.apply()
    clock(days=3)
    assert dq("results", *AT_ONCE, status=1).verdicts == {"volume": ("fail", -100)}


def test_without_the_viewer_role_a_rebuild_draws_a_warning_and_doctor_asks_for_it(measured, dq):
    measured.execute(f"CREATE OR REPLACE TABLE {ORDERS} (id NUMBER); CREATE ROLE reader")
    dq.apply()
    with measured.refusing("MONITORING_RESULTS AS R"):
        assert "a change may go unseen" in dq("results", *AT_ONCE).said("warning")
    grant = "GRANT APPLICATION ROLE SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER TO ROLE READER"
    assert grant in dq("doctor", "--reader-role", "reader", output="text").out


def test_a_gate_must_also_pass_against_a_newer_baseline_of_its_own(measured, dq):
    measured.execute(f"INSERT INTO {ORDERS} SELECT * FROM {ORDERS}")
    dq("check", status=0)
    measured.execute(HALVE)
    assert dq("results", *AT_ONCE, status=1).verdicts == {"volume": ("fail", -50)}


def test_an_older_result_of_the_dmf_does_not_replace_the_gates(measured, dq):
    measured.execute(HALVE)
    assert dq("results", *AT_ONCE).verdicts == dq("results", status=1).verdicts == {"volume": ("fail", -50)}


def test_a_return_to_the_dmfs_last_value_is_a_change_from_the_query_in_between(shop, files, dq, clock):
    files.write(volume(value=-20, change_type="percentage", schedule={"type": "on_table_change"}))
    dq.apply()
    then(shop, TOUCH, TOUCH)
    for statement, verdict in [
        (f"INSERT INTO {ORDERS} SELECT * FROM {ORDERS}", ("pass", 100)),
        (HALVE, ("fail", -50)),
    ]:
        clock(minutes=1)
        shop.execute(statement)
        clock(minutes=20)
        assert dq("results").verdicts == {"volume": verdict}


def test_a_poll_on_the_command_line_does_not_use_up_the_gates_failure(measured, dq):
    then(measured, HALVE, TOUCH)
    assert [dq("results", *flags).status for flags in ((), AT_ONCE, AT_ONCE)] == [1, 1, 0]


def test_a_gate_keeps_its_own_baseline_where_the_dmf_has_none(shop, files, dq):
    files.write(volume(value=-20, change_type="percentage"))
    dq("check", status=0)
    shop.execute(HALVE)
    assert dq("results", *AT_ONCE, status=1).verdicts == {"volume": ("fail", -50)}


@pytest.mark.parametrize("flags", [(), AT_ONCE], ids=["poll", "gate"])
def test_a_failed_change_is_the_result_of_the_run_that_finds_it(measured, dq, flags):
    then(measured, HALVE, TOUCH)
    ran = dq("results", *flags, status=1)
    assert (ran.verdicts, ran.json["earlier_failures"]) == ({"volume": ("fail", -50)}, [])
    assert "the latest is pass" in ran.results["volume"]["message"]
    assert dq("results", *flags, status=0).verdicts == {"volume": ("pass", 0)}


def test_of_two_failed_changes_one_is_the_result_and_the_other_is_listed(measured, dq):
    then(measured, HALVE, TOUCH, f"DELETE FROM {ORDERS}", TOUCH)
    ran = dq("results", status=1)
    assert ran.verdicts == {"volume": ("fail", -100)}
    assert [failure["value"] for failure in ran.json["earlier_failures"]] == [-50]


def test_a_gate_that_is_killed_after_recording_loses_no_failure(measured, dq, monkeypatch):
    then(measured, HALVE, TOUCH)
    with monkeypatch.context() as patch:
        patch.setattr(airflow_dq_provider.dmf.results.gate, "Check", lambda *_: sys.exit(9))
        with pytest.raises(SystemExit):
            dq("results", *AT_ONCE)
    assert dq("results", status=1).verdicts == {"volume": ("fail", -50)}


def test_each_gate_is_held_back_by_a_loss_that_another_run_showed_first(measured, dq, gate):
    then(measured, HALVE, TOUCH)
    dq("results", status=1)
    for reader in ("task:a", "task:b"):
        assert gate(reader, f"{reader} monday") == gate(reader, f"{reader} monday") == ("fail", -50)
        assert gate(reader, f"{reader} tuesday") == ("pass", 0)


def test_a_loss_that_was_made_good_holds_no_gate_back(measured, dq, gate):
    then(measured, HALVE, TOUCH)
    assert gate("task:a", "monday") == ("fail", -50)
    then(measured, f"INSERT INTO {ORDERS} (id) VALUES (3), (4)")
    assert [gate("task:a", "monday")[0], gate("task:b", "other")[0]] == ["pass", "pass"]


def test_an_old_loss_does_not_hold_a_new_gate_back(measured, dq, gate, clock):
    then(measured, HALVE, TOUCH)
    dq("results", status=1)
    clock(days=8)
    assert gate("task:a", "monday") == ("pass", 0)


@pytest.mark.parametrize("flags", [(), AT_ONCE], ids=["poll", "gate"])
def test_any_other_failure_that_came_and_went_is_listed_once(shop, files, dq, flags):
    files.write(metric())
    dq.apply()
    then(shop, TOUCH, TOUCH, f"DELETE FROM {ORDERS} WHERE amount IS NULL")
    ran = dq("results", *flags, status=0)
    assert [(failure["name"], failure["value"]) for failure in ran.json["earlier_failures"]] == [("null_count", 1)] * 2
    assert "failed 2 times between polls" in ran.said("warning")
    assert dq("results", *flags, status=0).json["earlier_failures"] == []


def test_a_failure_that_goes_on_is_not_listed_as_well(shop, files, dq):
    files.write(metric())
    dq.apply()
    then(shop, TOUCH, TOUCH)
    assert dq("results", status=1).json["earlier_failures"] == []
