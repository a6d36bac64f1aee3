"""compile, and the stand-in for DataHub's own commands."""

import json

import pytest
import yaml

from tests.support import outside
from tests.support.command import invoke
from tests.support.files import CASES, HOURLY, ORDERS_URN, expectations, metric, query, rows, volume

DECLARED = {
    "entity_schema": [{"col": "amount", "native_type": "NUMBER(10,2)"}, {"col": "status", "native_type": "TEXT"}]
}
ONE_COLUMN = {"entity_qualified_name": "SHOP.CORE.ORDERS", "entity_schema": [{"col": "id", "native_type": "NUMBER"}]}
INGESTED = """
SELECT metric_name, value::INT FROM snowflake.local.data_quality_monitoring_results WHERE metric_name ILIKE 'datahub__%'
"""


def run_scripts(account, folder):
    account.load(str(folder / "dmf_definitions.sql"))
    account.load(str(folder / "dmf_associations.sql"))
    account.measure()


def as_ingestion_reads(account):
    return {name.split("__")[-1].lower(): value for name, value in account.execute(INGESTED)}


def compatible(path, folder, *others):
    return invoke(
        "assertions", "compile", "-f", path, "-p", "snowflake", "-x", "DMF_SCHEMA=sandbox.dq", "-o", folder, *others
    )


@pytest.mark.parametrize("style", ["native", "datahub"])
def test_declared_types_compile_offline_to_what_apply_would_make(shop, files, dq, tmp_path, style):
    files.settings(style=style)
    known = {"type": "references", "entity": "shop.core.customers", "field": "id"}
    files.write(
        volume(meta=DECLARED), rows(filters="status <> 'void'"), query("SELECT 0"), rows(condition=known, name="known")
    )
    with shop.watching() as sent:
        dq("compile", "-o", tmp_path, status=0)
    assert sent == []
    run_scripts(shop, tmp_path)
    assert dq("plan", status=0).json["changes"] == []
    assert {name: status for name, (status, _) in dq("results").verdicts.items()} == {
        "volume": "pass",
        "rows": "pass",
        "query": "pass",
        "known": "fail",
    }


@pytest.mark.parametrize("declared", [[], [{"col": "amount", "native_type": "NUMBER"}]])
def test_a_datahub_style_script_without_exact_types_needs_no_apply(shop, files, dq, tmp_path, declared):
    files.settings(style="datahub")
    meta = {"entity_schema": [{"col": "id", "native_type": "NUMBER"}, *declared]}
    names, fields = ("min", "max", "sum", "mean", "median", "stddev"), ("id", "amount")
    files.write(*(metric(name, field, name=f"{name} {field}", meta=meta) for name in names for field in fields))
    dq("compile", "-o", tmp_path, status=0)
    run_scripts(shop, tmp_path)
    assert dq("plan", status=0).json["changes"] == []
    assert {status for status, _ in dq("results").verdicts.values()} <= {"pass", "fail"}


def test_a_column_that_is_not_declared_is_looked_up(shop, files, dq, tmp_path):
    files.write(volume(meta=DECLARED), rows("id"))
    dq("compile", "-o", tmp_path, status=0)
    assert "TABLE(DQ_1 NUMBER(38,0))" in (tmp_path / "dmf_definitions.sql").read_text()


def test_what_runs_in_the_pipeline_is_listed_with_the_reason(files, dq, tmp_path):
    fresh = {"type": "freshness", "last_modified_field": "day"}
    files.write(
        volume(name="manual", schedule={"type": "manual"}),
        volume(name="clock", filters="day = CURRENT_DATE"),
        query("SELECT util.f(id) FROM orders", name="udf"),
        query("SELECT COUNT(*) FROM information_schema.tables", name="catalog"),
        {**fresh, "name": "cron", "cron": "0 8 * * *"},
        {**fresh, "name": "stall", "lookback_interval": "1d", "schedule": {"type": "on_table_change"}},
        {
            "name": "schema",
            "type": "schema",
            "condition": {"type": "contains", "columns": [{"name": "id", "type": "number"}]},
        },
    )
    dq("compile", "-o", tmp_path, status=0)
    reasons = {
        one["name"]: one["reason"] for one in json.loads((tmp_path / "compile_report.json").read_text())["in_pipeline"]
    }
    words = {
        "manual": "manual",
        "clock": "clock",
        "udf": "UDF",
        "catalog": "INFORMATION_SCHEMA",
        "cron": "fixed lookback_interval",
        "stall": "loads have stopped",
        "schema": "schema",
    }
    assert {name: word for name, word in words.items() if word in reasons[name]} == words


def test_one_listed_column_is_enough_for_every_case(account, tmp_path):
    """The types of the checked columns are unknown here, as they are to DataHub's compiler."""
    cases = CASES / "verdicts" / "checks.yml"
    document = yaml.safe_load(cases.read_text(encoding="utf-8"))
    first = {"ledger": "ref", "readings": "level", '"order"': '"select"'}
    for number, entry in enumerate(document["assertions"]):
        column = first.get(entry["entity"].split(".")[-1], "id")
        kind = "view" if "sent_orders" in entry["entity"] else "table"
        meta = {"entity_schema": [{"col": column, "native_type": "NUMBER"}], "entity_kind": kind}
        entry |= {"id": f"case_{number}", "schedule": HOURLY, "meta": meta}
    (tmp_path / "in.yml").write_text(yaml.safe_dump(document), encoding="utf-8")
    assert compatible(tmp_path / "in.yml", tmp_path).status == 0
    assert account.datahub.requests == []
    account.load(str(CASES / "verdicts" / "setup.sql"))
    run_scripts(account, tmp_path)
    assert as_ingestion_reads(account) == {
        f"case_{number}": int(expected["status"] == "pass")
        for number, expected in enumerate(expectations(cases).values())
    }


def test_a_column_of_unstated_type_gets_the_verdict_of_its_real_type(shop, files, tmp_path):
    shop.execute(
        "ALTER TABLE shop.core.orders ADD COLUMN ratio FLOAT; "
        "UPDATE shop.core.orders SET ratio = 'NaN', status = '7', day = CURRENT_DATE"
    )
    files.write(
        rows("status", "equal_to", 7, id="digits", meta=ONE_COLUMN),
        rows("status", "in", ["007"], id="padded"),
        rows("ratio", id="nan"),
        {"id": "date", "type": "freshness", "last_modified_field": "day", "lookback_interval": "3 days"},
    )
    assert compatible(files.folder / "checks.yml", tmp_path).status == 0
    run_scripts(shop, tmp_path)
    assert as_ingestion_reads(shop) == {"digits": 1, "padded": 0, "nan": 0, "date": 1}


def test_the_schema_comes_from_datahub_and_upsert_uses_the_same_ids(shop, files, tmp_path):
    from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
    from datahub.metadata import schema_classes as models

    number = models.SchemaFieldDataTypeClass(models.NumberTypeClass())
    fields = [models.SchemaFieldClass(name, number, "NUMBER(10,2)") for name in ("amount", "id")]
    schema = models.SchemaMetadataClass(
        "orders", "urn:li:dataPlatform:snowflake", 0, "", models.OtherSchemaClass(""), fields
    )
    urn = ORDERS_URN.replace("shop.core.orders", "an.old.name")
    properties = models.DatasetPropertiesClass(qualifiedName="SHOP.CORE.ORDERS")
    outside.datahub_graph(shop).emit_mcps([Proposal(entityUrn=urn, aspect=aspect) for aspect in (schema, properties)])
    path = files.write(metric("null_percentage", "amount", "less_than", 5, entity=urn), volume(entity=urn))
    assert compatible(path, tmp_path).status == 0
    run_scripts(shop, tmp_path)
    assert invoke("assertions", "-f", path).status == 0
    results = as_ingestion_reads(shop)
    assert sorted(results.values()) == [0, 1]
    assert sorted(shop.datahub.urns("assertion")) == sorted(f"urn:li:assertion:{id_}" for id_ in results)


def test_leaving_anything_out_by_mistake_fails_and_writes_nothing(account, files, tmp_path):
    path = files.write(volume(meta=ONE_COLUMN), volume(entity="shop.core.unknown"))
    ran = compatible(path, tmp_path / "target")
    assert ran.status == 2
    assert "checks.yml:4:12: error: neither meta.entity_schema nor DataHub" in ran.err
    assert not (tmp_path / "target").exists()


@pytest.mark.parametrize("id_", ["Capitals", "two__parts", "_lead", "straße", "x" * 250])
def test_an_id_that_datahub_would_misread_is_refused(files, tmp_path, id_):
    ran = compatible(files.write(volume(id=id_, meta=ONE_COLUMN)), tmp_path)
    assert (ran.status, "misread" in ran.err) == (2, True)


def test_an_edit_in_the_datahub_style_is_detach_replace_attach(shop, files, dq):
    files.settings(style="datahub")
    files.write(volume(id="has-rows"))
    dq.apply()
    shop.measure()
    files.write(volume(id="has-rows", value=9))
    assert dq("results").verdicts == {"volume": ("error", None)}
    assert dq.apply().actions == ["clear", "create_function", "attach", "detach"]
    shop.measure()
    assert dq("results").verdicts == {"volume": ("fail", None)}
    files.write(volume(id="has-rows", entity="shop.core.customers"))
    dq.apply()
    assert (len(shop.associations()), len(shop.associations("shop.core.customers"))) == (0, 1)


def test_what_the_datahub_style_cannot_do_well_is_said(files, tmp_path):
    on_change = {"schedule": {"type": "on_table_change"}, "meta": ONE_COLUMN}
    path = files.write(
        {"type": "freshness", "last_modified_field": "day", "lookback_interval": "1d", **on_change},
        volume(change_type="absolute", **on_change),
        metric("unique_percentage", "id", "greater_than", 0.99, **on_change),
    )
    ran = compatible(path, tmp_path)
    assert ran.status == 0
    assert "cannot notice" in ran.err
    assert "took it for 99" in ran.err
    assert "cannot use earlier values" in ran.out


@pytest.mark.parametrize(
    ("entry", "column"),
    [
        (volume(group_by=["day"]), "ORDERS.DAY"),
        (metric(field="status", read_as="number"), "ORDERS.STATUS"),
        (
            {"type": "comparison", "metric": "sum", "field": "id", "against": {"entity": "shop.core.customers"}},
            "CUSTOMERS.ID",
        ),
    ],
)
def test_a_script_that_needs_a_type_which_the_files_lack_gets_a_warning(files, dq, tmp_path, entry, column):
    files.write(entry | {"meta": ONE_COLUMN}, volume(meta=ONE_COLUMN, group_by=["id"], name="typed"))
    (said,) = dq("compile", "-o", tmp_path, "--style", "datahub", status=0).said("warning").splitlines()
    assert f"no type for SHOP.CORE.{column}, so" in said
