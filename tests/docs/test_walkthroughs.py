"""Follows the README, the tutorial and each guide from top to bottom, in an empty folder and on a fresh sandbox.

- A block after the words "as `NAME`:" is saved as that file. If it is a DAG, our tasks in it are run, and must succeed.
- Any other ``sql`` block is run on the sandbox.
- In a block that starts with ``$``, each command is run, and must print what the page shows. A line ``...`` stands for
  any lines. With ``DQ_UPDATE_DOCS=1``, an output that differs is written to the page instead.
"""

import getpass
import os
import re
import runpy
import shlex
import subprocess
from datetime import datetime, timezone
from pathlib import Path

import pytest
from airflow.providers.common.compat.sdk import DAG

from airflow_dq_provider.operators.base import ProjectOperator
from tests.docs.pages import WALKTHROUGHS, name_of
from tests.support import dbt, tasks
from tests.support.command import invoke

BLOCK = re.compile(r"(?:as\s`(?P<file>[^`]+)`:\n\n)?^```(?P<language>\w+)\n(?P<body>.*?)^```", re.DOTALL | re.MULTILINE)
STEP = re.compile(r"^\$ (?P<command>.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)
VARYING = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.]*|127\.0\.0\.1:\d+")
READING_A_FILE = re.compile(r"FROM .*read_csv\(.*\) AS")
"""The pages shorten this part of a failing-rows query."""
DAY = datetime(2026, 3, 2, tzinfo=timezone.utc)
"""The logical date of the DAG runs."""
DBT_PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
}


def matches(shown, printed):
    lines = VARYING.sub("", shown).splitlines(keepends=True)
    pattern = "".join("(?:.*\n)*" if line.strip() == "..." else re.escape(line) for line in lines)
    return re.fullmatch(pattern, VARYING.sub("", printed))


class Reader:
    """Does what a page says."""

    def __init__(self, account):
        self.account, self.status, self.steps = account, 0, 0

    def follow(self, block):
        """Return the block with the outputs that its commands gave."""
        if block["file"]:
            self.save(Path(block["file"]), block["body"])
        elif block["language"] == "sql":
            self.account.execute(block["body"])
        elif block["body"].startswith("$ "):
            return STEP.sub(self.step, block[0].removesuffix("```")) + "```"
        return block[0]

    def save(self, file, text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        if file.suffix == ".py":
            (dag,) = [one for one in runpy.run_path(str(file.resolve())).values() if isinstance(one, DAG)]
            for task in dag.topological_sort():
                if isinstance(task, ProjectOperator):
                    context = tasks.context(task_id=task.task_id) | {"ds": f"{DAY:%Y-%m-%d}", "data_interval_end": DAY}
                    task.render_template_fields(context)
                    tasks.to_the_end(lambda task=task: task, context)

    def step(self, step):
        self.steps += 1
        printed = self.run(step["command"])
        return step[0] if matches(step["shown"], printed) else f"$ {step['command']}\n{printed}"

    def run(self, command):
        program, *arguments = shlex.split(command, comments=True)
        if program != "airflow-dq":
            path = {"PATH": f"{dbt.PROGRAM.parent}:{os.environ['PATH']}", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
            line = command.replace("$?", str(self.status))
            return subprocess.check_output(line, shell=True, text=True, env=os.environ | path)
        if arguments[:2] == ["sandbox", "--load"]:  # This process is on a sandbox already.
            self.account.load(arguments[2])
            return ""
        ran = invoke(*arguments)
        self.status = ran.status
        return READING_A_FILE.sub("FROM read_csv(...) AS", ran.out or ran.err).replace(
            str(Path.cwd()), "/home/you/shop"
        )


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.tools] if "dbt" in page.name else []) for page in WALKTHROUGHS],
    ids=name_of,
)
def test_the_page_can_be_followed(page, account, tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(getpass, "getuser", lambda: "you")
    if "dbt" in page.name:
        for name, text in DBT_PROJECT.items():
            (folder / name).write_text(text)
    written, reader = page.read_text(encoding="utf-8"), Reader(account)
    followed = BLOCK.sub(reader.follow, written)
    assert reader.steps
    if os.environ.get("DQ_UPDATE_DOCS"):
        page.write_text(followed, encoding="utf-8")
    else:
        assert followed == written, "If the new output is right, run this test with DQ_UPDATE_DOCS=1."
