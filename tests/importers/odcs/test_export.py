"""An exported contract is valid, and gives the verdicts of the assertions that it came from."""

import json

import jsonschema
import pytest
import yaml

from tests.support.command import Command
from tests.support.files import ROOT

SCHEMA = json.loads((ROOT / "airflow_dq_provider/spec/importers/odcs/schemas/v3.1.json").read_bytes())
PERCENT = "failure_threshold: {type: percentage, value: 30}"
ROW_CONDITIONS = [
    "amount, condition: {type: is_not_null}",
    "amount, condition: {type: is_null}",
    "amount, condition: {type: greater_than, value: 0}",
    "amount, condition: {type: between, min: 0, max: 50}",
    "amount, condition: {type: between, min: 0, max: 100, exclude: max}",
    "amount, condition: {type: not_between, min: 0, max: 50}",
    "amount, condition: {type: is_true}",
    "status, condition: {type: in, value: [open, 'it''s', 007]}",
    "status, condition: {type: not_in, value: [N/A]}",
    "status, condition: {type: length_greater_than, value: 3}",
    "status, condition: {type: not_empty}",
    "order, condition: {type: equal_to, value: 1}",
    "customer, condition: {type: references, entity: shop.main.customers, field: id}",
    "[id, status], condition: {type: references, entity: shop.main.customers, field: [id, status]}",
]
VARIANTS = ["", "severity: warn", "exclude_nulls: false", "filters: id > 1 OR id < 0", PERCENT]
SAID = [
    *(f"type: field, field: {one}, {variant}" for one in ROW_CONDITIONS for variant in VARIANTS),
    *(
        f"type: field, field: status, condition: {{type: {one}}}"
        for one in (
            *("matches_regex, value: pe", "matches_regex, value: 'o|N/A'", "contains_regex, value: pe"),
            *("contains, value: '.'", "starts_with, value: N/", "ends_with, value: e", "not_blank"),
        )
    ),
    *(
        f"type: field, field: {column}, metric: {metric}, condition: {{type: between, min: 1, max: 3}}, {variant}"
        for column, metrics in (
            ("id", "unique_count sum min max mean stddev negative_count zero_percentage"),
            ("order", "null_count null_percentage duplicate_count"),
            ("status", "min_length max_length"),
            ("[id, customer]", "duplicate_count"),
        )
        for metric in metrics.split()
        for variant in ("", "filters: id > 1")
    ),
    "use: unique, field: order",
    "use: unique, field: [order, customer]",
    "type: volume, condition: {type: between, min: 5, max: 9}",
    "type: volume, condition: {type: not_between, min: 5, max: 9, exclude: both}",
    "type: row, expression: amount > id",
    f"type: row, expression: amount > id, exclude_nulls: false, {PERCENT}",
    "type: aggregate, expression: sum(id) / 2, condition: {type: less_than, value: 4.5}",
    "type: sql, filters: id > 1, failing_rows: SELECT dq_table.id FROM dq_table, failure_threshold: {value: 2}",
    "type: sql, statement: SELECT MAX(o.id) = 3 FROM dq_table o JOIN customers ON true, condition: {type: is_true}",
    "type: freshness, last_modified_field: placed, lookback_interval: 90 minutes",
    "type: freshness, last_modified_field: placed, lookback_interval: 3 days",
    "type: schema, condition: {type: contains, columns: [{name: placed, type: timestamp}, {name: tags, type: array}]}",
    "type: field, field: placed, condition: {type: between, min: 2024-03-02, max: 2024-03-09}",
    "type: field, field: tags, condition: {type: length_less_than, value: 2}",
]
UNSAID = [
    "type: volume, condition: {type: learned}",
    "type: volume, change_type: absolute, condition: {type: greater_than, value: 0}",
    "type: volume, group_by: [status], condition: {type: greater_than, value: 0}",
    "type: volume, window: {field: placed, last: 1 day}, condition: {type: greater_than, value: 0}",
    "type: volume, condition: {type: in, value: [1, 2]}",
    "type: field, field: amount, metric: mean, on_no_data: pass, condition: {type: greater_than, value: 0}",
    "type: field, field: amount, metric: outlier_count, condition: {type: equal_to, value: 0}",
    "type: field, field: ship, path: town, condition: {type: is_not_null}",
    "type: field, field: status, filters: id > 1, condition: {type: matches_regex, value: a}",
    "type: field, field: status, condition: {type: matches_regex, value: '[[:alpha:]]+'}",
    """type: row, expression: "status <> '{table}'\"""",
    "type: field, field: status, filters: id > 1, condition: {type: equal_to, value: '{{ ds }}'}",
    "type: schema, condition: {type: exact_match, columns: [{name: id, type: number}]}",
    "type: schema, condition: {type: contains, forbidden: [ssn]}",
    "type: schema, condition: {type: contains, columns: [{name: id, type: number, position: 1}]}",
    "type: freshness, last_modified_field: placed, cron: 0 8 * * *",
    "type: freshness, last_modified_field: placed, lookback_interval: 2 days, warn: {lookback_interval: 1 day}",
    "type: comparison, metric: row_count, against: {entity: shop.main.customers}",
    "platform: postgres, use: not_null, field: id",
]


def project(contracts, entries, platform="duckdb"):
    listed = "".join(f"  - {{name: check {index}, {entry}}}\n" for index, entry in enumerate(entries))
    path = contracts.folder / "checks.yml"
    path.write_text(f"version: 1\ndefaults: {{entity: shop.main.orders, platform: {platform}}}\nassertions:\n{listed}")
    return Command(path)


def outcomes(ran):
    results = [one for one in ran.json["results"] if one["name"].startswith("check")]
    return sorted((one["name"], one["status"], one["severity"], pytest.approx(one["value"])) for one in results)


def test_a_round_trip_gives_the_same_results(contracts):
    contracts.execute("INSERT INTO orders (id, amount, status) VALUES (5, 'NaN', '007'), (6, -1, '  ')")
    ours = project(contracts, SAID)
    assert ours("export", "--to", "odcs", "-o", contracts.path, status=0).json["count"] == len(SAID)
    jsonschema.validate(yaml.safe_load(contracts.path.read_bytes()), SCHEMA)
    before = ours("check", *contracts.conn, "--now", "2024-03-10T00:00:00Z")
    assert {one["status"] for one in before.json["results"]} == {"pass", "fail"}
    after = contracts.check()
    assert after.json["unsupported"] == []
    assert outcomes(after) == outcomes(before)


def test_what_the_standard_cannot_say_is_listed_and_leaves_no_trace(contracts):
    alone = project(contracts, ["use: not_empty_table"])("export", "--to", "odcs", status=0).json["yaml"]
    ours = project(contracts, ["use: not_empty_table", *UNSAID])
    ran = ours("export", "--to", "odcs", status=2)
    assert sorted(one["line"] for one in ran.json["unsupported"]) == list(range(5, 5 + len(UNSAID)))
    assert yaml.safe_load(ran.json["yaml"]) == yaml.safe_load(alone)
    ours("export", "--to", "odcs", "--skip-unsupported", status=0)


def test_plain_assertions_become_the_standards_keywords(contracts):
    entries = ["use: not_null", "use: unique", "type: field, condition: {type: between, min: 1, max: 9}"]
    ran = project(contracts, [f"field: id, {entry}" for entry in entries])("export", "--to", "odcs", status=0)
    (written,) = yaml.safe_load(ran.json["yaml"])["schema"][0]["properties"]
    del written["customProperties"]
    options = {"logicalType": "number", "logicalTypeOptions": {"minimum": 1, "maximum": 9}}
    assert written == {"name": "id", "required": True, "unique": True, **options}


def test_a_stricter_bound_becomes_a_rule_that_warns(contracts):
    entry = "type: volume, condition: {type: greater_than, value: 1}, warn: {condition: {type: greater_than, value: 9}}"
    project(contracts, [entry])("export", "--to", "odcs", "-o", contracts.path, status=0)
    assert outcomes(contracts.check()) == [("check 0", "pass", "error", 4), ("check 0 (warning)", "fail", "warn", 4)]


@pytest.mark.parametrize("platform", ["snowflake", "postgres", "redshift", "databricks", "bigquery", "spark"])
def test_tables_and_queries_come_back_on_every_platform(contracts, platform):
    elsewhere = """entity: 'shop.mart."Daily sales"', use: not_null, field: '"Net (EUR)"'"""
    ours = project(contracts, [*(entry for entry in SAID[::4] if "order" not in entry), elsewhere], platform)
    ours("export", "--to", "odcs", "-o", contracts.path, status=0)
    back = contracts.run("validate", *(("--platform", platform) if platform == "spark" else ()), status=0)
    tables = [{(a["name"], a["entity"]) for a in ran.json["assertions"]} for ran in (ours("validate"), back)]
    assert tables[0] <= tables[1]
