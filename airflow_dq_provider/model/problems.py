"""Errors and warnings about files and flags, with their positions."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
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


@dataclass(frozen=True, slots=True)
class UnsupportedCheck(Problem):
    """A check of another tool that cannot be carried over."""

    name: str = ""
    reason: str = ""
    is_whole_file: bool = False
    """Whether a file could not be read at all, so that nobody knows which checks it holds."""

    @classmethod
    def of(cls, location: Location, name: str, reason: str) -> UnsupportedCheck:
        return cls(location, f"'{name}' is not carried over: {reason}", name=name, reason=reason)

    @classmethod
    def of_file(cls, file: PurePath, reason: str, location: Location | None = None) -> UnsupportedCheck:
        return replace(cls.of(location or Location(str(file)), file.name, reason), is_whole_file=True)


def problems_json(problems: Sequence[Problem]) -> dict[str, Any]:
    """Return the members of a run's JSON that list its problems."""
    unsupported = [
        {"file": one.location.file, "line": one.location.line, "name": one.name, "reason": one.reason}
        for one in problems
        if isinstance(one, UnsupportedCheck) and one.location
    ]
    return {"unsupported": unsupported, "problems": [problem.to_json() for problem in problems]}


def warning(location: Location | None, message: str) -> Problem:
    return Problem(location, message, "warning")


def _file_warnings(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.level == "warning" and problem.location]


def strict_errors(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Return the error of a strict run if any warning is about the files. Those are the warnings with a location."""
    count = len(_file_warnings(problems))
    return (Problem(None, f"a strict run allows no warning about the files, and found {count:,}."),) if count else ()


def strict_error_lines(problems: Sequence[Problem]) -> list[str]:
    """Return a line for the error of ``strict_errors``, and one for each warning that caused it."""
    return [str(problem) for problem in (*strict_errors(problems), *_file_warnings(problems))]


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
