"""The types of assertion, after defaults, ``for_each`` and the environment have been applied."""

from airflow_dq_provider.model.assertion.base import Assertion
from airflow_dq_provider.model.assertion.each_row import EachRowAssertion, ExpressionAssertion, RowAssertion
from airflow_dq_provider.model.assertion.one_number import (
    AggregateAssertion,
    ComparisonAssertion,
    DmfAssertion,
    MetricAssertion,
    NumberAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.assertion.whole_table import FreshnessAssertion, SchemaAssertion

__all__ = [
    "AggregateAssertion",
    "Assertion",
    "ComparisonAssertion",
    "DmfAssertion",
    "EachRowAssertion",
    "ExpressionAssertion",
    "FreshnessAssertion",
    "MetricAssertion",
    "NumberAssertion",
    "RowAssertion",
    "SchemaAssertion",
    "SqlAssertion",
]
