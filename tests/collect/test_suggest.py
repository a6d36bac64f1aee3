"""What suggest writes must validate, pass as it stands, hold for more data of the kind, and catch real faults."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.suggest.draft import Entry, Section, to_yaml, yaml_name
from tests.support.account import running
from tests.support.command import invoke
from tests.support.flights import load_flights

AWKWARD = st.sampled_from([*"aZ09_ .,:#-?&*!|>%@`~'\"\\[]{}\t\n\r\0\x1b\x7f\x85\xa0\u2028\ufeffßé😀"])


def suggested(path, *arguments):
    ran = invoke("suggest", *arguments)
    assert ran.status == 0, ran.err
    path.write_text(ran.out, encoding="utf-8")
    return {entry["name"]: entry for entry in yaml.safe_load(ran.out)["assertions"]}


def failing(path):
    ran = invoke("check", path, "--format", "json")
    assert ran.status in (0, 1), ran.out
    assert ran.json["results"]
    return [result["name"] for result in ran.json["results"] if result["status"] != "pass"]


class TestFlights:
    @pytest.fixture(scope="class")
    @classmethod
    def air(cls, tmp_path_factory):
        with running() as account:
            load_flights(account, tmp_path_factory.mktemp("flights"))
            yield account

    def test_every_table_validates_and_passes_as_it_stands(self, air, tmp_path):
        rules = suggested(tmp_path / "all.yml", "air.nyc")
        assert invoke("validate", tmp_path / "all.yml").status == 0
        assert failing(tmp_path / "all.yml") == []
        assert rules["faa is unique"]["entity"] == "air.nyc.airports"
        assert rules["origin, time_hour are unique together"]["entity"] == "air.nyc.weather"
        assert {name for name in rules if " is in " in name and "range" not in name} == {
            "carrier is in airlines",
            "tailnum is in planes",
            "origin is in airports",
            "dest is in airports",
        }

    def test_rules_from_one_half_hold_for_the_other_and_catch_faults(self, air, tmp_path):
        air.execute(
            """
            CREATE SCHEMA air.halves; USE SCHEMA air.halves;
            CREATE TABLE air.public.coin AS SELECT *, UNIFORM(0, 1, RANDOM(7)) AS side FROM air.nyc.flights;
            CREATE TABLE flights AS SELECT * EXCLUDE (side) FROM air.public.coin WHERE side = 0;
            CREATE TABLE air.public.other AS SELECT * EXCLUDE (side) FROM air.public.coin WHERE side = 1;
            """
        )
        rules = suggested(tmp_path / "half.yml", "air.halves.flights")

        def failing_on(query):
            air.execute(f"CREATE OR REPLACE TABLE air.halves.flights AS {query}")
            return set(failing(tmp_path / "half.yml"))

        other = "FROM air.public.other"
        anyway = failing_on(f"SELECT * {other}")
        assert len(rules) >= 30
        assert len(anyway) <= len(rules) / 20
        doubled = failing_on(f"SELECT * {other} UNION ALL SELECT * {other}") - anyway
        assert doubled == {"row count", next(name for name in rules if "unique" in name)}
        columns = "arr_time, dest, carrier, distance, dep_delay"
        spoilt = (
            "NULL::INT AS arr_time, NULL::STRING AS dest, IFF(flight = 1545, 'ZZ', carrier) AS carrier,"
            " -distance AS distance, -dep_delay AS dep_delay"
        )
        assert failing_on(f"SELECT * EXCLUDE ({columns}), {spoilt} {other}") - anyway == {
            "arr_time is filled as usual",
            "dest is never null",
            "carrier is a known value",
            "distance is in range",
            "dep_delay is in range",
        }


SALES = """
USE SCHEMA shop.core;
CREATE TABLE categories AS SELECT SEQ4() AS id FROM TABLE(GENERATOR(ROWCOUNT => 7));
CREATE TABLE sales AS SELECT SEQ4() + 1 AS sale_id, MOD(sale_id, 7) AS category_id, 'S-' || sale_id * 7 AS receipt,
  'p' || sale_id || '@example.com' AS email, 'clerk' || MOD(sale_id, 3) || '@example.com' AS clerk,
  IFF(sale_id = 9, 'Only Person', 'nobody') AS witness, MOD(sale_id, 5) + 1 AS stars,
  IFF(MOD(sale_id, 10) = 0, 30, -30) + MOD(sale_id, 4) AS balance, IFF(sale_id = 1, 'NaN', '1')::FLOAT AS ratio,
  DATEADD(hour, -sale_id, SYSDATE()) AS loaded_at, DATEADD(day, sale_id, CURRENT_DATE) AS due_on
FROM TABLE(GENERATOR(ROWCOUNT => 200));
"""


def test_each_kind_of_rule_with_its_evidence(shop, tmp_path):
    shop.execute(SALES)
    path = tmp_path / "sales.yml"
    rules = suggested(path, "shop.core.sales")
    conditions = {name: list(rule["condition"].values())[1:] for name, rule in rules.items() if "condition" in rule}
    assert conditions["row count"] == [150, 300]
    assert conditions["category_id is in categories"] == ["shop.core.categories", "id"]
    assert conditions["receipt is well formed"] == ["[A-Z]+-[0-9]+"]
    assert conditions["stars is in range"] == [1, 5]
    assert conditions["sale_id is not too low"] == conditions["sale_id is unique"] == [0]
    assert "email is well formed" in rules
    assert "ratio is in range" not in rules
    assert rules["loaded_at is recent"]["lookback_interval"] == "26 hours"
    text = path.read_text()
    assert text.count("\n  - name:") == len(rules)
    assert all(
        before.lstrip().startswith("#") for before in (part.rpartition("\n")[2] for part in text.split("\n  - ")[:-1])
    )
    assert "@example" not in text
    assert "Only Person" not in text
    assert failing(path) == []
    shop.execute("UPDATE shop.core.sales SET balance = -balance, loaded_at = DATEADD(day, -2, loaded_at)")
    shop.execute("UPDATE shop.core.sales SET category_id = 8, receipt = 'S7' WHERE sale_id = 1")
    assert failing(path) == [
        "loaded_at is recent",
        "category_id is in categories",
        "receipt is well formed",
        "balance keeps its sign",
    ]
    counts_only = suggested(path, "shop.core.sales", "--no-values")
    assert {name.partition(" ")[2] for name in counts_only} == {"count", "is unique", "is never null"}


def test_what_would_fail_today_is_written_but_disabled(shop, tmp_path):
    shop.execute(
        """
        USE SCHEMA shop.core;
        CREATE TABLE parts (a INT, b INT, code STRING UNIQUE, updated_at DATE, PRIMARY KEY (a, b));
        INSERT INTO parts VALUES (1, 1, NULL, '2020-01-01'), (1, 1, NULL, '2020-01-02'), (2, 1, 'x', '2020-01-02');
        CREATE TABLE uses (a INT, b INT, FOREIGN KEY (a, b) REFERENCES parts (a, b));
        INSERT INTO uses VALUES (1, 1), (3, NULL);
        CREATE TABLE unused (a INT);
        """
    )
    path = tmp_path / "parts.yml"
    rules = suggested(path, "shop.core", "--exclude", "orders")
    assert {name for name, rule in rules.items() if rule.get("enabled") is False} == {
        "a, b are unique together",
        "updated_at is recent",
    }
    assert rules["a, b is in parts"]["condition"]["field"] == ["a", "b"]
    assert "It has no rows to learn from." in path.read_text()
    assert failing(path) == []
    shop.execute("UPDATE shop.core.uses SET b = 2 WHERE a = 3")
    assert failing(path) == ["a, b is in parts"]


def test_declared_keys_of_another_type_in_another_schema_or_on_a_refused_column(shop, tmp_path):
    shop.execute(
        """
        CREATE TABLE shop.public.kinds (id INT PRIMARY KEY) AS SELECT 1;
        CREATE TABLE shop.core.things (
          n INT UNIQUE REFERENCES shop.public.kinds (id), s STRING REFERENCES shop.public.kinds (id)
        ) AS SELECT 1, '1';
        """
    )
    path = tmp_path / "things.yml"
    rules = suggested(path, "shop.core.things")
    assert (rules["n is in kinds"]["type"], rules["s is in kinds"]["type"]) == ("field", "sql")
    assert failing(path) == []
    with shop.refusing(r'MIN\("N"\)'):
        assert suggested(path, "shop.core.things").keys() == {"row count", "s is in kinds", "s is never null"}


def test_awkward_names_and_values_pass_by_query_and_as_dmfs(account, files, dq):
    account.execute(
        r"""
        CREATE DATABASE "a.B"; CREATE SCHEMA "a.B"."#s"; USE SCHEMA "a.B"."#s";
        CREATE TABLE "it's: here" AS SELECT v AS "Odd
        name: #", 1 AS "no", 99999999999999999999999999999999999999 - n AS "ORDER", 1e-300::FLOAT * n AS "null"
        FROM VALUES ('NO'), ('010'), (''), (' x '), ('a''b'), ('c\\d'), ('e\nf'), ('null'), ('{x: 1}'), ('é😀'), ('$$')
          AS t(v), (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 6)));
        CREATE TABLE "IT'S: HERE" AS SELECT 1 AS "no";
        """
    )
    files.settings()
    rules = suggested(files.folder / "odd.yml", '"a.B"."#s"')
    (values,) = (rule["condition"]["value"] for name, rule in rules.items() if "known" in name)
    assert values == sorted(["NO", "010", "", " x ", "a'b", "c\\d", "e\nf", "null", "{x: 1}", "é😀", "$$"])
    assert failing(files.folder) == []
    dq.apply()
    account.measure()
    assert {result["status"] for result in dq("results", status=0).json["results"]} == {"pass"}


@settings(max_examples=50)
@given(st.text(AWKWARD, min_size=1), st.text(AWKWARD))
def test_any_name_and_value_is_read_back_as_it_was(tmp_path_factory, name, value):
    keys = {
        "name": "n",
        "type": "field",
        "field": yaml_name(SNOWFLAKE, name),
        "condition": {"type": "in", "value": [value]},
    }
    path = tmp_path_factory.getbasetemp() / "any.yml"
    path.write_text(
        to_yaml(value, [Section(ObjectName("D", "S", name), [Entry(value, keys)], [name])]), encoding="utf-8"
    )
    (assertion,) = load_project(path).loaded
    assert assertion.entity.table.name.stored == assertion.fields[0].stored == name
    assert assertion.condition.values[0].text == value


def test_it_refuses_a_missing_table_and_never_overwrites_a_file(shop, tmp_path):
    assert "Did you mean 'ORDERS'?" in invoke("suggest", "shop.core.order").err
    assert "DATABASE.SCHEMA or DATABASE.SCHEMA.TABLE" in invoke("suggest", "orders").err
    assert invoke("suggest", "shop.core.orders", "-o", tmp_path / "mine.yml").status == 0
    (tmp_path / "mine.yml").write_text("edited")
    assert invoke("suggest", "shop.core.orders", "-o", tmp_path / "mine.yml").status == 2
    assert (tmp_path / "mine.yml").read_text() == "edited"
    with shop.refusing("FROM SHOP.CORE.ORDERS"):
        alone, among_others = invoke("suggest", "shop.core.orders"), invoke("suggest", "shop.core")
    assert (alone.status, alone.out, among_others.status) == (3, "", 0)
    assert "rules of SHOP.CORE.ORDERS" in among_others.err
    assert "entity: shop.core.customers" in among_others.out


@pytest.mark.parametrize(("hours_ago", "proposed"), [("24 * n", True), ("n * n * 7 % 701", False)])
def test_learned_freshness_is_proposed_where_rows_arrive_in_a_rhythm(shop, dq, tmp_path, hours_ago, proposed):
    shop.execute(
        f"CREATE TABLE shop.core.feed AS SELECT DATEADD(HOUR, -({hours_ago}), CURRENT_TIMESTAMP()) AS loaded_at "
        "FROM (SELECT ROW_NUMBER() OVER (ORDER BY 1) - 1 AS n FROM TABLE(GENERATOR(ROWCOUNT => 30)))"
    )
    file = tmp_path / "feed.yml"
    rules = suggested(file, "shop.core.feed")
    assert ("learned" in [rule.get("lookback_interval") for rule in rules.values()]) == proposed
    assert failing(file) == []
    file.write_text(file.read_text().replace("enabled: false", "enabled: true"))
    verdicts = dq("check", "--dmf-schema", "sandbox.dq", path=file, status=0).verdicts
    assert ("learning" in [status for status, _ in verdicts.values()]) == proposed
