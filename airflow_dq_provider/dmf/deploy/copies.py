"""Finds our DMFs on tables that we never applied to, where a CLONE, a LIKE, a swap or a rename put them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.compiler import SYSTEM
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import Association, read_attached, read_claimed_tables
from airflow_dq_provider.dmf.deploy.plan import Action, Change
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.assertion import DmfAssertion
from airflow_dq_provider.model.tables import Table


class Copy(NamedTuple):
    table: Table
    associations: list[Association]


def find_copies(account: AccountState, warehouse: SnowflakeAdapter) -> list[Copy]:
    """Return the other tables with our DMFs that our role can see. ``account`` must cover the whole project."""
    settings = account.project.settings
    functions = {
        *(name for name, overloads in account.functions.items() if any(overloads)),
        *(SYSTEM.object(metric.system) for metric in METRICS.values() if metric.system),
        *(assertion.function for assertion in account.project.loaded if isinstance(assertion, DmfAssertion)),
    }
    database = settings.require_dmf_schema().database
    names = read_claimed_tables(warehouse, database, sorted(functions), settings.owner) - account.tables.keys()
    tables = SnowflakeCatalog(warehouse, (), names).tables
    attached = read_attached(warehouse, tables.values(), settings.owner)
    return [Copy(tables[name], [a for a in attached.get(name, {}).values() if a.tags]) for name in sorted(tables)]


def prune_changes(copies: list[Copy]) -> Iterator[Change]:
    """Yield the changes that remove our DMFs from the copies. From a shared one, only our expectations are removed."""
    for table, associations in copies:
        for association in associations:
            target, whole = association.target, association.ours_alone
            ours = [expectation.name for expectation in association.expectations if expectation.tag]
            statement = ddl.detach(table, target) if whole else ddl.drop_expectations(table, target, ours)
            reason = f"{target} is a copy of ours, on a table that the files do not name"
            yield Change(Action.PRUNE, table.name, reason, (statement,), target.function, associations=-whole)
