"""Fills in ``${name}``, as SodaCL writes a variable, and ``${var.name}``, as a Soda 4 contract does."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import cache

from jinja2 import StrictUndefined, TemplateError, UndefinedError
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import as_datetime, parse_moment, utc_now
from airflow_dq_provider.spec.importers.base import Context, NotSupportedError

NOW = "NOW"
_EACH_TABLE = "dq_each_table"
_IN_CONTRACT = re.compile(r"\$\{\s*(\w+)\.(\w+)\s*\}")


class Variables:
    """The variables of SodaCL. The environment wins over ``--var``, and that over what the files declare."""

    def __init__(self, context: Context, declared: Mapping[str, str] | None = None) -> None:
        self.context = context
        self._declared = dict(declared or {})
        self._now = utc_now().isoformat()

    def declare(self, name: str, written: str, location: Location) -> None:
        """Add a file's own value, which may use the variables before it."""
        if name not in self.context.variables:
            self._declared[name] = self.fill(written, location)

    def including(self, name: str, value: str) -> Variables:
        variables = type(self)(self.context, self._declared | {name: value})
        variables._now = self._now
        return variables

    def time(self, name: str) -> datetime | None:
        """Return the time in a variable, or None if that is the evaluation time."""
        written = {NOW: self._now, **self._given()}.get(name)
        if written == self._now:
            return None
        if (parsed := parse_moment(written or "")) is None:
            advice = f"Pass one, as in --var {name}=2026-03-01T08:00:00."
            raise NotSupportedError(f"the variable {name} holds no time to measure freshness from. {advice}")
        moment = as_datetime(parsed)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc)

    def fill(self, written: str, location: Location) -> str:
        if "${" not in written and "{%" not in written:
            return written
        try:
            return _jinja().from_string(written).render({NOW: self._now, "env_var": _env_var, **self._given()})
        except UndefinedError as error:
            raise NotSupportedError(f"{error.message}. Give it a value with --var NAME=VALUE.", location) from None
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise NotSupportedError(f"its variables cannot be filled in: {error}.", location) from None

    def fill_sql(self, written: str, location: Location) -> str:
        """Fill in SQL. Unless the time is given, NOW becomes the database's clock, so that converted SQL stays true."""
        sql = self.fill(written, location)
        if self._now not in sql:
            return sql
        clock = exp.CurrentTimestamp().sql(self.context.platform)
        literal = rf"(?:\b(DATE|DATETIME|TIMESTAMP\w*(?: WITH(?:OUT)? TIME ZONE)?)\s*)?'{re.escape(self._now)}'"
        return re.sub(literal, lambda found: f"CAST({clock} AS {found[1]})" if found[1] else clock, sql, flags=re.I)

    def _given(self) -> dict[str, str]:
        return {**self._declared, **self.context.variables, **os.environ}


class ContractVariables(Variables):
    """The variables of a Soda 4 contract, which has no Jinja and keeps the environment apart."""

    def fill(self, written: str, location: Location) -> str:
        def value_of(found: re.Match[str]) -> str:
            now = self.context.variables.get(NOW, self._now)
            sources: dict[str, Mapping[str, str]] = {"var": self._given(), "env": os.environ, "soda": {NOW: now}}
            if (value := sources.get(found[1], {}).get(found[2])) is None:
                advice = f"Pass --var {found[2]}=VALUE." if found[1] == "var" else "Set it in the environment."
                raise NotSupportedError(f"{found[0]} has no value. {advice}", location)
            return value

        return _IN_CONTRACT.sub(value_of, written)

    def _given(self) -> dict[str, str]:
        return {**self._declared, **self.context.variables}


class PatternVariables(Variables):
    """The variables under ``for each dataset``, where one stands for whichever table fits a pattern."""

    def __init__(self, outer: Variables, alias: str, pattern: str) -> None:
        super().__init__(outer.context, outer._declared | {alias: pattern})
        self._now, self._alias = outer._now, alias
        self._in_sql = outer.including(alias, _EACH_TABLE)

    def fill_sql(self, written: str, location: Location) -> str:
        """The table's name is not known yet, so it can only be read from. As text it would match nothing, and pass."""
        sql = self._in_sql.fill_sql(written, location)
        if _EACH_TABLE not in sql.lower():
            return sql
        texts = "".join(re.findall(r"'[^']*'", sql))
        sql = re.sub(rf"""(?<![\w.$"`])(["`]?){_EACH_TABLE}\1(?![\w$"`])""", "dq_table", sql, flags=re.I)
        if _EACH_TABLE in f"{sql} {texts}".lower():
            raise NotSupportedError(
                f"under a pattern, ${{{self._alias}}} can only stand alone as a table, as in FROM ${{{self._alias}}}. "
                "Write that, or list the datasets by name.",
                location,
            )
        return sql


@cache
def _jinja() -> SandboxedEnvironment:
    # Soda makes an empty text of an unknown variable, and a filter on that would keep no rows and pass.
    return SandboxedEnvironment(variable_start_string="${", variable_end_string="}", undefined=StrictUndefined)


def _env_var(name: str, default: str | None = None) -> str:
    if (value := os.environ.get(name, default)) is None:
        raise ValueError(f"the environment has no {name}")
    return value
