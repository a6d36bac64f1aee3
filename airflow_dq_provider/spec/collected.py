"""Reads a file that ``airflow-dq collect`` wrote, and finds what is downstream of a table, without connecting."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.entity import Dependency, TableKey
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import ObjectName, TableRef, split_name
from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.publication import Publication

FORMAT_VERSION = 1
_NEEDED = {"tables": ("name", "kind"), "dependencies": ("name", "kind", "upstream")}


def read_collected(path: Path) -> dict[str, Any]:
    advice = "Give a file that 'airflow-dq collect' wrote."
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise invalid(Location(str(path)), f"cannot be read: {error.strerror}. {advice}") from None
    except (ValueError, RecursionError) as error:
        at = Location(str(path), getattr(error, "lineno", 1), getattr(error, "colno", 1))
        raise invalid(at, f"is not JSON. {advice}") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise invalid(Location(str(path)), f"has format {version}, and this release reads {FORMAT_VERSION}. Upgrade.")
    is_valid = version == FORMAT_VERSION and all(
        _all_have_text(document.get(key), members) for key, members in _NEEDED.items()
    )
    if not is_valid or not all(map(_has_valid_counts, document["tables"])):
        raise invalid(Location(str(path)), f"holds no collected metadata. {advice}")
    return dict(document)


def _all_have_text(entries: Any, members: Iterable[str]) -> bool:
    return isinstance(entries, list) and all(
        isinstance(entry, dict) and isinstance(entry.get(member), str) for entry in entries for member in members
    )


def _has_valid_counts(table: Mapping[str, Any]) -> bool:
    usage = table.get("usage") or {}
    return isinstance(usage, dict) and all(isinstance(n, int | None) for n in (table.get("rows"), usage.get("queries")))


def object_name(written: str) -> ObjectName | None:
    """Parse a table's name from a collected file. Return None unless it has three parts."""
    parts = split_name(written)
    return ObjectName(*(part.stored for part in parts)) if len(parts) == 3 else None


def dependencies_in(collected: Mapping[str, Any]) -> list[Dependency]:
    key = cache(lambda written: TableKey.of(SNOWFLAKE.name, split_name(written)))
    return [Dependency(key(edge["name"]), key(edge["upstream"])) for edge in collected["dependencies"]]


def with_downstream(
    assertions: Iterable[Assertion], publications: Iterable[Publication], collected: Mapping[str, Any]
) -> list[Assertion]:
    downstream = Downstream(collected, ((read, one.target) for one in publications for read in one.reads))
    names_of = cache(lambda table: tuple(downstream.of(table)))
    return [
        replace(one, downstream=names_of(one.entity.table)) if one.entity.can_have_dmfs else one for one in assertions
    ]


class Downstream:
    """The dependencies in a collected file, indexed to find what is downstream of any table.

    ``further`` are (upstream, downstream) pairs that are not in the file, such as those of publications.
    """

    def __init__(self, collected: Mapping[str, Any], further: Iterable[tuple[ObjectName, ObjectName]] = ()) -> None:
        self._readers: dict[str, set[str]] = defaultdict(set)
        self._routines: set[str] = set()
        for edge in collected.get("dependencies", ()):
            self._readers[edge["upstream"]].add(edge["name"])
            self._routines |= set() if edge["kind"].endswith(("table", "view")) else {edge["name"]}
        for upstream, dependent in further:
            self._readers[str(upstream)].add(str(dependent))
        self._names = TableNames([*self._readers, *(table["name"] for table in collected.get("tables", ()))])

    def of(self, table: TableRef | ObjectName) -> list[str]:
        """Return the tables and views that are built from a table, directly or indirectly, nearest first."""
        start = str(self._names.pick(table) if isinstance(table, TableRef) else table)
        visited, level = {start: None}, [start]
        while level:
            level = sorted({reader for name in level for reader in self._readers.get(name, ())} - visited.keys())
            visited |= dict.fromkeys(level)
        return [name for name in visited if name != start and name not in self._routines]


class TableNames:
    """Resolves a table's name in the assertion files to its spelling in a collected file."""

    def __init__(self, written: Iterable[str]) -> None:
        self._within: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for name in filter(None, map(object_name, written)):
            for depth in range(3):
                self._within[name[:depth]].add(name[depth])

    def pick(self, ref: TableRef) -> ObjectName:
        parts: list[str] = []
        for part in ref:
            parts.append(part.pick(self._within.get(tuple(parts), ())) or part.stored)
        return ObjectName(*parts)
