"""Turns one entry of a file into its assertions, by applying the defaults and then expanding ``for_each``."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_dq_provider.model.assertion import Assertion, Schedule
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Problem, nearest
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.zones import find_zone
from airflow_dq_provider.spec import rules, scalars
from airflow_dq_provider.spec.assertions import ParsedEntry, build_assertion
from airflow_dq_provider.spec.entities import Renames, platform_of
from airflow_dq_provider.spec.freshness import SOURCE_KEYS, WINDOWS, explicit_source, is_learned_keyword, options_of
from airflow_dq_provider.spec.language import ALL_KEYS, PRE_RELEASE_KEYS, TYPE, TYPES, VARIANTS
from airflow_dq_provider.spec.nodes import MAX_TEXT, MAX_TEXT_WORDS, Members, Node
from airflow_dq_provider.spec.shapes import Record, Shape, members_of
from airflow_dq_provider.spec.slips import entry_warnings

MAX_ASSERTIONS = 50_000
TOO_MANY = f"the project passes the limit of {MAX_ASSERTIONS:,} assertions, which is Snowflake's. Split it."
_ANY_ENTRY = Record(dict.fromkeys(ALL_KEYS, Shape(lambda *_: None, {})), renamed=PRE_RELEASE_KEYS)
_ALTERNATIVES = (WINDOWS, ("condition", "expectation"))
_MINOR_KEYS = frozenset(
    "description enabled exclude_nulls failure_severity_config failure_threshold filters incident on_no_data owner "  # noqa: SIM905
    "runbook schedule severity tags timezone".split()
)
"""An error in one of these keys does not stop the rest of the entry from being validated."""


_SQL_READERS: dict[str, Callable[[Node, str], Fragment]] = {
    "filters": scalars.read_filter,
    "statement": lambda node, platform: scalars.read_query(node, "statement", platform),
}


def check_defaults(node: Node, problems: list[Problem]) -> Members:
    """Check the keys of ``defaults``, and return them.

    Their values are read later with each entry, because what a key accepts depends on the entry's type.
    """
    members = members_of(node, "defaults")
    _ANY_ENTRY.collect(members, node, "defaults", problems)
    return members


@dataclass
class TextBudget:
    """How much more text a project may hold. Defaults, ``for_each`` and ``sql_file`` repeat text, as an alias does."""

    left: int = MAX_TEXT

    @property
    def is_spent(self) -> bool:
        """Whether an error has been raised for it, after which no further entry is read."""
        return self.left < 0

    def spend(self, size: int, node: Node) -> None:
        self.left -= size
        if self.is_spent:
            message = f"with defaults, for_each, sql_file and aliases written out, the project passes {MAX_TEXT_WORDS}"
            raise invalid(node.location, message)


@dataclass(frozen=True)
class EntryReader:
    settings: Settings
    renames: Renames
    defaults: Members
    problems: list[Problem]
    given: Mapping[str, Any] = field(default_factory=dict)
    """Extra values for every entry, which a file cannot set."""
    budget: TextBudget = field(default_factory=TextBudget)

    def read(self, node: Node) -> Iterator[Assertion]:
        """Yield the entry's assertions, and add any errors to ``problems``.

        An assertion with only minor errors is still yielded, so that clashes with other entries are reported too.
        """
        if self.budget.is_spent:
            return
        try:
            explicit = members_of(node, "an assertion", "entity: ..., type: ...")
            use = explicit.get("use") or (None if "type" in explicit else self.defaults.get("use"))
            for entry in rules.expand(explicit, use[1]) if use and not use[1].is_null else [explicit]:
                yield from self._read_entry(entry, node)
        except InvalidInputError as error:
            self.problems.extend(error.problems)

    def _read_entry(self, explicit: Members, node: Node) -> Iterator[Assertion]:
        label = self._variant(explicit, node)
        members = self._with_defaults(explicit, VARIANTS[label])
        self.budget.spend(_text_size(members), node)
        values = self._values(members, node, label)
        # Treat a misspelt key as the key that it resembles, so that errors which follow from the typo are not reported.
        unread = {
            nearest(key, ALL_KEYS) or key for key in members.keys() - values.keys() if not members[key][1].is_null
        }
        if unread - _MINOR_KEYS or not values.keys() >= set(VARIANTS[label].required):
            self._with_platform(values, explicit, members)  # Report any errors in its SQL too.
            return
        combinations = list(_combinations(values, members, node))
        self.budget.spend(_text_size(members, len(combinations)) - _text_size(members), node)
        for combination in combinations:
            resolved = self._with_platform({**values, **combination, **self.given}, explicit, members)
            try:
                if "statement" in resolved or label != "sql":
                    yield build_assertion(ParsedEntry(resolved, members, node), self.settings, self.renames)
            except InvalidInputError as error:
                self.problems.extend(error.problems)

    def _with_platform(self, values: dict[str, Any], explicit: Members, members: Members) -> dict[str, Any]:
        """Return the values with the platform set and the SQL parsed in its dialect. SQL that fails is left out."""
        platform = values.get("platform", self.settings.platform)
        dataset = values.get("entity") or next(iter(values.get("for_each", {}).get("entity", ())), None)
        # An entry that names its own platform or connection means the table there, even if a file has that name.
        if dataset and not ("platform" in values and "platform" in explicit) and (dataset.urn or "conn" not in values):
            platform = platform_of(dataset, platform, self.settings, self.renames)
        parsed = {key: value for key, value in values.items() if key not in _SQL_READERS} | {"platform": platform}
        for key in values.keys() & _SQL_READERS.keys():
            try:
                parsed[key] = _SQL_READERS[key](values[key], platform if platform in PLATFORMS else SNOWFLAKE.name)
            except InvalidInputError as error:
                self.problems.extend(error.problems)
        self.problems.extend(entry_warnings(parsed, members))
        return parsed

    def _variant(self, explicit: Members, node: Node) -> str:
        stated = explicit.get("type") or self.defaults.get("type")
        try:
            if stated is None or stated[1].is_null:
                raise invalid(node.location, f"an assertion needs 'type'. Add one of: {', '.join(TYPES)}.")
            kind: str = TYPE.read(stated[1], "assertion type")
        except InvalidInputError:
            _ANY_ENTRY.collect(explicit, node, "an assertion", self.problems)
            raise
        metric = explicit.get("metric") or self.defaults.get("metric")
        return "field metric" if kind == "field" and metric and not metric[1].is_null else kind

    def _with_defaults(self, explicit: Members, variant: Record) -> Members:
        if not self.defaults:
            return explicit
        looped = explicit["for_each"][1].value if "for_each" in explicit else ()
        displaced = {key for group in _ALTERNATIVES if explicit.keys() & group for key in group}
        displaced |= {key for key in ("entity", "field") if key in looped}
        displaced |= self._other_source_keys(explicit) | self._overridden_defaults(explicit, variant)
        members = {key: pair for key, pair in self.defaults.items() if key in variant.keys and key not in displaced}
        members |= explicit
        for key in _inapplicable_keys(members) - explicit.keys():
            members.pop(key, None)
        if "meta" in self.defaults:
            members["meta"] = self._meta(explicit, has_own_entity="entity" in explicit or "entity" in looped)
        return members

    def _overridden_defaults(self, explicit: Members, variant: Record) -> set[str]:
        """Return the default keys that do not apply to this entry, such as ``platform`` when its entity is a URN."""
        loops = self.defaults["for_each"][1].value if "for_each" in self.defaults else ()
        applies = {
            "for_each": bool(loops) and all(key in explicit or key not in variant.keys for key in loops),
            "platform": "entity" in explicit and str(explicit["entity"][1].value).startswith("urn:"),
            "metric": variant is VARIANTS["volume"],
            "exclude_nulls": variant is VARIANTS["field metric"],  # As a default, it is for row conditions.
        }
        return {key for key, ignored in applies.items() if ignored}

    def _other_source_keys(self, explicit: Members) -> set[str]:
        """Return the default keys that do not apply because the entry chooses a freshness source which lacks them."""
        source = explicit_source(explicit)
        return set(SOURCE_KEYS) - options_of(source) if source else set()

    def _meta(self, explicit: Members, *, has_own_entity: bool) -> tuple[Node, Node]:
        """Merge the default ``meta`` with the entry's, key by key.

        Keys that describe the defaults' table are not inherited by an entry with another table.
        """
        default = self.defaults["meta"]
        key, meta = explicit.get("meta") or (default[0], replace(default[1], value={}))
        if not isinstance(default[1].value, dict) or not isinstance(meta.value, dict):
            return explicit.get("meta", default)
        general = () if "entity" in self.defaults else ("entity_schema", "entity_kind")
        inherited = {
            name: pair
            for name, pair in default[1].value.items()
            if not has_own_entity or name in general or not name.startswith("entity_")
        }
        return key, replace(meta, value=inherited | meta.value)

    def _values(self, members: Members, node: Node, label: str) -> dict[str, Any]:
        variant = VARIANTS[label]
        misplaced = [key for key in members if key in ALL_KEYS and key not in variant.keys]
        for key in (key for key in misplaced if not members[key][1].is_null):
            valid_types = " or ".join(name for name, other in VARIANTS.items() if key in other.keys)
            message = f"'{key}' belongs to a {valid_types} assertion, and this is a {label} assertion. Remove it."
            self.problems.append(Problem(members[key][0].location, message))
        members = {key: pair for key, pair in members.items() if key not in misplaced} if misplaced else members
        values = variant.collect(members, node, f"a {label} assertion", self.problems)
        schedule: Schedule | None = values.get("schedule")
        if schedule and not schedule.timezone:
            # An inherited schedule uses the defaults' zone. With each entry's zone, one table could get several
            # schedules.
            inherited = members["schedule"] is self.defaults.get("schedule")
            zone = (self.defaults if inherited else members).get("timezone")
            name = find_zone(str(zone[1].value).strip()) if zone else None
            values["schedule"] = replace(schedule, timezone=name or "UTC")
        return values


def _text_size(members: Members, combinations: int | None = None) -> int:
    """Return how much text an entry holds: as it stands, or with its ``for_each`` written out."""
    sizes = {key: value.size for key, (_, value) in members.items() if key != "meta"}  # Its assertions share ``meta``.
    if combinations is None or "for_each" not in members or not isinstance(loops := members["for_each"][1].value, dict):
        return sum(sizes.values())
    del sizes["for_each"]
    looped = (items.size * combinations // len(items.value) for _, items in loops.values() if items.value)
    return combinations * sum(sizes.values()) + sum(looped)


def _inapplicable_keys(members: Members) -> set[str]:
    """Return which of ``sensitivity`` and ``skip_dates`` do not apply to this entry, and so are not inherited."""
    stated = {key: node for key, (_, node) in members.items() if not node.is_null}
    condition = stated["condition"].value if "condition" in stated else None
    word = (
        condition["type"][1] if isinstance(condition, dict) and "type" in condition else stated.get("lookback_interval")
    )
    if word and is_learned_keyword(word):
        return set()
    return {"sensitivity"} if "cron" in stated else {"sensitivity", "skip_dates"}


def _combinations(values: dict[str, Any], members: Members, node: Node) -> Iterator[dict[str, Any]]:
    loops = values.get("for_each", {})
    for key in ("entity", "field"):
        required = key == "entity" or values["type"] == "field"
        if key in loops and (key in values or not required):
            reason = f"'{key}' is also given beside it" if required else "this type of assertion has no field"
            raise invalid(members["for_each"][0].location, f"for_each lists {key}, but {reason}. Remove one.")
        if required and key not in loops and key not in values:
            raise invalid(node.location, f"an assertion needs '{key}'. Add it here or under defaults.")
    if len(loops.get("entity", ())) > 1 and "entity_qualified_name" in values.get("meta", {}):
        message = "meta.entity_qualified_name would send every entity of for_each to one table. Remove it."
        raise invalid(members["for_each"][0].location, message)
    if math.prod(map(len, loops.values())) > MAX_ASSERTIONS:
        raise invalid(members["for_each"][0].location, TOO_MANY)
    return (dict(zip(loops, chosen, strict=True)) for chosen in itertools.product(*loops.values()))
