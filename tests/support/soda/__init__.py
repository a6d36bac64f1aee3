"""Runs Soda's checks through this package, and through the real Soda Core 3."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.command import Command

PYTHON = Path(__file__).parents[3] / ".venv-soda" / "bin" / "python"


def outcomes(ran):
    """Each result by name, as an outcome in Soda's words and a value."""
    return {
        name: ("warn" if (one["status"], one["severity"]) == ("fail", "warn") else one["status"], one["value"])
        for name, one in ran.results.items()
    }


def checked(path, *flags, reading=(), where=()):
    """Check Soda's file as it is and after ``convert``, which must agree down to the ids. Return the first run."""
    direct = Command(path)("check", "--from", "soda", *reading, *where, *flags)
    assert direct.json["unsupported"] == []
    converted = path.parent.with_name(f"{path.parent.name}-converted.yml")
    converted.write_text(Command(path)("convert", "--from", "soda", *reading, status=0).json["yaml"], encoding="utf-8")
    again = Command(converted)("check", *where, *flags)
    assert _by_id(again) == _by_id(direct)
    return direct


def _by_id(ran):
    return {one["id"]: [one[key] for key in ("name", "status", "severity", "value")] for one in ran.json["results"]}


def real_outcomes(path, data_source, variables):
    """What Soda Core 3 says of a file, in the form of ``outcomes``."""
    if not PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Soda is not installed. Run 'make test-tools'")
    # Soda takes the environment for variables, and looks in the home folder for whether it may send telemetry.
    home = path.parent / ".home"
    (home / ".soda").mkdir(parents=True, exist_ok=True)
    (home / ".soda" / "config.yml").write_text("send_anonymous_usage_stats: false\n", encoding="utf-8")
    ran = subprocess.run(
        [PYTHON, Path(__file__).with_name("scan.py"), path, json.dumps(data_source), json.dumps(variables)],
        env={"HOME": str(home), "SODA_CORE_TELEMETRY_ENABLED": "false", "PYTHONUTF8": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stderr
    return {name: tuple(outcome) for name, outcome in json.loads(ran.stdout).items()}
