"""The operators that keep Snowflake and DataHub in step with the files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.operators.base import ProjectOperator, dag_folder
from airflow_dq_provider.operators.links import DataHubLink

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class CompileAssertionsOperator(ProjectOperator):
    """Checks the files against the tables and compiles them, changing nothing. It returns how much there is of what.

    :param output_dir: A folder for the SQL scripts and the report, relative to the DAG's. No other task needs them.
    """

    template_fields: Sequence[str] = (*ProjectOperator.template_fields, "output_dir")

    def __init__(self, *, output_dir: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_dir = output_dir

    def execute(self, context: Context) -> dict[str, int]:
        from airflow_dq_provider.api import dmfs

        with self._opened() as session:
            compiled = dmfs.compile_dmfs(session)
            self._log_problems(compiled.warnings)
            for assertion, reason in compiled.desired.in_pipeline:
                self.log.info("'%s' runs in the pipeline: %s", assertion.name, reason)
            for file in compiled.write(dag_folder(self) / self.output_dir) if self.output_dir else ():
                self.log.info("Wrote %s", file)
            return compiled.counts()


class ApplyDmfsOperator(ProjectOperator):
    """Makes, changes and removes DMFs until Snowflake matches the files. It returns the changes, counted by action.

    Given ``datahub_conn_id``, it then registers the definitions too. With ``keep_history`` in ``dq.yml``, and no
    selection, it also deletes the results that are older than that.

    :param dry_run: Log the plan and change nothing.
    :param allow_missing: Leave an assertion pending if its table or column does not exist yet.
    :param change_shared_schedules: Change a table's schedule even if DMFs that are not ours run on it.
    :param allow_mass_removal: Allow the removal of more than half of the project.
    :param prune_copies: Remove our DMFs from the tables that a clone, a LIKE or a rename carried them to.
    :param adopt_datahub: Replace what DataHub's compiler made for the same ids.
    """

    def __init__(
        self,
        *,
        dry_run: bool = False,
        allow_missing: bool = False,
        change_shared_schedules: bool = False,
        allow_mass_removal: bool = False,
        prune_copies: bool = False,
        adopt_datahub: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.plan_only = dry_run  # Airflow's operators already have a method called dry_run.
        self.allow_missing = allow_missing
        self.change_shared_schedules = change_shared_schedules
        self.allow_mass_removal = allow_mass_removal
        self.prune_copies = prune_copies
        self.adopt_datahub = adopt_datahub

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_dq_provider.api import dmfs
        from airflow_dq_provider.dmf.deploy.sync import SyncOptions
        from airflow_dq_provider.model.errors import ServiceError

        options = SyncOptions(
            self.allow_missing,
            self.change_shared_schedules,
            self.allow_mass_removal,
            self.prune_copies,
            self.adopt_datahub,
        )
        with self._opened() as session:
            plan = (dmfs.plan if self.plan_only else dmfs.apply)(session, options)
        for change in plan.changes:
            self.log.info(
                "%s %s: %s\n%s", change.action.value, change.table or "", change.reason, ";\n".join(change.statements)
            )
        for assertion, reason in plan.pending:
            self.log.warning("'%s' is pending: %s", assertion.name, reason)
        self._log_problems(plan.problems)
        summary = {
            "dry_run": self.plan_only,
            "changes": dict(Counter(change.action.value for change in plan.changes)),
            "runs_a_day": round(sum(change.runs_a_day for change in plan.changes), 2),
            "pending": len(plan.pending),
            "in_pipeline": len(plan.in_pipeline),
        }
        if failures := plan.failures():
            self._push_summary(context, summary)
            raise ServiceError("\n".join(failures))
        return summary


class RegisterAssertionsOperator(ProjectOperator):
    """Writes the definitions to DataHub and retires those that are gone. It returns how many of each.

    :param datahub_conn_id: The DataHub connection.
    :param allow_mass_removal: Allow the retirement of more than half of the project.
    """

    operator_extra_links = (DataHubLink(),)

    def __init__(
        self, *, datahub_conn_id: str = "datahub_rest_default", allow_mass_removal: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(datahub_conn_id=datahub_conn_id, **kwargs)
        self.allow_mass_removal = allow_mass_removal

    def execute(self, context: Context) -> dict[str, int]:
        from airflow_dq_provider.api import dmfs
        from airflow_dq_provider.model.errors import ServiceError

        with self._opened() as session:
            done = dmfs.register(session, allow_mass_removal=self.allow_mass_removal is True)
            self._link(context, session.services, (assertion.entity.urn for assertion in session.project.assertions))
        self._log_problems(done.problems)
        if errors := [str(problem) for problem in done.problems if problem.level == "error"]:
            raise ServiceError("\n".join(errors))
        return {"registered": len(done.registered), "retired": len(done.retired)}
