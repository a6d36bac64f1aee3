"""What each part of a contract checks."""

import ipaddress
import re

import pytest
import yaml

from airflow_dq_provider.spec.importers.odcs.patterns import TEXT_FORMATS, portable
from tests.support.command import Command


def test_columns_must_exist_with_their_types(contracts):
    contracts.orders(
        "{name: key, physicalName: id, logicalType: integer, physicalType: bigint}",
        "{name: status, logicalType: number}",
        "{name: sent, logicalType: date, physicalType: varchar(10)}",
        "{name: placed, logicalType: date}",
        "{name: absent}",
        "{name: total, semanticType: measure}",
    )
    assert contracts.check().verdicts == {"orders.properties": ("fail", 3)}


def test_in_3_0_a_date_may_be_a_timestamp(contracts):
    contracts.orders("{name: placed, logicalType: date}", "{name: sent, logicalType: date}", version="v3.0.2")
    assert contracts.check().verdicts == {"orders.properties": ("fail", 1)}


def test_keys_and_uniqueness(contracts):
    contracts.orders(
        "{name: id, primaryKey: true, primaryKeyPosition: 2, required: true}",
        "{name: customer, primaryKey: true, primaryKeyPosition: 1, required: false}",
        "{name: order, unique: true, quality: [{metric: duplicateValues, mustBe: 0}]}",
        "{name: status, quality: [{metric: duplicateValues, unit: percent, mustBeLessThan: 20}]}",
    )
    assert contracts.verdicts() == {
        "orders.id.required": ("pass", 0),
        "orders.customer.primaryKey": ("fail", 1),
        "orders.primaryKey": ("pass", 0),
        "orders.order.unique": ("fail", 1),
        "orders.order.duplicateValues": ("fail", 2),
        "orders.status.duplicateValues": ("fail", 25),
    }


@pytest.mark.parametrize(
    ("version", "column", "kind", "options", "failing"),
    [
        ("v3.0.2", "amount", "number", "minimum: 0, exclusiveMinimum: true", 1),
        ("v3.0.2", "amount", "number", "maximum: 100, exclusiveMaximum: false", 0),
        ("v3.1.0", "amount", "number", "exclusiveMaximum: 100", 1),
        ("v3.1.0", "amount", "number", "exclusiveMinimum: 0", 1),
        ("v3.1.0", "amount", "number", "multipleOf: 0.01", 0),
        ("v3.1.0", "amount", "number", "multipleOf: 5", 1),
        ("v3.1.0", "id", "integer", "format: u128", 0),
        ("v3.1.0", "tags", "array", "minItems: 1", 1),
        ("v3.1.0", "tags", "array", "maxItems: 0", 2),
        ("v3.1.0", "status", "string", "format: email", 3),
        ("v3.1.0", "status", "string", "pattern: 'pe'", 1),
        ("v3.1.0", "sent", "date, physicalType: text", "format: dd/MM/yyyy", 1),
        ("v3.1.0", "sent", "date, physicalType: text", "minimum: 2024-01-01", 2),
        ("v3.1.0", "placed", "timestamp", "maximum: '2024-03-09T21:00:00Z'", 1),
        ("v3.1.0", "placed", "timestamp", "maximum: '2024-03-09T21:00:00Z', defaultTimezone: Europe/Oslo", 0),
    ],
)
def test_a_type_option_counts_the_rows_that_break_it(contracts, version, column, kind, options, failing):
    contracts.orders(f"{{name: {column}, logicalType: {kind}, logicalTypeOptions: {{{options}}}}}", version=version)
    assert list(contracts.verdicts().values()) == [("fail" if failing else "pass", failing)]


def test_nested_properties_are_required_only_where_their_object_is_present(contracts):
    lat = "{name: lat, logicalType: number, required: true, logicalTypeOptions: {maximum: 90}}"
    members = f"[{{name: city, physicalName: town}}, {{name: geo, required: true, properties: [{lat}]}}]"
    options = "logicalTypeOptions: {required: [city]}"
    contracts.orders(f"{{name: ship, logicalType: object, {options}, properties: {members}}}")
    assert contracts.verdicts() == {
        "orders.ship.city.required": ("fail", 1),
        "orders.ship.geo.required": ("fail", 1),
        "orders.ship.geo.lat.required": ("fail", 1),
        "orders.ship.geo.lat.maximum": ("fail", 1),
    }


@pytest.mark.parametrize(
    ("stored", "declared", "missing"),
    [
        ("TIMESTAMP '1970-01-01'", "logicalType: timestamp,", "'1970-01-01T00:00:00', N/A"),
        ("TIMESTAMP '1970-01-01'", "", "'1970-01-01'"),
        ("-1::DECIMAL(9, 2)", "logicalType: number,", "'-1', ''"),
        ("'-1'", "", "'-1'"),
        ("'N/A'", "logicalType: string,", "'-1', N/A"),
    ],
)
def test_a_quoted_missing_value_is_compared_as_its_columns_type(contracts, stored, declared, missing):
    contracts.execute(f"CREATE OR REPLACE TABLE orders AS SELECT {stored} AS own")
    rule = f"{{metric: missingValues, arguments: {{missingValues: [{missing}]}}, mustBe: 0}}"
    contracts.orders(f"{{name: own, {declared} quality: [{rule}]}}")
    assert contracts.verdicts() == {"orders.own.missingValues": ("fail", 1)}


def test_a_row_fails_if_any_item_of_its_array_does(contracts):
    sku = "{name: sku, required: true, logicalTypeOptions: {pattern: b, maxLength: 1}}"
    nulls = "{metric: missingValues, arguments: {missingValues: [1]}, unit: percent, mustBe: 0}"
    qty = f"{{name: qty, logicalType: integer, logicalTypeOptions: {{minimum: 1}}, quality: [{nulls}]}}"
    contracts.orders(
        f"{{name: items, logicalType: array, items: {{properties: [{sku}, {qty}]}}}}",
        "{name: tags, logicalType: array, logicalTypeOptions: {uniqueItems: true}, items: {enum: [{value: b}]}}",
        "{name: ship, properties: [{name: geo, properties: [{name: lat, required: true}]}]}",
    )
    assert contracts.verdicts() == {
        "orders.items[].sku.required": ("fail", 1),
        "orders.items[].sku.pattern": ("fail", 1),
        "orders.items[].sku.maxLength": ("pass", 0),
        "orders.items[].qty.minimum": ("fail", 1),
        "orders.items[].qty.missingValues": ("fail", 25),
        "orders.tags.uniqueItems": ("fail", 1),
        "orders.tags[].enum": ("fail", 2),
        "orders.ship.geo.lat.required": ("pass", 0),
    }
    elsewhere = contracts.run("validate", "--platform", "postgres", "--default-schema", "a.b", status=2)
    assert len(elsewhere.json["unsupported"]) == 8


@pytest.mark.parametrize(
    ("operators", "statuses"),
    [
        ("mustBeBetween: [4, 9]", ["fail"]),
        ("mustBeBetween: [3, 5]", ["pass"]),
        ("mustNotBeBetween: [4, 9]", ["pass"]),
        ("mustNotBeBetween: [3, 5]", ["fail"]),
        ("mustBeGreaterOrEqualTo: 4, mustBeLessThan: 5", ["pass"]),
        ("mustBeGreaterThan: 0, mustBeLessThan: 4", ["fail"]),
        ("mustNotBe: 4, mustBeGreaterThan: 0", ["fail", "pass"]),
    ],
)
def test_operators_on_four_rows(contracts, operators, statuses):
    contracts.orders("{name: id}", rest=f"    quality: [{{metric: rowCount, {operators}}}]")
    assert [status for status, _ in contracts.verdicts().values()] == statuses


def test_the_rules_of_3_0(contracts):
    contracts.orders(
        "{name: status, quality: [{rule: validValues, validValues: [open]}, {rule: duplicateCount, mustBe: 1}]}",
        "{name: order, quality: [{type: sql, query: 'SELECT SUM(${property}) FROM ${object}', mustBe: 2}]}",
        version="v3.0.2",
    )
    assert contracts.verdicts() == {
        "orders.status.validValues": ("fail", 1),
        "orders.status.duplicateCount": ("pass", 1),
        "orders.order.sql": ("pass", 2),
    }


def test_a_query_may_give_a_boolean_and_name_anything(contracts):
    query = """SELECT MAX("{column}") = ${TOP:-3} AND '{table}' = 'orders' FROM {schema}.{table}"""
    contracts.write(f"""
        schema:
          - name: sales
            physicalName: orders
            properties:
              - name: id
                quality:
                  - {{id: top, type: sql, mustBe: true, query: '{query.replace("'", "''")}'}}
        """)
    assert contracts.verdicts() == {"top": ("pass", 1)}
    assert contracts.check("--var", "TOP=4").verdicts["top"] == ("fail", 0)


def test_relationships_in_every_notation(contracts):
    other = "schema: [{id: c, name: buyers, physicalName: customers, properties: [{id: k, name: id}]}]"
    (contracts.folder / "buyers.yaml").write_text(other)
    contracts.write("""
        schema:
          - name: orders
            properties:
              - name: customer
                relationships:
                  - to: schema/people_id/properties/key_id
                  - to: buyers.yaml#/schema/c/properties/k
                  - to: customers.id
            relationships:
              - {from: [orders.id, orders.status], to: [people.key, people.status]}
          - {id: people_id, name: people, physicalName: customers, properties: [{id: key_id, name: key, physicalName: id}]}
        """)  # noqa: E501
    assert contracts.verdicts() == {
        "orders.customer references people.key": ("fail", 1),
        "orders.customer references buyers.id": ("fail", 1),
        "orders.customer references people.key 2": ("fail", 1),
        "orders.(id, status) references people.(key, status)": ("fail", 2),
    }


@pytest.mark.parametrize(
    ("level", "verdict"),
    [
        ("property: freshness, value: 3, unit: h", ("pass", 7200)),
        ("property: freshness, value: 90, unit: m", ("fail", 7200)),
        ("property: freshness, value: PT1H30M", ("fail", 7200)),
        ("property: retention, value: 5", ("fail", 2)),
        ("property: retention, value: 1, unit: m", ("pass", 0)),
        ("property: retention, value: P3Y", ("pass", 0)),
    ],
)
def test_service_levels(contracts, level, verdict):
    rest = f"slaProperties: [{{{level}, element: orders.at}}, {{property: availability, value: 99%}}]"
    contracts.orders("{name: at, physicalName: placed}", rest=rest)
    assert list(contracts.verdicts().values()) == [verdict]
    assert "not checked: availability" in contracts.check().said("warning")


def test_rules_for_soda(contracts):
    contracts.write("""
        schema:
          - name: orders
            quality:
              - id: repeats
                type: custom
                engine: soda
                severity: warning
                implementation: {type: duplicate_percent, columns: [id], must_be_less_than: 1.0}
              - type: custom
                engine: soda
                implementation: |
                  checks for {object}:
                    - missing_count(status) = 0
                    - nonsense(status) = 0
                  checks for customers:
                    - row_count = 2
        """)
    ran = contracts.check()
    assert ran.verdicts == {
        "repeats": ("fail", 25),
        "missing_count(status) = 0": ("fail", 1),
        "row_count = 2": ("pass", 2),
    }
    assert ran.results["repeats"]["severity"] == "warn"
    assert [one["line"] for one in ran.json["unsupported"]] == [19]


def test_each_bad_line_is_reported_and_the_rest_is_checked(contracts):
    faults = {
        "{name: id, required: perhaps}": "true or false",
        "{logicalType: string}": "needs a 'name'",
        "{name: amount, quality: [{metric: nullValues, mustBe: 0, mustBeLesThan: 1}]}": "'mustBeLessThan'?",
        "{name: status, quality: [{metric: sparkle, mustBe: 0}]}": "no metric 'sparkle'",
        "{name: sent, quality: [{type: text, description: Looks right}]}": "prose",
        "{name: placed, quality: [{metric: nullValues}]}": "no operator",
        "{name: order, quality: [{type: sql, query: DELETE FROM orders, mustBe: 0}]}": "statement",
        "{name: tags, quality: {metric: nullValues, mustBe: 0}}": "must be a list",
        "{name: ship, relationships: [{to: 'https://example.com/a.yaml#/schema/a/properties/b'}]}": "not fetched",
        "{name: items, quality: [{type: custom, engine: other, implementation: x}]}": "only soda",
    }
    contracts.orders(*faults, "{name: customer, required: true}")
    ran = contracts.check()
    reasons = {one["line"]: one["reason"] for one in ran.json["unsupported"]}
    assert [words for line, words in enumerate(faults.values(), 9) if words not in reasons.get(line, "")] == []
    assert ran.verdicts["orders.customer.required"] == ("fail", 1)
    contracts.run("validate", "--default-schema", "a.b", status=2)


def test_the_standards_schema_warns_once_at_each_fault(contracts):
    contracts.orders("{name: id, requird: true}", "{name: status, logicalType: strng}")
    problems = contracts.run("validate", "--default-schema", "a.b", status=0).json["problems"]
    assert [(one["line"], one["column"], one["level"]) for one in problems] == [(9, 20, "warning"), (10, 24, "warning")]
    assert "'requird'" in problems[0]["message"]
    assert "Did you mean 'string'?" in problems[1]["message"]


@pytest.mark.parametrize(("version", "warnings"), [("v3.0.1", 0), ("v3.1.0", 1)])
def test_a_contract_is_held_to_the_schema_of_its_own_version(contracts, version, warnings):
    options = "{minimum: 0, exclusiveMinimum: true}"
    contracts.orders(f"{{name: id, logicalType: integer, logicalTypeOptions: {options}}}", version=version)
    assert len(contracts.run("validate", "--default-schema", "a.b", status=0).json["problems"]) == warnings


SERVERS = """
servers:
  - {server: events, type: kafka, host: broker}
  - {server: live, type: postgresql, host: h, port: 5432, database: app, schema: core}
  - {server: lake, type: bigquery, project: my-project, dataset: '${SET:-sales}', environment: test}
  - {server: local, type: duckdb, database: data/shop.duckdb}
schema: [{name: orders, properties: [{name: id}]}]
"""


@pytest.mark.parametrize(
    ("flags", "urn"),
    [
        ((), "postgres,app.core.orders"),
        (("--platform", "duckdb"), "duckdb,shop.main.orders"),
        (("--var", "server=test"), "bigquery,my-project.sales.orders"),
        (("--var", "server=lake", "--var", "SET=mart"), "bigquery,my-project.mart.orders"),
        (("--var", "server=events", "--default-schema", "raw.kafka"), "snowflake,raw.kafka.orders"),
    ],
)
def test_the_server_places_the_tables(contracts, flags, urn):
    (listed,) = contracts.write(SERVERS).run("validate", *flags, status=0).json["assertions"]
    assert urn in listed["entity"]


def test_a_file_stands_in_for_the_servers_table(contracts):
    (file := contracts.folder / "orders.csv").write_text("id,zip\n1,0150\n,150\n")
    contracts.write("""
        servers: [{server: here, type: local, path: orders.csv, format: csv}]
        schema: [{name: orders, properties: [{name: zip, logicalType: string, logicalTypeOptions: {minLength: 4}}]}]
        """)
    assert "--file orders=orders.csv" in contracts.run("validate").said("warning")
    verdicts = contracts.run("check", "--file", f"orders={file}").verdicts
    assert verdicts == {"orders.properties": ("pass", 0), "orders.zip.minLength": ("fail", 1)}


def rules(limit):
    return [
        f"{{metric: invalidValues, arguments: {{validValues: [{limit}]}}, mustBeLessThan: {limit}}}",
        f"{{id: nulls, name: under {limit} nulls, metric: nullValues, mustBeBetween: [0, {limit}]}}",
        f"{{type: sql, query: 'SELECT MAX(id) FROM {{object}}', mustBe: {limit}}}",
        f"{{type: sql, query: 'SELECT MIN(id) FROM {{object}}', mustBe: {limit}}}",
        f"{{type: custom, engine: soda, implementation: 'max(id) < {limit}'}}",
    ]


def test_ids_outlast_new_thresholds_and_a_new_order(contracts):
    def ids(limit, order):
        options = f"logicalType: number, logicalTypeOptions: {{maximum: {limit}, multipleOf: {limit}}}"
        rest = f"slaProperties: [{{property: retention, value: {limit}, element: placed}}]"
        contracts.orders(f"{{name: id, {options}, quality: [{', '.join(order(rules(limit)))}]}}", rest=rest)
        return {one["id"] for one in contracts.run("validate", "--default-schema", "a.b", status=0).json["assertions"]}

    assert len(before := ids(3, list)) == 9
    assert ids(7, reversed) == before


def test_convert_gives_the_same_results(contracts):
    contracts.orders(f"{{name: id, required: true, tags: [key], quality: [{', '.join(rules(3))}]}}")
    flags = ("--platform", "duckdb", "--default-schema", "shop.main", "-o", path := contracts.folder / "ours.yml")
    contracts.run("convert", *flags, status=0)
    converted, direct = Command(path)("check", *contracts.conn), contracts.check()
    assert converted.verdicts == direct.verdicts
    assert [one["id"] for one in converted.json["results"]] == [one["id"] for one in direct.json["results"]]


@pytest.mark.parametrize(
    ("written", "ours"),
    [
        (r"^(?:a|b)+?(?<n>c{1,2}?)$", "^(a|b)+(c{1,2})$"),
        (r"\(?[(?:+?]\+?", r"\(?[(?:+?]\+?"),
        (r"\u00e9\u002e\\u00e9", r"é\.\\u00e9"),
        ("(?=a)(?<!b)", "(?=a)(?<!b)"),
    ],
)
def test_a_pattern_loses_only_what_cannot_change_a_match(written, ours):
    assert portable(written) == ours


def test_the_ipv6_format_agrees_with_pythons_parser():
    def is_address(text):
        try:
            return bool(ipaddress.IPv6Address(text).exploded)
        except ValueError:
            return False

    texts = [
        ":".join(["a"] * before) + gap + ":".join(["1"] * after + tail)
        for before in range(10)
        for after in range(10)
        for gap in ("", ":", "::", ":::")
        for tail in ([], ["1.2.3.4"])
    ]
    assert [text for text in texts if bool(re.fullmatch(TEXT_FORMATS["ipv6"], text)) != is_address(text)] == []


@pytest.mark.parametrize(("server", "exact"), [("postgres", ["bigint"]), ("duckdb", [])])
def test_a_warehouse_must_have_the_very_type_of_number(contracts, server, exact):
    types = ("bigint", "varchar(9)", "timestamp", "uniqueidentifier")
    contracts.orders(
        *(f"{{name: c{at}, physicalType: '{type_}'}}" for at, type_ in enumerate(types)),
        rest=f"servers: [{{server: s, type: {server}, database: shop, schema: core}}]",
    )
    (assertion,) = yaml.safe_load(contracts.run("convert", status=0).json["yaml"])["assertions"]
    assert [one["exact_type"] for one in assertion["condition"]["columns"] if "exact_type" in one] == exact
