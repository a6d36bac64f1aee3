"""The kinds of write that a freshness assertion can ask for."""

OPERATION_TYPES = ("INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP", "CUSTOM", "UNKNOWN")
"""Those of DataHub's operations."""
WRITES = {
    "INSERT": "INSERT",
    "UPDATE": "UPDATE",
    "DELETE": "DELETE",
    "CREATE": "CREATE",
    "MERGE": "UPDATE",
    "COPY": "INSERT",
    "TRUNCATE": "DELETE",
}
"""The statements in an audit log that write rows, each with the operation type that DataHub files it under."""
