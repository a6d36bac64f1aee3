"""The names and comments that mark objects in Snowflake as ours. Every later release must still read version 1."""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_dq_provider.model.values import digest

DATAHUB_PREFIX = "DATAHUB__"
_EXPECTATION = re.compile(r"DQ_([0-9A-F]{8})_\w*_([OJ])([0-9A-F]{12})([0-9A-F]{4})?")
_NOT_IN_A_LABEL = re.compile(r"[^A-Z0-9]+")
_SIGNATURE = re.compile(r"\[airflow-dq 1 owner=(\w+) body=(\w+) takes=([\w(),; ]+)\]\Z")


class ExpectationTag(NamedTuple):
    """The data encoded in the name of one of our expectations: which assertion it belongs to."""

    assertion: str
    """A hash of the assertion's id."""
    joined: bool = False
    """Whether we added the expectation to someone else's association, which we must then never drop."""
    variant: str = ""
    """A hash of the ACCEPTED_VALUES predicate, because Snowflake does not show the predicate itself."""

    def name(self, owner: str, label: str) -> str:
        return f"DQ_{owner}_{label_of(label)}_{'J' if self.joined else 'O'}{self.assertion}{self.variant}"

    @classmethod
    def read(cls, name: str, owner: str) -> ExpectationTag | None:
        """Parse an expectation's name. Return None unless it belongs to ``owner``."""
        match = _EXPECTATION.fullmatch(name)
        return cls(match[3], match[2] == "J", match[4] or "") if match and match[1] == owner else None


class Signature(NamedTuple):
    """The tag at the end of a function's comment that marks it as ours. ``body`` is a hash of its definition."""

    owner: str
    body: str
    types: tuple[str, ...]

    def __str__(self) -> str:
        return f"[airflow-dq 1 owner={self.owner} body={self.body} takes={'; '.join(self.types)}]"

    @classmethod
    def read(cls, comment: str) -> Signature | None:
        match = _SIGNATURE.search(comment)
        return cls(match[1], match[2], tuple(match[3].split("; "))) if match else None


def label_of(assertion_name: str) -> str:
    return _NOT_IN_A_LABEL.sub("_", assertion_name.upper())[:40].strip("_")


def label_in(expectation_name: str) -> str:
    return "_".join(expectation_name.split("_")[2:-1])


def assertion_hash(assertion_id: str) -> str:
    return digest(assertion_id, length=12)


def function_prefix(owner: str) -> str:
    return f"DQ_{owner}_"
