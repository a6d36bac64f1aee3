"""``explain`` names the same segments on every platform, and leaves out what a platform says is masked."""

import os

import pyarrow as pa
import pytest

from tests.adapters.conftest import Project
from tests.explain import sales
from tests.support.engines.bigquery import BigQuery

NOT_ON = ("bigquery", "parquet", "connect")
_MASKED = "rate"


def _cases(*few):
    """On a slow engine, only a few unless DQ_TEST_EXPLAIN_ALL is set."""
    every = sales.ON_EVERY_PLATFORM
    return every if os.environ.get("DQ_TEST_EXPLAIN_ALL") else {name: every[name] for name in few}


def _list_masks(engine, masked):
    """List a column as masked in the catalog of a vendor's stand-in, and return whether it has one."""
    if engine.name == "redshift":
        with engine.connect("shop") as session:
            session.execute("DROP VIEW svv_attached_masking_policy")
            session.execute(
                "CREATE VIEW svv_attached_masking_policy AS SELECT 'core'::TEXT AS schema_name, "
                f"'sales'::TEXT AS table_name, '[\"{masked}\"]'::TEXT AS output_columns"
            )
    elif engine.name == "bigquery":
        place = {"table_schema": ["core"], "table_name": ["sales"]}
        paths = pa.table({**place, "column_name": [masked], "policy_tags": [["pii"]]})
        engine.server.tables["shop.core.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"] = paths
    elif engine.name == "databricks":
        for table in ("sales", "sales_copy"):
            query = (
                "SELECT column_name FROM `shop`.`information_schema`.`column_masks` "
                f"WHERE LOWER(table_schema) = 'core' AND LOWER(table_name) = '{table}'"
            )
            engine.warehouse.answers[query] = [{"column_name": masked}]
    else:
        return False
    return True


def test_each_kind_of_fault_is_found_and_a_masked_column_is_never_named(engine, project_of):
    project = project_of(sales.tables())
    cases = _cases("text", "duplicates") if engine.marks else sales.ON_EVERY_PLATFORM
    if has_masks := _list_masks(engine, _MASKED):
        cases = {**cases, "duplicates": (cases["duplicates"][0], None)}
    ran = project.write(*sales.entries(cases))("explain", "--now", sales.NOW)
    assert (ran.said(), ran.status) == ("", 0)
    assert sales.first_segments(ran) == sales.expected(cases)
    first = ran.json["explanations"][0]
    amounts = [row["amount"] for row in sales.rows() if row["region"] == sales.ODD]
    assert [(one["failing"], one["rows"]) for one in first["segments"]] == [(sum(a < 0 for a in amounts), len(amounts))]
    assert list(first["left_out"]) == ([_MASKED] if has_masks else [])


@pytest.mark.slow
def test_bigquery_takes_the_statements(tmp_path, request):
    """Its stand-in would take minutes over the whole table, so this has few rows and only one plain answer."""
    with BigQuery(tmp_path, request) as engine:
        project = Project(engine, sales.tables(every=13), tmp_path)
        _list_masks(engine, _MASKED)
        cases = _cases("text", "rows apart")
        ran = project.write(*sales.entries(cases))("explain", "--now", sales.NOW)
    assert (ran.said(), ran.status) == ("", 0)
    assert sales.first_segments(ran)["text"] == {"region": sales.ODD}
    assert list(ran.json["explanations"][0]["left_out"]) == [_MASKED]
