"""``--help``, and the progress that a terminal shows."""

import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import click
import pytest

from airflow_dq_provider.cli.commands import EXAMPLES, JOBS
from airflow_dq_provider.cli.main import cli
from scripts.write_reference import leaf_commands
from tests.support.command import invoke
from tests.support.files import ENDLESS, query


def test_the_commands_are_listed_by_job():
    text = invoke("--help").out
    positions = [text.index(line) for job, names in JOBS.items() for line in (job, *(f"\n  {n} " for n in names))]
    assert positions == sorted(positions)


@pytest.mark.parametrize(("name", "command"), list(leaf_commands(cli)), ids=lambda one: getattr(one, "name", one))
def test_each_command_has_an_example_that_it_accepts(name, command):
    assert f"airflow-dq {name} {EXAMPLES[name]}".strip() in invoke(*name.split(), "--help").out
    assert isinstance(command.make_context(name, shlex.split(EXAMPLES[name])), click.Context)


def test_long_work_shows_its_progress_on_a_terminal_and_nowhere_else(files, dq):
    files.text("id\n1\n", "orders.csv")
    files.text("{platform: duckdb, files: {orders: orders.csv}, query_timeout: 2s}", "dq.yml")
    files.write(query(ENDLESS, entity="orders"))
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "airflow_dq_provider", "check", files.folder, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # The command has closed the terminal.
            while part := os.read(screen, 4096):
                shown += part
        assert run.stdout.read().startswith(b"{")
    os.close(screen)
    assert b"Scanning tables in DuckDB: 0 of 1 done (0:0" in shown
    assert shown.endswith(b"\x1b[2K")
    assert dq("check", status=3).err == ""
