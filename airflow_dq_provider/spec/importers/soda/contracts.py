"""Soda 4 contracts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from airflow_dq_provider.model.names import quoted
from airflow_dq_provider.model.problems import suggest, warning
from airflow_dq_provider.spec.importers.base import Check, Context, NotSupportedError, attempt, unsupported
from airflow_dq_provider.spec.importers.soda import validity as rules
from airflow_dq_provider.spec.importers.soda.assertions import FUNCTIONS, Rows
from airflow_dq_provider.spec.importers.soda.checks import Found
from airflow_dq_provider.spec.importers.soda.identity import labels
from airflow_dq_provider.spec.importers.soda.options import Options, line_and_body, name_of
from airflow_dq_provider.spec.importers.soda.sql import Column, Sql
from airflow_dq_provider.spec.importers.soda.thresholds import ZERO, Bounds, Keys, between, opposite
from airflow_dq_provider.spec.importers.soda.validity import Validity
from airflow_dq_provider.spec.importers.soda.variables import NOW, ContractVariables
from airflow_dq_provider.spec.nodes import Members, Node

_COMPARISONS = {
    "must_be": "equal_to",
    "must_not_be": "not_equal_to",
    "must_be_greater_than": "greater_than",
    "must_be_greater_than_or_equal": "greater_than_or_equal_to",
    "must_be_less_than": "less_than",
    "must_be_less_than_or_equal": "less_than_or_equal_to",
}
_BOUNDS = (*_COMPARISONS, "must_be_between", "must_be_not_between")
_DATASET = "SOURCE/DATABASE/SCHEMA/TABLE"
_UNITS = {"minute": 60, "hour": 3600, "day": 86400}
_INSTANT = Decimal("0.000001")
_RULES = (
    *(rule.replace(" ", "_") for rule in (*rules.LISTS, *rules.NAMED_FORMATS, *rules.LIMITS)),
    "valid_reference_data",
)
_OPTIONS = (
    *(
        "name",
        "qualifier",
        "filter",
        "threshold",
        "attributes",
        "column_expression",
        "store_failed_rows",
        "description",
    ),
    *_RULES,
    *("columns", "function", "column", "now_variable", "allow_extra_columns", "allow_other_column_order"),
    *("expression", "query", "rows_tested_query", "keys_query", "key_column_mapping"),
)
_CONTRACT_KEYS = (
    *("dataset", "columns", "checks", "filter", "variables", "reconciliation"),
    *("description", "check_attributes", "diagnostics", "soda_agent"),
)
_COLUMN_KEYS = (
    *("name", "checks", "column_expression", "description", *_RULES),
    *("data_type", "character_maximum_length", "numeric_precision", "numeric_scale", "datetime_precision"),
)


@dataclass(frozen=True)
class Place:
    """Where a check stands: in a contract, and perhaps under one of its columns."""

    contract: Options
    column: Options | None = None
    entity: str | None = None
    """The table, if something other than the contract names it."""

    @property
    def sql(self) -> Sql:
        return Sql(self.contract.variables.context.platform)

    def table(self) -> Rows:
        return Rows(self.entity or _entity(self.contract), self.sql)

    def rows(self, options: Options) -> Rows:
        return self.table().where(self.contract.sql("filter")).where(options.sql("filter"))

    def column_of(self, options: Options, name: str | None = None) -> Column:
        for source in (options, self.column):
            if source and (expression := source.sql("column_expression")):
                return Column(self.sql.bracketed(expression), None)
        if name is None and self.column is None:
            raise NotSupportedError("this check is about a column. Move it under one of 'columns'.")
        name = name or (self.column or options).text("name")
        return Column(self.sql.identifier(name), name)

    def validity(self, options: Options) -> Validity:
        """Return the check's rules. It takes the column's for what is missing, or for what is valid, if it has none."""
        own, shared = _rules(options), _rules(self.column) if self.column else {}
        replaced = {rule.startswith("missing") for rule in own}
        merged = {rule: value for rule, value in shared.items() if rule.startswith("missing") not in replaced} | own
        given = {rule: value for rule, value in merged.items() if value != [] or rule == "valid values"}
        return Validity(self.column_of(options), given, self.sql)


def read_contract(members: Members, context: Context) -> Found:
    contract = Options(members, ContractVariables(context))
    yield from attempt(contract.at("dataset"), str(members["dataset"][1].value), partial(_contract, contract))


def _contract(contract: Options) -> Found:
    if "/" not in contract.written("dataset") and "${" not in contract.written("dataset"):
        raise NotSupportedError(
            f"a Soda 4 contract names its dataset as {_DATASET}. The experimental contracts of Soda 3 are not read."
        )
    declared = contract.inside("variables")
    for name in (name for name in declared.members if "default" in declared.inside(name)):
        contract.variables.declare(name, declared.inside(name).written("default"), declared.at(name))
    if (key := "reconciliation") in contract:
        reason = "reconciliations are not read. Write an assertion of 'type: comparison'."
        yield unsupported(contract.at(key), key, reason)
    columns = [Options.of(node, "a column", contract.variables) for node in contract.items("columns")]
    for column in (*columns, None):
        yield from _ignored_keys(column or contract, _COLUMN_KEYS if column else _CONTRACT_KEYS)
        yield from read_contract_checks((column or contract).items("checks"), Place(contract, column))


def read_contract_checks(items: list[Node], place: Place) -> Found:
    for item in items:
        kind, body = line_and_body(item)
        text = f"{kind}({place.column.written('name')})" if place.column else kind
        yield from attempt(item.location, name_of(text, body), partial(_check, item, text, place))


def is_contract_check(item: Node) -> bool:
    """Whether a check that stands alone is Soda 4's. SodaCL has two of the same names, with other options."""
    kind, body = line_and_body(item)
    options = body.value if body and isinstance(body.value, dict) else {}
    return kind in _KINDS and isinstance(item.value, dict) and not {"fail", "warn"} & options.keys()


def _check(item: Node, text: str, place: Place) -> Found:
    kind, body = line_and_body(item)
    if kind not in _KINDS:
        raise NotSupportedError(f"Soda Core has no check '{kind}'.{suggest(kind, _KINDS)}")
    if body is None:
        raise NotSupportedError(f"Soda needs a colon after '{kind}'. Add one.")
    if isinstance(item.value, dict) and len(item.value) > 1:
        stray = list(item.value.values())[1][0]
        raise NotSupportedError(f"{stray} is not under its check. Indent it further.", stray.location)
    options = Options.of(body, kind, place.contract.variables)
    yield from _ignored_keys(options, _OPTIONS)
    if "expression" in options and "query" in options:
        raise NotSupportedError("it has both an expression and a query. Write a check for each.")
    text = " ".join(filter(None, (options.written("function"), text, options.written("qualifier"))))
    keys = labels(text, text, "", options) | _KINDS[kind](options, place)
    yield Check(
        item.location, keys | ({"description": options.text("description")} if "description" in options else {})
    )


def _ignored_keys(options: Options, known: tuple[str, ...]) -> Found:
    for key in (key for key in options.members if key not in known):
        yield warning(options.at(key), f"Soda ignores '{key}' here.{suggest(key, known)}")


def _entity(options: Options) -> str:
    """Return the table of a ``dataset``, whose first part names Soda's data source."""
    parts = options.text("dataset").split("/")[1:]
    if not 1 <= len(parts) <= 3:
        raise NotSupportedError(f"the dataset '{options.text('dataset')}' is not of the form {_DATASET}. Write it so.")
    return options.variables.context.entity(".".join(quoted(part) if "." in part else part for part in parts))


def _rules(options: Options) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in (key for key in _RULES if key in options):
        rule = key.replace("_", " ")
        if rule in rules.LISTS:
            found[rule] = [value for value in options.values(key) if value is not None]
        elif rule in rules.NAMED_FORMATS:
            found[rule.replace("format", "regex")] = options.inside(key).text("regex")
        elif rule in rules.LIMITS:
            found[rule] = options.number(key)
        else:
            found[rules.REFERENCE] = _entity(options.inside(key)), options.inside(key).text("column")
    return found


def _bounds(options: Options, default: Keys | None = ZERO) -> Bounds:
    threshold = options.inside("threshold")
    threshold.allow((*_BOUNDS, "metric", "level", "unit", "additional"))
    levels = {_word(threshold, "level", ("fail", "warn")): _condition(threshold, default)}
    if "additional" in threshold:
        additional = threshold.inside("additional")
        additional.allow((*_BOUNDS, "level"))
        if (level := _word(additional, "level", ("fail", "warn"))) in levels:
            raise NotSupportedError("one threshold must fail and the other warn. Give one of them 'level: warn'.")
        levels[level] = _condition(additional, None)
    return Bounds(levels.get("fail"), levels.get("warn"))


def _word(options: Options, key: str, words: tuple[str, ...]) -> str:
    """Return an option that is one of a few words, the first by default."""
    if (word := options.text(key).lower() if key in options else words[0]) not in words:
        raise NotSupportedError(f"Soda has no {key} '{word}'.{suggest(word, words)}", options.at(key))
    return word


def _condition(threshold: Options, default: Keys | None) -> Keys:
    given = [key for key in _BOUNDS if key in threshold]
    if not given and default:
        return default
    if len(given) != 1:
        raise NotSupportedError("its threshold needs exactly one bound, such as must_be_less_than or must_be_between.")
    if (key := given[0]) in _COMPARISONS:
        return {"type": _COMPARISONS[key], "value": threshold.number(key)}
    ends = threshold.inside(key)
    (above, at_above), (below, at_below) = _end(ends, "greater_than"), _end(ends, "less_than")
    if key == "must_be_between":
        return between(above, below, with_min=at_above, with_max=at_below)
    # Here the two say what passes: a value that is less than the one, or greater than the other.
    return opposite(between(below, above, with_min=not at_below, with_max=not at_above))


def _end(ends: Options, key: str) -> tuple[Decimal, bool]:
    inclusive = f"{key}_or_equal"
    return (ends.number(inclusive), True) if inclusive in ends else (ends.number(key), False)


def _is_percent(options: Options) -> bool:
    return _word(options.inside("threshold"), "metric", ("count", "percent")) == "percent"


def _present(validity: Validity, rows: Rows) -> Rows:
    return rows if validity.only_null_is_missing else rows.where(validity.is_present())


def _row_count(options: Options, place: Place) -> Keys:
    return place.rows(options).count(_bounds(options, {"type": "greater_than", "value": 0}))


def _missing(options: Options, place: Place) -> Keys:
    return place.rows(options).missing(place.validity(options), _bounds(options), percent=_is_percent(options))


def _invalid(options: Options, place: Place) -> Keys:
    if not (validity := place.validity(options)).has_rules:
        raise NotSupportedError("it has no rule. Add one, such as valid_values.")
    return place.rows(options).failing(validity.invalid_rows(), _bounds(options), percent=_is_percent(options))


def _duplicate(options: Options, place: Place) -> Keys:
    rows, bounds, percent = place.rows(options), _bounds(options), _is_percent(options)
    metric = "surplus_row_percentage" if percent else "surplus_row_count"
    if place.column is None:
        options.require("columns")
        return rows.metric(metric, options.texts("columns"), bounds)
    validity = place.validity(options)
    rows, column = rows.where(validity.is_present()), validity.column
    if column.field:
        return rows.metric(metric, column.field, bounds)
    surplus = f"COUNT(*) - COUNT(DISTINCT {column.sql})"
    return rows.aggregate(f"COALESCE(100.0 * ({surplus}) / NULLIF(COUNT(*), 0), 0)" if percent else surplus, bounds)


def _aggregate(options: Options, place: Place) -> Keys:
    options.require("function")
    validity = place.validity(options)
    rows = _present(validity, place.rows(options))
    return rows.function(_word(options, "function", FUNCTIONS), validity.column, _bounds(options, None))


def _metric(options: Options, place: Place) -> Keys:
    if expression := options.sql("expression"):
        # Soda applies the contract's filter to the expression, and not the check's.
        return place.table().where(place.contract.sql("filter")).aggregate(expression, _bounds(options, None))
    options.require("query")
    return place.table().number_query(
        place.sql.one_number(options.sql("query"), from_last_column=False), _bounds(options, None)
    )


def _failed_rows(options: Options, place: Place) -> Keys:
    bounds, percent, sql = _bounds(options), _is_percent(options), place.sql
    if expression := options.sql("expression"):
        return place.rows(options).meeting(expression, bounds, percent=percent)
    options.require("query")
    if not percent:
        return place.table().rows_query(options.sql("query"), bounds)
    options.require("rows_tested_query")
    share = f"100.0 * COUNT(*) / NULLIF({sql.subquery(options.sql('rows_tested_query'))}, 0)"
    return place.table().number_query(f"SELECT {share} FROM {sql.subquery(options.sql('query'))} AS failed", bounds)


def _freshness(options: Options, place: Place) -> Keys:
    bounds = _bounds(options, None)
    unit = _UNITS[_word(options.inside("threshold"), "unit", ("hour", "minute", "day"))]
    ages: list[Decimal | None] = []
    for bound in (bounds.fail, bounds.warn):
        if bound and not bound["type"].startswith("less_than"):
            raise NotSupportedError("freshness takes only a greatest age. Write must_be_less_than.")
        # Our lookback includes its end.
        ages.append(bound["value"] * unit - (_INSTANT if bound["type"] == "less_than" else 0) if bound else None)
    now = options.variables.time(options.written("now_variable") or NOW)
    column = replace(place, column=None).column_of(options, options.text("column"))
    return place.rows(options).freshness(column, ages[0], ages[1], now)


def _schema(options: Options, place: Place) -> Keys:
    listed = [Options.of(node, "a column", options.variables) for node in place.contract.items("columns")]
    columns = [_expected_column(column) for column in listed if "column_expression" not in column]
    condition = {"type": "contains" if options.flag("allow_extra_columns") else "exact_match", "columns": columns}
    order = {} if options.flag("allow_other_column_order") else {"in_order": True}
    keys = {"type": "schema", "entity": place.table().entity, "condition": condition | order}
    return keys | ({} if _bounds(options).fail else {"severity": "warn"})


def _expected_column(column: Options) -> Keys:
    keys = {"name": quoted(column.text("name"))}
    if "data_type" not in column:
        return keys
    # A type's name cannot hold a precision without a scale, which it would take for 0, or a scale alone.
    whole_sizes = (("character_maximum_length",), ("numeric_precision", "numeric_scale"), ("datetime_precision",))
    size = next((", ".join(map(column.text, size)) for size in whole_sizes if all(key in column for key in size)), "")
    return keys | {"exact_type": column.text("data_type") + (f"({size})" if size else "")}


_KINDS: dict[str, Callable[[Options, Place], Keys]] = {
    "row_count": _row_count,
    "missing": _missing,
    "invalid": _invalid,
    "duplicate": _duplicate,
    "aggregate": _aggregate,
    "metric": _metric,
    "failed_rows": _failed_rows,
    "freshness": _freshness,
    "schema": _schema,
}
