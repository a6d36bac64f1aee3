"""The views of SNOWFLAKE.ACCOUNT_USAGE."""
