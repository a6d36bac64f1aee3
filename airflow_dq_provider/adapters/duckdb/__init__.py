"""DuckDB: its databases, and the files and frames that it reads."""

from airflow_dq_provider.adapters.duckdb.adapter import DuckDbAdapter

ADAPTER = DuckDbAdapter
