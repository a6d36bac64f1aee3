"""Runs one table's statement. If it is refused, this finds the assertions at fault, so that the rest still count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.groups.statement import GroupStatement
from airflow_dq_provider.checks.selection import Scan, Selection
from airflow_dq_provider.checks.statements import Statement, statement_for
from airflow_dq_provider.model.batches import is_refusal, isolate_failures
from airflow_dq_provider.model.errors import CancelledError, ServiceError, StatementError

Answer = dict[str, Any] | ServiceError
"""The values of an assertion's aggregates, or its groups, or why there are none."""


@dataclass
class TableScan:
    adapter: Adapter
    selections: Sequence[Selection]
    shared: Scan
    """The table, under the partition if there is one."""

    @cached_property
    def statement(self) -> Statement | GroupStatement:
        return statement_for(self.selections)

    def run(self, query_id: str | None = None) -> dict[Selection, Answer]:
        """``query_id`` is that of the statement, if it was submitted earlier."""
        answers = self._first_answers(query_id)
        follow_ups = {one: second for one, answer in answers.items() if (second := one.replacement(answer))}
        later = replace(self, selections=list(follow_ups.values())).run() if follow_ups else {}
        for one, second in follow_ups.items():
            answer = later[second]
            answers[one] = (
                answer
                if isinstance(answer, ServiceError)
                else {own: answer[other] for own, other in zip(one.selected, second.selected, strict=True)}
            )
        return answers

    def _first_answers(self, query_id: str | None) -> dict[Selection, Answer]:
        answers: dict[Selection, Answer] = {}

        def attempt(selections: Sequence[Selection]) -> list[tuple[Selection, Answer]]:
            first = selections is self.selections
            if not (left := [one for one in selections if one not in answers]):
                return []
            statement = self.statement if first else statement_for(left)
            query = self.adapter.query_groups if isinstance(statement, GroupStatement) else self.adapter.query
            try:
                rows = self.adapter.fetch(query_id) if first and query_id else query(statement.sql)
            except StatementError as error:
                answers.update(self._if_table_is_unreadable() if first and is_refusal(error) else {})
                raise
            answers.update(statement.answers(rows))
            return []

        try:
            failed = isolate_failures(attempt, self.selections, lambda one, error: [(one, error)])
        except CancelledError:
            raise
        except ServiceError as error:
            return {one: answers.get(one, error) for one in self.selections}
        return {**answers, **dict(failed)}

    def _if_table_is_unreadable(self) -> dict[Selection, Answer]:
        """When the table or the partition is at fault, there is no one assertion to look for."""
        scanning = [one for one in self.selections if not one.whole_table]
        try:
            if len(scanning) > 2:
                self.adapter.query(f"SELECT COUNT(*) FROM {self.shared.sql()}")
        except StatementError as error:
            return dict.fromkeys(scanning, error)
        return {}
