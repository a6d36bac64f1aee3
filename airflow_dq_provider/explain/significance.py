"""Whether failing rows gather in a segment more than chance would have them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from airflow_dq_provider.explain.cells import Cells
from airflow_dq_provider.explain.dimensions import Term

FALSE_ALARMS = 0.005
"""If rows fail at random, this is the most often that any segment is named."""


class Counts(NamedTuple):
    rows: float
    failing: float

    @property
    def passing(self) -> float:
        return self.rows - self.failing

    def without(self, part: Counts) -> Counts:
        return Counts(self.rows - part.rows, self.failing - part.failing)


def separation(segment: Counts, whole: Counts) -> float:
    """Return the log-likelihood that is gained by giving a segment a failure rate of its own, if that is higher."""
    if segment.failing * whole.rows <= whole.failing * segment.rows:
        return 0.0
    return _log_likelihood(segment) + _log_likelihood(whole.without(segment)) - _log_likelihood(whole)


def _log_likelihood(counts: Counts) -> float:
    return sum(part * math.log(part / counts.rows) for part in (counts.failing, counts.passing) if part > 0)


def is_significant(segment: Counts, whole: Counts, terms: Sequence[Term], cells: Cells) -> bool:
    """Apply Fisher's exact test, with Bonferroni's correction for every segment that could have been named.

    Half of ``FALSE_ALARMS`` goes to single values and half to pairs. Each half is shared equally among the columns, or
    pairs of columns, and then among their values. So a column with many values does not hide one with few.
    """
    tried = 2 * math.comb(len(cells.columns), len(terms)) * math.prod(cells.columns[t.dimension].values for t in terms)
    return _log_tail(segment, whole) + math.log(tried) < math.log(FALSE_ALARMS)


def _log_tail(segment: Counts, whole: Counts) -> float:
    """Return a close upper bound on the logarithm of the chance that so many failing rows, or more, fall in it."""
    rest = whole.without(segment)
    # Each further term of the hypergeometric tail is at most this share of the one before.
    ratio = segment.passing * rest.failing / ((segment.failing + 1) * (max(rest.passing, 0) + 1))
    if ratio >= 1 or min(*segment, rest.failing, rest.passing, segment.passing) < 0:
        return 0.0
    return _log_choose(segment) + _log_choose(rest) - _log_choose(whole) - math.log1p(-ratio)


def _log_choose(counts: Counts) -> float:
    return math.lgamma(counts.rows + 1) - math.lgamma(counts.failing + 1) - math.lgamma(counts.passing + 1)
