"""Joins the parts of the compiler to each other and to the system views."""

from __future__ import annotations

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake.catalog.objects import Table
from airflow_dq_provider.sandbox.snowflake.compiler.context import Compilation, Scope
from airflow_dq_provider.sandbox.snowflake.compiler.expressions import compile_value
from airflow_dq_provider.sandbox.snowflake.compiler.policies import with_policies
from airflow_dq_provider.sandbox.snowflake.compiler.select import compile_query
from airflow_dq_provider.sandbox.snowflake.metadata import dmf_functions, information_schema, policy_references
from airflow_dq_provider.sandbox.snowflake.metadata.account_usage import views as usage_views
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Relation, Value
from airflow_dq_provider.sandbox.snowflake.tokens import Name


class QueryCompiler(Compilation):
    def value(self, node: exp.Expr, scope: Scope) -> Value:
        return compile_value(node, scope)

    def query(self, node: exp.Expr, scope: Scope) -> Relation:
        return compile_query(node, scope)

    def table(self, table: Table) -> Relation:
        return with_policies(table, self.without_policies(table), self)

    def system_view(self, path: Name) -> Relation:
        if path[1] == "INFORMATION_SCHEMA":
            return self._metadata(information_schema.read(self, path))
        if path[1] == "ACCOUNT_USAGE":
            return self._metadata(usage_views.read(self.account, self.rights, path[2]))
        return self._metadata(dmf_functions.read_view(self.account, self.rights, path))

    def system_function(self, name: Name, arguments: dict[str, Value], scope: Scope) -> Relation:
        if name[-2:-1] != ("INFORMATION_SCHEMA",) or name[-1] not in policy_references.FUNCTIONS:
            return dmf_functions.call(name, arguments, scope)
        if (database := scope.namespace.qualify(name)[0]) != "SNOWFLAKE":
            self.rights.database(database)
        constants = {key: dmf_functions.constant(arguments, key) for key in arguments}
        return self._metadata(policy_references.FUNCTIONS[name[-1]](constants, scope))

    def _metadata(self, rows: Result) -> Relation:
        # Snowflake's error names this function when a DMF's body reads INFORMATION_SCHEMA.
        self.mark_nondeterministic("CURRENT_DATABASE_MAIN_METASTORE_ID")
        self.needs_warehouse = True
        return self.input(rows)
