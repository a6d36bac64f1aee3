"""Checks that the columns of a comparison can be compared, and selects the rows of both sides in one query."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_dq_provider.metrics.scope import Operand, Scope, group_by_sql, listed
from airflow_dq_provider.model.assertion import ComparisonAssertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.names import Name
from airflow_dq_provider.model.tables import NO_VALUES, UNSTATED, ColumnType, Family
from airflow_dq_provider.sql.dialect import Dialect

ORDERED = (Family.NUMBER, Family.DATE, Family.TIMESTAMP, Family.TIME)
"""The types whose distributions are compared by cumulative shares."""
_HAVE_DISTRIBUTIONS = (*ORDERED, Family.TEXT, Family.BOOLEAN)
_NESTED = (Family.ARRAY, Family.STRUCT)


def check_comparable(assertion: ComparisonAssertion, ours: Sequence[ColumnType], theirs: Sequence[ColumnType]) -> None:
    """Raise unless the type of each of our columns compares with that of its counterpart."""
    if assertion.compares == "metric":
        return
    for at, types in enumerate(zip(ours, theirs, strict=True)):
        location = assertion.at("key" if at < assertion.key_length else "fields", "field")
        described = [
            _described(side.entity.table, side.fields[at], type_)
            for side, type_ in zip((assertion.ours, assertion.theirs), types, strict=True)
        ]
        for column, type_ in zip(described, types, strict=True):
            if refusal := _refusal(assertion, type_):
                raise invalid(location, f"{column}{refusal}")
        if assertion.compares == "distribution" and set(types) == {UNSTATED}:
            advice = "List it with its type in meta.entity_schema."
            raise invalid(location, f"a distribution depends on the type of {assertion.fields[at]}. {advice}")
        if not _compare(*types):
            way = "Add read_as" if assertion.compares == "distribution" else "Compare a view that casts one of them"
            raise invalid(location, f"{' and '.join(described)}, so they cannot be compared. {way}.")


def _described(table: object, column: Name, type_: ColumnType) -> str:
    return f"{table}.{column} is {type_.native or type_.name}"


def _refusal(assertion: ComparisonAssertion, type_: ColumnType) -> str | None:
    if assertion.compares == "key":
        nested = ", and platforms disagree on when two of those are equal. Compare a view of its parts instead."
        return nested if type_.family in _NESTED else None
    if type_.family in _HAVE_DISTRIBUTIONS or _is_untyped(type_):
        return None
    return ", and a distribution needs numbers, times, text or booleans. Choose another column, or use path or read_as."


def _compare(ours: ColumnType, theirs: ColumnType) -> bool:
    if _is_untyped(ours) or _is_untyped(theirs):
        return True
    if ours.family is Family.UNKNOWN:
        return ours.name == theirs.name
    return (ours.family, ours.zoned) == (theirs.family, theirs.zoned)


def _is_untyped(type_: ColumnType) -> bool:
    return type_ == UNSTATED or type_.native == NO_VALUES.native


class BothSides:
    """The rows of both sides, one after the other, with each pair of columns as one column of one type."""

    def __init__(self, ours: Scope, theirs: Scope) -> None:
        self.dialect = ours.dialect
        self._scopes = ours, theirs
        self._pairs = list(zip(ours.operands, theirs.operands, strict=True))
        self.columns = [Operand(f"DQ_C{at}", _shared_type(a.type, b.type)) for at, (a, b) in enumerate(self._pairs)]

    def rows(self, *, in_order: bool = False) -> str:
        """What follows FROM to give ``columns``, and DQ_SIDE, which is 1 on our rows and -1 on theirs."""
        selects = []
        for side, scope in enumerate(self._scopes):
            values = [
                f"{_aligned(scope.dialect, pair[side], pair[1 - side].type)} AS {column.sql}"
                for column, pair in zip(self.columns, self._pairs, strict=True)
            ]
            selects.append(f"SELECT {', '.join(values)}, {-1 if side else 1} AS DQ_SIDE FROM {scope.rows}")
        return self.dialect.subquery(
            "\nUNION ALL ".join(selects) + (f"\nORDER BY {listed(self.columns)}" if in_order else "")
        )

    def tallies(self, where: str | None = None) -> str:
        """What follows FROM to give each distinct row once, with its number of copies in DQ_OURS and DQ_THEIRS."""
        count, values = self.dialect.count_if, group_by_sql(self.dialect, self.columns)
        return self.dialect.subquery(
            f"SELECT {listed(self.columns)}, {count('DQ_SIDE = 1')} AS DQ_OURS, {count('DQ_SIDE = -1')} AS DQ_THEIRS\n"
            f"FROM {self.rows()}\n{f'WHERE {where} ' if where else ''}GROUP BY {values}"
        )


def aligned_pair(sql: Dialect, ours: Operand, theirs: Operand) -> tuple[Operand, Operand]:
    """Return the two columns converted so that a UNION of them changes no value."""
    type_ = _shared_type(ours.type, theirs.type)
    return Operand(_aligned(sql, ours, theirs.type), type_), Operand(_aligned(sql, theirs, ours.type), type_)


def check_groups_pair(assertion: ComparisonAssertion, ours: Sequence[Operand], theirs: Sequence[Operand]) -> None:
    """Raise unless each ``group_by`` column has types on the two sides whose values can be the same."""
    for name, own, other in zip(assertion.groups.fields if assertion.groups else (), ours, theirs, strict=True):
        if not _compare(own.type, other.type):
            sides = zip((assertion.ours, assertion.theirs), (own, other), strict=True)
            described = " and ".join(_described(side.entity.table, name, one.type) for side, one in sides)
            message = f"{described}, so their groups cannot be matched. Compare a view that casts one of them."
            raise invalid(assertion.at("group_by"), message)


def _shared_type(ours: ColumnType, theirs: ColumnType) -> ColumnType:
    typed = [type_ for type_ in (ours, theirs) if not _is_untyped(type_)] or [ours if theirs == UNSTATED else theirs]
    # The one that can hold a NaN, if only one can.
    widest = max(typed, key=lambda type_: (type_.name == "FLOAT", type_.scale is None))
    return widest._replace(collation="")


def _aligned(sql: Dialect, column: Operand, other: ColumnType) -> str:
    """Return a column's value in a form that a union with its counterpart neither rounds nor collates."""
    type_ = column.type
    if type_.native == NO_VALUES.native and not _is_untyped(other):
        return "NULL"
    value = sql.comparable(*column)
    if type_.family is Family.TEXT:
        return sql.uncollated(value, type_)
    if type_.family is not Family.NUMBER or _is_untyped(other):
        return value
    if "FLOAT" in (type_.name, other.name):
        # By way of text, the decimal 0.1 and the 32-bit float 0.1 both become the 64-bit float 0.1.
        by_text = not sql.is_single_float(other) if sql.is_single_float(type_) else type_.name != "FLOAT"
        # Adding 0 turns minus zero into zero.
        return f"{sql.as_float(sql.as_text(value)) if by_text else value} + 0"
    if type_.scale is None or other.scale is None:
        return value
    # Left to themselves, some platforms drop decimals, or turn to floats, where one type cannot hold both sides.
    differ = type_.scale != other.scale or (sql.most_digits and type_.native != other.native)
    return sql.as_decimal(value, max(type_.scale, other.scale)) if differ else value
