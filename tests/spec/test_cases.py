"""Files as people really write them, and ids as DataHub computes them."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from airflow_dq_provider.spec.text import read_text
from tests.support.command import invoke
from tests.support.files import CASES, ROOT

IDS = json.loads((CASES / "datahub-ids.json").read_text(encoding="utf-8"))["cases"]
REFUSED = sorted((CASES / "files" / "refuse").iterdir())
VALID = [*(CASES / "files" / "accept").iterdir(), *CASES.glob("*/checks.yml"), ROOT / "dags" / "shop" / "orders.yml"]


def validator(*flags):
    schema = json.loads(invoke("schema", *flags).out)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize("case", IDS, ids=range(len(IDS)))
def test_datahubs_ids(files, dq, case):
    document = {"version": 1, "assertions": [case["assertion"]]}
    files.text(json.dumps(document))
    assert [one["id"] for one in dq("validate", status=0).json["assertions"]] == [case["id"]]
    validator().validate(document)


def test_datahubs_own_code_gives_our_ids_for_plain_names(files, dq):
    from datahub.emitter.mce_builder import datahub_guid, make_dataset_urn_with_platform_instance

    files.settings(datahub={"env": "dev", "platform_instance": "EMEA"})
    files.text(
        """
        version: 1
        defaults: {entity: 'Shop."Odd (1,2)".Orders', name: n}
        assertions:
          - {type: field, field: [a, B], metric: duplicate_count, condition: {type: equal_to, value: 0}}
          - {type: field, field: a, condition: {type: not_empty}}
          - {type: dmf, function: null_count, fields: [a], expectation: VALUE = 0}
        """
    )
    common = {
        "entity": make_dataset_urn_with_platform_instance("snowflake", "shop.odd (1,2).orders", "EMEA", "DEV"),
        "id_raw": "n",
    }
    assert [one["id"] for one in dq("validate", status=0).json["assertions"]] == [
        datahub_guid({**common, "type": "field", "field": ["a", "B"], "metric": "duplicate_count"}),
        datahub_guid({**common, "type": "field", "field": "a", "operator": "NOT_EMPTY"}),
        datahub_guid({**common, "type": "dmf", "function": "null_count", "fields": ["a"]}),
    ]


@pytest.mark.parametrize("file", REFUSED, ids=lambda file: file.stem)
@pytest.mark.parametrize("command", ["validate", "check", "apply", "register"])
def test_refused_forms(dq, file, command):
    """No sandbox is running, so an attempt to connect would be another error."""
    lines = file.read_text(encoding="utf-8").splitlines()
    (problem,) = dq(command, "--dmf-schema", "a.b", path=file, status=2).json["problems"]
    assert lines[0].rpartition(": ")[2] in problem["message"]
    assert problem["line"] in ([n for n, line in enumerate(lines, 1) if "# here" in line] or range(1, len(lines) + 1))


@pytest.mark.parametrize("file", sorted(VALID), ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_the_json_schema_accepts_what_loading_accepts(file):
    check = validator()
    for document in yaml.safe_load_all(read_text(file)):
        # Editors read YAML 1.2, in which a date is text.
        check.validate(json.loads(json.dumps(document, default=str)))


@pytest.mark.parametrize(
    "name", ["decimal-comma", "duration-without-unit", "misspelt-key", "misspelt-metric", "pre-release-spelling"]
)
def test_the_json_schema_refuses_what_it_can_see(name):
    assert not validator().is_valid(yaml.safe_load(read_text(CASES / "files" / "refuse" / f"{name}.yml")))


def test_the_json_schema_of_the_settings():
    check, settings = validator("--settings"), yaml.safe_load(read_text(ROOT / "dags" / "shop" / "dq.yml"))
    check.validate(settings)
    assert not check.is_valid({**settings, "dmf_shema": "a.b"})
