"""Probes of defining a custom DMF, and of calling it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from airflow_dq_provider.diagnose.probes.probe import asks, assumes, describe_acceptance, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import COLLATED, DMF, Workspace
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.compiler import compile_custom
from airflow_dq_provider.dmf.compile.encoding import judge_stored
from airflow_dq_provider.dmf.compile.naming import Signature
from airflow_dq_provider.dmf.deploy.associations import read_functions, read_uses
from airflow_dq_provider.metrics.binding import bind_all
from airflow_dq_provider.model.names import ObjectName, TableRef
from airflow_dq_provider.model.result import Status
from airflow_dq_provider.spec.loader import load_entries
from airflow_dq_provider.spec.settings import Options
from airflow_dq_provider.sql import quoting

_COUNT = "SELECT COUNT(N) FROM R"
_KNOWN_VALUES = {
    ("min", "N"): -1.5,
    ("sum", "N"): 4,
    ("mean", "N"): 1,
    ("median", "N"): 0.25,
    ("stddev", "N"): 2.791355704,
    ("duplicate_count", "N"): 1,
    ("unique_percentage", "N"): 75,
    ("outlier_count", "N"): 0,
    ("null_percentage", "T"): 25,
    ("empty_count", "T"): 2,
    ("max_length", "T"): 3,
    ("case_format_violation_count", "T"): 0,
}


@assumes(
    "A custom DMF takes decimals, FLOAT and TIMESTAMP_TZ columns, and their values arrive unchanged.",
    otherwise="apply fails for such columns, or their DMFs judge rounded values and can pass bad rows.",
)
def arguments_arrive_unchanged(workspace: Workspace) -> str:
    changed = []
    for column, declared, value in (
        ("NUMBER(12,3)", "NUMBER(38,3)", "1.005"),
        ("FLOAT", "FLOAT", "0.25"),
        ("TIMESTAMP_TZ(9)", "TIMESTAMP_TZ", "'2024-03-10 13:30:00.125 +02:00'"),
    ):
        table = workspace.table(f"({value})", f"N {column}")
        with must_work():
            function = workspace.function(f"SELECT COUNT_IF(N = CAST({value} AS {column})) FROM R", declared)
            workspace.attach(table, f"{function} ON (N)")
            changed += [] if workspace.value(f"SELECT {function}(SELECT N FROM {table})") == 1 else [column]
    return verdict(not changed, f"Values of {', '.join(changed)} changed." if changed else "They arrived unchanged.")


@asks(
    "Does a custom DMF take VARIANT, OBJECT, BINARY and TIME columns?",
    either_way="Our DMFs read such a column by name. Only a table with no other column cannot have one.",
)
def other_argument_types(workspace: Workspace) -> str:
    return describe_acceptance(
        {
            type_: workspace.refusal_to_create(
                DMF, workspace.function_definition("SELECT COUNT(*) FROM R", type_), type_
            )
            for type_ in ("VARIANT", "OBJECT", "BINARY", "TIME")
        }
    )


@asks("Does an argument declared as NUMBER round a decimal column?", either_way="Our DMFs declare each column's scale.")
def bare_number_argument(workspace: Workspace) -> str:
    table = workspace.table("(1.25)", "N NUMBER(9,2)")
    function = workspace.function("SELECT CAST(MAX(N) * 100 AS NUMBER) FROM R")
    return f"1.25 arrived as {workspace.value(f'SELECT {function}(SELECT N FROM {table})')} hundredths."


@asks("Does a custom DMF keep a fraction?", either_way="Our DMFs encode fractions as whole numbers.")
def fraction_from_a_custom_dmf(workspace: Workspace) -> str:
    table, function = workspace.table("(5)"), workspace.function("SELECT MAX(N) / 4 FROM R")
    return f"5 / 4 gave {workspace.value(f'SELECT {function}(SELECT N FROM {table})')}."


@asks(
    "Can a DMF's body use the date, chance or the session?",
    either_way="An assertion whose SQL uses them runs in the pipeline, and never as a DMF.",
)
def volatile_functions_in_a_body(workspace: Workspace) -> str:
    return describe_acceptance(
        {
            call: workspace.refusal_to_create(
                DMF, workspace.function_definition(f"{_COUNT} WHERE {call} IS NOT NULL"), "NUMBER"
            )
            for call in ("CURRENT_DATE()", "SYSDATE()", "RANDOM()", "CURRENT_ROLE()")
        }
    )


@assumes(
    "Snowflake accepts the DMFs that we write for metrics, and they give the right values.",
    otherwise="apply fails for those metrics, or their verdicts are wrong.",
)
def our_metrics_as_dmfs(workspace: Workspace) -> str:
    table = workspace.table("(-1.5, 'a b'), (0.25, ' '), (0.25, '12'), (5, NULL)", "N NUMBER(20,12), T VARCHAR")
    return _compare_metrics(workspace, table, _KNOWN_VALUES)


@assumes(
    "We can read a column's collation, and the DMFs that we write compare by it.",
    otherwise="On a case-insensitive column, a DMF misses duplicates that a query finds.",
)
def our_dmfs_keep_a_collation(workspace: Workspace) -> str:
    table = workspace.table("('a'), ('A'), ('b')", COLLATED)
    return _compare_metrics(workspace, table, {("unique_count", "N"): 2, ("duplicate_count", "N"): 1})


def _compare_metrics(workspace: Workspace, table: ObjectName, known: Mapping[tuple[str, str], float]) -> str:
    """Compile each metric of a column to a custom DMF as ``apply`` does, call it, and compare its value."""
    entries = [
        {"entity": str(table), "type": "field", "field": field, "metric": metric, "name": metric}
        | {"condition": {"type": "equal_to", "value": value}, "schedule": {"type": "on_table_change"}}
        for (metric, field), value in known.items()
    ]
    project = load_entries(entries, Options(dmf_schema=str(workspace.schema)))
    bindings = bind_all(project.assertions, workspace.warehouse.catalog([TableRef.exactly(table)])).bound
    wrong = []
    for dmf in (compile_custom(bound, project.settings) for bound in bindings):
        assert dmf.function
        name = workspace.reserve(DMF, takes=", ".join(dmf.function.signature.types))
        with must_work():
            workspace.run(ddl.create_function(replace(dmf.function, name=name)))
            columns = ", ".join(map(quoting.quoted, dmf.target.columns))
            stored = workspace.value(f"SELECT {name}(SELECT {columns} FROM {table})")
        if judge_stored(dmf.rule, dmf.encoding, stored).status is not Status.PASS:
            wrong.append(f"{dmf.bound.assertion.name} gave {dmf.encoding.decode(stored).value}")
    verdict(not wrong, f"{'; '.join(wrong)}.")
    return verdict(len(bindings) == len(entries), f"{len(bindings)} of {len(entries)} metrics gave the right value.")


@assumes(
    "A text literal in a DMF's body is unescaped once, whether the body is in $$ or in single quotes.",
    otherwise="A value or pattern with a backslash or a quote means something else in a DMF, so verdicts are wrong.",
)
def literals_in_a_body(workspace: Workspace) -> str:
    for quotes, text in (("$$", "a\\d'\n"), ("single quotes", "a\\d'\n$$")):
        table = workspace.table(f"({quoting.text(text)})", "N VARCHAR")
        with must_work():
            function = workspace.function(f"SELECT MAX(LENGTH(N)) FROM R WHERE N = {quoting.text(text)}", "VARCHAR")
            length = workspace.value(f"SELECT {function}(SELECT N FROM {table})")
        verdict(length == len(text), f"In {quotes}, the literal did not equal the same text in a table.")
    return "In both, the literal equalled the same text in a table."


@assumes(
    "A DMF's comment of 4,000 characters reads back whole.",
    otherwise="We know our functions by the end of their comments, so those with long descriptions are never dropped.",
)
def long_comment(workspace: Workspace) -> str:
    signature = Signature(workspace.owner, "0", ("NUMBER",))
    workspace.function(_COUNT)  # So that a role which cannot make any DMF is not taken for a broken assumption.
    with must_work():
        function = workspace.function(_COUNT, comment=f"{'Words. ' * 600}{signature}")
        whole = read_functions(workspace.warehouse, workspace.schema, workspace.owner).get(function) == [signature]
    return verdict(whole, "It read back whole." if whole else "Its end was lost.")


@assumes(
    "A DMF is listed as in use while it is attached. Once detached, it can be dropped by its declared types.",
    otherwise="apply and destroy fail as they drop functions that nothing uses, or leave them behind.",
)
def dropping_a_function(workspace: Workspace) -> str:
    function = workspace.function(_COUNT, "NUMBER(38,2)")
    table = workspace.attach(workspace.table(columns="N NUMBER(9,2)"), f"{function} ON (N)")
    attached = workspace.association_ids(table)
    with must_work():
        verdict(read_uses(workspace.warehouse, [function]) == {function: attached}, "Its use was not listed.")
        workspace.run(f"ALTER TABLE {table} DROP DATA METRIC FUNCTION {function} ON (N)")
        workspace.run(ddl.drop_function(function, ["NUMBER(38,2)"]))
        left = function in read_functions(workspace.warehouse, workspace.schema, workspace.owner)
    return verdict(not left, "It was still there after the DROP." if left else "It was listed, and then dropped.")


@asks(
    "Can a DMF be replaced while it is attached?",
    either_way="apply detaches it first. Only the compiled scripts of the datahub style say CREATE OR REPLACE.",
)
def replacing_an_attached_dmf(workspace: Workspace) -> str:
    function = workspace.function(_COUNT)
    table = workspace.attach(workspace.table(), f"{function} ON (N)")
    definition = workspace.function_definition("SELECT MAX(N) FROM R")
    if refusal := workspace.refusal(f"CREATE OR REPLACE DATA METRIC FUNCTION {function} {definition}"):
        return f"No: {refusal}"
    return (
        f"Yes, and its association is then {', '.join(one.status for one in workspace.associations(table)) or 'gone'}."
    )


@asks("Can CREATE OR ALTER change a DMF's body?", either_way="A changed body gets a new name, or is dropped first.")
def altering_a_body(workspace: Workspace) -> str:
    table, function = workspace.table("(5)"), workspace.function(_COUNT)
    definition = workspace.function_definition("SELECT MAX(N) FROM R")
    if refusal := workspace.refusal(f"CREATE OR ALTER DATA METRIC FUNCTION {function} {definition}"):
        return f"No: {refusal}"
    return "Yes." if workspace.value(f"SELECT {function}(SELECT N FROM {table})") == 5 else "No: it kept the old body."


@asks("Can a custom DMF be attached with ON ()?", either_way="Ours always take a column, even if they do not read it.")
def custom_dmf_without_a_column(workspace: Workspace) -> str:
    table, function = workspace.attach(workspace.table()), workspace.function("SELECT COUNT(*) FROM R")
    refusal = workspace.refusal(workspace.addition(table, f"{function} ON ()"))
    return f"No: {refusal}" if refusal else "Yes."
