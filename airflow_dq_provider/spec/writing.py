"""Writes entries as YAML for a person to keep. Any name or value is read back exactly as it was."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import describe_duration
from airflow_dq_provider.sql import quoting

_WIDTH = 116
_PLAIN_SCALAR = re.compile(r"([A-Za-z_]|\d+ [a-z])([\w .]*\w)?", re.ASCII)
_NOT_TEXT = frozenset(("true", "false", "null", "yes", "no", "on", "off", "y", "n"))


@dataclass(frozen=True)
class WrittenYaml:
    yaml: str
    count: int
    """How many assertions it holds."""
    warnings: Sequence[Problem]


def entry_lines(keys: Mapping[str, Any], indent: str = "  ") -> list[str]:
    """Return a mapping as one item of a list."""
    first, *rest = mapping_lines(keys, f"{indent}  ")
    return [f"{indent}- {first.lstrip()}", *rest]


def mapping_lines(keys: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """Yield a line for each key, and more for a value that has several lines or is too wide for one."""
    inner = f"{indent}  "
    for key, value in keys.items():
        start = f"{indent}{inline(key)}:"
        line = f"{start} {inline(value)}"
        if _suits_block(value):
            yield f"{start} {'|' if value.endswith(chr(10)) else '|-'}"
            yield from (f"{inner}{text}" if text else "" for text in value.removesuffix("\n").split("\n"))
        elif len(line) <= _WIDTH or not (value and isinstance(value, (Mapping, list, tuple))):
            yield line
        elif isinstance(value, Mapping):
            yield from (start, *mapping_lines(value, inner))
        else:
            yield start
            for item in value:
                line = f"{inner}- {inline(item)}"
                yield from entry_lines(item, inner) if len(line) > _WIDTH and isinstance(item, Mapping) else [line]


def _suits_block(value: Any) -> bool:
    if not isinstance(value, str) or "\n" not in value.strip():
        return False
    return value.removesuffix("\n") == value.strip() and value.replace("\n", "").replace("\t", "").isprintable()


def inline(value: Any) -> str:
    """Return a value as YAML on one line."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{inline(key)}: {inline(item)}' for key, item in value.items())}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(inline, value))}]"
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, (int, float, Decimal)):
        return quoting.number(Decimal(str(value)))
    if _PLAIN_SCALAR.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return str(value)
    if value.isprintable() and ("'" not in value or '"' in value or "\\" in value):
        return "'{}'".format(value.replace("'", "''"))
    return '"{}"'.format(_escaped(value.replace("\\", "\\\\").replace('"', '\\"')))


def _escaped(text: str) -> str:
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in text)


def comment(words: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(_escaped(words), _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def duration_text(seconds: Decimal | int) -> str:
    """Return a duration as an entry takes it: "1500 minutes", without a comma between the thousands."""
    return describe_duration(seconds).replace(",", "")
