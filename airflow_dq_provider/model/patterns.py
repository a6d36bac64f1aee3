"""Table names whose last part has a ``*``, such as ``sales.raw.*``."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from airflow_dq_provider.model.names import Name, TableRef


def has_wildcard(name: Name) -> bool:
    """Whether a name has a ``*`` that stands for any text. In double quotes it is an ordinary character."""
    return "*" in name.text and not name.exact


def is_pattern(ref: TableRef) -> bool:
    return has_wildcard(ref.name)


def matches(pattern: str, text: str) -> bool:
    """Whether a text fits a pattern in any letter case. Only ``*`` is special."""
    return fnmatchcase(text.casefold(), pattern.casefold().replace("[", "[[]").replace("?", "[?]"))


def fits(pattern: TableRef, parts: Sequence[str]) -> bool:
    """Whether the three parts of a name fit a pattern, all in any letter case."""
    in_schema = all(own.text.casefold() == part.casefold() for own, part in zip(pattern[:2], parts[:2], strict=True))
    return in_schema and matches(pattern.name.text, parts[2])


def no_match_message(pattern: TableRef, fields: Sequence[Name]) -> str:
    columns = f" and has the column{'s' if fields[1:] else ''} {', '.join(map(str, fields))}" if fields else ""
    return f"no table that this user may see matches {pattern}{columns}."
