"""Parses YAML into a tree that keeps each value's line and column.

PyYAML's own constructors follow YAML 1.1, where NO is false and 010 is eight, and they forget positions. So only its
parser is used, and a scalar stays text until a key says what kind of value it wants.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import PurePath
from typing import Any

import yaml

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.spec.text import locate

MAX_DEPTH = 50
MAX_NODES = 5_000_000
MAX_TEXT = 200_000_000
MAX_TEXT_WORDS = "the limit of 200 MB of text. Keep long lists of values in a table, or split the project."
_TOO_DEEP = f"is nested past the limit of {MAX_DEPTH} levels deep. Flatten it."
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_CORE_TAG = "tag:yaml.org,2002:"
_CORE_TYPES = ("str", "int", "float", "bool", "null", "timestamp", "map", "seq", "merge")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_SQL_COMMENT = re.compile("--|//")
_ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u3000"


@dataclass(slots=True, eq=False)
class Node:
    """``value`` is text, a list of nodes, or a dict from each key's text to the key's node and the value's."""

    value: str | list[Node] | dict[str, tuple[Node, Node]]
    file: str
    line: int
    column: int
    plain: bool = False
    """Whether it is a scalar without quotes. Only such a scalar can be null, a number or a boolean."""
    size: int = 0
    """How many characters its scalars hold, with aliases expanded."""
    joined_comments: tuple[str, ...] = ()
    """SQL comments at the ends of lines that YAML has folded into one, where they would hide the SQL after them."""

    @property
    def location(self) -> Location:
        return Location(self.file, self.line, self.column)

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return "nothing" if self.is_null else f"'{self.value if len(self.value) < 80 else self.value[:77] + '...'}'"
        return "a list" if isinstance(self.value, list) else "a mapping"


Members = dict[str, tuple[Node, Node]]


def node_of(value: Any, at: Location) -> Node:
    """Return a Python value as a YAML node, so that arguments are read by the same rules as files."""
    if type(value) is str:  # Most values are, and the tests below are slow.
        return Node(value, *at, False, len(value))
    if isinstance(value, Mapping):
        members = {str(key): (node_of(key, at), node_of(member, at)) for key, member in value.items()}
        return Node(members, *at, size=sum(node.size for pair in members.values() for node in pair))
    if isinstance(value, (list, tuple, set, frozenset)):
        items = [node_of(item, at) for item in value]
        return Node(items, *at, size=sum(item.size for item in items))
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f} seconds"
    text = "null" if value is None else str(value)
    return Node(text, *at, plain=not isinstance(value, (str, PurePath)), size=len(text))


def parse_documents(text: str, file: str, problems: list[Problem]) -> list[Node]:
    """Return the text's YAML documents. Raise on a syntax error, and add other errors to ``problems``."""
    if odd := _UNPRINTABLE.search(text):
        raise invalid(locate(file, text, odd.start()), f"holds the control character U+{ord(odd[0]):04X}. Remove it.")
    try:
        return _Builder(text, file, problems).build(iter(_LOADER(text).get_event, None))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None


@dataclass(slots=True)
class _OpenCollection:
    node: Node
    anchor: str | None
    nodes_before: int
    text_before: int
    items: list[Node]
    height: int = 1


class _Builder:
    """Builds nodes from parser events without recursion. It counts the size of aliases without expanding them."""

    def __init__(self, text: str, file: str, problems: list[Problem]) -> None:
        self._text = text
        self._file = file
        self._problems = problems
        self._open = [_OpenCollection(Node([], file, 1, 1), None, 0, 0, [])]
        """The collections that are being read, outermost first. The first is the list of documents."""
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._nodes = 0
        self._text_size = 0

    def build(self, events: Iterable[Any]) -> list[Node]:
        """Return the documents. A large file has millions of events, so the usual ones are handled without a call."""
        file, items = self._file, self._open[-1].items
        for event in events:
            kind = type(event)
            if kind is yaml.ScalarEvent:
                text, mark = sys.intern(event.value), event.start_mark
                node = Node(text, file, mark.line + 1, mark.column + 1, not event.style, len(text))
                items.append(node)
                self._nodes += 1
                self._text_size += node.size
                if event.tag:
                    self._apply_tag(node, event.tag)
                if event.anchor:
                    self._anchors[event.anchor] = node, 1, 0
                if ("--" in text or "//" in text) and event.style != "|":
                    node.joined_comments = self._joined_comments(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                items = self._start(event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                items = self._end(is_mapping=kind is yaml.MappingEndEvent)
            elif kind is yaml.AliasEvent:
                items.append(self._alias(event))
        return items

    def _start(self, event: Any) -> list[Node]:
        """Open a collection, and return the list that takes its items."""
        mark = event.start_mark
        items: list[Node] = []
        node = Node(items, self._file, mark.line + 1, mark.column + 1)
        if event.tag:
            self._apply_tag(node, event.tag)
        self._open.append(_OpenCollection(node, event.anchor, self._nodes, self._text_size, items))
        self._nodes += 1
        self._check_limits(mark, 0)
        return items

    def _end(self, *, is_mapping: bool) -> list[Node]:
        """Close the innermost collection, and return the items of the one that holds it."""
        done = self._open.pop()
        node, parent = done.node, self._open[-1]
        if is_mapping:
            node.value = self._members(done.items)
        node.size = self._text_size - done.text_before
        if done.anchor:
            self._anchors[done.anchor] = node, self._nodes - done.nodes_before, done.height
        if done.height >= parent.height:
            parent.height = done.height + 1
        parent.items.append(node)
        return parent.items

    def _joined_comments(self, event: Any) -> tuple[str, ...]:
        if event.end_mark.line == event.start_mark.line:
            return ()
        ends = {line.rstrip() for line in self._lines[event.start_mark.line : event.end_mark.line]}
        ends = {line[match.start() :] for line in ends for match in _SQL_COMMENT.finditer(line)}
        plain = {end.replace("''", "'") if event.style == "'" else end for end in ends}
        return tuple(end for end in plain if re.search(re.escape(end) + r" +\S", event.value))

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.splitlines()

    def _apply_tag(self, node: Node, tag: str) -> None:
        if tag == _CORE_TAG + "str":
            node.plain = False
        elif tag.removeprefix(_CORE_TAG) not in _CORE_TYPES:
            message = f"YAML reads '{tag}' as a tag. If it is part of the value, put the value in quotes."
            self._problems.append(Problem(node.location, message))

    def _alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            message = f"*{event.anchor} needs a complete anchor &{event.anchor} before it. Define one, or quote this."
            raise self._error(event.start_mark, message)
        node, size, height = self._anchors[event.anchor]
        self._nodes += size
        self._text_size += node.size
        self._check_limits(event.start_mark, height)
        self._open[-1].height = max(self._open[-1].height, height + 1)
        return node

    def _check_limits(self, mark: Any, height: int) -> None:
        if len(self._open) - 1 + height > MAX_DEPTH:
            raise self._error(mark, _TOO_DEEP)
        if self._nodes > MAX_NODES:
            message = "with its aliases expanded, the file exceeds the limit of 5 million nodes. Split it."
            raise self._error(mark, message)
        if self._text_size > MAX_TEXT:
            raise self._error(mark, f"with its aliases expanded, the file exceeds {MAX_TEXT_WORDS}")

    def _error(self, mark: Any, message: str) -> InvalidInputError:
        return invalid(Location(self._file, mark.line + 1, mark.column + 1), message)

    def _members(self, items: list[Node]) -> Members:
        members: Members = {}
        merged: list[Node] = []
        keys_and_values = iter(items)
        for key in keys_and_values:
            value = next(keys_and_values)
            if not isinstance(key.value, str):
                message = "YAML reads {{ ... }} as a mapping. Files are never templated; put text in quotes."
                raise invalid(key.location, message)
            if key.value == "<<" and key.plain:
                merged += value.value if isinstance(value.value, list) else [value]
            elif key.value in members:
                message = (
                    f"'{key.value}' is given twice, first on line {members[key.value][0].line}. "
                    "Remove one, or start a new entry with '- '."
                )
                self._problems.append(Problem(key.location, message))
            else:
                members[key.value] = key, value
        for source in merged:
            if not isinstance(source.value, dict):
                raise invalid(source.location, f"'<<' merges a mapping, and this is {source}. Point it at a mapping.")
            members = source.value | members
        return members


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> InvalidInputError:
    problem = error.problem or "it cannot be parsed"
    unclosed = "end of stream" in problem or "could not find expected" in problem
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    location = Location(file, mark.line + 1, mark.column + 1) if mark else Location(file)
    if "nesting" in problem:  # The parser looks ahead, and so may meet its own, higher limit before ours.
        return invalid(location, _TOO_DEEP)
    lines = text.splitlines()
    line = lines[location.line - 1] if location.line <= len(lines) else ""
    # The parser often reports the error one line after an unusual space character.
    if any(space in near for near in lines[max(0, location.line - 2) : location.line] for space in _ODD_SPACES):
        return invalid(location, f"not valid YAML: {problem}. Retype the no-break space on this line or the one above.")
    return invalid(location, f"not valid YAML: {problem}. {_syntax_advice(error, problem, line)}")


def _syntax_advice(error: yaml.MarkedYAMLError, problem: str, line: str) -> str:
    indent = line[: len(line) - len(line.lstrip(" \t-"))]
    start = f"line {error.context_mark.line + 1}" if error.context_mark else "an earlier line"
    clues = (
        ("\t" in indent or "tab character" in problem, "Indent with spaces: YAML allows no tab there."),
        (line.lstrip().startswith("```"), "Remove the Markdown fence."),
        ("escape" in problem or "hexdec" in problem, "A backslash escapes inside double quotes. Use single quotes."),
        (line.startswith(("<<<<<<<", "=======", ">>>>>>>")), "Resolve the merge conflict."),
        ("quoted scalar" in (error.context or ""), f"Close the quote that opens on {start}."),
        (
            "flow" in (error.context or ""),
            f"Close the bracket from {start}, and quote values that hold , [ ] {{ or }}.",
        ),
        ("mapping values" in problem, "Line the key up with its neighbours, or quote a value that holds ': '."),
        ("expected ':'" in problem, "Write 'key: value', with a space after the colon."),
    )
    fallback = "Line the key up with its neighbours, and quote a whole value that starts with a quote or a symbol."
    return next((advice for applies, advice in clues if applies), fallback)
