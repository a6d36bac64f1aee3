"""Turns results into OpenLineage facets. Only OpenLineage's listener imports this, so its packages are there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attr
from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as facet

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.metrics.wording import describe_warning, with_details
from airflow_dq_provider.model.assertion import (
    AggregateAssertion,
    ExpressionAssertion,
    FreshnessAssertion,
    SqlAssertion,
)
from airflow_dq_provider.model.errors import DataQualityError
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import PLATFORMS, Platform
from airflow_dq_provider.model.result import Result, Status
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.sql import quoting

_STATUSES = {Status.PASS: "pass", Status.FAIL: "fail", Status.LEARNING: "skip"}


def lineage_of(results: Sequence[Result], services: Services) -> Any:
    by_table: dict[tuple[Adapter, ObjectName], list[facet.Assertion]] = defaultdict(list)
    for result in results:
        entity = result.assertion.entity
        if platform := PLATFORMS.get(entity.platform):
            table = result.table or ObjectName(*(part.folded(platform.fold) for part in entity.table))
            by_table[services.adapter(entity), table].append(_assertion(result, platform))
    inputs = []
    for (adapter, table), assertions in by_table.items():
        try:
            namespace, name = adapter.lineage_dataset(table)
        except DataQualityError:  # Freshness by DataHub's operations needs no connection to the table's platform.
            continue
        facets = {"dataQualityAssertions": facet.DataQualityAssertionsDatasetFacet(assertions=assertions)}
        inputs.append(InputDataset(namespace=namespace, name=name, inputFacets=dict(facets)))
    return OperatorLineage(inputs=list(inputs))


def _assertion(result: Result, platform: Platform) -> facet.Assertion:
    assertion, value = result.assertion, result.verdict.value
    rule = rule_of(assertion)
    members: dict[str, Any] = {
        "assertion": assertion.topic,
        "success": result.status is Status.PASS,
        "column": assertion.fields[0].folded(platform.fold) if len(assertion.fields) == 1 else None,
        "name": assertion.name,
        "description": assertion.description,
        "severity": result.severity,
        "status": _STATUSES.get(result.status, "error"),
        "expected": None if isinstance(assertion, FreshnessAssertion) else with_details(str(rule), assertion),
        "actual": None if value is None else quoting.number(value) if assertion.groups else rule.show(value),
        "params": _parameters(result),
    }
    if isinstance(assertion, SqlAssertion):
        members |= {"content": assertion.statement.written, "contentType": "sql"}
    elif isinstance(assertion, (ExpressionAssertion, AggregateAssertion)):
        members |= {"content": assertion.expression.written, "contentType": "expression"}
    # Older clients know only the first three.
    return facet.Assertion(**{key: members[key] for key in attr.fields_dict(facet.Assertion) if key in members})


def _parameters(result: Result) -> dict[str, Any]:
    groups = result.assertion.groups
    members = {
        "warn": describe_warning(result.assertion),
        "group_by": groups and list(map(str, groups.fields)),
        "groups": [group.to_json() for group in result.verdict.groups or ()],
    }
    return {name: value for name, value in members.items() if value}
