"""Probes of what loads, rebuilds and other changes to a table do to its DMFs, and of the special kinds of table."""

from __future__ import annotations

from airflow_dq_provider.diagnose.probes.probe import SkippedError, asks, assumes, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import NULL_COUNT, YEARLY, Workspace
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.deploy.associations import function_calls, read_associations, read_attached, read_schedule
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.spec.schedules import meaning


@assumes(
    "DELETE, TRUNCATE and INSERT OVERWRITE keep a table's associations.",
    otherwise="A table that is loaded in place, or published again, loses its DMFs until the next apply.",
)
def loads_keep_associations(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table())
    before = workspace.association_ids(table)
    for verb, rest in (("DELETE FROM", ""), ("TRUNCATE TABLE", ""), ("INSERT OVERWRITE INTO", " SELECT 2")):
        workspace.run(f"{verb} {table}{rest}")
        verdict(workspace.association_ids(table) == before, f"{verb} changed them.")
    return "They stayed, with their ids."


@assumes(
    "CREATE OR REPLACE discards associations, even with COPY GRANTS, and adding them again gives new ids.",
    otherwise="results takes the old table's pass for the new table's.",
)
def rebuilding_gives_new_ids(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table())
    before = workspace.association_ids(table)
    workspace.run(f"CREATE OR REPLACE TABLE {table} (N NUMBER) COPY GRANTS AS SELECT 2")
    verdict(not workspace.references(table), "The new table kept the association.")
    kept = meaning(read_schedule(workspace.warehouse, table)) == meaning(YEARLY)
    verdict(workspace.association_ids(workspace.attach(table)) != before, "The association got its old id.")
    return f"The id was new. The table {'kept' if kept else 'lost'} its schedule."


@assumes(
    "A clone's associations have ids of their own.",
    otherwise="results takes a clone's pass for the original's.",
)
def cloning_gives_new_ids(workspace: Workspace) -> str:
    original = workspace.attach(workspace.table())
    copies = workspace.associations(workspace.create("TABLE", f"CLONE {original}"))
    verdict(workspace.association_ids(original).isdisjoint(copy.id for copy in copies), "The clone has the same id.")
    return f"The id was new, and the copy is {copies[0].status}." if copies else "The clone has no associations."


@assumes(
    "In a SWAP and a RENAME, associations go with the object and keep their ids.",
    otherwise="results takes a pass of the table that had the name before for a pass of the table that has it now.",
)
def associations_follow_the_object(workspace: Workspace) -> str:
    first, second, third = workspace.attach(workspace.table()), workspace.table(), workspace.reserve("TABLE")
    ids = workspace.association_ids(first)
    workspace.run(f"ALTER TABLE {first} SWAP WITH {second}")
    swapped = workspace.association_ids(first), workspace.association_ids(second)
    verdict(swapped == (set(), ids), "After a SWAP, the association was not on the same object under the same id.")
    workspace.run(f"ALTER TABLE {second} RENAME TO {third}")
    verdict(workspace.association_ids(third) == ids, "After a RENAME, it was not on the same object under the same id.")
    return "They did, in both."


@assumes(
    "If a column is dropped and added again, its association is gone, or says why it is suspended and can be dropped.",
    otherwise="apply does not attach the DMF to the new column.",
)
def dropping_a_column(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table("(1, 1)", "N NUMBER, M NUMBER"))
    if refusal := workspace.refusal(f"ALTER TABLE {table} DROP COLUMN N"):
        return f"The column could not be dropped: {refusal}"
    workspace.run(f"ALTER TABLE {table} ADD COLUMN N NUMBER")
    with must_work():
        left = workspace.associations(table)
        for association in left:
            verdict("COLUMN_DOES_NOT_EXIST" in association.status, f"It read {association.status}.")
            workspace.run(ddl.detach(Table(table, {}), association.target))
        workspace.run(workspace.addition(table))
    return "It was suspended, and could be dropped and added again." if left else "It was gone."


@asks(
    "Is a DMF still listed as in use after its table is dropped?",
    either_way="apply leaves a function for a later run while any use of it is listed.",
)
def dropping_a_table(workspace: Workspace) -> str:
    # A custom DMF could then not be dropped, and would be left behind.
    function = ObjectName("SNOWFLAKE", "CORE", "VARIANCE")
    table = workspace.attach(workspace.table(), f"{function} ON (N)")
    (association,) = workspace.association_ids(table)
    workspace.run(f"DROP TABLE {table}")
    uses = read_associations(workspace.warehouse, function_calls([function], table.database))
    return next((f"Yes, as {use.status}." for _, use in uses if use.id == association), "No.")


@assumes(
    "ALTER TABLE sets a dynamic table's schedule, and adds and drops its DMFs.",
    otherwise="apply fails on dynamic tables.",
)
def dmfs_on_a_dynamic_table(workspace: Workspace) -> str:
    table = workspace.dynamic_table(workspace.table())
    with must_work():
        (association,) = workspace.associations(workspace.attach(table))
        workspace.run(ddl.detach(Table(table, {}), association.target))
    return "It did."


@assumes(
    "ALTER ICEBERG TABLE sets an Iceberg table's schedule, and adds and drops its DMFs.",
    otherwise="apply fails on Iceberg tables.",
)
def dmfs_on_an_iceberg_table(workspace: Workspace) -> str:
    try:
        # Any other volume is a bucket of the user's, in which files would be left behind.
        storage = "CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = 'SNOWFLAKE_MANAGED'"
        table = Table(workspace.create("ICEBERG TABLE", f"(N NUMBER(9,0)) {storage}"), {}, TableKind.ICEBERG)
    except StatementError as error:
        raise SkippedError(f"It needs an Iceberg table in Snowflake's own storage: {error}") from None
    with must_work():
        workspace.run(ddl.set_schedule(table, YEARLY))
        workspace.run(f"ALTER ICEBERG TABLE {table.name} ADD DATA METRIC FUNCTION {NULL_COUNT}")
        (association,) = workspace.associations(table.name)
        workspace.run(ddl.detach(table, association.target))
    return "It did."


@assumes(
    "A DMF that a table has from its schema is marked as such, and a replacement of the table gets it again.",
    otherwise="publish refuses to change the columns of a table in such a schema, or leaves it without that DMF.",
)
def dmfs_of_the_schema(workspace: Workspace) -> str:
    table = Table(workspace.table(), {})
    # Nothing was attached to this table, so whatever it has is the schema's.
    before = read_attached(workspace.warehouse, [table], workspace.owner).get(table.name)
    if not before:
        raise SkippedError(
            "It needs a schema to which ALTER SCHEMA has added a DMF. The probes never alter the schema."
        )
    verdict(all(one.from_schema for one in before.values()), "Its level did not read back as SCHEMA.")
    workspace.run(f"CREATE OR REPLACE TABLE {table.name} (N NUMBER, M NUMBER) COPY GRANTS AS SELECT 1, 2")
    after = read_attached(workspace.warehouse, [table], workspace.owner).get(table.name, {})
    return verdict(after.keys() == before.keys(), f"The replacement had {len(after)} of the {len(before)}.")
