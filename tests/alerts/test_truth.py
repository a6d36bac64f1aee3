"""No failure goes untold, and no recovery is told that has not happened."""

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.operators import PollDmfResultsOperator, PublishOperator
from airflow_dq_provider.plugin.settings import Source
from airflow_dq_provider.plugin.sources import find_source
from airflow_dq_provider.spec.settings import Options
from tests.alerts.test_mutes import mute
from tests.alerts.test_routes import titles
from tests.history.test_upgrade import OLD, write_format_1
from tests.support.files import ORDERS, condition, metric, rows, volume
from tests.support.publications import TARGET, WIDER, Mart
from tests.support.tasks import context

FAILURE, RECOVERY = ["1 new failure"], ["1 recovered"]
HALF_ARE_BAD = f"""
    INSERT INTO {ORDERS} SELECT n + 100, IFF(n % 2 = 0, -1, 1), IFF(n % 2 = 0, 'refund', 'open'), NULL
    FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 200)))
"""


def test_bad_data_is_told_once_even_if_it_follows_an_error(orders):
    heard = [orders.check(amount) for amount in ("text", -1, "text", -1, 1)]
    assert [titles(texts) for texts in heard] == [FAILURE, FAILURE, [], [], RECOVERY]
    assert "\nERROR" in heard[0][0]
    assert "\nFAILED" in heard[1][0]


def test_only_a_pass_after_the_latest_failure_is_a_recovery(orders):
    def check(amount, year):
        return titles(orders.check(amount, flags=["--now", f"{year}-01-01"]))

    assert [check(-1, 2011), check(-1, 2013), check(1, 2012), check(1, 2014)] == [FAILURE, [], [], RECOVERY]
    assert [check(-1, 2999), titles(orders.check(1)), titles(orders.check(-1))] == [FAILURE, RECOVERY, FAILURE]


def test_a_recovery_that_is_still_unsent_is_dropped_if_the_check_fails_again_under_a_mute(orders):
    orders.check(-1)
    orders.receiver.down.add("hook")
    orders.check(1)
    mute(orders.dq)
    orders.receiver.down.clear()
    assert orders.check(-1) == []


def test_a_run_with_nothing_but_errors_does_not_work_again(orders):
    orders.checks(rows(entity="shop.main.orders", conn="duckdb:///absent.duckdb"))
    assert (orders.task("down"), titles(orders.receiver.texts())) == ("fault", FAILURE)
    orders.checks(rows("gone"))
    assert (orders.task("errors", tries_left=1), orders.receiver.posts) == ("fault", [])


def test_mapped_tasks_are_told_apart_by_what_they_check_and_not_by_their_index(orders):
    orders.checks(rows(name="alpha"), rows(name="beta", value=-5))

    def run(run_id, amount, *names):
        orders.load(amount)
        for index, name in enumerate(names):
            orders.task(run_id, map_index=index, select=name)
        return titles(orders.receiver.texts())

    heard = [run("1", -1, "alpha"), run("2", -1, "beta", "alpha"), run("3", 1, "beta", "alpha"), run("4", -1, "alpha")]
    assert heard == [FAILURE, [], RECOVERY, FAILURE]


def test_a_backfill_names_its_day_and_does_not_repeat_a_failure_of_the_whole_table(orders):
    orders.files.text("amount,day\n-1,2024-03-01\n-1,2024-03-09\n", "orders.csv")
    orders.checks(rows(name="whole"), rows(name="recent", window={"field": "day", "last": "2 days"}))
    orders.task("today", now="2024-03-10")
    assert titles(orders.receiver.texts()) == ["2 new failures"]
    orders.task("backfill", now="2024-03-02")
    (text,) = orders.receiver.texts()
    assert titles([text]) == FAILURE
    assert "FAILED orders: recent (backfill of 2024-03-02 00:00:00 UTC)" in text


def test_the_link_from_an_environment_opens_that_environments_page(orders):
    orders.routes({"to": orders.receiver.url()}, page_url="https://dq.example.com/", environments={"dev": {}})
    (text,) = orders.check(-1, flags=["--env", "dev"])
    assert "?project=shop+dev&" in text
    assert titles(orders.check()) == FAILURE
    places = {"path": str(orders.files.folder), "snowflake_conn_id": None, "history_conn_id": None}
    sources = [Source(name="live", **places), Source(name="trial", env="dev", **places)]
    assert find_source(sources, "shop dev", orders.ran.json["results"][0]["id"]).name == "trial"


def test_a_wildcard_without_tables_is_told_to_the_routes_of_those_that_it_might_match(shop, files, dq, receiver):
    files.settings(alerts=[{"to": receiver.url(), "select": "shop.core.invoices_eu"}], history="history.db")
    files.write(volume(entity="shop.core.invoices_*"))
    dq("check", "--alert", status=3)
    assert titles(receiver.texts()) == FAILURE


def test_a_mute_covers_a_failed_change_that_a_later_result_would_hide(shop, files, dq, receiver, clock):
    files.settings(alerts=[{"to": receiver.url()}])
    files.write(volume("greater_than", -2, change_type="absolute"), rows())
    dq.apply()
    shop.measure()
    mute(dq, "volume")
    shop.execute(f"DELETE FROM {ORDERS} WHERE id <> 3")
    for _ in range(2):
        clock(minutes=1)
        shop.measure()
    shop.execute(HALF_ARE_BAD)
    summary = PollDmfResultsOperator(task_id="poll", path=files.folder, explain=True).execute(context())
    assert (summary["counts"]["fail"], summary["blocking"]) == (2, 1)
    (text,) = receiver.texts()
    assert titles([text]) == FAILURE
    assert "Those are the rows as they are now" in text


def test_a_publication_that_is_held_back_is_explained_on_its_new_data_and_never_recovers(shop, files, receiver):
    mart, sql = Mart(shop, files), WIDER.replace("status from", "status, upper(status) as tag from")
    mart.define(sql=sql)
    mart.checked_by(rows(owner="analysts"))
    files.settings(alerts=[{"to": receiver.url(), "owner": "analysts"}])
    mart("run")
    shop.execute(f"""
        CREATE MASKING POLICY shop.core.hide AS (v VARCHAR) RETURNS VARCHAR -> v;
        ALTER TABLE {TARGET} MODIFY COLUMN status SET MASKING POLICY shop.core.hide; {HALF_ARE_BAD}
    """)

    def blocked(run_id):
        run = context(run_id)
        with pytest.raises(AirflowFailException):
            PublishOperator(task_id="task", path=files.folder, explain=True).execute(run)
        (text,) = receiver.texts()
        assert (titles([text]), run["ti"].pushed["return_value"]["recovered"]) == (FAILURE, [])
        assert "Where tag is 'REFUND', 100 of 100 rows fail" in text
        return text

    assert "'refund'" not in blocked("by an assertion")
    mart.define(sql=sql, quarantine_to="shop.mart.bad", max_bad_percentage=1)
    assert "max_bad_percentage" in blocked("by the share of bad rows")


def test_each_publication_that_cannot_run_is_told(shop, files, receiver):
    mart, broken = Mart(shop, files), f"select status::number as amount from {ORDERS}"
    files.settings(alerts=[{"to": receiver.url()}], history="history.db")

    def run(status):
        mart("run", "--alert", status=status)
        return receiver.texts()

    mart.define(target="shop.absent.sales")
    (text,) = run(2)
    assert "SHOP.ABSENT does not exist" in text
    assert "warning" not in text
    mart.define(sql=broken)
    assert [len(run(3)), len(run(3))] == [1, 0]
    mart.define({"target": "shop.mart.other", "sql": broken}, sql=broken)
    assert ["shop.mart.other failed" in text for text in run(3)] == [True]
    mart.define()
    assert titles(run(0)) == RECOVERY
    files.write(volume(entity="shop.mart.*"))
    with shop.refusing("INFORMATION_SCHEMA"):
        assert titles(run(3)) == FAILURE


def test_alerts_and_mutes_work_for_a_role_that_must_keep_history_in_format_1(shop, files, dq, receiver):
    files.settings(alerts=[{"to": receiver.url()}])
    files.write(rows())
    with Session.open(files.folder, Options(), Access()) as session:
        write_format_1(session.services.history, OLD)
    shop.execute(f"""
        CREATE ROLE reader; GRANT SELECT ON {ORDERS} TO ROLE reader;
        GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
        GRANT USAGE ON DATABASE sandbox TO ROLE reader; GRANT USAGE ON SCHEMA sandbox.dq TO ROLE reader;
        GRANT SELECT, INSERT ON TABLE sandbox.dq.dq_history TO ROLE reader
    """)

    def check(status, *flags):
        dq("check", "--alert", *flags, status=status)
        return titles(receiver.texts())

    reader = ["--role", "reader"]
    assert [check(1, *reader), check(1, *reader)] == [FAILURE, []]
    mute(dq, "rows", *reader)
    assert [check(0, *reader), check(0)] == [[], []]  # The second run upgrades history.
    dq("unmute", status=0)
    assert check(1) == []


def test_bad_data_that_blocks_is_told_after_a_warning_and_a_run_without_data(orders):
    orders.checks(metric("mean", "amount", "less_than", 100, warn={"condition": condition("less_than", 10)}))
    heard = [titles(orders.check(amount)) for amount in (50, "", 500, 500)]
    assert heard == [["1 new warning"], FAILURE, FAILURE, []]


def test_a_new_failure_is_told_though_only_a_run_without_alerts_saw_the_recovery(orders):
    orders.check(1, flags=["--now", "2999-01-01"])
    assert titles(orders.check(-1)) == FAILURE
    orders.load(1)
    orders.dq("check", status=0)
    assert [titles(orders.check(-1)), titles(orders.check(-1))] == [FAILURE, []]


def test_a_failure_that_is_muted_while_it_waits_is_not_sent_by_another_run(orders):
    orders.checks(rows(name="muted"), rows(name="other", value=-5))
    orders.receiver.down.add("hook")
    orders.check(-1)
    mute(orders.dq, "muted")
    orders.receiver.down.clear()
    assert orders.check(flags=["--select", "other"]) == []
    orders.dq("unmute", "--select", "muted", status=0)
    assert titles(orders.check()) == FAILURE


@pytest.mark.parametrize("route", [{}, {"severity": "error"}], ids=str)
def test_a_blocking_failure_between_polls_is_told_though_it_only_warns_by_now(shop, files, dq, receiver, clock, route):
    files.settings(alerts=[{"to": receiver.url(), **route}])
    files.write(metric("max", "id", "less_than", 100, warn={"condition": condition("less_than", 10)}))
    dq.apply()

    def poll(*ids):
        for one in ids:
            shop.execute(f"UPDATE {ORDERS} SET id = {one}")
            shop.measure()
            clock(minutes=1)
        dq("results", "--alert")
        return titles(receiver.texts())

    assert [poll(1), poll(500, 50, 60), poll(), poll(1)] == [[], FAILURE, [], RECOVERY]
    assert [poll(500), poll(1, 500), poll(500)] == [FAILURE, FAILURE, []]
    poll(1)
    poll(50)
    assert poll(500, 1, 50) == FAILURE


def test_a_plain_command_does_not_use_up_a_failed_change_for_one_that_alerts(shop, files, dq, receiver, clock):
    files.settings(alerts=[{"to": receiver.url()}])
    files.write(volume("greater_than", -2, change_type="absolute"))
    dq.apply()
    for statement in ("SELECT 1", f"DELETE FROM {ORDERS} WHERE id > 1", "SELECT 1"):
        shop.execute(statement)
        shop.measure()
        clock(minutes=1)
    dq("results", status=1)
    dq("results", "--alert", status=1)
    assert titles(receiver.texts()) == FAILURE
    dq("results", "--alert", status=0)


@pytest.mark.parametrize("times", [[f"2024-03-0{day}" for day in "123"], ["2999-01-02", "2999-01-03", "2999-01-04"]])
def test_runs_at_other_evaluation_times_do_not_repeat_a_failure(orders, times):
    orders.check(1)
    orders.check(1, flags=["--now", "2999-01-01"])
    assert [titles(orders.check(-1, flags=["--now", now])) for now in times] == [FAILURE, [], []]


def test_a_mapped_tasks_pass_on_another_file_does_not_repeat_a_failure(orders):
    paths = {name: orders.files.text(f"amount\n{amount}\n", name) for name, amount in (("a.csv", -1), ("b.csv", 1))}
    for run_id, name in enumerate(("a.csv", "b.csv", "a.csv")):
        orders.task(str(run_id), map_index=0, files={"orders": str(paths[name])})
    assert titles(orders.receiver.texts()) == FAILURE
