"""Stores a sensor's state between processes: in history or, if there is none, in an Airflow Variable."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow.providers.common.compat.sdk import Variable

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.values import digest, from_micros, to_micros, utc_now
from airflow_dq_provider.outcomes.services import Run, first_start

log = logging.getLogger(__name__)
_RUNS_KEPT = 200


@dataclass(frozen=True)
class SensorState:
    history: History | None
    run: Run
    try_number: int

    def first_start(self) -> datetime:
        if self.history:
            return first_start(self.history, self.run)
        stored = self._read()
        starts = stored.get("starts", {})
        if self.run.id not in starts:
            starts = dict([*starts.items(), (self.run.id, to_micros(utc_now()))][-_RUNS_KEPT:])
            self._write(stored | {"starts": starts})
        return from_micros(starts[self.run.id])

    def progress(self) -> dict[str, Any]:
        """Return this try's observations so far. A new try starts with none, since a table may have been emptied."""
        if self.history:
            entry = self.history.find("progress", self._try_key)
            return dict(entry.detail) if entry else {}
        return dict(self._read().get("progress", {}).get(self._try_key, {}))

    def save_progress(self, observations: dict[str, Any]) -> None:
        if self.history:
            self.history.append([Entry("progress", self._try_key, reader=self.run.reader, detail=observations)])
        else:
            self._write(self._read() | {"progress": {self._try_key: observations}})

    @property
    def _try_key(self) -> str:
        return digest(self.run.id, str(self.try_number), length=32)

    @property
    def _variable_key(self) -> str:
        return f"airflow_dq.sensor.{digest(self.run.reader)}"

    # If the state is lost, the sensor polls again and its window starts later. Neither can make a stale table pass.

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(Variable.get(self._variable_key, "{}")))
        except Exception as error:
            log.warning("The Variable %s could not be read, so this try starts afresh: %s", self._variable_key, error)
            return {}

    def _write(self, state: dict[str, Any]) -> None:
        try:
            Variable.set(
                self._variable_key, json.dumps(state | {"format": 1}), f"Notes of {self.run.reader}. Safe to delete."
            )
        except Exception as error:
            log.warning("The Variable %s could not be written, so a retry starts afresh: %s", self._variable_key, error)
