"""The current status of each DMF assertion. A result counts only while it is known to be up to date."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import DataChange, TableMetadata, read_metadata_where_possible
from airflow_dq_provider.dmf.compile.desired_state import other_tables
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.error_messages import suspension_reason, with_advice
from airflow_dq_provider.dmf.deploy.matches import Match
from airflow_dq_provider.dmf.results.missed_runs import missed_two_runs
from airflow_dq_provider.dmf.results.new_results import Newest, NewResults
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY
from airflow_dq_provider.dmf.results.stored_zeros import may_return_null, may_stand_for_null
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, digest, from_micros, to_micros
from airflow_dq_provider.spec.schedules import ON_CHANGE, as_cron, meaning


def read_table_metadata(account: AccountState, warehouse: SnowflakeAdapter) -> dict[ObjectName, TableMetadata]:
    """Return the metadata of the tables whose results depend on it, leaving out any that cannot be read."""
    on_change = {name for name in account.schedules if runs_on_changes(name, account)}
    readers = (dmf for dmf in account.desired.dmfs if dmf.bound.table.name in on_change)
    names = [*sorted(on_change), *(table.assumed for dmf in readers for table in other_tables(dmf))]
    names += [dmf.bound.table.name for dmf in account.desired.dmfs if may_return_null(dmf)]
    return read_metadata_where_possible(warehouse, list(dict.fromkeys(names)))


def runs_on_changes(table: ObjectName, account: AccountState) -> bool:
    return meaning(account.schedules[table]) == ON_CHANGE


def stop_reason(match: Match, account: AccountState) -> str | None:
    """Return why the DMF can give no result, or None if it can."""
    association = match.serving
    if association is None:
        return match.conflict or "no DMF measures this version of the assertion. Run apply."
    if association.suspended_for:
        return f"its DMF is suspended: {suspension_reason(association.suspended_for)}."
    if match.dmf.anomaly_detection and not association.anomaly_detection:
        return "anomaly detection is off for its DMF. Run apply."
    if not account.schedules[match.dmf.bound.table.name].strip():
        return "its table's schedule is empty, which suspends its DMFs."
    return None


class Doubt(NamedTuple):
    """Why a DMF's newest result may be wrong, when no further run is expected. A query can settle it."""

    match: Match
    binding: Entry
    newest: Newest | None
    """The result that stands if the query finds the same value."""
    reason: str
    key: str
    """A hash of what the doubt is about. While it is the same, the query is not run again."""


@dataclass(frozen=True)
class DmfStatus:
    result: Result
    silent: bool = False
    """The result says why the DMF has no current measurement, instead of being one."""
    pending: bool = False
    """A result is on its way, so there is nothing to tell DataHub yet."""
    covers: int = 0
    """The result describes every write that was committed up to this time."""
    doubt: Doubt | None = None


@dataclass(frozen=True)
class StatusReader:
    account: AccountState
    bindings: Mapping[str, Entry]
    rows: NewResults
    last_recorded: Mapping[str, Entry]
    """Each assertion's latest entry in history, by its id."""
    hidden: Mapping[str, str]
    """Why our role cannot see an assertion's DMF, by the assertion's id."""
    metadata: Mapping[ObjectName, TableMetadata]
    now: datetime

    def statuses(self, left_out: Collection[str]) -> dict[str, DmfStatus]:
        matches = {match.dmf.bound.assertion.id: match for match in self.account.all_matches()}
        by_id = {own: self._status(match) for own, match in matches.items() if own not in left_out}
        unattached = (*self.account.desired.missing, *self.account.desired.refused)
        return by_id | {a.id: self._error(a, problem.message) for a, problem in unattached if a.id not in left_out}

    def _status(self, match: Match) -> DmfStatus:
        assertion, table, association = match.dmf.bound.assertion, match.dmf.bound.table.name, match.serving
        if (reason := self.hidden.get(assertion.id) or stop_reason(match, self.account)) or not association:
            return self._error(assertion, reason or "")
        if refusal := self.rows.refused.get(association.id):
            return self._error(assertion, f"its DMF's results could not be read: {with_advice(refusal)}")
        binding = self.bindings[bindings.binding_key(match.dmf, association)]
        newest = self.rows.newest.get(binding.key)
        since = newest.result.measured_at if newest and newest.result.measured_at else from_micros(binding.at)
        if (cron := as_cron(self.account.schedules[table])) and missed_two_runs(cron, since, self.now):
            return self._error(assertion, f"its DMF has missed two runs: no result since {describe_instant(since)}.")
        if runs_on_changes(table, self.account) and (unmeasured := self._unmeasured_change(match, binding, newest)):
            return unmeasured
        if newest is None and (replaced := self._just_replaced(match, binding)):
            return replaced
        if newest is None:
            again = " since it was attached again" if assertion.id in self.last_recorded else ""
            return _no_data(assertion, f"its DMF has not run yet{again}")
        result = newest.result
        if association.filter:
            message = f"{result.verdict.message}; someone has filtered its DMF to {association.filter}"
            result = replace(result, verdict=replace(result.verdict, message=message))
        lets_through = not result.is_failure or result.verdict.only_warns
        if lets_through and may_stand_for_null(match.dmf, newest.row, self.metadata.get(table)):
            return self._in_doubt(match, binding, newest, "its DMF gave 0, which is also how Snowflake stores NULL")
        if not runs_on_changes(table, self.account):
            result = self.rows.later.get(binding.key, result)
        undecided = assertion.id in self.rows.undecided and result.status is Status.NO_DATA
        return DmfStatus(result, pending=undecided, covers=newest.row.covers)

    @cached_property
    def _bindings_by_assertion(self) -> dict[str, list[Entry]]:
        by_id = defaultdict(list)
        for binding in self.bindings.values():
            by_id[binding.assertion_id].append(binding)
        return by_id

    def _just_replaced(self, match: Match, binding: Entry) -> DmfStatus | None:
        """Return a status that asks for a query, if the DMF has replaced another and has not run yet."""
        series, function = bindings.dmf_series(match.dmf), binding.detail.get("function")
        others = [
            other.key
            for other in self._bindings_by_assertion[binding.assertion_id]
            if other.series in series and other.detail.get("function") != function
        ]
        former = max(filter(None, map(self.rows.newest.get, others)), key=lambda one: one.at, default=None)
        last = self.last_recorded.get(binding.assertion_id)
        # With no result to confirm, a query would find that nothing has changed, so a change is left to the next run.
        if not others or (match.dmf.rule.change and not former and not (last and "settles" in last.detail)):
            return None
        reason = "its DMF was replaced, and the new one has not run yet"
        return self._in_doubt(match, binding, former if match.dmf.rule.change else None, reason)

    def _unmeasured_change(self, match: Match, binding: Entry, newest: Newest | None) -> DmfStatus | None:
        """Report a change with no result after it. A failed run leaves no row, so only table metadata shows it."""
        assertion, metadata = match.dmf.bound.assertion, self.metadata.get(match.dmf.bound.table.name)
        if metadata is None:
            return self._error(assertion, "its DMF runs on changes, and when the table last changed cannot be read.")
        change = metadata.change_since(newest.row.covers if newest else binding.at)
        if change is DataChange.UNCHANGED:
            for name, other in self._also_read(match).items():
                if newest and (other is None or other.changed > newest.row.covers):
                    return self._in_doubt(match, binding, newest, f"it also reads {name}, whose changes run no DMF")
            measured_at = newest and newest.result.measured_at
            # Snowflake suspends a DMF whose argument is dropped, but knows nothing of the columns that a body names.
            if not (match.dmf.reads_by_name and measured_at and metadata.ddl > to_micros(measured_at)):
                return None
            what = f"the table was altered at {describe_instant(from_micros(metadata.ddl))}"
        else:
            what = f"the table {'changed' if change is DataChange.CHANGED else 'may have changed'} at "
            what += describe_instant(from_micros(metadata.changed))
        if change is DataChange.CHANGED and metadata.changed > max(binding.at, to_micros(self.now - RESULT_DELAY)):
            return replace(_no_data(assertion, f"{what}, and its DMF has not measured that yet"), pending=True)
        return self._in_doubt(match, binding, newest, f"{what}, and its DMF has not run since")

    def _also_read(self, match: Match) -> dict[ObjectName, TableMetadata | None]:
        """Return the other tables that a DMF reads, with their metadata where that tells of every change."""
        found = {table.assumed: self.metadata.get(table.assumed) for table in other_tables(match.dmf)}
        return {name: one if one and (one.committed or not one.is_view) else None for name, one in found.items()}

    def _in_doubt(self, match: Match, binding: Entry, newest: Newest | None, reason: str) -> DmfStatus:
        table = match.dmf.bound.table.name
        own = self.rows.newest.get(binding.key)
        facts: list[object] = [binding.key, binding.detail["rule"], own and own.at]
        facts += sorted(self.rows.earlier[binding.key].accepted)[-1:]
        if runs_on_changes(table, self.account):
            for read in (self.metadata[table], *self._also_read(match).values()):
                facts += [read.created, read.ddl, read.token or read.altered] if read else [self.now]
        doubt = Doubt(match, binding, newest, reason, digest(json.dumps(facts, default=str, sort_keys=True)))
        return replace(_no_data(match.dmf.bound.assertion, reason), doubt=doubt)

    def _error(self, assertion: Assertion, message: str) -> DmfStatus:
        return DmfStatus(Result(assertion, Verdict(Status.ERROR, message), self.now), silent=True)


def _no_data(assertion: Assertion, message: str) -> DmfStatus:
    return DmfStatus(Result(assertion, Verdict(Status.NO_DATA, message), None), silent=True)
