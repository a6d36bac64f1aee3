"""The commands that write first checks from some tables or files: suggest and init."""

from __future__ import annotations

import glob
import json
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_dq_provider.api.session import Access, Session
from airflow_dq_provider.collect.request import NameParts, Patterns, read_targets
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import InvalidInputError, StatementError, invalid, raise_on_errors
from airflow_dq_provider.model.names import Name, TableRef, split_name
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Location, Problem, warning
from airflow_dq_provider.model.problems import suggest as nearest_option
from airflow_dq_provider.model.project import Project, Settings
from airflow_dq_provider.spec.entities import Dataset, Renames, platform_of
from airflow_dq_provider.spec.file_tables import format_of
from airflow_dq_provider.spec.settings import Options, configure

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.base import Adapter
    from airflow_dq_provider.suggest.draft import Draft


@dataclass(frozen=True)
class Tables:
    """What ``suggest`` or ``init`` was asked to read."""

    targets: dict[str, list[NameParts]]
    """The tables, files and schemas, by platform."""
    files: dict[str, str]
    """The paths of the files that no ``dq.yml`` names, by their table names."""


def open_tables(
    names: Sequence[str], options: Options, access: Access, settings_file: Path | None = None
) -> tuple[Session, Tables]:
    """Return a session for names that are tables, schemas or paths of files. Without names, it is ``options.files``.

    The platform of tables is that of the options, else that of the one connection, else that of ``settings_file``.
    """
    from airflow_dq_provider.suggest.new_project import table_name_for

    if not names and not options.files:
        raise invalid(None, "nothing is named. Give a file such as orders.csv, or DATABASE.SCHEMA[.TABLE].")
    settings = _settings(settings_file, options)
    if not options.platform and (implied := Session.without_files(access).connections.implied_platform()):
        # A postgresql:// URL also reaches Redshift, which dq.yml may have chosen.
        also_reached = set(PLATFORMS[implied].conn_types) <= set(PLATFORMS[settings.platform].conn_types)
        options = replace(options, platform=settings.platform if also_reached else implied)
    files, tables = dict(options.files), []
    has_short_names = bool(settings.files.all) or PLATFORMS[options.platform or settings.platform].reads_files
    for name in dict.fromkeys(names or files):
        if (path := None if name in options.files else _path_in(name, has_short_names)) is None:
            tables.append(name)
            continue
        known = _settings(settings_file, replace(options, files=files)).files.all
        absolute = _settings(None, Options(files={"new": path})).files.all[0].path
        if same := [str(file.name) for file in known if Path(file.path).resolve() == Path(absolute).resolve()]:
            tables.append(same[0])
        else:
            tables.append(table_name_for(name, [str(file.name).lower() for file in known]))
            files[tables[-1]] = path
    settings = _settings(settings_file, replace(options, files=files))
    targets: dict[str, list[NameParts]] = defaultdict(list)
    for name in tables:
        dataset = Dataset(split_name(name), None, Location(""))
        platform = platform_of(dataset, settings.platform, settings, Renames())
        targets[platform] += read_targets([name], 1 if PLATFORMS[platform].reads_files else 2, 3)
    session = Session(Project(settings, (), (), "it has no files"), access)
    session.connections.check_needed(targets)
    return session, Tables(dict(targets), files)


def suggest(session: Session, tables: Tables, patterns: Patterns, *, values: bool = True) -> Draft:
    """Return assertions that hold for the tables as they are. Without ``values``, only counts are read."""
    from airflow_dq_provider.suggest import suggestions
    from airflow_dq_provider.suggest.draft import Draft, to_yaml

    sections, warnings = [], []
    for platform, targets in tables.targets.items():
        adapter = session.connections.adapter(platform)
        try:
            found, problems = suggestions.suggest(adapter, targets, patterns, values=values)
        except InvalidInputError as error:
            advice = _advice_on_options(adapter, tables.files)
            raise InvalidInputError([*_mistyped_files(targets), *error.problems, *advice]) from None
        sections += found
        warnings += problems
    heading = suggestions.heading(sections)
    if tables.files:
        flags = shlex.join(
            word for pair in tables.files.items() for word in ("--file", f"{pair[0]}={urls.shown(pair[1])}")
        )
        heading += f" To run them, list the files under 'files' in dq.yml, or pass {flags}"
    # An entry may leave its platform out only if it means the same with and without dq.yml.
    text = to_yaml(heading, sections, {session.project.settings.platform} & {SNOWFLAKE.name})
    return Draft.of(text, sections, warnings)


@dataclass(frozen=True)
class NewProject:
    files: list[Path]
    count: int
    """How many assertions they hold."""
    next_command: str
    warnings: list[Problem]


def init(session: Session, tables: Tables, folder: Path, *, values: bool = True) -> NewProject:
    """Write ``dq.yml`` and suggested checks into a folder that has no project. If it fails, nothing is written."""
    from airflow_dq_provider.suggest import new_project

    new_project.check_has_no_project(folder)
    access, own = session.access, session.project.settings.platform
    platform = own if own in tables.targets else None
    conn = next(iter(access.conn), PLATFORMS[own].default_conn_id)
    settings = new_project.settings_for(folder, platform, conn, tables.files)
    draft = suggest(session, tables, Patterns(), values=values)
    warnings, path = list(draft.warnings), folder
    if platform and conn and urls.secrets_in(conn):
        advice = "Name an Airflow connection there instead, or for PostgreSQL set PGPASSWORD or use ~/.pgpass."
        warnings.append(warning(None, f"the connection's password was left out of dq.yml. {advice}"))
    if other := new_project.first_yaml_file(folder):
        path = folder / new_project.CHECKS
        advice = f"Run commands on {path}, or start again in a folder of its own with --folder."
        warnings.append(warning(None, f"a command on the whole folder would also read {other}. {advice}"))
    texts = new_project.project_files(folder, settings, draft.sections)
    new_project.write_new_files(texts)
    flags = [word for pair in (("--role", access.role), ("--warehouse", access.warehouse)) if pair[1] for word in pair]
    return NewProject(
        list(texts), draft.count, shlex.join(["airflow-dq", "check", str(path), *map(str, flags)]), warnings
    )


def _settings(file: Path | None, options: Options) -> Settings:
    problems: list[Problem] = []
    settings = configure(file, options, problems).settings
    raise_on_errors(problems)
    return settings


def _path_in(name: str, has_short_names: bool) -> str | None:
    """Return the name as a pattern of files, or None if it means a table or a schema."""
    if urls.is_url(name):
        return name
    if os.path.isfile(name):  # noqa: PTH113  # Path.is_file raises for a name that is too long.
        return glob.escape(name)
    marks = {character for part in split_name(name) or [Name(name)] if not part.exact for character in part.text}
    is_path = marks & set("/\\") or ("*" in marks and format_of(name))
    # A folder may share its name with a table, but only on a platform whose tables have names of one part.
    if os.path.isdir(name) and (is_path or not (has_short_names or "." in name)):  # noqa: PTH112
        raise invalid(None, f"{name} is a folder. Give a file, or a pattern such as '{Path(name)}/**/*.parquet'.")
    return name if is_path else None


def _advice_on_options(adapter: Adapter, files: Mapping[str, str]) -> list[Problem]:
    """A file that cannot be read may need an option, which only ``dq.yml`` can give it."""
    for name, path in files.items():
        try:
            if file := adapter.find_file(TableRef.of(split_name(name))):
                adapter.describe_file(file)
        except StatementError as error:
            if not error.missing:
                entry = (
                    f"files: {{{name}: {{path: {json.dumps(urls.shown(path), ensure_ascii=False)}, OPTION: VALUE}}}}"
                )
                command = shlex.join(["airflow-dq", "suggest", name, "-o", "checks.yml"])
                return [Problem(None, f"a file's options go in dq.yml. Write {entry} there, and then run: {command}")]
    return []


def _mistyped_files(targets: Sequence[NameParts]) -> list[Problem]:
    """Return a problem for each name such as ``orders.csv``, which was taken for a schema as there is no such file."""
    names = (".".join(map(str, target)) for target in targets)
    return [
        Problem(None, f"there is no file {name} here.{nearest_option(name, map(str, Path().iterdir()), most=0)}")
        for name in names
        if format_of(name)
    ]
