"""SodaCL files and Soda 4 contracts. test_soda_drawn.py compares the metrics with the real Soda."""

import textwrap
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
import yaml

from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.spec.importers.base import Context
from airflow_dq_provider.spec.importers.soda import table_checks
from airflow_dq_provider.spec.importers.soda.formats import FORMATS
from airflow_dq_provider.spec.nodes import node_of
from airflow_dq_provider.sql.regex import regex_error
from tests.support.command import Command
from tests.support.files import ROOT
from tests.support.soda import checked, outcomes

CASES = ROOT / "tests" / "cases" / "soda"
NOON = ("--now", "2024-03-10T12:00:00Z")


class Shop:
    """The tables of the cases in DuckDB, and a folder of Soda's files."""

    def __init__(self, folder):
        self.database, self.folder = folder / "shop.duckdb", folder / "soda"
        self.where = ("--conn", f"duckdb:///{self.database}")
        self.history = ("--history-conn", f"sqlite:///{folder / 'history.db'}")
        self.folder.mkdir()
        self.execute((CASES / "tables.sql").read_text())

    def execute(self, sql):
        with duckdb.connect(self.database) as database:
            database.execute(sql)

    def write(self, text, name="checks.yml"):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return self.folder / name

    def run(self, *flags, command="check", status=None):
        where = self.where if command == "check" else ()
        return Command(self.folder)(command, "--from", "soda", "--platform", "duckdb", *where, *flags, status=status)

    def outcomes(self, text, *flags, variables=()):
        """Directly and after convert."""
        reading = ("--platform", "duckdb", *(part for variable in variables for part in ("--var", variable)))
        return outcomes(checked(self.write(text), *flags, reading=reading, where=self.where))

    def ids(self, text, *flags):
        self.write(text)
        return [result["id"] for result in self.run(*flags).json["results"]]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_a_contract_gets_the_outcomes_and_values_of_soda_4(shop):
    found = shop.outcomes((CASES / "contract.yml").read_text())
    assert len(found) == 33
    assert found == {name: (name.split()[0], float(name.split()[1])) for name in found}


def test_a_check_is_named_by_its_text_and_a_percentage_is_not_rounded(shop):
    shop.execute("CREATE TABLE wide AS SELECT NULLIF(i, 0) AS i FROM range(100000) AS t(i)")
    assert shop.outcomes("checks for wide: [missing_percent(i) = 0]") == {"missing_percent(i) = 0": ("fail", 0.001)}


def test_each_rule_keeps_sodas_meaning(shop):
    assert shop.outcomes("""
        filter orders [early]:
          where: id < 5 OR id = 7 -- a comment
        configurations for orders:
          missing values for status: [NA]
        checks for orders [early]:
          - row_count between (3 and 5]:
              filter: quantity = 1 OR quantity = 9
          - missing_count(status) < 3:
              missing values: [xbx]
          - invalid_percent(status) < 20%:
              valid regex: a
          - duplicate_percent(quantity) = 40
          - percentile(quantity, 0.9) = 9
          - sum(quantity::double/2):
              warn: when > 7
              fail: when not between 0 and 8
          - values in (country, status) must exist in orders (country, status)
          - values in country must not exist in countries code
        checks:
          - latest = 9:
              latest query: SELECT 0, id, NULL FROM orders ORDER BY id DESC;
        """) == {
        "row_count between (3 and 5]": ("fail", 3),
        "missing_count(status) < 3": ("fail", 3),
        "invalid_percent(status) < 20%": ("fail", 20),
        "duplicate_percent(quantity) = 40": ("pass", 40),
        "percentile(quantity, 0.9) = 9": ("pass", 9),
        "sum(quantity::double/2)": ("warn", 7.5),
        "values in (country, status) must exist in orders (country, status)": ("fail", 1),
        "values in country must not exist in countries code": ("fail", 3),
        "latest = 9": ("pass", 9),
    }


def test_the_groups_of_a_query_are_judged(shop):
    assert shop.outcomes("""
        checks for orders:
          - group by:
              query: SELECT country, COUNT(*) AS n FROM orders GROUP BY country
              fields: [country]
              checks:
                - n: {name: few, warn: when > 1, fail: when > 2}
        """) == {"few": ("fail", 1), "few (warn)": ("warn", 3)}


def test_a_query_may_be_in_a_file_beside_the_checks(shop):
    shop.write("SELECT MAX(id) - ${LESS} FROM orders", "top.sql")
    text = "checks for orders: [{top = 7: {top sql_file: top.sql}}]"
    assert shop.outcomes(text, variables=["LESS=2"]) == {"top = 7": ("pass", 7)}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("row_count == 0", "cannot read the threshold '== 0'"),
        ("row_count", "no threshold"),
        ("row_count > 1d", "Write a number"),
        ("mising_count(id) = 0", "Did you mean 'missing_count'?"),
        ("missing_count = 0", "needs a column"),
        ("missing_count(order id) = 0", "double quotes"),
        ("percentile(id, 90) > 1", "a fraction from 0 to 1"),
        ("max(id) between 9 and 1", "Swap them"),
        ("freshness(day) < 3", "Write an age"),
        ("freshness(day) > 3d", "only a greatest age"),
        ("freshness(day, THEN) < 3d", "--var THEN="),
        ("change avg last 7 for row_count < 5", "not from 'avg last 7'"),
        ("values in (id, day) must exist in countries (code)", "as many on each side"),
        ("row_count same as countries [nordic]", "no 'filter countries [nordic]'"),
        ("row_count > ${UNKNOWN}", "--var NAME=VALUE"),
        ("{row_count: {fail: '> 5'}}", "starts with 'when'"),
        ("{invalid_count(id) = 0: {valid value: [1]}}", "Did you mean 'valid values'?"),
        ("{invalid_count(id) = 0: {valid values: [1, a]}}", "only texts or only numbers"),
        ("{invalid_count(id) = 0: {valid values: 1}}", "is a list"),
        ("{invalid_count(id) = 0: {valid format: e-mail}}", "Did you mean 'email'?"),
        ("{invalid_count(id) = 0: , valid min: 1}", "Indent it further"),
        ("{m > 0: {m expression: sum(id), filter: id > 1}}", "no filter beside an expression"),
        ("{m > 0: {m query: DELETE FROM orders}}", "read-only query"),
        ("{failed rows: {fail condition: id > 1) OR (id < 1}}", "the SQL"),
        ("{failed rows: {name: x}}", "needs 'fail condition' or 'fail query'"),
        ("{schema: {fail: {when required columns missing: [id]}}}", "Did you mean 'when required column missing'?"),
        ("{schema: {fail: {when forbidden column present: [ssn|tax]}}}", "for a regex"),
        ("[row_count > 0]", "expects a check"),
    ],
)
def test_a_line_that_cannot_be_read_is_reported_at_its_place_and_the_next_is_read(shop, line, reason):
    shop.write(f"checks for orders:\n  - row_count > 0\n  - {line}\n  - max(id) = 9\n")
    ran = shop.run(command="convert", status=2)
    (report,) = ran.json["unsupported"]
    assert (report["line"], ran.json["count"]) == (3, 2)
    assert reason in report["reason"]


def test_a_section_that_cannot_be_read_leaves_the_others_and_connections_are_passed_over(shop):
    shop.write("data_source shop: {type: duckdb}\nsoda_cloud: {host: localhost}", "configuration.yml")
    shop.write("{type: duckdb, name: shop, connection: {database: shop.duckdb}}", "source.yml")
    shop.write("""
        check for orders: [row_count > 0]
        checks for orders [undeclared]: [row_count > 0]
        checks for countries: {row_count > 0: }
        checks for orders: [row_count = 9]
        """)
    ran = shop.run("--skip-unsupported", status=0)
    assert [report["line"] for report in ran.json["unsupported"]] == [1, 2, 3]
    assert outcomes(ran) == {"row_count = 9": ("pass", 9)}


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("missing", "needs a colon"),
        ("mising:", "Did you mean 'missing'?"),
        ("invalid:", "no rule"),
        ("aggregate: {function: sum}", "exactly one bound"),
        ("missing: {threshold: {must_be_less_than: 5, must_be_greater_than: 1}}", "exactly one bound"),
        ("missing: {threshold: {must_be_between: {greater_than: 1}}}", "'less_than' is missing"),
        ("failed_rows: {expression: id = 0, query: SELECT 1}", "both an expression and a query"),
        ("invalid: {valid_reference_data: {dataset: a/b/c/d/e, column: id}}", "SOURCE/DATABASE/SCHEMA/TABLE"),
        ("missing: {filter: 'id > ${var.UNKNOWN}'}", "--var UNKNOWN="),
    ],
)
def test_a_check_of_a_contract_that_cannot_be_read_is_reported(shop, check, reason):
    shop.write(f"dataset: shop/main/orders\ncolumns:\n- name: id\n  checks:\n  - {check}\n  - duplicate:\n")
    ran = shop.run("--skip-unsupported", status=0)
    (report,) = ran.json["unsupported"]
    assert (report["line"], outcomes(ran)) == (5, {"duplicate(id)": ("pass", 0)})
    assert reason in report["reason"]


def test_a_misspelt_key_of_a_contract_or_a_column_draws_a_warning(shop):
    shop.write("{dataset: s/main/orders, filtre: id > 1, columns: [{name: id, check: []}], checks: [{row_count: }]}")
    assert shop.run(status=0).said("warning").splitlines() == [
        "Soda ignores 'filtre' here. Did you mean 'filter'?",
        "Soda ignores 'check' here. Did you mean 'checks'?",
    ]


def test_what_soda_ignores_is_ignored_with_a_warning(shop):
    shop.write("""
        checks for orders:
          - missing_count(quantity) < 4%
          - row_count > 0: {fail: when > 1}
          - invalid_count(id) = 0
          - missing_count(id, day) = 0
        """)
    ran = shop.run(status=0)
    assert [problem["line"] for problem in ran.json["problems"]] == [2, 3, 4, 5]


def test_ids_outlast_edits_of_thresholds_and_variables(shop):
    before = """
        filter orders [some]: {where: "id > ${FROM}"}
        checks for orders [some]:
          - row_count > 0
          - row_count < 10
          - missing_percent(status) = 0: {missing values: [NA]}
          - invalid_count(quantity) = 0: {valid max: 5, valid values: [1, 2]}
          - failed rows: {fail condition: "id = ${FROM}"}
          - freshness(day) < 1d
        checks for orders:
          - row_count > 0
        """
    after = before.replace("> 0", "between 1 and 5").replace("= 0: {", ": {warn: when > 2, fail: when > 7, ")
    after = after.replace("max: 5", "max: 6").replace("1d", "2h")
    ids = shop.ids(before, "--var", "FROM=1")
    assert len(set(ids)) == 7
    assert shop.ids(after, "--var", "FROM=2") == ids


def test_a_stated_identity_outlasts_a_new_name(shop):
    text = "checks for orders: [{row_count > 0: {identity: rows, name: NAME}}]"
    assert shop.ids(text) == shop.ids(text.replace("NAME", "another"))


def test_the_environment_wins_over_a_flag_and_that_over_the_file(shop, monkeypatch):
    monkeypatch.setenv("C", "300")
    text = """
        variables: {A: "1", B: "2", C: "3", TABLE: "ord${ 'ERS' | lower }"}
        checks for ${TABLE}:
          - total > ${A}:
              name: total of ${TABLE}
              total expression: MIN(${A} + ${B} + ${C})
        """
    assert shop.outcomes(text, variables=["B=20", "C=30"]) == {"total of orders": ("pass", 321)}


def test_now_is_the_clock_unless_it_is_given(shop):
    text = """
        checks for orders:
          - row_count > 0: {filter: "day > TIMESTAMP '${NOW}' - INTERVAL 2 DAY"}
          - freshness(day) < 13h
        """
    given = shop.outcomes(text, variables=["NOW=2024-03-10T12:00:00"])
    assert given == {"row_count > 0": ("pass", 1), "freshness(day) < 13h": ("pass", 12 * 3600 + 1)}
    assert [outcome for outcome, _ in shop.outcomes(text, "--now", "2025-01-01").values()] == ["fail", "fail"]
    assert "CAST(CURRENT_TIMESTAMP AS TIMESTAMP)" in shop.run(command="convert").json["yaml"]


def test_a_date_is_the_end_of_its_day_in_sodacl_and_the_start_in_a_contract(shop):
    sodacl = "checks for orders: [{freshness(day): {warn: when > 11h, fail: when > 12h30m}}]"
    assert shop.outcomes(sodacl, *NOON)["freshness(day)"][0] == "warn"
    contract = "{dataset: shop/main/orders, checks: [{freshness: {column: day, threshold: {BOUND: 1.5, unit: day}}}]}"
    for bound, outcome in {"must_be_less_than": "fail", "must_be_less_than_or_equal": "pass"}.items():
        assert shop.outcomes(contract.replace("BOUND", bound), *NOON) == {"freshness": (outcome, 36 * 3600)}


def test_freshness_that_only_warns_of_age_still_fails_without_a_value(shop):
    text = """
        checks for orders:
          - freshness(day): {name: old, warn: when > 1h}
          - freshness(day): {name: empty, warn: when > 1h, filter: id < 0}
        """
    found = shop.outcomes(text, *NOON)
    assert {name: outcome for name, (outcome, _) in found.items()} == {"old": "warn", "empty": "fail"}


def test_a_forbidden_column_is_a_regex_at_the_start_of_a_name(shop):
    names = {"stat": "fail", "st.*": "fail", ".*tus": "fail", "^status$": "fail", "stat$": "pass", "tus": "pass"}
    checks = [{"schema": {"name": name, "fail": {"when forbidden column present": [name]}}} for name in names]
    found = shop.outcomes(yaml.safe_dump({"checks for orders": checks}))
    assert {name: outcome for name, (outcome, _) in found.items()} == names


def test_a_query_gives_its_first_row_whatever_its_limit(shop):
    text = "checks for orders: [{top = 9: {top query: SELECT id FROM orders ORDER BY id DESC LIMIT 3}}]"
    assert shop.outcomes(text) == {"top = 9": ("pass", 9)}


@pytest.mark.parametrize(
    ("size", "outcome"),
    [
        ("numeric_scale: 2", "pass"),
        ("numeric_precision: 9", "pass"),
        ("numeric_precision: 9, numeric_scale: 3", "fail"),
    ],
)
def test_half_a_size_is_not_taken_for_the_whole(shop, size, outcome):
    shop.execute("CREATE TABLE prices (net DECIMAL(9, 2))")
    text = f"{{dataset: s/main/prices, columns: [{{name: net, data_type: decimal, {size}}}], checks: [{{schema: }}]}}"
    assert shop.outcomes(text)["schema"][0] == outcome


def test_the_table_of_a_pattern_can_be_read_from_but_is_no_text(shop):
    shop.write("""
        for each dataset D:
          datasets: [orde%]
          checks:
            - failed rows: {name: "rows of ${D}", fail query: 'SELECT ${D}.id FROM "${D}"'}
            - failed rows: {fail query: "SELECT 1 FROM countries WHERE code = 'of ${D} too'"}
            - failed rows: {fail query: "SELECT 1 FROM main.${D}"}
            - failed rows: {fail query: "SELECT 1 FROM ${D}_old"}
        """)
    ran = shop.run("--skip-unsupported")
    assert outcomes(ran) == {"rows of orde*": ("fail", 9)}
    assert [report["line"] for report in ran.json["unsupported"]] == [5, 6, 7]


def test_for_each_dataset_checks_the_tables_that_match_and_are_not_excluded(shop):
    shop.execute("CREATE TABLE orders_old (id INT); CREATE TABLE orders_tmp1 (id INT); CREATE TABLE orders_eu (id INT)")
    shop.write("""
        configurations for orders:
          missing values for id: [1, 2]
        for each dataset E:
          datasets: [orders%, '%eu', exclude %_old, exclude %1]
          checks: [missing_count(id) = 0]
        for each dataset D:
          datasets: [orders%, include countries, orders_old, exclude orders_old, exclude %tmp%]
          checks:
            - row_count > 0
            - failed rows: {fail query: "SELECT * FROM ${D}"}
        checks for orders: [row_count > 0]
        """)
    found = sorted((one["table"].rpartition(".")[2].lower(), one["value"]) for one in shop.run().json["results"])
    assert found == [("countries", 3)] * 2 + [("orders", 2)] + [("orders", 9)] * 3 + [("orders_eu", 0)] * 3


def test_changes_and_anomalies_are_judged_from_our_own_history(shop):
    shop.write("""
        checks for orders:
          - change for row_count between -1 and +1
          - change percent for invalid_count(quantity) < 50%: {valid max: 5}
          - anomaly detection for missing_percent(status): {missing values: [NA], warn_only: true}
          - anomaly score for row_count < default
          - schema: {warn: {when schema changes: any}, fail: {when schema changes: [column delete]}}
        """)
    start = datetime(2024, 1, 1, tzinfo=UTC)

    def on_day(day):
        ran = shop.run(*shop.history, "--now", (start + timedelta(days=day)).isoformat())
        return [outcome for outcome, _ in outcomes(ran).values()]

    assert on_day(0) == ["learning"] * 5
    assert [on_day(day) for day in range(1, 16)][-1] == ["pass"] * 5
    shop.execute("INSERT INTO orders (id, quantity) SELECT i, 99 FROM range(500) AS t(i); ALTER TABLE orders ADD x INT")
    assert on_day(16) == ["fail", "fail", "warn", "fail", "warn"]
    shop.execute("ALTER TABLE orders DROP x")
    assert [on_day(17)[-1], on_day(18)[-1]] == ["fail", "pass"]


def test_checks_on_snowflake_become_dmfs_and_a_regex_there_must_match_the_whole_text(account, files, dq):
    account.execute(
        "CREATE DATABASE shop; CREATE SCHEMA shop.core; CREATE TABLE shop.core.notes (body VARCHAR);"
        r"INSERT INTO shop.core.notes VALUES ('7'), ('a7'), ('it''s \\'), (NULL)"
    )
    rules = {"valid regex": r"\d", "missing values": ["it's \\"]}
    checks = [{"invalid_percent(body) < 25": rules}, {"invalid_count(body) = 0": {"valid format": "email"}}]
    files.settings(
        include=[{"from": "soda", "path": "soda.yml", "default_schema": "shop.core"}],
        defaults={"schedule": {"type": "interval", "interval": "1 hour"}},
    )
    files.text(yaml.safe_dump({"checks for notes": checks}), "soda.yml")
    dq.apply()
    account.measure()
    expected = {"invalid_percent(body) < 25": ("fail", 25), "invalid_count(body) = 0": ("fail", 3)}
    assert outcomes(dq("results")) == outcomes(dq("check")) == expected


def test_every_format_is_a_regex_that_all_platforms_take():
    assert {name: error for name, pattern in FORMATS.items() if (error := regex_error(pattern))} == {}


@pytest.mark.parametrize(
    "embedded",
    [
        "missing_count(id) = 0",
        {"missing_count(id)": {"fail": "when != 0"}},
        {"checks for elsewhere": ["missing_count(id) = 0"]},
        [{"missing": None}],
    ],
)
def test_the_checks_of_one_table_can_be_read_from_another_format(embedded):
    (check,) = table_checks(node_of(embedded, Location("contract.yml")), "a.b.c", Context("postgres"), "id")
    assert [check.keys[key] for key in ("entity", "field", "metric")] == ["a.b.c", "id", "null_count"]
    assert check.keys["condition"] == {"type": "equal_to", "value": 0}
