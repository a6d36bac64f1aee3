"""Finds the plain SQL inside a CREATE VIEW or a Snowflake Scripting block, neither of which sqlglot reads whole."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import ClassVar

from sqlglot.dialects.snowflake import Snowflake
from sqlglot.tokenizer_core import Token, TokenType

_STRINGS = (TokenType.STRING, TokenType.RAW_STRING, TokenType.HEREDOC_STRING)
_QUERIES = ("SELECT", "WITH")
_STATEMENTS = (*_QUERIES, "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "TRUNCATE", "COPY", "CALL", "ALTER", "USE")
# A statement follows one of these words, or starts its piece of the script.
_BEFORE_A_STATEMENT = ("BEGIN", "THEN", "ELSE", "DO", "LOOP", "REPEAT", "FOR")
_TABLE_MODIFIERS = ("OR", "REPLACE", "LOCAL", "GLOBAL", "TEMP", "TEMPORARY", "VOLATILE", "TRANSIENT", "SECURE")
_TABLE_KINDS = ("DYNAMIC", "ICEBERG", "HYBRID", "MATERIALIZED", "RECURSIVE")
CALLED = "DQ_CALLED"
BUILT_AT_RUN_TIME = ""
"""Stands for a statement whose text the script puts together."""


class _Tokenizer(Snowflake.Tokenizer):
    # sqlglot would take all that follows CALL or EXECUTE for one string.
    COMMANDS: ClassVar[set[TokenType]] = set()


def _tokens(text: str) -> list[Token]:
    return _Tokenizer(Snowflake()).tokenize(text)


def _word(token: Token) -> str:
    return "" if token.token_type in (*_STRINGS, TokenType.IDENTIFIER) else token.text.upper()


def _outermost(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    """Yield the position and text of each word outside all brackets, and of the outermost brackets."""
    depth = 0
    for index, token in enumerate(tokens):
        depth -= token.token_type == TokenType.R_PAREN
        if depth <= 0:
            yield index, _word(token)
        depth += token.token_type == TokenType.L_PAREN


def query_of(definition: str) -> str:
    """Return what follows AS in a CREATE statement, whatever options stand before it."""
    tokens = _tokens(definition)
    if tokens and _word(tokens[0]) == "CREATE":
        after = next((index + 1 for index, word in _outermost(tokens[:-1]) if word == "AS"), 0)
        return definition[tokens[after].start :]
    return definition


def is_block(body: str) -> bool:
    return any(_word(token) in ("BEGIN", "DECLARE") for token in _tokens(body)[:1])


def statements_of(script: str) -> Iterator[str]:
    """Yield the statements that read, write, call or change the current schema, from every branch of a script."""
    for ends, group in groupby(_tokens(script), key=lambda token: token.token_type == TokenType.SEMICOLON):
        if not ends:
            yield from _in_piece(script, list(group))


def _in_piece(script: str, tokens: list[Token]) -> Iterator[str]:
    previous, opened = _BEFORE_A_STATEMENT[0], 0
    for index, word in _outermost(tokens):
        if word == "IMMEDIATE" and previous == "EXECUTE":
            yield from _immediate(tokens[index + 1 :])
            return
        if word in _STATEMENTS and previous in _BEFORE_A_STATEMENT:
            yield from _statement(script, tokens[index:])
            return
        if word == "(":
            opened = index + 1
        elif word == ")" and opened < index:
            yield from _in_piece(script, tokens[opened:index])
        previous = word


def _immediate(tokens: list[Token]) -> Iterator[str]:
    if tokens and tokens[0].token_type in _STRINGS and (len(tokens) == 1 or _word(tokens[1]) == "USING"):
        yield from statements_of(tokens[0].text)
    else:
        yield BUILT_AT_RUN_TIME


def _statement(script: str, tokens: list[Token]) -> Iterator[str]:
    words = dict(_outermost(tokens))
    first, start, end = words[0], tokens[0].start, tokens[-1].end + 1
    at = {word: index for index, word in reversed(words.items())}
    made = next((word for word in list(words.values())[1:] if word not in _TABLE_MODIFIERS + _TABLE_KINDS), None)
    moves = any(pair in (("SWAP", "WITH"), ("RENAME", "TO")) for pair in pairwise(words.values()))
    if (first == "ALTER" and not moves) or (first in ("CREATE", "ALTER") and made not in ("TABLE", "VIEW")):
        return
    if first == "USE" and made in ("ROLE", "SECONDARY", "WAREHOUSE"):
        return
    if first == "CALL":
        # As a query it parses, and shows the procedure as a function that it calls.
        yield f"SELECT {script[tokens[0].end + 1 : tokens[at['INTO']].start if 'INTO' in at else end]}\nAS {CALLED}"
    elif first in _QUERIES and "INTO" in at:
        rest = script[tokens[at["FROM"]].start : end] if "FROM" in at else ""
        yield script[start : tokens[at["INTO"]].start] + rest
    else:
        yield script[start:end]
