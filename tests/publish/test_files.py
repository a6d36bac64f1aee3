import jsonschema
import pytest
import yaml

from airflow_dq_provider.spec.json_schema import assertions_schema, settings_schema
from airflow_dq_provider.spec.loader import load_project
from airflow_dq_provider.spec.settings import Options
from tests.support.files import volume


def loaded(files, entry, **options):
    path = files.text(f"version: 1\npublications:\n  - {{target: shop.mart.totals, {entry}}}")
    jsonschema.validate(yaml.safe_load(path.read_text()), assertions_schema())
    (publication,) = load_project(files.folder, Options(**options), "publication").selected_publications
    return publication


def test_names_are_completed_from_the_target_and_then_renamed(files):
    settings = files.settings(publish_to="shop.mart", environments={"dev": {"rename": {"shop": "trial"}}})
    jsonschema.validate(yaml.safe_load(settings.read_text()), settings_schema())
    files.text("with c as (select 1) -- note\nselect util.f(1) from c, days, core.orders, other.x.y;", "sql/a.sql")
    publication = loaded(files, "sql_file: sql/a.sql", env="dev")
    assert publication.name == "trial.mart.totals"
    assert publication.sql == (
        "with c as (select 1) select TRIAL.UTIL.f(1) from c, TRIAL.MART.DAYS, TRIAL.CORE.ORDERS, OTHER.X.Y"
    )
    assert list(map(str, publication.reads)) == ["TRIAL.MART.DAYS", "TRIAL.CORE.ORDERS", "OTHER.X.Y"]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("daily", ("0 0 * * *", "UTC")),
        ("Weekly", ("0 0 * * MON", "UTC")),
        ("{type: daily, at: '6:30', timezone: Europe/Oslo}", ("30 6 * * *", "Europe/Oslo")),
        ("{type: weekly, day: Sunday, at: '18:00'}", ("0 18 * * SUN", "UTC")),
        ("{type: cron, cron: 0 6 1 * *}", ("0 6 1 * *", "UTC")),
        ("{type: manual}", None),
    ],
)
def test_schedules(files, schedule, expected):
    found = loaded(files, f"sql: select 1, schedule: {schedule}").schedule
    assert (found and (found.cron, found.timezone)) == expected


@pytest.mark.parametrize(
    ("entry", "column", "words"),
    [
        ("{target: totals, sql: select 1}", 14, "must be written as DATABASE.SCHEMA.NAME"),
        ("{target: a.b.c}", 5, "either 'sql' or 'sql_file'"),
        ("{target: a.b.c, sql: select 1, kind: tabel}", 42, "Did you mean 'table'?"),
        ("{target: a.b.c, sql: drop table x}", 26, "one read-only query"),
        ("{target: a.b.c, sql: select 1; select 2}", 26, "goes on after ';'"),
        ("{target: a.b.c, sql_file: gone.sql}", 31, "there is no file"),
        ("{target: a.b.c, sql: select * from c}", 5, "a.b.c reads a.b.c."),
        ("{target: a.b.c, sql: select * from first}", 5, "a.b.first reads a.b.c, which reads a.b.first."),
        ("{target: A.B.FIRST, sql: select 1}", 5, "checks.yml:3:5 too"),
        ("{target: a.raw.c, sql: select 1}", 14, "outside publish_to, which allows A.B, SANDBOX.DQ"),
        ("{target: sandbox.dq.dq_history, sql: select 1}", 14, "hold history and staged data"),
        ("{target: a.b.c, sql: select 1, schedule: {type: daily, at: 6pm}}", 64, "not a time of day"),
        ("{target: a.b.c, sql: select 1, schedule: hourly}", 46, "daily, weekly"),
        ("a.b.c", 5, "must be a mapping"),
    ],
)
def test_a_fault_is_placed(files, dq, entry, column, words):
    files.settings(publish_to=["a.b", "sandbox.dq"])
    files.text(f"version: 1\npublications:\n  - {{target: a.b.first, sql: select * from c}}\n  - {entry}")
    (problem,) = dq("validate", status=2).json["problems"]
    assert words in problem["message"]
    assert (problem["line"], problem["column"]) == (3 if words.startswith("a.b.first") else 4, column)


def test_a_fault_in_a_sql_file_names_that_file(files, dq):
    path = files.text("select * from {{ ref('orders') }}", "a.sql")
    files.text("version: 1\npublications: [{target: a.b.c, sql_file: a.sql}]")
    (problem,) = dq("validate", status=2).json["problems"]
    assert (problem["file"], "never templated" in problem["message"]) == (str(path), True)


def test_a_pattern_that_matches_only_a_publication_does_not_let_a_check_pass(files, dq):
    files.write(volume())
    files.text("version: 1\npublications: [{target: a.b.c, sql: select 1, tags: mart}]", "published.yml")
    listed = dq("validate", "--select", "tag:mart", status=0).json
    assert (listed["assertions"], [one["target"] for one in listed["publications"]]) == ([], ["a.b.c"])
    assert "matches no assertion" in dq("check", "--select", "tag:mart", status=2).said()
