"""Files and in-memory frames that assertions name as tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from airflow_dq_provider.model.names import ObjectName, TableRef, split_name

FRAME = "frame"


@dataclass(frozen=True)
class FileTable:
    name: TableRef
    format: str
    """``parquet``, ``csv``, ``json`` or ``frame``."""
    path: str = ""
    """An absolute path or a URL, which may hold wildcards."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """How to read it, by the keys of ``dq.yml``."""
    folder: str = ""
    """The folder that a relative path was given from. A ``*`` or ``key=value`` in this part is plain text."""
    frame: Any = field(default=None, compare=False, repr=False)
    platform: str | None = None
    """Set where only one platform can read it, as for a Spark DataFrame."""

    @property
    def stored_name(self) -> ObjectName:
        return ObjectName(*(part.text for part in self.name))


class FileTables:
    """A project's files and frames, found by name in any letter case. Of two with one name, the later wins."""

    def __init__(self, tables: Iterable[FileTable] = ()) -> None:
        self._by_name = {_key(table.name): table for table in tables}

    def find(self, ref: TableRef) -> FileTable | None:
        return self._by_name.get(_key(ref)) if self._by_name else None

    @property
    def all(self) -> list[FileTable]:
        return list(self._by_name.values())

    def to_json(self) -> list[list[Any]]:
        return [[str(one.name), one.format, one.path, dict(one.options), one.folder] for one in self.all]

    @classmethod
    def from_json(cls, stored: Iterable[list[Any]]) -> FileTables:
        return cls(FileTable(TableRef.of(split_name(name)), *rest) for name, *rest in stored)


def _key(ref: TableRef) -> tuple[str, ...]:
    return tuple(part.text.casefold() for part in ref)


def matches_path(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob pattern matches a path, or a folder above it. Both are split at their slashes."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(matches_path(path[skipped:], pattern[1:]) for skipped in range(len(path)))
    return bool(path) and fnmatchcase(path[0], pattern[0]) and matches_path(path[1:], pattern[1:])
