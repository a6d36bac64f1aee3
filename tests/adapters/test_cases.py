"""The cases of tests/cases give their expected values on each real engine. Only their own SQL is rewritten."""

import re

import pytest
import yaml

from tests.support import flights
from tests.support.case_tables import tables_of
from tests.support.files import CASES, as_expected

REAL_ENGINES_ONLY = True


def entries_of(case, engine):
    document = yaml.load((CASES / case / "checks.yml").read_text(encoding="utf-8"), _Yaml12)
    entries = [{**document.get("defaults", {}), **entry} for entry in document["assertions"]]
    return [
        {
            **entry,
            **{
                key: engine.sql(entry[key])
                for key in ("filters", "statement", "expression", "failing_rows", "last_modified_query")
                if key in entry
            },
        }
        for entry in entries
    ]


class _Yaml12(yaml.SafeLoader):
    """NO is a country, and a date is text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [
            one for one in own if not one[0].endswith("timestamp") and (start in "tf" or not one[0].endswith("bool"))
        ]
        for start, own in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def assert_as_expected(ran, entries):
    expected = {entry["name"]: as_expected(**entry["meta"]["expect"]) for entry in entries}
    wrong = {name: result["message"] for name, result in ran.results.items() if ran.verdicts[name] != expected[name]}
    assert (wrong, ran.results.keys()) == ({}, expected.keys())


@pytest.fixture(scope="module")
def shop(project_of, engine):
    project, entries = project_of(tables_of("verdicts")), entries_of("verdicts", engine)
    return project, entries, project.check(*entries, flags=("--show-rows", "200"), status=1)


def test_verdicts(shop):
    _, entries, ran = shop
    assert_as_expected(ran, entries)


def test_each_failing_rows_query_runs_and_finds_the_rows_that_were_counted(shop):
    failed = [result for result in shop[2].results.values() if result["status"] == "fail"]
    assert [result["message"] for result in failed if "could not be read" in result["message"]] == []
    counts = [r for r in failed if re.match(r"[\d,]+ of [\d,]+ rows? where|null_count|outlier_count", r["message"])]
    assert len(counts) > 20
    assert {r["name"]: len(r["rows"]) for r in counts} == {r["name"]: r["value"] for r in counts}


@pytest.mark.slow
def test_flights(project_of, engine):
    entries = entries_of("flights", engine)
    assert_as_expected(project_of(flights.tables()).check(*entries), entries)


def test_freshness(project_of, engine):
    project, entries = project_of(tables_of("freshness")), entries_of("freshness", engine)
    for now in sorted({one["now"] for entry in entries for one in entry["meta"]["expect"]}):
        due = [
            {**e, "meta": {"expect": {"status": one["status"], "value": one["value"]}}}
            for e in entries
            for one in e["meta"]["expect"]
            if one["now"] == now
        ]
        assert_as_expected(project.check(*due, flags=("--now", now)), due)


def assert_extremes(project_of, engine):
    entries = entries_of("extremes", engine)
    assert_as_expected(project_of(tables_of("extremes")).check(*entries, status=3), entries)


def test_extremes(project_of, engine):
    assert_extremes(project_of, engine)
