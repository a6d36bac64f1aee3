"""Drawn histories of a table and its assertions, and a plain Python account of what is true at each moment."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timezone

from tests.support.files import HOURLY, condition, metric, query, rows, volume

ON_CHANGE = {"type": "on_table_change"}
LOSS = -20


def now():
    return datetime.now(timezone.utc)


def _nulls(values):
    return sum(value is None for value in values)


def _negatives(values):
    return sum(value is not None and value < 0 for value in values)


def _as_is(function, operator, value):
    return {"type": "dmf", "function": function, "fields": ["v"], "condition": condition(operator, value)}


# For each kind of assertion: its keys, and whether some values pass it. Both take the threshold, which edits change.
KINDS = {
    "nulls": (lambda _, n: metric("null_count", "v", "less_than", n), lambda values, n: _nulls(values) < n),
    "volume": (lambda _, n: volume(value=n), lambda values, n: len(values) > n),
    "rows": (lambda _, n: rows("v", value=-n), lambda values, n: all(v > -n for v in values if v is not None)),
    "filtered": (
        lambda _, n: volume(filters=f"v > {n}"),
        lambda values, n: any(v > n for v in values if v is not None),
    ),
    "query": (
        lambda table, n: query(f"SELECT COUNT(*) FROM {table} WHERE v < 0 OR v IS NULL", "less_than", n),
        lambda values, n: _negatives(values) + _nulls(values) < n,
    ),
    "share": (
        lambda _, n: _as_is("null_percent", "less_than", n),
        lambda values, n: bool(values) and 100 * _nulls(values) < n * len(values),
    ),
    "max": (
        lambda _, n: _as_is("max", "less_than", 10 * n),
        lambda values, n: _nulls(values) < len(values) and max(v for v in values if v is not None) < 10 * n,
    ),
    "groups": (
        lambda _, n: volume("less_than", n + 3, group_by=["v"]),
        lambda values, n: bool(values) and max(map(values.count, values)) < n + 3,
    ),
    "loss": (lambda *_: volume(value=LOSS, change_type="percentage"), None),
}


@dataclass
class History:
    """One table. Each method that is named in ``STEPS`` does something to it, in the sandbox and in ``states``."""

    name: str
    group: str
    draw: object
    sandbox: object
    schedule: dict = None
    thresholds: dict = field(default_factory=dict)
    states: list = field(default_factory=list)
    """Since when the table of this name has held which values."""
    runs: list = field(default_factory=list)
    log: list = field(default_factory=list)
    has_spare: bool = False

    def __post_init__(self):
        self.schedule = self.draw.choice([ON_CHANGE, ON_CHANGE, HOURLY])
        self.thresholds = dict.fromkeys(self.draw.sample(sorted(KINDS), 2), 1)
        self._replace(self._good(10))

    @property
    def values(self):
        return self.states[-1][1]

    def values_at(self, moment):
        return next((values for since, values in reversed(self.states) if since <= moment), None)

    def assertions(self):
        shared = {"entity": self.name, "schedule": self.schedule, "tags": [self.group]}
        for kind, threshold in self.thresholds.items():
            name = f"{self.name} {kind}"
            yield KINDS[kind][0](self.name, threshold) | shared | {"name": name, "id": name.replace(" ", ".")}

    def passes(self, kind, values):
        return KINDS[kind][1](values, self.thresholds[kind])

    def go_on(self):
        for name in self.draw.choices(list(STEPS), list(STEPS.values()), k=self.draw.choice([0, 1, 2, 2, 3, 4])):
            self.log.append(f"{now():%d %X} {name}")
            getattr(self, name)()

    def load(self):
        added = self.draw.choice([self._good(2), self._good(5), [None], [-1], [-5, 99]])
        self._send(_insert(self.name, added), self.values + added)

    def delete(self):
        where, kept = self.draw.choice(
            [
                ("v IS NULL OR v < 0 OR v > 9", lambda v: v is not None and 0 <= v <= 9),
                ("v > 2", lambda v: v is None or v <= 2),
                ("TRUE", lambda _: False),
            ]
        )
        self._send(f"DELETE FROM {self.name} WHERE {where}", list(filter(kept, self.values)))

    def write_no_rows(self):
        self._send(f"UPDATE {self.name} SET v = 1 WHERE FALSE")

    def rebuild(self):
        self._replace(self.draw.choice([[], self._good(1), self._good(10), [*self._good(10), None, -5]]))

    def swap(self):
        clone, added = f"{self.name}_next", self.draw.choice([self._good(2), [None, -5, 99]])
        self._send(f"CREATE OR REPLACE TABLE {clone} CLONE {self.name}")
        kept = self.draw.choice([self.values, []])
        for sql in (None if kept else f"DELETE FROM {clone}", _insert(clone, added)):
            if self.draw.random() < 0.5:
                self.sandbox.snowflake.run_dmfs(table=clone)
                self.log.append("  the clone's DMFs ran")
            if sql:
                self._send(sql)
        self._send(f"ALTER TABLE {self.name} SWAP WITH {clone}", kept + added)
        self.has_spare = True

    def swap_back(self):
        """Blue and green: the table that was swapped away is loaded again and returns, with the DMFs that it had."""
        if not self.has_spare:
            return self.swap()
        spare, values = f"{self.name}_next", self.draw.choice([self._good(10), [*self._good(10), None, -5, 99]])
        self._send(f"DELETE FROM {spare}; {_insert(spare, values)}")
        return self._send(f"ALTER TABLE {self.name} SWAP WITH {spare}", values)

    def comment(self):
        self._send(f"COMMENT ON TABLE {self.name} IS 'built'")

    def replace_column(self):
        table = f"ALTER TABLE {self.name}"
        self._send(f"{table} DROP COLUMN v; {table} ADD COLUMN v NUMBER(38,0)", [None] * len(self.values))

    def suspend(self):
        attached = self.sandbox.execute(
            "SELECT metric_database_name, metric_schema_name, metric_name, ref_arguments FROM TABLE(shop"
            f".information_schema.data_metric_function_references(REF_ENTITY_NAME => '{self.name}', "
            "REF_ENTITY_DOMAIN => 'table')) WHERE STARTSWITH(schedule_status, 'STARTED') ORDER BY 3"
        )
        if not attached or self.draw.random() < 0.3:
            return self._send(f"ALTER TABLE {self.name} SET DATA_METRIC_SCHEDULE = ''")
        *function, arguments = self.draw.choice(attached)
        columns = ", ".join(argument["name"] for argument in json.loads(arguments))
        return self._send(
            f"ALTER TABLE {self.name} MODIFY DATA METRIC FUNCTION {'.'.join(function)} ON ({columns}) SUSPEND"
        )

    def edit(self):
        if self.draw.random() < 0.3:
            self.schedule = HOURLY if self.schedule == ON_CHANGE else ON_CHANGE
        else:
            self.thresholds[self.draw.choice(list(self.thresholds))] = self.draw.choice([1, 2, 8, 20])
        self.log.append(f"  {self.schedule['type']} {self.thresholds}")

    def run_dmfs(self):
        self.sandbox.snowflake.run_dmfs(table=self.name)
        self.runs.append(now())

    def _good(self, count):
        return [self.draw.randint(1, 9) for _ in range(count)]

    def _replace(self, values):
        select = f" AS SELECT 1, * FROM (VALUES {_tuples(values)})" if values else ""
        self._send(f"CREATE OR REPLACE TABLE {self.name} (id NUMBER(38,0), v NUMBER(38,0)){select}", values)

    def _send(self, sql, values=None):
        self.sandbox.execute(sql)
        self.log.append(f"  {sql}")
        if values is not None:
            self.states.append((now(), values))


STEPS = {
    "run_dmfs": 12,
    "load": 5,
    "delete": 4,
    "write_no_rows": 1,
    "rebuild": 1,
    "swap": 1.5,
    "swap_back": 1.5,
    "comment": 2,
    "replace_column": 0.5,
    "suspend": 1.5,
    "edit": 2,
}
"""What can happen to a table, and how often. A DMF runs only when that is drawn, so many runs are missed."""


def _tuples(values):
    return ", ".join(f"({'NULL' if value is None else value})" for value in values)


def _insert(table, values):
    return f"INSERT INTO {table} (v) VALUES {_tuples(values)}"
