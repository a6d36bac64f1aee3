"""Reads queries and CREATE statements word by word, so that their formatting makes no difference."""

from __future__ import annotations

import itertools
from functools import lru_cache

from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from airflow_dq_provider.model.platforms import SNOWFLAKE
from airflow_dq_provider.model.values import digest
from airflow_dq_provider.sql.parsing import dialect_of

_POLICY_KINDS = ("MASKING", "ACCESS", "AGGREGATION", "PROJECTION", "JOIN", "PRIVACY", "LIFECYCLE")


@lru_cache(maxsize=4096)
def hash_query(query: str, platform: str = SNOWFLAKE.name) -> str:
    """Return a hash of the query that spacing, comments and the letter case of unquoted words do not change."""
    return digest(*_words(query, platform))


def hash_view_query(definition: str | None) -> str | None:
    """Return the ``hash_query`` of the query in a CREATE VIEW statement, or None if there is none."""
    words = _words(definition or "")
    query = words[len(_before_query(words)) + 1 :]
    return digest(*query) if query else None


def count_policies(definition: str) -> int:
    """Count the policies, of every kind, in a table's or a view's definition from GET_DDL."""
    pairs = itertools.pairwise(_before_query(_words(definition)))
    return sum(kind in _POLICY_KINDS and word == "POLICY" for kind, word in pairs)


def _before_query(words: list[str]) -> list[str]:
    depths = itertools.accumulate((word == "(") - (word == ")") for word in words)
    return words[: next((at for at, depth in enumerate(depths) if words[at] == "AS" and not depth), None)]


def _words(text: str, platform: str = SNOWFLAKE.name) -> list[str]:
    try:
        # The bracket keeps the tokenizer from taking a statement that it does not know for one word.
        tokens: list[Token] = dialect_of(platform).tokenize(f"({text}")[1:]
    except SqlglotError:
        return text.split()
    words, in_path, before = [], False, None
    for token in (token for token in tokens if token.token_type not in (TokenType.SEMICOLON, TokenType.HINT)):
        written = text[token.start - 1 : token.end]
        # The keys in a path such as body:customer.Name are case-sensitive, though they have no quotes.
        in_path = before in (TokenType.COLON, TokenType.R_BRACKET) or (
            in_path and TokenType.DOT in (before, token.token_type)
        )
        exact = (in_path and before != TokenType.R_BRACKET) or written.endswith(("'", '"', "$$"))
        words += [written] if exact else written.upper().split()
        before = token.token_type
    return words
