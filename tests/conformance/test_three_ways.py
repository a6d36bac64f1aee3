"""Drawn tables and assertions: a query, a native DMF and a DMF of the datahub style all agree with plain Python."""

import json
import os

import pyarrow as pa
import pyarrow.parquet
import pytest

from airflow_dq_provider.dmf.compile.naming import assertion_hash
from tests.conformance import reference
from tests.support.account import running
from tests.support.drawn import COLUMNS, SCHEMA, Draw, WideDraw, literal
from tests.support.drawn_groups import evaluate_groups, with_groups

pytestmark = pytest.mark.slow
SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "8")))


@pytest.mark.parametrize("seed", SEEDS)
def test_three_ways_equal_plain_python(seed, files, dq):
    draw = Draw(seed)
    entries, expected = [], {}
    with running() as account:
        account.execute("CREATE DATABASE drawn; CREATE SCHEMA drawn.s")
        for entity in ("drawn.s.first", "drawn.s.second", "drawn.s.third"):
            table = draw.table()
            account.execute(f"CREATE TABLE {entity} ({', '.join(map(' '.join, COLUMNS.items()))})")
            if table:
                tuples = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in table)
                account.execute(f"INSERT INTO {entity} VALUES {tuples}")
            for _ in range(15):
                (sql, keep), entry = draw.filter(), draw.assertion(entity)
                name = f"{len(entries)} {json.dumps([entry, sql])}"
                entries.append({**entry, "entity": entity, "name": name, "filters": sql})
                expected[name] = reference.evaluate(entry, table, keep)
        assert_three_ways(account, files, dq, entries, expected)


@pytest.mark.parametrize("seed", SEEDS[: max(2, len(SEEDS) // 4)])
def test_times_paths_expressions_and_groups_equal_plain_python(seed, account, files, dq, tmp_path):
    draw = WideDraw(f"dmfs {seed}")
    entries, expected = [], {}
    for entity in ("drawn.s.first", "drawn.s.second", "drawn.s.third"):
        table = draw.table()
        pyarrow.parquet.write_table(pa.Table.from_pylist(table, SCHEMA), path := tmp_path / f"{entity}.parquet")
        account.load(f"{entity}={path}")
        for _ in range(12):
            (sql, keep), drawn = draw.filter(), draw.assertion(entity)
            entry = {key: value for key, value in drawn.items() if key not in ("window", "per")}
            if is_grouped := entry["type"] != "sql" and draw.random() < 0.6:
                entry = with_groups(draw, entry)
            name = f"{len(entries)} {json.dumps([entry, sql])}"
            entries.append({**entry, "entity": entity, "name": name, "filters": sql})
            expected[name] = (evaluate_groups if is_grouped else reference.evaluate)(entry, table, keep)[:2]
    assert_three_ways(account, files, dq, entries, expected)


def assert_three_ways(account, files, dq, entries, expected):
    files.write(*entries)
    compatible = ("--style", "datahub", "--project", "compatible")
    dq("apply", status=0)
    dq("apply", *compatible, status=0)
    account.measure()
    by_query, native, as_datahub = dq("check"), dq("results"), dq("results", *compatible)
    view = "snowflake.local.data_quality_monitoring_expectation_status"
    violations = {
        (name[-12:], violated)
        for name, violated in account.execute(f"SELECT expectation_name, expectation_violated FROM {view}")
    }
    account.snowflake.statements.clear()  # Every form of this DDL meets sqlfluff elsewhere, and it is slow.

    warning = {entry["name"] for entry in entries if "warn" in entry}  # The datahub style leaves these to a query.
    assert by_query.verdicts == native.verdicts
    for name, (status, value) in expected.items():
        assert by_query.verdicts[name] == (
            status,
            value if value is None else pytest.approx(float(value), abs=1.1e-9),
        ), name
        severity = by_query.results[name]["severity"]
        assert native.results[name]["severity"] == severity, name
        assert native.results[name].get("groups") == by_query.results[name].get("groups"), name
        if name not in warning:
            assert as_datahub.verdicts[name] == ("pass" if status == "pass" else "fail", None), name
        holds = status == "pass" or severity == "warn"
        assert (assertion_hash(native.results[name]["id"]), holds) not in violations, name
