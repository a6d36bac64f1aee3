"""SodaCL's named formats, as regular expressions for the whole text. Like Soda's, they know no calendar or checksum."""

from __future__ import annotations

from collections.abc import Iterator

_DIGITS = "[0-9]+"
_SEPARATORS = {"": "[.,]", " point": "[.]", " comma": ","}
_CURRENCY = " *([a-z]{3}|[A-Z]{3})"


def _fraction(digits: str, separator: str) -> str:
    """Digits may be missing before the separator, but not after it."""
    return f"({digits}*{separator})?{digits}+"


def _signed(name: str, size: str, zero: str, unit: str = "") -> Iterator[tuple[str, str]]:
    yield name, f"[+-]? *{size}{unit}"
    yield f"positive {name}", f"[+]? *{size}{unit}"
    yield f"negative {name}", f"(- *{size}|{zero}){unit}"


def _numbers() -> Iterator[tuple[str, str]]:
    yield from _signed("integer", _DIGITS, "0+")
    for suffix, separator in _SEPARATORS.items():
        size, zero = _fraction("[0-9]", separator), _fraction("0", separator)
        yield from _signed(f"decimal{suffix}", size, zero)
        yield from _signed(f"percentage{suffix}", size, zero, " *%")
    yield "money", f"[+-]? *{_fraction('[0-9]', '[.,]')}{_CURRENCY}"
    # Soda takes any character for the point, and so accepts 1200 USD as well as 1,200 USD.
    for name, thousands, point in (("point", ",", "."), ("comma", "[.]", ",")):
        yield f"money {name}", f"[+-]? *[0-9]{{1,3}}({thousands}[0-9]{{3}})*({point}{_DIGITS})?{_CURRENCY}"


def _times() -> Iterator[tuple[str, str]]:
    day, month, year = "(3[01]|[12][0-9]|0?[1-9])", "(1[0-2]|0?[1-9])", "([12][0-9]{3}|[0-9]{2})"
    for name, parts in {"us": (month, day, year), "eu": (day, month, year), "inverse": (year, month, day)}.items():
        yield f"date {name}", "[./-]".join(parts)
    hours, fraction = {"24h": "(2[0-3]|[01]?[0-9])", "12h": "(1[0-2]|0?[0-9])"}, f"([.,]{_DIGITS})?"
    for clock, hour in hours.items():
        minutes, seconds = f"{hour}:[0-5]?[0-9]", f":[0-5]?[0-9]{fraction}"
        yield f"time {clock} nosec", minutes
        yield f"time {clock}", f"{minutes}({seconds})?"
        yield f"timestamp {clock}", minutes + seconds
    in_year = (month.replace("0?", "0") + "-?" + day.replace("0?", "0"), "W[0-5][0-9](-?[1-7])?", "[0-3][0-9]{2}")
    sixty = ":?[0-5][0-9]"
    time = f"{hours['24h']}({sixty}({sixty}{fraction})?)?(Z|[+-]{hours['24h']}{sixty})?"
    yield "date iso 8601", f"[12][0-9]{{3}}-?({'|'.join(in_year)})([T ]{time})?"


def _ipv6() -> str:
    group, octet = "[0-9A-Fa-f]{1,4}", "(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"

    def groups(most: int) -> str:
        return f"({group}(:{group}){{0,{most - 1}}})?" if most else ""

    shortened = [f"{groups(before)}::{groups(7 - before)}" for before in range(8)]
    with_ipv4 = f"(::(ffff(:0{{1,4}})?:)?|{group}(:{group}){{0,3}}::){octet}([.]{octet}){{3}}"
    with_zone = "fe80:(:[0-9A-Fa-f]{0,4}){0,4}%[0-9A-Za-z]+"
    return "|".join([f"{group}(:{group}){{7}}", *shortened, with_ipv4, with_zone])


_NUMBERS = dict(_numbers())
_IPV4 = "[0-9]{1,3}([.][0-9]{1,3}){3}"
_MAILBOX = "[A-Za-z\u00c0-\u02330-9._%{}-]+"

NUMBER_FORMATS = frozenset(_NUMBERS)
FORMATS = {
    **{name: f" *{pattern} *" for name, pattern in (*_NUMBERS.items(), *_times())},
    "uuid": "-".join(f"[0-9A-Fa-f]{{{length}}}" for length in (8, 4, 4, 4, 12)),
    "ip address": _IPV4,
    "ipv4 address": _IPV4,
    "ipv6 address": _ipv6(),
    "email": f"{_MAILBOX.format('+')}@{_MAILBOX.format('')}[.][A-Za-z]{{2,4}}",
    "phone number": r"(([+][0-9]{1,2}\s)?[(]?[0-9]{3}[)]?[.\s-])?[0-9]{3}[.\s-][0-9]{4}",
    "credit card number": "[0-9]{14,19}|[0-9]{4}((-[0-9]{4}){3}|( [0-9]{4}){3})",
}
