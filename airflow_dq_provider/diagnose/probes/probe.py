"""What a probe is, and what it can find."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import NamedTuple, TypeVar

from airflow_dq_provider.diagnose.probes.workspace import Workspace, is_answer
from airflow_dq_provider.model.errors import ServiceError

T = TypeVar("T")
Waiting = Generator[None, None, T]
"""Work that needs a scheduled DMF run. It yields each time that it has looked and must wait longer."""
Experiment = Callable[[Workspace], str | Waiting[str]]
"""Returns a sentence on what happened."""


class BrokenError(Exception):
    """Snowflake did not do what we assume. The message says what it did."""


class SkippedError(Exception):
    """The probe needs something that this run was not given, such as a second role. The message says what."""


class ProbeStatus(str, Enum):
    HELD = "held"
    BROKEN = "broken"
    RECORDED = "recorded"
    """It answers a question on which the product assumes nothing."""
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"
    """It was started and settled nothing: a privilege was missing, the time ran out, or the run was stopped."""


@dataclass(frozen=True)
class Probe:
    assumption: str
    consequence: str
    """What goes wrong in the product if the assumption does not hold."""
    experiment: Experiment
    success: ProbeStatus = ProbeStatus.HELD
    takes: timedelta = timedelta(0)
    """It is skipped unless the run may wait at least this long."""

    @property
    def name(self) -> str:
        return self.experiment.__name__


class Finding(NamedTuple):
    probe: Probe
    status: ProbeStatus
    observed: str

    def to_json(self) -> dict[str, str]:
        return {
            "name": self.probe.name,
            "status": self.status.value,
            "assumption": self.probe.assumption,
            "observed": self.observed,
            "consequence": self.probe.consequence,
        }


def assumes(assumption: str, *, otherwise: str, takes: timedelta = timedelta(0)) -> Callable[[Experiment], Probe]:
    """Make a probe of something that the product relies on."""
    return lambda experiment: Probe(assumption, otherwise, experiment, ProbeStatus.HELD, takes)


def asks(question: str, *, either_way: str, takes: timedelta = timedelta(0)) -> Callable[[Experiment], Probe]:
    """Make a probe whose answer is only recorded. ``either_way`` says why the product copes with any answer."""
    return lambda experiment: Probe(question, either_way, experiment, ProbeStatus.RECORDED, takes)


def verdict(holds: object, observed: str) -> str:
    """Return what was observed, or end the probe as broken with it."""
    if not holds:
        raise BrokenError(observed)
    return observed


def describe_acceptance(refusals: Mapping[str, str | None]) -> str:
    """Say which of several forms Snowflake took. Each has its refusal, or None."""
    taken = [form for form, refusal in refusals.items() if not refusal]
    refused = [form for form in refusals if form not in taken]
    return " ".join(
        f"It {verb} {', '.join(forms)}." for verb, forms in (("takes", taken), ("refuses", refused)) if forms
    )


@contextmanager
def must_work() -> Iterator[None]:
    """Mark the step that is being tested. A failure there breaks the assumption; elsewhere it settles nothing."""
    try:
        yield
    except ServiceError as error:
        if not is_answer(error):
            raise
        raise BrokenError(f"Snowflake refused: {error}") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise BrokenError(f"We could not read Snowflake's answer: {type(error).__name__}: {error}") from None
