"""Read-only reports on a Snowflake account: missing privileges, and what the DMFs cost."""
