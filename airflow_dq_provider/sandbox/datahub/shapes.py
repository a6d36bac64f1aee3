"""The small type language of ``aspects.shapes``, and checking JSON against it.

A check returns the value as the server would store it. Complaints follow the wording of Rest.li's validator, because
DataHub's client looks for some of its phrases.
"""

import json
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from airflow_dq_provider.sandbox.datahub.urns import UrnError, parse_urn


class ShapeError(ValueError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"ERROR :: {path or '/'} :: {problem}")


class Shape(Protocol):
    def check(self, value: Any, path: str) -> Any: ...


def _expect(value: Any, path: str, name: str, *types: type) -> None:
    if value is None:
        raise ShapeError(path, "null is not allowed")
    if type(value) not in types:  # `isinstance` would accept a boolean as a number.
        raise ShapeError(path, f"{json.dumps(value)[:80]} cannot be coerced to {name}")


@dataclass(frozen=True)
class Plain:
    name: str
    python_type: type

    def check(self, value: Any, path: str) -> Any:
        _expect(value, path, self.name, self.python_type)
        return value


@dataclass(frozen=True)
class Integer:
    name: str
    bits: int

    def check(self, value: Any, path: str) -> Any:
        _expect(value, path, self.name, int)
        if not -(1 << self.bits - 1) <= value < 1 << self.bits - 1:
            raise ShapeError(path, f"{value} does not fit in a {self.bits}-bit integer")
        return value


@dataclass(frozen=True)
class Float:
    name: str = "float"

    def check(self, value: Any, path: str) -> float:
        """Round to a 32-bit float, and return it with the fewest digits that identify it, as Java prints it."""
        _expect(value, path, self.name, int, float)
        try:
            stored = _narrow(float(value))
            whole = int(stored) == stored
        except OverflowError:
            raise ShapeError(path, f"{value} does not fit in a 32-bit float") from None
        if whole:
            return stored
        candidates = (float(f"{stored:.{digits}g}") for digits in range(1, 10))
        return next(candidate for candidate in candidates if _narrow(candidate) == stored)


def _narrow(value: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", value))[0])


@dataclass(frozen=True)
class UrnOf:
    entity_types: tuple[str, ...]

    def check(self, value: Any, path: str) -> Any:
        _expect(value, path, "urn", str)
        try:
            parse_urn(value, *self.entity_types)
        except UrnError as error:
            raise ShapeError(path, str(error)) from None
        return value


@dataclass(frozen=True)
class Enum:
    name: str
    symbols: tuple[str, ...]

    def check(self, value: Any, path: str) -> Any:
        _expect(value, path, self.name, str)
        if value not in self.symbols:
            raise ShapeError(path, f'"{value}" is not an enum symbol of {self.name} ({" ".join(self.symbols)})')
        return value


@dataclass(frozen=True)
class ListOf:
    item: Shape

    def check(self, value: Any, path: str) -> list[Any]:
        _expect(value, path, "array", list)
        return [self.item.check(item, f"{path}/{index}") for index, item in enumerate(value)]


@dataclass(frozen=True)
class MapOf:
    item: Shape

    def check(self, value: Any, path: str) -> dict[str, Any]:
        _expect(value, path, "map", dict)
        return {key: self.item.check(item, f"{path}/{key}") for key, item in value.items()}


@dataclass(frozen=True)
class Record:
    name: str
    fields: Mapping[str, Shape]
    required: tuple[str, ...]

    def check(self, value: Any, path: str) -> dict[str, Any]:
        _expect(value, path, "record", dict)
        stored = {}
        for name, item in value.items():
            if name not in self.fields:
                raise ShapeError(f"{path}/{name}", "unrecognized field found but not allowed")
            stored[name] = self.fields[name].check(item, f"{path}/{name}")
        for name in self.required:
            if name not in value:
                raise ShapeError(f"{path}/{name}", "field is required but not found and has no default value")
        return stored


@dataclass(frozen=True)
class Union:
    members: Mapping[str, Record]

    def check(self, value: Any, path: str) -> dict[str, Any]:
        _expect(value, path, "union", dict)
        if len(value) != 1:
            raise ShapeError(path, "DataMap should have exactly one entry for a union type")
        [(tag, item)] = value.items()
        if tag not in self.members:
            raise ShapeError(path, f'"{tag}" is not a member type of union ({" ".join(self.members)})')
        return {tag: self.members[tag].check(item, f"{path}/{tag}")}


_BUILT_IN: dict[str, Shape] = {
    "string": Plain("string", str),
    "boolean": Plain("boolean", bool),
    "int": Integer("int", 32),
    "long": Integer("long", 64),
    "float": Float(),
    "urn": UrnOf(()),
}


class Declarations:
    """The types that a text declares. The grammar is described at the top of ``aspects.shapes``."""

    def __init__(self, text: str) -> None:
        self.records: dict[str, Record] = {}
        self.enums: dict[str, Enum] = {}
        self._named = dict(_BUILT_IN)
        for statement in re.split(r"\n(?=\S)", re.sub(r"#.*", "", text).strip()):
            kind, name, *words = statement.split()
            short_name = name.rpartition(".")[2]
            if kind == "record":
                self._named[short_name] = self.records[short_name] = self._record(name, words)
            elif kind == "enum":
                self._named[name] = self.enums[name] = Enum(name, tuple(words))
            elif kind == "union":
                self._named[name] = Union({self.records[word].name: self.records[word] for word in words})
            else:
                raise ValueError(f"Unknown kind of declaration: {statement}")

    def _record(self, name: str, words: list[str]) -> Record:
        fields = dict(word.split(":") for word in words)
        return Record(
            f"com.linkedin.{name}",
            {field.removesuffix("?"): self._shape(text) for field, text in fields.items()},
            tuple(field for field in fields if not field.endswith("?")),
        )

    def _shape(self, text: str) -> Shape:
        if text.startswith("["):
            return ListOf(self._shape(text[1:-1]))
        if text.startswith("{"):
            return MapOf(self._shape(text[1:-1]))
        if text.startswith("urn("):
            return UrnOf(tuple(text[4:-1].split("|")))
        return self._named[text]
