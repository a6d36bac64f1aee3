"""What a reviewer should know about a plan: what it costs, what it loses, and whether it looks like an accident."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.compile.naming import assertion_hash, label_in, label_of
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.plan import Action, Change, Plan
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import counted
from airflow_dq_provider.spec.schedules import ON_CHANGE, meaning, runs_a_day


def with_runs(plan: Plan, found: AccountState, copied_schedules: Mapping[ObjectName, str]) -> Plan:
    """Each change with what it does to the account's DMF runs."""
    rescheduled = {change.table for change in plan.changes if change.action is Action.SCHEDULE}

    def priced(change: Change) -> Change:
        if change.table is None:
            return change
        attached = list(found.attached.get(change.table, {}).values())
        shown = next((association.schedule for association in attached), copied_schedules.get(change.table, ""))
        before = found.schedules.get(change.table, shown)
        after = found.desired.tables[change.table].schedule or "" if change.table in rescheduled else before
        moved = len(attached) if change.action is Action.SCHEDULE else 0
        day, on_change = (
            rate(after) * (change.associations + moved) - rate(before) * moved for rate in (runs_a_day, _runs_a_change)
        )
        parts = tuple(map(priced, change.parts))
        return replace(change, runs_a_day=round(day, 2), runs_a_change=int(on_change), parts=parts)

    return replace(plan, changes=tuple(map(priced, plan.changes)))


def _runs_a_change(schedule: str) -> float:
    return meaning(schedule) == ON_CHANGE


def lost_dmfs(found: AccountState, bindings: Sequence[Entry]) -> Iterator[Problem]:
    live = {(table, one.id) for table, associations in found.attached.items() for one in associations.values()}
    desired = {dmf.bound.assertion.id: dmf.bound.table.name for dmf in found.desired.dmfs}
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
            "To have no gap, apply right after each rebuild, with --select.",
        )


def changed_ids(plan: Plan, found: AccountState, bindings: Sequence[Entry]) -> list[tuple[Dmf, str]]:
    """New assertions that look like ones that have gone, each with the id that it had."""
    ids = {assertion_hash(binding.assertion_id): binding.assertion_id for binding in bindings}
    pairs: list[tuple[Dmf, str]] = []
    for table, entry in found.desired.tables.items():
        new = [dmf for dmf in entry.dmfs if dmf.claim.assertion not in ids]
        gone = {
            expectation.claim.assertion: (association.target, label_in(expectation.name))
            for association in found.attached.get(table, {}).values()
            for expectation in association.expectations
            if expectation.claim and expectation.claim.assertion in plan.absent and expectation.claim.assertion in ids
        }
        for position, trait in enumerate((lambda dmf: dmf.target, lambda dmf: label_of(dmf.bound.assertion.name))):
            for dmf, old in _matched(new, trait, {old: traits[position] for old, traits in gone.items()}):
                pairs.append((dmf, ids[old]))
                new.remove(dmf)
                del gone[old]
    return pairs


def _matched(
    new: Sequence[Dmf], trait: Callable[[Dmf], Hashable], gone: Mapping[str, Hashable]
) -> list[tuple[Dmf, str]]:
    """Only where a trait points at exactly one on each side."""
    sides: dict[Hashable, tuple[list[Dmf], list[str]]] = defaultdict(lambda: ([], []))
    for dmf in new:
        sides[trait(dmf)][0].append(dmf)
    for old, own in gone.items():
        sides[own][1].append(old)
    return [(dmfs[0], olds[0]) for dmfs, olds in sides.values() if len(dmfs) == len(olds) == 1]


def id_warning(dmf: Dmf, old_id: str) -> Problem:
    assertion = dmf.bound.assertion
    message = (
        f"an edit seems to have changed the id of '{assertion.name}', so its history starts afresh. "
        f'To keep it, add this line: id: "{old_id}"'
    )
    return warning(assertion.location, message)


def mass_removal(removed: set[str], found: AccountState, bindings: Sequence[Entry]) -> str | None:
    """Why the plan needs --allow-mass-removal, if it does."""
    had = {assertion_hash(binding.assertion_id) for binding in bindings if binding.status == "open"}
    had |= {claim.assertion for each in found.attached.values() for one in each.values() for claim in one.claims}
    if 2 * len(removed) <= len(had):
        return None
    return (
        f"this removes {len(removed)} of the project's {counted(len(had), 'assertion')}, which is more than half. "
        "Check the path and the branch. If it is meant, apply with --allow-mass-removal."
    )
