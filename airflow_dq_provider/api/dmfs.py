"""The commands that keep Snowflake's DMFs and DataHub's definitions in step with the files, or report on them."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.model.errors import CancelledError, ServiceError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.diagnose.cost import TableCost
    from airflow_dq_provider.diagnose.doctor import Diagnosis
    from airflow_dq_provider.dmf.compile.scripts import Compiled
    from airflow_dq_provider.dmf.deploy.plan import Plan
    from airflow_dq_provider.dmf.deploy.sync import SyncOptions
    from airflow_dq_provider.outcomes.reporter import Registration

log = logging.getLogger(__name__)


def compile_dmfs(session: Session) -> Compiled:
    """``compile``. It connects only if the files do not declare every column that is needed."""
    from airflow_dq_provider.dmf.compile.scripts import compile_project

    return compile_project(session.project, lambda refs: session.connections.snowflake.catalog(refs))


def compile_as_datahub_does(session: Session) -> Compiled:
    """``assertions compile``. It asks DataHub, not Snowflake, for the columns that the files do not declare."""
    from airflow_dq_provider.dmf.compile.declared_catalog import DeclaredCatalog
    from airflow_dq_provider.dmf.compile.desired_state import desired_state, dmf_candidates
    from airflow_dq_provider.dmf.compile.scripts import finish

    project = session.project
    catalog = DeclaredCatalog(project.loaded, partial=True)
    if catalog.undeclared(project.loaded) and (undeclared := catalog.undeclared(dmf_candidates(project))):
        from airflow_dq_provider.datahub.datasets import describe_dataset

        for entity in undeclared:
            catalog.declare(entity, describe_dataset(session.services.catalog, entity))
    return finish(project, desired_state(project, catalog))


def plan(session: Session, options: SyncOptions) -> Plan:
    """Return what ``apply`` would change. With ``options.destroy``, what ``destroy`` would."""
    from airflow_dq_provider.dmf.deploy import sync

    if session.services.history:
        session.services.history.stop_writing()
    return sync.plan(session.project, session.services, options)


def apply(session: Session, options: SyncOptions) -> Plan:
    """Return the changes that were made. With ``options.destroy``, this is ``destroy``."""
    from airflow_dq_provider.dmf.deploy import sync

    project = session.project
    done = sync.apply(project, session.services, options)
    # A pipeline that applies to the table that it has just rebuilt should not wait for history to be pruned.
    is_whole_sync = not options.destroy and len(project.selected) == len(project.loaded)
    if project.settings.keep_history and is_whole_sync and not done.failures():
        return replace(done, problems=(*done.problems, *_prune_history(session)))
    return done


def _prune_history(session: Session) -> list[Problem]:
    """Return a warning if that fails, since the DMFs are in step all the same."""
    from airflow_dq_provider.api import history

    try:
        deleted = history.prune(session).deleted
    except CancelledError:
        raise
    except ServiceError as error:
        return [warning(None, f"old results were not deleted, as keep_history asks: {error}")]
    if deleted:
        log.info("Deleted %s from history, as keep_history asks", counted(deleted, "old result"))
    return []


def register(session: Session, *, allow_mass_removal: bool = False) -> Registration:
    from airflow_dq_provider.outcomes import reporter

    if not allow_mass_removal and (reason := reporter.mass_retirement(session.project, session.services)):
        raise invalid(None, f"{reason} Nothing was changed.")
    return reporter.register(session.project, session.services)


def upsert(session: Session) -> Registration:
    """``assertions upsert``: the same without history, so that nothing is retired."""
    from airflow_dq_provider.outcomes.reporter import Reporter

    return Reporter(session.services.catalog, None, session.project).register()


def doctor(session: Session, reader_role: str | None) -> Diagnosis:
    from airflow_dq_provider.diagnose.doctor import diagnose
    from airflow_dq_provider.model.names import Name

    return diagnose(session.project, session.services, Name.parse(reader_role).stored if reader_role else None)


def cost(session: Session, days: int) -> tuple[list[TableCost], list[Problem]]:
    from airflow_dq_provider.diagnose import cost

    return cost.cost(session.project, session.services, days)
