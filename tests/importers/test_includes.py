"""What is the same for every format: the flags, `include`, unsupported checks and `convert`. Soda stands for all."""

import duckdb
import pytest
import yaml

import airflow_dq_provider
from tests.support.command import invoke
from tests.support.files import HOURLY, volume

CHECKS = """
checks for orders:
  - row_count > ${least}:
      name: enough
  - missing_count(amount) = 0
"""
BROKEN = CHECKS + "  - row_count is plenty\n  - max(id) < 9\n"
SODA = ("--from", "soda", "--default-schema", "shop.core", "--var", "least=1")
INCLUDED = {"from": "soda", "path": "soda", "default_schema": "shop.core", "variables": {"least": 1}}
VERDICTS = {"enough": ("pass", 2), "missing_count(amount) = 0": ("fail", 1)}


@pytest.fixture
def shop(tmp_path):
    with duckdb.connect(tmp_path / "shop.db") as database:
        database.execute(
            "CREATE SCHEMA core; CREATE TABLE core.orders AS FROM (VALUES (1, 5), (2, NULL)) t(id, amount)"
        )
    return "--platform", "duckdb", "--conn", f"duckdb:///{tmp_path / 'shop.db'}"


def test_the_flags_and_the_python_api_agree(files, dq, shop):
    path = files.text(CHECKS)
    ran = dq("check", *SODA, *shop, status=1)
    assert (ran.verdicts, ran.json["unsupported"]) == (VERDICTS, [])
    arguments = {"default_schema": "shop.core", "variables": {"least": 1}, "platform": "duckdb", "conn": shop[-1]}
    run = airflow_dq_provider.check(path, from_format="soda", **arguments)
    assert {one.name: (one.status, one.value) for one in run.results} == VERDICTS


def test_an_unsupported_check_stops_the_run_unless_it_is_skipped(files, dq, shop):
    path = files.text(BROKEN)
    stopped, skipped = dq("check", *SODA, *shop, status=2), dq("check", *SODA, *shop, "--skip-unsupported", status=1)
    assert stopped.json["results"] == []
    assert skipped.verdicts == VERDICTS | {"max(id) < 9": ("pass", 2)}
    for ran in (stopped, skipped):
        (one,) = ran.json["unsupported"]
        assert (one["file"], one["line"], one["name"]) == (str(path), 5, "row_count is plenty")
    assert "--skip-unsupported" in stopped.said()


def test_a_bare_name_without_a_schema_names_the_flag(files, dq):
    files.text(CHECKS)
    assert "--default-schema" in dq("validate", "--from", "soda", "--var", "least=1", status=2).said()


def test_a_bare_name_may_be_a_file(files, dq, tmp_path):
    files.text(CHECKS)
    (tmp_path / "orders.csv").write_text("id,amount\n1,5\n2,\n")
    assert dq("check", *SODA, "--file", f"orders={tmp_path / 'orders.csv'}", status=1).verdicts == VERDICTS


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (CHECKS, "soda"),
        ("dataset: a/b/c/d\ncolumns: []", "soda"),
        ("version: 2\nmodels: [{name: orders}]", "dbt"),
        ('{"metadata": {}, "nodes": {}}', "dbt"),
        ("apiVersion: v3.1.0\nkind: DataContract\nversion: 1.0.0", "odcs"),
    ],
)
def test_a_file_of_another_tool_is_told_the_flag(files, dq, text, flag):
    files.text(text)
    (problem,) = dq("validate", status=2).json["problems"]
    assert f"--from {flag}" in problem["message"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [(("--from", "sooda"), "Did you mean 'soda'"), (("--var", "x"), "NAME=VALUE")],
)
def test_flags_that_cannot_be_used(files, dq, flags, words):
    files.write(volume())
    assert words in dq("validate", *flags, status=2).said()


def test_included_checks_run_beside_ours_and_keep_their_own_verdicts(files, dq, shop):
    loose = {"schedule": HOURLY, "owner": "sales", "failure_threshold": {"value": 5}, "filters": "id = 1"}
    files.settings(include=[INCLUDED], defaults=loose, dmf_schema=None)
    files.write(volume())
    files.text(CHECKS, "soda/orders.yml")
    ran = dq("check", *shop, status=1)
    assert ran.verdicts == {"volume": ("pass", 1), **VERDICTS}
    assert ran.results["enough"]["owner"] == "sales"
    assert dq("check", *shop, "--var", "least=2").verdicts["enough"] == ("fail", 2)
    assert dq("check", *shop, path=files.folder / "soda" / "orders.yml").verdicts == VERDICTS
    assert list(dq("check", *shop, path=files.folder / "checks.yml").verdicts) == ["volume"]


@pytest.mark.parametrize(("path", "words"), [(".", "a folder of their own"), ("absent", "does not exist")])
def test_an_include_that_cannot_be_read_is_never_skipped(files, dq, path, words):
    files.settings(include=[INCLUDED | {"path": path, "skip_unsupported": True}])
    files.write(volume())
    assert words in dq("validate", status=2).said()


def test_dmfs_outlast_a_file_that_cannot_be_parsed_and_a_conversion(account, files, dq):
    account.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core; CREATE TABLE shop.core.orders (id INT, amount INT)")
    files.settings(include=[INCLUDED | {"skip_unsupported": True}])
    files.write(volume("less_than", 9))
    path = files.text(CHECKS, "soda/orders.yml")
    assert "attach" in dq.apply().actions
    converted = invoke("convert", path, *SODA).out

    path.write_text("checks for orders: [")
    assert dq("plan", status=0).actions == []
    assert dq("plan", *SODA, "--skip-unsupported", path=path, status=0).actions == []

    path.unlink()
    files.settings()
    files.text(converted, "converted.yml")
    assert dq("plan", status=0).actions == []


def test_convert_factors_out_defaults_and_says_what_it_left(files, dq, shop, tmp_path):
    files.text(BROKEN)
    ran = dq("convert", *SODA, "--platform", "duckdb", status=2)
    assert (ran.json["count"], len(ran.json["unsupported"])) == (3, 1)
    assert "row_count is plenty" in ran.json["yaml"].partition("version: 1")[0]
    assert yaml.safe_load(ran.json["yaml"])["defaults"].items() >= {
        ("entity", "shop.core.orders"),
        ("platform", "duckdb"),
    }

    written = tmp_path / "ours" / "checks.yml"
    dq("convert", *SODA, "--platform", "duckdb", "--skip-unsupported", "-o", written, status=0)
    direct, after = dq("check", *SODA, *shop, "--skip-unsupported"), dq("check", *shop[2:], path=written)
    assert after.verdicts == direct.verdicts
    assert [one["id"] for one in after.json["results"]] == [one["id"] for one in direct.json["results"]]
