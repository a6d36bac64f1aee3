"""Pairs each assertion with its version in the base, and says how it has changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.diff.edits import edits_between
from airflow_dq_provider.diff.effects import Edit, Effect, worst
from airflow_dq_provider.metrics.descriptions import describe_rule
from airflow_dq_provider.metrics.fingerprint import fingerprint
from airflow_dq_provider.metrics.wording import describe_warning
from airflow_dq_provider.model.assertion import Assertion, ComparisonAssertion
from airflow_dq_provider.model.pairing import unique_pairs
from airflow_dq_provider.model.project import Project

CHANGES = ("weakened", "removed", "changed", "tightened", "added")
"""In the order in which a reviewer should see them."""


class Version(NamedTuple):
    project: Project
    path: Path
    """What it was loaded from. The paths of data files are compared as they lead from there."""


@dataclass(frozen=True)
class Difference:
    before: Assertion | None
    after: Assertion | None
    edits: Sequence[Edit] = ()

    @property
    def assertion(self) -> Assertion:
        latest = self.after or self.before
        assert latest
        return latest

    @property
    def effect(self) -> Effect:
        if not self.before or not self.after:
            return Effect.TIGHTENS if self.after else Effect.WEAKENS
        if not self.before.enabled:  # It let everything through.
            return Effect.TIGHTENS if self.after.enabled else Effect.NONE
        return worst(edit.effect for edit in self.edits)

    @property
    def change(self) -> str:
        return "added" if not self.before else "removed" if not self.after else self.effect.word

    @property
    def before_in_words(self) -> str | None:
        return self._in_words(self.before, [edit.before for edit in self.edits]) if self.before else None

    @property
    def after_in_words(self) -> str | None:
        return self._in_words(self.after, [edit.after for edit in self.edits]) if self.after else None

    def _in_words(self, assertion: Assertion, notes: list[str]) -> str:
        if not self.edits:
            warning = describe_warning(assertion)
            notes = [f"warns unless {warning}" if warning else "", "" if assertion.enabled else "disabled"]
            notes.append("a failure only warns" if assertion.severity == "warn" else "")
        return "; ".join(dict.fromkeys(filter(None, [describe_rule(assertion), *notes])))

    def to_json(self) -> dict[str, Any]:
        return {
            **self.assertion.to_json(),
            "change": self.change,
            "before": self.before_in_words,
            "after": self.after_in_words,
            "uncertain": self.effect is Effect.UNCERTAIN,
            "keys": list(dict.fromkeys(edit.key for edit in self.edits)),
            "former_id": self.before.id if self.before and self.before.id != self.assertion.id else None,
        }


def differences(base: Version, head: Version) -> list[Difference]:
    """Return a difference for each assertion that has one, the most worrying first."""
    old, new = ({one.id: one for one in version.project.loaded} for version in (base, head))
    found = []

    def compare(before: Assertion, after: Assertion) -> Difference:
        return Difference(before, after, [*edits_between(before, after), *_source_edits(base, before, head, after)])

    def take(difference: Difference, before: Assertion, after: Assertion) -> None:
        del old[before.id], new[after.id]
        found.append(difference)

    for own in [own for own in new if own in old]:
        take(compare(old[own], new[own]), old[own], new[own])
    for trait, is_proof in _TRAITS:
        keyed = ([(trait(one), one) for one in side.values()] for side in (old, new))
        for before, after in unique_pairs(*keyed) if old and new else ():
            # If the two may be unrelated, list a removal, which --fail-on weakened catches.
            if (difference := compare(before, after)).effect is not Effect.UNCERTAIN or is_proof:
                take(difference, before, after)
    found = [one for one in found if one.edits]
    found += [*(Difference(one, None) for one in old.values()), *(Difference(None, one) for one in new.values())]
    return sorted(found, key=lambda one: (CHANGES.index(one.change), -one.effect, str(one.assertion.entity.table)))


def _subject(assertion: Assertion) -> Hashable:
    return assertion.entity.urn, type(assertion), *(name.stored for name in assertion.fields)


_TRAITS: Sequence[tuple[Callable[[Assertion], Hashable], bool]] = (
    (lambda one: (one.entity.urn, one.name), True),
    (lambda one: (fingerprint(one), describe_rule(one)), True),
    (fingerprint, True),
    (lambda one: (_subject(one), one.topic, one.filter and one.filter.text), False),
    (lambda one: (_subject(one), one.topic), False),
    (_subject, False),
)
"""What an assertion may share with its old version when its id has changed, and whether that proves them the same."""


def _source_edits(base: Version, before: Assertion, head: Version, after: Assertion) -> Iterator[Edit]:
    """Yield an edit if the same name now stands for other data. A connection may hold a secret, so it is not shown."""
    old, new = _sources(base.project, before), _sources(head.project, after)
    for key in ("conn", "files"):
        if old[key] != new[key] and _relative(old[key], base.path) != _relative(new[key], head.path):
            yield Edit(key, Effect.UNCERTAIN, "", f"reads other data, since its {key} changed")


def _sources(project: Project, assertion: Assertion) -> dict[str, str]:
    settings, sides = project.settings, [assertion]
    sides += [assertion.theirs] if isinstance(assertion, ComparisonAssertion) else []
    conns = {one.entity.conn or settings.connections.get(one.entity.platform) or "" for one in sides}
    files = (settings.files.find(one.entity.table) for one in sides)
    described = (f"{one.path} {one.format} {sorted(one.options.items())}" for one in files if one)
    return {"conn": " ".join(sorted(conns)), "files": " ".join(described)}


def _relative(text: str, path: Path) -> str:
    for real in (path.absolute(), path.resolve()):
        for steps, parent in enumerate([real, *real.parents][:-1]):
            text = text.replace(f"{parent}/", "../" * steps)
    return text
