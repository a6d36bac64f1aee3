"""The account's only clock. It is Python's, so a test can move it."""

from datetime import datetime, timezone

# Snowflake's own default. Not being UTC, it exposes SQL that depends on the session's zone.
DEFAULT_ZONE = "America/Los_Angeles"


def now() -> datetime:
    return datetime.now(timezone.utc)
