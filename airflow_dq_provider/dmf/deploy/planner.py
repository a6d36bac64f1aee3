"""Compares what is attached in Snowflake with what the files ask for, and plans the changes. It does no I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.compiler import Dmf, Target, stand_in_for
from airflow_dq_provider.dmf.compile.naming import assertion_hash, label_in
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import Association, Expectation
from airflow_dq_provider.dmf.deploy.edits import EditDescriber
from airflow_dq_provider.dmf.deploy.error_messages import suspension_reason
from airflow_dq_provider.dmf.deploy.matches import Match, is_stale
from airflow_dq_provider.dmf.deploy.plan import Action, Change, Plan
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.values import counted, join_names
from airflow_dq_provider.spec.schedules import meaning


def build_plan(
    account: AccountState,
    bindings: Iterable[Entry] = (),
    *,
    change_shared_schedules: bool = False,
    destroy: bool = False,
) -> tuple[Plan, Mapping[ObjectName, set[str]]]:
    """Return the plan, and our functions that it leaves unused, each with the ids of the associations it removes."""
    planner = _Planner(
        account, EditDescriber(bindings), change_shared_schedules, "is being removed" if destroy else "is disabled"
    )
    return planner.plan(), planner.unused_functions()


def with_dropped_functions(
    plan: Plan, account: AccountState, unused: Mapping[ObjectName, set[str]], uses: Mapping[ObjectName, set[str]]
) -> Plan:
    """Return the plan with a DROP for each unused function that no other table, such as a clone, has attached."""
    drops = (
        Change(Action.DROP_FUNCTION, None, f"nothing uses {name.name}", tuple(_drop_statements(account, name)), name)
        for name, removed in unused.items()
        if uses.get(name, set()) <= removed
    )
    return replace(plan, changes=(*plan.changes, *drops))


def _drop_statements(account: AccountState, name: ObjectName) -> list[str]:
    return [ddl.drop_function(name, signature.types) for signature in account.functions.get(name, ()) if signature]


def _names(dmfs: Iterable[Dmf]) -> str:
    return join_names([f"'{dmf.bound.assertion.name}'" for dmf in dmfs], 5)


def _readable_name(expectation: Expectation) -> str:
    return label_in(expectation.name).replace("_", " ").lower()


@dataclass
class _Planner:
    account: AccountState
    edits: EditDescriber
    change_shared_schedules: bool
    disabled_reason: str
    """The words after a disabled assertion's name in a change's reason, such as "is disabled"."""
    changes: list[Change] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    placed: dict[str, Match] = field(default_factory=dict)
    """The assertions that this plan attaches or keeps attached, by hash."""
    to_remove: dict[str, str] = field(default_factory=dict)
    """The selected assertions that are to have no DMF, by hash, with the reason."""
    removed: dict[ObjectName, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The ids of the associations that this plan drops, by function."""
    kept_unknown: set[str] = field(default_factory=set)
    """The hashes of assertions that are not in the files, but stay attached because the project is partial."""

    def __post_init__(self) -> None:
        self.project = self.account.project
        self.loaded = {assertion_hash(assertion.id) for assertion in self.project.loaded}

    def plan(self) -> Plan:
        desired = self.account.desired
        self.to_remove = {
            assertion_hash(a.id): f"'{a.name}' {self.disabled_reason}" for a in self.project.selected if not a.enabled
        }
        self.to_remove |= {
            assertion_hash(a.id): f"'{a.name}' runs in the pipeline: {why}" for a, why in desired.in_pipeline
        }
        by_table = {name: self._match_table(table) for name, table in self.account.tables.items()}
        self._create_functions()
        for name, table in self.account.tables.items():
            if (by_target := by_table[name]) is not None:
                self._plan_table(table, by_target)
        self.problems += [
            Problem(problem.location, f"{problem.message} Any DMF that '{assertion.name}' has was left as it is.")
            for assertion, problem in desired.mistyped
        ]
        if self.kept_unknown:
            count = counted(len(self.kept_unknown), "assertion")
            message = f"{count} not in these files stayed attached: {self.project.partial}."
            self.problems.append(warning(None, message))
        order, attached = list(Action), self.account.attached.values()
        return Plan(
            tuple(sorted(self.changes, key=lambda change: order.index(change.action))),
            (*desired.problems, *self.problems),
            tuple(desired.in_pipeline),
            tuple((assertion, problem.message) for assertion, problem in desired.missing),
            frozenset({tag.assertion for each in attached for one in each.values() for tag in one.tags} - self.loaded),
        )

    def unused_functions(self) -> dict[ObjectName, set[str]]:
        used = {match.dmf.target.function for match in self.placed.values()}
        ours = [name for name, overloads in self.account.functions.items() if any(overloads) and name not in used]
        # A run that sees a part of the project drops only what it has itself made unused.
        return {
            name: self.removed.get(name, set()) for name in ours if name in self.removed or not self.project.partial
        }

    def _match_table(self, table: Table) -> dict[Target, list[Match]] | None:
        """Plan the table's schedule and return its matches by target, or None if the table must not be changed."""
        matches = self.account.matches(table.name)
        if matches and not self._plan_schedule(table, matches[0].dmf):
            return None
        by_target: dict[Target, list[Match]] = defaultdict(list)
        for match in matches:
            location = match.dmf.bound.assertion.location
            if match.conflict:
                self.problems.append(Problem(location, match.conflict))
                continue
            if match.dmf.target.function in self.account.held:
                message = (
                    f"{match.dmf.target.function.name} has to be replaced, but is also attached to another table, "
                    "such as a clone. It was left as it is. Pass --prune-copies, or detach it there. A table that was "
                    "dropped or rebuilt counts too, until Snowflake purges it. This cannot happen with 'style: native'."
                )
                self.problems.append(Problem(location, message))
                continue
            if match.association and match.association.filter and not match.outdated:
                message = f"others use {match.dmf.target} too, and have given it the filter {match.association.filter}."
                self.problems.append(warning(location, message))
            by_target[match.dmf.target].append(match)
            self.placed[match.dmf.tag.assertion] = match
        return by_target

    def _plan_schedule(self, table: Table, first: Dmf) -> bool:
        """Plan any change of schedule. Return False if it is refused because it would affect other people's DMFs."""
        desired, present = self.account.desired.tables[table.name].schedule, self.account.schedules.get(table.name)
        if not desired or (present and meaning(present) == meaning(desired)):
            return True
        others = [str(a.target) for a in self.account.attached.get(table.name, {}).values() if not a.ours_alone]
        if others and not self.change_shared_schedules:
            message = (
                f"{table.name} runs on '{present}', and changing that to '{desired}' would also change what others "
                f"attached: {', '.join(others[:3])}. The table was left as it is. Use its schedule, or pass "
                "--change-shared-schedules."
            )
            self.problems.append(Problem(first.bound.assertion.at("schedule"), message))
            return False
        reason = f"runs on '{desired}'" + (f" instead of '{present}'" if present else "")
        self.changes.append(Change(Action.SCHEDULE, table.name, reason, (ddl.set_schedule(table, desired),)))
        return True

    def _create_functions(self) -> None:
        users: dict[ObjectName, list[Dmf]] = defaultdict(list)
        for match in self.placed.values():
            users[match.dmf.target.function].append(match.dmf)
        for name, dmfs in users.items():
            function, stale = dmfs[0].function, is_stale(dmfs[0], self.account.functions)
            if function and (stale or name not in self.account.functions):
                reason = f"{name.name} {'changed' if stale else 'is needed'} for {_names(dmfs)}"
                statements = (*_drop_statements(self.account, name), ddl.create_function(function))
                self.changes.append(Change(Action.CREATE_FUNCTION, dmfs[0].bound.table.name, reason, statements, name))

    def _plan_table(self, table: Table, by_target: Mapping[Target, list[Match]]) -> None:
        additions = []
        cleared = set()
        for target, matches in by_target.items():
            association, dmfs = matches[0].association, [match.dmf for match in matches]
            outdated = next((match.outdated for match in matches if match.outdated), None)
            if association and not outdated:
                self._update(table, association, dmfs)
                continue
            carried = {}
            if association:
                edits = filter(None, (self.edits.new_rule(dmf, association) for dmf in dmfs))
                reason = "; ".join(edits) or f"the DMF of {_names(dmfs)} is attached again, as {outdated}"
                self._clear(table, association, reason, dmfs[0])
                cleared.add(target)
                carried = {e.name: e.expression for e in association.expectations if self._must_keep(e)}
            additions.append((ddl.addition(dmfs, self.project.settings, carried), dmfs))
        self._attach(table, additions)
        for target, association in self.account.attached.get(table.name, {}).items():
            if target not in cleared:
                self._plan_removal(table, association, still_used=target in by_target)

    def _attach(self, table: Table, additions: list[tuple[ddl.Addition, list[Dmf]]]) -> None:
        served = {one.target: dmfs for one, dmfs in additions}

        def change(batch: Sequence[ddl.Addition]) -> Change:
            reason = f"measures {_names(dmf for one in batch for dmf in served[one.target])}"
            parts = tuple(change([one]) for one in batch) if len(batch) > 1 else ()
            function = None if parts else batch[0].target.function
            return Change(
                Action.ATTACH, table.name, reason, (ddl.attach(table, batch),), function, parts, associations=len(batch)
            )

        self.changes += map(change, ddl.batch_additions(one for one, _ in additions))

    def _update(self, table: Table, association: Association, dmfs: list[Dmf]) -> None:
        target = association.target

        def update(reason: str, statement: str) -> None:
            self.changes.append(Change(Action.UPDATE, table.name, reason, (statement,)))

        present = [(dmf, association.expectation_of(dmf.tag.assertion)) for dmf in dmfs]
        if new := [dmf for dmf, existing in present if not existing]:
            added = ddl.expectations_of(new, self.project.settings.owner, joined=not association.made_by_us)
            update(f"{target} also serves {_names(new)}", ddl.add_expectations(table, target, added))
        if edited := [(dmf, old) for dmf, old in present if old and not old.means(dmf.expression)]:
            expressions = {old.name: dmf.expression for dmf, old in edited}
            reason = "; ".join(self.edits.new_bound(dmf, association, old) for dmf, old in edited)
            update(reason, ddl.change_expectations(table, target, expressions))
        self._update_detection(table, association, dmfs)
        if association.suspended_for == "BY_USER_ACTION" and association.ours_alone:
            update(f"{target} was suspended by hand. To stop it, write 'enabled: false'", ddl.resume(table, target))
        elif association.suspended_for:
            message = f"{target} on {table.name} is suspended: {suspension_reason(association.suspended_for)}."
            self.problems.append(warning(dmfs[0].bound.assertion.location, message))

    def _update_detection(self, table: Table, association: Association, dmfs: list[Dmf]) -> None:
        desired, present, target = ddl.detection_of(dmfs), association.anomaly_detection, association.target
        # Turning detection off loses what it has learned, so keep it on if an expectation outside this run may need it.
        relied_on = any(map(self._must_keep, association.expectations))
        if desired == present or (relied_on and not desired) or not (desired or association.made_by_us):
            return
        if desired and not association.made_by_us:
            message = f"someone else's {target} detects anomalies at the sensitivity {present}, which stays as it is."
            self.problems.append(warning(dmfs[0].bound.assertion.location, message))
            return
        reason = f"{target} " + (
            f"detects anomalies, at {desired} sensitivity" if desired else "stops detecting anomalies"
        )
        self.changes.append(Change(Action.UPDATE, table.name, reason, (ddl.set_detection(table, target, desired),)))

    def _must_keep(self, expectation: Expectation) -> bool:
        """Return whether an expectation is someone else's, or belongs to an assertion outside this run."""
        tag = expectation.tag
        if tag is None or tag.assertion in self.placed or tag.assertion in self.to_remove:
            return tag is None
        if tag.assertion not in self.loaded and self.project.partial:
            self.kept_unknown.add(tag.assertion)
        return tag.assertion in self.loaded or bool(self.project.partial)

    def _clear(self, table: Table, association: Association, reason: str, successor: Dmf) -> None:
        """Plan to drop an association so that it can be added again.

        If its function is to be replaced, the new body is first created under another name, so that a bad one does not
        leave the table unchecked.
        """
        function = successor.function if is_stale(successor, self.account.functions) else None
        if function and successor.bound.table.name == table.name:
            first = self._plan_stand_in(table, successor)
            added = int(bool(first))
        else:
            first, added = ddl.trial(function) if function else (), 0
        statements = (*first, ddl.detach(table, association.target))
        self.changes.append(
            Change(Action.CLEAR, table.name, reason, statements, association.target.function, associations=added - 1)
        )

    def _plan_stand_in(self, table: Table, dmf: Dmf) -> tuple[str, ...]:
        """Return the statements that attach a stand-in for a DMF, and plan its removal once the DMF is back."""
        stand_in = stand_in_for(dmf)
        function = stand_in.function
        if not function or stand_in.target in self.account.attached.get(table.name, {}):
            return ()  # An interrupted apply left it, and it is removed like any DMF that has a successor.
        removal = ddl.detach(table, stand_in.target), ddl.drop_function(function.name, function.signature.types)
        reason = f"{_names([dmf])} no longer needs its temporary DMF"
        successors = ((table.name, dmf.target, dmf.tag.assertion),)
        self.changes.append(Change(Action.DETACH, table.name, reason, removal, function.name, (), successors, -1))
        return ddl.create_function(function), ddl.attach(table, [ddl.addition([stand_in], self.project.settings)])

    def _plan_removal(self, table: Table, association: Association, *, still_used: bool) -> None:
        """Plan to remove our unneeded expectations, or the whole association if nothing else uses it."""
        names, reasons, successors = [], [], []
        for expectation in association.expectations:
            tag = expectation.tag
            if tag is None or self._must_keep(expectation):
                continue
            if successor := self.placed.get(tag.assertion):
                dmf = successor.dmf
                if (dmf.bound.table.name, dmf.target) == (table.name, association.target):
                    continue
                if dmf.target.function == association.target.function and is_stale(dmf, self.account.functions):
                    # A function cannot be replaced while it is attached anywhere, so detach it before its replacement
                    # exists.
                    if association.ours_alone:
                        self._clear(table, association, self.edits.new_function(dmf, association), dmf)
                    return
                successors.append((dmf.bound.table.name, dmf.target, tag.assertion))
            names.append(expectation.name)
            removal_reason = self.to_remove.get(
                tag.assertion, f"'{_readable_name(expectation)}' is no longer in the files"
            )
            reasons.append(self.edits.new_function(successor.dmf, association) if successor else removal_reason)
        if not names:
            return
        target = association.target
        if whole := association.ours_alone and len(names) == len(association.expectations) and not still_used:
            statement = ddl.detach(table, target)
            self.removed[target.function].add(association.id)
        else:
            statement = ddl.drop_expectations(table, target, names)
        change = Change(
            Action.DETACH, table.name, "; ".join(reasons), (statement,), target.function, (), tuple(successors), -whole
        )
        self.changes.append(change)
