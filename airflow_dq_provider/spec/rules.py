"""``use`` and ``rules``: entries that take their keys from a built-in rule, or from one of the project's own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Location, Problem, suggest
from airflow_dq_provider.spec.defaults import displaced_by, stated
from airflow_dq_provider.spec.language import ANY_ENTRY, BUILT_IN_RULES
from airflow_dq_provider.spec.nodes import Members, Node, node_of
from airflow_dq_provider.spec.shapes import NON_BLANK, Shape, members_of

MAX_RULE_ENTRIES = 1000
_MAX_CHAIN = 50
_ENTRY = {"$ref": "#/definitions/assertion"}
RULES = Shape(
    lambda node, key: members_of(node, key, "positive: {type: field, condition: ...}"),
    {"type": "object", "additionalProperties": {"anyOf": [_ENTRY, {"type": "array", "items": _ENTRY, "minItems": 1}]}},
).about("Reusable checks, by name. An assertion in any file of the project can copy one with `use`.")


class _Rule(NamedTuple):
    name: str
    location: Location
    entries: tuple[Members, ...]


class _Part(NamedTuple):
    """One of the entries that a rule stands for."""

    members: Members
    each_field: bool = False
    """Whether a list of fields means one entry for each, as for the columns of a key that may not be NULL."""


class RuleBook:
    """The rules of a project. Its files are searched for them only once one is defined or asked for."""

    def __init__(self, problems: list[Problem], definitions: Callable[[], Iterable[Members]] = tuple) -> None:
        """``definitions`` gives the ``rules`` of each file."""
        self._problems, self._definitions = problems, definitions
        self._parts: dict[str, list[_Part]] = {}
        self._reported: set[Problem] = set()

    def check(self, names: Iterable[str]) -> None:
        """Report what is wrong with these rules, whether or not anything uses them."""
        for rule in filter(None, [self._rules.get(_folded(name)) for name in names]):
            self._parts_of(rule, ())

    def expand(self, explicit: Members, use: Node) -> list[Members]:
        """Return the entries that an entry with ``use`` stands for."""
        entries = []
        for members, each_field in self._applied(explicit, use, ()):
            fields = members["field"][1].value if "field" in members else None
            if each_field and isinstance(fields, list) and fields:
                entries += [members | {"field": (members["field"][0], one)} for one in fields]
            else:
                entries.append(members)
        return entries

    def with_both_places(self, problems: Iterable[Problem], use: Node, entry: Node) -> Iterator[Problem]:
        """Yield an entry's problems, each with the location of both the rule and its use.

        A problem in the rule itself is reported only for the rule's first use.
        """
        name = _folded(str(use.value))
        rule = None if name in BUILT_IN_RULES else self._rules.get(name)
        own = set(_locations(entry)) if rule else set()
        for problem in problems:
            if not rule:
                yield problem
            elif problem.location in own:
                yield replace(problem, message=f"{problem.message} The rule '{rule.name}' is at {rule.location}.")
            elif problem not in self._reported:
                self._reported.add(problem)
                yield replace(problem, message=f"{problem.message} The rule '{rule.name}' is used at {use.location}.")

    @cached_property
    def _rules(self) -> dict[str, _Rule]:
        rules: dict[str, _Rule] = {}
        for name, (key, node) in (item for members in self._definitions() for item in members.items()):
            if _folded(name) in BUILT_IN_RULES:
                self._problems.append(Problem(key.location, f"'{name}' is a built-in rule. Give this another name."))
            elif other := rules.get(_folded(name)):
                message = f"the rule '{name}' is also defined at {other.location}. Rename or remove one of them."
                self._problems.append(Problem(key.location, message))
            else:
                rules[_folded(name)] = _Rule(name, key.location, tuple(self._entries(name, node)))
        return rules

    def _entries(self, name: str, node: Node) -> Iterator[Members]:
        """Yield a rule's entries, but none with an unknown key. Values are read with each entry that uses the rule."""
        for item in node.value if isinstance(node.value, list) and node.value else [node]:
            if not isinstance(item.value, dict) or not item.value:
                message = f"the rule '{name}' must hold an entry's keys, or a list of entries. Write {{type: ...}}."
                self._problems.append(Problem(item.location, message))
                continue
            before = len(self._problems)
            ANY_ENTRY.collect(item.value, item, f"the rule '{name}'", self._problems)
            if len(self._problems) == before:
                yield item.value

    def _applied(self, explicit: Members, use: Node, chain: tuple[_Rule, ...]) -> list[_Part]:
        name = NON_BLANK.read(use, "use")
        if built_in := BUILT_IN_RULES.get(_folded(name)):
            parts = [_built_in(keys, use.location) for keys in built_in]
        elif rule := self._rules.get(_folded(name)):
            parts = self._parts_of(rule, chain)
        else:
            known = [*BUILT_IN_RULES, *(rule.name for rule in self._rules.values())]
            advice = suggest(name, known, most=50) or " Define it under 'rules' in a file of the project."
            raise invalid(use.location, f"unknown rule {use}.{advice}")
        displaced = displaced_by(explicit)
        return [
            part._replace(members={key: pair for key, pair in part.members.items() if key not in displaced} | explicit)
            for part in parts
        ]

    def _parts_of(self, rule: _Rule, chain: tuple[_Rule, ...]) -> list[_Part]:
        """Return a rule's entries, with the rules that they use written out. ``chain`` holds those that led here."""
        if rule.name in self._parts:
            return self._parts[rule.name]
        if rule in chain:
            circle = " uses ".join(f"'{one.name}' ({one.location})" for one in chain[chain.index(rule) :])
            raise invalid(rule.location, f"the rule {circle} uses '{rule.name}' again. Remove one 'use'.")
        if len(chain) >= _MAX_CHAIN:
            raise invalid(rule.location, f"rules use each other past the limit of {_MAX_CHAIN} levels. Flatten them.")
        parts: list[_Part] = []
        try:
            for members in rule.entries:
                use = stated(members, "use")
                parts += self._applied(members, use, (*chain, rule)) if use else [_Part(members)]
                if len(parts) > MAX_RULE_ENTRIES:
                    message = f"the rule '{rule.name}' exceeds the limit of {MAX_RULE_ENTRIES:,} entries. Split it."
                    raise invalid(rule.location, message)
        except InvalidInputError as error:
            # It is reported here once, and then stands for nothing.
            self._problems += error.problems
            parts = []
        self._parts[rule.name] = parts
        return parts


def _built_in(keys: dict[str, Any], location: Location) -> _Part:
    members = {key: (node_of(key, location), node_of(value, location)) for key, value in keys.items()}
    return _Part(members, each_field=keys is BUILT_IN_RULES["not_null"][0])


def _folded(name: str) -> str:
    return name.strip().lower()


def _locations(node: Node) -> Iterator[Location]:
    yield node.location
    if not isinstance(node.value, str):
        inner = node.value if isinstance(node.value, list) else (one for pair in node.value.values() for one in pair)
        for one in inner:
            yield from _locations(one)
