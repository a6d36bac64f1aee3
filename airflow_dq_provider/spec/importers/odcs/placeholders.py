"""Fills in ``{object}``, ``{property}`` and their like, which stand for names in a rule."""

from __future__ import annotations

import re
from functools import partial

from airflow_dq_provider.model.names import Name, split_name
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.odcs.contract import Element, Property
from airflow_dq_provider.spec.importers.odcs.sql_text import identifier, text_literal

PLACEHOLDER = re.compile(
    r"""(?P<quote>["'`]?)\$?\{\s*(?P<word>object|table|model|property|column|field|schema|dataset|database|catalog"""
    r"""|project)\s*\}(?P=quote)"""
)
"""What stands for a name in the query of a rule, with any quotes around it."""


def with_names(text: str, element: Element) -> str:
    return PLACEHOLDER.sub(partial(_name, element), text)


def _name(element: Element, placeholder: re.Match[str]) -> str:
    """In single quotes a placeholder is text. Other quotes around it are dropped, as in datacontract-cli."""
    table, word = element.table, placeholder["word"]
    if word in ("object", "table", "model"):
        parts = split_name(table.written)
    elif word in ("property", "column", "field"):
        if not isinstance(element, Property) or element.is_repeated:
            raise NotSupportedError(f"{placeholder[0]} needs a column, and {element.place} is none. Write its name.")
        parts = (Name.parse(element.column), *map(Name, element.path))
    else:
        parts = split_name(table.entity)[-2:-1] if word in ("schema", "dataset") else split_name(table.entity)[-3:-2]
        if not parts:
            raise NotSupportedError(f"nothing says what {placeholder[0]} is. Add a server, or pass --default-schema.")
    if placeholder["quote"] == "'":
        return text_literal(".".join(part.text for part in parts), table.context.platform)
    return ".".join(identifier(part, table.context.platform) for part in parts)
