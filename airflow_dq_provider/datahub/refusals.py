"""Finds out what DataHub refuses. One bad proposal fails its whole batch, and the answer need not say which."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from airflow_dq_provider.model.errors import ServiceError

FORBIDDEN, INTERNAL_ERROR = 403, 500
_REFUSALS_IN_ORDER, _REFUSALS_IN_ALL = 3, 8
"""After the first number of refusals in a row, groups are tried at random. After the second, no more are tried."""


class RejectedError(ServiceError):
    """DataHub is up, but does not take what this request holds. Other requests may well succeed."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message, retryable=status == INTERNAL_ERROR)
        self.status = status


class UntriedError(RejectedError):
    """These proposals may be valid. They were not sent on their own, because DataHub had refused too many others."""


class GroupSender:
    """Sends groups of proposals in batches, and halves a rejected batch until the other groups are stored.

    ``datasets`` has the dataset of each group by its key, or "" if it has none. ``send`` takes the keys of one batch.
    """

    def __init__(self, send: Callable[[Sequence[str]], None], datasets: Mapping[str, str]) -> None:
        self._send, self._datasets = send, datasets
        self._pending = dict(datasets)
        self._errors: dict[str, ServiceError] = {}
        self._forbidden: set[str] = set()
        self._refused_in_a_row: list[str] = []

    def run(self, batches: Iterable[Sequence[str]]) -> dict[str, ServiceError]:
        """Return the error of each group that is not stored. After an outage, all the remaining ones have its error."""
        try:
            for batch in batches:
                self._halve(batch)
        except ServiceError as error:
            return self._errors | dict.fromkeys(self._pending, error)
        return self._errors

    def _halve(self, batch: Sequence[str]) -> None:
        while self._pending and len(refused := self._refused_in_a_row) >= _REFUSALS_IN_ORDER:
            if len(refused) == _REFUSALS_IN_ALL:
                last = self._errors[refused[-1]]
                raise UntriedError(f"the run stopped after {len(refused)} refusals in a row. The last was: {last}")
            self._try([_sample(self._pending, {self._datasets[key] for key in refused})])
        keys = [key for key in batch if key in self._pending]
        if keys and not self._try(keys) and (middle := len(keys) // 2):
            self._halve(keys[:middle])
            self._halve(keys[middle:])

    def _try(self, keys: Sequence[str]) -> bool:
        try:
            self._send(keys)
        except RejectedError as error:
            if len(keys) == 1:
                self._refuse(keys[0], error)
            return False
        self._refused_in_a_row.clear()
        for key in keys:
            del self._pending[key]
        return True

    def _refuse(self, key: str, error: RejectedError) -> None:
        """Once two groups of one dataset have been forbidden, its remaining groups count as forbidden too."""
        dataset, keys = self._datasets[key], [key]
        if error.status != FORBIDDEN or not dataset:
            self._refused_in_a_row.append(key)
        elif dataset in self._forbidden:
            keys = [other for other, its_dataset in self._pending.items() if its_dataset == dataset]
        else:  # A privilege on one dataset says nothing of the others, so this is no reason to stop.
            self._forbidden.add(dataset)
        for refused in keys:
            self._errors[refused] = error
            del self._pending[refused]


def _sample(pending: Mapping[str, str], refused_datasets: set[str]) -> str:
    """Return a group at random, from another dataset if possible. A fixed choice might never try a valid one."""
    by_dataset = defaultdict(list)
    for key, dataset in pending.items():
        by_dataset[dataset].append(key)
    return random.choice(by_dataset[random.choice(list(by_dataset.keys() - refused_datasets or by_dataset))])
