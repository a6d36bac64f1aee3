"""Data quality for Apache Airflow: YAML assertions that run on Snowflake, files, PostgreSQL, Spark and others.

    import airflow_dq_provider as dq

    dq.check("checks/").raise_for_failures()

The public interface is the names in ``__all__`` here and in ``operators``, ``sensors``, ``hooks``, ``notifications``
and ``factory``, and ``triggers.TableChangeTrigger``. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_dq_provider.api.public import accept, apply, check, plan, results
    from airflow_dq_provider.api.runs import Change, CheckResult, CheckRun, ChecksFailedError, PlanRun
    from airflow_dq_provider.model.errors import DataQualityError, InvalidInputError, ServiceError

__version__ = "0.2.0"
__all__ = [
    "Change",
    "CheckResult",
    "CheckRun",
    "ChecksFailedError",
    "DataQualityError",
    "InvalidInputError",
    "PlanRun",
    "ServiceError",
    "accept",
    "apply",
    "check",
    "plan",
    "results",
]


def __getattr__(name: str) -> Any:
    """Airflow imports this package in every process, so the public names are loaded on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in ("model.errors", "api.runs", "api.public"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return [*globals(), *__all__]
