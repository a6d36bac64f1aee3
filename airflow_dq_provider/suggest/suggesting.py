"""Proposes assertions for tables, from what they hold now."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect.inventory import read_inventory, sift
from airflow_dq_provider.collect.lineage import Lineage
from airflow_dq_provider.collect.masking import Withheld, find_withheld
from airflow_dq_provider.collect.objects import Relation
from airflow_dq_provider.collect.reading import Reader
from airflow_dq_provider.collect.request import Patterns, Target
from airflow_dq_provider.model.errors import ServiceError, StatementError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.suggest.gathering import gather
from airflow_dq_provider.suggest.keys import find_keys
from airflow_dq_provider.suggest.references import References
from airflow_dq_provider.suggest.rules import RULES
from airflow_dq_provider.suggest.writing import Section, as_typed, to_yaml

log = logging.getLogger(__name__)


class Draft(NamedTuple):
    yaml: str
    sections: Sequence[Section]
    warnings: Sequence[Problem]


def suggest(
    warehouse: SnowflakeAdapter, targets: Sequence[Target], patterns: Patterns, *, values: bool = True
) -> Draft:
    """Without ``values``, nothing but counts leaves the warehouse."""
    reader, now = Reader(warehouse), utc_now()
    inventory = read_inventory(reader, targets)
    warnings = sift(inventory, patterns)
    tables = list(inventory.tables.values())
    if not tables:
        raise invalid(None, "there are no tables to suggest rules for, or this role may see none.")
    references = References(reader, inventory)
    withheld = find_withheld(reader, inventory, Lineage(reader, inventory), tables) if values else {}
    refusals = []

    def propose(table: Relation) -> Section:
        log.info("Reading %s", table.name)
        try:
            evidence = gather(reader, table, withheld.get(table.name, table.columns), now)
            evidence.keys = find_keys(reader, evidence)
            evidence.references = references.of(evidence)
        except StatementError as error:
            refusals.append(f"{table.name} cannot be read: {error}")
            reader.lacks("rules", table.name, error)
            return Section(table.name, notes=[f"It could not be read: {error}"])
        notes = _withholding(withheld.get(table.name, {})) if evidence.rows else ["It has no rows to learn from."]
        return Section(table.name, [entry for rule in RULES for entry in rule(evidence)], notes)

    sections = warehouse.map(propose, tables)
    if len(refusals) == len(tables):
        raise ServiceError(min(refusals))
    heading = (
        f"Suggested on {now:%Y-%m-%d} from what the tables held. Each rule that is enabled was true then, which "
        "does not make it right: read its evidence, and delete or tighten it. Set a schedule before you apply these."
    )
    return Draft(to_yaml(heading, sections), sections, [*warnings, *reader.warnings()])


def _withholding(withheld: Withheld) -> list[str]:
    by_reason = defaultdict(list)
    for column, reason in withheld.items():
        by_reason[reason].append(as_typed(column))
    return [f"No value of {', '.join(columns)} was read: {reason}." for reason, columns in by_reason.items()]
