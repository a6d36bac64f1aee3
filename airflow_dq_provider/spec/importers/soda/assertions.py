"""Our assertion for each kind of measurement that SodaCL and Soda 4 have in common."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from airflow_dq_provider.spec.importers.soda.sql import Column, Sql
from airflow_dq_provider.spec.importers.soda.thresholds import Bounds, Keys
from airflow_dq_provider.spec.importers.soda.validity import Validity
from airflow_dq_provider.spec.writing import duration_text

_FIELD_METRICS = {
    **{name: name for name in ("min", "max", "sum", "stddev", "min_length", "max_length")},
    "avg": "mean",
    "stddev_samp": "stddev",
}
_LENGTHS = ("min_length", "max_length", "avg_length")
_ANY_AGE = 36_500 * 86_400
"""The limit of a freshness check that only warns of age. Soda still fails it if the column has no value."""
FUNCTIONS = ("min", "max", "avg", "sum", *_LENGTHS)
STATISTICS = ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop")


@dataclass(frozen=True)
class Rows:
    """The rows of a table that a check looks at."""

    entity: str
    sql: Sql
    filter: str = ""

    def where(self, condition: str) -> Rows:
        return replace(self, filter=self.sql.all_of(self.filter, condition))

    @property
    def keys(self) -> Keys:
        return {"entity": self.entity, **({"filters": self.filter} if self.filter else {})}

    def count(self, bounds: Bounds) -> Keys:
        return {"type": "volume", **self.keys, **bounds.on_number("count")}

    def metric(self, metric: str, field: str | list[str], bounds: Bounds) -> Keys:
        unit = {"count": "count", "length": "count", "percentage": "percentage"}.get(metric.rpartition("_")[2], "")
        field = field[0] if isinstance(field, list) and len(field) == 1 else field
        return {"type": "field", **self.keys, "field": field, "metric": metric, **bounds.on_number(unit)}

    def aggregate(self, expression: str, bounds: Bounds) -> Keys:
        return {"type": "aggregate", **self.keys, "expression": expression, **bounds.on_number()}

    def failing(self, test: Keys, bounds: Bounds, *, percent: bool = False) -> Keys:
        """Return an assertion on the number, or the percentage, of the rows that fail a test of each row."""
        return {"type": test["type"], **self.keys, **test, **bounds.on_rows(percent=percent)}

    def meeting(self, condition: str, bounds: Bounds, *, percent: bool = False) -> Keys:
        """Return an assertion on the rows for which a condition is true."""
        return self.failing(
            {"type": "row", "expression": f"NOT {self.sql.bracketed(condition)}"}, bounds, percent=percent
        )

    def missing(self, validity: Validity, bounds: Bounds, *, percent: bool) -> Keys:
        if validity.column.field and validity.only_null_is_missing:
            return self.metric("null_percentage" if percent else "null_count", validity.column.field, bounds)
        return self.failing(validity.missing_rows(), bounds, percent=percent)

    def function(self, name: str, column: Column, bounds: Bounds) -> Keys:
        """Return an assertion on one of FUNCTIONS or STATISTICS."""
        if column.field and name in _FIELD_METRICS:
            return self.metric(_FIELD_METRICS[name], column.field, bounds)
        if name == "avg_length":  # Redshift's average of integers is an integer.
            return self.aggregate(f"AVG(1.0 * LENGTH({column.sql}))", bounds)
        value = f"LENGTH({column.sql})" if name in _LENGTHS else column.sql
        return self.aggregate(f"{name.removesuffix('_length').upper()}({value})", bounds)

    def number_query(self, statement: str, bounds: Bounds) -> Keys:
        """Like ``rows_query``, it has no filter, since Soda applies none to a user's query."""
        return {"type": "sql", "entity": self.entity, "statement": statement, **bounds.on_number()}

    def rows_query(self, query: str, bounds: Bounds) -> Keys:
        return {"type": "sql", "entity": self.entity, "failing_rows": query, **bounds.on_rows()}

    def latest(self, column: Column) -> Keys:
        """Return a freshness assertion without its window."""
        source = {"last_modified_field": column.field} if column.field else {"last_modified_expression": column.sql}
        return {"type": "freshness", **self.keys, **source}

    def freshness(self, column: Column, fail: Decimal | None, warn: Decimal | None, now: datetime | None) -> Keys:
        """Return a freshness assertion from the greatest ages, in seconds, that do not fail and do not warn."""
        limit = _ANY_AGE if fail is None else fail
        keys = self.latest(column) | {"lookback_interval": duration_text(limit)}
        if warn is not None and warn < limit:
            keys["warn"] = {"lookback_interval": duration_text(warn)}
        return keys | ({"as_of": now.isoformat()} if now else {})
