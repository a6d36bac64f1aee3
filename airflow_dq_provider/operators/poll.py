"""Results of scheduled DMFs, brought into Airflow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.operators.base import DEFAULT_DEFERRABLE
from airflow_dq_provider.operators.verdicts import VerdictOperator, run_of

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class PollDmfResultsOperator(VerdictOperator):
    """Records and reports new DMF results and, as a gate, waits for them.

    :param wait: Be a gate: end with a current result for each assertion, by query where no DMF gives one in time.
    :param since: Older results do not count. With ``wait`` it is by default the first start of this task in this run.
    :param timeout: How long to wait, in seconds or as a duration.
    :param fail_on_violation: Fail if an assertion's latest result blocks. By default it is the same as ``wait``.
    :param deferrable: Wait in the triggerer.
    :param poll_interval: Seconds between looks while waiting.
    """

    template_fields: Sequence[str] = (*VerdictOperator.template_fields, "since")

    def __init__(
        self,
        *,
        wait: bool = False,
        since: str | datetime | None = None,
        timeout: float | str | timedelta = 3600,
        fail_on_violation: bool | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        poll_interval: float = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.wait = wait
        self.since = since
        self.timeout = timeout
        self.fail_on_violation = fail_on_violation
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_dq_provider.dmf.results import gate
        from airflow_dq_provider.model.values import utc_now
        from airflow_dq_provider.outcomes.services import first_start
        from airflow_dq_provider.spec.flags import duration, instant
        from airflow_dq_provider.triggers import DmfResultsTrigger

        with self._opened() as (project, services):
            since = instant(self.since, "since")
            if self.wait:
                deadline = utc_now() + duration(self.timeout, "timeout")
                since = since or first_start(services.require_history(), run_of(context))
                awaited, until = gate.awaited(project, services, since, deadline)
                if awaited and self.deferrable:
                    trigger = DmfResultsTrigger(
                        cursors=[list(cursor) for cursor in awaited],
                        deadline=until.isoformat(),
                        connections=self._connections().to_json(),
                        poll_interval=self.poll_interval,
                        resume={"since": since.isoformat()},
                    )
                    self.defer(trigger=trigger, method_name="execute_complete")
                gate.wait(services.warehouse, awaited, until, self.poll_interval)
        return self.execute_complete(context, {"since": since})

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> dict[str, Any]:
        """Internal: where the task resumes. Whatever ended the wait, the results themselves decide."""
        from airflow_dq_provider.dmf.results.gate import settle
        from airflow_dq_provider.dmf.results.poll import poll
        from airflow_dq_provider.spec.flags import instant

        with self._opened() as (project, services):
            gate = self.wait if self.fail_on_violation is None else self.fail_on_violation
            since = instant(event["since"], "since")
            outcome = (
                settle(project, services, since, run_of(context))
                if self.wait and since
                else poll(project, services, since)
            )
            return self._conclude(context, outcome, services, gate=gate)
