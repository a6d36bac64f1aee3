"""Meets an assertion with its tables: resolves each name and checks each type, before any data is read."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from airflow_dq_provider.metrics.arguments import check_types, literals
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import InvalidInputError, MissingObjectError, invalid
from airflow_dq_provider.model.fragment import Fragment, Mention
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.problems import Location, Problem, suggest
from airflow_dq_provider.model.tables import UNSTATED, ColumnType, Family, Table
from airflow_dq_provider.sql import quoting


class Catalog(Protocol):
    def table(self, ref: TableRef) -> Table | None: ...

    def explain_missing(self, ref: TableRef) -> str: ...


class Column(NamedTuple):
    name: str
    type: ColumnType


@dataclass(frozen=True, slots=True)
class BoundAssertion:
    """An assertion whose names all exist. ``filter`` is bracketed, and ``arguments`` are the condition's, as SQL."""

    assertion: Assertion
    table: Table
    columns: tuple[Column, ...] = ()
    filter: str | None = None
    filter_columns: tuple[Column, ...] = ()
    arguments: tuple[str, ...] = ()
    statement: str | None = None
    predicate: str | None = None
    """That of ACCEPTED_VALUES."""


@dataclass
class Bindings:
    """What became of each assertion. Those that failed are listed with their problems."""

    bound: list[BoundAssertion] = field(default_factory=list)
    missing: list[tuple[Assertion, Problem]] = field(default_factory=list)
    mistyped: list[tuple[Assertion, Problem]] = field(default_factory=list)


def tables_of(assertions: Iterable[Assertion]) -> list[TableRef]:
    """Every table that binding will ask the catalog for."""
    refs: dict[TableRef, None] = {}
    for assertion in assertions:
        refs[assertion.entity.table] = None
        if assertion.condition and assertion.condition.reference:
            refs[assertion.condition.reference[0]] = None
        refs |= dict.fromkeys(tables_in_sql(assertion))
    return list(refs)


def tables_in_sql(assertion: Assertion) -> list[TableRef]:
    mentions = (mention for sql in (assertion.statement, assertion.filter) if sql for mention in sql.mentions)
    return [ref for mention in mentions if (ref := mention.table_from(assertion.entity.table))]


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
    table = _table(catalog, assertion.entity.table, assertion.at("entity"))
    columns = tuple(_column(table, name, assertion.at("field")) for name in assertion.fields)
    if len(set(columns)) < len(columns):
        raise invalid(assertion.at("field"), "the list names one column twice. Leave one out.")
    check_types(assertion, columns)
    spell = partial(_table_name, home=assertion.entity.table, own=table, catalog=catalog)
    kept, kept_columns = (
        bind_filter(assertion.filter, table, assertion.at("filters"), spell) if assertion.filter else (None, ())
    )
    predicate = bind_filter(assertion.predicate, table, assertion.at("field"))[0] if assertion.predicate else None
    arguments: tuple[str, ...] = ()
    if assertion.condition and assertion.condition.reference:
        arguments = _reference(assertion, columns[0], catalog, *assertion.condition.reference)
    elif assertion.on_rows:
        arguments = literals(assertion, *columns[0])
    statement = assertion.statement.rewrite(spell) if assertion.statement else None
    return BoundAssertion(assertion, table, columns, kept, kept_columns, arguments, statement, predicate)


def bind_filter(
    fragment: Fragment, table: Table, location: Location | None, spell: Callable[[Mention], str | None] | None = None
) -> tuple[str, tuple[Column, ...]]:
    """The bracketed predicate, and the columns that it reads outside any subquery."""
    columns: dict[Column, None] = {}

    def resolve(mention: Mention) -> str | None:
        if mention.kind != "column" or mention.nested:
            return spell(mention) if spell else _table_name(mention, TableRef.exactly(table.name), table, None)
        *qualifiers, name = mention.parts
        if qualifiers and not qualifiers[-1].pick([table.name.name]):
            message = f"'{qualifiers[-1]}.{name}' names another table. Use the columns of {table.name}, or a subquery."
            raise invalid(location, message)
        column = _column(table, name, location)
        columns[column] = None
        return quoting.quoted(column.name) if qualifiers or column.name != name.stored else None

    return f"({fragment.rewrite(resolve)})", tuple(columns)


def _table_name(mention: Mention, home: TableRef, own: Table, catalog: Catalog | None) -> str | None:
    ref = mention.table_from(home)
    if ref is None:
        return None
    if catalog and (known := catalog.table(ref)) and known.columns:
        return str(known.name)
    given = 3 - len(mention.parts)
    if all(part.pick([stored]) for part, stored in zip(mention.parts, own.name[given:], strict=True)):
        return str(own.name)
    return quoting.qualified(*own.name[:given], *(part.stored for part in mention.parts))


def _table(catalog: Catalog, ref: TableRef, location: Location) -> Table:
    if table := catalog.table(ref):
        return table
    raise MissingObjectError([Problem(location, catalog.explain_missing(ref))])


def _column(table: Table, name: Name, location: Location | None) -> Column:
    if stored := name.pick(table.columns):
        return Column(stored, table.columns[stored])
    if table.partial:
        return Column(name.stored, UNSTATED)
    spellings = [column.lower() if column.isupper() else quoting.quoted(column) for column in table.columns]
    message = f"{table.name} has no column '{name}'.{suggest(name.text, spellings)}"
    raise MissingObjectError([Problem(location, message)])


def _reference(assertion: Assertion, own: Column, catalog: Catalog, ref: TableRef, name: Name) -> tuple[str, str]:
    location = assertion.at("condition")
    table = _table(catalog, ref, location)
    other = _column(table, name, location)
    clash = own.type.family is not other.type.family or own.type.zoned != other.type.zoned
    if clash and Family.UNKNOWN not in (own.type.family, other.type.family):
        raise invalid(
            location,
            f"{own.name} is {own.type.name} and {table.name}.{other.name} is {other.type.name}, "
            "so they do not compare. Use an assertion of type sql that casts one of them.",
        )
    return str(table.name), quoting.quoted(other.name)
