"""Reads the ``condition`` of a schema assertion."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.schemas import CHANGES, ExpectedColumn, ExpectedSchema
from airflow_dq_provider.model.tables import TYPE_WORDS, ColumnType, Family
from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import COLUMN
from airflow_dq_provider.spec.shapes import BOOLEAN, NON_BLANK, NUMBER, Record, Shape, child, choice, list_of, text_of


def _type_word(node: Node, key: str) -> str:
    written = text_of(node, key).strip()
    if ColumnType.parse(written).family is Family.UNKNOWN:
        advice = suggest(written, TYPE_WORDS) or " Use string, number, boolean, date, timestamp or a SQL type."
        raise invalid(node.location, f"unknown column type {node}.{advice}")
    return written


def _position(node: Node, key: str) -> int:
    position = NUMBER.read(node, key)
    if position < 1 or not is_whole(position):
        raise invalid(node.location, f"{key} counts the columns from 1, and this is {node}. Give a whole number.")
    return int(position)


def _column(values: dict[str, Any], _: Node) -> ExpectedColumn:
    others = values.get("exact_type"), values.get("position"), values.get("optional", False)
    return ExpectedColumn(Name.parse(values["name"]), values.get("type", ()), *others)


def _schema(values: dict[str, Any], node: Node) -> ExpectedSchema:
    columns, exact = values.get("columns", ()), values["type"] == "exact_match"
    if not columns and (exact or values.keys().isdisjoint(("forbidden", "unchanged"))):
        raise invalid(node.location, "condition needs 'columns'. Add it.")
    listed = set()
    for column in columns:
        if column.name.stored in listed:
            raise invalid(child(node, "columns").location, f"the column '{column.name}' is listed twice. Remove one.")
        listed.add(column.name.stored)
    unchanged = tuple(change for change in CHANGES if change in values.get("unchanged", ()))
    return ExpectedSchema(columns, exact, values.get("in_order", False), values.get("forbidden", ()), unchanged)


_COLUMN = Record(
    {
        "name": COLUMN,
        "type": list_of(Shape(_type_word, {"type": "string"}), or_one=True).about("Any type of its family will do."),
        "exact_type": NON_BLANK.about("The platform's own type, such as bigint."),
        "position": Shape(_position, NUMBER.schema).about("Its place among the table's columns, from 1."),
        "optional": BOOLEAN.about("The column may be absent."),
    },
    ("name",),
).shape(_column)
SCHEMA_CONDITION = Record(
    {
        "type": choice(["exact_match", "contains"]),
        "columns": list_of(_COLUMN),
        "in_order": BOOLEAN.about("The listed columns must come in this order."),
        "forbidden": list_of(NON_BLANK, or_one=True).about("Columns that must be absent. * is any run of characters."),
        "unchanged": list_of(choice(CHANGES), or_one=True).about(
            "The kinds of change to a column that fail, compared with the previous check."
        ),
    },
    ("type",),
).shape(_schema)
