"""A function call, and the table of functions by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from sqlglot import exp

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast
from airflow_dq_provider.sandbox.snowflake.compiler.context import Scope
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value

MANY = 100_000


@dataclass
class Call:
    name: str
    nodes: Sequence[exp.Expr]
    scope: Scope
    distinct: bool = False
    over: str = ""  # The compiled OVER clause, with a space before it.
    within_group: Sequence[exp.Expr] = ()

    @cached_property
    def arguments(self) -> list[Value]:
        return [self.scope.value(node) for node in self.nodes]

    def text(self, index: int) -> str:
        return cast(self.arguments[index], types.TEXT).sql

    def constant_text(self, index: int, default: str = "") -> str:
        constant = self.arguments[index].constant if index < len(self.nodes) else default
        if not isinstance(constant, str):
            raise self._not_constant(index)
        return constant

    def constant_number(self, index: int, default: int = 0) -> Decimal:
        constant = self.arguments[index].constant if index < len(self.nodes) else Decimal(default)
        if not isinstance(constant, Decimal):
            raise self._not_constant(index)
        return constant

    def _not_constant(self, index: int) -> errors.SqlError:
        return errors.compilation(f"argument {index + 1} to function {self.name} needs to be constant", 1015, "22023")


Handler = Callable[[Call], Value]


@dataclass(frozen=True)
class Function:
    handler: Handler
    fewest: int
    most: int
    aggregate: bool

    def __call__(self, call: Call) -> Value:
        if not self.fewest <= len(call.nodes) <= self.most:
            problem, errno = ("not enough", 938) if len(call.nodes) < self.fewest else ("too many", 939)
            raise errors.compilation(f"{problem} arguments for function [{call.name}]", errno, "22023")
        if not self.aggregate and (call.distinct or call.over or call.within_group):
            raise errors.compilation(f"Function {call.name} is neither an aggregate nor a window function.")
        return self.handler(call)


FUNCTIONS: dict[str, Function] = {}


def function(names: str, fewest: int, most: int = 0, aggregate: bool = False) -> Callable[[Handler], Handler]:
    """Register a handler under each of the space-separated names, with the number of arguments that it takes."""

    def register(handler: Handler) -> Handler:
        FUNCTIONS.update(dict.fromkeys(names.split(), Function(handler, fewest, max(fewest, most), aggregate)))
        return handler

    return register
