"""A muted assertion is measured and recorded, blocks nothing and alerts nobody, until its mute ends."""

from datetime import datetime, timedelta, timezone

import pytest
from airflow.providers.common.compat.sdk import AirflowSensorTimeout

import airflow_dq_provider as api
from airflow_dq_provider.sensors import FreshnessSensor
from tests.alerts.test_routes import titles
from tests.support.files import fresh, rows, volume
from tests.support.publications import BAD_LOAD, Mart
from tests.support.tasks import context, to_the_end

NAME = "amounts are positive"


def mute(dq, name=NAME, *flags, until="2 days", status=0):
    return dq("mute", "--select", name, "--until", until, "--reason", "a known bug", *flags, status=status)


def test_a_mute_lasts_until_its_time_and_the_failure_is_then_told(orders, clock):
    (muted,) = mute(orders.dq, NAME, "--by", "on-call").json["muted"]
    assert orders.check(-1, status=0) == []
    result = orders.ran.results[NAME]
    assert (result["status"], result["muted_by"], result["mute_reason"]) == ("fail", "on-call", "a known bug")
    assert (result["muted_until"], orders.ran.json["recorded"]) == (muted["muted_until"], 1)
    assert orders.task("muted") == "success"
    assert (orders.summary["blocking"], orders.summary["newly_failing"], orders.receiver.posts) == (0, [], [])
    run = api.check(orders.files.folder, no_record=True)
    assert (run.passed, run.results[0].blocks, run.results[0].muted_until.isoformat()) == (
        True,
        False,
        muted["muted_until"],
    )
    assert "by on-call: a known bug" in orders.dq("check", output="text", status=0).out
    assert 'skipped="1"' in orders.dq("check", output="junit", status=0).out

    clock(days=2, seconds=5)
    assert titles(orders.check(status=1)) == ["1 new failure"]
    assert orders.ran.results[NAME]["muted_until"] is None
    assert (orders.task("over"), len(orders.summary["newly_failing"])) == ("failed", 1)


def test_a_mute_covers_only_what_it_names_and_unmute_lifts_it(orders):
    orders.checks(rows(name=NAME), rows("gone"), volume(value=5))
    orders.load(-1)
    mute(orders.dq, "rows")
    mute(orders.dq)
    orders.dq("check", status=1)
    orders.dq("check", "--exclude", "volume", status=0)
    assert [one["name"] for one in orders.dq("unmute", "--select", "rows", status=0).json["unmuted"]] == ["rows"]
    orders.dq("check", "--exclude", "volume", status=3)
    assert [len(orders.dq("unmute", status=0).json["unmuted"]) for _ in range(2)] == [1, 0]
    orders.dq("check", "--select", NAME, status=1)


def test_a_mute_of_one_partition_leaves_the_others(orders):
    orders.load(-1, -1)
    mute(orders.dq, NAME, "--partition", "id = 0")
    flags = (["--partition", "id = 0"], ["--partition", "id = 1"], [])
    assert [orders.dq("check", *own).status for own in flags] == [0, 1, 1]


def test_an_evaluation_time_can_end_a_mute_and_cannot_revive_one(orders, clock):
    orders.load(-1)
    mute(orders.dq)
    later = (datetime.now(timezone.utc) + timedelta(days=3)).isoformat()
    assert [orders.dq("check", "--now", now).status for now in ("2013-01-01", later)] == [0, 1]
    clock(days=3)
    orders.dq("check", "--now", "2013-01-01", status=1)


def test_a_new_failure_after_a_recovery_under_a_mute_is_told(orders):
    orders.check(-1)
    mute(orders.dq)
    assert [orders.check(1), orders.check(-1)] == [[], []]
    orders.dq("unmute", status=0)
    assert titles(orders.check()) == ["1 new failure"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--select", NAME, "--reason", "x"], "--until"),
        (["--select", NAME, "--until", "1 day"], "--reason"),
        (["--until", "1 day", "--reason", "x"], "say what to mute"),
        (["--select", "typo", "--until", "1 day", "--reason", "x"], "matches no assertion"),
        (["--select", NAME, "--until", "2020-01-01", "--reason", "x"], "must end in the future"),
        (["--select", NAME, "--until", "friday", "--reason", "x"], "neither a time nor a duration"),
        (["--select", NAME, "--until", "3", "--reason", "x"], "neither a time nor a duration"),
    ],
)
def test_a_bad_mute_is_refused(orders, flags, message):
    assert message in orders.dq("mute", *flags, status=2).said()
    orders.load(-1)
    orders.dq("check", status=1)


def test_a_mute_holds_for_dmfs_gates_sensors_and_publications(shop, files, dq):
    mart = Mart(shop, files)
    stale = fresh(last_modified_field="day", schedule={"type": "manual"})
    files.write(volume(value=9), stale, name="orders.yml")
    shop.execute(BAD_LOAD)
    dq.apply("--select", "orders")
    shop.measure()

    def sense(deferrable):
        keys = {"task_id": "wait", "path": files.folder, "select": "fresh", "timeout": 0.01, "poke_interval": 0.01}
        return to_the_end(lambda: FreshnessSensor(**keys, deferrable=deferrable), context())

    with pytest.raises(AirflowSensorTimeout):
        sense(False)
    mart("run", status=1)
    dq("results", "--select", "orders", status=1)
    mute(dq, "*")
    assert [sense(deferrable)["counts"]["fail"] for deferrable in (False, True)] == [1, 1]
    assert mart("run").json["publications"][0]["status"] == "published"
    for flags in ([], ["--wait", "--since", "2024-01-01"]):
        results = dq("results", "--select", "orders", *flags, status=0).json["results"]
        assert {(one["status"], bool(one["muted_until"])) for one in results} == {("fail", True)}
