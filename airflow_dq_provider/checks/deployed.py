"""Keeps a run from a branch out of production's history.

``apply`` and Airflow's tasks save in history which version of each assertion they have. A command whose files hold
another version still shows its verdict, but does not record it, report it or alert on it.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.fingerprint import fingerprint
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import Assertion, DmfAssertion, FreshnessAssertion, SchemaAssertion
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.result import Result
from airflow_dq_provider.model.values import digest, join_names

_VERSION = 1
"""Raise it when ``_terms`` gives another answer for the same files. Entries of another version are ignored."""
_ACTIVE, _RETIRED = "active", "retired"
_WORDING = ("subject", "row_words", "unit", "suffix")
_CHANGES = {
    "measures": "what is measured",
    "files": "'files' in dq.yml",
    "bounds": "the condition",
    "severity": "severity",
    "on_no_data": "on_no_data",
    "name": "the name",
    "enabled": "enabled",
    "incident": "incident",
    "manual": "whether the schedule is manual",
    "attached": "style or execute_as_role",
}
NOT_IN_PRODUCTION = "production does not have it"
OTHER_DMF = "its DMF in Snowflake was made from other files"


class FileOrigin(Enum):
    """What is known of the files that a run reads."""

    UNKNOWN = auto()
    """They may be a branch's, as on the command line."""
    ALERTING = auto()
    """A command that sends alerts. It may be the only production run of the assertions that no task has."""
    PRODUCTION = auto()
    """The caller has said that they are production's."""
    TASK = auto()
    """They are deployed in Airflow, which makes them production's."""

    @property
    def may_be_a_branch(self) -> bool:
        return self in (FileOrigin.UNKNOWN, FileOrigin.ALERTING)


class Deployed:
    """The version of each assertion that production has. Creating one reads history."""

    def __init__(self, history: History, project: Project) -> None:
        self._history, self._project = history, project
        stored = history.current("deployed").values()
        self._entries = {e.assertion_id: e for e in stored if e.status == _ACTIVE and e.detail["version"] == _VERSION}

    def __contains__(self, assertion: Assertion) -> bool:
        return assertion.id in self._entries

    def save_run(self, origin: FileOrigin) -> None:
        """Save a run's version of all assertions on the tables that it checks as production's.

        A command that overrules a task also takes the table over from it, since that task may have been deleted. If it
        has not, its next run takes the table back.
        """
        tables = {assertion.entity.urn for assertion in self._project.selected}
        assertions = [one for one in self._project.loaded if one.entity.urn in tables]
        if origin is FileOrigin.TASK:
            self._history.put(self._entry(one, in_tasks=True) for one in assertions)
            return
        differing = self.withheld(assertions)
        taken_over = {one.entity.urn for one in assertions if one.id in differing}
        released = {
            own: replace(entry, at=0, detail={**entry.detail, "in_tasks": False})
            for own, entry in self._entries.items()
            if entry.entity in taken_over and entry.detail["in_tasks"]
        }
        self._entries |= released
        self._history.put([*released.values(), *map(self._entry, assertions)])

    def save_apply(self, with_dmfs: Collection[str]) -> None:
        """Save the applied version as production's. ``with_dmfs`` are the ids of the assertions that DMFs measure."""
        project = self._project
        gone = set() if project.partial else self._entries.keys() - {one.id for one in project.loaded}
        applied = (self._entry(one, has_dmf=one.id in with_dmfs) for one in project.selected)
        self._history.put([*applied, *(replace(self._entries[own], status=_RETIRED) for own in gone)])

    def save_destroy(self) -> None:
        """Forget the selected assertions, so that the next poll records that their DMFs are gone."""
        known = (self._entries[one.id] for one in self._project.selected if one in self)
        self._history.put(replace(entry, status=_RETIRED) for entry in known)

    def difference(self, assertion: Assertion, *, ignoring: Collection[str] = ()) -> str | None:
        """Return how an assertion differs from production's version, or None if it does not or there is none."""
        if not (entry := self._entries.get(assertion.id)):
            return None
        terms = ((key, value) for key, value in self._terms(assertion).items() if key not in ignoring)
        changed = [_CHANGES[key] for key, value in terms if entry.detail["terms"][key] != value]
        return f"these files change {' and '.join(changed)}" if changed else None

    def withheld(self, assertions: Iterable[Assertion]) -> dict[str, str]:
        """Return why a result by query must not be recorded, by the assertion's id.

        An assertion that neither a task nor a DMF measures is always recorded, since only commands ever run it.
        """
        reasons, checked_by_tasks = {}, self._checked_by_tasks()
        for assertion in assertions:
            entry = self._entries.get(assertion.id)
            if entry is None and (assertion.entity.urn, assertion.location.file) in checked_by_tasks:
                reasons[assertion.id] = NOT_IN_PRODUCTION
            elif entry and (entry.detail["in_tasks"] or entry.detail["has_dmf"]):
                reasons[assertion.id] = self.difference(assertion, ignoring=["attached"]) or ""
        return {own: reason for own, reason in reasons.items() if reason}

    def for_origin(self, reasons: Mapping[str, str], origin: FileOrigin) -> dict[str, str]:
        """Return the reasons that apply to a run. One that alerts withholds only what a task alerts on in its place."""
        in_tasks = {own for own, entry in self._entries.items() if entry.detail["in_tasks"]}
        return {own: reason for own, reason in reasons.items() if origin is not FileOrigin.ALERTING or own in in_tasks}

    def with_deployed_labels(self, assertion: Assertion) -> Assertion:
        """Return the assertion with the name and severity that it has in production, if those are known."""
        if not (entry := self._entries.get(assertion.id)):
            return assertion
        return replace(assertion, name=entry.detail["terms"]["name"], severity=entry.detail["terms"]["severity"])

    def _checked_by_tasks(self) -> set[tuple[str, str]]:
        """Return the tables and files of which a task has a version, as an assertion in common shows.

        Withholding the results of any other file would freeze its baselines, and so let bad data pass.
        """
        shared = (one for one in self._project.loaded if one in self and self._entries[one.id].detail["in_tasks"])
        return {(one.entity.urn, one.location.file) for one in shared}

    def _entry(self, assertion: Assertion, **flags: bool) -> Entry:
        before = self._entries.get(assertion.id)
        detail = {"in_tasks": False, "has_dmf": False, **(before.detail if before else {}), **flags}
        detail |= {"version": _VERSION, "terms": self._terms(assertion)}
        key = digest(assertion.id, length=32)
        return Entry("deployed", key, assertion.id, assertion.entity.urn, status=_ACTIVE, detail=detail)

    def _terms(self, assertion: Assertion) -> dict[str, Any]:
        """Return all that decides what is recorded or raised. An owner, a tag or a cron has no part in that."""
        settings = self._project.settings
        return {
            "measures": fingerprint(assertion),
            "files": _as_written(settings.written_files.find(assertion.entity.table)),
            "bounds": digest(json.dumps(list(_bounds(assertion)), sort_keys=True, default=str)),
            "severity": assertion.severity,
            "on_no_data": assertion.pass_on_no_data,
            "name": assertion.name,
            "enabled": assertion.enabled,
            "incident": list(assertion.incident),
            "manual": bool(assertion.schedule and assertion.schedule.kind == "manual"),
            "attached": [settings.style, settings.execute_as_role],
        }


def _as_written(file: FileTable | None) -> str | None:
    """A relative path is the same in every checkout."""
    if file is None:
        return None
    return digest(file.path.removeprefix(file.folder), file.format, str(sorted(file.options.items())))


def _bounds(assertion: Assertion) -> Iterator[object]:
    yield {key: value for key, value in rule_of(assertion).to_json().items() if key not in (*_WORDING, "on_no_data")}
    if groups := assertion.groups:
        yield groups.min_rows, sorted(map(json.dumps, groups.expected))
    if isinstance(assertion, FreshnessAssertion):
        yield assertion.cron, assertion.since_last_check, assertion.as_of, assertion.calendar
        yield sorted(assertion.skip_dates), assertion.learned and assertion.learned.sensitivity
    if isinstance(assertion, SchemaAssertion):
        yield assertion.warn and str(assertion.warn)
    if isinstance(assertion, DmfAssertion) and assertion.anomaly_detection:
        yield assertion.anomaly_detection


def without(project: Project, ids: Collection[str]) -> Project:
    return replace(project, selected=tuple(one for one in project.selected if one.id not in ids))


def unrecorded(results: Iterable[Result]) -> list[Result]:
    return [replace(result, recorded=False) for result in results]


def withheld_warnings(assertions: Sequence[Assertion], reasons: Mapping[str, str]) -> list[Problem]:
    """Return one warning for each reason. It has no place in a file, so it does not stop a strict run."""
    names = defaultdict(list)
    for assertion in assertions:
        if assertion.id in reasons:
            names[reasons[assertion.id]].append(f"'{assertion.name}' on {assertion.entity.table}")
    return [
        warning(
            None,
            f"not recorded or reported, because {reason}: {join_names(own, 5)}. Only the version that 'apply' "
            "or an Airflow task last ran is recorded and alerted on. If these files are production's, deploy them or "
            "pass --as-production.",
        )
        for reason, own in names.items()
    ]
