"""Probes of the metadata by which we tell when a table was last loaded.

The change token is what SYSTEM$LAST_CHANGE_COMMIT_TIME returns.
"""

from __future__ import annotations

from airflow_dq_provider.diagnose.probes.probe import asks, assumes, verdict
from airflow_dq_provider.diagnose.probes.workspace import NULL_COUNT, YEARLY, Workspace
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.model.tables import Table

_MINUTE = 60 * 10**6


@assumes(
    "Each kind of load moves the change token, to the time of its commit in nanoseconds.",
    otherwise="results takes a pass from before a load for a current one, and freshness misses loads.",
)
def loads_move_the_token(workspace: Workspace) -> str:
    table = workspace.table()
    for verb, rest in (
        ("INSERT INTO", "VALUES (2)"),
        ("UPDATE", "SET N = 3 WHERE N = 2"),
        ("DELETE FROM", "WHERE N = 3"),
        ("INSERT OVERWRITE INTO", "SELECT 4"),
        ("TRUNCATE TABLE", ""),
        ("CREATE OR REPLACE TABLE", "AS SELECT 5 AS N"),
    ):
        before = workspace.metadata(table)
        workspace.run(f"{verb} {table} {rest}")
        after = workspace.metadata(table)
        verdict(
            (after.committed or 0) > (before.committed or 0), f"{verb} took it from {before.token} to {after.token}."
        )
        verdict(abs((after.committed or 0) - after.altered) < _MINUTE, f"After {verb} it was far from LAST_ALTERED.")
    return "They all did."


@assumes(
    "A COMMENT, a new column, a schedule and attaching or suspending a DMF all leave the change token as it was.",
    otherwise="Freshness is no_data after such DDL or, if the new token is older than LAST_DDL, takes it for a load.",
)
def ddl_keeps_the_token(workspace: Workspace) -> str:
    table, moved, unseen = workspace.table(), [], []
    for what, statement in {
        "COMMENT": f"COMMENT ON TABLE {table} IS 'Loaded'",
        "ADD COLUMN": f"ALTER TABLE {table} ADD COLUMN M NUMBER",
        "a schedule": ddl.set_schedule(Table(table, {}), YEARLY),
        "attaching": workspace.addition(table),
        "suspending": f"ALTER TABLE {table} MODIFY DATA METRIC FUNCTION {NULL_COUNT} SUSPEND",
    }.items():
        before = workspace.metadata(table)
        workspace.run(statement)
        after = workspace.metadata(table)
        if after.token != before.token:
            moved.append(f"{what} (to {'before' if (after.committed or 0) < after.ddl else 'after'} LAST_DDL)")
        unseen += [what] if after.ddl == before.ddl else []
    verdict(not moved, f"These moved it: {', '.join(moved)}.")
    return f"They did. LAST_DDL moved for all{' but ' + ', '.join(unseen) if unseen else ''}."


@assumes(
    "A write that is rolled back leaves the change token as it was.",
    otherwise="A load that was rolled back counts as fresh data.",
)
def rollback_keeps_the_token(workspace: Workspace) -> str:
    table = workspace.table()
    before = workspace.metadata(table)
    workspace.in_transaction(f"INSERT INTO {table} VALUES (2)", "ROLLBACK")
    after = workspace.metadata(table)
    verdict(after.token == before.token, "The token moved.")
    return f"It did, and LAST_ALTERED {'stayed' if after.altered == before.altered else 'moved'}."


@asks(
    "Does DML that affects no row move the change token?",
    either_way="results confirms a change by query. Freshness from metadata counts such a statement as a load.",
)
def write_of_no_rows(workspace: Workspace) -> str:
    table = workspace.table()
    before = workspace.metadata(table)
    workspace.run(f"DELETE FROM {table} WHERE N = 2")
    return "No." if workspace.metadata(table).token == before.token else "Yes."


@assumes(
    "After a swap, the change token or CREATED is later than any earlier write of the table that now has the name.",
    otherwise="Freshness misses a swap, and a result from before it can pass for the table that was swapped in.",
)
def swap_shows_in_metadata(workspace: Workspace) -> str:
    staged, live = workspace.table(), workspace.table()
    before = workspace.metadata(staged), workspace.metadata(live)
    workspace.run(f"ALTER TABLE {live} SWAP WITH {staged}")
    after = workspace.metadata(live)
    verdict(after.changed > max(one.changed for one in before), "Neither told of the swap.")
    created = {before[0].created: "when the object was made", before[1].created: "when the name was made"}
    return f"It showed. CREATED was {created.get(after.created, 'the time of the swap')}."


@assumes(
    "A view's change token follows the loads of its table, and no DDL on that table.",
    otherwise="Freshness of a view misses loads, or takes DDL beneath it for one.",
)
def token_of_a_view(workspace: Workspace) -> str:
    table = workspace.table()
    view = workspace.create("VIEW", f"AS SELECT N FROM {table}")
    workspace.run(f"INSERT INTO {table} VALUES (2)")
    loaded = workspace.metadata(view)
    gap = abs((loaded.committed or 0) - workspace.metadata(table).changed)
    verdict(gap < 10**6, f"It was {gap} microseconds from the load.")
    workspace.run(f"COMMENT ON TABLE {table} IS 'Loaded'")
    verdict(workspace.metadata(view).token == loaded.token, "A COMMENT on the table moved it.")
    return f"It did. The view's ROW_COUNT is {'NULL' if loaded.rows is None else loaded.rows}."
