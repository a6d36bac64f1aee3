"""Reads contracts of the Open Data Contract Standard (ODCS), versions 3.0 to 3.2. ``export`` writes them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from airflow_dq_provider.model.problems import Problem, UnsupportedCheck
from airflow_dq_provider.spec.importers.base import Check, Context, NotSupportedError, yaml_documents
from airflow_dq_provider.spec.importers.odcs.constraints import constraint_checks
from airflow_dq_provider.spec.importers.odcs.contract import Contract
from airflow_dq_provider.spec.importers.odcs.operators import with_ranges_joined
from airflow_dq_provider.spec.importers.odcs.quality import quality_checks
from airflow_dq_provider.spec.importers.odcs.relationships import relationship_checks
from airflow_dq_provider.spec.importers.odcs.service_levels import service_level_checks
from airflow_dq_provider.spec.importers.odcs.validation import schema_warnings
from airflow_dq_provider.spec.nodes import Node


def read(path: Path, context: Context) -> Iterator[Check | Problem]:
    """Yield the checks of each contract in a file or a folder, and whatever could not be carried over."""
    for document in yaml_documents(path):
        yield from [document] if isinstance(document, Problem) else with_ranges_joined(_checks(document, context))


def _checks(document: Node, context: Context) -> Iterator[Check | Problem]:
    try:
        contract = Contract(document, context)
    except NotSupportedError as error:
        yield UnsupportedCheck.of_file(Path(document.file), str(error), error.location or document.location)
        return
    yield from schema_warnings(document, contract.version)
    for table in contract.tables:
        yield from constraint_checks(table)
        yield from relationship_checks(table)
        yield from quality_checks(table)
    yield from service_level_checks(contract)
    yield from contract.problems
