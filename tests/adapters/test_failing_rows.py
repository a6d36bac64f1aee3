"""A failing-rows query shows the rows to look at, and no row that has no part in the failure."""

import pyarrow as pa
import pytest

from tests.support.files import metric

NOT_ON = ("connect",)
"""It would get the same SQL as the local Spark, which is slow to plan it."""
VALUES = pa.table({"id": [1, 2, 3, 4, 5], "x": [1, 20, 50, 90, None]})


@pytest.fixture(scope="module")
def ids_shown(project_of, engine):
    project = project_of({("shop", "core", "readings"): VALUES})
    entity = engine.entity("shop", "core", "readings")

    def run(*entries, **settings):
        ran = project.check(*({**one, "entity": entity} for one in entries), flags=("--show-rows", "9"), **settings)
        return {
            name: sorted(next(iter(row.values())) for row in one.get("rows", ())) for name, one in ran.results.items()
        }

    return run


def test_an_extreme_shows_the_rows_past_its_bound_or_else_those_that_hold_it(ids_shown):
    cases = [
        (metric("max", "x", "less_than", 50), [3, 4]),
        (metric("max", "x", "greater_than", 100), [4]),
        (metric("max", "x", "between", (10, 40)), [3, 4]),
        (metric("max", "x", "between", (95, 99)), [4]),
        (metric("max", "x", "equal_to", 20), [3, 4]),
        (metric("max", "x", "in", [1, 2]), [4]),
        (metric("max", "x", "greater_than", 100, filters="x < 60"), [3]),
        (metric("min", "x", "greater_than", 20), [1, 2]),
        (metric("min", "x", "less_than", 0), [1]),
        (metric("min", "x", "between", (30, 60)), [1, 2]),
        (metric("max_length", "x", "greater_than", 2), [2, 3, 4]),
        (metric("min_length", "x", "between", (2, 2)), [1]),
    ]
    shown = ids_shown(*({**entry, "name": str(number)} for number, (entry, _) in enumerate(cases)))
    assert list(shown.values()) == [ids for _, ids in cases]


@pytest.mark.parametrize("change", ["percentage", "absolute"])
def test_the_limit_of_a_change_is_not_compared_with_the_rows(ids_shown, tmp_path, change):
    entries = [metric(name, "x", "greater_than", 10, change_type=change) for name in ("max", "min")]
    ids_shown(*entries, history=str(tmp_path / "history.db"), status=0)
    assert ids_shown(*entries, history=str(tmp_path / "history.db"), status=1) == {"max": [4], "min": [1]}
