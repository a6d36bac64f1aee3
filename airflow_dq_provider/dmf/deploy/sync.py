"""``plan``, ``apply`` and ``destroy``, as the command line and the operators call them."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

from airflow_dq_provider.checks.deployed import Deployed
from airflow_dq_provider.dmf.compile.naming import assertion_hash
from airflow_dq_provider.dmf.deploy import adoption, bindings, copies, review
from airflow_dq_provider.dmf.deploy.account_state import AccountState, read_account_state
from airflow_dq_provider.dmf.deploy.associations import read_uses
from airflow_dq_provider.dmf.deploy.executor import PlanExecutor
from airflow_dq_provider.dmf.deploy.matches import is_stale
from airflow_dq_provider.dmf.deploy.plan import Change, Plan
from airflow_dq_provider.dmf.deploy.planner import build_plan, with_dropped_functions
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.errors import ServiceError, invalid, raise_on_errors
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.problems import Problem, sorted_problems, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.outcomes.services import REPORTING_STATE, Services

log = logging.getLogger(__name__)
_ROUNDS = 4


@dataclass(frozen=True)
class SyncOptions:
    allow_missing: bool = False
    change_shared_schedules: bool = False
    allow_mass_removal: bool = False
    prune_copies: bool = False
    adopt_datahub: bool = False
    destroy: bool = False
    """Plan as if every selected assertion were disabled."""


def plan(project: Project, services: Services, options: SyncOptions) -> Plan:
    """Return the plan without changing anything. Raise, with every problem, if no part of it should be run."""
    planned, _, mass_removal = _plan(_with_options(project, options), services, options)
    if services.history and not options.destroy:
        deployed = Deployed(services.history, project)
        edited = ((one, deployed.difference(one)) for one in project.selected)
        planned = replace(planned, edited=tuple((one, difference) for one, difference in edited if difference))
    return replace(planned, problems=(*planned.problems, warning(None, mass_removal))) if mass_removal else planned


def apply(project: Project, services: Services, options: SyncOptions) -> Plan:
    """Run the plan, and return the changes that were made, with a problem for each that was not.

    If there is a DataHub connection, the assertions are registered there too.
    """
    project = _with_options(project, options)
    first, account, mass_removal = _plan(project, services, options)
    if mass_removal:
        raise invalid(None, f"{mass_removal} Nothing was changed.")
    history, planned, done = services.require_history(), first, list[Change]()
    for rounds_left in reversed(range(_ROUNDS)):
        executor = _execute(planned, account, services, history, destroy=options.destroy)
        done += executor.done
        if not executor.raced or not rounds_left:
            break
        log.info("Something else changed these tables meanwhile. Planning again")
        history.clear_cache()
        planned, account, _ = _plan(project, services, options)
    problems = [*(p for p in first.problems if p.level == "warning"), *planned.problems, *executor.problems]
    if services.datahub:
        from airflow_dq_provider.outcomes.reporter import register

        try:
            problems += register(project, services).problems
        except ServiceError as error:
            problems.append(Problem(None, str(error)))
    return replace(planned, changes=tuple(done), problems=sorted_problems(problems))


def _with_options(project: Project, options: SyncOptions) -> Project:
    """Check that the options suit the project, and return it. For ``destroy``, the selected assertions are disabled."""
    if options.prune_copies and project.partial:
        raise invalid(
            None, f"only a run on a whole, named project can tell a copy from an original: {project.partial}."
        )
    if not options.destroy:
        return project
    stopped = {assertion.id: replace(assertion, enabled=False) for assertion in project.selected}
    loaded = tuple(stopped.get(assertion.id, assertion) for assertion in project.loaded)
    return replace(project, loaded=loaded, selected=tuple(stopped.values()))


def _plan(project: Project, services: Services, options: SyncOptions) -> tuple[Plan, AccountState, str | None]:
    """Return the plan, the account state that it is based on, and why it needs --allow-mass-removal if it does."""
    warehouse, history = services.snowflake, services.history
    if history:  # All that the run will ask of history, in one statement.
        history.load("table", "binding", "deployed", *(REPORTING_STATE if services.datahub else ()))
    account = read_account_state(
        project, warehouse, bindings.applied_tables(history) if history and not project.partial else []
    )
    desired = account.desired
    missing = (
        Problem(problem.location, f"{problem.message} (With --allow-missing it is left pending.)")
        for _, problem in ([] if options.allow_missing else desired.missing)
    )
    raise_on_errors([*project.warnings, *desired.problems, *(problem for _, problem in desired.unattachable), *missing])
    problems = [*project.warnings, *([] if options.adopt_datahub else adoption.leftover_warnings(account))]
    raise_on_errors(desired.problems, strict=project.strict)
    account = adoption.adopt(account, warehouse) if options.adopt_datahub else account
    copied = copies.find_copies(account, warehouse) if options.prune_copies else []
    pruned = {association.id for copy in copied for association in copy.associations if association.ours_alone}
    account = replace(account, held=_functions_attached_elsewhere(account, services, pruned))

    recorded = list(history.current("binding").values()) if history else []
    planned, unused = build_plan(
        account, recorded, change_shared_schedules=options.change_shared_schedules, destroy=options.destroy
    )
    planned = replace(planned, changes=(*copies.prune_changes(copied), *planned.changes))
    uses = {name: ids - pruned for name, ids in read_uses(warehouse, unused).items()}
    planned = with_dropped_functions(planned, account, unused, uses)
    planned = review.with_run_counts(
        planned, account, {c.table.name: a.schedule for c in copied for a in c.associations}
    )

    renamed = review.changed_ids(planned, account, recorded)
    problems += [
        *planned.problems,
        *review.lost_dmfs(account, recorded),
        *(review.id_warning(*pair) for pair in renamed),
    ]
    removed = set() if project.partial else planned.absent - {assertion_hash(old) for _, old in renamed}
    removal_allowed = options.allow_mass_removal or options.destroy
    mass_removal = None if removal_allowed else review.mass_removal(set(removed), account, recorded)
    if services.datahub and not removal_allowed and not mass_removal:
        from airflow_dq_provider.outcomes.reporter import mass_retirement

        # DataHub also has the assertions that are not DMFs.
        mass_removal = mass_retirement(project, services, [old for _, old in renamed])
    return replace(planned, problems=sorted_problems(problems)), account, mass_removal


def _functions_attached_elsewhere(account: AccountState, services: Services, pruned: set[str]) -> set[ObjectName]:
    """Return the outdated functions that cannot be replaced, because a table outside this run has them attached."""
    dmfs = (match.dmf for table in account.desired.tables for match in account.matches(table))
    stale = {dmf.target.function for dmf in dmfs if is_stale(dmf, account.functions)}
    in_this_run = {
        association.id for associations in account.attached.values() for association in associations.values()
    }
    return {name for name, ids in read_uses(services.snowflake, sorted(stale)).items() if ids - in_this_run - pruned}


def _execute(
    planned: Plan, account: AccountState, services: Services, history: History, *, destroy: bool
) -> PlanExecutor:
    # Record the tables before any DDL, so that if this run is interrupted, the next can find all that it attached.
    bindings.record_tables(history, account.desired.tables)
    history.put(bindings.binding_changes(history, account))
    executor = PlanExecutor(services.snowflake, account)
    executor.run(planned)
    after = executor.account
    history.put(bindings.binding_changes(history, after))
    deployed = Deployed(history, account.project)
    if destroy:
        deployed.save_destroy()
    else:
        deployed.save_apply({match.dmf.bound.assertion.id for match in after.all_matches() if match.serving})
    without_dmfs = {name for name in after.tables if not any(a.tags for a in after.attached.get(name, {}).values())}
    bindings.record_tables(
        history, (without_dmfs - set(after.desired.tables)) & set(bindings.applied_tables(history)), "closed"
    )
    return executor
