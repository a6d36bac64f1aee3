"""Finds the segments of several failures together, so that they share lookups and scans."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.partition import Partition
from airflow_dq_provider.checks.plan import far_sides
from airflow_dq_provider.explain.cells import Cells, Question
from airflow_dq_provider.explain.comparisons import across_connections, comparison_question
from airflow_dq_provider.explain.dimensions import written_name
from airflow_dq_provider.explain.explanation import Findings
from airflow_dq_provider.explain.masks import HiddenColumns, hidden_columns
from airflow_dq_provider.explain.questions import Failure, NothingToSegmentError, questions_of
from airflow_dq_provider.explain.search import Answer, answer
from airflow_dq_provider.metrics.binding import BoundAssertion, sharing_sources
from airflow_dq_provider.model.assertion import ComparisonAssertion
from airflow_dq_provider.model.errors import CancelledError, DataQualityError, InvalidInputError, ServiceError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Services

_WITHOUT_ROWS = {
    "freshness": "Freshness is about the table's latest change, so no rows are at fault.",
    "schema": "A schema is about the table's columns, so no rows are at fault.",
    "sql": "Its own query decides, so its rows cannot be set against the others. An assertion of 'type: row' can.",
    "no_data": "There was nothing to judge, so no rows are at fault.",
    "error": "It could not be measured, so no rows are known to be at fault.",
}


class SegmentSearch:
    """Creating one does the search. What it found is listed in the order of the failures."""

    def __init__(self, services: Services, failures: Sequence[Result]) -> None:
        self._services = services
        self.findings = [Findings(note=_why_no_rows(result)) for result in failures]
        self.left_out: list[Mapping[str, str]] = [{} for _ in failures]
        searched = {at: _as_measured(result) for at, result in enumerate(failures) if not self.findings[at].note}
        self._targets = {one.assertion.id: one.assertion.entity for one in failures if one.on_stage}
        """The table that each assertion on a stage stands for."""
        self._errors: dict[str, str] = {}
        self._bound = self._bind(list(searched.values()))
        self._hidden = self._find_hidden_columns()
        questions: dict[int, list[Question]] = {}
        for at, result in searched.items():
            with self._noting_faults(at):
                questions[at] = self._questions(at, result)
        answers = answer(question for own in questions.values() for question in own)
        for at, own in questions.items():
            if own:
                with self._noting_faults(at):
                    self.findings[at] = _conclude(own, answers)

    @contextmanager
    def _noting_faults(self, at: int) -> Iterator[None]:
        try:
            yield
        except CancelledError:
            raise
        except NothingToSegmentError as reason:
            self.findings[at] = Findings(note=str(reason))
        except (DataQualityError, ArithmeticError, ValueError) as error:
            self.findings[at] = Findings(error=_message(error))

    def _bind(self, failures: Sequence[Result]) -> dict[str, BoundAssertion]:
        assertions = list({result.assertion.id: result.assertion for result in failures}.values())
        bindings = self._services.bind([*assertions, *far_sides(assertions)])
        self._errors |= {one.id: problem.message for one, problem in (*bindings.missing, *bindings.mistyped)}
        self._errors |= {one.id: str(error) for one, error in bindings.unreachable}
        return {bound.assertion.id: bound for bound in sharing_sources(bindings.bound)}

    def _find_hidden_columns(self) -> dict[Adapter, Mapping[ObjectName, HiddenColumns] | DataQualityError]:
        tables: dict[Adapter, list[Table]] = defaultdict(list)
        for side in (side for bound in self._bound.values() for side in bound.sides or [bound]):
            tables[self._services.adapter(side.assertion.entity)].append(side.table)
        found: dict[Adapter, Mapping[ObjectName, HiddenColumns] | DataQualityError] = {}
        for adapter, own in tables.items():
            try:
                found[adapter] = hidden_columns(adapter, own)
            except CancelledError:
                raise
            except DataQualityError as error:
                found[adapter] = error
        return found

    def _questions(self, at: int, result: Result) -> list[Question]:
        """Return none if the findings are known already."""
        assertion, far = result.assertion, far_sides([result.assertion])
        for one in (assertion, *far):
            if one.id in self._errors:
                raise ServiceError(self._errors[one.id])
        bound, partition = self._bound[assertion.id], Partition(result.partition, [assertion, *far])
        sides = [*(bound.sides or [bound]), *(self._bound[one.id] for one in far)]
        failures = [self._failure(at, result, side, partition) for side in sides]
        if not isinstance(assertion, ComparisonAssertion):
            questions = questions_of(failures[0])
        elif far:
            self.findings[at] = across_connections(assertion, *failures)
            return []
        else:
            questions = [comparison_question(assertion, *failures)]
        if not questions[0].dimensions:
            raise NothingToSegmentError("No column is left to search, without those that are checked, masked or keys.")
        return questions

    def _failure(self, at: int, result: Result, bound: BoundAssertion, partition: Partition) -> Failure:
        adapter = self._services.adapter(bound.assertion.entity)
        if isinstance(by_table := self._hidden[adapter], DataQualityError):
            raise by_table
        masked, keys = by_table[bound.table.name]
        if target := self._targets.get(bound.assertion.id):  # A stage has none of its target's masks and keys.
            table = adapter.catalog([target.table]).table(target.table)
            for own in hidden_columns(adapter, [table]).values() if table else ():
                masked, keys = {**masked, **own.masked}, [*keys, *own.keys]
        shown = {written_name(name, bound.table, bound.dialect): reason for name, reason in masked.items()}
        self.left_out[at] = {**shown, **self.left_out[at]}
        return Failure(bound, result.verdict, result.measured_at or utc_now(), partition, adapter, {*masked, *keys})


def _as_measured(result: Result) -> Result:
    """The failing rows of a publication that was held back are in its stage, and not in its target."""
    return replace(result, assertion=result.on_stage) if result.on_stage else result


def _why_no_rows(result: Result) -> str | None:
    return _WITHOUT_ROWS.get(result.status.value) or _WITHOUT_ROWS.get(result.assertion.type)


def _conclude(questions: Sequence[Question], answers: Mapping[Question, Answer]) -> Findings:
    """Return the first findings that have segments, or else those of the last question."""
    findings = Findings()
    for question in questions:
        if not isinstance(cells := answers[question], Cells):
            raise cells
        if (findings := question.conclude(cells)).segments:
            break
    return findings


def _message(error: Exception) -> str:
    return error.problems[0].message if isinstance(error, InvalidInputError) else str(error)
