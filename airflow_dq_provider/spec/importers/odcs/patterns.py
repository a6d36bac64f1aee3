"""The standard's patterns and formats, as regular expressions in our portable syntax."""

from __future__ import annotations

import re
from itertools import groupby

from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.sql.regex import split_pattern

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)", re.DOTALL)
_GROUP_MARK = re.compile(r"\?(:|P?<[A-Za-z]\w*>)")
_REPEAT = re.compile(r"[*+?]|\{.+\}")

_HEX = "[0-9a-fA-F]"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_HEXTET = f"{_HEX}{{1,4}}"
_HOST_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_MONTH, _DAY, _HOUR, _SIXTY = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])", r"[0-5]\d"
_OFFSET = r"(Z|[-+]\d\d(:?\d\d)?)"
_DATE = rf"\d{{4}}-{_MONTH}-{_DAY}"
_TIME = rf"{_HOUR}:{_SIXTY}:{_SIXTY}(\.\d+)?{_OFFSET}?"


def _ipv6(groups: int, tail: str) -> str:
    """Return the pattern of so many groups before a tail, where '::' stands for one or more of them."""
    forms = [f"({_HEXTET}:){{{groups}}}{tail}"]
    for before in range(groups):
        head = f"({_HEXTET}:){{{before}}}" if before else ":"
        forms.append(f"{head}:({_HEXTET}:){{0,{groups - before - 1}}}{tail}")
    return "|".join(forms)


TEXT_FORMATS = {
    "email": r"[^@\s]+@[^@\s]+",
    "uuid": f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S*",
    "hostname": rf"{_HOST_LABEL}(\.{_HOST_LABEL})*\.?",
    "ipv4": _IPV4,
    "ipv6": f"{_ipv6(7, _HEXTET)}|{_ipv6(6, _IPV4)}|({_HEXTET}:){{1,7}}:|::",
    "byte": "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?",
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[T ]{_TIME}",
}
"""Each must match the whole value."""
_DATE_LETTERS = {
    **dict.fromkeys(("yyyy", "uuuu", "YYYY"), r"\d{4}"),
    **dict.fromkeys(("yy", "uu"), r"\d\d"),
    **dict.fromkeys(("dd", "DD"), _DAY),
    **dict.fromkeys(("mm", "ss"), _SIXTY),
    **dict.fromkeys(("Z", "ZZ", "ZZZ", "X", "XX", "XXX"), _OFFSET),
    **{"S" * digits: rf"\d{{{digits}}}" for digits in range(1, 10)},
    "MM": _MONTH,
    "M": "(0?[1-9]|1[0-2])",
    "d": r"(0?[1-9]|[12]\d|3[01])",
    "HH": _HOUR,
    "H": r"([01]?\d|2[0-3])",
    "T": "T",
}


def portable(pattern: str) -> str:
    """Rewrite the parts of an ECMAScript pattern that we lack, and that cannot change whether a value matches."""
    pattern = _ESCAPE.sub(lambda match: literal(chr(int(match[1], 16))) if match[1] else match[0], pattern)
    pieces, kept = split_pattern(pattern), []
    position = 0
    while position < len(pieces):
        piece = pieces[position]
        kept.append(piece)
        position += 1
        if piece == "(" and (mark := _GROUP_MARK.match("".join(pieces[position:]))):
            position += mark.end()
        elif _REPEAT.fullmatch(piece) and kept[-2:] != ["(", "?"] and pieces[position : position + 1] == ["?"]:
            position += 1
    return "".join(kept)


def literal(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}-]", r"\\\g<0>", text)


def date_pattern(written: str) -> str:
    """Return the pattern of the texts that have the shape of a Java date format, such as ``dd/MM/yyyy``."""
    pieces = []
    for index, part in enumerate(written.split("'")):
        for character, run in groupby(part):
            text = "".join(run)
            if index % 2 or not (character.isalpha() or character in "[]"):
                pieces.append(literal(text))
            elif text in _DATE_LETTERS:
                pieces.append(_DATE_LETTERS[text])
            else:
                raise NotSupportedError(f"'{text}' in the format '{written}' cannot be checked. Give a 'pattern'.")
    return "".join(pieces)
