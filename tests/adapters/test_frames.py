"""pandas, Polars and Arrow frames, checked through DuckDB."""

import math
from decimal import Decimal

import pandas
import polars
import pyarrow
import pytest

import airflow_dq_provider as dq
from tests.support.measures import failing, metric, named, rows, values

KINDS = {"pandas": pandas.DataFrame, "polars": polars.DataFrame, "lazy": polars.LazyFrame, "arrow": pyarrow.table}


def check(frame, *entries):
    return values(dq.check(named(entries), frames={"t": frame}))


def counted(condition):
    return {"type": "sql", "statement": f"SELECT COUNT(*) FROM t WHERE {condition}", "condition": rows()["condition"]}


@pytest.mark.parametrize("kind", KINDS)
def test_none_is_null(kind):
    frame = KINDS[kind]({"n": [1, None, 3], "s": ["a", None, "A"], "nothing": [None] * 3})
    entries = rows(), metric("null_count", "n"), metric("sum", "n"), metric("unique_count", "s")
    untyped = failing("nothing", "greater_than", 0), failing("nothing", "matches_regex", "a")
    assert check(frame, *entries, *untyped) == [3, 1, 4, 2, 0, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_nan_is_null_in_pandas_and_above_every_number_elsewhere(kind):
    frame = KINDS[kind]({"a": [1.0, math.nan]})
    entries = metric("null_count", "a"), failing("a", "less_than", 5), rows(filters="a > 5"), counted("a > 5")
    assert check(frame, *entries) == ([1, 0, 0, 0] if kind == "pandas" else [0, 1, 1, 1])


@pytest.mark.parametrize(
    "frame",
    [
        pandas.DataFrame({"a": pandas.Categorical(["b", "a", None], ["b", "a", "unused"], ordered=True)}),
        polars.DataFrame({"a": ["b", "a", None]}, {"a": polars.Categorical}),
        polars.DataFrame({"a": ["b", "a", None]}, {"a": polars.Enum(["b", "a"])}),
        pyarrow.table({"a": pyarrow.array(["b", "a", None]).dictionary_encode()}),
    ],
)
def test_categories_are_text(frame):
    entries = failing("a", "in", ["a", "other"]), metric("unique_count", "a"), metric("max_length", "a")
    assert check(frame, *entries, metric("null_count", "a")) == [1, 2, 1, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_without_rows(kind):
    assert check(KINDS[kind]({"a": []}), rows(), failing("a", "greater_than", 0)) == [0, 0]


@pytest.mark.parametrize(("usual", "odd"), [(1, 1.25), (Decimal("1.0"), Decimal("1.25"))])
def test_one_odd_value_among_python_objects_is_not_rounded(usual, odd):
    column = [usual] * 30_000
    column[12_347] = odd
    frame = pandas.DataFrame({"a": pandas.Series(column, dtype=object)})
    assert check(frame, metric("max", "a")) == [1.25]


def test_a_frame_that_cannot_be_read_hides_no_other():
    entries = [*named([rows()], "bad"), *named([rows()], "good")]
    bad, good = values(dq.check(entries, frames={"bad": pandas.DataFrame(), "good": pandas.DataFrame({"a": [1]})}))
    assert ("bad cannot be read" in bad, good) == (True, 1)


@pytest.mark.parametrize("other", [pyarrow.table({"a": [1]}).to_reader(), pandas.Series([1]), [{"a": 1}]])
def test_what_is_no_frame_is_refused(other):
    with pytest.raises(dq.InvalidInputError, match="Give a pandas"):
        check(other, rows())


@pytest.mark.parametrize(
    "frame",
    [
        *(kind({"A": [1], "a": [-1]}) for kind in KINDS.values()),
        pandas.DataFrame([[1, -1]], columns=["a", "a"]),
        pyarrow.table([[1], [-1]], names=["a", "a"]),
    ],
)
def test_a_column_is_never_checked_in_place_of_its_namesake(frame):
    assert "and 'a', which DuckDB cannot tell apart" in check(frame, failing("a", "greater_than", 0))[0]
