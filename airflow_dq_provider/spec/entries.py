"""Turns one entry of a file into its assertions, by applying the defaults and then expanding ``for_each``."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Problem, nearest, warning
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.schedule import Schedule
from airflow_dq_provider.model.zones import find_zone
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.assertions import build_assertion
from airflow_dq_provider.spec.comparisons import DISTRIBUTION
from airflow_dq_provider.spec.defaults import stated, with_defaults, word_of
from airflow_dq_provider.spec.entities import Renames, platform_of
from airflow_dq_provider.spec.freshness import TIME_SOURCES
from airflow_dq_provider.spec.language import ALL_KEYS, ANY_ENTRY, TYPE, TYPES, VARIANTS
from airflow_dq_provider.spec.nodes import MAX_TEXT, MAX_TEXT_WORDS, Members, Node
from airflow_dq_provider.spec.parsed import ParsedEntry
from airflow_dq_provider.spec.rules import RuleBook
from airflow_dq_provider.spec.shapes import members_of
from airflow_dq_provider.spec.slices import TIME_KEYS
from airflow_dq_provider.spec.slips import entry_warnings
from airflow_dq_provider.spec.spellings import kind_of, misplaced_key_message
from airflow_dq_provider.spec.wildcards import Wildcard, check_wildcard

MAX_ASSERTIONS = 50_000
TOO_MANY = f"the project exceeds the limit of {MAX_ASSERTIONS:,} assertions, which is Snowflake's. Split it."
_QUERIES = ("statement", "failing_rows")
_MINOR_KEYS = frozenset(
    "description enabled exclude_nulls failure_severity_config failure_threshold filters incident on_no_data owner "  # noqa: SIM905
    "runbook schedule severity tags timezone".split()
)
"""An error in one of these keys does not stop the rest of the entry from being validated."""


_SQL_READERS: dict[str, Callable[[Node, str], Fragment]] = {
    "statement": lambda node, platform: scalars.read_query(node, "statement", platform),
    "failing_rows": lambda node, platform: scalars.read_query(node, "failing_rows", platform),
    "expression": lambda node, platform: scalars.read_filter(node, platform, "expression"),
    "last_modified_query": lambda node, platform: scalars.read_query(node, "last_modified_query", platform),
    "last_modified_expression": lambda node, platform: scalars.read_filter(node, platform, "last_modified_expression"),
    "filters": scalars.read_filter,
}
_AGGREGATE_READERS = _SQL_READERS | {"expression": partial(scalars.read_filter, key="expression", aggregate=True)}


def check_defaults(node: Node, problems: list[Problem]) -> Members:
    """Check the keys of ``defaults``, and return them.

    Their values are read later with each entry, because what a key accepts depends on the entry's type.
    """
    members = members_of(node, "defaults")
    ANY_ENTRY.collect(members, node, "defaults", problems)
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
            message = f"with defaults, for_each, sql_file and aliases written out, the project exceeds {MAX_TEXT_WORDS}"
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
    rules: RuleBook | None = None
    """Without it, only the built-in rules are known."""
    wildcards: list[Wildcard] = field(default_factory=list)
    """Gets an item for each assertion that has been read whose table is a pattern."""

    def read(self, node: Node) -> Iterator[Assertion]:
        """Yield the entry's assertions, and add any errors to ``problems``.

        An assertion with only minor errors is still yielded, so that clashes with other entries are reported too.
        """
        if self.budget.is_spent:
            return
        try:
            explicit = members_of(node, "an assertion", "entity: ..., type: ...")
            use = stated(explicit if "use" in explicit or "type" in explicit else self.defaults, "use")
            if not use:
                yield from self._read_entry(explicit, node, self._variant(explicit, node))
                return
            rules = self.rules or RuleBook(self.problems)
            entries, before = rules.expand(explicit, use), len(self.problems)
            try:
                yield from self._read_entries(entries, explicit, node)
            except InvalidInputError as error:
                self.problems.extend(error.problems)
            self.problems[before:] = list(rules.with_both_places(self.problems[before:], use, node))
        except InvalidInputError as error:
            self.problems.extend(error.problems)

    def _read_entries(self, entries: list[Members], explicit: Members, node: Node) -> Iterator[Assertion]:
        """Read the entries of a rule. Each key written beside ``use`` goes only to the entries that can take it."""
        labels = [self._variant(entry, node) for entry in entries]
        wanted = {key for label in labels for key in VARIANTS[label].keys}
        for entry, label in zip(entries, labels, strict=True):
            unwanted = wanted - VARIANTS[label].keys.keys()
            kept = {key: pair for key, pair in entry.items() if key not in unwanted or key not in explicit}
            if "field" in unwanted and "for_each" in explicit:
                key, loops = explicit["for_each"]
                others = {name: pair for name, pair in members_of(loops, "for_each").items() if name != "field"}
                kept["for_each"] = key, replace(loops, value=others)
            yield from self._read_entry(kept, node, label)

    def _read_entry(self, explicit: Members, node: Node, label: str) -> Iterator[Assertion]:
        members = with_defaults(explicit, self.defaults, label)
        self.budget.spend(_text_size(members), node)
        values = self._values(members, node, label)
        # Treat a misspelt key as the key that it resembles, so that errors which follow from the typo are not reported.
        unread = {
            nearest(key, ALL_KEYS) or key for key in members.keys() - values.keys() if not members[key][1].is_null
        }
        required = set(VARIANTS[label].required)
        if not (unread <= _MINOR_KEYS and required <= values.keys()):
            self._with_platform(values, explicit, members)  # Report any errors in its SQL too.
            return
        combinations = _combinations(values, members, node, label)
        if "for_each" in members:
            self.budget.spend(_text_size(members, len(combinations)) - _text_size(members), node)
        for combination in combinations:
            chosen = {**values, **combination, **self.given}
            entry = ParsedEntry(self._with_platform(chosen, explicit, members), members, node)
            try:
                if required | (chosen.keys() & TIME_SOURCES) <= entry.values.keys():
                    assertion = build_assertion(entry, self.settings, self.renames)
                    if chosen["entity"].is_pattern:
                        check_wildcard(entry)
                        for_table = partial(self._for_table, entry._replace(values=chosen), explicit)
                        self.wildcards.append(Wildcard(assertion, for_table))
                    yield assertion
            except InvalidInputError as error:
                self.problems.extend(error.problems)

    def _for_table(self, entry: ParsedEntry, explicit: Members, name: Name) -> Assertion:
        pattern = entry.values["entity"]
        values = entry.values | {"entity": pattern._replace(parts=(*pattern.parts[:-1], name))}
        parsed = self._with_platform(values, explicit, entry.members)
        if missing := values.keys() - parsed.keys() - {"filters", *TIME_KEYS}:  # Its SQL, on another platform.
            raise invalid(entry.at(*missing), f"this cannot be run on {values['entity'].table}. Narrow the pattern.")
        return build_assertion(entry._replace(values=parsed), self.settings, self.renames)

    def _with_platform(self, values: dict[str, Any], explicit: Members, members: Members) -> dict[str, Any]:
        """Return the values with the platform set and the SQL parsed in its dialect. SQL that fails is left out."""
        platform = values.get("platform", self.settings.platform)
        dataset = values.get("entity") or next(iter(values.get("for_each", {}).get("entity", ())), None)
        # An entry that names its own platform or connection means the table there, even if a file has that name.
        if dataset and not ("platform" in values and "platform" in explicit) and (dataset.urn or "conn" not in values):
            platform = platform_of(dataset, platform, self.settings, self.renames)
        parsed = values | {"platform": platform}
        written = {key: parsed.pop(key) for key in _SQL_READERS if key in values}
        for key, sql in written.items():
            if key == "filters" and values.get("type") == "sql" and not _takes_rows(parsed) and key not in explicit:
                continue
            try:
                read = (_AGGREGATE_READERS if values.get("type") == "aggregate" else _SQL_READERS)[key]
                parsed[key] = read(sql, platform if platform in PLATFORMS else SNOWFLAKE.name)
            except InvalidInputError as error:
                self.problems.extend(error.problems)
        if written and parsed.keys() & _QUERIES and not _takes_rows(parsed):
            self._drop_row_choices(parsed, explicit, members)
        self.problems.extend(entry_warnings(parsed, members))
        return parsed

    def _drop_row_choices(self, values: dict[str, Any], explicit: Members, members: Members) -> None:
        """Remove ``filters``, ``window`` and ``per`` from a query that does not read ``dq_table``.

        One that the entry states itself is an error. One that it inherits is dropped silently.
        """
        query = next(key for key in _QUERIES if key in values)
        advice = "Write dq_table in place of the table's name"
        for key in ("filters", *TIME_KEYS):
            if values.pop(key, None) and key in explicit:
                message = f"'{key}' has no effect, because {query} never reads dq_table. {advice}, or remove '{key}'."
                self.problems.append(Problem(members[key][0].location, message))
        tables = [one.table for one in values.get("for_each", {}).get("entity", ())]
        # A bare name is in the entity's schema, so over several schemas it may name each entity in turn.
        several = len(tables) > 1 and not all(_reads(values[query], table) for table in tables)
        if several or ("entity" in values and values["entity"].is_pattern):
            message = f"{query} never reads dq_table, so every table would get the same result. {advice}."
            self.problems.append(warning(members[query][1].location, message))

    def _variant(self, explicit: Members, node: Node) -> str:
        given = stated(explicit if "type" in explicit else self.defaults, "type")
        try:
            if given is None:
                raise invalid(node.location, f"an assertion needs 'type'. Add one of: {', '.join(TYPES)}.")
            kind: str = TYPE.read(given, "assertion type")
        except InvalidInputError:
            ANY_ENTRY.collect(explicit, node, "an assertion", self.problems)
            raise
        return _variant_of(kind, explicit, self.defaults, node)

    def _values(self, members: Members, node: Node, label: str) -> dict[str, Any]:
        variant = VARIANTS[label]
        if not members.keys() <= variant.keys.keys():
            members = self._without_misplaced(members, label)
        words = f"a {label} assertion" if label in ("field", "sql", "comparison") else kind_of(label)
        values = variant.collect(members, node, words, self.problems)
        schedule: Schedule | None = values.get("schedule")
        if schedule and not schedule.timezone:
            # An inherited schedule uses the defaults' zone. With each entry's zone, one table could get several
            # schedules.
            inherited = members["schedule"] is self.defaults.get("schedule")
            zone = (self.defaults if inherited else members).get("timezone")
            name = find_zone(str(zone[1].value).strip()) if zone else None
            values["schedule"] = _in_zone(schedule, name or "UTC")
        return values

    def _without_misplaced(self, members: Members, label: str) -> Members:
        """Report and leave out the keys that only other types of assertion have."""
        misplaced = [key for key in members if key in ALL_KEYS and key not in VARIANTS[label].keys]
        for key in (key for key in misplaced if not members[key][1].is_null):
            types = [*dict.fromkeys(name.split()[0] for name, other in VARIANTS.items() if key in other.keys)]
            message = misplaced_key_message(key, label, types)
            self.problems.append(Problem(members[key][0].location, message))
        return {key: pair for key, pair in members.items() if key not in misplaced}


@lru_cache(maxsize=1024)
def _in_zone(schedule: Schedule, zone: str) -> Schedule:
    return replace(schedule, timezone=zone)


def _variant_of(kind: str, explicit: Members, defaults: Members, node: Node) -> str:
    """Return which variant of its type an entry is. Its own keys decide before the defaults do."""
    if kind == "sql":
        query = _first_stated(("failing_rows", "statement"), explicit, defaults)
        return "sql with failing_rows" if query == "failing_rows" else kind
    if kind not in ("field", "comparison"):
        return kind
    metric = stated(explicit if "metric" in explicit else defaults, "metric")
    if kind == "field":
        return "field metric" if metric else kind
    if _first_stated(("key", "metric"), explicit, defaults) == "key":
        return "comparison by key"
    if not metric:
        raise invalid(node.location, "a comparison needs 'metric', such as row_count, or 'key'. Add one of them.")
    by_metric = {"row_count": "comparison of row counts", DISTRIBUTION: "comparison of distributions"}
    return by_metric.get(word_of(metric), kind)


def _first_stated(keys: tuple[str, ...], explicit: Members, defaults: Members) -> str | None:
    inherited = (key for key in keys if key not in explicit and stated(defaults, key))
    return next(itertools.chain((key for key in keys if stated(explicit, key)), inherited), None)


def _takes_rows(values: dict[str, Any]) -> bool:
    """Whether the entry has a query that reads ``dq_table``."""
    mentions = (mention for key in _QUERIES if key in values for mention in values[key].mentions)
    return any(mention.is_dq_table for mention in mentions)


def _text_size(members: Members, combinations: int | None = None) -> int:
    """Return how much text an entry holds: as it stands, or with its ``for_each`` written out."""
    sizes = {key: value.size for key, (_, value) in members.items() if key != "meta"}  # Its assertions share ``meta``.
    if combinations is None or "for_each" not in members or not isinstance(loops := members["for_each"][1].value, dict):
        return sum(sizes.values())
    del sizes["for_each"]
    looped = (items.size * combinations // len(items.value) for _, items in loops.values() if items.value)
    return combinations * sum(sizes.values()) + sum(looped)


def _combinations(values: dict[str, Any], members: Members, node: Node, label: str) -> list[dict[str, Any]]:
    loops = values.get("for_each", {})
    for key in ("entity", "field"):
        required = key in VARIANTS[label].keys
        if key in loops and (key in values or not required):
            reason = f"the assertion also has its own '{key}'" if required else "this type of assertion has no field"
            raise invalid(members["for_each"][0].location, f"for_each lists {key}, but {reason}. Remove one.")
        if required and key not in loops and key not in values:
            raise invalid(node.location, f"an assertion needs '{key}'. Add it here or under defaults.")
    if not loops:
        return [{}]
    if len(loops.get("entity", ())) > 1 and "entity_qualified_name" in values.get("meta", {}):
        message = "meta.entity_qualified_name would make every entity of for_each check the same table. Remove it."
        raise invalid(members["for_each"][0].location, message)
    if math.prod(map(len, loops.values())) > MAX_ASSERTIONS:
        raise invalid(members["for_each"][0].location, TOO_MANY)
    return [dict(zip(loops, chosen, strict=True)) for chosen in itertools.product(*loops.values())]


def _reads(query: Fragment, table: TableRef) -> bool:
    named = (mention.table_from(table) for mention in query.mentions)
    return any(one and one.assumed == table.assumed for one in named)
