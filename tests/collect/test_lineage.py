"""Column lineage. The tables of cases need no warehouse: they give a definition and its exact lineage."""

import pytest

from airflow_dq_provider.collect.lineage import Lineage
from airflow_dq_provider.collect.objects import Column, Inventory, Relation, Routine
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.tables import ColumnType

HOME = SchemaName("D", "S")


def relation(name, columns, definition=None):
    own = {column: Column(column, ColumnType("NUMBER")) for column in columns.split()}
    return Relation(HOME.object(name), "view" if definition else "table", definition=definition, columns=own)


def lineage():
    tables = (relation("T", "A B C"), relation("U", "A K"), relation("OUT", "X Y"))
    return Lineage(None, Inventory(tables={table.name: table for table in tables}))


def short(paths):
    """'X<T.A' is selected, and 'filter:T.C' is not. A source that is not known is '?'."""
    return {
        (f"{trail.column}<" if trail.column else f"{trail.role}:")
        + ">".join(f"{step.table.name}.{step.column or '*'}" if step.table.name else "?" for step in trail.path)
        for trail in paths
    }


VIEWS = {
    "SELECT a + b, 1 FROM t WHERE c > 0 ORDER BY b": "X<T.A X<T.B filter:T.C order:T.B",
    "SELECT a AS k, SUM(b) s FROM t GROUP BY 1 HAVING MAX(c) > 1 ORDER BY s": (
        "X<T.A Y<T.B group:T.A filter:T.C order:T.B"
    ),
    "SELECT a, COUNT(*) FROM t GROUP BY ALL": "X<T.A group:T.A",
    "SELECT * EXCLUDE (b) FROM d.s.t": "X<T.A Y<T.C",
    "SELECT b, k FROM t JOIN u USING (a)": "X<T.B Y<U.K join:T.A join:U.A",
    "SELECT a + 1 AS n, n * b FROM t": "X<T.A Y<T.A Y<T.B",
    "WITH u AS (SELECT b AS a, c FROM t), idle AS (SELECT 1 FROM t WHERE a = 1) SELECT * FROM u": "X<T.B Y<T.C",
    "SELECT a, b FROM t UNION ALL SELECT k, a FROM u WHERE k > 0": "X<T.A X<U.K Y<T.B Y<U.A filter:U.K",
    "SELECT a, b FROM t MINUS SELECT k, 1 FROM u": "X<T.A Y<T.B filter:U.K",
    "SELECT a, (SELECT MAX(k) FROM u WHERE u.a = t.c) FROM t": "X<T.A Y<U.K filter:U.A filter:T.C",
    "SELECT a, b FROM t WHERE c IN (SELECT k FROM u)": "X<T.A Y<T.B filter:T.C filter:U.K",
    "SELECT a, b FROM t WHERE EXISTS (SELECT * FROM u WHERE k = c)": "X<T.A Y<T.B filter:T.C filter:U.K",
    "SELECT a, 1 FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY b ORDER BY c) = 1": "X<T.A filter:T.B filter:T.C",
    "SELECT a, f.value:name FROM t, LATERAL FLATTEN(input => b) f": "X<T.A Y<T.B",
    "SELECT a, value FROM t, LATERAL FLATTEN(b)": "X<T.A Y<T.B",
    "SELECT a, value:name FROM t, TABLE(FLATTEN(input => b))": "X<T.A Y<T.B",
    "SELECT a, value FROM t, LATERAL SPLIT_TO_TABLE(b, ',')": "X<T.A Y<T.B",
    "SELECT column2, b FROM t, VALUES (1, 2), (3, 4)": "Y<T.B",
    "SELECT a, z.m FROM t, LATERAL (SELECT MAX(k) m FROM u WHERE u.a = t.c) z": "X<T.A Y<U.K filter:U.A filter:T.C",
    "WITH RECURSIVE r(n, m) AS (SELECT a, b FROM t UNION ALL SELECT m, k FROM r, u) SELECT * FROM r": (
        "X<T.A X<T.B X<U.K Y<T.B Y<U.K"
    ),
    "SELECT a, val FROM t UNPIVOT (val FOR name IN (b, c))": "X<T.A Y<T.B Y<T.C",
    "SELECT a, one FROM t PIVOT (SUM(b) FOR c IN (1, 2)) AS p (a, one, two)": "X<T.A Y<T.B Y<T.C",
    "SELECT a AS n, b AS n FROM IDENTIFIER('d.s.t')": "X<T.A Y<T.B",
    "SELECT a, OBJECT_CONSTRUCT(*) FROM u": "X<U.A Y<U.A Y<U.K",
    "SELECT a, b FROM t AS renamed (b, a)": "X<T.B Y<T.A",
    "SELECT $2, IDENTIFIER('a') FROM t": "X<? Y<?",
    "SELECT p, q FROM hidden": "X<HIDDEN.P Y<HIDDEN.Q",
    "SELECT a, b FROM t MATCH_RECOGNIZE (ORDER BY a MEASURES FIRST(c) AS b PATTERN (p) DEFINE p AS c > 0)": "X<? Y<?",
    "SELECT * FROM hidden": "X<? Y<?",
    "SELECT nonsense FROM (": "X<? Y<?",
}


@pytest.mark.parametrize(("query", "expected"), VIEWS.items())
def test_views(query, expected):
    view = relation("V", "X Y", f"create or replace secure view v (x comment 'as', y) comment = 'a' as {query};")
    assert short(lineage().of_view(view)) == set(expected.split())


PROCEDURES = {
    "INSERT INTO out (y, x) SELECT a, b FROM t WHERE c = :n": "Y<T.A X<T.B filter:T.C",
    "INSERT OVERWRITE INTO out WITH w AS (SELECT * FROM u) SELECT * FROM w": "X<U.A Y<U.K",
    "INSERT INTO out VALUES (1, (SELECT MAX(k) FROM u))": "Y<U.K",
    "INSERT ALL WHEN c > 1 THEN INTO out (y) VALUES (b) SELECT * FROM t": "Y<T.B filter:T.C",
    "UPDATE out o SET x = b, y = x FROM t, u WHERE t.a = u.k": "X<T.B Y<OUT.X filter:T.A filter:U.K",
    "DELETE FROM out USING u WHERE x = k": "filter:OUT.X filter:U.K",
    "MERGE INTO out o USING (SELECT a AS x, b, c FROM t) s ON o.x = s.x WHEN MATCHED AND c > 0 THEN UPDATE SET y = b "
    "WHEN NOT MATCHED THEN INSERT (x) VALUES (x)": "Y<T.B X<T.A join:OUT.X join:T.A filter:T.C",
    "CREATE OR REPLACE TABLE out AS SELECT a AS p FROM t": "P<T.A",
    "CREATE TEMP TABLE w AS SELECT a, b FROM t WHERE c > 0; INSERT INTO out SELECT * FROM w": (
        "X<W.A>T.A Y<W.B>T.B filter:W.*>T.C"
    ),
    "CREATE TEMP TABLE w LIKE u; INSERT INTO w SELECT b, c FROM t; INSERT INTO out SELECT * FROM w": (
        "X<W.A>T.B Y<W.K>T.C"
    ),
    "IF ((SELECT COUNT(*) FROM u) > 0) THEN INSERT INTO out (x) SELECT a FROM t; ELSE TRUNCATE out; END IF": "X<T.A",
    "FOR r IN c DO EXECUTE IMMEDIATE 'INSERT INTO out (x) SELECT k FROM u'; END FOR": "X<U.K",
    "ALTER TABLE u SWAP WITH out": "A<U.A K<U.K",
    "ALTER TABLE t RENAME COLUMN a TO z; ALTER TASK k RENAME TO out; ALTER TABLE u RENAME TO out": "A<U.A K<U.K",
    "CREATE DYNAMIC TABLE out TARGET_LAG = '1 hour' WAREHOUSE = w AS SELECT a FROM t": "A<T.A",
    "CREATE ICEBERG TABLE out CATALOG = 'SNOWFLAKE' AS SELECT a FROM t": "A<T.A",
    "CREATE MATERIALIZED VIEW out AS SELECT a FROM t": "A<T.A",
}


def procedure(body):
    script = f"DECLARE n INT DEFAULT 0; BEGIN -- insert; \n {body}; RETURN 'select; done'; END;"
    return Routine(HOME.object("P"), "procedure", (), "SQL", script)


@pytest.mark.parametrize(("body", "expected"), PROCEDURES.items())
def test_procedures(body, expected):
    traced, own = lineage(), procedure(body)
    assert short(traced.of_procedure(own)[HOME.object("OUT")]) == set(expected.split())
    assert traced.definition(own).problems == []


def test_bare_names_follow_use():
    uses = ("USE WAREHOUSE w", "USE SCHEMA other", "USE ROLE r", "USE DATABASE e", "USE f.g", "USE SCHEMA h.i")
    definition = lineage().definition(procedure(";".join(f"{use}; TRUNCATE out" for use in uses)))
    homes = [".".join(step.target[:2]) for step in definition.steps]
    assert (homes, definition.problems) == (["D.S", "D.OTHER", "D.OTHER", "E.PUBLIC", "F.G", "H.I"], [])


def test_a_function_of_another_warehouse_may_be_a_users():
    view = relation("V", "X", "SELECT Safe_Divide(a, b) FROM t")
    assert [call[:3] for call in lineage().definition(view).calls] == [(HOME.object("SAFE_DIVIDE"), "function", 2)]


def test_a_statement_that_cannot_be_followed_costs_only_itself():
    own = procedure(
        "SELECT MAX(a), MIN(a) INTO :n, :m FROM u; EXECUTE IMMEDIATE 'DELETE FROM ' || :name;"
        "INSERT INTO IDENTIFIER(:name) SELECT 1; INSERT INTO; INSERT INTO out (x) SELECT a FROM t"
    )
    traced = lineage()
    assert short(traced.of_procedure(own)[HOME.object("OUT")]) == {"X<T.A"}
    assert {name.name for name in traced.definition(own).reads} == {"T", "U"}
    assert [fault.split()[-1] for fault in traced.definition(own).problems][:2] == ["followed.", "followed."]
    assert len(traced.definition(own).problems) == 3


def test_steps_lead_through_other_databases_to_the_source(shop, collect):
    shop.execute(
        """
        CREATE VIEW shop.core.live AS SELECT * FROM shop.core.orders WHERE status <> 'void';
        CREATE DATABASE bi; USE SCHEMA bi.public;
        CREATE VIEW daily AS SELECT day, SUM(amount) AS total FROM shop.core.live GROUP BY day;
        CREATE TABLE kept (day DATE, total NUMBER);
        CREATE PROCEDURE keep() RETURNS STRING LANGUAGE SQL AS $$
          BEGIN TRUNCATE TABLE kept; INSERT INTO kept SELECT * FROM daily; RETURN 'done'; END $$;
        """
    )
    found = collect("bi", "--with", "lineage")

    def paths(entries):
        return {(one["column"], one["role"]): [f"{s['table']}.{s['column']}" for s in one["path"]] for one in entries}

    assert paths(found.tables["DAILY"]["lineage"]) == {
        ("DAY", "selected"): ["SHOP.CORE.LIVE.DAY", "SHOP.CORE.ORDERS.DAY"],
        ("TOTAL", "selected"): ["SHOP.CORE.LIVE.AMOUNT", "SHOP.CORE.ORDERS.AMOUNT"],
        (None, "group"): ["SHOP.CORE.LIVE.DAY", "SHOP.CORE.ORDERS.DAY"],
        (None, "filter"): ["SHOP.CORE.LIVE.None", "SHOP.CORE.ORDERS.STATUS"],
    }
    (written,) = found.json["procedures"][0]["writes"]
    assert (written["table"], written["operations"]) == ("BI.PUBLIC.KEPT", ["truncate", "insert"])
    assert paths(written["lineage"])["TOTAL", "selected"][::2] == ["BI.PUBLIC.DAILY.TOTAL", "SHOP.CORE.ORDERS.AMOUNT"]
    assert found.tables["KEPT"]["upstreams"] == ["BI.PUBLIC.DAILY"]
    assert found.json["gaps"] == []
