"""Seeds a new learned assertion's baseline with the DMF results that Snowflake already has of the same metric."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.dmf.compile.compiler import SYSTEM, Target, compile_dmf
from airflow_dq_provider.dmf.compile.encoding import Encoding
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import Association, entity_arguments
from airflow_dq_provider.dmf.results.results_query import Cursor, read_measurements
from airflow_dq_provider.history.store import History
from airflow_dq_provider.learning.freshness import CHANGE_HISTORY_WINDOW
from airflow_dq_provider.metrics.binding import BoundAssertion, bind_all, tables_of
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.platforms import LAST_MODIFIED, METADATA
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes import baselines
from airflow_dq_provider.spec.placement import why_no_dmf_sees_its_rows

_MOST_POINTS = 2000
_LOOKBACK = 2 * CHANGE_HISTORY_WINDOW


def seed(account: AccountState, history: History, warehouse: SnowflakeAdapter, now: datetime) -> None:
    """Seed each assertion that has no seed yet. A seed is only learned from: it is no result, and is not reported."""
    learned = [one for one in account.project.assertions if one.learned and _may_have_been_measured(one)]
    known = baselines.seeds(history, learned)
    new = [assertion for assertion in learned if assertion.id not in known]
    bindings = bind_all(new, SnowflakeCatalog(warehouse, tables_of(new))).bound
    sources = [(bound, *source) for bound in bindings for source in _sources(bound, account)]
    since = to_micros(now - _LOOKBACK)
    rows = read_measurements(warehouse, [Cursor(one.id, since, entity_arguments(b.table)) for b, one, _ in sources])
    points: dict[str, baselines.Measurements] = {bound.assertion.id: {} for bound in bindings}
    for bound, association, encoding in sources:
        values = ((at, encoding.decode(stored).value) for at, stored in rows.get(association.id, {}).items())
        # Snowflake stores the age of an empty table as 0.
        usable = sorted(
            (at, v)
            for at, v in values
            if v is not None and (v > 0 or not isinstance(bound.assertion, FreshnessAssertion))
        )
        points[bound.assertion.id] = max(points[bound.assertion.id], dict(usable[-_MOST_POINTS:]), key=len)
    history.append(baselines.seed_entry(bound.assertion, points[bound.assertion.id]) for bound in bindings)


def _may_have_been_measured(assertion: Assertion) -> bool:
    """Whether some DMF could have given the values that it learns from, even if it runs by query itself."""
    if not assertion.entity.can_have_dmfs or assertion.groups or why_no_dmf_sees_its_rows(assertion):
        return False
    if isinstance(assertion, FreshnessAssertion):
        return assertion.source in (LAST_MODIFIED, METADATA) and not (
            assertion.reading or assertion.expression or assertion.query
        )
    return True


def _sources(bound: BoundAssertion, account: AccountState) -> Iterator[tuple[Association, Encoding]]:
    """Yield the associations, whoever made them, that measure exactly what the assertion does."""
    attached = account.attached.get(bound.table.name, {})
    for target, encoding in _equivalents(bound, account.project.settings):
        association = attached.get(target)
        if association and not association.filter and not association.grouped:
            yield association, encoding


def _equivalents(bound: BoundAssertion, settings: Settings) -> Iterator[tuple[Target, Encoding]]:
    if isinstance(bound.assertion, FreshnessAssertion):
        # Snowflake reads a DATE in the session's zone, and we in the assertion's.
        if not bound.filter and not any(column.type.name == "DATE" for column in bound.columns):
            yield Target(SYSTEM.object("FRESHNESS"), tuple(column.name for column in bound.columns)), Encoding.PLAIN
    elif not bound.predicate:
        dmf = compile_dmf(bound, replace(settings, style="native"))
        yield dmf.target, dmf.encoding
