"""What is overwritten, and what survives."""

import pytest

from tests.support.account import ddl
from tests.support.files import metric, rows, volume
from tests.support.publications import BAD_LOAD, GOOD_LOAD, SALES, TARGET, WIDER

pytestmark = pytest.mark.slow
ROLES = """
CREATE ROLE reader; CREATE ROLE publisher;
GRANT USAGE ON DATABASE shop TO ROLE public; GRANT USAGE ON ALL SCHEMAS IN DATABASE shop TO ROLE public;
GRANT USAGE ON DATABASE sandbox TO ROLE publisher; GRANT ALL ON SCHEMA sandbox.dq TO ROLE publisher;
GRANT CREATE TABLE, CREATE VIEW ON SCHEMA shop.mart TO ROLE publisher;
GRANT SELECT ON TABLE shop.core.orders TO ROLE publisher;
CREATE MASKING POLICY shop.core.hide AS (v NUMBER) RETURNS NUMBER -> IFF(CURRENT_ROLE() = 'READER', 0, v);
CREATE ROW ACCESS POLICY shop.core.few AS (v NUMBER) RETURNS BOOLEAN -> CURRENT_ROLE() <> 'READER' OR v > 3;
CREATE TAG shop.core.secret;
"""
MASK = "MODIFY COLUMN amount SET MASKING POLICY shop.core.hide"
ROW_POLICY = "ADD ROW ACCESS POLICY shop.core.few ON (id)"
AS_PUBLISHER = ("--role", "publisher")


def as_reader(mart, query=f"SELECT id, amount FROM {TARGET} ORDER BY id"):
    return mart.execute(f"USE ROLE reader; {query}")


def test_nothing_is_overwritten_by_surprise(mart):
    mart.execute(f"CREATE TABLE {TARGET} AS SELECT 0 AS id")
    with mart.account.watching() as sent:
        assert "never published it" in mart.run("--republish", status=2).said()
    assert (ddl(sent), mart.ids()) == ([], [0])
    mart.run("--adopt")
    assert "never published it" in mart.run("--project", "other", status=2).said()
    mart.define(sql=f"{SALES} and id > 1")
    assert "--republish" in mart.run("--adopt", status=2).said()
    mart.run("--republish")
    assert mart.ids() == [2, 4]
    mart.execute(f"CREATE OR REPLACE TABLE {TARGET} CLONE {TARGET}")
    assert "was replaced after we published it" in mart.run(status=2).said()
    mart.define(kind="view")
    assert "Drop it first" in mart.run("--adopt", "--republish", status=2).said()
    mart.define(target="shop.mrat.sales")
    assert "the schema SHOP.MRAT does not exist" in mart.run(status=2).said()


@pytest.mark.parametrize("statement", ["CREATE TRANSIENT TABLE", f"CREATE TABLE {TARGET.upper()}"])
def test_a_table_that_appears_meanwhile_is_left_alone(mart, statement):
    theirs = f"CREATE TABLE {TARGET} AS {SALES.replace('id,', 'id + 10 AS id,')}"
    with mart.before(statement, lambda: mart.execute(theirs)):
        mart.run(status=3)
    mart.run(status=2)
    assert mart.ids() == [11, 12, 14]


@pytest.mark.parametrize("kind", ["table", "view"])
def test_grants_policies_tags_and_our_dmfs_survive(mart, dq, kind):
    mart.execute(f"{ROLES} GRANT SELECT ON FUTURE {kind}S IN SCHEMA shop.mart TO ROLE reader")
    mart.define(kind=kind)
    mart.checked_by(rows(), metric("null_count", "id"))
    mart.run()
    mart.execute(f"REVOKE SELECT ON FUTURE {kind}S IN SCHEMA shop.mart FROM ROLE reader")
    tags = ("SET TAG shop.core.secret = 'it''s'", "MODIFY COLUMN id SET TAG shop.core.secret = 'key'")
    for change in (MASK, ROW_POLICY, *tags, "SET COMMENT = 'For finance'", *["SET SECURE"] * (kind == "view")):
        mart.execute(f"ALTER {kind} {TARGET} {change}")
    dq("apply", status=0)
    attached = mart.account.associations(TARGET)
    mart.execute(GOOD_LOAD)
    mart.run()
    assert (as_reader(mart), mart.account.associations(TARGET)) == ([(4, 0), (5, 0)], attached)

    mart.define(kind=kind, sql=WIDER)
    mart.run("--republish")
    assert as_reader(mart, f"SELECT * FROM {TARGET} ORDER BY id") == [(4, 0, "sent"), (5, 0, "open")]
    tagged = f"SELECT tag_value FROM TABLE(shop.information_schema.tag_references_all_columns('{TARGET}', 'table'))"
    assert mart.execute(tagged) == [("key",), ("it's",), ("it's",)]
    ((definition,),) = mart.execute(f"SELECT GET_DDL('{kind}', '{TARGET}')")
    assert ("For finance" in definition, "secure" in definition) == (True, kind == "view")
    assert mart.account.associations(TARGET).keys() == attached.keys()
    assert (dq("plan").json["changes"], mart.reasons()) == ([], [])


@pytest.mark.parametrize(
    ("change", "sql", "lost"),
    [
        (MASK, SALES.replace("amount", "amount as total"), "the masking policy SHOP.CORE.HIDE, which needs AMOUNT"),
        (ROW_POLICY, "select amount from core.orders", "the row access policy SHOP.CORE.FEW, which needs ID"),
        ("MODIFY COLUMN id SET TAG shop.core.secret = 'x'", "select 'a' as id", "the tag SHOP.CORE.SECRET on ID"),
        ("ADD DATA METRIC FUNCTION snowflake.core.null_count ON (id)", WIDER, "someone else's DMF NULL_COUNT(ID)"),
    ],
)
def test_it_refuses_to_lose_what_is_not_ours(mart, change, sql, lost):
    mart.checked_by()
    mart.execute(f"{ROLES} CREATE TABLE {TARGET} AS {SALES}; ALTER TABLE {TARGET} {change}; {GOOD_LOAD}")
    mart.run("--adopt")
    mart.define(sql=sql)
    assert lost in mart.run("--republish", status=3).said()
    assert mart.execute(f"SELECT * FROM {TARGET} WHERE id = 5") == [(5, 7)]


def test_a_policy_that_the_role_cannot_list_is_not_lost(mart):
    mart.execute(ROLES)
    mart.run(*AS_PUBLISHER)
    mart.execute(f"ALTER TABLE {TARGET} {ROW_POLICY}; GRANT SELECT ON TABLE {TARGET} TO ROLE reader")
    mart.define(sql=WIDER)
    assert "a policy that this role may not apply" in mart.run("--republish", *AS_PUBLISHER, status=3).said()
    assert "its owner, PUBLISHER" in mart.run("--republish", status=3).said()
    mart.execute("GRANT APPLY ON ROW ACCESS POLICY shop.core.few TO ROLE publisher")
    mart.run("--republish", *AS_PUBLISHER)
    assert as_reader(mart, f"SELECT id, status FROM {TARGET}") == [(4, "sent")]


def test_columns_that_would_round_the_checked_values_are_replaced(mart):
    mart.account.snowflake.standard_edition = True
    mart.execute(
        f"CREATE TRANSIENT TABLE {TARGET} (id NUMBER NOT NULL COMMENT 'Key', amount NUMBER(38,0)) CLUSTER BY (id)"
    )
    mart.run("--adopt")
    assert mart.execute(f"SELECT amount FROM {TARGET} WHERE id = 1") == [(10.5,)]
    ((definition,),) = mart.execute(f"SELECT GET_DDL('table', '{TARGET}')")
    assert "TRANSIENT" in definition
    assert "NOT NULL COMMENT 'Key'" in definition
    assert "LINEAR(id)" in mart.execute("SHOW TABLES IN SCHEMA shop.mart")[0]


def test_names_that_need_quotes(mart):
    target = 'shop.mart."Net ""Sales"" 100%"'
    mart.checked_by(rows(entity=target, field='"Sum\'s"'))
    for columns in ('id, amount as "Sum\'s"', 'id, amount as "Sum\'s", status'):
        mart.define(target=target, sql=f"select {columns} from core.orders where status not like 'v%'")
        assert mart.run("--republish").verdicts == {"rows": ("pass", 0)}
    assert (mart.ids(target), mart.reasons(target)) == ([1, 2, 4], [])


def test_only_our_own_old_stages_are_cleared(mart, clock):
    mart.execute(BAD_LOAD)
    mart.run("--project", "other", status=1)
    (others,) = mart.stages()
    old = mart.run(status=1).json["publications"][0]["stage"]
    mart.execute(f"CREATE TRANSIENT TABLE {old}_COPY CLONE {old}")
    clock(days=2)
    recent = mart.run(status=1).json["publications"][0]["stage"]
    clock(days=2)
    mart.execute("DELETE FROM shop.core.orders WHERE id = 9")
    mart.run()
    assert {f"SANDBOX.DQ.{name}" for name in mart.stages()} == {f"SANDBOX.DQ.{others}", f"{old}_COPY", recent}


@pytest.mark.parametrize("kind", ["table", "view"])
def test_a_dmf_of_the_schema_does_not_stop_a_replacement(mart, dq, kind):
    row_count = "DATA METRIC FUNCTION snowflake.core.row_count ON ()"
    mart.execute(f"ALTER SCHEMA shop.mart ADD {row_count}; ALTER SCHEMA sandbox.dq ADD {row_count}")
    named = {"name": "named", "type": "dmf", "function": "snowflake.core.row_count", "fields": []}
    mart.checked_by(rows(), volume(), named | {"expectation": "VALUE > 0"})
    mart.define(kind=kind)
    mart.run()
    dq("apply", status=0)
    attached, expected = mart.account.associations(TARGET), mart.account.expectations(TARGET)
    assert (len(attached), len(expected)) == (3, 3)

    mart.define(kind=kind, sql=WIDER)
    mart.run("--republish")
    assert (mart.account.associations(TARGET).keys(), mart.account.expectations(TARGET)) == (attached.keys(), expected)
    assert (dq("plan").json["changes"], mart.reasons()) == ([], [])

    mart.execute(f"ALTER {kind} {TARGET} MODIFY {row_count} ADD EXPECTATION theirs (VALUE > 1)")
    mart.define(kind=kind)
    assert "someone else's expectation on ROW_COUNT()" in mart.run("--republish", status=3).said()
