"""Chooses the segments that account for the difference between two periods, or two sides of a comparison."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from airflow_dq_provider.explain.cells import Cells, ColumnSums, Question, Sums
from airflow_dq_provider.explain.concentration import MOST_SEGMENTS
from airflow_dq_provider.explain.dimensions import Term
from airflow_dq_provider.explain.explanation import Findings, Segment, percent
from airflow_dq_provider.explain.significance import Counts, is_significant

Statistic = Literal["count", "sum", "mean", "percentage"]
_LEAST_SHARE = 0.1
"""A segment must account for this much more of the change than its size would."""
_LEAST_DEVIATIONS = 3.5
_DISCOUNT_FOR_COST = 0.02
_LARGE_CHANGE, _NEARLY_ALL = 0.25, 0.9
_ROUNDING = 1e-13
_LEAST_SHIFT = 0.1
"""Of the largest shift in a distribution."""


class Sides(NamedTuple):
    """The measures of a movement. The baseline is the earlier period, or the other side."""

    size: float
    """The rows of both. The other members leave out those of groups that pass."""
    rows: float
    total: float
    baseline_rows: float
    baseline_total: float
    baseline_squares: float


@dataclass(eq=False, kw_only=True)
class Movement(Question):
    """Its measures are those of ``Sides``."""

    statistic: Statistic
    subject: str
    """What has moved, such as ``the row count``."""
    baseline: str
    """Where the baseline is, such as ``on the other side``."""
    is_copy: bool = False
    """Whether both sides should have the same rows, so that no difference is down to chance."""
    note: str | None = None
    direction: int = 0
    """1 if only a rise would explain the failure, and -1 if only a fall would."""

    @property
    def _is_average(self) -> bool:
        return self.statistic in ("mean", "percentage")

    def column_measures(self, sums: Sequence[str]) -> list[str]:
        """Count on each side the rows with a value that the other lacks, and add up the movements in both ways."""
        _, rows, total, baseline_rows, baseline_total, _ = sums
        alone = (f"CASE WHEN {a} = 0 THEN {b} ELSE 0 END" for a, b in ((baseline_rows, rows), (rows, baseline_rows)))
        return [*alone, f"ABS({total} - {baseline_total})"]

    def is_usable(self, column: ColumnSums) -> bool:
        """A column whose values have been replaced, as a day's or a batch's number is, only tells the sides apart."""
        *sums, new, gone, _ = column.totals
        whole = Sides(*sums)
        return super().is_usable(column) and not (new > whole.rows / 2 and gone > whole.baseline_rows / 2)

    def _change(self, own: Sides, whole: Sides) -> float:
        """Return a segment's part in the change. The parts of a column's values add up to the whole change."""
        if not self._is_average:
            return own.total - own.baseline_total
        if not (whole.rows and whole.baseline_rows):
            return 0
        usual = whole.baseline_total / whole.baseline_rows
        before = (own.baseline_total - usual * own.baseline_rows) / whole.baseline_rows
        return (own.total - usual * own.rows) / whole.rows - before

    def _change_sql(self, sums: Sequence[str], totals: Sequence[str]) -> str:
        _, rows, total, baseline_rows, baseline_total, _ = sums
        if not self._is_average:
            return f"({total} - {baseline_total})"
        all_rows, all_baseline = f"GREATEST({totals[1]}, 1)", f"GREATEST({totals[3]}, 1)"
        usual = f"{totals[4]} / {all_baseline}"
        before = f"({baseline_total} - {usual} * {baseline_rows}) / {all_baseline}"
        return f"(({total} - {usual} * {rows}) / {all_rows} - {before})"

    def score_sql(self, sums: Sequence[str], totals: Sequence[str]) -> str:
        """Rank by the share of the change less the share of the rows."""
        change, whole = self._change_sql(sums, totals), self._change_sql(totals, totals)
        return f"{change} * SIGN({whole}) - ABS({whole}) * {sums[0]} / GREATEST({totals[0]}, 1)"

    def relevant_sql(self, sums: Sequence[str]) -> str:
        return f"{sums[1]} + {sums[3]} > 0"

    def promise(self, sums: Sums, totals: Sums) -> float:
        """Return the variance that the segment explains, if it accounts for clearly more than its share."""
        own, whole = Sides(*sums), Sides(*totals)
        if not (change := self._change(whole, whole)):
            return 0
        explained, size = min(self._change(own, whole) / change, 1), own.size / whole.size
        return (explained - size) ** 2 / (size * (1 - size)) if explained - size >= _LEAST_SHARE else 0

    def conclude(self, cells: Cells) -> Findings:
        whole = Sides(*cells.totals or [0] * len(Sides._fields))
        if not whole.baseline_rows:
            return Findings(note=f"There are no rows {self.baseline} to compare with.")
        if not whole.rows:
            return Findings(note=f"There are no rows at all, against {whole.baseline_rows:,.0f} {self.baseline}.")
        value, baseline = (one or 0 for one in self._values(whole))
        if math.isclose(value, baseline, rel_tol=_ROUNDING) or self.direction * (value - baseline) < 0:
            return Findings(note=f"No movement explains it: {self._described(whole)}.")
        scores = {
            terms: score * math.exp(-_DISCOUNT_FOR_COST * cells.cost(terms))
            for terms, sums in cells.candidates()
            if (score := self.promise(sums, whole)) and self._is_beyond_chance(terms, Sides(*sums), whole, cells)
        }
        chosen: list[tuple[Term, ...]] = []
        left = 1.0
        for terms in sorted(scores, key=lambda terms: -scores[terms]):
            if left >= _LEAST_SHARE and all(_are_apart(terms, other) for other in chosen):
                chosen.append(terms)
                left -= self._change(Sides(*cells.sums[frozenset(terms)]), whole) / self._change(whole, whole)
        if not chosen:
            return Findings(note=f"The change is nowhere in particular: {self._described(whole)}.")
        segments = [self._segment(terms, Sides(*cells.sums[frozenset(terms)]), whole) for terms in chosen]
        return Findings(segments[:MOST_SEGMENTS], self.note)

    def _is_beyond_chance(self, terms: Sequence[Term], own: Sides, whole: Sides, cells: Cells) -> bool:
        change, whole_change = self._change(own, whole), self._change(whole, whole)
        if not self._is_average and _moved_alone(terms, own, cells):
            return True
        if self.is_copy:
            if self.statistic != "count":
                return True
            differing = Counts(own.size, min(abs(change), abs(whole_change)))
            return is_significant(differing, Counts(whole.size, abs(whole_change)), terms, cells)
        square = whole.baseline_squares / whole.baseline_rows
        if self._is_average:
            spread = max(square - (whole.baseline_total / whole.baseline_rows) ** 2, 0)
            variance = spread * (own.rows / whole.rows**2 + own.baseline_rows / whole.baseline_rows**2)
        elif self.statistic == "count":
            variance = own.total + own.baseline_total
        else:
            variance = square * (own.rows + own.baseline_rows)
        return abs(change - whole_change * own.size / whole.size) >= _LEAST_DEVIATIONS * math.sqrt(variance)

    def _values(self, own: Sides) -> tuple[float | None, float | None]:
        if not self._is_average:
            return own.total, own.baseline_total
        scale = 100 if self.statistic == "percentage" else 1
        return (
            scale * own.total / own.rows if own.rows else None,
            scale * own.baseline_total / own.baseline_rows if own.baseline_rows else None,
        )

    def _described(self, own: Sides) -> str:
        value, baseline = map(_shown, self._values(own))
        return f"{self.subject} is {value}, against {baseline} {self.baseline}"

    def _segment(self, terms: tuple[Term, ...], own: Sides, whole: Sides) -> Segment:
        change, whole_change = self._change(own, whole), self._change(whole, whole)
        value, baseline = (None if one is None else _rounded(one) for one in self._values(own))
        return Segment(
            terms,
            round(abs(change)) if self.statistic == "count" else None,
            int(max(own.rows, own.baseline_rows)),
            f"{self._described(own)}. That is {percent(change, whole_change)} of the difference",
            {"value": value, "baseline": baseline, "percentage_of_change": _rounded(100 * change / whole_change)},
        )


@dataclass(eq=False, kw_only=True)
class Shift(Movement):
    """For a distribution of text or booleans. Its one dimension is the compared column."""

    def is_usable(self, column: ColumnSums) -> bool:
        return Question.is_usable(self, column)

    def score_sql(self, sums: Sequence[str], totals: Sequence[str]) -> str:
        return f"ABS({sums[1]} * {totals[3]} - {sums[3]} * {totals[1]})"

    def conclude(self, cells: Cells) -> Findings:
        whole = Sides(*cells.totals or [0] * len(Sides._fields))
        if not (whole.rows and whole.baseline_rows):
            return super().conclude(cells)
        shifts = []
        for terms, sums in cells.candidates():
            own = Sides(*sums)
            ours, theirs = (own.rows, whole.rows), (own.baseline_rows, whole.baseline_rows)
            value, baseline = (100 * part / rows for part, rows in (ours, theirs))
            finding = f"the share of the values is {percent(*ours)}, against {percent(*theirs)} {self.baseline}"
            details = {"value": _rounded(value), "baseline": _rounded(baseline)}
            rows = int(max(own.rows, own.baseline_rows))
            shifts.append((abs(value - baseline), Segment(terms, None, rows, finding, details)))
        shifts.sort(key=lambda shift: -shift[0])
        segments = [segment for size, segment in shifts[:MOST_SEGMENTS] if size > _LEAST_SHIFT * shifts[0][0]]
        return Findings(segments, None if segments else "The difference is nowhere in particular.")


def _moved_alone(terms: Sequence[Term], own: Sides, cells: Cells) -> bool:
    """Whether a value's total moved a lot while its column's other values stood still, which even few rows can show."""
    change, all_changes = abs(own.total - own.baseline_total), cells.columns[terms[0].dimension].totals[-1]
    is_large = change >= _LARGE_CHANGE * abs(own.baseline_total) and max(own.rows, own.baseline_rows) > 1
    return len(terms) == 1 and is_large and change >= _NEARLY_ALL * all_changes


def _are_apart(terms: Sequence[Term], others: Sequence[Term]) -> bool:
    """Whether two segments can have no row in common."""
    return any(one.dimension == other.dimension and one != other for one in terms for other in others)


def _rounded(number: float) -> float:
    """Sums of floats are right to about this many digits."""
    number = float(f"{number:.12g}")
    return int(number) if number.is_integer() else number


def _shown(number: float | None) -> str:
    if number is None:
        return "absent"
    digits = f"{number:.2f}" if abs(number) >= 100 else f"{number:.4g}"
    return f"{Decimal(digits).normalize():,f}"
