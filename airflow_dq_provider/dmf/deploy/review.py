"""Adds what a reviewer should know to a plan: its cost, lost DMFs, changed ids and mass removals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.compile.naming import assertion_hash, label_in, label_of
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.plan import Action, Change, Plan
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.pairing import unique_pairs
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.spec.schedules import ON_CHANGE, meaning, runs_a_day

_TRAITS: Sequence[Callable[[Dmf], Hashable]] = (lambda dmf: dmf.target, lambda dmf: label_of(dmf.bound.assertion.name))
"""What an assertion may have kept when its id changed: its DMF, or its name."""


def with_run_counts(plan: Plan, account: AccountState, copied_schedules: Mapping[ObjectName, str]) -> Plan:
    """Return the plan with the number of DMF runs that each change adds or removes."""
    rescheduled = {change.table for change in plan.changes if change.action is Action.SCHEDULE}

    def with_counts(change: Change) -> Change:
        if change.table is None:
            return change
        attached = list(account.attached.get(change.table, {}).values())
        shown = next((association.schedule for association in attached), copied_schedules.get(change.table, ""))
        before = account.schedules.get(change.table, shown)
        after = account.desired.tables[change.table].schedule or "" if change.table in rescheduled else before
        moved = len(attached) if change.action is Action.SCHEDULE else 0
        day, on_change = (
            rate(after) * (change.associations + moved) - rate(before) * moved for rate in (runs_a_day, _runs_a_change)
        )
        parts = tuple(map(with_counts, change.parts))
        return replace(change, runs_a_day=round(day, 2), runs_a_change=int(on_change), parts=parts)

    return replace(plan, changes=tuple(map(with_counts, plan.changes)))


def _runs_a_change(schedule: str) -> float:
    return meaning(schedule) == ON_CHANGE


def lost_dmfs(account: AccountState, bindings: Sequence[Entry]) -> Iterator[Problem]:
    """Yield a warning for each table that no longer has DMFs which history says we attached."""
    live = {(table, one.id) for table, associations in account.attached.items() for one in associations.values()}
    desired = {dmf.bound.assertion.id: dmf.bound.table.name for dmf in account.desired.dmfs}
    lost = Counter(
        table
        for binding in bindings
        if binding.status == "open"
        and (table := desired.get(binding.assertion_id)) == tuple(binding.detail["table"])
        and (table, binding.source) not in live
    )
    for table, count in lost.items():
        yield warning(
            None,
            f"{table} has lost the DMFs of {counted(count, 'assertion')}, as it does when it is rebuilt or swapped. "
            "Run 'apply --select TABLE' right after each rebuild, so that the table is never left unchecked.",
        )


def changed_ids(plan: Plan, account: AccountState, bindings: Sequence[Entry]) -> list[tuple[Dmf, str]]:
    """Return the new assertions that look like removed ones with a changed id, each with its old id."""
    ids = {assertion_hash(binding.assertion_id): binding.assertion_id for binding in bindings}
    pairs: list[tuple[Dmf, str]] = []
    for table, entry in account.desired.tables.items():
        new = [dmf for dmf in entry.dmfs if dmf.tag.assertion not in ids]
        removed = {
            expectation.tag.assertion: (association.target, label_in(expectation.name))
            for association in account.attached.get(table, {}).values()
            for expectation in association.expectations
            if expectation.tag and expectation.tag.assertion in plan.absent and expectation.tag.assertion in ids
        }
        for position, trait in enumerate(_TRAITS):
            keyed = ((traits[position], old) for old, traits in removed.items())
            for dmf, old in unique_pairs(((trait(dmf), dmf) for dmf in new), keyed):
                pairs.append((dmf, ids[old]))
                new.remove(dmf)
                del removed[old]
    return pairs


def id_warning(dmf: Dmf, old_id: str) -> Problem:
    assertion = dmf.bound.assertion
    message = (
        f"an edit seems to have changed the id of '{assertion.name}', so it loses its history. "
        f'To keep it, add this line: id: "{old_id}"'
    )
    return warning(assertion.location, message)


def mass_removal(removed: set[str], account: AccountState, bindings: Sequence[Entry]) -> str | None:
    """Return why the plan needs --allow-mass-removal, or None if it does not."""
    existing = {assertion_hash(binding.assertion_id) for binding in bindings if binding.status == "open"}
    existing |= {tag.assertion for each in account.attached.values() for one in each.values() for tag in one.tags}
    if 2 * len(removed) <= len(existing):
        return None
    return (
        f"this removes {len(removed)} of the project's {counted(len(existing), 'assertion')}, which is more than half. "
        "Check the path and the branch. If you intend that, apply with --allow-mass-removal."
    )
