"""The command that starts a project."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.collect import tables_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.cli.suggest import table_flags
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Access
    from airflow_dq_provider.spec.settings import Options


@tables_command("init", "FILE_OR_TABLE...")
@click.option("--folder", type=Path, default=".", metavar="DIR", help="Where to write. By default the working folder.")
@table_flags
def init(names: Sequence[str], options: Options, access: Access, folder: Path, no_values: bool) -> Report:
    """Start a project: write dq.yml, and suggested checks for some files or tables. It overwrites nothing."""
    from airflow_dq_provider.api import suggestions

    session, tables = suggestions.open_tables([*names, *options.files], options, access)
    with session:
        new = suggestions.init(session, tables, folder, values=not no_values)
    summary = f"Suggested {counted(new.count, 'assertion')}. Read them, then run:"
    return Report(
        lines=[*(styled(f"Wrote {file}") for file in new.files), summary, styled(f"  {new.next_command}")],
        members={"files": list(map(str, new.files)), "count": new.count, "next": new.next_command},
        problems=new.warnings,
    )
