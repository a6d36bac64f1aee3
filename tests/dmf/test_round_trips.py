"""Each statement costs a tenth of a second or more, so a sync with nothing to change sends few."""

import pytest

from tests.support.files import metric, rows, volume

MOST_STATEMENTS = 5


def on_tables(account, tables, *assertions):
    columns = "1 AS id, 9 AS amount"
    account.execute(";".join(f"CREATE TABLE {table} AS SELECT {columns}" for table in tables))
    return [{**assertion, "entity": table} for table in tables for assertion in assertions]


def sent_by_a_second_apply(account, dq, *flags):
    assert dq("apply", *flags, status=0).actions
    with account.watching() as sent:
        assert dq("apply", *flags, status=0).actions == []
    return sent


@pytest.mark.parametrize("flags", [(), ("--datahub",)])
def test_more_databases_and_datahub_add_no_statement(shop, files, dq, flags):
    shop.execute("CREATE DATABASE east; CREATE SCHEMA east.core; CREATE DATABASE west; CREATE SCHEMA west.core")
    files.write(*on_tables(shop, ["shop.core.t", "east.core.t", "west.core.t"], volume(), rows()))
    assert len(sent_by_a_second_apply(shop, dq, *flags)) <= MOST_STATEMENTS


def test_a_missing_database_hides_no_table_of_another(shop, files, dq):
    files.write(volume(), volume(entity="gone.core.orders"))
    dq("apply", "--allow-missing", status=0)
    assert set(shop.associations()) == {("ROW_COUNT",)}


@pytest.mark.slow
def test_a_thousand_assertions_on_a_hundred_tables(shop, files, dq):
    tables = [f"shop.core.t{number}" for number in range(100)]
    limits = [metric("null_count", "id", "less_than", limit, name=f"under {limit}") for limit in range(1, 9)]
    files.write(*on_tables(shop, tables, volume(), rows(), *limits))
    assert len(sent_by_a_second_apply(shop, dq)) <= MOST_STATEMENTS
    shop.execute("ALTER TABLE shop.core.t99 DROP DATA METRIC FUNCTION SNOWFLAKE.CORE.ROW_COUNT ON ()")
    assert [change["table"] for change in dq("plan").json["changes"]] == ["SHOP.CORE.T99"]
