"""Rewrites a regular expression for an engine that would read it differently.

The language is RE2's, as far as ``regex.py`` accepts it: ``\\d``, ``\\w``, ``\\s``, ``\\b`` and the POSIX classes are
ASCII, ``.`` matches all but a line feed, and ``$`` only the very end. PostgreSQL and Java each differ on most of those,
so the rewritten form uses none of them: every character and class is spelt out by its code points.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from airflow_dq_provider.sql.regex import split_pattern

Ranges = list[tuple[int, int]]
_LAST_CODE_POINT = 0x10FFFF
_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
    "d": "09",
    "s": "\t\n\f\r  ",
    "w": "09AZ__az",
}
"""Each pair of characters is a range."""
_CONTROLS = {"f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\[^dDsSwW]|[^\\]"
_MEMBER = re.compile(rf"\[:(\w+):\]|\\([dDsSwW])|({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_REPEAT = re.compile(r"\{(\d+)(,(\d*))?\}")
_WORD = "[0-9A-Z_a-z]"
_BOUNDARIES = {
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}


class RegexSyntax(NamedTuple):
    """How an engine spells what engines do not share. It must have lookaround and non-capturing groups."""

    code_point: Callable[[int], str]
    end: str
    """Matches only at the very end of the text."""
    most_repeats: int = 1000


def translate(regex: str, syntax: RegexSyntax, *, keep_groups: bool = False) -> str:
    """The same pattern in another syntax. It is not anchored, and its groups capture only with ``keep_groups``."""
    fixed = {"|": "|", "^": r"\A", "$": syntax.end, **_BOUNDARIES}
    groups: list[list[str]] = [[]]
    for piece in split_pattern(regex):
        if piece == "(":
            groups.append([])
        elif piece == ")":
            inner = "".join(groups.pop())
            groups[-1].append(f"({inner})" if keep_groups else f"(?:{inner})")
        elif piece in ("*", "+", "?"):
            groups[-1][-1] += piece
        elif repeat := _REPEAT.fullmatch(piece):
            most = int(repeat[1]) if not repeat[2] else int(repeat[3]) if repeat[3] else None
            groups[-1][-1] = _repeated(groups[-1][-1], int(repeat[1]), most, syntax.most_repeats)
        else:
            groups[-1].append(fixed.get(piece) or _spelt(_matched_by(piece), syntax))
    return "".join(groups[0])


def anchored(regex: str, syntax: RegexSyntax) -> str:
    """As ``translate``, for a pattern that must match the whole value."""
    return rf"\A(?:{translate(regex, syntax)}){syntax.end}"


def _repeated(atom: str, least: int, most: int | None, limit: int) -> str:
    if max(least, most or 0) <= limit:
        return f"{atom}{{{least},{'' if most is None else most}}}"
    first = _repeated(atom, min(least, limit), limit, limit)
    return first + _repeated(atom, max(least - limit, 0), None if most is None else most - limit, limit)


def _matched_by(piece: str) -> Ranges:
    if piece == ".":
        return _complement([(10, 10)])
    if len(piece) == 1:
        return [(ord(piece), ord(piece))]
    negated = piece.startswith("[^")
    ranges: Ranges = []
    for posix, escape, first, last in _MEMBER.findall(piece[1 + negated : -1] if piece[0] == "[" else piece):
        if first:
            ranges.append((_code_point(first), _code_point(last or first)))
            continue
        ends = list(map(ord, _CLASSES[posix or escape.lower()]))
        named = list(zip(ends[::2], ends[1::2], strict=True))
        ranges += _complement(named) if escape.isupper() else named
    return _complement(ranges) if negated else ranges


def _code_point(character: str) -> int:
    if len(character) == 4:
        return int(character[2:], 16)
    return ord(character if len(character) == 1 else _CONTROLS.get(character[1], character[1]))


def _complement(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for first, last in sorted(ranges):
        if first > start:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return [*gaps, (start, _LAST_CODE_POINT)] if start <= _LAST_CODE_POINT else gaps


def _spelt(ranges: Ranges, syntax: RegexSyntax) -> str:
    def character(point: int) -> str:
        return chr(point) if point < 128 and chr(point).isalnum() else syntax.code_point(point)

    def members(some: Ranges) -> str:
        return "".join(character(a) if a == b else f"{character(a)}-{character(b)}" for a, b in some)

    # A class that reaches the last code point is shorter, and for PostgreSQL far quicker, as a negated one.
    if not ranges or any(last == _LAST_CODE_POINT for _, last in ranges):
        others = _complement(ranges)
        return f"[^{members(others)}]" if others else "(?:[^a]|a)"
    return members(ranges) if len(ranges) == 1 and ranges[0][0] == ranges[0][1] else f"[{members(ranges)}]"
