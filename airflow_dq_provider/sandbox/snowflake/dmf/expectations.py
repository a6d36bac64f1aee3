"""Expectations. Their small grammar is evaluated on decimals, so that 38-digit constants stay exact."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from airflow_dq_provider.sandbox.snowflake.sql.compiled import numeral
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, TokenKind

MetricValue = Decimal | float | None
_Operand = Callable[[MetricValue], MetricValue]

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _Test(NamedTuple):
    holds: Callable[[MetricValue], bool | None]  # In SQL's three-valued logic.
    text: str


@dataclass(frozen=True)
class Expectation:
    id: int
    name: str
    expression: str
    holds: Callable[[MetricValue], bool | None]

    def violated(self, value: MetricValue) -> bool | None:
        holds = self.holds(value)
        return None if holds is None else not holds


def read_expectation(reader: Reader, expectation_id: int) -> Expectation:
    """Read `<name> ( <expression> )`."""
    name = reader.identifier()
    inside = reader.group()
    test = _disjunction(inside)
    inside.finish()
    is_compound = any(token.key in ("AND", "OR", "NOT") for token in inside.tokens)
    # Assumption.EXPECTATION_RESPELT
    return Expectation(expectation_id, name, test.text if is_compound else inside.text, test.holds)


def _disjunction(reader: Reader) -> _Test:
    return _joined(reader, "OR", lambda inner: _joined(inner, "AND", _negation))


def _joined(reader: Reader, word: str, read: Callable[[Reader], _Test]) -> _Test:
    tests = [read(reader)]
    while reader.accept(word):
        tests.append(read(reader))
    decisive = word == "OR"

    def holds(value: MetricValue) -> bool | None:
        answers = [test.holds(value) for test in tests]
        return decisive if decisive in answers else None if None in answers else not decisive

    return tests[0] if len(tests) == 1 else _Test(holds, f" {word} ".join(f"({test.text})" for test in tests))


def _negation(reader: Reader) -> _Test:
    if reader.accept("NOT"):
        inner = _negation(reader)
        return _Test(lambda value: None if (held := inner.holds(value)) is None else not held, f"NOT ({inner.text})")
    if reader.accept("("):
        inner = _disjunction(reader)
        reader.expect(")")
        return inner
    start = reader.position
    holds = _comparison(reader)
    return _Test(holds, Reader(reader.source, reader.tokens[start : reader.position]).text)


def _comparison(reader: Reader) -> Callable[[MetricValue], bool | None]:
    null_safe = reader.accept("EQUAL_NULL (")
    if reader.peek().kind is TokenKind.NUMBER or reader.at("-") or reader.at("VALUE BETWEEN"):
        raise errors.assumed(Assumption.VALUE_ON_THE_LEFT, "Invalid expectation expression.")
    reader.expect("VALUE")
    compare = _COMPARISONS.get(reader.expect(",") if null_safe else reader.expect(*_COMPARISONS), operator.eq)
    operand = _operand(reader)
    if null_safe:
        reader.expect(")")

    def holds(value: MetricValue) -> bool | None:
        other = operand(value)
        if value is None or other is None:
            return value is other if null_safe else None
        if isinstance(value, float) or isinstance(other, float):
            return bool(compare(_ranked(value), _ranked(other)))
        return bool(compare(value, other))

    return holds


def _ranked(value: Decimal | float) -> tuple[bool, float]:
    """Return a sort key in which NaN equals itself and is above every other FLOAT, as in Snowflake."""
    return (True, 0.0) if value != value else (False, float(value))


def _operand(reader: Reader) -> _Operand:
    if reader.accept("VALUE"):
        return lambda value: value
    if reader.accept("NULL"):
        return lambda _: None
    sign = reader.accept("-", "+") or ""
    digits = reader.take(TokenKind.NUMBER).text
    constant = float(sign + digits) if numeral(digits).constant is None else Decimal(sign + digits)
    return lambda _: constant
