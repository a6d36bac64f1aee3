"""The command ``quarantine``. It needs no history, and reports nothing to DataHub."""

from __future__ import annotations

from datetime import datetime

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.quarantine import run


def quarantine(
    session: Session, good: str, bad: str, partition: str | None = None, now: datetime | None = None
) -> run.QuarantineResult:
    """Write each row of the selected table to ``good`` or to ``bad``."""
    options = run.QuarantineOptions(good, bad, partition, now, session.folder)
    return run.quarantine(session.project, session.checked_connections(), options)
