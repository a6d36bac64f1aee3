"""Parses and evaluates Snowflake's expectation expressions, such as ``VALUE < 5``, for ``type: dmf`` assertions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from airflow_dq_provider.model.values import EXACT, parse_number
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_expression

_SYMBOLS: dict[type, str] = {
    exp.EQ: "=",
    exp.EqualNull: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MEANINGS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Expression(NamedTuple):
    text: str
    """The expression with VALUE on the left of each comparison and no BETWEEN, as all of Snowflake's docs allow."""
    holds: Callable[[Decimal], bool]
    constants: tuple[Decimal, ...]


@lru_cache(maxsize=1024)
def parse_expectation(written: str) -> Expression:
    return _read(parse_expression(written)[1])


def equivalent(one: str, other: str) -> bool:
    """Return whether two expressions agree on every value. Snowflake may not show one as it was written."""
    try:
        first, second = parse_expectation(one), parse_expectation(other)
    except SqlRefusedError:
        return False
    return all(first.holds(point) == second.holds(point) for point in _test_values(*first.constants, *second.constants))


def parse_satisfiable_expectation(written: str) -> Expression:
    """Parse an expectation, and raise if no value can meet it."""
    expression = parse_expectation(written)
    if not any(map(expression.holds, _test_values(*expression.constants))):
        raise SqlRefusedError("can never hold, since no value meets it. Check its limits, and AND for OR")
    return expression


def _test_values(*constants: Decimal) -> set[Decimal]:
    """Return the values at and just beside each constant. An expression's result can only change at a constant."""
    return {EXACT.add(constant, Decimal(step)) for constant in constants for step in ("-1e-60", "0", "1e-60")}


def _read(node: exp.Expr) -> Expression:
    node = node.unnest()
    if isinstance(node, (exp.And, exp.Or)):
        return _joined(node.key.upper(), [_read(part) for part in node.flatten()])
    if isinstance(node, exp.Not):
        inner = _read(node.this)
        return Expression(f"NOT ({inner.text})", lambda value: not inner.holds(value), inner.constants)
    if isinstance(node, exp.Between):
        ends = ((">=", node.args["low"]), ("<=", node.args["high"]))
        return _joined("AND", [_comparison(node, node.this, symbol, end) for symbol, end in ends])
    if type(node) not in _SYMBOLS:
        raise _unsupported(node)
    return _comparison(node, node.this, _SYMBOLS[type(node)], node.expression)


def _joined(word: str, parts: list[Expression]) -> Expression:
    combine = all if word == "AND" else any
    return Expression(
        f" {word} ".join(f"({part.text})" if len(part.constants) > 1 else part.text for part in parts),
        lambda value: combine(part.holds(value) for part in parts),
        tuple(constant for part in parts for constant in part.constants),
    )


def _comparison(whole: exp.Expr, left: exp.Expr, symbol: str, right: exp.Expr) -> Expression:
    subject, other = (side.unnest().sql("snowflake").upper() for side in (left, right))
    if other == "VALUE":
        subject, other, symbol = other, subject, _MIRRORED.get(symbol, symbol)
    constant = parse_number(other)
    if subject != "VALUE" or constant is None:
        raise _unsupported(whole)
    compare = _MEANINGS[symbol]
    return Expression(f"VALUE {symbol} {quoting.number(constant)}", lambda value: compare(value, constant), (constant,))


def _unsupported(node: exp.Expr) -> SqlRefusedError:
    return SqlRefusedError(
        f"may only compare VALUE with numbers, joined by AND, OR and NOT, but holds {node.sql('snowflake')}"
    )
