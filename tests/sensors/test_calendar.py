"""A calendar in a freshness window, in a check and in each of the sensor's modes."""

from datetime import datetime, timezone

import pytest
import time_machine
from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSensorTimeout

from airflow_dq_provider.sensors import FreshnessSensor
from tests.support.command import invoke
from tests.support.files import ORDERS, fresh
from tests.support.tasks import context, to_the_end

WEEKDAYS = "0 8 * * MON-FRI"


@pytest.fixture
def after_labor_day(shop):
    """The orders were last loaded on Friday at 09:00 UTC, and it is now 09:00 on Tuesday."""
    with time_machine.travel(datetime(2041, 8, 30, 9, tzinfo=timezone.utc)) as traveller:
        shop.execute(f"INSERT INTO {ORDERS} (id) SELECT MAX(id) + 1 FROM {ORDERS}")
        traveller.move_to(datetime(2041, 9, 3, 9, tzinfo=timezone.utc))
        yield


@pytest.mark.parametrize(
    ("cron", "calendar", "status", "since"),
    [
        pytest.param(WEEKDAYS, "US", "pass", "2041-08-30", id="nothing is due on a holiday"),
        pytest.param(WEEKDAYS, "DE-BY", "fail", "2041-09-02", id="another country's holiday"),
        pytest.param("0 8 25 12 *", "US", "pass", "2039-12-25", id="a schedule of holidays alone is kept"),
    ],
)
def test_a_check_skips_the_deadlines_on_holidays(after_labor_day, files, cron, calendar, status, since):
    files.write(fresh(cron=cron, calendar=calendar))
    (result,) = invoke("check", files.folder, "--format", "json").json["results"]
    assert result["status"] == status
    assert f"expected a change after {since}" in result["message"]


def wait(**arguments):
    settings = {"entity": ORDERS, "cron": WEEKDAYS, "dmf_schema": "sandbox.dq", "poke_interval": 0.05, "timeout": 0.2}
    return to_the_end(lambda: FreshnessSensor(task_id="task", **settings, **arguments), context())


@pytest.mark.parametrize("mode", [{}, {"mode": "reschedule"}, {"deferrable": True}], ids=str)
def test_so_does_a_sensor(after_labor_day, mode):
    assert wait(calendar="US", **mode)["counts"]["pass"] == 1
    with pytest.raises(AirflowSensorTimeout):
        wait(calendar="DE", **mode)


def test_a_sensor_refuses_an_unknown_calendar(shop):
    with pytest.raises(AirflowFailException, match="Did you mean 'DE'"):
        wait(calendar="Germany")
