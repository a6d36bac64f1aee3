"""Which failures ``accept`` can take as the new normal, and the command that does so."""

from __future__ import annotations

import shlex
from datetime import datetime

from airflow_dq_provider.model.assertion import Assertion, NumberAssertion


def can_be_accepted(assertion: Assertion) -> bool:
    return isinstance(assertion, NumberAssertion) and bool(assertion.from_last_pass or assertion.learned)


def accept_command(assertion: Assertion, measured_at: datetime, partition: str | None) -> str:
    """Return the command that accepts the result measured at this time, even if later ones have been recorded."""
    words = ["airflow-dq", "accept", "PATH", "--select", assertion.id, "--as-of", measured_at.isoformat()]
    return shlex.join([*words, *(() if partition is None else ("--partition", partition))])
