"""JSON Schemas of the YAML files, for editors. They are built from the same definitions that validate the files."""

from __future__ import annotations

from airflow_dq_provider.spec.language import ALL_KEYS, VARIANTS
from airflow_dq_provider.spec.loader import DOCUMENT
from airflow_dq_provider.spec.settings import SETTINGS_SCHEMA
from airflow_dq_provider.spec.shapes import JsonSchema, choice, optional

_DRAFT = "http://json-schema.org/draft-07/schema#"


def assertions_schema() -> JsonSchema:
    return {
        "$schema": _DRAFT,
        "title": "airflow-dq assertions, version 1",
        **DOCUMENT.schema,
        "anyOf": [{"required": ["assertions"]}, {"required": ["publications"]}, {"required": ["rules"]}],
        "patternProperties": {"^x-": {}},
        "definitions": _definitions(),
    }


def settings_schema() -> JsonSchema:
    return {
        "$schema": _DRAFT,
        "title": "airflow-dq settings (dq.yml)",
        **SETTINGS_SCHEMA,
        "definitions": _definitions(),
    }


def _definitions() -> JsonSchema:
    """Return the schemas of an entry and of ``defaults``. No key is required, as ``defaults`` may supply any."""
    forms: dict[str, list[JsonSchema]] = {key: [] for key in ALL_KEYS}
    keys_by_type: dict[str, dict[str, None]] = {}
    for name, variant in VARIANTS.items():
        keys_by_type.setdefault(name.split()[0], {}).update(dict.fromkeys(variant.keys))
        for key, shape in variant.keys.items():
            if shape.schema not in forms[key]:
                forms[key].append(shape.schema)
    properties = {
        key: optional(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}) for key, schemas in forms.items()
    }
    by_type = [
        {
            "if": {"properties": {"type": choice([name]).schema}, "required": ["type"]},
            "then": {"properties": {key: {"type": "null"} for key in ALL_KEYS if key not in keys}},
        }
        for name, keys in keys_by_type.items()
    ]
    return {
        "defaults": {"type": "object", "properties": properties, "additionalProperties": False},
        "assertion": {"allOf": [{"$ref": "#/definitions/defaults"}, *by_type]},
    }
