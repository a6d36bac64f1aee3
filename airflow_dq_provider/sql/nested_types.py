"""Takes apart the name of a struct's type, such as ``STRUCT(id INTEGER, tags VARCHAR[])``, as a catalog gives it."""

from __future__ import annotations

from collections.abc import Iterator

_QUOTES = '"`'


def find_member(members: str, wanted: str, separator: str) -> tuple[str, str] | None:
    """Return the name and the type of a member, from the text between a struct's brackets.

    As in SQL, letter case matters only if two members differ by nothing else.
    """
    types = dict(_name_and_type(member.strip(), separator) for member in _split(members))
    name = wanted if wanted in types else next((one for one in types if one.lower() == wanted.lower()), None)
    return None if name is None else (name, types[name])


def _split(members: str) -> Iterator[str]:
    start, depth, quote = 0, 0, ""
    for position, character in enumerate(members):
        if quote:
            quote = "" if character == quote else quote
        elif character in f"{_QUOTES}'":
            quote = character
        elif character == "," and not depth:
            yield members[start:position]
            start = position + 1
        else:
            depth += (character in "(<") - (character in ")>")
    yield members[start:]


def _name_and_type(member: str, separator: str) -> tuple[str, str]:
    if not member.startswith(tuple(_QUOTES)):
        name, _, type_ = member.partition(separator)
        return name, type_.strip()
    quote = member[0]
    end = member[1:].replace(quote * 2, "..").find(quote) + 1
    return member[1:end].replace(quote * 2, quote), member[end + 2 :].strip()
