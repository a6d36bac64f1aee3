"""The kinds of value that a key may hold. Each reads a node and describes itself as JSON Schema.

So the schema that editors use and the checks that loading makes come from one table and cannot drift apart.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.values import parse_number
from airflow_dq_provider.spec.nodes import Members, Node

JsonSchema = dict[str, Any]
_TRUTHS = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "f", "0"), False
)
_GROUPED_DIGITS = re.compile(r"[-+]?\d[\d.]*([, '\u00a0\u202f]\d[\d.]*)+")


@dataclass(frozen=True)
class Shape:
    """A kind of value. ``read`` takes a node and its key's name, and returns the value or raises for bad input."""

    read: Callable[[Node, str], Any]
    schema: JsonSchema

    def about(self, description: str) -> Shape:
        """Return this shape with a description for editors to show."""
        return Shape(self.read, {"description": description, **self.schema})


def text_of(node: Node, key: str) -> str:
    if not isinstance(node.value, str) or node.is_null:
        raise invalid(node.location, f"{key} takes one value, not {node}. If that is meant as text, put it in quotes.")
    return node.value


def _filled(node: Node, key: str) -> str:
    if not (text := text_of(node, key)).strip():
        raise invalid(node.location, f"{key} is blank. Fill it in.")
    return text


def number_of(node: Node, key: str) -> Decimal:
    text = text_of(node, key).strip()
    number = parse_number(text)
    if number is None:
        raise invalid(node.location, f"{key} must be a number, not {node}.{number_advice(text)}")
    digits = format(number.copy_abs(), "f")
    if len((digits.rstrip("0") if "." in digits else digits).lstrip("0").replace(".", "")) > 38:
        raise invalid(node.location, f"{key} {node} has more than 38 digits. Round it.")
    return number


def number_advice(text: str) -> str:
    if _GROUPED_DIGITS.fullmatch(text):
        return " Write decimals with a point, and thousands without a separator."
    if text.endswith("%"):
        return " Leave out the % sign: percentages run from 0 to 100."
    return " Write it in plain digits, such as 1000 or -0.5."


def _boolean(node: Node, key: str) -> bool:
    truth = _TRUTHS.get(text_of(node, key).strip().lower())
    if truth is None:
        raise invalid(node.location, f"{key} must be true or false, not {node}.")
    return truth


TEXT = Shape(text_of, {"type": ["string", "number", "boolean"]})
NON_BLANK = Shape(_filled, {"type": ["string", "number"], "minLength": 1})
NUMBER = Shape(number_of, {"type": ["number", "string"], "pattern": r"^\s*[-+]?[0-9.][0-9a-fA-Fox_.+-]*\s*$"})
BOOLEAN = Shape(_boolean, {"type": "boolean"})


def choice(words: Iterable[str], renamed: Mapping[str, str] | None = None) -> Shape:
    """Return the shape of one of these words, in any letter case.

    ``renamed`` maps old spellings to the words to suggest.
    """
    by_folded = {word.lower(): word for word in words}

    def read(node: Node, key: str) -> str:
        written = text_of(node, key).strip()
        if word := by_folded.get(written.lower()):
            return word
        if successor := (renamed or {}).get(written.lower()):
            raise invalid(node.location, f"'{written}' is not the spelling of this {key}. Write '{successor}'.")
        raise invalid(node.location, f"unknown {key} {node}.{suggest(written, by_folded.values(), most=50)}")

    any_case = "|".join(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", word) for word in by_folded)
    # The enum is what editors complete from. The pattern lets the other letter cases through.
    return Shape(
        read, {"anyOf": [{"enum": list(by_folded.values())}, {"type": "string", "pattern": f"^({any_case})$"}]}
    )


def list_of(item: Shape, *, or_one: bool = False, may_be_empty: bool = False) -> Shape:
    def read(node: Node, key: str) -> tuple[Any, ...]:
        if not isinstance(node.value, list):
            if or_one:
                return (item.read(node, key),)
            raise invalid(node.location, f"{key} must be a list, not {node}. Write it as [first, second].")
        if not node.value and not may_be_empty:
            raise invalid(node.location, f"{key} is an empty list. Give at least one item.")
        items, problems = [], list[Problem]()
        for child in node.value:
            try:
                items.append(item.read(child, key))
            except InvalidInputError as error:
                problems += error.problems
        if problems:
            raise InvalidInputError(problems)
        return tuple(items)

    schema: JsonSchema = {"type": "array", "items": item.schema, **({} if may_be_empty else {"minItems": 1})}
    return Shape(read, {"anyOf": [schema, item.schema]} if or_one else schema)


def scalar_or(scalar: Shape, other: Shape) -> Shape:
    return Shape(
        lambda node, key: (scalar if isinstance(node.value, str) else other).read(node, key),
        {"anyOf": [scalar.schema, other.schema]},
    )


def members_of(node: Node, key: str, example: str = "key: value") -> Members:
    if not isinstance(node.value, dict):
        raise invalid(node.location, f"{key} must be a mapping, not {node}. Write it as {{{example}}}.")
    return node.value


@dataclass(frozen=True)
class Record:
    """A mapping with known keys. A key that is left empty counts as absent."""

    keys: Mapping[str, Shape]
    required: tuple[str, ...] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)
    open: bool = False
    """Whether other keys are ignored rather than refused."""
    advice: Mapping[str, str] = field(default_factory=dict)
    """What to write in place of some unknown keys."""

    def collect(self, members: Members, owner: Node, label: str, problems: list[Problem]) -> dict[str, Any]:
        """Return the values that could be read, and add every error to ``problems``."""
        values = {}
        for name, (key, node) in members.items():
            shape = self.keys.get(name)
            if shape is None:
                if not self.open:
                    problems.append(Problem(key.location, self.unknown(name, members, label)))
            elif not node.is_null:
                try:
                    values[name] = shape.read(node, name if name != "type" else f"{label} type")
                except InvalidInputError as error:
                    problems += error.problems
        for name in self.required:
            if name not in values and (name not in members or members[name][1].is_null):
                problems += self._missing(name, members, owner, label)
        return values

    def _missing(self, name: str, members: Members, owner: Node, label: str) -> list[Problem]:
        # A misspelling of the key has been reported already, with the right spelling.
        strays = (self.unknown(other, members, label) for other in members if other not in self.keys)
        if any(f"'{name}'" in message for message in strays):
            return []
        return [
            Problem(
                members[name][0].location if name in members else owner.location, f"{label} needs '{name}'. Add it."
            )
        ]

    def unknown(self, name: str, members: Members, label: str) -> str:
        """Return the error message for an unknown key."""
        if name in self.renamed:
            return f"'{name}' is a pre-release spelling. Write '{self.renamed[name]}'."
        if name in self.advice:
            return f"unknown key '{name}' in {label}. {self.advice[name]}"
        key, value = members[name]
        if key.plain and value.is_null and name not in self.keys:
            names = list(members)
            before = members[names[names.index(name) - 1]][1]
            if before.plain and before.line == key.line and before is not value:
                # In {value: 0,5} the comma ends the value, and what follows it becomes a key.
                joined = f"{before.value},{name}"
                advice = number_advice(joined) if name[:1].isdigit() else " Put the whole value in quotes."
                return f"the comma in '{joined}' ends the value.{advice}"
        if ":" in name:
            return f"unknown key '{name}' in {label}. Put a space after the colon."
        if not name.isascii():
            return f"unknown key {name!a} in {label}.{suggest(name, self.keys)}"
        return f"unknown key '{name}' in {label}.{suggest(name, self.keys)}"

    @property
    def schema(self) -> JsonSchema:
        return {
            "type": "object",
            "properties": {name: optional(shape.schema) for name, shape in self.keys.items()},
            **({"required": list(self.required)} if self.required else {}),
            "additionalProperties": self.open,
        }

    def shape(self, build: Callable[[dict[str, Any], Node], Any] = lambda values, _: values) -> Shape:
        example = ", ".join(f"{name}: ..." for name in self.required or list(self.keys)[:1])

        def read(node: Node, key: str) -> Any:
            problems: list[Problem] = []
            values = self.collect(members_of(node, key, example), node, key, problems)
            if problems:
                raise InvalidInputError(problems)
            return build(values, node)

        return Shape(read, self.schema)


def optional(schema: JsonSchema) -> JsonSchema:
    rest = {key: value for key, value in schema.items() if key != "description"}
    return {**{key: schema[key] for key in schema.keys() - rest.keys()}, "anyOf": [rest, {"type": "null"}]}


def by_type(variants: Mapping[str, Shape], types: Shape | None = None) -> Shape:
    """Return the shape of a mapping whose ``type`` decides which other keys it has. ``types`` reads that key."""
    untyped = Record({"type": types or choice(variants)}, ("type",), open=True).shape()

    def read(node: Node, key: str) -> Any:
        written = child(node, "type").value
        if isinstance(node.value, dict) and isinstance(written, str) and written in variants:
            return variants[written].read(node, key)
        return variants[untyped.read(node, key)["type"]].read(node, key)

    distinct = {id(shape): shape.schema for shape in variants.values()}
    return Shape(read, {"anyOf": list(distinct.values())})


def child(node: Node, key: str) -> Node:
    """Return the node under a key or, if there is none, the mapping itself, for an error to point at."""
    return node.value[key][1] if isinstance(node.value, dict) and key in node.value else node
