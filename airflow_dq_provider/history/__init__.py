"""What we remember between runs: results and state, in Snowflake, PostgreSQL or SQLite."""
