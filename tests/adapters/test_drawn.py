"""Drawn tables and assertions give what plain Python does, on each real engine.

Each seed is 250 assertions, or 40 on Spark, which compiles each to Java. Set DQ_TEST_SEEDS for a longer run.
"""

import json
import os

import pyarrow as pa
import pytest

from tests.conformance import reference
from tests.support.drawn import SCHEMA, WideDraw

pytestmark = pytest.mark.slow
REAL_ENGINES_ONLY = True
NOT_ON = ("connect",)
"""It would get the same SQL as the local Spark, which is slow to plan it."""
SEEDS = range(int(os.environ.get("DQ_TEST_SEEDS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_engine_equals_plain_python(project_of, engine, seed):
    draw, tables, entries, expected = WideDraw(seed), {}, [], {}
    for name in (("drawn", "s", f"t{at}") for at in range(5)):
        table = draw.table()
        tables[name] = pa.Table.from_pylist(table, SCHEMA)
        for _ in range(8 if engine.platform == "spark" else 50):
            (sql, keep), entry = draw.filter(), draw.assertion(engine.entity(*name))
            label = f"{len(entries)} {json.dumps([entry, sql])}"
            entries.append({**entry, "entity": engine.entity(*name), "name": label, "filters": sql and engine.sql(sql)})
            status, value = reference.evaluate(entry, table, keep)
            expected[label] = status, value if value is None else pytest.approx(float(value), abs=1.1e-9)
    ran = project_of(tables).check(*entries, flags=("--now", reference.NOW.isoformat()))
    assert {name: ran.results[name]["message"] for name in expected if ran.verdicts[name] != expected[name]} == {}
