"""A made-up shop with 90 days of history and one of each trouble.

``python -m tests.report.example docs/images/page.png`` draws the README's picture from it.
"""

import json
import random
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import time_machine

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.page_queries import RESTATED, SILENCE
from airflow_dq_provider.history.store import History
from airflow_dq_provider.metrics.judge import Baseline, judge
from airflow_dq_provider.metrics.rule import rule_of
from airflow_dq_provider.model.assertion import RowAssertion
from airflow_dq_provider.model.mute import Mute
from airflow_dq_provider.model.result import Group, Measurement, Result, Status, Verdict
from airflow_dq_provider.model.values import to_micros
from airflow_dq_provider.outcomes import mutes
from airflow_dq_provider.outcomes.records import series_of, to_entry
from airflow_dq_provider.report.content import page_content
from airflow_dq_provider.report.page import render
from airflow_dq_provider.report.publications import describe_publications
from airflow_dq_provider.spec.loader import load_project
from benchmarks.browser import chromium
from tests.support.files import metric, rows, volume

NOW = datetime(2025, 3, 12, 9, 30, tzinfo=timezone.utc)
QUERY = "SELECT * FROM SHOP.CORE.ORDERS\nWHERE status <> 'VOID' AND NOT (\"AMOUNT\" > 0)"
_FRESH = {"type": "freshness", "lookback_interval": "8 hours", "last_modified_field": "loaded_at"}
_TABLES = {
    "orders": [
        volume(
            name="orders a day",
            condition={"type": "learned"},
            filters="day = CURRENT_DATE - 1",
            runbook="https://wiki.example.com/orders",
        ),
        rows(name="amounts are positive", filters="status <> 'VOID'", tags=["finance"]),
        {"name": "loaded lately", **_FRESH},
    ],
    "customers": [metric("null_percentage", "email", "less_than", 5, name="few missing emails", severity="warn")],
    "payments": [metric("duplicate_count", "id", name="no payment twice", tags=["finance"])],
    "shipments": [
        volume("greater_than", 100, name="every region ships", group_by=["region"], platform="postgres"),
        volume("greater_than", 500, name="each day has shipments", platform="postgres"),
    ],
    "products": [volume("between", (900, 1500), name="catalogue size"), {"name": "loaded lately", **_FRESH}],
}


def run(target, status, hours, rows=None, error=None):
    """As ``publish history`` prints one."""
    start = NOW - timedelta(hours=hours)
    times = {"started_at": start.isoformat(), "ended_at": (start + timedelta(seconds=42)).isoformat()}
    return {
        "target": target,
        "trigger": "scheduled",
        "status": status,
        "rows": rows,
        "warehouse": "ETL",
        "error": error,
        **times,
    }


_TOTALS, _ACTIVE = "shop.mart.daily_totals", "shop.mart.active_customers"
PUBLICATIONS = describe_publications(
    [
        {"target": _ACTIVE, "state": "in_sync"},
        {"target": _TOTALS, "state": "out_of_sync", "kind": "table", "reasons": ["Its definition has changed."]},
    ],
    [
        run(_TOTALS, "blocked", 3, error="1 assertion failed."),
        run(_TOTALS, "published", 27, 1204),
        run(_ACTIVE, "published", 216),
    ],
)


def entry(assertion, verdict, at, reader="dmf", source="run", partition=None, query=None, recorded=None, **detail):
    keys = series_of(assertion, reader, partition, source)
    series = keys.former_key if source in (SILENCE, RESTATED) else keys.key
    made = to_entry(Result(assertion, verdict, at, query, partition), reader, series, source)
    return replace(made, recorded=to_micros(recorded or at), detail={**made.detail, **detail})


def _value(name, chance, at, back):
    if name == "orders a day":
        weekly = (1.1, 1, 1, 1, 0.95, 0.7, 0.6)[at.weekday()]
        return round((21000 - 45 * back) * weekly * chance.gauss(1, 0.025) * {0: 0.45, 23: 2, 51: 0}.get(back, 1))
    return {
        "amounts are positive": {0: 14, 1: 9, 17: 2}.get(back, 0),
        "loaded lately": round(chance.gauss(3, 0.5) * 3600) + 86400 * (back == 51),
        "few missing emails": round(5.8 - back / 6 + chance.random() / 4 if back < 20 else 2 + chance.random() / 2, 2),
        "catalogue size": 1300 - 2 * back + chance.randint(0, 9),
    }.get(name, 0)


def _regions(assertion):
    for back in reversed(range(40)):
        sizes = {"Nordics": 12 + 30 * back, "Iberia": 64 + 30 * back}
        groups = tuple(Group((key,), Status.FAIL, Decimal(size)) for key, size in sizes.items() if size <= 100)
        status, message = Status.FAIL if groups else Status.PASS, f"{len(groups)} of 9 groups fail row_count > 100"
        verdict = Verdict(status, message, Decimal(len(groups)), groups=groups)
        yield entry(assertion, verdict, NOW - timedelta(days=back, hours=4), "task:ship/check")
    yield Mute(assertion.id, NOW + timedelta(days=2, hours=7.5), "carrier's export is down, OPS-412", "on-call", NOW)


def _days(assertion):
    chance = random.Random(0)
    for back in range(50):
        at = NOW - timedelta(days=back, hours=4)
        partition = f"day = '{at - timedelta(days=1):%Y-%m-%d}'"
        verdict = judge(rule_of(assertion), Measurement(Decimal({3: 212, 16: 0}.get(back, chance.randint(800, 1100)))))
        run_of_day = task_run("ship", f"scheduled__{at:%Y-%m-%d}T05:00:00+00:00")
        yield entry(assertion, verdict, at, "task:ship/check", partition=partition, task_run=run_of_day)


def task_run(dag, run_id, map_index=-1):
    return {"dag_id": dag, "task_id": "check", "run_id": run_id, "map_index": map_index}


def explanation(assertion, at, lines, partition=None):
    detail = {"version": 1, "partition": partition, "lines": lines, "segments": []}
    return Entry("explanation", f"{assertion.id} {partition}", assertion.id, at=to_micros(at), detail=detail)


def _results(assertion):
    if assertion.entity.platform == "postgres":
        yield from (_regions if assertion.groups else _days)(assertion)
        return
    if isinstance(assertion, RowAssertion):
        lines = ["Where channel is 'app', 14 of 56 rows fail (25%, against none elsewhere)."]
        yield explanation(assertion, NOW - timedelta(hours=4), lines)
    chance, earlier = random.Random(assertion.id), {}
    for back in reversed(range(110)):
        at = NOW - timedelta(days=back, hours=4.5)
        value = Decimal(str(_value(assertion.name, chance, at, back)))
        verdict = judge(rule_of(assertion), Measurement(value), Baseline(earlier, to_micros(at)))
        earlier[to_micros(at)] = value
        if assertion.learned:
            yield entry(replace(assertion, downstream=("shop.mart.daily_totals",)), verdict, at, "task:load/check")
        elif assertion.name != "no payment twice" or back > 5:
            yield entry(assertion, verdict, at, query=QUERY if isinstance(assertion, RowAssertion) else None)
        elif back == 4:
            silence = Verdict(Status.ERROR, "its DMF is suspended: its column does not exist.")
            yield entry(assertion, silence, at, source="silence")


def content_of(folder, results, days=90):
    """``results`` gives an assertion's entries and mutes."""
    project = load_project(folder)
    with closing(History(in_sqlite(":memory:"), project.settings.owner)) as history:
        recorded = [one for assertion in project.selected for one in results(assertion)]
        history.append(one for one in recorded if isinstance(one, Entry))
        mutes.save(history, (one for one in recorded if isinstance(one, Mute)))
        with time_machine.travel(NOW):
            return page_content(project, history, NOW, days)


def example_page(folder):
    entries = [
        {"entity": f"shop.core.{table}", "owner": "payments" if table == "payments" else "core-data", **one}
        for table, own in _TABLES.items()
        for one in own
    ]
    settings = {"project": "shop", "defaults": {"schedule": {"type": "cron", "cron": "0 5 * * *"}}}
    (folder / "dq.yml").write_text(json.dumps(settings))
    (folder / "checks.yml").write_text(json.dumps({"version": 1, "assertions": entries}))
    return render(content_of(folder, _results) | {"publications": PUBLICATIONS})


def draw(picture, scheme="light"):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder, "page.html")
        file.write_text(example_page(Path(folder)), encoding="utf-8")
        page = browser.new_page(viewport={"width": 1200, "height": 1645}, color_scheme=scheme, timezone_id="UTC")
        page.clock.set_fixed_time(NOW)
        page.goto(file.as_uri())
        page.click("#attention summary >> text=amounts are positive")
        page.wait_for_selector("figure")
        page.mouse.move(0, 0)
        page.screenshot(path=picture)


if __name__ == "__main__":
    draw(*sys.argv[1:])
