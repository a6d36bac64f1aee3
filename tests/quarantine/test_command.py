"""The command and the operator, on a CSV file."""

import json
from pathlib import Path

import duckdb
import pyarrow.parquet
import pytest
from airflow.providers.common.compat.sdk import DAG, AirflowFailException

from airflow_dq_provider.operators import QuarantineOperator
from tests.support.files import condition, metric, rows
from tests.support.tasks import context

ORDERS = "id,amount,zip,seen\n1,5,10115,2024-03-10\n1,5,10115,2024-03-10\n2,0,1011,2024-03-10\n3,,20095,soon\n"
OUTPUTS = ("--good", "out/good.parquet", "--bad", "out/bad.parquet")


@pytest.fixture(autouse=True)
def project(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.text(ORDERS, "landing/day/orders.csv")
    files.text(json.dumps({"files": {"orders": {"path": "landing/*/*", "format": "csv"}}}), "dq.yml")
    files.write(rows(entity="orders"))


def failed():
    table = pyarrow.parquet.read_table("out/bad.parquet").to_pylist()
    return {row["id"]: json.loads(row["dq_failed"]) for row in table}


def test_which_assertions_make_a_row_bad(files, dq):
    window = {"field": "seen", "read_as": "date", "last": "2 days"}
    entries = [
        rows(name='tolerant "one"', failure_threshold={"type": "percentage", "value": 100}),
        {"name": "zip", "type": "field", "field": "zip", "condition": condition("matches_regex", r"\d{5}")},
        {"name": "guarded", "type": "row", "expression": "CAST(seen AS DATE) > '2024-01-01'", "filters": "id < 3"},
        {"name": "lookup", "type": "row", "expression": "id IN (SELECT MIN(id) FROM orders)", "filters": "id < 3"},
        rows("id", name="recent", window=window),
        rows("id", "greater_than", 9, name="advice", severity="warn"),
        rows("id", "greater_than", 8, name="off", enabled=False),
        metric("duplicate_count", "id"),
    ]
    files.write(*({**entry, "entity": "orders"} for entry in entries))
    ran = dq("quarantine", *OUTPUTS, "--select", "orders", "--now", "2024-03-10T12:00:00Z", status=0)
    assert (ran.json["good"], ran.json["bad"]) == (2, 2)
    assert failed() == {2: ['tolerant "one"', "zip", "lookup"], 3: ["recent"]}
    assert [one["name"] for one in ran.json["not_applied"]] == ["advice", "duplicate_count"]
    assert pyarrow.parquet.read_schema("out/good.parquet").names == ["id", "amount", "zip", "seen"]
    assert "Not applied: 'advice', as its severity is warn." in dq("quarantine", *OUTPUTS, output="text").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--good", "good"), "Give the path of a .parquet file"),
        (("--good", "s3://lake/good.parquet"), "on a local or mounted disk"),
        (("--good", "checks/landing/later/good.parquet"), "would become, one of the files"),
        (("--good", "link/good.parquet"), "would become, one of the files"),
        (("--good", "out/../out/bad.parquet"), "would both go to"),
        (("--good", "notes.parquet"), "quarantine did not make it"),
        (("--partition", "seen = CAST(CURRENT_DATE AS VARCHAR)"), "uses the clock"),
        (("--partition", "id = (SELECT MAX(id) FROM orders)"), "uses a subquery"),
        (("--partition", "rowid > 1"), "not a column"),
        (("--partition", "id = 1; DROP TABLE orders"), "partition"),
        (("--partition", ""), "partition"),
    ],
)
def test_bad_flags_write_nothing(dq, flags, message):
    Path("link").symlink_to("checks/landing/day")
    Path("notes.parquet").write_text("mine")
    assert message in dq("quarantine", *OUTPUTS, *flags, status=2).said()
    assert [str(path) for path in Path().rglob("*.parquet*")] == ["notes.parquet"]
    assert Path("notes.parquet").read_text() == "mine"


def test_the_source_must_be_one_table_without_our_column(files, dq):
    dq("quarantine", *OUTPUTS, status=0)
    files.write(rows(entity="orders"), rows(entity="rejects"))
    again = ("--good", "a.parquet", "--bad", "b.parquet", "--file", "rejects=out/bad.parquet")
    assert "splits one table" in dq("quarantine", *again, status=2).said()
    assert "has a column dq_failed already" in dq("quarantine", *again, "--select", "rejects", status=2).said()


def test_types_are_kept_in_a_database_that_this_process_has_open(files, dq):
    files.text("{platform: duckdb}", "dq.yml")
    with duckdb.connect("shop.duckdb") as database:
        database.execute(
            'CREATE TABLE orders (amount DECIMAL(6, 3), "a ""b" ENUM(\'x\'), s STRUCT(n UHUGEINT)[], t TIME_NS);'
            "INSERT INTO orders (amount) VALUES (1), (-1)"
        )
        for count in (1, 1100):  # The second is more than DuckDB takes in one chain of ORs.
            files.write(*(rows(name=f"above {n}", value=-n, entity="orders") for n in range(count)))
            dq("quarantine", "--conn", "duckdb:///shop.duckdb", "--good", "Good", "--bad", "main.bad", status=0)
        assert database.sql("DESCRIBE good").fetchall() == database.sql("DESCRIBE orders").fetchall()
        assert database.sql("SELECT dq_failed FROM bad").fetchall() == [('["above 0", "above 1"]',)]


def test_a_table_may_be_spelled_in_two_ways_and_have_any_column(files, dq):
    files.text("{platform: duckdb}", "dq.yml")
    files.write(rows(name="short", entity="orders"), rows("id", name="long", entity="main.orders"))
    with duckdb.connect("shop.duckdb") as database:
        database.execute(
            "CREATE TABLE orders (id INT, amount INT, dq_broke_0 BOOL);"
            "INSERT INTO orders VALUES (1, 1, TRUE), (2, -1, FALSE), (-3, 1, FALSE);"
            "CREATE SCHEMA old; CREATE TABLE old.orders AS FROM orders"
        )
        split = ("quarantine", "--conn", "duckdb:///shop.duckdb", "--good", "good", "--bad", "bad", "--select")
        assert not dq(*split, "orders", status=0).said("warning")
        assert database.sql("FROM good").fetchall() == [(1, 1, True)]
        assert "'short' is not selected" in dq(*split, "main.orders", status=0).said("warning")
        files.write(rows(entity="orders"), rows(entity="old.orders"))
        assert "on both orders and old.orders" in dq(*split, "orders", status=2).said()
        assert not dq(*split, "old.orders", status=0).said("warning")


def test_the_operator_returns_the_counts_and_does_not_retry_bad_arguments(files, tmp_path):
    def task(**arguments):
        with DAG("dag") as dag:
            dag.fileloc = str(tmp_path / "checks" / "dag.py")
            return QuarantineOperator(task_id="task", path=".", bad="../out/bad.parquet", **arguments)

    split = task(good="../out/{{ name }}.parquet", partition="id >= {{ least }}")
    split.render_template_fields({"name": "good", "least": 2})
    summary = split.execute(context())
    assert (summary["good"], summary["bad"], failed()) == (1, 1, {2: ["rows"]})
    assert json.loads(json.dumps(summary))["good_output"] == str(tmp_path / "out" / "good.parquet")
    with pytest.raises(AirflowFailException, match="would both go to"):
        task(good="../out/bad.parquet").execute(context())
