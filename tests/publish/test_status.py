"""Status, history, and the page that shows them."""

import json
import re

import pytest

from airflow_dq_provider.sql.definitions import hash_query
from tests.support.publications import BAD_LOAD, GOOD_LOAD, SALES, TARGET

pytestmark = pytest.mark.slow
CHANGED = "the data in SHOP.CORE.ORDERS has changed"
VIEWS = f"CREATE VIEW shop.core.kept AS {SALES}; CREATE VIEW shop.core.outer_one AS SELECT * FROM kept;"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("select a,b from t group by a", "SELECT a ,\n  B /* both */ FROM T GROUP\nBY a;", True),
        ("select v:a.b from t", "select V:a.b FROM t", True),
        ("select 'a'", "select 'A'", False),
        ("select 'a b'", "select 'a  b'", False),
        ('select "a"', 'select "A"', False),
        ("select v:a.b from t", "select v:a.B from t", False),
        ("select v[0].b from t", "select v[0].B from t", False),
    ],
)
def test_formatting_alone_is_no_change(one, other, same):
    assert (hash_query(one) == hash_query(other)) == same


def test_a_changed_definition_is_cleared_by_reverting_it(mart):
    mart.run()
    mart.define(sql=SALES.replace("void", "VOID"))
    assert mart.reasons() == ["the definition has changed"]
    mart.define(sql="SELECT ID,\n  amount -- net\nFROM core.orders WHERE status<>'void';")
    assert mart.reasons() == []
    mart.run()


@pytest.mark.parametrize("kind", ["table", "view"])
def test_changes_upstream_are_seen_through_views(mart, kind):
    mart.execute(VIEWS)
    mart.define(kind=kind, sql="select * from core.outer_one")
    mart.run()
    before = mart("status").json["publications"][0]
    mart.execute(f"CREATE OR REPLACE VIEW shop.core.kept AS\n{SALES.replace('select', 'SELECT ')}")
    assert mart.reasons() == []
    mart.execute("UPDATE shop.core.orders SET amount = 1")
    assert mart.reasons() == ([CHANGED] if kind == "table" else [])
    after = mart("status").json["publications"][0]
    assert before["last_changed"] < before["last_published"] == after["last_published"] < after["last_changed"]
    mart.run()
    mart.execute(f"CREATE OR REPLACE VIEW shop.core.kept AS {SALES} AND id > 1")
    assert mart.reasons() == ["the view SHOP.CORE.KEPT was redefined"]


def test_a_role_that_sees_only_a_view_still_notices_its_data(mart):
    mart.execute(
        f"{VIEWS} CREATE ROLE publisher; GRANT SELECT ON VIEW shop.core.outer_one TO ROLE publisher;"
        + "".join(f"GRANT USAGE ON DATABASE {db} TO ROLE publisher;" for db in ("shop", "sandbox"))
        + "".join(f"GRANT ALL ON SCHEMA {s} TO ROLE publisher;" for s in ("shop.core", "shop.mart", "sandbox.dq"))
    )
    mart.define(sql="select * from core.outer_one")
    mart.run("--role", "publisher")
    assert mart("status", "--role", "publisher").json["publications"][0]["state"] == "in_sync"
    mart.execute(GOOD_LOAD)
    assert "the data behind SHOP.CORE.OUTER_ONE has changed" in mart("status", "--role", "publisher").out
    assert mart.reasons() == ["the data behind SHOP.CORE.OUTER_ONE has changed"]


def test_data_behind_a_view_that_names_its_table_in_a_string_is_noticed(mart):
    mart.execute("CREATE VIEW shop.core.named AS SELECT * FROM IDENTIFIER('shop.core.customers')")
    mart.define(sql="select id, 1 as amount from core.named")
    mart.run()
    mart.execute("DELETE FROM shop.core.customers")
    assert mart.reasons() == ["the data behind SHOP.CORE.NAMED has changed"]


def swapped_out_and_back(table):
    """DDL that moves the change token, and so hides whether there was a load before it."""
    swap = f"ALTER TABLE {table} SWAP WITH {table}_spare"
    return f"CREATE TABLE {table}_spare (n NUMBER); {swap}; {swap}"


def test_a_load_during_the_build_or_behind_ddl_is_not_missed(mart):
    with mart.before("SELECT COUNT(*) AS COUNTED", lambda: mart.execute(GOOD_LOAD)):
        mart.run()
    assert mart.reasons() == [CHANGED]
    mart.run()
    mart.execute("UPDATE shop.core.orders SET amount = 1; ALTER TABLE shop.core.orders SET COMMENT = 'x'")
    assert mart.reasons() == [CHANGED]
    mart.execute(swapped_out_and_back("shop.core.orders"))
    assert mart.reasons() == ["the data in SHOP.CORE.ORDERS may have changed: DDL has hidden when it was loaded"]


def test_what_others_do_to_the_target(mart, dq):
    mart.run()
    dq("apply", status=0)
    assert mart.reasons() == []
    for statement, reason in [
        (f"UPDATE {TARGET} SET amount = 1", "someone changed the target's rows"),
        (f"ALTER TABLE {TARGET} SET COMMENT = 'x'", "someone changed the target's rows"),
        (swapped_out_and_back(TARGET), "someone altered the target, and its rows differ from those published"),
        (f"ALTER TABLE {TARGET} ADD COLUMN note VARCHAR", "someone altered the target's columns"),
        (f"CREATE OR REPLACE TABLE {TARGET} AS {SALES}", "someone replaced the target"),
        (f"DROP TABLE {TARGET}", "the target is gone, or this role may not see it"),
    ]:
        mart.execute(statement)
        assert mart.reasons() == [reason]
    mart.run()
    assert mart.reasons() == []


@pytest.mark.parametrize("elsewhere", [False, True], ids=["snowflake", "sqlite"])
def test_history_and_the_page(mart, dq, tmp_path, monkeypatch, elsewhere):
    monkeypatch.setenv("AIRFLOW_CONN_KEPT", json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "kept.db")}))
    flags = ("--history-conn", "kept") if elsewhere else ()
    assert mart.history(*flags) == []
    mart.run("-m", "It's 100% new", *flags)
    mart.execute(BAD_LOAD)
    mart.run(*flags, status=1)
    with mart.account.refusing("^CREATE TRANSIENT"):
        mart.run(*flags, status=3)
    found = mart.history(*flags)
    assert [(one["status"], one["rows"], one["message"], one["error"]) for one in found] == [
        ("error", None, None, "Insufficient privileges to operate on it."),
        ("blocked", 4, None, "Held back by 1 assertion: 'rows'."),
        ("published", 3, "It's 100% new", None),
    ]
    assert {(one["trigger"], one["warehouse"], one["started_at"] < one["ended_at"]) for one in found} == {
        ("manual", "SANDBOX_WH", True)
    }
    assert (mart.history("--errors", *flags), mart.history("--limit", 1, *flags)) == (found[:2], found[:1])
    assert "It's 100% new" in mart("history", *flags, output="text").out

    def on_page():
        dq("report", "-o", tmp_path / "page.html", *flags, status=0)
        data = re.search('id="data">(.*?)</script>', (tmp_path / "page.html").read_text(encoding="utf-8"))[1]
        (shown,) = json.loads(data)["publications"]
        assert [run["status"] for run in shown["runs"]] == ["error", "blocked", "published"]
        return shown["state"], shown["reasons"][0].partition(" (")[0]

    assert on_page() == ("out_of_sync", CHANGED)
    with mart.account.refusing("INFORMATION_SCHEMA"):
        assert on_page() == ("unknown", "Snowflake could not be asked whether it is up to date")
