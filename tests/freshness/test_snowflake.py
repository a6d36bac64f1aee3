"""Each source on Snowflake, through ``check``."""

from contextlib import closing
from datetime import timedelta

import pytest

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.freshness.wait import FreshnessWait
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.sandbox import SqlError
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS, fresh, volume

LOAD = f"INSERT INTO {ORDERS} VALUES (5, 1, 'open', '2024-03-03')"
INNER_VIEW = f"CREATE OR REPLACE VIEW shop.core.a AS SELECT id FROM {ORDERS}"
IDLE = f"DELETE FROM {ORDERS} WHERE FALSE"
COMMENT = f"COMMENT ON TABLE {ORDERS} IS 'new words'"


@pytest.fixture
def stale(clock, shop):
    clock(hours=5)
    return shop


@pytest.fixture
def moving_token(shop):
    """An account on which DDL moves the change token too, which Snowflake does not rule out."""
    shop.snowflake.ddl_moves_change_token = True


@pytest.fixture
def look(dq):
    def once(*flags):
        (result,) = dq("check", "--select", "fresh", *flags).json["results"]
        once.message, once.value = result["message"], result["value"]
        return result["status"]

    return once


@pytest.mark.parametrize("source", ["information_schema", "audit_log"])
@pytest.mark.parametrize(
    ("statement", "status"),
    [
        (LOAD, "pass"),
        (f"DELETE FROM {ORDERS} WHERE id = 1", "pass"),
        (f"CREATE OR REPLACE TABLE {ORDERS} AS SELECT 1 AS id", "pass"),
        (f"CREATE OR REPLACE TABLE {ORDERS} (id NUMBER)", "fail"),
        (f"TRUNCATE TABLE {ORDERS}", "fail"),
        (f"SELECT * FROM {ORDERS}", "fail"),
        ("INSERT INTO shop.core.customers VALUES (3, NULL)", "fail"),
        (COMMENT, "fail"),
        (f"ALTER TABLE {ORDERS} ADD COLUMN note VARCHAR", "fail"),
        (f"{LOAD}; {COMMENT}; COMMENT ON COLUMN {ORDERS}.id IS 'the key'", "pass"),
    ],
)
def test_only_a_write_makes_a_stale_table_fresh(stale, files, look, source, statement, status):
    files.write(fresh(source_type=source))
    assert (look(), look.value) == ("fail", pytest.approx(5 * 3600, abs=60))
    stale.execute(statement)
    assert look() == status, look.message


def test_a_load_keeps_its_own_time_after_a_comment(stale, files, look, clock):
    files.write(fresh())
    stale.execute(f"UPDATE {ORDERS} SET amount = 1")
    clock(minutes=30)
    stale.execute(COMMENT)
    assert (look(), look.value) == ("pass", pytest.approx(1800, abs=60))
    clock(minutes=40)
    assert look() == "fail"


def test_a_swap_is_not_taken_for_a_load(shop, files, look, clock):
    shop.execute(f"CREATE TABLE shop.core.old CLONE {ORDERS}")
    clock(hours=5)
    shop.execute(f"ALTER TABLE {ORDERS} SWAP WITH shop.core.old")
    files.write(fresh())
    assert look() == "no_data"


@pytest.mark.usefixtures("moving_token")
def test_attaching_a_dmf_is_no_change_and_stops_hiding_once_it_is_out_of_the_window(stale, files, dq, look, clock):
    files.write(fresh(), volume())
    dq.apply()
    assert look() == "no_data"
    assert "DDL at" in look.message
    clock(hours=2)
    assert look() == "fail"


@pytest.mark.parametrize("looked_between", [True, False])
@pytest.mark.usefixtures("moving_token")
def test_an_earlier_look_shows_a_load_that_ddl_now_hides(stale, files, look, looked_between):
    files.write(fresh())
    assert look() == "fail"
    stale.execute(f"UPDATE {ORDERS} SET amount = 1" if looked_between else LOAD)
    assert not looked_between or look() == "pass"
    stale.execute(COMMENT)
    assert look() == "pass"


@pytest.mark.usefixtures("moving_token")
def test_on_no_data_pass_covers_the_doubt_and_not_a_stale_table(stale, files, look):
    files.write(fresh(on_no_data="pass"))
    assert look() == "fail"
    stale.execute(COMMENT)
    assert look() == "pass"


@pytest.mark.parametrize(("token_moves", "after_a_comment"), [(False, "fail"), (True, "no_data")])
def test_a_view_follows_its_tables_and_not_their_comments(stale, files, look, clock, token_moves, after_a_comment):
    stale.snowflake.ddl_moves_change_token = token_moves
    stale.execute(
        f"CREATE VIEW shop.core.a AS SELECT * FROM {ORDERS}; CREATE VIEW shop.core.b AS SELECT * FROM shop.core.a"
    )
    files.write(fresh(entity="shop.core.b"))
    assert look() != "pass"
    clock(hours=2)
    assert look() == "fail"
    stale.execute(COMMENT)
    assert look() == after_a_comment
    clock(seconds=5)
    stale.execute(LOAD)
    assert look() == "pass"
    stale.execute(f"DELETE FROM {ORDERS}")
    assert (look(), look.value) == ("fail", None)


@pytest.mark.parametrize(
    ("statements", "status"),
    [
        (["CREATE OR REPLACE TABLE shop.core.side (id NUMBER)", "COMMENT ON TABLE shop.core.side IS 'x'"], "fail"),
        (
            [INNER_VIEW, "COMMENT ON VIEW shop.core.a IS 'x'"],
            "no_data",
        ),
        (["ALTER TABLE shop.core.side SWAP WITH shop.core.old"], "no_data"),
        (["CREATE OR REPLACE TABLE shop.core.side AS SELECT 2 AS id"], "pass"),
        ([LOAD, COMMENT], "pass"),
    ],
)
def test_ddl_beneath_a_view_is_no_load(shop, files, look, clock, statements, status):
    shop.execute(
        f"""
        CREATE TABLE shop.core.side AS SELECT 1 AS id; CREATE TABLE shop.core.old CLONE shop.core.side;
        {INNER_VIEW};
        CREATE VIEW shop.core.b AS SELECT id FROM shop.core.a UNION ALL SELECT id FROM shop.core.side
        """
    )
    files.write(fresh(entity="shop.core.b"))
    clock(hours=5)
    for statement in statements:
        shop.execute(statement)
        clock(minutes=1)
    assert look() == status, look.message


def test_metadata_cannot_say_how_things_stood_before_the_last_change(shop, files, look):
    files.write(fresh())
    assert look("--now", "2024-01-01T00:00:00Z") == "no_data"


def test_the_logs_lag_hides_a_load_only_while_there_is_one_to_hide(stale, files, look, clock):
    stale.snowflake.usage_lag = timedelta(hours=2)
    files.write(fresh(source_type="audit_log", lookback_interval="4 hours"))
    assert look() == "fail"
    stale.execute(LOAD)
    assert look() == "no_data"
    assert "lags" in look.message
    clock(hours=2, minutes=1)
    assert look() == "pass"


@pytest.mark.parametrize(
    ("statement", "keys", "status"),
    [
        (LOAD, {"operation_types": ["insert"]}, "pass"),
        (LOAD, {"operation_types": ["UPDATE", "DELETE"]}, "fail"),
        (LOAD, {"user_name": "someone_else"}, "fail"),
        (IDLE, {}, "fail"),
        (f"BEGIN; {LOAD}; ROLLBACK", {}, "fail"),
        (f"BEGIN; {LOAD}; ROLLBACK; {COMMENT}; {IDLE}", {}, "fail"),
        (f"ALTER SESSION SET AUTOCOMMIT = FALSE; {LOAD}; ROLLBACK; {IDLE}; COMMIT", {}, "fail"),
        (f"BEGIN; {LOAD}; ROLLBACK; DELETE FROM {ORDERS} WHERE id = 1", {"operation_types": ["INSERT"]}, "fail"),
        (f"BEGIN; {LOAD}; COMMIT; {COMMENT}", {}, "pass"),
        (f"ALTER SESSION SET AUTOCOMMIT = FALSE; {LOAD}; COMMIT", {}, "pass"),
        (f"{LOAD}; ROLLBACK", {}, "pass"),
        (f"BEGIN; CREATE OR REPLACE TABLE {ORDERS} AS SELECT 1 AS id; ROLLBACK", {}, "pass"),
    ],
)
def test_which_statements_in_the_log_count(stale, files, look, clock, statement, keys, status):
    files.write(fresh(source_type="audit_log", lookback_interval="4 hours", **keys))
    stale.execute(statement)
    clock(hours=3, minutes=1)
    assert look() == status, look.message


def test_a_write_has_the_time_of_its_commit(stale, files, look, clock):
    files.write(fresh(source_type="audit_log"))
    with closing(Connections()) as connections:
        for statement in ("BEGIN", LOAD):
            connections.snowflake.query(statement)
        clock(minutes=30)
        assert look() == "fail"
        clock(hours=1)
        connections.snowflake.query("COMMIT")
    assert (look(), look.value) == ("pass", pytest.approx(0, abs=60))


def test_a_transaction_whose_end_is_not_in_the_log_is_no_load(stale, files, look, clock):
    files.write(fresh(source_type="audit_log", lookback_interval="4 hours"))
    with pytest.raises(SqlError, match="rolled back"):
        stale.execute(f"BEGIN; {LOAD}")
    assert look() == "fail"
    stale.execute(IDLE)
    clock(hours=3, minutes=1)
    assert look() == "no_data"
    assert "does not say whether the write at" in look.message


def test_a_load_that_the_log_does_not_list_is_said_to_be_one(stale, files, look, clock, monkeypatch):
    files.write(fresh(source_type="audit_log", lookback_interval="4 hours"))
    with monkeypatch.context() as as_snowpipe_does:
        as_snowpipe_does.setattr(stale.snowflake.account.history.accesses, "extend", lambda rows: None)
        stale.execute(LOAD)
    for hours, status in ((3.5, "no_data"), (1, "fail")):
        clock(hours=hours)
        assert look() == status
        assert "such as Snowpipe" in look.message
        assert "information_schema" in look.message


@pytest.mark.parametrize("kind", ["VIEW shop.core.t", "DYNAMIC TABLE shop.core.t TARGET_LAG = '1 hour' WAREHOUSE = w"])
def test_the_log_is_refused_for_what_it_never_lists(shop, files, look, kind):
    shop.execute(f"CREATE WAREHOUSE w; CREATE {kind} AS SELECT * FROM {ORDERS}")
    files.write(fresh(entity="shop.core.t", source_type="audit_log"))
    assert look() == "error"
    assert "Use source_type: information_schema" in look.message


@pytest.mark.parametrize(
    "keys", [{}, {"source_type": "audit_log"}, {"last_modified_field": "at"}, {"high_watermark_field": "at"}], ids=str
)
def test_since_the_last_check(clock, shop, files, look, keys):
    shop.execute("CREATE TABLE shop.core.t (at TIMESTAMP_LTZ)")
    files.write(fresh(entity="shop.core.t", since_last_check=True, **keys))
    statuses = []
    for loads in (True, False, True, False, False, True):
        if loads:
            shop.execute("INSERT INTO shop.core.t SELECT CURRENT_TIMESTAMP()")
        clock(hours=4)
        statuses.append(look())
        clock(hours=1)
    assert statuses == ["learning", "fail", "pass", "fail", "fail", "pass"]


def test_a_row_stamped_ahead_is_one_change(shop, files, look):
    shop.execute("CREATE TABLE shop.core.t AS SELECT DATEADD(minute, 10, CURRENT_TIMESTAMP()) AS at")
    files.write(fresh(entity="shop.core.t", since_last_check=True, last_modified_field="at"))
    assert [look(), look()] == ["learning", "fail"]


def test_a_watermark_that_went_down_is_reported_and_can_rise_again(shop, files, look):
    files.write(fresh(since_last_check=True, high_watermark_field="id", filters="status <> 'void'"))
    assert look() == "learning"
    shop.execute(f"DELETE FROM {ORDERS} WHERE id = 4")
    assert (look(), look.value) == ("fail", None)
    assert "went down from 4 to 2" in look.message
    shop.execute(f"INSERT INTO {ORDERS} (id, status) VALUES (3, 'open')")
    assert look() == "pass"
    shop.execute(f"DELETE FROM {ORDERS}")
    assert look() == "fail"
    shop.execute(f"INSERT INTO {ORDERS} (id, status) VALUES (3, 'open')")
    assert look() == "fail"


def test_a_watermark_is_exact_at_any_size(shop, files, look):
    files.write(fresh(since_last_check=True, high_watermark_field="id"))
    statuses = []
    for top in (10**37, 10**37 + 1):
        shop.execute(f"INSERT INTO {ORDERS} (id) VALUES ({top})")
        statuses.append(look())
    assert statuses == ["learning", "pass"]


@pytest.mark.parametrize("keys", [{}, {"source_type": "audit_log"}, {"last_modified_field": "at"}], ids=str)
def test_an_empty_table_is_stale_even_at_the_first_look(shop, files, look, keys):
    shop.execute("CREATE TABLE shop.core.t (at TIMESTAMP_LTZ)")
    for window in ({}, {"since_last_check": True}):
        files.write(fresh(entity="shop.core.t", **window, **keys))
        assert (look(), look.value) == ("fail", None)


def test_300_tables_take_one_statement_and_a_missing_one_hides_no_other(shop, files, dq):
    names = [f'shop.core."t {number}"' for number in range(300)]
    shop.execute(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in names))
    files.settings(dmf_schema=None)
    files.write(*(fresh(entity=name) for name in names))
    with shop.watching() as sent:
        dq("check", status=0)
    assert len(sent) == 1
    with shop.refusing('LAST_CHANGE_COMMIT_TIME.*"t 7"\''):
        statuses = [result["status"] for result in dq("check", status=3).json["results"]]
    assert statuses == ["pass"] * 7 + ["error"] + ["pass"] * 292


def test_without_history_a_memory_is_refused(shop, files, dq):
    files.settings(dmf_schema=None)
    files.write(fresh(since_last_check=True))
    assert "needs a history" in dq("check", status=2).said()


def test_a_watermark_needs_a_column_that_has_an_order(shop, files, dq):
    files.write(fresh(since_last_check=True, high_watermark_field="status"))
    assert "STATUS is VARCHAR" in dq("check", status=3).results["fresh"]["message"]


@pytest.mark.usefixtures("moving_token")
def test_a_doubt_that_was_let_through_does_not_pass_the_next_run(stale, files, look):
    files.write(fresh(since_last_check=True, on_no_data="pass"))
    assert look() == "learning"
    stale.execute(COMMENT)
    assert [look(), look()] == ["pass", "fail"]


@pytest.mark.usefixtures("moving_token")
def test_a_role_that_only_reads_a_view_tells_a_comment_from_a_load_or_says_that_it_cannot(stale, files, dq, clock):
    stale.execute(
        f"""
        CREATE DATABASE shut; CREATE TABLE shut.public.t AS SELECT 1 AS id; CREATE TABLE shop.core.bare (id NUMBER);
        CREATE VIEW shop.core.a AS SELECT * FROM {ORDERS}; CREATE VIEW shop.core.nested AS SELECT * FROM shop.core.a;
        CREATE SECURE VIEW shop.core.secret AS SELECT * FROM {ORDERS};
        CREATE VIEW shop.core.partly AS SELECT * FROM shut.public.t UNION ALL SELECT * FROM shop.core.bare;
        CREATE ROLE reader; GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
        GRANT SELECT ON ALL TABLES IN SCHEMA shop.core TO ROLE reader;
        GRANT SELECT ON ALL VIEWS IN SCHEMA shop.core TO ROLE reader
        """
    )
    files.settings(dmf_schema=None)
    trusted = fresh(name="trusted", entity="shop.core.secret", on_no_data="pass")
    files.write(*(fresh(name=name, entity=f"shop.core.{name}") for name in ("nested", "secret", "partly")), trusted)
    for statement, status in ((COMMENT, "no_data"), (LOAD, "pass"), (f"DELETE FROM {ORDERS}", "fail")):
        clock(hours=2)
        stale.execute(f"{statement}; INSERT INTO shut.public.t VALUES (2)")
        results = dq("check", "--role", "reader").results
        assert [result["status"] for result in results.values()] == [status, "no_data", "no_data", "pass"]
        assert ["may be DDL" in result["message"] for result in results.values()] == [False, True, True, True]
    clock(hours=2)
    assert {result["status"] for result in dq("check", "--role", "reader").results.values()} == {"fail"}


def poll_once(files):
    """Return the results of a sensor's first poll."""
    with Session.open(files.folder, Options(), Access()) as session:
        wait = FreshnessWait(session.project, session.services, Run(), utc_now(), None, is_first_poll=True)
        wait.polling.poll(session.services)
        return [result.to_json() for result in wait.finish(session.services).results]


@pytest.fixture(params=["check", "sensor"])
def poll(request, files, dq):
    files.settings(dmf_schema=None)
    return lambda: dq("check").json["results"] if request.param == "check" else poll_once(files)


def test_a_first_poll_of_metadata_is_its_own_lookup(stale, files, poll):
    stale.execute(LOAD)
    files.write(fresh(severity="warn"), fresh(name="other", entity="shop.core.customers", severity="warn"))
    with stale.watching() as sent:
        assert [result["status"] for result in poll()] == ["pass", "fail"]
    assert len(sent) == 1


def test_a_name_in_another_case_is_still_found_and_a_misspelt_one_explained(shop, files, poll):
    shop.execute('CREATE TABLE shop.core."Mixed" AS SELECT 1 AS id')
    files.write(fresh(entity="shop.core.mixed"), fresh(name="typo", entity="shop.core.ordres"))
    found, missing = poll()
    assert (found["status"], missing["status"]) == ("pass", "error")
    assert "Did you mean 'shop.core.orders'?" in missing["message"]


def test_a_sensors_second_poll_reads_the_metadata_again(stale, files):
    files.write(fresh())
    with Session.open(files.folder, Options(), Access()) as session:
        polling = FreshnessWait(session.project, session.services, Run(), utc_now(), None, is_first_poll=True).polling
        polling.poll(session.services)
        assert polling.stale
        stale.execute(LOAD)
        polling.poll(session.services)
        assert not polling.stale


@pytest.mark.parametrize("type_", ["TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "DATE"])
def test_a_column_is_asked_for_a_bare_maximum_in_words_that_the_clock_does_not_change(shop, clock, files, poll, type_):
    shop.execute(f"CREATE TABLE shop.core.t AS SELECT DATEADD(day, -3, CURRENT_TIMESTAMP())::{type_} AS at")
    files.write(
        fresh(entity="shop.core.t", last_modified_field="at", lookback_interval="5 days", timezone="Asia/Tokyo")
    )
    with shop.watching() as first:
        assert poll()[0]["status"] == "pass"
    clock(days=3)
    with shop.watching() as second:
        assert poll()[0]["status"] == "fail"
    assert first == second
    assert 'MAX("AT")' in first[-1]
    assert "CASE" not in first[-1]

    shop.execute("INSERT INTO shop.core.t SELECT DATEADD(day, 3, CURRENT_TIMESTAMP())")
    with shop.watching() as third:
        (result,) = poll()
    assert (result["status"], len(third)) == ("fail", len(first) + 1)
    assert "ignored 1 value" in result["message"]


def test_the_second_statement_keeps_the_filter_and_the_partition(shop, files, look):
    shop.execute(f"INSERT INTO {ORDERS} VALUES (5, 1, 'open', '2999-01-01'), (9, 1, 'open', '2024-03-02')")
    files.write(fresh(last_modified_field="day", filters="status = 'open'"))
    assert look("--now", "2024-03-02T00:30:00Z", "--partition", "id < 9") == "fail"
    assert look.value == 24.5 * 3600
