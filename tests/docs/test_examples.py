"""Each example that stands alone in the manual must work. ``test_walkthroughs.py`` follows the other pages."""

import json
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
import yaml
from airflow.providers.common.compat.sdk import DAG

from airflow_dq_provider import operators
from tests.docs.pages import PAGES, blocks, name_of
from tests.support.command import invoke
from tests.support.engines import spark
from tests.support.files import HOURLY, ORDERS_URN, ROOT, volume

SHOP, MART = ROOT / "dags" / "shop", ROOT / "dags" / "mart"
API = "import airflow_dq_provider as dq"
MANIFEST = {"metadata": {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "snowflake"}}
MANIFEST |= {"nodes": {}, "sources": {}, "macros": {}}
INCLUDED = {"dbt": ("manifest.json", MANIFEST), "soda": ("checks.yml", {"checks for orders": ["row_count > 0"]})}
COMMAND = re.compile(r"\bairflow-dq (?!sandbox|demo)([^\n;']+)")


@pytest.fixture
def example(account, tmp_path, monkeypatch):
    """The example shop, seen from a folder that holds what the manual's commands name."""
    account.load(str(SHOP / "load.sql"))
    account.execute("CREATE DATABASE governance; CREATE SCHEMA governance.dq")
    here = tmp_path / "clone"
    for folder in ("dags/shop", "shop", "checks"):
        shutil.copytree(SHOP, here / folder)
    account.load(str(shutil.copytree(MART, here / "dags" / "mart") / "load.sql"))
    meta = {"entity_schema": [{"col": "id", "native_type": "NUMBER"}]}
    for_datahub = {"version": 1, "assertions": [volume(entity=ORDERS_URN, schedule=HOURLY, meta=meta)]}
    (here / "assertions.yml").write_text(json.dumps(for_datahub))
    monkeypatch.chdir(here)
    return account


def test_each_entry_and_each_query_runs_on_the_example_shop(example, files, dq):
    entries = "".join(block for block in blocks("yaml") if block.startswith("- "))
    files.settings()
    files.text(
        f"version: 1\ndefaults: {{entity: shop.core.orders}}\nassertions:\n{textwrap.indent(entries, '  ')}", "all.yml"
    )
    dq.apply()
    example.measure()
    results = dq("results", "--wait", "--since", "2024-01-01").json["results"]
    assert len(results) > 10
    assert "error" not in [result["status"] for result in results]
    for script in blocks("sql"):
        assert example.execute(script)


@pytest.mark.parametrize("block", [block for block in blocks("console") if COMMAND.search(block)])
def test_each_command_succeeds(example, block):
    """In this process, which is on a sandbox already."""
    for line in COMMAND.findall(block):
        arguments = shlex.split(line, comments=True)
        ran = invoke(*arguments, *(["--timeout", "0.1s"] if arguments[-1] == "--wait" else []))
        assert ran.status == 0, ran.out + ran.err


@pytest.mark.parametrize("block", [block for block in blocks("python") if API in block and "spark." not in block])
def test_each_use_of_the_python_api_passes(example, block):
    exec(block, {})


@pytest.mark.spark
@pytest.mark.parametrize("block", [block for block in blocks("python") if API in block and "spark." in block])
def test_each_use_with_spark_passes(block):
    session = spark.running()
    session.sql("CREATE DATABASE IF NOT EXISTS sales")
    session.sql("CREATE OR REPLACE VIEW sales.orders AS SELECT 1 AS id, DATE '2024-03-10' AS day")
    exec(block, {"spark": session})


@pytest.mark.parametrize("block", [block for block in blocks("python") if API not in block])
def test_each_piece_of_a_dag_makes_tasks(example, block):
    names = {name: getattr(operators, name) for name in operators.__all__} | {"__file__": str(Path("dag.py").resolve())}
    with DAG("example") as dag:
        exec(block.replace("\nmonitor_dags(", "\nmade = monitor_dags("), names)
    assert dag.tasks or all(one.tasks for one in names["made"])


@pytest.mark.parametrize("block", [block for block in blocks("yaml") if not block.startswith("- ")])
def test_each_whole_file_is_valid(files, dq, block):
    files.write()
    files.text(block, "checks.yml" if block.startswith("version") else "dq.yml")
    for include in yaml.safe_load(block).get("include", ()):
        name, content = INCLUDED[include["from"]]
        (folder := files.folder / include["path"]).mkdir()
        (folder / name).write_text(json.dumps(content))
    dq("validate", status=0)


def test_the_pre_commit_hook_validates_the_folder_that_it_is_given(example):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = yaml.safe_load(next(block for block in blocks("text") if hook["id"] in block))[0]["hooks"]
    assert re.search(hook["files"], "dags/shop/orders.yml")
    assert invoke(*hook["entry"].split()[1:], *use["args"]).status == 0


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.is_file(), target
        linked = file.read_text(encoding="utf-8") if anchor else ""
        headings = [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        ]
        assert not anchor or anchor in headings, (target, anchor)
