"""``report``, on what the other commands have recorded."""

import json
import re

import pytest

from tests.support.files import metric, rows, volume


def assertions_in(file):
    data = re.search(r'id="data">(.*?)</script>', file.read_text(encoding="utf-8"))[1]
    return {one["name"]: one for one in json.loads(data)["assertions"]}


@pytest.mark.parametrize("database", ["snowflake", "sqlite", "postgres"])
def test_it_shows_what_check_recorded(request, database, shop, files, dq, tmp_path, monkeypatch):
    flags, file = [], tmp_path / "new" / "page.html"
    if database != "snowflake":
        sqlite = {"conn_type": "sqlite", "host": str(tmp_path / "history.db")}
        connection = sqlite if database == "sqlite" else request.getfixturevalue("postgres")
        monkeypatch.setenv("AIRFLOW_CONN_HISTORY", json.dumps(connection))
        flags = ["--history-conn", "history"]
    files.settings(project="page")
    files.write(volume(), rows(), metric(severity="warn"))
    assert dq("report", "-o", file, *flags, status=0).json["counts"] == {"unchecked": 3}
    checked = dq("check", *flags, status=1).results
    dq("check", "--partition", "id = 1", *flags, status=0)
    assert dq("report", "-o", file, *flags, status=0).json["counts"] == {"pass": 1, "fail": 1, "warn": 1}
    shown = assertions_in(file)
    assert shown["rows"]["latest"]["query"] == checked["rows"]["failing_rows_query"]
    assert shown["volume"]["traces"][0]["values"] == "4"
    assert (shown["volume"]["traces"][1]["reader"], shown["volume"]["traces"][1]["values"]) == ("partitions", "1")


def test_a_dmf_that_passed_goes_overdue_and_then_silent(shop, files, dq, clock, tmp_path):
    def counts():
        return dq("report", "-o", tmp_path / "page.html", status=0).json["counts"]

    files.write(volume())
    dq("apply", status=0)
    shop.measure()
    dq("results", status=0)
    assert counts() == {"pass": 1}
    shop.execute("ALTER TABLE shop.core.orders SET DATA_METRIC_SCHEDULE = ''")
    clock(hours=3)
    assert counts() == {"overdue": 1}
    dq("results", status=3)
    assert counts() == {"silent": 1}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (volume(), volume(value=1)),
        (volume(), volume(expected_groups=[1, 99])),
        (volume(), volume(min_group_rows=2)),
        (rows("id", failure_threshold={"type": "count", "value": 1}), rows("id")),
    ],
    ids=["condition", "expected_groups", "min_group_rows", "failure_threshold"],
)
@pytest.mark.parametrize("by_dmf", [False, True], ids=["check", "DMF"])
def test_groups_that_passed_another_condition_are_overdue(before, after, by_dmf, shop, files, dq, tmp_path):
    def counts(entry):
        files.write({**entry, "id": "same", "group_by": ["id"]})
        return dq("report", "-o", tmp_path / "page.html", status=0).json["counts"]

    assert counts(before) == {"unchecked": 1}
    if by_dmf:
        dq("apply", status=0)
        shop.measure()
    dq("results" if by_dmf else "check", status=0)
    assert counts({**before, "description": "Only words were edited."}) == {"pass": 1}
    assert counts(after) == {"overdue": 1}


def test_it_refuses_to_write_over_a_folder_or_assertions(files, dq):
    checks = files.write(volume())
    before = checks.read_text()
    assert "is a YAML file" in dq("report", "-o", checks, status=2).said()
    assert "is a folder" in dq("report", "-o", files.folder, status=2).said()
    assert checks.read_text() == before
    assert "takes an address" in dq("report", "--airflow-url", "airflow.example.com", status=2).said()


def test_it_needs_a_history(account, files, dq, tmp_path):
    files.settings(dmf_schema=None)
    files.write(volume())
    assert "nowhere to keep history" in dq("report", "-o", tmp_path / "page.html", status=2).said()
    assert not (tmp_path / "page.html").exists()


def test_it_says_who_accepted_a_value(files, dq, tmp_path):
    flags, file = ("--history-conn", f"sqlite:///{tmp_path}/history.db"), tmp_path / "page.html"
    files.settings(dmf_schema=None, files={"sales": "sales.csv"}, defaults={})
    files.write(volume("less_than", 1, entity="sales", change_type="absolute", baseline="last_pass"))
    for count, status in ((1, 0), (1, 0), (5, 1)):
        files.text("id\n" + "1\n" * count, "sales.csv")
        dq("check", *flags, status=status)
    dq("accept", "--select", "volume", "--by", "me", "--reason", "a new shop", *flags, status=0)
    dq("report", "-o", file, *flags, status=0)
    shown = assertions_in(file)["volume"]
    assert (shown["state"], shown["accepted"]["by"], shown["accepted"]["reason"]) == ("fail", "me", "a new shop")
