from datetime import datetime, timedelta, timezone

import pytest

from tests.support.command import invoke

DAYS = [datetime(2024, 1, 1, tzinfo=timezone.utc) + timedelta(days=n) for n in range(30)]
VALUES = [1000 + 7 * (n * n % 5) for n in range(30)]
VALUES[25] = 900


@pytest.fixture
def backtest(tmp_path):
    def run(content, *flags, output="json"):
        path = tmp_path / "series.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        ran = invoke("backtest", path, "--format", output, *flags)
        assert "Traceback" not in ran.err, ran.err
        return ran

    return run


def table(row="{0:%Y-%m-%d},{1}", header="timestamp,value"):
    return "\n".join([header, *(row.format(day, value) for day, value in zip(DAYS, VALUES, strict=True))]) + "\n"


def read(ran):
    assert ran.status == 0, ran.out
    return [(point["timestamp"], point["value"]) for point in ran.json["points"]]


def test_each_point_gets_its_verdict_and_bounds(backtest):
    points = backtest(table()).json["points"]
    assert [point["status"] for point in points] == ["learning"] * 14 + ["pass"] * 11 + ["fail"] + ["pass"] * 4
    assert (points[0]["lower"], points[0]["upper"]) == (None, None)
    assert 900 < points[25]["lower"] < 1000 < points[25]["upper"]
    assert points[25]["line"] == 27


def test_the_text_lists_what_would_be_flagged(backtest):
    ran = backtest(table(), output="text")
    failure, summary = ran.out.splitlines()
    assert failure.startswith("fail  2024-01-26  900 (expected ")
    assert summary == "Sensitivity medium would have flagged 1 of 16 points (6.2%). Not judged: 14 learning."
    assert ran.status == 0
    assert "needs 14 more" in backtest("2024-01-01,5", output="text").out


def test_the_flags_reach_the_learner(backtest):
    def point(*flags):
        return backtest(table(), *flags).json["points"][25]

    assert point("--sensitivity", "high")["lower"] > point("--sensitivity", "LOW")["lower"]
    assert point("--skip-dates", "2024-01-05,2024-01-26")["status"] == "learning"
    assert point("--timezone", "asia/tokyo")["timestamp"] == "2024-01-26T00:00:00+09:00"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(table(header=""), id="no header"),
        pytest.param(table().replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(table(header="Tag,Größe").replace("\n", "\r").encode("cp1252"), id="an old code page"),
        pytest.param(table("{0:%d.%m.%Y};{1},00", "sep=;\nDatum;Zeilen"), id="German Excel"),
        pytest.param(table('{0:%m/%d/%y} 12:00 AM,"${1:,}.00"', "Orders\n\nDay,Amount"), id="American Excel"),
        pytest.param(table("{1}\t{0:%Y-%m-%d} 00:00:00.000 +0000", "N\tMEASURED_AT"), id="Snowsight"),
        pytest.param(table('7,"{0:%a, %d %b %Y}",orders,{1}', "id,when,table,value"), id="more columns"),
        pytest.param(table("{0:%Y%m%d} {1}", "# exported"), id="spaces"),
        pytest.param(
            "".join(f"{d.timestamp() * 1000:.0f},{v}\n" for d, v in zip(DAYS, VALUES, strict=True)), id="epoch"
        ),
        pytest.param("\n".join(reversed(table(header="").splitlines())), id="newest first"),
        pytest.param(table(header="timestamp,value\n,rows") + ",\ntimestamp,value\nTotal,30000\n", id="trimmings"),
    ],
)
def test_files_as_people_write_them(backtest, content):
    assert read(backtest(content)) == [(day.isoformat(), value) for day, value in zip(DAYS, VALUES, strict=True)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2024-3-13", "2024-03-13T00:00:00+01:00"),
        ("2024/03/02", "2024-03-02T00:00:00+01:00"),
        ("20240302", "2024-03-02T00:00:00+01:00"),
        ("2024-03", "2024-03-01T00:00:00+01:00"),
        ("13. 3. 2024", "2024-03-13T00:00:00+01:00"),
        ("3/13/24", "2024-03-13T00:00:00+01:00"),
        ("13/3/99", "1999-03-13T00:00:00+01:00"),
        ("02-Mar-24", "2024-03-02T00:00:00+01:00"),
        ("2. Januar 2024", "2024-01-02T00:00:00+01:00"),
        ("Tues, March 5th, 2024 at 1:05 p.m.", "2024-03-05T13:05:00+01:00"),
        ("2024-03-02 12:05 AM", "2024-03-02T00:05:00+01:00"),
        ("2024-03-02 15:05 PM", "2024-03-02T15:05:00+01:00"),
        ("2024-03-02T10:00:00.123456789Z", "2024-03-02T11:00:00.123456+01:00"),
        ("2024-03-02 10:00:00,5 -0800", "2024-03-02T19:00:00.500000+01:00"),
        ("2024-03-02 10:00 GMT+2", "2024-03-02T09:00:00+01:00"),
        ("2024-03-02 10:00+5:30", "2024-03-02T05:30:00+01:00"),
        ("1704067200.5", "2024-01-01T01:00:00.500000+01:00"),
        ("1704067200123456789", "2024-01-01T01:00:00.123456+01:00"),
    ],
)
def test_ways_to_write_a_time(backtest, written, expected):
    assert read(backtest(f"t;v\n{written};5\n", "--timezone", "Europe/Oslo")) == [(expected, 5)]


@pytest.mark.parametrize(
    "written",
    ["May", "10:30", "3/13", "240313", "2024-13-01", "2024-03-02 10:00 EST", "2024-03-02 10:00+99", "1/13/1024"],
)
def test_a_partial_or_impossible_time_is_not_guessed(backtest, written):
    (problem,) = backtest(f"t;v\n2024-01-01;5\n{written};6\n").json["problems"]
    assert (problem["line"], problem["message"].split(".")[0]) == (3, f"'{written.lower()}' is not a time")


def test_one_date_order_holds_for_the_whole_file(backtest):
    assert read(backtest("01/02/2024,1\n01/13/2024,2\n"))[0] == ("2024-01-02T00:00:00+00:00", 1)
    (problem,) = backtest("01/13/2024,1\n01/14/2024,2\n15/01/2024,3\n").json["problems"]
    assert problem["line"] == 3


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("−5", -5),
        ("($5.50)", -5.5),
        ("1.234,50 €", 1234.5),
        ("1\u202f234", 1234),
        ("1’234.5", 1234.5),
        ("12,34,567", 1234567),
        ("0,123", 0.123),
        ("1.5E-3", 0.0015),
        ("50 %", 50),
        ('="5"', 5),
        ("５\u200b", 5),
        ("#N/A", None),
        ("\\N", None),
    ],
)
def test_ways_to_write_a_number(backtest, written, expected):
    assert read(backtest(f"t;v\n2024-01-01;7\n2024-01-02;{written}\n"))[1][1] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(backtest, encoding):
    content = "Journée;id;Coût\r\n2024-01-01;7;£1\xa0400,5\r\n".encode(encoding)
    assert read(backtest(content, "--value-column", "coût")) == [("2024-01-01T00:00:00+00:00", 1400.5)]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("# t,v\n2024-01-01,5\n# end,1\n", id="comments"),
        pytest.param("by,me\nrows,1\n\nt,v\n2024-01-01,5\n", id="export details"),
        pytest.param(" t | v\n---+---\n 2024-01-01 | 5\n(1 row)\n", id="psql"),
        pytest.param("| t | v |\n|---|---|\n| 2024-01-01 | 5 |\n", id="Markdown"),
        pytest.param(",t,v\n0,2024-01-01,5\n", id="a pandas index"),
        pytest.param("date,loaded,id,count\n2024-01-01,2024-02-02,7,5\n", id="usual column names"),
        pytest.param("t,v,version\n2024-01-01,5,1.2.3\n", id="a version is not a date"),
        pytest.param("t,v\n\ufefft,v\n2024-01-01,5,,\n\x1a", id="joined files"),
        pytest.param("日付,件数\n2024-01-01,5\n".encode("shift_jis"), id="a Japanese header"),
    ],
)
def test_layouts(backtest, content):
    assert read(backtest(content)) == [("2024-01-01T00:00:00+00:00", 5)]


def test_only_the_first_twenty_bad_rows_are_listed(backtest):
    problems = backtest("t,v\n2024-01-01,5\n" + "never,1\n" * 25).json["problems"]
    assert (len(problems), problems[-1]["message"]) == (21, "5 more rows are wrong.")


def test_values_stay_exact_and_an_empty_one_is_no_data(backtest):
    ran = backtest(f"t,v\n2024-01-01,{10**37 + 1}\n2024-01-02,\n2024-01-03,(2.5)\n2024-01-04,NULL\n")
    assert [value for _, value in read(ran)] == [10**37 + 1, None, -2.5, None]
    assert ran.json["points"][1]["status"] == "no_data"


def test_the_hour_that_comes_twice(backtest):
    ran = backtest("2024-11-03 01:30,1\n2024-11-03 01:30,2\n", "--timezone", "America/New_York")
    assert read(ran) == [("2024-11-03T01:30:00-04:00", 1), ("2024-11-03T01:30:00-05:00", 2)]


@pytest.mark.parametrize(
    ("content", "line", "words", "flags", "first"),
    [
        ("t,v\n01/02/2024,5\n", 2, "day first or month first", ["--date-order", "dmy"], ("2024-02-01", 5)),
        ("t;v\n2024-01-01;1.234\n", 2, "a fraction or thousands", ["--decimal", ","], ("2024-01-01", 1234)),
        ("t,a,b\n2024-01-01,1,2\n", 1, "Choose from: t, a, b", ["--value-column", "B"], ("2024-01-01", 2)),
    ],
)
def test_what_could_mean_two_things_takes_a_flag(backtest, content, line, words, flags, first):
    (problem,) = backtest(content).json["problems"]
    assert problem["line"] == line
    assert words in problem["message"]
    assert flags[0] in problem["message"]
    assert read(backtest(content, *flags)) == [(f"{first[0]}T00:00:00+00:00", first[1])]


def test_every_bad_row_is_named(backtest):
    ran = backtest("t,v\n2024-02-30,1\n2024-03-01,2\n2024-03-02,many\n\n2024-03-03,1,250\n2024-03-04,inf\n")
    assert (ran.status, ran.json["points"]) == (2, [])
    assert [(problem["line"], problem["message"].split(".")[0]) for problem in ran.json["problems"]] == [
        (2, "'2024-02-30' is not a time"),
        (4, "'many' is not a number like the others"),
        (6, "has more than 2 cells"),
        (7, "'inf' is not a number like the others"),
    ]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("", [], "no row holds both a time and a number"),
        ("t,v\n45292,5\n", [], "format a spreadsheet's dates as dates"),
        (b"PK\x03\x04\x00\xff\xfe", [], "is not UTF-8 text"),
        (table(), ["--timezone", "Europe/Pariss"], "Did you mean 'Europe/Paris'?"),
        (table(), ["--skip-dates", "25/12"], "YYYY-MM-DD"),
        (table(), ["--value-column", "valu"], "Did you mean 'value'?"),
        (table(), ["--kind", "percentage"], "1,000 is not a percentage"),
    ],
)
def test_bad_input(backtest, content, flags, words):
    ran = backtest(content, *flags)
    assert ran.status == 2
    assert words in ran.said()


def test_a_file_that_is_not_there(tmp_path):
    ran = invoke("backtest", tmp_path / "absent.csv")
    assert ran.status == 2
    assert "absent.csv:1:1: error: cannot be read" in ran.err


def test_a_calendar_allows_for_its_holidays(backtest):
    quiet = table().replace(f"2024-01-15,{VALUES[14]}", "2024-01-15,300")
    assert backtest(quiet).json["points"][14]["status"] == "fail"
    holiday = backtest(quiet, "--calendar", "us").json["points"][14]
    assert holiday["status"] == "pass"
    assert "but it is Martin Luther King Jr. Day" in holiday["message"]


def test_an_unknown_calendar_gets_a_suggestion(backtest):
    ran = backtest(table(), "--calendar", "Germany", output="text")
    assert ran.status == 2
    assert "--calendar 'Germany' is not a holiday calendar. Did you mean 'DE' (Germany)?" in ran.out + ran.err
