"""``diff``: compares the files with an earlier version of them, without a connection to any table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from airflow_dq_provider.api.session import Session
from airflow_dq_provider.diff.differences import Difference, Version, differences
from airflow_dq_provider.diff.flips import Flip, flips
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import CancelledError, InvalidInputError, ServiceError, raise_on_errors
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.spec.selection import choose


@dataclass(frozen=True)
class Diff:
    differences: Sequence[Difference]
    flips: Sequence[Flip] | None
    """None if history was not read."""
    problems: Sequence[Problem]

    def to_json(self) -> dict[str, Any]:
        return {
            "differences": [one.to_json() for one in self.differences],
            "flips": None if self.flips is None else [one.to_json() for one in self.flips],
        }


def diff(
    session: Session,
    path: Path,
    base: Version,
    *,
    select: Sequence[str] = (),
    exclude: Sequence[str] = (),
    use_history: bool | None = None,
) -> Diff:
    """Compare the session's project, which was loaded from ``path``, with its base.

    Both must be loaded whole, since an edit may be just what takes an assertion out of the selection. Unless
    ``use_history`` says, history is read only if it is a SQLite file or the caller has named it.
    """
    old, new, access = base, Version(session.project, path), session.access
    problems = [*new.project.warnings, *old.project.warnings]
    chosen = choose([*old.project.loaded, *new.project.loaded], select, exclude, problems)
    raise_on_errors(problems)
    selected = set(map(id, chosen))
    found = [one for one in differences(old, new) if id(one.before) in selected or id(one.after) in selected]
    if use_history is None:
        use_history = bool(access.history_conn) or urls.scheme_of(new.project.settings.history or "") == "sqlite"
    flipped = None
    if use_history:
        try:
            flipped = _flips(
                found, Session(new.project, replace(access, datahub=False, datahub_conn=None, alerts_from=None))
            )
        except CancelledError:
            raise
        except (ServiceError, InvalidInputError) as error:
            problems.append(warning(None, f"history could not be read, so no flipped verdict is listed. {error}"))
    return Diff(found, flipped, list(dict.fromkeys(problems)))


def _flips(found: Sequence[Difference], session: Session) -> list[Flip] | None:
    with session:
        history = session.services.require_history()
        history.stop_writing()
        return flips(found, history) if history.require_readable(may_create=False) else None
