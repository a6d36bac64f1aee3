"""The grants that a project needs to deploy its DMFs, to publish, to run the DMFs and to read their results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from airflow_dq_provider.adapters.snowflake.catalog import SnowflakeCatalog
from airflow_dq_provider.adapters.snowflake.grants import Privilege
from airflow_dq_provider.diagnose.required_grants import (
    EXECUTE_DMFS,
    RequiredGrant,
    function_usage,
    schema_usage,
    table_access,
)
from airflow_dq_provider.dmf.compile.desired_state import dmf_candidates
from airflow_dq_provider.dmf.deploy.associations import read_functions
from airflow_dq_provider.dmf.results.results_query import VIEWER_ROLE
from airflow_dq_provider.freshness.probes import reads_a_table
from airflow_dq_provider.history.tables import TABLES as HISTORY_TABLES
from airflow_dq_provider.metrics.binding import tables_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, FreshnessAssertion, NumberAssertion
from airflow_dq_provider.model.errors import InvalidInputError, StatementError
from airflow_dq_provider.model.names import ObjectName, SchemaName, TableRef
from airflow_dq_provider.model.platforms import AUDIT_LOG
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.publication import Publication
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.publish.governance import Governance, read_governance
from airflow_dq_provider.publish.swap import present_columns
from airflow_dq_provider.sql.parsing import objects_used

FUTURE_DMFS = "FUTURE DATA METRIC FUNCTIONS IN SCHEMA"
_AS_OWNER = "to attach DMFs to the tables that it owns. To do without this grant, set execute_as_role"
_APPLY, _PUBLISH, _RUN, _READ = "to apply", "to publish", "to run the DMFs", "to read results and run checks"
_REPLACE = "to keep a target's policies and tags when its definition changes"


class ProjectNeeds:
    def __init__(self, project: Project, services: Services) -> None:
        self._settings, self._warehouse = project.settings, services.snowflake
        self.deployer = str(self._warehouse.query("SELECT CURRENT_ROLE() AS ROLE")[0]["ROLE"])
        self._schema = self._settings.dmf_schema
        self.with_dmfs = dmf_candidates(project) if self._schema else []
        history_in_dmf_schema = services.history and services.history.store.in_dmf_schema
        schema = self._schema if history_in_dmf_schema else None
        self._history = [schema.object(table.name) for table in HISTORY_TABLES] if schema else []

        self._checked = _reading_tables(project.assertions)
        self._publications = project.selected_publications
        targets = [publication.entity.table for publication in self._publications]
        sources = [source.table for publication in self._publications for source in publication.sources]
        # A publication is checked by all of its target's assertions, selected or not.
        published = {target.assumed for target in targets}
        self._gating = _reading_tables(a for a in project.loaded if a.enabled and a.entity.table.assumed in published)
        self._refs = list(dict.fromkeys([*tables_of([*self._checked, *self._gating]), *sources, *targets]))
        for_bad_rows = [one.quarantine_to for one in self._publications if one.quarantine_to]
        self._catalog = SnowflakeCatalog(self._warehouse, self._refs, [*self._history, *for_bad_rows])
        self._unpublished = {name for one in project.publications for name in one.writes} - self._catalog.tables.keys()
        self._governance = {one.target: self._read_governance(one) for one in self._publications}
        try:
            functions = read_functions(self._warehouse, self._schema, self._settings.owner) if self._schema else {}
        except InvalidInputError:
            functions = {}
        self._functions = [name for name, overloads in functions.items() if any(overloads)]

    def warnings(self) -> Iterator[Problem]:
        """Yield what we could not check, and what would stop a publication although no grant can mend it."""
        for ref in (ref for ref in self._refs if not self._catalog.table(ref)):
            if ref.assumed in self._unpublished:
                message = f"{ref} is not published yet, or this role may not see it. Run doctor again afterwards."
            else:
                message = f"{self._catalog.explain_missing(ref)} If it exists, run doctor again after granting."
            yield warning(None, message)
        if self._publications and not self._schema:
            yield warning(None, "publish needs a schema for new data. Write 'dmf_schema: DATABASE.SCHEMA' in dq.yml.")
        for publication in self._publications:
            table, losses = self._catalog.table(publication.entity.table), self._governance[publication.target].losses
            if table and table.owner != self.deployer:
                losses = [f"its owner, {table.owner}. Publish with that role"]
            for loss in losses:
                message = f"if the definition of {publication.name} changes, publish will refuse to lose {loss}."
                yield warning(publication.location, message)

    def of_deployer(self) -> Iterator[RequiredGrant]:
        role = self.deployer
        if self.with_dmfs and self._schema:
            yield from schema_usage(role, _APPLY, self._schema)
            yield RequiredGrant(role, _APPLY, Privilege("CREATE DATA METRIC FUNCTION", "SCHEMA", self._schema))
            yield RequiredGrant(role, _APPLY, EXECUTE_DMFS)
            yield from self._history_grants(role, _APPLY)
            yield from self._table_grants(role, _APPLY, tables_of(self.with_dmfs))
            yield from _named_function_grants(role, _APPLY, self.with_dmfs)
        for runner in self._runners():
            purpose = "to attach DMFs as that role" if self._settings.execute_as_role else _AS_OWNER
            yield RequiredGrant(role, purpose, Privilege("USAGE", "ROLE", (runner,)))

    def of_publisher(self) -> Iterator[RequiredGrant]:
        role = self.deployer
        if not self._publications:
            return
        yield from self._history_grants(role, _PUBLISH)
        for publication in self._publications:
            table, create = self._catalog.table(publication.entity.table), f"CREATE {publication.kind.upper()}"
            # Only its owner replaces a target. Another role can at most overwrite a table's rows.
            is_theirs = table and table.owner != self.deployer
            for schema in filter(None, [self._schema, None if is_theirs else SchemaName(*publication.target[:2])]):
                yield from schema_usage(role, _PUBLISH, schema)
                yield RequiredGrant(role, _PUBLISH, Privilege(create, "SCHEMA", schema))
            if publication.quarantine_to:
                schema = SchemaName(*publication.quarantine_to[:2])
                yield from schema_usage(role, _PUBLISH, schema)
                yield RequiredGrant(role, _PUBLISH, Privilege("CREATE TABLE", "SCHEMA", schema))
                if bad_rows := self._catalog.tables.get(publication.quarantine_to):
                    yield from table_access(role, _PUBLISH, bad_rows, "INSERT", "DELETE")
            if table:
                yield from table_access(role, _PUBLISH, table, *(() if table.kind.is_view else ("INSERT", "DELETE")))
            yield from self._table_grants(role, _PUBLISH, (source.table for source in publication.sources))
            yield from _called_function_grants(role, _PUBLISH, [publication.sql])
        yield from self._table_grants(role, _PUBLISH, tables_of(self._gating))
        yield from _named_function_grants(role, _PUBLISH, self._gating)
        yield from _called_function_grants(role, _PUBLISH, (sql.text for one in self._gating for sql in one.sql))
        for kind, name in (one for governance in self._governance.values() for one in governance.applied):
            yield from schema_usage(role, _REPLACE, SchemaName(*name[:2]))
            yield RequiredGrant(role, _REPLACE, Privilege("APPLY", kind.replace(" ", "_"), name), kind)

    def of_runners(self) -> Iterator[RequiredGrant]:
        """Yield the grants for the roles that scheduled DMFs run as: ``execute_as_role``, or else the table's owner."""
        for runner, assertions in self._runners().items():
            yield RequiredGrant(runner, _RUN, EXECUTE_DMFS)
            yield from self._function_grants(runner, _RUN)
            yield from _named_function_grants(runner, _RUN, assertions)
            yield from self._table_grants(runner, _RUN, (assertion.entity.table for assertion in assertions))

    def of_reader(self, role: str) -> Iterator[RequiredGrant]:
        yield from self._table_grants(role, _READ, tables_of(self._checked))
        yield from self._history_grants(role, _READ)
        yield from _called_function_grants(role, _READ, (sql.text for one in self._checked for sql in one.sql))
        if self.with_dmfs:
            yield from self._function_grants(role, _READ)
            yield from _named_function_grants(role, _READ, self.with_dmfs)
        if self.with_dmfs and self._settings.execute_as_role:
            yield RequiredGrant(role, _READ, Privilege("USAGE", "ROLE", (self._settings.execute_as_role,)))
        if any(isinstance(one, NumberAssertion) and one.change for one in self.with_dmfs):
            yield RequiredGrant(
                role, "to see a change across a rebuild", Privilege("USAGE", "APPLICATION_ROLE", VIEWER_ROLE)
            )
        if any(isinstance(one, FreshnessAssertion) and one.source == AUDIT_LOG for one in self._checked):
            yield RequiredGrant(
                role, "to read the audit log", Privilege("USAGE", "DATABASE_ROLE", ("SNOWFLAKE", "GOVERNANCE_VIEWER"))
            )

    def _read_governance(self, publication: Publication) -> Governance:
        """Return the policies and tags of a target that our role could replace."""
        table = self._catalog.table(publication.entity.table)
        if table and table.owner == self.deployer:
            with suppress(StatementError):  # A view that its sources have broken cannot be described.
                if columns := present_columns(self._warehouse, table):
                    return read_governance(self._warehouse, table, columns)
        return Governance()

    def _runners(self) -> dict[str, list[Assertion]]:
        by_role: dict[str, list[Assertion]] = {}
        for assertion in self.with_dmfs:
            table = self._catalog.table(assertion.entity.table)
            if role := self._settings.execute_as_role or (table.owner if table else None):
                by_role.setdefault(role, []).append(assertion)
        return by_role

    def _table_grants(self, role: str, purpose: str, refs: Iterable[TableRef]) -> Iterator[RequiredGrant]:
        for ref in dict.fromkeys(refs):
            name, table = ref.assumed, self._catalog.table(ref)
            if not table and name in self._unpublished:  # A grant on it would fail.
                yield from schema_usage(role, purpose, SchemaName(*name[:2]))
            elif not _is_snowflakes(name):
                yield from table_access(role, purpose, table or Table(name, {}))

    def _history_grants(self, role: str, purpose: str) -> Iterator[RequiredGrant]:
        if self._history and self._schema:
            yield from schema_usage(role, purpose, self._schema)
            tables = [table for name in self._history if (table := self._catalog.tables.get(name))]
            for table in tables:
                yield from table_access(role, purpose, table, "INSERT", "UPDATE", "DELETE")
            if len(tables) < len(self._history) and role == self.deployer:
                yield RequiredGrant(role, purpose, Privilege("CREATE TABLE", "SCHEMA", self._schema))

    def _function_grants(self, role: str, purpose: str) -> Iterator[RequiredGrant]:
        if self._schema:
            yield from schema_usage(role, purpose, self._schema)
            for function in self._functions:
                yield from function_usage(role, purpose, function)
            yield RequiredGrant(role, purpose, Privilege("USAGE", "SCHEMA", self._schema), FUTURE_DMFS)


def _reading_tables(assertions: Iterable[Assertion]) -> list[Assertion]:
    return [assertion for assertion in assertions if assertion.entity.can_have_dmfs and reads_a_table(assertion)]


def _is_snowflakes(name: ObjectName) -> bool:
    return name.database == "SNOWFLAKE" or name.schema == "INFORMATION_SCHEMA"


def _named_function_grants(role: str, purpose: str, assertions: Iterable[Assertion]) -> Iterator[RequiredGrant]:
    for function in dict.fromkeys(a.function for a in assertions if isinstance(a, DmfAssertion) and not a.system_name):
        yield from function_usage(role, purpose, function)


def _called_function_grants(role: str, purpose: str, texts: Iterable[str]) -> Iterator[RequiredGrant]:
    """Yield USAGE on each UDF that the SQL names in full. Any shorter name depends on the session, or is built in."""
    for text in dict.fromkeys(texts):
        _, calls = objects_used(text) or ((), ())
        for name in (ObjectName(*(part.stored for part in parts)) for parts in calls if len(parts) == 3):
            if not _is_snowflakes(name):
                yield from function_usage(role, purpose, name, "FUNCTION")
