"""The command ``diff``."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from airflow_dq_provider.cli.invocation import Invocation, project_command
from airflow_dq_provider.cli.report import ALL_WELL, BAD_DATA, Report, printable, styled
from airflow_dq_provider.model.values import counted

if TYPE_CHECKING:
    from airflow_dq_provider.api.diff import Diff
    from airflow_dq_provider.diff.differences import Difference
    from airflow_dq_provider.model.project import Project

_COLOURS = {"weakened": "red", "removed": "red", "changed": "yellow"}
_MAY_WEAKEN = "may let more through"
_MARKDOWN_LENGTH = 60_000
"""GitHub takes a comment of 65,536 characters."""
_LONGEST_CODE = 2000


@project_command("diff", more_formats=["markdown"])
@click.option("--base", required=True, metavar="PATH|REF", help="The earlier version: a path, or a git ref.")
@click.option(
    "--fail-on",
    type=click.Choice(["weakened", "uncertain", "any"]),
    help="Exit with 1 if an assertion is weakened or removed; or also if it may be; or on any difference.",
)
@click.option(
    "--history/--no-history",
    default=None,
    help="Say which latest verdicts would flip. By default only from a SQLite file or --history-conn.",
)
def diff(invocation: Invocation, base: str, fail_on: str | None, history: bool | None) -> Report:
    """Show which assertions were added, removed, weakened, tightened or changed since an earlier version."""
    from airflow_dq_provider.api import diff as api
    from airflow_dq_provider.diff.base import load_base
    from airflow_dq_provider.diff.effects import Effect

    whole, path = replace(invocation, select=(), exclude=()), Path(invocation.path or "")

    def load(earlier: Path) -> Project:
        return replace(whole, path=str(earlier), strict=False).open(offline=True).project

    with whole.open(offline=True) as session:
        earlier = load_base(base, path, load, is_foreign=bool(invocation.from_format))
        found = api.diff(
            session, path, earlier, select=invocation.select, exclude=invocation.exclude, use_history=history
        )
    least = {"weakened": Effect.WEAKENS, "uncertain": Effect.UNCERTAIN, "any": Effect.NONE}.get(fail_on or "")
    fails = least is not None and any(one.effect >= least for one in found.differences)
    return Report(
        lines=list(_text(found)),
        markdown=_markdown(found),
        members=found.to_json(),
        problems=found.problems,
        status=BAD_DATA if fails else ALL_WELL,
    )


def _summary(found: Diff) -> str:
    counts = Counter(one.change for one in found.differences)
    if not counts:
        return "No differences."
    listed = ", ".join(f"{count} {change}" for change, count in counts.items())
    flipped = sum(flip.is_known for flip in found.flips or ())
    return f"{listed}." + ("" if found.flips is None else f" {counted(flipped, 'latest verdict')} would flip.")


def _details(found: Diff) -> Iterator[tuple[Difference, str, dict[str, str]]]:
    """Yield each difference with a remark in our own words, and its labelled lines, which hold users' text."""
    flips = {id(flip.difference): str(flip) for flip in found.flips or ()}
    for one in found.differences:
        members = one.to_json()
        remark = "; ".join(filter(None, [", ".join(members["keys"]), _MAY_WEAKEN if members["uncertain"] else ""]))
        lines = {"before": members["before"], "after": members["after"], "history": flips.get(id(one))}
        yield one, f" ({remark})" if remark else "", {label: text for label, text in lines.items() if text}


def _text(found: Diff) -> Iterator[str]:
    for one, remark, lines in _details(found):
        heading = styled(f"{one.assertion.entity.table} '{one.assertion.name}'{remark}")
        yield f"{styled(f'{one.change:9}', _COLOURS.get(one.change, 'green'))} {heading}"
        yield from (styled(f"  {label + ':':8} {text}") for label, text in lines.items())
    yield _summary(found)


def _markdown(found: Diff) -> list[str]:
    """Lists rather than a table, in which a bar would end a cell even inside code."""
    lines = ["### Changes to data quality checks", "", _summary(found), ""]
    lines += [f"> Warning: {_code(problem.message)}\n" for problem in found.problems[:10]]
    room = _MARKDOWN_LENGTH - sum(map(len, lines))
    for shown, (one, remark, details) in enumerate(_details(found)):
        item = f"- **{one.change}** {_code(one.assertion.name)} on {_code(str(one.assertion.entity.table))}{remark}"
        item += "".join(f"\n  - {label}: {_code(text)}" for label, text in details.items())
        if (room := room - len(item) - 1) < 0:
            return [*lines, f"- and {len(found.differences) - shown:,} more, which `--format text` lists"]
        lines.append(item)
    return lines


def _code(text: str) -> str:
    """Return text as a code span on one line, where nothing is markup, a link or a mention."""
    text = printable(" ".join(text.split()))
    text = text if len(text) <= _LONGEST_CODE else f"{text[:_LONGEST_CODE]}..."
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"
