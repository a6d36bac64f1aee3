"""Errors and warnings about files and flags, with their positions."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Location(NamedTuple):
    """A place in a file, counted from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class Problem:
    """One error or warning. It has no location if it is about a flag or a service."""

    location: Location | None
    message: str
    level: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        where = f"{self.location}: " if self.location else ""
        return f"{where}{self.level}: {self.message}"

    def to_json(self) -> dict[str, Any]:
        file, line, column = self.location or (None, None, None)
        return {"file": file, "line": line, "column": column, "level": self.level, "message": self.message}


def warning(location: Location | None, message: str) -> Problem:
    return Problem(location, message, "warning")


def sorted_problems(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Sort problems by location and drop repeats. A bad default or YAML anchor is reported once for each use."""
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: problem.location or Location("")))


def nearest(word: str, options: Iterable[str]) -> str | None:
    by_folded = {option.casefold(): option for option in options}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, options: Iterable[str], *, most: int = 12) -> str:
    """Return " Did you mean ...?" with the nearest option, or else list the options if there are at most ``most``."""
    choice = list(options)
    if match := nearest(word, choice):
        return f" Did you mean '{match}'?"
    return f" Choose from: {', '.join(choice)}." if 0 < len(choice) <= most else ""
