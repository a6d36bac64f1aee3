"""Creating, finding and dropping the objects of a schema that are neither tables nor DMFs."""

from __future__ import annotations

from collections.abc import Callable

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Schema, SchemaObject
from airflow_dq_provider.sandbox.snowflake.catalog.policies import require_unused
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.statements import clauses
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display

ROUTINES = ("FUNCTION", "PROCEDURE")


def create(
    execution: Execution, creation: clauses.CreateClause, make: Callable[[int, Schema, str], SchemaObject]
) -> Result:
    """Create or replace an object in a schema. `make` builds it from its id, schema and name."""
    session, catalog = execution.session, execution.account.catalog
    with execution.account.lock:
        path = session.namespace.qualify(creation.name)
        schema = session.rights.schema(path)
        member = make(catalog.new_id(), schema, path[2])
        session.rights.require(f"CREATE {member.noun}", schema)
        if existing := schema.members.get(member.key):
            if not creation.replace:
                return clauses.already_exists(creation)
            session.rights.require("OWNERSHIP", existing)
            require_unused(existing, catalog)
        member.owner = session.role
        schema.apply_future_grants(member)
        schema.members[member.key] = member
        catalog.changed()
    return status(f"{member.noun.capitalize()} {member.name} successfully created.")


def read_name(reader: Reader, noun: str) -> tuple[Name, Name]:
    """Read an object's name and, for a function or procedure, its argument types."""
    name = reader.name()
    if noun not in ROUTINES or reader.accept("( )"):
        return name, ()
    return name, tuple(type_.bare_name for type_ in reader.enclosed(types.read_type))


def find(
    execution: Execution, noun: str, name: Name, arguments: Name = (), rights: Rights | None = None
) -> SchemaObject | None:
    path, rights = execution.session.namespace.qualify(name), rights or execution.session.rights
    member = rights.schema(path).members.get((noun, path[2], *arguments))
    is_seen = member and (rights.can_see(member) or rights.has(f"APPLY {noun}"))
    return member if is_seen else None


def get(
    execution: Execution, noun: str, name: Name, arguments: Name = (), rights: Rights | None = None
) -> SchemaObject:
    member = find(execution, noun, name, arguments, rights)
    if member is None:
        raise errors.missing(noun.capitalize(), display(*execution.session.namespace.qualify(name)))
    return member


def drop(execution: Execution, reader: Reader, noun: str) -> Result:
    optional = reader.accept("IF EXISTS")
    name, arguments = read_name(reader, noun)
    reader.finish()
    with execution.account.lock:
        if optional and find(execution, noun, name, arguments) is None:
            return clauses.already_dropped(name)
        member = get(execution, noun, name, arguments)
        execution.session.rights.require("OWNERSHIP", member)
        require_unused(member, execution.account.catalog)
        del member.schema.members[member.key]
        execution.account.catalog.changed()
    return status(f"{member.name} successfully dropped.")
