"""Databases and schemas."""

from __future__ import annotations

from dataclasses import replace

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.namespace import Namespace
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Database, Policy, Schema
from airflow_dq_provider.sandbox.snowflake.catalog.policies import policy_users
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.dmf.schedules import ON_CHANGES, parse_schedule
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses, tables
from airflow_dq_provider.sandbox.snowflake.statements.dmf.schema_level import alter_schema
from airflow_dq_provider.sandbox.snowflake.statements.governance.attachments import changed_tags
from airflow_dq_provider.sandbox.snowflake.statements.governance_clauses import read_tags
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader

SCHEDULE = "DATA_METRIC_SCHEDULE"


def _path(execution: Execution, level: str, name: Name) -> Name:
    return execution.session.namespace.qualify(name, 1 if level == "DATABASE" else 2)


def _find(rights: Rights, path: Name) -> Database | Schema | None:
    """Return the database or schema if it exists, even if the role cannot see it."""
    return rights.catalog.databases.get(path[0]) if len(path) == 1 else rights.database(path[0]).schemas.get(path[1])


def _get(rights: Rights, path: Name) -> Database | Schema:
    return rights.database(path[0]) if len(path) == 1 else rights.schema(path)


def _schemas(container: Database | Schema) -> list[Schema]:
    return [container] if isinstance(container, Schema) else list(container.schemas.values())


def create_container(execution: Execution, reader: Reader, level: str, modifiers: set[str]) -> Result:
    catalog = execution.account.catalog
    creation = clauses.read_create_clause(reader, modifiers)
    origin_name = reader.name() if reader.accept("CLONE") else None
    comment = clauses.read_options(reader).get("COMMENT")
    reader.finish()
    with execution.account.lock:
        path = _path(execution, level, creation.name)
        rights = execution.session.rights
        origin = _get(rights, _path(execution, level, origin_name)) if origin_name else None
        existing = _find(rights, path)
        parent = rights.database(path[0]) if level == "SCHEMA" else None
        rights.require(f"CREATE {level}", parent)
        is_built_in = path == ("SNOWFLAKE",) or path[1:] == ("INFORMATION_SCHEMA",)
        if is_built_in or (existing and not creation.replace):
            return clauses.already_exists(creation)
        if existing:
            _require_droppable(rights, existing)
        created = (
            catalog.add_schema(parent, path[1], rights.role) if parent else catalog.add_database(path[0], rights.role)
        )
        created.comment, created.transient = comment, "TRANSIENT" in modifiers
        if origin:
            _clone(execution, origin, created)
        if existing:
            _empty(execution, existing)
        execution.session.namespace = Namespace(*(*path, "PUBLIC")[:2])
    return status(f"{level.title()} {path[-1]} successfully created.")


def _clone(execution: Execution, origin: Database | Schema, created: Database | Schema) -> None:
    catalog = execution.account.catalog
    created.schedule, created.tags = origin.schedule, origin.tags
    for schema in _schemas(origin):
        target = created if isinstance(created, Schema) else catalog.add_schema(created, schema.name)
        target.schedule, target.tags = schema.schedule, schema.tags
        if target is not created:  # What is inside keeps its grants, while the clone itself starts without.
            target.owner, target.grants, target.future = schema.owner, dict(schema.grants), dict(schema.future)
        for key, member in schema.members.items():
            target.members[key] = replace(member, id=catalog.new_id(), schema=target, grants=dict(member.grants))
        for name, metrics in schema.metrics.items():
            target.metrics[name] = [
                replace(one, id=catalog.new_id(), schema=target, associations={}, grants=dict(one.grants))
                for one in metrics
            ]
        for table in schema.tables.values():
            tables.clone_into(execution, table, target)


def _require_droppable(rights: Rights, container: Database | Schema) -> None:
    rights.require("OWNERSHIP", container)
    schemas = _schemas(container)
    for policy in (one for schema in schemas for one in schema.members.values() if isinstance(one, Policy)):
        if any(user.schema not in schemas for user in policy_users(policy, rights.catalog)):
            raise policy.in_use()


def _empty(execution: Execution, container: Database | Schema) -> None:
    for schema in _schemas(container):
        for table in list(schema.tables.values()):
            tables.discard(execution.session, table)
        for metric in schema.all_metrics():
            metric.dropped = True
        schema.members.clear()
    execution.account.view_cache.clear()
    execution.account.catalog.changed(layout=True)


def drop_container(execution: Execution, reader: Reader, level: str) -> Result:
    catalog = execution.account.catalog
    optional = reader.accept("IF EXISTS")
    name = reader.name()
    reader.accept("CASCADE", "RESTRICT")
    reader.finish()
    with execution.account.lock:
        path = _path(execution, level, name)
        rights = execution.session.rights
        if optional and _find(rights, path) is None:
            return clauses.already_dropped(name)
        container = _get(rights, path)
        _require_droppable(rights, container)
        _empty(execution, container)
        del (container.database.schemas if isinstance(container, Schema) else catalog.databases)[container.name]
    return status(f"{path[-1]} successfully dropped.")


def alter_container(execution: Execution, reader: Reader, level: str) -> Result:
    """Change the DMF schedule, comment or tags of a database or schema, a schema's DMFs, or the account's schedule."""
    account = execution.account
    name = () if level == "ACCOUNT" else reader.name()
    if name and (tagging := reader.accept("SET TAG", "UNSET TAG")):
        return _tag(execution, _path(execution, level, name), reader, setting=tagging == "SET TAG")
    if level == "SCHEMA" and (verb := reader.accept("ADD DATA METRIC FUNCTION", "DROP DATA METRIC FUNCTION")):
        return alter_schema(execution, reader, _path(execution, level, name), adding=verb.startswith("ADD"))
    action = reader.accept("SET", "UNSET")
    if action is None:
        raise errors.not_modelled(f"ALTER {level} ... {reader.peek().text}")
    options = clauses.read_options(reader, SCHEDULE) if action == "SET" else {}
    changed = list(options) if action == "SET" else clauses.read_option_names(reader, SCHEDULE)
    reader.finish()
    schedule = parse_schedule(options[SCHEDULE]) if SCHEDULE in options else None
    if schedule is ON_CHANGES:
        raise errors.compilation(f"TRIGGER_ON_CHANGES can be set only on a table, not on the {level.lower()}.")
    with account.lock:
        container = _get(execution.session.rights, _path(execution, level, name)) if name else None
        execution.session.rights.require("MODIFY", container)
        if SCHEDULE in changed:
            with account.monitor.rescheduling({association.table for association in account.monitor.associations}):
                (container or account.catalog).schedule = schedule
        if container and "COMMENT" in changed:
            container.comment = options.get("COMMENT")
        account.catalog.changed()
    return status()


def _tag(execution: Execution, path: Name, reader: Reader, setting: bool) -> Result:
    values = read_tags(reader, setting)
    reader.finish()
    with execution.account.lock:
        container = _get(execution.session.rights, path)
        container.tags = changed_tags(execution, container, container.tags, values)
        execution.account.catalog.changed()
    return status()
