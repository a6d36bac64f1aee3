"""SodaCL's checks of the form ``metric(columns) threshold``, with their change and anomaly forms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from airflow_dq_provider.model.problems import Location, Problem, suggest, warning
from airflow_dq_provider.model.values import parse_number
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.soda import validity as rules
from airflow_dq_provider.spec.importers.soda.assertions import FUNCTIONS, STATISTICS, Rows
from airflow_dq_provider.spec.importers.soda.formats import FORMATS
from airflow_dq_provider.spec.importers.soda.options import Options
from airflow_dq_provider.spec.importers.soda.sql import Column
from airflow_dq_provider.spec.importers.soda.thresholds import Bounds, Keys, opposite, parse_threshold
from airflow_dq_provider.spec.importers.soda.validity import Validity
from airflow_dq_provider.spec.importers.soda.variables import NOW
from airflow_dq_provider.spec.text import read_text

NAME = r'(?:"(?:[^"\\]|\\.)+"|`[^`]+`|\$\{[^}]*\}|[\w$.-])+'
"""A table, a column or a metric. It may have several parts, quotes and variables."""
SAMPLING = ("samples limit", "samples columns", "collect failed rows")
COMMON_OPTIONS = ("name", "identity", "attributes", "column", *SAMPLING)
RULES = (*rules.LISTS, *rules.NAMED_FORMATS, *rules.REGEXES, *rules.LIMITS, rules.INCLUDE_NULL)
ColumnRules = Mapping[str, Mapping[str, Any]]
"""The rules of ``configurations for``, by column."""

_LINE = re.compile(
    r"(?P<subject>(?:change\s+(?P<since>(?:avg|min|max)\s+last\s+\d+\s+|same day last \w+\s+)?(?P<percent>percent\s+)?"
    r"(?P<change>for)\s+|anomaly\s+(?P<anomaly>score|detection)\s+for\s+)?"
    rf'(?P<metric>{NAME})(?:\s*\((?P<arguments>(?:"[^"]*"|[^)"])*)\))?)\s*(?P<threshold>.*)',
    re.DOTALL,
)
_ARGUMENT = r'(?:"[^"]+"|`[^`]+`|[^\s<=>()\[\],"`])+'
_COUNTS = tuple(f"{kind}_{unit}" for kind in ("missing", "invalid", "duplicate") for unit in ("count", "percent"))
_PERCENTILES = ("percentile", "percentile_disc")
_OF_COLUMNS = (*_COUNTS, "valid_count", *FUNCTIONS, *STATISTICS, *_PERCENTILES, "freshness")
_DETECTOR_OPTIONS = (
    *("model", "training_dataset_parameters", "severity_level_parameters"),
    "take_over_existing_anomaly_score_check",
)
_OPTIONS = (*COMMON_OPTIONS, *RULES, "filter", "fail", "warn", "failed rows query", "failed rows sql_file")
_DEFINITIONS = ("expression", "query", "sql_file")


class MetricLine(NamedTuple):
    subject: str
    """The line without its threshold."""
    metric: str
    arguments: list[str]
    threshold: str
    change: str | None = None
    """Our ``change_type``."""
    is_anomaly: bool = False

    @classmethod
    def parse(cls, line: str, options: Options, location: Location) -> MetricLine:
        if not (found := _LINE.fullmatch(line)):
            raise NotSupportedError("Soda cannot read this line. Write a check such as 'missing_count(id) = 0'.")
        if found["since"] and found["since"].split()[-1] != "1":
            raise NotSupportedError(
                f"a change is measured from the previous value, and not from '{found['since'].strip()}'. "
                f"Write 'change for' alone, or 'anomaly detection for {found['metric']}', which learns what is usual."
            )
        written = options.variables.fill(found["arguments"] or "", location)
        if written.strip() and not re.fullmatch(rf"\s*{_ARGUMENT}\s*(,\s*{_ARGUMENT}\s*)*", written):
            raise NotSupportedError(
                f"Soda cannot read '{written}' as columns. Put a name with spaces in double quotes."
            )
        change = found["change"] and ("percentage" if found["percent"] else "absolute")
        threshold = options.variables.fill(found["threshold"], location)
        subject = " ".join(found["subject"].split())
        return cls(subject, found["metric"], re.findall(_ARGUMENT, written), threshold, change, bool(found["anomaly"]))

    def bounds(self, options: Options) -> Bounds:
        if self.is_anomaly:
            learned = {"type": "learned"}
            return Bounds(warn=learned) if options.flag("warn_only") else Bounds(learned)
        of_age = self.metric == "freshness"
        if self.threshold:
            return Bounds(parse_threshold(self.threshold, of_age=of_age))
        if not any(bounds := alert_bounds(options, of_age=of_age)):
            raise NotSupportedError(
                "it has no threshold. Add one such as '> 0', or an option such as 'fail: when = 0'."
            )
        return bounds._replace(of_change=bool(self.change))


def alert_bounds(options: Options, *, of_age: bool = False) -> Bounds:
    """Return the bounds of the options ``fail`` and ``warn``, which say what is bad."""

    def bound(key: str) -> Keys | None:
        if key not in options:
            return None
        when, _, threshold = options.text(key).partition(" ")
        if when != "when":
            raise NotSupportedError(f"'{key}' starts with 'when', as in '{key}: when > 10'.", options.at(key))
        return opposite(parse_threshold(threshold, of_age=of_age))

    return Bounds(bound("fail"), bound("warn"))


def read_rule(rule: str, options: Options, key: str) -> Any:
    """Return the value of one of RULES, which stands under ``key``."""
    if rule in rules.LISTS:
        values = options.values(key)
        if None in values or len({isinstance(value, str) for value in values}) > 1:
            message = f"Soda takes only texts or only numbers in '{rule}'. Quote them all, and leave out null."
            raise NotSupportedError(message, options.at(key))
        return values
    if rule in rules.NAMED_FORMATS and (name := options.text(key)) not in FORMATS:
        raise NotSupportedError(f"Soda has no format '{name}'.{suggest(name, FORMATS)}", options.at(key))
    if rule in rules.LIMITS:
        return options.number(key)
    # Soda puts a regex between SQL's quotes as it stands, so its users double any quote inside.
    return options.flag(key) if rule == rules.INCLUDE_NULL else options.text(key).replace("''", "'")


def user_query(line: MetricLine, options: Options) -> str:
    """Return the query that defines the line's metric, or an empty text."""
    if (key := f"{line.metric} sql_file") in options:
        location = options.at(key)
        text = read_text(Path(location.file).parent / options.text(key).strip())
        return options.variables.fill_sql(text, location).strip()
    return options.sql(f"{line.metric} query")


def metric_check(line: MetricLine, options: Options, rows: Rows, defaults: ColumnRules) -> Keys:
    if line.metric == "distribution_difference":
        raise NotSupportedError(
            "Soda's distribution reference files are not read. Write 'type: comparison' with 'metric: distribution', "
            "which compares with other rows."
        )
    own = [f"{line.metric} {definition}" for definition in _DEFINITIONS]
    options.allow((*_OPTIONS, *own, *((*_DETECTOR_OPTIONS, "warn_only") if line.is_anomaly else ())))
    if query := user_query(line, options):
        keys = rows.number_query(rows.sql.one_number(query, from_last_column=True), line.bounds(options))
    elif expression := options.sql(own[0]):
        if "filter" in options:
            message = "Soda takes no filter beside an expression. Put a CASE inside the aggregate."
            raise NotSupportedError(message, options.at("filter"))
        keys = rows.aggregate(expression, line.bounds(options))
    elif line.metric == "row_count":
        keys = rows.where(options.sql("filter")).count(line.bounds(options))
    else:
        keys = _of_column(line, options, rows.where(options.sql("filter")), defaults)
    return keys | ({"change_type": line.change} if line.change else {})


def metric_warnings(line: MetricLine, options: Options, location: Location) -> Iterator[Problem]:
    """Yield what Soda ignores in a check, and so do we."""
    if line.threshold and not line.is_anomaly:
        for key in (key for key in ("fail", "warn") if key in options):
            yield warning(options.at(key), f"Soda ignores '{key}' beside a threshold in the check's line. Keep one.")
    if "%" in line.threshold and line.metric.endswith("_count") and line.change != "percentage":
        yield warning(
            location, f"Soda ignores the %, so this limits {line.metric} itself. Remove it, or use a percent."
        )
    if line.arguments[1:] and not line.metric.startswith(("duplicate_", "percentile", "freshness")):
        yield warning(location, f"Soda checks only {line.arguments[0]} here. Write a check for each column.")
    if "filter" in options and any(f"{line.metric} {key}" in options for key in _DEFINITIONS):
        yield warning(options.at("filter"), "Soda applies no filter to a query. Put the condition in the query.")


def validity_of(line: MetricLine, options: Options, rows: Rows, defaults: ColumnRules) -> Validity:
    """Return the first column's rules. The table's lists add to the check's own, and its other rules give way."""
    merged = dict(defaults.get(line.arguments[0], {}))
    for rule in (rule for rule in RULES if rule in options):
        value = read_rule(rule, options, rule)
        merged[rule] = [*value, *merged.get(rule, ())] if rule in rules.LISTS else value
    given = {rule: value for rule, value in merged.items() if value not in ([], "")}
    return Validity(rows.sql.column(line.arguments[0]), given, rows.sql)


def _of_column(line: MetricLine, options: Options, rows: Rows, defaults: ColumnRules) -> Keys:
    metric = line.metric
    if metric not in _OF_COLUMNS:
        advice = suggest(metric, ("row_count", *_OF_COLUMNS)) or f" Define it with '{metric} expression' or a query."
        raise NotSupportedError(f"Soda has no metric '{metric}'.{advice}")
    if not line.arguments:
        raise NotSupportedError(f"{metric} needs a column, as in {metric}(id).")
    bounds = line.bounds(options)
    if metric == "freshness":
        return _freshness(line, options, rows, bounds)
    if metric.startswith("duplicate_"):
        return _duplicates(line, rows, bounds)
    validity = validity_of(line, options, rows, defaults)
    if metric in _COUNTS:
        return _count(line, validity, rows, bounds)
    if metric == "valid_count":
        nulls = validity.has_rules and validity.rules.get(rules.INCLUDE_NULL)
        return rows.where(validity.is_usable() + (f" OR {validity.column.sql} IS NULL" if nulls else "")).count(bounds)
    if validity.rules:
        rows = rows.where(validity.is_usable())
    column = Column(validity.as_number(), None) if validity.number_format else validity.column
    if metric not in _PERCENTILES:
        return rows.function(metric, column, bounds)
    if (fraction := parse_number("".join(line.arguments[1:2]))) is None or not 0 <= fraction <= 1:
        raise NotSupportedError(f"{metric} needs a fraction from 0 to 1, as in {metric}({line.arguments[0]}, 0.95).")
    return rows.aggregate(f"PERCENTILE_DISC({fraction:f}) WITHIN GROUP (ORDER BY {column.sql})", bounds)


def _duplicates(line: MetricLine, rows: Rows, bounds: Bounds) -> Keys:
    fields = [column.field for column in map(rows.sql.column, line.arguments) if column.field]
    if len(fields) < len(line.arguments):
        advice = "Write a 'failed rows' check with a 'fail query' instead."
        raise NotSupportedError(f"duplicates are counted in columns, and not in expressions. {advice}")
    return rows.metric(line.metric.replace("_percent", "_percentage"), fields, bounds) | {"exclude_nulls": True}


def _count(line: MetricLine, validity: Validity, rows: Rows, bounds: Bounds) -> Keys:
    percent, of_missing = line.metric.endswith("_percent"), line.metric.startswith("missing_")
    if (line.change or line.is_anomaly) and not (of_missing and validity.only_null_is_missing):
        # An assertion on each row has no earlier values, so these rows are counted as a number.
        bad = f"NOT ({validity.is_present() if of_missing else validity.is_not_invalid()})"
        share = f"COALESCE(100.0 * COUNT(CASE WHEN {bad} THEN 1 END) / NULLIF(COUNT(*), 0), 0)"
        return rows.aggregate(share, bounds) if percent else rows.where(bad).count(bounds)
    if of_missing:
        return rows.missing(validity, bounds, percent=percent)
    return rows.failing(validity.invalid_rows(), bounds, percent=percent)


def _freshness(line: MetricLine, options: Options, rows: Rows, bounds: Bounds) -> Keys:
    column = rows.sql.column(line.arguments[0])
    if line.is_anomaly:
        keys = rows.latest(column) | {"lookback_interval": "learned"}
        return keys | ({} if bounds.fail else {"severity": "warn"})
    if line.change or any(bound and not bound["type"].startswith("less_than") for bound in (bounds.fail, bounds.warn)):
        raise NotSupportedError("freshness takes only a greatest age, as in '< 1d' or 'fail: when > 1d'.")
    now = options.variables.time(line.arguments[1] if line.arguments[1:] else NOW)
    fail, warn = (bound["value"] if bound else None for bound in (bounds.fail, bounds.warn))
    return rows.freshness(column, fail, warn, now) | ({"date_as": "end_of_day"} if column.field else {})
