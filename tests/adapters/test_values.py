"""Paths, ``read_as``, times, arrays, percentiles and periods mean the same on every platform."""

from datetime import date, datetime, time, timedelta, timezone

import pyarrow as pa
import pytest

from airflow_dq_provider.metrics.periods import Periods
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.slices import PERIODS
from airflow_dq_provider.model.tables import ZONED
from tests.adapters.test_cases import assert_as_expected, entries_of
from tests.adapters.test_traps import BIG, ERROR, NAN, check_columns, decimals, failing, floats32, measure
from tests.metrics.test_periods import CHANGES, around_changes
from tests.support.case_tables import tables_of

NOT_ON = ("connect",)
"""It would get the same SQL as the local Spark, which is slow to plan it."""
NEW_YORK = {"timezone": "America/New_York"}
NOW = ("--now", "2026-03-01T12:00:00Z")


def naive(*texts):
    return list(map(datetime.fromisoformat, texts))


def instants(*texts):
    return [moment.replace(tzinfo=timezone.utc) for moment in naive(*texts)]


def seconds(text):
    return instants(text)[0].timestamp()


def hourly(first, count):
    return [first + timedelta(hours=at) for at in range(count)]


def percentile(which):
    return measure("percentile") | {"percentile": which}


def gaps(period, **others):
    return measure("missing_period_count") | {"period": period, **others}


def unreadable(read_as):
    """The value is the number of values that cannot be read."""
    return failing("is_not_null", read_as=read_as)


def read(name, read_as, **others):
    return measure(name) | {"read_as": read_as, **others}


DOCUMENTS = [
    '{"a": {"b": [{"c": "x"}, {"c": 2}]}, "n": 9007199254740993, "tags": [], "0": 1, "it\'s \\"so\\"": true}',
    '{"a": {"b": [null, {"c": null}]}, "n": 1.5, "tags": ["p", "q", "r"], "A": 1}',
    '{"a": 5, "n": null, "tags": "text"}',
    "[7]",
    "null",
]
ON_JSON = {
    "a path leads through arrays": (failing("equal_to", "x", path="a.b[0].c", exclude_nulls=False), 4),
    "what is absent or JSON null is NULL": (measure("null_count") | {"path": "a.b[1].c"}, 4),
    "a scalar is not an array of one": (measure("null_count") | {"path": "a[0]"}, 5),
    "letter case counts in JSON": (measure("null_count") | {"path": "A"}, 4),
    "a member's name is not a position": (measure("null_count") | {"path": '"0"'}, 4),
    "a member's name may hold quotes": (failing("is_true", path='"it\'s ""so"""', exclude_nulls=False), 4),
    "an object is not NULL": (failing("is_not_null", path="a"), 2),
    "a number in JSON keeps its digits": (read("max", "number", path="n"), BIG + 1),
    "a condition implies a number": (failing("in", [1.50, BIG], path="n"), 1),
    "an array in JSON can be empty": (failing("not_empty", path="tags"), 1),
    "an array in JSON has a length": (failing("length_between", (3, 4), path="tags"), 1),
}
TRAPS = {
    "white space of any kind is blank": (
        ["", " ", "\t\r\n", "\x0b\x0c", "\x85\xa0", "\u2003\u2028\u3000", "a", " a\n", "\n.", "\xe0", None],
        failing("not_blank"),
        6,
    ),
    "a percentile is interpolated": ([10, 20, 40, None], percentile(75), 30),
    "a percentile keeps its decimals": ([0, 1], percentile(99.999), 0.99999),
    "the lowest percentile": ([3, -2, 8], percentile(0), -2),
    "the highest percentile": ([3, -2, 8], percentile(100), 8),
    "a percentile of one value": (decimals("2.25", scale=2), percentile(30), 2.25),
    "a percentile of floats": ([0.5, 1.5, 4.5], percentile(90), 3.9),
    "a 32-bit percentile keeps its digits": (floats32(0.1, 0.2, 0.05), percentile(50), 0.1),
    "a percentile of long numbers is exact": ([BIG + 1, BIG + 5, 0, -BIG, 7], percentile(87.5), BIG + 3),
    "and one between a long number and a short": ([-BIG - 1, 1, 2], percentile(25), -BIG // 2),
    "NaN spoils a percentile": ([NAN, 1.0, 2.0], percentile(10), ERROR),
    "a percentile of nothing": (pa.array([None], pa.int64()), percentile(10), None),
    "days are missing between the first and the last": ([date(2024, 2, 27), date(2024, 3, 2), None], gaps("day"), 3),
    "no value has no gaps to count": (pa.array([None], pa.date32()), gaps("day"), None),
    "a week starts on Monday": ([date(2024, 3, 3), date(2024, 3, 11)], gaps("week"), 1),
    "and did so before 1970": ([date(1969, 12, 21), date(1969, 12, 29), date(1970, 1, 4)], gaps("week"), 1),
    "months run over a year's end": ([date(1969, 11, 30), date(1970, 2, 1)], gaps("month"), 2),
    "a day ends at its last microsecond": (naive("1969-12-30 23:59:59.999999", "1970-01-01"), gaps("day"), 1),
    "a day is the zone's": (instants("2024-03-09 04:00", "2024-03-10 05:00"), gaps("day", **NEW_YORK), 1),
    "CET has summer time": (instants("2024-07-01 12:00", "2024-07-02 22:30"), gaps("day", timezone="CET"), 1),
    "an hour may start at half past": (
        instants("2024-01-01 00:29", "2024-01-01 01:30"),
        gaps("hour", timezone="Asia/Kolkata"),
        1,
    ),
    "a skipped hour is not missing": (hourly(*instants("2024-03-10 05:00"), 5), gaps("hour", **NEW_YORK), 0),
    "a repeated hour can be": (instants("2024-11-03 05:30", "2024-11-03 07:30"), gaps("hour", **NEW_YORK), 1),
    "nor is a skipped hour without a zone": (
        naive("2024-03-10 01:10", "2024-03-10 03:10"),
        gaps("hour", **NEW_YORK),
        0,
    ),
    "where one row fills both repeated hours": (hourly(*naive("2024-11-03 00:10"), 3), gaps("hour", **NEW_YORK), 0),
    "the latest date is its midnight in the zone": (
        [date(2024, 7, 1)],
        measure("max") | NEW_YORK,
        seconds("2024-07-01 04:00"),
    ),
    "the earliest instant keeps its fraction": (
        instants("1969-12-31 23:59:58.500", "2024-01-01"),
        measure("min"),
        -1.5,
    ),
    "a repeated time is the first": (naive("2024-11-03 01:30"), measure("max") | NEW_YORK, seconds("2024-11-03 05:30")),
    "numbers that can be read": (
        ["1", " -2.50 ", "+.5", "7.", "1e3", "1.5E-07", "007"],
        read("sum", "number"),
        1013.00000015,
    ),
    "numbers that cannot": (
        ["", "NaN", "inf", "1_000", "1,5", "0x10", "1e", "1e20", "1e999", "1\n", "٣"],
        unreadable("number"),
        11,
    ),
    "a number in text keeps its digits": ([str(BIG), str(BIG + 1)], read("unique_count", "number"), 2),
    "a tiny number is not zero": (["-1e-12"], failing("greater_than_or_equal_to", 0, read_as="number"), 1),
    "text is sorted as a number": (["9", "10", "100"], percentile(75) | {"read_as": "number"}, 55),
    "what cannot be read is not NULL": (["x", None], failing("is_null", read_as="number"), 1),
    "nor is it counted as one": (["x", None], read("null_count", "number"), ERROR),
    "nor is it left out as one": (["x", "1"], read("duplicate_count", "number", exclude_nulls=True), ERROR),
    "duplicates are of what was read": (
        ["1", "1.0", None, None],
        read("duplicate_count", "number", exclude_nulls=True),
        1,
    ),
    "booleans in text": (["true", "T", "Yes", "1", "FALSE", "n", "maybe"], failing("is_true", read_as="boolean"), 3),
    "booleans in numbers": ([0, 1, 2], unreadable("boolean"), 1),
    "a number as text": ([120, 35], failing("starts_with", "1", read_as="text"), 1),
    "dates that can be read": (["2024-02-29", "2000-02-29", "0001-01-01", "9999-12-31"], unreadable("date"), 0),
    "dates that cannot": (
        ["2023-02-29", "1900-02-29", "2024-04-31", "0000-01-01", "2024-1-2", "01/02/2024", "20240102", "today"],
        unreadable("date"),
        8,
    ),
    "the date of an instant is the zone's": (
        instants("2024-03-10 03:00"),
        failing("equal_to", "2024-03-09", read_as="date", **NEW_YORK),
        0,
    ),
    "one instant in every spelling": (
        [
            *("2024-03-10", "2024-03-10T00:00", "2024-03-10 00:00:00Z", "2024-03-10T00:00Z", "2024-03-10T01:00+01"),
            *("2024-03-10T05:30:00+05:30", "2024-03-09 20:30:00.000 -0330", "2024-03-09T23:30:00.0000009-00:30"),
        ],
        failing("equal_to", "2024-03-10 00:00", read_as="timestamp"),
        0,
    ),
    "only text without an offset is in the zone": (
        ["2024-07-01 08:00", "2024-07-01T12:00:00Z"],
        failing("equal_to", "2024-07-01T12:00:00Z", read_as="timestamp", **NEW_YORK),
        0,
    ),
    "times that cannot be read": (
        ["2024-03-10T24:00:00", "2024-03-10 12:00:60", "2024-03-10T12", "2024-03-10 12:00 EST", "now", "1710000000"],
        unreadable("timestamp"),
        6,
    ),
    "epoch seconds": ([1710028800, -1], read("min", "epoch_seconds"), -1),
    "epoch seconds with a fraction": ([1710028800.25], read("max", "epoch_seconds"), 1710028800.25),
    "epoch milliseconds in text": (["1710028800250"], read("max", "epoch_milliseconds"), 1710028800.25),
    "milliseconds are too many seconds": ([1710028800250.0, NAN, 0.0], unreadable("epoch_seconds"), 2),
    "text that is not JSON fails a row": (['{"a": 1}', "{a: 1}", None], failing("equal_to", 1, path="a"), 1),
    "and spoils a metric": (['{"a": 1}', '{"a": 1'], measure("null_count") | {"path": "a"}, ERROR),
    **{f"in text, {name}": (DOCUMENTS, *trap) for name, trap in ON_JSON.items()},
}
_PEOPLE = [{"Name": "a", "home": {"since": date(2024, 1, 2), "zips": [1, 2]}}, {"Name": None, "home": None}, None]
NESTED = {
    "an array can be empty": ([["a"], [], None], failing("not_empty"), 1),
    "an array's length is in elements": ([["abc"], ["a", "b"], None], measure("max_length"), 2),
    "and has conditions": ([[1], [1, 2], []], failing("length_greater_than", 1), 2),
    "an element is counted from 0": ([[1, 5], [2], None], read("sum", "number", path="[1]"), 5),
    "a struct's member": (_PEOPLE, failing("is_not_null", path="Name"), 2),
    "a struct's date": (_PEOPLE, read("max", "date", path="home.since"), seconds("2024-01-02")),
    "a struct's array": (_PEOPLE, measure("max_length") | {"path": "home.zips"}, 2),
    "a member that a struct lacks": (_PEOPLE, measure("null_count") | {"path": "home.town"}, 3),
    **{f"in JSON, {name}": (pa.array(DOCUMENTS, pa.json_()), *trap) for name, trap in ON_JSON.items()},
}
TIMES_OF_DAY = {
    "a time of day is in a range": (
        [time(8, 59, 59), time(9), time(17, 0, 1)],
        failing("between", ("9:00", "17:00")),
        2,
    ),
    "a time of day is in a list": ([time(9), time(9, 0, 0, 500000)], failing("in", ["09:00:00.5"]), 1),
}


def wrong_values(project_of, traps, table):
    results = check_columns(project_of, traps, table=table)
    found = {name: ERROR if result["status"] == ERROR else result["value"] for name, result in results.items()}
    return {name: results[name]["message"] for name in found if found[name] != traps[name][2]}


@pytest.fixture(autouse=True)
def _one_way_into_each_platform(engine):
    if engine.name in ("connect", "databricks"):
        pytest.skip("its SQL is Spark's")


@pytest.mark.slow
def test_traps(project_of, engine):
    lacking = {"snowflake": "32-bit", "bigquery": "32-bit", "redshift": "long number"}.get(engine.name)
    traps = [trap for trap in TRAPS.items() if not lacking or lacking not in trap[0]]
    size = 9 if engine.platform == "spark" else len(traps)  # Spark is slow to compile a wide statement.
    for at in range(0, len(traps), size):
        assert wrong_values(project_of, dict(traps[at : at + size]), f"scalars{at}") == {}


def test_arrays_structs_and_json(project_of, engine):
    if engine.name == "redshift":
        pytest.skip("the stand-in has no SUPER")
    assert wrong_values(project_of, NESTED, "nested") == {}


def test_times_of_day(project_of, engine):
    if engine.name == "spark":
        pytest.skip("Spark has TIME only behind a setting")
    assert wrong_values(project_of, TIMES_OF_DAY, "times") == {}


def test_sql_numbers_periods_as_python_does(project_of, engine):
    times = [instant for zone in CHANGES for instant in around_changes(zone)[::5]]
    name = ("traps", "s", "periods")
    kinds = [Periods(period, zone, ZONED) for zone in (*CHANGES, "UTC") for period in PERIODS]
    with project_of({name: pa.table({"place": range(len(times)), "seen": times})}).adapter() as adapter:
        ref, sql = TableRef(*map(Name, name)), adapter.dialect
        indexes = ", ".join(f"{one.index_sql(sql, 'seen')} AS i{at}" for at, one in enumerate(kinds))
        rows = adapter.query(f"SELECT {indexes} FROM {sql.table(adapter.catalog([ref]).table(ref))} ORDER BY place")
    assert [list(row.values()) for row in rows] == [[one.index_of(instant) for one in kinds] for instant in times]


@pytest.fixture(scope="module")
def yard(project_of):
    return project_of(tables_of("columns"))


def test_cases_and_their_failing_rows(yard, engine):
    entries = entries_of("columns", engine)
    ran = yard.check(*entries, flags=(*NOW, "--show-rows", "9"))
    assert_as_expected(ran, entries)
    assert [one["message"] for one in ran.results.values() if "rows could not be read" in one["message"]] == []
    shown = {name: len(result["rows"]) for name, result in ran.results.items() if result["status"] == "fail"}
    assert shown == {name: ran.results[name]["value"] for name in shown} | {
        "an unknown outcome is not considered": 1,
        "a value that cannot be read is considered, and fails": 1,
        "the earliest date": 2,
        "days without a parcel": 1,
        "freshness of text": 5,
    }
    (gap,) = ran.results["days without a parcel"]["rows"]
    assert list(gap.values()) == ["2026-02-20", "2026-02-27", 6]


def test_the_partition_applies_only_to_a_query_that_reads_dq_table(yard, engine):
    entries = (
        {"name": table, "entity": "yard.raw.parcels", "type": "sql", "failing_rows": f"SELECT id FROM {table}"}
        for table in ("dq_table", "parcels")
    )
    ran = yard.check(*entries, flags=("--partition", "lane = 1", "--show-rows", "9"))
    assert [(one["value"], len(one["rows"])) for one in ran.results.values()] == [(2, 2), (5, 5)]
