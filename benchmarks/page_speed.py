"""How soon the page of 5,000 assertions with 90 days of history is drawn, beside the page of 50."""

from __future__ import annotations

import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from playwright.sync_api import Browser

from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.report.content import page_content
from airflow_dq_provider.report.page import render
from airflow_dq_provider.spec.loader import load_project
from benchmarks.browser import chromium

SIZES = (50, 5_000)
DAYS = 90
ROUNDS = 5
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def project_of(folder: Path, count: int) -> Project:
    entries = [
        {
            "name": f"volume of region {number % 10}",
            "entity": f"sales.core.table_{number // 10}",
            "type": "volume",
            "filters": f"region = {number % 10}",
            "condition": {"type": "between", "min": 10_000, "max": 30_000},
            "schedule": {"type": "interval", "interval": "1 day"},
            "owner": f"team-{number // 500}",
        }
        for number in range(count)
    ]
    (folder / "checks.yml").write_text(json.dumps({"version": 1, "assertions": entries}), encoding="utf-8")
    return load_project(folder / "checks.yml")


def results(project: Project) -> Iterator[Entry]:
    """One a day. 2% fail, and a fifth of the assertions carry bounds of their own."""
    chance, now = random.Random(0), utc_now()
    for day in reversed(range(DAYS)):
        at = to_micros(now - timedelta(days=day, hours=1))
        for number, assertion in enumerate(project.selected):
            failed = chance.random() < 0.02
            value = round(chance.gauss(5_000 if failed else 20_000, 1_000))
            detail = {"name": assertion.name, "message": f"row_count: {value} (expected between 10000 and 30000)"}
            if number % 5 == 0:
                detail |= {"lower": str(chance.randint(14_000, 15_000)), "upper": str(chance.randint(25_000, 26_000))}
            names = (assertion.id, assertion.entity.urn, "dmf", digest(assertion.id), "association")
            key, status = digest(assertion.id, str(day), length=32), "fail" if failed else "pass"
            yield Entry("result", key, *names, status, str(value), str(value), at, detail=detail)


def in_browser(browser: Browser, file: Path, count: int) -> tuple[float, float]:
    """Seconds to open in a fresh profile, and to answer a search."""
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(_PAINTED)
        opened = time.perf_counter() - start
        if f"{count:,} assertions" not in page.inner_text("#subline") or not page.locator(".calendar .good").count():
            raise SystemExit("The page does not show the assertions and their history")
        start = time.perf_counter()
        page.fill("#search", "table_4")
        page.evaluate(_PAINTED)
        return opened, time.perf_counter() - start


def main() -> int:
    print("assertions  results  made in     size   opens in  search")
    with chromium() as browser:
        for size in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                project = project_of(folder, size)
                history = History(in_sqlite(str(folder / "history.db")), project.settings.owner)
                history.append(results(project))
                start = time.perf_counter()
                file = folder / "page.html"
                file.write_text(
                    render(page_content(project, history, utc_now(), DAYS) | {"publications": []}), encoding="utf-8"
                )
                made = time.perf_counter() - start
                history.close()
                rounds = [in_browser(browser, file, size) for _ in range(ROUNDS)]
                opened, searched = map(statistics.median, zip(*rounds, strict=True))
                megabytes = file.stat().st_size / 1e6
            print(f"{size:>10,} {size * DAYS:>8,} {made:6.2f} s {megabytes:5.1f} MB {opened:8.2f} s {searched:5.2f} s")
    print(f"Target ({SIZES[-1]:,} assertions open in under 2 seconds): {'met' if opened < 2 else 'MISSED'}")
    return 0 if opened < 2 else 1


if __name__ == "__main__":
    sys.exit(main())
