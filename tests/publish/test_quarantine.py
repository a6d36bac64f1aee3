"""A publication with quarantine_to."""

import json

import pytest

from tests.dmf.test_account import heal
from tests.support.files import metric, rows, volume
from tests.support.publications import BAD_LOAD, GOOD_LOAD, TARGET, WIDER

REJECTS = "shop.mart.rejects"


def test_good_rows_are_published_until_too_many_are_bad(mart):
    mart.checked_by(rows(), metric("min", "amount", "greater_than", 0))
    mart.run()
    mart.execute(BAD_LOAD)
    mart.define(quarantine_to=REJECTS)
    assert (
        "1 of 4 rows (25%) break a row condition, and up to 1%" in mart.run(status=1).json["publications"][0]["error"]
    )
    assert not mart.execute("SHOW TABLES LIKE 'rejects' IN SCHEMA shop.mart")

    kept = mart.stages()
    mart.define(quarantine_to=REJECTS, max_bad_percentage=25)
    mart.execute("UPDATE shop.core.orders SET id = 3 WHERE id = 2")
    mart.run()
    assert (mart.ids(), mart.execute(f"SELECT id, dq_failed FROM {REJECTS}")) == ([1, 3, 4], [(9, '["rows"]')])
    assert (mart.stages(), mart.reasons()) == (kept, [])

    mart.execute(f"{BAD_LOAD}; {GOOD_LOAD}")
    blocker = mart.run(status=1).results["max_bad_percentage"]
    assert len(mart.execute(blocker["failing_rows_query"])) == 2
    mart.define(quarantine_to=REJECTS, max_bad_percentage=50)
    mart.checked_by(rows(), volume("greater_than", 4))
    assert mart.run(status=1).verdicts["volume"] == ("fail", 4)
    assert (mart.ids(), mart.ids(REJECTS)) == ([1, 3, 4], [9])

    counts = [(one["status"], one["rows"], one["quarantined"]) for one in mart.history()]
    assert counts == [*[("blocked", 4, 2)] * 2, ("published", 3, 1), ("blocked", 3, 1), ("published", 3, None)]
    assert "3 rows, 1 quarantined" in mart("history", output="text").out


def test_the_bad_rows_are_written_only_with_the_good(mart, dq):
    mart.execute(f"CREATE ROLE publisher; CREATE SCHEMA shop.held; {BAD_LOAD}")
    mart.files.settings(defaults={"schedule": {"type": "manual"}})
    rejects, role = "shop.held.rejects", ("--role", "publisher")
    mart.define(quarantine_to=rejects, max_bad_percentage=100)
    heal(mart.account, dq, *role)
    mart.run(*role)
    mart.execute(f"ALTER TABLE {rejects} ALTER COLUMN id SET NOT NULL; {GOOD_LOAD}")
    mart.execute("INSERT INTO shop.core.orders VALUES (NULL, -1, 'open', NULL)")
    mart.run(*role, status=3)
    assert (mart.ids(), mart.ids(rejects)) == ([1, 2, 4], [9])

    mart.define(quarantine_to=rejects, max_bad_percentage=100, sql=WIDER)
    with mart.account.refusing("^CREATE OR REPLACE TABLE SHOP.HELD"):
        assert "was published, but its bad rows are only in" in mart.run(*role, "--republish", status=3).said()
    assert "created anew" in mart.run(*role).said("warning")
    assert (mart.ids(), mart.ids(rejects)) == ([1, 2, 4, 5], [9, None])


def test_a_reader_of_the_bad_rows_goes_after_their_publication(mart):
    def define(sql, limit):
        writer = {"target": TARGET, "sql": sql, "quarantine_to": REJECTS, "max_bad_percentage": limit}
        mart.define(writer, target="shop.mart.a_review", sql=f"select id from {REJECTS}")

    mart.execute(BAD_LOAD)
    define(WIDER, 1)
    assert f"It reads the bad rows of {TARGET}, which" in mart.run(status=1).json["publications"][1]["error"]
    define(WIDER, 25)
    mart.run()
    assert mart.ids("shop.mart.a_review") == [9]

    define("select * from shop.mart.a_review", 25)
    assert f"reads the bad rows of {TARGET}" in mart.run(status=2).said()
    mart.execute(f"CREATE VIEW shop.core.again AS SELECT id, amount FROM {REJECTS}")
    define("select * from shop.core.again", 100)
    assert "reads its quarantine_to table through a view" in mart.run("--republish", status=3).said()


def test_nothing_is_built_for_another_table_or_without_a_row_condition(mart):
    mart.define(quarantine_to="shop.core.customers")
    assert "quarantine did not make it" in mart.run("--adopt", status=2).said()
    mart.define(quarantine_to="shop.nowhere.rejects")
    assert "SHOP.NOWHERE does not exist" in mart.run(status=2).said()
    mart.define(quarantine_to=REJECTS)
    mart.checked_by(volume())
    assert "no row condition" in mart.run(status=2).said()
    assert mart.stages() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"quarantine_to": "shop.other.rejects"}, "outside publish_to"),
        ({"quarantine_to": TARGET}, "is the publication's target"),
        ({"quarantine_to": "shop.core.orders"}, "its query reads it"),
        ({"quarantine_to": "shop.mart.second"}, "is written at"),
        ({"quarantine_to": REJECTS, "kind": "view"}, "a view stores no rows"),
        ({"quarantine_to": REJECTS, "max_bad_percentage": 101}, "from 0 to 100"),
        ({"max_bad_percentage": 5}, "Add that key"),
    ],
)
def test_bad_keys(files, dq, keys, message):
    files.settings(publish_to=["shop.mart", "shop.core"])
    entries = [{"target": TARGET, "sql": WIDER, **keys}, {"target": "shop.mart.second", "sql": "select 1 as n"}]
    files.text(json.dumps({"version": 1, "publications": entries}))
    assert message in dq("validate", status=2).said()


def test_the_command_quarantine_does_not_replace_a_publications_bad_rows(mart, dq):
    mart.checked_by(rows())
    mart.define(quarantine_to=REJECTS, max_bad_percentage=100)
    mart.execute(BAD_LOAD)
    mart.run()
    ran = dq("quarantine", "--select", TARGET, "--good", "good", "--bad", REJECTS, status=2)
    assert "never overwritten" in ran.said()
    assert 9 in mart.ids(REJECTS)
