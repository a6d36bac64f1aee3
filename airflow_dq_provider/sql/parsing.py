"""Checks that a filter is one expression and a statement one read-only query, and finds the names in them.

Importing sqlglot takes longer than compiling a thousand plain assertions, so callers import this module on first use.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Literal

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dq_provider.model.fragment import DateLimit, Fragment, Mention
from airflow_dq_provider.model.names import Name, qualified
from airflow_dq_provider.model.platforms import PLATFORMS, SNOWFLAKE

_SNOWFLAKE = SNOWFLAKE.name
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN)
_STATEMENT_CHAINS = {_SNOWFLAKE: (TokenType.DARROW,)}
_WRITES = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command, exp.NextValueFor)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Abs)
_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not, exp.LogicalAnd, exp.LogicalOr)
_CLOCKS = ("CurrentDate", "CurrentTime", "Localtime", "Systimestamp", "UtcDate", "UtcTime")
_UNREPEATABLE = ("Current", "SessionUser", "Rand", "Uuid", "TableSample", "HistoricalData")
_READING_SYSTEM_FUNCTIONS = (
    "SYSTEM$CLUSTERING_",
    "SYSTEM$GET_TAG",
    "SYSTEM$LAST_CHANGE_COMMIT_TIME",
    "SYSTEM$PIPE_STATUS",
    "SYSTEM$STREAM_HAS_DATA",
    "SYSTEM$TYPEOF",
)
# Snowflake's own functions that sqlglot has no class for. Any other unknown function is taken for a UDF.
_BUILT_IN = frozenset(
    {"HASH", "HAVERSINE", "RATIO_TO_REPORT", "TO_OBJECT", "CONDITIONAL_TRUE_EVENT", "CONDITIONAL_CHANGE_EVENT"}
    | {
        f"{verb}_{kind}"
        for verb in ("AS", "IS")
        for kind in (
            *("ARRAY", "BINARY", "BOOLEAN", "CHAR", "DATE", "DECIMAL", "DOUBLE", "INTEGER", "NUMBER", "OBJECT", "REAL"),
            *("TIME", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "TIMESTAMP_TZ", "VARCHAR"),
        )
    }
)

# sqlglot logs a warning for text that it cannot read. We report that text ourselves, with its place in the file.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class SqlRefusedError(ValueError):
    """The message completes a sentence that starts with the key's name."""


@lru_cache(maxsize=4096)
def parse_filter(written: str, platform: str = _SNOWFLAKE) -> Fragment:
    """Parse a filter in the platform's dialect, since platforms differ on where a quote or a comment ends."""
    text, tree = parse_expression(written, platform)
    if isinstance(tree, (exp.Query, exp.Tuple, exp.Alias, exp.Star, exp.Literal, exp.Lambda)):
        raise SqlRefusedError("must be one SQL condition, such as status <> 'VOID'")
    for node in tree.find_all(exp.AggFunc, exp.Window, exp.Star):
        if not node.find_ancestor(exp.Query):
            raise SqlRefusedError(f"must be about one row at a time, which {node.sql(dialect_of(platform))} is not")
    return _fragment(written, text, tree, platform, offset=1)


@lru_cache(maxsize=4096)
def parse_aggregate(written: str, platform: str = _SNOWFLAKE) -> Fragment:
    """Parse an expression that makes one value of many rows."""
    text, tree = parse_expression(written, platform)
    own = [node for node in tree.walk() if not node.find_ancestor(exp.Query)]
    # A function that sqlglot does not know may well be an aggregate.
    if isinstance(tree, (exp.Query, exp.Tuple, exp.Alias)) or not any(
        isinstance(node, (exp.AggFunc, exp.Anonymous)) for node in own
    ):
        raise SqlRefusedError("must be one SQL aggregate, such as AVG(amount / quantity)")
    for node in own:
        if isinstance(node, exp.Window):
            raise SqlRefusedError("must give one value for all the rows, and a function with OVER gives one for each")
        if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
            raise SqlRefusedError("may have * only in COUNT(*). Name the columns")
    return replace(_fragment(written, text, tree, platform, offset=1), is_aggregate=True)


def parse_rewritten(expression: Fragment, text: str) -> Fragment:
    """Parse a filter or an aggregate again, after some of its names have been replaced."""
    return (parse_aggregate if expression.is_aggregate else parse_filter)(text, expression.platform)


def parse_predicate(written: str) -> Fragment:
    """The predicate of ACCEPTED_VALUES, with or without the ``column ->`` that Snowflake writes before it."""
    text, tokens = _without_comments(f"({written}", skip=1)
    if len(tokens) > 2 and tokens[1].token_type == TokenType.ARROW:
        text = f"({written}"[tokens[2].start :]
    return parse_filter(text)


@lru_cache(maxsize=4096)
def parse_query(written: str, platform: str = _SNOWFLAKE) -> Fragment:
    text, tokens = _without_comments(written, platform=platform)
    is_query = tokens[0].token_type in _QUERY_STARTS
    tree = _parse(text, platform, tokens if text == written else None) if is_query else None
    if not isinstance(tree, exp.Query):
        raise SqlRefusedError("must be one read-only query, starting with SELECT or WITH")
    starred = any(select.find(exp.Star) and not select.find(exp.AggFunc) for select in tree.selects)
    return _fragment(written, text, tree, platform, offset=0, width=None if starred else len(tree.selects))


def tables_read(definition: str, platform: str = _SNOWFLAKE) -> set[tuple[Name, ...]]:
    """Return the tables in a view's query or in its CREATE statement. The set is empty if it cannot be parsed."""
    try:
        tree = _parse(definition.strip().rstrip(";"), platform)
    except SqlRefusedError:
        return set()
    query = tree.expression if isinstance(tree, exp.Create) else tree
    tables = query.find_all(exp.Table) if query else ()
    return {mention.parts for table in tables for mention in _mentions(table, 0) if len(mention.parts) <= 3}


def objects_used(definition: str) -> tuple[set[tuple[Name, ...]], set[tuple[Name, ...]]] | None:
    """Return the tables and possible UDFs in an expression, a query or a CREATE VIEW, or None if we cannot tell."""
    try:
        tree = _parse(definition.strip().rstrip(";"))
    except SqlRefusedError:
        return None
    body = tree.expression if isinstance(tree, exp.Create) else tree
    if not body or body.find(exp.Command, exp.DynamicIdentifier):
        return None
    if any(isinstance(rows.this, exp.Literal) for rows in body.find_all(exp.TableFromRows)):
        return None
    calls = set()
    for call in body.find_all(exp.Anonymous):
        owner, parts = call.parent, [call.this]
        if isinstance(owner, exp.Dot) and owner.expression is call:
            parts[:0] = sorted(owner.this.find_all(exp.Identifier), key=lambda part: part.meta.get("start", 0))
        if len(parts) <= 3 and (len(parts) > 1 or call.name.upper() not in _BUILT_IN):
            calls.add(tuple(Name(p) if isinstance(p, str) else Name(p.name, exact=p.quoted) for p in parts))
    return tables_read(definition), calls


def parse_expression(written: str, platform: str = _SNOWFLAKE) -> tuple[str, exp.Expr]:
    """Return the text without comments, and its tree. The tree's positions are 1 too high, for a bracket we add."""
    # The bracket keeps a column called CALL or SHOW from being read as the start of a command.
    text, tokens = _without_comments(f"({written}", skip=1, platform=platform)
    if tokens[0].token_type == TokenType.WHERE:
        raise SqlRefusedError("takes the condition alone. Leave out the word WHERE")
    tree = _parse(f"({text})", platform)
    return text, tree.unnest() if isinstance(tree, exp.Paren) else tree


def _without_comments(written: str, skip: int = 0, platform: str = _SNOWFLAKE) -> tuple[str, list[Token]]:
    try:
        tokens = dialect_of(platform).tokenize(written)[skip:]
    except SqlglotError:
        raise SqlRefusedError("has a quote or a comment that is never closed") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise SqlRefusedError("holds no SQL")
    _check_contained(tokens, platform)
    pieces = []
    position = tokens[0].start
    for token in tokens:
        gap = written[position : token.start]
        if token.token_type != TokenType.HINT:
            pieces += [" " if gap.strip(" \t\r\n") else gap, written[max(position, token.start) : token.end + 1]]
        position = token.end + 1
    return "".join(pieces), tokens


def _check_contained(tokens: list[Token], platform: str) -> None:
    """Raise if the text could close the bracket or end the statement that we put around it."""
    # In Snowflake, ->> starts another statement. Elsewhere it reads JSON.
    ends = (TokenType.SEMICOLON, *_STATEMENT_CHAINS.get(platform, ()))
    depth = 0
    for token in tokens:
        if token.token_type in ends:
            raise SqlRefusedError(f"must be a single expression or query, but goes on after '{token.text}'")
        if token.token_type == TokenType.VAR and set(token.text) & set("\u2018\u2019\u201c\u201d"):
            raise SqlRefusedError(f"has curly quotes in {token.text}. SQL needs straight ones")
        depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
        if depth < 0:
            raise SqlRefusedError("closes a bracket that it never opened")
    if depth:
        raise SqlRefusedError("opens a bracket that it never closes")


@cache
def dialect_of(platform: str) -> Dialect:
    """sqlglot's dialect for a platform."""
    return Dialect.get_or_raise(platform)


def spell_name(parts: Sequence[Name], platform: str) -> str:
    """A dotted name as a user of the platform would write it in SQL."""
    if PLATFORMS[platform].has_dmfs:  # A DMF is named by the hash of its body, so this spelling must never change.
        return qualified(*(part.stored for part in parts))
    return ".".join(
        exp.to_identifier(p.text, quoted=p.exact or None).sql(dialect_of(platform)) for p in parts if p.text
    )


def _parse(text: str, platform: str = _SNOWFLAKE, tokens: list[Token] | None = None) -> exp.Expr:
    """``tokens`` are those of the text, if the caller has them already."""
    dialect = dialect_of(platform)
    try:
        trees = dialect.parser().parse(tokens or dialect.tokenize(text), text)
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        raise SqlRefusedError(
            f"is not valid {PLATFORMS[platform].title} SQL{f' near {near!r}' if near else ''}"
        ) from None
    except RecursionError:
        raise SqlRefusedError("is nested too deeply") from None
    except (SqlglotError, ValueError, IndexError, AttributeError, TypeError):
        # sqlglot's builders raise plain errors for a function that is given the wrong arguments.
        raise SqlRefusedError(f"is not valid {PLATFORMS[platform].title} SQL") from None
    if len(trees) != 1 or trees[0] is None:
        raise SqlRefusedError("must be a single expression or query")
    return trees[0]


def _fragment(
    written: str, text: str, tree: exp.Expr, platform: str, *, offset: int, width: int | None = None
) -> Fragment:
    nodes = list(tree.walk())
    for node in nodes:
        _check_allowed(node, platform)
    # sqlglot copies some arguments as it builds a function, so one name can turn up twice.
    mentions = sorted({mention for node in nodes for mention in _mentions(node, offset)}, key=lambda m: m.start)
    return Fragment(
        written=written.strip(),
        text=text,
        mentions=tuple(mentions),
        has_query=any(isinstance(node, exp.Query) for node in nodes),
        volatile=next(filter(None, map(_volatility, nodes)), None),
        platform=platform,
        width=width,
        compares_null=any(isinstance(n, exp.Null) and isinstance(n.parent, (exp.EQ, exp.NEQ)) for n in nodes),
        aliases=frozenset(
            _stored(n.this) for n in nodes if isinstance(n, exp.TableAlias) and isinstance(n.this, exp.Identifier)
        ),
        date_limits=tuple(limit for node in nodes for limit in _date_limits(node, offset)),
        shape=_shape(tree),
    )


def _shape(tree: exp.Expr) -> Literal["column", "arithmetic", "condition"] | None:
    if isinstance(tree, exp.Column):
        return "column"
    return "arithmetic" if isinstance(tree, _ARITHMETIC) else "condition" if isinstance(tree, _CONDITIONS) else None


def _date_limits(node: exp.Expr, offset: int) -> Iterator[DateLimit]:
    """Yield the texts that a comparison lets a column reach and not pass. They may be cast."""
    for column, limit in _columns_and_limits(node):
        text = limit
        while isinstance(text, (exp.Paren, exp.Cast, exp.Date, exp.TsOrDsToDate)):
            text = text.this
        if isinstance(column, exp.Column) and isinstance(text, exp.Literal) and text.is_string:
            query = node.find_ancestor(exp.Query)
            table = _only_table(query, column, offset) if query else None
            if table or not query:
                yield DateLimit(Name(column.name), text.name, isinstance(node, (exp.EQ, exp.In)), table)
                return  # One is enough for a list.


def _columns_and_limits(node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr]]:
    match node:
        case exp.LTE():
            return [(node.this, node.expression)]
        case exp.GTE():
            return [(node.expression, node.this)]
        case exp.Between():
            return [(node.this, node.args["high"])]
        case exp.EQ():
            return [(node.this, node.expression), (node.expression, node.this)]
        case exp.In() if not isinstance(node.parent, exp.Not):  # NOT IN usually lists stand-ins, such as 1970-01-01.
            return [(node.this, item) for item in node.expressions]
    return []


def _only_table(query: exp.Query, column: exp.Column, offset: int) -> Mention | None:
    """Return the table that the column must belong to, if the query reads no other."""
    table = source.this if (source := query.args.get("from_")) and not query.args.get("joins") else None
    if not isinstance(table, exp.Table) or column.table.upper() not in ("", table.alias_or_name.upper()):
        return None
    return next(_mentions(table, offset), None)


def _check_allowed(node: exp.Expr, platform: str) -> None:
    name = node.name.upper() if isinstance(node, (exp.Anonymous, exp.Column)) else ""
    is_system_function = isinstance(node, exp.Anonymous) and name.startswith("SYSTEM$")
    advances_sequence = isinstance(node, exp.Column) and name == "NEXTVAL" and node.table
    if (
        isinstance(node, _WRITES)
        or advances_sequence
        or (is_system_function and not name.startswith(_READING_SYSTEM_FUNCTIONS))
    ):
        raise SqlRefusedError(f"must only read, as a query does, but holds {name or node.key.upper()}")
    if isinstance(node, (exp.Placeholder, exp.Parameter)):
        raise SqlRefusedError(f"holds the variable {node.sql(dialect_of(platform))}, which nothing would fill in")
    if isinstance(node, exp.DynamicIdentifier) or (
        isinstance(node, exp.TableFromRows) and isinstance(node.this, exp.Literal)
    ):
        raise SqlRefusedError("names an object through a string. Write the name itself")


def _volatility(node: exp.Expr) -> str | None:
    """Return what the node uses that a DMF may not, such as "the clock", or None."""
    kind = type(node).__name__
    if kind.startswith(_CLOCKS):
        return "the clock"
    if kind.startswith(_UNREPEATABLE):
        return "something that differs from run to run"
    if isinstance(node, exp.Identifier) and node.name.upper() in ("INFORMATION_SCHEMA", "ACCOUNT_USAGE"):
        return node.name.upper()
    if isinstance(node, exp.Anonymous) and node.name.upper() not in _BUILT_IN:
        return f"the function {node.name.upper()}, which may be a UDF"
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
        return "a UDF"
    return None


def _mentions(node: exp.Expr, offset: int) -> Iterator[Mention]:
    parts: list[exp.Expr]
    if isinstance(node, exp.Column):
        # In "db.schema.table.*", the star is not part of the name.
        parts = [part for part in node.parts if not isinstance(part, exp.Star)]
    elif isinstance(node, exp.Table) and not is_cte(node):
        parts = list(node.parts)
    elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
        parts = sorted(node.this.find_all(exp.Identifier), key=lambda part: part.meta.get("start", 0))
    else:
        return
    if not parts or not all(isinstance(part, exp.Identifier) and "start" in part.meta for part in parts):
        return
    names = [Name(part.name, exact=bool(part.args.get("quoted"))) for part in parts]
    span = parts[0].meta["start"] - offset, parts[-1].meta["end"] + 1 - offset, bool(node.find_ancestor(exp.Query))
    if isinstance(node, exp.Table):
        yield Mention("table", parts_of(node), *span, aliased=bool(node.alias))
    elif isinstance(node, exp.Dot):
        yield Mention("function", tuple(names), *span)
    elif not node.is_star:
        yield Mention("column", tuple(names), *span)


def parts_of(table: exp.Table) -> tuple[Name, ...]:
    """Return the parts of a table's name. Snowflake's ``db..table`` is short for ``db.PUBLIC.table``."""
    names = [Name(part.name, exact=bool(part.args.get("quoted"))) for part in table.parts]
    if table.catalog and not table.db:
        names.insert(1, Name("PUBLIC"))
    return tuple(names)


def is_cte(table: exp.Table) -> bool:
    """Whether a bare name means a WITH clause that is visible where it stands."""
    if table.db or table.catalog or not isinstance(table.this, exp.Identifier):
        return False
    path: list[exp.Expr] = [table]
    while path[-1].parent is not None:
        path.append(path[-1].parent)
    inside = {id(node) for node in path}
    for node in path:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            # A CTE sees those before it, and itself only from the recursive arm of its union.
            is_enclosing = id(cte) in inside
            recursive = isinstance(cte.this, exp.Union) and id(cte.this.expression) in inside
            if (recursive or not is_enclosing) and _stored(cte.args["alias"].this) == _stored(table.this):
                return True
            if is_enclosing:
                break
    return False


def _stored(identifier: exp.Identifier) -> str:
    return Name(identifier.name, identifier.quoted).stored
