"""The commands that write a first set of assertions: suggest and import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_dq_provider.cli.collect import pattern_flags, tables_command
from airflow_dq_provider.cli.report import Report
from airflow_dq_provider.cli.yaml_output import output_flag, print_or_write

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Access
    from airflow_dq_provider.spec.settings import Options


def table_flags(command: Callable[..., Report]) -> Callable[..., Report]:
    platform = click.option("--platform", metavar="NAME", help="The tables' platform. By default that of --conn.")
    file = click.option("--file", multiple=True, metavar="NAME=PATTERN", help="Parquet, CSV or JSON lines, as a table.")
    counts = click.option(
        "--no-values", is_flag=True, help="Read only counts: propose no ranges, categories or formats."
    )
    return platform(file(counts(command)))


@tables_command("suggest", "FILE|DATABASE.SCHEMA[.TABLE]...")
@output_flag
@pattern_flags
@table_flags
def suggest(names: Sequence[str], options: Options, access: Access, output: str | None, **flags: Any) -> Report:
    """Propose assertions from what tables or files hold, each with its evidence. It scans each table a few times."""
    from airflow_dq_provider.api import suggestions
    from airflow_dq_provider.collect.request import read_patterns
    from airflow_dq_provider.spec.project_files import find_settings

    patterns = read_patterns(flags["include"], flags["exclude"])
    session, tables = suggestions.open_tables(names, options, access, find_settings(Path()))
    with session:
        return print_or_write(
            lambda: suggestions.suggest(session, tables, patterns, values=not flags["no_values"]), output
        )


@tables_command("import", "DATABASE.SCHEMA[.TABLE]...")
@output_flag
def import_(names: Sequence[str], options: Options, access: Access, output: str | None) -> Report:
    """Write the DMFs that were attached by hand, and their expectations, as assertions."""
    from airflow_dq_provider.api import metadata
    from airflow_dq_provider.api.session import Session

    with Session.without_files(access, options) as session:
        return print_or_write(lambda: metadata.import_dmfs(session, names), output)
