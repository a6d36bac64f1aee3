"""The Python API: functions named after commands, which take their flags as keyword arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from airflow_dq_provider.api import accepting, dmfs, verdicts
from airflow_dq_provider.api.runs import CheckRun, PlanRun, check_run, plan_run
from airflow_dq_provider.api.session import Access, Session, Source
from airflow_dq_provider.checks.check import CheckOptions
from airflow_dq_provider.model.errors import invalid, raise_on_errors
from airflow_dq_provider.model.problems import Problem, suggest
from airflow_dq_provider.model.routes import Origin
from airflow_dq_provider.outcomes.outcome import send_reports
from airflow_dq_provider.outcomes.services import Run
from airflow_dq_provider.spec.flags import count, duration, empty_among, instant, many
from airflow_dq_provider.spec.settings import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SharedFlags(TypedDict, total=False):
    """The flags that all the functions take. Each wins over the setting of the same name in ``dq.yml``."""

    select: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    env: str | None
    project: str | None
    platform: str | None
    conn: str | Sequence[str] | None
    files: Mapping[str, str | PathLike[str] | Mapping[str, Any]] | None
    query_timeout: float | str | timedelta | None
    history_conn: str | PathLike[str] | None
    datahub: bool
    datahub_conn: str | None
    dmf_schema: str | None
    style: Literal["native", "datahub"] | None
    role: str | None
    warehouse: str | None
    collected: str | PathLike[str] | None
    strict: bool
    from_format: str | None
    default_schema: str | None
    variables: Mapping[str, Any] | None
    skip_unsupported: bool


class SyncFlags(SharedFlags, total=False):
    """Those of ``plan`` and ``apply``."""

    allow_missing: bool
    change_shared_schedules: bool
    allow_mass_removal: bool
    prune_copies: bool
    adopt_datahub: bool


def check(
    source: Source,
    *,
    frames: Mapping[str, Any] | None = None,
    now: str | datetime | None = None,
    partition: str | None = None,
    no_record: bool = False,
    as_production: bool = False,
    show_rows: int = 0,
    skip_unchanged: bool | None = None,
    alert: bool = False,
    **flags: Unpack[SharedFlags],
) -> CheckRun:
    """Evaluate every assertion by query. Bad data raises nothing until ``raise_for_failures`` is called.

    :param source: A YAML file or a folder of them, or a list with a dict for each assertion.
    :param frames: pandas, Polars or Spark DataFrames, or Arrow tables, by the name that assertions use as ``entity``.
    :param now: The evaluation time. Without a zone it is UTC.
    :param partition: A SQL condition that is joined to each assertion's filters.
    :param no_record: Write nothing to history.
    :param as_production: Record even the assertions that differ from those that production last ran.
    :param show_rows: Fetch up to this many rows of each failure.
    :param skip_unchanged: Reuse a measurement where nothing that it reads has changed. By default as ``dq.yml`` says.
    :param alert: Tell the routes in ``dq.yml`` what has started failing, and what has recovered.
    :raises InvalidInputError: The assertions or the arguments are wrong, and nothing was checked.
    :raises ServiceError: Nothing could be checked, for example because the database is down.
    """
    if not isinstance(skip_unchanged, bool | None):
        raise TypeError("skip_unchanged takes True or False.")
    with _session(source, flags, frames, _origin("check", alert=alert, no_record=no_record)) as session:
        shown = count(show_rows, "show_rows") or 0
        options = CheckOptions(instant(now, "now"), partition, not no_record, shown, skip_unchanged=skip_unchanged)
        outcome = verdicts.check(session, Run(), options, as_production=as_production is True)
        return check_run(send_reports(outcome, session.services), strict=session.project.strict)


def results(
    source: Source,
    *,
    wait: bool = False,
    since: str | datetime | None = None,
    timeout: float | str | timedelta = "1 hour",
    alert: bool = False,
    no_record: bool = False,
    as_production: bool = False,
    **flags: Unpack[SharedFlags],
) -> CheckRun:
    """Record and report new results of Snowflake's DMFs, and return each DMF assertion's latest.

    :param wait: End with a current result for each assertion, by query where no DMF gives one in time.
    :param since: Older results do not count. With ``wait`` it is by default now.
    :param timeout: How long to wait, in seconds or as a duration.
    :param alert: Tell the routes in ``dq.yml`` what has started failing, and what has recovered.
    :param no_record: Write nothing to history, and report nothing to DataHub.
    :param as_production: Record even the assertions that differ from those that production last ran.
    """
    after, limit = instant(since, "since"), duration(timeout, "timeout")
    with _session(source, flags, alerts_from=_origin("results", alert=alert, no_record=no_record)) as session:
        record, forced = not no_record, as_production is True
        if wait:
            outcome = verdicts.gate(session, Run(), after, limit, record=record, as_production=forced)
        else:
            outcome = verdicts.results(session, Run(), after, record=record, as_production=forced)
        return check_run(send_reports(outcome, session.services), strict=session.project.strict)


def accept(
    source: Source,
    *,
    reason: str | None = None,
    by: str | None = None,
    partition: str | None = None,
    as_of: str | datetime | None = None,
    **flags: Unpack[SharedFlags],
) -> list[dict[str, Any]]:
    """Take the latest failed value of each assertion in ``select`` as its new normal, and return what was accepted.

    :param reason: Why the value is right. It is kept in history.
    :param by: Who accepts it. The default is the login name.
    :param partition: The partition that failed, as it was given to the check.
    :param as_of: Leave out later results.
    :raises InvalidInputError: ``select`` is missing, or there is nothing to accept.
    """
    until = instant(as_of, "as_of")
    with _session(source, flags) as session:
        accepting.require_selection(many(flags.get("select")), "select")
        done = accepting.accept(session, partition=partition, as_of=until, by=by, reason=reason)
    return [one.to_json() for one in done.accepted]


def plan(source: Source, **flags: Unpack[SyncFlags]) -> PlanRun:
    """Return the changes that ``apply`` would make to Snowflake's DMFs, and change nothing."""
    shared, options = _sync_options(flags)
    with _session(source, shared) as session:
        return plan_run(dmfs.plan(session, options))


def apply(source: Source, **flags: Unpack[SyncFlags]) -> PlanRun:
    """Make, change and remove DMFs until Snowflake matches the assertions, and return the changes."""
    shared, options = _sync_options(flags)
    with _session(source, shared) as session:
        return plan_run(dmfs.apply(session, options))


def _sync_options(flags: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    from airflow_dq_provider.dmf.deploy.sync import SyncOptions

    own = {
        key: flags[key] for key in flags.keys() & SyncFlags.__annotations__.keys() - SharedFlags.__annotations__.keys()
    }
    for key, value in own.items():
        if not isinstance(value, bool):  # As text, even "False" would give leave to remove.
            raise TypeError(f"{key} takes True or False.")
    return {key: value for key, value in flags.items() if key not in own}, SyncOptions(**own)


def _origin(command: str, *, alert: bool, no_record: bool) -> Origin | None:
    if alert and no_record:
        raise invalid(None, "alert must record what it has sent, so it cannot go with no_record.")
    return Origin.of_command(command) if alert else None


def _session(
    source: Source, flags: Mapping[str, Any], frames: Mapping[str, Any] | None = None, alerts_from: Origin | None = None
) -> Session:
    for key in flags.keys() - SharedFlags.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{key}'.{suggest(key, SharedFlags.__annotations__, most=0)}")
    for key, value in (("files", flags.get("files")), ("frames", frames)):
        if not isinstance(value, Mapping | None):
            raise TypeError(f"{key} takes a dict by the names that assertions use, such as {{'orders': ...}}.")
    for key in ("conn", "select", "exclude"):
        given = flags.get(key) or ()
        if not all(isinstance(one, str) for one in (given if isinstance(given, Collection) else [given])):
            advice = " A connection is an Airflow connection's id, or a URL such as 'duckdb:///shop.db'."
            raise TypeError(f"{key} takes text, or a list of texts.{advice if key == 'conn' else ''}")
    raise_on_errors(Problem(None, f"{key} is empty. Give it a value, or leave it out.") for key in empty_among(flags))
    options = Options(
        **{
            key: flags[key]
            for key in flags.keys() & {"dmf_schema", "project", "style", "env", "platform", "query_timeout"}
        },
        select=many(flags.get("select")),
        exclude=many(flags.get("exclude")),
        collected=Path(flags["collected"]) if flags.get("collected") else None,
        files=flags.get("files") or {},
        frames=frames or {},
        **{
            key: flags[key] for key in flags.keys() & {"from_format", "default_schema", "variables", "skip_unsupported"}
        },
        strict=flags.get("strict", False),
    )
    access = Access(
        many(flags.get("conn")),
        history_conn=str(flags["history_conn"]) if flags.get("history_conn") else None,
        datahub=flags.get("datahub", False),
        **{key: flags.get(key) for key in ("role", "warehouse", "datahub_conn")},
        alerts_from=alerts_from,
    )
    return Session.open(source, options, access)
