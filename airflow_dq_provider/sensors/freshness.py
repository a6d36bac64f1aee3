"""A sensor that waits until a pipeline's input tables have changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime, timedelta
from datetime import timezone as zones
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import (
    AirflowFailException,
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseSensorOperator,
)

from airflow_dq_provider.model.errors import DataQualityError, ServiceError, invalid
from airflow_dq_provider.operators.base import DEFAULT_DEFERRABLE, dag_folder
from airflow_dq_provider.operators.verdicts import VerdictOperator, run_of

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from airflow_dq_provider.freshness.wait import FreshnessWait
    from airflow_dq_provider.model.project import Project
    from airflow_dq_provider.outcomes.services import Run, Services

_WINDOW_KEYS = ("lookback_interval", "since_last_check", "cron", "skip_dates", "calendar", "sensitivity")
_SOURCE_KEYS = (
    *("source_type", "last_modified_field", "high_watermark_field", "filters", "timezone"),
    *("operation_types", "custom_operation_types", "user_name"),
)
_SECONDS_FOR_THE_LAST_POLL = 60


class _CannotWaitError(DataQualityError):
    """A failure that must not become a skip. With ``soft_fail``, the base sensor turns Airflow's own into skips."""


class FreshnessSensor(VerdictOperator, BaseSensorOperator):
    """Waits until tables have changed, and reports one final verdict for each.

    Give ``path``, for the freshness assertions in some files. Or give ``entity``, with such an assertion's keys
    as arguments: a window (``lookback_interval``, ``since_last_check`` or ``cron``) and a source.

    :param entity: ``DATABASE.SCHEMA.TABLE`` or a DataHub dataset URN, or a list of them.
    :param changed_after: Wait for a change later than this time, in place of any other window.
    :param deferrable: Wait in the triggerer.
    """

    template_fields: Sequence[str] = (
        *VerdictOperator.template_fields,
        "entity",
        "changed_after",
        *_SOURCE_KEYS,
    )

    def __init__(
        self,
        *,
        entity: str | Sequence[str] | None = None,
        changed_after: str | datetime | None = None,
        deferrable: bool = DEFAULT_DEFERRABLE,
        lookback_interval: str | timedelta | None = None,
        since_last_check: bool | None = None,
        cron: str | None = None,
        skip_dates: Sequence[str | date] | None = None,
        calendar: str | None = None,
        sensitivity: str | None = None,
        source_type: str | None = None,
        last_modified_field: str | None = None,
        high_watermark_field: str | None = None,
        filters: str | None = None,
        timezone: str | None = None,
        operation_types: Sequence[str] | None = None,
        custom_operation_types: Sequence[str] | None = None,
        user_name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.entity = entity
        self.changed_after = changed_after
        self.deferrable = deferrable
        self.lookback_interval = lookback_interval
        self.since_last_check = since_last_check
        self.cron = cron
        self.skip_dates = skip_dates
        self.calendar = calendar
        self.sensitivity = sensitivity
        self.source_type = source_type
        self.last_modified_field = last_modified_field
        self.high_watermark_field = high_watermark_field
        self.filters = filters
        self.timezone = timezone
        self.operation_types = operation_types
        self.custom_operation_types = custom_operation_types
        self.user_name = user_name
        self._time_was_given = changed_after is not None
        self._loaded: Project | None = None
        self._wait: FreshnessWait | None = None
        self._last_error = ""
        self._deadline: datetime | None = None
        self._connections: dict[str, Any] = {}

    def execute(self, context: Context) -> Any:
        self._loaded = self._wait = None
        self._deadline = self._start(context) + timedelta(seconds=self.timeout)
        with _fail_without_retry():
            if self.deferrable:
                return self._poll_or_defer(context, {"deadline": self._deadline.isoformat(), "seen": {}})
            try:
                super().execute(context)
            except (AirflowSensorTimeout, AirflowSkipException) as ending:
                if ending.__cause__:  # It is not the timeout, but something that never_fail or soft_fail covers.
                    raise
            return self._finish(context)

    def _start(self, context: Context) -> datetime:
        """Return the time that ``timeout`` counts from. Airflow 2 does not tell a task when its first poke was."""
        ti, now = context["ti"], datetime.now(zones.utc)
        if self.reschedule and not self.deferrable and hasattr(ti, "get_first_reschedule_date"):
            return ti.get_first_reschedule_date(context) or now
        return now

    def poke(self, context: Context) -> bool:
        return self._poll(context, None, self._deadline or datetime.now(zones.utc) + timedelta(seconds=self.timeout))

    def execute_complete(self, context: Context, event: Mapping[str, Any]) -> dict[str, Any]:
        """Internal. Airflow calls this when the trigger fires."""
        return self._poll_or_defer(context, event)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        with _fail_without_retry():
            try:
                return super().resume_execution(next_method, next_kwargs, context)
            except AirflowSkipException as skip:
                # The base sensor replaces our message, which names the stale tables, so restore it.
                raise AirflowSkipException(str(skip.__cause__ or skip)) from None

    def _poll_or_defer(self, context: Context, event: Mapping[str, Any]) -> dict[str, Any]:
        deadline = datetime.fromisoformat(event["deadline"])
        # A poll that ran past the deadline has had its margin, and so was the last.
        if not self._poll(context, event["seen"], deadline) and (now := datetime.now(zones.utc)) < deadline:
            self._defer(event, deadline, now)
        return self._finish(context)

    def _defer(self, event: Mapping[str, Any], deadline: datetime, now: datetime) -> None:
        from airflow_dq_provider.triggers import FreshnessTrigger

        polling = self._wait.polling if self._wait else None
        trigger = FreshnessTrigger(
            watches={key: polling.probes[key].to_json() for key in polling.stale} if polling else {},
            blocking=sorted(polling.blocking & set(polling.stale)) if polling else [],
            connections=self._connections,
            poll_interval=self.poke_interval,
            deadline=(deadline if polling else min(deadline, now + timedelta(seconds=self.poke_interval))).isoformat(),
            resume={**event, "seen": polling.dump_observations() if polling else event["seen"]},
        )
        self.defer(trigger=trigger, method_name="execute_complete")

    def _load(self) -> Project:
        from airflow_dq_provider.api.session import load_freshness
        from airflow_dq_provider.spec.settings import Options

        if self._time_was_given and self.changed_after is None:
            raise invalid(None, "changed_after came out as None, so there is no time to wait for. Check its template.")
        keys = {key: getattr(self, key) for key in (*_WINDOW_KEYS, *_SOURCE_KEYS) if getattr(self, key) is not None}
        if self.entity is None:
            if keys or not (self.path or self.assertions):
                raise invalid(None, f"give 'entity'{f' with {min(keys)}' if keys else ', or the files as path'}.")
            self._loaded = self._loaded or super()._load()
        elif self._loaded is None:
            if self.path or self.assertions or self.select or self.exclude or self.env:
                raise invalid(None, "path, select, exclude and env are for files. Leave out either those or 'entity'.")
            given = self.changed_after is not None
            keys = {key: value for key, value in keys.items() if not given or key not in _WINDOW_KEYS}
            options = Options(
                self.dmf_schema,
                files=self.files or {},
                query_timeout=self.query_timeout,
                folder=dag_folder(self),
                strict=self.strict,
            )
            reader = f"{self.dag_id}/{self.task_id}"
            self._loaded = load_freshness(
                self.entity,
                {**keys, "platform": self.platform},
                reader,
                options,
                self._access(),
                given_window=given,
                wildcards=True,
            )
        return self._loaded

    def _poll(self, context: Context, observations: Mapping[str, Any] | None, deadline: datetime) -> bool:
        """Poll once, and return whether the wait is over. A retryable error is logged, and the wait continues."""
        with _bypass_soft_fail(), self._opened_for(context) as session:
            try:
                with _ending_soon_after(deadline, session.project.settings.query_timeout):
                    over = self._poll_tables(context, session.project, session.services, observations, deadline)
            except ServiceError as error:
                if not error.retryable:
                    session.alert_of_fault(error, final=True)
                    raise _CannotWaitError(str(error)) from None
                self._last_error = str(error)
                self._log_failed_poll(str(error), deadline)
                over = False
            if self.deferrable and not over:
                awaited = [self._wait.polling.probes[key] for key in self._wait.polling.stale] if self._wait else []
                self._connections = session.connections.for_probes(awaited)
            return over

    def _poll_tables(
        self,
        context: Context,
        project: Project,
        services: Services,
        observations: Mapping[str, Any] | None,
        deadline: datetime,
    ) -> bool:
        from airflow_dq_provider.freshness.wait import FreshnessWait, freshness_only
        from airflow_dq_provider.model.values import utc_now
        from airflow_dq_provider.sensors.state import SensorState
        from airflow_dq_provider.spec.flags import instant

        state = SensorState(services.history, run_of(context), getattr(context["ti"], "try_number", 0))
        if self._wait is None:
            after = instant(self.changed_after, "changed_after")
            project = freshness_only(project, after, services)
            # A table's map index can differ from run to run, so baselines are stored without the index.
            run = _unmapped_run(context)
            started = utc_now() if after else state.first_start()
            seen = state.progress() if observations is None and self.reschedule else observations or {}
            self._wait = FreshnessWait(project, services, run, started, after, is_first_poll=not seen)
            self._wait.restore_observations(seen)
        polling = self._wait.polling
        before = polling.state
        for message in polling.poll(services):
            self._log_failed_poll(message, deadline)
        if not self._wait.is_over:
            self.log.info("Waiting for %d of %d", len(polling.stale), len(polling.probes))
            if observations is None and self.reschedule and not polling.state <= before:
                state.save_progress(polling.dump_observations())
        return self._wait.is_over

    def _log_failed_poll(self, error: str, deadline: datetime) -> None:
        is_last = datetime.now(zones.utc) >= deadline
        self.log.warning(
            "%s: %s", "The last poll failed" if is_last else "This poll failed, and will be repeated", error
        )

    def _finish(self, context: Context) -> dict[str, Any]:
        """Report the final results, on success or on timeout.

        The poke, reschedule and deferrable modes all end here.
        """
        from airflow_dq_provider.api.verdicts import save_task_version

        wait, timed_out = self._wait, f"Timed out after {timedelta(seconds=self.timeout)}."
        with _bypass_soft_fail(), self._opened_for(context) as session:
            if wait is None or not wait.has_polled:
                raise ServiceError(f"{timed_out} {self._last_error}")
            outcome = wait.finish(session.services)
            if self.entity is None:
                save_task_version(session, outcome)
            try:
                return self._conclude(context, outcome, session.services, gate=True, retries=not wait.is_over)
            except (AirflowFailException, ServiceError) as error:
                if wait.is_over and any(result.blocks for result in outcome.results):
                    raise _CannotWaitError(str(error)) from None
                if not outcome.bad_data:
                    raise
                message = f"{timed_out} {error}"
        raise (AirflowSkipException if self.soft_fail or self.never_fail else AirflowSensorTimeout)(message)


def _unmapped_run(context: Context) -> Run:
    ti = context["ti"]
    instance: Any = SimpleNamespace(dag_id=ti.dag_id, task_id=ti.task_id, run_id=ti.run_id, map_index=None)
    return run_of({"ti": instance})


def _ending_soon_after(deadline: datetime, query_timeout: float | None) -> AbstractContextManager[None]:
    """Limit a poll. The last one starts at the sensor's timeout or just after it, so it needs some time beyond that."""
    from airflow_dq_provider.adapters import time_limits

    extra = query_timeout or _SECONDS_FOR_THE_LAST_POLL
    left = max(0, (deadline - datetime.now(zones.utc)).total_seconds())
    words = f"within {time_limits.describe_seconds(extra)} of the sensor's timeout (query_timeout sets that margin)"
    return time_limits.deadline(left + extra, words)


@contextmanager
def _bypass_soft_fail() -> Iterator[None]:
    try:
        yield
    except AirflowFailException as error:
        raise _CannotWaitError(str(error)) from None


@contextmanager
def _fail_without_retry() -> Iterator[None]:
    try:
        yield
    except _CannotWaitError as error:
        raise AirflowFailException(str(error)) from None
