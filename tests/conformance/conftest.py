"""Tests that use ``scratch`` or ``hub`` run on the sandbox, and with ``--live`` on real services."""

import secrets
from datetime import datetime, timezone

import pytest

from tests.conformance import cases
from tests.support import live
from tests.support.account import running
from tests.support.hub import own_corner
from tests.support.scratch import scratch_schema

_SECONDS_OF_LAG = 120
_DEFAULTS = {"scratch": "AIRFLOW_CONN_SNOWFLAKE_DEFAULT", "hub": "AIRFLOW_CONN_DATAHUB_REST_DEFAULT"}


def _lifetime(fixture_name, config):
    """A sandbox costs little, and must be gone before other tests run. A real account's wait is paid once."""
    return "session" if live.of(config) else "module"


shared = pytest.fixture(scope=_lifetime)


@shared
def mark():
    return f"DQ_TEST_{datetime.now(timezone.utc):%Y%m%d_%H%M}_{secrets.token_hex(4).upper()}"


@shared
def services(request, pytestconfig, tmp_path_factory):
    """Points the default connections at the services. It gives the sandbox, if that is what they are."""
    if not (run := live.of(pytestconfig)):
        with running(scheduler=getattr(request.module, "NEEDS_THE_SCHEDULER", False)) as account:
            yield account
        return
    with pytest.MonkeyPatch.context() as patch:
        # The command line would take ~/.datahubenv before the connection.
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for fixture, connection in run.connections.items():
            patch.setenv(_DEFAULTS[fixture], connection)
        yield None


@shared
def scratch(services, mark, pytestconfig):
    if run := live.of(pytestconfig):
        run.say(f"The scratch schemas' names start with {run.database}.{mark}. If this run is killed, drop them.")
        with run.entering(scratch_schema(run.database, mark, _SECONDS_OF_LAG), "make the scratch schema") as made:
            yield made
        return
    # One schema stands for all of the cases' own, one of which needs quotes.
    with scratch_schema("SANDBOX", f'"{mark} odd"') as made:
        yield made
    # sqlfluff is there to judge the product's DDL, and the tests' own is sometimes wrong on purpose.
    services.snowflake.statements[:] = [sql for sql in services.snowflake.statements if sql not in made.sent]


@shared
def hub(services, mark, pytestconfig):
    run = live.of(pytestconfig)
    if run:
        run.say(f"This run's datasets in DataHub have {mark.lower()} in their names.")
    with run.entering(own_corner(mark, _SECONDS_OF_LAG), "use DataHub") if run else own_corner(mark) as corner:
        yield corner


@shared
def verdicts(scratch, tmp_path_factory):
    return cases.loaded("verdicts", scratch, tmp_path_factory.mktemp("verdicts"))


@shared
def freshness(scratch, tmp_path_factory):
    return cases.loaded("freshness", scratch, tmp_path_factory.mktemp("freshness"))


@shared
def attached_natively(verdicts):
    verdicts.apply()


@shared
def attached_in_datahub_style(verdicts):
    verdicts.apply(*cases.DATAHUB_STYLE)


@shared
def attached_freshness(freshness, scratch, tmp_path_factory):
    aged = cases.aged(scratch, tmp_path_factory.mktemp("aged"))
    aged.apply()
    return aged


@shared
def measured(request, scratch, pytestconfig):
    """Sets up every ``attached_*`` fixture that the tests to come will use, and then waits once for all their DMFs."""
    tests = [item for item in request.session.items if request.node in item.listchain()]
    for name in sorted({name for item in tests for name in item.fixturenames if name.startswith("attached_")}):
        try:
            request.getfixturevalue(name)
        except Exception:
            continue  # pytest raises it again for the tests that use that fixture, and the others can go on.
    if not (run := live.of(pytestconfig)):
        assert scratch.await_results(0, "CALL SANDBOX.DQ.RUN_DMFS()") == []
        return
    run.say(f"Waiting up to {run.wait // 60} minutes for the DMFs to run.")
    if silent := scratch.await_results(run.wait, run.hurry):
        run.say(f"{len(silent)} DMFs gave no result in time, so their tests will fail: {', '.join(silent[:10])}")


@shared
def by_query(verdicts):
    return verdicts("check", status=1)


@shared
def by_native_dmfs(verdicts, attached_natively, measured):
    return verdicts("results")


@shared
def by_datahub_style_dmfs(verdicts, attached_in_datahub_style, measured):
    return verdicts("results", *cases.DATAHUB_STYLE)


@shared
def violations(scratch, by_native_dmfs):
    return cases.violations(scratch, by_native_dmfs)


@shared
def by_freshness_dmfs(attached_freshness, measured):
    return attached_freshness("results")


@pytest.fixture
def answer(request, pytestconfig):
    """Reports what a service does where the product copes either way. The sandbox must do as it is meant to."""

    def report(found, *, sandbox):
        if not live.of(pytestconfig):
            assert found == sandbox
        request.node.user_properties.append(("answer", found if found == sandbox else f"{found} (sandbox: {sandbox})"))

    return report


def pytest_configure(config):
    config.addinivalue_line("markers", "matters_to(part): the part of the product that a probe's failure concerns")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except Exception as error:
        if marker := item.get_closest_marker("matters_to"):
            error.add_note(f"This matters to {marker.args[0]}")
        raise
