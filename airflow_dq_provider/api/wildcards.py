"""Finds the tables and files that entities such as ``sales.raw.*`` stand for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.batches import is_missing
from airflow_dq_provider.model.errors import CancelledError, ServiceError, StatementError
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.patterns import fits, matches
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.spec.wildcards import Matches

_OUR_TABLES = re.compile(r"DQ_(HISTORY(_.*)?|[0-9A-F]{8}_STAGE_.*)", re.IGNORECASE)
_PLAIN = re.compile(r"[a-z_][a-z0-9_$]*")


def find_matches(connections: Connections, assertions: Sequence[Assertion]) -> list[Matches]:
    """Return, for each assertion, the tables that fit its pattern and have its fields. A schema is listed once."""
    listings: dict[tuple[Adapter, Name, Name], list[Table] | ServiceError] = {}
    found: list[Matches] = []
    for assertion in assertions:
        entity = assertion.entity
        adapter = connections.adapter(entity.platform, entity.conn)
        key = adapter, entity.table.database, entity.table.schema
        try:
            if key not in listings:
                listings[key] = _tables_in(*key)
            tables = listings[key]
            found.append(tables if isinstance(tables, ServiceError) else _matching(assertion, adapter, tables))
        except CancelledError:
            raise
        except ServiceError as error:
            listings.setdefault(key, error)
            found.append(error)
    return found


def _tables_in(adapter: Adapter, database: Name, schema: Name) -> list[Table]:
    try:
        tables = adapter.list_tables(database.text, schema.text, None)
    except StatementError as error:
        if not is_missing(error):
            raise
        return []
    for position, part in enumerate((database, schema)):
        stored = part.pick({table.name[position] for table in tables}, adapter.platform.fold)
        tables = [table for table in tables if not part.text or table.name[position] == stored]
    return [table for table in tables if not _OUR_TABLES.fullmatch(table.name.name)]


def _matching(assertion: Assertion, adapter: Adapter, tables: Sequence[Table]) -> list[Name]:
    pattern, fold = assertion.entity.table, adapter.platform.fold

    def has_fields(columns: Collection[str]) -> bool:
        return all(field.pick(columns, fold) for field in assertion.fields)

    names = [name for name, columns in _files(assertion, adapter) if columns is None or has_fields(columns)]
    for table in (table for table in tables if matches(pattern.name.text, table.name.name)):
        name = _as_written(table.name.name, adapter)
        # A file hides a table of the same name.
        if not adapter.find_file(TableRef(pattern.database, pattern.schema, name)) and has_fields(table.columns):
            names.append(name)
    return sorted(names, key=lambda name: name.text.casefold())


def _files(assertion: Assertion, adapter: Adapter) -> Iterator[tuple[Name, Collection[str] | None]]:
    """Yield each file that fits, with its columns. One that cannot be read has none, and is kept to be an error."""
    files = adapter.target.files.all if adapter.platform.reads_files else []
    refs = [file.name for file in files if fits(assertion.entity.table, file.stored_name)]
    catalog = adapter.catalog(refs) if refs and assertion.fields else None
    for ref in refs:
        table = catalog.table(ref) if catalog else None
        yield ref.name._replace(exact=ref.name.exact or "*" in ref.name.text), table.columns if table else None


def _as_written(stored: str, adapter: Adapter) -> Name:
    """Return a table's name as someone would write it: in lower case, or in quotes if it needs them."""
    plain = stored.lower()
    return Name(plain) if _PLAIN.fullmatch(plain) and adapter.platform.fold(plain) == stored else Name(stored, True)
