"""The package as a stranger gets it. These download much, so ``make test-install`` runs them apart from the rest."""

import os
import shutil
import subprocess

import pytest

from tests.support.files import ROOT

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]
UV = ROOT / ".tools" / "bin" / "uv"
# Airflow's constraints files pin the newest release of each package on the day that they were made.
RELEASED = {"2.11.2": "2026-03-15", "3.3.2": "2026-09-18"}
IMPORT_ALL = """
import importlib, pkgutil, airflow_dq_provider as package
for module in pkgutil.walk_packages(package.__path__, "airflow_dq_provider."):
    if not any(part in module.name for part in ("provider.sandbox", "__main__", "plugin.", "operators.lineage")):
        importlib.import_module(module.name)
"""


class Environment:
    """A virtual environment, used from a folder outside the checkout."""

    def __init__(self, folder, python):
        self.folder = folder
        self.variables = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "AIRFLOW_HOME": str(folder / "home"),
            "VIRTUAL_ENV": str(folder / "venv"),
        }
        self.run(UV, "venv", "--python", python, "venv")

    def run(self, program, *arguments, status=0):
        command = [self.folder / "venv" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr if status else done.stdout

    def install(self, *arguments):
        self.run(UV, "pip", "install", *arguments)
        self.run(UV, "pip", "check")


@pytest.fixture
def environment(tmp_path):
    yield lambda python: Environment(tmp_path, python)
    shutil.rmtree(tmp_path / "venv")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are shown to be whole."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([UV, "build", "--quiet", "--out-dir", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    ("python", "airflow"),
    [
        ("3.10", "2.11.2"),
        ("3.12", "2.11.2"),
        ("3.10", "3.3.2"),
        ("3.11", "3.3.2"),
        ("3.13", "3.3.2"),
    ],
)
def test_it_installs_beside_airflow_without_moving_a_pin(environment, wheel, python, airflow):
    own = environment(python)
    own.install(f"apache-airflow[snowflake]=={airflow}", "--exclude-newer", RELEASED[airflow])
    (own.folder / "pins.txt").write_text(own.run(UV, "pip", "freeze"))
    own.install(wheel, "--constraint", "pins.txt")
    own.run("python", "-c", IMPORT_ALL)
    assert "airflow-dq-provider" in own.run("airflow", "providers", "list", "-o", "plain")
    assert "Valid" in own.run("airflow-dq", "validate", ROOT / "dags" / "shop")
    refusal = own.run("airflow-dq", "demo", status=2)
    assert ("Python 3.11" if python == "3.10" else "airflow-dq-provider[sandbox]") in refusal


@pytest.fixture
def repository(tmp_path):
    """Of the files as they are now, committed or not."""
    git = ["git", f"--git-dir={tmp_path / 'repository'}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    for command in (["init"], ["add", "--all"], ["-c", "user.email=test@example.com", "commit", "--message=All"]):
        subprocess.run([*git, *command], cwd=ROOT, capture_output=True, check=True)
    return tmp_path / "repository"


@pytest.mark.parametrize(("source", "scheme", "python"), [("wheel", "", "3.13"), ("repository", "git+", "3.12")])
def test_the_first_commands_and_the_demo_run_outside_the_checkout(environment, request, source, scheme, python):
    own, address = environment(python), f"{scheme}{request.getfixturevalue(source).as_uri()}"
    own.install(f"airflow-dq-provider @ {address}")
    shutil.copy(ROOT / "dags" / "landing" / "orders.csv", own.folder)
    own.run("airflow-dq", "init", "orders.csv", "--folder", "project")
    assert " pass." in own.run("airflow-dq", "check", "project")
    assert " pass" in own.run("airflow-dq", "report", "project", "-o", "page.html")
    assert not (own.folder / "home").exists()

    own.install(f"airflow-dq-provider[sandbox] @ {address}")
    assert "FAILURE" in own.run("airflow-dq", "demo")
