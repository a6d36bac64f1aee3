"""Probes of what roles may see and do. Most need a second role, which is given SELECT on the probes' own objects."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.grants import Grants, Privilege, schema_is_visible
from airflow_dq_provider.adapters.snowflake.metadata import read_rows_with_definitions
from airflow_dq_provider.adapters.snowflake.refusals import is_denied, is_unsupported
from airflow_dq_provider.diagnose.doctor import require_dmfs
from airflow_dq_provider.diagnose.probes.probe import SkippedError, asks, assumes, must_work, verdict
from airflow_dq_provider.diagnose.probes.workspace import Workspace
from airflow_dq_provider.diagnose.required_grants import EXECUTE_DMFS
from airflow_dq_provider.dmf.deploy.associations import entity_arguments, read_attached
from airflow_dq_provider.dmf.results.results_query import RESULTS
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.publish.governance import read_governance
from airflow_dq_provider.publish.stages import describe
from airflow_dq_provider.sql import quoting


@contextmanager
def _as_reader(workspace: Workspace) -> Iterator[SnowflakeAdapter]:
    if not workspace.reader_role:
        raise SkippedError("It needs a second role. Name one with --reader-role.")
    owner = workspace.value("SELECT CURRENT_ROLE()")
    with workspace.own_sessions(quoting.qualified(workspace.reader_role)) as reader:
        reader.query("USE SECONDARY ROLES NONE")
        if reader.query(f"SELECT IS_ROLE_IN_SESSION({quoting.text(owner)}) AS HELD")[0]["HELD"]:
            raise SkippedError("It needs a --reader-role that does not hold the role which runs the probes.")
        if not schema_is_visible(reader, workspace.schema):
            raise SkippedError("It needs a --reader-role with USAGE on the schema and its database.")
        yield reader


def _share(workspace: Workspace, name: ObjectName, kind: str = "TABLE") -> ObjectName:
    workspace.run(f"GRANT SELECT ON {kind} {name} TO ROLE {quoting.qualified(workspace.reader_role)}")
    return name


def _refusal(warehouse: SnowflakeAdapter, statement: str) -> StatementError | None:
    """Unlike ``Workspace.refusal``, this takes a missing privilege for an answer."""
    try:
        warehouse.query(statement)
    except StatementError as error:
        if error.retryable:
            raise
        return error
    return None


@assumes(
    "We can find a table and a DMF in SHOW GRANTS.",
    otherwise="doctor asks for grants that have been given.",
)
def grants_read_back(workspace: Workspace) -> str:
    owned = {"TABLE": workspace.table(None, suffix=" odd"), "FUNCTION": workspace.function("SELECT COUNT(N) FROM R")}
    with must_work():
        held = Grants(workspace.warehouse).held_by(workspace.value("SELECT CURRENT_ROLE()"))
    missed = [kind.lower() for kind, name in owned.items() if not held.has(Privilege("OWNERSHIP", kind, name))]
    return verdict(not missed, f"We did not find the {' or the '.join(missed)}." if missed else "We found both.")


@assumes(
    "IS_ROLE_IN_SESSION takes the owner of a schema from INFORMATION_SCHEMA.",
    otherwise="Before anything is recorded, a check with --no-record cannot tell no history from hidden history.",
)
def owner_of_a_schema(workspace: Workspace) -> str:
    database, schema = workspace.schema
    listing = f"{quoting.qualified(database)}.INFORMATION_SCHEMA.SCHEMATA WHERE SCHEMA_NAME = {quoting.text(schema)}"
    with must_work():
        held = workspace.value(f"SELECT IS_ROLE_IN_SESSION(SCHEMA_OWNER) FROM {listing}")
    return f"It gave {held}."


@assumes(
    "An account without DMFs refuses them in words that we recognise.",
    otherwise="On Standard Edition, publish and collect fail instead of doing without DMFs.",
)
def edition_without_dmfs(workspace: Workspace) -> str:
    table = workspace.table(None)
    for attempt in (lambda: require_dmfs(workspace.warehouse), lambda: workspace.references(table)):
        try:
            attempt()
        except StatementError as error:
            return verdict(is_unsupported(error), f"It said: {error}")
    raise SkippedError("It needs an account that has no DMFs.")


@assumes(
    "A role with only SELECT on a table sees its system DMFs, and is given no false cause of a suspension.",
    otherwise="For a role that only reads results, every DMF is an error.",
)
def status_for_a_reader(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        table = _share(workspace, workspace.attach(workspace.table()))
        (own,) = workspace.associations(table)
        with must_work():
            seen = read_attached(reader, [Table(table, {})], workspace.owner)[table][own.target]
    return verdict(
        seen.suspended_for in (None, own.suspended_for), f"The owner read {own.status}, the reader {seen.status}."
    )


@assumes(
    "The results function gives a role that may not use a table's DMFs no rows, or a refusal.",
    otherwise="results cannot say which grant is missing.",
)
def results_without_usage(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        dmf = f"{workspace.function('SELECT COUNT(N) FROM R')} ON (N)"
        table = Table(_share(workspace, workspace.attach(workspace.table(), dmf)), {})
        error = _refusal(reader, f"SELECT * FROM TABLE({RESULTS}({entity_arguments(table)}))")
    return verdict(not error or is_denied(error), f"It refused: {error}" if error else "It did not refuse.")


@asks(
    "Can a role attach a DMF that runs as a role which it does not hold?",
    either_way="doctor asks for execute_as_role to be granted to the role that applies.",
)
def executing_as_another_role(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        if not Grants(reader).held_by(str(workspace.reader_role)).has(EXECUTE_DMFS):
            raise SkippedError("It needs a --reader-role with EXECUTE DATA METRIC FUNCTION on the account.")
        table = _share(workspace, workspace.attach(workspace.table()))
        owner = quoting.qualified(workspace.value("SELECT CURRENT_ROLE()"))
        error = _refusal(reader, workspace.addition(table, f"SNOWFLAKE.CORE.MAX ON (N) EXECUTE AS ROLE {owner}"))
    return f"No: {error}" if error else "Yes."


@asks("Can a role read the grants of one that it does not hold?", either_way="If not, doctor lists them as unverified.")
def grants_of_another_role(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        error = _refusal(reader, f"SHOW GRANTS TO ROLE {quoting.qualified(workspace.value('SELECT CURRENT_ROLE()'))}")
    return f"No: {error}" if error else "Yes."


@asks(
    "Can a role read the definition of a view that it does not own?",
    either_way="If not, we go by the view's change token, and say that we cannot see what it reads.",
)
def definition_for_a_reader(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        view = _share(workspace, workspace.create("VIEW", f"AS SELECT N FROM {workspace.table()}"), "VIEW")
        (row,) = read_rows_with_definitions(reader, {view})
        refusal = _refusal(reader, f"SELECT GET_DDL('VIEW', {quoting.text(str(view))})")
    listed, given = "shows" if row["DEFINITION"] else "hides", "hides" if refusal else "shows"
    return f"INFORMATION_SCHEMA {listed} it, and GET_DDL {given} it."


@assumes(
    "A role that may not apply a table's policy can still tell that there is one.",
    otherwise="publish replaces such a table without its policy.",
)
def policy_that_a_role_may_not_apply(workspace: Workspace) -> str:
    with _as_reader(workspace) as reader:
        mask = workspace.create("MASKING POLICY", "AS (V NUMBER) RETURNS NUMBER -> 0")
        table = _share(workspace, workspace.table(None, f"N NUMBER WITH MASKING POLICY {mask}"))
        found = read_governance(reader, Table(table, {}), describe(reader, "table", table))
    verdict(found.losses or found.applied, "Neither GET_DDL nor POLICY_REFERENCES showed it.")
    return "Only GET_DDL showed it." if found.losses else "POLICY_REFERENCES listed it."
