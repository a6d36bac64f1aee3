"""The SQL that an imported check needs where our own conditions cannot say it, in the dialect of its platform."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from string import ascii_letters
from typing import NamedTuple

from sqlglot import exp, parse_one

from airflow_dq_provider.model.names import quoted, split_name
from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.parsing import SqlRefusedError, dialect_of, parse_expression, parse_query

FALSE = "1 = 0"


class Column(NamedTuple):
    sql: str
    field: str | None
    """Its name in our language. An expression has none."""


class Sql(NamedTuple):
    platform: str

    def column(self, written: str) -> Column:
        """Return a column of SodaCL. It reaches the database as it stands, so it may be a cast such as id::text."""
        is_name = re.fullmatch(r'[\w$]+|".+"|`.+`', written)
        return Column(written, our_name(written)) if is_name else Column(self.bracketed(written), None)

    def identifier(self, name: str, *, exact: bool = True) -> str:
        return self._spelt(exp.to_identifier(name, quoted=exact or None))

    def table(self, entity: str) -> str:
        return ".".join(self.identifier(part.text, exact=part.exact) for part in split_name(entity))

    def literal(self, value: str | Decimal | bool) -> str:
        return quoting.number(value) if isinstance(value, Decimal) else self._spelt(exp.convert(value))

    def matches(self, value: str, regex: str) -> str:
        """Use the platform's own test, as Soda does. Snowflake's wants the whole text, and the others any part."""
        return self._spelt(exp.RegexpLike(this=exp.Var(this=value), expression=exp.Literal.string(regex)))

    def as_number(self, value: str, format_name: str) -> str:
        """Return the number in a text of one of the numeric formats."""
        dropped = " +%" + (ascii_letters if format_name.startswith("money") else "")
        return self._spelt(exp.cast(exp.Var(this=f"TRANSLATE({value}, ',{dropped}', '.')"), "double"))

    def all_of(self, *conditions: str) -> str:
        """Join conditions with AND, leaving out the empty ones. A single one stays as it was written."""
        given = [condition for condition in conditions if condition]
        return " AND ".join(map(self.operand, given)) if given[1:] else "".join(given)

    def operand(self, written: str) -> str:
        """Return an expression without its comments, in brackets if AND would otherwise take it apart."""
        text, tree = self._expression(written)
        return f"({text})" if isinstance(tree, exp.Connector) and not isinstance(tree, exp.And) else text

    def bracketed(self, written: str) -> str:
        return f"({self._expression(written)[0]})"

    def subquery(self, written: str) -> str:
        return f"({self._query(written)[0]})"

    def one_number(self, written: str, *, from_last_column: bool) -> str:
        """Return a query with the one value that Soda reads from its first row, since ours refuse any more."""
        text, tree = self._query(written)
        is_one_row = isinstance(tree, exp.Select) and not tree.args.get("group") and _sums_up(tree)
        limit = tree.args.get("limit")
        if not is_one_row and not limit:
            written = text = f"{text}\nLIMIT 1"
        elif not is_one_row and limit and limit.text("expression") != "1":
            written = text = f"SELECT * FROM ({text}) AS limited LIMIT 1"
        names = [f"c{number}" for number in range(1, len(tree.selects) + 1)]
        if len(names) < 2:
            return written
        value = f"COALESCE({', '.join(reversed(names))})" if from_last_column else names[0]
        return f"SELECT {value} FROM ({text}) AS measured ({', '.join(names)})"

    def first_table(self, query: str) -> str | None:
        self._query(query)
        tables = [one for one in parse_query(query, self.platform).mentions if one.kind == "table"]
        return ".".join(map(str, min(tables, key=lambda table: table.start).parts)) if tables else None

    def _expression(self, written: str) -> tuple[str, exp.Expr]:
        try:
            return parse_expression(written, self.platform)
        except SqlRefusedError as error:
            raise NotSupportedError(f"the SQL '{written}' {error}.") from None

    def _query(self, written: str) -> tuple[str, exp.Query]:
        try:
            text = parse_query(written, self.platform).text
        except SqlRefusedError as error:
            raise NotSupportedError(f"its query {error}.") from None
        tree = parse_one(text, dialect_of(self.platform))
        assert isinstance(tree, exp.Query)
        return text, tree

    def _spelt(self, tree: exp.Expr) -> str:
        return tree.sql(dialect_of(self.platform))


def any_of(conditions: Iterable[str]) -> str:
    return " OR ".join(conditions)


def our_name(written: str) -> str:
    """Return a name with double quotes in place of backticks, which in BigQuery may hold all of a table's parts."""
    pieces = written.split("`")
    pieces[1::2] = [".".join(map(quoted, piece.split("."))) for piece in pieces[1::2]]
    return "".join(pieces)


def _sums_up(select: exp.Select) -> bool:
    """Whether a query without GROUP BY returns at most one row."""
    aggregates = (found for column in select.selects for found in column.find_all(exp.AggFunc))
    own = any(found.find_ancestor(exp.Window, exp.Select) is select for found in aggregates)
    return own or not select.args.get("from_")
