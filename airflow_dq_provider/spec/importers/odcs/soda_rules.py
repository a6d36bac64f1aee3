"""The ``implementation`` of a custom rule for Soda, which Soda's importer translates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.names import Name, split_name
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError
from airflow_dq_provider.spec.importers.odcs.contract import Element, Property, Table
from airflow_dq_provider.spec.importers.odcs.placeholders import PLACEHOLDER, with_names
from airflow_dq_provider.spec.importers.odcs.sql_text import identifier
from airflow_dq_provider.spec.importers.odcs.values import Keys, keys_of, label, one_or_more
from airflow_dq_provider.spec.importers.soda import table_checks
from airflow_dq_provider.spec.nodes import Node, node_of, parse_documents
from airflow_dq_provider.spec.shapes import text_of

_SECTION = "checks for "
_THRESHOLDS = {
    "must_be": "=",
    "must_not_be": "!=",
    "must_be_greater_than": ">",
    "must_be_greater_than_or_equal_to": ">=",
    "must_be_less_than": "<",
    "must_be_less_than_or_equal_to": "<=",
}


def soda_checks(element: Element, implementation: Node) -> Iterator[Check | Problem]:
    """Yield the checks of one check, of a list of them, or of ``checks for TABLE`` sections."""
    if isinstance(element, Property) and "path" in element.field:
        raise NotSupportedError(f"Soda's checks are on whole columns, and {element.place} is inside one.")
    column = element.column if isinstance(element, Property) else None
    node = _with_names(_parsed(implementation), element)
    keys = keys_of(node, "implementation") if isinstance(node.value, dict) else {}
    if "type" in keys:
        node = node_of(_as_sodacl(keys, column, element.table), node.location)
    if not keys or not all(key.startswith(_SECTION) for key in keys):
        yield from table_checks(node, element.table.entity, element.table.context, column)
        return
    for key, section in keys.items():
        table = _table(key.removeprefix(_SECTION).strip(), element.table, section)
        yield from table_checks(section, table.entity, table.context, column if table is element.table else None)


def _parsed(node: Node) -> Node:
    """Text is YAML of its own. It is moved down, so that its lines count as those of the contract."""
    if not isinstance(node.value, str):
        return node
    problems: list[Problem] = []
    documents = parse_documents("\n" * (node.line - ("\n" not in node.value)) + node.value, node.file, problems)
    if problems:
        raise InvalidInputError(problems)
    if len(documents) != 1:
        raise NotSupportedError("the implementation must be one YAML document of Soda's checks.", node.location)
    return documents[0]


def _with_names(node: Node, element: Element) -> Node:
    if isinstance(node.value, list):
        return replace(node, value=[_with_names(item, element) for item in node.value])
    if isinstance(node.value, dict):
        pairs = [(_with_names(key, element), _with_names(value, element)) for key, value in node.value.values()]
        return replace(node, value={str(key.value): (key, value) for key, value in pairs})
    return replace(node, value=with_names(node.value, element)) if PLACEHOLDER.search(node.value) else node


def _table(name: str, home: Table, section: Node) -> Table:
    if "[" in name:
        raise NotSupportedError(f"nothing defines the filter in '{name}'. Give each check a 'filter'.")
    wanted = [part.stored for part in split_name(name)]
    for table in (home, *home.contract.tables):
        if wanted in ([part.stored for part in split_name(known)] for known in (table.name, table.written)):
            return table
    return Table(home.contract, node_of({"name": name}, section.location))


def _as_sodacl(keys: Keys, column: str | None, table: Table) -> str:
    """Rewrite the form that the standard's own example has: ``type``, ``columns`` and one threshold."""
    bounds = [f"{symbol} {text_of(keys[key], key)}" for key, symbol in _THRESHOLDS.items() if key in keys]
    if len(bounds) != 1 or keys.keys() - {"type", "column", "columns", *_THRESHOLDS}:
        raise NotSupportedError(
            f"a check with a 'type' takes 'columns' and one of {', '.join(_THRESHOLDS)}. Write any other in SodaCL."
        )
    names = [text_of(node, "columns") for node in one_or_more(keys.get("columns") or keys.get("column"))]
    metric = label(keys, "type")
    if not names and column and metric != "row_count":
        names = [column]
    listed = ", ".join(identifier(Name.parse(name), table.context.platform) for name in names)
    return f"{metric}({listed}) {bounds[0]}" if names else f"{metric} {bounds[0]}"
