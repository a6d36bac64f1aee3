"""Reads functions, DMFs and procedures, each overload apart."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.collect.objects import Inventory, Routine, as_list, common_facts, is_yes, name_in
from airflow_dq_provider.collect.reader import Reader, View
from airflow_dq_provider.model.names import ObjectName

_VIEWS = (View("functions", "FUNCTIONS", "FUNCTION"), View("procedures", "PROCEDURES", "PROCEDURE"))
_PIECE = re.compile(r'"(?:[^"]|"")*"|\'(?:[^\']|\'\')*\'|.', re.DOTALL)
_ARGUMENT = re.compile(r'\s*("(?:[^"]|"")*"|\S+)\s+(.+?)(?:\s+DEFAULT\s.*)?\s*', re.DOTALL)


def read_routines(reader: Reader, inventory: Inventory) -> list[Routine]:
    found = [
        _routine(row, view.prefix)
        for database, schemas in inventory.schemas_by_database().items()
        for view in _VIEWS
        for row in reader.view(view, database, schemas)
    ]
    return sorted(found, key=lambda routine: (routine.name, routine.types))


def read_functions(reader: Reader, names: Collection[ObjectName]) -> list[Routine]:
    """Read the functions with these names, in any database."""
    found = []
    for database in sorted({name.database for name in names}):
        schemas, own = (sorted({name[part] for name in names if name.database == database}) for part in (1, 2))
        found += [_routine(row, "FUNCTION") for row in reader.view(_VIEWS[0], database, schemas, own, only=True)]
    return [routine for routine in found if routine.name in names]


def _routine(row: Row, prefix: str) -> Routine:
    arguments = list(_arguments(row["ARGUMENT_SIGNATURE"] or ""))
    facts = {
        "arguments": [{"name": name, "type": type_} for name, type_ in arguments],
        "returns": row["DATA_TYPE"],
        "runtime": row.get("RUNTIME_VERSION") or None,
        "packages": as_list(row.get("PACKAGES")),
        "handler": row.get("HANDLER") or None,
        "secure": is_yes(row.get("IS_SECURE")),
        "external": is_yes(row.get("IS_EXTERNAL")),
        **common_facts(row, f"{prefix}_OWNER"),
    }
    return Routine(
        name_in(row, f"{prefix}_CATALOG", f"{prefix}_SCHEMA", f"{prefix}_NAME"),
        "dmf" if is_yes(row.get("IS_DATA_METRIC")) else prefix.lower(),
        tuple(type_ for _, type_ in arguments),
        str(row[f"{prefix}_LANGUAGE"] or "").upper(),
        row[f"{prefix}_DEFINITION"] or None,
        facts,
    )


def _arguments(signature: str) -> Iterator[tuple[str | None, str]]:
    """Yield the names and types in ``(A NUMBER, B TABLE(C NUMBER, D DATE))``."""
    arguments, depth = [""], 0
    for piece in _PIECE.findall(signature.strip().removeprefix("(").removesuffix(")")):
        depth += (piece == "(") - (piece == ")")
        if piece == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += piece
    for argument in filter(str.strip, arguments):
        match = None if argument.strip().startswith("TABLE(") else _ARGUMENT.fullmatch(argument)
        yield (match[1], match[2]) if match else (None, argument.strip())
