"""``results``: records what the DMFs have measured since the last poll, and returns each assertion's status."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from airflow_dq_provider.checks.deployed import Deployed, FileOrigin, without
from airflow_dq_provider.dmf.deploy import bindings
from airflow_dq_provider.dmf.deploy.account_state import read_account_state
from airflow_dq_provider.dmf.results.confirm import confirm
from airflow_dq_provider.dmf.results.earlier_failures import remember_failed_changes, with_earlier_failures
from airflow_dq_provider.dmf.results.edited import edited_assertions, with_own_verdicts
from airflow_dq_provider.dmf.results.failing_groups import GROUPS_OF, lacks_groups, name_groups, time_of
from airflow_dq_provider.dmf.results.hidden import hidden_dmfs
from airflow_dq_provider.dmf.results.new_results import NewResults
from airflow_dq_provider.dmf.results.results_query import VIEWER_ROLE
from airflow_dq_provider.dmf.results.seeds import seed
from airflow_dq_provider.dmf.results.status import DmfStatus, StatusReader, read_table_metadata
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import RESTATED, SILENCE
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import raise_on_errors
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import counted, describe_instant, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome, mark_muted, record_and_report
from airflow_dq_provider.outcomes.records import DMF_READER, status_series, to_entry, verdict_of
from airflow_dq_provider.outcomes.services import REPORTING_STATE, Run, Services


class Poll:
    """Creating one reads Snowflake and judges the rows. No result is recorded before ``finish``.

    An assertion that the files have in another version than production gets no status here. Its new rows are judged
    and recorded as production has it, or are left to the task that polls them.
    """

    def __init__(self, project: Project, services: Services, origin: FileOrigin) -> None:
        self._services, warehouse = services, services.snowflake
        self.account = account = read_account_state(project, warehouse)
        raise_on_errors([*project.warnings, *account.desired.problems])
        history = services.require_history()
        history.load("table", "binding", "mute", "deployed", *(REPORTING_STATE if services.datahub else ()))
        deployed = Deployed(history, project)
        self.edited: dict[str, str] = {}
        """Why an assertion is not production's, by its id."""
        if origin.may_be_a_branch:
            edited = edited_assertions(account, deployed, history.current("binding").values())
            self.edited = deployed.for_origin(edited, origin)
        else:
            deployed.save_run(origin)
        self._project = without(project, self.edited)
        bindings.record_tables(
            history, {match.dmf.bound.table.name for match in account.all_matches() if match.serving}
        )
        hidden = hidden_dmfs(account, history.current("binding").values(), warehouse)
        changes = (one for one in bindings.binding_changes(history, account) if one.assertion_id not in hidden)
        history.put(one for one in changes if one.status != "open" or one.assertion_id not in self.edited)
        self.bindings = history.current("binding")
        # Before the rows are read, so that a change in between is not taken for one that a DMF has missed.
        self.metadata, self.now = read_table_metadata(account, warehouse), utc_now()
        seed(replace(account, project=self._project), history, warehouse, self.now)
        recorded = {one.assertion_id: one for one in history.latest_of(DMF_READER, [a.id for a in project.assertions])}
        left_to_tasks = {own for own in self.edited if own in recorded and "task_run" in recorded[own].detail}
        labelled = (deployed.with_deployed_labels(a) if a.id in self.edited else a for a in project.assertions)
        read = replace(project, selected=tuple(a for a in labelled if a.id not in left_to_tasks))
        self._rows = NewResults(replace(account, project=read), history, self.metadata, recorded, self.now)
        self._rows.read(warehouse)
        self.entries = self._rows.entries
        """The results that history does not have yet."""
        self._last = {one.assertion_id: one for one in sorted([*recorded.values(), *self.entries], key=lambda e: e.at)}
        unread = (_unread_warning(assertion) for assertion in project.assertions if assertion.id in self._rows.unread)
        self._problems = [*project.warnings, *unread]
        reader = StatusReader(account, self.bindings, self._rows, self._last, hidden, self.metadata, self.now)
        self.statuses = reader.statuses(self.edited)

    def confirm(self) -> None:
        """Measure by query each assertion whose newest result is in doubt."""
        doubts = [status.doubt for status in self.statuses.values() if status.doubt]
        confirmed = confirm(doubts, self._rows, self._last, self._services)
        self.statuses |= confirmed.statuses
        self.entries += confirmed.entries
        self._last |= {entry.assertion_id: entry for entry in confirmed.entries}
        self._problems += confirmed.problems

    def name_failing_groups(self, assertion_ids: Iterable[str]) -> None:
        """Find by query which groups fail, where the status of one of these assertions only counts them."""
        failed = [result for own in assertion_ids if lacks_groups(result := self.statuses[own].result)]
        named = name_groups(failed, self._last, self._project, self._services)
        self.statuses |= {own: replace(self.statuses[own], result=result) for own, result in named.results.items()}
        self._problems += named.problems
        unrecorded = {(entry.assertion_id, entry.at): position for position, entry in enumerate(self.entries)}
        for result in named.new:
            detail = {GROUPS_OF: time_of(result)}
            if (position := unrecorded.get((result.assertion.id, time_of(result)))) is None:
                self.entries.append(entry := self._restated(result, RESTATED, **detail))
            else:
                bare = self.entries[position]
                self.entries[position] = entry = to_entry(result, DMF_READER, bare.series, bare.source, **detail)
            self._last[result.assertion.id] = entry

    def finish(self, results: list[Result]) -> Outcome:
        """Record and report the new rows, and any change in the status of the assertions of ``results``."""
        remember_failed_changes(self._services.require_history(), self.entries)
        entries = [*self.entries, *self._status_changes(self.statuses[result.assertion.id] for result in results)]
        outcome = mark_muted(Outcome(results, self._problems), self._services.history)
        return record_and_report(outcome, entries, DMF_READER, self._project, self._services)

    def _status_changes(self, statuses: Iterable[DmfStatus]) -> Iterator[Entry]:
        """Yield an entry for each change of status that no new row shows, or DataHub would keep the old status."""
        for status in (status for status in statuses if not status.pending):
            result = status.result
            last = self._last.get(result.assertion.id)
            if last is None:
                changed = result.measured_at is not None
            else:
                recorded = verdict_of(last)
                changed = (recorded.status, recorded.only_warns) != (result.status, result.verdict.only_warns) or (
                    status.silent and recorded.message != result.verdict.message
                )
            if changed:
                yield self._restated(result, SILENCE if status.silent else RESTATED)

    def _restated(self, result: Result, source: str, **detail: object) -> Entry:
        """Return an entry that comes after the assertion's last, and is no baseline."""
        last = self._last.get(result.assertion.id)
        at = from_micros(max(to_micros(self.now), last.at + 1000 if last else 0))
        restated = replace(result, verdict=replace(result.verdict, measured=None), measured_at=at)
        return to_entry(restated, DMF_READER, status_series(result.assertion), source, **detail)


def poll(project: Project, services: Services, run: Run, since: datetime | None, origin: FileOrigin) -> Outcome:
    """Poll once. With ``since``, an assertion whose latest result is older than that gets ``no_data``."""

    def latest(polled: Poll, project: Project, services: Services) -> Outcome:
        polled.confirm()
        polled.name_failing_groups(polled.statuses)
        statuses = (polled.statuses[a.id] for a in project.assertions if a.id in polled.statuses)
        outcome = polled.finish([_unless_older(one, since) for one in statuses])
        return with_earlier_failures(outcome, polled.entries, services, run, gate=False, mark_shown=not polled.edited)

    def by_these_files(project: Project, services: Services) -> Outcome:
        return latest(Poll(project, services, FileOrigin.PRODUCTION), project, services)

    polled = Poll(project, services, origin)
    by_query = {assertion.id for assertion, _ in polled.account.desired.in_pipeline}
    edited = {own: reason for own, reason in polled.edited.items() if own not in by_query}
    outcome = with_own_verdicts(partial(latest, polled, project, services), project, services, edited, by_these_files)
    if elsewhere := [assertion for assertion, _ in polled.account.desired.in_pipeline]:
        message = f"{counted(len(elsewhere), 'assertion')} without a DMF got no result here. Run 'check' for those."
        unchecked = warning(elsewhere[0].location, f"nothing was checked: {message}")
        outcome.problems.append(warning(None, message) if outcome.results else unchecked)
    return outcome


def _unread_warning(assertion: Assertion) -> Problem:
    message = (
        f"'{assertion.name}' on {assertion.entity.table} has lost its former DMF, whose last results this role cannot "
        f"read, so a change may go unseen. Grant it the application role {'.'.join(VIEWER_ROLE)}."
    )
    return warning(None, message)


def _unless_older(status: DmfStatus, since: datetime | None) -> Result:
    result = status.result
    if status.silent or not since or not result.measured_at or result.measured_at >= since:
        return result
    message = f"no result since {describe_instant(since)}: the latest is from {describe_instant(result.measured_at)}"
    return Result(result.assertion, Verdict(Status.NO_DATA, message), None, overdue=True)
