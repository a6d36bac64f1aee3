"""Tables in Spark and Databricks, and Parquet files that Spark writes. No transaction there spans two tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from uuid import uuid4

from airflow_dq_provider.adapters.database import Query, Row
from airflow_dq_provider.adapters.writers.parquet import ParquetWriter
from airflow_dq_provider.adapters.writers.split import Existing, Split, Written, has_columns_for
from airflow_dq_provider.adapters.writers.tables import TableOutput, TableWriter, replaced_warning
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.sql.dialect import Dialect

_TRANSACTIONAL_FORMATS = ("delta", "iceberg")


class SparkWriter(TableWriter):
    """A Delta or Iceberg table gets its rows in one statement.

    Spark overwrites any other table by first deleting its files, so such a one is built aside and renamed.
    """

    def write(self, split: Split, outputs: Sequence[TableOutput]) -> Written:
        for output in outputs:
            self._restore(output)
        found = {output: self.ours(output) for output in outputs}
        stage, built = self._stage_beside(outputs[0]), dict[TableOutput, ObjectName]()
        source = self._sql.name(*stage)
        try:
            self._query(f"CREATE TABLE {source} AS\n{split.query}")
            written, types = self._count(split, source), self._staged_types(stage)
            fits = {one: now and has_columns_for(split, one, now, types) for one, now in found.items()}
            for output, existing in found.items():
                if not (fits[output] and self._is_transactional(output.place)):
                    built[output] = self._stage_beside(output)
                    self._build(built[output], split, output, source, keeps=bool(existing))
                    written.warnings += [replaced_warning(output)] if existing and not fits[output] else []
            if any(self.ours(output) != found[output] for output in built):
                raise ServiceError("another run has written the same outputs meanwhile, so this one wrote nothing.")
            for output, existing in found.items():
                if output in built:
                    self._swap(output, built[output], exists=bool(existing))
                elif existing:
                    self._overwrite(split, output, source, list(existing.types))
        finally:
            for name in (stage, *built.values()):
                self._tidy_up(f"DROP TABLE IF EXISTS {self._sql.name(*name)}")
        return written

    def describe(self, name: ObjectName) -> Existing | None:
        try:
            types, details = self._description(name)
        except StatementError as error:
            if not error.missing:
                raise
            return None
        return Existing(types, "" if "VIEW" in details.get("Type", "VIEW") else details.get("Comment", ""))

    def _description(self, name: ObjectName) -> tuple[dict[str, str], dict[str, str]]:
        rows = self._query(f"DESCRIBE TABLE EXTENDED {self._sql.name(*name)}")
        types = _types(rows)
        return types, {row["COL_NAME"]: row["DATA_TYPE"] for row in rows[len(types) :]}

    def _is_transactional(self, name: ObjectName) -> bool:
        return self._description(name)[1].get("Provider", "").lower() in _TRANSACTIONAL_FORMATS

    def _overwrite(self, split: Split, output: TableOutput, stage: str, order: Sequence[str]) -> None:
        rows = self._new_rows(split, output.role, stage, order)
        self._query(f"INSERT INTO {self._sql.name(*output.place)} REPLACE WHERE {split.partition or 'TRUE'}\n{rows}")

    def _build(self, name: ObjectName, split: Split, output: TableOutput, stage: str, *, keeps: bool) -> None:
        """Create an output's replacement. Its comment has a new id, by which other runs notice that it was replaced."""
        table = self._sql.name(*output.place)
        if keeps:
            self._query(f"REFRESH TABLE {table}")
        rows = self._with_other_partitions(split, output.role, stage, table if keeps else None)
        note = self._sql.text(f"{output.note} airflow-dq:run:{uuid4().hex}")
        self._query(f"CREATE TABLE {self._sql.name(*name)} COMMENT {note} AS\n{rows}")

    def _swap(self, output: TableOutput, new: ObjectName, *, exists: bool) -> None:
        try:
            if exists:
                self._rename(output.place, _former(output))
            self._rename(new, output.place)
        finally:
            self._restore(output)

    def _restore(self, output: TableOutput) -> None:
        """Clean up ``NAME_dq_old``: drop it if the output exists, and otherwise rename it back."""
        former = self.describe(_former(output))
        if not former or output.mark not in former.note:
            return
        if self.ours(output):
            self._query(f"DROP TABLE {self._sql.name(*_former(output))}")
        else:
            self._rename(_former(output), output.place)

    def _rename(self, old: ObjectName, new: ObjectName) -> None:
        # Spark takes no catalog in the new name, and without one Databricks assumes the session's.
        if new.database:
            self._query(f"USE {self._sql.name(*new[:2])}")
        self._query(f"ALTER TABLE {self._sql.name(*old)} RENAME TO {self._sql.name(*new[1:])}")


def _former(output: TableOutput) -> ObjectName:
    return output.place._replace(name=f"{output.place.name}_dq_old")


def _types(description: Sequence[Row]) -> dict[str, str]:
    return {row["COL_NAME"]: row["DATA_TYPE"] for row in takewhile(lambda row: row["DATA_TYPE"], description)}


class SparkParquetWriter(ParquetWriter):
    """Spark writes a folder of parts. Each output is made of one part, which this process then moves."""

    def __init__(self, query: Query, dialect: Dialect, save: Callable[[str, Mapping[str, Any], str], object]) -> None:
        """``save`` takes a query, metadata for its first column, and the URL of a new folder for its one part."""
        super().__init__(query, dialect)
        self._save = save

    @contextmanager
    def _staged(self, query: str, folder: Path) -> Iterator[str]:
        self._write_to(folder / "probe", "SELECT 1 AS dq_one")
        if not (folder / "probe").is_dir():
            message = f"Spark does not share the folder {folder.parent} with this machine."
            raise invalid(None, f"{message} Put the outputs on a disk that both can see.")
        self._write_to(folder / "stage", query)
        yield self._rows_in(folder / "stage")

    def _write_to(self, folder: Path, query: str) -> None:
        self._query(f"INSERT OVERWRITE DIRECTORY {self._sql.text(f'file:{folder}')} USING parquet\n{query}")

    def _rows_in(self, path: Path) -> str:
        pattern = re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", f"file:{path}")
        return f"parquet.{self._sql.quoted(pattern)}"

    def _types_in(self, rows: str) -> dict[str, str]:
        return _types(self._query(f"DESCRIBE QUERY SELECT * FROM {rows}"))

    def _copy(self, query: str, path: Path, note: str) -> None:
        self._save(query, {"airflow_dq": note}, f"file:{path.parent / 'parts'}")
        (part,) = (path.parent / "parts").glob("*.parquet")
        part.replace(path)
