"""The sensor in this process, in each of its three modes."""

import json
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import psycopg
import pytest
from airflow.providers.common.compat import sdk
from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

from airflow_dq_provider.freshness import columns
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.sandbox import NetworkError
from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import ORDERS, fresh, volume
from tests.support.tasks import context, to_the_end
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
CUSTOMERS = "shop.core.customers"
LOAD = f"INSERT INTO {ORDERS} (id) SELECT MAX(id) + 1 FROM {ORDERS}"
MODES = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferrable": {"deferrable": True}}


@pytest.fixture
def stale(clock, shop):
    clock(hours=5)
    return shop


@pytest.fixture(params=MODES)
def wait(request):
    def run(run_id="first", task_id="task", try_number=1, **arguments):
        source = (
            {} if "path" in arguments else {"entity": ORDERS, "lookback_interval": "1 hour", "dmf_schema": "sandbox.dq"}
        )
        timing = {"poke_interval": 0.05, "timeout": 0.3}
        settings = {"task_id": task_id, **source, **timing, **MODES[request.param], **arguments}
        run.context = context(run_id, task_id, try_number)
        return to_the_end(lambda: FreshnessSensor(**settings), run.context)

    return run


def on_polls(account, **actions):
    """Runs a statement, or raises, just before the poll of that number."""
    polls = []

    def intercept(sql):
        if "LAST_CHANGE_COMMIT_TIME" in sql:
            polls.append(sql)
            action = actions.get(f"poll{len(polls)}")
            if isinstance(action, Exception):
                raise action
            if action:
                account.execute(action)

    account.snowflake.intercept = intercept
    return polls


def test_it_waits_through_a_fault_asks_only_about_the_stale_and_reports_once(stale, wait):
    polls = on_polls(stale, poll2=f"INSERT INTO {CUSTOMERS} VALUES (3, NULL)", poll3=NetworkError(), poll5=LOAD)
    summary = wait(entity=[ORDERS, CUSTOMERS], timeout=60, datahub_conn_id="datahub_rest_default")
    assert (summary["counts"]["pass"], summary["recorded"], summary["reported"]) == (2, 2, 2)
    assert ["CUSTOMERS" in sql for sql in polls] == [True, True, False, False, False]
    events = [proposal for proposal in stale.datahub.proposals if proposal.aspect_name == "assertionRunEvent"]
    assert [event.aspect["result"]["type"] for event in events] == ["SUCCESS", "SUCCESS"]


def test_an_outage_at_the_start_does_not_end_the_wait(shop, wait):
    faults = [NetworkError(), NetworkError()]

    def intercept(_):
        if faults:
            raise faults.pop()

    shop.snowflake.intercept = intercept
    assert wait(timeout=60)["counts"]["pass"] == 1


@pytest.mark.parametrize(("soft_fail", "ending"), [(False, AirflowSensorTimeout), (True, AirflowSkipException)])
def test_the_timeout_names_each_stale_table_with_its_last_change_and_the_window(stale, wait, soft_fail, ending):
    stale.execute("CREATE TABLE shop.core.new AS SELECT 1 AS id; CREATE TABLE shop.core.bare (id NUMBER)")
    with pytest.raises(ending) as failure:
        wait(entity=[ORDERS, "shop.core.new", "shop.core.bare"], soft_fail=soft_fail)
    heading, orders, bare = (line for line in str(failure.value).splitlines() if "failing since: " not in line)
    assert heading.endswith("2 of 3 assertions block:")
    assert ORDERS in orders
    assert "last changed 20" in orders
    assert "expected a change within 1 hour, since 20" in orders
    assert "the table is empty" in bare
    assert len(wait.context["ti"].pushed["return_value"]["newly_failing"]) == 2


def test_a_column_of_the_wrong_type_is_the_error_of_its_own_assertion(shop, files, wait):
    files.write(fresh(), fresh(name="retyped", last_modified_field="amount", severity="warn"))
    counts = wait(path=str(files.folder))["counts"]
    assert (counts["pass"], counts["error"]) == (1, 1)


@pytest.mark.parametrize("soft_fail", [False, True])
def test_what_waiting_cannot_mend_fails_at_once(stale, wait, soft_fail):
    patient = {"timeout": 600, "soft_fail": soft_fail}
    with pytest.raises(AirflowFailException, match=r"shop.core.order does not exist.*Did you mean"):
        wait(entity=[CUSTOMERS, "shop.core.order"], **patient)
    assert wait.context["ti"].pushed["return_value"]["recorded"] == 1
    with stale.refusing("LAST_CHANGE_COMMIT_TIME"), pytest.raises(AirflowFailException, match=f"{ORDERS}.*privileges"):
        wait(**patient)
    with pytest.raises(AirflowFailException, match="lookback_interval 'soon' is not a duration"):
        wait(lookback_interval="soon", **patient)
    with pytest.raises(AirflowFailException, match="Cannot create the history table"):
        wait(dmf_schema="sandbox.nowhere", **patient)
    on_polls(stale, poll2=f"DROP TABLE {ORDERS}")
    with pytest.raises(AirflowFailException, match=f"{ORDERS}.* does not exist"):
        wait(**patient)


def test_an_outage_that_outlasts_the_wait_is_a_fault_and_never_a_skip(stale, wait):
    stale.snowflake.unreachable = True
    with pytest.raises(ServiceError, match="Timed out"):
        wait(soft_fail=True)


def test_a_later_try_has_the_window_of_the_first(stale, wait, clock):
    with pytest.raises(AirflowSensorTimeout):
        wait()
    stale.execute(LOAD)
    clock(hours=3)
    assert wait(try_number=2)["counts"]["pass"] == 1
    with pytest.raises(AirflowSensorTimeout):
        wait("tomorrow")


def test_without_history_the_first_start_is_kept_in_a_variable(stale, wait, clock, monkeypatch):
    variables = {}
    monkeypatch.setattr(sdk.Variable, "get", variables.get)
    monkeypatch.setattr(sdk.Variable, "set", lambda key, value, *_: variables.update({key: value}))
    with pytest.raises(AirflowSensorTimeout):
        wait(dmf_schema=None)
    stale.execute(LOAD)
    clock(hours=3)
    assert wait(dmf_schema=None, try_number=2)["counts"]["pass"] == 1
    assert len(variables) == 1


def test_watermarks_belong_to_a_reader_and_stay_put_for_a_run(shop, wait):
    def status(run_id, task_id="task", try_number=1):
        keys = {"lookback_interval": None, "since_last_check": True, "high_watermark_field": "id"}
        try:
            counts = wait(run_id, task_id, try_number, timeout=0, **keys)["counts"]
        except AirflowSensorTimeout:
            return "fail"
        return next(name for name, count in counts.items() if count)

    assert [status("monday"), status("monday", "other"), status("monday", try_number=2)] == ["learning"] * 3
    assert status("tuesday") == "fail"
    shop.execute(LOAD)
    assert [status("tuesday", try_number=2), status("tuesday", try_number=3)] == ["pass", "pass"]
    assert [status("tuesday", "other"), status("wednesday")] == ["pass", "fail"]


def test_changed_after_replaces_the_window_of_the_files(shop, files, wait):
    files.write(fresh(lookback_interval="1 week"), fresh(name="lenient", entity=CUSTOMERS, severity="warn"), volume())
    after = datetime.now(timezone.utc)
    with pytest.raises(AirflowSensorTimeout, match="expected a change after"):
        wait(path=files.folder, changed_after=after)
    shop.execute(LOAD)
    counts = wait(path=files.folder, changed_after=after.isoformat(), timeout=600)["counts"]
    assert (counts["pass"], counts["fail"]) == (1, 1)


def test_a_row_count_seen_while_waiting_shows_a_load_that_a_comment_hides(stale, wait):
    on_polls(stale, poll3=f"{LOAD}; COMMENT ON TABLE {ORDERS} IS 'as dbt does'")
    assert wait(timeout=60, lookback_interval=timedelta(minutes=5))["counts"]["pass"] == 1


def test_the_connection_says_which_platform_a_plain_name_is_on(postgres, wait, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(postgres))
    keys = {"entity": "postgres.pg_catalog.pg_stat_activity", "last_modified_field": "backend_start"}
    assert wait(conn_id="lake", dmf_schema=None, changed_after="2024-01-01", **keys)["counts"]["pass"] == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "give 'entity', or the files"),
        ({"entity": []}, "empty list"),
        ({"entity": ORDERS}, "one window"),
        ({"entity": ORDERS, "since_last_check": True}, "needs a history"),
        ({"entity": ORDERS, "changed_after": ""}, "not a time"),
        ({"entity": ORDERS, "changed_after": "2024-01-01", "high_watermark_field": "id"}, "high watermark"),
        ({"path": "here", "entity": ORDERS}, "are for files"),
        ({"path": "here", "cron": "0 8 * * *"}, "give 'entity' with cron"),
        ({"path": "here"}, "nothing to wait for"),
    ],
)
def test_arguments_that_would_wait_for_nothing_are_refused(shop, files, arguments, said):
    files.write(volume())
    given = {key: files.folder if key == "path" else value for key, value in arguments.items()}
    with pytest.raises(AirflowFailException, match=said):
        FreshnessSensor(task_id="task", soft_fail=True, **given).execute(context())


def test_a_time_that_renders_as_none_does_not_fall_back_on_another_window(shop):
    with sdk.DAG("dag", render_template_as_native_obj=True):
        sensor = FreshnessSensor(task_id="task", entity=ORDERS, lookback_interval="1 week", changed_after="{{ None }}")
    sensor.render_template_fields({})
    with pytest.raises(AirflowFailException, match="changed_after came out as None"):
        sensor.execute(context())


def test_a_watermark_follows_its_table_from_one_mapped_task_to_another(shop):
    def counts(run_id, map_index):
        run = context(run_id)
        run["ti"].map_index = map_index
        keys = {"since_last_check": True, "high_watermark_field": "id", "dmf_schema": "sandbox.dq"}
        return FreshnessSensor(task_id="task", entity=ORDERS, timeout=0, **keys).execute(run)["counts"]

    assert counts("monday", 0)["learning"] == 1
    shop.execute(LOAD)
    assert [counts("tuesday", index)["pass"] for index in (1, 2)] == [1, 1]
    with pytest.raises(AirflowSensorTimeout, match="is still 5"):
        counts("wednesday", 0)


@pytest.mark.parametrize("locked", ["from the start", "while it waits"])
def test_a_query_that_hangs_ends_with_the_timeout_and_is_never_a_skip(postgres, wait, monkeypatch, locked):
    url = f"postgresql://dq@127.0.0.1:{postgres['port']}/postgres"
    monkeypatch.setattr("airflow_dq_provider.sensors.freshness._SECONDS_FOR_THE_LAST_POLL", 0.5)
    with psycopg.connect(url, autocommit=True) as loader:
        loader.execute("DROP TABLE IF EXISTS held; CREATE TABLE held AS SELECT TIMESTAMP '2024-01-01' AS at")
        read, polls = columns.read, []

        def lock_and_read(*arguments):
            if len(polls) == (locked == "while it waits"):
                loader.execute("BEGIN; LOCK TABLE held")
            polls.append(arguments)
            return read(*arguments)

        monkeypatch.setattr(columns, "read", lock_and_read)
        keys = {"entity": "postgres.public.held", "last_modified_field": "at", "changed_after": "2025-01-01"}
        with pytest.raises(ServiceError, match="of the sensor's timeout"):
            wait(conn_id=url, dmf_schema=None, soft_fail=True, **keys)
        waiting = "SELECT COUNT(*) FROM pg_locks WHERE NOT granted"
        assert eventually(lambda: loader.execute(waiting).fetchone()[0], lambda count: not count, 10, 0.05) == 0


@pytest.mark.parametrize("failing", ["LAST_CHANGE_COMMIT_TIME", ""], ids=["the poll", "the look-up"])
def test_a_poll_that_runs_past_the_timeout_is_the_last(stale, clock, monkeypatch, failing):
    def hang(sql):
        if failing in sql:
            clock(hours=2)
            raise NetworkError

    stale.snowflake.intercept = hang
    logged = []
    log = SimpleNamespace(info=lambda *_: None, warning=lambda text, *values: logged.append(text % values))
    monkeypatch.setattr(FreshnessSensor, "log", log)
    sensor = FreshnessSensor(task_id="task", entity=ORDERS, lookback_interval="1 hour", deferrable=True, timeout=3600)
    with pytest.raises(ServiceError):
        sensor.execute(context())
    assert [line.partition(":")[0] for line in logged if "poll failed" in line] == ["The last poll failed"]


def test_strict_refuses_a_slip_in_the_arguments(shop, wait):
    keys = {"last_modified_field": "day", "filters": "status <> '${X}'", "lookback_interval": "90000 days"}
    assert wait(**keys)["counts"]["pass"] == 1
    with pytest.raises(AirflowFailException, match="nothing fills in"):
        wait(strict=True, soft_fail=True, **keys)
