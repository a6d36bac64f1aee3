"""Snowflake: its adapter and dialect, and the catalog, metadata and grants that only it has."""

from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter

ADAPTER = SnowflakeAdapter

__all__ = ["ADAPTER", "SnowflakeAdapter"]
