"""Long VALUES lists as columns of text.

A thousand rows would cost sqlglot and DuckDB a second or two to parse. Yet their cells are written in only a few ways:
`12`, `'a'`, `NULL`, `'2024-01-01'::DATE`. Each such *shape* is parsed once, with a hole in place of its literal, and
the literals go to DuckDB as Arrow.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from airflow_dq_provider.sandbox.snowflake.sql.compiled import numeral
from airflow_dq_provider.sandbox.snowflake.tokens import Lexeme, Token
from airflow_dq_provider.sandbox.snowflake.types import TEXT, Type

HOLE = "<hole>"
_MIN_ROWS = 8


@dataclass
class Shape:
    tokens: list[Token]
    literal_type: Type  # Holds every literal that fills the hole.


@dataclass
class PackedColumn:
    shapes: list[Shape] = field(default_factory=list)
    shape_of_row: list[int] = field(default_factory=list)
    literals: list[str | None] = field(default_factory=list)
    _known: dict[object, int] = field(default_factory=dict)

    def add(self, cell: list[Token]) -> None:
        start, stop = _literal_span(cell)
        kind, literal = (cell[stop - 1].kind, cell[stop - 1].text) if stop else (None, None)
        type_ = TEXT
        if literal and kind is Lexeme.NUMBER:
            number = numeral(literal)
            type_, literal = number.type, number.sql if number.constant is not None else literal
            literal = "-" + literal if stop - start == 2 else literal
        # Numbers share a shape only with those of the same scale, so that each keeps the meaning it would have alone.
        key = (kind, type_.family, type_.scale, *((token.kind, token.text) for token in cell[:start] + cell[stop:]))
        index = self._known.setdefault(key, len(self.shapes))
        if index == len(self.shapes):
            hole = [cell[start]._replace(kind=Lexeme.SYMBOL, key=HOLE)] if stop else []
            self.shapes.append(Shape(cell[:start] + hole + cell[stop:], type_))
        elif type_.precision > self.shapes[index].literal_type.precision:
            self.shapes[index].literal_type = type_
        self.shape_of_row.append(index)
        self.literals.append(literal)


def pack(tokens: list[Token], start: int) -> tuple[list[PackedColumn], int] | None:
    """The rows that begin at `start` and the position after them, unless they are few or need the parser's verdict."""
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
    """Where the literal is in `1`, `-1`, `'a'::T`, `CAST('a' AS T)` or `TO_T('a')`; (0, 0) in anything else."""
    first = cell[0].key
    converts = len(cell) > 3 and cell[1].key == "(" and (first == "CAST" or first.startswith("TO_"))
    start = 2 if converts else 0
    negative = cell[start].key == "-" and len(cell) > start + 1
    stop = start + 1 + negative
    literal = cell[stop - 1]
    if stop < len(cell) and cell[stop].key not in ("::", "AS", ")"):
        return 0, 0
    is_literal = literal.kind is Lexeme.NUMBER or (literal.kind is Lexeme.STRING and not negative)
    return (start, stop) if is_literal else (0, 0)
