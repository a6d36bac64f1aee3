"""How our objects in Snowflake say that they are ours. Version 1 of these names must be understood for ever."""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_dq_provider.model.values import digest

DATAHUB_PREFIX = "DATAHUB__"
_EXPECTATION = re.compile(r"DQ_([0-9A-F]{8})_\w*_([OJ])([0-9A-F]{12})([0-9A-F]{4})?")
_SIGNATURE = re.compile(r"\[airflow-dq 1 owner=(\w+) body=(\w+) takes=([\w(),; ]+)\]\Z")


class Claim(NamedTuple):
    """What the name of one of our expectations says."""

    assertion: str
    """A hash of its id."""
    joined: bool = False
    """The association was someone else's before we came, so it stays when we go."""
    variant: str = ""
    """A hash of the ACCEPTED_VALUES predicate, which Snowflake does not read back."""

    def name(self, owner: str, label: str) -> str:
        return f"DQ_{owner}_{label_of(label)}_{'J' if self.joined else 'O'}{self.assertion}{self.variant}"

    @classmethod
    def read(cls, name: str, owner: str) -> Claim | None:
        match = _EXPECTATION.fullmatch(name)
        return cls(match[3], match[2] == "J", match[4] or "") if match and match[1] == owner else None


class Signature(NamedTuple):
    """What the comment of one of our functions ends with."""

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
    return re.sub(r"[^A-Z0-9]+", "_", assertion_name.upper())[:40].strip("_")


def label_in(expectation_name: str) -> str:
    return "_".join(expectation_name.split("_")[2:-1])


def assertion_hash(assertion_id: str) -> str:
    return digest(assertion_id, length=12)


def function_prefix(owner: str) -> str:
    return f"DQ_{owner}_"
