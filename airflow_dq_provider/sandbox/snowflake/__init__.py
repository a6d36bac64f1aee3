"""A strict stand-in for Snowflake with Data Metric Functions (DMFs).

A statement goes from `protocol` to `statements`, which has `query_compiler` translate it into DuckDB SQL. Names, types
and DMF associations are kept in `catalog`. DuckDB only holds rows, in tables and columns with generated names, so its
own rules for names and types never reach a client. Every name is looked up through `catalog.rights`, so a role finds
only what it may see.

Each layer imports only those before it: `sql`, `dmf`, `catalog`, `runtime`, `compiler`, `metadata`, `query_compiler`,
`scheduler`, `statements`, `protocol` and `server`.
"""
