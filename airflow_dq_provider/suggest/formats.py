"""Recognises the format of a text column. The database does the matching, and only counts and shapes come back."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from airflow_dq_provider.sql.dialect import Dialect
from airflow_dq_provider.suggest.evidence import ColumnStats, Format, comparable

_LEAST_VALUES = 10
_LONGEST_CODE = 40
_KNOWN = (
    Format("a UUID", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    Format("an email address", "[^@ ]+@[^@ ]+[.][^@ ]+"),
    Format("a web address", "https?://[^ ]+"),
    Format("an IPv4 address", "[0-9]{1,3}([.][0-9]{1,3}){3}"),
    Format("an ISO date", "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"),
)
_ALPHABETS = (
    Format("made of digits", "[0-9]"),
    Format("made of capitals", "[A-Z]"),
    Format("made of capitals and digits", "[A-Z0-9]"),
    Format("hexadecimal", "[0-9a-f]"),
)
_CLASSES = {"A": "[A-Z]", "a": "[a-z]", "9": "[0-9]"}
_SHAPE = re.compile(r"[Aa9][-Aa9 _./:#+()]*|[+(#][-Aa9 _./:#+()]+")
_CODE = f"[-A-Za-z0-9 _./:#+()]{{1,{_LONGEST_CODE}}}"


def may_have_format(stats: ColumnStats) -> bool:
    return stats.min_length > 0 and (stats.distinct or 0) >= _LEAST_VALUES


def shape_of(dialect: Dialect, value: str) -> str:
    """Return SQL for a text's shape: ORD-1042 is AAA-9999. It is NULL for a text that does not look like a code."""
    letters = dialect.text(string.ascii_uppercase + string.ascii_lowercase + string.digits)
    is_code = dialect.matches(value, dialect.pattern(_CODE))
    return f"CASE WHEN {is_code} THEN TRANSLATE({value}, {letters}, '{'A' * 26}{'a' * 26}{'9' * 10}') END"


def aggregates(dialect: Dialect, stats: ColumnStats) -> dict[str, str]:
    """Return SQL that counts the values of each format that the column may have, for ``recognise``."""
    value = dialect.uncollated(comparable(dialect, stats.column), stats.column.type)
    return {
        one.regex: dialect.count_if(dialect.matches(value, dialect.pattern(one.regex))) for one in _candidates(stats)
    }


def recognise(stats: ColumnStats, counts: Mapping[str, Any]) -> Format | None:
    """Return the narrowest format that every value has."""
    return next((one for one in _candidates(stats) if counts[one.regex] == stats.count), None)


def _candidates(stats: ColumnStats) -> Iterator[Format]:
    yield from _KNOWN
    if stats.max_length > _LONGEST_CODE:
        return
    # Words of plain letters are names, which have no format however alike they happen to be.
    if _SHAPE.fullmatch(stats.shape) and "9" in stats.shape and len(set(stats.shape)) > 1:
        short = re.sub(r"([Aa9])\1+", r"\1", stats.shape)
        yield Format(f"shaped like {stats.shape}", _regex_of(stats.shape, exact=True))
        yield Format(f"shaped like {short}", _regex_of(short, exact=False))
    times = f"{{{stats.min_length}}}" if stats.min_length == stats.max_length else "+"
    length = f", {stats.min_length} characters long" if stats.min_length == stats.max_length else ""
    yield from (Format(words + length, alphabet + times) for words, alphabet in _ALPHABETS)


def _regex_of(shape: str, *, exact: bool) -> str:
    pieces = []
    for mark, run in groupby(shape):
        length = len(list(run))
        times = "+" if mark in _CLASSES and not exact else f"{{{length}}}" * (length > 1)
        pieces.append(_CLASSES.get(mark, f"[{mark}]" if mark in ".+()" else mark) + times)
    return "".join(pieces)
