"""What we remember between runs: an append-only table in Snowflake, PostgreSQL or SQLite."""
