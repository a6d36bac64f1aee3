"""``doctor --probe``: small experiments that test what this package assumes about Snowflake, on a real account."""
