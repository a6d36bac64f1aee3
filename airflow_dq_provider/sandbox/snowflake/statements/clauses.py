"""Pieces of grammar that several statements share."""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Column, Kind
from airflow_dq_provider.sandbox.snowflake.compiler.parser import parse
from airflow_dq_provider.sandbox.snowflake.results import Result, status
from airflow_dq_provider.sandbox.snowflake.statements import governance_clauses, keys
from airflow_dq_provider.sandbox.snowflake.statements.keys import KeyRequest
from airflow_dq_provider.sandbox.snowflake.tokens import Lexeme, Name, Reader, display

KINDS = {kind.value: kind for kind in Kind}

# Settings that make no difference to what queries return.
_INERT_OPTIONS = frozenset(
    {
        *("AUTO_REFRESH", "BASE_LOCATION", "CATALOG", "CHANGE_TRACKING", "DATA_RETENTION_TIME_IN_DAYS"),
        *("ENABLE_SCHEMA_EVOLUTION", "EXTERNAL_VOLUME", "FILE_FORMAT", "INITIALIZE", "LOCATION", "PATTERN"),
        *("MAX_DATA_EXTENSION_TIME_IN_DAYS", "REFRESH_MODE", "REFRESH_ON_CREATE", "TARGET_LAG", "WAREHOUSE"),
    }
)
_AFTER_NAME = (",", "COMMENT", "WITH", "MASKING", "TAG")
_COLUMN_WORDS = (*_AFTER_NAME, "NOT", "PRIMARY", "UNIQUE", "FOREIGN", "REFERENCES", "CONSTRAINT", "COLLATE")


@dataclass
class Extras:
    """What a definition asks for that can be looked up only once the table has its columns."""

    keys: list[KeyRequest] = field(default_factory=list)
    governance: list[governance_clauses.Request] = field(default_factory=list)


@dataclass(frozen=True)
class Creation:
    name: Name
    replace: bool
    if_not_exists: bool


def read_creation(reader: Reader, modifiers: set[str]) -> Creation:
    if_not_exists = bool(reader.accept("IF NOT EXISTS"))
    if if_not_exists and modifiers & {"OR REPLACE", "OR ALTER"}:
        raise errors.compilation("options IF NOT EXISTS and OR REPLACE are incompatible.")
    return Creation(reader.name(), "OR REPLACE" in modifiers, if_not_exists)


def already_exists(creation: Creation) -> Result:
    if not creation.if_not_exists:
        raise errors.exists(display(*creation.name))
    return status(f"{creation.name[-1]} already exists, statement succeeded.")


def already_dropped(name: Name) -> Result:
    return status(f"Drop statement executed successfully ({name[-1]} already dropped).")


def read_options(reader: Reader, *meaningful: str) -> dict[str, str]:
    """`NAME = value` pairs and the like. Those that have no effect are left out; `meaningful` names more that have."""
    options = {}
    while True:
        key = reader.peek().key
        if phrase := reader.accept("CLUSTER BY", "PARTITION BY"):
            options[phrase] = read_clustering(reader)
        elif phrase := reader.accept("COPY GRANTS", "WITH MANAGED ACCESS"):
            options[phrase] = ""
        elif key in ("COMMENT", *meaningful) and reader.accept(f"{key} ="):
            options[key] = reader.string()
        elif key in _INERT_OPTIONS and reader.accept(f"{key} ="):
            _skip_value(reader)
        elif not _skip_joiner(reader):
            return options


def read_clustering(reader: Reader) -> str:
    reader.accept("LINEAR")
    return f"LINEAR({reader.group().text})"


def _skip_joiner(reader: Reader) -> bool:
    return bool(
        (reader.at("WITH LOCATION") or (reader.at(",") and reader.peek(2).key == "=")) and reader.accept("WITH", ",")
    )


def _skip_value(reader: Reader) -> None:
    if reader.at("("):
        reader.group()
        return
    is_stage = reader.accept("@")
    end = reader.take(Lexeme.WORD, Lexeme.QUOTED, Lexeme.STRING, Lexeme.NUMBER).end
    while is_stage and not reader.done and reader.peek().start == end:  # A path runs on to the next space.
        end = reader.take(*Lexeme).end


def read_option_names(reader: Reader, *meaningful: str) -> list[str]:
    """After UNSET."""
    return reader.listed(lambda inner: inner.expect("COMMENT", *meaningful, *_INERT_OPTIONS))


def read_setting(reader: Reader, *names: str) -> tuple[str, str]:
    """One `NAME = value`, with the value as Snowflake would show it."""
    name = reader.expect(*names)
    reader.expect("=")
    if reader.at("("):
        listed = [] if reader.accept("( )") else reader.enclosed(Reader.string)
        return name, "[" + ",".join(f"'{one}'" for one in listed) + "]"
    value = reader.take(Lexeme.STRING, Lexeme.NUMBER, Lexeme.WORD, Lexeme.QUOTED)
    return name, value.key or value.text


def read_column(reader: Reader, column_id: int, extras: Extras, typed: bool = True, external: bool = False) -> Column:
    """A column of a view, or of a table that a query fills, may leave out its type."""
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


def _read_column_option(reader: Reader, column: Column, extras: Extras) -> None:
    if reader.at("COLLATE"):
        raise errors.not_modelled("COLLATE")
    if request := governance_clauses.read_inline(reader, column.name):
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
