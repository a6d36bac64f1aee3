"""Probes of ACCESS_HISTORY. It lags by up to three hours, so they run only when given that long."""

from __future__ import annotations

from datetime import timedelta

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake.refusals import is_denied
from airflow_dq_provider.diagnose.probes.probe import SkippedError, Waiting, asks, assumes, verdict
from airflow_dq_provider.diagnose.probes.workspace import Workspace
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName

_LAG = timedelta(hours=4)
_NAME = 'O.VALUE:"objectName"::VARCHAR'


def _logged(workspace: Workspace, table: ObjectName) -> list[Row]:
    """Return the statements that the log says wrote to a table, however it spells the name."""
    stem = table.name.partition(" ")[0]
    try:
        rows = workspace.warehouse.query(
            f"SELECT {_NAME} AS NAME, Q.QUERY_TYPE, Q.ROWS_INSERTED, Q.TRANSACTION_ID\n"
            "FROM SNOWFLAKE.ACCOUNT_USAGE.ACCESS_HISTORY AS A\n"
            "JOIN SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY AS Q ON Q.QUERY_ID = A.QUERY_ID,\n"
            "LATERAL FLATTEN(INPUT => A.OBJECTS_MODIFIED) AS O\n"
            "WHERE A.QUERY_START_TIME >= DATEADD(DAY, -1, CURRENT_TIMESTAMP())\n"
            f"  AND Q.START_TIME >= DATEADD(DAY, -1, CURRENT_TIMESTAMP()) AND CONTAINS({_NAME}, '{stem}')"
        )
    except StatementError as error:
        if not is_denied(error):
            raise
        raise SkippedError("It needs the database role SNOWFLAKE.GOVERNANCE_VIEWER.") from None
    return [row for row in rows if row["NAME"].rstrip('"').endswith(table.name)]


def _inserts(workspace: Workspace, table: ObjectName) -> list[Row]:
    return [row for row in _logged(workspace, table) if row["QUERY_TYPE"] == "INSERT"]


def _transaction_of(workspace: Workspace, write: Row) -> list[str]:
    """Return the types of the statements that have this write's transaction id, in their order."""
    rows = workspace.warehouse.query(
        "SELECT QUERY_TYPE FROM SNOWFLAKE.ACCOUNT_USAGE.QUERY_HISTORY\n"
        "WHERE START_TIME >= DATEADD(DAY, -1, CURRENT_TIMESTAMP())\n"
        f"  AND TRANSACTION_ID <> 0 AND TRANSACTION_ID = {int(write['TRANSACTION_ID'] or 0)} ORDER BY START_TIME"
    )
    return [row["QUERY_TYPE"] for row in rows]


def _await_a_load(workspace: Workspace) -> Waiting[tuple[ObjectName, Row]]:
    """Load a new table whose name needs quotes, and wait until the log has caught up with that."""
    table = workspace.table(suffix=" odd")
    while not (loads := _inserts(workspace, table)):
        yield
    return table, loads[0]


@assumes(
    "ACCESS_HISTORY spells a table's name as it is stored, or with quotes where SQL needs them.",
    otherwise="Freshness from the audit log never finds the writes of a table whose name needs quotes.",
    takes=_LAG,
)
def names_in_the_audit_log(workspace: Workspace) -> Waiting[str]:
    table, load = yield from _await_a_load(workspace)
    verdict(load["ROWS_INSERTED"] == 1, f"An INSERT of one row was logged with {load['ROWS_INSERTED']}.")
    return verdict(load["NAME"] in (str(table), ".".join(table)), f"It was logged as {load['NAME']}.")


@asks(
    "Does ACCESS_HISTORY list a write that was rolled back, one of no rows, and a dynamic table's refresh?",
    either_way="We count only committed writes of some rows, and say no_data for a change that the log does not list.",
    takes=_LAG,
)
def writes_in_the_audit_log(workspace: Workspace) -> Waiting[str]:
    undone, idle = workspace.table(None), workspace.table(None)
    workspace.in_transaction(f"INSERT INTO {undone} VALUES (1)", "ROLLBACK")
    workspace.run(f"DELETE FROM {idle} WHERE N = 2")
    tables = {"the rollback": undone, "no rows": idle, "the refresh": workspace.dynamic_table(workspace.table())}
    yield from _await_a_load(workspace)
    listed = [
        write
        for write, table in tables.items()
        if any(not row["QUERY_TYPE"].startswith("CREATE") for row in _logged(workspace, table))
    ]
    return f"It lists: {', '.join(listed)}." if listed else "It lists none of them."


@assumes(
    "In QUERY_HISTORY, a write shares its TRANSACTION_ID with the COMMIT or ROLLBACK that ends it.",
    otherwise="Freshness from the audit log is no_data after a committed transaction, or counts one that was undone.",
    takes=_LAG,
)
def transactions_in_the_audit_log(workspace: Workspace) -> Waiting[str]:
    tables = {"COMMIT": workspace.table(None), "ROLLBACK": workspace.table(None)}
    workspace.in_transaction(f"INSERT INTO {tables['COMMIT']} VALUES (1)", "COMMIT")
    workspace.in_transaction(f"INSERT INTO {tables['ROLLBACK']} VALUES (1)", "ROLLBACK")
    _, autocommitted = yield from _await_a_load(workspace)
    while not _inserts(workspace, tables["COMMIT"]):
        yield
    # A log that leaves out the write that was rolled back does no harm.
    found = {
        end: _transaction_of(workspace, write) for end, table in tables.items() for write in _inserts(workspace, table)
    }
    alone = _transaction_of(workspace, autocommitted)
    holds = all(end in types for end, types in found.items()) and (len(alone) < 2 or "COMMIT" in alone)
    listed = "; ".join(", ".join(types) or "no id" for types in (*found.values(), alone))
    return verdict(holds, f"The transactions, and last an autocommitted write, read: {listed}.")
