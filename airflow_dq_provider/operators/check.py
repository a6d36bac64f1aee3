"""Assertions evaluated now, inside a pipeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.operators.base import DEFAULT_DEFERRABLE
from airflow_dq_provider.operators.verdicts import VerdictOperator, run_of

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context


class CheckAssertionsOperator(VerdictOperator):
    """Evaluates the assertions by query, one statement a table, and fails if any of them blocks.

    :param partition: A SQL condition that is joined to each assertion's filters, such as ``day = '{{ ds }}'``.
    :param now: The evaluation time. By default it is the moment that the task starts. With ``"data_interval_end"`` it
        is the end of the run's data interval, so that a backfill judges its own day.
    :param no_record: Write nothing to history.
    :param show_rows: Log up to this many rows of each failure.
    :param skip_unchanged: Reuse a measurement where nothing that it reads has changed. By default as ``dq.yml`` says.
    :param deferrable: Wait for Snowflake's queries in the triggerer. Those of other platforms run in the task.
    :param poll_interval: Seconds between the triggerer's polls of the queries.
    """

    template_fields: Sequence[str] = (*VerdictOperator.template_fields, "partition", "now")

    def __init__(
        self,
        *,
        partition: str | None = None,
        now: str | datetime | None = None,
        no_record: bool = False,
        show_rows: int = 0,
        skip_unchanged: bool | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        poll_interval: float = 5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.partition = partition
        self.now = now
        self.no_record = no_record
        self.show_rows = show_rows
        self.skip_unchanged = skip_unchanged
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def execute(self, context: Context) -> dict[str, Any]:
        return self._check(context, self.now, None)

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> dict[str, Any]:
        """Internal: where the task resumes. A statement that the files no longer give is simply run afresh."""
        return self._check(context, event["now"], event["submitted"])

    def _check(
        self, context: Context, now: str | datetime | None, submitted: Mapping[str, str] | None
    ) -> dict[str, Any]:
        from airflow_dq_provider.api import verdicts
        from airflow_dq_provider.checks.check import CheckOptions
        from airflow_dq_provider.model.platforms import SNOWFLAKE
        from airflow_dq_provider.operators.evaluation_time import evaluation_time
        from airflow_dq_provider.triggers import QueriesFinishedTrigger

        def defer(at: datetime, started: dict[str, str]) -> None:
            trigger = QueriesFinishedTrigger(
                query_ids=list(dict.fromkeys(started.values())),
                connections=session.connections.to_json([SNOWFLAKE.name]),
                poll_interval=self.poll_interval,
                resume={"now": at.isoformat(), "submitted": started},
            )
            self.defer(trigger=trigger, method_name="execute_complete")

        with self._opened_for(context, record=not self.no_record) as session:
            options = CheckOptions(
                evaluation_time(now, context),
                self.partition,
                not self.no_record,
                self.show_rows,
                skip_unchanged=self.skip_unchanged,
            )
            first = self.deferrable and submitted is None
            outcome = verdicts.check(
                session, run_of(context), options, defer=defer if first else None, submitted=submitted
            )
            return self._conclude(context, outcome, session.services, gate=True, remember=options.record)
