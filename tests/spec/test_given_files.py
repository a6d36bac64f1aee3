"""A file or a frame that a caller gives is the one that is checked, and is read as ``dq.yml`` says."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import airflow_dq_provider as api
from tests.support.files import query, rows

FILLED = {"name": "filled", "entity": "orders", "use": "not_null", "field": "id"}
GOOD, BAD = pa.table({"id": [1]}), pa.table({"id": [1, None]})


@pytest.fixture
def landing(files):
    files.text("id,note\n1,a\n", "old.csv")
    files.settings(history="history.db", files={"orders": "old.csv", "others": "old.csv"})
    files.write(FILLED)
    return files


@pytest.mark.parametrize(("first", "second"), [("a.csv", "b.csv"), ("a.dat", "b.dat"), ("a.json", "b.json")])
@pytest.mark.parametrize("by", ["flag", "environment"])
def test_another_path_keeps_the_format_and_the_options(files, dq, first, second, by):
    files.text("id,note\nNA,a\n", second)
    files.settings(
        history="history.db",
        files={"orders": {"path": first, "format": "csv", "null_values": ["NA"]}},
        environments={"next": {"files": {"ORDERS": second}}},
    )
    files.write(FILLED)
    flags = ("--file", f"orders={files.folder / second}") if by == "flag" else ("--env", "next")
    assert dq("check", *flags).verdicts == {"filled": ("fail", 1)}


def test_a_path_of_another_format_or_an_entry_with_options_starts_afresh(files):
    files.text("id,note\nNA,a\n", "a.csv")
    duckdb.execute(f"COPY (SELECT 'NA' AS id) TO '{files.folder}/b.parquet'")
    files.settings(history="history.db", files={"orders": {"path": "a.csv", "null_values": ["NA"]}})
    files.write(FILLED)
    others = files.folder / "b.parquet", {"path": str(files.folder / "a.csv"), "header": True}
    assert [api.check(files.folder, files={"orders": other}).passed for other in others] == [True, True]


@pytest.mark.parametrize("name", ["order", "main.orders"])
def test_a_name_that_no_assertion_reads_is_refused(landing, dq, name):
    error = dq("check", "--file", f"{name}=new.csv", status=2).said()
    assert f"no assertion reads the file '{name}'. Did you mean 'orders'?" in error
    with pytest.raises(api.InvalidInputError, match=f"no assertion reads the frame '{name}'"):
        api.check(landing.folder, frames={name: BAD})


def test_a_name_that_cannot_be_a_slip_is_accepted(landing):
    assert api.check(landing.folder, frames={"others": BAD}).passed
    assert not api.check([FILLED], frames={"orders": BAD, "spare": GOOD}).passed


@pytest.mark.parametrize(
    "entry",
    [
        query("SELECT COUNT(*) FROM known", "equal_to", 1, entity="orders"),
        rows("id", entity="orders", filters="id IN (SELECT id FROM known)"),
        rows("id", entity="orders") | {"condition": {"type": "references", "entity": "known", "field": "id"}},
    ],
    ids=["statement", "filter", "reference"],
)
def test_a_table_that_only_sql_or_a_reference_names_is_read(landing, entry):
    landing.write(entry)
    assert api.check(landing.folder, frames={"known": GOOD}).passed


@pytest.mark.parametrize(
    ("keys", "said"),
    [({"platform": "postgres"}, "is on postgres"), ({"platform": "duckdb", "conn": "duckdb:///x.db"}, "own 'conn'")],
)
def test_a_frame_that_its_entry_would_pass_over_is_refused(keys, said):
    with pytest.raises(api.InvalidInputError, match=f"{said}, so it would not read the frame 'a.b.c'"):
        api.check([FILLED | {"entity": "a.b.c"} | keys], frames={"a.b.c": BAD})


def test_a_bad_option_is_the_only_error():
    with pytest.raises(api.InvalidInputError) as refusal:
        api.check([FILLED], files={"orders": {"path": "a.parquet", "skip": 1}})
    assert [one.message for one in refusal.value.problems] == ["'skip' is not an option for a parquet file. Remove it."]


@pytest.mark.parametrize("flags", [{"frames": GOOD}, {"files": "a.csv"}, {"conn": Path("a.db")}, {"select": [1]}])
def test_an_argument_of_the_wrong_type_is_named(flags):
    with pytest.raises(TypeError, match=f"^{next(iter(flags))} takes"):
        api.check([FILLED], **flags)


def test_a_database_file_given_as_a_connection_gets_its_url(landing, dq):
    assert "write duckdb:///shop.db" in dq("check", "--conn", "shop.db", status=2).said()
