"""``import airflow_dq_provider as dq``, as a program uses it."""

import pickle
import subprocess
import sys
from datetime import datetime, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import airflow_dq_provider as api
from tests.support.files import fresh, metric, rows, volume

ORDERS = {"id": [1, 2, 2, None], "status": ["open", "sent", "lost", None]}
NOT_NULL = {"entity": "orders", "use": "not_null", "field": "id"}
NOON = "2024-03-10T12:00:00Z"


def verdicts(run):
    return [(result.status, result.value) for result in run.results]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def test_each_kind_of_frame_gives_the_same_results(make):
    entries = [NOT_NULL, {**NOT_NULL, "use": "unique"}, rows("status", "in", ["open", "sent"], entity="orders")]
    run = api.check([*entries, volume("equal_to", 4, entity="ORDERS")], frames={"orders": make(ORDERS)})
    assert verdicts(run) == [("fail", 1), ("fail", 1), ("fail", 1), ("pass", 4)]


def test_bad_data_raises_only_on_request_and_the_error_holds_the_run():
    run = api.check([NOT_NULL | {"name": "has an id"}], frames={"orders": pa.table(ORDERS)}, show_rows=5)
    (result,) = run.results
    assert (run.passed, result.blocks, list(result.rows)) == (False, True, [{"id": None, "status": None}])
    with pytest.raises(api.ChecksFailedError, match="fail orders 'has an id'") as failure:
        run.raise_for_failures()
    sent_to_another_process = pickle.loads(pickle.dumps(failure.value))
    assert (sent_to_another_process.run, str(sent_to_another_process)) == (run, str(failure.value))


def test_a_warning_passes_and_an_error_does_not():
    frames = {"orders": pa.table(ORDERS)}
    warned = api.check([NOT_NULL | {"severity": "warn"}], frames=frames)
    assert (warned.passed, verdicts(warned), warned.raise_for_failures()) == (True, [("fail", 1)], None)
    mistyped = api.check([NOT_NULL | {"field": "idd"}], frames=frames)
    assert (mistyped.passed, verdicts(mistyped)) == (False, [("error", None)])


def test_a_frame_can_refer_to_a_file(tmp_path):
    (tmp_path / "known.csv").write_text("id\n1\n")
    refers = rows("id", entity="orders") | {"condition": {"type": "references", "entity": "known", "field": "id"}}
    run = api.check([refers], frames={"orders": pa.table(ORDERS)}, files={"known": tmp_path / "known.csv"})
    assert verdicts(run) == [("fail", 2)]


def test_to_dict_is_the_commands_json(shop, files, dq):
    files.write(volume(tags=["a"]), metric(tags=["a"]), fresh(last_modified_field="day", tags=["a"]), rows())
    run = api.check(files.folder, select="tag:a", now=NOON, no_record=True)
    assert run.to_dict() == dq("check", "--select", "tag:a", "--now", NOON, "--no-record", status=1).json
    assert {result.measured_at for result in run.results} == {datetime(2024, 3, 10, 12, tzinfo=timezone.utc)}
    assert api.plan(files.folder).to_dict() == dq("plan").json


def test_plan_apply_and_results(shop, files):
    files.write(volume(), metric())
    planned = api.plan(files.folder)
    assert shop.associations() == {}
    applied = api.apply(files.folder)
    assert (applied.passed, applied.changes) == (True, planned.changes)
    assert (len(shop.associations()), api.plan(files.folder).changes) == (2, ())
    assert not api.results(files.folder).passed
    shop.measure()
    assert verdicts(api.results(files.folder)) == [("pass", 4), ("fail", 1)]
    shop.execute("DELETE FROM shop.core.orders WHERE amount IS NULL")
    assert verdicts(api.results(files.folder, wait=True, timeout=0.1)) == [("pass", 3), ("pass", 0)]


def test_a_change_that_snowflake_refuses_does_not_pass(shop, files):
    files.write(volume())
    with shop.refusing("ADD DATA METRIC FUNCTION"):
        applied = api.apply(files.folder)
    assert not applied.passed
    with pytest.raises(api.ServiceError, match="Insufficient privileges"):
        applied.raise_for_failures()


def test_a_list_of_entries_removes_none_of_the_projects_dmfs(shop, files):
    files.write(volume(), metric())
    api.apply(files.folder)
    before = shop.associations()
    entry = metric("null_count", "id", entity="shop.core.orders", schedule={"type": "interval", "interval": "1 hour"})
    api.apply([entry], project="shop", dmf_schema="sandbox.dq").raise_for_failures()
    assert shop.associations().items() > before.items()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: api.check([NOT_NULL], selct="a"), TypeError, "Did you mean 'select'?"),
        (lambda: api.plan([NOT_NULL], allow_mass_removal="False"), TypeError, "takes True or False"),
        (lambda: api.check([NOT_NULL], frames={"orders": [1]}), api.InvalidInputError, "'orders' is a list"),
        (lambda: api.check([NOT_NULL], frames={"order": pa.table(ORDERS)}), api.InvalidInputError, "orders"),
        (lambda: api.check([], frames={"orders": pa.table(ORDERS)}), api.InvalidInputError, "an entry for each"),
        (lambda: api.check(NOT_NULL, frames={"orders": pa.table(ORDERS)}), api.InvalidInputError, "list"),
        (lambda: api.check([NOT_NULL | {"feld": 1}], platform="duckdb"), api.InvalidInputError, "'field'"),
        (lambda: api.check([NOT_NULL], platform="duckdb", now="soon"), api.InvalidInputError, "now"),
        (lambda: api.check([NOT_NULL], platform="duckdb", query_timeout=0), api.InvalidInputError, "query_timeout"),
        (lambda: api.check([NOT_NULL], platform="duckdb", select="x"), api.InvalidInputError, "'x'"),
        (lambda: api.apply([NOT_NULL], env=""), api.InvalidInputError, "env is empty"),
        (lambda: api.check([NOT_NULL], select=["orders", " "]), api.InvalidInputError, "select is empty"),
        (lambda: api.check(""), api.InvalidInputError, "the path is empty"),
    ],
)
def test_a_bad_call_says_what_is_wrong(call, error, words):
    with pytest.raises(error) as raised:
        call()
    assert words in str(raised.value)


def test_a_strict_run_that_draws_a_warning_keeps_its_results_and_does_not_pass():
    entries, frames = [NOT_NULL | {"filters": "status = 'OPEN'"}], {"orders": pa.table(ORDERS)}
    assert api.check(entries, frames=frames).passed
    run = api.check(entries, frames=frames, strict=True)
    assert (verdicts(run), run.passed) == ([("pass", 0)], False)
    with pytest.raises(api.ChecksFailedError, match="filters keeps no rows"):
        run.raise_for_failures()


def test_the_import_loads_neither_airflow_nor_a_driver_and_a_file_needs_only_duckdb(tmp_path):
    (tmp_path / "orders.csv").write_text("id\n1\n")
    heavy = "print(*sorted({'airflow', 'duckdb', 'psycopg', 'pyspark', 'snowflake.connector'} & sys.modules.keys()))"
    code = [
        "import sys, airflow_dq_provider as dq",
        "[getattr(dq, name) for name in dq.__all__]",
        heavy,
        f"dq.check([{NOT_NULL}], files={{'orders': 'orders.csv'}}).raise_for_failures()",
        heavy,
    ]
    done = subprocess.run([sys.executable, "-c", "\n".join(code)], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == ["", "duckdb"]
