"""``doctor --probe``: runs the probes, and prints their report."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_dq_provider.cli.invocation import Invocation
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, FAULT, Report, styled
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import counted, join_names
from airflow_dq_provider.spec.flags import duration

if TYPE_CHECKING:
    from airflow_dq_provider.api.session import Session
    from airflow_dq_provider.diagnose.probes.runner import ProbeReport

_INTERRUPTED = 130
_PRIVILEGES = (
    "the role lacks a privilege. Let it own the schema, and grant it EXECUTE DATA METRIC FUNCTION on the account."
)
# In the order of the report, which ends with what matters most.
_COLOURS = {"held": "green", "recorded": None, "skipped": None, "unfinished": "yellow", "broken": "red"}


def probe_account(invocation: Invocation, schema: str, reader_role: str | None, timeout: str | None) -> Report:
    from airflow_dq_provider.api import probes

    wait = duration("15 minutes" if timeout is None else timeout, "--timeout")
    with _open(invocation) as session, _hangup_interrupts():
        report = probes.probe(session, schema, wait, reader_role, invocation.select, invocation.exclude)
    named = {status: [one.probe.name for one in report.findings if one.status == status] for status in _COLOURS}
    problems = [
        Problem(None, f"{counted(len(names), 'probe')} {outcome}: {join_names(names)}.")
        for names, outcome in (
            (named["broken"], "found that Snowflake does not behave as we assume"),
            (named["unfinished"], "did not finish"),
        )
        if names
    ]
    if any(one.status == "unfinished" and "privilege" in one.observed for one in report.findings):
        problems.append(Problem(None, _PRIVILEGES))
    if report.leftovers:
        problems.append(Problem(None, f"{counted(report.leftovers, 'object')} of the probes could not be dropped."))
    if settled_nothing := len(named["skipped"]) == len(report.findings):
        problems.append(Problem(None, "every probe was skipped, so nothing was tested."))
    failed = named["unfinished"] or report.leftovers or settled_nothing
    status = _INTERRUPTED if report.interrupted else FAULT if failed else BAD_DATA if named["broken"] else ALL_WELL
    members = {"environment": report.environment.facts, "probes": [finding.to_json() for finding in report.findings]}
    return Report(lines=list(_lines(report)), members=members, problems=problems, status=status)


def _open(invocation: Invocation) -> Session:
    """Open a session. If a project is given, only its connection is used."""
    from airflow_dq_provider.api.session import Access, Session
    from airflow_dq_provider.spec.settings import Options

    if invocation.path is not None:
        return replace(invocation, select=(), exclude=()).open("assertion or publication")
    if invocation.env is not None:
        raise invalid(None, "--env names an environment of dq.yml. Give the PATH of your files too.")
    access = Access(invocation.conn, role=invocation.role, warehouse=invocation.warehouse)
    return Session.without_files(access, Options(query_timeout=invocation.query_timeout))


@contextmanager
def _hangup_interrupts() -> Iterator[None]:
    """Clean up also when the terminal is closed during the wait, unless nohup has been asked to keep us running."""
    hangup = getattr(signal, "SIGHUP", None)
    if hangup is None or signal.getsignal(hangup) is not signal.SIG_DFL:
        yield
        return
    signal.signal(hangup, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(hangup, signal.SIG_DFL)


def _lines(report: ProbeReport) -> Iterator[str]:
    yield from (styled(f"{name}: {fact}", dim=True) for name, fact in report.environment.facts.items())
    for status, colour in _COLOURS.items():
        for probe, _, observed in (finding for finding in report.findings if finding.status == status):
            yield f"\n{styled(f'{status:<10}', colour)}  {probe.name}"
            consequence = [f"Effect: {probe.consequence}"] if status == "broken" else []
            yield from (styled(f"{'':<12}{line}") for line in (probe.assumption, f"> {observed}", *consequence))
    counts = Counter(finding.status.value for finding in report.findings)
    yield f"\n{', '.join(f'{counts[status]} {status}' for status in _COLOURS if counts[status] or status == 'broken')}."
    yield "Your account's names are left out of this report. Please send it to the maintainers of airflow-dq-provider."
