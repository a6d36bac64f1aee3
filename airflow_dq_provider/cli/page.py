"""``report``: the history as a page."""

from __future__ import annotations

from pathlib import Path

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.errors import invalid


@project_command("report")
@click.option("-o", "--output", default="data-quality.html", metavar="FILE", help="By default data-quality.html.")
@click.option("--days", type=click.IntRange(1, 3660), default=90, help="How much history to plot. By default 90.")
def report(invocation: Invocation, output: str, days: int) -> Report:
    """Write the health of the data as one self-contained HTML file. It reads history, and checks nothing."""
    from airflow_dq_provider.api import publications

    file = Path(output)
    if file.is_dir() or file.suffix.lower() in (".yml", ".yaml"):
        what = "a folder" if file.is_dir() else "a YAML file"
        raise invalid(None, f"-o '{output}' is {what}. Name the page to write, such as data-quality.html.")
    with invocation.open("assertion or publication") as session:
        page = publications.report(session, days)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page.html, encoding="utf-8", newline="\n")
    except OSError as error:
        raise invalid(None, f"{file} cannot be written: {error.strerror}. Choose another with -o.") from None
    counts = ", ".join(f"{count:,} {state}" for state, count in sorted(page.counts.items())) or "no assertions"
    members = {"file": str(file), "counts": page.counts}
    return Report(lines=[styled(f"Wrote {file}: {counts}.")], members=members, problems=session.project.warnings)
