"""A verdict is shown before DataHub is called, so that no trouble with DataHub can delay or hide it."""

import sys
from contextlib import redirect_stdout
from unittest.mock import Mock

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

import airflow_dq_provider
from airflow_dq_provider.operators import CheckAssertionsOperator
from tests.support.files import metric, volume
from tests.support.tasks import context

FAILURE = "null_count of amount: 1 (expected = 0)"


@pytest.fixture
def at_each_call(shop, monkeypatch):
    """Returns a list, which gets what ``look`` returns whenever DataHub is called."""

    def watch(look):
        seen, answer = [], shop.datahub._api.answer
        monkeypatch.setattr(shop.datahub._api, "answer", lambda request: seen.append(look()) or answer(request))
        return seen

    return watch


@pytest.mark.slow
@pytest.mark.parametrize("command", [["check"], ["results"], ["results", "--wait", "--timeout", "0"]], ids=" ".join)
@pytest.mark.parametrize("output", ["text", "json", "junit"])
def test_commands_print_first(shop, files, dq, at_each_call, monkeypatch, command, output):
    files.write(volume(), metric())
    dq.apply()
    shop.measure()
    stdout = []
    monkeypatch.setattr("tests.support.command.redirect_stdout", lambda out: stdout.append(out) or redirect_stdout(out))
    seen = at_each_call(lambda: (stdout[0].getvalue(), sys.stderr.getvalue()))
    ran = dq(*command, "--datahub", output=output, status=1)
    out, err = seen[0]
    assert (FAILURE in out, FAILURE in err) == (output == "text", output != "text")
    if output == "text":
        assert ran.out.count(FAILURE) == 1
        assert ran.out.removeprefix(out).startswith("1 pass, 1 fail. Recorded ")


def test_operators_log_first(shop, files, at_each_call, monkeypatch):
    files.write(metric())
    operator = CheckAssertionsOperator(task_id="task", path=files.folder, datahub_conn_id="datahub_rest_default")
    log = Mock()
    monkeypatch.setattr(CheckAssertionsOperator, "log", log)
    seen, run = at_each_call(lambda: str(log.mock_calls)), context()
    with pytest.raises(AirflowFailException):
        operator.execute(run)
    assert FAILURE in seen[0]
    assert run["ti"].pushed["return_value"]["reported"] == 1


def test_the_python_api_reports_before_it_returns(shop, files):
    files.write(volume(id="volume"))
    assert (
        airflow_dq_provider.check(files.folder, datahub=True).to_dict()["reported"] == len(shop.events("volume")) == 1
    )
