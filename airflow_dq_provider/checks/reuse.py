"""``--skip-unchanged``: takes out of a check's scans each selection whose earlier answer still holds.

A selection is known by the statement that would measure it alone. That text names all that it reads, and holds no
threshold, so a new threshold is judged against the old answer, and any other edit is measured. Only the statement of
groups with a fixed bound does hold it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.checks.scans import Answer, TableScan
from airflow_dq_provider.checks.selection import Selection
from airflow_dq_provider.checks.statements import statement_for
from airflow_dq_provider.checks.stored_answers import Query, StoredAnswers
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.binding import BoundAssertion
from airflow_dq_provider.model.assertion import FreshnessAssertion
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import digest

Scans = Mapping[Adapter, Sequence[TableScan]]
_TWO_TIMES = datetime(2001, 2, 3, 4, 5, 6, 7, timezone.utc), datetime(2012, 11, 10, tzinfo=timezone.utc)


class Reuse:
    """Creating one reads the versions and the stored answers. ``scans`` are what is left to run."""

    def __init__(
        self,
        scans: Scans,
        history: History | None,
        select: Callable[[BoundAssertion, datetime], Selection],
        *,
        enabled: bool,
    ) -> None:
        """``select`` makes an assertion's selection for an evaluation time."""
        self._stored = StoredAnswers(history)
        self._queries = {
            one: Query(scan.adapter, statement_for([one]).sql, _columns(one))
            for scan in (_each(scans) if enabled else ())
            for one in scan.selections
            if not isinstance(one.bound.assertion, FreshnessAssertion)
            and len({statement_for([select(one.bound, time)]).sql for time in _TWO_TIMES}) == 1
        }
        """Those of the selections that do not depend on the clock. Freshness always does."""
        rows = self._stored.recall(self._queries.values())
        self.answers: dict[Selection, Answer] = {
            one: _answer(one, rows[query]) for one, query in self._queries.items() if query in rows
        }
        self.scans = {
            adapter: [
                replace(scan, selections=left)
                for scan in own
                if (left := [one for one in scan.selections if one not in self.answers])
            ]
            for adapter, own in scans.items()
        }

    @property
    def problems(self) -> list[Problem]:
        return self._stored.problems

    @property
    def outage(self) -> ServiceError | None:
        return self._stored.outage

    def with_versions(self, submitted: Mapping[str, str]) -> dict[str, str]:
        """List each submitted statement again under a key that holds its versions, for the task that resumes."""
        return dict(submitted) | {
            self._versioned_key(scan): query_id
            for scan in _each(self.scans)
            if self._queries and (query_id := submitted.get(digest(scan.statement.sql)))
        }

    def remember(self, answers: Mapping[Selection, Answer], submitted: Mapping[str, str]) -> None:
        """Store what the scans gave, but for errors, and for statements that were submitted under other versions."""
        if not self._queries:
            return
        self._stored.remember(
            {
                self._queries[one]: _rows(one, answer)
                for scan in _each(self.scans)
                if digest(scan.statement.sql) not in submitted or self._versioned_key(scan) in submitted
                for one in scan.selections
                if one in self._queries
                if not isinstance(answer := answers[one], ServiceError)
                and not (one.measure and one.measure.read(answer).error)
            }
        )

    def _versioned_key(self, scan: TableScan) -> str:
        queries = (self._queries[one] for one in scan.selections if one in self._queries)
        return digest(scan.statement.sql, "versions", *map(self._stored.versions.get, queries))


def _columns(selection: Selection) -> tuple[str, ...]:
    """Groups come with their aggregates by position. Elsewhere neither order nor repeats matter."""
    return tuple(selection.selected if selection.split else sorted(set(selection.selected)))


def _rows(selection: Selection, answer: Mapping[str, Any]) -> Sequence[Row]:
    """Return an answer as rows with short column names. ``_answer`` is the reverse."""
    if selection.split:
        return list(answer["rows"])
    return [{str(at): answer[own] for at, own in enumerate(_columns(selection))}]


def _answer(selection: Selection, rows: Sequence[Row]) -> Answer:
    if selection.split:
        return {"rows": rows}
    return {own: rows[0][str(at)] for at, own in enumerate(_columns(selection))}


def _each(scans: Scans) -> Iterator[TableScan]:
    return (scan for own in scans.values() for scan in own)
