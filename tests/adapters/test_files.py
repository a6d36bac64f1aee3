"""Parquet, CSV and JSON lines on DuckDB: each gives the right value, or an error that says why it cannot."""

import gzip
import json
import math
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

import airflow_dq_provider as dq
from tests.support import flights
from tests.support.files import CASES, as_expected, expectations
from tests.support.measures import failing, metric, named, rows, values

CLEAN = "id,town,amount,day\n1,Oslo,1.5,2024-01-31\n2,Malmö,,2024-02-01\n3,,4,2024-02-02\n"
CHECKS = (rows(), metric("sum", "amount"), metric("null_count", "town"), rows(filters="day > DATE '2024-01-31'"))
CHECKS += (rows(filters="town = 'Malmö'"),)
EXPECTED = [3, 5.5, 1, 2, 1]
MANY = 30_000
"""More rows than any sample has."""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pyarrow.parquet.write_table(pyarrow.table(content), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def check(path, *entries, conn=None, **options):
    return dq.check(named(entries), files={"t": {"path": path, **options}}, conn=conn)


def warnings(run):
    return [problem["message"] for problem in run.to_dict()["problems"]]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


SAVED = {
    "clean": (CLEAN, {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), {}),
    "CR": (CLEAN.replace("\n", "\r"), {}),
    "no last newline": (CLEAN.rstrip(), {}),
    "header in capitals": (CLEAN.replace("id,town,amount,day", "ID,Town,AMOUNT,Day"), {}),
    "spaces in the header": (CLEAN.replace("id,town,amount,day", "id, town ,amount ,day"), {}),
    "blank lines": (CLEAN.replace("\n", "\n\n"), {}),
    "rows of delimiters": (CLEAN + ",,,\n,,,\n", {}),
    "empty last columns": (CLEAN.replace("\n", ",,\n"), {}),
    "all quoted": ("".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()), {}),
    "all of Excel's habits": ("\ufeff" + (CLEAN + ",,,\n").replace(",", ";").replace("\n", "\r\n"), {}),
    "decimal comma": (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    "latin-1": (CLEAN.encode("latin-1"), {"encoding": "latin-1"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "title": ("Orders\n\n" + CLEAN, {"skip": 2}),
    "NA": (CLEAN.replace(",,", ",NA,"), {"null_values": "NA"}),
    "other delimiter": (CLEAN.replace(",", "~"), {"delimiter": "~"}),
    "other quote": (CLEAN.replace("Oslo", "'Os,lo'"), {"quote": "'"}),
    "other escape": (CLEAN.replace("Oslo", r'"Os\"lo"'), {"escape": "\\"}),
    "day first": (
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024").replace("2024-02-02", "2/2/2024"),
        {"date_format": "%d/%m/%Y"},
    ),
}


@pytest.mark.parametrize(("content", "options"), SAVED.values(), ids=SAVED)
def test_a_csv_as_people_save_it_gives_the_clean_results(content, options):
    assert values(check(write("t.csv", content), *CHECKS, **options)) == EXPECTED


BROKEN = {
    "latin-1": ("t.csv", "a,b\n1,x\n2,SECRÉT\n".encode("latin-1"), ["encoding"]),
    "Windows-1252": ("t.csv", "a,b\n1,€5\n".encode("cp1252"), ["Save it as UTF-8"]),
    "not text": ("t.csv", b"\0\1\2\xff\xfe", ["Check that it is text"]),
    "a key twice": ("t.jsonl", '{"a": 1, "a": 2, "b": "SECRET"}\n', ["same key twice near line 1"]),
    "namesakes": ("t.parquet", {"s": [{"x": [1]}], "A": [1], "a": [-1]}, ["'A' and 'a'", "Rename"]),
    "utf-16": ("t.csv", CLEAN.encode("utf-16"), ["encoding"]),
    "title": ("t.csv", "Orders\n" + CLEAN, ["skip"]),
    "title over semicolons": ("t.csv", "Orders\n" + CLEAN.replace(",", ";"), ["skip"]),
    "title with delimiters": ("t.csv", "Orders,,,\n" + CLEAN, ["skip"]),
    "title with a comma": ("t.csv", "Orders, May\n" + CLEAN, ["skip"]),
    "blank first line": ("t.csv", "\n" + CLEAN, ["skip"]),
    "no header": ("t.csv", CLEAN.partition("\n")[2], ["header: false"]),
    "header twice": ("t.csv", CLEAN + CLEAN, ["data row 4", "repeats the header"]),
    "long line": ("t.csv", CLEAN + "4,SECRET,1,2,3\n", ["line 5", "5 columns", "delimiter"]),
    "cut short": ("t.csv", "a,b,c\n" + "1,2,3\n" * MANY + "4,SECRET", [f"line {MANY + 2}", "cut short"]),
    "comment": ("t.csv", CLEAN + "# SECRET\n", ["line 5"]),
    "open quote": ("t.csv", 'a,b\n1,x\n2,"SECRET\n3,y\n', ["quote open"]),
    "late open quote": ("t.csv", "a,b\n" + "1,x\n" * MANY + '2,"SECRET\n3,y\n', [f"line {MANY + 2}", "quote"]),
    "mixed line endings": ("t.csv", "a,b\r\n1,2\n3,4\r\n", ["line endings"]),
    "gzip cut short": ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], ["GZIP"]),
    "no bytes of CSV": ("t.csv", "", ["0 bytes"]),
    "only a newline": ("t.csv", "\n", ["no header"]),
    "no bytes of JSON": ("t.jsonl", "", ["0 bytes"]),
    "no bytes of Parquet": ("t.parquet", "", ["0 bytes"]),
    "not Parquet": ("t.parquet", CLEAN, ["not Parquet"]),
    "JSON cut short": ("t.jsonl", '{"a": 1}\n{"a": "SECRET', ["near line", "cut short"]),
}


@pytest.mark.parametrize(("name", "content", "words"), BROKEN.values(), ids=BROKEN)
def test_a_file_that_cannot_be_read_is_an_error_with_the_file_and_the_cause_but_no_value(
    name, content, words, tmp_path
):
    (message,) = values(check(write(name, content), rows()))
    assert [word for word in [*words, str(tmp_path / name)] if word not in str(message)] == [], message
    assert "SECR" not in message


def test_windows_1252_read_as_latin_1_names_the_file_and_the_way_out(tmp_path):
    (message,) = values(check(write("t.csv", "a,b\n1,€5\n".encode("cp1252")), rows(), encoding="latin-1"))
    assert (str(tmp_path / "t.csv") in message, "Save it as UTF-8" in message) == (True, True), message


def test_a_member_or_a_numbered_column_is_no_namesake():
    assert values(check(write("t.parquet", {"s": [{"A": 1}], "a": [2], "a_1": [3]}), metric("sum", "a_1"))) == [3]


def test_a_folder_needs_a_pattern():
    write("landing/t.parquet", {"a": [1]})
    assert "landing/**/*.parquet" in values(check("landing", rows(), format="parquet"))[0]


def test_json_lines_must_be_objects():
    (message,) = values(check(write("t.jsonl", '{"a": 1}\n"SECRET"\n'), rows()))
    assert ("one JSON object" in message, "SECRET" in message) == (True, False), message


def test_a_pattern_without_files_is_an_error(tmp_path):
    for pattern in ("landing/*.csv", "t.parquet"):
        assert f"no file matches {tmp_path / pattern}" in values(check(pattern, rows()))[0]


def test_rows_of_only_delimiters_are_counted_in_a_warning_or_kept():
    run = check(write("t.csv", "a,b\n1,2\n,\nNA,NA\n,\n"), rows(), null_values="NA")
    assert (values(run), "skipped 2 rows" in warnings(run)[0]) == ([2], True)
    run = check("t.csv", rows(), empty_rows="keep")
    assert (values(run), warnings(run)) == ([4], [])


def test_a_blank_line_of_one_column_is_null():
    assert values(check(write("t.csv", "a\n1\n\n2\n"), rows(), metric("null_count", "a"))) == [3, 1]
    assert values(check(write("t.csv", "a\n1\n\nNA\n"), rows(), metric("null_count", "a"), null_values="NA")) == [3, 2]


def test_one_column_may_hold_delimiters():
    assert values(check(write("t.csv", 'a\n"x,y"\n"z;w"\n'), metric("max_length", "a"))) == [3]
    assert values(check(write("t.csv", "a\nx;y\nz\n"), metric("max_length", "a"), delimiter=",")) == [3]


def test_no_row_is_taken_for_a_comment_or_a_header():
    assert values(check(write("t.csv", "a,b\n#1,x\n2,y\n#3,z\n"), rows())) == [3]
    assert values(check(write("t.csv", "x,y\n1,2\n"), rows(filters="column0 <> ''"), header=False)) == [2]


def test_a_name_twice_in_the_header_is_reported():
    assert "more than once" in warnings(check(write("t.csv", "a,A\n1,2\n"), rows()))[0]


@pytest.mark.parametrize(
    ("usual", "last", "type_", "shown"),
    [
        ("1", "4.5", "DOUBLE", "4.5"),
        ("1", "9007199254740993", "BIGINT", None),
        ("1", "123456789012345678901234567", "HUGEINT", None),
        ("1", "1" * 40, "VARCHAR", None),
        ("0.5", "9007199254740993", "DECIMAL(38,1)", "9007199254740993.0"),
        ("0.5", "1.000000000000000000001", "DECIMAL(38,21)", None),
        ("0.5", "0.30000000000000004", "DOUBLE", None),
        ("0.5", "NaN", "DOUBLE", "nan"),
        ("1", " +5 ", "BIGINT", "5"),
        ("0.5", " 1e3 ", "DOUBLE", "1000.0"),
        ("2024-01-01", " 2024-01-02 ", "DATE", "2024-01-02"),
        ("10:30", "10:30:15.5", "TIME", None),
        ("1", "007", "VARCHAR", None),
        ("1", "0x10", "VARCHAR", None),
        ("1", "unknown", "VARCHAR", None),
        ("", "5", "BIGINT", None),
        ("yes", "NO", "VARCHAR", None),
        ("true", "False", "BOOLEAN", "false"),
        ("2024-01-01", "2024-01-01 10:30:00", "TIMESTAMP", None),
        ("2024-01-01", "2024-02-30", "VARCHAR", None),
        ("2024-01-01 10:00:00", "2024-01-01T10:00:00+02:00", "VARCHAR", None),
        ("2024-01-01T10:00:00Z", "2024-01-01T10:00:00+02:00", "TIMESTAMP WITH TIME ZONE", "2024-01-01 08:00:00+00"),
        ("01/02/2024", "03/04/2024", "VARCHAR", None),
    ],
)
def test_the_last_value_of_a_long_file_counts_for_the_type(usual, last, type_, shown):
    write("t.csv", "id,v\n" + f"1,{usual}\n" * MANY + f"2,{last}\n")
    unchanged = rows(filters=f"id = 2 AND CAST(v AS VARCHAR) = '{shown or last}' AND TYPEOF(v) = '{type_}'")
    assert values(check("t.csv", unchanged)) == [1]


@pytest.mark.parametrize("day", ["01/02/2024", "1.2.2024 10:00", "2024/02/01", "01-Feb-2024"])
def test_dates_that_stay_text_are_reported(day):
    assert "date_format" in warnings(check(write("t.csv", f"a,b\n1,{day}\n"), rows()))[0]


def test_spaces_after_the_delimiters_are_reported():
    assert "delimiter: ', '" in warnings(check(write("t.csv", CLEAN.replace(",", ", ")), rows()))[0]
    run = check("t.csv", *CHECKS, delimiter=", ")
    assert (values(run), warnings(run)) == (EXPECTED, [])


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_the_flights_give_their_expected_values_with_no_option(extension):
    files = {".".join(name): f"{name[2]}.{extension}" for name in flights.tables()}
    with duckdb.connect() as session:
        for table, path in zip(flights.tables().values(), files.values(), strict=True):
            session.register("incoming", table)
            session.execute(f"COPY incoming TO '{path}'")
    run = dq.check(checks := CASES / "flights" / "checks.yml", files=files)
    expected = {name: as_expected(**own) for name, own in expectations(checks).items()}
    assert {result.name: (result.status, result.value) for result in run.results} == expected


def test_timestamp_format():
    write("t.csv", "a,b\n1,01/02/2024 10:00 +0200\n")
    kept = rows(filters="b = TIMESTAMPTZ '2024-02-01 08:00:00+00'")
    assert values(check("t.csv", kept, timestamp_format="%d/%m/%Y %H:%M %z")) == [1]


def test_a_type_error_names_types_which_then_mends_it():
    write("t.csv", "zip,n\n1234,007\n")
    assert "types:" in values(check("t.csv", metric("sum", "n")))[0]
    assert values(check("t.csv", metric("sum", "n"), types={"N": "int"})) == [7]
    assert "types:" in values(check("t.csv", failing("zip", "matches_regex", r"\d{5}"), types={"zip": "int"}))[0]


@pytest.mark.parametrize(
    ("text", "entry", "expected"),
    [
        ("12", metric("invalid_numeric_type_cast_count", "v"), 0),
        ("12", failing("v", "matches_regex", "[0-9]+"), 0),
        ("+4712345678", failing("v", "length_less_than", 11), 1),
        ("+4712345678", failing("v", "less_than", 11, field_transform="length"), 1),
        ("+4712345678", failing("v", "equal_to", 11, field_transform="length"), 0),
        ("1.50", metric("max_length", "v"), 4),
        (" 5", metric("untrimmed_string_count", "v"), 1),
        ("TRUE", failing("v", "starts_with", "T"), 0),
        ("2024-01-01T10:00Z", failing("v", "ends_with", "Z"), 0),
        ("2024-01-01", failing("v", "not_empty", None) | {"condition": {"type": "not_empty"}}, 0),
        ("1", failing("v", "in", [1, "A"]), 0),
        ("1.1", failing("v", "equal_to", "1.10"), 1),
        ("2024-01-01", failing("v", "not_in", ["never"]), 0),
        ("10:00", failing("v", "not_in", ["never"]), 0),
        ("true", failing("v", "in", ["true", "maybe"]), 0),
    ],
)
@pytest.mark.parametrize("other", [None, "word"])
def test_text_is_judged_as_the_file_spells_it_whatever_the_other_rows_hold(text, entry, expected, other):
    write("t.csv", f"id,v\n1,{text}\n2,{other or ''}\n")
    write("t.jsonl", lines({"id": 1, "v": text}, {"id": 2, "v": other}))
    assert [values(check(path, entry | {"filters": "id = 1"})) for path in ("t.csv", "t.jsonl")] == [[expected]] * 2


def test_text_and_numbers_of_one_column_take_one_scan(caplog):
    write("t.csv", "id,v\n1,+5\n2,1.50\n")
    entries = (
        failing("v", "length_less_than", 3, filters="v < 2"),
        metric("min_length", "id"),
        failing("v", "in", [1.5]),
    )
    with caplog.at_level("DEBUG", "airflow_dq_provider"):
        run = dq.check(named(entries), files={"t": "t.csv"}, show_rows=1)
    assert values(run) == [1, 1, 1]
    assert [text.count("read_csv") for text in caplog.messages if "DQ_PART0" in text] == [1]
    shown = [result["rows"] for result in run.to_dict()["results"]]
    assert (shown[0], shown[2]) == ([{"id": 2, "v": 1.5, "dq_text_v": "1.50"}], [{"id": 1, "v": 5}])


def test_codes_that_look_like_numbers_refer_to_text_and_back():
    files = {"t": write("t.csv", "code\n7\n12\n"), "u": write("u.csv", "code\n007\n12\nA\n")}
    entries = [
        {
            "entity": own,
            "type": "field",
            "field": "code",
            "condition": {"type": "references", "entity": other, "field": "code"},
        }
        for own, other in ("tu", "ut")
    ]
    assert values(dq.check(entries, files=files)) == [1, 2]


def test_a_year_of_two_digits_is_not_in_the_first_century():
    write("t.csv", "id,d\n1,31/12/24\n")
    early = failing("d", "less_than", "2024-06-01")
    for option in ("date_format", "timestamp_format"):
        run = check("t.csv", early, rows(), **{option: "%d/%m/%Y"})
        assert ("d is VARCHAR" in values(run)[0], "'%d/%m/%y'" in warnings(run)[0]) == (True, True)
    assert "cannot hold" in values(check("t.csv", early, date_format="%d/%m/%Y", types={"d": "DATE"}))[0]
    assert "cannot hold" in values(check("t.csv", early, types={"d": "DATE"}))[0]
    assert values(check("t.csv", early, date_format="%d/%m/%y")) == [1]
    assert values(check(write("t.csv", "id,d\n1,01/01/0001\n"), early, date_format="%d/%m/%Y")) == [0]


@pytest.mark.parametrize(
    ("type_", "good", "bad"),
    [
        ("BIGINT", "10.0", "4.5"),
        ("BIGINT", "1e3", "1e-3"),
        ("DECIMAL(9, 2)", "1.250", "1.255"),
        ("DOUBLE", "1", "SECRET"),
        ("DATE", "2024-01-01", "2024-01-01 10:00:00"),
        ("TIMESTAMP", "2024-01-01 10:00:00", "2024-01-01 10:00:00+02"),
    ],
)
def test_a_declared_type_rounds_nothing(type_, good, bad):
    (message,) = values(check(write("t.csv", f"id,v\n1,{good}\n2,\n3,{bad}\n"), rows(), types={"v": type_}))
    assert values(check(write("t.csv", f"id,v\n1,{good}\n"), metric("null_count", "v"), types={"v": type_})) == [0]
    assert ("1 value" in message, "data row 3" in message, bad in message) == (True, True, False), message


@pytest.mark.parametrize(
    ("types", "words"), [({"amuont": "INT"}, "'amount'"), ({"id": "INT) AS a, (1"}, "DuckDB lacks")]
)
def test_wrong_types_are_refused(types, words):
    assert words in values(check(write("t.csv", CLEAN), rows(), types=types))[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "id,v\n"),
        ("t.csv", "id,v\n1,\n"),
        ("t.jsonl", lines({"id": 1, "v": None})),
        ("t.parquet", {"id": [1], "v": [None]}),
    ],
)
def test_a_column_without_values_suits_any_assertion(name, content):
    entries = failing("v", "greater_than", 0), failing("v", "matches_regex", "a"), metric("negative_count", "v")
    filters = rows(filters="v = 'VOID'"), rows(filters="v > 5")
    assert values(check(write(name, content), *entries, *filters)) == [0] * 5


def test_json_lines_keep_late_keys_long_numbers_and_strings():
    usual = {"n": 1, "big": 1, "code": "5", "day": "01-02-2024", "at": "2024-01-01T10:00:00Z", "tags": ["a"]}
    write("t.jsonl", lines(*[usual] * MANY, {**usual, "n": 4.5, "big": 10**25 + 1, "late": {"x": 1}}))
    kept = f"n = 4.5 AND big - {10**25} = 1 AND late.x = 1 AND tags[1] = 'a' AND HOUR(\"at\") = 10"
    text = failing("code", "matches_regex", "5"), failing("day", "matches_regex", "01-02-2024")
    assert values(check("t.jsonl", rows(filters=kept), *text)) == [1, 0, 0]


def test_json_keys_that_differ_only_in_case_are_an_error():
    write("1.jsonl", lines({"id": 1}))
    write("2.jsonl", lines({"ID": -1}))
    write("both.ndjson", lines({"id": 1}, {"ID": -1}))
    for path in ("*.jsonl", "both.ndjson"):
        assert "'ID' and 'id'" in values(check(path, failing("id", "greater_than", 0)))[0]


def test_skipping_every_line_is_an_error():
    assert "skip" in values(check(write("t.csv", CLEAN), rows(), skip=9))[0].partition("cannot be read")[2]


def test_a_json_array_is_read_too():
    assert values(check(write("t.json", '[{"a": "1"},\n {"a": "2"}]'), metric("sum", "a"), types={"a": "INT"})) == [3]


def test_csv_files_are_joined_by_their_columns_names():
    write("a.csv", "id,n\n1,10\n")
    write("b[1].csv", "N;ID\n0.5;2\n")
    write("c.csv", "id,n\n")
    assert values(check("*.csv", metric("sum", "id"), metric("sum", "n"))) == [3, 10.5]


@pytest.mark.parametrize(
    ("extension", "first", "second"),
    [("csv", "a,b\n1,2\n", "a,c\n1,2\n"), ("parquet", {"a": [1], "b": [2]}, {"a": [1]})],
)
def test_a_file_that_lacks_a_column_is_an_error_unless_that_is_allowed(extension, first, second):
    write(f"1.{extension}", first)
    write(f"2.{extension}", second)
    assert "set union_by_name" in values(check(f"*.{extension}", rows()))[0]
    assert values(check(f"*.{extension}", metric("null_count", "b"), union_by_name=True)) == [1]


def test_parquet_files_of_different_types_are_not_cast_to_the_first():
    write("1.parquet", {"a": pyarrow.array([1], "int8")})
    write("2.parquet", {"a": [2**40]})
    write("3.parquet", {"a": [None]})
    assert values(check("*.parquet", metric("sum", "a"))) == [2**40 + 1]
    write("4.parquet", {"a": [0.5]})
    assert "DOUBLE in" in values(check("*.parquet", rows()))[0]
    assert values(check("*.parquet", metric("sum", "a"), union_by_name=True)) == [2**40 + 1.5]


def test_parquet_statistics_hide_no_nan():
    write("t.parquet", {"a": [1.0, math.nan, 2.0]})
    counted = {"type": "sql", "statement": "SELECT COUNT(*) FROM t WHERE a > 5", "condition": rows()["condition"]}
    run = check("t.parquet", failing("a", "less_than", 5), rows(filters="a > 5"), counted)
    assert values(run) == [1, 1, 1]
    assert len(duckdb.connect().execute(run.to_dict()["results"][0]["failing_rows_query"]).fetchall()) == 1


@pytest.mark.parametrize(("extension", "content"), [("csv", "a\n1\n"), ("jsonl", '{"a": 1}'), ("parquet", {"a": [1]})])
def test_hive_partitions_are_columns(extension, content):
    for folder in ("day=2024-01-01/town=New%20York", "day=2024-01-02/town=__HIVE_DEFAULT_PARTITION__"):
        write(f"t/{folder}/part.{extension}", content)
    entries = rows(filters="DAY(day) = 1 AND town = 'New York'"), metric("null_count", "town")
    assert values(check(f"t/**/*.{extension}", *entries)) == [1, 1]
    assert values(check(f"t/day=2024-01-01/*/*.{extension}", *entries)) == [1, 0]


def test_a_folder_does_not_replace_a_column():
    run = check(write("t/a=1/part.parquet", {"a": [None, 5]}), metric("null_count", "a"))
    assert (values(run), "folder's name" in warnings(run)[0]) == ([1], True)


@pytest.mark.parametrize("folder", ["env=prod", "[a]", "a*", "it's?"])
def test_the_name_of_the_projects_folder_means_nothing(folder, monkeypatch):
    write("a/t.csv", "a\n1\n2\n")
    write(f"{folder}/t.csv", "a\n1\n")
    monkeypatch.chdir(folder)
    schema = {"type": "schema", "condition": {"type": "exact_match", "columns": [{"name": "a", "type": "number"}]}}
    assert values(check("*.csv", rows(), schema)) == [1, 0]


def test_the_query_string_of_a_url_is_not_shown(tmp_path):
    write("t.csv?sig=SECRET", "a\n1\n")
    run = check(f"file://{tmp_path}/t.csv?sig=SECRET", failing("a", "less_than", 0))
    assert (values(run), "SECRET" in json.dumps(run.to_dict())) == ([1], False)
    run = check(f"file://{tmp_path}/other.csv?sig=SECRET", rows())
    assert ("no file matches" in values(run)[0], "SECRET" in json.dumps(run.to_dict())) == (True, False)


def test_a_url_that_needs_an_extension_names_it_and_not_the_password():
    offline = "duckdb:///:memory:?autoinstall_known_extensions=false&autoload_known_extensions=false"
    (message,) = values(check("s3://user:SECRET@bucket/t.csv?s3_session_token=SECRET2", rows(), conn=offline))
    assert ("httpfs" in message, "SECRET" in message) == (True, False), message


def test_a_file_larger_than_the_memory_limit_is_checked_without_writing_beside_it(tmp_path):
    count = 1_500_000
    duckdb.connect().execute(
        f"COPY (SELECT MD5(i::TEXT) || MD5((-i)::TEXT) AS a FROM range({count}) t(i)) "
        "TO 't.parquet' (COMPRESSION uncompressed)"
    )
    assert Path("t.parquet").stat().st_size > 80e6
    write(".tmp", "A file by this name keeps DuckDB from making its usual folder here.")
    run = check("t.parquet", metric("unique_count", "a"), conn="duckdb:///:memory:?memory_limit=80MB&threads=1")
    assert values(run) == [count]
