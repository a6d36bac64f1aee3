"""The earlier values that the results of one DMF assertion are compared with, whichever association measured them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.history.entries import Series
from airflow_dq_provider.history.results import NEVER
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.judge import Baseline
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.result import Status, Verdict
from airflow_dq_provider.outcomes import baselines
from airflow_dq_provider.outcomes.baselines import OVERLAP, Measurements


class JudgedSeries(NamedTuple):
    series: Series
    rule: Rule


@dataclass
class EarlierValues:
    measured: Measurements = field(default_factory=dict)
    accepted: Mapping[int, Decimal] = field(default_factory=dict)
    """Those that someone has accepted as the new normal."""
    passed: Measurements = field(default_factory=dict)
    """Those that ``baseline: last_pass`` may start from."""

    def baseline(self, rule: Rule, at: int) -> Baseline:
        """Return what a result of the given time is compared with."""
        values = self.measured
        if rule.from_last_pass:
            starts = Baseline({**self.passed, **self.accepted}, at, self.accepted).points()[-1:]
            # A change is measured from the last of the values, so the failures since its start are left out.
            values = {time: one for time, one in values.items() if starts and time < starts[0][0]} | dict(starts)
        return Baseline(values, at, self.accepted)

    def add_judged(self, at: int, verdict: Verdict) -> None:
        """Take in a result that history does not have yet, so that the next one of the same poll can start from it."""
        if verdict.status in (Status.PASS, Status.LEARNING) and verdict.measured is not None:
            self.passed[at] = verdict.measured


def read_earlier_values(history: History, judged: Collection[JudgedSeries]) -> dict[str, EarlierValues]:
    """Return what history has of each series, by its key. Nothing is read for one with a fixed bound."""
    changing = {series for series, rule in judged if rule.change}
    learning = {series for series, rule in judged if rule.learned}
    from_last_pass = {series for series, rule in judged if rule.from_last_pass}

    def latest(series: Collection[Series], *, passed: bool) -> dict[str, Measurements]:
        entries = history.baselines(series, until=NEVER, count=OVERLAP + 1, passed=passed) if series else {}
        return {key: baselines.values_of(own) for key, own in entries.items()}

    measured = latest(changing, passed=False) | baselines.for_learning(history, learning, NEVER)
    passed, accepted = latest(from_last_pass, passed=True), baselines.accepted_values(history, changing | learning)
    found = {}
    for key in {series.key for series, _ in judged}:
        values, normal = measured.get(key, {}), accepted.get(key, {})
        normal = {at: value for at, value in normal.items() if at >= min(values, default=at)}
        found[key] = EarlierValues(values | normal, normal, passed.get(key, {}))
    return found
