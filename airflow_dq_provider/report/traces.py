"""A chart's results in the form that the page holds them."""

from __future__ import annotations

from operator import sub

from airflow_dq_provider.history.page_queries import Trace


def packed(trace: Trace) -> dict[str, str]:
    """Return each column joined into one text, which the browser splits only when it draws the chart.

    ``steps`` are the seconds from each result to the next, starting from 1970.
    """
    seconds = [time // 1_000_000 for time in trace.times]
    columns = {"values": trace.values, "lowers": trace.lowers, "uppers": trace.uppers}
    return {
        "steps": ",".join(map(str, map(sub, seconds, [0, *seconds]))),
        "statuses": trace.statuses,
        **{name: ",".join(column) for name, column in columns.items() if any(column)},
    }
