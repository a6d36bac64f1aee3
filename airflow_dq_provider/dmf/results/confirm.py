"""Measures by query where a DMF's newest result is in doubt. The answer is recorded, so each doubt costs one query."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from airflow_dq_provider.checks.check import Check, CheckOptions
from airflow_dq_provider.dmf.results.new_results import QUERY, Newest, NewResults
from airflow_dq_provider.dmf.results.series import EarlierValues
from airflow_dq_provider.dmf.results.status import DmfStatus, Doubt
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import Measurement, Status, Verdict
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.records import DMF_READER, result_of, to_entry
from airflow_dq_provider.outcomes.services import Run, Services


@dataclass
class Confirmations:
    statuses: dict[str, DmfStatus] = field(default_factory=dict)
    """By the assertion's id. An assertion that no query can measure has none."""
    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def confirm(
    doubts: Sequence[Doubt], rows: NewResults, last_recorded: Mapping[str, Entry], services: Services
) -> Confirmations:
    done, open_doubts = Confirmations(), {}
    for doubt in doubts:
        assertion = doubt.match.dmf.bound.assertion
        last = last_recorded.get(assertion.id)
        if last and last.detail.get("settles") == doubt.key:
            done.statuses[assertion.id] = DmfStatus(result_of(last, assertion), covers=last.at)
        elif not (isinstance(assertion, DmfAssertion) and assertion.only_scheduled):
            open_doubts[assertion.id] = doubt
    if not open_doubts:
        return done
    queryable = tuple(_without_detection(doubt.match.dmf.bound.assertion) for doubt in open_doubts.values())
    check = Check(replace(rows.account.project, selected=queryable), services, CheckOptions(), Run(DMF_READER))
    now = to_micros(check.now)
    for queried in check.evaluate()[0].results:
        doubt = open_doubts[queried.assertion.id]
        assertion, newest = doubt.match.dmf.bound.assertion, doubt.newest
        if queried.status is Status.ERROR:
            message = f"{doubt.reason}. A query failed too: {queried.verdict.message}"
            result = replace(queried, assertion=assertion, verdict=Verdict(Status.ERROR, message))
            done.statuses[assertion.id] = DmfStatus(result, silent=True)
            continue
        earlier = rows.earlier[doubt.binding.key]
        if newest and _still_holds(newest, queried.verdict, earlier):
            result = replace(newest.result, measured_at=check.now).noted("confirmed by query")
        else:
            verdict = _judge_again(doubt, queried.verdict, earlier.baseline(doubt.match.dmf.rule, now))
            result = replace(queried, assertion=assertion, verdict=verdict).noted("measured by query")
            where = f"'{assertion.name}' on {assertion.entity.table}"
            done.problems.append(warning(None, f"{where} was measured by query: {doubt.reason}."))
        done.statuses[assertion.id] = DmfStatus(result, covers=now)
        done.entries.append(to_entry(result, DMF_READER, doubt.binding.series, QUERY, settles=doubt.key))
    return done


def _without_detection(assertion: Assertion) -> Assertion:
    """A query cannot detect anomalies, but it can show that the value which Snowflake judged still holds."""
    return replace(assertion, anomaly_detection=None) if isinstance(assertion, DmfAssertion) else assertion


def _still_holds(newest: Newest, of_query: Verdict, earlier: EarlierValues) -> bool:
    """Whether every measurement since the DMF's newest has found the same value, and none has been accepted."""
    if max(earlier.accepted, default=0) > newest.at:
        return False
    since = [of_query.measured, *(value for at, value in earlier.measured.items() if at > newest.at)]
    return of_query.measured is not None and all(value == newest.result.verdict.measured for value in since)


def _judge_again(doubt: Doubt, verdict: Verdict, earlier: Baseline) -> Verdict:
    """Judge a query's measurement as a run of the DMF would be: against rows that history does not have yet too."""
    dmf = doubt.match.dmf
    if (dmf.rule.change or dmf.rule.learned) and verdict.measured is not None:
        verdict = judge(dmf.rule, Measurement(verdict.measured), earlier)
    if dmf.anomaly_detection and (verdict.status is not Status.FAIL or verdict.only_warns):
        message = f"{verdict.message}; Snowflake has given no anomaly verdict on it"
        return replace(verdict, status=Status.NO_DATA, message=message, only_warns=False)
    return verdict
