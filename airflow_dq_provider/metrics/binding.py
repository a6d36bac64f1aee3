"""Resolves an assertion's names against a platform's catalog and checks their types, before any data is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from airflow_dq_provider.metrics.arguments import check_types, fitting_type, is_about_text, literals
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, MetricAssertion, RowAssertion, SqlAssertion
from airflow_dq_provider.model.errors import InvalidInputError, MissingObjectError, ServiceError, invalid
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import Name, ObjectName, TableRef, quoted
from airflow_dq_provider.model.problems import Location, Problem, suggest
from airflow_dq_provider.model.tables import NO_VALUES, UNSTATED, ColumnType, Family, Table, text_column
from airflow_dq_provider.sql.dialect import Dialect


class Catalog(Protocol):
    """The tables of one connection."""

    @property
    def dialect(self) -> Dialect: ...

    def table(self, ref: TableRef) -> Table | None: ...

    def explain_missing(self, ref: TableRef) -> str: ...


class Column(NamedTuple):
    name: str
    type: ColumnType


class Reference(NamedTuple):
    """The other side of a ``references`` condition. The table and the column are SQL."""

    table: str
    column: str
    type: ColumnType


@dataclass(frozen=True, slots=True)
class BoundAssertion:
    """An assertion whose names all exist. Its texts are SQL of the table's platform."""

    assertion: Assertion
    dialect: Dialect
    table: Table
    columns: tuple[Column, ...] = ()
    filter: str | None = None
    """In brackets."""
    filter_columns: tuple[Column, ...] = ()
    arguments: tuple[str, ...] = ()
    """Those of a row condition."""
    reference: Reference | None = None
    statement: str | None = None
    predicate: str | None = None
    """That of ACCEPTED_VALUES."""


@dataclass
class Bindings:
    """What became of each assertion. Those that could not be bound are listed with their problems."""

    bound: list[BoundAssertion] = field(default_factory=list)
    missing: list[tuple[Assertion, Problem]] = field(default_factory=list)
    mistyped: list[tuple[Assertion, Problem]] = field(default_factory=list)
    unreachable: list[tuple[Assertion, ServiceError]] = field(default_factory=list)


def tables_of(assertions: Iterable[Assertion]) -> list[TableRef]:
    """Every table that binding will ask the catalog for."""
    refs: dict[TableRef, None] = {}
    for assertion in assertions:
        home = assertion.entity.table
        refs[home] = None
        if isinstance(assertion, RowAssertion) and assertion.condition.reference:
            refs[assertion.condition.reference[0]] = None
        refs |= {ref: None for sql in assertion.sql for mention in sql.mentions if (ref := mention.table_from(home))}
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
    """Raises ``MissingObjectError`` for a name that does not exist, and ``InvalidInputError`` for a wrong type."""
    names = Names(catalog, assertion.entity.table, assertion.at("entity"))
    table, dialect = names.table, catalog.dialect
    columns = tuple(names.column(name, assertion.at("field")) for name in assertion.fields)
    if len(set(columns)) < len(columns):
        raise invalid(assertion.at("field"), "the list names one column twice. Leave one out.")
    columns = tuple(Column(one.name, fitting_type(assertion)) if one.type == NO_VALUES else one for one in columns)
    if len(columns) == 1 and table.is_guessed(columns[0].name) and is_about_text(assertion, columns[0].type):
        table, text = _as_text(table, columns[0])
        columns = (text,)
    check_types(assertion, columns, table.type_advice)
    kept, read = names.filter(assertion.filter, assertion.at("filters")) if assertion.filter else (None, ())
    if isinstance(assertion, RowAssertion) and assertion.condition.reference:
        return _with_reference(
            BoundAssertion(assertion, dialect, table, columns, kept, read), catalog, *assertion.condition.reference
        )
    arguments: tuple[str, ...] = ()
    statement = predicate = None
    match assertion:
        case RowAssertion():
            arguments = literals(assertion, *columns[0], dialect)
        case MetricAssertion(exclude_nulls=True):
            present = (f"{dialect.quoted(column.name)} IS NOT NULL" for column in columns)
            kept, read = f"({' AND '.join(filter(None, (kept, *present)))})", tuple(dict.fromkeys((*read, *columns)))
        case SqlAssertion():
            statement = assertion.statement.rewrite(names.table_sql)
        case DmfAssertion(predicate=Fragment() as written):
            predicate = names.filter(written, assertion.at("field"))[0]
    return BoundAssertion(assertion, dialect, table, columns, kept, read, arguments, None, statement, predicate)


def sharing_sources(bound: Collection[BoundAssertion]) -> list[BoundAssertion]:
    """Return the assertions with one source for each file, which has the text that any of them reads."""
    as_text: dict[ObjectName, set[str]] = defaultdict(set)
    for one in bound:
        as_text[one.table.name].update(one.table.as_text)
    return [
        replace(one, table=one.table.with_text(names)) if (names := as_text[one.table.name]) else one for one in bound
    ]


def _as_text(table: Table, column: Column) -> tuple[Table, Column]:
    return table.with_text([column.name]), Column(text_column(column.name), ColumnType("VARCHAR"))


def _with_reference(bound: BoundAssertion, catalog: Catalog, ref: TableRef, name: Name) -> BoundAssertion:
    location, (own,), dialect = bound.assertion.at("condition"), bound.columns, bound.dialect
    names = Names(catalog, ref, location)
    table, other_table, other = bound.table, names.table, names.column(name, location)
    if other.type.family is Family.TEXT and table.is_guessed(own.name):
        table, own = _as_text(table, own)
    elif own.type.family is Family.TEXT and other_table.is_guessed(other.name):
        other_table, other = _as_text(other_table, other)
    if own.type.native == NO_VALUES.native and other.type != NO_VALUES:
        own = Column(own.name, NO_VALUES._replace(name=other.type.name))
    elif other.type == NO_VALUES:
        other = Column(other.name, NO_VALUES._replace(name=own.type.name))
    clash = own.type.family is not other.type.family or own.type.zoned != other.type.zoned
    if clash and Family.UNKNOWN not in (own.type.family, other.type.family):
        raise invalid(
            location,
            f"{own.name} is {own.type.name} and {dialect.shown(names.table.name)}.{other.name} is {other.type.name}, "
            "so they do not compare. Use an assertion of type sql that casts one of them.",
        )
    if own.type.collation and other.type.collation not in ("", own.type.collation):
        raise invalid(
            location,
            f"{own.name} has the collation '{own.type.collation}' and {dialect.shown(names.table.name)}.{other.name} "
            f"has '{other.type.collation}', so they do not compare. Use an assertion of type sql with COLLATE.",
        )
    column = dialect.equatable(dialect.comparable(dialect.quoted(other.name), other.type), other.type)
    reference = Reference(dialect.table(other_table), column, other.type)
    return replace(bound, table=table, columns=(own,), arguments=reference[:2], reference=reference)


class Names:
    """Resolves the names in an assertion on one table: its columns, and the tables in the user's SQL."""

    def __init__(self, catalog: Catalog, ref: TableRef, location: Location | None = None) -> None:
        if (table := catalog.table(ref)) is None:
            raise MissingObjectError([Problem(location, catalog.explain_missing(ref))])
        self.table, self._home = table, ref
        self._catalog, self._dialect, self._fold = catalog, catalog.dialect, catalog.dialect.platform.fold

    def column(self, name: Name, location: Location | None) -> Column:
        table = self.table
        if stored := name.pick(table.columns, self._fold):
            return Column(stored, table.columns[stored])
        if table.partial:
            return Column(name.stored, UNSTATED)
        spellings = [self._as_typed(column) for column in table.columns]
        message = f"{self._dialect.shown(table.name)} has no column '{name}'.{suggest(name.text, spellings)}"
        raise MissingObjectError([Problem(location, message)])

    def _as_typed(self, stored: str) -> str:
        typed = stored.lower() if stored.isupper() else stored
        return typed if self._fold(stored) == stored else quoted(stored)

    def filter(self, fragment: Fragment, location: Location | None) -> tuple[str, tuple[Column, ...]]:
        """The bracketed predicate, and the columns that it reads outside any subquery."""
        table, columns = self.table, dict[Column, None]()

        def resolve(mention: Mention) -> str | None:
            if mention.kind != "column" or mention.nested:
                return self.table_sql(mention)
            *qualifiers, name = mention.parts
            own = not qualifiers or qualifiers[-1].pick([table.name.name], self._fold)
            if self._dialect.has_hidden_columns and not (own and name.pick(table.columns, self._fold)):
                return None  # The platform will say so if it does not know the name either.
            if not own:
                message = (
                    f"'{qualifiers[-1]}.{name}' names another table. Use the columns of {table.name}, or a subquery."
                )
                raise invalid(location, message)
            column = self.column(name, location)
            columns[column] = None
            return self._dialect.quoted(column.name) if qualifiers or column.name != name.folded(self._fold) else None

        return f"({fragment.rewrite(resolve)})", tuple(columns)

    def table_sql(self, mention: Mention) -> str | None:
        """A table in the user's SQL by its whole name, so that no session's current schema has a say."""
        ref = mention.table_from(self._home)
        if ref is None or (len(mention.parts) == 3 and not self._dialect.respells_whole_names):
            return None
        if (known := self._catalog.table(ref)) and known.columns:
            if not known.source:
                return self._dialect.name(*known.name)
            return known.source if mention.aliased else self._dialect.table(known)
        own, left_out = self.table.name, 3 - len(mention.parts)
        if all(part.pick([stored], self._fold) for part, stored in zip(mention.parts, own[left_out:], strict=True)):
            return self._dialect.name(*own)
        return self._dialect.name(*own[:left_out], *(part.folded(self._fold) for part in mention.parts))
