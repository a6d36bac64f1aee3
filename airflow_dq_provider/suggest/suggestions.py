"""Runs ``suggest`` on one connection: measures each table, and turns the measurements into assertions."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from airflow_dq_provider.adapters.base import Adapter
from airflow_dq_provider.collect.inventory import apply_patterns
from airflow_dq_provider.collect.objects import Relation
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import NameParts, Patterns
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.progress import tracked
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.suggest.column_stats import measure_columns
from airflow_dq_provider.suggest.draft import Section
from airflow_dq_provider.suggest.evidence import Evidence
from airflow_dq_provider.suggest.keys import find_keys
from airflow_dq_provider.suggest.orderings import find_orderings
from airflow_dq_provider.suggest.periods import find_period_volume
from airflow_dq_provider.suggest.references import ReferenceFinder
from airflow_dq_provider.suggest.rules import RULES
from airflow_dq_provider.suggest.tables import FINDERS, TableFinder

log = logging.getLogger(__name__)


def suggest(
    adapter: Adapter, targets: Sequence[NameParts], patterns: Patterns, *, values: bool = True
) -> tuple[list[Section], list[Problem]]:
    """Return a section of assertions for each table, and warnings. Without ``values``, only counts are read."""
    reader, now = Reader(adapter), utc_now()
    finder = FINDERS.get(adapter.platform.name, TableFinder)(reader)
    inventory = finder.find(targets)
    warnings = apply_patterns(inventory, patterns)
    if not inventory.tables:
        raise invalid(None, "there are no tables to suggest rules for, or this role may see none.")
    references = ReferenceFinder(reader, inventory)
    withheld = finder.withheld(inventory) if values else {}
    refusals = []

    def propose(table: Relation) -> Section:
        name = adapter.dialect.shown(table.name)
        log.info("Reading %s", name)
        try:
            evidence = measure_columns(reader, table, withheld.get(table.name, table.columns), now)
            evidence.keys = find_keys(reader, evidence)
            evidence.references = references.find(evidence)
            evidence.period_volume = find_period_volume(reader, evidence)
            evidence.orderings = find_orderings(reader, evidence)
        except StatementError as error:
            refusals.append(f"{name} cannot be read: {error}")
            reader.note_gap("rules", name, error)
            return Section(table.name, notes=[f"It could not be read: {error}"], platform=adapter.platform)
        entries = [entry for rule in RULES for entry in rule(evidence)]
        return Section(table.name, entries, _notes(evidence, withheld.get(table.name, {})), adapter.platform)

    sections = adapter.map(*tracked("Reading tables", propose, inventory.tables.values()))
    if len(refusals) == len(sections):
        raise ServiceError(min(refusals))
    return sections, [*finder.warnings, *warnings, *reader.warnings()]


def heading(sections: Sequence[Section]) -> str:
    """Return the comment for the top of a file of suggestions."""
    schedule = " Set a schedule before you apply these." if any(one.platform.has_dmfs for one in sections) else ""
    return (
        f"Suggested on {utc_now():%Y-%m-%d} from what the tables held. Each rule that is enabled was true then, which "
        f"does not make it right: read its evidence, and delete or tighten it.{schedule}"
    )


def _notes(evidence: Evidence, withheld: Mapping[str, str]) -> list[str]:
    if not evidence.rows:
        return ["It has no rows to learn from."]
    by_reason = defaultdict(list)
    for column, reason in withheld.items():
        by_reason[reason].append(evidence.yaml_name(column))
    return [f"No value of {', '.join(columns)} was read: {reason}." for reason, columns in by_reason.items()]
