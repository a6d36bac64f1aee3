"""Decides what to look for in the two sides of a failed comparison. Only columns that both have are searched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from airflow_dq_provider.checks.selection import Scan
from airflow_dq_provider.explain.cells import Cells, ColumnSums, Question, read_single_values
from airflow_dq_provider.explain.concentration import Concentration
from airflow_dq_provider.explain.dimensions import Dimension, SegmentValue, Term, dimensions_of, written_name
from airflow_dq_provider.explain.explanation import Findings
from airflow_dq_provider.explain.movement import Movement, Shift, Sides
from airflow_dq_provider.explain.questions import (
    Amount,
    Failure,
    NothingToSegmentError,
    amount_of,
    movement_measures,
    only_where,
)
from airflow_dq_provider.metrics.comparisons import BothSides
from airflow_dq_provider.metrics.measure import table_scope
from airflow_dq_provider.metrics.scope import Operand, Scope
from airflow_dq_provider.model.assertion import ComparisonAssertion
from airflow_dq_provider.model.tables import ColumnType, Family

_BASELINE = "on the other side"
_FLOAT = ColumnType("FLOAT")
_VALUES_ACROSS_CONNECTIONS = 500


def comparison_question(assertion: ComparisonAssertion, ours: Failure, theirs: Failure) -> Question:
    """For two sides on one connection."""
    if assertion.compares == "key":
        return _differing_keys(assertion, ours, theirs)
    scopes = _scope(ours), _scope(theirs)
    if assertion.compares == "distribution" and scopes[0].type.family is not Family.NUMBER:
        return _shift(ours, theirs)
    amounts = [_amount(assertion, side, scope) for side, scope in zip((ours, theirs), scopes, strict=True)]
    if scopes[0].table == scopes[1].table and ours.in_failing_groups() == theirs.in_failing_groups():
        own, other = (" AND ".join(scope.predicates) or "1 = 1" for scope in scopes)
        measures = movement_measures((own, amounts[0].sql), (other, amounts[1].sql), ours.in_failing_groups())
        dimensions = dimensions_of(ours.bound.table, _shared_columns(ours, theirs), ours.bound.dialect, _zone(ours))
        question = _movement(ours, Scan(scopes[0].table), dimensions, measures, amounts[0])
        return replace(question, needed=f"({own} OR {other})")
    sql = ours.bound.dialect
    own_values, other_values = (
        [Operand(sql.as_float(value), _FLOAT) for value in (amount.sql, only_where(side.in_failing_groups(), "1"))]
        for side, amount in zip((ours, theirs), amounts, strict=True)
    )
    scan, (value, in_groups), dimensions = _union(ours, theirs, own_values, other_values, _shared_columns(ours, theirs))
    measures = movement_measures(("DQ_SIDE = 1", value.sql), ("DQ_SIDE = -1", value.sql), f"{in_groups.sql} = 1")
    question = _movement(ours, scan, dimensions, measures, amounts[0])
    return replace(question, is_copy=_is_copy(assertion))


def across_connections(assertion: ComparisonAssertion, ours: Failure, theirs: Failure) -> Findings:
    """Scan each side once, and match their values here. Only columns with few values can be fetched whole."""
    shared = _shared_columns(ours, theirs)
    if not shared:
        raise NothingToSegmentError("The two sides have no column in common that could be searched.")
    questions = []
    for side, columns in ((ours, list(shared)), (theirs, list(shared.values()))):
        scope = _scope(side)
        amount = _amount(assertion, side, scope)
        sides = [("1 = 1", amount.sql), ("1 = 0", amount.sql)][:: 1 if side is ours else -1]
        dimensions = dimensions_of(side.bound.table, columns, side.bound.dialect, _zone(ours))
        measures = movement_measures(sides[0], sides[1], side.in_failing_groups())
        question = _movement(side, Scan(scope.table, scope.predicates), dimensions, measures, amount)
        questions.append(replace(question, is_copy=_is_copy(assertion), values_a_column=_VALUES_ACROSS_CONNECTIONS))
    found = [read_single_values([question])[question] for question in questions]
    return questions[0].conclude(_merged(questions, found))


def _merged(questions: Sequence[Movement], found: Sequence[Cells]) -> Cells:
    merged = Cells(totals=_added(*(cells.totals for cells in found)))
    for dimensions in zip(*(question.dimensions for question in questions), strict=True):
        sides = list(zip(dimensions, found, strict=True))
        if any(one in cells.columns and cells.columns[one].values > _VALUES_ACROSS_CONNECTIONS for one, cells in sides):
            continue
        terms: dict[SegmentValue, Term] = {}
        sums: dict[Term, Sides] = {}
        for dimension, cells in sides:
            for (term,), own in cells.sums.items():
                if term.dimension == dimension:
                    ours = terms.setdefault(term.value, Term(dimensions[0], term.text))
                    sums[ours] = _added(sums.get(ours, ()), own)
        new = sum(one.rows for one in sums.values() if not one.baseline_rows)
        gone = sum(one.baseline_rows for one in sums.values() if not one.rows)
        moved = sum(abs(one.total - one.baseline_total) for one in sums.values())
        if questions[0].is_usable(column := ColumnSums(len(sums), (*merged.totals, new, gone, moved))):
            merged.columns[dimensions[0]] = column
            merged.sums |= {frozenset([term]): own for term, own in sums.items()}
    return merged


def _added(*parts: Sequence[float]) -> Sides:
    return Sides(*(sum(part[at] for part in parts if part) for at in range(len(Sides._fields))))


def _differing_keys(assertion: ComparisonAssertion, ours: Failure, theirs: Failure) -> Question:
    """The rows are ours, and those of theirs whose key we lack. Compared fields are searched too, but not the key."""
    sql, length = ours.bound.dialect, assertion.key_length
    ours, theirs = (
        replace(side, bound=replace(side.bound, assertion=replace(own, fields=own.fields[:length])))
        for side, own in ((ours, assertion.ours), (theirs, assertion.theirs))
    )
    own_values, other_values = (_scope(side).operands for side in (ours, theirs))
    scan, compared, dimensions = _union(ours, theirs, own_values, other_values, _shared_columns(ours, theirs))
    keys = [sql.window_key(sql.equatable(*one), one.type) for one in compared]
    is_ours_alone = f"DQ_SIDE = 1 AND SUM(DQ_SIDE) OVER (PARTITION BY {', '.join(keys)}) <> 0"
    is_theirs_alone = f"MAX(DQ_SIDE) OVER (PARTITION BY {', '.join(keys[:length])}) = -1"
    measures = [only_where(f"{test} OR {is_theirs_alone}", "1") for test in ("DQ_SIDE = 1", is_ours_alone)]
    return Concentration(adapter=ours.adapter, scan=scan, dimensions=dimensions, measures=measures)


def _shift(ours: Failure, theirs: Failure) -> Question:
    sql, name = ours.bound.dialect, str(ours.bound.assertion.fields[0])
    for side in (ours, theirs):
        if side.bound.assertion.fields[0].pick(side.withheld, sql.platform.fold):
            raise NothingToSegmentError(f"The values of {name} may be masked or are a key, so they are not shown.")
    scan, (column,), _ = _union(ours, theirs, _scope(ours).operands, _scope(theirs).operands, {})
    value = only_where(f"{column.sql} IS NOT NULL", "1")
    present = [(f"DQ_SIDE = {side} AND {column.sql} IS NOT NULL", value) for side in (1, -1)]
    return Shift(
        adapter=ours.adapter,
        scan=scan,
        dimensions=[Dimension.of(name, column, sql, _zone(ours))],
        measures=movement_measures(present[0], present[1], None),
        statistic="count",
        subject="the row count",
        baseline=_BASELINE,
    )


def _union(
    ours: Failure, theirs: Failure, own: Sequence[Operand], other: Sequence[Operand], shared: Mapping[str, str]
) -> tuple[Scan, list[Operand], list[Dimension]]:
    """Return a scan of both sides' rows, its columns for the given operands, and its dimensions."""
    sql, table = ours.bound.dialect, ours.bound.table

    def scope(side: Failure, operands: Sequence[Operand], names: Sequence[str]) -> Scope:
        columns = (Operand(sql.quoted(name), side.bound.table.columns[name]) for name in names)
        return replace(_scope(side), operands=(*operands, *columns))

    both = BothSides(scope(ours, own, list(shared)), scope(theirs, other, list(shared.values())))
    dimensions = [
        Dimension.of(written_name(name, table, sql), column, sql, _zone(ours))
        for name, column in zip(shared, both.columns[len(own) :], strict=True)
    ]
    return Scan(both.rows()), both.columns[: len(own)], dimensions


def _shared_columns(ours: Failure, theirs: Failure) -> dict[str, str]:
    """Return their name for each of our columns that they have too, with a type of the same kind."""
    own, other = ours.bound.table.columns, theirs.bound.table.columns
    by_name = {(name.lower(), other[name].family, other[name].zoned): name for name in theirs.columns()}
    pairs = ((name, by_name.get((name.lower(), own[name].family, own[name].zoned))) for name in ours.columns())
    return {name: counterpart for name, counterpart in pairs if counterpart}


def _amount(assertion: ComparisonAssertion, side: Failure, scope: Scope) -> Amount:
    if assertion.compares == "distribution":
        sql, note = scope.dialect, "A distribution cannot be split up, so these are the segments whose mean moved."
        return Amount("mean", f"the mean of {assertion.fields[0]}", sql.without_nan(sql.as_float(scope.x)), note)
    return amount_of(side, scope)


def _movement(
    side: Failure, scan: Scan, dimensions: Sequence[Dimension], measures: Sequence[str], amount: Amount
) -> Movement:
    return Movement(
        adapter=side.adapter,
        scan=scan,
        dimensions=dimensions,
        measures=measures,
        statistic=amount.statistic,
        subject=amount.subject,
        baseline=_BASELINE,
        note=amount.note,
    )


def _is_copy(assertion: ComparisonAssertion) -> bool:
    return assertion.compares == "metric" and assertion.ours.window == assertion.theirs.window


def _scope(side: Failure) -> Scope:
    return table_scope(side.bound, side.now, side.partition.predicate(side.bound))


def _zone(side: Failure) -> str:
    return side.bound.assertion.timezone
