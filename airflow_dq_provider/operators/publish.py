"""The operator that publishes tables and views only when they pass their checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, Asset, AssetAlias

from airflow_dq_provider.operators.verdicts import VerdictOperator, run_of

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.publish.records import Attempt


class PublishOperator(VerdictOperator):
    """Builds each publication in a staging schema, runs its target's assertions there, and publishes it if they pass.

    When the task succeeds it updates an asset for each target, such as ``Asset("sales.mart.daily_totals")``.

    :param message: A note that ``publish history`` shows with this run.
    :param republish: Publish a definition that has changed.
    :param adopt: Take over, and overwrite, an object that this project never published.
    :param show_rows: Log up to this many rows of each failure.
    """

    template_fields: Sequence[str] = (*VerdictOperator.template_fields, "message")
    _subject = "publication"

    def __init__(
        self,
        *,
        message: str | None = None,
        republish: bool = False,
        adopt: bool = False,
        show_rows: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.message = message
        self.republish = republish
        self.adopt = adopt
        self.show_rows = show_rows
        self.outlets = [*self.outlets, self._outlet()]

    def _outlet(self) -> Any:
        """Return an alias for the assets, since the files that name the targets are not read until the task runs."""
        return AssetAlias(f"published by {self.dag_id}.{self.task_id}")

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_dq_provider.api.publications import run_publications
        from airflow_dq_provider.api.verdicts import save_task_version
        from airflow_dq_provider.model.errors import ServiceError, invalid
        from airflow_dq_provider.publish.publisher import PublishOptions

        by_hand = getattr(context.get("dag_run"), "run_type", "manual") == "manual"
        with self._opened_for(context) as session:
            if not isinstance(self.republish, bool) or not isinstance(self.adopt, bool):
                # A template is not filled in here, and as text even "False" would allow an overwrite.
                raise invalid(None, "republish and adopt take True or False, and are not templated.")
            options = PublishOptions(
                *(self.message, self.republish, self.adopt, self.show_rows, "manual" if by_hand else "scheduled"),
                started_by=f"the task {self.dag_id}.{self.task_id} in the DAG run {context['ti'].run_id}",
            )
            result = run_publications(session, run_of(context), options)
            for attempt in result.attempts:
                self.log.info("%s", attempt.explain())
                self._update_asset(context, attempt)
            save_task_version(session, result.outcome)
            try:
                return self._conclude(
                    context,
                    result.outcome,
                    session.services,
                    gate=True,
                    retries=not result.refused,
                    members=lambda: {"publications": [attempt.to_json() for attempt in result.attempts]},
                    notes=[attempt.explain() for attempt in result.attempts],
                )
            except ServiceError as error:
                raise (AirflowFailException(str(error)) if result.refused else error) from None

    def _update_asset(self, context: Context, attempt: Attempt) -> None:
        if attempt.status != "published":
            return
        asset = Asset(attempt.publication.name)
        extra: dict[str, Any] = {"rows": attempt.rows, "message": attempt.message}
        if declared := [outlet for outlet in self.outlets if getattr(outlet, "uri", None) == asset.uri]:
            context["outlet_events"][declared[0]].extra = extra
        elif context["ti"].map_index in (None, -1):  # A mapped task is made too late for Airflow to know its alias.
            context["outlet_events"][self.outlets[-1]].add(asset, extra=extra)
