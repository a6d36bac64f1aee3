"""Sets and lifts the mutes that the page asks for."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException
from pydantic import BaseModel, Field

from airflow_dq_provider.api import mutes
from airflow_dq_provider.api.session import Session
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import InvalidInputError
from airflow_dq_provider.outcomes.mutes import Mutes, lift
from airflow_dq_provider.plugin.pages import Pages
from airflow_dq_provider.plugin.settings import read_settings
from airflow_dq_provider.plugin.sources import open_session
from airflow_dq_provider.spec.flags import end_time

log = logging.getLogger(__name__)


class Subject(BaseModel):
    """An assertion, or one partition of it."""

    project: str
    assertion: str
    partition: str | None = None


class NewMute(Subject):
    until: str = Field(max_length=100)
    reason: str = Field(max_length=1000)


def set_mute(pages: Pages, wanted: NewMute, user: str) -> None:
    with _opened(pages, wanted) as (session, assertion):
        until = end_time(wanted.until, "the end")
        mutes.mute(session, [assertion], until=until, reason=wanted.reason, by=user, partition=wanted.partition)


def lift_mute(pages: Pages, subject: Subject, user: str) -> None:
    """Lift just this one. ``unmute`` without a partition would take those of the assertion's partitions with it."""
    with _opened(pages, subject) as (session, assertion):
        history, key = session.services.require_history(), (assertion.id, subject.partition)
        found = [one for one in Mutes(history).all if (one.assertion_id, one.partition) == key]
        lift(history, found, by=user, reason=None)


@contextmanager
def _opened(pages: Pages, subject: Subject) -> Iterator[tuple[Session, Assertion]]:
    """Open the subject's project, and turn any failure into an answer that the page can show."""
    source = None
    try:
        # Only its name on the page will do. The name in dq.yml may be that of several environments.
        if not (source := next((one for one in read_settings().sources if one.name == subject.project), None)):
            raise HTTPException(404, "There is no such project. Reload the page.")
        with open_session(source) as session:
            assertion = next((one for one in session.project.selected if one.id == subject.assertion), None)
            if assertion is None:
                raise HTTPException(404, "The project's files no longer have this assertion. Reload the page.")
            yield session, assertion
    except HTTPException:
        raise
    except InvalidInputError as error:
        message = " ".join(problem.message for problem in error.errors)
        raise HTTPException(400, message[:1].upper() + message[1:]) from None
    except Exception:
        # A driver's message may hold hosts, users or secrets.
        log.exception("A mute of %s could not be written", subject.assertion)
        advice = "The page's connection must be allowed to write to it. The API server's log has the cause."
        raise HTTPException(503, f"The history could not be written. {advice}") from None
    finally:
        if source:
            pages.forget(source)
