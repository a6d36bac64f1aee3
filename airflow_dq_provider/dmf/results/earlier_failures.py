"""Failures that a later result of the same DMF would hide.

A table loses half its rows, and the next run of its DMF finds no further change, and passes. The rows are still
missing. So a failed change becomes the result of the run that finds it. Any other failure is over once a later result
passes, and is only listed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from airflow_dq_provider.history.entries import CLI_READER, Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import Measurement, Result, Status
from airflow_dq_provider.model.values import counted, describe_instant, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.outcome import Outcome
from airflow_dq_provider.outcomes.records import result_of, verdict_of
from airflow_dq_provider.outcomes.services import Run, Services

_GATE_OF, _ALERTS_OF = "gate of ", "alerts of "
_HOLDS_GATES_FOR = timedelta(days=7)
"""How long a failed change that another run has shown still counts for a gate that has not."""


def remember_failed_changes(history: History, entries: Iterable[Entry]) -> None:
    """Call it before the results are recorded, so that a run which is killed in between loses no failure."""
    failed = [entry for entry in entries if _is_failed_change(entry)]
    with suppress(ServiceError):  # Recording the results meets the same fault, and reports it.
        known = history.current("change_failure") if failed else {}
        history.put(replace(entry, kind="change_failure") for entry in failed if entry.key not in known)


def with_earlier_failures(
    outcome: Outcome, new: Sequence[Entry], services: Services, run: Run, *, gate: bool, mark_shown: bool
) -> Outcome:
    """Return the outcome with the failed changes that it must show as results, and the other failures as warnings.

    ``new`` are the results that this run has found. Without ``mark_shown`` other runs will show those changes too.
    """
    history = services.require_history()
    remembered = history.current("change_failure") if any(_is_change(r.assertion) for r in outcome.results) else {}
    accepted = history.get("accepted", {entry.series for entry in remembered.values()})
    excused = {key for key, one in remembered.items() if one.series in accepted and one.at <= accepted[one.series].at}
    found: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in sorted([*new, *remembered.values()], key=lambda entry: entry.at):
        found[entry.assertion_id][entry.key] = remembered.get(entry.key, entry)
    viewer = _viewer(run, gate=gate, alerts=bool(services.alerter))
    results, earlier, shown, new_keys = [], [], [], {entry.key for entry in new}
    for latest in outcome.results:
        own = found[latest.assertion.id].values()
        failed = (entry for entry in own if _is_failed_change(entry) and entry.key not in excused)
        due = [entry for entry in failed if _is_due(entry, latest, viewer, gate=gate)]
        result = _worst(latest, due)
        results.append(result)
        earlier += _came_and_went([entry for entry in own if entry.key in new_keys or entry in due], result)
        shown += [_shown_by(viewer, failure) for failure in due]
    problems = [*outcome.problems, *_listed(earlier)]
    try:
        history.put(shown if mark_shown else ())
    except ServiceError as error:
        problems.append(Problem(None, str(error)))
    return replace(outcome, results=results, earlier_failures=earlier, problems=list(dict.fromkeys(problems)))


def _viewer(run: Run, *, gate: bool, alerts: bool) -> Run:
    """All commands are one reader, but a gate must still be held back, and a command with --alert must still tell."""
    roles = (_GATE_OF if gate else "") + (_ALERTS_OF if alerts and run.reader == CLI_READER else "")
    return replace(run, reader=roles + run.reader)


def _is_failed_change(entry: Entry) -> bool:
    return entry.status == Status.FAIL and "previous" in entry.detail


def _is_change(assertion: Assertion) -> bool:
    """Under ``baseline: last_pass`` a later result hides nothing: it fails too, unless the data has been mended."""
    return isinstance(assertion, NumberAssertion) and bool(assertion.change) and not assertion.from_last_pass


def _shown_to(failure: Entry) -> dict[str, str]:
    """Return the id of the run that showed it, for each reader."""
    return dict(failure.detail.get("shown_to", {}))


def _shown_by(run: Run, failure: Entry) -> Entry:
    detail = {**failure.detail, "shown_to": {**_shown_to(failure), run.reader: run.id}}
    return replace(failure, kind="change_failure", detail=detail)


def _is_due(failure: Entry, latest: Result, run: Run, *, gate: bool) -> bool:
    """Return whether this run must show a failed change.

    It must if no run has yet. While the data is not mended, so must a retry, and each gate that has not shown it.
    """
    if not _is_change(latest.assertion):
        return False
    if not (shown_to := _shown_to(failure)):
        return True
    recent = failure.at > to_micros(utc_now() - _HOLDS_GATES_FOR)
    is_news = gate or _standing(run.reader) > max(map(_standing, shown_to))
    applies = shown_to[run.reader] == run.id if run.reader in shown_to else is_news and recent
    return applies and not _is_mended(result_of(failure, latest.assertion), latest)


def _standing(viewer: str) -> int:
    """A plain command has told nobody else, and any command may have run on a branch. A task ranks above both."""
    return {CLI_READER: 0, _ALERTS_OF + CLI_READER: 1}.get(viewer.removeprefix(_GATE_OF), 2)


def _is_mended(failure: Result, latest: Result) -> bool:
    """Whether the latest measurement would have passed in the failure's place, as after the rows were put back."""
    failed, rule = failure.verdict, replace(rule_of(latest.assertion), learned=None)
    rule = rule if failed.only_warns else replace(rule, warn=None)
    if latest.verdict.measured is None or failed.previous is None:
        return False
    again = judge(rule, Measurement(latest.verdict.measured), Baseline({0: failed.previous}, 1))
    change: Decimal = again.value or Decimal(0)
    within = (failed.lower is None or change >= failed.lower) and (failed.upper is None or change <= failed.upper)
    return again.status is Status.PASS and within


def _worst(latest: Result, due: Sequence[Entry]) -> Result:
    """Return the last failed change in place of the latest result. One that only warns replaces no failure."""
    if blocking := [entry for entry in due if not verdict_of(entry).only_warns]:
        fails_too = latest.status is Status.FAIL and not latest.verdict.only_warns
        return latest if fails_too else _in_place_of(latest, blocking[-1])
    return _in_place_of(latest, due[-1]) if due and not latest.is_failure else latest


def _in_place_of(latest: Result, failure: Entry) -> Result:
    result, when = result_of(failure, latest.assertion), describe_instant(from_micros(failure.at))
    note = f"that was at {when}, and the latest is {latest.status.value}: {latest.verdict.message}"
    return replace(result, table=latest.table, mute=latest.mute).noted(note)


def _came_and_went(entries: list[Entry], result: Result) -> list[Result]:
    """Return the failures among an assertion's new results, other than those that its result continues or is."""
    results = [result_of(entry, result.assertion) for entry in entries]
    while results and results[-1].status is result.status and results[-1].severity == result.severity:
        results.pop()
    return [one for one in results if one.is_failure and one.measured_at != result.measured_at]


def _listed(failures: Sequence[Result]) -> Iterator[Problem]:
    by_id: dict[str, list[Result]] = defaultdict(list)
    for failure in failures:
        by_id[failure.assertion.id].append(failure)
    for *_, last in by_id.values():
        assertion, times = last.assertion, counted(len(by_id[last.assertion.id]), "time")
        when = describe_instant(last.measured_at or utc_now())
        message = f"'{assertion.name}' on {assertion.entity.table} failed {times} between polls, last at {when}"
        yield warning(None, f"{message}: {last.verdict.message}")
