"""Where engines differ from each other by default. Each expected value is worked out from the manual."""

import json
import random
import re
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.files import condition, fresh, query

NOT_ON = ("connect",)
"""It would get the same SQL as the local Spark, which is slow to plan it."""
REAL_ENGINES_ONLY = True
NAN, INF, BIG = float("nan"), float("inf"), 2**53
ERROR = "error"


def decimals(*texts, scale=0):
    return pa.array(map(Decimal, texts), pa.decimal128(38, scale))


def floats32(*values):
    return pa.array(values, pa.float32())


def measure(name):
    return {"metric": name, "condition": condition("not_equal_to", 77)}


def failing(operator, value=None, **others):
    return {"condition": condition(operator, value), **others}


# A column's values, an assertion on it, and the value of the result.
TRAPS = {
    "a share is not an integer division": ([1, None, 3], measure("null_percentage"), 33.333333333),
    "nor is a mean": ([1, 2, 2], measure("mean"), 1.666666667),
    "a sum passes 64 bits": ([2**63 - 1, 2**63 - 1], measure("sum"), 2**64 - 2),
    "a mean passes 64 bits": ([2**63 - 1, 2**63 - 3], measure("mean"), 2**63 - 2),
    "a mean of huge decimals": (decimals("5e25", "7e25"), measure("mean"), 6 * 10**25),
    "a median of whole numbers is exact": ([BIG + 1, BIG + 1, 0], measure("median"), BIG + 1),
    "a median lies between its neighbours": (decimals("0.01", "0.02", scale=2), measure("median"), 0.015),
    "a median is not approximate": (list(range(30_002)), measure("median"), 15_000.5),
    "a whole number is compared exactly": ([BIG, BIG + 1], failing("equal_to", BIG), 1),
    "a whole number is compared with a fraction": ([1, 2], failing("in", [1.4, 2]), 1),
    "a tiny minimum is not zero": ([1e-12, 1.0], measure("min"), 1e-12),
    "a large deviation keeps its decimals": ([0, 100_000], measure("stddev"), 70710.678118655),
    "one value has no deviation": ([1.5], measure("stddev"), None),
    "a 32-bit float equals its literal": (floats32(0.1, 0.2), failing("less_than_or_equal_to", 0.1), 1),
    "a 32-bit float keeps its digits": (floats32(0.1, 0.05), measure("max"), 0.1),
    "a 32-bit median keeps its digits": (floats32(0.1, 0.2, 0.05), measure("median"), 0.1),
    "a 32-bit sum is of the stored values": (floats32(0.1), measure("sum"), 0.100000001),
    "a 32-bit sum is not rounded as it grows": (floats32(2**24, 1, 1), measure("sum"), 2**24 + 2),
    "minus zero is zero": ([0.0, -0.0], measure("unique_count"), 1),
    "NaN is not greater": ([NAN, 1.0], failing("greater_than", 0), 1),
    "NaN is not less": ([NAN, -1.0], failing("less_than", 0), 1),
    "NaN is in no range": ([NAN, 1.0], failing("between", (0, 2)), 1),
    "NaN is not null": ([NAN, None], measure("null_count"), 1),
    "NaN is no outlier": ([NAN, 1e9, *map(float, range(100))], measure("outlier_count"), 1),
    **{
        f"NaN spoils a {name}": ([NAN, 1.0, 2.0], measure(name), ERROR)
        for name in ("min", "max", "sum", "mean", "median", "stddev")
    },
    "infinity is no maximum": ([INF, 1.0], measure("max"), ERROR),
    "any number but 0 is true": ([0, 2, -1], failing("is_true"), 1),
    "length is in characters": (["é", "東", "😀", "e\u0301"], failing("length_less_than", 2), 1),
    "a number has a length": ([-12, 5], measure("max_length"), 3),
    "case counts": (["a", "A"], failing("equal_to", "a"), 1),
    "a trailing space counts": (["a", "a "], measure("unique_count"), 2),
    "only spaces are blank": (["", " ", "\t", "\n", "\u00a0", "\u3000"], measure("blank_count"), 2),
    "only spaces are trimmed": ([" a", "a ", "\ta", "a\n", "a\u00a0"], measure("untrimmed_string_count"), 2),
    "there are no wildcards": (["50%", "500", "5_%"], failing("contains", "0%"), 2),
    "an ending is literal": (["a.c", "abc", "c"], failing("ends_with", ".c"), 2),
    "a regex matches the whole value": (["ab", "abc", "xab", "ab\n"], failing("matches_regex", "ab"), 3),
    "so does each alternative": (["a", "b", "ax", "xb"], failing("matches_regex", "a|b"), 2),
    "a dot skips only the line feed": (["\n", "\r", "\u0085", "\u2028", "😀"], failing("matches_regex", "."), 1),
    "a dollar is the very end": (["a\n"], failing("matches_regex", r"^a$\s"), 1),
    "classes are ASCII": (["7", "٧", "é", "a"], failing("matches_regex", r"\d|\w|[[:alpha:]]"), 2),
    "a word boundary is ASCII": (["a b", "aéb", "a_b"], failing("matches_regex", r"a\b.b"), 1),
    "a class may hold & and [": (["&", "[", "a", "c"], failing("matches_regex", r"[a&&\[b]"), 1),
    "a repeat may pass 255": (["a" * 299, "a" * 300, "a" * 600, "a" * 601], failing("matches_regex", "a{300,600}"), 2),
    "a hex escape has two digits": (["AB", "Л"], failing("matches_regex", r"\x41B"), 1),
    "title case is Snowflake's": (
        ["O'neill", "O'Neill", "Mary-Jane", "A1b", "A1B c"],
        measure("case_format_violation_count"),
        2,
    ),
    "case is Unicode's": (["éA", "Éa", "ÉA", "Ærø 東京"], measure("case_format_violation_count"), 1),
    "what is a number": (
        ["1", " -4.5 ", "1e3", ".5", "5.", "NaN", "inf", "1_000", "0x10", "1,5", "", "1d"],
        measure("invalid_numeric_type_cast_count"),
        7,
    ),
    "valid JSON": (
        ['{"a": [1, {"b": null}], "c": "\\"]"}', "[]", "17", '"x"', "null", " true "],
        measure("invalid_json_count"),
        0,
    ),
    "invalid JSON": (
        ['{"a": ', "", "[1 2]", "{1: 2}", "01", '"x', "[}", "tru", "{} {}"],
        measure("invalid_json_count"),
        9,
    ),
    **{
        f"JSON has no {text!r}": ([text], measure("invalid_json_count"), 1)
        for text in (
            *('{"a": NaN}', "nan", "inf", "[-Infinity]", '["\\\\", NaN]', '{"a":1,}', "[1,]", '[["a",\n]]', "[,]"),
            *("{'a': 1}", "[1] // a", "+1", "1.", "TRUE", '"a\tb"', '"\\x41"', '"\\ud8"'),
        )
    },
    **{
        f"JSON has {text!r}": ([text], measure("invalid_json_count"), 0)
        for text in ('{"NaN": "inf,]"}', '["\\", NaN,}"]', '{"a": 1, "a": 2}', "1e999", '"\\u0000"', '"\\ud800"')
    },
    "a NULL among the referenced hides nothing": ([1, None], failing("references", exclude_nulls=False), 1),
    "a time without a zone is in the assertion's": (
        [datetime.fromisoformat("2024-03-10 20:59"), datetime.fromisoformat("2024-03-10 21:01")],
        measure("future_timestamp_count") | {"timezone": "Asia/Tokyo"},
        1,
    ),
    "a date is its midnight": (
        [date(2024, 3, 10), date(2024, 3, 11)],
        measure("future_timestamp_count") | {"timezone": "Pacific/Kiritimati"},
        0,
    ),
    "an instant is not read in the session's zone": (
        [datetime(2024, 3, 10, 12, tzinfo=timezone.utc)],
        failing("equal_to", "2024-03-10 12:00"),
        0,
    ),
    "a date is compared with a time": ([date(2024, 3, 10)], failing("less_than", "2024-03-10 00:00:01"), 0),
}


def check_columns(project_of, cases, now="2024-03-10T12:00:00Z", table="t"):
    """Each case is a column of one table, which is as long as the longest. A filter keeps each to its own rows."""
    longest = max(len(values) for values, *_ in cases.values())
    columns, entries = {"place": range(longest)}, []
    for at, (name, (values, entry, *_)) in enumerate(cases.items()):
        given = values if isinstance(values, pa.Array) else pa.array(values)
        columns[f"c{at}"] = pa.concat_arrays([given, pa.nulls(longest - len(given), given.type)])
        own = {"entity": f"traps.s.{table}", "field": f"c{at}"}
        test = entry["condition"] | (own if entry["condition"]["type"] == "references" else {})
        entries.append(
            {**entry, **own, "name": name, "type": "field", "condition": test, "filters": f"place < {len(given)}"}
        )
    return project_of({("traps", "s", table): pa.table(columns)}).check(*entries, flags=("--now", now)).results


@pytest.fixture(scope="module")
def results(project_of):
    return check_columns(project_of, TRAPS)


@pytest.mark.parametrize("name", TRAPS)
def test_trap(results, name):
    result = results[name]
    assert (ERROR if result["status"] == ERROR else result["value"]) == TRAPS[name][2], result["message"]


def test_a_sum_too_large_for_the_engine_is_exact_or_an_error(project_of):
    huge = {"huge": (decimals("9e37", "9e37", "9e37"), measure("sum") | {"on_no_data": "pass"})}
    result = check_columns(project_of, huge)["huge"]
    assert (result["status"], result["value"]) in (("error", None), ("pass", 27 * 10**37))


def test_a_query_that_returns_an_array_is_an_error_and_not_without_data(project_of, engine):
    array = "ARRAY(5)" if engine.platform == "spark" else "ARRAY[5]"
    selected = {"array": array, "true": "1 = 1", "false": "1 = 2", "null": "CAST(NULL AS BOOLEAN)"}
    entries = (query(f"SELECT {sql}", name=name, entity="traps.s.one") for name, sql in selected.items())
    found = project_of({("traps", "s", "one"): pa.table({"a": [1]})}).check(*entries).verdicts
    assert [found["array"], found["null"]] == [(ERROR, None), ("no_data", None)]
    assert [found["true"][1], found["false"][1]] == [1, 0]


def test_shown_rows_have_only_the_tables_columns_and_bytes_in_hex(project_of):
    project = project_of({("traps", "s", "shown"): pa.table({"a": [1, 1], "b": [b"z", b"z"]})})
    entry = {"entity": "traps.s.shown", "name": "twice", "type": "field", "field": "a", "metric": "duplicate_count"}
    ran = project.check(entry | {"condition": condition("equal_to", 0)}, flags=("--show-rows", "1"))
    assert ran.results["twice"]["rows"] == [{"a": 1, "b": "0x7a"}]


def test_the_hour_that_comes_twice_is_past_the_second_time(project_of):
    table = pa.table({"at": [datetime.fromisoformat("2024-11-03 01:50")]})
    entry = fresh(entity="traps.s.twice", last_modified_field="at", timezone="America/New_York")
    ran = project_of({("traps", "s", "twice"): table}).check(entry, flags=("--now", "2024-11-03T06:05:00Z"))
    assert ran.verdicts == {"fresh": ("pass", 900)}


def test_drawn_regular_expressions_agree_with_python(project_of):
    draw = random.Random(0)
    atoms = [
        *"ab.é-]}",
        r"\d",
        r"\W",
        r"\S",
        r"\.",
        r"\\",
        r"\n",
        "[a-c]",
        "[^a]",
        r"[\d\s-]",
        r"[^\W_]",
        "[]a]",
        "(a|b7)",
        "(a|)",
    ]
    texts = ["".join(draw.choices("aab7 ._-]}é\n\\", k=draw.randrange(4))) for _ in range(150)]
    patterns = {
        "".join(
            draw.choice(atoms) + draw.choice(["", "", "*", "+", "?", "{2}", "{0,2}", "{1,}"])
            for _ in range(draw.randint(1, 3))
        )
        for _ in range(80)
    }
    found = check_columns(
        project_of, {json.dumps(one): (texts, failing("matches_regex", one)) for one in sorted(patterns)}
    )
    expected = {json.dumps(one): sum(not re.fullmatch(one, text, re.ASCII) for text in texts) for one in patterns}
    assert {name: result["value"] for name, result in found.items()} == expected
