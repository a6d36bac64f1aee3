"""What every adapter must do. A new platform passes this once ``tests/support/engines`` has a module for it."""

import threading
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
import tomllib

from airflow_dq_provider.adapters.connections import adapter_class
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.model.errors import CancelledError, StatementError
from airflow_dq_provider.model.names import TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from tests.support.engines import all_engines
from tests.support.files import ROOT, fresh, metric, query, rows, volume

ORDERS = "depot.core.orders"
NOON = datetime(2024, 3, 10, 12, tzinfo=timezone.utc)
TABLE = pa.table(
    {
        "id": [1, 2, 3],
        "amount": pa.array([Decimal("10.50"), None, Decimal("-4.00")], pa.decimal128(10, 2)),
        "weight": [0.5, 1.5, None],
        "note": ["top secret", "open", None],
        "paid": [True, False, None],
        "day": [date(2024, 3, 9)] * 3,
        "placed": [NOON.replace(tzinfo=None)] * 3,
        "loaded": [NOON] * 3,
    }
)


@pytest.fixture(scope="module")
def depot(project_of):
    return project_of({("depot", "core", "orders"): TABLE, ("depot", "core", "customers"): pa.table({"id": [1, 2]})})


@pytest.fixture
def statements(monkeypatch):
    sent, send = [], Database.query

    def record(self, sql, *others, **options):
        sent.append(sql)
        return send(self, sql, *others, **options)

    monkeypatch.setattr(Database, "query", record)
    return sent


def on_orders(*entries):
    return [{"entity": ORDERS, **entry} for entry in entries]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_platform_has_an_adapter_an_extra_and_an_engine_to_test_it_on(platform):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    assert adapter_class(platform).platform is adapter_class(platform).dialect.platform is PLATFORMS[platform]
    assert platform in [SNOWFLAKE.name, *extras]
    assert platform in {engine.platform for engine in all_engines()}


def test_the_catalog_gives_each_column_its_family_in_order(depot):
    ref = TableRef.of(split_name(ORDERS.upper()))
    with depot.adapter() as adapter:
        columns = adapter.catalog([ref]).table(ref).columns
    assert [(name.lower(), type_.time_kind or type_.family.value) for name, type_ in columns.items()] == [
        *(("id", "number"), ("amount", "number"), ("weight", "number"), ("note", "string"), ("paid", "boolean")),
        *(("day", "date"), ("placed", "naive"), ("loaded", "zoned")),
    ]
    assert [type_.name for type_ in columns.values()][:3] == ["NUMBER", "NUMBER", "FLOAT"]


@pytest.mark.parametrize("text", ["", "it's", 'a"b`c', "\\", "\\'", "a\nb\r\tc", "%s {x} ${HOME} $$ -- /*", "é東😀"])
def test_text_stays_text(depot, text):
    with depot.adapter() as adapter:
        assert adapter.query(f"SELECT {adapter.dialect.text(text)} AS said") == [{"SAID": text}]


def test_a_tables_assertions_take_one_statement(depot, statements):
    entries = on_orders(
        volume(),
        metric(),
        metric("mean", "amount", "equal_to", 3.25, filters="id <> 2"),
        rows("id", "references")
        | {"condition": {"type": "references", "entity": "depot.core.customers", "field": "id"}},
        query("SELECT COUNT(*) FROM customers WHERE customers.id > 1"),
        fresh(last_modified_field="LOADED"),
    )
    ran = depot.check(*entries, flags=("--now", "2024-03-10T12:30:00Z"), status=1)
    assert ran.verdicts == {
        "volume": ("pass", 3),
        "null_count": ("fail", 1),
        "mean": ("pass", 3.25),
        "rows": ("fail", 1),
        "query": ("fail", 1),
        "fresh": ("pass", 1800),
    }
    assert len([sql for sql in statements if "DQ_PART" in sql]) == 1


def test_one_assertions_error_hides_no_other_and_shows_no_value(depot, engine):
    ran = depot.check(
        *on_orders(
            volume(),
            volume(name="cast", filters=engine.sql("CAST(note AS INT) > 0")),
            volume(name="unknown", filters="nothing = 1"),
            metric(name="column", field="amout"),
            rows("note", name="type"),
            query("SELECT id FROM orders", name="many rows"),
            query("SELECT * FROM orders WHERE id = 1", name="many columns"),
            query("SELECT MAX(note) FROM orders", name="text"),
            volume(name="table", entity="depot.core.order"),
        ),
        status=3,
    )
    results = ran.results
    assert results.pop("volume")["status"] == "pass"
    assert {name: result["status"] for name, result in results.items()} == dict.fromkeys(results, "error")
    assert "Did you mean 'amount'?" in results["column"]["message"]
    assert "needs a number" in results["type"]["message"]
    assert "does not exist" in results["table"]["message"]
    assert "secret" not in ran.out + ran.err


def test_a_query_may_give_a_boolean_or_nothing(depot):
    entries = [
        query("SELECT COUNT(*) = 3 FROM orders", value=1),
        query("SELECT id FROM orders WHERE id > 9", name="none"),
    ]
    assert depot.check(*on_orders(*entries)).verdicts == {"query": ("pass", 1), "none": ("no_data", None)}


def test_a_partition_and_a_filter_with_a_subquery_keep_their_rows(depot):
    entries = [
        volume(),
        volume(name="known", filters="id IN (SELECT id FROM customers)"),
        metric(filters="orders.id < 9"),
    ]
    ran = depot.check(*on_orders(*entries), flags=("--partition", "id > 1", "--show-rows", "5"))
    assert ran.verdicts == {"volume": ("pass", 2), "known": ("pass", 1), "null_count": ("fail", 1)}
    assert [{key.lower(): value for key, value in row.items()}["id"] for row in ran.results["null_count"]["rows"]] == [
        2
    ]


def test_a_schema_is_compared_by_family(depot):
    columns = [{"name": "ID", "type": "number"}, {"name": "note", "type": "date"}, {"name": "gone", "type": "string"}]
    ran = depot.check(
        {"name": "schema", "entity": ORDERS, "type": "schema", "condition": {"type": "contains", "columns": columns}}
    )
    assert ran.verdicts == {"schema": ("fail", 2)}


def test_a_watermark_is_remembered(depot, tmp_path):
    entries = on_orders(*(fresh(name=one, since_last_check=True, high_watermark_field=one) for one in ("id", "loaded")))
    seen = [depot.check(*entries, history=str(tmp_path / "history.db")).verdicts for _ in range(2)]
    assert [[status for status, _ in run.values()] for run in seen] == [["learning"] * 2, ["fail"] * 2]


def test_a_refusal_is_the_statements_fault_and_leaves_the_adapter_usable(depot):
    with depot.adapter() as adapter:
        with pytest.raises(StatementError) as refusal:
            adapter.query("SELECT * FROM no_such_table")
        assert not refusal.value.retryable
        assert adapter.query("SELECT 1 AS one") == [{"ONE": 1}]


@pytest.mark.slow
def test_a_timeout_cancels_the_query_and_is_not_halved(depot, engine, statements):
    entries = [
        *on_orders(query(engine.endless), volume(), metric()),
        volume(name="other", entity="depot.core.customers"),
    ]
    ran = depot.check(*entries, query_timeout=engine.short_timeout, status=3)
    assert "query_timeout" in ran.results["query"]["message"]
    assert ran.verdicts["other"] == ("pass", 2)
    assert len([sql for sql in statements if "DQ_PART" in sql]) == 2
    assert [
        thread for thread in threading.enumerate() if thread.name == "airflow-dq-statement" and not _ends(thread)
    ] == []


def test_cancelling_stops_the_running_query_and_starts_no_other(depot, engine):
    with depot.adapter() as adapter:
        adapter.query("SELECT 1 AS one")
        threading.Timer(0.5, adapter.cancel).start()
        for sql in (engine.endless, "SELECT 1 AS one"):
            with pytest.raises(CancelledError):
                adapter.query(sql)
    assert [
        thread for thread in threading.enumerate() if thread.name == "airflow-dq-statement" and not _ends(thread)
    ] == []


def _ends(thread):
    thread.join(20)
    return not thread.is_alive()


def test_a_session_cannot_write(depot, engine):
    if not engine.write:
        pytest.skip("The platform has no read-only sessions")
    with depot.adapter() as adapter, pytest.raises(StatementError, match=r"read.only"):
        adapter.query(engine.write)


def test_queries_are_tagged_with_the_project_and_the_task(depot, engine):
    if not engine.tag_query:
        pytest.skip("No query can see its own tag")
    with depot.adapter() as adapter:
        (tag,) = adapter.query(engine.tag_query)[0].values()
    assert "contract" in tag
    assert "dag.task" in tag


def test_a_table_has_a_name_in_openlineage(depot):
    ref = TableRef.of(split_name(ORDERS))
    with depot.adapter() as adapter:
        namespace, name = adapter.lineage_dataset(adapter.catalog([ref]).table(ref).name)
        file = adapter.find_file(ref)
    assert (namespace, name) == ("file", file.path) if file else (bool(namespace), name.lower()) == (True, ORDERS)
