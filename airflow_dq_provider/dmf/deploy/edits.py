"""Says in words how an edit changes what a DMF checks."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.dmf.compile.compiler import Dmf
from airflow_dq_provider.dmf.deploy.associations import Association, Expectation
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.metrics.descriptions import describe_rule
from airflow_dq_provider.metrics.rule import Rule


class EditDescriber:
    """Takes the old rule from history. If history does not have it, Snowflake's expectation is shown instead."""

    def __init__(self, bindings: Iterable[Entry]) -> None:
        self._bindings = {(binding.source, binding.assertion_id): binding for binding in bindings}

    def new_bound(self, dmf: Dmf, association: Association, old: Expectation) -> str:
        """Describe an edit that the attached DMF can go on measuring."""
        return self._from_to(dmf, self._former(dmf, association) or f"{old.expression} in Snowflake")

    def new_rule(self, dmf: Dmf, association: Association) -> str | None:
        """Describe an edit, if history shows that there was one."""
        former = self._former(dmf, association)
        return former and self._from_to(dmf, former)

    def new_function(self, dmf: Dmf, association: Association) -> str:
        """Describe an edit that takes another DMF."""
        name, rule = dmf.bound.assertion.name, describe_rule(dmf.bound.assertion)
        return self.new_rule(dmf, association) or f"'{name}' gets a new DMF, which expects {rule}"

    def _former(self, dmf: Dmf, association: Association) -> str | None:
        """Return None if it is unknown, as it is once a task has polled with the edited files."""
        assertion = dmf.bound.assertion
        if not (binding := self._bindings.get((association.id, assertion.id))):
            return None
        if words := binding.detail.get("words"):
            return None if words == describe_rule(assertion) else str(words)
        rule = str(Rule.from_json(binding.detail["rule"]))
        return None if rule == str(dmf.rule) else rule

    def _from_to(self, dmf: Dmf, former: str) -> str:
        assertion = dmf.bound.assertion
        return f"'{assertion.name}' now expects {describe_rule(assertion)} (was {former})"
