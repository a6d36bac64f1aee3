"""Projects go through the real dbt and through us, and the two agree."""

import os
import random
import shutil

import duckdb
import pytest

from tests.support import dbt
from tests.support.command import Command
from tests.support.files import CASES

pytestmark = pytest.mark.tools
TESTS = int(os.environ.get("DQ_TEST_DBT_TESTS", "100"))
COLUMNS = {
    "n": ("INTEGER", [-1, 0, 1, 2, 3, 10, 2147483647]),
    "price": ("DECIMAL(6,2)", [-0.5, 0, 1, 1.25, 2, 99.99]),
    "word": ("VARCHAR", ["", " ", "a", "A", "a ", "NO", "null", "010", "10", "é", "a,b", "%"]),
    "flag": ("BOOLEAN", [True, False]),
    '"Day"': ("DATE", ["2024-02-29", "2024-03-01", "1970-01-01"]),
}
WHERES = ("n > 0", "n is null or flag", "word <> 'a'", "not flag", "1 = 0", "price between 0 and 2")
THRESHOLDS = ("!= 0", ">0", "> 1", ">=2", ">3", "> 10", "= 1", "<> 2", "between 2 and 4", "in (1, 3)")


def drawn_table(name, rows, chance):
    def value(pool):
        return "NULL" if not pool or chance.random() < 0.2 else f"'{chance.choice(pool)}'"

    pools = [chance.sample(pool, chance.randint(0, len(pool))) for _, pool in COLUMNS.values()]
    values = ", ".join(f"({', '.join(map(value, pools))})" for _ in range(rows))
    create = f"CREATE TABLE {name} ({', '.join(f'{column} {kind}' for column, (kind, _) in COLUMNS.items())});"
    return create + (f"INSERT INTO {name} VALUES {values};" if rows else "")


def drawn_test(table, tables, chance):
    column, test = (
        chance.choice(list(COLUMNS)),
        chance.choice(["not_null", "unique", "accepted_values", "relationships"]),
    )
    pool, arguments = COLUMNS[column][1], {}
    if test == "accepted_values":
        arguments["values"] = chance.sample(pool, chance.randint(1, len(pool)))
        arguments["quote"] = isinstance(pool[0], str) or chance.random() < 0.5
    elif test == "relationships":
        field = chance.choice(["n", "price"]) if column in ("n", "price") else column
        arguments = {"to": f"source('shop', '{chance.choice(tables)}')", "field": field}
    settings = {
        "where": WHERES,
        "severity": ("warn", "ERROR"),
        "error_if": THRESHOLDS,
        "warn_if": THRESHOLDS,
        "limit": (1, 2, 5),
    }
    config = {key: chance.choice(values) for key, values in settings.items() if chance.random() < 0.3}
    if chance.random() < 0.05:
        config["fail_calc"] = "count(*) * 2"
    return {"test": test, "table": table, "column": column, "arguments": arguments, "config": config}


def can_pass(config):
    keys = ("warn_if",) if config.get("severity") == "warn" else ("warn_if", "error_if")
    broken = " OR ".join(f"failures {config.get(key, '!= 0')}" for key in keys)
    return bool(duckdb.sql(f"FROM range(20) AS t(failures) WHERE NOT ({broken})").fetchall())


def test_drawn_tables_and_built_in_tests(database, verdicts, tmp_path):
    chance = random.Random(database.adapter)
    sizes = {f"table_{rows}": rows for rows in (0, 1, 4, 12, 30, 60)}
    database.execute("".join(drawn_table(name, rows, chance) for name, rows in sizes.items()))
    tables = list(sizes)
    cases = {f"drawn_{at}": drawn_test(tables[at % len(tables)], tables, chance) for at in range(TESTS)}
    project = dbt.DbtProject(tmp_path / "dbt", database.conn)
    project.write("models/sources.yml", dbt.sources_file(cases, database.name, database.schema))
    project.run("test")
    theirs = project.verdicts()
    assert len(theirs) == TESTS
    assert {one[:2] for one in theirs.values()} == {("pass", None), ("fail", "warn"), ("fail", "error")}
    ours = verdicts(project.folder, database.conn)
    for name in (name for name, case in cases.items() if not can_pass(case["config"])):
        assert ours.pop(name)[:2] == theirs.pop(name)[:2]  # Its value differs, as the manual says.
    assert ours == theirs


def test_a_project_with_models_macros_contracts_and_freshness(duck, verdicts, tmp_path):
    duck.execute((CASES / "dbt" / "setup.sql").read_text(encoding="utf-8"))
    duck.execute("CREATE TABLE loads AS SELECT now() - to_hours(n) AS loaded_at, n FROM (VALUES (2), (30), (99)) v(n)")
    project = dbt.DbtProject(shutil.copytree(CASES / "dbt" / "project", tmp_path / "dbt"), duck.conn)
    project.run("source", "freshness")
    ages = {one["unique_id"].split(".")[-1]: one["status"] for one in project.artifact("sources.json")["results"]}
    project.run("run")
    project.run("test")
    ours = verdicts(project.folder, duck.conn)

    statuses = {("pass", None): "pass", ("fail", "warn"): "warn", ("fail", "error"): "error"}
    assert {name: statuses[ours.pop(f"source_freshness_shop_{name}")[:2]] for name in ages} == ages
    assert set(ages.values()) == {"pass", "warn", "error"}
    contract = {name: ours.pop(name) for name in list(ours) if name.startswith("contract_")}
    assert list(contract.values()) == [("pass", None, 0)] * 4
    assert ours == project.verdicts()

    selectors = ("open_orders", "tag:finance", "source:shop.orders")
    flags = [word for selector in selectors for word in ("--select", selector)]
    found = Command(project.folder)("validate", "--from", "dbt", *flags).json["assertions"]
    listed = project.run("--quiet", "ls", "--resource-type", "test", "--output", "name", "--select", *selectors)
    assert {one["name"] for one in found} & ours.keys() == set(listed.stdout.split()) != ours.keys()
