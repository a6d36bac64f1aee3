"""Looks up the tables of a run, and reads their freshness in the same statement if it comes from metadata."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.metrics.binding import Bindings, BoundAssertion
from airflow_dq_provider.model.assertion import Assertion, FreshnessAssertion
from airflow_dq_provider.model.errors import CancelledError, ServiceError, StatementError
from airflow_dq_provider.model.freshness import Observation
from airflow_dq_provider.model.platforms import METADATA
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes.services import Services


def bind_and_observe(
    assertions: Iterable[Assertion], services: Services, now: datetime
) -> tuple[Bindings, dict[str, Observation]]:
    """Bind the assertions as ``Services.bind`` does. Also return the observations made on the way, by assertion id."""
    by_adapter: dict[Adapter, list[Assertion]] = defaultdict(list)
    for assertion in assertions:
        by_adapter[services.adapter(assertion.entity)].append(assertion)
    early, observations, others = Bindings(), {}, []
    for adapter, group in by_adapter.items():
        names = {
            a.id: a.entity.table.assumed for a in group if isinstance(a, FreshnessAssertion) and a.source == METADATA
        }
        try:
            found = adapter.find_and_observe(set(names.values()), to_micros(now))
        except CancelledError:
            raise
        except ServiceError as error:
            # If only this statement failed, as by a timeout, the connection can still serve the other assertions.
            for assertion in group:
                if assertion.id in names or not isinstance(error, StatementError):
                    early.unreachable.append((assertion, error))
                else:
                    others.append(assertion)
            continue
        for assertion in group:
            if assertion.id in names and names[assertion.id] in found:
                table, observations[assertion.id] = found[names[assertion.id]]
                early.bound.append(BoundAssertion(assertion, adapter.dialect, table))
            else:
                others.append(assertion)
    bindings = services.bind(others)
    bindings.bound += early.bound
    bindings.unreachable += early.unreachable
    return bindings, observations
