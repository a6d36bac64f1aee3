"""Runs ``collect``: reads the parts that were asked for, and writes them as one JSON document."""

from __future__ import annotations

import json
import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.collect import dmfs, governance, snowsight
from airflow_dq_provider.collect.dependencies import Dependencies, upstream_tables
from airflow_dq_provider.collect.inventory import apply_patterns, read_inventory
from airflow_dq_provider.collect.lineage import Lineage, add_lineage
from airflow_dq_provider.collect.masked_columns import find_withheld
from airflow_dq_provider.collect.objects import Inventory, Json, iso_time
from airflow_dq_provider.collect.profiles import add_profiles
from airflow_dq_provider.collect.reader import Reader
from airflow_dq_provider.collect.request import PARTS, Request
from airflow_dq_provider.collect.routines import read_routines
from airflow_dq_provider.collect.usage import read_usage
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Problem
from airflow_dq_provider.model.values import counted, utc_now
from airflow_dq_provider.spec.collected import FORMAT_VERSION

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collected:
    document: Json
    warnings: list[Problem]

    def counts(self) -> dict[str, int]:
        members = ("databases", "schemas", "tables", "functions", "procedures", "gaps")
        return {member: len(self.document[member]) for member in members}

    def text(self) -> str:
        return json.dumps(self.document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"

    def write(self, path: Path) -> None:
        """Replace the file in one step, so that a reader never sees half of it."""
        text = self.text()
        try:
            if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
                path.write_text(text, encoding="utf-8")
                return
            real = path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            partial = real.with_name(f".{real.name}.{os.getpid()}")
            try:
                partial.touch(real.stat().st_mode if real.exists() else 0o666)
                partial.write_text(text, encoding="utf-8")
                partial.replace(real)
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise ServiceError(f"{path} cannot be written: {error.strerror}.") from None


def check_writable(written: str) -> None:
    """Raise if the file cannot be written. Call it first, so that a typo does not waste a long run."""
    path, writable = Path(written), False
    with suppress(OSError, ValueError):
        if not written.endswith(("/", os.sep)) and not path.is_dir():
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            writable = folder.is_dir() and os.access(path if path.exists() else folder, os.W_OK)
    if not writable:
        raise invalid(None, f"'{written}' cannot be written. Name a file in a folder that this user may write to.")


def collect(warehouse: SnowflakeAdapter, request: Request) -> Collected:
    reader, now, parts = Reader(warehouse), utc_now(), request.parts
    inventory = read_inventory(reader, request.targets)
    inventory.routines = read_routines(reader, inventory)
    warnings = apply_patterns(inventory, request.patterns)
    log.info("Found %s in %s", counted(len(inventory.tables), "table"), counted(len(inventory.schemas), "schema"))
    account = snowsight.read_account(reader)
    snowsight.add_links(account, inventory)
    lineage = Lineage(reader, inventory)
    members = _optional_members(reader, inventory, request, account)
    if "lineage" in parts:
        add_lineage(reader, inventory, lineage)
    if "usage" in parts:
        usage = read_usage(reader, inventory.tables, now - request.lookback) or {}
        for name, table in inventory.tables.items():
            table.facts["usage"] = usage.get(name)
    withheld = None
    if "profile" in parts:
        withheld = find_withheld(reader, inventory, lineage, inventory.tables.values())
        add_profiles(reader, inventory, withheld, request.sampling)
    if "dmfs" in parts:
        members["dmfs"], attached = dmfs.add_dmfs(reader, inventory, now - request.lookback)
        dmfs.withhold_values(reader, inventory, lineage, withheld)
    else:
        attached = dmfs.read_from_account_usage(reader, inventory)
    dependencies = Dependencies(reader, inventory, lineage)
    edges = dependencies.read() | dependencies.measurements(attached)
    edges |= dependencies.loads() if "lineage" in parts else set()
    upstreams = upstream_tables(edges)
    document = {
        "format_version": FORMAT_VERSION,
        "collected_at": iso_time(now),
        "parts": [part for part in PARTS if part in parts],
        "since": iso_time(now - request.lookback) if parts & {"usage", "dmfs"} else None,
        "account": account,
        "databases": list(inventory.databases.values()),
        "schemas": _schemas(inventory, request),
        "tables": [t.to_json() | {"upstreams": upstreams.get(str(t.name), [])} for t in inventory.tables.values()],
        "functions": [routine.to_json() for routine in inventory.routines if routine.kind != "procedure"],
        "procedures": [routine.to_json() for routine in inventory.routines if routine.kind == "procedure"],
        "dependencies": [edge.to_json() for edge in sorted(edges)],
        **members,
        "gaps": [gap._asdict() for gap in reader.gaps],
    }
    return Collected(document, [*warnings, *reader.warnings()])


def _schemas(inventory: Inventory, request: Request) -> list[Json]:
    """Return the schemas that hold a collected object, and the empty ones that no pattern excludes."""
    filled = {name[:2] for name in (*inventory.tables, *(routine.name for routine in inventory.routines))}
    return [own for name, own in inventory.schemas.items() if name in filled or request.patterns.keep(name.object("*"))]


def _optional_members(reader: Reader, inventory: Inventory, request: Request, account: Json) -> Json:
    members: Json = {}
    if wanted := [part for part in ("tags", "policies") if part in request.parts]:
        set_tags = governance.read_tags(reader, inventory)
        adders = {"tags": governance.add_tags, "policies": governance.add_policies}
        members |= {part: adders[part](reader, inventory, set_tags) for part in wanted}
    if "streamlit" in request.parts:
        members["streamlits"] = snowsight.read_streamlits(reader, inventory, account, request.patterns)
    return members
