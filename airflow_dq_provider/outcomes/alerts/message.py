"""Writes one message of a destination's unsent notices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from airflow_dq_provider.adapters.messengers import Message
from airflow_dq_provider.model.values import counted, describe_instant, from_micros, join_names
from airflow_dq_provider.outcomes.alerts.notices import Notice
from airflow_dq_provider.outcomes.alerts.plain_text import address, inert, with_addresses
from airflow_dq_provider.outcomes.alerts.queue import AlertState

_MOST_IN_FULL = 20
_MOST_FOLDED = 10
_HEADINGS = {"fail": "FAILED", "no_data": "NO DATA", "error": "ERROR"}


class Heading(NamedTuple):
    """What every message of a project says about where it is from."""

    project: str | None
    env: str | None
    page_url: str | None


def compose(states: Sequence[AlertState], heading: Heading, longest: int, note: str = "") -> Message:
    """Return the message. If it would pass ``longest`` characters, its last items are only counted."""
    states = sorted(states, key=_place)
    failures = [state.failure for state in states if state.failure and not state.recovery]
    over = [(state.failure, state.recovery) for state in states if state.failure and state.recovery]
    recoveries = [state.recovery for state in states if state.recovery and not state.failure]
    items = [
        *(_failure_item(notice, below) for notice, below in _folded(failures)),
        *(_passed_item(recovery, failure) for failure, recovery in over),
        *(_passed_item(recovery) for recovery in recoveries),
    ]
    notices = [*failures, *(recovery for _, recovery in over), *recoveries]
    footer = "\n".join([*_footer(notices, heading), *filter(None, [note])])
    title = _title(failures, len(over), len(recoveries), heading)
    for shown in range(min(len(items), _MOST_IN_FULL), 0, -1):
        left_out = sum(count for _, count in items[shown:])
        rest = [f"And {left_out:,} more."] if left_out else []
        body = "\n\n".join([*(text for text, _ in items[:shown]), *rest, footer])
        if len(title) + len(body) <= longest:
            break
    level = "success" if not failures else "failure" if failures[0].severity == "error" else "warning"
    return Message(title, body, level)


def _place(state: AlertState) -> tuple[bool, str, str, str]:
    """What blocks comes first, and within that the order is by table and name."""
    notice = state.failure or state.recovery
    assert notice
    return notice.severity != "error", notice.table, notice.name, notice.partition or ""


def _title(failures: Sequence[Notice], over: int, recovered: int, heading: Heading) -> str:
    warnings = sum(notice.severity == "warn" for notice in failures)
    counts = {
        counted(len(failures) - warnings, "new failure"): len(failures) - warnings,
        counted(warnings, "new warning"): warnings,
        f"{over:,} failed and recovered": over,
        f"{recovered:,} recovered": recovered,
    }
    place = " ".join(filter(None, [heading.project, heading.env and f"({heading.env})"]))
    summary = ", ".join(words for words, count in counts.items() if count)
    return f"Data quality of {inert(place)}: {summary}" if place else f"Data quality: {summary}"


def _folded(failures: Sequence[Notice]) -> Iterator[tuple[Notice, list[Notice]]]:
    """Yield each failure that is told in full, with those on tables downstream that are only named below it."""
    blocking = {notice.table for notice in failures if notice.severity == "error"}
    sources = blocking - {notice.table for notice in failures if blocking.intersection(notice.made_from)}
    below: dict[str, list[Notice]] = defaultdict(list)
    in_full: list[Notice] = []
    for notice in failures:
        source = next((table for table in notice.made_from if table in sources), None)
        (in_full if source is None else below[source]).append(notice)
    for notice in in_full:
        yield notice, below.pop(notice.table, [])


def _failure_item(notice: Notice, below: Sequence[Notice]) -> tuple[str, int]:
    """Return the text of a failure, and how many notices it stands for."""
    word = _HEADINGS[notice.status] if notice.severity == "error" else "WARNING"
    lines = [f"{word} {_subject(notice)}", inert(notice.message), *map(inert, notice.explanation)]
    facts = {
        "Since": _time(notice.since or notice.at),
        "Owner": inert(notice.owner or ""),
        "Runbook": with_addresses(notice.runbook or ""),
        "Also failing upstream": inert(join_names(notice.made_from)),
    }
    lines += [f"{label}: {text}" for label, text in facts.items() if text]
    if below:
        lines.append("Also failing, in tables that are made from this one:")
        for one in below[:_MOST_FOLDED]:
            lines.append(f"  {_subject(one)}" + (f" (owner: {inert(one.owner)})" if one.owner else ""))
        lines += [f"  and {len(below) - _MOST_FOLDED:,} more"] if len(below) > _MOST_FOLDED else []
    return "\n  ".join(lines), 1 + len(below)


def _passed_item(recovery: Notice, failure: Notice | None = None) -> tuple[str, int]:
    if failure is None:
        return f"RECOVERED {_subject(recovery)}\n  {inert(recovery.message)}", 1
    lines = [
        f"FAILED AND RECOVERED {_subject(recovery)}",
        f"At {_time(failure.at)}: {inert(failure.message)}",
        f"At {_time(recovery.at)}: {inert(recovery.message)}",
    ]
    return "\n  ".join(lines), 1


def _subject(notice: Notice) -> str:
    if not notice.assertion_id:
        return inert(notice.origin)
    partition = "" if notice.partition is None else f" (partition {inert(notice.partition)})"
    backfill = "" if notice.as_of is None else f" (backfill of {_time(notice.as_of)})"
    return f"{inert(notice.table)}: {inert(notice.name)}{partition}{backfill}"


def _footer(notices: Sequence[Notice], heading: Heading) -> Iterator[str]:
    if heading.page_url:
        project = heading.project and " ".join(filter(None, [heading.project, heading.env]))
        wanted = {"project": project, "assertion": notices[0].assertion_id}
        query = urlencode({key: value for key, value in wanted.items() if value})
        base = heading.page_url.partition("#")[0]
        yield f"Page: {address(base + ('&' if '?' in base else '?') + query if query else base)}"
    for origin, log_url in list(dict.fromkeys((notice.origin, notice.log_url) for notice in notices))[:3]:
        yield f"From {inert(origin)}" + (f": {address(log_url)}" if log_url else ".")


def _time(micros: int) -> str:
    return describe_instant(from_micros(micros))
