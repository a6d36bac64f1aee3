"""Passes long VALUES lists to DuckDB as Arrow columns instead of SQL.

A thousand rows would take sqlglot and DuckDB a second or two to parse. But the cells of a column are written in only a
few ways, such as `12`, `'a'`, `NULL` and `'2024-01-01'::DATE`. Each way becomes a template with a slot for its literal.
The template is parsed once, and the literals are sent as a column of text.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake.sql.compiled import numeral
from airflow_dq_provider.sandbox.snowflake.tokens import Token, TokenKind
from airflow_dq_provider.sandbox.snowflake.types import TEXT, Type

LITERAL_SLOT = "<literal>"
_MIN_ROWS = 8


@dataclass
class CellTemplate:
    tokens: list[Token]
    literal_type: Type  # Wide enough for every literal that uses this template.


@dataclass
class PackedColumn:
    templates: list[CellTemplate] = field(default_factory=list)
    template_of_row: list[int] = field(default_factory=list)
    literals: list[str | None] = field(default_factory=list)
    _known: dict[object, int] = field(default_factory=dict)

    def add(self, cell: list[Token]) -> None:
        start, stop = _literal_span(cell)
        kind, literal = (cell[stop - 1].kind, cell[stop - 1].text) if stop else (None, None)
        type_ = TEXT
        if literal and kind is TokenKind.NUMBER:
            number = numeral(literal)
            type_, literal = number.type, number.sql if number.constant is not None else literal
            literal = "-" + literal if stop - start == 2 else literal
        # Numbers share a template only if they have the same scale, so that packing does not change their types.
        key = (kind, type_.family, type_.scale, *((token.kind, token.text) for token in cell[:start] + cell[stop:]))
        index = self._known.setdefault(key, len(self.templates))
        if index == len(self.templates):
            slot = [cell[start]._replace(kind=TokenKind.SYMBOL, key=LITERAL_SLOT)] if stop else []
            self.templates.append(CellTemplate(cell[:start] + slot + cell[stop:], type_))
        elif type_.precision > self.templates[index].literal_type.precision:
            self.templates[index].literal_type = type_
        self.template_of_row.append(index)
        self.literals.append(literal)


def pack(tokens: list[Token], start: int) -> tuple[list[PackedColumn], int] | None:
    """Return the columns of the VALUES rows at `start`, and the position after them.

    Return None if there are only a few rows or they are malformed, so that sqlglot parses them as usual.
    """
    rows = []
    position = start
    while position < len(tokens) and tokens[position].key == "(":
        row, position = _read_row(tokens, position + 1)
        rows.append(row)
        if [token.key for token in tokens[position : position + 2]] != [",", "("]:
            break
        position += 1
    if len(rows) < _MIN_ROWS or not all(row and all(row) and len(row) == len(rows[0]) for row in rows):
        return None
    columns = [PackedColumn() for _ in rows[0]]
    for row in rows:
        for column, cell in zip(columns, row, strict=True):
            column.add(cell)
    return columns, position


def _read_row(tokens: list[Token], start: int) -> tuple[list[list[Token]], int]:
    cells, depth = [], 0
    for position in range(start, len(tokens)):
        key = tokens[position].key
        if not key:
            continue
        if depth == 0 and key in (",", ")"):
            cells.append(tokens[start:position])
            start = position + 1
            if key == ")":
                return cells, start
        depth += (key in ("(", "[", "{")) - (key in (")", "]", "}"))
    return [], len(tokens)


def _literal_span(cell: list[Token]) -> tuple[int, int]:
    """Return the span of the literal in `1`, `-1`, `'a'::T`, `CAST('a' AS T)` or `TO_T('a')`, or else (0, 0)."""
    first = cell[0].key
    converts = len(cell) > 3 and cell[1].key == "(" and (first == "CAST" or first.startswith("TO_"))
    start = 2 if converts else 0
    negative = cell[start].key == "-" and len(cell) > start + 1
    stop = start + 1 + negative
    literal = cell[stop - 1]
    if stop < len(cell) and cell[stop].key not in ("::", "AS", ")"):
        return 0, 0
    is_literal = literal.kind is TokenKind.NUMBER or (literal.kind is TokenKind.STRING and not negative)
    return (start, stop) if is_literal else (0, 0)
