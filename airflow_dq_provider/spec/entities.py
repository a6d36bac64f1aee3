"""Turns ``entity`` and ``meta`` into a dataset URN and a table, with the environment's renames applied."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_dq_provider.model.entity import Entity
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import Name, TableRef, split_name
from airflow_dq_provider.model.patterns import fits, has_wildcard
from airflow_dq_provider.model.platforms import FOR_FILES, PLATFORMS
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.tables import ColumnType, TableKind
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import COLUMN, dotted
from airflow_dq_provider.spec.shapes import NON_BLANK, TEXT, Record, Shape, list_of, text_of

_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),(.+),([A-Za-z_]+)\)", re.DOTALL)
_URN_ESCAPES = {"(": "%28", ")": "%29", ",": "%2C"}
_KINDS = {kind.value: kind for kind in TableKind}


_HOW_TO_NAME = (
    "Write DATABASE.SCHEMA.TABLE, a name from 'files', or a URN such as "
    "urn:li:dataset:(urn:li:dataPlatform:snowflake,db.schema.table,PROD), in quotes inside { } or [ ]."
)


class Dataset(NamedTuple):
    """An entity as written. ``urn`` holds its platform, name and environment when it was written as a URN."""

    parts: tuple[Name, ...]
    urn: tuple[str, str, str] | None
    location: Location

    @property
    def table(self) -> TableRef:
        return TableRef.of(self.parts)

    @property
    def is_pattern(self) -> bool:
        return not self.urn and has_wildcard(self.parts[-1])

    def check_complete(self, platform: str) -> None:
        """Raise if the platform needs more parts than the name has."""
        # We never query an unknown platform and only display its names, so they need not be complete.
        if len(self.parts) >= 3 or platform not in PLATFORMS or PLATFORMS[platform].reads_files:
            return
        if self.urn:
            message = "the URN does not name a database, a schema and a table. Add meta.entity_qualified_name."
            raise invalid(self.location, message)
        short = " or ".join(one.name for one in PLATFORMS.values() if one.reads_files)
        advice = f"A shorter name needs 'platform' or --platform to be {short}."
        raise invalid(self.location, f"'{self.table}' names no table. {_HOW_TO_NAME} {advice}")


@lru_cache(maxsize=4096)
def _parse(written: str) -> tuple[tuple[Name, ...], tuple[str, str, str] | None]:
    if match := _URN.fullmatch(written):
        name = match[2]
        for character, escape in _URN_ESCAPES.items():
            name = name.replace(escape, character)
        return split_name(name), (match[1], match[2], match[3])
    parts = split_name(written)
    return (parts if len(parts) <= 3 and not written.lower().startswith("urn:") else ()), None


def _dataset(node: Node, key: str) -> Dataset:
    parts, urn = _parse(text_of(node, key).strip())
    if not parts:
        raise invalid(node.location, f"{key} {node} names no table. {_HOW_TO_NAME}")
    if not urn and "*" in node.value and any(map(has_wildcard, parts[:-1])):
        message = f"only the last part of {key} {node} may hold a *. For several schemas, list them in for_each."
        raise invalid(node.location, message)
    return Dataset(parts, urn, node.location)


def _one_dataset(node: Node, key: str) -> Dataset:
    if (dataset := _dataset(node, key)).is_pattern:
        raise invalid(node.location, f"here {key} must be one table, and {node} is a pattern. Write the table's name.")
    return dataset


ENTITIES = Shape(_dataset, {"type": "string", "minLength": 1})
"""One table, or a pattern."""
ENTITY = Shape(_one_dataset, ENTITIES.schema)
_DECLARED_COLUMN = Record({"col": COLUMN, "native_type": NON_BLANK}, ("col", "native_type"), open=True).shape(
    lambda values, _: (Name.parse(values["col"]), ColumnType.parse(values["native_type"]))
)
META = Record(
    {
        "entity_qualified_name": dotted("DATABASE.SCHEMA.TABLE"),
        "entity_schema": list_of(_DECLARED_COLUMN, may_be_empty=True),
        "entity_kind": TEXT.about(f"For compiling offline: {', '.join(kind.value for kind in TableKind)}."),
    },
    open=True,
).shape()


@dataclass(frozen=True)
class Renames:
    """An environment's ``rename`` rules, keyed by the old name in stored spelling.

    A key of one part matches a database or a schema, and a key of two parts matches ``database.schema``.
    """

    rules: Mapping[tuple[str, ...], tuple[Name, ...]] = field(default_factory=dict)
    places: Mapping[tuple[str, ...], Location] = field(default_factory=dict)
    _names_used: set[tuple[str, ...]] = field(default_factory=set)

    def unused_rule_problems(self) -> Iterator[Problem]:
        """Yield a problem for each rule that matched nothing. A misspelt rule would send a test run to production."""
        others = [".".join(name).lower() for name in self._names_used - self.rules.keys()]
        for rule in self.rules.keys() - self._names_used:
            message = f"this renames {'.'.join(rule).lower()}, which does not occur in these files."
            similar = difflib.get_close_matches(".".join(rule).lower(), others, n=1, cutoff=0.65)
            advice = f" Did you mean '{similar[0]}'?" if similar else ""
            # A run on part of a project may leave some rules unused, so it is an error only if no rule matched.
            is_typo = similar and not self.rules.keys() & self._names_used
            yield Problem(self.places.get(rule), message + advice, "error" if is_typo else "warning")

    def container(self, database: Name, schema: Name) -> tuple[Name, Name]:
        """Return the new names of a database and a schema."""
        self._names_used.update([(database.stored,), (schema.stored,), (database.stored, schema.stored)])
        if pair := self.rules.get((database.stored, schema.stored)):
            return pair[0] if len(pair) == 2 else self._rename_part(database), pair[-1]
        return self._rename_part(database), self._rename_part(schema)

    def _rename_part(self, name: Name) -> Name:
        return self.rules.get((name.stored,), (name,))[0]

    def table(self, ref: TableRef) -> TableRef:
        return TableRef(*self.container(ref.database, ref.schema), ref.name) if self.rules else ref

    def in_filter(self, fragment: Fragment, home: Name) -> Fragment:
        from airflow_dq_provider.sql.parsing import parse_rewritten

        text = self.sql(fragment, home) if self.rules else None
        return parse_rewritten(fragment, text) if text else fragment

    def in_query(self, fragment: Fragment, home: Name) -> Fragment:
        from airflow_dq_provider.sql.parsing import parse_query

        text = self.sql(fragment, home) if self.rules else None
        return parse_query(text, fragment.platform) if text else fragment

    def sql(self, fragment: Fragment, home: Name) -> str | None:
        """Return the SQL with its names renamed, or None if none changes.

        ``home`` is the database of two-part names.
        """
        from airflow_dq_provider.sql.parsing import spell_name

        def rename(mention: Mention) -> str | None:
            object_parts = {"function": 0, "table": 1, "column": 2}[mention.kind]
            cut = len(mention.parts) - object_parts
            if cut not in (1, 2):
                return None
            before = (home, *mention.parts[:cut])[-2:]
            after = self.container(*before)
            # If a rule can move the entity to another database, even an unchanged name needs its database written out.
            if after == before and self._no_schema_moves(home):
                return None
            return spell_name([*after, *mention.parts[cut:]], fragment.platform)

        text = fragment.rewrite(rename)
        return None if text == fragment.text else text

    def _no_schema_moves(self, database: Name) -> bool:
        return not any(len(old) == len(new) == 2 and old[0] == database.stored for old, new in self.rules.items())


def written_table(values: Mapping[str, Any]) -> TableRef:
    """Return the table that an entry's values name, before any rename."""
    return TableRef.of(values.get("meta", {}).get("entity_qualified_name") or values["entity"].parts)


def platform_of(dataset: Dataset, default: str, settings: Settings, renames: Renames) -> str:
    """Return the platform of an entity whose entry names none.

    It is the URN's platform, or for a file one that can read it, or else the default.
    """
    if dataset.urn:
        return dataset.urn[0]
    file = settings.files.find(table := renames.table(dataset.table))
    if dataset.is_pattern:
        file = next((one for one in settings.files.all if fits(table, one.stored_name)), None)
    if file is None:
        return default
    return file.platform or (default if PLATFORMS[default].reads_files else FOR_FILES.name)


def entity_of(
    dataset: Dataset,
    platform: str,
    meta: Mapping[str, Any],
    settings: Settings,
    renames: Renames,
    conn: str | None = None,
) -> Entity:
    if not (qualified := meta.get("entity_qualified_name")):
        dataset.check_complete(platform)
    table = renames.table(TableRef(*qualified) if qualified else dataset.table)
    if dataset.urn:
        stated, name, env = dataset.urn
        if platform != stated:
            raise invalid(dataset.location, f"the URN is on {stated}, but platform says {platform}. Remove platform.")
        if renames.rules and len(dataset.parts) >= 3 and (renamed := renames.table(dataset.table)) != dataset.table:
            case = str.upper if dataset.table.database.text.isupper() else str.lower
            parts = [case(renamed.database.text), case(renamed.schema.text), renamed.name.text]
            name = _urn_name([*(part.text for part in dataset.parts[:-3]), *parts])
    else:
        env = settings.datahub_env
        parts = [part.text.lower() for part in renames.table(dataset.table) if part.text]
        name = _urn_name([settings.platform_instance, *parts] if settings.platform_instance else parts)
    urn = f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"
    kind = _KINDS.get(meta.get("entity_kind", "").lower(), TableKind.TABLE)
    return Entity(urn, platform, table, meta.get("entity_schema", ()), kind, bool(qualified or not dataset.urn), conn)


def _urn_name(parts: Sequence[str]) -> str:
    name = ".".join(parts)
    for character, escape in _URN_ESCAPES.items():
        name = name.replace(character, escape)
    return name
