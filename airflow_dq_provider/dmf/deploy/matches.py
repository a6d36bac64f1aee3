"""Finds the association that measures an assertion. Planning and reading results both use this, so they agree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from airflow_dq_provider.dmf.compile.compiler import Dmf, Target, compile_custom, for_any_type, stand_in_for
from airflow_dq_provider.dmf.compile.superseded import predecessor
from airflow_dq_provider.dmf.deploy.associations import Association, Functions
from airflow_dq_provider.model.project import Settings

_ADOPT = "If DataHub's compiler made it, pass --adopt-datahub."


@dataclass(frozen=True, slots=True)
class Match:
    dmf: Dmf
    association: Association | None = None
    outdated: str | None = None
    """Why the association has to be dropped and added again. It is set only if no one else uses it."""
    conflict: str | None = None
    """Why the assertion cannot be attached without touching what is not ours."""

    @property
    def serving(self) -> Association | None:
        """The association, if it measures what the files now say."""
        association = self.association
        if not association or self.outdated or self.conflict:
            return None
        return association if association.expectation_of(self.dmf.tag.assertion) else None


def match(dmf: Dmf, attached: Mapping[Target, Association], functions: Functions, settings: Settings) -> Match:
    if is_stale(dmf, functions) and not is_stale(from_script := for_any_type(dmf, settings), functions):
        dmf = from_script
    association = attached.get(dmf.target)
    if dmf.function and None in functions.get(dmf.function.name, ()) and settings.style == "datahub":
        return Match(dmf, conflict=f"the function {dmf.function.name} exists, and is not this project's. {_ADOPT}")
    if association is None:
        return Match(dmf)
    difference = _difference(dmf, association, functions, settings)
    if association.ours_alone:
        return Match(dmf, association, outdated=difference)
    if dmf.names_function:
        return _match_shared(dmf, association)
    if not dmf.function and (difference or not association.made_by_us):
        # Someone else's association may have a filter or a role that we cannot see, so we attach a custom DMF too.
        return match(compile_custom(dmf.bound, settings), attached, functions, settings)
    conflict = (
        difference and f"{dmf.target} must be attached again as {difference}, but others use it. Detach it first."
    )
    return Match(dmf, association, conflict=conflict)


def in_service(
    planned: Match, attached: Mapping[Target, Association], functions: Functions, settings: Settings
) -> Match:
    """Return the match whose results to read: ``planned``, or until that is attached, another that measures the same.

    That is an earlier release's DMF, or the stand-in that an interrupted apply has left.
    """
    if planned.serving:
        return planned
    others = (predecessor(planned.dmf, settings), stand_in_for(planned.dmf) if planned.dmf.function else None)
    matches = (match(other, attached, functions, settings) for other in others if other)
    return next((one for one in matches if one.serving), planned)


def is_stale(dmf: Dmf, functions: Functions) -> bool:
    """Return whether the DMF's function exists with another body. That can only happen in the datahub style."""
    if not dmf.function:
        return False
    return any(signature and signature != dmf.function.signature for signature in functions.get(dmf.function.name, ()))


def _difference(dmf: Dmf, association: Association, functions: Functions, settings: Settings) -> str | None:
    """Return how the association differs from what the files ask for, or None if it does not."""
    reasons = (
        (is_stale(dmf, functions), "its definition changed"),
        (association.filter or association.grouped, "someone gave it a filter or groups"),
        (association.role != settings.execute_as_role, "execute_as_role changed"),
        (any(tag.variant != dmf.tag.variant for tag in association.tags), "its predicate changed"),
        ("COLUMN_DOES_NOT_EXIST" in association.status, "its column was dropped and added again"),
    )
    return next((reason for applies, reason in reasons if applies), None)


def _match_shared(dmf: Dmf, association: Association) -> Match:
    """Match a ``type: dmf`` assertion to an association that others use too, or say why it cannot be shared."""
    same_predicate = association.made_by_us and all(tag.variant == dmf.tag.variant for tag in association.tags)
    if dmf.predicate and not same_predicate:
        advice = "Snowflake allows one on a column. Use a field assertion with a condition instead."
        return Match(dmf, conflict=f"someone else's {dmf.target} may have another predicate, and {advice}")
    if dmf.anomaly_detection and not association.anomaly_detection and not association.made_by_us:
        advice = "Ask its owner to turn that on, or write 'condition: {type: learned}' instead."
        return Match(dmf, conflict=f"someone else's {dmf.target} detects no anomalies. {advice}")
    if association.grouped:
        return Match(
            dmf,
            conflict=f"someone else's {dmf.target} gives a result for each group, and not one for the table.",
        )
    return Match(dmf, association)
