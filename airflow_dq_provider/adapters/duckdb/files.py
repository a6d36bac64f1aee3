"""Describes Parquet, CSV and JSON lines files as a table: its columns, and the SQL that reads it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from airflow_dq_provider.adapters.duckdb.dialect import SQL, column_type
from airflow_dq_provider.adapters.duckdb.locations import FILE_COLUMN, partitions, path_sql
from airflow_dq_provider.adapters.duckdb.readers import READERS, SKIP_ADVICE, Reader, describe
from airflow_dq_provider.adapters.duckdb.text_columns import Query, TextColumn, settle_types
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.tables import NO_VALUES, GuessedTypes, Table, text_column
from airflow_dq_provider.model.values import counted

_TYPE_ADVICE = {
    "csv": "A column of a CSV file is text unless all of its values have one type. To choose the type, set types: for "
    "the file in dq.yml. For values such as NA, 1,5 or 31/12/2024, set null_values, decimal or date_format.",
    "json": "A column of a JSON file has the type that all of its values share. To choose another, set types: for the "
    "file in dq.yml. For dates such as 31/12/2024, set date_format.",
}
_YEAR_ADVICE = " In a format, %Y is a year of four digits and %y one of two."


def describe_file(query: Query, file: FileTable) -> Table:
    """Raises ``StatementError`` if the files cannot be read, or could be read in more than one way."""
    paths = _find(query, file)
    try:
        return _describe(query, file, paths)
    except StatementError as error:
        if any(path in str(error) for path in paths):
            raise
        raise StatementError(f"{file.path}: {error}", retryable=error.retryable) from None


def _describe(query: Query, file: FileTable, paths: Sequence[str]) -> Table:
    reader = READERS[file.format](query, file, paths)
    folders, own = partitions(file, paths), {name.casefold() for name in reader.columns}
    warnings = [
        f"'{name}' is both a column of the files and in a folder's name. The column is checked."
        for name in folders
        if name.casefold() in own
    ]
    folders = {name: sql for name, sql in folders.items() if name.casefold() not in own}
    declared = _declared_types(query, file, [*reader.columns, *folders])
    text = {name: _without_null_values(file, name) for name in reader.columns if name in reader.text}
    columns = {
        name: TextColumn(name, sql, file.options, declared.get(name), name in reader.strings)
        for name, sql in (text | folders).items()
    }
    # Parquet has its own types, so only the paths are read here, and the one scan is that of the checks.
    rows = reader.rows if text else f"GLOB({path_sql(file, file.path)}) AS paths({FILE_COLUMN})"
    empty, repeated_header = _empty_row(file, reader), _header_row(reader)
    misfits = {column.name: column.misfit() for column in columns.values() if column.declared}
    tests = [empty, repeated_header, *misfits.values()] if columns else []
    found = settle_types(query, rows, list(columns.values()), [f"COUNT(*) FILTER ({test})" for test in tests])
    counts = dict(zip(tests, found, strict=True))

    if counts.get(repeated_header):
        where = _first_row(query, rows, repeated_header)
        raise StatementError(f"{where} repeats the header. {SKIP_ADVICE} Otherwise remove that row.")
    for name, test in misfits.items():
        if counts[test]:
            raise StatementError(
                f"'{name}' has {counted(counts[test], 'value')} that {declared[name]} cannot hold unchanged, first in "
                f"{_first_row(query, rows, test)}. Correct the file, or its types: or null_values in dq.yml."
            )
    names = [*_named_columns(file, paths[0], reader, columns, warnings), *folders]
    if skipped := counts.get(empty):
        warnings.append(f"skipped {counted(skipped, 'row')} of only delimiters. To check them, set empty_rows: keep.")
    source_with_text = partial(_source, reader, names, columns, empty if skipped else None)
    source = source_with_text(())
    guessed = {name for name, column in columns.items() if not column.declared and column.type not in (None, "VARCHAR")}
    warnings += filter(None, (column.warning() for column in columns.values()))
    types = {name: column_type(type_) for name, type_ in describe(query, source).items()}
    return Table(
        file.stored_name,
        types | {name: NO_VALUES for name in types if name in columns and not columns[name].type},
        source=source,
        guessed=GuessedTypes(guessed, source_with_text),
        type_advice=_TYPE_ADVICE.get(file.format, "")
        + (_YEAR_ADVICE if file.options.keys() & {"date_format", "timestamp_format"} else ""),
        warnings=tuple(f"{file.name}: {warning}" for warning in warnings),
    )


def _source(
    reader: Reader, names: list[str], columns: dict[str, TextColumn], skipped: str | None, as_text: Sequence[str]
) -> str:
    """Return what follows FROM to read the named columns in their types, without the rows that ``skipped`` finds."""
    is_plain = not skipped and not as_text and names == reader.columns
    if reader.direct and is_plain and all(column.needs_only_a_cast for column in columns.values()):
        return reader.direct({name: str(column.type) for name, column in columns.items()})
    typed = {name: f"{column.typed()} AS " for name, column in columns.items() if column.typed() != SQL.quoted(name)}
    selected = ", ".join(typed.get(name, "") + SQL.quoted(name) for name in names)
    selected += "".join(f", {columns[name].text} AS {SQL.quoted(text_column(name))}" for name in as_text)
    return f"(SELECT {selected} FROM {reader.rows}{f' WHERE NOT ({skipped})' if skipped else ''})"


def _find(query: Query, file: FileTable) -> list[str]:
    found = query(f"SELECT filename, size FROM READ_BLOB({path_sql(file, file.path)}) ORDER BY filename")
    if not found:
        advice = f". It is a folder, so give a pattern such as {file.path.rstrip('/')}/**/*.{file.format}"
        is_folder = os.path.isdir(file.path)  # noqa: PTH112  # Path.is_dir raises for a name that is too long.
        raise StatementError(f"no file matches {file.path}{advice if is_folder else ''}", missing=True)
    for row in found:
        if row["SIZE"] == 0:
            raise StatementError(f"{row['FILENAME']} is empty (0 bytes). Write it again, or leave it out of the path.")
    return [row["FILENAME"] for row in found]


def _declared_types(query: Query, file: FileTable, names: Sequence[str]) -> dict[str, str]:
    """Return the option ``types`` by the columns' own names, with each type as DuckDB writes it."""
    by_key, declared = {name.casefold(): name for name in names}, {}
    for written, type_ in file.options.get("types", {}).items():
        if written.casefold() not in by_key:
            raise StatementError(f"'types' names '{written}', which is not a column.{suggest(written, names)}")
        # The reader takes a type as a string, so the user's text reaches SQL only in quotes.
        probe = f"READ_CSV({path_sql(file, file.path)}, auto_detect = false, columns = {{c: {SQL.text(type_)}}}"
        try:
            declared[by_key[written.casefold()]] = describe(query, f"{probe}, hive_partitioning = false)")["c"]
        except StatementError:
            advice = "Write one such as VARCHAR, BIGINT, DOUBLE, DECIMAL(18, 2), DATE or TIMESTAMP."
            raise StatementError(f"'types' gives '{written}' the type {type_}, which DuckDB lacks. {advice}") from None
    return declared


def _without_null_values(file: FileTable, name: str) -> str:
    """The reader's own option would make a row of NA look like a row of only delimiters."""
    value = SQL.quoted(name)
    for text in file.options.get("null_values", ()):
        value = f"NULLIF({value}, {SQL.text(text)})"
    return value


def _empty_row(file: FileTable, reader: Reader) -> str:
    if file.format != "csv" or len(reader.columns) == 1 or file.options.get("empty_rows") == "keep":
        return "FALSE"
    return f"COALESCE({', '.join(map(SQL.quoted, reader.columns))}) IS NULL"


def _header_row(reader: Reader) -> str:
    """In a file of one column, a value may well be the same as the column's name."""
    named = [(column, cell) for column, cell in zip(reader.columns, reader.header, strict=False) if cell]
    tests = [f"{SQL.quoted(column)} = {SQL.text(cell)}" for column, cell in named]
    return " AND ".join(tests) if len(tests) > 1 else "FALSE"


def _first_row(query: Query, rows: str, test: str) -> str:
    (first,) = query(
        f"SELECT {FILE_COLUMN} AS path, MIN(dq_row) FILTER ({test}) - MIN(dq_row) + 1 AS position "
        f"FROM (SELECT *, ROW_NUMBER() OVER () AS dq_row FROM {rows}) "
        f"GROUP BY 1 HAVING BOOL_OR({test}) ORDER BY 1 LIMIT 1"
    )
    return f"data row {first['POSITION']} of {first['PATH']}"


def _named_columns(
    file: FileTable, path: str, reader: Reader, columns: dict[str, TextColumn], warnings: list[str]
) -> list[str]:
    """Return the columns but those with neither a name nor a value. Refuse a header that seems to be something else."""
    header = dict(zip(reader.columns, map(str.strip, reader.header), strict=False))
    typed = [cell for name, cell in header.items() if cell and columns[name].type not in (None, "VARCHAR")]
    if typed and "header" not in file.options and all(cell.lstrip("-")[:1].isdigit() for cell in typed):
        raise StatementError(
            f"the first line of {path} looks like data. Set header: false, or header: true if it names the columns."
        )
    unnamed = [name for name, cell in header.items() if not cell]
    # pandas writes its index as a first column without a name.
    if "skip" not in file.options and any(columns[name].type for name in unnamed if name != reader.columns[0]):
        raise StatementError(
            f"the first line of {path} does not name every column. {SKIP_ADVICE} If it is the header, set skip: 0."
        )
    if len(header) > 1 and all(cell.startswith(" ") for cell in reader.header[1:]):
        warnings.append(
            "the space after each delimiter is read as part of the value. If it is not, set delimiter: ', '."
        )
    seen = set()
    for name, cell in header.items():
        if cell and cell.casefold() in seen:
            warnings.append(f"the header has '{cell}' more than once. The later column is called {name}.")
        seen.add(cell.casefold())
    return [name for name in reader.columns if name not in unnamed or columns[name].type] or reader.columns
