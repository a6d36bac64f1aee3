"""Which files of other tools a run reads: those of ``--from``, or of ``include`` in ``dq.yml``."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.spec.importers.registry import IMPORTERS
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.scalars import dotted
from airflow_dq_provider.spec.shapes import (
    BOOLEAN,
    NON_BLANK,
    TEXT,
    Record,
    Shape,
    child,
    choice,
    list_of,
    members_of,
    text_of,
)


@dataclass(frozen=True)
class Include:
    """A file or a folder in another tool's format, and how to read it."""

    format: str
    path: Path
    default_schema: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    skip_unsupported: bool = False

    def with_flags(self, flags: Mapping[str, Any]) -> Include:
        """Return this with a caller's flags applied, which win over ``dq.yml``."""
        return replace(
            self,
            default_schema=flags.get("default_schema", self.default_schema),
            variables={**self.variables, **flags.get("variables", {})},
            skip_unsupported=flags.get("skip_unsupported", self.skip_unsupported),
        )


def _default_schema(node: Node, key: str) -> str:
    return ".".join(map(str, dotted("DATABASE.SCHEMA").read(node, key)))


def _variables(node: Node, key: str) -> dict[str, str]:
    return {name: text_of(value, name) for name, (_, value) in members_of(node, key, "NAME: value").items()}


def _include(values: dict[str, Any], node: Node) -> Include:
    folder, written = Path(node.file).parent, child(node, "path")
    path = Path(os.path.normpath(folder / values["path"]))
    if path.resolve() == folder.resolve():
        raise invalid(
            written.location,
            "this is the folder of dq.yml itself, so the other tool's files would be mixed up with your assertions. "
            "Move dq.yml and the assertions to a folder of their own, and include '..' from there.",
        )
    return Include(values["from"], path).with_flags(values)


FORMAT = choice(IMPORTERS)
READING_KEYS = {
    "default_schema": Shape(_default_schema, {"type": "string"}).about(
        "The `DATABASE.SCHEMA` of tables that are named without one."
    ),
    "variables": Shape(_variables, {"type": "object", "additionalProperties": TEXT.schema}).about(
        "Values for Soda's variables."
    ),
    "skip_unsupported": BOOLEAN.about("Warn of the checks that cannot be carried over, and run the rest."),
}
INCLUDE = list_of(
    Record(
        {"from": FORMAT, "path": NON_BLANK.about("Where the checks are, relative to `dq.yml`."), **READING_KEYS},
        ("from", "path"),
    ).shape(_include),
    may_be_empty=True,
).about("Checks that were written for dbt, for Soda or as ODCS contracts.")


def within_project(includes: Sequence[Include], root: Path) -> list[Include]:
    """Return the includes that lie in the project's own folder. Their files are not read as ours."""
    return [one for one in includes if one.path.resolve().is_relative_to(root.resolve())]


def reached_from(path: Path, inner: Sequence[Include]) -> list[Include]:
    """Return the includes that a run on ``path`` reads: those below it, and the part of any that contains it."""
    real = path.resolve()
    below = [one for one in inner if one.path.resolve().is_relative_to(real)]
    return below + [replace(one, path=path) for one in inner if one.path.resolve() in real.parents]
