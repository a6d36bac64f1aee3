"""Reads a collected file, and says what lies downstream of a table. It needs no connection."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import ObjectName, TableRef, split_name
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
    whole = version == FORMAT_VERSION and all(_holds(document.get(key), members) for key, members in _NEEDED.items())
    if not whole or not all(map(_has_figures, document["tables"])):
        raise invalid(Location(str(path)), f"holds no collected metadata. {advice}")
    return dict(document)


def _holds(entries: Any, members: Iterable[str]) -> bool:
    return isinstance(entries, list) and all(
        isinstance(entry, dict) and isinstance(entry.get(member), str) for entry in entries for member in members
    )


def _has_figures(table: Mapping[str, Any]) -> bool:
    usage = table.get("usage") or {}
    return isinstance(usage, dict) and all(isinstance(n, int | None) for n in (table.get("rows"), usage.get("queries")))


def object_name(written: str) -> ObjectName | None:
    """A table's name as a collected file spells it."""
    parts = split_name(written)
    return ObjectName(*(part.stored for part in parts)) if len(parts) == 3 else None


def with_downstream(
    assertions: Iterable[Assertion], publications: Iterable[Publication], file: Path
) -> list[Assertion]:
    downstream = Downstream(read_collected(file), ((read, one.target) for one in publications for read in one.reads))
    names_of = cache(lambda table: tuple(downstream.of(table)))
    return [
        replace(one, downstream=names_of(one.entity.table)) if one.entity.can_have_dmfs else one for one in assertions
    ]


class Downstream:
    """Made once for a file, and then asked about any number of tables.

    ``further`` are edges that the file does not know, such as publications: each is (upstream, made from it).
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
        """The tables and views that are made from it, directly or not, the nearest first."""
        start = str(self._names.pick(table) if isinstance(table, TableRef) else table)
        found, level = {start: None}, [start]
        while level:
            level = sorted({reader for name in level for reader in self._readers.get(name, ())} - found.keys())
            found |= dict.fromkeys(level)
        return [name for name in found if name != start and name not in self._routines]


class TableNames:
    """Tells which table of a collected file the assertion files mean."""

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
