"""What is made of a manifest, without a database."""

import json
import re

import pytest
import yaml

from tests.support.command import Command
from tests.support.dbt import Manifest

SQL = 'select * from "shop"."main"."orders" where id < 0'


@pytest.fixture
def manifest():
    return Manifest()


@pytest.fixture
def orders(manifest):
    return manifest.model("orders")


@pytest.fixture
def dbt(manifest, tmp_path):
    def run(command, *flags, status=0, of=manifest):
        return Command(of.write(tmp_path))(command, "--from", "dbt", *flags, status=status)

    return run


@pytest.fixture
def entries(dbt):
    def converted(**options):
        written = yaml.safe_load(dbt("convert", **options).json["yaml"])
        return {entry["name"]: written.get("defaults", {}) | entry for entry in written["assertions"]}

    return converted


@pytest.mark.parametrize(
    ("adapter", "relation", "entity"),
    [
        ("snowflake", "SHOP.core.orders", "SHOP.core.orders"),
        ("snowflake", '"SHOP"."core"."Or""ders"', 'SHOP."core"."Or""ders"'),
        ("postgres", '"shop"."Core"."a.b"', 'shop."Core"."a.b"'),
        ("duckdb", '"Shop"."main"."all *"', 'Shop.main."all *"'),
        ("bigquery", "`my-shop`.`Core`.`orders`", "my-shop.Core.orders"),
        ("spark", "core.orders", "core.orders"),
    ],
)
def test_a_table_keeps_the_quotes_that_matter(entries, adapter, relation, entity):
    manifest = Manifest(adapter)
    manifest.test("not_null", manifest.model("orders", relation_name=relation), "id", name="it")
    found = entries(of=manifest)["it"]
    assert (found["entity"], found.get("platform", "snowflake")) == (entity, adapter)


@pytest.mark.parametrize(
    ("macros", "kind"),
    [
        pytest.param({}, "field", id="nothing overridden"),
        pytest.param({"shop.default__test_unique": ()}, "field", id="another test"),
        pytest.param({"shop.snowflake__test_not_null": ()}, "field", id="another adapter"),
        pytest.param({"dbt_duckdb.duckdb__test_not_null": ()}, "field", id="the adapter's own"),
        pytest.param({"shop.default__test_not_null": ()}, "sql", id="the default implementation"),
        pytest.param({"tools.duckdb__test_not_null": ()}, "sql", id="a package's implementation"),
        pytest.param({"shop.default__get_where_subquery": ()}, "sql", id="how where is applied"),
        pytest.param({"dbt.test_not_null": ["shop.helper"]}, "sql", id="a macro that it calls"),
        pytest.param({"dbt.test_not_null": ["dbt.length"], "shop.duckdb__length": ()}, "sql", id="one it dispatches"),
    ],
)
def test_a_test_runs_from_its_sql_if_any_part_of_it_is_overridden(manifest, orders, entries, macros, kind):
    manifest.test("not_null", orders, "id", name="it", compiled_code=SQL)
    for key, calls in macros.items():
        manifest.macro(key, *calls)
    assert entries()["it"]["type"] == kind


def test_so_does_a_namesake_of_the_projects_own_and_a_test_with_an_unknown_argument(manifest, orders, entries):
    manifest.test("not_null", orders, "id", package="shop", compiled_code=SQL)
    manifest.test(
        "unique", orders, "id", macros=["macro.dbt.test_unique", "macro.shop.get_where_subquery"], compiled_code=SQL
    )
    manifest.test(
        "dbt_utils.expression_is_true", orders, None, {"expression": "a", "condition": "b"}, compiled_code=SQL
    )
    assert [entry["failing_rows"] for entry in entries().values()] == [SQL] * 3


def test_a_projects_own_way_of_judging_gets_a_warning(manifest, orders, dbt):
    manifest.test("not_null", orders, "id")
    manifest.macro("shop.default__get_test_sql")
    assert "default__get_test_sql is not run here" in dbt("validate").said("warning")


def test_a_test_that_dbt_answered_while_compiling_gets_a_warning(manifest, orders, dbt):
    manifest.test("has_columns", orders, package="shop", name="it", compiled_code="select 1 as found where 3 <> 3")
    assert "dbt worked out it while it compiled" in dbt("validate").said("warning")


def test_so_does_one_that_holds_the_time_or_the_data_of_the_compile(manifest, orders, dbt):
    manifest.singular("by_clock", SQL, orders, raw_code="... where day < '{{ run_started_at }}'")
    today = {"max_value": "'{{ modules.datetime.date.today() }}'"}
    manifest.test("dbt_utils.accepted_range", orders, "day", today, name="by_argument", compiled_code=SQL)
    manifest.test("has_every_day", orders, package="shop", name="by_query", compiled_code=SQL)
    manifest.macro("shop.test_has_every_day")
    manifest.content["macros"]["macro.shop.test_has_every_day"]["macro_sql"] = "{% set days = run_query(sql) %}"
    manifest.singular("live", SQL, orders, raw_code="... where day < current_date")
    warned = re.findall(r"(\w+) holds the time or the data", dbt("validate").said("warning"))
    assert sorted(warned) == ["by_argument", "by_clock", "by_query"]


def test_ids_outlast_thresholds_and_tell_twins_and_targets_apart(dbt):
    def ids(most, config, schema="shop.main"):
        manifest = Manifest(schema=schema)
        orders = manifest.model("orders")
        manifest.test(
            "dbt_utils.accepted_range", orders, "amount", {"max_value": most}, config=config, compiled_code=SQL
        )
        manifest.test("dbt_utils.accepted_range", orders, "amount", {"min_value": 0, "max_value": most * 2})
        manifest.test("accepted_values", orders, "line", {"values": list(range(most))})
        manifest.test("dbt_utils.expression_is_true", orders, None, {"expression": f"id < {most}"}, name="small_ids")
        manifest.test(
            "at_most",
            orders,
            "id",
            {"most": most, "share": f"0.{most}"},
            package="shop",
            compiled_code=f"{SQL} - {most}",
        )
        manifest.singular("negative_ids", f"{SQL} - {most}", orders, config=config)
        return [one["id"] for one in dbt("validate", of=manifest).json["assertions"]]

    first = ids(5, {})
    assert len(set(first)) == 6
    assert first[2].startswith("orders_line_accepted_values_")
    assert ids(10, {"error_if": "> 9", "severity": "warn", "fail_calc": "sum(id)"}) == first
    assert set(ids(5, {}, "shop.dev")).isdisjoint(first)


def test_descriptions_tags_and_owners_are_kept_and_disabled_tests_are_not(manifest, entries):
    manifest.content["groups"] = {
        "group.shop.sales": {"name": "sales", "owner": {"name": None, "email": "a@example.com"}}
    }
    orders = manifest.model("orders", tags=["finance"], config={"meta": {"owner": ["@ana", "@bo"]}})
    manifest.test("not_null", orders, "id", name="inherits", tags=["keys"], description="Each has one.")
    manifest.test("unique", orders, "id", name="own", meta={"owner": "cy"})
    manifest.test("unique", manifest.model("leads", group="sales"), "id", name="grouped")
    manifest.test("unique", orders, "code", name="off", config={"enabled": False})
    found = entries()
    assert {name: one["owner"] for name, one in found.items()} == {
        "inherits": "@ana, @bo",
        "own": "cy",
        "grouped": "a@example.com",
    }
    assert found["inherits"]["tags"] == ["keys", "finance", "dbt_model:orders"]
    assert found["inherits"]["description"] == "Each has one."


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("orders", {"on_orders", "between_them"}),
        ("fct_orders", {"on_orders", "between_them"}),
        ("recent", {"on_ephemeral"}),
        ("source:shop.people", {"between_them"}),
        ("source:shop", {"between_them"}),
    ],
)
def test_select_takes_dbts_names(manifest, dbt, selector, names):
    orders, people = manifest.model("orders", "fct_orders"), manifest.source("people")
    recent = manifest.model("recent", parents=[manifest.model("events")], relation_name=None)
    manifest.test("not_null", orders, "id", name="on_orders")
    manifest.test("not_null", recent, "id", name="on_ephemeral", compiled_code="select * from __dbt__cte__recent")
    arguments = {"to": "{{ source('shop', 'people') }}", "field": "id"}
    manifest.test("relationships", orders, "buyer", arguments, name="between_them", others=[people])
    assert {one["name"] for one in dbt("validate", "--select", selector).json["assertions"]} == names


@pytest.mark.parametrize(("to", "table"), [("ref('orders', v=1)", "orders_v1"), ('ref("shop", "orders")', "orders_v2")])
def test_a_relationship_finds_the_version_that_it_names(manifest, entries, to, table):
    old, new = (manifest.model("orders", f"orders_v{v}", version=v, latest_version=2) for v in (1, 2))
    manifest.test("relationships", new, "parent", {"to": to, "field": "id"}, name="it", others=[old])
    assert entries()["it"]["condition"]["entity"] == f"shop.main.{table}"


def test_a_test_without_a_ref_belongs_to_the_table_that_it_names_or_else_to_the_first(manifest, dbt):
    def read():
        return {one["name"]: one for one in dbt("validate").json["assertions"]}

    manifest.singular("by_name", SQL)
    manifest.singular("no_table", "select 1 where false")
    manifest.singular("on_the_catalog", "select 1 from system.information_schema.tables")
    assert [one["name"] for one in dbt("validate", status=2).json["unsupported"]] == ["no_table", "on_the_catalog"]
    manifest.source("accounts")
    manifest.model("returns")
    first = read()
    assert [one["entity"].split(",")[1] for one in first.values()] == ["shop.main.orders", *["shop.main.returns"] * 2]
    manifest.model("buyers")
    assert read()["no_table"]["id"] == first["no_table"]["id"]


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("select 1 where false", "while 'dbt test' runs"),
        ('select 1 from scores where full_name = \'"shop"."main"."orders"\'', "while 'dbt test' runs"),
        ('select 1 from (select * from "shop"."main"."orders" where false limit 0)', "--empty"),
    ],
)
def test_sql_that_would_pass_whatever_the_table_holds_is_not_run(manifest, orders, dbt, sql, advice):
    manifest.test("watcher.anomalies", orders, name="blind", compiled_code=sql)
    manifest.test("watcher.anomalies", orders, name="sees", compiled_code=SQL)
    manifest.macro("watcher.test_anomalies", "watcher.is_testing")
    manifest.macro("watcher.is_testing")
    manifest.content["macros"]["macro.watcher.is_testing"]["macro_sql"] = "{{ return(flags.WHICH == 'test') }}"
    reported = dbt("validate", status=2).json["unsupported"]
    assert [(one["name"], advice in one["reason"]) for one in reported] == [("blind", True)]


def test_the_manifests_of_older_versions_are_read(manifest, orders, entries):
    manifest.content["metadata"]["dbt_schema_version"] = "https://schemas.getdbt.com/dbt/manifest/v4.json"
    del manifest.test("not_null", orders, "id", name="built_in")["attached_node"]
    manifest.test("is_even", orders, "id", name="custom", macros=[None], compiled_sql=SQL)
    assert [(one["entity"], one["type"]) for one in entries().values()] == [
        ("shop.main.orders", "field"),
        ("shop.main.orders", "sql"),
    ]


def test_convert_leaves_each_table_its_tags_and_sql_its_quotes(manifest, orders, dbt):
    manifest.test("not_null", orders, "id")
    manifest.test("dbt_utils.not_empty_string", orders, "code")
    manifest.test("not_null", manifest.model("returns"), "id")
    written = dbt("convert").json["yaml"]
    assert yaml.safe_load(written)["defaults"] == {"platform": "duckdb"}
    assert """expression: "trim(code) <> ''"\n""" in written


def test_what_is_not_carried_over_is_reported_at_its_line(manifest, orders, dbt, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    (schema := tmp_path / "models" / "schema.yml").parent.mkdir()
    schema.write_text(
        """models:
        - name: leads
          columns: [{name: id, data_tests: [is_even]}]
        - name: orders
          description: Each id is_even.
          columns:
            - name: id
              data_tests:
                - not_null
                - is_even
        """
    )
    manifest.test("is_even", orders, "id", package="shop")
    assert [(one["file"], one["line"]) for one in dbt("validate", status=2).json["unsupported"]] == [(str(schema), 10)]


def test_the_manifest_is_found_where_dbt_writes_it(manifest, orders, tmp_path, monkeypatch):
    manifest.test("not_null", orders, "id")
    (manifest.write(tmp_path) / "target").rename(tmp_path / "out")
    dq = Command(tmp_path)
    assert "Run 'dbt compile'" in dq("validate", "--from", "dbt", status=2).said()
    dq("validate", "--from", "dbt", path=tmp_path / "out" / "manifest.json", status=0)
    with monkeypatch.context() as patch:
        patch.setenv("DBT_TARGET_PATH", "out")
        dq("validate", "--from", "dbt", status=0)
    (tmp_path / "dbt_project.yml").write_text("target-path: out")
    dq("validate", "--from", "dbt", status=0)


def with_metadata(**metadata):
    content = Manifest().content
    return json.dumps(content | {"metadata": content["metadata"] | metadata})


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("manifest.json", '{"nodes": {', "not valid JSON"),
        ("manifest.json", "[]", "not dbt's manifest"),
        ("run_results.json", with_metadata(dbt_schema_version="/dbt/run-results/v6.json"), "not dbt's manifest"),
        ("manifest.json", with_metadata(dbt_schema_version="/dbt/manifest/v3.json"), "dbt 1.0 or later"),
        ("manifest.json", with_metadata(adapter_type="trino"), "this project is for trino"),
        ("manifest.json", json.dumps(Manifest().content | {"nodes": {"a": {}}}), "not laid out as dbt writes one"),
        ("schema.yml", "models: []", "read from its manifest.json"),
    ],
)
def test_a_file_that_is_no_usable_manifest_is_an_error_even_when_skipping(tmp_path, name, text, advice):
    (tmp_path / name).write_text(text)
    assert advice in Command(tmp_path / name)("validate", "--from", "dbt", "--skip-unsupported", status=2).said()
