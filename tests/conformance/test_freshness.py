import pytest
import time_machine

from tests.conformance.cases import AGED_LIMIT, THEN, on_an_interval
from tests.support.command import Command
from tests.support.files import CASES, expectations

CHECKS = CASES / "freshness" / "checks.yml"
AHEAD = {"a little clock skew": 600}
"""Seconds by which a row is newer than THEN. Its case's age of 0 hides that."""


@pytest.mark.parametrize(
    ("name", "expected"), [(name, one) for name, several in expectations(CHECKS).items() for one in several]
)
def test_by_query(freshness, name, expected):
    ran = freshness("check", "--select", name, "--now", expected["now"], "--no-record")
    assert ran.verdicts == {name: (expected["status"], expected["value"])}


def test_values_far_ahead_are_counted_in_the_message(freshness):
    ran = freshness("check", "--select", "t12", "--now", "2024-03-10T12:00:00Z", "--no-record")
    assert "ignored 1 value over 15 minutes in the future" in ran.json["results"][0]["message"]


@pytest.mark.parametrize("case", on_an_interval(), ids=lambda case: case["name"])
def test_by_dmf_on_the_services_own_clock(scratch, by_freshness_dmfs, case):
    name, age = case["name"], case["meta"]["expect"][0]["value"]
    status, value = by_freshness_dmfs.verdicts[name]
    if age is None:
        assert (status, value) == ("fail", None)
        return
    assert status == ("pass" if age < AGED_LIMIT else "fail"), by_freshness_dmfs.results[name]["message"]
    runs = [row["SCHEDULED_TIME"] for row in scratch.results(case["entity"].split(".")[-1])]
    assert value in [pytest.approx(age - AHEAD.get(name, 0) + (run - THEN).total_seconds(), abs=1) for run in runs]


def test_by_dmf_at_the_very_second(account):
    """Only the sandbox's clock can be set."""
    account.load(str(CASES / "freshness" / "setup.sql"))
    dq = Command(CHECKS)
    assert len(dq.apply("--dmf-schema", "sandbox.dq").json["in_pipeline"]) == 6
    account.snowflake.run_dmfs(at=THEN)
    with time_machine.travel(THEN):
        ran = dq("results", "--dmf-schema", "sandbox.dq")
    expected = {case["name"]: case["meta"]["expect"][0] for case in on_an_interval()}
    assert ran.verdicts == {name: (one["status"], one["value"]) for name, one in expected.items()}
