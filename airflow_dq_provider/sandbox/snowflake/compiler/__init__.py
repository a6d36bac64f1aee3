"""Translates Snowflake queries into DuckDB SQL, in one walk over sqlglot's tree.

The walk resolves every name and gives every expression its Snowflake type. With those types, the sandbox can divide,
round, convert and refuse as Snowflake does.
"""
