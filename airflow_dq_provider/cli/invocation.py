"""The flags that commands share, and the one wrapper that turns a command's work into output and an exit status."""

from __future__ import annotations

import dataclasses
import functools
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_dq_provider.cli.report import BAD_INPUT, FAULT, Report
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.project import Project

if TYPE_CHECKING:
    from airflow_dq_provider.outcomes.services import Services
    from airflow_dq_provider.spec.loader import Subject

_SHARED = (
    click.argument("path"),
    click.option("--dmf-schema", metavar="DB.SCHEMA", help="The schema that holds the DMFs and the history."),
    click.option("--project", metavar="NAME", help="The project's name. Only a named project has anything removed."),
    click.option("--style", metavar="native|datahub", help="How DMFs are named, and what they return."),
    click.option("--env", metavar="NAME", help="An environment of dq.yml."),
    click.option("--select", multiple=True, metavar="X", help="A table, name, id, file or tag:x, with *. a,b is both."),
    click.option("--exclude", multiple=True, metavar="X", help="The same, to leave out."),
    click.option(
        "--conn", multiple=True, metavar="ID", help="An Airflow or connections.toml connection, per platform."
    ),
    click.option("--role", metavar="NAME", help="A Snowflake role in place of the connection's."),
    click.option("--warehouse", metavar="NAME", help="A Snowflake warehouse in place of the connection's."),
    click.option("--history-conn", metavar="ID", help="Keep history in this PostgreSQL or SQLite connection."),
    click.option("--datahub", is_flag=True, help="Report to where DataHub's own command line would."),
    click.option("--datahub-conn", metavar="ID", help="Report to this Airflow connection."),
    click.option("--allow-missing", is_flag=True, help="In plan and apply, leave absent tables and columns pending."),
    click.option(
        "--collected", type=Path, metavar="FILE", help="A file from collect. Failures then name what is downstream."
    ),
    click.option("--format", "format_", type=click.Choice(["text", "json", "junit"]), default="text"),
)


@dataclass(frozen=True)
class Invocation:
    path: str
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

    def load(self, subject: Subject = "assertion") -> Project:
        from airflow_dq_provider.spec.loader import load_project
        from airflow_dq_provider.spec.settings import Options

        if not self.path.strip():
            raise invalid(None, "PATH is empty. Give a YAML file or a folder.")
        options = Options(
            self.dmf_schema, self.project, self.style, self.env, self.select, self.exclude, self.collected
        )
        return load_project(Path(self.path), options, subject)

    @contextmanager
    def opened(self, subject: Subject = "assertion") -> Iterator[tuple[Project, Services]]:
        """The files come first, so that bad ones are reported before anything connects."""
        project = self.load(subject)
        from airflow_dq_provider.cli import connections
        from airflow_dq_provider.outcomes.services import Services

        openers = connections.Openers(self.conn)
        openers.check_needed(project)
        services = Services.assemble(
            project.settings,
            connections.open_warehouse(self.conn, self.role, self.warehouse),
            connections.open_history(self.history_conn) if self.history_conn else None,
            connections.open_datahub(self.datahub_conn) if self.datahub or self.datahub_conn else None,
            openers,
        )
        try:
            yield project, services
        finally:
            services.close()


def project_command(name: str) -> Callable[[Callable[..., Report]], click.Command]:
    """A command that takes PATH and the shared flags as an ``Invocation``, and its own flags by name."""

    def decorate(work: Callable[..., Report]) -> click.Command:
        @functools.wraps(work)
        def callback(format_: str, **flags: Any) -> int:
            invocation = Invocation(**{field.name: flags.pop(field.name) for field in dataclasses.fields(Invocation)})
            return run_command(name, format_, lambda: work(invocation, **flags))

        for option in reversed(_SHARED):
            option(callback)
        return click.command(name.split()[-1])(callback)

    return decorate


def run_command(command: str, format_: str, work: Callable[[], Report]) -> int:
    out = sys.stdout
    # Airflow and its providers print and log to stdout, which here is for data alone.
    with redirect_stdout(sys.stderr), _progress_on_stderr():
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


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("airflow_dq_provider"), logging.StreamHandler(sys.stderr)
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]
