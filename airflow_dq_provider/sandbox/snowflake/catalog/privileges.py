"""The privileges that can be granted on each kind of object, apart from OWNERSHIP."""

_WRITES = ("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES")

IN_SCHEMA: dict[str, tuple[str, ...]] = {
    "TABLE": (*_WRITES, "EVOLVE SCHEMA", "APPLYBUDGET"),
    "ICEBERG TABLE": _WRITES,
    "EVENT TABLE": _WRITES,
    "VIEW": _WRITES,
    "MATERIALIZED VIEW": ("SELECT", "REFERENCES"),
    "EXTERNAL TABLE": ("SELECT", "REFERENCES"),
    "DYNAMIC TABLE": ("SELECT", "MONITOR", "OPERATE"),
    "STREAM": ("SELECT",),
    "DATA METRIC FUNCTION": ("USAGE",),
    "FUNCTION": ("USAGE",),
    "PROCEDURE": ("USAGE",),
    "STREAMLIT": ("USAGE",),
    "TAG": ("APPLY", "READ"),
    "MASKING POLICY": ("APPLY",),
    "ROW ACCESS POLICY": ("APPLY",),
}
_UNMODELLED_IN_SCHEMA = ("FILE FORMAT", "PIPE", "SEQUENCE", "STAGE", "TASK")

PRIVILEGES: dict[str, tuple[str, ...]] = {
    **IN_SCHEMA,
    "ACCOUNT": (
        *("CREATE DATABASE", "CREATE ROLE", "CREATE USER", "CREATE WAREHOUSE", "MANAGE GRANTS", "MONITOR USAGE"),
        *("EXECUTE DATA METRIC FUNCTION", "MANAGE DATA QUALITY", "EXECUTE TASK"),
        *("APPLY MASKING POLICY", "APPLY ROW ACCESS POLICY", "APPLY TAG"),
    ),
    "WAREHOUSE": ("USAGE", "OPERATE", "MONITOR", "MODIFY"),
    "DATABASE": ("USAGE", "MONITOR", "MODIFY", "CREATE SCHEMA", "CREATE DATABASE ROLE"),
    "SCHEMA": ("USAGE", "MONITOR", "MODIFY", *(f"CREATE {noun}" for noun in (*IN_SCHEMA, *_UNMODELLED_IN_SCHEMA))),
    "ROLE": (),
    "DATABASE ROLE": (),
}


def plural(noun: str) -> str:
    return f"{noun[:-1]}IES" if noun.endswith("POLICY") else f"{noun}S"
