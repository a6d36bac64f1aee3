"""Functions of text, regular expressions among them."""

from __future__ import annotations

import re

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast
from airflow_dq_provider.sandbox.snowflake.compiler.collations import (
    collation_of,
    refuse_collation,
    search_key,
    text_type,
)
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import MANY, Call, function
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, text
from airflow_dq_provider.sandbox.snowflake.types import Family

_WORD_DELIMITERS = ' \t\n\r\f\v!?@"^#$&~_,.:;+-*%/|\\[](){}<>'
_SEARCHES = {"CONTAINS": "contains", "STARTSWITH": "starts_with", "ENDSWITH": "ends_with"}
# One element of a pattern at a time, so that what is inside brackets or after a backslash is not misread.
_PATTERN_ELEMENT = re.compile(
    r"""(?P<brackets>\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\])
      | (?P<repeated>(?:\(|[*+?]|\{\d+,?\d*\})\?)
      | (?P<escape>\\(?![dDsSwWbBfnrtvx0])[A-Za-z0-9])
      | \\. | .""",
    re.VERBOSE | re.DOTALL,
)


@function("COLLATE", 2)
def _collate(call: Call) -> Value:
    value = call.arguments[0]
    value = cast(value, types.TEXT) if value.family is Family.NULL else value
    return value._replace(type=types.collated(value.type, call.constant_text(1)), explicit_collation=True)


@function("COLLATION", 1)
def _collation(call: Call) -> Value:
    return text(call.arguments[0].type.collation or None)


@function("UPPER LOWER MD5", 1)
def _plain(call: Call) -> Value:
    return Value(f"{call.name}({call.text(0)})", types.TEXT if call.name == "MD5" else text_type(call.arguments))


@function("CONTAINS STARTSWITH ENDSWITH", 2)
def _search(call: Call) -> Value:
    keys = (search_key(call.text(index), collation_of(call.arguments), call.name) for index in (0, 1))
    return Value(f"{_SEARCHES[call.name]}({', '.join(keys)})", types.BOOLEAN)


@function("SHA2 SHA2_HEX SHA2_BINARY", 1, 2)
def _sha2(call: Call) -> Value:
    value, *bits = call.arguments
    if bits and str(bits[0].constant) != "256":  # DuckDB has no other digest size.
        raise errors.not_modelled(f"{call.name} with a digest size other than 256")
    if value.family is Family.BOOLEAN:
        raise errors.not_modelled(f"{call.name} of a BOOLEAN")
    digest = f"sha256({value.sql if value.family is Family.BINARY else call.text(0)})"
    return Value(f"unhex({digest})", types.BINARY) if call.name == "SHA2_BINARY" else Value(digest, types.TEXT)


@function("LENGTH LEN", 1)
def _length(call: Call) -> Value:
    (value,) = call.arguments
    sql = f"octet_length({value.sql})" if value.family is Family.BINARY else f"length({call.text(0)})"
    return Value(sql, types.COUNT)


@function("TRIM LTRIM RTRIM", 1, 2)
def _trim(call: Call) -> Value:
    characters = call.text(1) if len(call.nodes) > 1 else "' '"  # DuckDB's default includes no-break spaces.
    return Value(f"{call.name}({call.text(0)}, {characters})", text_type(call.arguments))


@function("CONCAT", 1, MANY)
def _concat(call: Call) -> Value:
    return Value(f"({' || '.join(map(call.text, range(len(call.nodes))))})", text_type(call.arguments))


@function("INITCAP", 1, 2)
def _initcap(call: Call) -> Value:
    refuse_collation(call.name, call.arguments)
    delimiters = "".join(f"\\x{{{ord(character):x}}}" for character in call.constant_text(1, _WORD_DELIMITERS))
    runs = f"[{delimiters}]+|[^{delimiters}]+" if delimiters else "(?s).+"
    words = f"regexp_extract_all({call.text(0)}, '{runs}')"
    return Value(f"array_to_string(list_transform({words}, lambda w: upper(w[1]) || lower(w[2:])), '')", types.TEXT)


def check_pattern(pattern: Value) -> None:
    """Refuse what DuckDB's RE2 would take but Snowflake's POSIX syntax lacks (Assumption.POSIX_REGEX)."""
    if not isinstance(pattern.constant, str):
        return
    for element in _PATTERN_ELEMENT.finditer(pattern.constant):
        if element["repeated"] or element["escape"]:
            fault = f"invalid escape sequence: {element[0]}"
            fault = "no argument for repetition operator: ?" if element["repeated"] else fault
            raise errors.SqlError(f"Invalid regular expression: '{pattern.constant}', {fault}", 100048, "2201B")


def _regex(pattern: Value, flags: str) -> str:
    check_pattern(pattern)
    if unknown := set(flags) - set("cimes"):
        raise errors.SqlError(
            f"Invalid parameter value: {flags}. Reason: unknown flag '{min(unknown)}'", 100050, "22023"
        )
    ignores_case = flags.rfind("i") > flags.rfind("c")
    inline = "i" * ignores_case + "".join(flag for flag in "ms" if flag in flags)
    sql = cast(pattern, types.TEXT).sql
    return f"({text(f'(?{inline})').sql} || {sql})" if inline else sql


def matches(subject: Value, pattern: Value, flags: str = "") -> Value:
    refuse_collation("REGEXP_LIKE", [subject, pattern])
    return Value(f"regexp_full_match({cast(subject, types.TEXT).sql}, {_regex(pattern, flags)})", types.BOOLEAN)


@function("REGEXP_LIKE RLIKE", 2, 3)
def _regexp_like(call: Call) -> Value:
    return matches(call.arguments[0], call.arguments[1], call.constant_text(2))


@function("REGEXP_COUNT", 2, 4)
def _regexp_count(call: Call) -> Value:
    refuse_collation(call.name, call.arguments)
    subject = f"substr({call.text(0)}, {int(call.constant_number(2, 1))})"
    return Value(f"len(regexp_extract_all({subject}, {_regex(call.arguments[1], call.constant_text(3))}))", types.COUNT)
