"""Turns the names of the two outputs into tables or files that are neither the source nor each other."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping
from pathlib import Path

from airflow_dq_provider.adapters.writers.split import Output, Role
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.files import FileTable, matches_path
from airflow_dq_provider.model.names import ObjectName, TableRef, split_name
from airflow_dq_provider.sql.dialect import Dialect

_EXTENSION = ".parquet"
_SAME = "the good and the bad rows would both go to {}. Give them different names."


def table_output(role: Role, name: ObjectName, source: ObjectName, sql: Dialect) -> Output[ObjectName]:
    # Without the database's name, an output is still ours in a clone of the database, or in a renamed DuckDB file.
    database = "" if name.database == source.database else source.database
    identity = tuple(part.casefold() if _ignores_case(sql) else part for part in (database, *source[1:], *name[1:]))
    return Output(role, name, sql.shown(name), sql.shown(source), identity)


def _ignores_case(sql: Dialect) -> bool:
    """Where a table may be named as briefly as a file, it may be named in any letter case too."""
    return sql.platform.reads_files


def table_outputs(names: Mapping[Role, str], source: ObjectName, sql: Dialect) -> list[Output[ObjectName]]:
    """A name that leaves out its database or schema is in the source's."""
    outputs = [table_output(role, _table(role, name, source, sql), source, sql) for role, name in names.items()]
    first, second, original = ([part.casefold() for part in name] for name in (*(one.place for one in outputs), source))
    if first == second:
        raise invalid(None, _SAME.format(outputs[0].label))
    if original in (first, second):
        raise invalid(None, f"{sql.shown(source)} is the source, which is never changed. Choose another output.")
    return outputs


def _table(role: Role, written: str, source: ObjectName, sql: Dialect) -> ObjectName:
    parts = split_name(written)
    if not 1 <= len(parts) <= 3 or "{{" in written:
        raise invalid(None, f"{role} is '{written}', which names no table. Write TABLE or DATABASE.SCHEMA.TABLE.")
    if written.lower().endswith(_EXTENSION):
        raise invalid(None, f"{role} names a file, and {sql.shown(source)} is a table. Its outputs are tables too.")
    ref, fold = TableRef.of(parts), sql.platform.fold
    database, schema = (
        own if not part.text or part.pick([own], fold) else part.folded(fold)
        for part, own in zip(ref[:2], source[:2], strict=True)
    )
    return ObjectName(database, schema, ref.name.folded(fold))


def file_outputs(names: Mapping[Role, str], source: FileTable, folder: Path) -> list[Output[Path]]:
    """A relative path is from ``folder``. The source goes by its name, so that each day's file may have a new path."""
    outputs = []
    for role, written in names.items():
        if not written.lower().endswith(_EXTENSION) or urls.is_url(written) or "{{" in written:
            message = f"{role} is '{urls.shown(written)}', and {source.name} is read from files."
            raise invalid(None, f"{message} Give the path of a {_EXTENSION} file on a local or mounted disk.")
        given = Path(os.path.abspath(folder / Path(written).expanduser()))  # noqa: PTH100  # It keeps links.
        path = given.resolve()
        if _is_read_by(source, given, path):
            message = f"{written} is, or would become, one of the files of {source.name}."
            raise invalid(None, f"{message} Choose a path that {urls.shown(source.path)} does not match.")
        outputs.append(Output(role, path, str(path), str(source.name), (str(source.name).casefold(), path.name)))
    if outputs[0].label.casefold() == outputs[1].label.casefold():
        raise invalid(None, _SAME.format(outputs[0].label))
    return outputs


def _is_read_by(source: FileTable, given: Path, resolved: Path) -> bool:
    """Whether the source's pattern matches a path, also through a link, or names a folder above it."""
    if urls.is_url(source.path) and urls.scheme_of(source.path) != "file":
        return False
    pattern = Path("/", source.path.removeprefix("file:").lstrip("/")).parts
    # Any of the pattern's folders may be a link to one of the output's.
    for depth in range(1, min([*(at for at, part in enumerate(pattern) if part == "**"), len(pattern)]) + 1):
        for found in glob.iglob(str(Path(*pattern[:depth]))):  # noqa: PTH207
            start = Path(found).resolve()
            if resolved.is_relative_to(start) and matches_path(resolved.relative_to(start).parts, pattern[depth:]):
                return True
    return matches_path(given.parts, pattern) or any(
        Path(found).resolve() == resolved
        for found in glob.iglob(str(Path(*pattern)), recursive=True)  # noqa: PTH207
    )
