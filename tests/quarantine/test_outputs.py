"""What a run replaces, and what it must leave alone, on each platform."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.writers.postgres import PostgresWriter
from airflow_dq_provider.api.quarantine import quarantine
from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.spec.settings import Options
from tests.quarantine.conftest import on
from tests.support.files import metric, rows

EVERYWHERE = ("duckdb", "parquet", "postgres", "redshift", "snowflake")
POSITIVE = rows(name="positive")


def orders(*values, scale=2):
    """From (id, day, amount)."""
    ids, days, amounts = zip(*values, strict=True) if values else ((), (), ())
    amounts = pa.array(map(Decimal, amounts), pa.decimal128(10, scale))
    return pa.table({"id": pa.array(ids, pa.int64()), "day": pa.array(days, pa.int64()), "amount": amounts})


FIRST = orders((1, 1, 5), (2, 1, -5), (3, 2, 5), (4, 2, -5), (5, None, 5))
SECOND = orders((2, 1, 5), (3, 2, -1), (6, 1, -1))


@pytest.fixture
def source(source_of):
    made = source_of(FIRST)
    made.checked_by(POSITIVE)
    return made


@on(*EVERYWHERE, "connect", "databricks")
def test_a_partition_replaces_only_its_own_rows(source):
    source.split()
    source.reload(SECOND)
    ran = source.split("--partition", "day = 1")
    assert (ran.json["good"], ran.json["bad"]) == (1, 1)
    assert source.ids() == ([2, 3, 5], [4, 6])
    assert source.others() == ["bad", "good"]


@on(*EVERYWHERE)
def test_reruns_overlaps_and_changed_columns(source):
    for partition in ("day = 1", "day = 1", "orders.day <= 2 -- overlaps", "day IS NULL OR day = 2"):
        source.split("--partition", partition)
    assert source.ids() == ([1, 3, 5], [2, 4])

    source.reload(orders((1, 1, "0.125"), scale=3))
    assert "differ in the columns amount" in source.split("--partition", "day = 1", status=2).said().lower()
    assert source.ids() == ([1, 3, 5], [2, 4])
    source.split()
    assert (source.rows(source.good), source.rows(source.bad)) == ([(1, 1, Decimal("0.125"))], [])

    source.reload(orders(scale=3))
    assert not source.split().said("warning")
    assert (source.ids(), source.others()) == (([], []), ["bad", "good"])


@on(*EVERYWHERE)
def test_what_we_did_not_make_is_never_replaced(source):
    source.split()
    theirs = source.output("theirs")
    if source.has_files:  # A copy has our mark too.
        Path(theirs).write_bytes(Path(source.good).read_bytes())
    else:
        source.execute(f"CREATE TABLE {source.sql_name(theirs)} AS SELECT * FROM {source.sql_name(source.good)}")
    source.reload(SECOND)
    for good, bad in ((theirs, source.bad), (source.output("new"), theirs), (source.bad, source.good)):
        assert "quarantine did not make it" in source.split(good=good, bad=bad, status=2).said()
    assert "would both go to" in source.split(good=source.bad, status=2).said()

    other = source.project.settings.get("files", {}).get(source.entity)
    if source.has_files:
        assert "one of the files of" in source.split(good=other, status=2).said()
        source.project.write({**POSITIVE, "entity": "other"}, files={"other": other})
    else:
        assert "is the source" in source.split(good="ORDERS", status=2).said()
        source.project.write({**POSITIVE, "entity": source.sql_name(theirs)})
    assert "quarantine did not make it" in source.split(status=2).said()
    assert (source.ids(), len(source.rows(theirs))) == (([1, 3, 5], [2, 4]), 3)
    assert source.others() == ["bad", "good", "theirs"]


@on(*EVERYWHERE)
def test_a_condition_that_cannot_be_evaluated_writes_nothing(source):
    source.checked_by(POSITIVE, rows("weight"))
    assert "no column 'weight'" in source.split(status=3).said()
    source.checked_by(POSITIVE, {"type": "row", "expression": "CAST('x' || CAST(id AS VARCHAR) AS INT) > 0"})
    assert "x1" not in source.split(status=3).out
    source.checked_by(metric(), rows(severity="warn"))
    assert "no row condition of severity error" in source.split(status=2).said()
    assert source.others() == []


@on("duckdb", "parquet", "postgres")
def test_a_failure_after_any_write_leaves_the_old_pair_or_the_new(source, monkeypatch):
    in_one_session, allowed = Database.in_one_session, 1

    def failing(self, work):
        def limited(query):
            left = allowed

            def run(*statements):
                nonlocal left
                if not left:  # As after a kill, nothing more is sent.
                    raise StatementError("gone")
                left -= not statements[0].startswith(("SELECT", "DESCRIBE"))
                return query(*statements)

            return work(run)

        return in_one_session(self, limited)

    source.split()
    source.reload(SECOND)
    monkeypatch.setattr(Database, "in_one_session", failing)
    while source.split(status=None).status:
        assert (source.ids(), source.others()) == (([1, 3, 5], [2, 4]), ["bad", "good"])
        allowed += 1
    assert allowed > 3
    assert source.ids() == ([2], [3, 6])


@on("postgres")
@pytest.mark.parametrize(
    "expression",
    [
        "orders.amount > 0",
        "EXISTS (SELECT 1 FROM {0} AS later WHERE later.id = {0}.id + 2 AND later.amount > 0)",
        "CAST(orders AS TEXT) = '(1,1,5.00)'",
    ],
)
def test_a_first_run_and_a_rerun_agree_however_a_condition_names_the_source(source, expression):
    source.checked_by({"type": "row", "expression": expression.format(source.entity)})
    for _ in range(2):
        source.split("--partition", "orders.day = 1")
        assert source.ids() == ([1], [2])


@on("postgres")
def test_a_first_run_that_fails_at_its_end_leaves_no_table(source, monkeypatch):
    monkeypatch.setattr(PostgresWriter, "_mark", lambda writer, _: writer._query("SELECT 1 / 0"))
    source.split(status=3)
    assert source.others() == []


@on("postgres")
@pytest.mark.parametrize("definition", ["(id BIGINT REFERENCES {} (id) ON DELETE CASCADE)", "() INHERITS ({})"])
def test_a_rerun_does_not_delete_from_a_table_that_is_tied_to_an_output(source, definition):
    source.split()
    good, theirs = source.sql_name("good"), source.sql_name("theirs")
    source.execute(
        f"ALTER TABLE {good} ADD UNIQUE (id); CREATE TABLE {theirs} {definition.format(good)};"
        f"INSERT INTO {theirs} (id) VALUES (1)"
    )
    assert f"also delete or change rows of {source.schema}.theirs" in source.split(status=2).said()
    assert len(source.rows("theirs")) == 1


@on("postgres")
def test_a_run_that_is_out_of_time_commits_nothing_later(source):
    source.checked_by({"type": "row", "expression": "CAST(PG_SLEEP(600) AS TEXT) = ''"})
    assert "query_timeout" in source.split("--query-timeout", "1s", status=3).said()
    source.checked_by(POSITIVE)
    source.split("--partition", "day = 1")  # It waits until the first run's transaction has ended.
    assert source.ids() == ([1], [2])


@on("snowflake")
def test_snowflake_rolls_back_the_bad_rows_if_the_good_are_refused(source):
    with source.engine.account.refusing("^BEGIN"):
        source.split(status=3)
    assert source.others() == []

    source.split()
    source.execute(f"ALTER TABLE {source.sql_name('good')} ALTER COLUMN id SET NOT NULL")
    source.reload(orders((None, 1, 5), (7, 1, -1)))
    with source.engine.account.watching() as sent:
        source.split(status=3)
    assert source.ids() == ([1, 3, 5], [2, 4])
    assert sum(f"FROM {source.entity}".upper() in sql for sql in sent) == 1

    source.execute(
        f"CREATE MASKING POLICY {source.sql_name('hide')} AS (n NUMBER) RETURNS NUMBER -> n;"
        f"ALTER TABLE {source.sql_name('good')} MODIFY COLUMN id SET MASKING POLICY {source.sql_name('hide')}"
    )
    source.reload(SECOND.append_column("note", pa.array("abc")))
    assert "would lose its policies" in source.split(status=2).said()
    assert source.ids() == ([1, 3, 5], [2, 4])


@on("parquet", "postgres", "snowflake")
def test_runs_at_once_neither_lose_nor_double_a_partition(source):
    def run(partition):
        with Session.open(source.project.files.folder, Options(), Access()) as session:
            quarantine(session, source.good, source.bad, partition)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, ["day = 1", "day = 2", "day = 1", "day IS NULL"]))
    assert (source.ids(), source.others()) == (([1, 3, 5], [2, 4]), ["bad", "good"])


@on("parquet")
def test_the_next_run_finishes_a_pair_of_files_that_a_kill_has_left_half_renamed(source, monkeypatch):
    from airflow_dq_provider.adapters.writers import parquet

    source.split()
    source.reload(SECOND)
    with monkeypatch.context() as killed:
        killed.setattr(parquet, "_rename", lambda outputs: parquet._aside(outputs[0]).replace(outputs[0].place))
        killed.setattr(parquet, "_finish_renaming", lambda *_: None)
        source.split("--partition", "day = 1")
    assert source.ids() == ([1, 3, 5], [4, 6])
    source.split("--partition", "day = 2")
    assert (source.ids(), source.others()) == (([2, 5], [3, 6]), ["bad", "good"])
    assert pyarrow.parquet.read_schema(source.good) == FIRST.schema


@on("databricks")
def test_spark_tables_are_guarded_and_put_back_after_a_kill(source):
    source.split()
    source.execute(f"ALTER TABLE {source.sql_name('good')} RENAME TO {source.sql_name('good_dq_old')}")
    assert "quarantine did not make it" in source.split(good="bad", bad="other", status=2).said()

    # Local Spark has no Delta, so the bad table only claims to be one, and its statement is only parsed.
    from tests.support.engines.spark import running

    class Delta(dict):
        def get(self, sql):
            if sql.startswith("INSERT INTO"):
                self[sql] = running()._jsparkSession.sessionState().sqlParser().parsePlan(sql)
                return [{"num_affected_rows": 0}]
            if sql.startswith("DESCRIBE TABLE EXTENDED") and sql.endswith("`bad`"):
                described = source.execute(f"DESCRIBE TABLE EXTENDED {source.sql_name('bad')}")
                return [{"col_name": a, "data_type": "delta" if a == "Provider" else b} for a, b, _ in described]
            return None

    source.engine.warehouse.answers = sent = Delta()
    source.split("--partition", "day = 1")
    source.engine.warehouse.answers = {}
    assert [sql.splitlines()[0].partition("`bad` ")[2] for sql in sent] == ["REPLACE WHERE (day = 1)"]
    assert (source.ids(), source.others()) == (([1, 3, 5], [2, 4]), ["bad", "good"])


@on("bigquery")
def test_bigquery_gets_one_script_whose_queries_zetasql_can_run(source, monkeypatch):
    """The stand-in runs only queries, so the statements that write are taken apart here."""
    import re

    import sqlglot

    from tests.support import googlesql

    server, evaluate, scripts, notes = source.engine.server, googlesql.evaluate, [], []
    options = pa.schema(dict.fromkeys(("table_name", "option_name", "option_value"), pa.string()))

    def stored(query):
        fields, found = evaluate(query, server.tables)
        return {one["name"]: [row["f"][at]["v"] for row in found] for at, one in enumerate(fields)}

    def with_writes(sql, tables):
        tables[f"lake.{source.schema}.INFORMATION_SCHEMA.TABLE_OPTIONS"] = pa.Table.from_pylist(notes, options)
        if sql.startswith("SELECT"):
            return evaluate(sql, tables)
        if created := re.fullmatch(r"CREATE TABLE [^\n]*`(\w+)` OPTIONS \((.*?)\) AS\n(.*)", sql, re.DOTALL):
            columns = {name: pa.array(values, pa.string()) for name, values in stored(created[3]).items()}
            server.add("lake", source.schema, created[1], pa.table(columns))
            notes.append({"table_name": created[1], "option_name": "description", "option_value": created[2]})
        statements = sqlglot.parse(sql, read="bigquery")
        if len(statements) > 1:
            inserted = [stored(one.partition("\n")[2]) for one in sql.split(";\n") if one.startswith("INSERT")]
            scripts.append(([one.key for one in statements], inserted))
        return evaluate("SELECT 1 AS done", {})

    monkeypatch.setattr(googlesql, "evaluate", with_writes)
    ran = source.split("--partition", "day = 1")
    ((kinds, (bad, good)),) = scripts
    assert kinds == ["transaction", "delete", "insert", "delete", "insert", "commit"]
    assert (bad["id"], bad["dq_failed"], good["id"], list(good)) == (["2"], ['["positive"]'], ["1"], FIRST.column_names)
    assert (ran.json["good"], ran.json["bad"]) == (1, 1)
    assert "quarantine did not make it" in source.split(good="bad", bad="good", status=2).said()
