"""``rules`` and ``use``."""

import json

import pytest

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.spec.loader import load_project
from tests.support.files import condition

POSITIVE = {"type": "field", "condition": condition("greater_than", 0)}


def define(files, rules, name="rules.yml"):
    """Write each rule on a line of its own, from line 3."""
    files.text("version: 1\nrules:\n" + "".join(f"  {key}: {json.dumps(rule)}\n" for key, rule in rules.items()), name)


def problems(files):
    with pytest.raises(InvalidInputError) as raised:
        load_project(files.folder)
    return [str(problem).replace(f"{files.folder}/", "") for problem in raised.value.problems]


def test_a_chain_of_rules_in_another_file_gives_the_assertions_that_it_stands_for(files):
    files.write(
        {**POSITIVE, "field": "amount"},
        {"type": "field", "field": "amount", "condition": {"type": "is_not_null"}},
        {"use": "not_empty_table"},
    )
    written_out = [(one.id, one.name) for one in load_project(files.folder).loaded]
    define(files, {"money": [{"use": "Positive"}, {"use": "not_null"}, {"use": "not_empty_table"}]}, "z/more.yml")
    define(files, {"positive": POSITIVE})
    path = files.write({"use": "money", "field": "amount"})
    for part in (files.folder, path):
        assert [(one.id, one.name) for one in load_project(part).loaded] == written_out


def test_the_entry_wins_over_the_rule_and_the_rule_over_the_defaults(files):
    files.settings(defaults={"owner": "default", "runbook": "default", "description": "default"})
    window = {"field": "day", "last": "1d"}
    define(files, {"mine": {**POSITIVE, "field": "a", "owner": "rule", "runbook": "rule", "window": window}})
    own = {"owner": "entry", "for_each": {"field": ["b"]}, "per": {"field": "day", "period": "day"}}
    files.write({"use": "mine", **own})
    (one,) = load_project(files.folder).loaded
    assert (one.owner, one.runbook, one.description) == ("entry", "rule", "default")
    assert (str(one.fields[0]), one.window, one.per.period) == ("b", None, "day")


def test_a_loop_over_fields_passes_over_the_entries_of_a_rule_that_have_none(files):
    define(files, {"filled": [{"use": "not_null"}, {"use": "not_empty_table"}]})
    files.write({"use": "filled", "for_each": {"field": ["a", "b"]}})
    assert [one.type for one in load_project(files.folder).loaded] == ["field", "field", "volume"]


def test_the_settings_may_hold_rules(files):
    files.settings(rules={"positive": POSITIVE})
    assert len(load_project(files.write({"use": "positive", "field": "a"})).loaded) == 1


def test_a_key_in_a_rule_is_still_checked_column_by_column(files):
    define(files, {"keyed": {"use": "primary_key", "field": ["a", "b"]}})
    files.write({"use": "keyed"})
    assert [len(one.fields) for one in load_project(files.folder).loaded] == [1, 1, 2]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"a": {"use": "b"}, "b": {"use": "a"}}, "'a' (rules.yml:3:3) uses 'b' (rules.yml:4:3) uses 'a' again"),
        ({"a": {"use": "not_nul"}}, "rules.yml:3:14: error: unknown rule 'not_nul'. Did you mean 'not_null'?"),
        ({"a": POSITIVE, "Unique": POSITIVE}, "rules.yml:4:3: error: 'Unique' is a built-in rule"),
        ({"a": POSITIVE, "A": POSITIVE}, "rules.yml:4:3: error: the rule 'A' is also defined at rules.yml:3:3"),
        ({"a": POSITIVE, "unused": {"tpye": "row"}}, "Did you mean 'type'?"),
        ({"a": []}, "must hold an entry's keys"),
        ({"a": {**POSITIVE, "enabled": "maybe"}}, "The rule 'a' is used at checks.yml:3:"),
    ],
)
def test_a_bad_rule_is_reported_once_however_often_it_is_used(files, rules, expected):
    define(files, rules)
    files.write({"use": "a", "field": "x"}, {"use": "a", "field": "y"})
    (problem,) = problems(files)
    assert expected in problem


def test_an_error_in_the_entry_says_where_its_rule_is(files):
    define(files, {"a": POSITIVE})
    files.write({"use": "a"})
    (problem,) = problems(files)
    assert problem.startswith("checks.yml:3:1: error: an assertion needs 'field'")
    assert problem.endswith("The rule 'a' is at rules.yml:3:3.")


@pytest.mark.parametrize("copies", [1, 2])
def test_rules_cannot_grow_without_limit(files, copies):
    define(
        files, {f"r{n}": [{"use": f"r{n + 1}"}] * copies for n in range(70 // copies)} | {f"r{70 // copies}": POSITIVE}
    )
    files.write({"use": "r0", "field": "x"})
    assert any("the limit of" in problem for problem in problems(files))
