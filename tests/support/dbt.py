"""The real dbt, in an environment of its own."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

PROGRAM = Path(__file__).parents[2] / ".venv-dbt" / "bin" / "dbt"
_STATUSES = {"pass": ("pass", None), "warn": ("fail", "warn"), "fail": ("fail", "error"), "error": ("error", None)}


def verdict(status, failures):
    """dbt's status and failures, as ``verdicts_of`` gives ours."""
    return (*_STATUSES[status], failures)


def verdicts_of(ran):
    return {
        name: (one["status"], one["severity"] if one["status"] == "fail" else None, one["value"])
        for name, one in ran.results.items()
    }


def _output(conn):
    if conn.startswith("duckdb:"):
        return {"type": "duckdb", "path": conn.removeprefix("duckdb:///"), "schema": "main"}
    url = urlsplit(conn)
    server = {"host": url.hostname, "port": url.port, "user": url.username, "password": "", "dbname": url.path[1:]}
    return {"type": "postgres", **server, "schema": "public"}


class DbtProject:
    """A project called shop, on the DuckDB or PostgreSQL at a URL."""

    def __init__(self, folder, conn, threads=1):
        if not PROGRAM.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("dbt is not installed. Run: make test-tools")
        self.folder = Path(folder)
        self.write("dbt_project.yml", {"name": "shop", "profile": "shop"})
        self.write("profiles.yml", {"shop": {"target": "it", "outputs": {"it": _output(conn) | {"threads": threads}}}})

    def write(self, name, content):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), encoding="utf-8")

    def run(self, *arguments):
        """Exit status 1 only says that a test failed."""
        own = {name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "PYTHONPATH"))}
        done = subprocess.run(
            [PROGRAM, "--no-version-check", "--no-send-anonymous-usage-stats", *arguments],
            cwd=self.folder,
            env=own,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in (0, 1), done.stdout + done.stderr
        return done

    def artifact(self, name):
        return json.loads((self.folder / "target" / name).read_bytes())

    def test_results(self):
        """The status and failures of each test in the latest run, by name."""
        nodes = self.artifact("manifest.json")["nodes"]
        results = (one for one in self.artifact("run_results.json")["results"] if one["unique_id"].startswith("test."))
        return {nodes[one["unique_id"]]["name"]: (one["status"], one["failures"]) for one in results}

    def verdicts(self):
        return {name: verdict(*result) for name, result in self.test_results().items()}


def sources_file(cases, database, schema):
    """A properties file that has each case as a test, under its name, on a table of the source called shop."""
    tables = {}
    for name, case in cases.items():
        table = tables.setdefault(case["table"], {"name": case["table"], "columns": {}})
        owner = table["columns"].setdefault(case["column"], {"name": case["column"]}) if "column" in case else table
        given = {key: case[key] for key in ("arguments", "config") if case.get(key)}
        owner.setdefault("data_tests", []).append({case["test"]: {"name": name, **given}})
    listed = [table | {"columns": list(table["columns"].values())} for table in tables.values()]
    return {"version": 2, "sources": [{"name": "shop", "database": database, "schema": schema, "tables": listed}]}


class Manifest:
    """A manifest with the members that dbt writes and we read, for the tests that run without dbt."""

    def __init__(self, adapter="duckdb", schema="shop.main"):
        self.schema, self.quote = schema, {"snowflake": "", "bigquery": "`", "databricks": "`"}.get(adapter, '"')
        version = "https://schemas.getdbt.com/dbt/manifest/v12.json"
        metadata = {"dbt_schema_version": version, "adapter_type": adapter, "project_name": "shop"}
        self.content = {"metadata": metadata, **{key: {} for key in ("nodes", "sources", "macros", "child_map")}}

    def _add(self, kind, key, name, parents=(), macros=(), config=None, **members):
        node = {
            "unique_id": key,
            "resource_type": kind,
            "name": name,
            "package_name": "shop",
            "tags": [],
            "original_file_path": "models/schema.yml",
            "config": {"enabled": True, **(config or {})},
            "depends_on": {"nodes": [parent["unique_id"] for parent in parents], "macros": list(macros)},
            **members,
        }
        self.content["sources" if kind == "source" else "nodes"][key] = node
        self.content["child_map"][key] = []
        for parent in parents:
            self.content["child_map"][parent["unique_id"]].append(key)
        return node

    def _table(self, name):
        parts = (*self.schema.split("."), name)
        relation = ".".join(f"{self.quote}{part}{self.quote}" for part in parts)
        return dict(zip(("database", "schema", "identifier"), parts, strict=True), relation_name=relation)

    def model(self, name, alias=None, **members):
        key = f"model.shop.{name}" + (f".v{members['version']}" if "version" in members else "")
        return self._add("model", key, name, **self._table(alias or name) | members)

    def source(self, name, **members):
        return self._add("source", f"source.shop.shop.{name}", name, source_name="shop", **self._table(name) | members)

    def macro(self, key, *calls):
        node = {"name": key.split(".")[1], "package_name": key.split(".")[0], "original_file_path": "macros/all.sql"}
        self.content["macros"][f"macro.{key}"] = node | {"depends_on": {"macros": [f"macro.{one}" for one in calls]}}

    def singular(self, name, sql, *parents, **members):
        return self._add("test", f"test.shop.{name}", name, parents, compiled_code=sql, **members)

    def test(self, test, on, column=None, arguments=None, *, name=None, others=(), package=None, **members):
        namespace, _, macro = test.rpartition(".")
        is_source = on["resource_type"] == "source"
        call = f"source('shop', '{on['name']}')" if is_source else f"ref('{on['name']}')"
        given = {**(arguments or {}), **({"column_name": column} if column else {})}
        words = (namespace, "source" * is_source, macro, "shop" * is_source, on["name"], *map(str, given.values()))
        name = name or "_".join(filter(None, words))
        kwargs = given | {"model": f"{{{{ get_where_subquery({call}) }}}}"}
        members = {
            "macros": [f"macro.{package or namespace or 'dbt'}.test_{macro}", "macro.dbt.get_where_subquery"],
            "test_metadata": {"name": macro, "namespace": namespace or None, "kwargs": kwargs},
            "column_name": column,
            "attached_node": None if is_source else on["unique_id"],
            "created_at": len(self.content["nodes"]),
            **members,
        }
        return self._add("test", f"test.shop.{name}.{members['created_at']}", name, [*others, on], **members)

    def write(self, folder):
        (file := Path(folder, "target", "manifest.json")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(self.content), encoding="utf-8")
        return Path(folder)


def manifest_of(cases, adapter, schema):
    """What ``dbt parse`` makes of ``sources_file``."""
    manifest = Manifest(adapter, schema)
    tables = {name: manifest.source(name) for name in {case["table"] for case in cases.values()}}
    for name, case in cases.items():
        arguments = case.get("arguments", {})
        others = [node for table, node in tables.items() if f"'{table}'" in arguments.get("to", "")]
        on, config = tables[case["table"]], case.get("config")
        manifest.test(case["test"], on, case.get("column"), arguments, name=name, others=others, config=config)
    return manifest
