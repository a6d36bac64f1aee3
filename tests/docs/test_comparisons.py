"""The examples in the manual's page on comparisons give the output that it shows."""

import re

import psycopg
import pytest

from tests.support.files import ROOT

PAGE = (ROOT / "docs" / "comparisons.md").read_text(encoding="utf-8")
ARRIVED, AGREES, DRIFTED = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
OUTPUTS = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
NOW = ("--now", "2024-03-10T06:00:00Z")
ORDERS = """(order_id INT, ordered_on DATE, amount DECIMAL(9,2), status VARCHAR);
INSERT INTO {0} VALUES (1, '2024-03-07', 10, 'paid'), (2, '2024-03-08', 20, 'paid'), (3, '2024-03-09', 30, 'sent')"""


@pytest.fixture
def orders(account):
    account.execute("CREATE DATABASE shop; CREATE SCHEMA shop.core; CREATE SCHEMA shop.mart")
    account.execute("CREATE TABLE shop.core.orders " + ORDERS.format("shop.core.orders"))
    return account


@pytest.mark.slow
def test_postgres_against_snowflake_by_day(orders, postgres, files, dq):
    server = f"postgresql://dq@127.0.0.1:{postgres['port']}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as session:
        session.execute("CREATE DATABASE app")
    with psycopg.connect(f"{server}/app") as session:
        session.execute("CREATE TABLE orders " + ORDERS.format("orders"))
        session.execute("INSERT INTO orders VALUES (4, '2024-03-09', 40, 'open'), (0, '2024-01-01', 5, 'paid')")
    files.settings(connections={"postgres": f"{server}/app"})
    files.text(ARRIVED)
    assert OUTPUTS[0].strip() == dq("check", *NOW, status=1).results["every order arrived"]["message"]
    orders.execute("INSERT INTO shop.core.orders VALUES (4, '2024-03-09', 40, 'open')")
    dq("check", *NOW, status=0)


def test_the_mart_against_the_core_table(orders, files, dq):
    orders.execute("CREATE TABLE shop.mart.orders (id INT, amount DECIMAL(9,2), status VARCHAR)")
    orders.execute("INSERT INTO shop.mart.orders VALUES (1, 10, 'paid'), (1, 10, 'paid'), (3, 30, 'open')")
    files.settings()
    files.text(AGREES)
    rows = dq("check", "--show-rows", "9", status=1).results["the mart agrees"]["rows"]
    shown = [re.split(" {2,}", line) for line in OUTPUTS[1].splitlines()]
    assert shown == [list(rows[0]), *(["NULL" if one is None else str(one) for one in row.values()] for row in rows)]


def test_drift_between_two_windows(orders, files, dq):
    orders.execute("INSERT INTO shop.core.orders VALUES (4, '2024-03-10', 15, 'open')")
    files.settings()
    files.text(DRIFTED)
    assert dq("check", *NOW).verdicts == {"amounts have not drifted": ("fail", 0.5)}
