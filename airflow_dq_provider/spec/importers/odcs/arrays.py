"""Checks on each item of an array, which our language has no key for, as SQL on the row that holds the array."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.odcs.sql_text import identifier

ITEMS = "[]"
"""The step of a path that leads from an array to each of its items."""
_COMPARISONS: dict[str, type[exp.Binary]] = {
    "equal_to": exp.EQ,
    "greater_than": exp.GT,
    "greater_than_or_equal_to": exp.GTE,
    "less_than": exp.LT,
    "less_than_or_equal_to": exp.LTE,
}
_NOT_FOR_ITEMS = "this cannot be checked on each item of an array. Write a sql rule on the column instead."


def require_structs(platform: str, what: str) -> None:
    if not (platform in PLATFORMS and PLATFORMS[platform].has_structs):
        able = ", ".join(one.title for one in PLATFORMS.values() if one.has_structs)
        raise NotSupportedError(f"{what} can be checked only on {able}. Here, write a sql rule instead.")


def member(column: str, path: Sequence[str], platform: str) -> exp.Expr:
    """Return a column, or a member of a struct inside it."""
    return _inside(exp.Var(this=identifier(Name.parse(column), platform)), path, platform)


def _inside(value: exp.Expr, path: Sequence[str], platform: str) -> exp.Expr:
    for step in path:
        value = exp.Dot(this=value, expression=exp.Var(this=identifier(Name(step), platform)))
    return value


def on_each_item(column: str, path: Sequence[str], keys: dict[str, Any], platform: str) -> dict[str, Any]:
    """Return a field assertion as a row assertion, which a row fails if any item at the path fails the condition."""
    require_structs(platform, "the items of an array")
    if keys["type"] != "field" or "metric" in keys or "timezone" in keys:
        raise NotSupportedError(_NOT_FOR_ITEMS)

    def fails(value: exp.Expr, steps: Sequence[str], depth: int) -> exp.Expr:
        if ITEMS not in steps:
            present = _inside(value.copy(), steps[:-1], platform).is_(exp.null()).not_() if steps else exp.true()
            return exp.and_(present, _fails(_inside(value, steps, platform), keys))
        at, item = steps.index(ITEMS), f"item_{depth}"
        test = fails(exp.column(item), steps[at + 1 :], depth + 1)
        each = exp.Lambda(this=test, expressions=[exp.to_identifier(item)], colon=True)
        failing = exp.ArrayFilter(this=_inside(value, steps[:at], platform), expression=each)
        return exp.GT(this=exp.ArraySize(this=failing), expression=exp.Literal.number(0))

    expression = exp.not_(fails(member(column, (), platform), path, 1)).sql(platform)
    return {"type": "row", "expression": expression, **{key: keys[key] for key in keys.keys() & {"failure_threshold"}}}


def without_repeats(column: str, path: Sequence[str], platform: str) -> dict[str, Any]:
    """Return the assertion that no array holds a value twice. NULL repeats nothing."""
    require_structs(platform, "uniqueItems")
    item = exp.column("item")
    each = exp.Lambda(this=item.is_(exp.null()).not_(), expressions=[item.this.copy()], colon=True)
    values = exp.ArrayFilter(this=member(column, path, platform), expression=each)
    sizes = (exp.ArraySize(this=array) for array in (values, exp.ArrayDistinct(this=values.copy())))
    return {"type": "row", "expression": " = ".join(size.sql(platform) for size in sizes)}


def _fails(value: exp.Expr, keys: dict[str, Any]) -> exp.Expr:
    is_null = value.is_(exp.null())
    if keys["condition"]["type"] == "is_not_null":
        return is_null
    is_text = keys.get("read_as") == "text"
    if is_text:
        value = exp.cast(value, "text")
    if "field_transform" in keys:
        value = exp.Length(this=value) if is_text else exp.ArraySize(this=value)
    fails = exp.not_(_meets(value, keys["condition"]))
    return exp.and_(is_null.not_(), fails) if keys.get("exclude_nulls", True) else exp.or_(is_null, fails)


def _meets(value: exp.Expr, condition: dict[str, Any]) -> exp.Expr:
    kind, given = condition["type"], condition.get("value")
    if kind in _COMPARISONS:
        return _COMPARISONS[kind](this=value, expression=_literal(given))
    if kind == "between":
        return value.between(_literal(condition["min"]), _literal(condition["max"]))
    if kind in ("in", "not_in"):
        listed = value.isin(*map(_literal, condition["value"]))
        return listed if kind == "in" else listed.not_()
    if kind in ("contains_regex", "matches_regex"):
        return exp.RegexpLike(this=value, expression=_literal(given if kind == "contains_regex" else f"^({given})$"))
    raise NotSupportedError(_NOT_FOR_ITEMS)


def _literal(value: Any) -> exp.Expr:
    if isinstance(value, (list, dict)):
        raise NotSupportedError("a value to compare with must be text, a number or a boolean.")
    return exp.Literal.number(f"{value:f}") if isinstance(value, Decimal) else exp.convert(value)
