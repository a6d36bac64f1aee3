"""Bad input gets its place, its fault and the way out."""

import json

import pytest

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.spec import loader, text
from airflow_dq_provider.spec.entries import TextBudget
from airflow_dq_provider.spec.loader import load_entries
from airflow_dq_provider.spec.settings import Options
from tests.support.files import ORDERS_URN, volume

VOLUME = "type: volume, condition: {type: greater_than, value: 0}"
ROWS = "type: field, field: a, condition: "
SQL = "type: sql, condition: {type: equal_to, value: 0}, statement: "
FRESH = "type: freshness, last_modified_field: a, "


def on_metric(name, condition):
    return f"type: field, field: a, metric: {name}, condition: {{{condition}}}"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("tpye: volume", "Did you mean 'type'?"),
        ("type: volum", "Did you mean 'volume'?"),
        ("type: custom_sql", "Write 'sql'"),
        ("type: volume", "needs 'condition'"),
        ("type: volume, condition: 5", "must be a mapping"),
        ("type: volume, condition: {type: grater_than, value: 1}", "Did you mean 'greater_than'?"),
        ("type: volume, condition: {type: less_than, value: }", "needs 'value'"),
        ("type: volume, condition: {type: less_than, value: 1,000}", "'1,000'"),
        ("type: volume, condition: {type: equal_to, value: '1 000'}", "without a separator"),
        ("type: volume, condition: {type: less_than, value: .nan}", "must be a number"),
        ("type: volume, condition: {type: less_than, value: 1e99}", "38"),
        ("type: volume, condition: {type: less_than, value: 0}", "can never hold"),
        ("type: volume, condition: {type: between, min: 1.2, max: 1.8}", "can never hold"),
        ("type: volume, condition: {type: contains, value: a}", "contains cannot test one"),
        ("type: volume, condition: {type: is_null}", "never NULL"),
        (f"{VOLUME}, field: a", "does not apply to a volume"),
        (f"{VOLUME}, filter: a", "Write 'filters'"),
        (f"{VOLUME}, enabled: maybe", "true or false"),
        (f"{VOLUME}, name: !x y", "as a tag"),
        (f"{VOLUME}, platform: mysql", "Choose from"),
        (f"{VOLUME}, schedule: {{type: interval, interval: 7m}}", "The nearest are 6 minutes and 10 minutes"),
        (f"{VOLUME}, schedule: {{type: interval, interval: 1m}}", "The nearest is 5 minutes"),
        (f"{VOLUME}, schedule: {{type: interval, interval: 2 days}}", "1 day and 7 days"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '* * * * *'}}", "at most every 5 minutes"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '0,58 * * * *'}}", "at most every 5 minutes"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '@daily'}}", "five fields"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '0 25 * * *'}}", "out of range"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '0 0 30 2 *'}}", "never comes"),
        (f"{VOLUME}, schedule: {{type: cron, cron: '0 0 * * 7'}}", "0 to 6"),
        (f"{VOLUME}, filters: \"day = '{{{{ ds }}}}'\"", "partition"),
        (f"{VOLUME}, filters: 'a = 1; DROP TABLE t'", "goes on after ';'"),
        (f"{VOLUME}, filters: 'a = 1 UNION SELECT 1'", "filters"),
        (f"{VOLUME}, filters: 'a /* b'", "never closed"),
        (f"{VOLUME}, filters: 'WHERE a'", "Leave out the word WHERE"),
        (f"{VOLUME}, filters: 'a, b'", "one SQL condition"),
        (f"{VOLUME}, filters: 'count(*) > 1'", "one row at a time"),
        (f"{VOLUME}, filters: 'a = ‘x’'", "curly quotes"),
        (f"{VOLUME}, filters: 'a = :day'", "variable"),
        (f"{SQL}'SELECT 1; SELECT 2'", "goes on after"),
        (f"{SQL}'SELECT 1 ->> DELETE FROM t'", "goes on after"),
        (f"{SQL}'WITH a AS (SELECT 1) DELETE FROM t'", "read-only query"),
        (f"{SQL}'CALL p()'", "read-only query"),
        (f"{SQL}'SELECT SYSTEM$ABORT_SESSION(1)'", "must only read"),
        (f"{SQL}'SELECT s.NEXTVAL'", "must only read"),
        (f"{SQL}'SELECT 1 FROM t FOR UPDATE'", "must only read"),
        (f"{SQL}'SELECT COUNT(*) FROM'", "not valid Snowflake SQL"),
        (f"{ROWS}{{type: in, value: []}}", "empty list"),
        (f"{ROWS}{{type: in, value: 'a, b'}}", "must be a list"),
        (f"{ROWS}{{type: not_in, value: [a, null]}}", "NULL equals nothing"),
        (f"{ROWS}{{type: not_null}}", "Write 'is_not_null'"),
        (f"{ROWS}{{type: less_than, value: 01/02/2024}}", "YYYY-MM-DD"),
        (f"{ROWS}{{type: less_than, value: 2024-02-30}}", "YYYY-MM-DD"),
        (f"{ROWS}{{type: between, min: 2024-02-02, max: 2024-02-01}}", "above max"),
        (f"{ROWS}{{type: length_less_than, value: 0}}", "can never hold"),
        (f"{ROWS}{{type: matches_regex, value: 'a(?=b)'}}", "lookaround"),
        (f"{ROWS}{{type: matches_regex, value: 'a+?'}}", "lazy"),
        (f"{ROWS}{{type: matches_regex, value: '(a)\\1'}}", "backreferences"),
        (f"{ROWS}{{type: matches_regex, value: '\\p{{L}}'}}", "has no \\p"),
        (f"{ROWS}{{type: matches_regex, value: '[:alpha:]+'}}", "[[:alpha:]]"),
        (f"{ROWS}{{type: matches_regex, value: '[a-'}}", "malformed"),
        (f"{ROWS}{{type: matches_regex, value: 'a{{,3}}'}}", "Write {0,3}"),
        (f"{ROWS}{{type: matches_regex, value: 'a{{1001}}'}}", "at most 1,000"),
        (f'{ROWS}{{type: matches_regex, value: "\\bword"}}', "single quotes"),
        (f"{ROWS}{{type: is_null}}, failure_threshold: {{type: percentage, value: 101}}", "0 to 100"),
        (f"{ROWS}{{type: is_null}}, failure_threshold: {{value: 0.5}}", "type: percentage"),
        ("type: field, field: [a, b], condition: {type: is_null}", "for_each"),
        ("type: field, condition: {type: is_null}", "needs 'field'"),
        (on_metric("null_percentage", "type: less_than, value: 150"), "0 to 100"),
        (on_metric("null_percentage", "type: greater_than, value: 100"), "can never hold"),
        (on_metric("null_percentage", "type: less_than, value: 5%"), "Leave out the % sign"),
        (on_metric("mean", "type: equal_to, value: high"), "is not"),
        (f"{FRESH}lookback_interval: 1h 30m", "one number above zero and one unit"),
        (f"{FRESH}lookback_interval: 1h, cron: 0 8 * * *", "one window"),
        (f"{FRESH}lookback_interval: 1h, skip_dates: [2024-01-01]", "skip_dates needs 'cron'"),
        ("type: schema, condition: {type: contains, columns: [{name: a, type: strnig}]}", "Did you mean 'string'?"),
        ("type: dmf, function: f", "either 'condition' or 'expectation'"),
        ("type: dmf, function: f, expectation: VALUE * 2 < 1", "only compare VALUE with numbers"),
        ("type: dmf, function: f, expectation: VALUE < 1 AND VALUE > 9", "can never hold"),
        ("type: dmf, function: f, expectation: 1 < 2", "only compare VALUE with numbers"),
        ("type: dmf, function: accepted_values, fields: [a], expectation: VALUE = 0", "needs 'predicate'"),
    ],
)
def test_an_entry(files, dq, entry, words):
    files.text(f"version: 1\nassertions:\n  - {{entity: a.b.c, {entry}}}\n")
    ran = dq("validate", status=2)
    assert words in ran.said()
    assert {problem["line"] for problem in ran.json["problems"]} == {3}


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b"# nothing\n", 1, "is empty"),
        (b"```yaml\nversion: 1", 1, "Markdown"),
        ("version:\u00a01\nassertions: []".encode(), 2, "no-break space"),
        (b"assertions: []", 1, "needs 'version'"),
        (b"version: 2\nassertions: []", 1, "reads version 1"),
        (b"version: 1\nasertions: []", 2, "Did you mean 'assertions'?"),
        (b"version: 1", 1, "needs 'assertions'"),
        (b"- type: volume", 1, "must be a mapping"),
        (b"version: 1\nassertions:\n  type: volume", 3, "must be a list"),
        (b"version: 1\n# caf\xe9\nassertions: []", 2, "UTF-8"),
        (b"version: 1\n\x00", 2, "U+0000"),
        (b"version: 1\nassertions:\n  - name: 'open\n    type: x", 3, "Close the quote"),
        (b"version: 1\nassertions:\n  - name: a: b", 3, "quote a value"),
        (b"version: 1\nassertions:\n  - name: {{ ds }}", 3, "never templated"),
        (b"version: 1\nassertions: *nowhere", 2, "anchor"),
        (b"version: 1\nx-a: &a [*a]", 2, "anchor"),
        (b"version: 1\nassertions:\n  - {entity: orders, " + VOLUME.encode() + b"}", 3, "DATABASE.SCHEMA.TABLE"),
        (b"version: 1\nx-a: " + b"[" * 100_000, 2, "50 levels"),
        (b"x-0: &a0 [1]\n" + b"".join(b"x-%d: &a%d [*a%d]\n" % (n + 1, n + 1, n) for n in range(60)), 50, "50 levels"),
        (
            b"x-0: &a0 1\n" + b"".join(b"x-%d: &a%d [%s]\n" % (n + 1, n + 1, b"*a%d," % n * 10) for n in range(9)),
            8,
            "5 million",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file(files, dq, content, line, words):
    (files.folder / "checks.yml").write_bytes(content)
    (problem,) = dq("validate", status=2).json["problems"]
    assert (problem["line"], words in problem["message"]) == (line, True), problem


def test_every_problem_is_reported_at_once_as_file_line_column(files, dq):
    files.text("dmf_shema: a.b\n", "dq.yml")
    files.text("version: 1\n\tassertions: []\n", "a.yml")
    files.text(
        """
        version: 1
        defaults: {entity: a.b.c, timezone: Mars}
        assertions:
          - {type: volume, severity: fatal, condition: {type: between, min: x, max: y}}
          - {type: volume, filtres: a, condition: {type: less_than, value: 0}}
        """,
        "b.yml",
    )
    ran = dq("validate", output="text", status=2)
    places = [line.partition(": error: ")[0].removeprefix(f"{files.folder}/") for line in ran.err.splitlines()]
    assert places == [
        "a.yml:2:1",
        "b.yml:2:37",
        "b.yml:4:30",
        "b.yml:4:69",
        "b.yml:4:77",
        "b.yml:5:20",
        "b.yml:5:68",
        "dq.yml:1:1",
    ]
    assert ran.out == ""


@pytest.mark.parametrize("value", ["cafe\u0301", "New\u00a0York"])
def test_text_that_only_looks_like_the_data_draws_a_warning(files, dq, value):
    files.text(f"version: 1\nassertions: [{{entity: a.b.c, {ROWS}{{type: not_in, value: [{value}]}}}}]")
    assert "Retype it" in dq("validate", status=0).said("warning")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (f"{VOLUME}, filters: a != null", "IS NOT NULL"),
        (f"{VOLUME}, enabled: false", "nothing is checked"),
        ("type: dmf, function: min_period, fields: [a], expectation: VALUE >= 0", "stores MIN_PERIOD as 0"),
        (f"{ROWS}{{type: matches_regex, value: '[\\w-.]+'}}, meta: {{entity_kind: fact}}", ""),
    ],
)
def test_what_is_allowed_but_unlikely_to_be_meant_draws_a_warning(files, dq, entry, words):
    files.text(f"version: 1\nassertions:\n  - {{entity: a.b.c, {entry}}}\n")
    said = dq("validate", status=0).said("warning")
    assert words in said if words else said == ""


@pytest.mark.parametrize(("style", "status"), [(">", 2), ("", 2), ("|", 0)])
def test_a_sql_comment_may_not_swallow_the_lines_that_yaml_joins_to_it(files, dq, style, status):
    filters = f"    filters: {style}\n      a > 0 -- positive\n      AND b > 0\n"
    files.text(f"version: 1\ndefaults: {{entity: a.b.c, {VOLUME}}}\nassertions:\n  - name: x\n{filters}")
    assert ("start the value with '|'" in dq("validate", status=status).said()) == bool(status)


def test_a_misspelt_rename_does_not_send_a_trial_to_production(files, dq):
    files.settings(environments={"dev": {"rename": {"shpo": "shop_dev"}}})
    files.write(volume())
    assert "Did you mean 'shop'?" in dq("validate", "--env", "dev", status=2).said()


def test_a_stated_id_is_kept_apart_where_an_environment_moves_its_table(files, dq):
    files.settings(environments={"dev": {"rename": {"shop": "shop_dev"}}})
    files.write(volume(id="moved"), volume(id="stays", entity="other.core.orders"))
    assert [one["id"] for one in dq("validate", "--env", "dev").json["assertions"]] == ["moved_dev", "stays"]


def test_defaults_give_way_to_an_entrys_own_answer(files, dq):
    defaults = {"for_each": {"entity": ["a.b.c", "a.b.d"]}, "platform": "postgres", "metric": "null_count"}
    files.settings(defaults=defaults)
    files.write(volume(entity=ORDERS_URN))
    assert [one["entity"] for one in dq("validate", status=0).json["assertions"]] == [ORDERS_URN]


def test_the_limits_on_size_are_named(files, dq, monkeypatch):
    fields = ", ".join(f"c{number}" for number in range(300))
    files.text(
        "version: 1\ndefaults: {entity: a.b.c, type: field, condition: {type: is_null}}\n"
        f"assertions: [{{for_each: {{field: [{fields}]}}}}]"
    )
    monkeypatch.setattr(loader, "MAX_ASSERTIONS", 299)
    assert "limit of 50,000 assertions" in dq("validate", status=2).said()
    with (files.folder / "checks.yml").open("ab") as file:
        file.truncate(text.MAX_FILE_BYTES + 1)
    assert "50 MB" in dq("validate", status=2).said()


@pytest.mark.parametrize(
    "repeat",
    [
        pytest.param(lambda count: f"assertions: [{{tags: [{', '.join(['*long'] * count)}]}}]", id="aliases"),
        pytest.param(lambda count: f"assertions: [{', '.join(f'{{name: n{n}}}' for n in range(count))}]", id="default"),
        pytest.param(
            lambda count: f"assertions: [{{for_each: {{entity: [{', '.join(f'a.b.t{n}' for n in range(count))}]}}}}]",
            id="for_each",
        ),
    ],
)
def test_a_long_text_cannot_be_repeated_until_memory_runs_out(files, dq, repeat):
    start = f"version: 1\nx-long: &long {'a' * 1_000_000}\ndefaults: {{entity: a.b.c, {VOLUME}, description: *long}}\n"
    files.text(start + repeat(5000))
    (problem,) = dq("validate", status=2).json["problems"]
    assert (problem["line"], "the limit of 200 MB of text" in problem["message"]) == (4, True)
    files.text(start + repeat(5))
    dq("validate", status=0)


def test_what_for_each_lists_counts_once_for_each_assertion_that_gets_it(files, dq):
    loops = {"field": ["a" * 1_000_000], "entity": [f"a.b.t{n}" for n in range(5000)]}
    entry = {"type": "field", "condition": {"type": "is_not_null"}, "for_each": loops}
    files.text(json.dumps({"version": 1, "assertions": [entry]}))
    assert "the limit of 200 MB of text" in dq("validate", status=2).said()
    with pytest.raises(InvalidInputError, match="the limit of 200 MB of text"):
        load_entries([entry], Options())


@pytest.mark.parametrize("sql", ["select 1", "not a query"])
def test_a_sql_file_counts_once_for_each_publication_that_names_it(files, dq, monkeypatch, sql):
    monkeypatch.setattr("airflow_dq_provider.spec.loader.TextBudget", lambda: TextBudget(10_500))
    files.text(sql.ljust(1000), "shared.sql")
    files.text(
        "version: 1\npublications:\n" + "".join(f"- {{target: a.b.t{n}, sql_file: shared.sql}}\n" for n in range(20))
    )
    problems = dq("validate", status=2).json["problems"]
    assert [problem["line"] for problem in problems if "the limit of 200 MB" in problem["message"]] == [13]


def test_a_wrong_or_empty_path_is_an_error(files, dq):
    assert "holds no *.yml" in dq("validate", status=2).said()
    assert f"Did you mean '{files.folder}'" in dq("validate", path=f"{files.folder}z", status=2).said()
    files.text("{}", "inner/dq.yml")
    assert "another project" in dq("validate", status=2).said()
