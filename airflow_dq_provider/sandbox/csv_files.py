"""CSV files. A column gets a type only if every value in it reads back as it was written; otherwise it stays text."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from airflow_dq_provider.sandbox.errors import SandboxError
from airflow_dq_provider.sandbox.snowflake.types import MAX_DIGITS

_WHOLE = r"-?(0|[1-9]\d*)"  # Not 007, which is a code rather than a number.
_DATE = r"\d{4}-\d\d-\d\d"
_MOMENT = _DATE + r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_FLOAT = rf"{_WHOLE}(\.\d+)?([eE][+-]?[0-2]?\d\d?)?|(?i:nan|-?inf(inity)?)"
_FLOAT_DIGITS = 17
_OTHER_TYPES = (
    (r"(?i:true|false)", pa.bool_()),
    (_DATE, pa.date32()),
    (_MOMENT, pa.timestamp("us")),
    (_MOMENT + r"(Z|[+-]\d\d(:?\d\d)?)", pa.timestamp("us", "UTC")),
)
_MAX_SCALE = 12  # More decimals than that are what a float looks like when it is written out.


def read_csv(path: Path, content: str) -> Any:
    """Read a CSV file. As in Snowflake's default format, an empty field is NULL and `""` is the empty string."""
    header = _checked_header(path, content)
    names = [str(index) for index in range(len(header))]
    table = arrow_csv.read_csv(
        pa.BufferReader((content if content.endswith(("\n", "\r")) else content + "\n").encode()),
        arrow_csv.ReadOptions(column_names=names, block_size=64 << 20),
        # With one column, an empty line is a row that holds NULL.
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=len(header) > 1),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pa.table([_typed(column) for column in table.slice(1).columns], names=header)


def _checked_header(path: Path, content: str) -> list[str]:
    """Check the file with the `csv` module, because Arrow accepts broken quoting and names no line in its errors."""
    records = _records(path, content)
    _, header = next(records, (1, []))
    if not header:
        raise SandboxError(f"{path}:1: there is no header. The first line must name the columns.")
    if len(header) == 1 and any(separator in header[0] for separator in ";\t|"):
        raise SandboxError(f"{path}:1: the columns must be separated by commas.")
    for line, record in records:
        if record and len(record) != len(header):
            raise SandboxError(f"{path}:{line}: {len(record)} fields, but the header has {len(header)}.")
    return [name.strip() for name in header]


def _records(path: Path, content: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(content, newline=""), strict=True)
    line = 1
    limit = csv.field_size_limit(max(csv.field_size_limit(), min(len(content), 2**31 - 1)))
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise SandboxError(f"{path}:{line}: the quoting is broken ({error}).") from None
    finally:
        csv.field_size_limit(limit)


def _all_match(column: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, f"^(?:{pattern})$")).as_py())


def _typed(column: Any) -> Any:
    for candidate in _candidates(column):
        with suppress(pa.ArrowInvalid):  # Such as 2024-02-30, which a check may be meant to find.
            return column.cast(candidate)
    return column


def _candidates(column: Any) -> Iterator[Any]:
    is_decimal = _all_match(column, rf"{_WHOLE}(\.\d+)?")
    scale = _longest(column, without=r"^[^.]*\.?") if is_decimal else None
    looks_like_float = (scale is None or scale > _MAX_SCALE) and _all_match(column, _FLOAT)
    if looks_like_float and _longest(column, without=r"^[-0.]+|\.|[eE].*") <= _FLOAT_DIGITS:
        yield pa.float64()
    if scale is not None and scale + _longest(column, without=r"^-|\..*") <= MAX_DIGITS:
        yield pa.decimal128(MAX_DIGITS, scale)
    yield from (candidate for pattern, candidate in _OTHER_TYPES if _all_match(column, pattern))


def _longest(column: Any, without: str) -> int:
    return int(pc.max(pc.utf8_length(pc.replace_substring_regex(column, without, ""))).as_py())
