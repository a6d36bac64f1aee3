"""Chooses one of a contract's servers, which says on what platform and in what schema its tables are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from airflow_dq_provider.model.names import TableRef, quoted, split_name
from airflow_dq_provider.model.platforms import FOR_FILES, PLATFORMS, OdcsServer
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.spec.importers.base import Context, NotSupportedError
from airflow_dq_provider.spec.importers.odcs.values import Keys, items_of, keys_of, label, with_variables
from airflow_dq_provider.spec.nodes import Node

SERVER_TYPES = {name: platform.odcs_server for name, platform in PLATFORMS.items() if platform.odcs_server}
"""By the server's ``type``, which is also the platform's name."""
_SYNONYMS = {"postgresql": "postgres"}
_FILE_STORES = ("local", "s3", "gcs", "azure", "sftp")
_SCHEMA_OF_A_FILE = "main"


@dataclass(frozen=True)
class Server:
    """The chosen server. A contract without one gets a server without keys."""

    keys: Keys
    context: Context

    def text(self, *names: str) -> str:
        return with_variables(label(self.keys, *names), self.context.variables)

    @property
    def type(self) -> str:
        written = self.text("type").lower()
        return _SYNONYMS.get(written, written)

    @property
    def holds_files(self) -> bool:
        return self.type in _FILE_STORES

    @property
    def has_types(self) -> bool:
        """Whether its columns have types of their own. Those of a CSV or JSON file are only guessed."""
        return self.text("format").lower() not in ("csv", "json")

    def locate(self, table: str) -> tuple[str, Context]:
        """Return a table's full name, and the context with the table's platform and schema."""
        context = self.context
        is_file = context.files.find(TableRef.of(split_name(table))) if split_name(table) else None
        if is_file or (self.holds_files and not context.default_schema):
            if not (context.platform in PLATFORMS and PLATFORMS[context.platform].reads_files):
                context = replace(context, platform=FOR_FILES.name)
        elif self.type in SERVER_TYPES:
            context = replace(context, platform=self.type, default_schema=self._schema())
        elif self.type == "custom":
            context = replace(context, default_schema=self._schema())
        return context.entity(table), context

    def _schema(self) -> str | None:
        """Return DATABASE.SCHEMA. The default schema gives what the server leaves out."""
        default = [str(part) for part in split_name(self.context.default_schema or "")] or ["", ""]
        database, schema = self.text("database", "catalog", "project"), self.text("schema", "dataset")
        if SERVER_TYPES.get(self.type, OdcsServer()).database_is_a_file:
            database = PurePosixPath(database).name.partition(".")[0].strip(":")
            default[1] = default[1] or _SCHEMA_OF_A_FILE
        parts = [one_name(database) or default[0], one_name(schema) or default[1]]
        return ".".join(parts) if all(parts) else None


def one_name(written: str) -> str:
    """Return text as one part of a dotted name."""
    return written if not written or len(split_name(written)) == 1 else quoted(written)


def choose_server(node: Node | None, context: Context, problems: list[Problem]) -> Server:
    """Return the server that ``--var server=NAME`` names, else the first on the run's platform, or on any of ours."""
    items = items_of(node, "servers")
    servers = [Server(keys_of(item, "a server"), context) for item in items]
    if node is None or not servers:
        return Server({}, context)
    if wanted := context.variables.get("server"):
        servers = _named(servers, wanted, node)
    chosen = min(servers, key=lambda server: (server.type != context.platform, server.type not in SERVER_TYPES))
    name = label(chosen.keys, "server")
    if len(servers) > 1:
        message = f"of {len(servers)} servers, '{name}' is the one checked. To choose, pass --var server=NAME."
        problems.append(warning(node.location, message))
    if chosen.type not in (*SERVER_TYPES, "custom") and not chosen.holds_files:
        message = (
            f"checks cannot run on a server of type '{chosen.type}', so the tables of '{name}' are looked for on "
            f"{context.platform}. To choose, pass --platform and --default-schema."
        )
        problems.append(warning(node.location, message))
    return chosen


def _named(servers: list[Server], wanted: str, node: Node) -> list[Server]:
    for key in ("server", "environment"):
        if found := [server for server in servers if label(server.keys, key) == wanted]:
            return found
    advice = suggest(wanted, [label(server.keys, "server") for server in servers])
    raise NotSupportedError(f"the contract has no server '{wanted}'.{advice}", node.location)
