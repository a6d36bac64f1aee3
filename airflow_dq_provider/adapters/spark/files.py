"""Parquet, CSV and JSON lines, and the frames of other libraries, as Spark DataFrames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from airflow_dq_provider.adapters.spark import paths, sessions
from airflow_dq_provider.adapters.spark.dialect import SparkDialect
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.files import FRAME, FileTable
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.model.tables import GuessedTypes, text_column
from airflow_dq_provider.model.values import counted

_SQL = SparkDialect()
_OPTIONS: dict[str, dict[str, Any]] = {
    "parquet": {"mergeSchema": True},
    "json": {"mode": "FAILFAST"},
    # With columns pruned, Spark does not notice a short row. With the schema enforced, it reads no second header.
    "csv": {
        "mode": "FAILFAST",
        "header": True,
        "multiLine": True,
        "columnPruning": False,
        "enforceSchema": False,
        "unescapedQuoteHandling": "RAISE_ERROR",
    },
}
_RENAMED = {
    "delimiter": ["sep"],
    "header": ["header"],
    "quote": ["quote"],
    "escape": ["escape"],
    "date_format": ["dateFormat"],
    "timestamp_format": ["timestampFormat", "timestampNTZFormat"],
}
_ENCODINGS = {"latin-1": "ISO-8859-1"}
_TYPES = {"VARCHAR": "STRING", "TEXT": "STRING", "TIMESTAMP": "TIMESTAMP_NTZ", "TIMESTAMPTZ": "TIMESTAMP_LTZ"}


class Source(NamedTuple):
    sql: str
    """What follows FROM. That is a temporary view, unless Spark can read the file by its path."""
    warnings: tuple[str, ...] = ()
    guessed: GuessedTypes | None = None


def source_of(spark: Any, file: FileTable, view: str, found: Sequence[str]) -> Source:
    """``found`` are the URLs of its files."""
    if file.format == FRAME:
        if not file.platform:  # A Spark DataFrame is a view from the start.
            _from_arrow(spark, file.frame).createOrReplaceTempView(view)
        return Source(_SQL.quoted(view))
    options = _reader_options(file)
    (root, keys), patterns = paths.partitions(file, found), list(map(paths.literal, found))
    if file.format == "parquet" and len(found) == 1 and not root:
        return Source(f"parquet.{_SQL.quoted(patterns[0])}")
    options |= {"basePath": root} if root else {}
    reader = spark.read.format(file.format).options(**options)
    if file.format == "parquet":
        reader.load(patterns).createOrReplaceTempView(view)
        return Source(_SQL.quoted(view))
    types = _guessed_types(spark, file, patterns, options, keys)
    declared = _declared_types(file, list(types))
    guessed = [name for name, type_ in types.items() if name not in declared and type_ != "string" and "<" not in type_]
    types |= declared
    frame, kept, warning = reader.schema(_schema(types)).load(patterns), "TRUE", None
    if file.format == "csv":
        kept, warning = _rows_to_keep(frame, file, [name for name in frame.columns if name not in keys])
    frame.where(kept).createOrReplaceTempView(view)
    text = reader.schema(_schema(types | dict.fromkeys(guessed, "STRING"))).load(patterns)
    text.where(kept).createOrReplaceTempView(f"{view}_text")

    def source_with_text(as_text: Sequence[str]) -> str:
        typed = {name: f"{_cast(name, types[name], {} if name in keys else file.options)} AS " for name in guessed}
        selected = [typed.get(name, "") + _SQL.quoted(name) for name in types]
        selected += [f"{_SQL.quoted(name)} AS {_SQL.quoted(text_column(name))}" for name in as_text]
        return f"(SELECT {', '.join(selected)} FROM {_SQL.quoted(f'{view}_text')})"

    warnings = (f"{file.name}: {warning}",) if warning else ()
    return Source(_SQL.quoted(view), warnings, GuessedTypes(guessed, source_with_text))


def _cast(name: str, type_: str, options: Mapping[str, Any]) -> str:
    """Return SQL that gives a column's text the value that the reader would."""
    option = "date_format" if type_ == "date" else "timestamp_format" if type_.startswith("timestamp") else ""
    if option in options:
        return f"TO_{type_.upper()}({_SQL.quoted(name)}, {_SQL.text(options[option])})"
    return f"CAST({_SQL.quoted(name)} AS {type_})"


def _rows_to_keep(frame: Any, file: FileTable, cells: Sequence[str]) -> tuple[str, str | None]:
    """Return the test for the rows of a CSV file that are checked, and a warning. Refuse a repeated header."""
    if len(cells) == 1:
        return "TRUE", "Spark skips blank lines, so it cannot see the empty cells of a file with one column."
    empty = header = "FALSE"
    if file.options.get("empty_rows") != "keep" and not _null_text(file):
        empty = " AND ".join(f"{_SQL.quoted(name)} IS NULL" for name in cells)
    if file.options.get("header", True):
        # Spark calls a column without a name _c0, _c1 and so on.
        named = [name for position, name in enumerate(cells) if name != f"_c{position}"]
        tests = [f"{_SQL.as_text(_SQL.quoted(name))} = {_SQL.text(name)}" for name in named]
        header = " AND ".join(tests) if len(tests) > 1 else header
    skipped, headers = frame.selectExpr(_SQL.count_if(empty), _SQL.count_if(header)).first()
    if headers:
        raise StatementError(f"its header comes again in {counted(headers, 'row')}. Keep only the first.")
    if not skipped:
        return "TRUE", None
    return (
        f"NOT ({empty})",
        f"skipped {counted(skipped, 'row')} of only delimiters. To check them, set empty_rows: keep.",
    )


def _null_text(file: FileTable) -> str:
    texts = set(file.options.get("null_values", ())) - {""}
    if len(texts) > 1:
        raise _refusal("more than one of null_values")
    return str(min(texts, default=""))


def _refusal(what: str) -> StatementError:
    return StatementError(f"Spark's reader cannot take {what}. Remove it, or check this file with 'platform: duckdb'.")


def _reader_options(file: FileTable) -> dict[str, Any]:
    given, options = file.options, dict(_OPTIONS[file.format])
    if given.get("skip"):
        raise _refusal("skip")
    if given.get("decimal", ".") != ".":
        raise _refusal("a decimal comma")
    if given.get("union_by_name") is (file.format == "csv"):  # It always unites Parquet files, and never CSV files.
        raise _refusal(f"'union_by_name: {str(given['union_by_name']).lower()}' for {file.format} files")
    if file.format == "csv":
        null, encoding = _null_text(file), given.get("encoding", "utf-8")
        if null and given.get("empty_rows") == "skip":
            raise _refusal("'empty_rows: skip' together with null_values")
        options |= {
            "sep": "\t" if "tsv" in file.path.lower().split(".")[-2:] else ",",
            "escape": given.get("quote", '"'),
            "encoding": _ENCODINGS.get(encoding, encoding),
            "nullValue": null,
            "emptyValue": null,
        }
    if file.format == "json":  # Without a format, Spark would take the text 1234 for a year.
        options["inferTimestamp"] = "timestamp_format" in given
    return options | {theirs: given[ours] for ours in given.keys() & _RENAMED.keys() for theirs in _RENAMED[ours]}


def _guessed_types(
    spark: Any, file: FileTable, patterns: Sequence[str], options: Mapping[str, Any], keys: Sequence[str]
) -> dict[str, str]:
    """Return the type that all of each column's values fit."""
    guessing = sessions.copy_of(spark)
    try:
        # Only so does a time without a zone stay one. In the run's session it would change what users' SQL means.
        guessing.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")
        fields = guessing.read.load(list(patterns), file.format, inferSchema=True, **options).schema.fields
    finally:
        sessions.release(guessing)
    if not fields:
        raise StatementError("it is empty, so it has no columns.")
    own = [field.name for field in fields if field.name not in keys]
    if file.format == "csv" and len(own) == 1 and "delimiter" not in file.options and set(own[0]) & set(";|\t"):
        raise StatementError("its header has no comma. Say what separates the cells, as in {delimiter: ';'}.")
    return {field.name: _ddl(field.dataType.jsonValue()) for field in fields}


def _declared_types(file: FileTable, names: Sequence[str]) -> dict[str, str]:
    types = {}
    for written, type_ in file.options.get("types", {}).items():
        if not (name := Name.parse(written).pick(names, str)):
            raise StatementError(f"'types' names '{written}', which is not a column.{suggest(written, names)}")
        types[name] = _TYPES.get(type_.upper(), type_)
    return types


def _schema(types: Mapping[str, str]) -> str:
    return ", ".join(f"{_SQL.quoted(name)} {type_}" for name, type_ in types.items())


def _ddl(type_: Any) -> str:
    """From a type as JSON. PySpark's own spelling leaves the names in a struct unquoted."""
    if isinstance(type_, str):
        return type_
    if type_["type"] == "array":
        return f"ARRAY<{_ddl(type_['elementType'])}>"
    return "STRUCT<" + ", ".join(f"{_SQL.quoted(one['name'])}: {_ddl(one['type'])}" for one in type_["fields"]) + ">"


def _from_arrow(spark: Any, frame: Any) -> Any:
    """Copy a pandas or Polars DataFrame or an Arrow table into Spark."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    def supported(type_: Any) -> Any:
        if pa.types.is_dictionary(type_):
            return supported(type_.value_type)
        if pa.types.is_unsigned_integer(type_):
            return pa.decimal128(20) if type_.bit_width == 64 else pa.int64()
        if pa.types.is_timestamp(type_):
            return pa.timestamp("us", type_.tz)
        return pa.string() if pa.types.is_string_view(type_) or pa.types.is_large_string(type_) else type_

    if hasattr(type(frame), "lazy"):  # Polars
        table = frame.lazy().collect().to_arrow()
    elif hasattr(type(frame), "iloc"):  # pandas, whose index is no column
        table = pa.Table.from_pandas(frame, preserve_index=False)
    else:
        table = pa.table(frame)
    columns = [column.cast(supported(column.type), safe=False) for column in table.columns]
    table = pa.Table.from_arrays(columns, table.column_names)
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return spark.createDataFrame(table, schema)
