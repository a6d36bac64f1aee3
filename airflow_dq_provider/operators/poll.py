"""Results of scheduled DMFs, brought into Airflow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.operators.base import DEFAULT_DEFERRABLE
from airflow_dq_provider.operators.verdicts import VerdictOperator, run_of

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.dmf.results.gate import PendingResults


class PollDmfResultsOperator(VerdictOperator):
    """Records and reports new DMF results and, as a gate, waits for them.

    :param wait: Be a gate: end with a current result for each assertion, by query where no DMF gives one in time.
    :param since: Older results do not count. With ``wait`` it is by default the first start of this task in this run.
    :param timeout: How long to wait, in seconds or as a duration.
    :param fail_on_violation: Fail if an assertion's latest result blocks. By default it is the same as ``wait``.
    :param deferrable: Wait in the triggerer.
    :param poll_interval: Seconds between polls while waiting.
    :param no_record: Write nothing to history, and report nothing to DataHub.
    """

    template_fields: Sequence[str] = (*VerdictOperator.template_fields, "since")
    _reads_dmf_results = True

    def __init__(
        self,
        *,
        wait: bool = False,
        since: str | datetime | None = None,
        timeout: float | str | timedelta = 3600,
        fail_on_violation: bool | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        poll_interval: float = 60,
        no_record: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.wait = wait
        self.since = since
        self.timeout = timeout
        self.fail_on_violation = fail_on_violation
        self.deferrable = deferrable
        self.poll_interval = poll_interval
        self.no_record = no_record

    def execute(self, context: Context) -> dict[str, Any]:
        return self._poll(context, self.since, waited=False)

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> dict[str, Any]:
        """Internal: where the task resumes. Whatever ended the wait, the results themselves decide."""
        return self._poll(context, event["since"], waited=True)

    def _poll(self, context: Context, since: str | datetime | None, *, waited: bool) -> dict[str, Any]:
        from airflow_dq_provider.api import verdicts
        from airflow_dq_provider.model.platforms import SNOWFLAKE
        from airflow_dq_provider.spec.flags import duration, instant
        from airflow_dq_provider.triggers import DmfResultsTrigger

        def defer(after: datetime, pending: PendingResults) -> None:
            trigger = DmfResultsTrigger(
                cursors=[list(cursor) for cursor in pending.cursors],
                deadline=pending.until.isoformat(),
                connections=session.connections.to_json([SNOWFLAKE.name]),
                poll_interval=self.poll_interval,
                resume={"since": after.isoformat()},
            )
            self.defer(trigger=trigger, method_name="execute_complete")

        with self._opened_for(context, record=not self.no_record) as session:
            after = instant(since, "since")
            if self.wait:
                timeout = None if waited else duration(self.timeout, "timeout")
                outcome = verdicts.gate(
                    session,
                    run_of(context),
                    after,
                    timeout,
                    self.poll_interval,
                    defer=defer if self.deferrable else None,
                    record=not self.no_record,
                )
            else:
                outcome = verdicts.results(session, run_of(context), after, record=not self.no_record)
            fails = self.wait if self.fail_on_violation is None else self.fail_on_violation
            return self._conclude(context, outcome, session.services, gate=fails, remember=not self.no_record)
