"""Where each DMF assertion stands now. A DMF that has gone quiet is never its last pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata, read_metadata_where_possible
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.error_messages import suspension
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.cron import second_latest_tick
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, from_micros, to_micros
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.spec.schedules import ON_CHANGE, as_cron, meaning

_MISSED_CHANGE = "missed_change"


def on_change_metadata(found: AccountState, warehouse: SnowflakeAdapter) -> dict[ObjectName, TableMetadata]:
    """Of the tables whose DMFs run when they change. One whose metadata cannot be read is left out."""
    names = (name for name, schedule in found.schedules.items() if meaning(schedule) == ON_CHANGE)
    return read_metadata_where_possible(warehouse, list(names))


def stop_reason(match: Match, found: AccountState) -> str | None:
    """Why no result can come, if none can."""
    association = match.serving
    if association is None:
        return match.conflict or "no DMF measures it as the files now have it. Run apply."
    if association.suspended_for:
        return f"its DMF is suspended: {suspension(association.suspended_for)}."
    if match.dmf.anomaly_detection and not association.anomaly_detection:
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
    cause: str | None = None
    """Why it is silent, where a later poll needs to know."""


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
        return heard < second_latest_tick(*clock, self.now - RESULT_DELAY)

    def _unmeasured_change(self, assertion: Assertion, table: ObjectName, heard: datetime) -> DmfStatus | None:
        """A run that fails leaves no row, so only the table's own metadata shows that one is missing."""
        if meaning(self.account.schedules[table]) != ON_CHANGE:
            return None
        if table not in self.metadata:
            return self._silence(assertion, "its DMF runs on changes, and when the table last changed cannot be read.")
        changed, last = self.metadata[table].last_write, self.last_recorded.get(assertion.id)
        if last and last.at > to_micros(heard) and format1.cause_of(last) == _MISSED_CHANGE:
            # DDL since then may be hiding that change.
            return self._silence(assertion, last.detail["message"], _MISSED_CHANGE)
        if changed is None or changed <= to_micros(heard):
            return None
        what = f"the table changed at {describe_instant(from_micros(changed))}"
        if from_micros(changed) > self.now - RESULT_DELAY:
            verdict = Verdict(Status.NO_DATA, f"{what}, and its DMF has not measured that yet")
            return DmfStatus(Result(assertion, verdict, None), silent=True, pending=True)
        message = f"its DMF has missed a change: {what}. A run that fails leaves no result; try 'check'."
        return self._silence(assertion, message, _MISSED_CHANGE)

    def _silence(self, assertion: Assertion, message: str, cause: str | None = None) -> DmfStatus:
        return DmfStatus(Result(assertion, Verdict(Status.ERROR, message), self.now), silent=True, cause=cause)
