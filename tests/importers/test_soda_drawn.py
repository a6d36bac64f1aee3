"""Seeded random tables and checks get the same outcomes from the real Soda Core 3 and from us."""

import os
from random import Random
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.engines.duckdb import DuckDbDatabase
from tests.support.engines.postgres import Postgres
from tests.support.soda import checked, drawn, outcomes, real_outcomes

pytestmark = pytest.mark.tools
SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "1")))
CHECKS = 350


def data_source(platform, url):
    if platform == "duckdb":
        return {"type": "duckdb", "path": url.removeprefix("duckdb:///"), "read_only": True}
    server = urlsplit(url)
    return {"type": "postgres", "host": server.hostname, "port": server.port, "username": "dq", "database": "drawn"}


def agree(name, ours, theirs):
    (status, value), (their_status, their_value) = ours, theirs
    if their_status is None:
        return status == "no_data"
    if ": schema " in name:
        return status == their_status
    if ": freshness(" in name:
        # Soda gives milliseconds, 0 for no rows, and less than 0 for today's date. We round up to a second.
        return status == their_status and (value or 0) == pytest.approx(max(their_value, 0) / 1000, abs=1)
    rounding = 0.00501 if "_percent(" in name else 1e-6
    return status == their_status and value == pytest.approx(their_value, abs=rounding)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("engine", "schema"), [(DuckDbDatabase, "main"), (Postgres, "public")])
def test_drawn_checks_get_sodas_outcomes(engine, schema, seed, tmp_path, request):
    random, platform = Random(f"{engine.name} {seed}"), engine.platform
    tables = {("drawn", schema, name): table for name, table in drawn.tables(random).items()}
    url = engine(tmp_path, request).load(tables)["connections"][platform]
    path = tmp_path / "soda" / "checks.yml"
    path.parent.mkdir()
    path.write_text(yaml.safe_dump(drawn.sodacl(random, CHECKS), allow_unicode=True, sort_keys=False), encoding="utf-8")
    now = drawn.NOW.isoformat()

    theirs = real_outcomes(path, data_source(platform, url) | {"schema": schema}, {"NOW": now})
    reading = ("--platform", platform, "--default-schema", f"drawn.{schema}")
    ours = outcomes(checked(path, "--now", now, reading=reading, where=("--conn", url)))

    theirs = dict.fromkeys(ours, (None, None)) | theirs  # Soda leaves out a check whose metric is NULL.
    assert ours.keys() == theirs.keys()
    assert {name: (ours[name], theirs[name]) for name in ours if not agree(name, ours[name], theirs[name])} == {}
    assert {outcome for outcome, _ in theirs.values()} >= {"pass", "warn", "fail"}
