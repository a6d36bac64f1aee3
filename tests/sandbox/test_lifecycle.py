import json
import subprocess
import sys
import threading
from pathlib import Path

import certifi
import pytest

from airflow_dq_provider.sandbox import Sandbox, SandboxError
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption


def test_importing_is_light():
    script = "import sys, airflow_dq_provider.sandbox; print({'duckdb', 'sqlglot', 'pyarrow'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SandboxError, match=r"needs pyarrow.*airflow-dq-provider\[sandbox\]"), Sandbox():
        pass


def test_an_old_duckdb_is_refused(monkeypatch):
    monkeypatch.setattr("duckdb.__version__", "1.5.6")
    with pytest.raises(SandboxError, match=r"DuckDB 2\.0 or later, but 1\.5\.6.*Python 3\.11"), Sandbox():
        pass


def test_a_stopped_sandbox_says_so():
    with Sandbox() as sandbox:
        pass
    with pytest.raises(SandboxError, match="not running"):
        sandbox.execute("SELECT 1")


def test_two_sandboxes_share_nothing(sql, connect):
    with Sandbox() as second, connect(second) as client:
        assert client.error("USE DATABASE d").errno == 2043


def test_it_prints_nothing_and_leaves_no_thread_behind(connect, capfd):
    before = set(threading.enumerate())
    with Sandbox() as sandbox, connect(sandbox) as client:
        capfd.readouterr()
        client.error("SELECT 1 FROM")
        client.error("UPDATE")
        client.connection.cursor().execute_async("SELECT MAX(MD5(SEQ8())) FROM TABLE(GENERATOR(ROWCOUNT => 1e12))")
        client("SELECT SQRT(2)")
    assert capfd.readouterr() == ("", "")
    ours = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("sandbox")]
    for thread in ours:
        thread.join(30)
    assert not any(thread.is_alive() for thread in ours)


def test_the_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "example.org")
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    with Sandbox() as sandbox:
        environment, url, token = sandbox.environment, sandbox.datahub.url, sandbox.datahub.token
    datahub = {"conn_type": "datahub-rest", "host": url, "password": token}
    assert json.loads(environment["AIRFLOW_CONN_DATAHUB_REST_DEFAULT"]) == datahub
    assert (environment["DATAHUB_GMS_URL"], environment["DATAHUB_GMS_TOKEN"]) == (url, token)
    assert environment["NO_PROXY"] == environment["no_proxy"] == "example.org,127.0.0.1"
    assert environment["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"
    assert Path(environment["REQUESTS_CA_BUNDLE"]).read_bytes().startswith(Path(certifi.where()).read_bytes())


def test_execute_runs_a_script_and_raises_sandbox_errors(account):
    assert account.execute("USE sandbox.dq; CREATE TABLE t AS SELECT 1 AS a; SELECT * FROM t;") == [(1,)]
    with pytest.raises(SandboxError, match="Division by zero"):
        account.execute("SELECT a / 0 FROM sandbox.dq.t")
    with pytest.raises(SandboxError, match="Add COMMIT"):
        account.execute("BEGIN; DELETE FROM sandbox.dq.t")


def test_every_assumption_is_named_by_the_code_that_acts_on_it():
    package = Path(sys.modules[Assumption.__module__].__file__).parent
    source = "".join(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    assert [assumption.name for assumption in Assumption if f"Assumption.{assumption.name}" not in source] == []
