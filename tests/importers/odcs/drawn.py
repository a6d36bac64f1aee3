"""Tables and contracts drawn from a seed. Run as a script, it records what datacontract-cli says of them:

    ENVIRONMENT_WITH_THAT_TOOL/bin/python tests/importers/odcs/drawn.py

It imports nothing of ours, since that tool has an environment of its own.
"""

import json
import random
import tempfile
from pathlib import Path

import duckdb

RECORDED = Path(__file__).with_name("datacontract_cli.json")
SEEDS = range(30)
COLUMNS = {
    "id": ("INTEGER", "integer", list(range(12))),
    "qty": ("INTEGER", "integer", [-3, 0, 1, 2, 5, 10]),
    "price": ("DECIMAL(9,2)", "number", [-0.5, 0, 0.25, 1, 9.99, 10]),
    "code": ("VARCHAR", "string", ["", " ", "a", "AB", "ab1", "N/A", "xAB12", "it's", "é"]),
    "day": ("DATE", "date", ["2023-12-31", "2024-01-01", "2024-02-29", "2024-06-01"]),
}
PATTERNS = ["[A-Z]{2}", "^[a-z]+$", r"\d$", "^(?:a|AB)", "B.*?2", "^$|/"]
COMPARISONS = ["mustBe", "mustNotBe", *(f"mustBe{a}{b}" for a in ("Greater", "Less") for b in ("Than", "OrEqualTo"))]
PLACES = {
    "field_required": "required",
    "field_unique": "unique",
    "field_primary_key_required": "primaryKey",
    "field_min_length": "minLength",
    "field_max_length": "maxLength",
    "field_minimum": "minimum",
    "field_maximum": "maximum",
    "field_regex": "pattern",
    "field_enum": "enum",
    "field_relationships": "references",
}


def setup_sql(seed):
    draw = random.Random(seed)
    nulls = draw.choice([0, 0.1, 0.4])

    def value(options):
        return "NULL" if draw.random() < nulls else "'{}'".format(str(draw.choice(options)).replace("'", "''"))

    rows = [", ".join(value(one[2]) for one in COLUMNS.values()) for _ in range(draw.choice([0, 1, 3, 8, 20]))]
    return [
        f"CREATE TABLE order_lines ({', '.join(f'{name} {one[0]}' for name, one in COLUMNS.items())})",
        *(f"INSERT INTO order_lines VALUES ({row})" for row in rows),
        f"CREATE TABLE sizes AS SELECT unnest({[*draw.sample(COLUMNS['qty'][2], 5)]} || [NULL]) AS n",
    ]


def _rule(draw, name, *, percent=False, **keys):
    """The ends of a range are never met, since the standard leaves them out and the tool does not."""
    percent = percent and draw.random() < 0.5
    limits = [12.5, 25, 50, 75] if percent else [1, 2, 3]
    operator = draw.choice([*COMPARISONS, "mustBeBetween", "mustNotBeBetween"])
    bound = [limit + 0.01 for limit in sorted(draw.sample(limits, 2))] if "Between" in operator else draw.choice(limits)
    keys |= {"id": name, "description": name, operator: bound, "unit": "percent" if percent else "rows"}
    return keys | {"severity": draw.choice(["error", "error", "critical", "warning", "Low"])}


def _property(draw, name):
    _, logical, values = COLUMNS[name]
    options = {"minimum": draw.choice(values), "maximum": draw.choice(values)}
    valid = {"validValues": draw.sample(values, 3)}
    if logical == "string":
        options = {"minLength": draw.randint(1, 2), "maxLength": draw.randint(1, 5), "pattern": draw.choice(PATTERNS)}
        valid = draw.choice([valid, {"pattern": draw.choice(PATTERNS)}, valid | {"pattern": draw.choice(PATTERNS)}])
    missing = {"missingValues": [*draw.sample(values, 2), *draw.choice([[], [None]])]}
    query = "SELECT COUNT(DISTINCT {property}) FROM {object}"
    keys = {
        "name": name,
        "logicalType": logical,
        **{flag: draw.random() < 0.4 for flag in ("required", "unique", "primaryKey")},
        "logicalTypeOptions": options,
        "enum": [{"value": value} for value in draw.sample(values, 4)],
        "quality": [
            _rule(draw, f"{name}_null", percent=True, metric="nullValues"),
            _rule(draw, f"{name}_missing", percent=True, metric="missingValues", arguments=missing),
            _rule(draw, f"{name}_invalid", percent=True, metric="invalidValues", arguments=valid),
            _rule(draw, f"{name}_duplicate", metric="duplicateValues"),
            _rule(draw, f"{name}_sql", type="sql", query=query),
        ],
    }
    return keys | ({"relationships": [{"to": "sizes.n"}]} if name == "qty" else {})


def contract(seed, database):
    draw = random.Random(f"contract {seed}")
    lines = {
        "name": "lines",
        "physicalName": "order_lines",
        "properties": [_property(draw, name) for name in COLUMNS],
        "quality": [
            _rule(draw, "rows", metric="rowCount"),
            _rule(draw, "pairs_duplicate", metric="duplicateValues", arguments={"properties": ["qty", "day"]}),
        ],
    }
    return {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": "drawn",
        "version": "1.0.0",
        "status": "active",
        "servers": [{"server": "here", "type": "duckdb", "database": str(database), "schema": "main"}],
        "schema": [lines, {"name": "sizes", "properties": [{"name": "n"}]}],
    }


def load(seed, database):
    with duckdb.connect(str(database)) as session:
        session.execute(";".join(setup_sql(seed)))


def _verdicts_of_the_tool(seed, folder):
    from datacontract.data_contract import DataContract
    from open_data_contract_standard.model import OpenDataContractStandard

    load(seed, database := Path(folder) / f"shop{seed}.duckdb")
    written = OpenDataContractStandard.model_validate(contract(seed, database))
    verdicts = {}
    for check in DataContract(data_contract=written).test().checks:
        name = check.qualityId or (check.type in PLACES and f"lines.{check.field}.{PLACES[check.type]}")
        name = "lines.primaryKey" if check.type.endswith("primary_key_unique") else name
        if name:
            measured = check.diagnostics or {}
            verdicts[name] = f"{check.result.value} {measured.get('percent', measured.get('value'))}"
    return verdicts


if __name__ == "__main__":
    from importlib.metadata import version

    with tempfile.TemporaryDirectory() as temporary:
        verdicts = [_verdicts_of_the_tool(seed, temporary) for seed in SEEDS]
    recorded = {"version": version("datacontract-cli"), "verdicts": verdicts}
    RECORDED.write_text(json.dumps(recorded).replace("}, {", "},\n{") + "\n")
