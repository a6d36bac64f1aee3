"""Probes of attaching DMFs, and of reading them back."""

from __future__ import annotations

import json

from airflow_dq_provider.diagnose.probes.probe import asks, assumes, describe_acceptance, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import NULL_COUNT, YEARLY, Workspace
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.encoding import NO_DATA
from airflow_dq_provider.dmf.compile.naming import ExpectationTag
from airflow_dq_provider.dmf.deploy.associations import read_schedule
from airflow_dq_provider.dmf.deploy.error_messages import is_race
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.spec.schedules import meaning
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.expectation import equivalent

_PLANS_AGAIN = "When two applies overlap, one fails instead of planning again."


@assumes(
    "Adding an association twice leaves one, and either does nothing or fails in words that we recognise.",
    otherwise=_PLANS_AGAIN,
)
def adding_twice(workspace: Workspace) -> str:
    dmf = f"{NULL_COUNT} EXPECTATION ONE (VALUE = 0)"
    table = workspace.attach(workspace.table(), dmf)
    refusal = workspace.refusal(workspace.addition(table, dmf))
    verdict(len(workspace.references(table)) == 1, "The table has two associations.")
    return verdict(not refusal or is_race(refusal), f"It failed: {refusal}" if refusal else "It did nothing.")


@assumes(
    "Dropping an association or an expectation that is gone does nothing, or fails in words that we recognise.",
    otherwise=_PLANS_AGAIN,
)
def dropping_twice(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table())
    (association,) = workspace.associations(table)
    detach = ddl.detach(Table(table, {}), association.target)
    expectation = workspace.refusal(ddl.drop_expectations(Table(table, {}), association.target, ["ABSENT"]))
    workspace.run(detach)
    refusals = list(filter(None, [expectation, workspace.refusal(detach)]))
    return verdict(all(map(is_race, refusals)), f"It failed: {' '.join(refusals)}" if refusals else "It did nothing.")


@assumes(
    "A statement that adds several DMFs fails if one of them is wrong.",
    otherwise="apply reports success for a DMF that is not attached.",
)
def one_bad_dmf_among_several(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table(), "SNOWFLAKE.CORE.UNIQUE_COUNT ON (N)")
    refusal = workspace.refusal(workspace.addition(table, NULL_COUNT, "SNOWFLAKE.CORE.NULL_COUNT ON (ABSENT)"))
    verdict(refusal and not is_race(refusal), f"It gave: {refusal or 'no error.'}")
    return f"It failed, and {'attached the other' if len(workspace.references(table)) > 1 else 'attached none'}."


@assumes(
    "An expectation reads back with its long name, and with the meaning of its 38-digit constants.",
    otherwise="plan never comes up empty, or apply takes our own DMFs for someone else's.",
)
def expectations_read_back(workspace: Workspace) -> str:
    tag = ExpectationTag("0123456789AB", variant="CDEF")
    written = f"VALUE = {NO_DATA} OR (VALUE >= -0.5 AND VALUE <= {10**37 + 1})"
    table = workspace.table()
    with must_work():
        workspace.attach(table, f"{NULL_COUNT} EXPECTATION {tag.name(workspace.owner, 'long ' * 20)} ({written})")
        ((read,),) = (association.expectations for association in workspace.associations(table))
    verdict(read.tag == tag, f"Its name read back as {read.name}.")
    spelling = "as written" if read.expression == written else f"as {read.expression}"
    return verdict(equivalent(read.expression, written), f"It read back {spelling}.")


@assumes(
    "An association reads back with its FILTER, its EXECUTE AS ROLE, its anomaly detection and its level.",
    otherwise="A filter that someone adds to our DMF goes unnoticed and can hide bad rows, or every apply reattaches.",
)
def options_read_back(workspace: Workspace) -> str:
    table, role = workspace.table(), workspace.value("SELECT CURRENT_ROLE()")
    workspace.attach(table, f"{NULL_COUNT} FILTER (N > 0) EXECUTE AS ROLE {quoting.qualified(role)}")
    workspace.run(
        workspace.addition(table, "SNOWFLAKE.CORE.ROW_COUNT ON () ANOMALY_DETECTION = TRUE SENSITIVITY = 'LOW'")
    )
    with must_work():
        read = {one.target.function.name: one for one in workspace.associations(table)}
        found = {
            "filter": read["NULL_COUNT"].filter and not read["ROW_COUNT"].filter,
            "role": (read["NULL_COUNT"].role, read["ROW_COUNT"].role) == (role, None),
            "anomaly detection": (read["NULL_COUNT"].anomaly_detection, read["ROW_COUNT"].anomaly_detection)
            == (None, "low"),
            "level": all(str(row.get("LEVEL")).upper() == "TABLE" for row in workspace.references(table)),
        }
    wrong = [option for option, right in found.items() if not right]
    return verdict(not wrong, f"These did not: {', '.join(wrong)}." if wrong else "They all read back.")


@assumes(
    "ACCEPTED_VALUES reads back with its column alone, and can be dropped without its lambda.",
    otherwise="apply cannot find or remove a 'type: dmf' assertion that has a predicate.",
)
def accepted_values(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table(), "SNOWFLAKE.CORE.ACCEPTED_VALUES ON (N, N -> N IN (1, 2))")
    with must_work():
        (association,) = workspace.associations(table)
        verdict(association.target.columns == ("N",), f"It read back as {association.target}.")
        workspace.run(ddl.detach(Table(table, {}), association.target))
    return verdict(not workspace.references(table), "The DROP was accepted.")


@assumes(
    "We can read an association that has a second table as an argument.",
    otherwise="plan and apply fail on a table where someone else has attached such a DMF.",
)
def second_table_argument(workspace: Workspace) -> str:
    dmf = f"SNOWFLAKE.CORE.REFERENTIAL_INTEGRITY_COUNT ON (N, TABLE({workspace.table()}(N)))"
    table = workspace.attach(workspace.table(), dmf)
    try:
        with must_work():
            (association,), (row,) = workspace.associations(table), workspace.references(table)
            domains = ", ".join(argument["domain"] for argument in json.loads(row["REF_ARGUMENTS"]))
    finally:  # The cleaning up cannot spell this association.
        workspace.run(f"ALTER TABLE {table} DROP DATA METRIC FUNCTION {dmf}")
    return verdict(association.target.columns[:1] == ("N",), f"Its arguments read back as {domains}.")


@assumes(
    "We can match an association to a table and a column whose names need quotes.",
    otherwise="Every apply tries to attach the DMFs of such a table again, and results never finds them.",
)
def names_that_need_quotes(workspace: Workspace) -> str:
    table = workspace.table(columns='"Unit Price" NUMBER', suffix=" odd")
    workspace.attach(table, 'SNOWFLAKE.CORE.NULL_COUNT ON ("Unit Price")')
    with must_work():
        columns, (row,) = [one.target.columns for one in workspace.associations(table)], workspace.references(table)
    quotes = "in" if row["REF_ENTITY_NAME"].startswith('"') else "without"
    return verdict(
        columns == [("Unit Price",)], f"The table's name read back {quotes} quotes, with the columns {columns}."
    )


@assumes(
    "Schedules of 5, 15, 720 and 1,440 minutes, and the empty one, read back with their meaning.",
    otherwise="Every apply sets the schedule again, and runs that were missed go unnoticed.",
)
def schedules_read_back(workspace: Workspace) -> str:
    spellings = []
    for schedule in ("5 MINUTE", "15 MINUTE", "720 MINUTE", "1440 MINUTE", ""):
        # A new association takes the schedule at once. The empty one only stops those that exist.
        table = workspace.attach(workspace.table(None), schedule=schedule or YEARLY)
        with must_work():
            workspace.run(ddl.set_schedule(Table(table, {}), schedule))
            (association,) = workspace.associations(table)
            read = [read_schedule(workspace.warehouse, table)]
            read += [association.schedule] if schedule or "PENDING" not in association.status else []
        workspace.run(ddl.detach(Table(table, {}), association.target))
        verdict({meaning(one) for one in read} == {meaning(schedule)}, f"'{schedule}' read back as {read}.")
        spellings.append(f"'{schedule}' as {' and '.join(map(repr, read))}")
    return f"They read back: {'; '.join(spellings)}."


@assumes(
    "An association that was suspended by hand says so, and RESUME starts it under the same id.",
    otherwise="apply does not resume it, and results trusts its last pass until two runs are missed.",
)
def suspending_and_resuming(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table())
    workspace.run(f"ALTER TABLE {table} MODIFY DATA METRIC FUNCTION {NULL_COUNT} SUSPEND")
    with must_work():
        (stopped,) = workspace.associations(table)
        workspace.run(ddl.resume(Table(table, {}), stopped.target))
        (resumed,) = workspace.associations(table)
    verdict(resumed.id == stopped.id, "RESUME gave it another id.")
    holds = stopped.suspended_for == "BY_USER_ACTION" and resumed.status.startswith("STARTED")
    return verdict(holds, f"It read {stopped.status}, and then {resumed.status}.")


@asks(
    "Does an expectation take BETWEEN, or VALUE on the right?",
    either_way="Ours use neither. A raw 'expectation' that Snowflake refuses is that assertion's error.",
)
def other_forms_of_expectation(workspace: Workspace) -> str:
    table = workspace.attach(workspace.table())
    add = f"ALTER TABLE {table} MODIFY DATA METRIC FUNCTION {NULL_COUNT} ADD EXPECTATION"
    forms = enumerate(("VALUE BETWEEN 0 AND 1", "1 > VALUE"))
    return describe_acceptance({form: workspace.refusal(f"{add} FORM_{number} ({form})") for number, form in forms})
