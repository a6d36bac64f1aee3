"""On every engine, what suggest prints validates, passes on the data that it was drawn from, and catches faults."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
import yaml

from airflow_dq_provider.adapters.duckdb import DuckDbAdapter
from tests.support.command import invoke

pytestmark = pytest.mark.slow
NOT_ON = ("connect", "databricks")
"""The local Spark runs their SQL too, and is slow to plan it."""
IDS = range(1, 201)
ODD = ["NO", "no", "010", " x ", "a'b", "c\\d", "e\nf", "null", "é😀"]


def shop(schema, **changed):
    now = datetime.now(timezone.utc)
    sales = {
        "sale_id": list(IDS),
        "category_id": [n % 7 for n in IDS],
        "country": [("DE", "FR", "NO")[n % 3] for n in IDS],
        "receipt": [f"S-{n * 7}" for n in IDS],
        "email": [f"p{n}@example.com" for n in IDS],
        "clerk": [f"clerk{n % 3}@example.com" for n in IDS],
        "witness": ["Only Person" if n == 9 else "nobody" for n in IDS],
        "Odd_Case": [ODD[n % len(ODD)] for n in IDS],
        "stars": [n % 5 + 1 for n in IDS],
        "price": pa.array([Decimal(n) + Decimal("0.25") for n in IDS], pa.decimal128(10, 2)),
        "balance": [None if n % 50 == 1 else (30.5 if n % 10 == 0 else -30.5) + n % 4 for n in IDS],
        "ratio": [float("nan") if n == 1 else 1.0 for n in IDS],
        "speed": [float("inf") if n == 1 else 1.0 for n in IDS],
        "paid": [n % 2 == 0 for n in IDS],
        "loaded_at": [now - timedelta(hours=n) for n in IDS],
        "due_on": [now.date() + timedelta(days=n) for n in IDS],
    }
    days = [date(2020, 1, 1) + timedelta(days=n // 4) for n in range(200)]
    return {
        ("shop", schema, "sales"): pa.table(sales | changed),
        ("shop", schema, "categories"): pa.table({"id": list(range(7))}),
        ("shop", schema, "nations"): pa.table({"iso": ["DE", "FR", "NO", "US"]}),
        ("shop", schema, "stock"): pa.table({"updated_on": days, "site": ["a", "A", "b", "B"] * 50}),
    }


def parcels(schema, *, spoilt=False):
    """Thirty a day for five weeks. Spoilt, most of yesterday's are missing and one was sent before it was ordered."""
    today = datetime.now(timezone.utc).date()
    ids = [n for n in range(35 * 30) if not (spoilt and 35 <= n < 60)]
    ordered = [today - timedelta(days=n // 30) for n in ids]
    columns = {
        "parcel_id": ids,
        "ordered_on": ordered,
        "Sent": [
            day + timedelta(days=-1 if spoilt and n == 99 else n % 3) for n, day in zip(ids, ordered, strict=True)
        ],
        "price": pa.array([Decimal(n % 90) + Decimal("0.25") for n in ids], pa.decimal128(10, 2)),
        "discount": [n % 90 / 2 for n in ids],
    }
    return {("shop", schema, "parcels"): pa.table(columns)}


@pytest.fixture(scope="module")
def project(project_of):
    faults = {"sale_id": [2, *IDS[1:]], "category_id": [8] * 200, "balance": [30.0] * 200}
    spoilt = shop("spoilt", receipt=[f"S{n}" for n in IDS], **faults) | parcels("spoilt", spoilt=True)
    return project_of(shop("first") | parcels("first") | spoilt)


@pytest.fixture
def suggest(project, engine, monkeypatch):
    """Runs suggest beside the project's dq.yml, and returns the YAML."""
    monkeypatch.chdir(project.files.folder)

    def run(*tables, flags=()):
        ran = invoke("suggest", *(engine.entity("shop", "first", table) for table in tables), *flags)
        assert (ran.status, "warning" in ran.err) == (0, False), ran.err
        return ran.out

    return run


def rules_in(text):
    return {entry["name"]: entry for entry in yaml.safe_load(text)["assertions"]}


def failing(project, text):
    project.files.text(text)
    ran = invoke("check", project.files.folder, "--format", "json")
    assert ran.status in (0, 1), ran.out
    assert len(ran.results) > 1
    return {name for name, (status, _) in ran.verdicts.items() if status != "pass"}


def test_a_key_of_two_columns_and_a_table_that_has_stopped(project, suggest):
    text = suggest("stock")
    rules = rules_in(text)
    assert rules["updated_on, site are unique together"].get("enabled", True)
    assert rules["updated_on is recent"]["enabled"] is False
    assert rules["site is a known value"]["condition"]["value"] == ["A", "B", "a", "b"]
    assert failing(project, text) == set()


def test_usual_days_and_columns_in_order_pass_and_then_catch_a_fault(project, suggest):
    text = suggest("parcels")
    rules = rules_in(text)
    assert rules["each day has the usual number of rows"]["per"] == {"field": "ordered_on", "period": "day"}
    sent, price = (name for name, rule in rules.items() if rule["type"] == "row")
    assert (sent.lower().replace('"', ""), price) == ("sent is not before ordered_on", "price is at least discount")
    assert failing(project, text) == set()
    assert failing(project, text.replace("shop.first.", "shop.spoilt.")) == {
        "each day has the usual number of rows",
        sent,
    }
    assert not any(
        "per" in rule or "expression" in rule for rule in rules_in(suggest("parcels", flags=["--no-values"])).values()
    )


def test_without_values_only_counts_are_read(suggest):
    rules = rules_in(suggest("sales", flags=["--no-values"]))
    assert {name.partition(" ")[2] for name in rules} == {"count", "is unique", "is never null", "is filled as usual"}


def test_a_missing_table_is_bad_input(suggest, engine):
    ran = invoke("suggest", engine.entity("shop", "first", "salez"))
    assert (ran.status, ran.out, "salez" in ran.err) == (2, "", True)


def test_each_kind_of_rule_passes_and_then_catches_a_fault(project, engine, suggest, tmp_path):
    text = suggest("sales")
    rules = rules_in(text)
    conditions = {name: list(rule["condition"].values())[1:] for name, rule in rules.items() if "condition" in rule}
    assert {rule.get("platform", "snowflake") for rule in rules.values()} == {engine.platform}
    assert conditions["row count"] == [150, 300]
    assert conditions["receipt is well formed"] == ["[A-Z]+-[0-9]+"]
    assert conditions["stars is in range"] == [1, 5]
    assert conditions["price is in range"] == [0, 400]
    assert [value for name, value in conditions.items() if "odd_case" in name.lower() and "known" in name] == [
        [sorted(ODD)]
    ]
    assert rules["loaded_at is recent"]["lookback_interval"] == "26 hours"
    assert rules.keys() >= {"email is well formed", "country is in nations", "due_on is not too early"}
    assert not rules.keys() & {"ratio is in range", "speed is in range", "price is unique"}
    assert "@example" not in text
    assert "Only Person" not in text
    (tmp_path / "alone.yml").write_text(text, encoding="utf-8")
    assert invoke("validate", tmp_path / "alone.yml").status == 0
    assert failing(project, text) == set()
    assert failing(project, text.replace("shop.first.", "shop.spoilt.")) == {
        "sale_id is unique",
        "category_id is in categories",
        "receipt is well formed",
        "balance keeps its sign",
    }


def test_no_value_of_a_column_that_the_platform_lists_as_masked_is_copied(tmp_path, monkeypatch):
    with duckdb.connect(tmp_path / "shop.db") as database:
        database.execute(
            "CREATE TABLE sales AS SELECT ['Secret', 'Hidden'][n % 2 + 1] AS tier, ['DE', 'FR'][n % 2 + 1] AS country "
            "FROM range(200) AS numbers(n); CREATE VIEW everything AS SELECT * FROM sales"
        )
    monkeypatch.setattr(DuckDbAdapter, "masked_columns", lambda _, name: {"tier"} if name.name == "sales" else set())
    ran = invoke("suggest", "shop.main", "--conn", f"duckdb:///{tmp_path / 'shop.db'}")
    assert (ran.status, "Secret" in ran.out, ran.out.count("[DE, FR]")) == (0, False, 1)
    assert "the view reads a table with a masked column" in ran.out
