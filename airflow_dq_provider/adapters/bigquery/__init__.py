"""BigQuery, through the client that Airflow's hook gives."""

from airflow_dq_provider.adapters.bigquery.adapter import BigQueryAdapter

ADAPTER = BigQueryAdapter
