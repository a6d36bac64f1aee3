"""The exceptions of this package. They are of two kinds: bad input, and a service that failed."""

from __future__ import annotations

from collections.abc import Iterable

from airflow_dq_provider.model.problems import Location, Problem, sorted_problems, strict_errors


class DataQualityError(Exception):
    """Base of every error that this package raises on purpose."""


class InvalidInputError(DataQualityError):
    """Files or flags are wrong, so nothing was done and a retry cannot help."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted_problems(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @property
    def errors(self) -> list[Problem]:
        """The problems that stopped the run, without the warnings."""
        return [problem for problem in self.problems if problem.level == "error"]


class MissingObjectError(InvalidInputError):
    """The files name a table or a column that the warehouse does not have, or not yet."""


class ServiceError(DataQualityError):
    """A warehouse, the history database or DataHub failed. A retry may help."""

    def __init__(self, message: str, *, retryable: bool = True) -> None:
        super().__init__(message)
        self.retryable = retryable
        """True if a retry may succeed, as after an outage. False if it cannot, as with a wrong password."""


class StatementError(ServiceError):
    """The database is up, and refused or failed this one statement."""

    def __init__(self, message: str, *, missing: bool = False, retryable: bool = False) -> None:
        super().__init__(message, retryable=retryable)
        self.missing = missing
        """The statement names an object that does not exist, or that our role may not see."""


class QueryTimeoutError(ServiceError):
    """A statement ran past ``query_timeout``, and was cancelled."""


class CancelledError(ServiceError):
    """Someone stopped the run."""


class UnpopulatedViewError(StatementError):
    """A materialized view has never been refreshed, so it cannot be read."""


def invalid(location: Location | None, message: str) -> InvalidInputError:
    return InvalidInputError([Problem(location, message)])


def raise_on_errors(problems: Iterable[Problem], *, strict: bool = False) -> tuple[Problem, ...]:
    """Return the problems if they are all warnings, and ``strict`` lets them pass. Otherwise raise them together."""
    ordered = sorted_problems(problems)
    ordered += strict_errors(ordered) if strict else ()
    if any(problem.level == "error" for problem in ordered):
        raise InvalidInputError(ordered)
    return ordered
