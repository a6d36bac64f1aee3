"""What suggest finds across rows and columns: usual periods, keys of several columns, and columns in order."""

from pathlib import Path

import duckdb
import pytest
import yaml

from tests.support.command import invoke


@pytest.fixture
def suggest(tmp_path, monkeypatch):
    """Returns the rules for a file of some rows, numbered n, having shown that the enabled ones pass."""
    monkeypatch.chdir(tmp_path)

    def run(columns, rows, where="TRUE"):
        with duckdb.connect() as database:
            database.execute("SET TimeZone = 'UTC'")
            database.execute("CREATE MACRO drawn(n, seed, size) AS (md5_number_lower(n || '/' || seed) % size)::INT")
            database.execute("CREATE MACRO ago(days) AS today() - days::INT")
            database.execute(f"COPY (SELECT {columns} FROM range({rows}) AS t(n) WHERE {where}) TO 't.parquet'")
        assert invoke("init", "t.parquet").status == 0
        assert {status for status, _ in invoke("check", ".", "--format", "json").verdicts.values()} == {"pass"}
        return yaml.safe_load(Path("checks/t.yml").read_text())["assertions"]

    return run


def comments():
    lines = map(str.strip, Path("checks/t.yml").read_text().splitlines())
    return " ".join(line[2:] for line in lines if line.startswith("#"))


def periods(rules):
    return [(*rule["per"].values(), rule.get("enabled", True)) for rule in rules if "per" in rule]


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        ("ago(n // 40) AS updated_at, ago(n // 40) AS sent, ago(n // 40) AS createdAt", 1200, ("createdAt", "day")),
        ("ago(n // 5) AS day", 600, ("day", "week")),
        ("ago(n // 200 * 7) AS day", 4000, ("day", "week")),
        ("ago(n) AS day", 400, ("day", "month")),
        ("ago(0) AS loaded_at, ago(n // 40) AS sent", 1200, ("sent", "day")),
        ("ago(n // 40) AS birth_date, ago(n // 40) AS expires_on, ago(n // 40) AS last_seen", 1200, None),
        ("ago(n // 40 - 20) AS departs_on", 2400, None),
        ("CASE WHEN n % 9 > 0 THEN ago(n // 40) END AS sent", 1200, None),
        ("ago(n // 100) AS day", 1200, None),
        ("ago(n * 3) AS day", 400, None),
    ],
)
def test_the_column_and_the_period_are_those_that_the_data_supports(suggest, columns, rows, expected):
    assert periods(suggest(columns, rows)) == ([(*expected, True)] if expected else [])


def test_quiet_weekends_are_no_fault_and_a_change_is_measured_from_the_last_pass(suggest):
    rules = suggest("ago(n // 40) AS day", 2400, "isodow(day) < 6")
    assert periods(rules) == [("day", "day", True)]
    assert [rule["baseline"] for rule in rules if "change_type" in rule] == ["last_pass"]


def test_a_table_that_has_stopped_gets_a_disabled_rule(suggest):
    rules = suggest("DATE '2013-01-01' + (n // 40)::INT AS day", 1240)
    assert periods(rules) == [("day", "day", False)]
    assert "The rows end on 2013-01-31" in comments()
    assert not any("change_type" in rule for rule in rules)


def test_a_period_that_fails_now_is_disabled_with_the_bounds_that_check_gives(suggest):
    assert periods(suggest("ago(drawn(n, 1, 60)) AS day", 6000, "day < ago(1)")) == [("day", "day", False)]
    said, file = comments(), Path("checks/t.yml")
    file.write_text(file.read_text().replace("enabled: false", "enabled: true"))
    result = invoke("check", ".", "--format", "json").results["each day has the usual number of rows"]
    assert result["status"] == "fail"
    assert f"has 0 rows, and {result['lower']} to {result['upper']} are expected" in said


def test_birth_dates_get_no_freshness(suggest):
    assert "freshness" not in {rule["type"] for rule in suggest("ago(9000 + n) AS birth_date", 50)}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("n // 4 AS order_id, drawn(n, 1, 5000) AS product_id, n % 4 AS line", (["order_id", "line"], True)),
        ("n // 4 AS order_id, n % 4 AS quantity, n % 4 / 3 AS part, n % 4 - 2 AS shift", None),
        ("drawn(n, 1, 500000) AS visit_id, drawn(n, 2, 50) AS store_id, 'k' || n % 3 AS kind", None),
        ("ago(n // 1000) AS day, n // 20 AS batch, n % 20 AS slot", (["batch", "slot"], True)),
        ("'s' || greatest(n, 1) % 3 AS site, ago(n // 3) AS day", (["site", "day"], False)),
    ],
)
def test_a_key_of_several_columns_is_minimal_and_no_accident(suggest, columns, expected):
    rules = suggest(columns, 2000)
    keys = [(rule["field"], rule.get("enabled", True)) for rule in rules if rule.get("metric") == "duplicate_count"]
    assert keys == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            "ago(n) AS made_on, made_on + (n % 3)::INT AS sent_on, sent_on + (n % 2)::INT AS paid_on",
            ["sent_on >= made_on", "paid_on >= sent_on"],
        ),
        ('ago(n) AS "from", ago(n - n % 5) AS "current_date"', ['"current_date" >= "from"']),
        ("n % 50 AS min_size, n % 50 + 3 AS max_size", ["max_size >= min_size"]),
        ("ago(n) AS made_on, ago(CASE WHEN n = 299 THEN 300 ELSE n - 2 END) AS sent_on", []),
        ("ago(n) AS made_on, ago(n + 9000) AS born_on", []),
        ("ago(n) AS made_on, ago(CASE WHEN n = 0 THEN 5 ELSE n + 9000 END) AS born_on", []),
        ("ago(n) AS made_on, ago(n) AS copied_on", []),
        ("n % 50 + 1 AS minutes, minutes * 3 AS miles", []),
        ("n % 50 AS parent_id, n % 50 + n % 2 AS child_id", []),
    ],
)
def test_columns_in_order_hold_in_every_row_and_are_no_accident(suggest, columns, expected):
    assert [rule["expression"] for rule in suggest(columns, 300) if rule["type"] == "row"] == expected
