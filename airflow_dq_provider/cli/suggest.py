"""The commands that write a first set of assertions: suggest and import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airflow_dq_provider.cli.collect import pattern_flags, tables_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Access
    from airflow_dq_provider.spec.settings import Options
    from airflow_dq_provider.suggest.draft import Draft

_output = click.option("-o", "--output", metavar="FILE", help="A new file to write the YAML to, rather than print it.")


def table_flags(command: Callable[..., Report]) -> Callable[..., Report]:
    platform = click.option("--platform", metavar="NAME", help="The tables' platform. By default that of --conn.")
    file = click.option("--file", multiple=True, metavar="NAME=PATTERN", help="Parquet, CSV or JSON lines, as a table.")
    counts = click.option(
        "--no-values", is_flag=True, help="Read only counts: propose no ranges, categories or formats."
    )
    return platform(file(counts(command)))


@tables_command("suggest", "FILE|DATABASE.SCHEMA[.TABLE]...")
@_output
@pattern_flags
@table_flags
def suggest(names: Sequence[str], options: Options, access: Access, output: str | None, **flags: Any) -> Report:
    """Propose assertions from what tables or files hold, each with its evidence. It reads every row, a few times."""
    from airflow_dq_provider.api import suggestions
    from airflow_dq_provider.collect.request import read_patterns
    from airflow_dq_provider.spec.settings import find_settings

    patterns = read_patterns(flags["include"], flags["exclude"])
    session, tables = suggestions.open_tables(names, options, access, find_settings(Path()))
    with session:
        return _print_or_write(
            lambda: suggestions.suggest(session, tables, patterns, values=not flags["no_values"]), output
        )


@tables_command("import", "DATABASE.SCHEMA[.TABLE]...")
@_output
def import_(names: Sequence[str], options: Options, access: Access, output: str | None) -> Report:
    """Write the DMFs that were attached by hand, and their expectations, as assertions."""
    from airflow_dq_provider.api import metadata
    from airflow_dq_provider.api.session import Session

    with Session.without_files(access, options) as session:
        return _print_or_write(lambda: metadata.import_dmfs(session, names), output)


def _print_or_write(make: Callable[[], Draft], output: str | None) -> Report:
    from airflow_dq_provider.collect.collection import check_writable

    if output is not None:
        check_writable(output)
        if Path(output).is_file():
            raise invalid(None, f"{output} exists, and may hold your edits. Name another file, or delete it.")
    draft = make()
    report = Report(
        lines=[draft.yaml.rstrip("\n")], members={"yaml": draft.yaml, "count": draft.count}, problems=draft.warnings
    )
    if output is not None:
        try:
            Path(output).parent.mkdir(parents=True, exist_ok=True)
            Path(output).write_text(draft.yaml, encoding="utf-8")
        except OSError as error:
            raise ServiceError(f"{output} cannot be written: {error.strerror}.") from None
        report.lines = [styled(f"Wrote {counted(draft.count, 'assertion')} to {output}")]
    return report
