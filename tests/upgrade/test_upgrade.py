"""Today's code carries on from what a release left. Only public ways in are used, so internals are free to move."""

import asyncio
import json
from contextlib import aclosing, closing

import pytest

from tests.support.account import ddl
from tests.support.command import invoke
from tests.support.tasks import context
from tests.upgrade.installation import STORES, Variables, build
from tests.upgrade.surface import public_surface

pytestmark = pytest.mark.slow
LOAD = "INSERT INTO sales_eu.core.orders VALUES (5, 20, 'north'), (6, 30, 'south'), (7, 0, 'south')"
FRESHNESS = ("new ids", "new times", "new writes")
SOURCES = ("information_schema", "audit_log", "high_watermark", "last_modified_column")
PATIENCE = 60
# The assertions of the first release whose DMFs were wrong.
OVERFLOW_IN_THE_SANDBOX = ("mean of amount", "unique_percentage of id", "unique_percentage of note")
COULD_OVERFLOW = (
    *(f"{metric} of amount" for metric in ("min", "max", "median", "stddev", "sum")),
    "unique share of no rows",
    "minimum of nothing is not zero",
    "no data may be allowed",
    "deviation of one value",
)
COULD_PASS_NAN = "a name with a space"


def read(file):
    return json.loads(file.read_text("utf-8"))


def ids(*arguments):
    return {one["name"]: one["id"] for one in invoke("validate", *arguments, "--format", "json").json["assertions"]}


def verdicts(notes):
    return {name: tuple(verdict) for name, verdict in notes["verdicts"].items()}


def counts(ran):
    return ran.json["recorded"], ran.json["reported"]


def received(account, aspect):
    return [proposal for proposal in account.datahub.proposals if proposal.aspect_name == aspect]


def assert_contains(new, old, where):
    """Later releases may add members to a JSON object, at any depth."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key in old:
            assert_contains(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_contains(*pair, f"{where}[{index}]")
    else:
        assert new == old, where


def test_every_public_name_argument_and_flag_is_still_there(release):
    old, new = read(release / "surface.json"), public_surface()
    # An argument without a default may have gained one.
    offered = {*new["offers"], *(f"{line.partition('=')[0]})" for line in new["offers"] if "=" in line)}
    assert [line for line in old["offers"] if line not in offered] == []
    for name, required in old["requires"].items():
        assert set(new["requires"][name]) <= set(required), f"{name} has a new required argument"


@pytest.mark.parametrize("style", ["native", "datahub"])
def test_only_wrong_dmfs_change_and_results_read_the_same(release, restore, style, tmp_path):
    account, notes = restore(f"dmfs_{style}")
    assert ids("shop") == notes["ids"]
    changes = account.dq("plan shop --style", style).json["changes"]
    named = {name for change in changes for name in notes["ids"] if f"'{name}'" in change["reason"]}
    assert named == {*OVERFLOW_IN_THE_SANDBOX, *COULD_OVERFLOW, COULD_PASS_NAN}
    ran = account.dq("results shop --style", style, status=3)
    silent = dict.fromkeys(OVERFLOW_IN_THE_SANDBOX, ("no_data", None))
    assert ran.verdicts == verdicts(notes) | silent | {COULD_PASS_NAN: ("error", None)}
    assert "Run apply" in ran.results[COULD_PASS_NAN]["message"]
    assert ran.json["recorded"] == len(silent) + 1

    assert invoke("compile", "shop", "--style", style, "-o", tmp_path).status == 0
    new, old = (read(folder / "compile_report.json") for folder in (tmp_path, release / f"dmfs_{style}"))
    for dmf in (dmf for dmf in old["dmfs"] if dmf["name"] in named):
        del dmf["function"]
    # Later releases may warn of more.
    new["problems"] = [one for one in new["problems"] if one["level"] == "error" or one in old["problems"]]
    assert_contains(new, old, "compile_report.json")

    account.dq("apply shop --style", style)
    assert account.dq("plan shop --style", style).json["changes"] == []
    if style == "native":
        ran = account.dq("results shop", status=1)
        assert ran.verdicts == verdicts(notes)
        assert {name for name, one in ran.results.items() if "measured by query" in one["message"]} == named
        assert account.dq("results shop", status=1).json["recorded"] == 0
    account.measure()
    ran = account.dq("results shop --style", style, status=1)
    assert {name: ran.verdicts[name] for name in named} == {name: verdicts(notes)[name] for name in named}
    assert not any("by query" in ran.results[name]["message"] for name in named)


def test_a_replaced_dmf_leaves_no_gap_and_its_last_result_is_the_baseline(restore):
    account, notes = restore("history_sqlite", "sqlite")
    account.execute("INSERT INTO sales_eu.core.orders VALUES (5, 30, 'north')")
    account.measure()  # By the old DMF. Nothing reads this result until that DMF is gone.
    account.at("2026-01-06 09:00", tick=True)
    assert account.dq("apply sales --env eu").actions == ["create_function", "attach", "detach", "drop_function"]
    for _ in range(2):
        assert account.dq("results sales --env eu", status=1).verdicts["revenue growth"] == ("pass", 100)
    account.execute("INSERT INTO sales_eu.core.orders VALUES (6, 20, 'north')")
    account.at("2026-01-07 05:00", tick=True)
    account.measure()
    assert account.dq("results sales --env eu", status=1).verdicts["revenue growth"] == ("pass", 25)
    columns, *rows = account.history()
    entries = (dict(zip(columns, row, strict=True)) for row in rows)
    own = [e for e in entries if (e["ASSERTION_ID"], e["READER"]) == (notes["ids"]["revenue growth"], "dmf")]
    assert sorted(float(entry["BASELINE_TEXT"]) for entry in own) == [10.25, 40, 80, 80, 100]


@pytest.mark.parametrize("store", STORES)
def test_dmf_results_are_recorded_once_and_keep_their_baselines_and_incident(restore, store):
    account, notes = restore(f"history_{store}", store)
    assert ids("sales", "--env", "eu") == notes["ids"]
    with account.watching() as sent:
        assert account.dq("apply sales --env eu --exclude", "revenue growth").json["changes"] == []
    assert [sql for sql in ddl(sent) if "DQ_HISTORY" not in sql] == []
    ran = account.dq("results sales --env eu --datahub", status=1)
    assert (ran.verdicts, counts(ran)) == (verdicts(notes), (0, 0))
    # Only a definition that the release sent with a deprecated member is sent again.
    aspects = {proposal.aspect_name for proposal in account.datahub.proposals}
    assert aspects <= {"assertionInfo", "status", "dataPlatformInstance"}

    account.execute(LOAD)
    account.at("2026-01-07 05:00", tick=True)
    account.measure()
    ran = account.dq("results sales --env eu --datahub", status=1)
    assert ran.verdicts == {"growth": ("pass", 4), "revenue growth": ("pass", 150), "amounts are present": ("fail", 1)}
    assert counts(ran) == (3, 3)
    assert len(received(account, "assertionRunEvent")) == 3
    assert [incident["status"]["state"] for incident in account.incidents()] == ["ACTIVE"]

    account.execute("DELETE FROM sales_eu.core.orders WHERE amount IS NULL")
    account.dq("check sales --env eu --datahub --select", "amounts are present")
    assert [incident["status"]["state"] for incident in account.incidents()] == ["RESOLVED"]

    account.dq("destroy sales --env eu --datahub")
    assert (account.functions(), account.associations("sales_eu.core.orders")) == ([], {})
    retired = {one.urn for one in received(account, "status") if one.aspect["removed"]}
    assert retired == {f"urn:li:assertion:{id_}" for id_ in notes["ids"].values()}


@pytest.mark.parametrize("store", STORES)
def test_check_keeps_its_baselines_and_sends_what_datahub_lacked(restore, store):
    account, _ = restore(f"history_{store}", store)
    account.execute(LOAD)
    ran = account.dq("check sales --env eu --datahub", status=1)
    assert (ran.verdicts["growth"], ran.verdicts["revenue growth"]) == (("pass", 3), ("pass", 100))
    assert [ran.results[name]["status"] for name in FRESHNESS] == ["fail"] * 3
    assert counts(ran) == (6, 7)  # The seventh is the partition's result, which the release had not sent.
    assert len(received(account, "assertionRunEvent")) == 7
    assert len(account.incidents()) == 1
    ran = account.dq("check sales --env eu --select growth --partition", "region = 'north'")
    assert ran.verdicts == {"growth": ("pass", 1)}


@pytest.mark.parametrize("store", STORES)
def test_a_load_since_the_last_check_of_the_release_is_seen(restore, store):
    account, _ = restore(f"history_{store}", store)
    account.execute("INSERT INTO sales_eu.core.events VALUES (2, '2026-01-06 07:00')")
    ran = account.dq("check sales --env eu --select events")
    assert {name: result["status"] for name, result in ran.results.items()} == dict.fromkeys(FRESHNESS, "pass")


@pytest.mark.parametrize("store", STORES)
def test_publications_are_in_sync_and_refresh_without_a_flag(restore, store):
    account, notes = restore(f"history_{store}", store)

    def states():
        return [one["state"] for one in account.dq("publish status mart --env eu").json["publications"]]

    assert states() == ["in_sync"] * 2
    assert_contains(account.dq("publish history mart --env eu").json["history"], notes["publication_history"], "runs")
    account.execute(LOAD)
    assert states()[0] == "out_of_sync"
    assert account.dq("publish run mart --env eu").verdicts == {"growth of the mart": ("pass", 3)}
    assert account.execute("SELECT id FROM sales_eu.mart.large_amounts ORDER BY id") == [(3,), (6,)]
    assert states() == ["in_sync"] * 2


def test_learned_assertions_do_not_start_learning_again(restore):
    account, _ = restore("learned")
    before = account.history()
    assert account.dq("results learned --select", "usual volume").json["recorded"] == 0
    assert {row[2] for row in account.history() if row not in before} <= {"binding", "format"}
    # This replaces the DMF of the mean.
    assert account.dq("apply learned").actions == ["create_function", "attach", "detach", "drop_function"]
    account.execute("INSERT INTO web.core.visits SELECT 30.5 FROM TABLE(GENERATOR(ROWCOUNT => 900))")
    account.at("2026-01-16 05:00", tick=True)
    account.measure()
    expected = {"usual volume": ("fail", 1000), "usual duration": ("pass", 30.5)}
    ran = account.dq("results learned", status=1)
    assert (ran.verdicts, ran.json["recorded"]) == (expected, 2)
    assert account.dq("check learned", status=1).verdicts == expected


def arrive(account, awaited):
    """Run what the deferred tasks wait for, at the time that it ran for the release."""
    account.at(awaited["at"])
    account.execute(awaited["sql"])
    account.at("2026-01-06 05:01", tick=True)


async def next_event(trigger):
    async with aclosing(trigger.run()) as events:
        return (await asyncio.wait_for(anext(events), PATIENCE)).payload


def event_after_waiting(account, trigger, awaited):
    """Return the trigger's event, having shown that it does not fire before the awaited statements run."""

    async def wait():
        task, start = asyncio.create_task(next_event(trigger)), len(account.snowflake.statements)
        while not task.done() and len(account.snowflake.statements) < start + 8:
            await asyncio.sleep(0.01)
        assert not task.done(), f"It fired with nothing new: {task.result()}"
        arrive(account, awaited)
        return await task

    return asyncio.run(wait())


def resubmitted(account, task):
    """Return the stored task with the ids that its queries have in this sandbox."""
    text = json.dumps(task)
    with closing(account.connect()) as connection:
        for old, sql in task["queries"].items():
            text = text.replace(old, connection.cursor().execute_async(sql)["queryId"])
    return json.loads(text)


@pytest.mark.parametrize("fired", ["before the upgrade", "after the upgrade"])
@pytest.mark.parametrize("name", ["check", "poll", "sensor_of_files", "sensor_of_metadata", "sensor_without_history"])
def test_a_deferred_task_resumes(release, restore, name, fired):
    account, notes = restore("deferred")
    task = resubmitted(account, read(release / "deferred" / "tasks.json")[name])
    if fired == "before the upgrade":
        arrive(account, notes["awaited"])
        event = task["event"]
    elif task["queries"]:
        event = asyncio.run(next_event(build(**task["trigger"])))
    else:
        event = event_after_waiting(account, build(**task["trigger"]), notes["awaited"])
    # By now the load is older than a sensor's hour, unless that still counts from the task's first start.
    account.at("2026-01-06 08:00", tick=True)
    kwargs = {**task["next_kwargs"], "event": json.loads(json.dumps(event))}
    summary = build(**task["operator"]).resume_execution(task["next_method"], kwargs, context(task["run_id"], name))
    assert {status: count for status, count in summary["counts"].items() if count} == {"pass": 1}
    assert summary["recorded"] == {"poll": 2, "sensor_without_history": 0}.get(name, 1)  # The DMF has run on two days.


@pytest.mark.parametrize("source", SOURCES)
def test_a_table_change_trigger_fires_once_for_a_load_during_the_upgrade(release, restore, source):
    account, notes = restore("deferred")
    stored = read(release / "deferred" / "watchers.json")[source]
    # A trigger that had lost its cursor would take this load for the table's first state, and never fire.
    arrive(account, notes["awaited"])
    event = asyncio.run(next_event(build(**stored)))
    assert (event["table"], event["source_type"]) == ("shop.core.events", source)
    assert event["changed_at"].startswith("2026-01-06T05:0")
    assert account.variables.keys() == notes["variables"].keys()


@pytest.mark.parametrize("source", SOURCES)
def test_a_table_change_trigger_does_not_fire_for_the_upgrade_itself(release, restore, source):
    account, notes = restore("deferred")
    trigger = build(**read(release / "deferred" / "watchers.json")[source])
    trigger.asset_state_store = Variables(account.variables)
    assert event_after_waiting(account, trigger, notes["awaited"])["source_type"] == source
