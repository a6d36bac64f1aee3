"""The predicate that narrows a check to one run's slice."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.freshness import FreshnessProbe


def read_partition(written: str | None, assertions: Iterable[Assertion]) -> Fragment | None:
    """It must be one condition on every platform whose rows it will narrow."""
    if written is None:
        return None
    if "{{" in written:
        raise invalid(None, "partition holds '{{'. Only operators fill in templates: write the value out.")
    platforms = {a.entity.platform if a.freshness and a.fields else "snowflake" for a in assertions}
    fragments = {platform: _parsed(written, platform) for platform in sorted(platforms or ["snowflake"])}
    return fragments.get("snowflake") or next(iter(fragments.values()))


def in_partition(watch: FreshnessProbe, partition: Fragment | None) -> FreshnessProbe:
    """For a column on another platform. Snowflake's are narrowed by the scan that they share."""
    if not partition or not watch.column:
        return watch
    own = f"({_parsed(partition.written, watch.platform).text})"
    return replace(watch, filter=" AND ".join(filter(None, (own, watch.filter))))


def _parsed(written: str, platform: str) -> Fragment:
    from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_filter

    try:
        return parse_filter(written, platform)
    except SqlRefusedError as error:
        raise invalid(None, f"partition {error}.") from None
