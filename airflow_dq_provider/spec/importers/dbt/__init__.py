"""Reads the data tests, source freshness and enforced contracts of a dbt project from its manifest."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location, Problem
from airflow_dq_provider.spec.importers.base import Check, Context, MadeFrom
from airflow_dq_provider.spec.importers.dbt.contracts import read_contracts
from airflow_dq_provider.spec.importers.dbt.data_tests import read_data_tests
from airflow_dq_provider.spec.importers.dbt.manifest import Manifest, find_manifest
from airflow_dq_provider.spec.importers.dbt.source_freshness import read_source_freshness


def read(path: Path, context: Context) -> Iterator[Check | Problem | MadeFrom]:
    """``path`` is ``manifest.json`` or the project's folder."""
    file = find_manifest(path)
    try:
        manifest = Manifest(file, context)
        yield from read_data_tests(manifest)
        yield from read_source_freshness(manifest)
        yield from read_contracts(manifest)
        yield from manifest.lineage()
    except (KeyError, TypeError, AttributeError) as error:
        # Checking the file against dbt's JSON Schema would take many times as long as reading it.
        message = f"this manifest is not laid out as dbt writes one ({error!r}). Run 'dbt compile' to write it again."
        raise invalid(Location(str(file)), message) from error
