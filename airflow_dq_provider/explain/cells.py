"""The one statement of ``explain``, which sums some numbers for each value of each column in one scan.

Each row is joined to a list of the columns' numbers, and grouped by that number and the column's value. GROUPING SETS
would do the same, but platforms limit how many sets there may be, and give each column a result column of its own.
The sums are ranked in the database, so the result is small however many values there are.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.checks.selection import Scan, needed_rows
from airflow_dq_provider.explain.dimensions import Dimension, Term
from airflow_dq_provider.explain.explanation import Findings
from airflow_dq_provider.metrics.scope import Operand, group_by_sql
from airflow_dq_provider.model.tables import ColumnType, Family

Sums = tuple[float, ...]
"""The sums of a question's ``measures``. The first is a number of rows."""
_TEXT = ColumnType("VARCHAR")
_PAIRS_AN_ANCHOR = 20
_BRANCHES_A_CASE = 8
_MOST_CODES = 60
"""A column of numbers with more values than this is more likely an amount than a code, such as an hour."""
_COST_OF_AN_AMOUNT, _COST_OF_A_PAIR = 6.0, 3.0


class ColumnSums(NamedTuple):
    values: int
    """How many different values the column has."""
    totals: Sums
    """The sums of the question's measures, and then of its ``column_measures``."""


@dataclass
class Cells:
    """What the scans have found for one question."""

    columns: dict[Dimension, ColumnSums] = field(default_factory=dict)
    sums: dict[frozenset[Term], Sums] = field(default_factory=dict)
    """For the most promising segments, of one term or two."""
    anchors: Sequence[Term] = ()
    """The terms within which the second scan looks. It fetches every relevant pair of two of them."""
    totals: Sums = ()

    def cost(self, terms: Iterable[Term]) -> float:
        """Return how hard a segment is to describe, as the logarithm of how many others are as simple.

        An amount costs more, so that a route is named by its two airports and not by its distance.
        """
        columns = [(term.dimension.type.family, self.columns[term.dimension].values) for term in terms]
        amounts = sum(family is Family.NUMBER and values > _MOST_CODES for family, values in columns)
        choices = sum(math.log(values) for _, values in columns)
        return choices + amounts * _COST_OF_AN_AMOUNT + (len(columns) - 1) * _COST_OF_A_PAIR

    def in_order(self, terms: Iterable[Term]) -> tuple[Term, ...]:
        """Return terms in the order of the table's columns."""
        order = list(self.columns)
        return tuple(sorted(terms, key=lambda term: order.index(term.dimension)))

    def candidates(self) -> list[tuple[tuple[Term, ...], Sums]]:
        """Return the segments in a fixed order, so that a tie has the same winner in every run."""
        order = {dimension: at for at, dimension in enumerate(self.columns)}
        usable = (terms for terms in self.sums if all(t.dimension in order and not t.is_cut_off for t in terms))
        ordered = sorted(usable, key=lambda terms: sorted((order[t.dimension], t.text or "") for t in terms))
        return [(self.in_order(terms), self.sums[terms]) for terms in ordered]


@dataclass(eq=False, kw_only=True)
class Question(ABC):
    """Some numbers for each row of a scan, and how to choose segments by their sums."""

    adapter: Adapter
    scan: Scan
    dimensions: Sequence[Dimension]
    measures: Sequence[str]
    """SQL for each number. The first is above 0 on the rows that the question is about."""
    needed: str | None = None
    """A bracketed test that keeps all those rows, by which the platform can skip the others."""
    joins: Sequence[str] = ()
    values_a_column: int = 6

    def column_measures(self, sums: Sequence[str]) -> list[str]:
        """Return SQL for further numbers to sum over a column's values, given SQL for one value's sums."""
        return []

    @abstractmethod
    def score_sql(self, sums: Sequence[str], totals: Sequence[str]) -> str:
        """Return SQL that ranks a segment, highest first, given SQL for its sums and for those of all rows."""

    @abstractmethod
    def relevant_sql(self, sums: Sequence[str]) -> str:
        """Return the test for a pair of values that is worth fetching."""

    def worth_ranking_sql(self, sums: Sequence[str]) -> str:
        """Return the test for a single value that may be fetched. Sorting the values of a key is the costliest step."""
        return f"{sums[0]} > 0"

    def is_usable(self, column: ColumnSums) -> bool:
        """Whether a column can tell rows apart, and is not a key or nearly one."""
        return 1 < column.values <= max(column.totals[0] / 2, 2)

    @abstractmethod
    def promise(self, sums: Sums, totals: Sums) -> float:
        """Return how much a value stands out. The second scan looks within those that are furthest above 0."""

    @abstractmethod
    def conclude(self, cells: Cells) -> Findings: ...


def read_single_values(questions: Sequence[Question]) -> dict[Question, Cells]:
    """Scan once for questions that have the same ``scan``, and return each one's best values of each column."""
    statement = _Statement({one: one.dimensions for one in questions})
    found = {one: Cells() for one in questions}
    for row in questions[0].adapter.query(statement.single_values()):
        question, term, sums = statement.read(row)
        at, cells = int(row["DQ_QUESTION"]), found[question]
        count = len(sums) + len(question.column_measures(statement.sums[question]))
        values, *totals = (float(row[f"DQ_T{at}_{place}"]) for place in range(count + 1))
        cells.columns[term.dimension], cells.totals = ColumnSums(int(values), tuple(totals)), tuple(totals[: len(sums)])
        cells.sums[frozenset([term])] = sums
    for question, cells in found.items():
        cells.columns = {one: cells.columns[one] for one in question.dimensions if one in cells.columns}
    return found


def read_pairs(found: Mapping[Question, Cells]) -> None:
    """Scan once more, and add to each question's cells the best values of other columns within each of its anchors."""
    statement = _Statement({question: list(cells.columns) for question, cells in found.items()})
    anchors = list(dict.fromkeys(anchor for cells in found.values() for anchor in cells.anchors))
    for row in next(iter(found)).adapter.query(statement.pairs(found, anchors)):
        question, term, sums = statement.read(row)
        found[question].sums[frozenset([anchors[int(row["DQ_ANCHOR"])], term])] = sums


class _Statement:
    def __init__(self, dimensions: Mapping[Question, Sequence[Dimension]]) -> None:
        self._own, self._questions = dimensions, list(dimensions)
        self._sql = self._questions[0].adapter.dialect
        self._dimensions = list(dict.fromkeys(one for own in dimensions.values() for one in own))
        self._number = {dimension: at for at, dimension in enumerate(self._dimensions)}
        measures = dict.fromkeys(measure for question in dimensions for measure in question.measures)
        self._measures = {measure: f"DQ_M{at}" for at, measure in enumerate(measures)}
        self.sums = {question: [self._measures[one] for one in question.measures] for question in dimensions}

    def read(self, row: Mapping[str, str]) -> tuple[Question, Term, Sums]:
        question = self._questions[int(row["DQ_QUESTION"])]
        term = Term(self._dimensions[int(row["DQ_COLUMN"])], row["DQ_VALUE"])
        return question, term, tuple(float(row[name]) for name in self.sums[question])

    def single_values(self) -> str:
        windows, scores, tests = [], [], []
        for at, (question, sums) in enumerate(self.sums.items()):
            summed = [f"CASE WHEN {sums[0]} > 0 THEN 1 ELSE 0 END", *sums, *question.column_measures(sums)]
            names = [f"DQ_T{at}_{place}" for place in range(len(summed))]
            windows += [f"SUM({a}) OVER (PARTITION BY DQ_COLUMN) AS {b}" for a, b in zip(summed, names, strict=True)]
            scores.append(question.score_sql(sums, names[1 : len(sums) + 1]))
            tests.append(f"{question.worth_ranking_sql(sums)} AND {self._has_column(question)}")
        cells = self._sql.subquery(f"SELECT *, {', '.join(windows)}\nFROM {self._cells([])}")
        most = _choice("DQ_QUESTION", [str(question.values_a_column) for question in self._questions])
        return f"SELECT * FROM {self._ranked(cells, 'DQ_COLUMN', scores, tests)} WHERE DQ_PLACE <= {most}"

    def pairs(self, found: Mapping[Question, Cells], anchors: Sequence[Term]) -> str:
        sql, scores, tests = self._sql, [], []
        for question, sums in self.sums.items():
            cells = found[question]
            scores.append(question.score_sql(sums, [sql.as_float(sql.text(repr(total))) for total in cells.totals]))
            own = ", ".join(str(anchors.index(anchor)) for anchor in cells.anchors)
            tests.append(f"{question.relevant_sql(sums)} AND DQ_ANCHOR IN ({own}) AND {self._has_column(question)}")
        is_anchor = (f"DQ_COLUMN = {self._number[one.dimension]} AND {self._is('DQ_VALUE', one)}" for one in anchors)
        ranked = self._ranked(self._cells(anchors), "DQ_ANCHOR", scores, tests)
        return f"SELECT * FROM {ranked} WHERE DQ_PLACE <= {_PAIRS_AN_ANCHOR} OR {' OR '.join(is_anchor)}"

    def _rows(self) -> str:
        """Return a source with each dimension and each measure of the rows that any question needs."""
        selected = [f"{dimension.sql} AS DQ_V{at}" for dimension, at in self._number.items()]
        selected += [f"{measure} AS {name}" for measure, name in self._measures.items()]
        joins = dict.fromkeys(join for question in self._questions for join in question.joins)
        rows = self._questions[0].scan.sql(joins, needed_rows(question.needed for question in self._questions))
        return self._sql.computed_once("SELECT " + ",\n  ".join(selected) + f"\nFROM {rows}")

    def _cells(self, anchors: Sequence[Term]) -> str:
        """Return a source with the sums for each value of each column, within each anchor if there are any."""
        sql, rows, where = self._sql, self._rows(), ""
        keys = ["DQ_ANCHOR", "DQ_COLUMN"] if anchors else ["DQ_COLUMN"]
        if anchors:
            tests = [self._is(f"DQ_V{self._number[anchor.dimension]}", anchor) for anchor in anchors]
            within = f"{rows} CROSS JOIN {_numbers('DQ_ANCHOR', len(anchors))}\nWHERE {_choice('DQ_ANCHOR', tests)}"
            rows = sql.computed_once(f"SELECT * FROM {within}")
            where = f" WHERE DQ_COLUMN <> {_choice('DQ_ANCHOR', [str(self._number[a.dimension]) for a in anchors])}"
        value = _choice("DQ_COLUMN", [f"DQ_V{at}" for at in self._number.values()])
        measures = self._measures.values()
        values = sql.subquery(
            f"SELECT {', '.join([*keys, *measures])}, {value} AS DQ_VALUE\n"
            f"FROM {rows} CROSS JOIN {_numbers('DQ_COLUMN', len(self._dimensions))}{where}"
        )
        sums = (f"{sql.as_float(f'SUM({name})')} AS {name}" for name in measures)
        group_by = ", ".join([*keys, group_by_sql(sql, [Operand("DQ_VALUE", _TEXT)])])
        return sql.subquery(f"SELECT {', '.join([*keys, 'DQ_VALUE', *sums])}\nFROM {values}\nGROUP BY {group_by}")

    def _ranked(self, cells: str, within: str, scores: Sequence[str], tests: Sequence[str]) -> str:
        """Return a source with a row for each question and each cell that passes its test, ranked in DQ_PLACE."""
        scored = self._sql.subquery(
            f"SELECT *, {_choice('DQ_QUESTION', scores)} AS DQ_SCORE\n"
            f"FROM {cells} CROSS JOIN {_numbers('DQ_QUESTION', len(self._questions))}\n"
            f"WHERE {_choice('DQ_QUESTION', tests)}"
        )
        place = f"ROW_NUMBER() OVER (PARTITION BY DQ_QUESTION, {within} ORDER BY DQ_SCORE DESC, DQ_COLUMN, DQ_VALUE)"
        return self._sql.subquery(f"SELECT *, {place} AS DQ_PLACE FROM {scored}")

    def _has_column(self, question: Question) -> str:
        return f"DQ_COLUMN IN ({', '.join(str(self._number[one]) for one in self._own[question])})"

    def _is(self, value: str, term: Term) -> str:
        sql = self._sql
        if term.text is None:
            return f"{value} IS NULL"
        return f"{sql.equatable(value, _TEXT)} = {sql.equatable(sql.text(term.text), _TEXT)}"


def _numbers(name: str, count: int) -> str:
    """Return a source with the numbers from 0 in one column."""
    return f"({' UNION ALL '.join(f'SELECT {at} AS {name}' for at in range(count))}) AS {name}S"


def _choice(number: str, options: Sequence[str], first: int = 0) -> str:
    """Return SQL for the option that has a number. A long list is halved, so that each row takes few comparisons."""
    if len(set(options)) == 1:
        return f"({options[0]})"
    if len(options) <= _BRANCHES_A_CASE:
        return f"CASE {number} {' '.join(f'WHEN {at} THEN {one}' for at, one in enumerate(options, first))} END"
    half = len(options) // 2
    low, high = _choice(number, options[:half], first), _choice(number, options[half:], first + half)
    return f"CASE WHEN {number} < {first + half} THEN {low} ELSE {high} END"
