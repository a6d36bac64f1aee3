"""Writes assertions as YAML with comments. Any name or value is read back exactly as it was."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from airflow_dq_provider.model.names import ObjectName
from airflow_dq_provider.model.platforms import SNOWFLAKE, Platform
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.spec.writing import WrittenYaml, comment, entry_lines
from airflow_dq_provider.sql import quoting

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


class Entry(NamedTuple):
    """An assertion's keys, apart from its entity, and why it is proposed."""

    evidence: str
    keys: Mapping[str, Any]

    def disabled(self, why: str) -> Entry:
        return Entry(f"{self.evidence} {why}", {**self.keys, "enabled": False})


@dataclass
class Section:
    """One table's entries. ``notes`` say what was left out, and why."""

    table: ObjectName
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    platform: Platform = SNOWFLAKE


@dataclass(frozen=True)
class Draft(WrittenYaml):
    """A file of assertions, which has not been written anywhere yet."""

    sections: Sequence[Section]

    @classmethod
    def of(cls, yaml: str, sections: Sequence[Section], warnings: Sequence[Problem]) -> Draft:
        return cls(yaml, sum(len(section.entries) for section in sections), warnings, sections)


def yaml_name(platform: Platform, *stored: str) -> str:
    """Return a stored name as a person would write it in a file, with quotes only where the platform needs them."""

    def spell(part: str) -> str:
        bare = (one for one in (part.lower(), part) if _PLAIN_NAME.fullmatch(part) and platform.fold(one) == part)
        return next(bare, quoting.quoted(part))

    return ".".join(spell(part) for part in stored if part)


def to_yaml(heading: str, sections: Sequence[Section], unstated: Collection[str] = (SNOWFLAKE.name,)) -> str:
    """Return the text of a file. Each entry states its platform, unless that is one of ``unstated``."""
    empty = not any(section.entries for section in sections)
    lines = [*comment(heading), "version: 1", "assertions: []" if empty else "assertions:"]
    taken: set[tuple[str, str]] = set()
    for section in sections:
        entity = yaml_name(section.platform, *section.table)
        place = {"entity": entity} | ({} if section.platform.name in unstated else {"platform": section.platform.name})
        lines += ["", *comment(f"==== {entity} ====", "  ")]
        lines += [line for note in section.notes for line in comment(note, "  ")]
        for entry in section.entries:
            # Ids are made of lower-cased tables and of names, so two that agree in both must be told apart.
            table, name, number = ".".join(section.table).lower(), entry.keys["name"], 1
            while (table, name) in taken:
                number += 1
                name = f"{entry.keys['name']} {number}"
            taken.add((table, name))
            keys = {"name": name} | place | dict(entry.keys) | {"name": name}
            lines += ["", *comment(entry.evidence, "  "), *entry_lines(keys)]
    return "\n".join(lines) + "\n"
