"""Names the groups behind a failed result. Their DMF only counts them, so it takes a query, whose answer is recorded.

The status, the value and the severity are always the DMF's. The query only explains them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.model.errors import CancelledError, ServiceError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.values import describe_instant, to_micros, utc_now
from airflow_dq_provider.outcomes.records import DMF_READER, result_of
from airflow_dq_provider.outcomes.services import Run, Services

GROUPS_OF = "groups_of"
"""In an entry's detail, the time of the DMF's result whose groups it names."""


@dataclass
class NamedGroups:
    results: dict[str, Result] = field(default_factory=dict)
    """By the assertion's id."""
    new: list[Result] = field(default_factory=list)
    """Those that history does not have yet."""
    problems: list[Problem] = field(default_factory=list)


def lacks_groups(result: Result) -> bool:
    return bool(result.assertion.groups) and result.status is Status.FAIL and not result.verdict.groups


def time_of(result: Result) -> int:
    assert result.measured_at
    return to_micros(result.measured_at)


def name_groups(
    failed: Sequence[Result], last_recorded: Mapping[str, Entry], project: Project, services: Services
) -> NamedGroups:
    """``last_recorded`` has each assertion's latest entry, by its id. If the query fails, the next poll tries again."""
    named, unnamed = NamedGroups(), []
    for result in failed:
        last = last_recorded.get(result.assertion.id)
        if last and last.detail.get(GROUPS_OF) == time_of(result):
            named.results[result.assertion.id] = replace(
                result_of(last, result.assertion), measured_at=result.measured_at
            )
        else:
            unnamed.append(result)
    for result, queried in zip(unnamed, _by_query(unnamed, project, services), strict=True):
        assertion = result.assertion
        if queried.status is Status.ERROR:
            named.results[assertion.id] = result.noted("the query that names the groups failed")
            where = f"'{assertion.name}' on {assertion.entity.table}"
            named.problems.append(warning(None, f"the groups that fail {where} are unknown: {queried.verdict.message}"))
        else:
            named.results[assertion.id] = explained = _explained(result, queried)
            named.new.append(explained)
    return named


def _by_query(failed: Sequence[Result], project: Project, services: Services) -> Sequence[Result]:
    selected = replace(project, selected=tuple(result.assertion for result in failed))
    try:
        return Check(selected, services, CheckOptions(), Run(DMF_READER)).evaluate()[0].results if failed else ()
    except CancelledError:
        raise
    except ServiceError as error:
        return [replace(result, verdict=Verdict(Status.ERROR, str(error))) for result in failed]


def _explained(result: Result, queried: Result) -> Result:
    """The table may have changed since the DMF ran. Then the message gives both findings."""
    own, now = result.verdict, queried.verdict
    # A DMF of the datahub style has no value.
    agrees = now.status is own.status and now.only_warns == own.only_warns and own.value in (None, now.value)
    when = describe_instant(queried.measured_at or utc_now())
    verdict = replace(own, message=now.message) if agrees else own.noted(f"at {when}, a query found: {now.message}")
    return replace(
        result, verdict=replace(verdict, groups=now.groups), rows_query=queried.rows_query or result.rows_query
    )
