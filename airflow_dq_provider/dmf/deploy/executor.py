"""Runs a plan. DDL cannot be rolled back, so if a run stops partway, the next one does the rest."""

from __future__ import annotations

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.dmf.compile.naming import DATAHUB_PREFIX
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import read_attached, read_functions
from airflow_dq_provider.dmf.deploy.error_messages import is_race, suspension_reason, with_advice
from airflow_dq_provider.dmf.deploy.plan import Action, Change, Plan
from airflow_dq_provider.model.batches import batches, is_refusal
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem, warning

log = logging.getLogger(__name__)
_FUNCTIONS_A_STEP = 200


@dataclass
class PlanExecutor:
    warehouse: SnowflakeAdapter
    account: AccountState
    """Brought up to date as the plan runs."""
    done: list[Change] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    raced: bool = False
    """Whether something else changed a table after we read it, so that a new plan may succeed."""
    _unusable: set[ObjectName | None] = field(default_factory=set)
    """Functions that could not be made, and tables whose schedule could not be set."""
    _not_updated: set[ObjectName | None] = field(default_factory=set)
    """Tables on which an expectation could not be added or changed."""

    def run(self, plan: Plan) -> None:
        """Make the plan's changes. A failure on one table does not stop the others."""

        def of(*actions: Action) -> list[Change]:
            return [change for change in plan.changes if change.action in actions]

        self._run_by_table(of(Action.PRUNE, Action.CLEAR))
        if created := of(Action.CREATE_FUNCTION):
            for done, batch in enumerate(batches(created, _FUNCTIONS_A_STEP)):
                log.info("Creating functions (%d of %d)", done * _FUNCTIONS_A_STEP + len(batch), len(created))
                self.warehouse.map(self._perform, batch)
            settings = self.account.project.settings
            functions = read_functions(self.warehouse, settings.require_dmf_schema(), settings.owner)
            self.account = replace(self.account, functions=functions)
        self._run_by_table(of(Action.SCHEDULE, Action.ATTACH, Action.UPDATE))
        self._refresh(of(Action.CLEAR, Action.SCHEDULE, Action.ATTACH, Action.UPDATE))
        detachments = [change for change in of(Action.DETACH) if self._can_detach(change)]
        self._run_by_table(detachments)
        self._refresh(detachments)
        still_attached = {target.function for targets in self.account.attached.values() for target in targets}
        self.warehouse.map(self._perform, [c for c in of(Action.DROP_FUNCTION) if c.function not in still_attached])
        order = {
            id(change): position for position, whole in enumerate(plan.changes) for change in (whole, *whole.parts)
        }
        self.done.sort(key=lambda change: order[id(change)])

    def _run_by_table(self, changes: Iterable[Change]) -> None:
        queues: dict[ObjectName | None, list[Change]] = defaultdict(list)
        for change in changes:
            queues[change.table].append(change)

        begun = itertools.count(1)

        def work(table: ObjectName | None) -> None:
            log.info("Changing %s (%d of %d)", table, next(begun), len(queues))
            for change in queues[table]:
                self._perform(change)

        self.warehouse.map(work, queues)

    def _perform(self, change: Change) -> None:
        needs = {Action.ATTACH: {change.table, change.function}, Action.CREATE_FUNCTION: {change.function}}
        if self._unusable & needs.get(change.action, set()) - {None}:
            return
        whole = not any(part.function in self._unusable for part in change.parts)
        error = self._send(change) if whole else None
        if whole and not error:
            self.done.append(change)
        elif change.parts and (error is None or (is_refusal(error) and not is_race(str(error)))):
            for part in change.parts:
                self._perform(part)
        else:
            self._record_failure(change, str(error))

    def _send(self, change: Change) -> StatementError | None:
        try:
            for statement in change.statements:
                self.warehouse.query(statement)
        except StatementError as error:
            return error
        return None

    def _record_failure(self, change: Change, error: str) -> None:
        # While two applies replace one function, each may find it gone or attached again.
        replacing = (
            change.function and change.function.name.startswith(DATAHUB_PREFIX) and change.function.name in error
        )
        self.raced = self.raced or is_race(error) or bool(replacing)
        if change.action is Action.DROP_FUNCTION:
            self.problems.append(warning(None, f"{change.function} is unused, and could not be dropped: {error}"))
            return
        if change.action in (Action.CLEAR, Action.CREATE_FUNCTION):
            self._unusable.add(change.function)
        elif change.action is Action.SCHEDULE:
            # Attaching now would run the DMFs, and bill for them, on a schedule that nobody asked for.
            self._unusable.add(change.table)
        elif change.action is Action.UPDATE:
            self._not_updated.add(change.table)
        message = f"{change.table}: {change.action.value} ({change.reason}) failed: {with_advice(error)}"
        self.problems.append(Problem(None, message))

    def _refresh(self, changes: Iterable[Change]) -> None:
        account = self.account
        tables = {
            change.table: account.tables[change.table]
            for change in changes
            if change.table in account.tables and change.table
        }
        fresh = read_attached(self.warehouse, tables.values(), account.project.settings.owner)
        self.account = replace(account, attached={**account.attached, **{name: fresh.get(name, {}) for name in tables}})

    def _can_detach(self, change: Change) -> bool:
        """Return whether an old association can be removed: its replacement must be attached and not suspended."""
        attached = self.account.attached.get(change.table, {}) if change.table else {}
        if all(target.function != change.function for target in attached):
            return False  # It is a stand-in that could not be attached, or something else has removed it.
        if change.table in self._not_updated and not change.associations:
            # The new expectation was not added. Without the old one, nothing would mark the association as ours.
            return False
        for table, target, assertion in change.successors:
            successor = self.account.attached.get(table, {}).get(target)
            if not successor or not successor.expectation_of(assertion) or successor.suspended_for:
                cause = successor and successor.suspended_for
                state = f"suspended: {suspension_reason(cause)}" if cause else "not attached"
                self.problems.append(Problem(None, f"{change.table} keeps its old DMF, because {target} is {state}."))
                return False
        return True
