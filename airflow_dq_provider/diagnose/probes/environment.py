"""What a report says about where the probes ran, and the names that it must not repeat."""

from __future__ import annotations

import json
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.refusals import is_unsupported
from airflow_dq_provider.diagnose.doctor import require_dmfs
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.values import describe_instant, utc_now

_PACKAGES = (
    "airflow-dq-provider",
    "snowflake-connector-python",
    "apache-airflow-providers-snowflake",
    "apache-airflow",
)
_NAMES = ("ORGANIZATION_NAME", "ACCOUNT", "ACCOUNT_NAME", "USER", "ROLE", "WAREHOUSE")
_ADDRESS = re.compile(r"\w+://\S+|[\w.-]+\.snowflakecomputing\.\w+|[\w.+-]+@[\w.-]+\w")
_LONGEST_TEXT = 600


@dataclass(frozen=True)
class Environment:
    facts: Mapping[str, str]
    """The versions, the edition and the time."""
    private: Mapping[str, str] = field(repr=False)
    """Each of the account's own names, with the word that stands for it."""

    def anonymised(self, text: str) -> str:
        """Return a message, such as one of Snowflake's errors, without the account's names or any address."""
        # A name that needs quotes has its own quotes doubled in SQL.
        words = {spelt: word for name, word in self.private.items() for spelt in (name, name.replace('"', '""'))}
        names = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        text = _ADDRESS.sub("<address>", text)
        return re.sub(rf"(?<![\w$])(?:{names})(?![\w$])", lambda match: f"<{words[match[0]]}>", text)[:_LONGEST_TEXT]


def read_environment(warehouse: SnowflakeAdapter, schema: SchemaName) -> Environment:
    columns = ", ".join(f"CURRENT_{name}() AS {name}_" for name in (*_NAMES, "VERSION", "AVAILABLE_ROLES"))
    (session,) = warehouse.query(f"SELECT {columns}")
    private = dict.fromkeys(json.loads(session["AVAILABLE_ROLES_"] or "[]"), "role")
    private |= {session[f"{name}_"]: name.removesuffix("_NAME").lower() for name in _NAMES if session[f"{name}_"]}
    facts = {"time": describe_instant(utc_now()), "snowflake": session["VERSION_"], "edition": _edition(warehouse)}
    facts["python"] = platform.python_version()
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return Environment(facts, private | {schema.database: "database", schema.schema: "schema"})


def _edition(warehouse: SnowflakeAdapter) -> str:
    """Only an organization's administrator may ask for the edition, so it is told from whether there are DMFs."""
    try:
        require_dmfs(warehouse)
    except StatementError as error:
        return "Standard or trial (it has no DMFs)" if is_unsupported(error) else "unknown"
    return "Enterprise or higher (it has DMFs)"
