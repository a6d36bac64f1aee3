"""``report``: the history as a page."""

from __future__ import annotations

import re
from pathlib import Path

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.model.errors import invalid


@project_command("report")
@click.option("-o", "--output", default="data-quality.html", metavar="FILE", help="By default data-quality.html.")
@click.option("--days", type=click.IntRange(1, 3660), default=90, help="How much history to plot. By default 90.")
@click.option("--airflow-url", metavar="URL", help="The address of Airflow 3, to link each result to its task run.")
def report(invocation: Invocation, output: str, days: int, airflow_url: str | None) -> Report:
    """Write the health of the data as one self-contained HTML file. It reads history, and checks nothing."""
    from airflow_dq_provider.api import publications

    file = Path(output)
    if file.is_dir() or file.suffix.lower() in (".yml", ".yaml"):
        what = "a folder" if file.is_dir() else "a YAML file"
        raise invalid(None, f"-o '{output}' is {what}. Name the page to write, such as data-quality.html.")
    if airflow_url is not None and not re.fullmatch(r"https?://[^\s@?#]+", airflow_url):
        raise invalid(None, "--airflow-url takes an address such as https://airflow.example.com, without a password.")
    with invocation.open("assertion or publication") as session:
        page = publications.report(session, days, airflow_url=airflow_url and airflow_url.rstrip("/"))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page.html, encoding="utf-8", newline="\n")
    except OSError as error:
        raise invalid(None, f"{file} cannot be written: {error.strerror}. Choose another with -o.") from None
    counts = ", ".join(f"{count:,} {state}" for state, count in sorted(page.counts.items())) or "no assertions"
    members = {"file": str(file), "counts": page.counts}
    return Report(lines=[styled(f"Wrote {file}: {counts}.")], members=members, problems=session.project.warnings)
