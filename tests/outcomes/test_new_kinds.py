"""Groups, windows, comparisons, warnings and the like, wherever results go. DataHub's classes check each payload."""

import json
from xml.etree import ElementTree

import pytest

from airflow_dq_provider.datahub.definitions import definition
from airflow_dq_provider.operators import CheckAssertionsOperator
from airflow_dq_provider.spec.loader import load_project
from tests.support import outside
from tests.support.files import ORDERS, condition, fresh, metric, query, rows, volume
from tests.support.tasks import context

_WEEK = {"field": "day", "last": "7 days"}
_OTHER = {"entity": "shop.raw.orders"}
_GROWTH = volume(change_type="percentage")
_BY_STATUS = volume(value=5, id="groups", name="groups", group_by=["status"])
_WARNED = volume(id="warned", name="warned", warn={"condition": condition("greater_than", 10)})
LOGIC = {
    "expression": (
        {"type": "row", "expression": "a >= b", "filters": "id > 1", "exclude_nulls": False},
        "a >= b in every row where id > 1; NULL fails",
    ),
    "expression without a filter": ({"type": "row", "expression": "a >= b"}, "a >= b in every row"),
    "failing rows": (
        {"type": "sql", "failing_rows": "SELECT * FROM dq_table"},
        "failing rows = 0\nSELECT * FROM dq_table",
    ),
    "filtered query": (
        query("SELECT COUNT(*) FROM dq_table", filters="id > 1"),
        "query result = 0 where id > 1\nSELECT COUNT(*) FROM dq_table",
    ),
    "composite reference": (
        rows(["a", "b"], condition={"type": "references", "entity": "shop.core.parts", "field": ["x", "y"]}),
        "(a, b) is in shop.core.parts.(x, y) in every row",
    ),
    "percentile": (metric("percentile", "amount", "less_than", 9, percentile=95), "percentile 95 of amount < 9"),
    "missing periods": (
        metric("missing_period_count", "day", period="day"),
        "missing days of day = 0; with days in UTC",
    ),
    "compared metric": (
        {"type": "comparison", "metric": "row_count", "against": {**_OTHER, "filters": "id > 1", "window": _WEEK}},
        "difference in row_count compared with orders = 0; "
        "against shop.raw.orders where id > 1, in the last 7 days of day",
    ),
    "compared rows": (
        {"type": "comparison", "key": ["id"], "fields": ["amount"], "against": _OTHER},
        "keys whose rows differ from orders = 0; by the key id, comparing amount; against shop.raw.orders",
    ),
    "groups": (
        volume(group_by=["status"], min_group_rows=30, expected_groups=["open", None]),
        "row_count > 0; in each group by status with at least 30 rows, expecting 'open', NULL",
    ),
    "fresh groups": (
        fresh(last_modified_field="at", group_by=["status"]),
        "seconds since the latest at <= 3600; in each group by status",
    ),
    "window": (
        rows(window={**_WEEK, "offset": "1 day"}),
        "amount > 0 in every row; in the 7 days of day up to 1 day ago",
    ),
    "per": (volume(per={"field": "day", "period": "week"}), "row_count > 0; in the latest whole week of day (UTC)"),
    "path": (rows("doc", path="ship.weight", read_as="number"), "doc.ship.weight > 0 in every row; read as number"),
    "date as a bound": (metric("max", "day", "greater_than", "2024-03-01"), "max of day > 2024-03-01"),
    "not blank": (rows("status", "not_blank", None), "status is not blank in every row"),
    "calendar": (
        fresh(last_modified_field="at", cron="0 8 * * *", calendar="US"),
        "a change by each tick of '0 8 * * *' in UTC; except on the holidays of US",
    ),
    "baseline": (
        {**_GROWTH, "baseline": "last_pass"},
        "change in row_count > 0; compared with the latest value that passed",
    ),
}


def defined(files, entry):
    files.write(entry)
    project = load_project(files.folder)
    info = definition(project.selected[0], project.settings)[0].aspect
    outside.check_aspect("assertionInfo", info)
    return info


@pytest.mark.parametrize(("entry", "logic"), LOGIC.values(), ids=LOGIC)
def test_what_datahubs_own_types_would_misstate_is_custom(files, entry, logic):
    info = defined(files, entry)
    assert (info["type"], info["customAssertion"]["logic"]) == ("CUSTOM", logic)


def test_a_warn_bound_or_a_default_keeps_datahubs_own_type(files):
    warned = defined(files, _WARNED)
    assert warned["volumeAssertion"] == defined(files, volume())["volumeAssertion"]
    assert warned["customProperties"]["warn"] == "row_count > 10"
    assert defined(files, {**_GROWTH, "baseline": "previous"}) == defined(files, _GROWTH)


def test_a_run_event_lists_the_groups_and_does_not_pass_their_count_off_as_rows(shop, files, dq):
    grading = {"default_severity": "LOW", "rules": [{"severity": "HIGH", "operator": "LESS_THAN", "value": 2}]}
    expression = {"type": "row", "id": "row", "expression": "id > 3"}
    files.write({**_BY_STATUS, "failure_severity_config": grading}, expression)
    groups = dq("check", "--datahub", status=1).results["groups"]["groups"]
    result = shop.events("groups")[0]["result"]
    assert json.loads(result["nativeResults"]["groups"]) == groups
    assert "'open': " in result["nativeResults"]["failing groups"]
    assert (result["actualAggValue"], result["severity"], "rowCount" in result) == (len(groups), "HIGH", False)
    assert shop.events("row")[0]["result"]["nativeResults"]["Invalid Rows"] == "3"


@pytest.mark.parametrize(("unknown", "grade"), [((), "LOW"), (("/result/severity",), None)])
def test_breaking_only_the_warn_bound_is_a_warning_in_datahub(shop, files, dq, unknown, grade):
    shop.datahub.refuse_fields(*unknown)
    files.write({**_WARNED, "incident": True})
    dq("check", "--datahub", status=0)
    result = shop.events("warned")[0]["result"]
    assert (result["type"], result.get("severity"), result["nativeResults"]["severity"]) == ("FAILURE", grade, "warn")
    assert "severity: warn" in shop.incidents()[0]["description"]


def test_junit_lists_every_failing_group_and_skips_a_warning(shop, files, dq):
    shop.execute(f"INSERT INTO {ORDERS} (id, status) VALUES (5, '</failure>')")
    files.write(_BY_STATUS, _WARNED)
    suite = ElementTree.fromstring(dq("check", "--format", "junit", status=1).out)
    assert "\n  failing groups:\n    '</failure>': 1\n" in suite.find(".//*[@name='groups']/failure").text
    assert "only a warning" in suite.find(".//*[@name='warned']/skipped").get("message")


def test_the_text_output_lists_more_groups_than_the_message_names(shop, files, dq):
    shop.execute(f"INSERT INTO {ORDERS} (id) VALUES {', '.join(f'({number})' for number in range(5, 31))}")
    files.write(volume(value=1, group_by=["id"]))
    lines = [line.strip() for line in dq("check", "--format", "text", status=1).out.splitlines()]
    listed = lines[lines.index("failing groups:") + 1 :]
    assert (listed[0], listed[20]) == ("1: 1", "and 10 more")


def test_openlineage_gets_the_groups_and_the_results_own_severity(shop, files):
    files.write({**_BY_STATUS, "severity": "warn"}, _WARNED)
    task = CheckAssertionsOperator(task_id="task", path=files.folder)
    task.execute(context())
    (table,) = task.get_openlineage_facets_on_complete(None).inputs
    groups, warned = table.inputFacets["dataQualityAssertions"].assertions
    assert (groups.expected, groups.params["group_by"]) == ("row_count > 5; in each group by status", ["status"])
    assert ["open"] in [group["key"] for group in groups.params["groups"]]
    assert (warned.severity, warned.success, warned.params) == ("warn", False, {"warn": "row_count > 10"})
