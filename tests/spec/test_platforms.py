"""Which platform and which connection an assertion is on, and the built-in rules."""

import pytest

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS, ORDERS_URN, volume

FILE = {"files": {ORDERS: "orders.csv"}}


def load(files, /, **options):
    return load_project(files.folder, Options(**options))


@pytest.mark.parametrize(
    ("settings", "flags", "entry", "platform"),
    [
        ({}, {}, {}, "snowflake"),
        ({"platform": "postgres"}, {}, {}, "postgres"),
        ({"platform": "postgres"}, {"platform": "bigquery"}, {}, "bigquery"),
        ({}, {"platform": "bigquery"}, {"platform": "redshift"}, "redshift"),
        ({"platform": "postgres"}, {}, {"entity": ORDERS_URN}, "snowflake"),
        ({"platform": "postgres", **FILE}, {}, {}, "duckdb"),
        ({"platform": "spark", **FILE}, {}, {}, "spark"),
        ({}, FILE, {}, "duckdb"),
        (FILE, {}, {"platform": "postgres"}, "postgres"),
        (FILE, {}, {"entity": "shop.core.customers"}, "snowflake"),
        ({"environments": {"ci": {"platform": "duckdb"}}}, {"env": "ci"}, {}, "duckdb"),
    ],
)
def test_the_platform_of_an_entity(files, settings, flags, entry, platform):
    files.settings(**settings)
    files.write(volume(**entry))
    (assertion,) = load(files, **flags).assertions
    assert assertion.entity.platform == platform
    assert assertion.entity.urn.startswith(f"urn:li:dataset:(urn:li:dataPlatform:{platform},shop.core.")


def test_only_a_table_of_the_projects_own_snowflake_gets_a_dmf(shop, files, dq):
    others = {"platform": "postgres"}, {"conn": "other_account"}
    files.write(volume(), *(volume(name=str(keys), entity="shop.core.customers", **keys) for keys in others))
    dq.apply()
    assert (len(shop.associations()), shop.associations("shop.core.customers")) == (1, {})


def test_paths_are_from_dq_yml_and_those_of_flags_from_the_working_folder(files, tmp_path):
    files.settings(
        files={"a": "in/a.csv", "b": "b.csv"}, history="state/h.db", connections={"duckdb": "duckdb:///x.db"}
    )
    files.write(volume(entity="a"), name="deeper/checks.yml")
    settings = load_project(files.folder / "deeper", Options(files={"b": "new.csv"}, folder=tmp_path)).settings
    assert {str(one.name): one.path for one in settings.files.all} == {
        "a": f"{files.folder}/in/a.csv",
        "b": f"{tmp_path}/new.csv",
    }
    assert settings.history.endswith(f"{files.folder}/state/h.db")
    assert settings.connections == {"duckdb": f"duckdb:///{files.folder}/x.db"}


def test_an_environment_adds_connections_and_renames_tables_on_any_platform(files):
    ci = {"connections": {"postgres": "ci_db"}, "rename": {"shop": "shop_ci"}}
    files.settings(platform="postgres", connections={"postgres": "db", "spark": "lake"}, environments={"ci": ci})
    files.write(volume())
    project = load(files, env="ci")
    assert project.settings.connections == {"postgres": "ci_db", "spark": "lake"}
    assert str(project.assertions[0].entity.table) == "shop_ci.core.orders"


@pytest.mark.parametrize(
    ("settings", "entry", "words"),
    [
        ({"platform": "postgress"}, {}, "Did you mean 'postgres'?"),
        ({"connections": {"postgre": "db"}}, {}, "Did you mean 'postgres'?"),
        ({"query_timeout": "soon"}, {}, "query_timeout"),
        ({"platform": "postgres"}, {"entity": "orders"}, "orders"),
        ({}, {"use": "not_nul"}, "Did you mean 'not_null'?"),
    ],
)
def test_a_mistake_is_named_with_its_place(files, settings, entry, words):
    files.settings(**settings)
    files.write(volume(**entry))
    with pytest.raises(InvalidInputError) as raised:
        load(files)
    problem = raised.value.problems[0]
    assert words in problem.message
    assert problem.location.line


def test_a_dmf_on_another_platform_draws_a_warning_and_is_an_error_to_check(files, dq):
    files.settings(dmf_schema=None, files={"t": "t.csv"})
    files.text("a\n1\n", "t.csv")
    files.write({"name": "dmf", "entity": "t", "type": "dmf", "function": "row_count", "expectation": "VALUE > 0"})
    assert "only Snowflake has DMFs" in dq("validate", status=0).said("warning")
    assert dq("check", status=3).verdicts == {"dmf": ("error", None)}


def test_the_built_in_rules(files, dq):
    files.settings(dmf_schema=None, files={"t": "t.csv"})
    files.text("a,b\n1,x\n1,y\n1,y\n,z\n,z\n", "t.csv")
    files.text(
        """
        version: 1
        defaults: {entity: t}
        assertions:
          - {use: not_empty_table}
          - {use: unique, field: a}
          - {use: primary_key, field: [a, b]}
          - {use: not_null, field: a, name: tolerant, failure_threshold: {type: count, value: 2}}
        """
    )
    assert [(one["status"], one["value"]) for one in dq("check").json["results"]] == [
        ("pass", 5),
        ("fail", 1),
        *(("fail", 2), ("pass", 0), ("fail", 1)),
        ("pass", 2),
    ]
