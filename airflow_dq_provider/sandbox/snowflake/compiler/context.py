"""The state of the compiler: `Compilation` for a whole statement, and `Scope` for one query inside it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Table
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.catalog.securable import Securable
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value, positional
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import Name, display
from airflow_dq_provider.sandbox.snowflake.types import Field


class NamedValue(NamedTuple):
    name: str
    value: Value


@dataclass(frozen=True)
class Source:
    """An item of FROM. `path` is its alias or full name, so `t.a`, `s.t.a` and `d.s.t.a` all find a column of D.S.T."""

    path: Name
    columns: Sequence[NamedValue]


@dataclass
class Scope:
    compilation: Compilation
    namespace: Namespace
    parsed: ParsedSql | None = None
    parent: Scope | None = None
    depth: int = 0
    ctes: dict[str, Relation] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    columns: list[NamedValue] = field(default_factory=list)  # What `*` stands for.
    aliases: dict[str, Value] = field(default_factory=dict)
    packed_literal: Value | None = None  # The literal of the current cell. See `sql.packed_values`.
    row_position: str | None = None  # Set when the only source is a GENERATOR.
    whole_input: str | None = None  # `Relation.input` of the last source.

    def nested(self, correlated: bool = True) -> Scope:
        """Return the scope of a subquery. One in FROM is not correlated: it cannot see the other items of FROM."""
        parent = self if correlated else self.parent
        return Scope(self.compilation, self.namespace, self.parsed, parent, self.depth + 1, self.ctes)

    def value(self, node: exp.Expr) -> Value:
        return self.compilation.value(node, self)

    def query(self, node: exp.Expr, correlated: bool = True) -> Relation:
        return self.compilation.query(node, self.nested(correlated))

    def add(self, relation: Relation, path: Name = (), names: Sequence[str] = ()) -> str:
        """Make a relation's columns visible, and return its SQL as an item of FROM."""
        if len(names) > len(relation.fields):
            raise errors.compilation(f"'{display(*path)}' has fewer columns than its alias names.")
        if path and any(source.path == path for source in self.sources):
            raise errors.compilation(f"duplicate alias '{display(*path)}'", 2027)
        # Numbered by place, not by a counter, so that equal expressions compile to equal text, as GROUP BY needs.
        alias = f"s{self.depth}_{len(self.sources)}"
        names = [*names, *(name for name, _ in relation.fields[len(names) :])]
        columns = [NamedValue(*pair) for pair in zip(names, relation.values(alias), strict=True)]
        self.sources.append(Source(path, columns))
        self.columns += columns
        self.whole_input = relation.input
        return f"{relation.item} AS {alias}"

    def qualified(self, qualifier: Name) -> list[NamedValue]:
        sources = [source for source in self.sources if source.path[-len(qualifier) :] == qualifier]
        return [column for source in sources for column in source.columns]

    def column(self, name: str, qualifier: Name = ()) -> Value:
        scope: Scope | None = self
        while scope is not None:
            visible = scope.qualified(qualifier) if qualifier else scope.columns
            found = [column.value for column in visible if column.name == name]
            if len(found) > 1:
                raise errors.compilation(f"ambiguous column name '{display(name)}'", 2028)
            if found:
                return found[0]
            if not qualifier and name in scope.aliases:
                return scope.aliases[name]
            scope = scope.parent
        raise errors.invalid_identifier(display(*qualifier, name))


class Compilation(ABC):
    """The state of compiling one statement. Make and use it under `Account.lock`.

    Queries, expressions and system views can each contain the others. They reach one another through the abstract
    methods here, which `QueryCompiler` implements.
    """

    def __init__(self, execution: Execution, scheduled_time: datetime | None = None) -> None:
        self.execution = execution
        self.session = execution.session
        self.account = execution.account
        self.scheduled_time = scheduled_time or self.account.monitor.now()
        self.inputs: dict[str, Any] = {}  # Arrow tables that the SQL names.
        self.reads: set[Table] = set()
        self.named: set[Table] = set()  # The tables in `reads` that the statement names, not through a view.
        self._expanding: list[Securable] = []  # Views, functions and policies, the innermost last.
        self.effects: list[Callable[[], None]] = []  # Called before the SQL runs, without the lock.
        self.needs_warehouse = False
        self.in_metric_body = False
        self.reusable = True  # False once the SQL depends on the time, the session or the catalog.
        self._names = 0

    @abstractmethod
    def value(self, node: exp.Expr, scope: Scope) -> Value:
        """Compile a scalar expression."""

    @abstractmethod
    def query(self, node: exp.Expr, scope: Scope) -> Relation:
        """Compile a query."""

    @abstractmethod
    def table(self, table: Table) -> Relation:
        """Compile a read of a table or view, with its masking and row access policies applied."""

    @abstractmethod
    def system_view(self, path: Name) -> Relation:
        """Compile a read of a view in INFORMATION_SCHEMA or in the SNOWFLAKE database."""

    @abstractmethod
    def system_function(self, name: Name, arguments: dict[str, Value], scope: Scope) -> Relation:
        """Compile a call of a table function that describes DMFs, policies or tags."""

    def in_new_session(self) -> Compilation:
        """Return an empty compilation with the default role and time zone, for work that Snowflake does itself."""
        return type(self)(Execution(Session(self.account)))

    def scope(self, parsed: ParsedSql | None = None, namespace: Namespace | None = None) -> Scope:
        return Scope(self, namespace or self.session.namespace, parsed)

    def statement(self, parsed: ParsedSql, namespace: Namespace | None = None) -> Relation:
        return self.query(parsed.tree, self.scope(parsed, namespace))

    def new_name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def input(self, rows: Result) -> Relation:
        name = self.new_name("input")
        self.inputs[name] = rows.table
        self.reusable = False
        return Relation(name, rows.fields, positional(len(rows.fields)), input=name)

    @property
    def rights(self) -> Rights:
        """Return the session's rights, or the owner's while compiling a view, function or policy."""
        return Rights(self.account.catalog, self._expanding[-1].owner if self._expanding else self.session.role)

    @contextmanager
    def expanding(self, definition: Securable) -> Iterator[None]:
        self._expanding.append(definition)
        try:
            yield
        finally:
            self._expanding.pop()

    def readable(self, name: Name, namespace: Namespace, noun: str = "Object") -> Table:
        rights = self.rights
        table = self.session.table(name, noun, namespace, rights)
        rights.require("SELECT", table)
        return table

    def without_policies(self, table: Table) -> Relation:
        self.reads.add(table)
        if not self._expanding:
            self.named.add(table)
        self.needs_warehouse = True
        self.reusable = False
        if table.query is None:
            fields = [Field(column.name, column.type) for column in table.columns]
            return Relation(table.storage, fields, [column.storage for column in table.columns])
        try:
            with self.expanding(table):
                relation = self.statement(table.query, Namespace(*table.schema.path))
        except errors.SqlError as error:
            message = f"Failure during expansion of view '{display(table.name)}': {error.message}"
            raise errors.compilation(message, 2037) from None
        if len(relation.fields) != len(table.columns):
            raise errors.compilation(
                f"View definition for '{display(*table.path)}' declared {len(table.columns)} column(s), "
                f"but view query produces {len(relation.fields)} column(s).",
                2057,
            )
        pairs = zip(table.columns, relation.fields, strict=True)
        return Relation(relation.sql, [Field(column.name, produced.type) for column, produced in pairs])

    def tables_read_by(self, table: Table) -> set[Table]:
        """Return the table or view, together with every table and view that it reads."""
        if table.query is None:
            return {table}
        probe = type(self)(self.execution)
        probe.table(table)
        return probe.reads

    def stored_sources(self, table: Table) -> list[Table]:
        """Return the stored tables that a view reads, or the table itself if it is stored."""
        return [source for source in self.tables_read_by(table) if source.query is None]

    def refresh_sources(self, dynamic_table: Table) -> list[Table]:
        """Return the stored tables whose changes refresh a dynamic table, or none if its query no longer compiles."""
        try:
            return self.stored_sources(dynamic_table)
        except errors.SqlError:
            return []

    def mark_nondeterministic(self, function: str) -> None:
        """Note a use of the clock, the session or chance.

        A DMF's body may have none (Assumption.DETERMINISTIC_BODY).
        """
        self.reusable = False
        if self.in_metric_body:
            raise errors.compilation(
                f"Data metric function body cannot refer to the non-deterministic function '{function}'."
            )

    def prepare(self) -> None:
        """Check for a warehouse, record what is read and run the `effects`. Call this just before running the SQL."""
        if self.needs_warehouse and self.session.active_warehouse is None:
            message = "No active warehouse selected in the current session. Select one with 'use warehouse'."
            raise errors.SqlError(message, 606, "57P03")
        self.execution.access.read(self.named, self.reads)
        for effect in self.effects:
            effect()

    def check(self, relation: Relation) -> None:
        """Have DuckDB check a query without running it. That finds errors such as a column missing from GROUP BY."""
        with self.account.connect() as connection:
            for name, rows in self.inputs.items():
                connection.register(name, rows)
            connection.sql(relation.sql)
