"""Gives the examples a past, by running the last weeks on the sandbox under a clock that is set back."""

from __future__ import annotations

import io
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime, time, timedelta, timezone
from pathlib import Path

import time_machine

from airflow_dq_provider.cli.main import run
from airflow_dq_provider.sandbox import Sandbox

DAGS = Path(__file__).parents[1] / "dags"
DAYS = 28
DAYS_WITH_A_REPEATED_ORDER = (12, 11)
DAYS_BETWEEN_PUBLICATIONS = 7
_NIGHTLY = time(5, tzinfo=timezone.utc)


def load_examples(sandbox: Sandbox) -> None:
    """Load the shop and its mart, with orders up to today and a result for each night of the last four weeks.

    The process must have the sandbox's environment variables.
    """
    now = datetime.now(timezone.utc)
    for script in ("shop/load.sql", "shop/recent.sql", "mart/load.sql"):
        sandbox.load(str(DAGS / script))
    sandbox.execute("CREATE TABLE sandbox.dq.all_orders AS SELECT * FROM shop.core.orders")
    with time_machine.travel(now) as clock:
        for ago in range(DAYS, 0, -1):
            night = datetime.combine(now.date() - timedelta(days=ago), _NIGHTLY)
            clock.move_to(night - timedelta(minutes=10))
            _load_orders_up_to(sandbox, night, repeat_one=ago in DAYS_WITH_A_REPEATED_ORDER)
            if ago == DAYS:
                _run_due_dmfs(sandbox)
                _command("apply", DAGS / "shop", "--datahub")
            clock.move_to(night + timedelta(seconds=1))
            _run_due_dmfs(sandbox)
            if ago % DAYS_BETWEEN_PUBLICATIONS == 0:
                _command("publish", "run", DAGS / "mart")
        clock.shift(timedelta(hours=12))  # So that this morning's run, if there has been one, finds fresh orders.
        _load_orders_up_to(sandbox, night, repeat_one=False)
    _run_due_dmfs(sandbox)
    sandbox.execute(
        "INSERT OVERWRITE INTO shop.core.orders SELECT * FROM sandbox.dq.all_orders; DROP TABLE sandbox.dq.all_orders"
    )
    sandbox.snowflake.run_dmfs()
    _command("results", DAGS / "shop", "--wait", "--since", now.isoformat(), "--timeout", "0", "--datahub")
    _command("publish", "run", DAGS / "mart", "--datahub")


def _run_due_dmfs(sandbox: Sandbox) -> None:
    """The sandbox would run them within a second by itself. This does it before the data changes again."""
    sandbox.snowflake.advance(timedelta(0))


def _load_orders_up_to(sandbox: Sandbox, night: datetime, *, repeat_one: bool) -> None:
    columns = "id, customer_id, amount, status, ordered_on, shipped_on, LEAST(loaded_at, CURRENT_TIMESTAMP())"
    orders = f"SELECT {columns} FROM sandbox.dq.all_orders WHERE ordered_on <= '{night:%Y-%m-%d}'"
    repeated = f" UNION ALL {orders} AND id = 6000" if repeat_one else ""
    sandbox.execute(f"INSERT OVERWRITE INTO shop.core.orders {orders}{repeated}")


def _command(*arguments: str | Path) -> None:
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        status = run(list(map(str, arguments)))
    if status:
        raise RuntimeError(f"'airflow-dq {arguments[0]}' exited with {status}:\n{printed.getvalue()}")
