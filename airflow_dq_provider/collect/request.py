"""The flags of ``collect`` and ``suggest``, checked before anything connects."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name, ObjectName, split_name
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.values import parse_duration, parse_number

PARTS = ("lineage", "tags", "policies", "usage", "dmfs", "streamlit", "profile")
NameParts = tuple[Name, ...]
"""A database, a schema or a table that a command was given."""
_MOST_SAMPLED = 1_000_000
_MOST_EXAMPLES = 100
_FORMS = ("DATABASE", "DATABASE.SCHEMA", "DATABASE.SCHEMA.TABLE")


@dataclass(frozen=True)
class Patterns:
    """A pattern matches NAME, SCHEMA.NAME, DATABASE.SCHEMA.NAME or DATABASE.SCHEMA, in any letter case."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def keep(self, name: ObjectName) -> bool:
        included = not self.include or any(matches(pattern, name) for pattern in self.include)
        return included and not any(matches(pattern, name) for pattern in self.exclude)


def matches(pattern: str, name: ObjectName) -> bool:
    wanted = _compiled(pattern)
    return any(
        len(parts) == len(wanted) and all(regex.fullmatch(part) for regex, part in zip(wanted, parts, strict=True))
        for parts in (name[2:], name[1:], name, name[:2])
    )


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> tuple[re.Pattern[str], ...]:
    return tuple(
        re.compile(".*".join(map(re.escape, part.text.split("*"))), re.DOTALL | (0 if part.exact else re.IGNORECASE))
        for part in split_name(pattern)
    )


@dataclass(frozen=True)
class Sampling:
    """How to profile. With ``rows`` None, every row is read."""

    rows: int | None = 100_000
    exact_distinct: bool = False
    examples: int = 0


@dataclass(frozen=True)
class Request:
    targets: Sequence[NameParts]
    patterns: Patterns
    parts: frozenset[str]
    lookback: timedelta
    sampling: Sampling


def read_request(
    targets: Sequence[str],
    *,
    include: Sequence[str],
    exclude: Sequence[str],
    parts: Sequence[str],
    lookback: str | timedelta,
    sample: int | str,
    exact_distinct: bool,
    examples: int,
    to_datahub: bool,
) -> Request:
    """Check the command's flags or the operator's arguments. Sending to DataHub implies the part ``profile``."""
    wanted = _read_parts([*parts, *["profile"] * to_datahub])
    sampling = _read_sampling(sample, exact_distinct, examples)
    if sampling != Sampling() and "profile" not in wanted:
        raise invalid(None, "a sample, exact counts and examples are for profiles. Ask for the part 'profile' too.")
    patterns = read_patterns(include, exclude)
    return Request(read_targets(targets, 1, 2), patterns, wanted, read_lookback(lookback), sampling)


def read_targets(written: Iterable[str], least: int, most: int) -> list[NameParts]:
    """Parse dotted names, each of which must have from ``least`` to ``most`` parts."""
    forms = " or ".join(_FORMS[least - 1 : most])
    targets = []
    for text in written:
        if not least <= len(parts := split_name(text)) <= most:
            raise invalid(None, f"'{text}' must be written as {forms}. Put a part that holds a dot in double quotes.")
        targets.append(parts)
    if not targets:
        raise invalid(None, f"nothing is named. Give {forms}.")
    return targets


def read_patterns(include: Sequence[str], exclude: Sequence[str]) -> Patterns:
    for pattern in (*include, *exclude):
        if not 1 <= len(_compiled(pattern)) <= 3:
            raise invalid(None, f"'{pattern}' is no pattern. Write a name of up to three parts, with * for any text.")
    return Patterns(tuple(include), tuple(exclude))


def _read_parts(written: Iterable[str]) -> frozenset[str]:
    names = {name.strip().lower() for text in written for name in text.split(",") if name.strip()}
    if unknown := min(names - {*PARTS, "all"}, default=None):
        raise invalid(None, f"there is no part '{unknown}' to collect.{suggest(unknown, (*PARTS, 'all'))}")
    return frozenset(PARTS if "all" in names else names)


def read_lookback(written: str | timedelta) -> timedelta:
    if isinstance(written, timedelta):
        seconds = written.total_seconds()
    else:
        text = str(written).strip()
        seconds = float(parse_duration(text) or 0) if parse_number(text) is None else 0
    if not 0 < seconds <= 365 * 86400:
        message = f"the look-back '{written}' must be one number and one unit, such as '30 days', and at most a year."
        raise invalid(None, message)
    return timedelta(seconds=seconds)


def _read_sampling(rows: int | str, exact_distinct: bool, examples: int) -> Sampling:
    text = str(rows).strip().lower()
    if text != "all" and not (re.fullmatch("[0-9]{1,9}", text) and 0 < int(text) <= _MOST_SAMPLED):
        message = f"the sample '{rows}' must be 'all', or from 1 to {_MOST_SAMPLED} rows, which is Snowflake's limit."
        raise invalid(None, message)
    if not isinstance(examples, int) or not 0 <= examples <= _MOST_EXAMPLES:
        raise invalid(None, f"{examples!r} examples cannot be given. Ask for 0 to {_MOST_EXAMPLES} of each column.")
    return Sampling(None if text == "all" else int(text), exact_distinct, int(examples))
