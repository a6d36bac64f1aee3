"""``doctor``: finds what would stop a project from running, and the GRANT statements that would fix it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.grants import Grants, Privilege
from airflow_dq_provider.dmf.compile.desired_state import dmf_candidates
from airflow_dq_provider.dmf.deploy.associations import read_functions
from airflow_dq_provider.dmf.deploy.error_messages import with_advice
from airflow_dq_provider.freshness.probes import reads_a_table
from airflow_dq_provider.history.databases import TABLE as HISTORY
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, FreshnessAssertion
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, StatementError
from airflow_dq_provider.model.names import ObjectName, SchemaName
from airflow_dq_provider.model.platforms import AUDIT_LOG
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.tables import Table, TableKind
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.sql import quoting

_EXECUTE = Privilege("EXECUTE DATA METRIC FUNCTION", "ACCOUNT")
_FUTURE = "FUTURE DATA METRIC FUNCTIONS IN SCHEMA"
_AS_OWNER = "to attach DMFs to that role's tables. To avoid holding it, set execute_as_role"
_APPLY, _RUN, _READ = "to apply", "to run the DMFs", "to read results and run checks"


class RequiredGrant(NamedTuple):
    """A privilege that a role needs, and what for."""

    role: str
    purpose: str
    privilege: Privilege
    keyword: str = ""
    """The object's keyword in the GRANT statement, such as VIEW, if it differs from the privilege's kind."""

    @property
    def statement(self) -> str:
        verb, kind, name = self.privilege
        if kind.endswith("ROLE"):
            return f"GRANT {kind.replace('_', ' ')} {quoting.qualified(*name)} TO ROLE {quoting.qualified(self.role)};"
        on = quoting.qualified(*(name[:2] if kind == "FUNCTION" else name))
        return f"GRANT {verb} ON {f'{self.keyword or kind} {on}'.strip()} TO ROLE {quoting.qualified(self.role)};"


@dataclass
class Diagnosis:
    passed_checks: list[str] = field(default_factory=list)
    """A sentence for each check that passed."""
    missing: list[RequiredGrant] = field(default_factory=list)
    unverified: list[RequiredGrant] = field(default_factory=list)
    """Grants needed by roles whose grants we are not allowed to read."""
    problems: list[Problem] = field(default_factory=list)


def diagnose(project: Project, services: Services, reader_role: str | None) -> Diagnosis:
    """Check the connections and the grants, without changing anything.

    The session's role is assumed to be the one that deploys and, without ``reader_role``, the one that reads results.
    """
    diagnosis = Diagnosis(problems=list(project.warnings))
    _check_datahub(services, diagnosis)
    needs = _RequiredGrants(project, services)
    diagnosis.passed_checks.append(f"Connected to Snowflake as {needs.deployer}.")
    if needs.with_dmfs:
        try:
            services.snowflake.query("SHOW DATA METRIC FUNCTIONS LIKE 'ROW_COUNT' IN SCHEMA SNOWFLAKE.CORE")
            diagnosis.passed_checks.append("The account has Data Metric Functions.")
        except StatementError as error:
            diagnosis.problems.append(Problem(None, with_advice(str(error))))
    grants, schema = Grants(services.snowflake), project.settings.dmf_schema
    future = grants.future_dmf_users(schema) if schema else set()
    listed: set[str] = set()
    held_by_role = {}
    for need in (*needs.of_deployer(), *needs.of_runners(), *needs.of_reader(reader_role or needs.deployer)):
        if need.role not in held_by_role:
            held_by_role[need.role] = grants.held_by(need.role)
        held = held_by_role[need.role]
        # Whoever holds the deploying role will own the functions that it makes.
        met = held.roles & {*future, (needs.deployer,)} if need.keyword == _FUTURE else held.has(need.privilege)
        if not met and need.statement not in listed:
            listed.add(need.statement)
            (diagnosis.missing if held.complete else diagnosis.unverified).append(need)
    diagnosis.problems += (
        warning(None, f"{reason} If it exists, run doctor again after granting.") for reason in needs.missing_tables()
    )
    return diagnosis


def _check_datahub(services: Services, diagnosis: Diagnosis) -> None:
    try:
        client = services.catalog
        diagnosis.passed_checks.append(f"DataHub at {client.address} accepts the token, as {client.whoami()}.")
    except InvalidInputError as error:
        diagnosis.passed_checks.append(f"No DataHub was tried: {error}")
    except ServiceError as error:
        diagnosis.problems.append(Problem(None, str(error)))


class _RequiredGrants:
    """Lists the grants that a project needs to deploy its DMFs, to run them and to read their results."""

    def __init__(self, project: Project, services: Services) -> None:
        self._settings, warehouse = project.settings, services.snowflake
        self.deployer = str(warehouse.query("SELECT CURRENT_ROLE() AS ROLE")[0]["ROLE"])
        self._checked = [
            assertion for assertion in project.assertions if assertion.entity.can_have_dmfs and reads_a_table(assertion)
        ]
        self._schema = self._settings.dmf_schema
        self.with_dmfs = dmf_candidates(project) if self._schema else []
        history_in_dmf_schema = services.history and services.history.table.in_dmf_schema
        self._history = self._schema.object(HISTORY) if self._schema and history_in_dmf_schema else None
        self._catalog = SnowflakeCatalog(warehouse, tables_of(self._checked), filter(None, [self._history]))
        try:
            functions = read_functions(warehouse, self._schema, self._settings.owner) if self._schema else {}
        except InvalidInputError:
            functions = {}
        self._functions = [name for name, overloads in functions.items() if any(overloads)]

    def missing_tables(self) -> list[str]:
        return [self._catalog.explain_missing(ref) for ref in tables_of(self._checked) if not self._catalog.table(ref)]

    def of_deployer(self) -> Iterator[RequiredGrant]:
        role = self.deployer
        if self.with_dmfs and self._schema:
            yield from _schema_usage(role, _APPLY, self._schema)
            yield RequiredGrant(role, _APPLY, Privilege("CREATE DATA METRIC FUNCTION", "SCHEMA", self._schema))
            yield RequiredGrant(role, _APPLY, _EXECUTE)
            yield from self._history_grants(role, _APPLY)
            yield from self._table_grants(role, _APPLY, self.with_dmfs)
            yield from self._named_function_grants(role, _APPLY, self.with_dmfs)
        for runner in self._runners():
            purpose = "to attach DMFs as that role" if self._settings.execute_as_role else _AS_OWNER
            yield RequiredGrant(role, purpose, Privilege("USAGE", "ROLE", (runner,)))

    def of_runners(self) -> Iterator[RequiredGrant]:
        """Yield the grants for the roles that scheduled DMFs run as: ``execute_as_role``, or else the table's owner."""
        for runner, assertions in self._runners().items():
            yield RequiredGrant(runner, _RUN, _EXECUTE)
            yield from self._function_grants(runner, _RUN)
            yield from self._named_function_grants(runner, _RUN, assertions)
            for ref in dict.fromkeys(assertion.entity.table for assertion in assertions):
                yield from _table_select(runner, _RUN, self._catalog.table(ref) or Table(ref.assumed, {}))

    def of_reader(self, role: str) -> Iterator[RequiredGrant]:
        yield from self._table_grants(role, _READ, self._checked)
        yield from self._history_grants(role, _READ)
        if self.with_dmfs:
            yield from self._function_grants(role, _READ)
            yield from self._named_function_grants(role, _READ, self.with_dmfs)
        if self.with_dmfs and self._settings.execute_as_role:
            yield RequiredGrant(role, _READ, Privilege("USAGE", "ROLE", (self._settings.execute_as_role,)))
        if any(isinstance(one, FreshnessAssertion) and one.source == AUDIT_LOG for one in self._checked):
            yield RequiredGrant(
                role, "to read the audit log", Privilege("USAGE", "DATABASE_ROLE", ("SNOWFLAKE", "GOVERNANCE_VIEWER"))
            )

    def _runners(self) -> dict[str, list[Assertion]]:
        by_role: dict[str, list[Assertion]] = {}
        for assertion in self.with_dmfs:
            table = self._catalog.table(assertion.entity.table)
            if role := self._settings.execute_as_role or (table.owner if table else None):
                by_role.setdefault(role, []).append(assertion)
        return by_role

    def _table_grants(self, role: str, purpose: str, assertions: Iterable[Assertion]) -> Iterator[RequiredGrant]:
        for ref in tables_of(assertions):
            if ref.assumed.schema != "INFORMATION_SCHEMA" and ref.assumed.database != "SNOWFLAKE":
                yield from _table_select(role, purpose, self._catalog.table(ref) or Table(ref.assumed, {}))

    def _history_grants(self, role: str, purpose: str) -> Iterator[RequiredGrant]:
        if self._history and self._schema:
            yield from _schema_usage(role, purpose, self._schema)
            if self._history in self._catalog.tables:
                yield from (
                    RequiredGrant(role, purpose, Privilege(verb, "TABLE", self._history))
                    for verb in ("SELECT", "INSERT")
                )
            elif role == self.deployer:
                yield RequiredGrant(role, purpose, Privilege("CREATE TABLE", "SCHEMA", self._schema))

    def _function_grants(self, role: str, purpose: str) -> Iterator[RequiredGrant]:
        if self._schema:
            yield from _schema_usage(role, purpose, self._schema)
            yield from (_function_usage(role, purpose, function) for function in self._functions)
            yield RequiredGrant(role, purpose, Privilege("USAGE", "SCHEMA", self._schema), _FUTURE)

    def _named_function_grants(
        self, role: str, purpose: str, assertions: Iterable[Assertion]
    ) -> Iterator[RequiredGrant]:
        for function in dict.fromkeys(
            a.function for a in assertions if isinstance(a, DmfAssertion) and not a.system_name
        ):
            yield from _schema_usage(role, purpose, SchemaName(*function[:2]))
            yield _function_usage(role, purpose, function)


def _schema_usage(role: str, purpose: str, schema: SchemaName) -> Iterator[RequiredGrant]:
    yield RequiredGrant(role, purpose, Privilege("USAGE", "DATABASE", schema[:1]))
    yield RequiredGrant(role, purpose, Privilege("USAGE", "SCHEMA", schema))


def _table_select(role: str, purpose: str, table: Table) -> Iterator[RequiredGrant]:
    yield from _schema_usage(role, purpose, SchemaName(*table.name[:2]))
    keyword = "TABLE" if table.kind is TableKind.HYBRID else table.kind.value.upper()
    yield RequiredGrant(role, purpose, Privilege("SELECT", "TABLE", table.name), keyword)


def _function_usage(role: str, purpose: str, function: ObjectName) -> RequiredGrant:
    return RequiredGrant(role, purpose, Privilege("USAGE", "FUNCTION", function), "ALL DATA METRIC FUNCTIONS IN SCHEMA")
