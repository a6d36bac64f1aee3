"""The files of tests/cases, as projects on a scratch schema."""

import json
import math
from datetime import datetime, timezone

import yaml

from airflow_dq_provider.dmf.compile.naming import assertion_hash
from tests.support.command import Command
from tests.support.files import CASES, Files
from tests.support.scratch import rehome
from tests.support.waiting import eventually

DATAHUB_STYLE = ("--style", "datahub", "--project", "compatible")
THEN = datetime(2024, 3, 10, 12, tzinfo=timezone.utc)
"""When the freshness cases that a DMF can hold are set."""
AGED_LIMIT = 40 * 3600
"""No case's age is within hours of it, so the minutes until a run change no verdict."""
_OFTENEST = {"type": "interval", "interval": "5 minutes"}


def text_of(name, schema):
    return rehome((CASES / name / "checks.yml").read_text(encoding="utf-8"), schema)


def _project(name, text, scratch, folder):
    files = Files(folder / "checks")
    files.settings(project=name, dmf_schema=scratch.name, defaults={"schedule": _OFTENEST})
    files.text(text)
    strays = [e["entity"] for e in yaml.safe_load(text)["assertions"] if not e["entity"].startswith(f"{scratch.name}.")]
    assert not strays, "these cases are outside the scratch schema"
    return Command(files.folder)


def loaded(name, scratch, folder):
    scratch.load(CASES / name / "setup.sql")
    return _project(name, text_of(name, scratch.name), scratch, folder)


def on_an_interval(schema="feed.raw"):
    return [entry for entry in yaml.safe_load(text_of("freshness", schema))["assertions"] if "cron" not in entry]


def aged(scratch, folder):
    """A real clock cannot be set back to THEN, so each interval reaches from now to AGED_LIMIT before that."""
    minutes = math.ceil(((datetime.now(timezone.utc) - THEN).total_seconds() + AGED_LIMIT) / 60)
    entries = [{**entry, "lookback_interval": f"{minutes} minutes"} for entry in on_an_interval(scratch.name)]
    return _project("aged", json.dumps({"version": 1, "assertions": entries}), scratch, folder)


def violations(scratch, ran):
    """Snowflake's own verdict on each of these results of native DMFs, by the assertion's name."""
    names = {assertion_hash(result["id"]): name for name, result in ran.results.items()}
    tables = scratch.tables()

    def read():
        # The datahub style has expectations for the same assertions.
        rows = [
            row for row in scratch.monitoring("EXPECTATION_STATUS", tables) if "DATAHUB__" not in row["METRIC_NAME"]
        ]
        found = {row["EXPECTATION_NAME"][-12:]: row["EXPECTATION_VIOLATED"] for row in rows}
        return {name: found[key] for key, name in names.items() if key in found}

    return eventually(read, lambda found: len(found) == len(names), scratch.patience, pause=20)
