"""Makes assertions of each enforced contract: one for its columns, and one for each constraint.

dbt checks a contract only while it builds the model, and most warehouses enforce no constraint but NOT NULL.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from airflow_dq_provider.model.names import quoted
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, unsupported
from airflow_dq_provider.spec.importers.dbt.generic import Entry
from airflow_dq_provider.spec.importers.dbt.labels import labels, stable_id, tags_of
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest, resolve
from airflow_dq_provider.spec.importers.dbt.names import column_name, table_name

_SIZE = re.compile(r"\s*\(\s*\d+\s*(,\s*\d+\s*)?\)")
_KINDS = {
    "not_null": ("not_null",),
    "unique": ("unique",),
    "primary_key": ("not_null", "unique"),
    "foreign_key": ("foreign_key",),
    "check": ("check",),
    "custom": (),  # Any DDL at all, such as a masking policy.
}


def read_contracts(manifest: Manifest) -> Iterator[Check | Problem]:
    for model in manifest.enabled("model"):
        entity = manifest.entity(model)
        if not entity or not (model["config"].get("contract") or {}).get("enforced"):
            continue
        stem = model["name"] if model.get("version") is None else f"{model['name']}_v{model['version']}"
        seen: Counter[tuple[str, ...]] = Counter()
        for kind, columns, constraint in [("columns", [], {}), *_constraints(model)]:
            words = (*(column.strip('"`') for column in columns), kind)
            seen[words] += 1
            if seen[words] > 1 and kind in ("not_null", "unique"):  # As on a primary key that is also not_null.
                continue
            words += (str(seen[words]),) if seen[words] > 1 else ()
            name = "_".join(("contract", stem, *words))
            try:
                keys = {"name": name, "entity": entity, "platform": manifest.platform}
                keys |= _measured(kind, columns, constraint, model, manifest) | labels(manifest, tags_of(model), model)
                keys["id"] = stable_id(manifest, entity, ("contract", stem, *words), *words)
                yield Check(manifest.location(model), keys)
            except NotSupportedError as error:
                yield unsupported(manifest.position(model, model["name"], *columns[:1]), name, str(error))


def _constraints(model: DbtNode) -> Iterator[tuple[str, list[str], dict[str, Any]]]:
    """Yield what each constraint asks, of which columns. A primary key asks two things."""
    declared = [([_sql_name(column)], one) for column in model["columns"].values() for one in column["constraints"]]
    for columns, constraint in (*declared, *((one.get("columns") or [], one) for one in model.get("constraints", ()))):
        for kind in _KINDS[constraint["type"]]:
            for group in [[column] for column in columns] if kind == "not_null" else [columns]:
                yield kind, group, constraint


def _sql_name(column: dict[str, Any]) -> str:
    return quoted(column["name"]) if column.get("quote") else str(column["name"])


def _measured(kind: str, columns: list[str], constraint: dict[str, Any], model: DbtNode, manifest: Manifest) -> Entry:
    if kind == "columns":
        return {"type": "schema", "condition": {"type": "exact_match", "columns": _columns(model, manifest.platform)}}
    if kind == "check":
        return {"type": "row", "expression": constraint.get("expression")}
    if kind == "not_null" and not column_name(columns[0], manifest.platform):  # A field inside a struct.
        return {"type": "row", "expression": f"{columns[0]} IS NOT NULL"}
    field = _field(columns, manifest.platform)
    if kind == "foreign_key":
        return {"type": "field", "field": field, "condition": _reference(constraint, manifest)}
    return {"use": kind, "field": field}


def _columns(model: DbtNode, platform: str) -> list[dict[str, Any]]:
    """dbt compares the types without their lengths and precisions."""
    columns: dict[str, dict[str, Any]] = {}
    for column in model["columns"].values():
        outer, inside = (_sql_name(column), "") if column.get("quote") else column["name"].partition(".")[::2]
        name = column_name(outer, platform) or outer
        declared = None if inside else column.get("data_type")
        columns.setdefault(name, {"name": name}).update({"exact_type": _SIZE.sub("", declared)} if declared else {})
    return list(columns.values())


def _field(columns: list[str], platform: str) -> str | list[str]:
    names = [column_name(column, platform) or column for column in columns]
    return names[0] if len(names) == 1 else names


def _reference(constraint: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """The other table is ``to``, which compiling turns from a ref() into its name, or else in ``expression``."""
    table, columns = constraint.get("to"), constraint.get("to_columns")
    if not table:
        table, _, rest = (constraint.get("expression") or "").partition("(")
        columns = [column for column in rest.strip().removesuffix(")").split(",") if column.strip()]
    node = resolve(table, manifest.nodes.values())
    entity = manifest.entity(node) if node else table_name(table.strip(), manifest.platform)
    if not entity or not columns:
        raise NotSupportedError("the foreign key does not say plainly what it refers to. Give 'to' and 'to_columns'.")
    return {"type": "references", "entity": entity, "field": _field(columns, manifest.platform)}
