"""Every probe, in the order of the report."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from airflow_dq_provider.diagnose.probes import (
    associations,
    audit_log,
    change_token,
    expressions,
    functions,
    publishing,
    roles,
    runs,
    table_changes,
)
from airflow_dq_provider.diagnose.probes.probe import Probe
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import suggest

PROBES = tuple(
    value
    for module in (
        functions,
        associations,
        table_changes,
        runs,
        change_token,
        audit_log,
        expressions,
        roles,
        publishing,
    )
    for value in vars(module).values()
    if isinstance(value, Probe)
)


def choose_probes(select: Sequence[str], exclude: Sequence[str]) -> list[Probe]:
    """Return the probes whose names match ``select``, or all without it, less those that match ``exclude``."""

    def matching(flag: str, pattern: str) -> list[Probe]:
        if matched := [probe for probe in PROBES if fnmatchcase(probe.name, pattern)]:
            return matched
        advice = suggest(pattern, [probe.name for probe in PROBES]) or " Give a probe's name, with * for any part."
        raise invalid(None, f"{flag} '{pattern}' matches no probe.{advice}")

    wanted = {probe for pattern in select or ["*"] for probe in matching("--select", pattern)}
    wanted -= {probe for pattern in exclude for probe in matching("--exclude", pattern)}
    if not wanted:
        raise invalid(None, "--exclude leaves no probe to run.")
    return [probe for probe in PROBES if probe in wanted]
