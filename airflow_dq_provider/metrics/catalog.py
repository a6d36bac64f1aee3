"""Every metric, once, in the pieces of SQL that each platform's ``Dialect`` spells.

A new metric is a row of ``METRICS`` and its cases in the tests. A custom DMF is named by the hash of its SQL, so
editing a row makes ``apply`` replace that metric's DMFs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from airflow_dq_provider.metrics.periods import Periods, instant_micros
from airflow_dq_provider.metrics.reading import any_of
from airflow_dq_provider.metrics.scope import Ratio, Scope
from airflow_dq_provider.model.tables import TIMES, Family

Sql = Callable[[Scope], str]
Unit = Literal["count", "percentage", "length", "column", "fraction", "expression", "query"]
"""``column`` is a number of the column's own kind, whole if that is. The last two are whatever a user's SQL gives."""
_NUMBERS = (Family.NUMBER,)
_TEXT = (Family.TEXT,)
_HAVE_LENGTHS = (Family.TEXT, Family.NUMBER, Family.ARRAY)
_NUMBER_TYPES = ("NUMBER", "FLOAT")
_ZONED_TYPES = ("TIMESTAMP_LTZ", "TIMESTAMP_TZ")
SCALAR_TYPES = (*_NUMBER_TYPES, *_ZONED_TYPES, "TIMESTAMP_NTZ", "DATE", "VARCHAR")
"""The types that Snowflake's general-purpose system DMFs take. BOOLEAN is not among them."""
COPIES = "DQ_COPIES"
"""How many rows have a value. A query for repeated rows has to add this column on a platform without QUALIFY."""


@dataclass(frozen=True)
class Metric:
    unit: Unit
    value: Callable[[Scope], str | Ratio]
    """An aggregate over the scope's rows, or over ``source``. A percentage is a ratio, not yet multiplied by 100."""
    about: str = field(kw_only=True)
    """What it measures, for the manual's list of metrics."""
    accepts: tuple[Family, ...] | None = None
    zero_on_no_rows: bool = False
    source: Sql | None = None
    """Its own FROM clause, for a metric that needs grouping."""
    counted_rows: Sql | None = None
    """What follows FROM to give the rows that it counts."""
    counted_test: Sql | None = None
    """The test for those rows, if the metric is their number or their share."""
    extreme_of: Sql | None = None
    """For a minimum or maximum, the value that each row contributes."""
    skips_nan: bool = False
    """Whether it can be a number although one of the values is NaN."""
    system: str | None = None
    """The system DMF that gives our answer on every unfiltered table whose columns are of ``system_types``."""
    system_types: tuple[str, ...] = SCALAR_TYPES
    in_datahub: bool = False
    """Whether DataHub has a field metric of this name. It refuses any other, so those are sent as custom assertions."""
    compares_rows: bool = False
    """Whether a row's being at fault depends on the other rows."""
    of_copies: Callable[[Scope], str | Ratio] | None = None
    """For a metric of repeated values: its value as an aggregate over ``copies``."""


def _as_percentage(count: str) -> str:
    return f"`{count}` as a percentage of all rows."


def _counting(
    stem: str,
    test: Sql,
    accepts: tuple[Family, ...] | None,
    system_types: tuple[str, ...] = (),
    *,
    where: str,
    in_datahub: bool = False,
    compares_rows: bool = False,
) -> dict[str, Metric]:
    """Two metrics: the count of the rows that meet a test, and their share of all. ``where`` is the test in words."""

    def counted_rows(scope: Scope) -> str:
        return scope.where(test(scope))

    return {
        f"{stem}_count": Metric(
            "count",
            lambda scope: scope.count(test(scope)),
            accepts,
            zero_on_no_rows=True,
            counted_rows=counted_rows,
            counted_test=test,
            about=f"The number of rows where the column is {where}.",
            system=f"{stem.upper()}_COUNT" if system_types else None,
            system_types=system_types,
            in_datahub=in_datahub,
            compares_rows=compares_rows,
        ),
        # No system DMF here: Snowflake keeps six decimals of a share, so one bad row in millions would read as none.
        f"{stem}_percentage": Metric(
            "percentage",
            lambda scope: Ratio(scope.count(test(scope)), scope.count()),
            accepts,
            zero_on_no_rows=True,
            counted_rows=counted_rows,
            counted_test=test,
            about=_as_percentage(f"{stem}_count"),
            in_datahub=in_datahub,
            compares_rows=compares_rows,
        ),
    }


def _outlier(reach: int) -> Sql:
    """Beyond the quartiles by ``reach`` times their distance from the median. Under 100 values nothing is."""

    def test(scope: Scope) -> str:
        sql = scope.dialect
        x = sql.without_nan(sql.as_float(scope.x))
        q1, q2, q3 = (sql.percentile(x, at) for at in (0.25, 0.5, 0.75))
        enough = f"{sql.count_beside_percentile(x)} >= 100"
        low, high = (
            sql.summary(f"CASE WHEN {enough} THEN {q} + {reach} * ({q} - {q2}) END", scope.rows) for q in (q1, q3)
        )
        return f"{x} < {low} OR {x} > {high}"

    return test


def _extreme(aggregate: str, about: str) -> Metric:
    def value(scope: Scope) -> str | Ratio:
        found = f"{aggregate}({scope.kept(scope.x)})"
        if scope.type.time_kind:  # In seconds since 1970.
            return Ratio(instant_micros(scope.dialect, found, scope.type, scope.timezone), "MAX(1000000)")
        # A driver would widen the 32-bit float 0.1 to 0.100000001.
        return scope.dialect.as_text(found) if scope.dialect.is_single_float(scope.type) else found

    return Metric(
        "column",
        value,
        (*_NUMBERS, *TIMES),
        extreme_of=lambda scope: scope.x,
        skips_nan=True,
        in_datahub=True,
        about=about,
    )


def _sum(scope: Scope) -> str:
    return scope.dialect.total(scope.kept(scope.x), scope.type)


def _mean(scope: Scope) -> str | Ratio:
    x = scope.kept(scope.x)
    return f"AVG({x})" if scope.type.name == "FLOAT" else Ratio(_sum(scope), f"COUNT({x})")


def _median(scope: Scope) -> str:
    sql, x = scope.dialect, scope.kept(scope.x)
    # As for a minimum, the 32-bit float 0.1 is not to be widened to 0.100000001.
    return sql.median(sql.as_float(sql.as_text(x)) if sql.is_single_float(scope.type) else x, scope.type, scope.rows)


def _percentile(scope: Scope) -> str:
    assert scope.percentile is not None
    sql, x, fraction = scope.dialect, scope.kept(scope.x), scope.percentile.scaleb(-2)
    if scope.type.name == "NUMBER":
        return sql.exact_percentile(x, scope.type, scope.rows, fraction)
    floats = sql.as_float(sql.as_text(x) if sql.is_single_float(scope.type) else x)
    return sql.float_percentile(floats, scope.rows, fraction)


def _periods(scope: Scope) -> Periods:
    assert scope.period
    return Periods(scope.period, scope.timezone, scope.type)


def _distinct(scope: Scope) -> str:
    return f"COUNT(DISTINCT {scope.kept(scope.keys[0].sql)})"


def _duplicates(scope: Scope) -> str:
    return scope.dialect.subquery(f"SELECT {scope.key} FROM {scope.rows} GROUP BY {scope.key} HAVING COUNT(*) > 1")


def _repeated(scope: Scope, otherwise: str = "") -> str:
    times = f"COUNT(*) OVER (PARTITION BY {', '.join(scope.dialect.window_key(*key) for key in scope.keys)})"
    if scope.dialect.has_qualify:
        return f"{scope.rows} QUALIFY {times} > 1{otherwise}"
    counted = scope.dialect.subquery(f"SELECT *, {times} AS {COPIES} FROM {scope.rows}")
    return f"{counted} WHERE {COPIES} > 1{otherwise}"


def copies(scope: Scope, selected: Sequence[str] = (), groups: str = "") -> str:
    """Return a source with a row for each distinct value, whose DQ_COPIES is the number of its rows.

    ``groups`` is what else to group by, and ``selected`` what else to give.
    """
    columns = [*selected, f"COUNT(*) AS {COPIES}"]
    if scope.skips_nulls:
        columns.append(f"{scope.dialect.count_if(scope.present)} AS DQ_PRESENT")
    if unreadable := any_of(scope.unreadable, scope.unplaced):
        columns.append(f"{scope.dialect.count_if(unreadable)} AS DQ_UNREADABLE")
    keys = ", ".join(filter(None, (groups, scope.key)))
    return scope.dialect.subquery(f"SELECT {', '.join(columns)} FROM {scope.rows} GROUP BY {keys}")


def _repeats(stem: str, count: Callable[[Scope, str], str], about: str) -> dict[str, Metric]:
    """Two metrics: a count of repeats, given the column that has each value's copies, and its share of all rows."""

    def number(scope: Scope) -> str:
        return count(scope, "DQ_PRESENT" if scope.skips_nulls else COPIES)

    def share(scope: Scope) -> Ratio:
        return Ratio(number(scope), f"SUM({COPIES})")

    def counted_rows(scope: Scope) -> str:
        return _repeated(replace(scope, predicates=(*scope.predicates, scope.present)) if scope.skips_nulls else scope)

    metric = Metric(
        "count",
        number,
        zero_on_no_rows=True,
        source=copies,
        counted_rows=counted_rows,
        compares_rows=True,
        of_copies=number,
        about=about,
    )
    return {
        f"{stem}_count": metric,
        f"{stem}_percentage": replace(
            metric, unit="percentage", value=share, of_copies=share, about=_as_percentage(f"{stem}_count")
        ),
    }


def _length(scope: Scope) -> str:
    return scope.length


def _untrimmed(scope: Scope) -> str:
    return f"{_length(scope)} <> {scope.dialect.length(scope.dialect.trim(scope.x))}"


def _spelling(scope: Scope) -> str:
    return scope.dialect.uncollated(scope.text, scope.type)


def _present_and(test: Sql) -> Sql:
    return lambda scope: f"{scope.column} IS NOT NULL AND {test(scope)}"


_VARCHAR = ("VARCHAR",)
_OUTLIER = (
    "beyond a quartile by more than {} times that quartile's distance from the median. With fewer than "
    "100 values, none is"
)
_DUPLICATES = _repeats(
    "duplicate",
    lambda s, times: s.dialect.count_if(f"{times} > 1"),
    "The number of different values that occur more than once: 1 for `a, a, a`. NULL is a value.",
)
METRICS: dict[str, Metric] = {
    "row_count": Metric(
        "count", lambda s: s.count(), zero_on_no_rows=True, system="ROW_COUNT", about="The number of rows."
    ),
    **_counting("null", lambda s: f"{s.column} IS NULL", None, SCALAR_TYPES, where="NULL", in_datahub=True),
    **_counting(
        "empty",
        lambda s: f"{s.column} IS NULL OR {s.dialect.empty_if_blank(_spelling(s))} = ''",
        None,
        where="NULL, empty or only spaces",
        in_datahub=True,
    ),
    **_counting("negative", lambda s: f"{s.x} < 0", _NUMBERS, _NUMBER_TYPES, where="below zero", in_datahub=True),
    **_counting("zero", lambda s: f"{s.x} = 0", _NUMBERS, _NUMBER_TYPES, where="zero", in_datahub=True),
    **_counting(
        "blank",
        lambda s: f"{s.dialect.empty_if_blank(_spelling(s))} = ''",
        _TEXT,
        _VARCHAR,
        where="empty or only spaces. NULL is not blank",
    ),
    **_counting("untrimmed_string", _untrimmed, _TEXT, _VARCHAR, where="text that starts or ends with a space"),
    **_counting(
        "invalid_numeric_type_cast",
        _present_and(lambda s: s.dialect.is_not_a_number(s.x)),
        _TEXT,
        _VARCHAR,
        where="text that cannot be read as a number",
    ),
    **_counting(
        "invalid_json",
        _present_and(lambda s: s.dialect.is_not_json(s.x)),
        _TEXT,
        _VARCHAR,
        where="text that is not valid JSON",
    ),
    # A DATE is left to a custom DMF, because the system one would read it in a zone that we do not choose.
    **_counting(
        "future_timestamp",
        lambda s: s.dialect.is_after(s.x, s.type, s.timezone, s.now),
        TIMES,
        _ZONED_TYPES,
        where="later than the time of the check",
    ),
    # Snowflake publishes neither its title case nor its quartile method, so its DMFs might disagree with a query.
    **_counting(
        "case_format_violation",
        lambda s: s.dialect.is_mixed_case(_spelling(s)),
        _TEXT,
        where="text that is not all upper case, all lower case or title case",
    ),
    **_counting("outlier", _outlier(3), _NUMBERS, where=_OUTLIER.format(3), compares_rows=True),
    **_counting("extreme_outlier", _outlier(6), _NUMBERS, where=_OUTLIER.format(6), compares_rows=True),
    "unique_count": Metric(
        "count",
        _distinct,
        zero_on_no_rows=True,
        system="UNIQUE_COUNT",
        in_datahub=True,
        about="The number of different values, not counting NULL.",
    ),
    "unique_percentage": Metric(
        "percentage",
        lambda s: Ratio(_distinct(s), s.count()),
        counted_rows=lambda s: _repeated(s, f" OR {s.column} IS NULL"),
        compares_rows=True,
        about=_as_percentage("unique_count"),
        in_datahub=True,
    ),
    **_DUPLICATES,
    "duplicate_count": replace(
        _DUPLICATES["duplicate_count"], value=lambda s: "COUNT(*)", source=_duplicates, system="DUPLICATE_COUNT"
    ),
    **_repeats(
        "surplus_row",
        lambda s, times: f"COALESCE(SUM(GREATEST({times} - 1, 0)), 0)",
        "The number of rows that repeat an earlier value: 2 for `a, a, a`. NULL is a value.",
    ),
    "min": _extreme("MIN", "The smallest value."),
    "max": _extreme("MAX", "The largest value."),
    "sum": Metric("column", _sum, _NUMBERS, about="The sum of the values."),
    "mean": Metric("fraction", _mean, _NUMBERS, about="The average of the values.", in_datahub=True),
    "median": Metric(
        "fraction",
        _median,
        _NUMBERS,
        about="The middle value, or the average of the middle two.",
        skips_nan=True,
        in_datahub=True,
    ),
    "percentile": Metric(
        "fraction",
        _percentile,
        _NUMBERS,
        about="With `percentile: 95`, the 95th percentile. It is exact, and interpolated between two values.",
        skips_nan=True,
    ),
    "stddev": Metric(
        "fraction",
        lambda s: s.dialect.stddev(s.kept(s.x), s.type),
        _NUMBERS,
        about="The sample standard deviation. It needs at least two values.",
        in_datahub=True,
    ),
    "min_length": Metric(
        "length",
        lambda s: f"MIN({s.kept(_length(s))})",
        _HAVE_LENGTHS,
        about="The shortest length, in characters or in the elements of an array.",
        in_datahub=True,
        extreme_of=_length,
    ),
    "max_length": Metric(
        "length",
        lambda s: f"MAX({s.kept(_length(s))})",
        _HAVE_LENGTHS,
        about="The longest length, in characters or in the elements of an array.",
        in_datahub=True,
        extreme_of=_length,
    ),
    "missing_period_count": Metric(
        "count",
        lambda s: _periods(s).missing_sql(s.dialect, s.x, s.kept),
        TIMES,
        counted_rows=lambda s: _periods(s).gaps_sql(s.dialect, s.x, s.rows),
        about="With `period: day`, the number of days without a row, between the first value and the last.",
    ),
}
FIELD_METRICS = tuple(name for name in METRICS if name != "row_count")
REPEAT_METRICS = tuple(name for name, metric in METRICS.items() if metric.of_copies)
"""They take several fields."""
