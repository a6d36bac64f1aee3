"""Operators. Only the names in ``__all__`` are public."""

from airflow_dq_provider.operators.check import CheckAssertionsOperator
from airflow_dq_provider.operators.collect import CollectMetadataOperator
from airflow_dq_provider.operators.operation import ReportOperationOperator
from airflow_dq_provider.operators.poll import PollDmfResultsOperator
from airflow_dq_provider.operators.publish import PublishOperator
from airflow_dq_provider.operators.quarantine import QuarantineOperator
from airflow_dq_provider.operators.sync import ApplyDmfsOperator, CompileAssertionsOperator, RegisterAssertionsOperator

__all__ = [
    "ApplyDmfsOperator",
    "CheckAssertionsOperator",
    "CollectMetadataOperator",
    "CompileAssertionsOperator",
    "PollDmfResultsOperator",
    "PublishOperator",
    "QuarantineOperator",
    "RegisterAssertionsOperator",
    "ReportOperationOperator",
]
