"""Compiles assertions to Data Metric Functions (DMFs), expectations and DDL, without connecting to Snowflake."""
