"""Compiled SQL, source freshness and contracts, on real engines."""

import pytest

from tests.support.command import Command
from tests.support.dbt import Manifest, verdict
from tests.support.files import CASES

SETUP = (CASES / "dbt" / "setup.sql").read_text(encoding="utf-8")


@pytest.fixture
def manifest(database):
    database.execute(SETUP)
    return Manifest(database.adapter, f"{database.name}.{database.schema}")


def test_compiled_sql_is_limited_reduced_and_judged_as_dbt_does(manifest, database, verdicts, tmp_path):
    orders = manifest.model("orders")
    sql = f"\n\nselect id, amount\n\n  from {orders['relation_name']} where amount >= 100 -- three rows\n"
    expected = {
        "plain": ({}, "fail", 3),
        "limited": ({"limit": 2, "error_if": ">2"}, "warn", 2),
        "let_through": ({"warn_if": ">3", "error_if": ">3"}, "pass", 0),
        "summed": ({"fail_calc": "sum(amount)", "warn_if": "> 100", "error_if": "> 450"}, "warn", 450),
        "negative": ({"fail_calc": "-count(*)", "error_if": "> 0"}, "warn", -3),
        # Where only the database can judge a threshold, the value is 2 for a failure and 1 for a warning.
        "fails_by_query": ({"error_if": f"> (select count(*) / 5 from {orders['relation_name']})"}, "fail", 2),
        "warns_by_sum": ({"error_if": "> 1 + 2"}, "warn", 1),
        "always_warns": ({"severity": "warn", "warn_if": ">= 0"}, "warn", 2),
    }
    for name, (config, _, _) in expected.items():
        manifest.singular(name, sql, orders, config=config)
    manifest.singular("spaced_text", f"select 1 from {orders['relation_name']} where length('a \n\nb') <> 5", orders)
    assert verdicts(manifest.write(tmp_path), database.conn) == {
        "spaced_text": verdict("pass", 0),
        **{name: verdict(status, value) for name, (_, status, value) in expected.items()},
    }


def test_source_freshness(manifest, database, tmp_path):
    def source(name, warn, error, rows=None, **members):
        limits = {"warn_after": warn, "error_after": error}
        freshness = {key: {"count": days, "period": "day"} for key, days in limits.items()}
        relation = manifest.source("orders")["relation_name"]
        manifest.source(name, relation_name=relation, freshness=freshness | {"filter": rows}, **members)

    source("fresh", 3, 5, loaded_at_field="shipped_on")
    source("late", 1, 5, loaded_at_field="shipped_on")
    source("always_late", 0, 5, loaded_at_field="shipped_on")
    source("only_warns", 1, None, loaded_at_field="shipped_on")
    source("filtered", 9, 5, "id < 4", loaded_at_field="shipped_on")
    source("by_expression", None, 5, loaded_at_field="cast(ordered_on as timestamp)")
    source("by_query", None, 5, "id < 0", loaded_at_query="select min(shipped_on) from {{this}}")
    source("unchecked", None, None, loaded_at_field="shipped_on")
    source("by_metadata", 1, 2)
    flags = "--from", "dbt", "--conn", database.conn, "--now", "2024-03-13T00:00:00Z", "--skip-unsupported"
    ran = Command(manifest.write(tmp_path))("check", *flags)
    assert {
        name.removeprefix("source_freshness_shop_"): (one["status"], one["severity"], one["value"] / 86400)
        for name, one in ran.results.items()
    } == {
        "fresh": ("pass", "error", 2),
        "late": ("fail", "warn", 2),
        "always_late": ("fail", "warn", 2),
        "only_warns": ("fail", "warn", 2),
        "filtered": ("fail", "error", 8),
        "by_expression": ("pass", "error", 4),
        "by_query": ("fail", "error", 12),
    }
    assert ["loaded_at_field" in one["reason"] for one in ran.json["unsupported"]] == [True]


def test_an_enforced_contract(manifest, database, verdicts, tmp_path):
    def columns(**declared):
        return {
            name: {"name": name, "data_type": kind, "constraints": more} for name, (kind, *more) in declared.items()
        }

    customers, enforced = manifest.model("customers"), {"contract": {"enforced": True}}
    reference = {"type": "foreign_key", "to": "ref('customers')", "to_columns": ["id"]}
    declared = columns(
        id=("int", {"type": "primary_key"}, {"type": "not_null"}),
        customer_id=("integer", reference, {"type": "foreign_key", "expression": f"{customers['relation_name']} (id)"}),
        line=("bigint", {"type": "custom", "expression": "masking policy hidden"}),
        amount=("numeric(38, 6)", {"type": "check", "expression": "amount > 0"}),
        weight=("float8",),
        status=("varchar(4)",),
        code=("varchar",),
        ordered_on=("date",),
        shipped_on=("date",),
        discount=("int",),
    )
    manifest.model(
        "orders",
        config=enforced,
        columns=declared,
        constraints=[{"type": "unique", "columns": ["customer_id", "line"]}],
    )
    manifest.model("returns", config={"contract": {"enforced": False}}, columns=declared)
    failures = {
        "columns": 3,  # line has another type, discount is missing, and note is extra.
        "id_not_null": 2,
        "id_unique": 2,
        "customer_id_foreign_key": 3,
        "customer_id_foreign_key_2": 3,
        "amount_check": 2,
        "customer_id_line_unique": 1,
    }
    expected = {f"contract_orders_{name}": verdict("fail", count) for name, count in failures.items()}
    assert verdicts(manifest.write(tmp_path), database.conn) == expected


def test_a_source_that_is_a_file_is_checked_under_the_name_that_files_gives_it(tmp_path):
    (file := tmp_path / "people.csv").write_text("id\n1\n1\n")
    manifest = Manifest()
    people = manifest.source("people", relation_name="read_csv('people.csv')")
    manifest.test("unique", people, "id", name="it")
    manifest.singular("by_sql", "select * from read_csv('people.csv')", people)
    dq = Command(manifest.write(tmp_path))
    reported = dq("check", "--from", "dbt", status=2).json["unsupported"]
    assert ["--file shop.main.people=PATH" in one["reason"] for one in reported] == [True, True]
    ran = dq("check", "--from", "dbt", "--file", f"shop.main.people={file}")
    assert ran.verdicts == {"it": ("fail", 1), "by_sql": ("fail", 2)}
