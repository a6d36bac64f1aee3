"""The table of orders that the benchmarks check, and its 40 checks as each tool and each engine spells them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

ROWS = 10_000_000
_SELECT = """SELECT
  CAST(n AS {bigint}) AS id,
  CAST(NULLIF(MOD(n * 7919, 100003), 5) AS {int}) AS customer,
  CAST(NULLIF(MOD(n * 31, 50021), 7) * 0.01 - 2 AS DECIMAL(10,2)) AS amount,
  CAST(MOD(n, 13) AS {smallint}) AS quantity,
  CAST(MOD(n * 17, 1009) * 0.125 AS {double}) AS weight,
  CASE MOD(n, 4) WHEN 0 THEN 'open' WHEN 1 THEN 'sent' WHEN 2 THEN 'paid' ELSE 'void' END AS status,
  'A-' || CAST(MOD(n, 99991) AS {text}) AS code,
  CASE WHEN MOD(n, 9) > 0 THEN 'user' || CAST(MOD(n, 500009) AS {text}) || '@example.com' END AS email
FROM {numbers}"""
_COMMON = {
    **{name: name.upper() for name in ("bigint", "int", "smallint", "double", "text")},
    "count_if": "COUNT_IF({})",
}
_SPELLINGS = {
    "snowflake": {
        **_COMMON,
        "bigint": "NUMBER(12,0)",
        "int": "NUMBER(9,0)",
        "smallint": "NUMBER(4,0)",
        "numbers": "(SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => {})))",
        "code_matches": "REGEXP_LIKE(code, 'A-[0-9]+')",
    },
    "duckdb": {
        **_COMMON,
        "numbers": "RANGE({}) AS numbers(n)",
        "code_matches": "REGEXP_FULL_MATCH(code, 'A-[0-9]+')",
    },
    "postgres": {
        **_COMMON,
        "double": "DOUBLE PRECISION",
        "count_if": "COUNT(*) FILTER (WHERE {})",
        "numbers": "GENERATE_SERIES(0, {}::BIGINT - 1) AS numbers(n)",
        "code_matches": "code ~ '^A-[0-9]+$'",
    },
    "spark": {
        **_COMMON,
        "text": "STRING",
        "numbers": "RANGE({}) AS numbers(n)",
        "code_matches": "code RLIKE '^A-[0-9]+$'",
    },
}


class Check(NamedTuple):
    assertion: dict[str, Any]
    aggregate: str
    """What a person would select for its number."""
    soda: tuple[str, dict[str, Any]]
    """A line of SodaCL, and its options."""
    gx: tuple[str, dict[str, Any]]
    """The class of one of Great Expectations' own expectations, and its arguments."""
    fails: str = ""
    """For a check of each row, the SQL that is true of those that fail."""


def select_rows(platform: str, rows: int) -> str:
    """A query that makes the table's rows."""
    words = _SPELLINGS[platform]
    return _SELECT.format_map({**words, "numbers": words["numbers"].format(rows)})


def assertions(platform: str, entity: str) -> list[dict[str, Any]]:
    return [{"entity": entity, "name": str(number), **one.assertion} for number, one in enumerate(checks(platform))]


def hand_written(platform: str, table: str) -> str:
    """One query for all 40 numbers."""
    return f"SELECT {', '.join(one.aggregate for one in checks(platform))} FROM {table}"


def require_agreement(ours: Sequence[Any], theirs: Sequence[Any]) -> None:
    """Exit unless the two lists hold the same numbers, to nine digits or six decimals."""
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        if None in (one, other) or not math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-6):
            raise SystemExit(f"Check {number} gives {one} on one side and {other} on the other.")


def checks(platform: str) -> list[Check]:
    words = _SPELLINGS[platform]
    return [*_counts(words), *_statistics(), *_row_conditions(words)]


def _metric(name: str, field: str, operator: str = "equal_to", value: int = 0, **others: Any) -> dict[str, Any]:
    return {"type": "field", "field": field, "metric": name, "condition": {"type": operator, "value": value}, **others}


def _where(status: str) -> dict[str, Any]:
    return {"row_condition": f'col("status") == "{status}"', "condition_parser": "great_expectations"}


def _counts(words: dict[str, str]) -> Iterator[Check]:
    count_if = words["count_if"].format
    volume, is_open = {"type": "volume", "condition": {"type": "greater_than", "value": 0}}, "status = 'open'"
    yield Check(volume, "COUNT(*)", ("row_count > 0", {}), ("ExpectTableRowCountToBeBetween", {"min_value": 1}))
    yield Check(
        {**volume, "filters": is_open},
        count_if(is_open),
        ("row_count > 0", {"filter": is_open}),
        ("ExpectTableRowCountToBeBetween", {"min_value": 1, **_where("open")}),
    )
    for field in ("id", "customer", "amount", "status", "code"):
        yield Check(
            _metric("null_count", field),
            f"COUNT(*) - COUNT({field})",
            (f"missing_count({field}) = 0", {}),
            ("ExpectColumnValuesToNotBeNull", {"column": field}),
        )
    for field in ("email", "weight"):
        yield Check(
            _metric("null_percentage", field, "less_than", 20),
            f"100.0 * (COUNT(*) - COUNT({field})) / COUNT(*)",
            (f"missing_percent({field}) < 20", {}),
            ("ExpectColumnValuesToNotBeNull", {"column": field, "mostly": 0.8}),
        )
    for field in ("amount", "quantity", "weight"):
        yield Check(
            _metric("negative_count", field),
            count_if(f"{field} < 0"),
            (f"invalid_count({field}) = 0", {"valid min": 0}),
            ("ExpectColumnValuesToBeBetween", {"column": field, "min_value": 0}),
        )
    yield Check(
        _metric("zero_count", "quantity"),
        count_if("quantity = 0"),
        ("invalid_count(quantity) = 0", {"invalid values": [0]}),
        ("ExpectColumnValuesToNotBeInSet", {"column": "quantity", "value_set": [0]}),
    )
    is_empty = "email IS NULL OR TRIM(email) = ''"
    yield Check(
        _metric("empty_count", "email"),
        count_if(is_empty),
        ("missing_count(email) = 0", {"missing regex": "^ *$"}),
        ("ExpectColumnValuesToNotMatchRegex", {"column": "email", "regex": "^ *$"}),
        is_empty,
    )


def _statistics() -> Iterator[Check]:
    def below_99(name: str, field: str, function: str, in_gx: str) -> Check:
        return Check(
            _metric(name, field, "less_than", 99),
            f"{function}({field})",
            (f"{function.lower()}({field}) < 99", {}),
            (f"ExpectColumn{in_gx}ToBeBetween", {"column": field, "max_value": 99, "strict_max": True}),
        )

    for field in ("amount", "quantity", "weight"):
        for name, function in (("min", "MIN"), ("max", "MAX"), ("mean", "AVG"), ("sum", "SUM")):
            yield below_99(name, field, function, name.title())
    yield below_99("stddev", "weight", "STDDEV", "Stdev")
    yield Check(
        _metric("max", "amount", "less_than", 99, filters="status = 'paid'"),
        "MAX(CASE WHEN status = 'paid' THEN amount END)",
        ("max(amount) < 99", {"filter": "status = 'paid'"}),
        ("ExpectColumnMaxToBeBetween", {"column": "amount", "max_value": 99, "strict_max": True, **_where("paid")}),
    )
    for field in ("customer", "status"):
        yield Check(
            _metric("unique_count", field, "less_than", 99),
            f"COUNT(DISTINCT {field})",
            (f"distinct_{field} < 99", {f"distinct_{field} expression": f"COUNT(DISTINCT {field})"}),
            ("ExpectColumnUniqueValueCountToBeBetween", {"column": field, "max_value": 98}),
        )
    yield Check(
        _metric("min_length", "code", "greater_than", 3),
        "MIN(LENGTH(code))",
        ("min_length(code) > 3", {}),
        ("ExpectColumnValueLengthsToBeBetween", {"column": "code", "min_value": 4}),
    )
    yield Check(
        _metric("max_length", "email", "less_than", 99),
        "MAX(LENGTH(email))",
        ("max_length(email) < 99", {}),
        ("ExpectColumnValueLengthsToBeBetween", {"column": "email", "max_value": 98}),
    )


def _row_conditions(words: dict[str, str]) -> Iterator[Check]:
    def rows(field: str, condition: dict[str, Any], fails: str, soda: dict[str, Any], gx: str, **given: Any) -> Check:
        return Check(
            {"type": "field", "field": field, "condition": condition},
            words["count_if"].format(fails),
            (f"invalid_count({field}) = 0", soda),
            (f"ExpectColumnValuesTo{gx}", {"column": field, **given}),
            fails,
        )

    for field in ("amount", "quantity", "weight"):
        between, valid = {"type": "between", "min": 0, "max": 400}, {"valid min": 0, "valid max": 400}
        yield rows(field, between, f"{field} NOT BETWEEN 0 AND 400", valid, "BeBetween", min_value=0, max_value=400)
    yield rows("id", {"type": "greater_than", "value": 0}, "id <= 0", {"valid min": 1}, "BeBetween", min_value=1)
    known = ["open", "sent", "paid"]
    unknown = "status NOT IN ('open', 'sent', 'paid')"
    yield rows("status", {"type": "in", "value": known}, unknown, {"valid values": known}, "BeInSet", value_set=known)
    matches, regex = {"type": "matches_regex", "value": "A-[0-9]+"}, "^A-[0-9]+$"
    yield rows("code", matches, f"NOT {words['code_matches']}", {"valid regex": regex}, "MatchRegex", regex=regex)
    for field, operator, part, like, regex in (
        ("code", "starts_with", "A-", "A-%", "^A-"),
        ("email", "contains", "@", "%@%", "@"),
    ):
        condition, fails = {"type": operator, "value": part}, f"{field} NOT LIKE '{like}'"
        yield rows(field, condition, fails, {"valid regex": regex}, "MatchLikePattern", like_pattern=like)
