"""Regular expressions in the Perl-compatible dialect that Redshift's functions take with the parameter ``p``.

Amazon does not say whether that engine steps through characters or through UTF-8 bytes, so these patterns give the
same answers either way.
"""

from __future__ import annotations

import re

from airflow_dq_provider.sql.regex import split_pattern
from airflow_dq_provider.sql.regex_translation import RegexSyntax, anchored, translate

END_MARK = "."
"""What to append to a value before it is matched. Redshift finds no match at all in empty text."""
_SYNTAX = RegexSyntax(lambda point: f"\\x{point:02X}" if point < 128 else chr(point), r"(?=\x2E\z)", most_repeats=255)
# Read as characters, these two classes share nothing. Read as bytes, they share those that continue a character.
_CONTINUATION = r"(?=[Ā-Ŀ])[\x80-\xBF]"


def whole_value(regex: str) -> str:
    """A pattern for a whole value that is followed by ``END_MARK``."""
    return _by_character(anchored(regex, _SYNTAX)) + r"\x2E"


def with_groups(regex: str) -> str:
    """A pattern that is not anchored, and whose groups capture."""
    return _by_character(translate(regex, _SYNTAX, keep_groups=True))


def _by_character(pattern: str) -> str:
    return "".join(map(_one_character, split_pattern(pattern)))


def _one_character(piece: str) -> str:
    """Return a piece of a pattern that matches all of a character's bytes or none of them."""
    negated = piece.startswith("[^")
    if piece.isascii() and not negated:
        return piece
    candidates = "".join(map(chr, range(max(128, ord(max(piece)) + 1))))
    members = re.findall("[" + piece[2:] if negated else piece, candidates)
    narrow = "".join(_SYNTAX.code_point(ord(one)) for one in members if one.isascii())
    wide = [one for one in members if not one.isascii() and not "\ud800" <= one <= "\udfff"]
    if not negated:
        return f"(?:{'|'.join([f'[{narrow}]', *wide] if narrow else wide)})"
    excluded = f"(?!{'|'.join(wide)})" if wide else ""
    first = f"[^{narrow}]" if narrow else "(?:[^a]|a)"
    return f"(?:{excluded}{first}(?:{_CONTINUATION})*(?!{_CONTINUATION}))"
