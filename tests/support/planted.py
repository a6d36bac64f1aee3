"""Plants a fault in a drawn segment of the flights, for the tests and the benchmark of ``explain``."""

import random
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.support.flights import tables

FAULT_RATE, NOISE_RATE = 0.6, 0.0005
SHAPES = [
    *(("carrier",), ("origin", "month"), ("tailnum",), ("origin", "dest"), ("time_hour",), ("carrier", "hour")),
    *(("dest",), ("month",), ("carrier", "dest"), ("hour",), ("month", "day"), ("origin",), ("carrier", "origin")),
    *(("dest", "month"), ("flight",), ("carrier", "month"), ("tailnum", "origin"), ("origin", "hour"), ("day",)),
    ("dest", "hour"),
]
_FEWEST_ROWS = 20


class Draw(NamedTuple):
    where: dict
    """Empty if there is only noise."""
    failing: np.ndarray


@cache
def flights():
    return tables()["air", "nyc", "flights"]


@cache
def _values(column):
    """Return each row's value as a number, and the values as ``explain`` writes them."""
    values = flights()[column].combine_chunks()
    if pa.types.is_timestamp(values.type):
        values = pc.strftime(values, "%Y-%m-%d")
    coded = pc.dictionary_encode(values, null_encoding="encode")
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def rows_of(where):
    return np.logical_and.reduce([_values(name)[0] == _values(name)[1].index(value) for name, value in where.items()])


def draw(seed, columns):
    """Choose evenly among the segments of these columns, unless small, or nearly all the rows of one of two values."""
    failing = np.random.default_rng(seed).random(flights().num_rows)
    if not columns:
        return Draw({}, failing < NOISE_RATE)
    codes = np.ravel_multi_index([_values(name)[0] for name in columns], [len(_values(name)[1]) for name in columns])
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    is_fit = sizes >= _FEWEST_ROWS
    for name in columns if len(columns) > 1 else ():
        is_fit &= np.bincount(_values(name)[0])[_values(name)[0][first_rows]] >= sizes + _FEWEST_ROWS
    row = random.Random(seed).choice(first_rows[is_fit])
    where = {name: _values(name)[1][_values(name)[0][row]] for name in columns}
    return Draw(where, failing < np.where(rows_of(where), FAULT_RATE, NOISE_RATE))


def with_faults(draws):
    """Return the flights with the draws in one struct, which makes no segments, and an assertion for each draw."""
    faults = pa.StructArray.from_arrays(
        [pa.array(one.failing) for one in draws], [f"f{at}" for at in range(len(draws))]
    )
    entries = [{"name": str(at), "type": "row", "expression": f"NOT faults.f{at}"} for at in range(len(draws))]
    return flights().append_column("faults", faults), entries
