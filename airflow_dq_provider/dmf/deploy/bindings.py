"""Records in history which tables we applied to, and which association measured which assertion (a binding)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.compile.naming import assertion_hash
from airflow_dq_provider.dmf.deploy.account_state import AccountState
from airflow_dq_provider.dmf.deploy.associations import Association
from airflow_dq_provider.history.entries import Entry, Series
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.descriptions import describe_rule
from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.outcomes import format1
from airflow_dq_provider.outcomes.records import DMF_READER, series_of


def applied_tables(history: History) -> list[ObjectName]:
    return [ObjectName(*entry.detail["table"]) for entry in history.current("table").values() if entry.status == "open"]


def record_tables(history: History, tables: Iterable[ObjectName], status: str = "open") -> None:
    history.put(
        Entry("table", digest(*table, length=32), status=status, detail={"table": list(table)}) for table in tables
    )


def dmf_series(dmf: Dmf) -> Series:
    return series_of(dmf.bound.assertion, DMF_READER, former=format1.bound_fingerprint(dmf.bound))


def binding_key(dmf: Dmf, association: Association) -> str:
    return digest(association.id, dmf.bound.assertion.id, length=32)


def binding_changes(history: History, account: AccountState) -> Iterator[Entry]:
    """Yield an open binding for each association that measures an assertion, and close those that no longer do."""
    recorded = history.current("binding")
    in_use = {entry.source for entry in recorded.values()}
    matches = list(account.all_matches())
    current = (_binding(m.dmf, m.serving, account, recorded, in_use) for m in matches if m.serving)
    serving = {one.key: one for one in current}
    yield from serving.values()
    attached = [(table, one) for table, associations in account.attached.items() for one in associations.values()]
    live = {(table, one.id, tag.assertion) for table, one in attached for tag in one.tags}
    present = {(table, one.id) for table, one in attached}
    filtered = {one.id: one for _, one in attached if one.filter or one.grouped}
    selected = {match.dmf.bound.assertion.id for match in matches}
    for entry in [entry for entry in recorded.values() if entry.status == "open" and entry.key not in serving]:
        table, tampered = ObjectName(*entry.detail["table"]), filtered.get(entry.source)
        # A shared association may serve an unselected 'type: dmf' assertion, which accepts someone else's filter.
        if tampered and (tampered.ours_alone or entry.assertion_id in selected):
            # We cannot tell when the filter or grouping was added, so no more of its results are read.
            yield replace(entry, status="void", at=0)
        elif table in account.tables and (table, entry.source, assertion_hash(entry.assertion_id)) not in live:
            left = {} if (table, entry.source) in present else {"left": True}
            yield replace(entry, status="closed", at=0, detail={**entry.detail, **left})


def _binding(
    dmf: Dmf, association: Association, account: AccountState, recorded: Mapping[str, Entry], in_use: set[str]
) -> Entry:
    """Its ``at`` is when the association began to run for this assertion. No run is expected for an earlier write."""
    assertion, key, series = dmf.bound.assertion, binding_key(dmf, association), dmf_series(dmf)
    before = recorded.get(key)
    if before and before.status == "open" and before.series in series:
        # Keep the existing series key, because it is part of the key of each result already recorded.
        at, start, series = before.at, before.detail.get("from", 0), series._replace(key=before.series)
    else:
        # If others made the association or it was used before, its earlier results are not this assertion's.
        at, start = 0, to_micros(utc_now()) if association.id in in_use or not association.made_by_us else 0
    detail: dict[str, object] = {
        "table": list(dmf.bound.table.name),
        "encoding": dmf.encoding.value,
        "rule": dmf.rule.to_json(),
        "words": describe_rule(assertion),
    }
    if dmf.function:
        detail["function"] = list(dmf.function.name)
    if association.suspended_for or not account.schedules.get(dmf.bound.table.name, "unknown").strip():
        detail["suspended"] = True
    elif before and before.detail.get("suspended"):
        at = 0
    # Earlier results may have been measured with someone's filter, or before the table was swapped away and reloaded.
    was_away = before and (before.status == "void" or before.detail.get("left"))
    if before and (trusted := start if was_away else before.detail.get("trusted_from")):
        detail["trusted_from"] = trusted
    return Entry(
        "binding",
        key,
        assertion.id,
        assertion.entity.urn,
        series=series.key,
        source=association.id,
        status="open",
        at=at,
        detail={**detail, "from": start, "anomalies": bool(dmf.anomaly_detection)},
    )
