"""Chooses the segments in which failing rows gather."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airflow_dq_provider.explain.cells import Cells, Question, Sums
from airflow_dq_provider.explain.dimensions import Term
from airflow_dq_provider.explain.explanation import Findings, Segment, percent
from airflow_dq_provider.explain.significance import Counts, is_significant, separation
from airflow_dq_provider.model.values import counted

MOST_SEGMENTS = 5
_LEAST_ODDS_RATIO = 2.5
"""On a large table, 1.1% against 1.0% is significant and tells nobody anything."""
_LEAST_SHARE_OF_FIRST, _LEAST_SHARE_OF_OTHERS = 0.01, 0.03
_NEARLY_ALL = 0.9

_Candidate = tuple[tuple[Term, ...], Counts]


@dataclass(eq=False, kw_only=True)
class Concentration(Question):
    """Its two measures are 1 on each row that is checked, and 1 on each that fails."""

    is_about_nulls: bool = False

    def score_sql(self, sums: Sequence[str], totals: Sequence[str]) -> str:
        """This is ``separation``, without the part that is the same for every segment."""
        (rows, failing), (all_rows, all_failing) = sums, totals
        parts = (
            f"({part}) * LN(GREATEST({part}, 0.5) / GREATEST({size}, 0.5))"
            for size, bad in ((rows, failing), (f"{all_rows} - {rows}", f"{all_failing} - {failing}"))
            for part in (bad, f"{size} - ({bad})")
        )
        is_higher = f"{failing} * {all_rows} > {all_failing} * {rows}"
        return f"CASE WHEN {is_higher} THEN {' + '.join(parts)} ELSE -{all_rows} END"

    def relevant_sql(self, sums: Sequence[str]) -> str:
        return f"{sums[1]} > 0"

    def worth_ranking_sql(self, sums: Sequence[str]) -> str:
        return self.relevant_sql(sums)

    def promise(self, sums: Sums, totals: Sums) -> float:
        return separation(Counts(*sums), Counts(*totals)) if sums[1] > 1 else 0

    def conclude(self, cells: Cells) -> Findings:
        if not cells.totals or not (whole := Counts(*cells.totals)).failing:
            return Findings(note="No single row is at fault, unless the table has changed since it was measured.")
        if not whole.passing:
            return Findings(note="Every row fails, so the failing rows gather nowhere in particular.")
        candidates = [(terms, Counts(*sums)) for terms, sums in cells.candidates()]
        chosen = list(_choose(candidates, whole, cells))
        if chosen and self.is_about_nulls and _is_missing_together(chosen[0], whole):
            # That says which rows they are, and would hide every segment that says where they come from.
            with_values = [one for one in candidates if all(term.text is not None for term in one[0])]
            chosen = [chosen[0], *_choose(with_values, whole, cells)][:MOST_SEGMENTS]
        if chosen:
            return Findings([_segment(terms, counts, whole) for terms, counts in chosen])
        searched = counted(len(cells.columns), "column")
        return Findings(note=f"The failing rows gather nowhere in particular ({searched} searched).")


def _choose(candidates: Sequence[_Candidate], whole: Counts, cells: Cells) -> Iterator[_Candidate]:
    """Yield the segment that best separates the failing rows for its cost, then the best for those left, and so on.

    A segment that merely overlaps an earlier one has no failing rows left, and so is never named.
    """
    left, rest, least = dict(candidates), whole, _LEAST_SHARE_OF_FIRST * whole.failing
    counts = dict(candidates)
    for _ in range(MOST_SEGMENTS):
        scores = {
            terms: separation(own, rest) - cells.cost(terms)
            for terms, own in left.items()
            if own.failing >= least and _stands_out(own, rest) and is_significant(own, rest, terms, cells)
        }
        if not scores:
            return
        best = max(scores, key=scores.__getitem__)
        yield best, counts[best]
        rest, least = rest.without(left.pop(best)), _LEAST_SHARE_OF_OTHERS * whole.failing
        for terms, own in left.items():
            shared = min(own.failing, counts[best].failing, *_most_shared(terms, best, cells))
            left[terms] = own.without(Counts(shared, shared))


def _stands_out(segment: Counts, whole: Counts) -> bool:
    rest = whole.without(segment)
    return segment.failing * rest.passing >= _LEAST_ODDS_RATIO * rest.failing * segment.passing


def _most_shared(terms: Sequence[Term], others: Sequence[Term], cells: Cells) -> Iterator[float]:
    """Yield upper bounds on how many failing rows two segments share."""
    for one in terms:
        for other in (other for other in others if other != one):
            if sums := cells.sums.get(frozenset([one, other])):
                yield Counts(*sums).failing
            elif one.dimension == other.dimension or (one in cells.anchors and other in cells.anchors):
                yield 0


def _is_missing_together(candidate: _Candidate, whole: Counts) -> bool:
    """Whether the segment is another column's NULLs, and those are nearly the same rows as the failing ones."""
    terms, counts = candidate
    return terms[0].text is None and len(terms) == 1 and counts.failing >= _NEARLY_ALL * max(counts.rows, whole.failing)


def _segment(terms: tuple[Term, ...], counts: Counts, whole: Counts) -> Segment:
    rest = whole.without(counts)
    elsewhere = percent(rest.failing, rest.rows) if rest.failing else "none"
    finding = (
        f"{counts.failing:,.0f} of {counted(int(counts.rows), 'row')} fail "
        f"({percent(counts.failing, counts.rows)}, against {elsewhere} elsewhere). "
        f"They are {percent(counts.failing, whole.failing)} of the failing rows"
    )
    details = {"failing_elsewhere": int(rest.failing), "rows_elsewhere": int(rest.rows)}
    return Segment(terms, int(counts.failing), int(counts.rows), finding, details)
