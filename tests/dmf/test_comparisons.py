"""A comparison's DMF gives what its query gives."""

import pyarrow.parquet
import pytest

from tests.support.comparisons import Comparisons

OURS, THEIRS = "shop.core.ours", "shop.core.theirs"
EXTREMES = """CREATE DATABASE shop; CREATE SCHEMA shop.core;
CREATE TABLE shop.core.ours (side NUMBER, whole NUMBER(38,0), fine NUMBER(38,9), x FLOAT, name VARCHAR COLLATE 'en-ci');
INSERT INTO shop.core.ours VALUES
  (1, 12345678901234567890123456789012345678, 123456789012345678.000000001, '1e-12'::FLOAT, 'a'),
  (2, 12345678901234567890123456789012345677, 123456789012345678.000000003, '4e-12'::FLOAT, 'A'),
  (3, 20481, -0.000000001, '1e30'::FLOAT, 'a'),
  (4, 20480, 0, 0, NULL);
INSERT INTO shop.core.ours (side, x) SELECT 5, 'NaN'::FLOAT"""


def measured(account, files, dq, entries):
    files.write(*entries)
    dq.apply()
    account.measure()
    account.snowflake.statements.clear()  # sqlfluff is slow, so only one test gives it each kind of body.
    return dq("results").verdicts


@pytest.mark.slow
def test_drawn_comparisons_equal_plain_python(account, files, dq, tmp_path):
    drawn = Comparisons(seed=1, draws=12)
    for name, table in drawn.tables("shop", "core").items():
        pyarrow.parquet.write_table(table, path := tmp_path / f"{name[-1]}.parquet")
        account.load(f"{'.'.join(name)}={path}")
    assert measured(account, files, dq, drawn.on(OURS, THEIRS)) == drawn.expected


@pytest.mark.slow
def test_huge_tiny_and_collated_values_equal_those_of_a_query(account, files, dq):
    cases = [
        ({"metric": "max", "field": "whole"}, 1, 2, ("fail", 1)),
        ({"metric": "max", "field": "whole"}, 4, 1, ("fail", -12345678901234567890123456789012325198)),
        ({"metric": "max", "field": "whole", "difference": "percentage"}, 3, 4, ("fail", 0.004882813)),
        ({"metric": "max", "field": "whole", "difference": "percentage"}, 4, 1, ("fail", -100)),
        ({"metric": "sum", "field": "fine"}, 1, 2, ("fail", -0.000000002)),
        ({"metric": "sum", "field": "fine", "difference": "percentage"}, 4, 3, ("fail", 100)),
        ({"metric": "sum", "field": "fine", "difference": "percentage"}, 3, 4, ("no_data", None)),
        ({"metric": "sum", "field": "fine", "difference": "percentage"}, 4, 4, ("pass", 0)),
        ({"metric": "min", "field": "x", "difference": "percentage"}, 1, 2, ("fail", -75)),
        ({"metric": "min", "field": "x"}, 3, 3, ("pass", 0)),
        ({"metric": "min", "field": "x"}, 1, 9, ("no_data", None)),
        ({"metric": "min", "field": "x"}, 9, 5, ("error", None)),
        ({"metric": "distribution", "field": "x"}, 1, 5, ("error", None)),
        ({"metric": "distribution", "field": "name"}, 1, 2, ("fail", 1)),
        ({"metric": "row_count"}, 9, 1, ("fail", -1)),
        ({"key": ["name"]}, 1, 2, ("fail", 2)),
        ({"key": ["name"]}, 1, 3, ("pass", 0)),
    ]
    account.execute(EXTREMES)
    entries = [
        {"name": str(at), "entity": OURS, "type": "comparison", **entry}
        | {"filters": f"side = {ours}", "against": {"filters": f"side = {theirs}"}}
        for at, (entry, ours, theirs, _) in enumerate(cases)
    ]
    expected = {str(at): case[-1] for at, case in enumerate(cases)}
    assert measured(account, files, dq, entries) == expected
    assert dq("check", "--no-record").verdicts == expected


@pytest.mark.slow
@pytest.mark.parametrize("style", ["native", "datahub"])
def test_a_change_to_the_other_table_is_found_by_the_next_run(account, files, dq, style):
    account.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core")
    for table in (OURS, THEIRS):
        account.execute(f"CREATE TABLE {table} (id NUMBER, amount NUMBER(9,2)); INSERT INTO {table} VALUES (1, 2.5)")
    kinds = [{"key": ["id"], "fields": ["amount"]}]
    kinds += [{"metric": metric, "field": "amount"} for metric in ("distribution", "sum")]
    files.write(*({"entity": OURS, "type": "comparison", "against": {"entity": THEIRS}, **kind} for kind in kinds))
    dq.apply("--style", style)
    for expected in ("pass", "fail"):
        account.measure()
        assert [one["status"] for one in dq("results", "--style", style).json["results"]] == [expected] * 3
        account.execute(f"UPDATE {THEIRS} SET amount = 3")


def test_a_value_that_cannot_be_read_on_either_side_is_an_error(account, files, dq):
    account.execute(f"CREATE DATABASE shop; CREATE SCHEMA shop.core; CREATE TABLE {OURS} (x VARCHAR)")
    account.execute(f"INSERT INTO {OURS} VALUES ('1'), ('1.0'), ('one')")
    readable = {"filters": "x <> (SELECT 'one')"}
    entries = [
        {"name": f"{metric} {at}", "entity": OURS, "type": "comparison", "field": "x", "read_as": "number"}
        | {"metric": metric, **readable, "against": theirs}
        for metric in ("null_count", "distribution")
        for at, theirs in enumerate((readable, {}))
    ]
    assert list(measured(account, files, dq, entries).values()) == [("pass", 0), ("error", None)] * 2
