"""Row expressions, failing rows, comparisons, groups, windows, paths and warnings, as files give them."""

import pytest
import yaml
from jsonschema import Draft7Validator

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.spec.json_schema import assertions_schema
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.placement import place
from airflow_dq_provider.spec.settings import Options

VOLUME = "type: volume, condition: {type: greater_than, value: 10}"
ROW = "type: row, expression: a < b"
FILLED = "use: not_null, field: a"
MEAN = "type: field, field: a, metric: mean, condition: {type: less_than, value: 9}"
LATEST = "type: field, field: a, metric: max, condition: {type: greater_than, value: 2025-07-01}"
SQL = "type: sql, statement: SELECT 1 FROM dq_table, condition: {type: equal_to, value: 0}"
FAILING = "type: sql, failing_rows: SELECT * FROM dq_table"
FRESH = "type: freshness, lookback_interval: 1h"
COUNTS = "type: comparison, metric: row_count"
KEYED = "type: comparison, key: [id]"
DRIFT = "type: comparison, metric: distribution, field: a"
WINDOW = "window: {field: at, last: 7 days}"
PER = "per: {field: at, period: day}"
LEARNED = "type: volume, condition: {type: learned}"
SCHEMA = Draft7Validator(assertions_schema())


@pytest.fixture
def load(files):
    def loaded(*entries, defaults="", env=None):
        lines = "".join(f"  - {{{entry}}}\n" for entry in entries)
        files.text(f"version: 1\ndefaults: {{entity: shop.core.orders, {defaults}}}\nassertions:\n{lines}")
        return load_project(files.folder, Options(env=env))

    return loaded


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("type: unique, field: a", "Write 'use: unique'"),
        ("type: not_null, field: a", "Write 'use: not_null'"),
        ("type: isComplete", "Write 'use: not_null'"),
        ("type: relationships", "type: references"),
        (MEAN.replace("mean", "p95"), "'metric: percentile' with 'percentile: 95'"),
        (MEAN.replace("mean", "avg"), "Write 'mean'"),
        ("type: volume, condition: {type: '>=', value: 1}", "Write 'greater_than_or_equal_to'"),
        (f"{VOLUME}, where: a > 1", "Write 'filters'"),
        ("use: not_null, column: a", "Write 'field'"),
        (f"{ROW}, skip_dates: [2025-01-01]", "does not apply to a row assertion. Only freshness assertions"),
        ("type: row, expression: SUM(a) > 0", "expression must be about one row"),
        (f"{ROW}, condition: {{type: is_true}}", "The expression is the condition"),
        (MEAN.replace("mean", "percentile"), "needs 'percentile'"),
        (MEAN.replace("mean", "percentile, percentile: 101"), "from 0 to 100"),
        (MEAN.replace("mean", "missing_period_count"), "needs 'period'"),
        (f"{MEAN}, period: day", "only missing_period_count takes it"),
        (MEAN.replace("9", "2025-01-01"), "mean is a number"),
        (f"{LATEST}, change_type: absolute", "max is a number"),
        ("type: field, field: a, condition: {type: between, min: '17:00', max: '09:00:30'}", "Swap them"),
        ("type: field, field: a, condition: {type: less_than, value: '25:00'}", "not a time of day"),
        ("type: field, field: [a, b], condition: {type: references, entity: a.b.c, field: a}", "paired in order"),
        (f"{VOLUME}, warn: {{condition: {{type: greater_than, value: 5}}}}", "warn has no effect"),
        (f"{VOLUME}, warn: {{condition: {{type: greater_than_or_equal_to, value: 11}}}}", "warn has no effect"),
        (f"{VOLUME}, warn: {{condition: {{type: less_than, value: 5}}}}", "can never pass"),
        (f"{VOLUME}, warn: {{failure_threshold: {{value: 1}}}}", "warn holds a 'condition'"),
        (f"{VOLUME}, warn: {{condition: {{type: learned}}}}", "only if the main condition is learned"),
        (f"{LEARNED}, warn: {{condition: {{type: learned, sensitivity: low}}}}", "the higher one"),
        (f"{LATEST}, warn: {{condition: {{type: greater_than, value: 2025-06-01}}}}", "warn has no effect"),
        (f"{ROW}, warn: {{failure_threshold: {{value: 0}}}}", "one failing row already fails"),
        (f"{ROW}, failure_threshold: {{value: 5}}, warn: {{failure_threshold: {{value: 5}}}}", "the lower one"),
        (
            f"{ROW}, failure_threshold: {{type: percentage, value: 5}}, "
            "warn: {failure_threshold: {type: count, value: 1}}",
            "'type: percentage' too",
        ),
        (f"{ROW}, failure_threshold: {{value: 1, condition: {{type: less_than, value: 1}}}}", "Keep one of them"),
        (f"{ROW}, failure_threshold: {{condition: {{type: less_than, value: 0}}}}", "can never hold"),
        (f"{ROW}, failure_threshold: {{condition: {{type: learned}}}}", "cannot be learned"),
        (f"{ROW}, warn: {{failure_threshold: {{condition: {{type: less_than, value: 5}}}}}}", "warn has no effect"),
        (f"{ROW}, failure_threshold: {{type: distinct_count}}", "the values of one field"),
        (f"{ROW}, failure_threshold: {{type: percentage}}, limit: 5", "limit caps a count"),
        (f"{FRESH}, warn: {{lookback_interval: 2h}}", "shorter than the main one"),
        ("type: freshness, cron: 0 8 * * *, warn: {lookback_interval: 2h}", "a fixed lookback_interval"),
        (f"{FRESH}, last_modified_field: a, last_modified_expression: b", "Keep one of them"),
        (f"{FRESH}, last_modified_query: SELECT a FROM b, filters: c", "does not apply to last_modified_query"),
        (f"{FRESH}, last_modified_expression: a, timezone: Europe/Oslo", "without a zone as UTC"),
        ("type: schema, condition: {type: exact_match, forbidden: [a]}", "needs 'columns'"),
        ("type: schema, condition: {type: contains, columns: [{name: a, position: 0}]}", "from 1"),
        ("type: field, field: a, condition: {type: multiple_of, value: 0}", "above 0"),
        (f"{ROW}, limit: 0", "from 1 up"),
        (f"{MEAN}, limit: 5", "only duplicate_count and surplus_row_count"),
        ("type: field, field: a, condition: {type: between, min: 1, max: 1, exclude: min}", "leaves nothing"),
        ("type: aggregate, expression: a + 1, condition: {type: is_true}", "one SQL aggregate"),
        ("type: aggregate, expression: SUM(a) OVER (), condition: {type: is_true}", "one for each"),
        ("type: aggregate, expression: HASH_AGG(*), condition: {type: is_true}", "Name the columns"),
        (f"{VOLUME}, baseline: last_pass", "Add 'change_type'"),
        (f"{VOLUME}, calendar: US", "calendar needs"),
        (f"{LEARNED}, calendar: Atlantis", "not a holiday calendar"),
        (f"{VOLUME}, min_group_rows: 3", "needs 'group_by'"),
        (f"{VOLUME}, group_by: [a, A]", "twice"),
        (f"{VOLUME}, group_by: [a, b], expected_groups: [x, y]", "one value for each column"),
        (f"{FRESH}, group_by: [a]", "needs a source that reads a column"),
        (f"{FRESH}, last_modified_field: a, read_as: number", "must be a time"),
        (f"{VOLUME}, {WINDOW}, {PER}", "Keep one"),
        (f"{VOLUME}, window: {{field: at, last: 7}}", "has no unit"),
        (f"{SQL}, {PER}, change_type: absolute", "each earlier period"),
        (f"{SQL.replace('dq_table', 'orders')}, {WINDOW}", "never reads"),
        (f"{FAILING.replace('dq_table', 'orders')}, filters: a > 1", "never reads"),
        (f"{FAILING}, failure_threshold: {{type: percentage, value: 1}}", "no total"),
        (f"{FAILING}, statement: SELECT 1", "Keep one"),
        (f"{FILLED}, path: 'ship:town'", "cannot be read from ':town'"),
        (f"{FILLED}, path: $.town", "Leave out the '$'"),
        (f"{FILLED}, path: items.0", "Write [0]"),
        (f"{FILLED}, path: 'items[*]'", "positions from 0"),
        ("use: unique, field: [a, b], read_as: text", "one field"),
        ("type: comparison, against: {}", "needs 'metric'"),
        (COUNTS, "needs 'against'"),
        ("type: comparison, metric: sum, against: {}", "needs 'field'"),
        (f"{COUNTS}, against: {{field: a}}", "the assertion itself has none"),
        (f"{COUNTS}, {PER}, against: {{{WINDOW}}}", "takes no window"),
        (f"{COUNTS}, against: {{entity: 'a.b.*'}}", "must be one table"),
        (f"{KEYED}, against: {{key: [a, b]}}", "paired in order"),
        (f"{KEYED}, against: {{}}, group_by: [a]", "already show each key"),
        (f"{KEYED}, against: {{platform: postgres}}", "snowflake and postgres"),
        (f"{DRIFT}, against: {{conn: other}}", "two connections"),
        (f"{DRIFT}, against: {{}}, condition: {{type: less_than, value: 10}}", "from 0 to 1"),
        (f"{DRIFT}, against: {{}}, {PER}, condition: {{type: learned}}", "each earlier period"),
        (f"{VOLUME}, entity: 'a.*.c'", "only the last part"),
        (f"{VOLUME}, entity: 'a.b.*', id: x", "the same id"),
    ],
)
def test_what_makes_no_sense_is_refused_at_its_place(load, entry, words):
    with pytest.raises(InvalidInputError) as raised:
        load(entry)
    problems = [problem for problem in raised.value.problems if words in problem.message]
    assert [problem.location.line for problem in problems] == [4], str(raised.value)


DISTINCT = {
    VOLUME: "orders row_count",
    f"{VOLUME}, group_by: [a, b], expected_groups: [[x, null]], min_group_rows: 3": "orders row_count by a, b",
    f"{VOLUME}, group_by: a, {WINDOW}": "orders row_count by a, last 7 days",
    f"{VOLUME}, window: {{field: at, last: 1d, offset: 1w, read_as: date}}": "orders row_count, 1 day up to 7 days ago",
    f"{VOLUME}, {PER}": "orders row_count per day",
    ROW: "orders rows failing [a < b]",
    ROW.replace("<", ">"): "orders rows failing [a > b]",
    MEAN: "orders mean of a",
    f"{MEAN}, read_as: number": "orders mean of a",
    f"{MEAN}, path: 'x[0].y'": "orders mean of a.x[0].y",
    MEAN.replace("mean", "percentile, percentile: 95"): "orders percentile 95 of a",
    MEAN.replace("mean", "percentile, percentile: 99.5"): "orders percentile 99.5 of a",
    MEAN.replace("mean", "missing_period_count, period: day"): "orders missing days of a",
    MEAN.replace("mean", "missing_period_count, period: week"): "orders missing weeks of a",
    SQL: "orders query result",
    FAILING: "orders rows of [SELECT * FROM dq_table]",
    f"{COUNTS}, against: {{entity: shop.core.old}}": "orders row_count against old",
    f"{COUNTS}, against: {{entity: shop.core.old}}, difference: percentage": "orders row_count in percent against old",
    f"{COUNTS}, against: {{platform: postgres}}": "orders row_count against orders on postgres",
    f"{COUNTS}, against: {{filters: a = 1}}": "orders row_count against orders where a = 1",
    f"{KEYED}, against: {{entity: a.b.c}}": "orders keys id against a.b.c",
    f"{KEYED}, fields: [a], against: {{entity: a.b.c}}": "orders a by key id against a.b.c",
    f"{DRIFT}, against: {{field: b}}": "orders distribution of a against orders (b)",
}


def test_entries_that_measure_different_things_need_no_names(load, files):
    assert [one.name for one in load(*DISTINCT).loaded] == list(DISTINCT.values())
    SCHEMA.validate(yaml.safe_load((files.folder / "checks.yml").read_text()))


def test_ids_never_change_between_releases(load):
    entries = f"{ROW}, {WINDOW}, group_by: [a]", f"{KEYED}, against: {{entity: a.b.c, filters: a = 1}}"
    assert [one.id for one in load(*entries).loaded] == [
        "13585a935b993ab1a84d965f3c3e667d",
        "4bdf909d2c430261d095549aca7adfa7",
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (VOLUME, f"{VOLUME}, warn: {{condition: {{type: greater_than, value: 20}}}}"),
        (f"{VOLUME}, change_type: absolute", f"{VOLUME}, change_type: absolute, baseline: last_pass"),
        (LEARNED, f"{LEARNED}, calendar: NO"),
        (ROW, "type: row, expression: a  <  b -- why, failure_threshold: {value: 3}"),
        (f"{VOLUME}, {WINDOW}", f"{VOLUME}, window: {{last: 1 week, field: at, offset: 0}}"),
        (f"{VOLUME}, group_by: a", f"{VOLUME}, group_by: [a], min_group_rows: 5, expected_groups: [x]"),
        (f"{COUNTS}, against: {{conn: 'snowflake://u:a@h'}}", f"{COUNTS}, against: {{conn: 'snowflake://u:b@h'}}"),
    ],
)
def test_editing_a_bound_or_a_spelling_keeps_the_id(load, before, after):
    assert load(before).loaded[0].id == load(after).loaded[0].id


def test_a_path_takes_quoted_members(load):
    (one,) = load(FILLED + """, path: '[1]."a.""b"["0"].Ünï-c'""").loaded
    assert one.reading.path == (1, 'a."b', "0", "Ünï-c")


def test_defaults_reach_only_the_entries_that_can_have_them(load):
    defaults = (
        f"filters: a > 0, {WINDOW}, group_by: [g], min_group_rows: 2, baseline: last_pass, calendar: US, period: day, "
        "failure_threshold: {type: percentage, value: 5}, warn: {failure_threshold: {type: percentage, value: 1}}"
    )
    own_table = "name: own, " + SQL.replace("dq_table", "orders")
    entries = f"{VOLUME}, {PER}", ROW, f"{MEAN}, group_by: null", SQL, own_table, FAILING, FRESH + ", filters: null"
    volume, row, mean, sql, own, failing, fresh = load(*entries, defaults=defaults).loaded
    assert (volume.window, volume.warn, volume.from_last_pass, volume.groups.min_rows) == (None, None, False, 2)
    assert (row.window.last, row.threshold.value, row.warn.value) == (7 * 86400, 5, 1)
    assert (mean.groups, mean.period) == (None, None)
    assert (sql.filter.text, own.filter, own.window) == ("a > 0", None, None)
    assert (failing.condition.operator, failing.warn) == ("equal_to", None)
    assert (fresh.groups, fresh.calendar) == (None, None)


def test_the_other_side_is_as_ours_but_for_filters_and_window(load):
    ours = f"type: comparison, metric: sum, field: a, path: x, filters: a > 0, {WINDOW}, group_by: g, conn: mine"
    same, other = load(f"{ours}, against: {{entity: a.b.c}}", f"{ours}, against: {{platform: postgres}}").loaded
    for side in (same.theirs, other.theirs):
        assert (side.fields, side.reading, side.groups) == (same.fields, same.reading, same.groups)
        assert (side.filter, side.window) == (None, None)
    assert same.on_one_connection
    assert (other.theirs.entity.conn, str(other.theirs.entity.table)) == (None, "shop.core.orders")


def test_a_file_can_be_the_other_side(load, files):
    files.settings(files={"landed": "landed.csv"})
    (one,) = load(f"{COUNTS}, against: {{entity: landed}}").loaded
    assert (one.entity.platform, one.theirs.entity.platform) == ("snowflake", "duckdb")


def test_renames_reach_every_name_but_dq_table(load, files):
    files.settings(environments={"dev": {"rename": {"shop": "dev"}}})
    inner = "a IN (SELECT a FROM shop.core.x)"
    row, failing, compared, referring = load(
        f"type: row, expression: {inner}",
        f"{FAILING} WHERE {inner}",
        f"{COUNTS}, against: {{entity: shop.core.old, filters: {inner}}}",
        "type: field, field: [a, b], condition: {type: references, entity: shop.core.x, field: [c, d]}",
        env="dev",
    ).loaded
    renamed = "a IN (SELECT a FROM DEV.CORE.X)"
    assert row.expression.text == compared.theirs.filter.text == renamed
    assert failing.statement.text == f"SELECT * FROM dq_table WHERE {renamed}"
    assert compared.theirs.entity.table.database.text == referring.condition.reference.table.database.text == "dev"


@pytest.mark.parametrize("tables", ["for_each: {entity: [a.b.c, a.b.d]}", "entity: 'a.b.*'"])
def test_one_query_for_several_tables_draws_a_warning_unless_it_reads_dq_table(load, tables):
    assert not load(f"{SQL}, {tables}").warnings
    (problem,) = load(f"{SQL.replace('dq_table', 'c')}, {tables}").warnings
    assert "never reads dq_table" in problem.message


def test_a_bare_name_that_is_each_entity_in_turn_draws_no_warning(load):
    assert not load(f"{SQL.replace('dq_table', 'c')}, for_each: {{entity: [a.b.c, a.d.c]}}").warnings


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (f"{VOLUME}, {WINDOW}", "its window depends"),
        (f"{COUNTS}, against: {{{WINDOW}}}", "its window depends"),
        (f"{VOLUME}, {PER}", "its period depends"),
        (f"{COUNTS}, against: {{platform: postgres}}", "another connection"),
        (f"{LEARNED}, group_by: a", "each group needs a history"),
        (f"{VOLUME}, group_by: a", None),
        (f"{KEYED}, against: {{}}", None),
        (ROW, None),
        (FAILING, None),
    ],
)
def test_what_cannot_be_a_dmf_says_why(load, entry, reason):
    reasons = place(load(entry).loaded, "native").in_pipeline.values()
    assert [reason in one for one in reasons] == ([True] if reason else [])
