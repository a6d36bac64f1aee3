"""Edits to the columns that a schema assertion expects."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.diff.bounds import warn_edit
from airflow_dq_provider.diff.effects import Edit, Effect, of_allowed, of_any_change, of_demanded, of_leniency, worst
from airflow_dq_provider.model.assertion import SchemaAssertion
from airflow_dq_provider.model.schemas import ExpectedColumn, ExpectedSchema


def schema_edits(before: SchemaAssertion, after: SchemaAssertion) -> Iterator[Edit]:
    yield Edit("columns", worst(_effects(before.expected, after.expected)))
    yield warn_edit(before, after, worst(_effects(before.warn, after.warn)) if before.warn and after.warn else None)


def _effects(before: ExpectedSchema, after: ExpectedSchema) -> Iterator[Effect]:
    old, new = ({column.name.stored: column for column in one.columns} for one in (before, after))
    if old.keys() - new.keys():
        yield Effect.WEAKENS
    for name in new.keys() - old.keys():
        if not before.exact:
            yield Effect.TIGHTENS
        else:  # The table may now have a column that it could not have before.
            yield Effect.WEAKENS if new[name].optional else Effect.UNCERTAIN
    for name in old.keys() & new.keys():
        yield from _column_effects(old[name], new[name])
    yield of_leniency(not before.exact, not after.exact)
    yield of_leniency(not before.in_order, not after.in_order)
    if before.in_order and after.in_order:
        yield of_any_change([name for name in old if name in new], [name for name in new if name in old])
    yield of_demanded(set(before.forbidden), set(after.forbidden))
    yield of_demanded(set(before.unchanged), set(after.unchanged))


def _column_effects(before: ExpectedColumn, after: ExpectedColumn) -> Iterator[Effect]:
    old, new = ({name.upper() for name in one.types} for one in (before, after))
    if not old or not new:
        yield of_leniency(not old, not new)
    else:  # Whether two names are of one family of types depends on the platform.
        yield of_allowed(old, new) if old <= new or new <= old else Effect.UNCERTAIN
    yield of_leniency(before.optional, after.optional)
    for was, now in ((before.exact_type, after.exact_type), (before.position, after.position)):
        yield of_any_change(was, now) if was and now else of_leniency(not was, not now)
