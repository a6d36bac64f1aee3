"""``pytest --live``: which real services were given, and how a run against them differs."""

import re
import signal
from contextlib import ExitStack, contextmanager

import pytest

PLUGIN = "live"
_HALVES = {"scratch": ("Snowflake", "DQ_LIVE_SNOWFLAKE"), "hub": ("DataHub", "DQ_LIVE_DATAHUB")}
_SECONDS_TO_SET_UP = 1800


def of(config):
    """None in an ordinary run."""
    return config.pluginmanager.get_plugin(PLUGIN)


class LiveRun:
    def __init__(self, config, variables):
        if "--live" not in config.invocation_params.args:
            raise pytest.UsageError("--live counts only on the command line. Take it out of PYTEST_ADDOPTS.")
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("A live run has one scratch schema and one wait, so it cannot take -n.")
        self.connections = {
            fixture: _connection(variables, setting)
            for fixture, (_, setting) in _HALVES.items()
            if variables.get(setting)
        }
        if not self.connections:
            raise pytest.UsageError(
                "No service to test. Set DQ_LIVE_SNOWFLAKE (with DQ_LIVE_DATABASE), DQ_LIVE_DATAHUB or both to the id "
                "of a connection that an AIRFLOW_CONN_* variable holds. See docs/live-tests.md."
            )
        self.database = variables.get("DQ_LIVE_DATABASE", "").upper()
        if "scratch" in self.connections and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.database):
            raise pytest.UsageError("Set DQ_LIVE_DATABASE to the unquoted name of a database for the scratch schema.")
        minutes = variables.get("DQ_LIVE_MINUTES") or "30"
        if not minutes.isdecimal():
            raise pytest.UsageError(f"DQ_LIVE_MINUTES must be a whole number, not '{minutes}'.")
        self.wait = int(minutes) * 60
        self.reader_role = variables.get("DQ_LIVE_READER_ROLE")
        self.hurry = variables.get("DQ_LIVE_HURRY")
        self._config, self._answers = config, []
        if config.option.tbstyle == "auto":
            config.option.tbstyle = "short"  # Longer ones print each frame's arguments, a login's among them.

    @contextmanager
    def entering(self, manager, what):
        """If a service cannot be used at all, that is said once, and not by hundreds of tests."""
        with ExitStack() as stack:
            try:
                entered = stack.enter_context(manager)
            except Exception as error:
                pytest.exit(f"Cannot {what}: {error}", pytest.ExitCode.USAGE_ERROR)
            yield entered

    def say(self, words):
        with self._config.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            print(f"\n{words}", flush=True)

    def pytest_sessionstart(self):
        # By default these end the process at once, with the DMFs still attached.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)

    def pytest_report_header(self):
        return self._halves()

    def pytest_collection_modifyitems(self, config, items):
        needs = {item: _HALVES.keys() & set(item.fixturenames) for item in items}
        kept = [item for item in items if needs[item] and needs[item] <= self.connections.keys()]
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        # DMFs are billed from when they are attached until the end, so the tests that wait for them come last.
        items[:] = sorted(kept, key=lambda item: "measured" in item.fixturenames)
        for item in items:
            item.add_marker(pytest.mark.timeout(self.wait + _SECONDS_TO_SET_UP))

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self._answers += [f"{report.head_line}: {said}" for key, said in report.user_properties if key == "answer"]

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("what the services answered")
        for line in (*self._answers, *self._halves()):
            terminalreporter.line(line)

    def _halves(self):
        return [
            f"{name}: {'live' if fixture in self.connections else f'NOT tested, because {setting} is not set'}"
            for fixture, (name, setting) in _HALVES.items()
        ]


def _connection(variables, setting):
    name = f"AIRFLOW_CONN_{variables[setting].upper()}"
    if not re.fullmatch(r"[\w.-]+", variables[setting]):  # It may be the connection itself, password and all.
        raise pytest.UsageError(f"{setting} takes a connection's id. Put the connection in AIRFLOW_CONN_<ID>.")
    if not variables.get(name):
        raise pytest.UsageError(f"{setting} names the connection '{variables[setting]}', but {name} is not set.")
    return variables[name]
