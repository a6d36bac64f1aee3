"""``doctor --probe``."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.diagnose.probes.catalog import choose_probes
from airflow_dq_provider.diagnose.probes.runner import ProbeReport, run_probes
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name, SchemaName, split_name


def probe(
    session: Session,
    schema: str,
    wait: timedelta,
    reader_role: str | None,
    select: Sequence[str],
    exclude: Sequence[str],
) -> ProbeReport:
    """Test our assumptions about Snowflake, on objects that are made in ``schema`` and dropped again."""
    parts = split_name(schema)
    if len(parts) != 2:
        raise invalid(None, f"--probe '{schema}' must be written as DATABASE.SCHEMA.")
    probes = choose_probes(select, exclude)
    session.connections.check_needed(())
    reader = Name.parse(reader_role).stored if reader_role else None
    return run_probes(session.connections.snowflake, SchemaName(*(part.stored for part in parts)), probes, wait, reader)
