"""The operator that lets a table's good rows go on, and sets its bad rows aside."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow_dq_provider.operators.base import ProjectOperator

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

_LISTED_IN_XCOM = 100


class QuarantineOperator(ProjectOperator):
    """Writes each row of the selected table to one of two outputs, and returns the counts as ``good`` and ``bad``.

    Bad rows do not fail the task. A retry replaces the rows of the try before.

    :param good: The table for the rows that meet every row condition. For files it is a ``.parquet`` file, relative to
        the DAG's folder.
    :param bad: The same for the other rows, which get the column ``dq_failed``.
    :param partition: A SQL condition such as ``day = '{{ ds }}'``. Only its rows are read, and replaced in the outputs.
    :param now: The evaluation time, or ``"data_interval_end"``. By default it is the moment that the task starts.
    """

    template_fields: Sequence[str] = (*ProjectOperator.template_fields, "good", "bad", "partition", "now")

    def __init__(
        self, *, good: str, bad: str, partition: str | None = None, now: str | datetime | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.good = good
        self.bad = bad
        self.partition = partition
        self.now = now

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_dq_provider.api.quarantine import quarantine
        from airflow_dq_provider.operators.evaluation_time import evaluation_time

        with self._opened() as session:
            now = evaluation_time(self.now, context)
            result = quarantine(session, str(self.good), str(self.bad), self.partition, now)
        self._log_problems(result.problems)
        for line in result.lines():
            self.log.info("%s", line)
        summary = result.to_json()
        return summary | {key: summary[key][:_LISTED_IN_XCOM] for key in ("applied", "not_applied")}
