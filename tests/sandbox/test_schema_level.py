"""DMFs that are added to a whole schema."""

import pytest

from airflow_dq_provider.sandbox import SandboxError
from tests.support.account import Account

ROW_COUNT = "DATA METRIC FUNCTION snowflake.core.row_count ON ()"


def levels(sandbox, table):
    return Account(sandbox).state("references", "metric_name, level, exclude_table_types", f"shop.core.{table}")


def test_present_and_later_tables_get_it_until_it_is_dropped(shop):
    shop.execute(f"ALTER TABLE shop.core.customers ADD {ROW_COUNT}")
    shop.execute(f"ALTER SCHEMA shop.core ADD {ROW_COUNT} ANOMALY_DETECTION = TRUE EXCLUDE_TABLE_TYPES = ('VIEW')")
    shop.execute("CREATE TABLE shop.core.later CLONE shop.core.orders; CREATE VIEW shop.core.shown AS SELECT 1 AS n")
    shop.execute("CREATE OR REPLACE TABLE shop.core.orders AS SELECT 1 AS n")
    shop.execute("CREATE TABLE shop.public.elsewhere CLONE shop.core.orders")
    assert levels(shop, "orders") == levels(shop, "later") == [("ROW_COUNT", "Schema", "VIEW")]
    assert (levels(shop, "shown"), Account(shop).associations("shop.public.elsewhere")) == ([], {})
    shop.execute(f"ALTER SCHEMA shop.core DROP {ROW_COUNT}")
    assert (levels(shop, "orders"), levels(shop, "customers")) == ([], [("ROW_COUNT", "Table", "")])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("ADD DATA METRIC FUNCTION snowflake.core.null_count ON (id)", "Only SNOWFLAKE.CORE.ROW_COUNT"),
        (f"ADD {ROW_COUNT} EXCLUDE_TABLE_TYPES = ('VEIW')", "invalid value"),
        (f"DROP {ROW_COUNT}", "is not attached"),
    ],
)
def test_refusals(shop, change, said):
    with pytest.raises(SandboxError, match=said):
        shop.execute(f"ALTER SCHEMA shop.core {change}")
