"""Creating and dropping tables and views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association, Column, Kind, Schema, Table
from airflow_dq_provider.sandbox.snowflake.compiler.casts import assign
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse_query
from airflow_dq_provider.sandbox.snowflake.query_compiler import QueryCompiler
from airflow_dq_provider.sandbox.snowflake.results import Result, fields, status
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import Session
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, select_list
from airflow_dq_provider.sandbox.snowflake.sql.parsed import ParsedSql
from airflow_dq_provider.sandbox.snowflake.statements import clauses, keys
from airflow_dq_provider.sandbox.snowflake.statements.clauses import CreateClause
from airflow_dq_provider.sandbox.snowflake.statements.dmf import associations, schema_level
from airflow_dq_provider.sandbox.snowflake.statements.dmf.grammar import Request, read_addition
from airflow_dq_provider.sandbox.snowflake.statements.governance import attachments
from airflow_dq_provider.sandbox.snowflake.statements.governance_clauses import read_inline
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display
from airflow_dq_provider.sandbox.snowflake.types import NTZ, OBJECT, TEXT, VARIANT, Family, Field

_DEFINED_BY_QUERY = (Kind.VIEW, Kind.MATERIALIZED_VIEW, Kind.DYNAMIC)
_EVENT_FIELDS = [
    *fields(TIMESTAMP=NTZ, START_TIMESTAMP=NTZ, OBSERVED_TIMESTAMP=NTZ, TRACE=OBJECT, RESOURCE=OBJECT),
    *fields(RESOURCE_ATTRIBUTES=OBJECT, SCOPE=OBJECT, SCOPE_ATTRIBUTES=OBJECT, RECORD_TYPE=TEXT, RECORD=OBJECT),
    *fields(RECORD_ATTRIBUTES=OBJECT, VALUE=VARIANT, EXEMPLARS=types.ARRAY),
]


@dataclass
class TableDefinition:
    creation: CreateClause
    kind: Kind = Kind.TABLE
    columns: list[Column] = field(default_factory=list)
    query: ParsedSql | None = None
    rows: Result | None = None  # From a file.
    origin: Name = ()  # The table named by CLONE or LIKE.
    is_clone: bool = False
    metrics: list[Request] = field(default_factory=list)
    comment: str | None = None
    definition: str | None = None
    transient: bool = False
    temporary: bool = False
    secure: bool = False
    clustering: str | None = None
    copies_grants: bool = False
    extras: clauses.DeferredClauses = field(default_factory=clauses.DeferredClauses)


def create_table(execution: Execution, reader: Reader, kind: Kind, modifiers: set[str]) -> Result:
    new_id = execution.account.catalog.new_id
    plan = TableDefinition(clauses.read_create_clause(reader, modifiers), kind, definition=reader.text)
    plan.transient, plan.temporary = "TRANSIENT" in modifiers, bool(modifiers & {"TEMPORARY", "TEMP", "VOLATILE"})
    options = _read_table_options(reader, plan)
    if copied := reader.accept("CLONE", "LIKE"):
        plan.origin, plan.is_clone = reader.name(), copied == "CLONE"
    elif reader.accept("("):
        plan.columns = _read_columns(reader, execution, plan)
    options |= _read_table_options(reader, plan)
    if reader.accept("WITH DATA METRIC FUNCTION"):
        plan.metrics = reader.enclosed(lambda inner: read_addition(inner, new_id))
    options |= _read_table_options(reader, plan)
    plan.comment, plan.clustering = options.get("COMMENT"), options.get("CLUSTER BY")
    plan.secure, plan.copies_grants = "SECURE" in modifiers, "COPY GRANTS" in options
    if kind is Kind.MATERIALIZED_VIEW:
        execution.account.require_enterprise("MATERIALIZED VIEWS")
    if kind is Kind.EVENT:
        plan.columns = [Column(new_id(), name, type_) for name, type_ in _EVENT_FIELDS]
    is_typed = plan.columns and all(column.type != types.NULL for column in plan.columns)
    if not plan.origin and (reader.at("AS") or kind in _DEFINED_BY_QUERY or not is_typed):
        reader.expect("AS")
        plan.query = parse_query(reader.rest())
    reader.finish()
    return build(execution, plan)


def _read_table_options(reader: Reader, plan: TableDefinition) -> dict[str, str]:
    options = clauses.read_options(reader)
    while request := read_inline(reader, None):
        plan.extras.governance.append(request)
        options |= clauses.read_options(reader)
    return options


def _read_columns(reader: Reader, execution: Execution, plan: TableDefinition) -> list[Column]:
    columns = []
    while True:
        if keys.comes_next(reader):
            plan.extras.keys.append(keys.read(reader))
        else:
            column_id = execution.account.catalog.new_id()
            columns.append(clauses.read_column(reader, column_id, plan.extras, False, plan.kind is Kind.EXTERNAL))
        if reader.expect(",", ")") == ")":
            return columns


def build(execution: Execution, plan: TableDefinition) -> Result:
    """Create a table or view. Its rows are stored without the account's lock, before its name becomes visible."""
    account, compilation = execution.account, QueryCompiler(execution)
    with account.lock:
        if _existing_table(execution.session, plan) and not plan.creation.replace:
            return clauses.already_exists(plan.creation)
        table, rows, attached = _prepare_table(execution, plan, compilation)
    try:
        _store(execution, table, rows, compilation)
        with account.lock:
            existing = _existing_table(execution.session, plan)
            if existing and not plan.creation.replace:  # Another session was quicker.
                _release_storage(account, table)
                return clauses.already_exists(plan.creation)
            table.schema = account.catalog.schema(table.path)
            _grant(execution.session, table, plan, existing)
            if existing:
                discard(execution.session, existing, replaced=True)
            _publish(execution.session, table, attached)
            execution.access.created(table, filled=rows is not None and table.query is None, cloned=plan.is_clone)
    except BaseException:
        _release_storage(account, table)
        raise
    return status(f"{'View' if table.kind.is_view else 'Table'} {table.name} successfully created.")


def _existing_table(session: Session, plan: TableDefinition) -> Table | None:
    path = session.namespace.qualify(plan.creation.name)
    rights = session.rights
    schema = rights.schema(path)
    if not plan.temporary:
        rights.require(f"CREATE {'TABLE' if plan.kind is Kind.HYBRID else plan.kind.value}", schema)
    if ("STREAM", path[2]) in schema.members:
        raise errors.compilation(f"Object '{display(*plan.creation.name)}' already exists as STREAM", 1998, "42710")
    existing = session.temporary.get(path) if plan.temporary else schema.tables.get(path[2])
    if existing and plan.creation.replace:
        rights.require("OWNERSHIP", existing)
    if existing and plan.creation.replace and existing.kind.is_view != plan.kind.is_view:
        message = f"Object '{display(*plan.creation.name)}' already exists as {existing.kind.value}"
        raise errors.compilation(message, 1998, "42710")
    return existing


def _grant(session: Session, table: Table, plan: TableDefinition, replaced: Table | None) -> None:
    """Give a new table its future grants or, with COPY GRANTS, those of the table that it replaces or copies."""
    if not plan.copies_grants:
        table.schema.apply_future_grants(table)
    elif model := replaced or (session.find_table(plan.origin) if plan.origin else None):
        table.grants = dict(model.grants)


def _prepare_table(
    execution: Execution, plan: TableDefinition, compilation: Compilation
) -> tuple[Table, Relation | None, list[Association]]:
    session, catalog = execution.session, execution.account.catalog
    path = session.namespace.qualify(plan.creation.name)
    table = Table(catalog.new_id(), catalog.schema(path), path[2], plan.kind, plan.columns, owner=session.role)
    table.comment, table.clustering, table.secure = plan.comment, plan.clustering, plan.secure
    table.transient = plan.transient or table.schema.transient or table.schema.database.transient
    table.temporary = plan.temporary
    rows = compilation.input(plan.rows) if plan.rows else None
    attached = []
    if plan.origin:
        origin = compilation.readable(plan.origin, session.namespace)
        attached = _copy_definition(execution, table, origin, plan.is_clone)
        rows = compilation.without_policies(origin) if plan.is_clone and table.query is None else None
    elif plan.query and plan.kind in _DEFINED_BY_QUERY:
        table.query, table.definition = plan.query, plan.definition
        rows = compilation.statement(plan.query, Namespace(*path[:2]))
        compilation.check(rows)
    elif plan.query:
        rows = compilation.statement(plan.query)
    if rows and not plan.origin:
        table.columns = _named_columns(plan.columns, rows.fields, execution, fixed=table.query is None)
    require_distinct([column.name for column in table.columns])
    keys.add(session, table, plan.extras.keys)
    primary = [column_id for key in table.keys if key.kind == keys.PRIMARY for column_id in key.columns]
    for column in table.columns if plan.extras.keys else ():
        column.nullable &= column.id not in primary
    attachments.apply(execution, table, plan.extras.governance)
    return table, rows, attached + associations.prepare(execution, table, plan.metrics)


def _copy_definition(execution: Execution, table: Table, origin: Table, is_clone: bool) -> list[Association]:
    if is_clone and origin.kind.is_view != table.kind.is_view:
        raise errors.wrong_kind(origin.kind.value, table.kind.value)
    if is_clone and origin.transient and not (table.transient or table.temporary):
        raise errors.compilation("Transient object cannot be cloned to a permanent object.", 2120, "0A000")
    table.columns = [replace(column) for column in origin.columns]
    table.clustering, table.keys, table.tags = table.clustering or origin.clustering, origin.keys, origin.tags
    if is_clone:
        table.row_policy = origin.row_policy  # Assumption.LIKE_POLICIES
        table.schedule, table.comment = origin.schedule, table.comment or origin.comment
    if is_clone and table.kind in _DEFINED_BY_QUERY:
        table.query, table.definition = origin.query, origin.definition
    return associations.copies(execution, origin, table)


def _named_columns(
    declared: list[Column], produced: Sequence[Field], execution: Execution, fixed: bool
) -> list[Column]:
    if declared and len(declared) != len(produced):
        raise errors.compilation("Invalid column definition list", 2026)
    new_id = execution.account.catalog.new_id
    columns = declared or [Column(new_id(), name, types.NULL) for name, _ in produced]
    return [
        column
        if fixed and column.type != types.NULL
        else replace(column, type=TEXT if type_.family is Family.NULL else type_)
        for column, (_, type_) in zip(columns, produced, strict=True)
    ]


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise errors.compilation(f"duplicate column name '{display(repeated)}'", 2025, "42S21")


def _store(execution: Execution, table: Table, rows: Relation | None, compilation: Compilation) -> None:
    if table.query is not None:
        return
    definitions = ", ".join(column.storage_definition for column in table.columns)
    execution.account.run(f"{''.join(map(counter_sql, table.columns))} CREATE TABLE {table.storage} ({definitions})")
    if rows is None:
        return
    pairs = zip(rows.values("b"), table.columns, strict=True)
    values = select_list([assign(value, column.type, column.name) for value, column in pairs])
    compilation.prepare()
    with execution.reading(compilation) as connection:
        inserted = connection.execute(f"INSERT INTO {table.storage} SELECT {values} FROM {rows.item} AS b")
        table.row_count = inserted.fetchall()[0][0]


def counter_sql(column: Column) -> str:
    """Return the SQL that creates an AUTOINCREMENT column's sequence. A clone shares its original's sequence."""
    if column.counter is None:
        return ""
    start, step = column.counter
    return f"CREATE SEQUENCE IF NOT EXISTS counter{column.id} MINVALUE 0 START {start} INCREMENT {step};"


def _publish(session: Session, table: Table, attached: Sequence[Association]) -> None:
    account = session.account
    register_table(session, table)
    table.last_altered = table.last_ddl = table.created
    table.last_write = account.monitor.now()
    if table.row_count or table.query:  # The token of a new, empty table is 0.
        account.catalog.move_change_token(table)
    for association in attached:
        account.monitor.attach(association)
    schema_level.inherit(account.monitor, table)


def clone_into(execution: Execution, origin: Table, schema: Schema) -> None:
    """Clone a table into a schema that is being cloned. The caller holds the account's lock."""
    table = Table(execution.account.catalog.new_id(), schema, origin.name, origin.kind, [], owner=origin.owner)
    table.transient, table.secure, table.grants = origin.transient, origin.secure, dict(origin.grants)
    attached = _copy_definition(execution, table, origin, is_clone=True)
    compilation = QueryCompiler(execution)
    _store(execution, table, None if origin.query else compilation.without_policies(origin), compilation)
    _publish(execution.session, table, attached)


def register_table(session: Session, table: Table) -> None:
    if table.temporary:
        session.temporary[table.path] = table
    else:
        table.schema.tables[table.name] = table
    session.account.catalog.changed(layout=True)


def unregister_table(session: Session, table: Table) -> None:
    if table.temporary:
        del session.temporary[next(path for path, other in session.temporary.items() if other is table)]
    else:
        del table.schema.tables[table.name]
    session.account.catalog.changed(layout=True)


def discard(session: Session, table: Table, replaced: bool = False) -> None:
    """Remove a table. If it is replaced, its associations are removed too; if dropped, they stay, suspended."""
    account = session.account
    unregister_table(session, table)
    table.dropped = account.monitor.now()
    if replaced or table.temporary:  # Assumption.REPLACE_DROPS_SCHEDULE
        for association in list(table.associations):
            account.monitor.detach(association)
    _release_storage(account, table)


def _release_storage(account: Account, table: Table) -> None:
    if table.query is None:
        account.run(f"DROP TABLE IF EXISTS {table.storage}")


def drop_table(execution: Execution, reader: Reader, kind: Kind) -> Result:
    optional = reader.accept("IF EXISTS")
    name = reader.name()
    reader.accept("CASCADE", "RESTRICT")
    reader.finish()
    with execution.account.lock:
        if optional and execution.session.find_table(name) is None:
            return clauses.already_dropped(name)
        table = execution.session.table(name, "View" if kind.is_view else "Table")
        if kind is not table.kind and (kind is not Kind.TABLE or table.kind.is_view):
            raise errors.wrong_kind(table.kind.value, kind.value)
        execution.session.rights.require("OWNERSHIP", table)
        discard(execution.session, table)
        execution.access.defined = table
    return status(f"{table.name} successfully dropped.")
