"""What an importer is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.model.errors import DataQualityError, InvalidInputError
from airflow_dq_provider.model.files import FileTables
from airflow_dq_provider.model.names import TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Location, Problem, UnsupportedCheck
from airflow_dq_provider.model.values import parse_number
from airflow_dq_provider.spec.nodes import Node, parse_documents
from airflow_dq_provider.spec.project_files import yaml_files
from airflow_dq_provider.spec.text import read_text

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}


class Check(NamedTuple):
    """Another tool's check, as one entry of our language in plain Python values. It has a ``name``."""

    location: Location
    keys: dict[str, Any]


class MadeFrom(NamedTuple):
    """Says that one table is made from another. The names are written as an ``entity`` is."""

    platform: str
    table: str
    source: str


class NotSupportedError(DataQualityError):
    """One check cannot be carried over. ``attempt`` reports it, and reading goes on."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.location = location


@dataclass(frozen=True)
class Context:
    """What the other tool would have taken from its connection and its command line."""

    platform: str
    default_schema: str | None = None
    """DATABASE.SCHEMA, as it was written."""
    variables: Mapping[str, str] = field(default_factory=dict)
    files: FileTables = field(default_factory=FileTables)

    def entity(self, written: str) -> str:
        """Return a table's name with the parts that it lacks taken from the default schema."""
        parts = split_name(written)
        if not 1 <= len(parts) <= 3:
            raise NotSupportedError(f"'{written}' is not the name of a table.")
        if len(parts) == 3 or self.files.find(TableRef.of(parts)):
            return written
        if self.default_schema:
            return ".".join([*map(str, split_name(self.default_schema)[: 3 - len(parts)]), written])
        if self.platform in PLATFORMS and PLATFORMS[self.platform].reads_files:
            return written
        raise NotSupportedError(
            f"nothing says where the table '{written}' is. Pass --default-schema DATABASE.SCHEMA "
            "(default_schema in dq.yml and in Airflow)."
        )


def unsupported(location: Location, name: str, reason: str) -> Problem:
    return UnsupportedCheck.of(location, name, reason)


def refused(location: Location, name: str, errors: Iterable[Problem]) -> Problem:
    """Return one report for a check, with all the errors that were found in it."""
    found = list(errors)
    reason = " ".join(dict.fromkeys(error.message for error in found))
    return unsupported(found[0].location or location, name, reason)


def attempt(location: Location, name: str, translate: Callable[[], Iterable[Check | Problem]]) -> list[Check | Problem]:
    """Return what one check translates to, or else why it cannot be carried over."""
    try:
        return list(translate())
    except NotSupportedError as error:
        return [unsupported(error.location or location, name, str(error))]
    except InvalidInputError as error:
        return [refused(location, name, error.problems)]


def yaml_documents(path: Path) -> Iterator[Node | Problem]:
    """Yield the documents of a file, or of each YAML file in a folder, and whatever could not be read."""
    problems: list[Problem] = []
    for file in yaml_files(path, problems):
        slips: list[Problem] = []
        try:
            documents = [node for node in parse_documents(read_text(file), str(file), slips) if not node.is_null]
        except InvalidInputError as error:
            yield from (UnsupportedCheck.of_file(file, one.message, one.location) for one in error.problems)
            continue
        yield from (unsupported(slip.location or Location(str(file)), file.name, slip.message) for slip in slips)
        yield from documents
        if not documents:
            yield UnsupportedCheck.of_file(file, "the file is empty. Fill it in, or delete it.")
    yield from problems


def python_value(node: Node, number: Callable[[Decimal], int | Decimal] = Decimal) -> Any:
    """Return a node as Python values, by the rules of YAML 1.2, which both Soda and ODCS follow."""
    if isinstance(node.value, dict):
        return {key: python_value(value, number) for key, (_, value) in node.value.items()}
    if isinstance(node.value, list):
        return [python_value(item, number) for item in node.value]
    if not node.plain:
        return node.value
    if (parsed := parse_number(node.value)) is not None:
        return number(parsed)
    return None if node.is_null else _BOOLEANS.get(node.value, node.value)
