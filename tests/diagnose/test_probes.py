"""``doctor --probe`` as a command. tests/conformance runs each probe, and checks what it finds."""

import re
import signal
import threading
import time

import pytest

from airflow_dq_provider.sandbox import NetworkError
from tests.support.account import running
from tests.support.command import invoke

pytestmark = pytest.mark.slow
SCHEMA = "shop.core"


@pytest.fixture
def account():
    """Its DMFs never run, so a probe that waits for one does so until it is stopped."""
    with running() as started:
        yield started
        started.snowflake.statements.clear()  # Some of the probes' DDL is wrong on purpose.


def probe(*names, flags=(), schema=SCHEMA, output="json"):
    chosen = [word for name in names for word in ("--select", name)]
    ran = invoke("doctor", "--probe", schema, "--format", output, *chosen, *flags)
    assert "Traceback" not in ran.err, ran.err
    return ran


def statuses(ran):
    return {finding["name"]: finding["status"] for finding in ran.json["probes"]}


def contents(account):
    schema = account.snowflake.account.catalog.databases["SHOP"].schemas["CORE"]
    functions = {name for name, overloads in schema.metrics.items() if overloads}
    attached = {name: account.associations(f"{SCHEMA}.{name}") for name in schema.tables if name.isupper()}
    return set(schema.tables), functions, set(schema.members), attached


def on_statement(account, pattern, action):
    account.snowflake.intercept = lambda sql: re.search(pattern, sql) and action()


def test_they_touch_only_what_they_make_and_leave_nothing(shop):
    shop.execute(
        "ALTER TABLE shop.core.orders ADD DATA METRIC FUNCTION snowflake.core.variance ON (id); CREATE ROLE reader;"
        "GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader"
    )
    before = contents(shop)
    with shop.watching() as sent:
        ran = probe(flags=("--timeout", "0.1s", "--reader-role", "reader"))
    assert contents(shop) == before
    assert {"held", "recorded", "skipped", "unfinished"} == set(statuses(ran).values())
    assert ran.status == 3

    ours = r'"SHOP"\."CORE"\."DQ_\w{8}_PROBE_\d+( odd)?"'
    harmless = r"(SELECT|SHOW|DESCRIBE|WITH|BEGIN|ROLLBACK|ALTER SESSION|USE SECONDARY)\b"
    spelt = ours.replace('"', '"?')
    assert [sql for sql in sent if not re.match(rf"{harmless}|[A-Z ]+ {spelt}", sql)] == []
    assert [sql for sql in sent if re.search("ORDERS|CUSTOMERS", sql, re.IGNORECASE)] == []


def test_the_report_needs_no_files_and_ends_with_what_is_broken(shop):
    with shop.refusing("ADD DATA METRIC FUNCTION.*EXPECTATION", "SQL compilation error: number too long"):
        ran = probe("expectations_read_back", "loads_keep_*", "write_of_no_rows", "names_in_the_*", output="text")
    assert ran.status == 1
    assert re.findall(r"(?m)^(\w+)  +(\w+)$", ran.out) == [
        ("held", "loads_keep_associations"),
        ("recorded", "write_of_no_rows"),
        ("skipped", "names_in_the_audit_log"),
        ("broken", "expectations_read_back"),
    ]
    assert "> Snowflake refused: SQL compilation error: number too long\n            Effect: plan never" in ran.out
    assert "1 held, 1 recorded, 1 skipped, 1 broken." in ran.out
    assert "1 probe found that Snowflake does not behave as we assume: expectations_read_back." in ran.err


@pytest.mark.parametrize(
    ("name", "statement", "meanwhile"),
    [
        ("ddl_keeps_the_token", "COMMENT ON TABLE", "INSERT INTO {} VALUES (9)"),
        ("rollback_keeps_the_token", "BEGIN", "INSERT INTO {} VALUES (9)"),
        ("failed_overwrite", "INSERT OVERWRITE", "DELETE FROM {} WHERE n = 1"),
        ("loads_keep_associations", "TRUNCATE", "CREATE OR REPLACE TABLE {} (n NUMBER)"),
    ],
)
def test_an_account_that_behaves_otherwise_breaks_the_assumption(shop, name, statement, meanwhile):
    def behave_otherwise():
        shop.snowflake.intercept = None
        (table,) = (table for table in contents(shop)[0] if "PROBE" in table)
        shop.execute(meanwhile.format(f"{SCHEMA}.{table}"))

    on_statement(shop, f"^{statement}", behave_otherwise)
    ran = probe(name)
    assert (ran.status, statuses(ran)) == (1, {name: "broken"})


@pytest.mark.parametrize("output", ["text", "json"])
def test_the_report_leaves_out_the_accounts_names(account, output):
    account.execute('CREATE DATABASE "Acme ""Pay"""; CREATE SCHEMA "Acme ""Pay""".merger; CREATE ROLE auditors')
    said = '"Acme ""Pay""".MERGER.T, Acme "Pay", AUDITORS, SYSADMIN, ann@acme.com, https://acme.example/x'
    with account.refusing("INSERT", said):
        ran = probe(
            "write_of_no_rows", schema='"Acme ""Pay""".merger', output=output, flags=("--reader-role", "auditors")
        )
    assert ".<schema>.T, <database>, <role>, <role>, <address>, <address>" in ran.out
    assert not re.search("(?i)acme|merger|auditors|sysadmin", ran.out)


def test_a_missing_privilege_breaks_nothing(shop):
    shop.execute(
        "CREATE ROLE bare; GRANT USAGE ON DATABASE shop TO ROLE bare;"
        "GRANT USAGE, CREATE TABLE ON SCHEMA shop.core TO ROLE bare"
    )
    before = contents(shop)
    ran = probe(flags=("--role", "bare", "--timeout", "0.1s"))
    assert [name for name, status in statuses(ran).items() if status == "broken"] == []
    assert (ran.status, contents(shop)) == (3, before)
    assert "Let it own the schema" in ran.said()


def test_standard_edition_is_probed_for_what_it_has(shop):
    shop.snowflake.standard_edition = True
    ran = probe()
    found = statuses(ran)
    assert (ran.status, ran.json["environment"]["edition"]) == (0, "Standard or trial (it has no DMFs)"), ran.said()
    assert (found["edition_without_dmfs"], found["loads_move_the_token"]) == ("held", "held")
    assert found["adding_twice"] == "skipped"


def test_a_run_that_settles_nothing_fails(shop):
    ran = probe("status_for_a_reader")
    assert (ran.status, ran.said()) == (3, "every probe was skipped, so nothing was tested.")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "closed terminal"])
def test_after_an_interrupt_it_cleans_up_and_reports_what_it_has(shop, number):
    def interrupt():
        if len([sql for sql in shop.snowflake.statements if "MONITORING_RESULTS" in sql]) > 1:
            shop.snowflake.intercept = None
            time.sleep(0.2)  # Until the client has started the statement's thread, and waits for it.
            signal.pthread_kill(threading.main_thread().ident, number)

    before, handler = contents(shop), signal.getsignal(number)
    on_statement(shop, "MONITORING_RESULTS", interrupt)
    signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
    try:
        ran = probe("null_result", "write_of_no_rows")
    finally:
        signal.signal(number, handler)
    assert (ran.status, statuses(ran)) == (130, {"null_result": "unfinished", "write_of_no_rows": "recorded"})
    assert contents(shop) == before


def test_a_table_is_dropped_although_the_answer_to_its_creation_was_lost(shop):
    def lose_the_answer():
        raise NetworkError(after_running=True)

    before = contents(shop)
    on_statement(shop, "^CREATE TABLE", lose_the_answer)
    ran = probe("write_of_no_rows")
    assert (ran.status, statuses(ran), contents(shop)) == (3, {"write_of_no_rows": "unfinished"}, before)


def test_what_cannot_be_dropped_is_listed_as_a_script(shop):
    before = contents(shop)
    with shop.refusing("^DROP"):
        ran = probe("bare_number_argument")
    assert (ran.status, ran.said()) == (3, "2 objects of the probes could not be dropped.")
    shop.execute(ran.err.partition("To drop them, run:")[2])
    assert contents(shop) == before


def test_a_project_lends_only_its_connection(shop, files, dq):
    files.write()
    files.settings()
    assert statuses(dq("doctor", "--probe", SCHEMA, "--select", "write_of_no_rows", status=0)) == {
        "write_of_no_rows": "recorded"
    }


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((), "give the PATH"),
        (("--probe", "core"), "must be written as DATABASE.SCHEMA"),
        (("--probe", "shop.absent"), "SHOP.ABSENT does not exist"),
        (("--probe", SCHEMA, "--select", "adding_twise"), "Did you mean 'adding_twice'?"),
        (("--probe", SCHEMA, "--exclude", "*"), "leaves no probe"),
        (("--probe", SCHEMA, "--timeout", "soon"), "--timeout"),
        (("--probe", SCHEMA, "--env", "dev"), "PATH"),
        (("checks", "--timeout", "1m"), "how long --probe waits"),
    ],
)
def test_bad_input_makes_nothing(shop, arguments, said):
    with shop.watching() as sent:
        ran = invoke("doctor", *arguments)
    assert ran.status == 2
    assert said in ran.err
    assert all(sql.startswith("SELECT") for sql in sent)
