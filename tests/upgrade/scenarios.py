"""What a release is made to do for the fixtures. ``record.py`` runs this with the release's code on the path."""

import asyncio
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from airflow.providers.common.compat.sdk import TaskDeferred

import airflow_dq_provider
from airflow_dq_provider.triggers import TableChangeTrigger
from tests.support.command import invoke
from tests.support.postgres import serving
from tests.support.tasks import context, first_event
from tests.upgrade.installation import STORES, Recorder, build, installation, write_json
from tests.upgrade.surface import public_surface

MEASURE = "CALL SANDBOX.DQ.RUN_DMFS()"
EVENTS = "shop.core.events"
_SENSOR = "airflow_dq_provider.sensors.FreshnessSensor"
_SENSING = {"poke_interval": 0.05, "timeout": 86400}
_POLLING = {"path": "pipeline", "select": "growth", "poll_interval": 0.05}
TASKS = {
    "check": ("airflow_dq_provider.operators.CheckAssertionsOperator", _POLLING),
    "poll": ("airflow_dq_provider.operators.PollDmfResultsOperator", {**_POLLING, "wait": True}),
    "sensor_of_files": (_SENSOR, {**_SENSING, "path": "pipeline", "select": "new ids"}),
    "sensor_of_metadata": (
        _SENSOR,
        {**_SENSING, "entity": EVENTS, "since_last_check": True, "dmf_schema": "sandbox.dq"},
    ),
    "sensor_without_history": (_SENSOR, {**_SENSING, "entity": EVENTS, "lookback_interval": "1 hour"}),
}
WATCHERS = {
    "information_schema": {},
    "audit_log": {"source_type": "audit_log"},
    "high_watermark": {"high_watermark_field": "id"},
    "last_modified_column": {"last_modified_field": "loaded_at", "filters": "id > 0"},
}


def set_up(made, project, moment="2026-01-05 03:00"):
    recorder = Recorder(made)
    recorder.execute(moment, *Path(project, "setup.sql").read_text("utf-8").split(";\n")[:-1])
    return recorder


def ids(*arguments):
    return {one["name"]: one["id"] for one in invoke("validate", *arguments, "--format", "json").json["assertions"]}


def dmfs(release, style):
    """Apply every kind of assertion, and record one run of the DMFs."""
    folder = release / f"dmfs_{style}"
    with installation(release) as made, TemporaryDirectory() as target:
        recorder = set_up(made, "shop")
        made.at("2026-01-05 04:00")
        assert invoke("compile", "shop", "--style", style, "-o", target).status == 0
        made.dq("apply shop --style", style)
        recorder.execute("2026-01-05 05:00", MEASURE)
        made.at("2026-01-05 05:30")
        verdicts = made.dq("results shop --style", style, status=1).verdicts
        recorder.save(folder, "2026-01-05 06:00", ids=ids("shop"), verdicts=verdicts)
        shutil.copy(Path(target, "compile_report.json"), folder)


def history(release, store, postgres):
    """Run a project for two days. The last check, of a partition, is recorded and not yet sent to DataHub."""
    with installation(release, store, postgres) as made:
        recorder = set_up(made, "sales")
        made.at("2026-01-05 04:00")
        made.dq("apply sales --env eu --datahub")
        recorder.execute("2026-01-05 05:00", MEASURE)
        made.at("2026-01-05 05:30")
        made.dq("results sales --env eu --datahub", status=1)
        recorder.execute("2026-01-06 03:00", "INSERT INTO sales_eu.core.orders VALUES (3, 29.75, 'north')")
        recorder.execute("2026-01-06 05:00", MEASURE)
        made.at("2026-01-06 05:30")
        verdicts = made.dq("results sales --env eu --datahub", status=1).verdicts
        recorder.execute("2026-01-06 06:00", "INSERT INTO sales_eu.core.orders VALUES (4, 10, 'south')")
        made.at("2026-01-06 06:30")
        made.dq("check sales --env eu --datahub", status=1)
        made.at("2026-01-06 07:00")
        made.dq("publish run mart --env eu -m", "First load")
        made.at("2026-01-06 07:30")
        made.dq("check sales --env eu --select growth --partition", "region = 'north'")
        recorder.save(
            release / f"history_{store}",
            "2026-01-06 08:00",
            ids=ids("sales", "--env", "eu"),
            verdicts=verdicts,
            publication_history=made.dq("publish history mart --env eu").json["history"],
        )


def learned(release):
    """Leave 15 days of results of two learned assertions, and seeds from a DMF that someone else attached earlier."""
    with installation(release) as made:
        recorder = set_up(made, "learned", "2025-12-22 03:00")
        for day in range(22, 32):
            recorder.execute(f"2025-12-{day} 05:00", MEASURE)
        made.at("2026-01-01 04:00")
        made.dq("apply learned")
        for day in range(1, 16):
            recorder.execute(f"2026-01-{day:02} 05:00", MEASURE)
        made.at("2026-01-15 05:30")
        made.dq("results learned")
        made.at("2026-01-15 06:00")
        made.dq("check learned")
        recorder.save(release / "learned", "2026-01-15 07:00")


def deferred(release):
    """Run each task for a day, and leave its next run deferred. ``awaited`` is what the tasks then wait for."""
    with installation(release) as made:
        recorder = set_up(made, "pipeline")
        made.at("2026-01-05 03:10")
        made.dq("apply pipeline")
        for name in (name for name in TASKS if name != "poll"):
            _operator(name, deferrable=False).execute(context("first", name))
        recorder.execute("2026-01-05 05:00", MEASURE)
        recorder.execute("2026-01-06 03:00", "INSERT INTO shop.core.orders VALUES (2), (3)")
        made.at("2026-01-06 04:50")
        tasks = {name: _defer(made, name) for name in TASKS}
        watchers = {name: _watch(made, keys) for name, keys in WATCHERS.items()}
        awaited = {
            "at": "2026-01-06 05:00",
            "sql": f"INSERT INTO {EVENTS} VALUES (2, '2026-01-06 05:00'); {MEASURE}",
        }
        recorder.save(release / "deferred", "2026-01-06 04:55", awaited=awaited)
        made.at(awaited["at"])
        made.execute(awaited["sql"])
        made.at("2026-01-06 05:01")
        for stored in tasks.values():
            stored["event"] = first_event(build(**stored["trigger"]))
        write_json(release / "deferred" / "tasks.json", tasks)
        write_json(release / "deferred" / "watchers.json", watchers)


def _operator(name, deferrable):
    classpath, kwargs = TASKS[name]
    return build(classpath, {**kwargs, "task_id": name, "deferrable": deferrable})


def _stored(trigger):
    return dict(zip(("classpath", "kwargs"), trigger.serialize(), strict=True))


def _defer(made, name):
    with pytest.raises(TaskDeferred) as raised:
        _operator(name, deferrable=True).execute(context("second", name))
    classpath, kwargs = TASKS[name]
    trigger = _stored(raised.value.trigger)
    return {
        "operator": {"classpath": classpath, "kwargs": {**kwargs, "task_id": name, "deferrable": True}},
        "run_id": "second",
        "trigger": trigger,
        "next_method": raised.value.method_name,
        "next_kwargs": raised.value.kwargs or {},
        "queries": dict.fromkeys(trigger["kwargs"].get("query_ids", ()), made.snowflake.statements[-1]),
    }


def _watch(made, keys):
    """Run a TableChangeTrigger until it has stored its cursor."""
    trigger, known = TableChangeTrigger(entity=EVENTS, poll_interval=0.05, **keys), len(made.variables)

    async def until_stored():
        task = asyncio.ensure_future(anext(trigger.run()))
        while len(made.variables) == known:
            await asyncio.sleep(0.01)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(asyncio.wait_for(until_stored(), 60))
    return _stored(trigger)


def main(release):
    assert Path(airflow_dq_provider.__file__).is_relative_to(Path.cwd()), "The release's code was not imported."
    write_json(release / "surface.json", public_surface())
    with serving() as postgres:
        for store in STORES:
            history(release, store, postgres)
    learned(release)
    deferred(release)
    for style in ("native", "datahub"):
        dmfs(release, style)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
