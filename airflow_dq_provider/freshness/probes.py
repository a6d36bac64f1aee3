"""From freshness assertions to watches: names resolved, windows fixed and baselines read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.freshness import windows
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.changes import CHANGES_WANTED
from airflow_dq_provider.metrics.arguments import check_types
from airflow_dq_provider.metrics.binding import BoundAssertion, bind, tables_of
from airflow_dq_provider.model.assertion import Assertion, Freshness
from airflow_dq_provider.model.errors import MissingObjectError
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.freshness import FreshnessProbe, Observation, Window
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import METADATA, OPERATIONS
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes import baselines
from airflow_dq_provider.outcomes.records import series_of
from airflow_dq_provider.outcomes.services import Run, Services
from airflow_dq_provider.sql.dialects import Dialect
from airflow_dq_provider.warehouse.columns import EngineCatalog, pick

_CLOSEST_LOOKS = timedelta(minutes=10)


@dataclass
class Resolved:
    """Both are by assertion id."""

    watches: dict[str, FreshnessProbe] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)


def catalog_for(assertions: Sequence[Assertion], services: Services) -> SnowflakeCatalog:
    """It connects only if some assertion reads Snowflake."""
    here = (a for a in assertions if a.entity.platform == "snowflake")
    return SnowflakeCatalog(
        services.warehouse, tables_of(a for a in here if not a.freshness or _of(a).source != OPERATIONS)
    )


def resolve(assertions: Sequence[Assertion], services: Services, catalog: SnowflakeCatalog | None = None) -> Resolved:
    """Raises ``InvalidInputError`` for a column of the wrong type. A ``catalog`` must already know the tables."""
    catalog = catalog or catalog_for(assertions, services)
    catalogs: dict[str, EngineCatalog] = {}
    resolved = Resolved()
    for assertion in assertions:
        platform = assertion.entity.platform
        try:
            if _of(assertion).source == OPERATIONS:
                watch = _watch(assertion, assertion.entity.table.assumed)
            elif platform == "snowflake":
                watch = watch_of(bind(assertion, catalog))
            else:
                watch = _elsewhere(assertion, catalogs.setdefault(platform, EngineCatalog(services.engine(platform))))
        except MissingObjectError as error:
            resolved.missing[assertion.id] = error.problems[0].message
        else:
            resolved.watches[assertion.id] = watch
    return resolved


def watch_of(bound: BoundAssertion) -> FreshnessProbe:
    watch = replace(_watch(bound.assertion, bound.table.name), kind=bound.table.kind.value, filter=bound.filter)
    return (
        replace(watch, column=bound.columns[0].name, column_type=bound.columns[0].type.name) if bound.columns else watch
    )


def with_windows(
    watches: Mapping[str, FreshnessProbe],
    assertions: Mapping[str, Assertion],
    series: Mapping[str, str],
    history: History | None,
    run: Run,
    at: datetime,
    changed_after: datetime | None = None,
    *,
    whole_table: bool = True,
) -> dict[str, FreshnessProbe]:
    """``at`` is the evaluation time or, for a wait, the start of its first try."""
    remembering = [own for own, watch in watches.items() if assertions[own].needs_memory or watch.source == METADATA]
    entries = (
        history.baselines([series[own] for own in remembering], until=to_micros(at), run=run.id) if history else []
    )
    previous = {entry.assertion_id: Observation.from_json(entry.baseline) for entry in entries if entry.baseline}
    learning = [assertions[own] for own in watches if assertions[own].learned and not changed_after]
    looks: dict[str, list[Observation]] = {}
    if history and learning:
        # When a table changed is the same for every reader, so a new one need not learn it all again.
        lenders = history.readers_of([one.id for one in learning]) - {run.reader} if whole_table else set()
        known_by = {
            one.id: [series[one.id], *(series_of(one.id, watches[one.id].fingerprint, reader) for reader in lenders)]
            for one in learning
        }
        looks = _earlier_looks(known_by, baselines.seeds(history, learning) if whole_table else {}, history, run, at)

    def window(assertion: Assertion) -> Window:
        before = previous.get(assertion.id)
        if changed_after:
            return windows.after(changed_after, before)
        if assertion.learned:
            return windows.learned_window(assertion.learned, at, looks.get(assertion.id, ()), before)
        return windows.window_of(_of(assertion), assertion.timezone, at, before)

    return {own: replace(watch, window=window(assertions[own])) for own, watch in watches.items()}


def _earlier_looks(
    series: Mapping[str, Sequence[str]],
    ages: Mapping[str, baselines.Measurements],
    history: History,
    run: Run,
    at: datetime,
) -> dict[str, list[Observation]]:
    """``series`` are each assertion's own first, and then any others that may tell of the time before.

    ``ages`` are the seeds.
    """

    def wanted(spacing: timedelta) -> int:
        return CHANGES_WANTED // max(spacing, _CLOSEST_LOOKS)

    keys = {key for own in series.values() for key in own}
    entries = baselines.baseline_entries(history, keys, to_micros(at), run.id, wanted)
    looks = {}
    for own in series:
        seen, *others = ([Observation.from_json(e.baseline or "") for e in entries.get(key, ())] for key in series[own])
        others.append([Observation(time, time - int(age) * 10**6) for time, age in ages.get(own, {}).items()])
        first = seen[0].at if seen else to_micros(at)
        looks[own] = [*(observe for other in others for observe in other if observe.at < first), *seen]
    return looks


def _of(assertion: Assertion) -> Freshness:
    assert assertion.freshness
    return assertion.freshness


def _watch(assertion: Assertion, table: ObjectName) -> FreshnessProbe:
    freshness = _of(assertion)
    return FreshnessProbe(
        freshness.source,
        assertion.entity.platform,
        table,
        assertion.entity.urn,
        timezone=assertion.timezone,
        operation_types=freshness.operation_types,
        custom_operation_types=freshness.custom_operation_types,
        user_name=freshness.user_name,
        pass_on_no_data=assertion.pass_on_no_data,
    )


def _elsewhere(assertion: Assertion, catalog: EngineCatalog) -> FreshnessProbe:
    table = catalog.table(assertion.entity.table)
    watch = _watch(assertion, table.name)
    if not assertion.fields:
        return watch
    (name,) = assertion.fields
    column = pick(name, table.columns)
    if column is None:
        message = f"{assertion.entity.table} has no column '{name}'.{suggest(name.text, table.columns)}"
        raise MissingObjectError([Problem(None, message)])
    check_types(assertion, [(column, table.columns[column])])
    kept = _filter(assertion.filter, table, catalog.engine.dialect) if assertion.filter else None
    return replace(watch, column=column, column_type=table.columns[column].name, filter=kept)


def _filter(fragment: Fragment, table: Table, dialect: Dialect) -> str:
    def in_own_schema(mention: Mention) -> str | None:
        if mention.kind != "table" or len(mention.parts) > 1:
            return None
        return f"{dialect.name(*table.name[:2])}.{fragment.text[mention.start : mention.end]}"

    return f"({fragment.rewrite(in_own_schema)})"
