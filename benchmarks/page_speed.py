"""What it costs to make the page of 5,000 assertions with 90 days of history, and how soon a browser draws it.

The page is made by release 0.1.0, from the project's git history, and by this code, from the same results. This code
also makes a page of the last few days from a history of just those days, and from the whole one. Each page is made in
a process of its own, and its cost is that process's CPU time.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser

from airflow_dq_provider.history.databases import in_sqlite, marks
from airflow_dq_provider.history.entries import Entry
from airflow_dq_provider.history.store import History
from airflow_dq_provider.history.tables import FORMAT_1_COLUMNS, RESULTS
from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import digest, to_micros, utc_now
from airflow_dq_provider.spec.loader import load_project
from benchmarks.browser import chromium

ROOT, FIRST_RELEASE = Path(__file__).parents[1], "648bdcd"
DAYS, FEW_DAYS = 90, 9
TIMES_FASTER, GROWTH, SECONDS_TO_OPEN = 5, 1.25, 2
_MAKE = """
import sys, time
from pathlib import Path
from airflow_dq_provider.history.databases import in_sqlite
from airflow_dq_provider.history.store import History
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.report.content import {content} as page_content
from airflow_dq_provider.report.page import render
from airflow_dq_provider.spec.{loader} import load_project

checks, database, days, page = sys.argv[1:]
project = load_project(Path(checks))
start = time.process_time()
content = page_content(project, History(in_sqlite(database), project.settings.owner), utc_now(), int(days))
Path(page).write_text(render(content | dict(publications=[])), encoding="utf-8")
print(time.process_time() - start, time.process_time())
"""
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class Cost(NamedTuple):
    page: float
    process: float
    """With Python's start and the loading of the project's files."""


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


def results(project: Project, days: int) -> Iterator[Entry]:
    """One a day. 2% fail, and a fifth of the assertions carry bounds of their own."""
    chance, now = random.Random(0), utc_now()
    for day in reversed(range(days)):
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


def write_format_1(file: Path, project: Project, days: int) -> Path:
    """Write the table and the indexes that release 0.1.0 would have."""
    columns = ", ".join(f"{name} {type_}" for name, type_ in FORMAT_1_COLUMNS.items())
    rows = ((1, project.settings.owner, *entry.to_row()) for entry in results(project, days))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"CREATE TABLE {RESULTS.name} ({columns})")
        database.executemany(f"INSERT INTO {RESULTS.name} VALUES ({marks(FORMAT_1_COLUMNS)})".replace("%s", "?"), rows)
        for name in ("KEY", "SERIES", "SOURCE"):
            database.execute(f"CREATE INDEX {RESULTS.name}_{name} ON {RESULTS.name} ({RESULTS.indexes[name]})")
    return file


def upgraded(file: Path, project: Project) -> Path:
    with closing(History(in_sqlite(str(file)), project.settings.owner)) as history:
        history.access.require_format_2()
    return file


def first_release(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "airflow_dq_provider"], cwd=ROOT)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def make(code: Path, history: Path, days: int, page: Path) -> Cost:
    names = ("page_content", "loader") if code == ROOT else ("gather", "loading")
    program = _MAKE.format(content=names[0], loader=names[1])
    line = [sys.executable, "-c", program, *map(str, (history.with_name("checks.yml"), history, days, page))]
    output = subprocess.check_output(line, cwd=code, env={**os.environ, "PYTHONPATH": str(code)})
    return Cost(*map(float, output.split()))


def in_browser(browser: Browser, file: Path, count: int) -> tuple[float, float]:
    """Seconds to open in a fresh profile, and to answer a search."""
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(_PAINTED)
        opened = time.perf_counter() - start
        if f"{count:,} assertions" not in page.inner_text("#subline") or not page.locator(".strip .good").count():
            raise SystemExit("The page does not show the assertions and their history")
        start = time.perf_counter()
        page.fill("#search", "table_4")
        page.evaluate(_PAINTED)
        return opened, time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assertions", type=int, default=5_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project, page = project_of(folder, options.assertions), folder / "page.html"
        in_format_1 = write_format_1(folder / "first.db", project, DAYS)
        old = upgraded(Path(shutil.copy(in_format_1, folder / "old.db")), project)
        young = upgraded(write_format_1(folder / "young.db", project, FEW_DAYS), project)
        ways = {
            f"{FEW_DAYS} days of {FEW_DAYS}": (ROOT, young, FEW_DAYS),
            f"{FEW_DAYS} days of {DAYS}": (ROOT, old, FEW_DAYS),
            f"{DAYS} days, release 0.1.0": (first_release(folder / "release"), in_format_1, DAYS),
            f"{DAYS} days": (ROOT, old, DAYS),
        }
        rounds = [[make(*way, page) for way in ways.values()] for _ in range(options.rounds)]
        costs = [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
        print(f"{options.assertions:,} assertions".ljust(24), "the page  the process")
        for label, cost in zip(ways, costs, strict=True):
            print(f"{label:<24} {cost.page:6.2f} s {cost.process:10.2f} s")
        with chromium() as browser:
            visits = [in_browser(browser, page, options.assertions) for _ in range(options.rounds)]
        opened, searched = map(statistics.median, zip(*visits, strict=True))
        print(f"The page has {page.stat().st_size / 1e6:.1f} MB, and a search takes {searched:.2f} s")
    growth, faster = costs[1].page / costs[0].page, costs[2].page / costs[3].page
    targets = {
        f"{faster:.1f} times as fast as release 0.1.0 (at least {TIMES_FASTER})": faster >= TIMES_FASTER,
        f"{growth:.2f} times the cost on a history ten times as old (at most {GROWTH})": growth <= GROWTH,
        f"Opens in {opened:.2f} s (under {SECONDS_TO_OPEN})": opened < SECONDS_TO_OPEN,
    }
    for words, met in targets.items():
        print(f"{words}: {'met' if met else 'MISSED'}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
