"""The one statement that measures, group by group, all the assertions that split a table's rows in the same way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow_dq_provider.adapters.database import Row
from airflow_dq_provider.checks.group_classifier import LEFT_OUT, PASSES, UNSURE, case, float_literal
from airflow_dq_provider.checks.selection import Selection, Split, needed_rows
from airflow_dq_provider.metrics.scope import Operand, group_by_sql
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.tables import ColumnType

MOST_LISTED = 100
MOST_GROUPS = 100_000
"""How many may be fetched, where the warehouse cannot tell which of them pass."""
MOST_PERIODS = 1_000_000
"""The same, for all the periods of all the groups."""
_FLOAT = ColumnType("FLOAT")


class GroupStatement:
    """If every selection has a classifier, it returns only the worst groups of each class, and the class's size.

    Otherwise every group is returned.
    """

    def __init__(self, selections: Sequence[Selection]) -> None:
        self.selections = selections
        self._splits = [_split_of(one) for one in selections]
        self._sql, self._scan = selections[0].bound.dialect, selections[0].scan
        self._keys = [Operand(f"DQ_KEY{at}", key.type) for at, key in enumerate(self._scan.keys)]
        self._classes = [f"DQ_CLASS{at}" for at in range(len(selections))]
        self._is_classified = all(split.classifier for split in self._splits)
        self._most = MOST_PERIODS if self._splits[0].periods else MOST_GROUPS
        needed = (sql for one in selections for sql in one.selected)
        self._aliases = {sql: f"DQ_{at}" for at, sql in enumerate(dict.fromkeys(needed))}
        classed = self._classed()
        if self._is_classified:
            self.sql = self._worst_of_each_class(classed)
        else:
            wanted = " OR ".join(f"{name} <> {LEFT_OUT}" for name in self._classes)
            self.sql = f"SELECT * FROM ({classed}) AS DQ_CLASSED\nWHERE {wanted} LIMIT {self._most + 1}"

    def _classed(self) -> str:
        """Return the query that gives each group's keys, aggregates, and class for each selection."""
        scan, sql = self._scan, self._sql
        inner = [f"{key.sql} AS {own.sql}" for key, own in zip(scan.keys, self._keys, strict=True)]
        inner += [f"{aggregate} AS {alias}" for aggregate, alias in self._aliases.items()]
        classes = []
        for at, split in enumerate(self._splits):
            own, rows = str(UNSURE), f"COALESCE({self._aliases[split.rows]}, 0)"
            if self._is_classified and (classifier := split.classifier):
                parts = {
                    "NUMBER": classifier.estimate.number,
                    "SLACK": classifier.estimate.slack,
                    "SETTLED": classifier.settled_sql(),
                }
                inner += [f"{part} AS DQ_{name}{at}" for name, part in parts.items()]
                own = classifier.class_sql(sql, *(f"DQ_{name}{at}" for name in parts))
            expected = [(test, -1 - position) for position, test in enumerate(split.expected(self._keys))]
            branches = [(f"{rows} = 0", LEFT_OUT), *expected, (f"{rows} < {split.min_rows}", LEFT_OUT)]
            classes.append(f"{case(branches, own)} AS {self._classes[at]}")
        joins = dict.fromkeys(join for split in self._splits for join in split.joins)
        source = scan.sql(joins, needed_rows(one.own_filter for one in self.selections))
        grouped = f"SELECT\n  {_lines(inner)}\nFROM {source}\nGROUP BY {group_by_sql(sql, scan.keys)}"
        return f"SELECT DQ_GROUPS.*,\n  {_lines(classes)}\nFROM ({grouped}) AS DQ_GROUPS"

    def _worst_of_each_class(self, classed: str) -> str:
        """First the groups that pass or are left out everywhere are merged, so that there is little left to sort."""
        sql, classes = self._sql, ", ".join(self._classes)
        settled = " AND ".join(f"{name} IN ({LEFT_OUT}, {PASSES})" for name in self._classes)
        keys = [Operand(f"CASE WHEN NOT ({settled}) THEN {key.sql} END", key.type) for key in self._keys]
        merged = [
            *(f"{key.sql} AS DQ_GROUP{at}" for at, key in enumerate(keys)),
            *(f"MAX({name}) AS {name}" for name in self._aliases.values()),
            f"{classes}, COUNT(*) AS DQ_COPIES",
        ]
        ranks, wanted = [], []
        for at, (one, split, name) in enumerate(zip(self.selections, self._splits, self._classes, strict=True)):
            assert split.classifier
            exact = (f"CASE WHEN {name} = {UNSURE} THEN {self._aliases[own]} END" for own in one.aggregates)
            alike = f"PARTITION BY {', '.join([name, *(sql.window_key(own, _FLOAT) for own in exact)])}"
            merged.append(f"MAX(ABS(DQ_NUMBER{at} - {float_literal(sql, split.classifier.middle)})) AS DQ_DISTANCE{at}")
            order = ", ".join([f"DQ_DISTANCE{at} DESC", *(f"DQ_GROUP{key} NULLS LAST" for key in range(len(keys)))])
            ranks += [
                f"SUM(DQ_COPIES) OVER ({alike}) AS DQ_SIZE{at}",
                f"ROW_NUMBER() OVER ({alike} ORDER BY {order}) AS DQ_PLACE{at}",
            ]
            wanted.append(f"DQ_PLACE{at} <= CASE WHEN {name} > {PASSES} THEN {MOST_LISTED} ELSE 1 END")
        return (
            f"SELECT * FROM (SELECT DQ_MERGED.*,\n  {_lines(ranks)}\n"
            f"FROM (SELECT {', '.join(merged)}\nFROM ({classed}) AS DQ_CLASSED\n"
            f"GROUP BY {classes}, {group_by_sql(sql, keys)}) AS DQ_MERGED) AS DQ_RANKED\nWHERE {' OR '.join(wanted)}"
        )

    def answers(self, rows: Sequence[Row]) -> dict[Selection, dict[str, Any]]:
        """Return each selection's groups under ``rows``, in a form that does not depend on the other selections.

        A group has its ``class``, its keys, its aggregates by position, and how many groups it ``stands_for``. That is
        the size of its class for the worst of them, and 0 for the rest.
        """
        if not self._is_classified and len(rows) > self._most:
            raise StatementError(
                f"there are more than {self._most:,} {'periods in all groups' if self._splits[0].periods else 'groups'}"
                ", and each would have to be fetched. Choose fewer with filters or a coarser group_by."
            )
        return {
            one: {"rows": [own for row in rows if (own := self._own(row, at))]}
            for at, one in enumerate(self.selections)
        }

    def _own(self, row: Row, at: int) -> Row | None:
        class_, place, size = int(row[self._classes[at]]), 1, 1
        if self._is_classified:
            place, size = int(row[f"DQ_PLACE{at}"]), int(row[f"DQ_SIZE{at}"])
        if class_ == LEFT_OUT or place > (1 if class_ == PASSES else MOST_LISTED):
            return None
        stem = "DQ_GROUP" if self._is_classified else "DQ_KEY"
        return {
            "class": class_,
            "stands_for": size if place == 1 else 0,
            **{f"key{key}": row[f"{stem}{key}"] for key in range(len(self._keys))},
            **{str(position): row[self._aliases[own]] for position, own in enumerate(self.selections[at].selected)},
        }


def _split_of(selection: Selection) -> Split:
    assert selection.split
    return selection.split


def _lines(columns: Sequence[str]) -> str:
    return ",\n  ".join(columns)
