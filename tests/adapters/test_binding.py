"""What is settled before a row is read: the errors about types, what dq_table means, and the limits of a window."""

import pyarrow as pa
import pytest

from tests.adapters.conftest import Project
from tests.support.engines.duckdb import DuckDbDatabase
from tests.support.files import condition, fresh, metric, query, rows, volume

EVENTS = pa.table(
    {
        "id": [1, 2],
        "note": ["2024-01-01", None],
        "tags": [["a"], []],
        "payload": pa.array(['{"a": 1}', "[]"], pa.json_()),
        "day": pa.array([0, 1], pa.date32()),
    }
)
ENTITY = "shop.raw.events"


@pytest.fixture(scope="module")
def project(request, tmp_path_factory):
    tables = {("shop", schema, "events"): EVENTS for schema in ("raw", "old")}
    tables["shop", "old", "dq_table"] = pa.table({"id": [5, 6, 7]})
    return Project(DuckDbDatabase(tmp_path_factory.mktemp("engine"), request), tables, tmp_path_factory.mktemp("files"))


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        (rows("note"), "add read_as: number or date or timestamp."),
        (rows("payload"), "Add 'path' to pick a value inside it"),
        (rows("id", "starts_with", "1"), "add read_as: text."),
        (rows("id", path="a"), "id is BIGINT, which has no parts for a path to pick."),
        (rows("tags", read_as="number"), "Pick an element with path."),
        (rows("day", read_as="number"), "day is DATE, which cannot be read as number."),
        (rows("payload", "greater_than", "2024-01-01", path="a"), "payload at a is VARCHAR."),
        (metric("max", "id", "less_than", "2024-01-01"), "add read_as: epoch_seconds or epoch_milliseconds."),
        (metric("max_length", "note", "less_than", 5, read_as="number"), "Write 'read_as: text'"),
        (fresh(last_modified_field="note"), "add read_as: date or timestamp."),
        (volume(window={"field": "id", "last": "1 day"}), "add read_as to window"),
        ({"name": "row", "type": "row", "expression": "id"}, "true or false for each row"),
        ({"name": "row", "type": "row", "expression": "(id - 5)"}, "true or false for each row"),
    ],
)
def test_an_error_about_a_type_says_what_to_write(project, entry, advice):
    (result,) = project.check({**entry, "entity": ENTITY}).results.values()
    assert result["status"] == "error"
    assert advice in result["message"]


def test_a_json_column_of_arrays_has_lengths(project):
    entry = {"name": "rows", "type": "field", "field": "payload", "condition": condition("not_empty")}
    assert project.check({**entry, "entity": ENTITY}).verdicts == {"rows": ("fail", 1)}


def test_a_real_table_called_dq_table_keeps_its_meaning_until_the_entry_chooses_rows(project):
    counting = "SELECT COUNT(*) FROM dq_table"
    ran = project.check(
        query(counting, name="none", entity=ENTITY),
        query(counting, name="real", entity="shop.old.events"),
        query(counting, name="filtered", entity="shop.old.events", filters="id = 1"),
    )
    assert {name: result["value"] for name, result in ran.results.items()} == {"none": 2, "real": 3, "filtered": 1}


@pytest.mark.parametrize(
    ("keys", "limits"),
    [
        (
            {"window": {"field": "day", "last": "2 days"}},
            """"day" > CAST('2024-03-08' AS DATE) AND "day" <= CAST('2024-03-10' AS DATE)""",
        ),
        (
            {"per": {"field": "id", "period": "day", "read_as": "epoch_seconds"}},
            '"id" >= 1709942400 AND "id" < 1710028800',
        ),
    ],
)
def test_a_window_compares_the_bare_column_and_says_when_it_is_empty(project, keys, limits):
    ran = project.check(
        volume("not_equal_to", entity=ENTITY, **keys),
        rows("id", entity=ENTITY, **keys),
        flags=("--now", "2024-03-10T12:00:00Z"),
    )
    assert limits in ran.results["volume"]["failing_rows_query"]
    assert "there are no rows of shop.raw.events in the" in ran.said("warning")
