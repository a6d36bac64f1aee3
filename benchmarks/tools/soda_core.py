"""The 40 checks as one scan of Soda Core 3."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import orders
from benchmarks.tools.program import Answer, run

# Soda sets up its telemetry when it is imported, unless this file in the home folder says not to.
_HOME = tempfile.TemporaryDirectory()
os.environ["HOME"] = _HOME.name
Path(_HOME.name, ".soda").mkdir()
Path(_HOME.name, ".soda", "config.yml").write_text("send_anonymous_usage_stats: false\n", encoding="utf-8")

from soda.scan import Scan  # noqa: E402


def _data_source(platform: str, url: str) -> dict[str, object]:
    if platform == "duckdb":
        return {"type": "duckdb", "path": url.removeprefix("duckdb:///"), "read_only": True}
    server = urlsplit(url)
    login = {"host": server.hostname, "port": server.port, "username": server.username}
    return {"type": "postgres", **login, "database": server.path[1:], "schema": "public"}


def answers(platform: str, url: str, table: str) -> list[Answer]:
    checks = [one.soda for one in orders.checks(platform)]
    lines = [
        {line: {"name": str(number), **options, **_no_samples(line)}} for number, (line, options) in enumerate(checks)
    ]
    scan = Scan()
    scan.set_data_source_name("shop")
    scan.add_configuration_yaml_str(json.dumps({"data_source shop": _data_source(platform, url)}))
    scan.add_sodacl_yaml_str(json.dumps({f"checks for {table.rpartition('.')[2]}": lines}))
    scan.execute()
    scan.assert_no_error_logs()
    results = sorted(scan.get_scan_results()["checks"], key=lambda result: int(result["name"]))
    return [
        Answer(result["diagnostics"]["value"], result["outcome"] == "pass", 2 if "_percent" in line else None)
        for result, (line, _) in zip(results, checks, strict=True)
    ]


def _no_samples(line: str) -> dict[str, int]:
    """By default Soda sends another query for the failed rows of each of these, which the other tools do not fetch."""
    return {"samples limit": 0} if line.startswith(("missing_", "invalid_")) else {}


if __name__ == "__main__":
    run(answers)
