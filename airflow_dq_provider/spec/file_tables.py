"""``files`` in ``dq.yml`` and on the command line, and the frames of the Python API."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.files import FRAME, FileTable, FileTables
from airflow_dq_provider.model.names import TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.model.values import is_whole
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.shapes import (
    BOOLEAN,
    NON_BLANK,
    NUMBER,
    TEXT,
    Record,
    Shape,
    choice,
    list_of,
    members_of,
    scalar_or,
)

_FORMATS = {"parquet": ("parquet", "pq"), "csv": ("csv", "tsv", "txt"), "json": ("jsonl", "ndjson", "json")}
_COMPRESSIONS = ("gz", "zst", "snappy")


def _count(node: Node, key: str) -> int:
    if (number := NUMBER.read(node, key)) < 0 or not is_whole(number):
        raise invalid(node.location, f"{key} is a number of lines, so give a whole number from 0 up.")
    return int(number)


def _types(node: Node, key: str) -> dict[str, str]:
    return {name: NON_BLANK.read(value, key) for name, (_, value) in members_of(node, key, "zip: VARCHAR").items()}


_TEXT_OPTIONS = {
    "types": Shape(_types, {"type": "object", "additionalProperties": {"type": "string"}}).about(
        "The types of some columns, in place of the guessed ones."
    ),
    "date_format": NON_BLANK.about("In the platform's notation, such as %d/%m/%Y on DuckDB."),
    "timestamp_format": NON_BLANK,
}
_CSV_OPTIONS = {
    "delimiter": TEXT,
    "header": BOOLEAN.about("Whether the first line names the columns. By default it does."),
    "quote": TEXT,
    "escape": TEXT,
    "null_values": list_of(TEXT, or_one=True).about("The texts that stand for NULL, besides an empty cell."),
    "decimal": choice([".", ","]).about("The decimal mark."),
    "encoding": choice(["utf-8", "utf-16", "latin-1"]),
    "skip": Shape(_count, NUMBER.schema).about("How many lines come before the header."),
    "empty_rows": choice(["skip", "keep"]).about("What to do with a row that has only delimiters."),
}
_UNION = {"union_by_name": BOOLEAN.about("Whether the files may differ in their columns. What one lacks is NULL.")}
_OPTIONS = {"parquet": _UNION, "json": _TEXT_OPTIONS, "csv": _TEXT_OPTIONS | _CSV_OPTIONS | _UNION}
_PATH = NON_BLANK.about("A file, or a pattern with * or **. It may be a URL that the platform can read.")
_ENTRY = scalar_or(
    Shape(lambda node, key: {"path": _PATH.read(node, key)}, _PATH.schema),
    Record({"path": _PATH, "format": choice(_FORMATS), **_OPTIONS["csv"]}, ("path",)).shape(),
)


class WrittenFile(NamedTuple):
    """An entry of ``files``, whose path may still be relative."""

    name: TableRef
    path: str
    keys: Mapping[str, Any]
    """All but the path."""
    location: Location | None

    def in_folder(self, folder: Path, replaced: FileTable | None) -> FileTable:
        """Return the file with its path resolved. If this entry is only a path, keep the options of ``replaced``."""
        options = dict(self.keys)
        format_ = options.pop("format", None) or format_of(self.path)
        if replaced and not self.keys:
            format_ = format_ if format_ and format_ != format_of(replaced.path) else replaced.format
            options = {key: value for key, value in replaced.options.items() if key in _OPTIONS[format_]}
        if not format_:
            message = f"the extension of '{self.path}' does not show its format. End it in .parquet, .csv or .jsonl"
            advice = f"or write {{path: ..., format: {' or '.join(_FORMATS)}}} in dq.yml."
            raise invalid(self.location, f"{message}, {advice}")
        for other in options.keys() - _OPTIONS[format_].keys():
            raise invalid(self.location, f"'{other}' is not an option for a {format_} file. Remove it.")
        if urls.is_url(self.path):
            return FileTable(self.name, format_, self.path, options)
        path = Path(os.path.normpath(Path(self.path).expanduser()))
        while path.parts[:1] == ("..",):  # Hive partitions are found by their depth, so no '..' may be left.
            folder, path = folder.resolve().parent, Path(*path.parts[1:])
        base = Path(glob.escape(str(folder.absolute())))
        return FileTable(self.name, format_, str(base / path), options, "" if path.is_absolute() else str(base))


def laid_over(
    earlier: Sequence[FileTable], written: Iterable[WrittenFile], folder: Path, problems: list[Problem]
) -> list[FileTable]:
    """Return the files that an environment or a flag gives, which override the ``earlier`` ones of the same name."""
    files, known = [], FileTables(earlier)
    for one in written:
        try:
            files.append(one.in_folder(folder, known.find(one.name)))
        except InvalidInputError as error:
            problems += error.problems
    return files


def _files(node: Node, key: str) -> list[WrittenFile]:
    files, problems = [], list[Problem]()
    for written, (name_node, entry) in members_of(node, key, "orders: landing/orders.csv").items():
        try:
            files.append(_file(_table_name(written, name_node.location), entry))
        except InvalidInputError as error:
            problems += error.problems
    if problems:
        raise InvalidInputError(problems)
    return files


def _file(name: TableRef, node: Node) -> WrittenFile:
    keys = _ENTRY.read(node, f"the file of {name}")
    return WrittenFile(name, keys.pop("path"), keys, node.location if node.file else None)


def format_of(path: str) -> str | None:
    """What a file holds, by its extension."""
    extensions = [
        part
        for part in path.lower().partition("?" if urls.is_url(path) else "\0")[0].split(".")[1:]
        if part not in _COMPRESSIONS
    ]
    return next((name for name, own in _FORMATS.items() if extensions and extensions[-1] in own), None)


def frame_table(name: str, frame: Any) -> FileTable:
    packages = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    own = next((platform.name for platform in PLATFORMS.values() if platform.frame_package in packages), None)
    # A stream of record batches is no frame, since every statement after the first would find it empty.
    is_table = {kind.__name__ for kind in type(frame).__mro__} & {"DataFrame", "LazyFrame", "Table", "RecordBatch"}
    if not own and not (is_table and packages & {"pandas", "polars", "pyarrow"}):
        kinds = "a pandas, Polars or Spark DataFrame, or an Arrow table"
        raise invalid(None, f"the frame '{name}' is a {type(frame).__name__}. Give {kinds}.")
    return FileTable(_table_name(name, None), FRAME, frame=frame, platform=own)


def _table_name(written: str, location: Location | None) -> TableRef:
    parts = split_name(written)
    if not 1 <= len(parts) <= 3:
        raise invalid(location, f"'{written}' is not a table's name. Write one to three parts, as in shop.raw.orders.")
    return TableRef.of(parts)


FILES = Shape(_files, {"type": "object", "additionalProperties": _ENTRY.schema}).about(
    "Files to check as tables, by the name that assertions use. Paths are relative to this file."
)
