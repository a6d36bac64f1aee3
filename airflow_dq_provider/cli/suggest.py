"""The commands that write a first set of assertions: suggest and import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.collect import pattern_flags, warehouse_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
    from airflow_dq_provider.suggest.suggesting import Draft

_NAMES = "DATABASE.SCHEMA[.TABLE]..."
_output = click.option("-o", "--output", metavar="FILE", help="A new file to write the YAML to, rather than print it.")


@warehouse_command("suggest", _NAMES)
@_output
@pattern_flags
@click.option("--no-values", is_flag=True, help="Read only counts: propose no ranges, categories or formats.")
def suggest(
    warehouse: SnowflakeAdapter,
    names: Sequence[str],
    output: str | None,
    include: Sequence[str],
    exclude: Sequence[str],
    no_values: bool,
) -> Report:
    """Propose assertions from what the tables hold, each with its evidence. It reads every row, a few times."""
    from airflow_dq_provider.collect.request import read_patterns, read_targets
    from airflow_dq_provider.suggest import suggesting

    targets, patterns = read_targets(names, 2, 3), read_patterns(include, exclude)
    return _delivered(lambda: suggesting.suggest(warehouse, targets, patterns, values=not no_values), output)


@warehouse_command("import", _NAMES)
@_output
def import_(warehouse: SnowflakeAdapter, names: Sequence[str], output: str | None) -> Report:
    """Write the DMFs that were attached by hand, and their expectations, as assertions."""
    from airflow_dq_provider.collect.request import read_targets
    from airflow_dq_provider.suggest.importing import import_dmfs

    targets = read_targets(names, 2, 3)
    return _delivered(lambda: import_dmfs(warehouse, targets), output)


def _delivered(write: Callable[[], Draft], output: str | None) -> Report:
    from airflow_dq_provider.collect.collecting import check_writable

    if output is not None:
        check_writable(output)
        if Path(output).is_file():
            raise invalid(None, f"{output} exists, and may hold your edits. Name another file, or delete it.")
    draft = write()
    count = sum(len(section.entries) for section in draft.sections)
    report = Report(
        lines=[draft.yaml.rstrip("\n")], members={"yaml": draft.yaml, "count": count}, problems=draft.warnings
    )
    if output is not None:
        try:
            Path(output).parent.mkdir(parents=True, exist_ok=True)
            Path(output).write_text(draft.yaml, encoding="utf-8")
        except OSError as error:
            raise ServiceError(f"{output} cannot be written: {error.strerror}.") from None
        report.lines = [styled(f"Wrote {counted(count, 'assertion')} to {output}")]
    return report
