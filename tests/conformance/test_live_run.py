"""``make test-live`` itself. It runs in another process, to which this one's sandbox is just an address."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from airflow_dq_provider.datahub.definitions import soft_delete
from airflow_dq_provider.hooks import DataHubHook
from tests.support.files import ORDERS, ROOT
from tests.support.hub import own_corner
from tests.support.live import LiveRun

pytestmark = pytest.mark.slow
HERE = ROOT / "tests" / "conformance"
GIVEN = {
    "DQ_LIVE_SNOWFLAKE": "snowflake_default",
    "DQ_LIVE_DATABASE": "shop",
    "DQ_LIVE_DATAHUB": "datahub_rest_default",
    "DQ_LIVE_HURRY": "CALL SANDBOX.DQ.RUN_DMFS()",
}


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_it_waits_once_explains_a_failure_and_leaves_nothing(shop):
    chosen = "fraction_from_a or (own_clock and Tokyo) or expectations_read_back or a_urn_of_ours"
    schemas = shop.execute("SELECT schema_name FROM shop.information_schema.schemata")
    with shop.refusing("LONG_LONG", "SQL compilation error: too long"), shop.watching() as sent:
        done = python("-m", "pytest", "-p", "no:cacheprovider", "--live", HERE, "-k", chosen, **GIVEN)
    shop.snowflake.statements.clear()  # They hold the tests' own DDL, which is not sqlfluff's to judge.

    assert "1 failed, 3 passed" in done.stdout, done.stdout + done.stderr
    assert "Effect: plan never comes up empty" in done.stdout
    assert "test_probe[fraction_from_a_custom_dmf]: 5 / 4 gave 1." in done.stdout
    assert sent.count(GIVEN["DQ_LIVE_HURRY"]) == 1
    assert [sql for sql in sent if re.search(r'(?i)\bshop"?\.(?!"?(DQ_TEST_|INFORMATION_SCHEMA))', sql)] == []
    assert shop.execute("SELECT schema_name FROM shop.information_schema.schemata") == schemas
    assert not shop.snowflake.account.monitor.associations
    assert shop.datahub.proposals
    assert [urn for kind in ("assertion", "incident", "dataset") for urn in shop.datahub.urns(kind)] == []


def test_an_ordinary_run_is_blind_to_the_services_in_its_environment():
    given = dict.fromkeys(("AIRFLOW_CONN_SNOWFLAKE_DEFAULT", "AIRFLOW__SECRETS__BACKEND", "DATAHUB_GMS_URL"), "real")
    done = python("-c", "import os, tests.conftest; print(*os.environ)", **given)
    assert "AIRFLOW_HOME" in done.stdout, done.stderr
    assert not given.keys() & done.stdout.split()


def started(arguments=("--live",), workers=None, **variables):
    config = SimpleNamespace(
        invocation_params=SimpleNamespace(args=arguments),
        option=SimpleNamespace(tbstyle="auto"),
        getoption=lambda *_: workers,
    )
    return LiveRun(config, {"AIRFLOW_CONN_MINE": "{}", **variables})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, "No service to test"),
        ({"DQ_LIVE_SNOWFLAKE": "mine"}, "Set DQ_LIVE_DATABASE"),
        ({"DQ_LIVE_SNOWFLAKE": "mine", "DQ_LIVE_DATABASE": "shop.core"}, "Set DQ_LIVE_DATABASE"),
        ({"DQ_LIVE_DATAHUB": "other"}, "AIRFLOW_CONN_OTHER is not set"),
        ({"DQ_LIVE_DATAHUB": '{"password": "secret"}'}, "^DQ_LIVE_DATAHUB takes a connection's id[^{]*$"),
        ({"DQ_LIVE_DATAHUB": "mine", "DQ_LIVE_MINUTES": "soon"}, "whole number"),
        ({"DQ_LIVE_DATAHUB": "mine", "arguments": ()}, "only on the command line"),
        ({"DQ_LIVE_DATAHUB": "mine", "workers": 2}, "cannot take -n"),
    ],
)
def test_bad_settings_stop_it(given, said):
    with pytest.raises(pytest.UsageError, match=said):
        started(**given)


def test_with_one_service_it_says_which_is_left_out():
    assert started(DQ_LIVE_DATAHUB="mine").pytest_report_header() == [
        "Snowflake: NOT tested, because DQ_LIVE_SNOWFLAKE is not set",
        "DataHub: live",
    ]


def test_it_cannot_write_to_other_peoples_urns(account):
    with own_corner("MINE") as hub:
        with pytest.raises(AssertionError, match="not this run's"):
            hub.client.emit([soft_delete("urn:li:assertion:theirs")])
        with pytest.raises(AssertionError, match="not this run's"):
            DataHubHook().report_operation(ORDERS, custom_operation_type=hub.mark)
    assert account.datahub.proposals == []


def test_the_manual_lists_every_probe_of_datahub():
    probes = (HERE / "test_datahub_assumptions.py").read_text(encoding="utf-8")
    _, table = (ROOT / "docs" / "live-tests.md").read_text(encoding="utf-8").split("### Assumptions")
    listed = re.findall(r"(?m)^\| `([a-z]\w+)` \|", table)
    assert sorted(listed) == sorted(re.findall(r"(?m)^def test_(\w+)", probes))
