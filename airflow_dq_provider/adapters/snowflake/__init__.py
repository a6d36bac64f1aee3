"""Snowflake: its adapter and dialect, and the catalog, metadata and grants that only it has."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_dq_provider.adapters.snowflake.adapter import SnowflakeAdapter

    ADAPTER = SnowflakeAdapter
else:

    def __getattr__(name: str) -> type:
        """Load the adapter on first use. Compiling offline needs only the dialect, which is quick to import."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.adapter").SnowflakeAdapter


__all__ = ["ADAPTER", "SnowflakeAdapter"]
