"""The current status of each DMF assertion. If a DMF stops giving results, its last pass does not stand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import DataChange, TableMetadata, read_metadata_where_possible
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.error_messages import suspension_reason
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.missed_runs import missed_two_runs
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, from_micros, to_micros
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.spec.schedules import ON_CHANGE, as_cron, meaning

_MISSED_CHANGE = "missed_change"


def on_change_metadata(account: AccountState, warehouse: SnowflakeAdapter) -> dict[ObjectName, TableMetadata]:
    """Return the metadata of the tables whose DMFs run when they change, leaving out any that cannot be read."""
    names = (name for name, schedule in account.schedules.items() if meaning(schedule) == ON_CHANGE)
    return read_metadata_where_possible(warehouse, list(names))


def stop_reason(match: Match, account: AccountState) -> str | None:
    """Return why the DMF can give no result, or None if it can."""
    association = match.serving
    if association is None:
        return match.conflict or "no DMF measures it as the files now have it. Run apply."
    if association.suspended_for:
        return f"its DMF is suspended: {suspension_reason(association.suspended_for)}."
    if match.dmf.anomaly_detection and not association.anomaly_detection:
        return "anomaly detection is off for its DMF. Run apply."
    if not account.schedules[match.dmf.bound.table.name].strip():
        return "its table's schedule is empty, which suspends its DMFs."
    return None


@dataclass(frozen=True)
class DmfStatus:
    result: Result
    silent: bool = False
    """The result says why the DMF has no current measurement, instead of being one."""
    pending: bool = False
    """A result is on its way, so there is nothing to tell DataHub yet."""
    cause: str | None = None
    """Why it is silent, as a code that history keeps for a later poll."""


@dataclass(frozen=True)
class StatusReader:
    account: AccountState
    bindings: Mapping[str, Entry]
    newest: Mapping[str, Result]
    """Each binding's newest result, by the binding's key."""
    last_recorded: Mapping[str, Entry]
    """Each assertion's latest entry in history, by its id."""
    metadata: Mapping[ObjectName, TableMetadata]
    now: datetime

    def statuses(self) -> dict[str, DmfStatus]:
        desired = self.account.desired
        by_id = {match.dmf.bound.assertion.id: self._status(match) for match in self.account.all_matches()}
        return by_id | {a.id: self._silence(a, problem.message) for a, problem in (*desired.missing, *desired.refused)}

    def _status(self, match: Match) -> DmfStatus:
        assertion, table, association = match.dmf.bound.assertion, match.dmf.bound.table.name, match.serving
        if (cause := stop_reason(match, self.account)) or not association:
            return self._silence(assertion, cause or "")
        key = bindings.binding_key(match.dmf, association)
        newest = self.newest.get(key)
        since = newest.measured_at if newest and newest.measured_at else from_micros(self.bindings[key].at)
        if (cron := as_cron(self.account.schedules[table])) and missed_two_runs(cron, since, self.now):
            return self._silence(assertion, f"its DMF has missed two runs: no result since {describe_instant(since)}.")
        if unmeasured := self._unmeasured_change(assertion, table, since):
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

    def _unmeasured_change(self, assertion: Assertion, table: ObjectName, since: datetime) -> DmfStatus | None:
        """Report a change with no result after it. A failed run leaves no row, so only table metadata shows it."""
        if meaning(self.account.schedules[table]) != ON_CHANGE:
            return None
        if table not in self.metadata:
            return self._silence(assertion, "its DMF runs on changes, and when the table last changed cannot be read.")
        metadata, last = self.metadata[table], self.last_recorded.get(assertion.id)
        if last and last.at > to_micros(since) and format1.cause_of(last) == _MISSED_CHANGE:
            # An earlier poll found a missed change, which DDL since then may be hiding.
            return self._silence(assertion, last.detail["message"], _MISSED_CHANGE)
        if metadata.change_since(to_micros(since)) is not DataChange.CHANGED:
            return None
        changed = from_micros(metadata.changed)
        what = f"the table changed at {describe_instant(changed)}"
        if changed > self.now - RESULT_DELAY:
            verdict = Verdict(Status.NO_DATA, f"{what}, and its DMF has not measured that yet")
            return DmfStatus(Result(assertion, verdict, None), silent=True, pending=True)
        message = f"its DMF has missed a change: {what}. A run that fails leaves no result; try 'check'."
        return self._silence(assertion, message, _MISSED_CHANGE)

    def _silence(self, assertion: Assertion, message: str, cause: str | None = None) -> DmfStatus:
        return DmfStatus(Result(assertion, Verdict(Status.ERROR, message), self.now), silent=True, cause=cause)
