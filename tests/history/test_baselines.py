"""A baseline is kept for as long as it applies, and one that cannot be read is never taken for none."""

import re

import psycopg
import pytest

from tests.support.files import ORDERS, fresh, volume

LOSS = volume(value=-20, id="loss", change_type="percentage")
READER = f"""
    CREATE ROLE reader; GRANT USAGE ON DATABASE shop TO ROLE reader; GRANT USAGE ON SCHEMA shop.core TO ROLE reader;
    GRANT SELECT ON {ORDERS} TO ROLE reader
"""
SEES_SCHEMA = "GRANT USAGE ON DATABASE sandbox TO ROLE reader; GRANT USAGE ON SCHEMA sandbox.dq TO ROLE reader"
SEES_TABLE = f"{SEES_SCHEMA}; GRANT INSERT ON TABLE sandbox.dq.dq_history TO ROLE reader"


@pytest.mark.parametrize("grants", ["SELECT 1", SEES_SCHEMA, SEES_TABLE], ids=["nothing", "schema", "insert only"])
@pytest.mark.parametrize("flags", [("--no-record",), ()], ids=["no record", "record"])
def test_a_history_that_the_role_cannot_read_is_an_error_and_hides_no_other_result(shop, files, dq, grants, flags):
    files.write(LOSS, fresh(since_last_check=True), volume(name="some"), fresh(name="recent"))
    dq("check", status=0)
    shop.execute(f"{READER}; {grants}; DELETE FROM {ORDERS} WHERE id > 1")
    results = dq("check", "--role", "reader", *flags, status=3).results
    statuses = {name: result["status"] for name, result in results.items()}
    assert statuses == {"volume": "error", "fresh": "error", "some": "pass", "recent": "pass"}
    assert "needs earlier results" in results["volume"]["message"]


def test_a_history_that_is_known_not_to_exist_is_empty_and_is_not_made(shop, files, dq):
    files.write(LOSS)
    ran = dq("check", "--no-record", status=0)
    assert (ran.verdicts, "history does not exist" in ran.said("warning")) == ({"volume": ("learning", None)}, True)
    assert shop.execute("SHOW TABLES IN SCHEMA sandbox.dq") == []


@pytest.mark.parametrize(
    ("edited", "verdict"),
    [("id>0  and\n status<>'x' -- all", ("fail", -100)), ("id > 0 AND status <> 'x '", ("learning", None))],
    ids=["respaced", "changed"],
)
@pytest.mark.parametrize("command", ["check", "results"])
def test_only_the_meaning_of_a_filter_decides_whether_its_baseline_is_kept(shop, files, dq, command, edited, verdict):
    for filters in ("id > 0 AND status <> 'x'", edited):
        files.write(LOSS | {"filters": filters})
        dq.apply()
        shop.measure()
        found = dq(command).verdicts
        shop.execute(f"DELETE FROM {ORDERS}")
    assert found == {"volume": verdict}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"function": "null_count"}, {"function": "unique_count"}),
        [{"function": "accepted_values", "predicate": predicate} for predicate in ("id < 2", "id < 9")],
    ],
    ids=["function", "predicate"],
)
@pytest.mark.parametrize("command", ["check", "results"])
def test_another_function_or_predicate_starts_a_new_baseline(clock, shop, files, dq, command, before, after):
    fixed = {"name": "own", "id": "own", "type": "dmf", "fields": ["id"], "condition": {"type": "learned"}}
    counts = []
    for keys in (before, before, after):
        files.write(fixed | keys)
        dq.apply()
        clock(hours=1)
        shop.measure()
        counts.append(re.search(r"it has (\w+)", dq(command).results["own"]["message"])[1])
    assert counts[0] == counts[2] != counts[1]


def test_a_postgresql_schema_that_the_role_may_not_use_is_not_an_empty_history(shop, files, dq, postgres):
    def url(user):
        return f"postgresql://{user}@{postgres['host']}:{postgres['port']}/closed"

    with psycopg.connect(url(postgres["login"]).replace("/closed", "/postgres"), autocommit=True) as server:
        server.execute("CREATE DATABASE closed")
        server.execute("CREATE ROLE outsider LOGIN")
    files.write(LOSS)
    assert dq("check", "--no-record", "--history-conn", url("outsider")).verdicts == {"volume": ("learning", None)}
    dq("check", "--history-conn", url(postgres["login"]), status=0)
    with psycopg.connect(url(postgres["login"]), autocommit=True) as database:
        database.execute("REVOKE ALL ON SCHEMA public FROM PUBLIC")
    assert dq("check", "--no-record", "--history-conn", url("outsider")).verdicts == {"volume": ("error", None)}
