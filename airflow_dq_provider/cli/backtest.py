"""``backtest``: lists the values in a CSV file that a learned condition would have flagged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from airflow_dq_provider.cli.invocation import run_command
from airflow_dq_provider.cli.report import Report, styled
from airflow_dq_provider.learning.results import LIMITS_BY_KIND
from airflow_dq_provider.model.bounds import SENSITIVITIES, Sensitivity
from airflow_dq_provider.model.values import counted


@click.command()
@click.argument("file", metavar="FILE.csv")
@click.option("--sensitivity", type=click.Choice(SENSITIVITIES, case_sensitive=False), default="medium")
@click.option("--timezone", default="UTC", metavar="ZONE", help="The zone of days, and of times with no offset.")
@click.option("--skip-dates", multiple=True, metavar="DATE,...", help="Days to leave out. May be repeated.")
@click.option("--calendar", metavar="NAME", help="Allow for the holidays of a calendar, such as US, DE-BY or NYSE.")
@click.option("--kind", type=click.Choice(list(LIMITS_BY_KIND)), help="By default a count, unless a value is negative.")
@click.option("--time-column", metavar="NAME", help="The column of times, if there are several.")
@click.option("--value-column", metavar="NAME", help="The column of values, if there are several.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For dates such as 01/02/2024.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers such as 1,234.")
@click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text")
def backtest(
    file: str,
    sensitivity: Sensitivity,
    timezone: str,
    skip_dates: Sequence[str],
    calendar: str | None,
    kind: str | None,
    format_: str,
    **read_options: Any,
) -> int:
    """Replay timestamp,value rows through a learned condition, and list what it would have flagged."""

    def work() -> Report:
        from airflow_dq_provider.api.backtest import backtest
        from airflow_dq_provider.learning.series_file import ReadOptions

        options = ReadOptions(**read_options)
        verdicts, warnings = backtest(file, options, sensitivity, timezone, skip_dates, kind, calendar)
        points = [verdict.to_json() for verdict in verdicts]
        return Report(lines=_lines(points, sensitivity), members={"points": points}, problems=warnings)

    return run_command("backtest", format_, work)


def _lines(points: Sequence[dict[str, Any]], sensitivity: str) -> list[str]:
    counts = Counter(point["status"] for point in points)
    dates_only = all(point["timestamp"][11:19] == "00:00:00" for point in points)
    lines = [
        f"{styled('fail', 'red')}  {point['timestamp'][: 10 if dates_only else None]}  {point['message']}"
        for point in points
        if point["status"] == "fail"
    ]
    judged = counts["pass"] + counts["fail"]
    if not judged:
        return [f"None of the {counted(len(points), 'point')} could be judged. The last: {points[-1]['message']}"]
    others = "".join(f", {counts[status]:,} {status}" for status in ("learning", "no_data") if counts[status])
    flagged = f"{counts['fail']:,} of {counted(judged, 'point')} ({counts['fail'] / judged:.1%})"
    return [
        *lines,
        f"Sensitivity {sensitivity} would have flagged {flagged}." + (others and f" Not judged:{others[1:]}."),
    ]
