"""The rows that a statement returns, held as Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from airflow_dq_provider.sandbox.snowflake.types import COUNT, TEXT, Family, Field, Type, unpack_tz

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Result:
    fields: Sequence[Field]
    table: Any  # Its columns are named c0, c1 and so on, like those of a compiled query.
    is_dml: bool = False

    @classmethod
    def of(cls, fields: Sequence[Field], rows: Iterable[Sequence[Any]], is_dml: bool = False) -> Result:
        columns = list(zip(*rows, strict=True)) or [()] * len(fields)
        arrays = [pa.array(values, field.type.arrow) for field, values in zip(fields, columns, strict=True)]
        return cls(fields, pa.table(arrays, names=[f"c{index}" for index in range(len(fields))]), is_dml)

    def rows(self, zone: str) -> list[tuple[Any, ...]]:
        """Return the rows as the Python values that the connector would give a session in `zone`."""
        columns = [_to_python(self.table[index], field.type, zone) for index, field in enumerate(self.fields)]
        return list(zip(*columns, strict=True))


def fields(**types: Type) -> list[Field]:
    return [Field(name, type_) for name, type_ in types.items()]


def text_fields(names: str) -> list[Field]:
    return [Field(name, TEXT) for name in names.split()]


def status(message: str = "Statement executed successfully.") -> Result:
    return Result.of(fields(status=TEXT), [(message,)])


def row_counts(counts: dict[str, int]) -> Result:
    return Result.of([Field(f"number of {what}", COUNT) for what in counts], [tuple(counts.values())], is_dml=True)


def _to_python(column: Any, type_: Type, zone: str) -> list[Any]:
    values: list[Any] = (column.cast(type_.arrow) if type_.family is Family.LTZ else column).to_pylist()
    if type_.family is Family.NUMBER and type_.scale == 0:
        return [None if value is None else int(value) for value in values]
    if type_.family is Family.LTZ:
        return [None if value is None else value.astimezone(ZoneInfo(zone)) for value in values]
    if type_.family is Family.TZ:
        return [None if value is None else _with_offset(*unpack_tz(int(value))) for value in values]
    return values


def _with_offset(microseconds: int, minutes: int) -> datetime:
    offset = timedelta(minutes=minutes)
    return datetime(1970, 1, 1, tzinfo=timezone(offset)) + (timedelta(microseconds=microseconds) + offset)
