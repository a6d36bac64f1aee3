"""Remembers the assertions that a DataHub refuses, so that each run need not find them again by splitting batches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.values import digest, to_micros, utc_now

_DATASETS_TRIED_A_RUN = 3


@dataclass(frozen=True)
class SetAside:
    """The history entries of the kind ``refusal``, one for each DataHub, assertion and reader.

    Their status is ``refused``, ``due`` once there is reason to try again at once, or ``accepted``.
    """

    history: History
    destination: str

    def of_reader(self, reader: str, assertion_ids: Collection[str]) -> dict[str, Entry]:
        return {e.assertion_id: e for e in self._entries() if e.reader == reader and e.assertion_id in assertion_ids}

    def add(self, reader: str, refusals: Collection[tuple[Assertion, str, str]]) -> None:
        """Record each assertion with the hash of its definition and DataHub's reason."""
        tried = to_micros(utc_now())
        self.history.put(
            Entry(
                "refusal",
                digest(self.destination, assertion.id, reader, length=32),
                assertion.id,
                assertion.entity.urn,
                reader,
                source=self.destination,
                status="refused",
                detail={"hash": definition_hash, "reason": reason, "tried": tried},
            )
            for assertion, definition_hash, reason in refusals
        )

    def release(self, entries: Collection[Entry]) -> None:
        self.history.put(replace(entry, status="accepted", detail={}, at=0) for entry in entries)

    def make_due(self, assertion_ids: Collection[str]) -> None:
        """Have every reader try these assertions in its next run."""
        self.history.put([replace(e, status="due", at=0) for e in self._entries() if e.assertion_id in assertion_ids])

    def _entries(self) -> list[Entry]:
        entries = self.history.current("refusal").values()
        return [entry for entry in entries if entry.source == self.destination and entry.status in ("refused", "due")]


def next_in_turn(waiting: Mapping[str, Entry]) -> list[str]:
    """Return the ids to try in this run: one from each of the few datasets that have waited longest."""
    by_dataset: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for assertion_id, entry in waiting.items():
        by_dataset[entry.entity].append((entry.detail["tried"], assertion_id))
    return [min(tries)[1] for tries in sorted(by_dataset.values(), key=max)[:_DATASETS_TRIED_A_RUN]]
