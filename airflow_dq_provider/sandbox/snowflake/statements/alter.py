"""ALTER TABLE and its relatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Kind, Table
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import parse_schedule
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses, keys, tables
from airflow_dq_provider.sandbox.snowflake.statements.containers import SCHEDULE
from airflow_dq_provider.sandbox.snowflake.statements.dmf import associations, grammar
from airflow_dq_provider.sandbox.snowflake.statements.dml import default_of
from airflow_dq_provider.sandbox.snowflake.statements.governance import attachments
from airflow_dq_provider.sandbox.snowflake.statements.governance_clauses import read_alteration
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, display


@dataclass(frozen=True)
class _Alteration:
    execution: Execution
    reader: Reader
    table: Table
    keyword: Kind  # The keyword after ALTER, such as TABLE or VIEW.

    def require(self, *keywords: Kind) -> None:
        """Raise unless the statement names the right kind of object, such as ALTER VIEW for a view.

        `keywords` are the kinds to accept, by default the table's own. ALTER TABLE is also accepted, except on views
        and Iceberg tables.
        """
        kind = self.table.kind
        if self.keyword in (keywords or (kind,)) or (self.keyword is Kind.TABLE and not _needs_own_keyword(kind)):
            return
        if kind is Kind.ICEBERG and self.keyword is Kind.TABLE:  # Assumption.ALTER_KEYWORDS
            raise errors.compilation(
                f"The table {display(self.table.name)} is an Iceberg table. "
                "Iceberg tables should use ALTER ICEBERG TABLE commands."
            )
        raise errors.wrong_kind(kind.name if kind.is_view else "TABLE", self.keyword.value.replace(" ", "_"))

    def require_for_metrics(self) -> None:
        if self.keyword in (Kind.DYNAMIC, Kind.EXTERNAL, Kind.EVENT):
            raise errors.assumed(Assumption.ALTER_KEYWORDS, "Use ALTER TABLE for data metric functions.")

    def column(self, name: str) -> Column:
        column = self.table.column(name)
        if column is None:
            raise errors.invalid_identifier(display(name))
        return column

    def change_storage(self, changes: list[str], before: str = "") -> None:
        self.reader.finish()
        self.require()
        if self.table.query is not None:
            raise errors.compilation(f"The columns of {display(self.table.name)} come from its query.")
        steps = "".join(f"ALTER TABLE {self.table.storage} {change};" for change in changes)
        self.execution.account.run(f"BEGIN; {before} {steps} COMMIT")

    def columns_changed(self, count: int) -> None:
        self.table.schema_changes += count
        self.execution.account.catalog.changed(layout=True)


def _needs_own_keyword(kind: Kind) -> bool:
    return kind.is_view or kind is Kind.ICEBERG


def alter_table(execution: Execution, reader: Reader, keyword: Kind) -> Result:
    optional = reader.accept("IF EXISTS")
    name = reader.name()
    governance = read_alteration(reader)
    action = "" if governance else reader.expect(*_ACTIONS)
    with execution.account.lock:
        if optional and execution.session.find_table(name) is None:
            return status()
        table = execution.session.table(name, "View" if keyword.is_view else "Table")
        change = _Alteration(execution, reader, table, keyword)
        if governance:
            reader.finish()
            change.require()
            attachments.apply(execution, table, governance)
        else:
            if not (action.endswith("DATA METRIC FUNCTION") or _is_only_schedule(reader)):  # These have other rules.
                execution.session.rights.require("OWNERSHIP", table)
            _ACTIONS[action](change, action)
        execution.account.catalog.altered(table)
        if action == "SWAP WITH":  # Assumption.SWAP_KEEPS_CREATED
            execution.account.catalog.move_change_token(table)
        execution.access.defined = table
    return status()


def _is_only_schedule(reader: Reader) -> bool:
    return reader.at(SCHEDULE) and len(reader.tokens) - reader.position == (3 if reader.peek(1).key == "=" else 1)


def _change_associations(change: _Alteration, action: str) -> None:
    reader, new_id = change.reader, change.execution.account.catalog.new_id
    if action.startswith("ADD"):
        apply, requests = associations.add, reader.listed(lambda inner: grammar.read_addition(inner, new_id))
    elif action.startswith("DROP"):
        apply, requests = associations.drop, reader.listed(grammar.read_target)
    else:
        apply, requests = associations.modify, grammar.read_modifications(reader, new_id)
    reader.finish()
    change.require_for_metrics()
    if change.keyword is Kind.MATERIALIZED_VIEW:
        raise errors.compilation("Use ALTER VIEW for the data metric functions of a materialized view.")
    change.require(
        *{Kind.VIEW: (Kind.VIEW, Kind.TABLE), Kind.MATERIALIZED_VIEW: (Kind.VIEW,)}.get(change.table.kind, ())
    )
    apply(change.execution, change.table, requests)


def _set_options(change: _Alteration, action: str) -> None:
    reader = change.reader
    if reader.done:
        raise reader.unexpected()
    options = clauses.read_options(reader, SCHEDULE) if action == "SET" else {}
    changed = list(options) if action == "SET" else clauses.read_option_names(reader, SCHEDULE)
    reader.finish()
    change.require()
    if SCHEDULE in changed:
        change.require_for_metrics()
        associations.set_schedule(
            change.execution, change.table, parse_schedule(options[SCHEDULE]) if options else None
        )
    if "COMMENT" in changed:
        change.table.comment = options.get("COMMENT")


def _move(change: _Alteration, action: str) -> None:
    """Rename or swap a table. Its associations, schedule, grants and policies stay with the object."""
    session, table = change.execution.session, change.table
    name = change.reader.name()
    change.reader.finish()
    change.require()
    path = session.namespace.qualify(name)
    other = session.table(name, "Table") if action == "SWAP WITH" else None
    schema = session.rights.schema(path)
    if other is None and (path[2] in schema.tables or path in session.temporary):
        raise errors.exists(display(*name))
    if other is not None:
        session.rights.require("OWNERSHIP", other)
    if schema is not table.schema:
        for destination in (schema, table.schema) if other else (schema,):
            session.rights.require(f"CREATE {table.noun}", destination)
    if other is not None and (other is table or other.kind.is_view or other.temporary != table.temporary):
        raise errors.compilation(f"Cannot swap {display(table.name)} with {display(other.name)}.")
    tables.unregister_table(session, table)
    if other is not None:
        tables.unregister_table(session, other)
        other.schema, other.name = table.schema, table.name
        tables.register_table(session, other)
        session.account.catalog.altered(other)
        session.account.catalog.move_change_token(other)
    table.schema, table.name = schema, path[2]
    tables.register_table(session, table)


def _rename_column(change: _Alteration, _: str) -> None:
    column = change.column(change.reader.identifier())
    change.reader.expect("TO")
    name = change.reader.identifier()
    tables.require_distinct([name, *(other.name for other in change.table.columns)])
    change.change_storage([])
    column.name = name
    change.columns_changed(1)


def _add_columns(change: _Alteration, _: str) -> None:
    reader, table = change.reader, change.table
    if keys.comes_next(reader):
        request = keys.read(reader)
        reader.finish()
        change.require()
        keys.add(change.execution.session, table, [request])
        return
    extras = clauses.DeferredClauses()

    def read(inner: Reader) -> Column | None:
        inner.accept("COLUMN")
        optional = inner.accept("IF NOT EXISTS")
        column = clauses.read_column(inner, change.execution.account.catalog.new_id(), extras)
        return None if optional and table.column(column.name) else column

    columns = [column for column in reader.listed(read) if column]
    tables.require_distinct([column.name for column in (*table.columns, *columns)])
    steps = []
    for column in columns:
        default = default_of(column, QueryCompiler(change.execution)).sql
        steps.append(f"ADD COLUMN {column.storage} {column.type.duckdb} DEFAULT {default}")
        steps += [] if column.nullable else [f"ALTER COLUMN {column.storage} SET NOT NULL"]
    widened = replace(table, columns=[*map(replace, table.columns), *columns])  # A copy, in case a clause fails.
    keys.add(change.execution.session, widened, [one for one in extras.keys if not table.column(one.columns[0])])
    attachments.apply(change.execution, widened, extras.governance)
    change.change_storage(steps, before="".join(map(tables.counter_sql, columns)))
    table.columns = [*table.columns, *columns]
    table.keys = tuple(key._replace(target=table) if key.target is widened else key for key in widened.keys)
    change.columns_changed(len(columns))


def _drop_columns(change: _Alteration, _: str) -> None:
    reader, table = change.reader, change.table
    if keys.comes_next(reader):
        change.require()
        keys.drop(reader, table)
        return
    reader.accept("COLUMN")
    optional = reader.accept("IF EXISTS")
    columns = [change.column(name) for name in reader.listed(Reader.identifier) if not optional or table.column(name)]
    attachments.require_not_used_by_policy(table, columns)
    change.change_storage([f"DROP COLUMN {column.storage}" for column in columns])
    table.columns = [column for column in table.columns if column not in columns]
    table.keys = tuple(key for key in table.keys if len(table.column_names(key.columns)) == len(key.columns))
    change.columns_changed(len(columns))


def _alter_column(change: _Alteration, _: str) -> None:
    reader = change.reader
    reader.accept("COLUMN")
    column = change.column(reader.identifier())
    if reader.accept("COMMENT"):
        comment = reader.string()
        reader.finish()
        column.comment = comment
    elif nullability := reader.accept("SET NOT NULL", "DROP NOT NULL"):
        change.change_storage([f"ALTER COLUMN {column.storage} {nullability}"])
        column.nullable = nullability.startswith("DROP")
    else:
        reader.accept("SET DATA TYPE", "TYPE")
        new = types.read_type(reader)
        _retype(change, column, types.collated(new, reader.string()) if reader.accept("COLLATE") else new)
    change.execution.account.catalog.changed(layout=True)


def _retype(change: _Alteration, column: Column, new: types.Type) -> None:
    old = column.type
    is_shorter_text = new.family is types.Family.TEXT and new.precision < old.precision
    if (new.family, new.scale, new.collation) != (old.family, old.scale, old.collation) or is_shorter_text:
        raise errors.compilation(f"cannot change column {column.name} from type {old} to {new}", 2108, "22000")
    change.change_storage([f"ALTER COLUMN {column.storage} TYPE {new.duckdb}"])
    column.type = new
    change.columns_changed(int(new != old))


def _set_secure(change: _Alteration, action: str) -> None:
    change.reader.finish()
    change.require()
    if not change.table.kind.is_view:
        raise errors.wrong_kind("TABLE", "VIEW")
    change.table.secure = action == "SET SECURE"


def _cluster(change: _Alteration, action: str) -> None:
    key = clauses.read_clustering(change.reader) if action == "CLUSTER BY" else None
    change.reader.finish()
    change.require()
    change.table.clustering = key


def _ignore(change: _Alteration, _: str) -> None:
    """Accept REFRESH and do nothing, since a dynamic table in the sandbox is always current."""
    change.require()


_ACTIONS: dict[str, Callable[[_Alteration, str], None]] = {
    **dict.fromkeys((f"{verb} DATA METRIC FUNCTION" for verb in ("ADD", "DROP", "MODIFY")), _change_associations),
    **dict.fromkeys(("SET SECURE", "UNSET SECURE"), _set_secure),
    **dict.fromkeys(("CLUSTER BY", "DROP CLUSTERING KEY"), _cluster),
    **dict.fromkeys(("SET", "UNSET"), _set_options),
    **dict.fromkeys(("RENAME TO", "SWAP WITH"), _move),
    **dict.fromkeys(("ALTER", "MODIFY"), _alter_column),
    "REFRESH": _ignore,
    "RENAME COLUMN": _rename_column,
    "ADD": _add_columns,
    "DROP": _drop_columns,
}
