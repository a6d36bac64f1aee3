"""Values that a client binds on the server (`?` and `:1`), turned into literals."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.tokens import Reader, Token, TokenKind, tokenize

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


def bind(statement: Reader, bindings: dict[str, Any]) -> Reader:
    """Return the statement with literals in place of its markers. For `executemany`, the VALUES row is repeated."""
    tokens = list(statement.tokens)
    sizes = [len(binding["value"]) for binding in bindings.values() if isinstance(binding["value"], list)]
    if not sizes:
        return Reader(statement.source, _substitute(tokens, bindings))
    keys = [token.key for token in tokens]
    if keys[0] != "INSERT" or "VALUES" not in keys:
        raise errors.not_modelled("binding arrays to anything but INSERT ... VALUES")
    head, row = tokens[: keys.index("VALUES") + 1], tokens[keys.index("VALUES") + 1 :]
    comma = head[-1]._replace(kind=TokenKind.SYMBOL, text=",", key=",")
    for index in range(sizes[0]):
        values = {name: {**binding, "value": binding["value"][index]} for name, binding in bindings.items()}
        head += [*_substitute(row, values), comma]
    return Reader(statement.source, head[:-1])


def _substitute(tokens: list[Token], bindings: dict[str, Any]) -> list[Token]:
    bound: list[Token] = []
    markers = 0
    for token in tokens:
        if token.key == "?":
            markers += 1
            name = str(markers)
        elif token.kind is TokenKind.NUMBER and bound and bound[-1].key == ":":
            bound.pop()
            name = token.text
        else:
            bound.append(token)
            continue
        if name not in bindings:
            raise errors.compilation(f"Bind variable :{name} not set.", 2049)
        literal = _literal(bindings[name]["type"], bindings[name]["value"])
        bound += [part._replace(start=token.start, end=token.end) for part in tokenize(literal)]
    return bound


def _literal(type_name: str, value: str | None) -> str:
    if value is None:
        return "NULL"
    if type_name == "FIXED" and value.removeprefix("-").replace(".", "", 1).isdecimal():
        return value
    if type_name == "DATE":
        value = str((_EPOCH + timedelta(milliseconds=int(value))).date())
    elif type_name.startswith("TIME"):
        moment = _EPOCH + timedelta(microseconds=int(value.split()[0]) // 1000)
        value = str(moment.time()) if type_name == "TIME" else f"{moment}{'' if type_name.endswith('NTZ') else 'Z'}"
    quoted = "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
    return quoted if type_name == "TEXT" else f"{quoted}::{type_name}"
