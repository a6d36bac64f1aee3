"""Learned conditions in the files, judged by check and by DMFs."""

import random
from datetime import datetime, timedelta, timezone

import pytest
from airflow.providers.common.compat.sdk import AirflowSensorTimeout

from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.files import fresh, metric, query, rows, volume
from tests.support.tasks import context

LEARNED = {"type": "learned"}
MONDAY = datetime(2024, 1, 1, 6, tzinfo=timezone.utc)
ROW_COUNT = "DATA METRIC FUNCTION snowflake.core.row_count ON ()"
DAILY = {"type": "interval", "interval": "1 day"}


def load(account, count):
    account.execute(f"INSERT OVERWRITE INTO shop.core.orders (id) SELECT 1 FROM TABLE(GENERATOR(ROWCOUNT => {count}))")


def measure_for(account, days, usual=lambda day: 1000):
    """A run on each of the days up to yesterday."""
    noise, today = random.Random(0), datetime.now(timezone.utc)
    for back in range(days, 0, -1):
        load(account, usual(today - timedelta(days=back)) + noise.randrange(20))
        account.snowflake.run_dmfs(at=today - timedelta(days=back))


def test_check_learns_then_judges_and_gives_the_bounds(shop, files, dq):
    files.write(
        volume(condition=LEARNED, id="volume", skip_dates=["2024-01-17"]),
        metric("max", "id", condition=LEARNED),
        query("SELECT COUNT(*) FROM orders", condition=LEARNED, change_type="absolute"),
    )

    def on(day, count, *flags):
        load(shop, count)
        return dq("check", "--now", (MONDAY + timedelta(days=day)).isoformat(), *flags).results

    statuses = [on(day, 1000 + day * 7 % 20)["volume"]["status"] for day in range(16)]
    assert statuses == ["learning"] * 14 + ["pass"] * 2
    assert "skipped date" in on(16, 0)["volume"]["message"]
    on(17, 1005)
    shop.execute("UPDATE shop.core.orders SET id = 50")
    assert dq("check", "--now", "2024-01-19T06:00", "--select", "max", "--show-rows", "1").verdicts == {
        "max": ("fail", 50)
    }
    half = on(19, 500, "--datahub")
    assert (half["volume"]["status"], half["query"]["status"], half["query"]["value"]) == ("fail", "fail", -505)
    assert 900 < half["volume"]["lower"] < 1000 < half["volume"]["upper"] < 1100
    assert shop.events("volume")[-1]["result"]["nativeResults"]["lower bound"] == str(half["volume"]["lower"])
    assert shop.datahub.aspect("urn:li:assertion:volume", "assertionInfo")["type"] == "CUSTOM"
    assert on(20, 500, "--partition", "id = 1")["volume"]["status"] == "learning"


def test_a_dmfs_rows_are_each_judged_by_those_before_and_a_gates_query_borrows_them(shop, files, dq):
    files.write(volume(condition=LEARNED, id="volume", schedule=DAILY))
    dq.apply()
    measure_for(shop, 30)
    assert dq("results", "--datahub", status=0).json["recorded"] == 30
    assert [event["result"]["type"] for event in shop.events("volume")] == ["INIT"] * 14 + ["SUCCESS"] * 16
    load(shop, 2000)
    assert dq("check", status=1).verdicts == {"volume": ("fail", 2000)}
    shop.measure()
    assert dq("results", status=1).verdicts == {"volume": ("fail", 2000)}


@pytest.mark.parametrize(("theirs", "status"), [("", "fail"), ("FILTER (id = 1)", "learning")])
@pytest.mark.parametrize("schedule", [DAILY, {"type": "manual"}], ids=["dmf", "check"])
def test_what_snowflake_already_holds_seeds_it_unless_it_was_filtered(shop, files, dq, theirs, status, schedule):
    shop.execute("ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = '1440 MINUTE'")
    shop.execute(f"ALTER TABLE shop.core.orders ADD {ROW_COUNT} {theirs}")
    measure_for(shop, 15)
    files.write(volume(condition=LEARNED, id="volume", schedule=schedule))
    dq.apply()
    dq("results")
    load(shop, 10)
    shop.measure()
    assert dq("results" if schedule is DAILY else "check", "--datahub").verdicts == {"volume": (status, 10)}
    assert len(shop.events("volume")) <= 2


def test_a_dmf_of_the_whole_table_seeds_no_window_period_or_group(shop, files, dq):
    shop.execute("ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = '1440 MINUTE'")
    shop.execute(f"ALTER TABLE shop.core.orders ADD {ROW_COUNT}")
    measure_for(shop, 15)
    parts = {"window": {"field": "day", "last": "1 day"}, "group_by": ["id"], "per": {"field": "day", "period": "day"}}
    kinds = (volume(), metric("sum", "id"))
    files.write(
        *(
            one | {key: parts[key], "condition": LEARNED, "name": f"{one['name']} {key}"}
            for key in parts
            for one in kinds
        )
    )
    assert not dq("results").said()
    assert dq("check", "--select", "volume window").results["volume window"]["status"] == "learning"


def test_a_level_that_is_accepted_is_normal_for_the_dmfs_next_rows(shop, files, dq):
    files.write(volume(condition=LEARNED, schedule=DAILY))
    dq.apply()
    measure_for(shop, 20)
    load(shop, 2000)
    shop.measure()
    dq("results", status=1)
    dq("accept", "--select", "volume", status=0)
    for count, status in ((2005, "pass"), (1000, "fail")):
        load(shop, count)
        shop.measure()
        assert dq("results").verdicts == {"volume": (status, count)}


class TestFreshness:
    @pytest.fixture
    def loaded(self, shop):
        shop.execute("CREATE TABLE shop.core.feed (at TIMESTAMP_LTZ)")
        return lambda at: shop.execute(f"INSERT INTO shop.core.feed VALUES ('{at.isoformat()}')")

    def write(self, files, **keys):
        files.write(fresh(entity="shop.core.feed", last_modified_field="at", lookback_interval="learned", **keys))

    @pytest.mark.slow
    def test_a_weekday_table_is_quiet_on_sunday_and_missed_on_monday(self, files, dq, loaded):
        self.write(files)
        statuses = []
        for day in (MONDAY + timedelta(days=n) for n in range(22)):
            if day.weekday() < 5 and day < MONDAY + timedelta(days=21):
                loaded(day)
            result = dq("check", "--now", (day + timedelta(hours=4)).isoformat()).results["fresh"]
            statuses.append(result["status"])
        assert (statuses[0], statuses[14:]) == ("learning", ["pass"] * 7 + ["fail"])
        assert result["upper"] < result["value"] == 76 * 3600
        assert "Monday" in result["message"]
        with pytest.raises(AirflowSensorTimeout, match="learned from"):
            FreshnessSensor(task_id="new_reader", path=files.folder, timeout=0).execute(context())

    def test_changes_are_remembered_for_longer_than_the_looks(self, files, dq, loaded, monkeypatch):
        monkeypatch.setattr("airflow_dq_provider.outcomes.baselines._FIRST_READ", 2)
        self.write(files)
        for month in range(1, 9):
            loaded(MONDAY.replace(month=month))
            dq("check", "--now", MONDAY.replace(month=month, day=2).isoformat(), status=0)
        statuses = [dq("check", "--now", day).verdicts["fresh"][0] for day in ("2024-08-30", "2024-09-20")]
        assert statuses == ["pass", "fail"]

    def test_snowflakes_own_freshness_results_seed_it(self, shop, files, dq, loaded):
        shop.execute("ALTER TABLE shop.core.feed ADD DATA METRIC FUNCTION snowflake.core.freshness ON (at)")
        today = datetime.now(timezone.utc)
        for back in range(14, 2, -1):
            loaded(today - timedelta(days=back, hours=1))
            shop.snowflake.run_dmfs(at=today - timedelta(days=back))
        self.write(files)
        assert dq("check", "--no-record").verdicts["fresh"][0] == "learning"
        dq("results")
        assert dq("check").verdicts["fresh"][0] == "fail"


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (rows(condition=LEARNED), "metric: null_percentage"),
        (volume(condition={**LEARNED, "sensitivity": "hihg"}), "Did you mean 'high'?"),
        (volume(skip_dates=["2024-12-25"]), "condition: {type: learned}"),
        (fresh(sensitivity="low"), "lookback_interval: learned"),
        (fresh(lookback_interval="learned", high_watermark_field="id"), "since_last_check"),
    ],
)
def test_what_cannot_be_learned_is_refused(files, dq, entry, advice):
    files.write(entry)
    assert advice in dq("validate", status=2).said()


def test_default_holidays_reach_only_the_entries_that_can_use_them(files, dq):
    files.settings(defaults={"skip_dates": ["2024-12-25"], "sensitivity": "low"})
    files.write(volume(), volume(name="learned", condition=LEARNED), fresh(), fresh(name="cron", cron="0 8 * * *"))
    dq("validate", status=0)


def test_it_needs_a_memory_and_is_no_dmf_in_the_datahub_style(shop, files, dq):
    files.write(volume(condition=LEARNED))
    assert dq("plan", "--style", "datahub", status=0).json["changes"] == []
    files.settings(dmf_schema=None)
    assert "needs a history" in dq("check", status=2).said()
