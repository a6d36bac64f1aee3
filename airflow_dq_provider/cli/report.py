"""What a command has to say, and the formats that it can say it in."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

import click

from airflow_dq_provider.model.problems import Problem, problems_json
from airflow_dq_provider.model.result import Result

ALL_WELL, BAD_DATA, BAD_INPUT, FAULT = range(4)
# A program that reads these members finds them, empty, when the command fails too.
_ALWAYS = {
    "backtest": "points",
    "diff": "differences",
    "init": "files",
    "validate": "assertions",
    "plan": "changes",
    "apply": "changes",
    "destroy": "changes",
    "doctor": "grants",
    "cost": "tables",
    "check": "results",
    "results": "results",
    "explain": "explanations",
    "publish run": "publications",
    "publish status": "publications",
    "publish history": "history",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class Report:
    command: str = ""
    lines: list[str] = field(default_factory=list)
    members: dict[str, Any] = field(default_factory=dict)
    problems: Sequence[Problem] = ()
    results: Sequence[Result] = ()
    status: int = ALL_WELL
    markdown: Sequence[str] = ()
    """In place of ``lines``, for a command that has that format."""

    def show(self, format_: str, out: TextIO) -> None:
        """Data goes to ``out``. Problems are for people, so as text they go to stderr."""
        if format_ == "json":
            empty: dict[str, Any] = {_ALWAYS[self.command]: []} if self.command in _ALWAYS else {}
            whole = {**empty, **self.members, **problems_json(self.problems)}
            click.echo(json.dumps(whole, indent=2, default=str), out)
            return
        for problem in self.problems:
            click.echo(styled(str(problem), "red" if problem.level == "error" else "yellow"), err=True)
        if format_ == "junit":
            from airflow_dq_provider.cli.junit import to_junit

            click.echo(to_junit(self.command, self.results, self.problems), out)
        elif lines := self.markdown if format_ == "markdown" else self.lines:
            click.echo("\n".join(lines), out)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def styled(text: str, colour: str | None = None, *, dim: bool = False) -> str:
    """Users' text stays text: it cannot steer the terminal."""
    return click.style(printable(text), fg=colour, dim=dim or None)
