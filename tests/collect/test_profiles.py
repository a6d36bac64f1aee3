"""Profiles, and the values that must never be in one."""

from datetime import timedelta

import pytest

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect import dmfs
from tests.support.command import invoke
from tests.support.files import ORDERS_URN

PEOPLE = """
USE SCHEMA shop.core;
CREATE TABLE people AS SELECT SEQ4() AS id, IFF(id < 20, 'secret-a', 'secret-b') AS illness, 777001 + id AS pay,
  IFF(id < 20, 'north', 'south') AS region FROM TABLE(GENERATOR(ROWCOUNT => 40));
CREATE MASKING POLICY stars AS (v STRING) RETURNS STRING -> IFF(CURRENT_ROLE() = 'NOBODY', '***', v);
CREATE MASKING POLICY zero AS (v NUMBER) RETURNS NUMBER -> IFF(CURRENT_ROLE() = 'NOBODY', 0, v);
CREATE TAG pii; ALTER TAG pii SET MASKING POLICY stars;
ALTER TABLE people MODIFY COLUMN illness SET TAG pii = 'health';
ALTER TABLE people MODIFY COLUMN pay SET MASKING POLICY zero;
CREATE SCHEMA shop.mart;
CREATE VIEW shop.mart.renamed AS SELECT LOWER(illness) AS note, pay + 0 AS n, region FROM shop.core.people;
CREATE SECURE VIEW shop.mart.closed AS SELECT note FROM shop.mart.renamed;
CREATE FUNCTION shop.mart.worst() RETURNS STRING AS 'SELECT MAX(illness) FROM shop.core.people';
CREATE VIEW shop.mart.called AS SELECT shop.mart.worst() AS w FROM shop.core.people;
"""


def test_figures_of_each_type(shop, collect):
    shop.execute(
        """
        CREATE TABLE shop.core.odd AS SELECT f::FLOAT AS f, b, at::TIMESTAMP_TZ AS at, PARSE_JSON('{}') AS v FROM VALUES
          ('1.5', TRUE, '2024-03-01 10:00 +02:00'), ('NaN', FALSE, NULL), ('inf', NULL, NULL) AS t(f, b, at);
        CREATE TABLE shop.core.empty (n INT, s STRING, d DATE);
        """
    )
    found = collect("shop", "--with", "profile", "--exact-distinct")
    orders, odd = found.columns("ORDERS", "profile"), found.columns("ODD", "profile")
    amount = orders["AMOUNT"]
    assert [amount[key] for key in ("count", "nulls", "distinct", "min", "max", "negatives")] == [3, 1, 3, -4, 25, 1]
    assert (amount["mean"], amount["stddev"], amount["quantiles"]["0.5"]) == pytest.approx((10.5, 14.5, 10.5))
    assert orders["ID"]["histogram"] == {"boundaries": [1, 1.75, 2.5, 3.25, 4], "shares": [0.25] * 4}
    assert orders["STATUS"] == {"count": 4, "nulls": 0, "distinct": 3, "blanks": 0} | dict.fromkeys(
        ("min_length", "max_length", "mean_length"), 4
    )
    assert (orders["DAY"]["min"], orders["DAY"]["max"]) == ("2024-03-01", "2024-03-02")
    assert (odd["F"]["count"], odd["F"]["max"], odd["B"]["trues"]) == (3, 1.5, 1)
    assert (odd["AT"]["max"], odd["V"]) == ("2024-03-01T08:00:00+00:00", {"count": 3, "nulls": 0})
    assert found.columns("EMPTY", "profile")["N"]["min"] is None
    assert found.json["gaps"] == []
    assert "one@example.com" not in found.text
    examples = collect("shop", "--with", "profile", "--examples", "2").columns("ORDERS", "profile")["STATUS"][
        "examples"
    ]
    assert examples == [{"value": "open", "count": 2}, {"value": "sent", "count": 1}]


def test_a_sample_and_what_datahub_receives(shop, collect):
    shop.execute("CREATE VIEW shop.core.many AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 5000))")
    found = collect("shop", "--datahub", "--sample", "100")
    assert found.tables["MANY"]["profile"] == {"rows": 5000, "rows_read": 100, "sampled": True, "exact_distinct": False}
    assert {proposal.aspect_name for proposal in shop.datahub.proposals} == {"datasetProfile"}
    (many,) = shop.datahub.timeseries(ORDERS_URN.replace("orders", "many"), "datasetProfile")
    assert (many["rowCount"], many["partitionSpec"]["partition"]) == (5000, "SAMPLE (sample rows 100)")
    (orders,) = shop.datahub.timeseries(ORDERS_URN, "datasetProfile")
    amount = orders["fieldProfiles"][1]
    assert (amount["fieldPath"], amount["nullProportion"], amount["min"], amount["mean"]) == (
        "amount",
        0.25,
        "-4",
        "10.5",
    )
    collect("shop", "--datahub", "--datahub-env", "dev", "--platform-instance", "eu")
    assert shop.datahub.timeseries(ORDERS_URN.replace("shop", "eu.shop").replace("PROD", "DEV"), "datasetProfile")


def test_the_file_is_written_even_if_datahub_refuses(shop, collect, monkeypatch):
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "wrong")
    found = collect("shop", "--datahub", status=3)
    assert found.tables["ORDERS"]["profile"]["rows"] == 4
    assert "401" in found.ran.said()


def test_a_refused_column_or_table_costs_only_itself(shop, collect):
    with shop.refusing(r'COUNT\("STATUS"\)|FROM SHOP.CORE.CUSTOMERS'):
        found = collect("shop", "--with", "profile")
    assert found.gaps == {("profile", "SHOP.CORE.ORDERS.STATUS"), ("profile", "SHOP.CORE.CUSTOMERS")}
    assert [bool(profile) for profile in found.columns("ORDERS", "profile").values()] == [True, True, False, True]


@pytest.mark.parametrize("sees", ["everything", "no policies", "a record that lags", "the record"])
def test_no_value_of_a_masked_column_leaves_even_for_a_role_that_sees_it(shop, collect, reader, sees):
    shop.snowflake.usage_lag = timedelta(hours=2)
    shop.execute(PEOPLE)
    role = () if sees == "everything" else reader()
    if "record" in sees:
        shop.execute("GRANT DATABASE ROLE snowflake.governance_viewer TO ROLE reader")
    if sees == "the record":
        shop.snowflake.advance(timedelta(hours=3))
    with shop.watching() as sent:
        found = collect("shop", "--datahub", "--examples", "5", *role)
        suggested = invoke("suggest", "shop.mart", "shop.core.people", *role)
    assert found.columns("PEOPLE", "profile")["PAY"].keys() == {"count", "nulls", "distinct", "withheld"}
    profiles = str([table["columns"] for table in found.json["tables"]])
    for said in (profiles, str([proposal.aspect for proposal in shop.datahub.proposals]), suggested.out):
        assert "north" in said
        assert "secret-" not in said
        assert "7770" not in said
    assert not [sql for sql in sent if 'MIN("PAY")' in sql or '"ILLNESS" AS' in sql]
    assert "No value of pay" in suggested.out or "No value of illness, pay" in suggested.out


def test_a_tag_that_is_known_to_mask_nothing_withholds_nothing(shop, collect):
    shop.execute("CREATE TAG shop.core.team; ALTER DATABASE shop SET TAG shop.core.team = 'sales'")
    shop.snowflake.advance(timedelta(hours=3))
    assert collect("shop", "--with", "profile").columns("ORDERS", "profile")["ID"]["max"] == 4


def test_nothing_is_withheld_on_an_edition_without_masking(shop, collect):
    shop.snowflake.standard_edition = True
    assert collect("shop", "--with", "all").columns("ORDERS", "profile")["ID"]["max"] == 4


def test_a_histogram_spans_the_widest_floats(shop, collect):
    shop.execute("CREATE TABLE shop.core.wide AS SELECT $1::FLOAT AS f FROM VALUES ('0'), ('1.5e308')")
    with_shares = collect("shop", "--include", "wide", "--with", "profile").columns("WIDE", "profile")["F"]["histogram"]
    assert (with_shares["boundaries"][::5], with_shares["shares"][::9]) == ([0, 7.5e307, 1.5e308], [0.5, 0.5])


def test_a_dmfs_maximum_of_a_masked_column_is_withheld(shop, collect, monkeypatch):
    shop.execute(
        PEOPLE + "ALTER TABLE shop.core.people ADD DATA METRIC FUNCTION"
        " snowflake.core.max ON (id), snowflake.core.max ON (pay), snowflake.core.null_count ON (pay)"
    )
    shop.measure()

    def latest(parts):
        found = collect("shop.core", "--with", parts)
        assert "777040" not in found.text
        attached = sorted(found.tables["PEOPLE"]["dmfs"], key=lambda dmf: (dmf["function"], dmf["columns"]))
        return [dmf["latest"]["value"] for dmf in attached], found.gaps

    assert latest("dmfs") == ([39, None, 0], set())
    monkeypatch.setattr(dmfs, "_MOST_TABLES_TO_CHECK_FOR_MASKS", 0)
    assert latest("dmfs") == ([None, None, 0], {("DMF results", "SHOP.CORE.PEOPLE")})
    assert latest("dmfs,profile") == ([39, None, 0], set())


def test_a_virtual_column_beside_a_masked_one_is_withheld(shop, collect, monkeypatch):
    shop.execute(PEOPLE)
    query = SnowflakeAdapter.query

    def with_virtual_region(self, sql):
        """The sandbox has no virtual columns, so this marks one as DESCRIBE does."""
        rows = query(self, sql)
        return [row | {"KIND": "VIRTUAL"} if "DESCRIBE" in sql and row["NAME"] == "REGION" else row for row in rows]

    monkeypatch.setattr(SnowflakeAdapter, "query", with_virtual_region)
    found = collect("shop", "--with", "profile", "--examples", "2")
    assert "north" not in found.text
    assert found.columns("PEOPLE", "profile")["ID"]["max"] == 39
