"""The regular expressions that assertions may use: Snowflake's, which are POSIX's with a few of Perl's escapes.

The same ones are accepted for every platform, so that a rule means the same wherever it runs.
"""

from __future__ import annotations

import re
import warnings
from functools import lru_cache

_CLASSES = "alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit"
_PIECE = re.compile(r"\\x[0-9a-fA-F]{2}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\{(?:\d+(?:,\d*)?|,\d+)\}|.", re.DOTALL)
_ESCAPED_LETTERS = "dDsSwWbBfnrtvx"


def split_pattern(pattern: str) -> list[str]:
    """Split a pattern into its escapes, bracket expressions, repeat counts and single characters."""
    return _PIECE.findall(pattern)


@lru_cache(maxsize=1024)
def regex_error(pattern: str) -> str | None:
    """Return why some platform would refuse or misread the pattern, or None if none would."""
    if set(pattern) & set("\0\a\b\x1b"):
        return "double quotes turned a backslash escape into a control character. Use single quotes"
    previous = ""
    for piece in split_pattern(pattern):
        if fault := _piece_fault(previous, piece):
            return fault
        previous = piece
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # In [\w-.] Snowflake takes the hyphen literally, but Python refuses it, so it is escaped here.
            re.compile(re.sub(r"(\\[dDsSwW])-(?!\])", r"\1\\-", re.sub(rf"\[:({_CLASSES}):\]", r"\\w", pattern)))
    except (re.error, OverflowError, RecursionError) as error:
        return f"it is malformed ({error})"
    return None


def _piece_fault(previous: str, piece: str) -> str | None:
    repeats = previous in ("*", "+", "?") or (len(previous) > 1 and previous[0] == "{")
    if previous == "(" and piece == "?":
        return "the syntax has no (?...) groups, such as lookaround, inline flags or (?:...). Use plain brackets"
    if repeats and piece in ("?", "+"):
        return f"the syntax has no lazy or possessive quantifiers. Write {previous} without the {piece}"
    if piece.startswith("{,"):
        return f"some platforms would take {piece} for plain text. Write {{0{piece[1:]}"
    if piece.startswith("{") and any(len(count) > 4 or int(count) > 1000 for count in re.findall(r"\d+", piece)):
        return f"a repeat may be at most 1,000 times, and this has {piece}. Use a length condition"
    return _escape_fault(piece)


def _escape_fault(piece: str) -> str | None:
    for letter in re.findall(r"\\(.)", piece):
        if letter.isdigit():
            return f"the syntax has no backreferences such as \\{letter}"
        if letter.isalpha() and letter not in _ESCAPED_LETTERS:
            return f"the syntax has no \\{letter}. It knows \\d, \\s, \\w, \\b and their capitals"
    if re.fullmatch(r"\[:\w+:\]", piece):
        return f"a class needs two pairs of brackets. Write [{piece}]"
    unknown = [name for name in re.findall(r"\[:(\w+):\]", piece) if name not in _CLASSES.split("|")]
    return f"there is no class [:{unknown[0]}:]" if unknown else None
