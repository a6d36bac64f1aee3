"""Runs the two scans that answer some questions. Those on the same rows share both."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.selection import Scan
from airflow_dq_provider.explain.cells import Cells, Question, read_pairs, read_single_values
from airflow_dq_provider.explain.dimensions import Dimension, Term
from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import CancelledError, ServiceError

Answer = Cells | ServiceError
_QUESTIONS_A_STATEMENT = 12
_MOST_ANCHORS, _ANCHORS_A_COLUMN = 32, 5
_ROWS_IN_ANCHORS = 2
"""Times the rows of the table. It bounds the work of the second scan."""


def answer(questions: Iterable[Question]) -> dict[Question, Answer]:
    """A question whose statement fails gets that error, and the others are answered all the same."""
    by_scan: dict[Adapter, dict[Scan, list[Question]]] = defaultdict(lambda: defaultdict(list))
    for question in questions:
        by_scan[question.adapter][question.scan].append(question)
    answers: dict[Question, Answer] = {}
    for adapter, scans in by_scan.items():
        groups = (batch for own in scans.values() for batch in batches(own, _QUESTIONS_A_STATEMENT))
        answers.update(pair for pairs in adapter.map(_answer_together, groups) for pair in pairs)
    return answers


def _answer_together(questions: Sequence[Question]) -> list[tuple[Question, Answer]]:
    try:
        return isolate_failures(_scan_twice, questions, lambda question, error: [(question, error)])
    except CancelledError:
        raise
    except ServiceError as error:
        return [(question, error) for question in questions]


def _scan_twice(questions: Sequence[Question]) -> list[tuple[Question, Answer]]:
    found = read_single_values(questions)
    for question, cells in found.items():
        cells.columns = {one: column for one, column in cells.columns.items() if question.is_usable(column)}
        cells.anchors = _anchors(question, cells) if len(cells.columns) > 1 else ()
    if promising := {question: cells for question, cells in found.items() if cells.anchors}:
        read_pairs(promising)
    return list(found.items())


def _anchors(question: Question, cells: Cells) -> list[Term]:
    """Return the values within which to look for pairs. If a pair stands out, so does at least one of its values."""
    promise = {terms[0]: question.promise(sums, cells.totals) for terms, sums in cells.candidates()}
    # Among many values, some stand out by chance.
    ranked = sorted((term for term in promise if promise[term] > 0), key=lambda t: -promise[t] / (1 + cells.cost([t])))
    anchors: list[Term] = []
    by_column: Counter[Dimension] = Counter()
    room = _ROWS_IN_ANCHORS * cells.totals[0]
    for term in ranked:
        rows = cells.sums[frozenset([term])][0]
        if rows <= room and by_column[term.dimension] < _ANCHORS_A_COLUMN:
            anchors.append(term)
            by_column[term.dimension] += 1
            room -= rows
    return anchors[:_MOST_ANCHORS]
