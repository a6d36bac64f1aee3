"""A run from a branch sees its own verdicts, and leaves production's history as production would have it."""

import re
import shutil

import pytest

from airflow_dq_provider.operators import CheckAssertionsOperator, PollDmfResultsOperator
from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import ORDERS, fresh, metric, rows, volume
from tests.support.receiver import receiving
from tests.support.tasks import context, to_the_end

pytestmark = pytest.mark.slow
WAIT = ("--wait", "--since", "2024-01-01", "--timeout", "0.1s")
LEARNED = {**volume(name="learned"), "condition": {"type": "learned"}}


def history(shop):
    found = "SELECT ASSERTION_NAME, STATUS, SEVERITY FROM sandbox.dq.DQ_HISTORY_RESULTS ORDER BY MEASURED_AT, 1"
    return [tuple(row.values() if isinstance(row, dict) else row) for row in shop.execute(found)]


def task(operator, files, run_id, **arguments):
    return to_the_end(lambda: operator(task_id="task", path=files.folder, **arguments), context(run_id))


def writes(sent):
    return [sql for sql in sent if not re.match(r"[\s(]*(SELECT|SHOW|WITH|DESC|ALTER SESSION|USE)", sql, re.IGNORECASE)]


def test_runs_that_do_not_record_only_read(shop, files, dq):
    files.write(volume(value=9), LEARNED, rows(name="manual", schedule={"type": "manual"}))
    dq.apply()
    shop.measure()
    for _ in ("with a history", "without one"):
        with shop.watching() as sent:
            ran = dq("results", "--no-record", "--datahub", status=1)
            assert ran.verdicts == {"volume": ("fail", 4), "learned": ("learning", 4)}
            assert (ran.json["recorded"], ran.json["reported"], ran.results["volume"]["recorded"]) == (0, 0, False)
            assert dq("results", "--no-record", *WAIT, status=1).verdicts["manual"] == ("fail", 1)
            assert task(PollDmfResultsOperator, files, "one", no_record=True)["counts"]["fail"] == 1
            dq("check", "--no-record", "--skip-unchanged")
            dq("plan", status=0)
        assert sent
        assert writes(sent) == []
        shop.execute(";".join(f"DROP TABLE IF EXISTS sandbox.dq.DQ_HISTORY{end}" for end in ("", "_STATE", "_LATEST")))


def test_runs_that_do_not_record_leave_an_old_workers_rows_unupgraded(passed, shop, dq):
    passed(volume())
    shop.execute("UPDATE sandbox.dq.DQ_HISTORY SET UPGRADE_BATCH = NULL")
    with shop.watching() as sent:
        assert dq("results", "--no-record").verdicts == dq("check", "--no-record").verdicts == {"volume": ("pass", 4)}
        assert dq("plan", status=0).actions == []
    assert writes(sent) == []


@pytest.mark.parametrize("flags", [(), WAIT], ids=["poll", "gate"])
def test_edited_files_record_what_the_applied_ones_would(shop, files, dq, flags):
    kept = metric("max", "id", "less_than", 9, id="max")
    files.write(volume(value=9), metric(), kept, rows(), metric("min", "id", name="gone"))
    dq.apply()
    shop.measure()
    branch = [volume(), metric(severity="warn"), {**kept, "name": "renamed"}, rows(value=-9)]
    files.write(*branch, metric("sum", "id", "greater_than", name="added"))
    ran = dq("results", *flags, "--datahub")
    assert (ran.verdicts["volume"], ran.results["null_count"]["severity"]) == (("pass", 4), "warn")
    assert [one["recorded"] for one in ran.results.values()] == [False] * 5
    assert ran.json["reported"] == 0
    assert "not recorded or reported, because these files change the condition: 'volume'" in ran.said("warning")
    applied = [("max", "pass"), ("null_count", "fail"), ("rows", "fail"), ("volume", "fail")]
    assert sorted(history(shop)) == [(*one, "error") for one in applied]
    assert dq("check").json["recorded"] == 1  # No task checks the table, so the added one may be production's.
    files.write(volume(value=9), metric(), kept, rows(), metric("min", "id", name="gone"))
    assert dq("results", "--datahub", status=1).json["reported"] == 5


def test_a_merged_edit_is_recorded_by_a_task_at_once_and_by_commands_after_apply(passed, shop, files, dq, clock):
    passed(volume())
    files.write(volume(value=9))
    task(PollDmfResultsOperator, files, "one")
    assert [status for _, status, _ in history(shop)] == ["pass", "fail"]
    assert "(was VALUE > 0 in Snowflake)" in dq("plan", output="text").out
    clock(minutes=1)
    shop.measure()
    files.write(volume(value=1))
    assert dq("results", status=0).json["recorded"] == 0
    dq.apply()
    assert dq("results", status=0).json["recorded"] == 1


def test_without_a_noted_version_snowflakes_expectation_tells(passed, shop, files, dq):
    passed(volume())
    shop.execute("DELETE FROM sandbox.dq.DQ_HISTORY_STATE WHERE KIND = 'deployed'")
    files.write(volume(value=9))
    assert dq("results", status=1).json["recorded"] == 0
    files.write(volume(filters="id > 1"))
    assert dq("results", status=3).json["recorded"] == 0


def test_a_command_does_not_use_up_a_failed_change(passed, shop, files, dq, clock):
    passed(volume("greater_than", -2, change_type="absolute"))
    shop.execute("DELETE FROM shop.core.orders WHERE id > 1")
    for _ in range(2):
        shop.measure()
        clock(minutes=1)
    dq("results", status=1)
    assert [task(PollDmfResultsOperator, files, run)["counts"]["fail"] for run in ("one", "two")] == [1, 0]


def test_check_records_unless_a_task_runs_another_version(shop, files, dq):
    def recorded(*assertions, flags=()):
        files.write(*assertions)
        return dq("check", *flags).json["recorded"]

    assert [recorded(volume()), recorded(volume(value=1))] == [1, 1]
    task(CheckAssertionsOperator, files, "one")
    assert recorded(volume(value=1, owner="ann")) == 1
    assert recorded(volume(value=9), rows()) == 0
    ran = dq("check", "--datahub", status=1)
    assert (ran.verdicts["volume"], ran.json["reported"]) == (("fail", 4), 0)
    assert "production does not have it: 'rows'" in ran.said("warning")
    files.write(volume(value=2))
    assert task(CheckAssertionsOperator, files, "two")["recorded"] == 1
    assert [recorded(volume(value=2)), recorded(volume(value=3), flags=["--as-production"])] == [1, 1]
    assert "fail" not in [status for _, status, _ in history(shop)]


def test_a_task_withholds_nothing_from_other_files_or_once_it_is_overruled(shop, files, dq):
    def recorded(*assertions, flags=()):
        files.write(*assertions)
        return dq("check", *flags).json["recorded"]

    files.write(rows())
    inline = [{"entity": ORDERS, **volume(name="inline")}]
    to_the_end(lambda: CheckAssertionsOperator(task_id="t", assertions=inline, dmf_schema="sandbox.dq"), context("one"))
    assert recorded(volume()) == 1
    task(CheckAssertionsOperator, files, "two")
    assert [recorded(volume(), flags=["--as-production"]), recorded(volume(value=1))] == [1, 0]
    assert [recorded(volume(value=1), flags=["--as-production"]), recorded(volume(value=2), rows())] == [1, 2]


def test_a_task_withholds_nothing_from_another_file_on_its_table_or_from_one_of_the_same_name(shop, files, dq):
    gate = files.write(volume(), name="gate.yml")
    to_the_end(lambda: CheckAssertionsOperator(task_id="gate", path=gate), context("one"))
    files.write(rows(), name="more/gate.yml")
    assert dq("check").json["recorded"] == 2
    files.write(fresh(), name="gate.yml")
    assert dq("check").json["recorded"] == 2


def test_a_branch_that_reads_another_file_is_not_recorded_and_another_checkout_is(files, dq, tmp_path):
    settings = {"platform": "duckdb", "history": str(tmp_path / "history.db"), "dmf_schema": None, "defaults": {}}
    files.settings(files={"orders": "real.csv"}, **settings)
    files.write(rows(entity="orders"))
    for name in ("real.csv", "sample.csv"):
        files.text("amount\n1\n", name)
    task(CheckAssertionsOperator, files, "one")
    assert dq("check", path=shutil.copytree(files.folder, tmp_path / "checkout")).json["recorded"] == 1
    files.settings(files={"orders": "sample.csv"}, **settings)
    ran = dq("check", status=0)
    assert ran.json["recorded"] == 0
    assert "change 'files' in dq.yml" in ran.said("warning")


def test_a_sensors_assertions_are_protected_too(shop, files, dq):
    files.write(fresh())
    task(FreshnessSensor, files, "one")
    assert dq("check").json["recorded"] == 1
    files.write(fresh(lookback_interval="2 hours"))
    assert dq("check").json["recorded"] == 0


def test_a_flag_that_only_apply_needs_is_no_edit_for_check(shop, files, dq):
    files.write(volume())
    dq.apply("--style", "datahub")
    assert dq("check").json["recorded"] == 1


@pytest.mark.parametrize("command", ["results", "check"])
def test_a_command_that_alerts_withholds_only_what_a_task_has(shop, files, dq, command):
    with receiving() as receiver:
        files.settings(alerts=[{"to": receiver.url()}])
        files.write(volume(value=9, severity="warn"))
        dq.apply()
        shop.measure()
        files.write(volume(value=9))  # This merged edit changes no DMF, so nobody has run apply.
        ran = dq(command, "--alert", status=1)
        assert (ran.json["recorded"], len(receiver.texts())) == (1, 1)
        task(PollDmfResultsOperator, files, "one", alert=False)
        files.write(volume(value=1))
        ran = dq(command, "--alert", status=0)
        assert (ran.json["recorded"], receiver.texts()) == (0, [])
