"""``baseline: last_pass``, and the command that accepts a failed value."""

import random
import shlex
from datetime import datetime, timedelta, timezone

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

import airflow_dq_provider as api
from airflow_dq_provider.operators import CheckAssertionsOperator
from tests.checks.test_groups import LEARNED, NO_BIG_DROP, PER_DAY, TODAY, Shop, by_region, groups
from tests.support.command import Command, invoke
from tests.support.files import condition
from tests.support.publications import Mart
from tests.support.tasks import context

LAST_PASS = {**NO_BIG_DROP, "baseline": "last_pass"}
USUAL = random.Random(1).choices(range(980, 1020), k=40)
WARNS = {**LAST_PASS, "warn": {"condition": condition("greater_than", -10)}}


class Store(Shop):
    def statuses(self, entry, *counts, flags=()):
        """Load each number of rows in turn, and check it."""
        return [self.load({"EU": count}) or self.check(entry, *flags)["status"] for count in counts]

    def accept(self, *flags, status=0, **options):
        return Command(self.folder)("accept", "--select", "0", *flags, status=status, **options)

    def refusal(self, *flags):
        return self.accept(*flags, status=2).said()

    def task(self, run_id, rows, **arguments):
        self.load({"EU": rows})
        try:
            CheckAssertionsOperator(task_id="task", path=self.folder, **arguments).execute(context(run_id))
        except AirflowFailException:
            return "failed"
        return "success"


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def normals(ran):
    return [(one["group"], one["previous"], one["value"]) for one in ran.json["accepted"]]


def test_after_a_loss_the_check_stays_red_until_the_data_is_mended(store):
    assert store.statuses(LAST_PASS, 100, 35, 35, 36, 99) == ["learning", "fail", "fail", "fail", "pass"]


def test_a_warning_is_no_baseline_so_a_slow_slide_comes_to_block(store):
    store.statuses(WARNS, 100, 88)
    store.load({"EU": 77})
    result = store.check(WARNS)
    assert (result["status"], result["severity"], result["value"]) == ("fail", "error", -23)


def test_accepting_makes_the_failed_value_the_normal_and_says_so(store):
    store.statuses(LAST_PASS, 100, 35)
    said = store.accept("--by", "ann", "--reason", "old orders were purged", output="text").out
    assert "'0': the normal was 100, and is now 35 (measured at 2024-03-12 06:02:00 UTC by cli)" in said
    assert "accepted already" in store.refusal()
    assert store.statuses(LAST_PASS, 34, 10) == ["pass", "fail"]


def test_a_failure_gives_a_command_that_accepts_no_later_value(store):
    store.statuses(LAST_PASS, 100)
    store.load({"EU": 35})
    seen = store.check(LAST_PASS)
    assert "airflow-dq accept" in seen["message"]
    store.statuses(LAST_PASS, 1)
    _, command, _, *flags = shlex.split(seen["accept_command"])
    assert normals(Command(store.folder)(command, *flags, status=0)) == [(None, 100, 35)]
    assert store.statuses(LAST_PASS, 1, 35) == ["fail", "pass"]


def test_a_load_after_the_failure_is_not_what_is_accepted(store):
    store.statuses(LAST_PASS, 100, 35)
    store.load({"EU": 1})
    assert [one["value"] for one in api.accept(store.folder, select="0")] == [35]
    assert store.check(LAST_PASS)["status"] == "fail"


@pytest.mark.parametrize(
    ("entry", "counts", "words"),
    [
        (LAST_PASS, (100, 99), "is 'pass'"),
        (LAST_PASS, (100,), "is 'learning'"),
        (NO_BIG_DROP, (100, 35), "Add 'baseline: last_pass'"),
        ({"type": "volume", "condition": condition("equal_to", 1)}, (35,), "Change its bound"),
    ],
)
def test_it_says_why_there_is_nothing_to_accept(store, entry, counts, words):
    store.statuses(entry, *counts)
    assert words in store.refusal()


def test_it_needs_a_selection_and_accepts_no_error(store):
    store.statuses(LAST_PASS, 100, 35)
    assert "--select" in Command(store.folder)("accept", status=2).said()
    with pytest.raises(api.InvalidInputError, match="select"):
        api.accept(store.folder)
    (store.folder / "shop.duckdb").unlink()
    store.load({"EU": 1}, table="others")
    assert store.check(LAST_PASS)["status"] == "error"
    assert "is an error" in store.refusal()


def test_an_edited_filter_leaves_nothing_to_accept(store):
    store.statuses(LAST_PASS, 100, 35)
    store.check({**LAST_PASS, "filters": "amount > 0"}, "--no-record")
    assert "no result is recorded" in store.refusal()


def test_a_tasks_failure_is_accepted_at_a_terminal_for_every_reader(store):
    store.statuses(LAST_PASS, 100)
    assert [store.task("a", 100), store.task("b", 35), store.task("b", 35)] == ["success", "failed", "failed"]
    assert [one["reader"] for one in store.accept().json["accepted"]] == ["task:dag/task"]
    assert [store.task("b", 35), store.task("c", 35)] == ["success", "success"]
    assert Command(store.folder)("check").verdicts == {"0": ("pass", 0)}


def test_a_task_with_an_earlier_evaluation_time_passes_when_it_is_cleared(store):
    store.statuses(LAST_PASS, 100, 35)
    assert [store.task("a", 100, now="2024-03-11"), store.task("b", 35, now="2024-03-12")] == ["success", "failed"]
    store.accept()
    assert store.task("b", 35, now="2024-03-12") == "success"


def test_a_failure_that_another_reader_has_seen_mended_is_not_accepted(store):
    store.statuses(LAST_PASS, 100)
    assert [store.task("a", 100), store.task("b", 35)] == ["success", "failed"]
    store.load({"EU": 100})
    Command(store.folder)("check", status=0)
    assert "was mended" in store.refusal()


def test_only_the_failing_groups_are_accepted(store):
    entry = by_region(LAST_PASS)
    for counts in ({"EU": 100, None: 100, "US": 100}, {"EU": 35, None: 50, "US": 95}):
        store.load(counts)
        store.check(entry)
    assert groups(store.check(entry)) == {"EU": -65, None: -50}
    assert sorted(normals(store.accept()), key=str) == [(["EU"], 100, 35), ([None], 100, 50)]
    store.load({"EU": 35, None: 50, "US": 19})
    assert groups(store.check(entry)) == {"US": -80}


def test_a_partition_is_accepted_by_its_name(store):
    flags = ("--partition", "region = 'EU'")
    assert store.statuses(LAST_PASS, 100, 35, 35, flags=flags) == ["learning", "fail", "fail"]
    assert "with --partition: region = 'EU'" in store.refusal()
    store.accept(*flags)
    assert store.check(LAST_PASS, *flags)["status"] == "pass"


@pytest.mark.parametrize("entry", [LAST_PASS, by_region(LAST_PASS), LEARNED, {**LAST_PASS, **LEARNED}])
def test_an_accepted_period_passes_and_so_does_the_next(store, entry):
    entry = {**entry, **PER_DAY}
    store.load({("EU", ago): 350 if ago < 2 else USUAL[ago] for ago in range(40)})
    tomorrow = ("--now", f"{TODAY + timedelta(1)}T06:00:00Z")
    assert [store.check(entry, *tomorrow, "--no-record")["status"], store.check(entry)["status"]] == ["fail", "fail"]
    assert [one["value"] for one in store.accept().json["accepted"]] == [350]
    assert [store.check(entry)["status"], store.check(entry, *tomorrow)["status"]] == ["pass", "pass"]


def test_periods_that_only_warn_add_up(store):
    store.load({("EU", 4): 100, ("EU", 5): 100, ("EU", 3): 100, ("EU", 2): 88, ("EU", 1): 77})
    assert store.check({**WARNS, **PER_DAY})["value"] == -23


@pytest.mark.parametrize("entry", [LEARNED, {**LAST_PASS, **LEARNED}])
def test_learned_bounds_move_to_the_accepted_level(store, entry):
    start = datetime(2024, 1, 1, tzinfo=timezone.utc)

    def status(day, rows):
        store.load({"EU": rows})
        return store.check(entry, "--now", (start + timedelta(day)).isoformat())["status"]

    assert [status(day, USUAL[day]) for day in range(16)][-1] == "pass"
    assert [status(16, 350), status(17, 350)] == ["fail", "fail"]
    store.accept()
    assert [status(18, 350), status(19, 1000)] == ["pass", "fail"]


@pytest.mark.parametrize("entry", [LAST_PASS, by_region(LAST_PASS)])
def test_pruning_keeps_the_last_pass_the_failure_and_what_was_accepted(store, entry):
    def prune():
        return invoke("history", "prune", store.folder, "--keep", "1 day", "--format", "json").json["deleted"]

    store.statuses(entry, 100, 100, 100, 100, 35, 35, 35, 35)
    assert prune()
    assert store.statuses(entry, 35) == ["fail"]
    prune()
    assert [one[1:] for one in normals(store.accept())] == [(100, 35)]
    prune()
    assert store.statuses(entry, 35) == ["pass"]


@pytest.mark.parametrize("keys", [{}, {"group_by": ["status"], "expected_groups": ["open"]}])
def test_a_publication_goes_through_once_its_value_is_accepted(shop, files, dq, keys):
    mart = Mart(shop, files)
    mart.define(sql="select id, 'open' as status from shop.core.orders")
    mart.checked_by({**LAST_PASS, "name": "rows", **keys})
    mart.run()
    mart.execute("DELETE FROM shop.core.orders WHERE id > 1")
    mart.run(status=1)
    mart.run(status=1)
    assert [one[1:] for one in normals(dq("accept", "--select", "rows", status=0))] == [(4, 1)]
    mart.run()
    assert mart.ids() == [1]


@pytest.mark.parametrize("by_dmf", [True, False])
def test_a_dmfs_failure_is_accepted_and_so_is_that_of_a_query_in_its_place(shop, files, dq, by_dmf):
    files.write({**LAST_PASS, "name": "rows"})
    dq.apply()

    def status():
        if by_dmf:
            shop.measure()
        return dq("results", *(() if by_dmf else ("--wait", "--timeout", "0"))).results["rows"]["status"]

    assert status() == "learning"
    shop.execute("DELETE FROM shop.core.orders WHERE id > 1")
    assert [status(), status()] == ["fail", "fail"]
    assert normals(dq("accept", "--select", "rows", status=0)) == [(None, 4, 1)]
    assert status() == "pass"
