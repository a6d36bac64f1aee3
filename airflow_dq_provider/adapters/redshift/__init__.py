"""Redshift, through Amazon's driver, a postgres connection or a ``postgresql://`` URL."""

from airflow_dq_provider.adapters.redshift.adapter import RedshiftAdapter

ADAPTER = RedshiftAdapter
