"""The core of a collection, through the command line and the sandbox."""

import json
import threading
from datetime import datetime, timedelta

import pytest

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect import reader as catalog_reader
from airflow_dq_provider.model.errors import CancelledError
from airflow_dq_provider.sandbox import SandboxError
from tests.support.command import invoke
from tests.support.files import ENDLESS

MORE = """
CREATE SCHEMA shop.mart COMMENT = 'for finance';
CREATE TRANSIENT TABLE shop.mart.lines (
  order_id INT, line INT DEFAULT 1 COMMENT 'from one', sku VARCHAR(12) NOT NULL UNIQUE, PRIMARY KEY (line, order_id)
) COMMENT = 'it''s lines';
CREATE TABLE shop.mart.notes (a INT, b INT, FOREIGN KEY (b, a) REFERENCES shop.mart.lines (line, order_id));
CREATE VIEW shop.mart.open_orders AS SELECT id, amount FROM shop.core.orders WHERE status = 'open';
CREATE MATERIALIZED VIEW shop.mart.days AS SELECT day FROM shop.core.orders;
"""


def test_tables_come_with_their_columns_keys_definitions_and_links(shop, collect):
    shop.execute(MORE)
    with shop.watching() as sent:
        found = collect("shop")
    assert {sql.split()[0] for sql in sent} == {"SELECT", "SHOW"}
    assert found.json["gaps"] == found.ran.json["problems"] == []
    assert {name: (table["kind"], table["upstreams"]) for name, table in found.tables.items()} == {
        "CUSTOMERS": ("table", []),
        "ORDERS": ("table", []),
        "LINES": ("table", []),
        "NOTES": ("table", []),
        "OPEN_ORDERS": ("view", ["SHOP.CORE.ORDERS"]),
        "DAYS": ("materialized view", ["SHOP.CORE.ORDERS"]),
    }
    lines, orders = found.tables["LINES"], found.tables["ORDERS"]
    assert [(c["name"], c["type"], c["nullable"], c["default"], c["comment"]) for c in lines["columns"][1:]] == [
        ("LINE", "NUMBER(38,0)", False, "1", "from one"),
        ("SKU", "VARCHAR(12)", False, None, None),
    ]
    assert (lines["primary_key"], lines["unique_keys"]) == (["LINE", "ORDER_ID"], [["SKU"]])
    assert found.tables["NOTES"]["foreign_keys"] == [
        {"columns": ["B", "A"], "table": "SHOP.MART.LINES", "referenced": ["LINE", "ORDER_ID"]}
    ]
    assert (lines["comment"], lines["transient"], orders["transient"]) == ("it's lines", True, False)
    assert (orders["rows"], orders["owner"], orders["dynamic"]) == (4, "SYSADMIN", False)
    assert orders["bytes"] > 0
    assert orders["last_ddl_by"]
    assert datetime.fromisoformat(orders["created"]).utcoffset() == timedelta(0)
    assert "status = 'open'" in found.tables["OPEN_ORDERS"]["definition"]
    assert {"name": "SHOP.MART", "comment": "for finance"}.items() <= found.json["schemas"][1].items()
    account = found.json["account"]
    assert account["url"].endswith(".snowflakecomputing.com")
    assert orders["url"] == f"{account['snowsight']}/#/data/databases/SHOP/schemas/CORE/table/ORDERS"


def test_dynamic_and_iceberg_tables_are_tables_with_a_flag(shop, collect, monkeypatch):
    shop.execute(
        """
        CREATE DYNAMIC TABLE shop.core.totals TARGET_LAG = '1 hour' WAREHOUSE = w
          AS SELECT SUM(amount) AS total FROM shop.core.orders;
        CREATE ICEBERG TABLE shop.core.lake (a INT) CATALOG = 'SNOWFLAKE';
        """
    )
    found = collect("shop", "--include", "totals", "--include", "lake")
    assert {name: (t["kind"], t["dynamic"], t["iceberg"], t["upstreams"]) for name, t in found.tables.items()} == {
        "TOTALS": ("table", True, False, ["SHOP.CORE.ORDERS"]),
        "LAKE": ("table", False, True, []),
    }
    # The sandbox has no SHOW DYNAMIC TABLES, so this answers with the columns that Snowflake documents.
    text = "create dynamic table totals(total) target_lag = '1 hour' warehouse = w as select sum(amount) from orders"
    shown, query = (
        [{"SCHEMA_NAME": "CORE", "NAME": "TOTALS", "TEXT": text, "TARGET_LAG": "1 hour"}],
        SnowflakeAdapter.query,
    )
    monkeypatch.setattr(
        SnowflakeAdapter, "query", lambda self, sql: shown if "SHOW DYNAMIC" in sql else query(self, sql)
    )
    totals = collect("shop", "--with", "lineage").tables["TOTALS"]
    assert (totals["target_lag"], totals["lineage"][0]["source"]["column"]) == ("1 hour", "AMOUNT")


def test_each_overload_is_apart_and_has_its_own_dependencies(shop, collect):
    shop.execute(
        """
        USE SCHEMA shop.core;
        CREATE FUNCTION rate(a NUMBER) RETURNS NUMBER AS 'SELECT MAX(id) + a FROM orders';
        CREATE FUNCTION rate(a NUMBER, b NUMBER) RETURNS NUMBER AS 'a + b + (SELECT COUNT(*) FROM customers)';
        CREATE FUNCTION tidy(a STRING) RETURNS STRING LANGUAGE PYTHON RUNTIME_VERSION = '3.11'
          PACKAGES = ('numpy', 'pandas') HANDLER = 'run' AS $$def run(a): return a$$;
        CREATE VIEW rated AS SELECT shop.core.rate(id) AS r FROM customers;
        CREATE PROCEDURE clear(n INT) RETURNS STRING LANGUAGE SQL AS $$BEGIN DELETE FROM orders; END$$;
        CREATE PROCEDURE nightly() RETURNS STRING LANGUAGE SQL AS $$BEGIN CALL clear(1); CALL ops.public.done(); END$$;
        CREATE DATA METRIC FUNCTION strays(t TABLE(a INT, b INT)) RETURNS INT
          AS 'SELECT COUNT(*) FROM t WHERE a NOT IN (SELECT id FROM customers)';
        ALTER TABLE orders ADD DATA METRIC FUNCTION strays ON (id, amount);
        """
    )
    found = collect("shop.core", "--with", "dmfs")
    functions = {one["signature"].removeprefix("SHOP.CORE."): one for one in found.json["functions"]}
    (strays,) = (name for name, one in functions.items() if one["kind"] == "dmf")
    assert functions.keys() == {"RATE(NUMBER)", "RATE(NUMBER, NUMBER)", "TIDY(VARCHAR)", strays}
    tidy = functions["TIDY(VARCHAR)"]
    assert (tidy["language"], tidy["runtime"], tidy["packages"]) == ("PYTHON", "3.11", ["numpy", "pandas"])
    assert tidy["returns"].startswith("VARCHAR")
    assert len(functions[strays]["arguments"]) == 1
    assert {tuple(part.removeprefix("SHOP.CORE.") for part in edge) for edge in found.edges} == {
        ("RATE(NUMBER)", "reads", "ORDERS"),
        ("RATE(NUMBER, NUMBER)", "reads", "CUSTOMERS"),
        ("RATED", "reads", "CUSTOMERS"),
        ("RATED", "calls", "RATE(NUMBER)"),
        ("CLEAR(NUMBER)", "reads", "ORDERS"),
        ("NIGHTLY()", "calls", "CLEAR(NUMBER)"),
        ("NIGHTLY()", "calls", "OPS.PUBLIC.DONE"),
        (strays, "reads", "CUSTOMERS"),
        (strays, "measures", "ORDERS"),
    }


def test_awkward_names_stay_names(account, collect):
    account.execute(
        """
        CREATE DATABASE "my.Db"; CREATE SCHEMA "my.Db"."it's"; USE SCHEMA "my.Db"."it's";
        CREATE TABLE "a""b/c" ("Unit Price" INT, "select" VARCHAR) AS SELECT 1, 'x';
        CREATE VIEW "order" AS SELECT "Unit Price" AS "é" FROM "a""b/c";
        """
    )
    found = collect('"my.Db"."it\'s"', "--with", "all", "--examples", "1")
    table, view = found.json["tables"]
    assert found.json["gaps"] == []
    assert view["upstreams"] == [table["name"]] == ['"my.Db"."it\'s"."a""b/c"']
    assert table["url"].endswith("/my.Db/schemas/it%27s/table/a%22b%2Fc")
    assert [(one["column"], one["source"]["column"]) for one in view["lineage"]] == [("é", "Unit Price")]
    assert table["columns"][1]["profile"]["examples"] == [{"value": "x", "count": 1}]


def test_patterns(shop, collect):
    shop.execute(MORE)
    cases = {
        ("--include", "o*"): {"ORDERS", "OPEN_ORDERS"},
        ("--include", "*orders", "--exclude", "mart.*"): {"ORDERS"},
        ("--include", "shop.core", "--include", "shop.*.days"): {"ORDERS", "CUSTOMERS", "DAYS"},
    }
    for flags, names in cases.items():
        found = collect("shop", *flags)
        assert found.tables.keys() == names
        schemas = {table["name"].rpartition(".")[0] for table in found.json["tables"]}
        assert {schema["name"] for schema in found.json["schemas"]} == schemas


def test_bad_input_is_explained_and_nothing_is_written(shop, tmp_path):
    cases = {
        ("shpo",): "no database 'shpo', or this role may not see it. Did you mean 'SHOP'?",
        ("shop.cor",): "no schema 'cor' in SHOP",
        ("shop.core.orders",): "must be written as DATABASE or DATABASE.SCHEMA",
        ("shop", "--with", "linage"): "Did you mean 'lineage'?",
        ("shop", "--include", "nothing*"): "'nothing*' includes nothing",
        ("shop", "--examples", "3"): "Ask for the part 'profile'",
        ("shop", "--with", "profile", "--sample", "0"): "must be 'all', or from 1",
        ("shop", "--with", "profile", "--sample", "9" * 5000): "must be 'all', or from 1",
        ("shop", "--lookback", "30"): "one number and one unit",
        ("shop", "--datahub-env", "PRODD"): "Did you mean 'PROD'?",
        ("shop", "-o", tmp_path): "cannot be written",
        ("shop", "-o", f"{tmp_path}/folder/"): "cannot be written",
        ("shop", "-o", tmp_path / ("x" * 300)): "cannot be written",
    }
    for arguments, message in cases.items():
        ran = invoke("collect", "-o", tmp_path / "out.json", "--format", "json", *arguments)
        assert (ran.status, message in ran.said()) == (2, True), ran.out
    assert list(tmp_path.iterdir()) == []


def test_a_missing_privilege_or_a_hidden_definition_costs_only_its_part(shop, collect, reader):
    shop.execute(
        """
        CREATE VIEW shop.core.plain AS SELECT id FROM shop.core.orders;
        CREATE SECURE VIEW shop.core.secret AS SELECT id FROM shop.core.orders;
        """
    )
    found = collect("shop", "--with", "all", *reader())
    assert found.tables["PLAIN"]["upstreams"] == ["SHOP.CORE.ORDERS"]
    assert found.tables["SECRET"]["lineage"] == [{"column": "ID", "role": "selected", "source": None, "path": []}]
    assert found.columns("ORDERS", "profile")["AMOUNT"]["max"] == 25
    assert (found.json["tags"], found.json["policies"], found.tables["ORDERS"]["usage"]) == (None, None, None)
    assert found.gaps == {
        ("definition", "SHOP.CORE.SECRET"),
        ("values", "SHOP.CORE.SECRET"),
        *((part, "the account") for part in ("dependencies", "tags", "policies", "usage")),
    }
    assert "SNOWFLAKE.GOVERNANCE_VIEWER" in found.ran.said("warning")


def test_an_unreadable_catalog_is_a_fault_and_keeps_the_old_file(shop, collect):
    before = collect("shop").text
    with shop.refusing(r"INFORMATION_SCHEMA\.TABLES"):
        after = collect("shop", status=3)
    assert after.text == before
    assert "tables of SHOP cannot be read" in after.ran.said()


def test_statements_do_not_grow_with_tables(shop, collect):
    def statements(first, last):
        shop.execute(
            ";".join(
                f"CREATE TABLE shop.core.t{n} (a INT); CREATE VIEW shop.core.v{n} AS SELECT a FROM shop.core.t{n}"
                for n in range(first, last)
            )
        )
        with shop.watching() as sent:
            assert len(collect("shop", "--with", "lineage,tags,policies,usage,dmfs,streamlit").tables) == 2 * last + 2
        return len(sent)

    assert statements(0, 25) == statements(25, 55) <= 30


def test_a_question_that_is_too_broad_is_asked_again_in_halves(shop, collect):
    shop.execute(MORE)
    whole = collect("shop").json["tables"]

    def too_broad(sql):
        if ".COLUMNS" in sql and ("TABLE_NAME IN" not in sql or sql.count("', '") > 1):
            raise SandboxError("Information schema query returned too much data.")

    shop.snowflake.intercept = too_broad
    assert collect("shop").json["tables"] == whole


def test_a_listing_that_reaches_its_limit_is_read_by_schema_or_reported(shop, collect, monkeypatch):
    shop.execute(MORE)
    monkeypatch.setattr(catalog_reader, "_SHOW_LIMIT", 2)
    found = collect("shop")
    assert found.tables["LINES"]["primary_key"] == ["LINE", "ORDER_ID"]
    assert found.gaps == {("keys", "SHOP.MART")}


def test_the_operator_writes_a_file_or_an_object_and_sends_profiles(shop, tmp_path):
    from airflow.providers.common.compat.sdk import AirflowFailException

    from airflow_dq_provider.operators import CollectMetadataOperator

    def execute(**arguments):
        return CollectMetadataOperator(task_id="collect", **{"target": "shop.core"} | arguments).execute({})

    summary = execute(output_path=tmp_path / "new" / "a.json", exclude="cust*", datahub_conn_id="datahub_rest_default")
    assert (summary["counts"]["tables"], summary["reported"]) == (1, 1)
    assert json.loads((tmp_path / "new" / "a.json").read_text())["parts"] == ["profile"]
    execute(output_path=(tmp_path / "b" / "b.json").as_uri(), parts=["lineage", "usage"], lookback=timedelta(days=7))
    assert json.loads((tmp_path / "b" / "b.json").read_text())["parts"] == ["lineage", "usage"]
    with pytest.raises(AirflowFailException, match="would go nowhere"):
        execute()
    for wrong in ({"lookback": 30}, {"examples": "3", "parts": "profile"}):
        with pytest.raises(AirflowFailException, match=r"look-back '30'|'3' examples"):
            execute(output_path=tmp_path / "c.json", **wrong)
    with pytest.raises(AirflowFailException, match="no schema 'gone'"):
        execute(target="shop.gone", output_path=tmp_path / "c.json")


def test_query_timeout_and_a_kill_stop_a_collection(shop, tmp_path):
    from airflow_dq_provider.operators import CollectMetadataOperator

    shop.execute(f"CREATE VIEW shop.public.slow AS SELECT 1 AS n WHERE ({ENDLESS}) > 0")
    flags = "--with", "profile", "-o", tmp_path / "a.json", "--query-timeout", "3s"
    ran = invoke("collect", "shop.public", *flags)
    assert (ran.status, "query_timeout" in ran.err) == (3, True), ran.err
    task = CollectMetadataOperator(task_id="c", target="shop.public", parts="profile", output_path=tmp_path / "a.json")

    def kill_when_profiling(sql):
        if "FROM SHOP.PUBLIC.SLOW" in sql:
            threading.Thread(target=task.on_kill).start()

    shop.snowflake.intercept = kill_when_profiling
    with pytest.raises(CancelledError):
        task.execute({})
    assert not (tmp_path / "a.json").exists()
