"""Pieces of grammar that several statements share."""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Kind
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.statements import governance_clauses, keys
from airflow_dq_provider.sandbox.snowflake.statements.keys import KeyRequest
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, TokenKind, display

KINDS = {kind.value: kind for kind in Kind}

# Settings that make no difference to what queries return.
_IGNORED_OPTIONS = frozenset(
    {
        *("AUTO_REFRESH", "BASE_LOCATION", "CATALOG", "CHANGE_TRACKING", "DATA_RETENTION_TIME_IN_DAYS"),
        *("ENABLE_SCHEMA_EVOLUTION", "EXTERNAL_VOLUME", "FILE_FORMAT", "INITIALIZE", "LOCATION", "PATTERN"),
        *("MAX_DATA_EXTENSION_TIME_IN_DAYS", "REFRESH_MODE", "REFRESH_ON_CREATE", "TARGET_LAG", "WAREHOUSE"),
    }
)
_AFTER_NAME = (",", "COMMENT", "WITH", "MASKING", "TAG")
_COLUMN_WORDS = (*_AFTER_NAME, "NOT", "PRIMARY", "UNIQUE", "FOREIGN", "REFERENCES", "CONSTRAINT", "COLLATE")


@dataclass
class DeferredClauses:
    """The key, policy and tag clauses of a definition. They are applied once the table has its columns."""

    keys: list[KeyRequest] = field(default_factory=list)
    governance: list[governance_clauses.Request] = field(default_factory=list)


@dataclass(frozen=True)
class CreateClause:
    name: Name
    replace: bool
    if_not_exists: bool


def read_create_clause(reader: Reader, modifiers: set[str]) -> CreateClause:
    if_not_exists = bool(reader.accept("IF NOT EXISTS"))
    if if_not_exists and modifiers & {"OR REPLACE", "OR ALTER"}:
        raise errors.compilation("options IF NOT EXISTS and OR REPLACE are incompatible.")
    return CreateClause(reader.name(), "OR REPLACE" in modifiers, if_not_exists)


def already_exists(creation: CreateClause) -> Result:
    if not creation.if_not_exists:
        raise errors.exists(display(*creation.name))
    return status(f"{creation.name[-1]} already exists, statement succeeded.")


def already_dropped(name: Name) -> Result:
    return status(f"Drop statement executed successfully ({name[-1]} already dropped).")


def read_options(reader: Reader, *meaningful: str) -> dict[str, str]:
    """Read options such as `COMMENT = 'x'`, and return those that have an effect, plus any named in `meaningful`."""
    options = {}
    while True:
        key = reader.peek().key
        if phrase := reader.accept("CLUSTER BY", "PARTITION BY"):
            options[phrase] = read_clustering(reader)
        elif phrase := reader.accept("COPY GRANTS", "WITH MANAGED ACCESS"):
            options[phrase] = ""
        elif key in ("COMMENT", *meaningful) and reader.accept(f"{key} ="):
            options[key] = reader.string()
        elif key in _IGNORED_OPTIONS and reader.accept(f"{key} ="):
            _skip_value(reader)
        elif not _skip_separator(reader):
            return options


def read_clustering(reader: Reader) -> str:
    reader.accept("LINEAR")
    return f"LINEAR({reader.group().text})"


def _skip_separator(reader: Reader) -> bool:
    return bool(
        (reader.at("WITH LOCATION") or (reader.at(",") and reader.peek(2).key == "=")) and reader.accept("WITH", ",")
    )


def _skip_value(reader: Reader) -> None:
    if reader.at("("):
        reader.group()
        return
    is_stage = reader.accept("@")
    end = reader.take(TokenKind.WORD, TokenKind.QUOTED, TokenKind.STRING, TokenKind.NUMBER).end
    while is_stage and not reader.done and reader.peek().start == end:  # A path runs on to the next space.
        end = reader.take(*TokenKind).end


def read_option_names(reader: Reader, *meaningful: str) -> list[str]:
    """Read the option names that follow UNSET."""
    return reader.listed(lambda inner: inner.expect("COMMENT", *meaningful, *_IGNORED_OPTIONS))


def read_setting(reader: Reader, *names: str) -> tuple[str, str]:
    """Read one `NAME = value`, and return the name and the value as Snowflake would show it."""
    name = reader.expect(*names)
    reader.expect("=")
    if reader.at("("):
        listed = [] if reader.accept("( )") else reader.enclosed(Reader.string)
        return name, "[" + ",".join(f"'{one}'" for one in listed) + "]"
    value = reader.take(TokenKind.STRING, TokenKind.NUMBER, TokenKind.WORD, TokenKind.QUOTED)
    return name, value.key or value.text


def read_column(
    reader: Reader, column_id: int, extras: DeferredClauses, typed: bool = True, external: bool = False
) -> Column:
    """Read a column definition. Unless `typed` is true, the type may be left out, as in a view or CREATE TABLE AS."""
    name = reader.identifier()
    is_untyped = not typed and reader.peek().key in (*_AFTER_NAME, ")")
    column = Column(column_id, name, types.NULL if is_untyped else types.read_type(reader))
    if reader.accept("AS"):
        if not external:
            raise errors.not_modelled("a virtual column")
        reader.until(",")  # There are no files to compute it from, so rows are inserted instead.
    while not reader.done and reader.peek().key not in (",", ")"):
        _read_column_option(reader, column, extras)
    return column


def _read_column_option(reader: Reader, column: Column, extras: DeferredClauses) -> None:
    if reader.accept("COLLATE"):
        column.type = types.collated(column.type, reader.string())
    elif request := governance_clauses.read_inline(reader, column.name):
        extras.governance.append(request)
    elif keys.comes_next(reader) or reader.at("REFERENCES"):
        extras.keys.append(keys.read(reader, column.name))
        column.nullable &= extras.keys[-1].kind != keys.PRIMARY
    elif reader.accept("NOT NULL"):
        column.nullable = False
    elif reader.accept("DEFAULT"):
        column.default = parse(reader.until(*_COLUMN_WORDS))
    elif reader.accept("COMMENT"):
        column.comment = reader.string()
    elif reader.expect("NULL", "AUTOINCREMENT", "IDENTITY") != "NULL":
        column.counter = _read_counter(reader)


def _read_counter(reader: Reader) -> tuple[int, int]:
    start = step = 1
    if reader.at("("):
        start, step = reader.enclosed(Reader.integer)
    elif reader.accept("START"):
        start = reader.integer()
        reader.expect("INCREMENT")
        step = reader.integer()
    reader.accept("ORDER", "NOORDER")
    return start, step
