"""Tags, policies, usage, DMFs and Streamlit apps."""

import pytest

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect.governance import ENTITY, TAG

GOVERNED = """
CREATE DATABASE rules; USE SCHEMA rules.public;
CREATE TAG pii ALLOWED_VALUES 'mail', 'name' COMMENT = 'personal';
CREATE TAG team; CREATE TAG unused;
CREATE MASKING POLICY stars AS (v STRING) RETURNS STRING -> IFF(CURRENT_ROLE() = 'SYSADMIN', v, '***');
CREATE MASKING POLICY zero AS (v NUMBER) RETURNS NUMBER -> IFF(CURRENT_ROLE() = 'SYSADMIN', v, 0);
CREATE ROW ACCESS POLICY live AS (s STRING) RETURNS BOOLEAN -> s <> 'void';
ALTER TAG pii SET MASKING POLICY stars;
ALTER SCHEMA shop.core SET TAG team = 'sales';
ALTER TABLE shop.core.customers SET TAG team = 'crm', pii = 'mail';
ALTER TABLE shop.core.customers MODIFY COLUMN email SET TAG snowflake.core.semantic_category = 'EMAIL';
ALTER TABLE shop.core.orders MODIFY COLUMN amount SET MASKING POLICY zero;
ALTER TABLE shop.core.orders ADD ROW ACCESS POLICY live ON (status);
"""


def test_tags_and_policies_and_where_they_apply(shop, collect):
    shop.execute(GOVERNED)
    found = collect("shop", "--with", "tags", "--with", "policies")
    assert [tuple(tag.values()) for tag in found.columns("CUSTOMERS", "tags")["EMAIL"]] == [
        ("RULES.PUBLIC.PII", "mail", "table"),
        ("RULES.PUBLIC.TEAM", "crm", "table"),
        ("SNOWFLAKE.CORE.SEMANTIC_CATEGORY", "EMAIL", "column"),
    ]
    assert found.tables["ORDERS"]["tags"] == [{"name": "RULES.PUBLIC.TEAM", "value": "sales", "level": "schema"}]
    pii, team, system = found.json["tags"]
    assert (pii["allowed_values"], pii["comment"]) == (["mail", "name"], "personal")
    assert (team["system"], system["system"]) == (False, True)

    policies = {policy["name"].rpartition(".")[2]: policy for policy in found.json["policies"]}
    assert (policies["LIVE"]["kind"], policies["LIVE"]["body"]) == ("row_access", "s <> 'void'")
    assert policies["STARS"]["tags"] == ["RULES.PUBLIC.PII"]
    assert {name: [tuple(use.values()) for use in one["applies_to"]] for name, one in policies.items()} == {
        "LIVE": [("SHOP.CORE.ORDERS", None, ["STATUS"], None)],
        "STARS": [("SHOP.CORE.CUSTOMERS", "EMAIL", [], "RULES.PUBLIC.PII")],
        "ZERO": [("SHOP.CORE.ORDERS", "AMOUNT", [], None)],
    }
    assert found.columns("CUSTOMERS", "masking_policy") == {"ID": None, "EMAIL": "RULES.PUBLIC.STARS"}
    assert found.tables["ORDERS"]["row_access_policy"] == "RULES.PUBLIC.LIVE"


def test_a_tags_policy_is_followed_to_its_columns_where_the_view_lists_only_the_tag(shop, collect, monkeypatch):
    """The sandbox lists each column that a tag masks. Snowflake documents a row for the tag itself."""
    shop.execute(GOVERNED)
    query = SnowflakeAdapter.query

    def by_tag_alone(self, sql):
        rows = query(self, sql)
        for row in (row for row in rows if "POLICY_KIND" in row and row["TAG_NAME"]):
            row.update(zip(ENTITY, map(row.pop, TAG), strict=True), REF_ENTITY_DOMAIN="TAG", REF_COLUMN_NAME=None)
        return rows

    monkeypatch.setattr(SnowflakeAdapter, "query", by_tag_alone)
    found = collect("shop", "--with", "policies,profile", "--examples", "1")
    assert found.columns("CUSTOMERS", "masking_policy") == {"ID": None, "EMAIL": "RULES.PUBLIC.STARS"}
    assert "one@example.com" not in found.text


def test_usage_counts_queries_through_views_within_the_lookback(shop, collect):
    shop.execute(
        """
        CREATE VIEW shop.core."Big" AS SELECT * FROM shop.core.orders;
        SELECT * FROM shop.core."Big"; SELECT * FROM shop.core.orders a, shop.core.orders b;
        """
    )

    def queries(*flags):
        return {
            name: table["usage"]["queries"] for name, table in collect("shop", "--with", "usage", *flags).tables.items()
        }

    assert queries() == {"ORDERS": 2, '"Big"': 1, "CUSTOMERS": 0}
    assert set(queries("--lookback", "1ms").values()) == {0}


def test_snowflakes_record_adds_views_in_other_databases(shop, collect):
    shop.execute("CREATE DATABASE bi; CREATE VIEW bi.public.board AS SELECT * FROM shop.core.orders")
    shop.execute("ALTER TABLE shop.core.orders ADD DATA METRIC FUNCTION snowflake.core.row_count ON ()")
    assert collect("shop").edges == {
        ("BI.PUBLIC.BOARD", "reads", "SHOP.CORE.ORDERS"),
        ("SNOWFLAKE.CORE.ROW_COUNT", "measures", "SHOP.CORE.ORDERS"),
    }


@pytest.mark.parametrize("more", [0, 60], ids=["asked by table", "asked by function"])
def test_dmfs_with_their_definitions_schedules_and_latest_values(shop, collect, more):
    shop.execute(
        "".join(f"CREATE TABLE shop.core.t{n} (a INT);" for n in range(more))
        + """
        CREATE DATA METRIC FUNCTION sandbox.dq.voids(t TABLE(s STRING)) RETURNS INT
          AS $$SELECT COUNT(*) FROM t WHERE s = 'void'$$;
        ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = 'USING CRON 0 8 * * * UTC';
        ALTER TABLE shop.core.orders ADD DATA METRIC FUNCTION sandbox.dq.voids ON (status) EXPECTATION few (VALUE < 2),
          snowflake.core.row_count ON ();
        """
    )
    shop.measure()
    shop.execute("INSERT INTO shop.core.orders (id, status) VALUES (5, 'void')")
    shop.measure()
    found = collect("shop", "--with", "dmfs")
    voids, rows = found.tables["ORDERS"]["dmfs"]
    assert (voids["function"], voids["columns"], voids["schedule"]) == ("SANDBOX.DQ.VOIDS", ["STATUS"], "0 8 * * * UTC")
    assert voids["expectations"] == [{"name": "FEW", "expression": "VALUE < 2"}]
    assert (voids["latest"]["value"], rows["latest"]["value"], found.tables["CUSTOMERS"]["dmfs"]) == (2, 5, [])
    assert {dmf["name"]: dmf["definition"] for dmf in found.json["dmfs"]} == {
        "SANDBOX.DQ.VOIDS": "SELECT COUNT(*) FROM t WHERE s = 'void'",
        "SNOWFLAKE.CORE.ROW_COUNT": None,
    }


def test_streamlit_apps(shop, collect):
    shop.execute(
        "CREATE STREAMLIT shop.core.board ROOT_LOCATION = '@shop.core.code' MAIN_FILE = 'a.py' QUERY_WAREHOUSE = w"
        " TITLE = 'Sales'"
    )
    (app,) = collect("shop", "--with", "streamlit").json["streamlits"]
    assert (app["name"], app["title"], app["warehouse"]) == ("SHOP.CORE.BOARD", "Sales", "W")
    assert app["url"].endswith("/#/streamlit-apps/SHOP.CORE.BOARD")
