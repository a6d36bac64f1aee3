"""Probes that wait for Snowflake to run a DMF.

Their tables are all on TRIGGER_ON_CHANGES. So each DMF runs once for each write, and one that a killed run leaves
behind never runs again.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.adapters.snowflake.refusals import is_denied
from airflow_dq_provider.diagnose.probes.probe import SkippedError, Waiting, asks, assumes, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import NULL_COUNT, Workspace
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.encoding import NO_DATA, Encoding
from airflow_dq_provider.dmf.deploy.associations import entity_arguments, unquoted
from airflow_dq_provider.dmf.results.results_query import RESULT_DELAY, RESULTS, Cursor, read_anomaly_rows
from airflow_dq_provider.metrics.catalog import METRICS
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.sql import quoting

_ROW_COUNT = "SNOWFLAKE.CORE.ROW_COUNT ON ()"
_SECOND = 10**6
_TIMES = ", ".join(
    f"DATE_PART(EPOCH_MICROSECOND, {name}_TIME) AS {name}" for name in ("SCHEDULED", "CHANGE_COMMIT", "MEASUREMENT")
)


def _on_change(workspace: Workspace, *dmfs: str, columns: str = "N NUMBER", rows: str | None = None) -> ObjectName:
    return workspace.attach(workspace.table(rows, columns), *dmfs, schedule="TRIGGER_ON_CHANGES")


def _custom(workspace: Workspace, value: str, type_: str = "NUMBER") -> ObjectName:
    """Return an empty table with a custom DMF that gives this value."""
    function = workspace.function(f"SELECT {value} FROM R", type_)
    return _on_change(workspace, f"{function} ON (N)", columns=f"N {type_}")


def _results(workspace: Workspace, table: ObjectName) -> list[Row]:
    """Return the results of the DMFs that the probes attached, oldest first, with times in epoch microseconds."""
    columns = f"REFERENCE_ID, METRIC_NAME, TABLE_NAME, VALUE, {_TIMES}"
    call = f"{RESULTS}({entity_arguments(Table(table, {}))})"
    rows = workspace.warehouse.query(f"SELECT {columns} FROM TABLE({call}) ORDER BY MEASUREMENT_TIME")
    ours = workspace.association_ids(table) if rows else ()
    return [row for row in rows if row["REFERENCE_ID"] in ours]


def _await(workspace: Workspace, table: ObjectName, enough: Callable[[list[Row]], object] = bool) -> Waiting[list[Row]]:
    while not enough(rows := _results(workspace, table)):
        yield
    return rows


def _after_loading(workspace: Workspace, table: ObjectName, rows: str) -> Waiting[Row]:
    workspace.run(f"INSERT INTO {table} VALUES {rows}")
    return (yield from _await(workspace, table))[-1]


def _await_any_run(workspace: Workspace) -> Waiting[None]:
    """Wait until a run that is due would have shown: as long as a load of another table takes, and half again."""
    witness, started = _on_change(workspace), time.monotonic()
    yield from _after_loading(workspace, witness, "(1)")
    until = time.monotonic() + (time.monotonic() - started) / 2
    while time.monotonic() < until:
        yield


def _number(row: Row) -> Decimal | None:
    return Encoding.PLAIN.decode(row["VALUE"]).value


@assumes(
    "A scheduled result keeps all of its 38 digits.",
    otherwise="The marker for 'no data' reads as a number, and large or fractional values are misjudged.",
)
def result_keeps_38_digits(workspace: Workspace) -> Waiting[str]:
    dmfs = [f"{workspace.function(f'SELECT {extreme}(N) FROM R')} ON (N)" for extreme in ("MIN", "MAX")]
    table, numbers = _on_change(workspace, *dmfs), [NO_DATA + 1, 10**37 + 1]
    workspace.run(f"INSERT INTO {table} VALUES ({numbers[0]}), ({numbers[1]})")
    rows = yield from _await(workspace, table, lambda rows: len({row["METRIC_NAME"] for row in rows}) == 2)
    with must_work():
        stored = sorted({Decimal(row["VALUE"]) for row in rows})
    return verdict(stored == numbers, f"They were stored as {' and '.join(map(str, stored))}.")


@assumes(
    "On a table without rows, each system DMF that we use is stored as 0.",
    otherwise="A count on an empty table is no_data or wrong as a DMF, and 0 by query.",
)
def system_counts_of_no_rows(workspace: Workspace) -> Waiting[str]:
    column_of = {"NUMBER": "N", "VARCHAR": "T", "TIMESTAMP_LTZ": "MOMENT"}
    arguments = {one.system: column_of[one.system_types[0]] for one in METRICS.values() if one.system}
    dmfs = [f"SNOWFLAKE.CORE.{name} ON ({column})" for name, column in (arguments | {"ROW_COUNT": ""}).items()]
    columns = ", ".join(f"{column} {type_}" for type_, column in column_of.items())
    table = _on_change(workspace, *dmfs, columns=columns, rows="(1, 'a', NULL)")
    workspace.run(f"DELETE FROM {table} WHERE N = 1")

    def latest(rows: list[Row]) -> dict[str, Decimal | None]:
        return {row["METRIC_NAME"]: _number(row) for row in rows}

    values = latest((yield from _await(workspace, table, lambda rows: len(latest(rows)) == len(dmfs))))
    wrong = [f"{name} gave {value}" for name, value in values.items() if value != 0]
    return verdict(not wrong, f"{'; '.join(wrong)}." if wrong else f"All {len(dmfs)} gave 0.")


@asks("How is a NULL result stored?", either_way="Our DMFs never return NULL. They have a marker for 'no data'.")
def null_result(workspace: Workspace) -> Waiting[str]:
    row = yield from _after_loading(workspace, _custom(workspace, "MAX(N)"), "(NULL)")
    return f"It is stored as {row['VALUE']}."


@assumes("A run that fails stores no number.", otherwise="A DMF that fails reads as no failing rows, and passes.")
def failed_run(workspace: Workspace) -> Waiting[str]:
    table = _custom(workspace, "CAST(MAX(1 / N) AS NUMBER)")
    workspace.run(f"INSERT INTO {table} VALUES (0)")
    yield from _await_any_run(workspace)
    rows = _results(workspace, table)
    observed = f"It left a row with the value {rows[0]['VALUE']}." if rows else "It left no row."
    return verdict(all(_number(row) is None for row in rows), observed)


@assumes("We can parse a stored FLOAT.", otherwise="A 'type: dmf' assertion on a FLOAT column is an error.")
def float_result(workspace: Workspace) -> Waiting[str]:
    table = _on_change(workspace, "SNOWFLAKE.CORE.MAX ON (N)", columns="N FLOAT")
    row = yield from _after_loading(workspace, table, "(0.00025)")
    return verdict(_number(row) == Decimal("0.00025"), f"0.00025 arrived as {row['VALUE']}.")


@assumes(
    "The scheduled time of an on-change run is near the change, and the run measures within 15 minutes.",
    otherwise="future_timestamp_count judges by the wrong clock, or a slow DMF is taken to have missed a load.",
)
def time_of_a_run_after_a_change(workspace: Workspace) -> Waiting[str]:
    table = _custom(workspace, "DATE_PART(EPOCH_SECOND, SNOWFLAKE.CORE.DATA_METRIC_SCHEDULED_TIME()) - MAX(N)")
    workspace.run(f"INSERT INTO {table} SELECT DATE_PART(EPOCH_SECOND, CURRENT_TIMESTAMP())")
    row, *_ = yield from _await(workspace, table)
    with must_work():
        clock, measured = int(row["VALUE"]), (row["MEASUREMENT"] - workspace.metadata(table).altered) // _SECOND
    observed = f"It was scheduled for {clock}s after the load, and measured {measured}s after."
    return verdict(clock >= -60 and max(clock, measured) <= RESULT_DELAY.total_seconds(), observed)


@assumes(
    "A result holds every write up to its SCHEDULED_TIME, and its CHANGE_COMMIT_TIME is the table's change token.",
    otherwise="results takes a pass from before a load for a pass of that load, or measures by query without need.",
)
def writes_that_a_result_covers(workspace: Workspace) -> Waiting[str]:
    table, commits = _on_change(workspace, _ROW_COUNT), []
    for _ in range(3):
        workspace.run(f"INSERT INTO {table} VALUES (1)")
        commits.append(workspace.metadata(table).changed)
    rows = yield from _await(workspace, table, lambda rows: any(_number(row) == len(commits) for row in rows))
    with must_work():
        for row in rows:
            due = sum(commit <= row["SCHEDULED"] for commit in commits)
            verdict(int(row["VALUE"]) >= due, f"A run that was scheduled after {due} loads saw {row['VALUE']}.")
        gap = max(min(abs(row["CHANGE_COMMIT"] - commit) for commit in commits) for row in rows)
    return verdict(
        gap <= _SECOND, f"Runs after 3 loads: {len(rows)}. Their commit times were off by {gap} microseconds."
    )


@assumes(
    "A result keeps the name that its table had at the time of the run, even one that needs quotes.",
    otherwise="After a swap, results takes the pass of a staging table for a pass of the published one.",
)
def table_name_in_a_result(workspace: Workspace) -> Waiting[str]:
    table, renamed = workspace.table(None, suffix=" odd"), workspace.reserve("TABLE")
    yield from _after_loading(workspace, workspace.attach(table, schedule="TRIGGER_ON_CHANGES"), "(1)")
    workspace.run(f"ALTER TABLE {table} RENAME TO {renamed}")
    if not (rows := _results(workspace, renamed)):
        return "After a rename, the earlier result no longer showed."
    return verdict(unquoted(rows[0]["TABLE_NAME"]) == table.name, f"After a rename it read {rows[0]['TABLE_NAME']}.")


@asks(
    "Do DML of no rows, a swap or a RESUME start an on-change DMF?",
    either_way="Where a table may have changed since its last result, results measures by query.",
)
def what_starts_a_run(workspace: Workspace) -> Waiting[str]:
    idle, swapped, resumed = (_on_change(workspace, rows="(1)") for _ in range(3))
    workspace.run(f"DELETE FROM {idle} WHERE N = 2", f"ALTER TABLE {swapped} SWAP WITH {(other := workspace.table())}")
    modify = f"ALTER TABLE {resumed} MODIFY DATA METRIC FUNCTION {NULL_COUNT}"
    workspace.run(f"{modify} SUSPEND", f"INSERT INTO {resumed} VALUES (2)")
    yield from _await_any_run(workspace)
    workspace.run(f"{modify} RESUME")
    yield from _await_any_run(workspace)
    tables = {"DML of no rows": idle, "a swap": other, "a RESUME after a load": resumed}
    started = [cause for cause, table in tables.items() if _results(workspace, table)]
    return f"These did: {', '.join(started)}." if started else "None of them did."


@asks(
    "In which time zone do scheduled DMFs run?",
    either_way="Our SQL names its zones. It matters only to your own SQL, if that mixes times with and without one.",
)
def zone_of_scheduled_runs(workspace: Workspace) -> Waiting[str]:
    table = _custom(workspace, "MAX(DATE_PART(EPOCH_SECOND, CAST(N AS TIMESTAMP_LTZ)))", "TIMESTAMP_NTZ")
    row = yield from _after_loading(workspace, table, "('1970-01-01')")
    return f"In January it is UTC{-int(row['VALUE']) / 3600:+g}."


@asks(
    "Does the results function still show the rows of an association that was dropped?",
    either_way="With the viewer role we read the view. Without it, a replaced DMF's last results may go unrecorded.",
)
def results_of_a_removed_association(workspace: Workspace) -> Waiting[str]:
    table = _on_change(workspace, "SNOWFLAKE.CORE.UNIQUE_COUNT ON (N)", NULL_COUNT)
    removed, _ = workspace.associations(table)
    workspace.run(f"INSERT INTO {table} VALUES (1)")
    yield from _await(workspace, table, lambda rows: removed.id in (row["REFERENCE_ID"] for row in rows))
    workspace.run(ddl.detach(Table(table, {}), removed.target))
    call = f"{RESULTS}({entity_arguments(Table(table, {}))})"
    shown = workspace.value(f"SELECT COUNT(*) FROM TABLE({call}) WHERE REFERENCE_ID = {quoting.text(removed.id)}")
    return "Yes." if shown else "No."


@asks(
    "Does a FILTER narrow a table that the DMF's body names?",
    either_way="We write filters into the body, and ignore the results of our DMF while someone's FILTER is on it.",
)
def filter_and_a_named_table(workspace: Workspace) -> Waiting[str]:
    table = workspace.table(None)
    dmf = f"{workspace.function(f'SELECT COUNT(*) FROM {table}')} ON (N) FILTER (N > 1)"
    row = yield from _after_loading(workspace, workspace.attach(table, dmf, schedule="TRIGGER_ON_CHANGES"), "(1), (2)")
    return f"{'Yes' if _number(row) == 1 else 'No'}: it counted {row['VALUE']} of the 2 rows."


@assumes(
    "An anomaly verdict has the value of the result that it judges, and a time within 15 minutes of it.",
    otherwise="An assertion with anomaly_detection is no_data once its training has ended.",
    takes=timedelta(hours=1),
)
def anomaly_verdicts(workspace: Workspace) -> Waiting[str]:
    # On this schedule, training is documented to take two runs instead of two weeks.
    table = workspace.table(None)
    workspace.attach(table, "SNOWFLAKE.CORE.FRESHNESS ON () ANOMALY_DETECTION = TRUE", schedule="TRIGGER_ON_CHANGES")
    cursors = [Cursor(association, 0, None) for association in workspace.association_ids(table)]
    try:
        rows = read_anomaly_rows(workspace.warehouse, cursors)
    except StatementError as error:
        if not is_denied(error):
            raise
        raise SkippedError("It needs the application role SNOWFLAKE.DATA_QUALITY_MONITORING_VIEWER.") from None
    results: list[Row] = []
    while not (judged := [row for row in rows if row["IS_ANOMALY"] is not None]):
        workspace.run(f"INSERT INTO {table} VALUES (1)")
        while len(results) == len(found := _results(workspace, table)):
            yield
        results, rows = found, read_anomaly_rows(workspace.warehouse, cursors)
    first = min(judged, key=lambda row: int(row["AT_MICROS"]))
    gaps = [int(first["AT_MICROS"] - row["MEASUREMENT"]) for row in results if _number(row) == _number(first)]
    verdict(gaps, "No result had the first verdict's value.")
    gap = min(gaps, key=abs) / _SECOND
    when = f"{abs(gap):g}s {'later' if gap > 0 else 'earlier'} than" if gap else "the same as that of"
    observed = (
        f"It wrote {'no' if len(rows) == len(judged) else 'some'} rows while it trained. "
        f"The first verdict showed after {len(results)} runs, with a time {when} its result."
    )
    return verdict(abs(gap) <= RESULT_DELAY.total_seconds(), observed)
