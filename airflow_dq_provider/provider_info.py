"""What Airflow's provider discovery reads. It runs in every Airflow process, so it imports nothing heavy."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider import __version__

CONNECTION_TYPE = "dq_datahub"
"""DataHub's own plugin registers ``datahub-rest``. The hook reads either, and the two can be installed together."""

_FIELDS = {
    "frontend_url": ("Address of DataHub's UI, for links", "string"),
    "timeout_sec": ("Timeout (seconds)", "number"),
    "retry_max_times": ("Retries", "integer"),
    "ca_certificate_path": ("CA certificate (path)", "string"),
    "client_certificate_path": ("Client certificate (path)", "string"),
}
FIELD_BEHAVIOUR: dict[str, Any] = {
    "hidden-fields": ["login", "schema", "port"],
    "relabeling": {"host": "Server URL", "password": "Access token"},
    "placeholders": {"host": "http://datahub-gms:8080"},
}


SECTION = "dq_provider"
SETTINGS = {
    "projects": ("", "The projects on the Data quality page: paths from the DAGs folder, by commas, or a JSON list."),
    "snowflake_conn_id": ("snowflake_default", "The connection that the page reads history through."),
    "history_conn_id": ("", "The PostgreSQL or SQLite connection, if history is not kept in Snowflake."),
    "page_days": ("90", "How many days of history the page plots."),
    "page_cache_seconds": ("300", "How long the page is reused before history is read again."),
}
"""Each option's default and description."""


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-dq-provider",
        "name": "Data Quality",
        "description": "YAML assertions as Snowflake DMFs and as checks on databases and files, reported to DataHub.",
        "versions": [__version__],
        **{
            kind: [{"integration-name": "Data Quality", "python-modules": [f"airflow_dq_provider.{kind}"]}]
            for kind in ("operators", "sensors", "hooks", "triggers")
        },
        "extra-links": ["airflow_dq_provider.operators.links.DataHubLink"],
        "notifications": ["airflow_dq_provider.notifications.operation.ReportOperationNotifier"],
        "config": {
            SECTION: {
                "description": "The Data quality page of airflow-dq-provider.",
                "options": {
                    key: {
                        "description": text,
                        "version_added": None,
                        "type": "string",
                        "example": None,
                        "default": value,
                    }
                    for key, (value, text) in SETTINGS.items()
                },
            }
        },
        "connection-types": [
            {
                "connection-type": CONNECTION_TYPE,
                "hook-class-name": "airflow_dq_provider.hooks.datahub.DataHubHook",
                "hook-name": "DataHub (data quality)",
                "ui-field-behaviour": FIELD_BEHAVIOUR,
                "conn-fields": {
                    key: {"label": label, "schema": {"type": [kind, "null"]}} for key, (label, kind) in _FIELDS.items()
                },
            }
        ],
    }
