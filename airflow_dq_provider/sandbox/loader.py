"""`--load`: SQL scripts, and tables from CSV and Parquet files."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_dq_provider.sandbox.csv_files import read_csv
from airflow_dq_provider.sandbox.errors import SandboxError
from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.runtime.execution import Execution
from airflow_dq_provider.sandbox.snowflake.runtime.history_rows import recorded_in_history
from airflow_dq_provider.sandbox.snowflake.sql.compiled import positional
from airflow_dq_provider.sandbox.snowflake.statements.clauses import CreateClause
from airflow_dq_provider.sandbox.snowflake.statements.dispatch import run_script, script_session
from airflow_dq_provider.sandbox.snowflake.statements.tables import TableDefinition, build
from airflow_dq_provider.sandbox.snowflake.tokens import Name, Reader, display, parse_name
from airflow_dq_provider.sandbox.snowflake.types import Field, Type

_USAGE = "Give FILE.sql, DB.SCHEMA.TABLE=FILE.csv or DB.SCHEMA.TABLE=FILE.parquet."
_TABLE_SPEC = re.compile(r'((?:"[^"]*"|[^="])+)=(.+\.(?:csv|parquet))', re.IGNORECASE | re.DOTALL)
_ORDINARY_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_SIMPLE_TYPES = (
    (pa.types.is_integer, types.NUMBER),
    (pa.types.is_floating, types.FLOAT),
    (pa.types.is_boolean, types.BOOLEAN),
    (pa.types.is_date, types.DATE),
    (pa.types.is_time, types.TIME),
    *((test, types.TEXT) for test in (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)),
    *((test, types.BINARY) for test in (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)),
    *((test, types.ARRAY) for test in (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)),
    *((test, types.OBJECT) for test in (pa.types.is_struct, pa.types.is_map)),
    (pa.types.is_null, types.TEXT),
    (lambda arrow: getattr(arrow, "extension_name", "") == "arrow.json", types.VARIANT),
)


def load(account: Account, spec: str) -> None:
    table_spec = _TABLE_SPEC.fullmatch(spec)
    if table_spec is None and not spec.lower().endswith(".sql"):
        raise SandboxError(f"Cannot load '{spec}'. {_USAGE}")
    path = Path(table_spec[2] if table_spec else spec).expanduser()
    try:
        if table_spec:
            _load_table(account, _table_name(table_spec[1]), path)
        else:
            run_script(account, _read_text(path))
    except errors.SqlError as error:
        raise SandboxError(f"{path}{f':{error.line}' if error.line else ''}: {error}") from None
    except OSError as error:
        raise SandboxError(f"{path}: {error.strerror or error}") from None


def _table_name(text: str) -> Name:
    try:
        name = parse_name(text)
    except errors.SqlError:
        name = ()
    if len(name) != 3 or name[0] == "SNOWFLAKE" or name[1] == "INFORMATION_SCHEMA":
        raise SandboxError(f"Cannot load a table named '{text}'. {_USAGE} Put an unusual name in double quotes.")
    return name


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SandboxError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _load_table(account: Account, name: Name, path: Path) -> None:
    try:
        table = read_csv(path, _read_text(path)) if path.suffix.lower() == ".csv" else _read_parquet(path)
        rows = _as_result(table, path)
    except pa.ArrowException as error:
        raise SandboxError(f"{path}: {error}") from None
    with account.lock:
        database = account.catalog.databases.get(name[0]) or account.catalog.add_database(name[0])
        if name[1] not in database.schemas:
            account.catalog.add_schema(database, name[1])
    with script_session(account) as session:
        execution = Execution(session)
        try:
            with recorded_in_history(execution, Reader.of(f"COPY INTO {display(*name)}")):
                build(execution, TableDefinition(CreateClause(name, replace=False, if_not_exists=False), rows=rows))
        except Exception as error:
            raise errors.as_sql_error(error) from None


def _read_parquet(path: Path) -> Any:
    with path.open("rb") as file:  # Opened here, so that Arrow never takes the path for an address.
        return pq.ParquetFile(file).read()


def _as_result(table: Any, path: Path) -> Result:
    fields: list[Field] = []
    columns = []
    for header, column in zip(table.column_names, table.columns, strict=True):
        name = header.upper() if _ORDINARY_NAME.fullmatch(header) else header
        if not name or name in (field.name for field in fields):
            where = f"{path}:1" if path.suffix.lower() == ".csv" else path
            problem = f"two columns are named {display(name)}" if name else f"column {len(fields) + 1} has no name"
            raise SandboxError(f"{where}: {problem}.")
        type_ = _type_for(column.type)
        if type_ is None:
            raise SandboxError(f"{path}: the column {header} has the type {column.type}, which Snowflake lacks.")
        fields.append(Field(name, type_))
        columns.append(_converted(column, type_))
    if not fields:
        raise SandboxError(f"{path}: there are no columns.")
    return Result(fields, pa.table(columns, names=positional(len(fields))))


def _type_for(arrow: Any) -> Type | None:
    if pa.types.is_dictionary(arrow):
        return _type_for(arrow.value_type)
    if pa.types.is_timestamp(arrow):
        return types.LTZ if arrow.tz else types.NTZ
    if pa.types.is_decimal(arrow):
        return types.number(arrow.precision - arrow.scale, arrow.scale) if arrow.precision <= types.MAX_DIGITS else None
    return next((type_ for test, type_ in _SIMPLE_TYPES if test(arrow)), None)


def _converted(column: Any, type_: Type) -> Any:
    """Convert a column that DuckDB would not convert by itself on insert."""
    if type_ == types.VARIANT:
        return column.cast(pa.string())
    if type_.family in types.TIMESTAMPS or type_ == types.TIME:
        return column.cast(type_.arrow, safe=False)  # The sandbox keeps microseconds.
    return (
        column.cast(type_.arrow) if type_ in (types.FLOAT, types.TEXT) or pa.types.is_decimal(column.type) else column
    )
