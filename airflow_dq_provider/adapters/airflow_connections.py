"""Looks up a connection id in Airflow. Importing Airflow takes seconds, so that waits until an id has to be found."""

from __future__ import annotations

from typing import Any

from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.model.problems import Problem


class UnknownConnectionError(InvalidInputError):
    """Airflow has no connection of this id."""


def find(conn_id: str) -> Any:
    from airflow.providers.common.compat.sdk import AirflowNotFoundException, BaseHook

    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        message = f"there is no Airflow connection '{conn_id}'. Add it, or set AIRFLOW_CONN_{conn_id.upper()}."
        raise UnknownConnectionError([Problem(None, message)]) from None
