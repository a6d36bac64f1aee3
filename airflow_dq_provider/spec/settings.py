"""Reads ``dq.yml``, and applies the environment's overrides and then the flags."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import InvalidInputError, invalid, raise_on_errors
from airflow_dq_provider.model.files import FileTable, FileTables
from airflow_dq_provider.model.names import Name, SchemaName, split_name
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Location, Problem, suggest, warning
from airflow_dq_provider.model.project import Settings
from airflow_dq_provider.model.urns import DATAHUB_ENVS
from airflow_dq_provider.spec import flags
from airflow_dq_provider.spec.entities import Renames
from airflow_dq_provider.spec.entries import check_defaults
from airflow_dq_provider.spec.file_tables import FILES, frame_table, laid_over
from airflow_dq_provider.spec.includes import FORMAT, INCLUDE, READING_KEYS, Include
from airflow_dq_provider.spec.nodes import Members, Node, node_of, parse_documents
from airflow_dq_provider.spec.routes import ALERTS, PAGE_URL
from airflow_dq_provider.spec.rules import RULES
from airflow_dq_provider.spec.scalars import CONNECTION, DURATION, dotted
from airflow_dq_provider.spec.shapes import (
    BOOLEAN,
    NON_BLANK,
    JsonSchema,
    Record,
    Shape,
    choice,
    list_of,
    members_of,
    number_of,
    text_of,
)
from airflow_dq_provider.spec.text import read_text


@dataclass(frozen=True)
class Options:
    """The flags of a command, or the same arguments of an operator. They win over ``dq.yml``."""

    dmf_schema: str | None = None
    project: str | None = None
    style: str | None = None
    env: str | None = None
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    collected: Path | None = None
    platform: str | None = None
    files: Mapping[str, Any] = field(default_factory=dict)
    """The same form as ``files`` in ``dq.yml``."""
    frames: Mapping[str, Any] = field(default_factory=dict)
    query_timeout: float | str | timedelta | None = None
    folder: Path = Path()
    """What the paths in ``files`` are relative to."""
    strict: bool = False
    from_format: str | None = None
    """The other tool whose format the path is in. The next three are for that, and for ``include``."""
    default_schema: str | None = None
    variables: Mapping[str, Any] | None = None
    skip_unsupported: bool = False


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    renames: Renames
    defaults: Members
    given_files: FileTables
    """The files and frames of the caller, which replace any of the same name."""
    includes: Sequence[Include] = ()
    """Those of ``dq.yml``."""


def _version(node: Node, key: str) -> int:
    if number_of(node, key) != 1:
        raise invalid(node.location, f"this release reads version 1, not {node}. Write 'version: 1', or upgrade.")
    return 1


def _renames(node: Node, key: str) -> Renames:
    rules, places = {}, {}
    for written, (old_node, new_node) in members_of(node, key, "old_name: new_name").items():
        old, new = split_name(written), split_name(text_of(new_node, key))
        if not 1 <= len(new) <= len(old) <= 2:
            message = "a rename is 'name: new_name' for a database or a schema, or 'db.schema: new_db.new_schema'."
            raise invalid(old_node.location, message)
        rules[tuple(part.stored for part in old)] = new
        places[tuple(part.stored for part in old)] = old_node.location
    return Renames(rules, places)


def _defaults(node: Node, _: str) -> Members:
    problems: list[Problem] = []
    members = check_defaults(node, problems)
    if problems:
        raise InvalidInputError(problems)
    return members


def _history(node: Node, key: str) -> str:
    return urls.history_conn(NON_BLANK.read(node, key).strip(), Path(node.file).parent, (".db", ".sqlite", ".sqlite3"))


VERSION = Shape(_version, {"enum": [1, "1"]}).about("The version of the file format, which is 1.")
DEFAULTS = Shape(_defaults, {"$ref": "#/definitions/defaults"}).about(
    "Default values for the keys of assertions. Each applies only to the assertions that take that key."
)
_KEYS: dict[str, Shape] = {
    "project": NON_BLANK.about(
        "The project's name. A project never changes another's DMFs, and only a named one removes its own."
    ),
    "dmf_schema": dotted("DATABASE.SCHEMA").about(
        "An existing Snowflake schema, as `DATABASE.SCHEMA`. It holds the DMFs, and also the history unless "
        "you set `history`."
    ),
    "style": choice(["native", "datahub"]).about(
        "How DMFs are named and what they return. Use `datahub` only if DataHub's own Snowflake ingestion "
        "reads the results. The default is `native`."
    ),
    "execute_as_role": dotted("ROLE").about(
        "A Snowflake role that runs the DMFs. It needs only SELECT on the tables, so you need not own them."
    ),
    "datahub": Record({"env": choice(DATAHUB_ENVS), "platform_instance": NON_BLANK})
    .shape()
    .about("The environment (`PROD` by default) and the platform instance in your tables' DataHub URNs."),
    "defaults": DEFAULTS,
    "platform": choice(PLATFORMS).about(
        "The kind of database that holds the tables, unless an assertion says otherwise. The default is `snowflake`."
    ),
    "connections": Record(dict.fromkeys(PLATFORMS, CONNECTION))
    .shape()
    .about("An Airflow connection id or a URL for each platform, such as `{postgres: orders_db}`."),
    "history": Shape(_history, NON_BLANK.schema).about(
        "Where to keep results: a SQLite file that ends in `.db`, `.sqlite` or `.sqlite3`, or the connection "
        "id or URL of a PostgreSQL or SQLite database. The default is `dmf_schema`."
    ),
    "keep_history": DURATION.about(
        "How long to keep results, such as `400 days`. The nightly sync deletes older ones that nothing needs "
        "any more. Without this setting it deletes nothing."
    ),
    "skip_unchanged": BOOLEAN.about(
        "With `true`, `check` reuses the last measurement if the data has not changed since."
    ),
    "alerts": ALERTS,
    "page_url": PAGE_URL,
    "files": FILES,
    "include": INCLUDE,
    "query_timeout": DURATION.about(
        "Cancel any statement that runs for longer than this, such as `10 minutes`. The default is 6 hours."
    ),
    "publish_to": list_of(dotted("DATABASE.SCHEMA"), or_one=True, may_be_empty=True).about(
        "The only schemas that `publish` may write to, each as `DATABASE.SCHEMA`."
    ),
}
_ENVIRONMENT = Record(
    _KEYS
    | {
        "rename": Shape(_renames, {"type": "object", "additionalProperties": {"type": "string"}}).about(
            "Databases or schemas that have another name in this environment, such as `{sales: sales_dev}`."
        )
    }
)
_FILE = Record(
    {
        "version": VERSION,
        **_KEYS,
        "rules": RULES,
        "environments": Shape(
            members_of, {"type": "object", "additionalProperties": {"anyOf": [_ENVIRONMENT.schema, {"type": "null"}]}}
        ).about("Named sets of settings that override the others. Choose one with `--env`."),
    }
)
_FLAGS = {
    **{key: _KEYS[key] for key in ("dmf_schema", "project", "style", "platform", "files")},
    "from_format": FORMAT,
    **READING_KEYS,
}
SETTINGS_SCHEMA: JsonSchema = {**_FILE.schema, "patternProperties": {"^x-": {}}}


def without_extensions(members: Members) -> Members:
    return {key: pair for key, pair in members.items() if not key.startswith("x-")}


def configure(file: Path | None, options: Options, problems: list[Problem]) -> Configuration:
    values, environments = _read(file, problems) if file else ({}, {})
    if options.env and options.env not in environments:
        advice = suggest(options.env, environments) or " Add it under 'environments' in dq.yml."
        problems.append(Problem(None, f"unknown environment '{options.env}'.{advice}"))
    overrides = environments.get(options.env or "", {})
    renames: Renames = overrides.get("rename", Renames())
    written: list[FileTable] = []
    for layer in (values, overrides):
        written += laid_over(written, layer.get("files", ()), file.parent if file else Path(), problems)
    if "dmf_schema" in values:
        values["dmf_schema"] = renames.container(*values["dmf_schema"])
    if "publish_to" in values:
        values["publish_to"] = [renames.container(*parts) for parts in values["publish_to"]]
    for key, value in overrides.items():
        values[key] = values.get(key, {}) | value if key in ("datahub", "defaults", "connections") else value
    given = _flags(options, problems)
    tables = laid_over(written, given.pop("files", ()), options.folder, problems)
    if len(tables) < len(options.files):
        raise_on_errors(problems)  # Otherwise each assertion on that file would be told that it names no table.
    tables += [frame_table(name, frame) for name, frame in options.frames.items()]
    written, tables = ([replace(one, name=renames.table(one.name)) for one in some] for some in (written, tables))
    values |= given
    schema: tuple[Name, ...] = values.get("dmf_schema", ())
    settings = Settings(
        project=values.get("project"),
        env=options.env or None,
        dmf_schema=SchemaName(*(part.stored for part in schema)) if schema else None,
        style=values.get("style", "native"),
        execute_as_role=values["execute_as_role"][0].stored if "execute_as_role" in values else None,
        datahub_env=values.get("datahub", {}).get("env", "PROD"),
        platform_instance=values.get("datahub", {}).get("platform_instance"),
        publish_to=tuple(SchemaName(a.stored, b.stored) for a, b in values["publish_to"])
        if "publish_to" in values
        else None,
        platform=values.get("platform", SNOWFLAKE.name),
        connections=values.get("connections", {}),
        history=values.get("history"),
        files=FileTables([*written, *tables]),
        written_files=FileTables(written),
        query_timeout=float(values["query_timeout"]) if "query_timeout" in values else None,
        keep_history=float(values["keep_history"]) if "keep_history" in values else None,
        skip_unchanged=values.get("skip_unchanged", False),
        alerts=values.get("alerts", ()),
        page_url=values.get("page_url"),
    )
    includes = [one.with_flags(given) for one in values.get("include", ())]
    if not includes and not options.from_format:
        for key in sorted(given.keys() & {"default_schema", "variables"}):
            # No error, since a DAG's default_args may hold one of these names for its other operators.
            problems.append(warning(None, f"{key} is for the checks of other tools. Add --from, or leave it out."))
    defaults = values.get("defaults", {})
    return Configuration(settings, renames, defaults, FileTables(tables), includes)


def given_include(path: Path, options: Options) -> Include:
    """Return the path of a run with ``--from``, and how to read it."""
    problems: list[Problem] = []
    given = _flags(options, problems)
    raise_on_errors(problems)
    return Include(given["from_format"], path).with_flags(given)


def settings_of(options: Options) -> Settings:
    """The settings that flags give when there is no ``dq.yml``."""
    problems: list[Problem] = []
    settings = configure(None, options, problems).settings
    raise_on_errors(problems)
    return settings


def _read(file: Path, problems: list[Problem]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    values: dict[str, Any] = {}
    environments = {}
    try:
        documents = [node for node in parse_documents(read_text(file), str(file), problems) if not node.is_null]
        if len(documents) > 1:
            raise invalid(documents[1].location, f"{file.name} holds one document. Remove the '---' before this.")
        for node in documents:
            values = _FILE.collect(without_extensions(members_of(node, file.name)), node, file.name, problems)
        for name, (_, node) in values.pop("environments", {}).items():
            label = f"environment '{name}'"
            environments[name] = (
                {} if node.is_null else _ENVIRONMENT.collect(members_of(node, label), node, label, problems)
            )
    except InvalidInputError as error:
        problems += error.problems
    return values, environments


def _flags(options: Options, problems: list[Problem]) -> dict[str, Any]:
    values = {}
    for key, shape in _FLAGS.items():
        if written := getattr(options, key):
            try:
                plain = written if key in ("files", "variables") else str(written)
                values[key] = shape.read(node_of(plain, Location("")), key)
            except InvalidInputError as error:
                problems += [Problem(None, problem.message) for problem in error.problems]
    if options.query_timeout not in (None, ""):
        values["query_timeout"] = flags.positive_duration(options.query_timeout or 0, "query_timeout").total_seconds()
    return values
