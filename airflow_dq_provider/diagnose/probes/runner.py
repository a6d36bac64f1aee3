"""Runs the probes side by side, waits once for all those that need a DMF run, and cleans up."""

from __future__ import annotations

import inspect
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from airflow_dq_provider.adapters.snowflake import SnowflakeAdapter
from airflow_dq_provider.adapters.snowflake.grants import schema_is_visible
from airflow_dq_provider.adapters.snowflake.refusals import is_unsupported
from airflow_dq_provider.diagnose.probes.environment import Environment, read_environment
from airflow_dq_provider.diagnose.probes.probe import (
    BrokenError,
    Finding,
    Probe,
    ProbeStatus,
    SkippedError,
    Waiting,
)
from airflow_dq_provider.diagnose.probes.workspace import Workspace
from airflow_dq_provider.model.errors import QueryTimeoutError, ServiceError, StatementError, invalid
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.values import counted, describe_duration

log = logging.getLogger(__name__)
_SHORTEST_PAUSE, _SECONDS_BETWEEN_NEWS = 0.2, 60


@dataclass(frozen=True)
class ProbeReport:
    environment: Environment
    findings: Sequence[Finding]
    """One for each probe, in their order. They hold none of the account's names."""
    leftovers: int
    """How many objects could not be dropped. The statements that drop them name the schema, so they are only logged."""
    interrupted: bool


def run_probes(
    warehouse: SnowflakeAdapter, schema: SchemaName, probes: Sequence[Probe], wait: timedelta, reader_role: str | None
) -> ProbeReport:
    """Run the probes in ``schema``. After Ctrl-C or an outage there is still a report, of what was settled."""
    if not schema_is_visible(warehouse, schema):
        raise invalid(
            None, f"the schema {schema} does not exist, or this role may not see it. Create it, or name another."
        )
    environment, workspace = read_environment(warehouse, schema), Workspace(warehouse, schema, reader_role)
    limit = describe_duration(round(wait.total_seconds()))
    log.info(
        "Running %s, which use the warehouse and wait up to %s for DMFs to run.\n"
        "They touch only what they make in %s, under names that start with %s, and drop it at the end.",
        *(counted(len(probes), "probe"), limit, schema, workspace.prefix),
    )
    run, interrupted, unfinished = _Run(workspace), False, f"What it waits for did not happen within {limit}."
    try:
        run.until_done(probes, wait)
    except KeyboardInterrupt:
        interrupted, unfinished = True, "The run was interrupted."
    except ServiceError as error:
        log.error("%s", error)  # It may name hosts and users, so it stays out of the report.
        unfinished = "The connection to Snowflake failed."
    finally:
        interrupted |= _clean_up(workspace)
        if workspace.leftovers:
            log.warning("Some objects may be left. To drop them, run:\n%s;", ";\n".join(workspace.leftovers))
    findings = [run.findings.get(probe) or Finding(probe, ProbeStatus.UNFINISHED, unfinished) for probe in probes]
    anonymous = [finding._replace(observed=environment.anonymised(finding.observed)) for finding in findings]
    return ProbeReport(environment, anonymous, len(workspace.leftovers), interrupted)


def _clean_up(workspace: Workspace) -> bool:
    """Return whether it was interrupted."""
    log.info("Dropping the probes' objects.")
    try:
        workspace.remove()
    except KeyboardInterrupt:
        return True
    except ServiceError as error:
        log.error("%s", error)
    return False


def _pause(waited: float) -> float:
    """After the first hour only the audit log is awaited, and the warehouse should be able to suspend in between."""
    return min(max(waited / 4, _SHORTEST_PAUSE), 20) if waited < 3600 else 1800


@dataclass
class _Run:
    workspace: Workspace
    findings: dict[Probe, Finding] = field(default_factory=dict)
    waiting: dict[Probe, Waiting[str]] = field(default_factory=dict)

    def until_done(self, probes: Sequence[Probe], wait: timedelta) -> None:
        for probe in (probe for probe in probes if probe.takes > wait):
            needed = describe_duration(round(probe.takes.total_seconds()))
            self.findings[probe] = Finding(probe, ProbeStatus.SKIPPED, f"It needs a --timeout of {needed}.")
        # Those that will wait go first, so that their DMFs run while the others work.
        ordered = sorted(probes, key=lambda probe: not inspect.isgeneratorfunction(probe.experiment))
        self.workspace.warehouse.map(self._step, [probe for probe in ordered if probe not in self.findings])
        started, next_news, seconds = time.monotonic(), 0.0, wait.total_seconds()
        while (pending := [probe for probe in probes if probe not in self.findings]) and (
            waited := time.monotonic() - started
        ) < seconds:
            if waited >= next_news:
                next_news = waited + _SECONDS_BETWEEN_NEWS
                done, left = len(self.findings), counted(math.ceil((seconds - waited) / 60), "minute")
                log.info("%s of %s are done. The others wait for Snowflake, for up to %s.", done, len(probes), left)
            time.sleep(min(_pause(waited), seconds - waited))
            self.workspace.warehouse.map(self._step, pending)

    def _step(self, probe: Probe) -> None:
        """Take a probe as far as it can go without waiting."""
        try:
            status, observed = probe.success, self._advance(probe)
        except BrokenError as error:
            status, observed = ProbeStatus.BROKEN, str(error)
        except SkippedError as error:
            status, observed = ProbeStatus.SKIPPED, str(error)
        except StatementError as error:
            status, observed = ProbeStatus.SKIPPED if is_unsupported(error) else ProbeStatus.UNFINISHED, str(error)
        except QueryTimeoutError as error:
            status, observed = ProbeStatus.UNFINISHED, str(error)
        except ServiceError:
            raise
        except Exception as error:
            log.debug("%s failed", probe.name, exc_info=True)
            status, observed = ProbeStatus.UNFINISHED, f"The probe itself failed: {type(error).__name__}: {error}"
        if observed is not None:
            self.findings[probe] = Finding(probe, status, observed)

    def _advance(self, probe: Probe) -> str | None:
        if probe not in self.waiting:
            started = probe.experiment(self.workspace)
            if isinstance(started, str):
                return started
            self.waiting[probe] = started
        try:
            return next(self.waiting[probe])
        except StopIteration as end:
            return str(end.value)
