"""From a run's results to its task's log, XCom, lineage and state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException

from airflow_dq_provider.operators.base import ProjectOperator
from airflow_dq_provider.operators.links import DataHubLink

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.api.session import Access, Session
    from airflow_dq_provider.model.result import Result
    from airflow_dq_provider.model.routes import Origin
    from airflow_dq_provider.outcomes.outcome import Outcome
    from airflow_dq_provider.outcomes.services import Run, Services

_LISTED_IN_XCOM = 50


def run_of(context: Context) -> Run:
    """The reader is the task, and all its tries in one DAG run, cleared ones too, are one run."""
    from airflow_dq_provider.model.values import digest
    from airflow_dq_provider.outcomes.services import Run

    instance = context["ti"]
    reader = f"task:{instance.dag_id}/{instance.task_id}"
    if instance.map_index is not None and instance.map_index >= 0:
        reader += f"[{instance.map_index}]"
    return Run(reader, digest(reader, instance.run_id, length=32))


class VerdictOperator(ProjectOperator):
    """Internal. An operator whose work ends in results.

    :param alert: Tell the routes in ``dq.yml`` what has started failing, and what has recovered.
    :param explain: Find where the failing rows gather, and say so in the exception and the alert. This costs up to
        three more scans for each failure, and shows values of the table's other columns.
    """

    operator_extra_links = (DataHubLink(),)
    _checked: tuple[Sequence[Result], Services] | None = None
    _origin: Origin | None = None
    _reads_dmf_results = False

    def __init__(self, *, alert: bool = True, explain: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alert = alert
        self.explain = explain

    def _opened_for(self, context: Context, *, record: bool = True) -> AbstractContextManager[Session]:
        """Open a session whose results say which task instance they came from, and that sends alerts."""
        from airflow_dq_provider.operators.origin import origin_of, task_run_of

        self._origin = origin_of(self, context, run_of(context)) if self.alert and record else None
        return self._opened(replace(self._access(), task_run=task_run_of(context)))

    def _access(self) -> Access:
        return replace(super()._access(), alerts_from=self._origin)

    def _conclude(
        self,
        context: Context,
        outcome: Outcome,
        services: Services,
        *,
        gate: bool,
        remember: bool = True,
        retries: bool = True,
        members: Callable[[], Mapping[str, Any]] = dict,
        notes: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Bad data fails the task for good, since a retry would see the same. A fault is Airflow's to retry.

        What ``members`` returns, once DataHub has been told, joins the summary. ``notes`` join the exception.
        Without ``retries``, the caller turns a fault into a failure that is not retried.
        """
        from airflow_dq_provider.model.errors import ServiceError
        from airflow_dq_provider.model.problems import Problem, strict_error_lines
        from airflow_dq_provider.outcomes.outcome import send_reports, transitions

        self._checked = outcome.results, services
        for result in outcome.results:
            (self.log.warning if result.is_failure else self.log.info)("%s", result.explain())
            for row in result.rows:
                self.log.warning("  %s", row)
        history = None if outcome.history_outage else services.history
        try:
            failing, recovered = transitions(outcome.results, history, run_of(context), remember=remember)
        except ServiceError as error:
            failing, recovered = transitions(outcome.results, None, run_of(context))
            outcome.problems.append(Problem(None, str(error)))
        if self.explain and self._session:
            from airflow_dq_provider.operators.explanations import add_explanations

            # A failure that neither the exception nor an alert will mention is not worth its scans.
            wanted = [*failing, *(result for result in outcome.results if gate and result.blocks)]
            of_dmfs = self._reads_dmf_results
            for result in add_explanations(self._session, outcome, wanted, record=remember, of_dmfs=of_dmfs):
                self.log.warning("'%s': %s", result.assertion.name, " ".join(result.explanation))
        refusals = strict_error_lines(outcome.problems) if self.strict else []
        final = refusals or (gate and outcome.bad_data)
        ends_in_fault = bool(outcome.failures(gate=gate)) and retries and not final
        send_reports(outcome, services, ends_in_fault=ends_in_fault, strict=self.strict)
        self._log_problems(outcome.problems)
        blockers = [result for result in outcome.results if result.blocks]
        self._link(context, services, (result.assertion.entity.urn for result in (*blockers, *outcome.results)))
        summary = {
            "counts": outcome.counts(),
            "blocking": len(blockers),
            "recorded": outcome.recorded,
            "reported": outcome.reported,
            "alerts_sent": outcome.alerts_sent,
            "newly_failing": [result.to_brief_json() for result in failing[:_LISTED_IN_XCOM]],
            "recovered": [result.to_brief_json() for result in recovered[:_LISTED_IN_XCOM]],
            "earlier_failures": [result.to_brief_json() for result in outcome.earlier_failures[:_LISTED_IN_XCOM]],
            **members(),
        }
        lines = [*outcome.failures(gate=gate), *refusals]
        if not lines:
            return summary
        self._push_summary(context, summary)
        raise (AirflowFailException if final else ServiceError)("\n".join([*lines, *notes]))

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Each table as an input, with its assertions' outcomes. OpenLineage also calls this for a failed task."""
        from airflow.providers.openlineage.extractors import OperatorLineage

        from airflow_dq_provider.operators.lineage import lineage_of

        return lineage_of(*self._checked) if self._checked else OperatorLineage()
