"""The flags that commands share, and the one wrapper that turns a command's work into output and an exit status."""

from __future__ import annotations

import dataclasses
import functools
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from airflow_dq_provider.cli.progress import progress_on_stderr
from airflow_dq_provider.cli.report import BAD_INPUT, FAULT, Report
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.routes import Origin
from airflow_dq_provider.spec.importers.registry import IMPORTERS

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Session
    from airflow_dq_provider.spec.loader import Subject

_SHARED = (
    click.option("--dmf-schema", metavar="DB.SCHEMA", help="The schema that holds the DMFs and the history."),
    click.option("--project", metavar="NAME", help="The project's name. Without one, apply removes no DMF."),
    click.option("--style", metavar="native|datahub", help="How DMFs are named, and what they return."),
    click.option("--env", metavar="NAME", help="An environment of dq.yml."),
    click.option(
        "--select",
        multiple=True,
        metavar="X",
        help="Only this table, name, id, file or tag:x. * is a wildcard, and a,b must match both.",
    ),
    click.option("--exclude", multiple=True, metavar="X", help="Leave out what matches. It is written as --select is."),
    click.option("--conn", multiple=True, metavar="ID|URL", help="A connection for a platform. May be repeated."),
    click.option("--platform", metavar="NAME", help="The platform of the assertions that do not name one."),
    click.option(
        "--file", multiple=True, metavar="NAME=PATTERN", help="Read Parquet, CSV or JSON lines as the table NAME."
    ),
    click.option("--query-timeout", metavar="DURATION", help="Cancel a statement that runs for longer."),
    click.option("--role", metavar="NAME", help="A Snowflake role in place of the connection's."),
    click.option("--warehouse", metavar="NAME", help="A Snowflake warehouse in place of the connection's."),
    click.option("--history-conn", metavar="ID|URL", help="Keep history in this PostgreSQL or SQLite connection."),
    click.option("--datahub", is_flag=True, help="Report to the DataHub that the datahub command is set up for."),
    click.option("--datahub-conn", metavar="ID", help="Report to the DataHub of this Airflow connection."),
    click.option("--allow-missing", is_flag=True, help="In plan and apply, leave absent tables and columns pending."),
    click.option(
        "--collected", type=Path, metavar="FILE", help="A file from collect. Failures then name what is downstream."
    ),
    click.option("--from", "from_format", metavar="|".join(IMPORTERS), help="Read PATH as the checks of that tool."),
    click.option("--default-schema", metavar="DB.SCHEMA", help="Where the bare table names of such checks are."),
    click.option("--var", multiple=True, metavar="NAME=VALUE", help="A variable of Soda's. May be repeated."),
    click.option("--skip-unsupported", is_flag=True, help="Warn of checks that cannot be carried over, and go on."),
    click.option("--strict", is_flag=True, help="Exit with 2 on any warning about the files."),
)
alert_option = click.option(
    "--alert", is_flag=True, help="Tell the routes in dq.yml what has started failing, and what has recovered."
)


@dataclass(frozen=True)
class Invocation:
    path: str | None
    """None only for a command that can do without files."""
    dmf_schema: str | None = None
    project: str | None = None
    style: str | None = None
    env: str | None = None
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    conn: Sequence[str] = ()
    role: str | None = None
    warehouse: str | None = None
    history_conn: str | None = None
    datahub: bool = False
    datahub_conn: str | None = None
    allow_missing: bool = False
    collected: Path | None = None
    platform: str | None = None
    file: Sequence[str] = ()
    query_timeout: str | None = None
    strict: bool = False
    from_format: str | None = None
    default_schema: str | None = None
    var: Sequence[str] = ()
    skip_unsupported: bool = False
    alerts_from: Origin | None = None
    text_output: TextIO | None = None
    """Stdout, if the format is text. In the other formats it takes one document, at the end."""

    def open(self, subject: Subject = "assertion", *, offline: bool = False) -> Session:
        from airflow_dq_provider.api.session import Access, Session
        from airflow_dq_provider.spec.settings import Options

        if self.path is None:
            raise invalid(None, "give the PATH of a YAML file, or of a folder of them.")
        options = Options(
            *(self.dmf_schema, self.project, self.style, self.env, self.select, self.exclude, self.collected),
            platform=self.platform,
            files=named_files(self.file),
            query_timeout=self.query_timeout,
            strict=self.strict,
            from_format=self.from_format,
            default_schema=self.default_schema,
            variables=_variables(self.var),
            skip_unsupported=self.skip_unsupported,
        )
        access = Access(self.conn, None, self.role, self.warehouse, self.history_conn, self.datahub, self.datahub_conn)
        access = dataclasses.replace(access, alerts_from=self.alerts_from)
        return Session.open(self.path, options, access, subject, offline=offline)


def named_files(flags: Sequence[str]) -> dict[str, str]:
    """The values of ``--file``, by name."""
    files: dict[str, str] = {}
    for flag in flags:
        name, _, pattern = flag.partition("=")
        if not name or not pattern:
            raise invalid(None, f"--file takes NAME=PATTERN, not '{flag}'. Write --file orders=landing/orders.csv.")
        if files.setdefault(name, pattern) != pattern:
            raise invalid(None, f"--file gives '{name}' twice. To read several files as one table, use * in the path.")
    return files


def _variables(flags: Sequence[str]) -> dict[str, str]:
    variables = {}
    for flag in flags:
        name, equals, value = flag.partition("=")
        if not name or not equals:
            raise invalid(None, f"--var takes NAME=VALUE, not '{flag}'. Write --var region=EU.")
        variables[name] = value
    return variables


def project_command(
    name: str, *, path_required: bool = True, more_formats: Sequence[str] = ()
) -> Callable[[Callable[..., Report]], click.Command]:
    """A command that takes PATH and the shared flags as an ``Invocation``, and its own flags by name."""

    def decorate(work: Callable[..., Report]) -> click.Command:
        @functools.wraps(work)
        def callback(format_: str, **flags: Any) -> int:
            flags["text_output"] = sys.stdout if format_ == "text" else None
            flags["alerts_from"] = Origin.of_command(name) if flags.pop("alert", False) else None
            if flags["alerts_from"] and flags.get("no_record"):
                raise click.UsageError("--alert must record what it has sent, so it cannot go with --no-record.")
            invocation = Invocation(**{field.name: flags.pop(field.name) for field in dataclasses.fields(Invocation)})
            return run_command(name, format_, lambda: work(invocation, **flags))

        formats = click.Choice(["text", "json", "junit", *more_formats])
        format_option = click.option("--format", "format_", type=formats, default="text")
        for option in reversed((click.argument("path", required=path_required), *_SHARED, format_option)):
            option(callback)
        return click.command(name.split()[-1])(callback)

    return decorate


def run_command(command: str, format_: str, work: Callable[[], Report]) -> int:
    """Do a command's work, print its report or its errors, and return the exit status."""
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")  # For if a connection has to be looked up.
    out = sys.stdout
    # Airflow and its providers print and log to stdout, which here is for data alone.
    with redirect_stdout(sys.stderr), progress_on_stderr(command):
        try:
            report = work()
        except InvalidInputError as error:
            report = Report(problems=error.problems, status=BAD_INPUT)
        except ServiceError as error:
            report = Report(problems=[Problem(None, str(error))], status=FAULT)
        except Exception as error:
            # Python would exit with 1, which here says that the data is bad.
            traceback.print_exc()
            report = Report(problems=[Problem(None, f"unexpected {type(error).__name__}: {error}")], status=FAULT)
    report.command = command
    report.show(format_, out)
    return report.status
