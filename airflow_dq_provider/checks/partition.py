"""The SQL condition that narrows a check to one run's rows, such as ``day = '2024-03-10'``."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from airflow_dq_provider.checks.groups.periods import periods_needed
from airflow_dq_provider.metrics.binding import BoundAssertion, Names
from airflow_dq_provider.metrics.date_limits import limit_warnings
from airflow_dq_provider.metrics.time_filters import before_latest_period
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.fragment import Fragment
from airflow_dq_provider.model.names import Name, TableRef
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.result import Result, Status, Verdict
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.spec.slips import sql_warnings
from airflow_dq_provider.sql.dialect import Dialect

_OWN_PAST = (
    "each partition is compared only with its own earlier results. On a new partition, an assertion with a change or "
    "learned bounds is therefore 'learning', and blocks nothing. Check such assertions without a partition, or give "
    "them 'per' to compare a day with earlier days."
)
_HIDDEN_PERIODS = (
    "the partition also filters out the rows of the earlier periods that 'per' compares with. If the partition selects "
    "a time, write it with the same column as 'per'. Otherwise check this assertion without a partition."
)


class Partition:
    """It must be one condition in the SQL of every platform whose rows it narrows. ``text`` is None without one."""

    def __init__(self, written: str | None, assertions: Iterable[Assertion]) -> None:
        if written is not None and "{{" in written:
            raise invalid(None, "partition holds '{{'. Only operators fill in templates: write the value out.")
        used = {assertion.entity.platform for assertion in assertions}
        platforms = [platform for platform in PLATFORMS if platform in used] or [SNOWFLAKE.name]
        self._fragments = {} if written is None else {platform: _parsed(written, platform) for platform in platforms}
        self.text = next((fragment.text for fragment in self._fragments.values()), None)

    def predicate(self, bound: BoundAssertion) -> str | None:
        """The condition in brackets and in the names of the table's columns, unless it does not apply."""
        if not self._fragments or bound.ignores_partition:
            return None
        return _names(bound).filter(self._fragments[bound.dialect.platform.name], None)[0]

    def over_periods(self, bound: BoundAssertion, now: datetime) -> str | None:
        """As ``predicate``, but a condition on the column of ``per`` lets the periods before the judged one through."""
        predicate, assertion = self.predicate(bound), bound.assertion
        if not (predicate and assertion.per and bound.time_column and periods_needed(assertion) > 1):
            return predicate
        if not self._names_time_of(bound):
            return predicate
        if len(self._columns(bound)) > 1:
            message = f"it names {assertion.per.field} beside other columns, and so hides the earlier periods"
            raise invalid(
                None, f"{message} that 'per' compares with. Leave that column out, and set the time with now."
            )
        return f"({predicate} OR {before_latest_period(assertion, bound.time_column, bound.dialect, now)})"

    def _names_time_of(self, bound: BoundAssertion) -> bool:
        assert bound.assertion.per
        return _names(bound).column(bound.assertion.per.field, None).name in self._columns(bound)

    def _columns(self, bound: BoundAssertion) -> dict[str, Name]:
        """Return the table's columns that the condition names, as it writes them, by their stored names."""
        platform = bound.dialect.platform
        mentions = self._fragments[platform.name].mentions
        names = (one.parts[-1] for one in mentions if one.kind == "column" and not one.nested)
        return {stored: name for name in names if (stored := name.pick(bound.table.columns, platform.fold))}

    def on_their_side(self, bound: BoundAssertion) -> BoundAssertion:
        """Return a comparison with the condition in the filter of its other side, and any other assertion as it is."""
        if len(bound.sides) < 2 or not self._fragments:
            return bound
        ours, theirs = bound.sides
        try:
            for name in self._columns(ours).values():
                _names(theirs).column(name, None)
            kept = " AND ".join(filter(None, (self.predicate(theirs), theirs.filter)))
        except InvalidInputError as error:
            raise invalid(None, f"it applies to both sides of a comparison, and {error.problems[0].message}") from None
        return replace(bound, sides=(ours, replace(theirs, filter=f"({kept})")))

    def warnings(self, narrowed: Iterable[BoundAssertion]) -> Iterator[Problem]:
        """Yield warnings about likely mistakes in the condition, once for each table that it applies to."""
        seen = set()
        for bound in narrowed if self._fragments else ():
            if bound.table.name not in seen:
                seen.add(bound.table.name)
                fragment, location = self._fragments[bound.dialect.platform.name], bound.assertion.at("entity")
                yield from sql_warnings(fragment.text, "the partition", location)
                table, columns = bound.assertion.entity.table, bound.table.columns.items()
                for limit in fragment.date_limits:
                    yield from limit_warnings(limit, table, columns, "the partition", location)

    def no_baseline_warnings(self, results: Iterable[Result], bound: Mapping[str, BoundAssertion]) -> Iterator[Problem]:
        """Yield a warning where the partition may be why a result had nothing to be compared with."""
        for result in results if self._fragments else ():
            assertion, is_learning = result.assertion, result.status is Status.LEARNING
            had_nothing = is_learning or (assertion.type == "volume" and result.verdict.previous == 0)
            if is_learning and not assertion.per:
                yield warning(None, _OWN_PAST)
            elif assertion.per and had_nothing and not self._names_time_of(bound[assertion.id]):
                yield warning(assertion.at("per"), _HIDDEN_PERIODS)

    def on_whole_table(self, verdict: Verdict) -> Verdict:
        """Return the verdict with a note that the partition was ignored, if there is a partition."""
        if self.text is None:
            return verdict
        return verdict.noted("it has no filters, so the partition does not apply")


def _names(bound: BoundAssertion) -> Names:
    return Names(_OneTable(bound.table, bound.dialect), TableRef.exactly(bound.table.name))


class _OneTable:
    """A catalog that knows only the checked table. Others in the condition are taken as they are written."""

    def __init__(self, table: Table, dialect: Dialect) -> None:
        self._table, self.dialect = table, dialect

    def table(self, ref: TableRef) -> Table | None:
        fold = self.dialect.platform.fold
        own = all(part.pick([stored], fold) is not None for part, stored in zip(ref, self._table.name, strict=True))
        return self._table if own else None

    def explain_missing(self, ref: TableRef) -> str:
        return f"{ref} was not looked up."


def _parsed(written: str, platform: str) -> Fragment:
    from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_filter

    try:
        return parse_filter(written, platform)
    except SqlRefusedError as error:
        raise invalid(None, f"partition {error}.") from None
