import gc
import logging
import os
import tempfile
from datetime import datetime, timedelta, timezone

# Before anything imports Airflow, the Snowflake connector or DataHub's client.
# A secrets backend or a connection in the developer's shell could lead a test to a real service.
_SERVICES = ("AIRFLOW_", "SNOWFLAKE_", "DATAHUB_", "OPENLINEAGE_", "PG", "SPARK_", "DQ_LIVE_")
_HIDDEN = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_SERVICES)}
_HOME = tempfile.TemporaryDirectory(prefix="airflow-dq-tests-")
os.environ.update(
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    DATAHUB_TELEMETRY_ENABLED="false",
    DO_NOT_TRACK="1",
    AIRFLOW_HOME=_HOME.name,
    SNOWFLAKE_HOME=_HOME.name,
    AIRFLOW__CORE__LOAD_EXAMPLES="false",
)

import pytest  # noqa: E402
import time_machine  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

pytest.register_assert_rewrite("tests.support")

from tests.support import live  # noqa: E402
from tests.support.account import Account, running  # noqa: E402
from tests.support.command import Command  # noqa: E402
from tests.support.files import Files  # noqa: E402
from tests.support.postgres import serving  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(100_000, 20, 100)  # With Airflow loaded, collecting at the usual pace takes a tenth of the time.


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="Use the services that DQ_LIVE_* name: docs/live-tests.md.")


def pytest_configure(config):
    if config.getoption("live"):
        config.pluginmanager.register(live.LiveRun(config, _HIDDEN), live.PLUGIN)


@pytest.fixture(autouse=True)
def _logging_as_in_a_new_process():
    """Commands that overlap in threads, as only tests make them, can put back each other's settings."""
    logger = logging.getLogger("airflow_dq_provider")
    logger.propagate = True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "checks")


@pytest.fixture
def dq(files):
    return Command(files.folder)


@pytest.fixture(scope="session")
def postgres():
    with serving() as connection:
        yield connection


@pytest.fixture
def account():
    """A fresh sandbox. When the test ends, its DDL and its DataHub payloads are checked by outside tools."""
    with running() as started:
        yield started


@pytest.fixture
def shop(account: Account):
    account.execute(
        """
        CREATE DATABASE shop;
        CREATE SCHEMA shop.core;
        CREATE TABLE shop.core.orders (id NUMBER(38,0), amount NUMBER(10,2), status VARCHAR, day DATE);
        INSERT INTO shop.core.orders VALUES
          (1, 10.50, 'open', '2024-03-01'), (2, NULL, 'open', '2024-03-01'),
          (3, -4.00, 'void', '2024-03-02'), (4, 25.00, 'sent', '2024-03-02');
        CREATE TABLE shop.core.customers (id NUMBER(38,0), email VARCHAR);
        INSERT INTO shop.core.customers VALUES (1, 'one@example.com'), (2, NULL);
        """
    )
    return account


@pytest.fixture
def clock():
    """Moves this process's time, and so the sandbox's, forward: ``clock(hours=2)``."""
    with time_machine.travel(datetime.now(timezone.utc)) as traveller:
        yield lambda **by: traveller.shift(timedelta(**by))
