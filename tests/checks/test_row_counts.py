"""Every row check says how many rows it considered, and one that looked at none gets a warning."""

import pytest

from tests.support.files import metric, rows, volume

ORDERS = "id,amount,status,note\n1,10.5,open,\n2,,open,\n3,-4,void,\n4,25,sent,\n"


@pytest.fixture
def check(files, dq):
    def run(*assertions, flags=(), data=ORDERS, status=None):
        files.text(data, "orders.csv")
        files.text("platform: duckdb\nfiles: {shop.core.orders: orders.csv}", "dq.yml")
        files.write(*assertions)
        return dq("check", *flags, status=status)

    return run


def warned(ran, files):
    """Each warning, with the start of the text at its position."""
    lines = (files.folder / "checks.yml").read_text().splitlines()
    return [(lines[p["line"] - 1][p["column"] - 1 :][:9], p["message"]) for p in ran.json["problems"]]


def percent(value):
    return {"failure_threshold": {"type": "percentage", "value": value}}


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        (rows(), "1 of 3 rows where amount should be > 0 and is not"),
        (rows(exclude_nulls=False), "2 of 4 rows where amount should be > 0 and is not, or is null"),
        (rows(filters="status = 'open'"), "0 of 1 row where amount should be > 0 and is not"),
        (
            rows(filters="id IN (SELECT id FROM orders WHERE id > 2)"),
            "1 of 2 rows where amount should be > 0 and is not",
        ),
        (rows("amount", "is_null", None), "3 of 4 rows where amount should be null and is not"),
        (rows("amount", "is_not_null", None), "1 of 4 rows where amount should not be null and is"),
        (rows("status", "not_in", ["void"]), "1 of 4 rows where status should not be in ('void') and is"),
        (rows("status", "starts_with", "o"), "2 of 4 rows where status should start with 'o' and does not"),
        (rows("status", "length_less_than", 4), "4 of 4 rows where status should have a length < 4 and does not"),
        (
            rows("id", "equal_to", 1, **percent(80)),
            "75% of 4 rows where id should be 1 and is not (expected at most 80%)",
        ),
        (
            rows(failure_threshold={"type": "count", "value": 2000}),
            "1 of 3 rows where amount should be > 0 and is not (expected at most 2,000)",
        ),
    ],
)
def test_a_row_check_says_how_many_rows_it_considered(check, assertion, message):
    ran = check(assertion)
    assert (ran.results["rows"]["message"], ran.json["problems"]) == (message, [])


@pytest.mark.parametrize(
    "assertion",
    [
        rows(),
        rows(**percent(1)),
        rows("id", "is_not_null", None),
        metric(),
        metric("duplicate_count", "id"),
    ],
)
def test_a_filter_that_keeps_no_rows_is_pointed_at(check, files, assertion):
    ran = check({**assertion, "filters": "status = 'OPEN'"}, volume())
    assert "of 0 rows" in ran.results[assertion["name"]]["message"]
    ((text, message),) = warned(ran, files)
    assert (text, message.partition(",")[0]) == ('"status =', "filters keeps no rows of shop.core.orders")


def test_a_partition_that_keeps_no_rows_is_blamed_once_and_not_the_filters(check, files):
    ran = check(rows(filters="id > 0"), metric(), metric("duplicate_count", "id"), flags=["--partition", "id > 9"])
    assert all("of 0 rows" in result["message"] for result in ran.results.values())
    ((text, message),) = warned(ran, files)
    assert text == '"shop.cor'
    assert message.startswith("the partition (id > 9) keeps no rows of shop.core.orders, so no row was checked.")


def test_a_filter_may_be_empty_only_within_the_partition(check):
    ran = check(rows(filters="id > 2"), flags=["--partition", "id < 2"], status=0)
    assert "filters keeps no rows of shop.core.orders in the partition (id < 2)" in ran.said("warning")


def test_an_empty_table_is_named(check):
    assert "shop.core.orders has no rows" in check(rows(), data="id,amount\n", status=0).said("warning")


@pytest.mark.parametrize(
    "assertion", [rows("note", "in", ["a"]), metric("duplicate_count", "note", exclude_nulls=True)]
)
def test_a_column_of_nulls_is_named(check, files, assertion):
    ran = check(assertion, status=0)
    assert "of 0 rows" in ran.results[assertion["name"]]["message"]
    ((text, message),) = warned(ran, files)
    assert (text[:6], message.partition(",")[0]) == ('"note"', "no row of shop.core.orders has a value in note")


@pytest.mark.parametrize(
    ("assertion", "warns"),
    [
        (volume("equal_to", 0), False),
        (volume("less_than", 10), False),
        (volume("between", (0, 10)), False),
        (volume("less_than", 10, change_type="percentage"), False),
        (volume("less_than", 10, change_type="absolute"), False),
        (rows(on_no_data="pass"), False),
        (volume("greater_than_or_equal_to", 0), True),
        (volume("greater_than", -20, change_type="percentage"), True),
        (volume("between", (-20, 20), change_type="absolute"), True),
    ],
)
def test_no_rows_are_no_slip_where_the_assertion_expects_that(check, tmp_path, assertion, warns):
    flags = ["--strict", "--history-conn", f"sqlite:///{tmp_path}/history.db"]
    ran = check({**assertion, "filters": "id < 0"}, flags=flags, status=2 if warns else 0)
    assert ("keeps no rows" in ran.said("warning")) is warns


def test_a_ceiling_on_the_volume_does_not_excuse_an_empty_partition(check):
    assert "keeps no rows" in check(volume("less_than", 10), flags=["--partition", "id < 0"]).said("warning")


@pytest.mark.parametrize("name", ["mean", "min", "max", "sum", "unique_percentage"])
def test_no_data_speaks_for_itself(check, name):
    ran = check(metric(name, "amount", "greater_than", 0, filters="id < 0"), flags=["--strict"], status=1)
    assert (ran.results[name]["status"], ran.json["problems"]) == ("no_data", [])
    assert "of 0 rows" in ran.results[name]["message"]


@pytest.mark.parametrize("partition", [[], ["--partition", "id < 0"]])
@pytest.mark.parametrize(("change", "advised"), [("absolute", True), ("percentage", False)])
def test_on_no_data_is_advised_only_where_it_can_change_no_verdict(check, tmp_path, partition, change, advised):
    assertion = metric(change_type=change, **({} if partition else {"filters": "id < 0"}))
    said = check(assertion, flags=[*partition, "--history-conn", f"sqlite:///{tmp_path}/history.db"]).said("warning")
    assert ("keeps no rows" in said, "on_no_data" in said) == (True, advised)


def test_counting_rows_takes_no_further_statement_or_scan(shop, files, dq):
    files.write(
        *(rows(value=-n, name=f"rows {n}", filters=f"id > {-n % 300}") for n in range(600)),
        metric("duplicate_count", "id", entity="shop.core.customers", filters="id > 9"),
    )
    with shop.watching() as sent:
        ran = dq("check", "--no-record")
    scans = [str(statement) for statement in sent if "DQ_PART0" in str(statement)]
    assert sorted((sql.count("CORE.ORDERS"), sql.count("CORE.CUSTOMERS")) for sql in scans) == [(0, 1), (1, 0)]
    assert "filters keeps no rows of shop.core.customers" in ran.said("warning")
