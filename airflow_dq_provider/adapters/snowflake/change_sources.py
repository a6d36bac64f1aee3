"""When a table or a view last changed, for freshness assertions, from Snowflake's metadata."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from airflow_dq_provider.adapters.change_sources import (
    SECOND,
    empty,
    from_metadata,
    missing_table,
    permanent_error,
    read_each_or_error,
)
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.snowflake.metadata import (
    TABLES_A_STATEMENT,
    DataChange,
    TableMetadata,
    name_in,
    read_metadata_of,
    read_metadata_where_possible,
    read_rows_with_tokens,
)
from airflow_dq_provider.adapters.snowflake.views import ViewGraph, read_view_graph
from airflow_dq_provider.model.batches import batches, is_refusal
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.model.values import describe_instant, from_micros

_KINDS = {"BASE TABLE": TableKind.TABLE, "VIEW": TableKind.VIEW, "MATERIALIZED VIEW": TableKind.MATERIALIZED_VIEW}
_USE_A_COLUMN = "Give it a last_modified_field."
_SOURCES_HIDDEN = "this role cannot see all that the view reads, so the change at {} may be DDL. " + _USE_A_COLUMN


def read_metadata(warehouse: Database, probes: Sequence[FreshnessProbe], now: int) -> list[Observation]:
    """Return what the tables' metadata says of their last change, in the order of the probes."""
    answers = zip(probes, metadata_or_errors(probes, warehouse, now), strict=True)
    return _observations(warehouse, [(probe.table, answer) for probe, answer in answers], now)


def find_and_observe(
    warehouse: Database, names: Collection[ObjectName], now: int
) -> dict[ObjectName, tuple[Table, Observation]]:
    """Return the tables and views that are spelt just so, and what their metadata says of their last change."""
    try:
        read = warehouse.map(
            lambda some: read_rows_with_tokens(warehouse, some), batches(sorted(names), TABLES_A_STATEMENT)
        )
        rows = [row for some in read for row in some if row["TABLE_TYPE"] in _KINDS and row["LAST_ALTERED"] is not None]
        observations = _observations(warehouse, [(name_in(row), TableMetadata.from_row(row)) for row in rows], now)
    except StatementError as error:
        if not is_refusal(error):
            raise
        return {}  # The catalog finds another spelling, or says which table is missing.
    return {
        name_in(row): (Table(name_in(row), {}, _KINDS[row["TABLE_TYPE"]], partial=True), observation)
        for row, observation in zip(rows, observations, strict=True)
    }


def _observations(
    warehouse: Database, answers: Sequence[tuple[ObjectName, TableMetadata | Observation]], now: int
) -> list[Observation]:
    # The metadata says what is a view, and not the probe: a table may have been replaced while a sensor waited.
    graph = read_view_graph(
        warehouse, (name for name, one in answers if isinstance(one, TableMetadata) and one.is_view)
    )
    tables = _tables_beneath(warehouse, graph)
    return [
        answer
        if isinstance(answer, Observation)
        else _as_of(_of_view(name, answer, graph, tables, now) if answer.is_view else _of_table(answer, now))
        for name, answer in answers
    ]


def metadata_or_errors(
    probes: Sequence[FreshnessProbe], warehouse: Database, now: int
) -> list[TableMetadata | Observation]:
    """Return each table's metadata or, where it has none, the observation that says why."""

    def ask(batch: Sequence[FreshnessProbe]) -> list[TableMetadata | Observation]:
        by_name = read_metadata_of(warehouse, [probe.table for probe in batch if probe.kind != TableKind.EXTERNAL])
        return [
            permanent_error(f"Snowflake keeps no reliable time of change for an external table. {_USE_A_COLUMN}", now)
            if probe.kind == TableKind.EXTERNAL
            else by_name.get(probe.table) or missing_table(probe, now)
            for probe in batch
        ]

    answers = warehouse.map(lambda batch: read_each_or_error(ask, batch, now), batches(probes, TABLES_A_STATEMENT))
    return [answer for batch in answers for answer in batch]


def _as_of(observation: Observation) -> Observation:
    details = {name: getattr(observation, name) for name in ("maybe", "mark", "rows", "note")}
    return from_metadata(observation.changed, observation.at, **details)


def _of_table(metadata: TableMetadata, now: int) -> Observation:
    if metadata.rows == 0:
        return replace(empty(now), mark=metadata.token)
    certain = Observation(now, metadata.written, mark=metadata.token, rows=metadata.rows)
    if metadata.change_since(metadata.written or 0) is DataChange.UNKNOWN:
        return replace(certain, maybe=metadata.touched, note=_hidden_by_ddl(metadata.touched))
    return certain


def _of_view(
    view: ObjectName, metadata: TableMetadata, graph: ViewGraph, tables: Mapping[ObjectName, TableMetadata], now: int
) -> Observation:
    """Return when a view's data changed. A swap moves its token too, so one of its tables must show a write."""
    time, complete = metadata.committed, graph.ends_in_tables(view)
    sources = [tables[name] for name in graph.upstream([view]) if name in tables]
    if time is None:
        return Observation(
            now, maybe=now, mark=metadata.token, note=f"the view's change token tells no time. {_USE_A_COLUMN}"
        )
    if complete and all(one.rows == 0 for one in sources):
        return replace(empty(now), mark=metadata.token, note="the tables that it reads are empty")
    if any(abs(one.changed - time) <= SECOND and one.change_since(0) is DataChange.CHANGED for one in sources):
        return Observation(now, time, mark=metadata.token)
    known = max((one.written for one in sources if one.written is not None), default=None)
    note = _hidden_by_ddl(time) if complete else _SOURCES_HIDDEN.format(describe_instant(from_micros(time)))
    return Observation(now, known, maybe=time, mark=metadata.token, note=note)


def _tables_beneath(warehouse: Database, graph: ViewGraph) -> dict[ObjectName, TableMetadata]:
    """Return the metadata of the tables that the views read, with a change token wherever our role may read one."""
    tables = {name: one.metadata for name, one in graph.objects.items() if not one.metadata.is_view}
    return tables | read_metadata_where_possible(warehouse, tables)


def _hidden_by_ddl(until: int) -> str:
    return f"DDL at {describe_instant(from_micros(until))} hides any load before it"
