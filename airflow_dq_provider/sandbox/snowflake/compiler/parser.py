"""Hands the sandbox's tokens to sqlglot's parser."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from sqlglot import exp
from sqlglot.dialects.snowflake import Snowflake
from sqlglot.parsers.snowflake import SnowflakeParser
from sqlglot.tokenizer_core import Token as GlotToken
from sqlglot.tokenizer_core import TokenType

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.compiler.functions import FUNCTIONS
from airflow_dq_provider.sandbox.snowflake.sql.packed_values import LITERAL_SLOT, PackedColumn, pack
from airflow_dq_provider.sandbox.snowflake.sql.parsed import PackedValues, ParsedSql
from airflow_dq_provider.sandbox.snowflake.tokens import RESERVED, Reader, Token, TokenKind

_DIALECT = Snowflake()
_KEYWORDS = {**Snowflake.Tokenizer.SINGLE_TOKENS, **Snowflake.Tokenizer.KEYWORDS, LITERAL_SLOT: TokenType.PLACEHOLDER}
_LITERALS = {
    TokenKind.STRING: TokenType.STRING,
    TokenKind.NUMBER: TokenType.NUMBER,
    TokenKind.QUOTED: TokenType.IDENTIFIER,
    TokenKind.BINARY: TokenType.HEX_STRING,
}
_EMPTY_ITEMS = {(",", ","), (",", ")"), ("(", ",")}  # sqlglot would skip them.


class _Parser(SnowflakeParser):
    def raise_error(self, message: str, token: Any = None) -> NoReturn:
        token = token or self._curr
        if not token:
            raise errors.syntax(self.sql, self._prev.end + 1, "<EOF>")
        raise errors.syntax(self.sql, token.start, self.sql[token.start : token.end + 1])

    def _warn_unsupported(self) -> None:
        self.raise_error("")

    def _parse_function_call(
        self, functions: Any = None, anonymous: bool = False, optional_parens: bool = True, any_token: bool = False
    ) -> exp.Expr | None:
        # The functions that the sandbox defines keep their names and arguments as written.
        anonymous = anonymous or self._curr.text.upper() in FUNCTIONS
        return super()._parse_function_call(functions, anonymous, optional_parens, any_token)


def parse(reader: Reader) -> ParsedSql:
    """Parse a query, a DML statement or an expression."""
    if not reader.tokens:
        raise reader.unexpected()
    tokens, packed = _pack_values(list(reader.tokens))
    packs = {
        name: PackedValues(
            columns, [[_parse(template.tokens, reader.source) for template in column.templates] for column in columns]
        )
        for name, columns in packed.items()
    }
    return ParsedSql(_parse(tokens, reader.source), reader.text, packs)


def parse_query(reader: Reader) -> ParsedSql:
    if reader.peek().key not in ("SELECT", "WITH", "("):
        raise reader.unexpected()
    parsed = parse(reader)
    if not isinstance(parsed.tree, exp.Query):
        raise reader.unexpected()
    return parsed


def _pack_values(tokens: list[Token]) -> tuple[list[Token], dict[str, list[PackedColumn]]]:
    packs: dict[str, list[PackedColumn]] = {}
    kept: list[Token] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        kept.append(token)
        position += 1
        if token.key == "VALUES" and (packed := pack(tokens, position)):
            name = f"PACK {len(packs)}"
            packs[name], position = packed
            kept += [token._replace(text=key, key=key) for key in ("(", ":", name, ")")]
    return kept, packs


def _parse(tokens: Sequence[Token], source: str) -> exp.Expr:
    tree = _Parser(dialect=_DIALECT).parse(_convert(tokens, source), source)[0]
    if tree is None:
        raise errors.syntax(source, tokens[0].start, tokens[0].text)
    for identifier in tree.find_all(exp.Identifier):
        if not identifier.quoted and identifier.name.upper() in RESERVED:
            raise errors.syntax(source, identifier.meta.get("start", tokens[0].start), identifier.name)
    return tree


def _convert(tokens: Sequence[Token], source: str) -> list[GlotToken]:
    converted: list[GlotToken] = []
    previous = ""
    for kind, text, key, start, end in tokens:
        if key == ";" or (previous, key) in _EMPTY_ITEMS:
            raise errors.syntax(source, start, key)
        if kind is TokenKind.WORD and (phrase := f"{previous} {key}") in _KEYWORDS:
            converted[-1] = GlotToken(_KEYWORDS[phrase], phrase, start=converted[-1].start, end=end - 1)
        else:
            token_type = _KEYWORDS.get(key, TokenType.VAR) if key else _LITERALS[kind]
            converted.append(GlotToken(token_type, text, start=start, end=end - 1))
        previous = key
    if previous == ",":
        raise errors.syntax(source, tokens[-1].end, "<EOF>")
    return converted
