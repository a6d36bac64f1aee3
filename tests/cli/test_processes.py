"""The command as a process: its streams, its exit status, and what it needs of the machine."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import invoke
from tests.support.files import ROOT, metric, volume

pytestmark = pytest.mark.slow
AIRFLOW_DQ = str(Path(sys.executable).with_name("airflow-dq"))


@pytest.fixture
def process(tmp_path):
    def run(*arguments, **variables):
        environment = {**os.environ, "AIRFLOW_HOME": str(tmp_path / "no airflow here"), **variables}
        return subprocess.run(
            [AIRFLOW_DQ, *map(str, arguments)], env=environment, capture_output=True, text=True, check=False
        )

    return run


def test_the_demo_shows_failures_in_datahub_and_in_the_flights_and_the_way_to_a_real_account(process):
    done = process("demo")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No changes" in done.stdout
    assert done.stdout.partition("Ask DataHub")[2].count("FAILURE") == 4
    flights = done.stdout.partition("Check real files")[2]
    for fact in ("Hadley Wickham", "7,602 of", "50,094 of", "1048.36", "3 pass, 4 fail"):
        assert fact in flights
    assert done.stdout.splitlines()[-1].startswith("  airflow-dq results")


def test_the_sandbox_passes_on_its_commands_stdout_and_status(process):
    shop = ROOT / "dags" / "shop"
    loads = ("--load", shop / "load.sql", "--load", shop / "break.sql")
    done = process("sandbox", *loads, "--", "airflow-dq", "check", shop, "--format", "json")
    assert (done.returncode, len(json.loads(done.stdout)["results"]), done.stderr) == (1, 9, "")
    assert process("sandbox", "--", "no-such-program").returncode == 127
    assert process("sandbox", "--load", "nowhere.sql", "--", "true").returncode == 2


def test_the_sandbox_stays_up_until_it_is_stopped():
    with subprocess.Popen(
        [AIRFLOW_DQ, "sandbox"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as sandbox:
        assert "is up" in sandbox.stderr.readline()
        sandbox.send_signal(signal.SIGTERM)
        assert "export AIRFLOW_CONN_SNOWFLAKE_DEFAULT=" in sandbox.stdout.read()
    assert sandbox.returncode == 0


def test_a_name_that_airflow_lacks_is_sought_in_connections_toml(shop, files, process, tmp_path):
    extra = json.loads(shop.sandbox.environment["AIRFLOW_CONN_SNOWFLAKE_DEFAULT"])
    settings = {key: extra["extra"][key] for key in ("account", "host", "port", "warehouse")}
    settings |= {"user": extra["login"], "password": extra["password"], "disable_ocsp_checks": True}
    toml = tmp_path / "connections.toml"
    toml.write_text("[mine]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    toml.chmod(0o600)
    files.write(metric())
    done = process("check", files.folder, "--conn", "mine", "--format", "json", SNOWFLAKE_HOME=str(tmp_path))
    assert (done.returncode, json.loads(done.stdout)["results"][0]["value"], done.stderr) == (1, 1, "")
    done = process("check", files.folder, "--conn", "mien", SNOWFLAKE_HOME=str(tmp_path))
    assert (done.returncode, "Did you mean 'mine'?" in done.stderr) == (2, True)


def test_validate_does_not_import_airflow(files):
    files.write(volume(filters="id > 0"))
    code = (
        "import sys; from airflow_dq_provider.cli.main import run; run(sys.argv[1:]); print('airflow' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "validate", files.folder], capture_output=True, text=True, check=True
    )
    assert done.stdout == "Valid: 1 assertion on 1 table.\nFalse\n"


@pytest.mark.parametrize(
    "flags", [("--no-such-flag",), ("--now", "yesterday"), ("--style", "fancy"), ("--dmf-schema", "one")]
)
def test_a_bad_flag_still_gives_one_json_object(files, flags):
    files.write(volume())
    ran = invoke("check", files.folder, "--format", "json", *flags)
    assert (ran.status, ran.json["results"], len(ran.json["problems"])) == (2, [], 1)


def test_a_service_that_fails_exits_with_3(shop, files, dq):
    files.write(volume())
    with shop.refusing(""):
        assert "Insufficient privileges" in dq("check", status=3).said()
