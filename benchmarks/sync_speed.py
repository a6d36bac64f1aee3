"""What ``apply`` and ``results`` send for a large project, and a first apply beside DataHub's two scripts."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.sandbox import Sandbox

TABLES, PER_TABLE, LATENCY_MS = 100, 10, 100
_FILTERS = 95
"""With the five other custom DMFs, which all tables share, that makes 100 functions."""
_COLUMNS = "1 AS id, 9.5::NUMBER(10,2) AS amount, 'open'::VARCHAR AS status, 'A-1'::VARCHAR AS code, 'R1' AS region"


class Step(NamedTuple):
    seconds: float
    statements: list[str]
    output: dict[str, Any]

    @property
    def ddl(self) -> int:
        return sum(sql.startswith(("CREATE", "ALTER", "DROP")) for sql in self.statements)


def _entries(table: int) -> Iterator[dict[str, Any]]:
    def check(field: str, operator: str, value: Any, **others: Any) -> dict[str, Any]:
        return {"type": "field", "field": field, "condition": {"type": operator, "value": value}, **others}

    volume = {"type": "volume", "condition": {"type": "greater_than", "value": 0}}
    yield volume
    yield {**volume, "filters": {"type": "sql", "sql": f"region <> 'X{table % _FILTERS}'"}}
    yield check("id", "equal_to", 0, metric="null_count")
    yield check("status", "equal_to", 0, metric="null_count")
    yield check("id", "greater_than", 0, metric="unique_count")
    yield check("code", "less_than", 5, metric="null_percentage")
    yield check("amount", "less_than", 100 + table, metric="mean")
    yield check("amount", "greater_than", 0)
    yield check("status", "in", ["open", "sent"])
    yield check("code", "matches_regex", "[A-Z]+-[0-9]+")


def write_project(file: Path, tables: int) -> None:
    assertions = [
        {
            "entity": f"urn:li:dataset:(urn:li:dataPlatform:snowflake,sales.core.t{table},PROD)",
            "id_raw": str(number),
            "schedule": {"type": "cron", "cron": "0 5 * * *"},
            "meta": {
                "entity_qualified_name": f"SALES.CORE.T{table}",
                "entity_schema": [{"col": "id", "native_type": "NUMBER"}],
            },
            **entry,
        }
        for table in range(tables)
        for number, entry in enumerate(_entries(table))
    ]
    file.write_text(json.dumps({"version": 1, "assertions": assertions}), encoding="utf-8")


def _create_tables(sandbox: Sandbox, tables: int) -> None:
    sandbox.execute("CREATE DATABASE sales; CREATE SCHEMA sales.core")
    sandbox.execute(";".join(f"CREATE TABLE sales.core.t{table} AS SELECT {_COLUMNS}" for table in range(tables)))


def _program(name: str) -> str:
    return str(Path(sys.executable).with_name(name))


def ours(file: Path, tables: int) -> dict[str, Step]:
    """Each command is a whole process, so Python's start and every login are in its time."""
    with Sandbox(scheduler=False, latency_ms=LATENCY_MS) as sandbox:
        _create_tables(sandbox, tables)
        environment = {**os.environ, **sandbox.environment, "AIRFLOW_HOME": str(file.parent)}

        def step(command: str, *flags: str) -> Step:
            shared = ["--project", "sales", "--dmf-schema", "sandbox.dq", "--format", "json"]
            before, start = len(sandbox.snowflake.statements), time.perf_counter()
            line = [_program("airflow-dq"), command, str(file), *shared, *flags]
            done = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
            if done.returncode:
                raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}")
            return Step(time.perf_counter() - start, sandbox.snowflake.statements[before:], json.loads(done.stdout))

        steps = {"first apply": step("apply"), "apply again": step("apply")}
        sandbox.snowflake.run_dmfs()
        steps["results"] = step("results")
        sandbox.execute(f"CREATE OR REPLACE TABLE sales.core.t0 AS SELECT {_COLUMNS}")
        steps["apply --select"] = step("apply", "--select", "sales.core.t0")
    if steps["results"].output["recorded"] != tables * PER_TABLE:
        raise SystemExit(f"Only {steps['results'].output['recorded']} results were recorded.")
    return steps


def theirs(file: Path) -> Step:
    """The scripts alone, in one session. Compiling them is not timed."""
    flags = ["-f", str(file), "-p", "snowflake", "-x", "DMF_SCHEMA=sandbox.dq", "-o", str(file.parent)]
    subprocess.run([_program("datahub"), "assertions", "compile", *flags], capture_output=True, check=True)
    with Sandbox(scheduler=False, latency_ms=LATENCY_MS) as sandbox:
        _create_tables(sandbox, TABLES)
        os.environ.update(sandbox.environment, AIRFLOW_HOME=str(file.parent))
        from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

        with SnowflakeHook().get_conn() as session:
            before, start = len(sandbox.snowflake.statements), time.perf_counter()
            for script in ("dmf_definitions.sql", "dmf_associations.sql"):
                session.execute_string((file.parent / script).read_text(encoding="utf-8"), remove_comments=True)
            return Step(time.perf_counter() - start, sandbox.snowflake.statements[before:], {})


def _show(label: str, step: Step) -> None:
    print(f"  {label:18} {len(step.statements):6,} statements, {step.ddl:5,} of them DDL, {step.seconds:6.1f} s")


def main() -> int:
    met = True
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "checks.yml")
        for tables in (TABLES, 10 * TABLES):
            write_project(file, tables)
            steps = ours(file, tables)
            first = steps["first apply"]
            functions = sum(change["action"] == "create_function" for change in first.output["changes"])
            print(f"{tables * PER_TABLE:,} assertions on {tables:,} tables, with {functions} functions")
            for label, step in steps.items():
                _show(label, step)
            met = met and not steps["apply again"].ddl
            if tables == TABLES:
                scripts = theirs(file)
                _show("DataHub's scripts", scripts)
                print(f"  A first apply is {scripts.seconds / first.seconds:.1f} times faster")
                met = met and len(steps["apply again"].statements) <= 5 and len(steps["results"].statements) <= 20
                met = met and len(first.statements) <= 2 * tables + functions + 40
                met = met and scripts.seconds >= 20 * first.seconds
    target = "5 statements with nothing to change, 20 for results, 2 a table to apply, 20 times faster"
    print(f"Target ({target}): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
