"""Spark, in this process or through Spark Connect. Databricks shares its SQL, its catalog and its errors."""

from airflow_dq_provider.adapters.spark.adapter import SparkAdapter

ADAPTER = SparkAdapter
