"""What on-call reads of groups, and what groups and periods remember. The engines are in tests/adapters."""

import json
from datetime import date, timedelta

import duckdb
import pytest

from airflow_dq_provider.checks.groups import statement
from tests.support.command import Command
from tests.support.files import condition

TODAY = date(2024, 3, 12)
PER_DAY = {"per": {"field": "dt", "period": "day"}}
SUM = {"type": "field", "field": "amount", "metric": "sum"}
LEARNED = {"type": "volume", "condition": {"type": "learned"}}
NO_BIG_DROP = {"type": "volume", "change_type": "percentage", "condition": condition("greater_than", -20)}


class Shop:
    def __init__(self, folder):
        self.folder, self.runs = folder, 0
        self.settings = {"project": "shop", "platform": "duckdb", "history": str(folder / "history.db")}
        self.settings["connections"] = {"duckdb": f"duckdb:///{folder / 'shop.duckdb'}"}

    def load(self, counts, table="orders", file="shop"):
        """``counts`` has the number of rows of each region, or of each pair of a region and some days ago."""
        keys = (key if isinstance(key, tuple) else (key, 1) for key in counts)
        rows = [(region, TODAY - timedelta(ago), n) for (region, ago), n in zip(keys, counts.values(), strict=True)]
        with duckdb.connect(self.folder / f"{file}.duckdb") as database:
            database.execute(
                f"CREATE OR REPLACE TABLE {table} AS SELECT region, dt, UNNEST(RANGE(n)) AS amount FROM "
                "(SELECT UNNEST($1::TEXT[]) AS region, UNNEST($2::DATE[]) AS dt, UNNEST($3::INT[]) AS n)",
                list(map(list, zip(*rows, strict=True))),
            )

    def run(self, *entries, flags=()):
        self.runs += 1
        assertions = [{"entity": "shop.main.orders", "name": str(at), **one} for at, one in enumerate(entries)]
        (self.folder / "dq.yml").write_text(json.dumps(self.settings))
        (self.folder / "checks.yml").write_text(json.dumps({"version": 1, "assertions": assertions}))
        return Command(self.folder)("check", "--now", f"{TODAY}T06:{self.runs:02}:00Z", *flags)

    def check(self, entry, *flags):
        ran = self.run(entry, flags=flags)
        assert ran.results, ran.out
        return ran.results["0"]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def by_region(entry, **keys):
    return {**entry, "group_by": ["region"], **keys}


def at_least(rows, **keys):
    return by_region({"type": "volume", "condition": condition("greater_than_or_equal_to", rows)}, **keys)


def groups(result):
    return {one["key"][0]: one["value"] for one in result["groups"]}


def test_the_message_names_the_worst_groups_and_the_rows_are_theirs(shop):
    shop.load({"EU": 90, "it's": 1, None: 2, "a": 3, "b": 4, "c": 5, "d": 6})
    result = shop.check(at_least(10), "--show-rows", "100")
    assert result["message"] == (
        '6 of 7 groups by region fail; "it\'s": row_count: 1 (expected >= 10); '
        "also NULL (2), 'a' (3), 'b' (4), 'c' (5) and 1 more"
    )
    assert result["groups"][1] == {"key": [None], "status": "fail", "value": 2}
    assert "rows" not in result  # The rows of a group that is too small are not at fault.
    outside = by_region({"type": "volume", "condition": condition("not_in", [1, 2, 3])})
    assert {row["region"] for row in shop.check(outside, "--show-rows", "100")["rows"]} == {"it's", None, "a"}


def test_a_group_that_only_breaks_the_warning_bound_blocks_nothing(shop):
    warn = {"condition": condition("greater_than_or_equal_to", 10)}
    shop.load({"EU": 90, "US": 7, "APAC": 4})
    blocked, warned = shop.run(at_least(5, warn=warn)), shop.run(at_least(3, warn=warn))
    assert (blocked.status, groups(blocked.results["0"])) == (1, {"APAC": 4})
    assert (warned.status, warned.results["0"]["severity"], warned.results["0"]["value"]) == (0, "warn", 2)


def test_a_small_group_is_left_out_but_an_absent_expected_one_is_not(shop):
    shop.load({"EU": 90, "US": 2})
    assert groups(shop.check(at_least(10, min_group_rows=5, expected_groups=["US", "APAC"]))) == {"APAC": 0}
    assert shop.check(at_least(10, min_group_rows=100))["status"] == "no_data"


def test_assertions_with_the_same_groups_share_a_statement(shop, monkeypatch):
    shop.load({"EU": 9, "US": 2})
    made, make = [], statement.GroupStatement.__init__
    monkeypatch.setattr(statement.GroupStatement, "__init__", lambda self, own: made.append(own) or make(self, own))
    row = by_region({"type": "row", "expression": "amount < 5", "filters": "amount > 0"})
    ran = shop.run(at_least(5), row, by_region(NO_BIG_DROP))
    assert list(ran.verdicts.values()) == [("fail", 1), ("fail", 1), ("learning", None)]
    assert list(map(len, made)) == [3]


def test_each_group_has_a_series_of_its_own(shop):
    shop.load({"EU": 100, "1": 10, None: 50})
    assert shop.check(by_region(NO_BIG_DROP))["status"] == "learning"
    shop.load({"EU": 110, "1": 10, None: 20, "new": 1})
    ran = shop.run(by_region(NO_BIG_DROP))
    assert (groups(ran.results["0"]), ran.json["recorded"]) == ({None: -60}, 1)


@pytest.mark.parametrize("measured", [{}, SUM], ids=["count", "sum"])
def test_a_failing_group_is_not_mended_by_losing_the_rest_of_its_rows(shop, measured):
    entry = by_region(NO_BIG_DROP | measured, baseline="last_pass")
    for counts in ({"EU": 100, None: 100}, {"EU": 100, None: 35}, {"EU": 100}):
        shop.load(counts)
        shop.check(entry)
    assert groups(shop.check(entry)) == {None: -100}
    Command(shop.folder)("accept", "--select", "0", status=0)
    assert shop.check(entry)["status"] == "pass"


def test_a_group_that_the_previous_run_judged_does_not_go_in_silence(shop):
    entry = by_region(NO_BIG_DROP, min_group_rows=50)
    shop.load({"EU": 100, "US": 100, "APAC": 100})
    shop.check(entry)
    shop.load({"EU": 100, "US": 35})
    (problem,) = shop.run(entry).json["problems"]
    assert "had fewer than 50 rows this time, and so got no verdict: 'APAC', 'US'." in problem["message"]
    assert shop.run(entry).json["problems"] == []


def test_a_watermark_must_rise_in_each_group(shop):
    entry = by_region({"type": "freshness", "high_watermark_field": "amount", "since_last_check": True})
    shop.load({"EU": 5, "US": 9})
    assert shop.check(entry)["status"] == "learning"
    shop.load({"EU": 6, "US": 9})
    assert groups(shop.check(entry)) == {"US": None}


def test_too_many_groups_to_remember_are_an_error_for_that_assertion_alone(shop, monkeypatch):
    monkeypatch.setattr(statement, "MOST_GROUPS", 2)
    shop.load({"EU": 9, "US": 2, "APAC": 1})
    ran = shop.run(at_least(5), by_region(NO_BIG_DROP))
    assert list(ran.verdicts.values()) == [("fail", 2), ("error", None)]
    assert "more than 2 groups" in ran.results["1"]["message"]


def test_groups_are_matched_across_connections(shop):
    shop.load({"EU": 9, "US": 2, None: 3})
    shop.load({"EU": 9, "APAC": 1, None: 4}, file="copy")
    against = {"entity": "copy.main.orders", "conn": f"duckdb:///{shop.folder / 'copy.duckdb'}"}
    result = shop.check(by_region({"type": "comparison", "metric": "row_count", "against": against}))
    assert groups(result) == {"US": 2, "APAC": -1, None: -1}
    assert "2 here and 0 there" in result["message"]


def test_a_comparison_of_dates_shows_them_as_dates(shop):
    shop.load({("EU", 1): 1})
    shop.load({("EU", 2): 1}, table="copies")
    entry = {"type": "comparison", "metric": "max", "field": "dt", "against": {"entity": "shop.main.copies"}}
    for result in shop.run(entry, by_region(entry)).results.values():
        assert result["message"].endswith("86400 (expected = 0); 2024-03-11 here and 2024-03-10 there")


def test_groups_of_types_that_never_match_are_an_error(shop):
    shop.load({"1": 1})
    with duckdb.connect(shop.folder / "shop.duckdb") as database:
        database.execute("CREATE TABLE copies AS SELECT 1 AS region")
    result = shop.check(
        by_region({"type": "comparison", "metric": "row_count", "against": {"entity": "shop.main.copies"}})
    )
    assert (result["status"], "groups cannot be matched" in result["message"]) == ("error", True)


def weeks(yesterday, region="EU", days=70):
    """Weekdays have about 100 rows, and weekends 40. Yesterday was a Monday."""
    usual = {ago: (40 if (TODAY - timedelta(ago)).weekday() > 4 else 100) + ago % 5 for ago in range(2, days)}
    return {(region, ago): rows for ago, rows in (usual | {1: yesterday, 0: 3}).items()}


@pytest.mark.parametrize(("yesterday", "status"), [(101, "pass"), (40, "fail"), (0, "fail"), (300, "fail")])
def test_a_day_is_judged_by_the_days_before_it_on_the_first_run_and_without_history(shop, yesterday, status):
    shop.load(weeks(yesterday))
    del shop.settings["history"]
    result = shop.check(LEARNED | PER_DAY)
    assert (result["status"], result["value"]) == (status, yesterday)
    assert result["message"].startswith("on 2024-03-11 (UTC), row_count: ")


def test_a_group_that_sent_nothing_yesterday_fails(shop):
    shop.load(weeks(101) | weeks(0, "US") | weeks(100, "new", days=4))
    assert groups(shop.check(by_region(LEARNED | PER_DAY))) == {"US": 0}


def test_a_table_that_has_been_empty_for_as_long_as_is_read_is_not_learning(shop):
    shop.load({("EU", 3000): 5})
    assert shop.check(LEARNED | PER_DAY)["status"] == "no_data"


@pytest.mark.parametrize(("baseline", "status"), [("previous", "pass"), ("last_pass", "fail")])
def test_a_loss_in_an_earlier_period_lasts_with_last_pass(shop, baseline, status):
    shop.load({("EU", ago): rows for ago, rows in enumerate([35, 36, 35, 100, 101, 99, 7], 1)})
    assert shop.check(NO_BIG_DROP | PER_DAY | {"baseline": baseline})["status"] == status


def test_a_time_that_cannot_be_read_is_an_error(shop):
    shop.load({"2024-03-11": 3, "2024-03-10": 3, "soon": 1})
    result = shop.check(NO_BIG_DROP | {"per": {"field": "region", "period": "day", "read_as": "date"}})
    assert (result["status"], "cannot be read" in result["message"]) == ("error", True)


def test_a_partition_of_the_judged_day_leaves_the_earlier_days_to_compare_with(shop):
    shop.load(weeks(40))
    shop.load(weeks(100), table="copies")
    as_many = {"type": "comparison", "metric": "row_count", "against": {"entity": "shop.main.copies"}}
    entries = (LEARNED, NO_BIG_DROP | {"condition": condition("greater_than", 0)}, LEARNED | as_many)
    ran = shop.run(*(entry | PER_DAY for entry in entries), flags=("--partition", "dt = '2024-03-11'"))
    assert [status for status, _ in ran.verdicts.values()] == ["fail"] * 3
    assert "from 42 to 40" in ran.results["1"]["message"]


def test_a_partition_of_a_region_narrows_the_earlier_days_too(shop):
    shop.load(weeks(101) | weeks(0, "US"))
    assert shop.check(LEARNED | PER_DAY, "--partition", "region = 'EU'")["status"] == "pass"


def test_a_partition_that_hides_the_earlier_days_is_never_silent(shop):
    shop.load(weeks(40) | {("new", 1): 5})
    mixed = shop.check(LEARNED | PER_DAY, "--partition", "dt = '2024-03-11' AND region = 'EU'")
    assert (mixed["status"], "hides the earlier periods" in mixed["message"]) == ("error", True)
    (problem,) = shop.run(LEARNED | PER_DAY, flags=("--partition", "region = 'new'")).json["problems"]
    assert "filters out the rows of the earlier periods" in problem["message"]


def stopped(days, region="EU"):
    return {(region, ago + days): 100 + ago % 5 for ago in range(1, 60)}


def test_a_table_that_stopped_weeks_ago_blocks_until_that_is_accepted(shop):
    shop.load(stopped(30))
    result = shop.check(LEARNED | PER_DAY)
    assert (result["status"], "none of the last 30 periods has a row" in result["message"]) == ("no_data", True)
    Command(shop.folder)("accept", "--select", "0", status=0)
    assert shop.check(LEARNED | PER_DAY)["status"] == "pass"


def test_only_an_expected_group_has_to_go_on_for_ever(shop):
    shop.load(weeks(101) | stopped(30, "US") | stopped(30, "closed"))
    assert groups(shop.check(by_region(LEARNED | PER_DAY, expected_groups=["US"]))) == {"US": 0}


def test_a_pause_like_the_earlier_ones_is_no_stall(shop):
    shop.load({("EU", ago): 100 for ago in range(20, 300, 45)})
    assert shop.check(LEARNED | PER_DAY)["status"] == "pass"


def test_a_table_that_stopped_weeks_ago_blocks_though_none_of_its_groups_is_expected(shop):
    pauses = {("EU", ago) for ago in range(35, 54)} | {("US", ago) for ago in range(60, 79)}
    shop.load({key: rows for key, rows in (stopped(30) | stopped(30, "US")).items() if key not in pauses})
    assert groups(shop.check(by_region(LEARNED | PER_DAY))) == {"EU": 0, "US": 0}
    Command(shop.folder)("accept", "--select", "0", status=0)
    assert shop.check(by_region(LEARNED | PER_DAY))["status"] == "pass"


@pytest.mark.parametrize("judged", [LEARNED, NO_BIG_DROP], ids=["learned", "change"])
def test_a_group_whose_sum_is_gone_since_the_day_before_does_not_go_in_silence(shop, judged):
    shop.load(weeks(101) | weeks(0, "US") | stopped(30, "closed"))
    (problem,) = shop.run(by_region(judged | SUM | PER_DAY)).json["problems"]
    assert "in the period before had no rows this time, and so got no verdict: 'US'." in problem["message"]


def test_a_loss_on_a_tables_third_day_lasts_with_last_pass(shop):
    shop.load({("EU", ago): rows for ago, rows in enumerate([7, 7, 20, 20], 1)})
    assert shop.check(NO_BIG_DROP | PER_DAY | {"baseline": "last_pass"})["value"] == -65


def test_a_level_that_is_accepted_in_one_days_partition_holds_for_the_next_day_and_for_nothing_else(shop):
    def status(day, partition):
        flags = ("--now", f"2024-03-{day + 1}T06:00:00Z", *(("--partition", partition) if partition else ()))
        return shop.check(NO_BIG_DROP | PER_DAY | {"baseline": "last_pass"}, *flags)["status"]

    shop.load({("EU", ago): rows for ago, rows in enumerate([7, 7, 20, 20, 20], 1)})
    assert status(10, "dt = '2024-03-10'") == "fail"
    Command(shop.folder)("accept", "--select", "0", "--partition", "dt = '2024-03-10'", status=0)
    assert [status(11, "dt = '2024-03-11'"), status(11, "region = 'EU'")] == ["pass", "fail"]
    assert status(11, None) == "fail"
