"""``accept``: takes the value of a recorded failure as the new normal. It measures nothing itself."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from airflow_dq_provider.history import results
from airflow_dq_provider.history.entries import DMF_READER, PASSING, Entry, Series, oldest_first
from airflow_dq_provider.history.results import NEVER, Search
from airflow_dq_provider.history.spans import Span, spans_with
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.acceptance import can_be_accepted
from airflow_dq_provider.model.assertion import Assertion, NumberAssertion
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import Group, GroupKey, Measurement, Status
from airflow_dq_provider.model.values import describe_instant, from_micros, join_names, json_number, to_micros
from airflow_dq_provider.outcomes.baselines import accepted_periods_series, accepted_values
from airflow_dq_provider.outcomes.records import group_key_of, group_series, series_of

_PUBLICATION = "publication:"
Parts = dict[GroupKey | None, Entry]
"""A result's entry for each of its groups. Without groups, it is the result itself under the key None."""


@dataclass(frozen=True)
class Acceptance:
    """A value that has become the new normal, and what was normal before: a value, or learned bounds."""

    assertion: Assertion
    group: GroupKey | None
    partition: str | None
    reader: str
    measured_at: datetime
    value: Decimal
    previous: Decimal | None
    lower: Decimal | None
    upper: Decimal | None

    def to_json(self) -> dict[str, Any]:
        numbers = {"value": self.value, "previous": self.previous, "lower": self.lower, "upper": self.upper}
        return {
            **self.assertion.to_json(),
            "group": None if self.group is None else Group(self.group, Status.PASS, None).to_json()["key"],
            "partition": self.partition,
            "reader": self.reader,
            "measured_at": self.measured_at.isoformat(),
            **{name: json_number(number) for name, number in numbers.items()},
        }


class _RefusedError(Exception):
    """Says why an assertion has nothing to accept. ``still_fails`` makes it a warning if others are accepted."""

    def __init__(self, reason: str, *, still_fails: bool = False) -> None:
        super().__init__(reason)
        self.still_fails = still_fails


def accept(
    assertions: Sequence[Assertion],
    history: History,
    *,
    partition: str | None,
    as_of: datetime | None,
    by: str,
    reason: str,
) -> tuple[list[Acceptance], list[Problem]]:
    """Accept each assertion's latest failure up to ``as_of``. If there is none at all, raise an error that says why."""
    accepted, normals, refusals = list[Acceptance](), list[Entry](), list[tuple[Assertion, _RefusedError]]()
    candidates = [assertion for assertion in assertions if can_be_accepted(assertion)]
    if candidates:
        history.require_readable(may_create=False)
    spans = spans_with(history.access, "ASSERTION_ID", [a.id for a in candidates], "SCOPE <> 'group'")
    for assertion in assertions:
        recorded = _Recorded(history, assertion, partition, [s for s in spans if s.assertion_id == assertion.id])
        for readers in recorded.readers_by_data():
            try:
                for acceptance, entries in recorded.accept(readers, to_micros(as_of) if as_of else NEVER):
                    accepted.append(acceptance)
                    normals += entries
            except _RefusedError as refusal:
                refusals.append((assertion, refusal))
    if not accepted:
        closest = [pair for pair in refusals if can_be_accepted(pair[0])] or refusals
        raise InvalidInputError([Problem(a.location, f"'{a.name}' has nothing to accept: {why}") for a, why in closest])
    # The acceptances that these replace are kept, for learned bounds and as a record of who accepted what.
    replaced = history.get("accepted", [entry.series for entry in normals]).values()
    history.put(replace(entry, key=entry.detail["result"]) for entry in replaced)
    history.accept(normals, by=by, reason=reason)
    left = ((assertion, why) for assertion, why in refusals if why.still_fails)
    return accepted, [warning(a.location, f"'{a.name}' was not accepted: {why}") for a, why in left]


@dataclass(frozen=True)
class _Recorded:
    """What history holds of one assertion."""

    history: History
    assertion: Assertion
    partition: str | None
    spans: Sequence[Span]

    def readers_by_data(self) -> list[set[str]]:
        """Return the readers in two sets: those that check the table, and publications, which check its next load."""
        readers = {span.reader for span in self.spans if span.partition == self.partition}
        publishing = {reader for reader in readers if reader.startswith(_PUBLICATION)}
        return [some for some in (readers - publishing, publishing) if some] or [set()]

    def accept(self, readers: Collection[str], until: int) -> list[tuple[Acceptance, list[Entry]]]:
        """Return what to accept of these readers' latest failure, with the entries that make it normal for them all."""
        self._require_acceptable()
        series = self._series_of(readers)
        latest = self._latest(series, until)
        failures = {entry.series: entry for entry in latest if entry.status not in PASSING}
        measured = (entry for entry in reversed(failures.values()) if entry.status != Status.ERROR)
        if not (failure := next(measured, None)):
            raise self._without_failure(latest)
        parts = self._unaccepted(failure)
        if (newest := latest[-1]).status in PASSING:
            later = self._parts(newest, parts.keys())
            parts = {key: part for key, part in parts.items() if not self._is_mended(part, later.get(key))}
            if not parts:
                raise _RefusedError(f"the data was mended, as {_described(newest)} shows.")
        # A cleared task is judged as of its own time, so a reader that fails too gets the new normal from that time on.
        times = {one: failures.get(one.key, failure).at for one in series}
        if self.assertion.per:
            times = {accepted_periods_series(self.assertion, self.partition): failure.at}
        return [(self._acceptance(key, part), list(_normals(key, part, times))) for key, part in parts.items()]

    def _require_acceptable(self) -> None:
        assertion = self.assertion
        if can_be_accepted(assertion):
            return
        if isinstance(assertion, NumberAssertion) and assertion.change:
            raise _RefusedError("it is compared with the previous value, even a failed one. Add 'baseline: last_pass'.")
        if assertion.type == "freshness":
            raise _RefusedError("freshness has no normal value. It passes again after the table's next load.")
        raise _RefusedError("it has neither 'baseline: last_pass' nor a learned condition. Change its bound instead.")

    def _series(self, reader: str) -> Series:
        return series_of(self.assertion, reader, self.partition)

    def _series_of(self, readers: Collection[str]) -> set[Series]:
        """A gate that measures in place of a DMF records under its own name, in the DMF's series."""
        for_the_table = self.partition is None and not any(reader.startswith(_PUBLICATION) for reader in readers)
        return set(map(self._series, [*readers, *([DMF_READER] if for_the_table else [])]))

    def _latest(self, series: Collection[Series], until: int) -> list[Entry]:
        """Return each series' latest result, oldest first. Under ``per`` only the latest of all counts."""
        keys = {one.key for one in series}
        spans = (span for span in self.spans if span.series in keys)
        found = results.last_of(self.history.access, spans, f"AT_MICROS <= {until}", until=until)
        latest = oldest_first({entry.series: entry for entry in found}.values())
        return latest[-1:] if self.assertion.per else latest

    def _without_failure(self, latest: Sequence[Entry]) -> _RefusedError:
        if error := next((entry for entry in reversed(latest) if entry.status == Status.ERROR), None):
            return _RefusedError(f"{_described(error)} is an error: {error.detail['message']}", still_fails=True)
        reason = "no result is recorded for it as it is written now. Check --env and --history-conn, or run it first."
        if latest:
            reason = f"{_described(latest[-1])} is '{latest[-1].status}'."
        if self.assertion.per:
            return _RefusedError(f"{reason} For an earlier period, give --as-of the time of its result.")
        elsewhere = (s for s in self.spans if s.failing_since is not None and s.partition != self.partition)
        if failing := sorted({span.partition for span in elsewhere if span.partition}):
            reason += f" It fails in these partitions, so give one with --partition: {join_names(failing)}."
        return _RefusedError(reason, still_fails=bool(failing))

    def _unaccepted(self, failure: Entry) -> Parts:
        """Return the parts of a failure that have a value, and have not been accepted yet."""
        failed = self._parts(failure).items()
        parts = {key: part for key, part in failed if part.status not in PASSING and _measured(part) is not None}
        if not parts:
            raise _RefusedError(f"{_described(failure)} has no value: {failure.detail['message']}", still_fails=True)
        whole = Series(failure.series, failure.series)
        if self.assertion.per:
            whole = accepted_periods_series(self.assertion, self.partition)
        series = {key: _of_group(whole, key) for key in parts}
        known = accepted_values(self.history, series.values())

        def is_new(part: Entry, normal: Mapping[int, Decimal]) -> bool:
            is_superseded = not self.assertion.per and max(normal, default=part.at) > part.at
            return normal.get(part.at) != _measured(part) and not is_superseded

        if new := {key: part for key, part in parts.items() if is_new(part, known.get(series[key].key, {}))}:
            return new
        raise _RefusedError(f"{_described(failure)} has been accepted already. Run the check again.")

    def _parts(self, result: Entry, groups: Iterable[GroupKey | None] | None = None) -> Parts:
        """Return these groups' parts in a result, or by default those of the groups that have not passed since."""
        if not self.assertion.groups:
            return {None: result}
        access, whole = self.history.access, Series(result.series, result.series)
        where = f"SCOPE = 'group' AND READER = %s AND LAST_MICROS >= {result.at}"
        if groups is None:
            where += f" AND (PASSED_MICROS IS NULL OR PASSED_MICROS <= {result.at})"
            spans = spans_with(access, "ASSERTION_ID", [result.assertion_id], where, [result.reader])
        else:
            spans = spans_with(access, "SERIES", [_of_group(whole, key).key for key in groups], where, [result.reader])
        searches = [Search(span, 1, result.at, result.at) for span in spans]
        found = ((group_key_of(entry), entry) for entry in results.latest(access, searches, f"AT_MICROS = {result.at}"))
        return {key: entry for key, entry in found if key and entry.series == _of_group(whole, key).key}

    def _is_mended(self, failure: Entry, later: Entry | None) -> bool:
        """Whether another reader has since measured a value that would have passed in the failure's place."""
        if later is None or (value := _measured(later)) is None:
            return False
        previous, lower, upper = _compared_with(failure)
        rule = replace(rule_of(self.assertion), learned=None)
        again = judge(rule, Measurement(value), Baseline({} if previous is None else {0: previous}, 1))
        if again.status is not Status.PASS or again.value is None:
            return False
        return (lower is None or again.value >= lower) and (upper is None or again.value <= upper)

    def _acceptance(self, group: GroupKey | None, part: Entry) -> Acceptance:
        (previous, lower, upper), rule = _compared_with(part), rule_of(self.assertion)
        when, value = from_micros(part.at), _measured(part)
        if rule.change and not rule.from_last_pass and part.value is not None:  # The change itself becomes normal.
            previous, value = None, Decimal(part.value)
        assert value is not None
        return Acceptance(self.assertion, group, self.partition, part.reader, when, value, previous, lower, upper)


def _normals(group: GroupKey | None, part: Entry, times: Mapping[Series, int]) -> Iterator[Entry]:
    for whole, at in times.items():
        series = _of_group(whole, group).key
        yield replace(part, key=f"{part.key}:{series}", series=series, at=at, baseline=str(_measured(part)))


def _of_group(series: Series, group: GroupKey | None) -> Series:
    return series if group is None else group_series(series, group)


def _measured(entry: Entry) -> Decimal | None:
    text = entry.baseline or entry.detail.get("held_back")
    return None if text is None else Decimal(text)


def _compared_with(entry: Entry) -> list[Decimal | None]:
    """Return the value that a change was measured from, and the learned bounds."""
    texts = (entry.detail.get(name) for name in ("previous", "lower", "upper"))
    return [None if text is None else Decimal(text) for text in texts]


def _described(result: Entry) -> str:
    return f"the result of {describe_instant(from_micros(result.at))} from {result.reader}"
