"""Faults that are planted in the flights. ``benchmarks/explain_accuracy.py`` draws many more."""

import json

import pyarrow.parquet
import pytest

from tests.support import planted

SHAPES = [("carrier",), ("origin", "dest"), ("tailnum",), ("time_hour",), ("carrier", "hour"), (), ()]


@pytest.mark.slow
def test_a_planted_fault_is_named_alone_and_noise_is_not(files, dq):
    draws = [planted.draw(seed, columns) for seed, columns in enumerate(SHAPES)]
    table, entries = planted.with_faults(draws)
    pyarrow.parquet.write_table(table, files.folder / "flights.parquet")
    files.text(json.dumps({"files": {"flights": "flights.parquet"}}), "dq.yml")
    files.text(json.dumps({"version": 1, "defaults": {"entity": "flights"}, "assertions": entries}))
    for draw, explanation in zip(draws, dq("explain", status=0).json["explanations"], strict=True):
        named = [(one["where"], one["failing"], one["rows"]) for one in explanation["segments"]]
        if draw.where:
            rows = planted.rows_of(draw.where)
            assert named == [(draw.where, (rows & draw.failing).sum(), rows.sum())]
        else:
            assert named == []
            assert "nowhere in particular" in explanation["note"]
