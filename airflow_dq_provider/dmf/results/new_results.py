"""Turns the rows that DMFs have left in Snowflake into results, and picks those that history does not have yet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.metadata import TableMetadata
from airflow_dq_provider.dmf.compile.encoding import Encoding, judge_stored
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import entity_arguments
from airflow_dq_provider.dmf.deploy.bindings import binding_key, dmf_series
from airflow_dq_provider.dmf.results.anomalies import Anomalies
from airflow_dq_provider.dmf.results.results_query import Cursor, StoredResult, read_results
from airflow_dq_provider.dmf.results.series import EarlierValues, JudgedSeries, read_earlier_values
from airflow_dq_provider.dmf.results.stored_zeros import stands_for_null
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.results import NEVER
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.failing_rows import failing_rows_query
from airflow_dq_provider.metrics.judge import judge
from airflow_dq_provider.metrics.rule import Rule
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Measurement, Result, Verdict
from airflow_dq_provider.model.values import from_micros, to_micros
from airflow_dq_provider.outcomes import baselines
from airflow_dq_provider.outcomes.baselines import OVERLAP
from airflow_dq_provider.outcomes.records import DMF_READER, result_of, to_entry

QUERY = "query"
"""The source of a result that a poll has measured by query."""
_READ_CLOSED_FOR = timedelta(days=1)
Rows = Mapping[int, StoredResult]
"""By measurement time, oldest first."""


class Newest(NamedTuple):
    """A binding's newest row. It is judged again at each poll, since a threshold may have changed."""

    result: Result
    row: StoredResult
    at: int


class _DueRow(NamedTuple):
    binding: Entry
    at: int
    row: StoredResult
    is_new: bool
    is_newest: bool


def _due(binding: Entry, rows: Rows, known: set[int]) -> Iterator[_DueRow]:
    """Yield the rows that have to be judged: those that history lacks, and the newest."""
    last = max(rows, default=None)
    for at, row in rows.items():
        # What an association measured before it served this assertion is not the assertion's past.
        is_new = at not in known and at >= binding.detail.get("from", 0)
        if is_new or at == last:
            yield _DueRow(binding, at, row, is_new, at == last)


@dataclass
class NewResults:
    account: AccountState
    history: History
    metadata: Mapping[ObjectName, TableMetadata]
    last_recorded: Mapping[str, Entry]
    """Each assertion's latest entry from a poll, by its id."""
    now: datetime
    entries: list[Entry] = field(default_factory=list)
    """The results that history does not have yet."""
    newest: dict[str, Newest] = field(default_factory=dict)
    """By the binding's key."""
    earlier: dict[str, EarlierValues] = field(default_factory=dict)
    """What each binding's results are compared with, by its key."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why Snowflake would not show an association's rows, by its id."""
    later: dict[str, Result] = field(default_factory=dict)
    """By the binding's key, a measurement that is newer than its newest row, such as one by query."""
    unread: set[str] = field(default_factory=set)
    """Change assertions whose former DMF may have left rows that our role cannot see."""
    undecided: set[str] = field(default_factory=set)
    """Assertions whose newest row lacks Snowflake's anomaly verdict so far, and so is not recorded yet."""

    def __post_init__(self) -> None:
        self._assertions = {assertion.id: assertion for assertion in self.account.project.assertions}
        self._serving = {binding_key(m.dmf, m.serving): m for m in self.account.all_matches() if m.serving}

    def read(self, warehouse: SnowflakeAdapter) -> None:
        bindings = list(filter(self._may_have_new_rows, self.history.current("binding").values()))
        recorded: dict[tuple[str, str], set[int]] = defaultdict(set)
        queried: dict[str, Entry] = {}
        counts = {QUERY: 1, **{binding.source: OVERLAP for binding in bindings}}
        for entry in self.history.latest_by_source({binding.assertion_id for binding in bindings}, counts):
            recorded[entry.series, entry.source].add(entry.at)
            if entry.source == QUERY:
                queried[entry.series] = max(entry, queried.get(entry.series, entry), key=lambda one: one.at)
        self._rules = {binding.key: Rule.from_json(binding.detail["rule"]) for binding in bindings}
        starts = {b.key: min(times) if len(times := recorded[b.series, b.source]) >= OVERLAP else 0 for b in bindings}
        stored = read_results(warehouse, self._cursors(bindings, starts))
        rows = {b.key: dict(self._own_rows(b, stored.rows.get(b.source, {}), starts[b.key])) for b in bindings}
        self.earlier, self.refused = self._earlier_values(bindings, rows), stored.refused
        detecting = self._cursors((binding for binding in bindings if binding.detail["anomalies"]), starts)
        anomalies = Anomalies.read(warehouse, detecting, stored)
        due = (row for b in bindings for row in _due(b, rows[b.key], recorded[b.series, b.source]))
        # In order of time across all associations, since a result that passes may be the next one's baseline.
        for row in sorted(due, key=lambda row: row.at):
            self._judge(row, anomalies)
        for binding in bindings:
            self._find_later(binding, queried.get(binding.series))
        if stored.by_function:
            unseen = (b for b in bindings if b.status == "closed" and not rows[b.key] and not self._polled_since(b))
            self.unread = {binding.assertion_id for binding in unseen if binding.detail["rule"]["change"]}

    def _may_have_new_rows(self, binding: Entry) -> bool:
        if binding.assertion_id not in self._assertions:
            return False
        if binding.status == "closed":
            return binding.at > to_micros(self.now - _READ_CLOSED_FOR) or not self._polled_since(binding)
        return binding.status == "open"

    def _polled_since(self, binding: Entry) -> bool:
        last = self.last_recorded.get(binding.assertion_id)
        return last is not None and last.recorded > binding.at

    def _find_later(self, binding: Entry, queried: Entry | None) -> None:
        """``queried`` is the latest result in the series that a poll has measured by query."""
        newest, earlier, rule = self.newest.get(binding.key), self.earlier[binding.key], self._rules[binding.key]
        at = max([*earlier.measured, queried.at if queried else 0])
        if not newest or at <= newest.at or binding.detail["anomalies"]:
            return
        if queried and newest.result.assertion.groups:
            # Its groups' values are not kept, so it cannot be judged again, and it may have passed under other bounds.
            later = result_of(queried, newest.result.assertion)
            if not later.is_failure or later.verdict.only_warns:
                return
        else:
            value = earlier.measured.get(at)
            if value is None and queried and queried.baseline is not None:
                value = Decimal(queried.baseline)
            later = self._result(binding, judge(rule, Measurement(value), earlier.baseline(rule, at)), at)
        self.later[binding.key] = later.noted("measured since its DMF last ran")

    def _result(self, binding: Entry, verdict: Verdict, at: int) -> Result:
        result = Result(self._assertions[binding.assertion_id], verdict, from_micros(at))
        if result.is_failure and (match := self._serving.get(binding.key)):
            return replace(result, rows_query=failing_rows_query(match.dmf.bound, from_micros(at)))
        return result

    def _own_rows(self, binding: Entry, rows: Rows, start: int) -> Iterator[tuple[int, StoredResult]]:
        """Yield those of an association's rows that describe the binding's table, oldest first."""
        table, match = ObjectName(*binding.detail["table"]), self._serving.get(binding.key)
        # An association that others share goes on measuring after it has stopped serving us.
        first, last = (
            max(start, binding.detail.get("trusted_from", 0)),
            NEVER if binding.status == "open" else binding.at,
        )
        for at, row in sorted(rows.items()):
            if first <= at <= last and row.table == table:
                empty = match and stands_for_null(match.dmf, row, self.metadata.get(table))
                yield at, row._replace(value=None) if empty else row

    def _cursors(self, bindings: Iterable[Entry], starts: Mapping[str, int]) -> list[Cursor]:
        cursors = {}
        for binding in sorted(bindings, key=lambda binding: -starts[binding.key]):
            table = self.account.tables.get(ObjectName(*binding.detail["table"]))
            arguments = entity_arguments(table) if table else None
            cursors[binding.source] = Cursor(binding.source, starts[binding.key], arguments)
        return list(cursors.values())

    def _earlier_values(self, bindings: Sequence[Entry], rows: Mapping[str, Rows]) -> dict[str, EarlierValues]:
        """Return what each binding's results are compared with, by its key. Those of one series share it."""
        known = {key: series for m in self.account.all_matches() for series in [dmf_series(m.dmf)] for key in series}
        judged = {
            b.key: JudgedSeries(known.get(b.series) or Series(b.series, b.series), self._rules[b.key]) for b in bindings
        }
        by_series = read_earlier_values(self.history, judged.values())
        earlier = {key: by_series[one.series.key] for key, one in judged.items()}
        learning = [binding for binding in bindings if self._rules[binding.key].learned]
        for binding in (b for b in bindings if self._rules[b.key].change or self._rules[b.key].learned):
            for at, row in rows[binding.key].items():
                if (value := Encoding(binding.detail["encoding"]).decode(row.value).value) is not None:
                    earlier[binding.key].measured[at] = value
        seeds = baselines.seeds(self.history, (self._assertions[binding.assertion_id] for binding in learning))
        # A seed measures what the files say now, so it is no baseline for a DMF that has been replaced.
        for binding in (binding for binding in learning if binding.key in self._serving):
            own = earlier[binding.key]
            own.measured = baselines.merge_baselines(own.measured, seeds.get(binding.assertion_id, {}))
        return earlier

    def _judge(self, due: _DueRow, anomalies: Anomalies) -> None:
        binding, at = due.binding, due.at
        rule, earlier, match = self._rules[binding.key], self.earlier[binding.key], self._serving.get(binding.key)
        verdict = judge_stored(rule, Encoding(binding.detail["encoding"]), due.row.value, earlier.baseline(rule, at))
        final = True
        if binding.detail["anomalies"]:
            training = bool(match and match.association and match.association.training)
            verdict, final = anomalies.judge(verdict, binding.source, at, to_micros(self.now), training=training)
        result = self._result(binding, verdict, at)
        self.newest[binding.key] = Newest(result, due.row, at)
        if due.is_new and final:
            self.entries.append(to_entry(result, DMF_READER, binding.series, binding.source))
            earlier.add_judged(at, verdict)
        elif not final and due.is_newest:
            self.undecided.add(binding.assertion_id)
