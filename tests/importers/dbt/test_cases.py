"""The tests of tests/cases/dbt give what the real dbt and its packages gave."""

import os

import pytest
import yaml

from tests.support import dbt
from tests.support.command import Command
from tests.support.files import CASES

ALL = yaml.safe_load((CASES / "dbt" / "cases.yml").read_text(encoding="utf-8"))
TRANSLATED = {name: case for name, case in ALL.items() if not case.get("compiled")}
SETUP = (CASES / "dbt" / "setup.sql").read_text(encoding="utf-8")


def recorded(cases, adapter):
    return {name: dbt.verdict(*case.get(f"on_{adapter}", case["dbt"])) for name, case in cases.items()}


def test_our_own_assertions_give_dbts_verdicts_and_failures(database, verdicts, tmp_path):
    database.execute(SETUP)
    folder = dbt.manifest_of(TRANSLATED, database.adapter, f"{database.name}.{database.schema}").write(tmp_path / "dbt")
    assert verdicts(folder, database.conn) == recorded(TRANSLATED, database.adapter)


def test_they_give_the_same_as_dmfs(account, files):
    account.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core")
    account.execute(SETUP.replace("TABLE ", "TABLE shop.core.").replace("INTO ", "INTO shop.core."))
    # On Snowflake a backslash is an escape, and an integer is a bigint.
    cases = {name: case for name, case in TRANSLATED.items() if name not in ("regex", "of_other_type")}
    files.settings()
    dq = Command(dbt.manifest_of(cases, "snowflake", "shop.core").write(files.folder))
    dq.apply("--from", "dbt")
    account.measure()
    measured = dbt.verdicts_of(dq("results", "--from", "dbt"))
    expected = recorded(cases, "snowflake")
    assert measured == {name: expected[name] for name in measured}
    schema_tests = ("to_exist", "of_type", "contain_set", "match_set")
    assert all(cases[name]["test"].endswith(schema_tests) for name in cases.keys() - measured.keys())


def test_the_others_ask_for_compiled_sql(tmp_path):
    ran = Command(dbt.manifest_of(ALL, "duckdb", "shop.main").write(tmp_path))("validate", "--from", "dbt", status=2)
    assert {one["name"] for one in ran.json["unsupported"]} == ALL.keys() - TRANSLATED.keys()
    assert all("Run 'dbt compile'" in one["reason"] for one in ran.json["unsupported"])


@pytest.mark.tools
@pytest.mark.skipif("DQ_DBT_PACKAGES" not in os.environ, reason="DQ_DBT_PACKAGES names no dbt_packages folder")
def test_the_real_packages_give_what_is_recorded_and_so_do_we(database, verdicts, tmp_path):
    database.execute(SETUP)
    project = dbt.DbtProject(tmp_path / "dbt", database.conn)
    settings = {"packages-install-path": os.environ["DQ_DBT_PACKAGES"], "vars": {"dbt_date:time_zone": "UTC"}}
    project.write("dbt_project.yml", {"name": "shop", "profile": "shop", **settings})
    project.write("models/sources.yml", dbt.sources_file(ALL, database.name, database.schema))
    project.run("test")
    assert verdicts(project.folder, database.conn) == project.verdicts() == recorded(ALL, database.adapter)
