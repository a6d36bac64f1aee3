"""Reads the keys that choose an assertion's rows and say how to read them: windows, periods, groups and paths."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.slices import PERIODS, READ_AS, Grouping, Per, Reading, TimeWindow, Value
from airflow_dq_provider.model.values import counted, is_whole, parse_duration
from airflow_dq_provider.spec import scalars
from airflow_dq_provider.spec.conditions import VALUE
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.parsed import ParsedEntry
from airflow_dq_provider.spec.scalars import COLUMN, COLUMNS
from airflow_dq_provider.spec.shapes import NON_BLANK, NUMBER, Record, Shape, choice, list_of, optional, text_of

TIME_READINGS = ("date", "timestamp", "epoch_seconds", "epoch_milliseconds")
PERIOD = choice(PERIODS, {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"})
_READ_TIME_AS = choice(TIME_READINGS).about("How to read the column, if it holds its times as text or as numbers.")
_QUOTED = r'"(?:[^"]|"")+"'
_STEP = re.compile(rf"\.(?P<member>{_QUOTED}|[\w$@#-]+)|\[(?:(?P<position>[0-9]{{1,9}})|(?P<bracketed>{_QUOTED}))\]")


def _offset(node: Node, key: str) -> Decimal:
    return Decimal(0) if parse_duration(text_of(node, key)) == 0 else scalars.DURATION.read(node, key)


def _path(node: Node, key: str) -> tuple[str | int, ...]:
    """Read a path strictly, since a member that does not exist is NULL in every row and would fail few checks."""
    written = NON_BLANK.read(node, key).strip()
    if written == "$" or written.startswith(("$.", "$[")):
        raise invalid(node.location, f"{key} must not start with '$'. Leave out the '$' and the dot after it.")
    text = written if written.startswith("[") else f".{written}"
    steps: list[str | int] = []
    end = 0
    while step := _STEP.match(text, end):
        if (member := step["member"]) and member.isdecimal():
            advice = f'Write [{member}] for a position in an array, or "{member}" for a member of that name.'
            raise invalid(node.location, f"{key} {node} has a number for a name. {advice}")
        steps.append(int(step["position"]) if step["position"] else Name.parse(member or step["bracketed"]).text)
        end = step.end()
    if end < len(text):
        raise invalid(
            node.location,
            f"{key} {node} cannot be read from '{text[end:] if end else written}' on. Write names with dots between "
            'them and positions from 0 in brackets, as in ship.items[0].town. Put a name such as "post code" in '
            "double quotes.",
        )
    return tuple(steps)


def _row_count(node: Node, key: str) -> int:
    if (number := NUMBER.read(node, key)) < 0 or not is_whole(number):
        raise invalid(node.location, f"{key} is a number of rows, so give a whole number from 0 up.")
    return int(number)


def _group_key(node: Node, key: str) -> tuple[Value | None, ...]:
    parts = node.value if isinstance(node.value, list) else [node]
    return tuple(None if part.is_null else VALUE.read(part, key) for part in parts)


_ADVICE = dict.fromkeys(("column", "column_name", "timestamp_column"), "Write 'field'.")
WINDOW = Record(
    {
        "field": COLUMN,
        "last": scalars.DURATION.about("How far back the window reaches, such as 7 days."),
        "offset": Shape(_offset, {"type": ["string", "number"]}).about("Move the whole window back by this long."),
        "read_as": _READ_TIME_AS,
    },
    ("field", "last"),
    advice=_ADVICE,
).shape(lambda v, _: TimeWindow(Name.parse(v["field"]), v["last"], v.get("offset", Decimal(0)), v.get("read_as")))
_PER = Record({"field": COLUMN, "period": PERIOD, "read_as": _READ_TIME_AS}, ("field", "period"), advice=_ADVICE).shape(
    lambda values, _: Per(Name.parse(values["field"]), values["period"], values.get("read_as"))
)
_GROUP_VALUE = optional(VALUE.schema)
_GROUP_KEY = Shape(_group_key, {"anyOf": [_GROUP_VALUE, {"type": "array", "items": _GROUP_VALUE}]})

TIME_KEYS = {
    "window": WINDOW.about("Check only recent rows, such as `{field: created_at, last: 7 days}`."),
    "per": _PER.about(
        "Check only the latest complete hour, day, week or month, such as `{field: created_at, period: day}`. "
        "Changes and learned bounds compare it with the table's earlier periods."
    ),
}
GROUP_KEYS = {
    "group_by": COLUMNS.about("Check each value of these columns separately, such as each country."),
    "min_group_rows": Shape(_row_count, NUMBER.schema).about("Skip the groups that have fewer rows than this."),
    "expected_groups": list_of(_GROUP_KEY).about(
        "Groups that should be there. One that is missing is checked as a group with no rows."
    ),
}
READING_KEYS = {
    "path": Shape(_path, {"type": "string", "minLength": 1}).about(
        "Check a value inside a JSON or struct column, such as `ship.items[0].town`."
    ),
    "read_as": choice(READ_AS, {"string": "text", "datetime": "timestamp", "bool": "boolean"}).about(
        "Convert the column to this type before checking it."
    ),
}


def time_slice_of(entry: ParsedEntry) -> dict[str, Any]:
    """Return the entry's ``window`` and ``per``, as an assertion's fields."""
    if "window" in entry.values and "per" in entry.values:
        raise invalid(entry.at("window"), "'window' and 'per' each choose the span of time to check. Keep one of them.")
    return {"window": entry.values.get("window"), "per": entry.values.get("per")}


def grouping_of(entry: ParsedEntry) -> Grouping | None:
    values = entry.values
    if "group_by" not in values:
        for key in GROUP_KEYS:
            if key in values:
                message = f"{key} needs 'group_by'. Add that, or remove {key}."
                raise invalid(entry.at(key), message)
        return None
    fields, expected = tuple(map(Name.parse, values["group_by"])), values.get("expected_groups", ())
    for group, node in zip(expected, entry.items("expected_groups"), strict=True):
        if len(group) != len(fields):
            example = f"[{', '.join(['first', 'second'] if len(fields) == 1 else ['[...]', '[...]'])}]"
            raise invalid(
                node.location,
                f"group_by has {counted(len(fields), 'column')}, and this group has {counted(len(group), 'value')}. "
                f"Give each group one value for each column, as in expected_groups: {example}.",
            )
    return Grouping(fields, values.get("min_group_rows", 0), tuple(dict.fromkeys(expected)))


def reading_of(entry: ParsedEntry, fields: tuple[Name, ...]) -> Reading | None:
    values = entry.values
    if not (given := [key for key in READING_KEYS if key in values]):
        return None
    if len(fields) != 1:
        message = f"{given[0]} says how to read one field, and this has {len(fields)}. Give one field, or remove it."
        raise invalid(entry.at(given[0]), message)
    return Reading(values.get("path", ()), values.get("read_as"))
