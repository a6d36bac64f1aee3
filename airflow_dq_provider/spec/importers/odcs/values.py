"""Reads a contract's YAML nodes. A key whose value is null counts as absent, as in the standard's own examples."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.spec.importers.base import NotSupportedError, python_value
from airflow_dq_provider.spec.nodes import Node

Keys = dict[str, Node]
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def keys_of(node: Node | None, what: str) -> Keys:
    if node is None:
        return {}
    if not isinstance(node.value, dict):
        raise NotSupportedError(f"{what} must be a mapping of keys, and this is {node}.", node.location)
    return {key: value for key, (_, value) in node.value.items() if not value.is_null}


def items_of(node: Node | None, what: str) -> list[Node]:
    if node is None:
        return []
    if not isinstance(node.value, list):
        raise NotSupportedError(f"{what} must be a list, and this is {node}. Start each item with '- '.", node.location)
    return node.value


def one_or_more(node: Node | None) -> list[Node]:
    return [] if node is None else node.value if isinstance(node.value, list) else [node]


def label(keys: Keys, *names: str) -> str:
    """Return the text of the first of these keys that has some."""
    texts = (keys[name].value for name in names if name in keys)
    return next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")


def plain(node: Node) -> Any:
    """Return a node as Python values. Whole numbers are ints, as the standard's JSON Schema expects."""
    return python_value(node, simplest)


def simplest(number: Decimal) -> int | Decimal:
    """Return a whole number as an int, unless it has more digits than any database holds."""
    return int(number) if number.adjusted() < 40 and is_whole(number) else number


def with_variables(text: str, variables: Mapping[str, str]) -> str:
    """Fill in ``${NAME}`` and ``${NAME:-default}``."""

    def value(match: re.Match[str]) -> str:
        found = variables.get(match[1]) or match[2]
        if found is None:
            raise NotSupportedError(f"the variable {match[1]} has no value. Pass --var {match[1]}=VALUE.")
        return found

    return _VARIABLE.sub(value, text)
