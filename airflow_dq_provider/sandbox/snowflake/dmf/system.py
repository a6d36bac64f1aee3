"""The DMFs in SNOWFLAKE.CORE, each as the Snowflake query that defines it.

A query reads its columns from `T` as `C`, and those of a second table from `R`. Where there can be several columns
they are `C`, `C1`, `C2` and so on.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from zlib import crc32

from airflow_dq_provider.sandbox.snowflake.types import INSTANTS, NUMERIC, TEMPORAL, TIMESTAMPS, Family, Type

_SCALARS = TEMPORAL | NUMERIC | {Family.TEXT}
_TEXT = frozenset({Family.TEXT})
_ZONED = INSTANTS | {Family.DATE}
_NOW = "SNOWFLAKE.CORE.DATA_METRIC_SCHEDULED_TIME()"


class MetricInput(Enum):
    """What a metric is computed from."""

    COLUMNS = "columns"
    PREDICATE = "predicate"  # `T.C` holds the lambda's result for each row.
    TWO_TABLES = "two tables"
    LAST_WRITE = "last write"
    SCHEMA_CHANGES = "schema changes"
    PERIODS = "periods"  # These can be attached, but are never measured: their formula is not published.


@dataclass(frozen=True, eq=False)
class SystemMetric:
    name: str
    families: frozenset[Family]  # Empty for ON ().
    query: str = ""
    input_kind: MetricInput = MetricInput.COLUMNS
    direct: bool = True
    several_columns: bool = False

    @property
    def id(self) -> int:
        return crc32(self.name.encode())

    @property
    def path(self) -> tuple[str, str, str]:
        return "SNOWFLAKE", "CORE", self.name

    def accepts(self, tables: Sequence[Sequence[Type]]) -> bool:
        if len(tables) != 1 + (self.input_kind is MetricInput.TWO_TABLES) or len(tables[0]) != len(tables[-1]):
            return False
        if not self.families:
            return not tables[0]
        fits_count = len(tables[0]) == 1 or (self.several_columns and len(tables[0]) > 1)
        return fits_count and all(type_.family in self.families for table in tables for type_ in table)

    def query_for(self, columns: Sequence[str]) -> str:
        return self.query.format(
            columns=", ".join(columns),
            known=" AND ".join(f"T.{column} IS NOT NULL" for column in columns),
            matched=" AND ".join(f"T.{column} = R.{column}" for column in columns),
        )


def _percent(count: str, total: str = "COUNT(*)") -> str:
    """Return SQL for a percentage. The ratio is rounded to six decimals first, so 1 row of 21 gives 4.761900."""
    return f"{count} / NULLIF({total}, 0) * 100"


def _counted(stem: str, families: frozenset[Family], test: str, source: str = "T") -> Iterator[SystemMetric]:
    # Assumption.EMPTY_INPUT
    yield SystemMetric(f"{stem}_COUNT", families, f"SELECT COUNT_IF({test}) FROM {source}")
    yield SystemMetric(f"{stem}_PERCENT", families, f"SELECT {_percent(f'COUNT_IF({test})')} FROM {source}")


def _row_tests() -> Iterator[SystemMetric]:
    # Assumption.SYSTEM_DETAILS
    for stem, families, test in (
        ("NULL", _SCALARS, "C IS NULL"),
        ("NOT_NULL", _SCALARS, "C IS NOT NULL"),
        ("BLANK", _TEXT, "TRIM(C) = ''"),
        ("EMPTY_STRING", _TEXT, "C = ''"),
        ("NEGATIVE", NUMERIC, "C < 0"),
        ("ZERO", NUMERIC, "C = 0"),
        ("UNTRIMMED_STRING", _TEXT, "C <> TRIM(C)"),
        ("CASE_FORMAT_VIOLATION", _TEXT, "C NOT IN (UPPER(C), LOWER(C), INITCAP(C))"),
        ("SPECIAL_CHARACTER", _TEXT, "NOT REGEXP_LIKE(C, '[A-Za-z0-9]*')"),
        ("INVALID_NUMERIC_TYPE_CAST", _TEXT, "C IS NOT NULL AND TRY_TO_NUMBER(C) IS NULL"),
        ("INVALID_JSON", _TEXT, "C IS NOT NULL AND TRY_PARSE_JSON(C) IS NULL"),
        ("FUTURE_TIMESTAMP", _ZONED, f"C > {_NOW}"),
        ("NOT_IN_FUTURE", _ZONED, f"C <= {_NOW}"),
    ):
        yield from _counted(stem, families, test)
    for unit in ("HOUR", "DAY", "WEEK", "MONTH", "YEAR"):
        yield from _counted(f"ROWS_IN_PAST_{unit}", INSTANTS, f"C BETWEEN DATEADD({unit}, -1, {_NOW}) AND {_NOW}")


def _outliers() -> Iterator[SystemMetric]:
    values = "(SELECT NULLIF(C::FLOAT, 'NaN'::FLOAT) AS X FROM T)"
    quartiles = ", ".join(f"PERCENTILE_CONT({n / 4}) WITHIN GROUP (ORDER BY X) AS Q{n}" for n in (1, 2, 3))
    with_quartiles = f"{values}, (SELECT COUNT(X) AS N, {quartiles} FROM {values})"
    with_spread = f"{values}, (SELECT AVG(X) AS MEAN, STDDEV(X) AS SPREAD FROM {values})"
    for prefix, k, iqr, z in (("", 3, 1.5, 3), ("EXTREME_", 6, 3, 4.5)):
        beyond_fences = f"N >= 100 AND (X < Q1 - {k} * (Q2 - Q1) OR X > Q3 + {k} * (Q3 - Q2))"
        beyond_iqr = f"X < Q1 - {iqr} * (Q3 - Q1) OR X > Q3 + {iqr} * (Q3 - Q1)"
        yield from _counted(f"{prefix}OUTLIER", NUMERIC, beyond_fences, with_quartiles)
        yield from _counted(f"{prefix}OUTLIER_IQR", NUMERIC, beyond_iqr, with_quartiles)
        yield from _counted(f"{prefix}OUTLIER_ZSCORE", NUMERIC, f"ABS(X - MEAN) > {z} * NULLIF(SPREAD, 0)", with_spread)


def _aggregates() -> Iterator[SystemMetric]:
    for name in ("AVG", "MIN", "MAX", "STDDEV", "MEDIAN", "SUM", "VARIANCE"):
        yield SystemMetric(name, NUMERIC, f"SELECT {name}(C) FROM T")
    for name in ("MIN", "MAX", "AVG"):
        yield SystemMetric(f"STRING_LENGTH_{name}", _TEXT, f"SELECT {name}(LENGTH(C)) FROM T")
    copies = "(SELECT COUNT(*) AS N FROM T WHERE C IS NOT NULL GROUP BY C)"
    for name, test in (("DUPLICATE_PERCENT", "N > 1"), ("UNIQUE_PERCENT", "N = 1")):
        share = _percent(f"SUM(IFF({test}, N, 0))", "SUM(N)")
        yield SystemMetric(name, _SCALARS, f"SELECT COALESCE({share}, 0) FROM {copies}")
    yield SystemMetric("UNIQUE_COUNT", _SCALARS, "SELECT COUNT(DISTINCT C) FROM T")
    repeated = "SELECT COUNT(*) FROM (SELECT 1 FROM T GROUP BY {columns} HAVING COUNT(*) > 1)"
    yield SystemMetric("DUPLICATE_COUNT", _SCALARS, repeated, several_columns=True)
    yield SystemMetric("FRESHNESS", _ZONED, f"SELECT DATEDIFF(SECOND, MAX(C), {_NOW}) FROM T")


def _others() -> Iterator[SystemMetric]:
    yield SystemMetric("ROW_COUNT", frozenset(), "SELECT COUNT(*) FROM T", direct=False)
    yield SystemMetric("FRESHNESS", frozenset(), input_kind=MetricInput.LAST_WRITE, direct=False)
    yield SystemMetric("SCHEMA_CHANGE_COUNT", frozenset(), input_kind=MetricInput.SCHEMA_CHANGES, direct=False)
    for name, value in (
        ("ACCEPTED_VALUES", "COUNT_IF(NOT C)"),
        ("ACCEPTED_VALUES_PERCENT", _percent("COUNT_IF(NOT C)")),
    ):
        yield SystemMetric(name, _SCALARS, f"SELECT {value} FROM T", MetricInput.PREDICATE, direct=False)

    orphans = "SELECT COUNT(*) FROM T WHERE {known} AND NOT EXISTS (SELECT 1 FROM R WHERE {matched})"
    yield SystemMetric(
        "REFERENTIAL_INTEGRITY_COUNT", _SCALARS, orphans, MetricInput.TWO_TABLES, False, several_columns=True
    )
    difference = "SELECT (SELECT COUNT(*) FROM T) - (SELECT COUNT(*) FROM R)"
    yield SystemMetric("ROW_COUNT_DIFFERENCE", frozenset(Family), difference, MetricInput.TWO_TABLES, direct=False)
    lag = "SELECT DATEDIFF(SECOND, (SELECT MAX(C) FROM T), (SELECT MAX(C) FROM R))"
    yield SystemMetric("SOURCE_TARGET_LAG", TEMPORAL, lag, MetricInput.TWO_TABLES)

    for stem in ("ROW_COUNT_CHANGE", "ROW_COUNT_CHANGE_PERCENT"):
        for span in ("PERIOD", "TWO_PERIODS", "FOUR_PERIODS", "EIGHT_PERIODS"):
            yield SystemMetric(f"{stem}_LAST_{span}", TIMESTAMPS, input_kind=MetricInput.PERIODS, direct=False)


SYSTEM_METRICS: dict[str, list[SystemMetric]] = {}
for _metric in (*_row_tests(), *_outliers(), *_aggregates(), *_others()):
    SYSTEM_METRICS.setdefault(_metric.name, []).append(_metric)
