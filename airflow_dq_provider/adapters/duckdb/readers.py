"""The call of DuckDB's reader for each format, with the options under which it drops and changes nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from airflow_dq_provider.adapters.duckdb.dialect import SQL, column_type
from airflow_dq_provider.adapters.duckdb.locations import FILE_COLUMN, exact_path_sql, path_sql
from airflow_dq_provider.adapters.duckdb.text_columns import Query
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.files import FileTable
from airflow_dq_provider.model.tables import NO_VALUES, Family

SKIP_ADVICE = "If lines come before the header, set skip to their number."

_FILES_A_STATEMENT = 100
_CSV_DEFAULTS = {"skip": 0, "quote": '"', "comment": "", "encoding": "utf-8"}
"""What DuckDB assumes when it is told to guess nothing. Failing-rows queries are shorter without them."""
_WITH_PATHS = {"hive_partitioning": False, "filename": FILE_COLUMN}


@dataclass
class Reader:
    rows: str
    """What follows FROM. It gives the columns and ``FILE_COLUMN``."""
    columns: list[str]
    text: set[str] = field(default_factory=set)
    """The columns that are read as text, and have yet to get their types."""
    strings: set[str] = field(default_factory=set)
    """Those of them that the file itself marks as strings."""
    header: list[str] = field(default_factory=list)
    """The first CSV file's header as it is written. DuckDB renames a column whose name is empty or repeated."""
    direct: Callable[[Mapping[str, str]], str] | None = None
    """Given the text columns' types, returns a call that reads them as those. It is shorter than a query of casts."""


def describe(query: Query, rows: str) -> dict[str, str]:
    """Return DuckDB's type for each column."""
    found = query(f"DESCRIBE SELECT * FROM {rows}")
    return {row["COLUMN_NAME"]: row["COLUMN_TYPE"] for row in found if row["COLUMN_NAME"] != FILE_COLUMN}


def read_parquet(query: Query, file: FileTable, paths: Sequence[str]) -> Reader:
    pattern, examples = path_sql(file, file.path), paths
    if len(paths) > 1:
        shapes = query(
            "SELECT MIN(file_name) AS path FROM (SELECT file_name, LIST_SORT(LIST((name, type, converted_type, scale, "
            f"logical_type))) AS shape FROM PARQUET_SCHEMA({pattern}) GROUP BY 1) GROUP BY shape ORDER BY 1"
        )
        examples = [row["PATH"] for row in shapes]
        calls = {path: _call("read_parquet", exact_path_sql(file, path), hive_partitioning=False) for path in examples}
        _require_same_columns(file, {path: describe(query, call) for path, call in calls.items()})
    # Writers leave NaN out of a column's statistics, from which DuckDB would conclude that no row can fail.
    read = partial(_call, "read_parquet", pattern, union_by_name=True, can_have_nan=True, hive_partitioning=False)
    columns = list(describe(query, read()))
    for path in examples if _may_be_renamed(columns) else ():
        require_distinct_names(_parquet_columns(query, exact_path_sql(file, path)), path)
    return Reader(read(filename=FILE_COLUMN), columns, direct=lambda _: read())


def _parquet_columns(query: Query, path: str) -> list[str]:
    """Return the names as they are stored. The schema lists its root, and then each column before its own members."""
    names, members_left = [], 0
    for row in query(f"SELECT name, num_children FROM PARQUET_SCHEMA({path})")[1:]:
        if members_left:
            members_left -= 1
        else:
            names.append(row["NAME"])
        members_left += row["NUM_CHILDREN"] or 0
    return names


def _may_be_renamed(columns: Iterable[str]) -> bool:
    return any(name.rpartition("_")[2].isdigit() for name in columns)


def require_distinct_names(columns: Iterable[str], owner: str) -> None:
    """Raise if two columns differ only in case. DuckDB renames the second, and its checks would read the first."""
    seen: dict[bytes, str] = {}
    for name in columns:
        key = name.encode().lower()  # Like DuckDB, this ignores the case of ASCII letters alone.
        if key in seen:
            raise StatementError(
                f"{owner} has the columns '{seen[key]}' and '{name}', which DuckDB cannot tell apart. Rename one."
            )
        seen[key] = name


def read_json(query: Query, file: FileTable, paths: Sequence[str]) -> Reader:
    pattern = path_sql(file, file.path)
    # A key that only a late line has is still a column, and an object with many keys is still a row.
    everything = {"sample_size": -1, "union_by_name": True, "field_appearance_threshold": 0}
    guess = _call(
        "read_json",
        pattern,
        records="true",
        map_inference_threshold=-1,
        dateformat="iso",
        timestampformat="iso",
        hive_partitioning=False,
        **everything,
    )
    types = describe(query, guess)
    if len(paths) > 1 or _may_be_renamed(types):
        _require_one_spelling_of_each_key(query, pattern)
    families = {name: column_type(type_).family for name, type_ in types.items()}
    declared = {name.casefold() for name in file.options.get("types", ())}
    nested = {name for name, family in families.items() if family in (Family.ARRAY, Family.STRUCT)}
    text = {name for name in types if name not in nested or name.casefold() in declared}
    columns = {name: "VARCHAR" if name in text else type_ for name, type_ in types.items()}
    rows = _call("read_json", pattern, format="auto", records="true", columns=columns, **_WITH_PATHS)
    strings = {name for name in text if families[name] not in (Family.NUMBER, Family.BOOLEAN)}
    return Reader(rows, list(types), text, strings)


def _require_one_spelling_of_each_key(query: Query, pattern: str) -> None:
    """DuckDB merges "ID" with another file's "id", or renames it ID_1, and then reads its values as NULL."""
    objects = _call("read_json_objects", pattern, format="auto", hive_partitioning=False)
    for row in query(
        f"SELECT MIN(name) AS one, MAX(name) AS other FROM (SELECT UNNEST(JSON_KEYS(json)) AS name FROM {objects}) "
        "GROUP BY LOWER(name) HAVING one <> other ORDER BY 1"
    ):
        raise StatementError(
            f"the keys '{row['ONE']}' and '{row['OTHER']}' differ only in letter case, which columns cannot. "
            "Write them alike, or check their files apart."
        )


def read_csv(query: Query, file: FileTable, paths: Sequence[str]) -> Reader:
    """DuckDB finds each file's delimiter and header. The rest is fixed, since its guesses can skip or join lines."""
    given = file.options
    quote = given.get("quote", '"')
    fixed = {
        "header": given.get("header", True),
        "skip": given.get("skip", 0),
        "quote": quote,
        "escape": given.get("escape", quote),
        "comment": "",
        "encoding": given.get("encoding", "utf-8"),
    }
    layouts = _layouts(query, file, paths, fixed)
    _require_same_columns(file, {own[0]: dict.fromkeys(names, "VARCHAR") for (_, names), own in layouts.items()})

    def read(where: str, delimiter: str, names: Sequence[str], **options: Any) -> str:
        text = {"delim": delimiter, "auto_detect": False, "columns": dict.fromkeys(names, "VARCHAR")}
        own = {
            key: value
            for key, value in (fixed | text | _WITH_PATHS | options).items()
            if value != _CSV_DEFAULTS.get(key)
        }
        return _call("read_csv", where, **own)

    def direct(types: Mapping[str, str]) -> str:
        nulls = ["", *given["null_values"]] if given.get("null_values") else None
        return read(path_sql(file, file.path), *first_layout, columns=types, nullstr=nulls, filename=None)

    first_layout = next(iter(layouts))
    if len(layouts) == 1:
        rows = read(path_sql(file, file.path), *first_layout)
    else:
        lists = {layout: ", ".join(exact_path_sql(file, path) for path in own) for layout, own in layouts.items()}
        parts = (f"SELECT * FROM {read(f'[{own}]', *layout)}" for layout, own in lists.items())
        rows = f"({' UNION ALL BY NAME '.join(parts)})"
    header = []
    if fixed["header"]:
        first = read(exact_path_sql(file, paths[0]), *first_layout, header=False)
        lines = query(f"SELECT * EXCLUDE ({FILE_COLUMN}) FROM {first} LIMIT 1")
        if not lines or not any(lines[0].values()):
            raise StatementError(f"{paths[0]} has no header where one is expected. {SKIP_ADVICE}")
        header = [cell or "" for cell in lines[0].values()]
    columns = list(describe(query, rows))
    return Reader(rows, columns, set(columns), header=header, direct=direct if len(layouts) == 1 else None)


def _layouts(
    query: Query, file: FileTable, paths: Sequence[str], fixed: Mapping[str, Any]
) -> dict[tuple[str, tuple[str, ...]], list[str]]:
    """Group CSV files by their delimiter and their columns."""
    delimiter = {"delim": file.options["delimiter"]} if "delimiter" in file.options else {}

    def sniff(path: str, **options: Any) -> str:
        # Without ignore_errors, one short line makes DuckDB choose a delimiter that the file does not have.
        call = _call(
            "sniff_csv", exact_path_sql(file, path), ignore_errors=True, all_varchar=True, sample_size=2048, **options
        )
        return f"SELECT Delimiter, Columns FROM {call}"

    layouts = defaultdict(list)
    for batch in batches(paths, _FILES_A_STATEMENT):
        sniffed = query(" UNION ALL ".join(sniff(path, **fixed, **delimiter) for path in batch))
        for path, found in zip(batch, sniffed, strict=True):
            if len(found["COLUMNS"]) == 1 and not delimiter:
                # That is also DuckDB's answer to a title line or an open quote. With the delimiter that the later
                # lines have, the reader will report those.
                (loose,) = query(sniff(path, quote="", null_padding=True, encoding=fixed["encoding"]))
                (found,) = query(sniff(path, **fixed, delim=loose["DELIMITER"]))
            layouts[found["DELIMITER"], tuple(column["name"] for column in found["COLUMNS"])].append(path)
    return layouts


def _require_same_columns(file: FileTable, by_path: Mapping[str, Mapping[str, str]]) -> None:
    """A column that one file lacks would be NULL there, which a row condition and a schema check would both let by."""
    if file.options.get("union_by_name"):
        return
    names = {name.casefold(): (name, path) for path, columns in by_path.items() for name in columns}
    first_types: dict[str, tuple[str, str]] = {}
    advice = "If the files are meant to differ, set union_by_name: true."
    for path, columns in by_path.items():
        for key in sorted(names.keys() - {name.casefold() for name in columns}):
            name, other = names[key]
            raise StatementError(f"{path} has no column '{name}', which {other} has. {advice}")
        for name, type_ in columns.items():
            if column_type(type_) != NO_VALUES:
                first, other = first_types.setdefault(name.casefold(), (type_, path))
                if column_type(first).name != column_type(type_).name:
                    raise StatementError(f"'{name}' is {first} in {other}, and {type_} in {path}. {advice}")


def _call(function: str, where: str, **options: Any) -> str:
    return f"{function}({where}, {', '.join(f'{name} = {_literal(value)}' for name, value in options.items())})"


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{SQL.text(key)}: {_literal(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return SQL.text(value) if isinstance(value, str) else str(value).lower()


READERS = {"parquet": read_parquet, "csv": read_csv, "json": read_json}
