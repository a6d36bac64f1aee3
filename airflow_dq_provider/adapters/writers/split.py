"""What a quarantine asks a platform to write, and how its outputs are told from other tables and files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from airflow_dq_provider.adapters.database import Query
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql.dialect import Dialect

Place = TypeVar("Place", ObjectName, Path)
Role = Literal["good", "bad"]

_MARK_VERSION = 1


@dataclass(frozen=True)
class Split:
    """The rows to write. All its texts are SQL of the source's platform."""

    query: str
    """Selects ``columns``, and then ``failed``, which is NULL for a good row and a JSON list for a bad one."""
    columns: Sequence[str]
    failed: str
    partition: str | None
    """The bracketed condition that the rows meet. Only those rows of an output that meet it too are replaced."""
    source: str
    """What follows FROM to read the source's rows in the partition."""
    query_on_copy: Callable[[str, str], str] | None
    """Takes a query for a copy of those rows, and its one extra column. Returns ``query`` on it, with that column.

    It is None if a condition could mean something else on a copy.
    """

    def columns_of(self, role: Role) -> list[str]:
        return [*self.columns, self.failed] if role == "bad" else list(self.columns)


class Existing(NamedTuple):
    """A table or a file as it is now."""

    types: Mapping[str, str]
    """By column, in order, with any size and scale. They serve only to be compared with each other."""
    note: str = ""
    """Its comment or metadata. It is empty for anything but a plain table or a Parquet file."""


@dataclass(frozen=True)
class Output(Generic[Place]):
    role: Role
    place: Place
    label: str
    """Its name in messages."""
    source: str
    """The source's name in messages."""
    identity: tuple[str, ...]
    """Names the source and the output itself, so that the mark on someone's copy of an output does not count."""

    @property
    def mark(self) -> str:
        return f"airflow-dq:quarantine:{_MARK_VERSION}:{self.role}:{digest(*self.identity)}"

    @property
    def note(self) -> str:
        return f"The {self.role} rows of {self.source}. Keep this mark: {self.mark}"

    def require_ours(self, existing: Existing | None) -> None:
        if existing and self.mark not in existing.note:
            raise invalid(
                None,
                f"{self.label} exists, and quarantine did not make it for the {self.role} rows of {self.source}. "
                "It is never overwritten: choose another name, or remove it yourself.",
            )


@dataclass
class Written:
    good: int
    bad: int
    warnings: list[str] = field(default_factory=list)


def has_columns_for(split: Split, output: Output[Place], existing: Existing, staged: Mapping[str, str]) -> bool:
    """Whether an output has the new rows' columns. With a partition, raise if not: other partitions would be lost."""
    wanted = {name: staged[name] for name in split.columns_of(output.role)}
    if not split.partition:
        return list(existing.types.items()) == list(wanted.items())
    if changed := [name for name in {**wanted, **existing.types} if wanted.get(name) != existing.types.get(name)]:
        raise invalid(
            None,
            f"{output.label} and {output.source} differ in the columns {', '.join(changed)}, or in their types, so "
            "one partition cannot be replaced. Give both the same columns, or run once without a partition.",
        )
    return True


class Writer:
    """The base of all writers. Its statements share one session, and it begins and ends its own transactions."""

    def __init__(self, query: Query, dialect: Dialect) -> None:
        self._query, self._sql = query, dialect

    def _count(self, split: Split, stage: str) -> Written:
        (row,) = self._query(
            f"SELECT COUNT(*) AS DQ_ROWS, COUNT({self._sql.quoted(split.failed)}) AS DQ_BAD FROM {stage}"
        )
        return Written(int(row["DQ_ROWS"] - row["DQ_BAD"]), int(row["DQ_BAD"]))

    def _listed(self, columns: Sequence[str]) -> str:
        return ", ".join(map(self._sql.quoted, columns))

    def _new_rows(self, split: Split, role: Role, stage: str, order: Sequence[str] = ()) -> str:
        """Return the query for one output's share of the staged rows."""
        test = f"{self._sql.quoted(split.failed)} IS {'NOT ' if role == 'bad' else ''}NULL"
        return f"SELECT {self._listed(order or split.columns_of(role))} FROM {stage} WHERE {test}"

    def _with_other_partitions(self, split: Split, role: Role, stage: str, old: str | None) -> str:
        """Return the query for all that an output is to hold, where it has to be written afresh."""
        new = self._new_rows(split, role, stage)
        if not (old and split.partition):
            return new
        others = f"NOT COALESCE({split.partition}, FALSE)"
        return f"SELECT {self._listed(split.columns_of(role))} FROM {old} WHERE {others}\nUNION ALL {new}"
