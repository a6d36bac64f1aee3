"""A pair of Parquet files. Both are written in full under other names, and then renamed, the bad one first.

No file system renames two files at once. If a run is killed between the two, the next run finishes its work.
"""

from __future__ import annotations

import fcntl
import glob
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from airflow_dq_provider.adapters.writers.split import Existing, Output, Split, Writer, Written, has_columns_for
from airflow_dq_provider.model.errors import ServiceError

FileOutput = Output[Path]

_RUN = re.compile(r"airflow-dq:run:[0-9a-f]{32}")


class ParquetWriter(Writer, ABC):
    def write(self, split: Split, outputs: Sequence[FileOutput]) -> Written:
        bad, good = outputs
        try:
            with ExitStack() as locks:
                for path in sorted(one.place for one in outputs):
                    locks.enter_context(_locked(path))
                _finish_renaming(bad, good)
                try:
                    written = self._write_aside(split, outputs)
                    _rename(outputs)
                finally:
                    _finish_renaming(bad, good)
        except OSError as error:
            raise ServiceError(f"{bad.label} and {good.label} cannot be written: {error}") from None
        return written

    def _write_aside(self, split: Split, outputs: Sequence[FileOutput]) -> Written:
        found = [self._ours(output) for output in outputs]
        for output in outputs:
            _aside(output).parent.mkdir()
        folder, run = _aside(outputs[-1]).parent, f"airflow-dq:run:{uuid4().hex}"
        with self._staged(split.query, folder) as stage:
            for output, existing in zip(outputs, found, strict=True):
                if existing and split.partition:
                    has_columns_for(split, output, existing, self._stored_types(stage, folder))
            for output, existing in zip(outputs, found, strict=True):
                old = self._rows_in(output.place) if existing else None
                rows = self._with_other_partitions(split, output.role, stage, old)
                self._copy(rows, _aside(output), f"{output.note} {run}")
            written = self._count(split, stage)
        for output in outputs:
            output.require_ours(_described(output.place))  # Someone may have put a file there meanwhile.
        self._query("SELECT 1")  # This raises if the run has been cancelled.
        return written

    def _ours(self, output: FileOutput) -> Existing | None:
        existing = _described(output.place)
        output.require_ours(existing)
        return existing and existing._replace(types=self._types_in(self._rows_in(output.place)))

    @abstractmethod
    def _staged(self, query: str, folder: Path) -> AbstractContextManager[str]:
        """Store a query's rows, if need be in the folder, and yield what follows FROM to read them."""

    @abstractmethod
    def _rows_in(self, path: Path) -> str:
        """Return what follows FROM to read one file."""

    @abstractmethod
    def _types_in(self, rows: str) -> dict[str, str]: ...

    def _stored_types(self, stage: str, folder: Path) -> dict[str, str]:
        """Return the types that the staged columns will have in a file."""
        return self._types_in(stage)

    @abstractmethod
    def _copy(self, query: str, path: Path, note: str) -> None:
        """Write one file, with the note somewhere in its key-value metadata. Its folder is ours to use."""


def _aside(output: FileOutput) -> Path:
    """Return where a new file is written first. Its dot and its extension keep readers of the folder away from it."""
    return output.place.with_name(f".{output.place.name}.dq-new") / "rows.tmp"


def _described(path: Path) -> Existing | None:
    """Return a file's metadata, without its columns."""
    import duckdb

    if not os.path.lexists(path):
        return None
    with suppress(duckdb.Error), duckdb.connect() as session:
        if path.is_file():
            found = session.execute("SELECT value FROM PARQUET_KV_METADATA(?)", [glob.escape(str(path))]).fetchall()
            return Existing({}, " ".join(value.decode(errors="replace") for (value,) in found))
    return Existing({})


def _rename(outputs: Sequence[FileOutput]) -> None:
    with ExitStack() as old_files:
        for output in outputs:
            with _aside(output).open("rb") as new:
                os.fsync(new.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(output.place, _aside(output))
                # While the old file is open, the rename does not wait for its space to be freed.
                old_files.enter_context(output.place.open("rb"))
        for output in outputs:
            _aside(output).replace(output.place)


def _finish_renaming(bad: FileOutput, good: FileOutput) -> None:
    """Put a good file in place if the bad file of the same run is there already, and remove what else is left."""

    def run_of(path: Path) -> list[str]:
        return _RUN.findall(existing.note) if (existing := _described(path)) else []

    if (run := run_of(_aside(good))) and run == run_of(bad.place):
        good.require_ours(_described(good.place))
        _aside(good).replace(good.place)
    for output in (bad, good):
        shutil.rmtree(_aside(output).parent, ignore_errors=True)


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    """Wait for any other run that writes this file. The system releases the lock of a process that dies."""
    path = output.with_name(f".{output.name}.dq-lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_nlink:  # The run that we waited for has removed it.
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return
