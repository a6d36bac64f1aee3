"""Snowflake's own anomaly detection, on type: dmf."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.support.files import condition

ADD = "ALTER TABLE shop.core.orders ADD DATA METRIC FUNCTION snowflake.core.row_count ON ()"
WATCHED = {"name": "rows", "id": "rows", "type": "dmf", "function": "row_count", "anomaly_detection": True}


def detection(account):
    return account.state(
        "references", "anomaly_detection_status, anomaly_detection_sensitivity_level", "shop.core.orders"
    )


def grow(account, weeks_ago, rows):
    account.execute(f"INSERT INTO shop.core.orders (id) SELECT 1 FROM TABLE(GENERATOR(ROWCOUNT => {rows}))")
    account.snowflake.run_dmfs(at=datetime.now(timezone.utc) - timedelta(weeks=weeks_ago))


@pytest.fixture
def trained(shop, files, dq):
    files.write(WATCHED)
    dq.apply()
    for weeks_ago in (4, 3, 2, 1):
        grow(shop, weeks_ago, 100)
    return shop


def test_its_verdicts_are_read_back_with_their_bounds(trained, dq):
    grow(trained, 0, 900)
    result = dq("results", "--datahub", status=1).results["rows"]
    assert (result["status"], result["value"], result["lower"] < 504 < result["upper"]) == ("fail", 1304, True)
    assert [event["result"]["type"] for event in trained.events("rows")] == ["INIT"] * 3 + ["SUCCESS", "FAILURE"]


def test_a_fixed_condition_holds_while_it_trains(shop, files, dq):
    files.write(WATCHED, {**WATCHED, "id": "both", "name": "both", "condition": condition("greater_than", 9)})
    dq.apply()
    shop.measure()
    assert dq("results", status=1).verdicts == {"rows": ("learning", 4), "both": ("fail", 4)}


def test_a_condition_that_is_still_learning_hides_no_anomaly(trained, files, dq):
    files.write({**WATCHED, "condition": condition("learned")})
    dq.apply()
    grow(trained, 0, 900)
    assert dq("results", status=1).verdicts == {"rows": ("fail", 1304)}


def test_verdicts_that_cannot_be_read_are_no_pass_and_are_recorded_once_they_can(trained, dq):
    grow(trained, 0, 100)
    with trained.refusing("ANOMALY_DETECTION_STATUS AS R", "Object does not exist or not authorized."):
        assert "MONITORING_VIEWER" in dq("results", status=3).results["rows"]["message"]
    assert dq("results", status=0).json["recorded"] >= 5


def test_apply_follows_the_files_and_keeps_the_association(shop, files, dq):
    plain = {**WATCHED, "anomaly_detection": False, "expectation": "VALUE > 0"}
    files.write(plain)
    dq.apply()
    before = shop.associations()
    files.write({**plain, "anomaly_detection": {"sensitivity": "high"}})
    assert "anomaly detection is off" in dq("results", status=3).results["rows"]["message"]
    assert (dq.apply().actions, detection(shop)) == (["update"], [("TRAINING_IN_PROGRESS", "HIGH")])
    assert "only on a schedule" in dq("check", status=3).results["rows"]["message"]
    files.write(plain)
    dq.apply()
    assert (detection(shop)[0][0], shop.associations()) == ("DISABLED", before)


@pytest.mark.parametrize(("theirs", "status"), [("", 3), ("ANOMALY_DETECTION = TRUE SENSITIVITY = 'LOW'", 0)])
def test_someone_elses_association_keeps_its_setting(shop, files, dq, theirs, status):
    shop.execute(f"{ADD} {theirs}")
    before = detection(shop)
    files.write(WATCHED)
    assert "someone else's" in dq("apply", status=status).said("error" if status else "warning")
    dq("destroy", status=0)
    assert detection(shop) == before


@pytest.mark.parametrize(
    ("entries", "advice"),
    [
        ([{**WATCHED, "function": "null_count", "fields": ["id"]}], "only in ROW_COUNT and FRESHNESS"),
        ([{**WATCHED, "schedule": {"type": "manual"}}], "manual schedule"),
        ([WATCHED, {**WATCHED, "id": "other", "anomaly_detection": {"sensitivity": "low"}}], "one sensitivity"),
    ],
)
def test_what_snowflake_cannot_do_is_refused(shop, files, dq, entries, advice):
    files.write(*entries)
    assert advice in dq("apply", status=2).said()
