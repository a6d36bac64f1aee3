"""Checks a contract against the standard's own JSON Schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft201909Validator, ValidationError
from referencing import Registry

from airflow_dq_provider.model.problems import Location, Problem, suggest, warning
from airflow_dq_provider.spec.importers.odcs.values import plain
from airflow_dq_provider.spec.nodes import Node

VERSIONS = ("v3.0", "v3.1", "v3.2")
_UNKNOWN_KEYS = ("unevaluatedProperties", "additionalProperties")


@cache
def _validator(version: str) -> Draft201909Validator:
    schema = json.loads(files(__package__).joinpath("schemas").joinpath(f"{version}.json").read_bytes())
    # What 3.2 requires of a map would also be required of each property that states no type.
    for rule in schema["$defs"]["SchemaBaseProperty"]["allOf"]:
        if "required" in rule.get("then", {}):
            rule["if"]["required"] = ["logicalType"]
    # Given a registry, jsonschema never fetches a reference.
    return Draft201909Validator(schema, registry=Registry())


def schema_errors(contract: Any, version: str) -> list[ValidationError]:
    """Return the faults of a contract that is given as Python values.

    One fault makes the schema count the keys around it as unknown too. Those reports are left out.
    """
    errors = list(_validator(version).iter_errors(contract))
    paths = [(tuple(error.absolute_path), error.validator == "unevaluatedProperties") for error in errors]
    explained = {path[:end] for path, unknown in paths for end in range(len(path) + (not unknown))}
    return [error for error, (path, unknown) in zip(errors, paths, strict=True) if not (unknown and path in explained)]


def schema_warnings(document: Node, version: str) -> Iterator[Problem]:
    for error in schema_errors(plain(document), version):
        path = list(error.absolute_path)
        if error.validator in _UNKNOWN_KEYS and isinstance(error.instance, dict):
            path += [key for key in error.instance if repr(key) in error.message][:1]
        yield warning(_location(document, path), f"by the schema of ODCS {version}, {describe(error)}")


def describe(error: ValidationError) -> str:
    """Return a fault as a sentence. jsonschema's own message may quote pages of the contract."""
    key = next((step for step in reversed(error.absolute_path) if isinstance(step, str)), "the contract")
    if error.validator in _UNKNOWN_KEYS:
        unknown = ", ".join(re.findall(r"'[^']*'", error.message))
        return f"{key} takes no {unknown}. Check the spelling, or move it to customProperties."
    if error.validator == "enum":
        options = [str(option) for option in _as_list(error.validator_value)]
        return f"{key} cannot be {_shown(error.instance)}.{suggest(str(error.instance), options)}"
    if error.validator == "oneOf" and all("required" in one for one in _as_list(error.validator_value)):
        keys = [key for one in _as_list(error.validator_value) for key in one["required"]]
        return f"{key} takes exactly one of {', '.join(keys)}."
    if error.validator in ("oneOf", "anyOf", "not"):
        return f"{key} does not have a form that the standard allows."
    return f"in {key}, {error.message.replace(repr(error.instance), _shown(error.instance))}."


def _as_list(value: Any) -> list[Any]:
    return list(value)


def _shown(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "nothing" if value is None else f"'{str(value)[:80]}'"


def _location(node: Node, path: Sequence[str | int]) -> Location:
    """Return the position of the key, or of the list item, that a path ends at."""
    location = node.location
    for step in path:
        if isinstance(node.value, dict):
            key, node = node.value[str(step)]
            location = key.location
        elif isinstance(node.value, list):
            node = node.value[int(step)]
            location = node.location
    return location
