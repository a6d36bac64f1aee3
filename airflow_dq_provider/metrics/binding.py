"""Resolves an assertion's names against a platform's catalog and checks their types, before any data is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from airflow_dq_provider.metrics.arguments import (
    check_types,
    fitting_type,
    is_about_text,
    is_of_type,
    literals,
    read_checked,
    reading_for,
)
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.metrics.comparisons import check_comparable
from airflow_dq_provider.metrics.names import Catalog as Catalog
from airflow_dq_provider.metrics.names import Column as Column
from airflow_dq_provider.metrics.names import Names as Names
from airflow_dq_provider.metrics.reading import MICROS_IN_UNIT, ReadValue, is_not_an_epoch
from airflow_dq_provider.metrics.scope import Operand
from airflow_dq_provider.metrics.time_filters import EpochColumn, TimeColumn
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    Assertion,
    ComparisonAssertion,
    DmfAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    MetricAssertion,
    RowAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.bounds import Referenced
from airflow_dq_provider.model.errors import InvalidInputError, MissingObjectError, ServiceError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.patterns import is_pattern, no_match_message
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.model.slices import Grouping, Per, Reading, TimeWindow
from airflow_dq_provider.model.tables import NAIVE, NO_VALUES, ZONED, ColumnType, Family, Table, text_column
from airflow_dq_provider.sql.dialect import Dialect


class Reference(NamedTuple):
    """The other side of a ``references`` condition, as SQL."""

    table: str
    columns: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class BoundAssertion:
    """An assertion whose table and columns have been found. Its SQL is written for the table's platform."""

    assertion: Assertion
    dialect: Dialect
    table: Table
    columns: tuple[Column, ...] = ()
    """The checked columns, as they are stored."""
    filter: str | None = None
    """In brackets."""
    filter_columns: tuple[Column, ...] = ()
    """Those that the filter and a row expression read by name."""
    arguments: tuple[str, ...] = ()
    """Those of a row condition."""
    reference: Reference | None = None
    statement: str | None = None
    predicate: str | None = None
    """That of ACCEPTED_VALUES, or the expression of a row or aggregate assertion. In brackets."""
    sides: tuple[BoundAssertion, ...] = ()
    """Those of a comparison: ours and, if it is on the same connection, theirs. All else here is as in ours."""
    reading: Reading | None = None
    """How the values are taken from ``columns``, with any ``read_as`` that the condition implies."""
    time_column: TimeColumn | None = None
    group_columns: tuple[Column, ...] = ()
    around_rows: tuple[str, ...] = ()
    """If the statement reads ``dq_table``, its text before, between and after the places where it does."""

    computed: Operand | None = None
    """The time that a freshness assertion's own SQL gives, in place of a column."""

    @property
    def values(self) -> list[ReadValue]:
        """What the assertion reads from each checked column of the real table."""
        return self.values_in([self.dialect.quoted(column.name) for column in self.columns])

    def values_in(self, columns: Iterable[str]) -> list[ReadValue]:
        """Like ``values``, but reading from the given SQL for each column, such as a DMF's arguments."""
        if self.computed:
            return [ReadValue(*self.computed)]
        return [
            read_checked(self.assertion, self.dialect, sql, column, self.reading)
            for sql, column in zip(columns, self.columns, strict=True)
        ]

    @property
    def ignores_partition(self) -> bool:
        """Whether it is a query that does not read ``dq_table``, so that a partition cannot apply to it."""
        return bool(self.statement) and not self.around_rows


@dataclass
class Bindings:
    """The assertions that were bound to their tables, and those that could not be, each with its problem."""

    bound: list[BoundAssertion] = field(default_factory=list)
    missing: list[tuple[Assertion, Problem]] = field(default_factory=list)
    mistyped: list[tuple[Assertion, Problem]] = field(default_factory=list)
    unreachable: list[tuple[Assertion, ServiceError]] = field(default_factory=list)


def tables_of(assertions: Iterable[Assertion]) -> list[TableRef]:
    """Every table that binding will ask the catalog for."""
    refs: dict[TableRef, None] = {}
    for assertion in assertions:
        if isinstance(assertion, ComparisonAssertion):
            refs |= dict.fromkeys(tables_of(_sides_here(assertion)))
            continue
        home = assertion.entity.table
        refs[home] = None
        if isinstance(assertion, RowAssertion) and assertion.condition.reference:
            refs[assertion.condition.reference[0]] = None
        refs |= {ref: None for sql in assertion.sql for mention in sql.mentions if (ref := mention.table_from(home))}
        refs |= {one.full_name(home): None for sql in assertion.sql for one in sql.mentions if one.is_dq_table}
    return list(refs)


def bind_all(assertions: Iterable[Assertion], catalog: Catalog) -> Bindings:
    bindings = Bindings()
    for assertion in assertions:
        try:
            bindings.bound.append(bind(assertion, catalog))
        except InvalidInputError as error:
            failed = bindings.missing if isinstance(error, MissingObjectError) else bindings.mistyped
            failed.append((assertion, error.problems[0]))
    return bindings


def bind(assertion: Assertion, catalog: Catalog) -> BoundAssertion:
    """Find the assertion's table and columns in the catalog, and check their types.

    Raise ``MissingObjectError`` for a name that does not exist, and ``InvalidInputError`` for a wrong type.
    """
    if isinstance(assertion, ComparisonAssertion):
        return _with_sides(assertion, catalog)
    # Had any table matched a pattern, it would stand here instead. In a URN, a * is part of the table's name.
    if is_pattern(pattern := assertion.entity.table) and catalog.table(pattern) is None:
        raise MissingObjectError([Problem(assertion.at("entity"), no_match_message(pattern, assertion.fields))])
    names = Names(catalog, assertion.entity.table, assertion.at("entity"))
    bound = _with_columns(BoundAssertion(assertion, catalog.dialect, names.table), names)
    if assertion.filter:
        kept, read = names.filter(assertion.filter, assertion.at("filters"))
        bound = replace(bound, filter=kept, filter_columns=read)
    if time_slice := assertion.window or assertion.per:
        bound = replace(bound, time_column=_time_column(bound, names, time_slice))
    if assertion.groups:
        bound = _with_groups(bound, names, assertion.groups)
    if isinstance(assertion, RowAssertion) and assertion.condition.reference:
        return _with_reference(bound, catalog, assertion.condition.reference)
    return _with_own_sql(bound, names)


def _with_columns(bound: BoundAssertion, names: Names) -> BoundAssertion:
    assertion, table = bound.assertion, bound.table
    columns = tuple(names.column(name, assertion.at("field")) for name in assertion.fields)
    if not columns:
        return bound
    if len(set(columns)) < len(columns):
        raise invalid(assertion.at("field"), "the list names one column twice. Leave one out.")
    columns = tuple(Column(one.name, fitting_type(assertion)) if one.type == NO_VALUES else one for one in columns)
    if len(columns) == 1 and table.is_guessed(columns[0].name) and is_about_text(assertion, columns[0].type):
        table, text = _as_text(table, columns[0])
        columns = (text,)
    bound = replace(bound, table=table, columns=columns, reading=reading_for(assertion, bound.dialect, columns[0]))
    check_types(assertion, _as_read(bound), table.type_advice)
    return bound


def _as_read(bound: BoundAssertion) -> list[Column]:
    """Return the checked columns with their types after ``path`` and ``read_as``, named as a message shows them."""
    if not bound.reading:
        return list(bound.columns)
    inside = f" at {bound.reading.path_text}" if bound.reading.path else ""
    return [Column(one.name + inside, value.type) for one, value in zip(bound.columns, bound.values, strict=True)]


def _with_own_sql(bound: BoundAssertion, names: Names) -> BoundAssertion:
    match assertion := bound.assertion:
        case RowAssertion():
            return replace(bound, arguments=literals(assertion, *_as_read(bound)[0], bound.dialect))
        case ExpressionAssertion():
            test, read = names.filter(assertion.expression, assertion.at("expression"))
            _require_condition(assertion, read)
            return replace(bound, predicate=test, filter_columns=tuple(dict.fromkeys((*bound.filter_columns, *read))))
        case AggregateAssertion():
            value, read = names.filter(assertion.expression, assertion.at("expression"))
            if assertion.expression.shape == "condition":
                value = f"(CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END)"
            return replace(bound, predicate=value, filter_columns=tuple(dict.fromkeys((*bound.filter_columns, *read))))
        case MetricAssertion(exclude_nulls=True) if METRICS[assertion.metric].unit == "count":
            kept = " AND ".join(filter(None, (bound.filter, *(value.present for value in bound.values))))
            read = tuple(dict.fromkeys((*bound.filter_columns, *bound.columns)))
            return replace(bound, filter=f"({kept})", filter_columns=read)
        case SqlAssertion():
            is_narrowed = bool(assertion.filter or bound.time_column)
            pieces = names.query(assertion.statement, is_narrowed=is_narrowed)
            statement = f"(SELECT * FROM {bound.dialect.table(bound.table)})".join(pieces)
            return replace(bound, statement=statement, around_rows=pieces if len(pieces) > 1 else ())
        case FreshnessAssertion():
            return _with_own_time(bound, names, assertion)
        case DmfAssertion(predicate=Fragment() as written):
            return replace(bound, predicate=names.filter(written, assertion.at("field"))[0])
    return bound


def _with_own_time(bound: BoundAssertion, names: Names, assertion: FreshnessAssertion) -> BoundAssertion:
    sql = bound.dialect
    if assertion.expression:
        time, read = names.filter(assertion.expression, assertion.at("expression"))
        columns = tuple(dict.fromkeys((*bound.filter_columns, *read)))
        return replace(bound, computed=Operand(sql.as_instant(time), ZONED), filter_columns=columns)
    if not assertion.query:
        return bound
    query = f"(SELECT * FROM {sql.table(bound.table)})".join(names.query(assertion.query, is_narrowed=False))
    one_row = replace(bound.table, source=f"(SELECT (\n{query}\n) AS DQ_TIME)", guessed=None)
    return replace(bound, table=one_row, statement=query, computed=Operand(sql.as_instant("DQ_TIME"), ZONED))


def _require_condition(assertion: ExpressionAssertion, read: tuple[Column, ...]) -> None:
    """Raise if the expression is not a boolean. Some platforms take any number but 0 as true, and would pass it."""
    shape = assertion.expression.shape
    is_other = shape == "column" and read and read[0].type.family not in (Family.BOOLEAN, Family.UNKNOWN)
    if is_other or shape == "arithmetic":
        message = "expression must be a condition that is true or false for each row, such as amount > 0."
        raise invalid(assertion.at("expression"), message)


def _time_column(bound: BoundAssertion, names: Names, time_slice: TimeWindow | Per) -> TimeColumn:
    assertion, key = bound.assertion, "window" if isinstance(time_slice, TimeWindow) else "per"
    location, read_as = assertion.at(f"{key}.field", key), time_slice.read_as
    column = names.column(time_slice.field, location)
    stored = bound.dialect.quoted(column.name)
    if column.type == NO_VALUES and not read_as:
        return TimeColumn(bound.dialect.comparable(stored, NO_VALUES._replace(name=NAIVE.name)), NAIVE)
    reading = Reading(read_as=read_as) if read_as else None
    value = read_checked(assertion, bound.dialect, stored, column, reading, location)
    if not value.type.time_kind:
        raise invalid(
            location,
            f"{key} needs a date or timestamp column, and {column.name} is {column.type.native or column.type.name}. "
            f"If it holds times as text or as numbers, add read_as to {key}: timestamp, date or epoch_seconds.",
        )
    if read_as in MICROS_IN_UNIT and column.type.family is Family.NUMBER:
        epoch = EpochColumn(stored, column.type, MICROS_IN_UNIT[read_as])
        return TimeColumn(value.sql, value.type, is_not_an_epoch(bound.dialect, *epoch), epoch)
    return TimeColumn(value.sql, value.type, value.unreadable)


def _with_groups(bound: BoundAssertion, names: Names, groups: Grouping) -> BoundAssertion:
    table, location, columns = bound.table, bound.assertion.at("group_by"), []
    for at, name in enumerate(groups.fields):
        column = names.column(name, location)
        expected = [value for key in groups.expected if (value := key[at]) is not None]
        if column.type == NO_VALUES:
            column = Column(column.name, NO_VALUES._replace(name="VARCHAR"))
        elif table.is_guessed(column.name) and not all(is_of_type(value, column.type) for value in expected):
            table, column = _as_text(table, column)
        elif column.type.family in (Family.ARRAY, Family.STRUCT):
            message = f"{column.name} is {column.type.native or column.type.name}, which group_by cannot use."
            raise invalid(location, f"{message} Group by another column, or check a view of its parts.")
        columns.append(column)
    if len(set(columns)) < len(columns):
        raise invalid(location, "the list names one column twice. Leave one out.")
    return replace(bound, table=table, group_columns=tuple(columns))


def sharing_sources(bound: Collection[BoundAssertion]) -> list[BoundAssertion]:
    """Return the assertions, with those on one file given the same source so that they can share a scan.

    That source has the original text of every column that any of them reads as text.
    """
    as_text: dict[ObjectName, set[str]] = defaultdict(set)
    for one in bound:
        as_text[one.table.name].update(one.table.as_text)
    # A user's query must see no column of ours in dq_table.
    return [
        replace(one, table=one.table.with_text(names))
        if (names := as_text[one.table.name]) and not one.around_rows
        else one
        for one in bound
    ]


def _as_text(table: Table, column: Column) -> tuple[Table, Column]:
    return table.with_text([*table.as_text, column.name]), Column(text_column(column.name), ColumnType("VARCHAR"))


def _sides_here(assertion: ComparisonAssertion) -> tuple[MetricAssertion, ...]:
    return (assertion.ours, assertion.theirs) if assertion.on_one_connection else (assertion.ours,)


def _with_sides(assertion: ComparisonAssertion, catalog: Catalog) -> BoundAssertion:
    sides = tuple(bind(side, catalog) for side in _sides_here(assertion))
    if assertion.compares != "metric":
        ours, theirs = sides
        sides = _as_text_beside(ours, theirs), _as_text_beside(theirs, ours)
        check_comparable(assertion, *([column.type for column in _as_read(side)] for side in sides))
    return replace(sides[0], assertion=assertion, sides=sides)


def _as_text_beside(side: BoundAssertion, other: BoundAssertion) -> BoundAssertion:
    """Read a file's column as its original text, if its type was only guessed and the other side's column is text."""
    table, columns = side.table, list(side.columns)
    for at, (_, type_) in enumerate(() if side.reading else _as_read(other)):
        if type_.family is Family.TEXT and type_.native != NO_VALUES.native and table.is_guessed(columns[at].name):
            table, columns[at] = _as_text(table, columns[at])
    return replace(side, table=table, columns=tuple(columns))


def _with_reference(bound: BoundAssertion, catalog: Catalog, referenced: Referenced) -> BoundAssertion:
    location, dialect = bound.assertion.at("condition"), bound.dialect
    names = Names(catalog, referenced.table, location)
    table, other_table, columns, others = bound.table, names.table, list(bound.columns), []
    for at, (own, name) in enumerate(zip(_as_read(bound), referenced.fields, strict=True)):
        other = names.column(name, location)
        if other.type.family is Family.TEXT and table.is_guessed(own.name) and not bound.reading:
            table, own = _as_text(table, own)
        elif own.type.family is Family.TEXT and other_table.is_guessed(other.name):
            other_table, other = _as_text(other_table, other)
        if own.type.native == NO_VALUES.native and other.type != NO_VALUES:
            own = Column(own.name, NO_VALUES._replace(name=other.type.name))
        elif other.type == NO_VALUES:
            other = Column(other.name, NO_VALUES._replace(name=own.type.name))
        _check_referable(own, other._replace(name=f"{dialect.shown(names.table.name)}.{other.name}"), location)
        columns[at] = columns[at] if bound.reading else own
        value = dialect.comparable(dialect.quoted(other.name), other.type)
        others.append(Operand(dialect.equatable(value, other.type), other.type))
    reference = Reference(dialect.table(other_table), tuple(others))
    arguments = (reference.table, *(one.sql for one in others))
    return replace(bound, table=table, columns=tuple(columns), arguments=arguments, reference=reference)


def _check_referable(own: Column, other: Column, location: Location) -> None:
    clash = own.type.family is not other.type.family or own.type.zoned != other.type.zoned
    if clash and Family.UNKNOWN not in (own.type.family, other.type.family):
        raise invalid(
            location,
            f"{own.name} is {own.type.name} and {other.name} is {other.type.name}, so they cannot be compared. "
            "Add read_as, or use an assertion of type sql that casts one of them.",
        )
    if own.type.collation and other.type.collation not in ("", own.type.collation):
        raise invalid(
            location,
            f"{own.name} has the collation '{own.type.collation}' and {other.name} has '{other.type.collation}', "
            "so they cannot be compared. Use an assertion of type sql with COLLATE.",
        )
