import json
import os
import re
import sys
from contextlib import ExitStack, contextmanager

import pytest

from airflow_dq_provider.sandbox import Sandbox, SandboxError
from tests.support import outside

_MASKERS = ("airflow._shared.secrets_masker", "airflow.sdk._shared.secrets_masker", "airflow.utils.log.secrets_masker")


class Account:
    """A sandbox, with what a test may want to see or do behind the product's back."""

    def __init__(self, sandbox):
        self.sandbox, self.snowflake, self.datahub = sandbox, sandbox.snowflake, sandbox.datahub
        self.execute, self.load = sandbox.execute, sandbox.load

    def measure(self):
        self.execute("CALL SANDBOX.DQ.RUN_DMFS()")

    @contextmanager
    def watching(self):
        """Collects the statements that the product sends meanwhile."""
        sent, start = [], len(self.snowflake.statements)
        yield sent
        sent += self.snowflake.statements[start:]

    @contextmanager
    def refusing(self, pattern, message="Insufficient privileges to operate on it."):
        def intercept(sql):
            if re.search(pattern, sql, re.DOTALL):
                raise SandboxError(message)

        self.snowflake.intercept = intercept
        yield
        self.snowflake.intercept = None

    def state(self, function, columns, table):
        arguments = f"REF_ENTITY_NAME => '{table}', REF_ENTITY_DOMAIN => 'table'"
        return self.execute(
            f"SELECT {columns} FROM TABLE(sandbox.information_schema.data_metric_function_{function}({arguments}))"
        )

    def associations(self, table="shop.core.orders"):
        """Each association's id, by function and columns. Our functions' names lose their hashes."""
        found = self.state("references", "metric_name, ref_arguments, ref_id", table)
        return {
            (re.sub(r"DQ_\w{8}_(\w+)_\w{16}", r"custom \1", name), *(a["name"] for a in json.loads(arguments))): id_
            for name, arguments, id_ in found
        }

    def expectations(self, table="shop.core.orders"):
        return dict(self.state("expectations", "expectation_name, expectation_expression", table))

    def schedule(self, table="shop.core.orders"):
        return self.execute(f"SHOW PARAMETERS LIKE 'DATA_METRIC_SCHEDULE' IN TABLE {table}")[0][1]

    def functions(self):
        return sorted(row[1] for row in self.execute("SHOW DATA METRIC FUNCTIONS IN SCHEMA sandbox.dq"))

    def events(self, assertion_id):
        """DataHub's results of an assertion, oldest first."""
        return self.datahub.timeseries(f"urn:li:assertion:{assertion_id}", "assertionRunEvent")[::-1]

    def incidents(self):
        return [self.datahub.aspect(urn, "incidentInfo") for urn in self.datahub.urns("incident")]


def ddl(statements):
    return [sql for sql in statements if sql.split()[0].upper() in ("CREATE", "ALTER", "DROP")]


def _forget_secrets():
    """For each new password, Airflow compiles all that it has seen into one regex, which slows later tests."""
    for name in _MASKERS:
        if module := sys.modules.get(name):
            module._secrets_masker().patterns.clear()


@contextmanager
def running(**options):
    _forget_secrets()
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        # Only the sandbox's certificate is then trusted, and a login need not load a hundred others.
        patch.setenv("REQUESTS_CA_BUNDLE", os.devnull)
        sandbox = stack.enter_context(Sandbox(**{"scheduler": False, **options}))
        for name, value in sandbox.environment.items():
            patch.setenv(name, value)
        yield Account(sandbox)
        for statement in ddl(sandbox.snowflake.statements):
            outside.check_grammar(statement)
        for proposal in sandbox.datahub.proposals:
            outside.check_aspect(proposal.aspect_name, proposal.aspect)
