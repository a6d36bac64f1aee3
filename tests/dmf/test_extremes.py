"""Tiny, huge and NaN values, and text with a collation: a query and a DMF of each style give one answer."""

import pytest
import yaml

from airflow_dq_provider.dmf.compile.naming import assertion_hash
from tests.support.account import running
from tests.support.command import Command
from tests.support.files import CASES, Files, as_expected, expectations

FOLDERS = (CASES / "extremes", CASES / "collations")
EXPECTED = {name: one for folder in FOLDERS for name, one in expectations(folder / "checks.yml").items()}
MISTYPED = ("a column changed type", "two collations do not compare")
AS_DMFS = [name for name in EXPECTED if name not in (*MISTYPED, "the schema check says why")]
DATAHUB_STYLE = ("--style", "datahub", "--project", "compatible")


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """The sandbox and a command, after the DMFs of both styles have run."""
    files = Files(tmp_path_factory.mktemp("extremes") / "checks")
    files.settings()
    dq = Command(files.folder)
    with running() as account:
        for folder in FOLDERS:
            account.load(str(folder / "setup.sql"))
            files.text((folder / "checks.yml").read_text(encoding="utf-8"), f"{folder.name}.yml")
        for flags in ((), DATAHUB_STYLE):
            assert len(dq("apply", *flags, status=3).said().splitlines()) == len(MISTYPED)
        account.measure()
        yield account, dq
        # sqlfluff is slow, so it judges the DDL of the native style alone.
        account.snowflake.statements[:] = [sql for sql in account.snowflake.statements if "DATAHUB__" not in sql]


def assert_as_expected(ran, names):
    wrong = [ran.results[name] for name in names if ran.verdicts[name] != as_expected(**EXPECTED[name])]
    assert {result["name"]: result["message"] for result in wrong} == {}


def test_by_query(yard):
    ran = yard[1]("check", "--no-record", "--show-rows", "9", status=3)
    assert_as_expected(ran, EXPECTED)
    assert [one["message"] for one in ran.results.values() if "could not be read" in one["message"]] == []


def test_by_native_dmf_and_by_its_expectation(yard):
    account, dq = yard
    ran = dq("results", status=3)
    assert_as_expected(ran, (*AS_DMFS, *MISTYPED))
    view = "snowflake.local.data_quality_monitoring_expectation_status"
    native = f"SELECT expectation_name, expectation_violated FROM {view} WHERE metric_name NOT LIKE 'DATAHUB%'"
    violated = {name[-12:]: flag for name, flag in account.execute(native)}
    found = {name: violated[assertion_hash(ran.results[name]["id"])] for name in AS_DMFS}
    assert found == {name: EXPECTED[name]["status"] != "pass" for name in AS_DMFS}


def test_by_datahub_style_dmf(yard):
    ran = yard[1]("results", *DATAHUB_STYLE, status=3)
    found = {name: ran.results[name]["status"] for name in AS_DMFS}
    assert found == {name: "pass" if EXPECTED[name]["status"] == "pass" else "fail" for name in AS_DMFS}


@pytest.mark.parametrize("declared", [{"col": "id", "native_type": "NUMBER"}, {"col": "tiny", "native_type": "NUMBER"}])
def test_a_datahub_style_script_needs_no_exact_types(yard, files, dq, tmp_path, declared):
    """DataHub's files declare one column, or call a decimal column NUMBER."""
    account, _ = yard
    entries = yaml.safe_load((CASES / "extremes" / "checks.yml").read_text(encoding="utf-8"))["assertions"]
    table = "gauges" if declared["col"] == "id" else "dust"
    entries = [entry for entry in entries if "metric" in entry and entry["entity"].endswith(table)]
    files.settings(style="datahub", project="scripts", dmf_schema=f"sandbox.of_{table}")
    files.write(*({**entry, "meta": {"entity_schema": [declared]}} for entry in entries))
    dq("compile", "-o", tmp_path, status=0)
    account.execute(f"CREATE SCHEMA sandbox.of_{table}; {(tmp_path / 'dmf_definitions.sql').read_text()}")
    ids = {one["name"]: one["id"] for one in dq("validate").json["assertions"]}
    argument = f"SELECT {declared['col']} FROM yard.raw.{table}"
    found = {name: account.execute(f"SELECT sandbox.of_{table}.datahub__{ids[name]}({argument})") for name in ids}
    assert found == {name: [(int(EXPECTED[name]["status"] == "pass"),)] for name in ids}


def test_compile_reads_a_collation_as_plan_does(account, files, dq, tmp_path):
    account.load(str(CASES / "collations" / "setup.sql"))
    declared = {"entity_schema": [{"col": "name", "native_type": "varchar(10) collate 'EN-CI'"}]}
    entries = yaml.safe_load((CASES / "collations" / "checks.yml").read_text(encoding="utf-8"))["assertions"]
    files.write(
        *({**e, "meta": declared} for e in entries if e.get("field") == "name" and "entity" not in e["condition"])
    )
    with account.watching() as sent:
        dq("compile", "-o", tmp_path, status=0)
    assert sent == []
    for script in ("dmf_definitions.sql", "dmf_associations.sql"):
        account.execute((tmp_path / script).read_text())
    assert dq("plan", status=0).json["changes"] == []
    account.snowflake.statements.clear()
