"""The account's clock and default time zone. The clock is Python's, so `time_machine` can move it."""

from datetime import datetime, timezone

# Snowflake's own default. Not being UTC, it exposes SQL that depends on the session's zone.
DEFAULT_ZONE = "America/Los_Angeles"


def now() -> datetime:
    return datetime.now(timezone.utc)
