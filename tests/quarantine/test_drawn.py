"""On drawn tables and row conditions, each row goes where plain Python says. Set DQ_TEST_SEEDS for a longer run."""

import os
from collections import Counter
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.conformance import reference
from tests.quarantine.conftest import on
from tests.support.drawn import SCHEMA, WideDraw

SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "1")))
NOW = ("--now", reference.NOW.isoformat())


def draw_conditions(draw, source, table, count):
    """Yield entries, each with the rows that break it. Most rows would be bad if any condition could be drawn."""
    while count:
        (sql, keep), entry = draw.filter(), draw.assertion(source.entity)
        if entry["type"] not in ("row", "field") or "metric" in entry:
            continue
        zone = ZoneInfo(entry["timezone"])
        checked = [row for row in table if keep(row) and reference.is_in_time(entry, row, zone)]
        broken = {row["id"] for row in checked if any(reference._failing_rows(entry, [row], table))}
        if len(broken) <= len(table) // 5 and (broken or draw.random() < 0.2):
            count -= 1
            name = f"{count} {draw.value('t')}."
            yield {**entry, "name": name, "filters": sql and source.engine.sql(sql)}, broken


def check_a_draw(source_of, seed, count):
    draw = WideDraw(seed)
    table = [{"id": at, **row} for at, row in enumerate(row for _ in range(5) for row in draw.table())]
    table += draw.sample(table, len(table) // 4)
    source = source_of(pa.Table.from_pylist(table, SCHEMA.insert(0, pa.field("id", pa.int64()))))
    drawn = list(draw_conditions(draw, source, table, count))
    source.checked_by(*(entry for entry, _ in drawn))
    before = source.source_rows()

    ran = source.split(*NOW)

    names = {row[0]: tuple(entry["name"] for entry, broken in drawn if row[0] in broken) for row in before}
    good, bad = source.rows(source.good), source.failures()
    assert Counter(good) == Counter(row for row in before if not names[row[0]])
    assert bad == Counter((row, names[row[0]]) for row in before if names[row[0]])
    assert Counter(source.source_rows()) == Counter(before)
    assert (ran.json["good"], ran.json["bad"]) == (len(good), bad.total())
    return source, [entry for entry, _ in drawn]


@on("duckdb", "parquet", "postgres", "redshift", "snowflake")
@pytest.mark.parametrize("seed", SEEDS)
def test_good_and_bad_are_the_source_and_good_passes(source_of, engine, seed):
    source, entries = check_a_draw(source_of, f"{engine.name} {seed}", 8)
    entity, files = ("good", {"good": source.good}) if source.has_files else (source.sql_name("good"), {})
    strict = [{**entry, "entity": entity, "failure_threshold": {"type": "count", "value": 0}} for entry in entries]
    ran = source.project.check(*strict, flags=NOW, files=source.project.settings.get("files", {}) | files)
    assert set(ran.verdicts.values()) == {("pass", 0)}


@on("spark")
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_good_and_bad_are_the_source_on_spark(source_of, seed):
    check_a_draw(source_of, seed, 4)
