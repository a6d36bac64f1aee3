"""Runs a released commit against the sandbox, and saves what it leaves as fixtures.

Usage: python tests/upgrade/record.py COMMIT FOLDER, where FOLDER already holds the assertion files in ``projects``.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]


def record(commit, folder):
    with TemporaryDirectory(prefix="airflow-dq-release-") as release:
        archive = ["git", "archive", commit, "airflow_dq_provider", "tests/support"]
        files = subprocess.run(archive, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x"], cwd=release, input=files, check=True)
        # No other variable is passed on, so none can lead to a real service.
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": release,
            "PYTHONPATH": os.pathsep.join([release, str(ROOT)]),
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "WARNING",
            "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
            "DATAHUB_TELEMETRY_ENABLED": "false",
        }
        command = [sys.executable, "-m", "tests.upgrade.scenarios", folder.resolve()]
        subprocess.run(command, cwd=release, env=environment, check=True)


if __name__ == "__main__":
    if len(sys.argv) != 3 or not Path(sys.argv[2], "projects").is_dir():
        sys.exit(__doc__)
    record(sys.argv[1], Path(sys.argv[2]))
