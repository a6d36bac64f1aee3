"""Keeps names and data from acting as markup or as mentions.

Many chat services format even a message that is sent as plain text, and have no way to escape it. So the characters
that they act on are replaced by ones that look the same, or are parted by a space of no width.
"""

from __future__ import annotations

import re
import unicodedata
from urllib.parse import quote

_GAP = "\N{ZERO WIDTH SPACE}"
_LOOK_ALIKES = str.maketrans({"*": "\N{ASTERISK OPERATOR}", "~": "\N{TILDE OPERATOR}", "`": "'", "\\": "\N{SET MINUS}"})
_NEEDS_A_GAP_AFTER = re.compile(
    r"""
      <(?![\s=>\d-])                                # A tag, or Slack's <!here> and <@user>, but not 'a < b'.
    | (?<!\w)@ | @(?=everyone|here|channel|all\b)   # A mention, but not an email address.
    | \](?=[(\[]) | :(?=//)                         # A link.
    | \|(?=\|) | &(?=\#?\w+;)                       # A spoiler, or a character reference.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CLOSING_UNDERSCORE = re.compile(r"_(?![^\W_])")
_ADDRESS = re.compile(r"(https?://[^\s<>]+)")
_LONGEST = 500


def inert(text: str) -> str:
    """Return the text on one line, shortened if it is very long, and unable to format, link or mention."""
    # Control characters, and those that reverse the direction of the text around them.
    shown = "".join(" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)
    line = " ".join(shown.split())
    line = line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}..."
    line = _CLOSING_UNDERSCORE.sub("\N{FULLWIDTH LOW LINE}", line.translate(_LOOK_ALIKES))
    return _NEEDS_A_GAP_AFTER.sub(rf"\g<0>{_GAP}", line)


def address(url: str) -> str:
    """Return a web address that still works, and holds nothing that could end a link or mention someone."""
    return quote(url, safe=":/?#&=%+,;!$", errors="replace")


def with_addresses(text: str) -> str:
    """Like ``inert``, for a runbook, whose web addresses are meant to be followed."""
    parts = (address(part) if place % 2 else inert(part) for place, part in enumerate(_ADDRESS.split(text)))
    return " ".join(filter(None, parts))
