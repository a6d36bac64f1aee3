"""Where each DMF assertion stands now. A DMF that has gone quiet is never its last pass."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TABLES_A_STATEMENT, TableMetadata, read_metadata_of
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.error_messages import suspension
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.cron import ticks_back
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, from_micros, to_micros
from airflow_dq_provider.spec.schedules import ON_CHANGE, as_cron, meaning

_MISSED_A_CHANGE = "its DMF has missed a change"


def on_change_metadata(found: AccountState, warehouse: SnowflakeAdapter) -> dict[ObjectName, TableMetadata]:
    """Of the tables whose DMFs run when they change. One whose metadata cannot be read is left out."""

    def read(tables: list[ObjectName]) -> dict[ObjectName, TableMetadata]:
        try:
            return read_metadata_of(warehouse, tables)
        except StatementError:
            middle = len(tables) // 2
            return read(tables[:middle]) | read(tables[middle:]) if middle else {}

    names = (name for name, schedule in found.schedules.items() if meaning(schedule) == ON_CHANGE)
    return {name: one for part in warehouse.map(read, batches(names, TABLES_A_STATEMENT)) for name, one in part.items()}


def stop_reason(match: Match, found: AccountState) -> str | None:
    """Why no result can come, if none can."""
    association = match.serving
    if association is None:
        return match.conflict or "no DMF measures it as the files now have it. Run apply."
    if association.suspended_for:
        return f"its DMF is suspended: {suspension(association.suspended_for)}."
    if match.dmf.bound.assertion.anomaly_detection and not association.anomaly_detection:
        return "anomaly detection is off for its DMF. Run apply."
    if not found.schedules[match.dmf.bound.table.name].strip():
        return "its table's schedule is empty, which suspends its DMFs."
    return None


@dataclass(frozen=True)
class DmfStatus:
    result: Result
    silent: bool = False
    """The result is about the DMF, and no measurement."""
    pending: bool = False
    """A result is on its way, so there is nothing to tell DataHub yet."""


@dataclass(frozen=True)
class StatusReader:
    account: AccountState
    bindings: Mapping[str, Entry]
    newest: Mapping[str, Result]
    """By binding."""
    last_recorded: Mapping[str, Entry]
    """By assertion id."""
    metadata: Mapping[ObjectName, TableMetadata]
    now: datetime

    def statuses(self) -> dict[str, DmfStatus]:
        desired = self.account.desired
        found = {match.dmf.bound.assertion.id: self._standing(match) for match in self.account.all_matches()}
        return found | {a.id: self._silence(a, problem.message) for a, problem in (*desired.missing, *desired.refused)}

    def _standing(self, match: Match) -> DmfStatus:
        assertion, table, association = match.dmf.bound.assertion, match.dmf.bound.table.name, match.serving
        if (cause := stop_reason(match, self.account)) or not association:
            return self._silence(assertion, cause or "")
        key = bindings.binding_key(match.dmf, association)
        newest = self.newest.get(key)
        heard = newest.measured_at if newest and newest.measured_at else from_micros(self.bindings[key].at)
        if self._missed_two_ticks(self.account.schedules[table], heard):
            return self._silence(assertion, f"its DMF has missed two runs: no result since {describe_instant(heard)}.")
        if unmeasured := self._unmeasured_change(assertion, table, heard):
            return unmeasured
        if newest is None:
            again = " since it was attached again" if assertion.id in self.last_recorded else ""
            return DmfStatus(
                Result(assertion, Verdict(Status.NO_DATA, f"its DMF has not run yet{again}"), None), silent=True
            )
        if association.filter:
            message = f"{newest.verdict.message}; someone has filtered its DMF to {association.filter}"
            newest = replace(newest, verdict=replace(newest.verdict, message=message))
        return DmfStatus(newest)

    def _missed_two_ticks(self, schedule: str, heard: datetime) -> bool:
        clock = as_cron(schedule)
        if not clock or heard > self.now - RESULT_DELAY:
            return False
        return heard < next(itertools.islice(ticks_back(*clock, self.now - RESULT_DELAY), 1, None))

    def _unmeasured_change(self, assertion: Assertion, table: ObjectName, heard: datetime) -> DmfStatus | None:
        """A run that fails leaves no row, so only the table's own metadata shows that one is missing."""
        if meaning(self.account.schedules[table]) != ON_CHANGE:
            return None
        if table not in self.metadata:
            return self._silence(assertion, "its DMF runs on changes, and when the table last changed cannot be read.")
        changed, last = self.metadata[table].last_write, self.last_recorded.get(assertion.id)
        if last and last.at > to_micros(heard) and last.detail["message"].startswith(_MISSED_A_CHANGE):
            return self._silence(assertion, last.detail["message"])  # DDL since then may be hiding that change.
        if changed is None or changed <= to_micros(heard):
            return None
        what = f"the table changed at {describe_instant(from_micros(changed))}"
        if from_micros(changed) > self.now - RESULT_DELAY:
            verdict = Verdict(Status.NO_DATA, f"{what}, and its DMF has not measured that yet")
            return DmfStatus(Result(assertion, verdict, None), silent=True, pending=True)
        return self._silence(assertion, f"{_MISSED_A_CHANGE}: {what}. A run that fails leaves no result; try 'check'.")

    def _silence(self, assertion: Assertion, cause: str) -> DmfStatus:
        return DmfStatus(Result(assertion, Verdict(Status.ERROR, cause), self.now), silent=True)
