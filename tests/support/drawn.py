"""Seeded random tables and assertions. Filters are in Snowflake's SQL."""

import itertools
import json
import random
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa

from tests.conformance.reference import AGGREGATE_EXPRESSIONS, EXPRESSIONS, NOW
from tests.support.files import condition

PIECES = [*"aB7 _%'\"\\$\n\t;.(é東😀", "$$", "--", "/*", "\\'", "{x}", "%s", "NULL", "NO", "  "]
PATTERNS = [r"[a-z]+", r"\d*", r"a|B7", r".*\\.*", r".*'.*", r".*\$\$.*", r"(.|\s)*%", r"[^ ]{1,3}"]
COLUMNS = {"n": "NUMBER(38,0)", "d": "NUMBER(12,3)", "f": "FLOAT", "t": "VARCHAR", "u": "VARCHAR", "b": "BOOLEAN"}
ZONES = ["UTC", "America/New_York", "Asia/Kolkata", "Pacific/Kiritimati"]
TIME_COLUMNS = {"day": None, "wall": None, "instant": None, "epoch": "epoch_seconds", "iso": "timestamp"}
"""Each with its read_as."""
SCHEMA = pa.schema(
    {"n": pa.int64(), "d": pa.decimal128(12, 3), "f": pa.float64(), "t": pa.string(), "u": pa.string(), "b": pa.bool_()}
    | {"day": pa.date32(), "wall": pa.timestamp("us"), "instant": pa.timestamp("us", "UTC"), "epoch": pa.int64()}
    | dict.fromkeys(("iso", "doc", "digits"), pa.string())
)
COMPARISONS = [
    "equal_to",
    "not_equal_to",
    "greater_than",
    "greater_than_or_equal_to",
    "less_than",
    "less_than_or_equal_to",
]


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return "NULL" if value is None else str(value)


class Draw(random.Random):
    columns = tuple(COLUMNS)

    def __init__(self, seed):
        super().__init__(seed)
        self.texts = ["".join(self.choices(PIECES, k=self.randrange(4))) for _ in range(6)]

    def value(self, column):
        return self.choice(
            {
                "n": [-3, 0, 1, 2, 7, self.randrange(-(10**5), 10**5)],
                "d": [Decimal(text) for text in ("-1.005", "0", "0.001", "2.5", f"{self.randrange(10**5)}.125")],
                "f": [-0.5, 0.0, 0.1, 0.2, 0.3, 1e-7, 1234.5678],
                "b": [True, False],
            }.get(column, self.texts)
        )

    def table(self):
        nulls = {column: self.choice([0, 0.2, 0.2, 0.6, 1]) for column in self.columns}
        size = self.choice([0, 1, 2, 7, 13, 30])
        return [{c: None if self.random() < nulls[c] else self.value(c) for c in self.columns} for _ in range(size)]

    def filter(self):
        text = self.value("t")
        return self.choice(
            [
                (None, lambda row: True),
                (None, lambda row: True),
                ("b", lambda row: row["b"] is True),
                ("n > 0 OR b -- either", lambda row: (row["n"] or 0) > 0 or row["b"] is True),
                (f"t <> {literal(text)}", lambda row: row["t"] not in (None, text)),
                ("d IS NULL", lambda row: row["d"] is None),
            ]
        )

    def comparison(self, draw):
        operator = self.choice([*COMPARISONS, "between", "not_between", "in", "not_in"])
        one, other = sorted(float(x) if isinstance(x, Decimal) else x for x in (draw(), draw()))
        if operator.endswith("between"):
            ends = {"exclude": self.choice(["min", "max", "both"])} if other - one > 1 and self.random() < 0.7 else {}
            return condition(operator, (one, other)) | ends
        return condition(operator, {"in": [one, other], "not_in": [one]}.get(operator, one))

    def threshold(self, *types):
        """Return the keys that bound a number of failures."""
        kind = self.choice(["count", "count", "percentage", "percentage_of_all_rows", *types])
        limits = [0, 2, 4] if kind.endswith("count") else [10, 33.3, 50]
        bound = {"value": self.choice(limits)}
        if self.random() < 0.3:
            bound = {"condition": self.comparison(lambda: self.choice(limits[1:]))}
        stop = {"limit": 5} if kind.endswith("count") and self.random() < 0.2 else {}
        return {"failure_threshold": {"type": kind, **bound}, **stop}

    def on_rows(self, column):
        text = self.value("t")
        if column in "ndf":
            choices = [self.comparison(lambda: self.value(column))] * 6
            choices.append(condition("multiple_of", self.choice([2, 0.1, 0.125])))
        elif column == "b":
            choices = [condition("is_true"), condition("is_false"), condition("equal_to", True)]
        else:
            choices = [
                *(
                    condition(name, text)
                    for name in ("equal_to", "not_equal_to", "contains", "starts_with", "ends_with")
                ),
                *(condition(name, [text, self.value("t")]) for name in ("in", "not_in")),
                *(condition(name, self.randint(1, 3)) for name in ("length_greater_than", "length_less_than")),
                condition("length_between", (1, 2)),
                condition("not_empty"),
                condition("matches_regex", self.choice(PATTERNS)),
                condition("contains_regex", self.choice([*PATTERNS, "^a", "7|^ "])),
                {"type": "references", "field": "u"},
            ]
        return {
            "condition": self.choice([*choices, condition("is_null"), condition("is_not_null")]),
            "exclude_nulls": self.random() < 0.6,
            **self.threshold("distinct_count", "distinct_count"),
        }

    def on_metric(self, column):
        stems = [
            "null",
            "empty",
            "unique",
            "duplicate",
            "surplus_row",
            *{"t": ["blank", "untrimmed_string"], "b": []}.get(column, ["negative", "zero"]),
        ]
        whole = {"t": ["min_length", "max_length"], "b": []}.get(
            column, ["min", "max", "sum", "mean", "median", "stddev"]
        )
        name = self.choice([*map("_".join, itertools.product(stems, ("count", "percentage"))), *whole * 2])
        limits = [1, 2, 50] if name.endswith(("count", "length", "percentage", "stddev")) else [-3, 0, 0.3, 2.5, 7]
        allowed = {"on_no_data": "pass"} if self.random() < 0.3 else {}
        if name.startswith(("duplicate", "surplus")):
            allowed["exclude_nulls"] = self.random() < 0.5
        return {"metric": name, "condition": self.comparison(lambda: self.choice(limits)), **allowed}

    def assertion(self, entity):
        column = self.choice("ndfttb")
        if self.random() < 0.1:
            return {"type": "volume", "condition": self.comparison(lambda: self.choice([1, 2, 7]))}
        if self.random() < 0.08:
            limit = self.comparison(lambda: self.choice([0, 1, 2.5, 7]))
            return {"type": "aggregate", "expression": self.choice(list(AGGREGATE_EXPRESSIONS)), "condition": limit}
        drawn = {"type": "field", "field": column, **self.choice([self.on_rows, self.on_metric])(column)}
        if drawn["condition"]["type"] == "references":
            drawn["condition"]["entity"] = entity
        return drawn


class WideDraw(Draw):
    """Also draws times, JSON, row expressions, queries, windows and periods. Evaluate them at ``NOW``."""

    columns = (*COLUMNS, *TIME_COLUMNS, "doc", "digits")

    def value(self, column):
        if column == "doc":
            leaves = [None, 2, -0.5, "7", "x"]
            inner = self.choice([*leaves, [self.choice(leaves)], {"b": self.choice(leaves)}])
            return "{" if self.random() < 0.03 else json.dumps(self.choice([{"a": inner}, {"a": inner}, inner]))
        if column == "digits":
            return "1 0" if self.random() < 0.03 else self.choice(["-3", "0", "2.50", " 7", "1e2"])
        return self.time(column) if column in TIME_COLUMNS else super().value(column)

    def time(self, column):
        """Most lie on the edge of a window or a period, or just beside it."""
        half_hours = self.choice([self.randrange(-2, 6), self.randrange(70), self.randrange(2000)])
        instant = NOW - timedelta(minutes=30 * half_hours, seconds=self.choice([0, 0, 1, -1]))
        wall = instant.replace(tzinfo=None)
        spellings = [f"{wall:%Y-%m-%dT%H:%M:%SZ}", f"{wall - timedelta(minutes=210)}-03:30", str(wall)]
        values = {"day": wall.date(), "wall": wall, "instant": instant, "epoch": int(instant.timestamp())}
        return values.get(column) or self.choice(spellings)

    def time_field(self):
        column = self.choice(list(TIME_COLUMNS))
        return {"field": column} | ({"read_as": TIME_COLUMNS[column]} if TIME_COLUMNS[column] else {})

    def period(self):
        return {"period": self.choice(["hour", "day", "week", "month"])}

    def on_times(self):
        own = self.choice(
            [{"metric": "min"}, {"metric": "max"}, *[{"metric": "missing_period_count", **self.period()}] * 3]
        )
        return {"type": "field", **self.time_field(), **own, "condition": condition("less_than", 5)}

    def on_read_numbers(self):
        source = self.choice([{"field": "digits"}, *({"field": "doc", "path": path} for path in ("a", "a.b", "a[0]"))])
        return {"type": "field", **source, "read_as": "number", **self.choice([self.on_rows, self.on_metric])("n")}

    def new_kind(self, entity):
        limits = {"exclude_nulls": self.random() < 0.6, **self.threshold()}
        pair = {"type": "references", "entity": entity, "field": ["u", "n"]}
        which = {"metric": "percentile", "percentile": self.choice([0, 1, 33.3, 50, 95, 100])}
        counting = self.comparison(lambda: self.choice([1, 2, 7]))
        return self.choice(
            [
                *(self.on_times(), self.on_times(), self.on_read_numbers(), self.on_read_numbers()),
                {"type": "row", "expression": self.choice(list(EXPRESSIONS)), **limits},
                {"type": "field", "field": ["t", "n"], "condition": pair, **limits},
                {"type": "field", "field": "t", "condition": condition("not_blank"), **limits},
                {"type": "field", "field": self.choice("ndf"), **which, "condition": condition("less_than", 2.4)},
                {"type": "sql", "statement": "SELECT COUNT(*) FROM dq_table", "condition": counting},
                {"type": "volume", "condition": counting},
            ]
        )

    def assertion(self, entity):
        drawn = self.choice([super().assertion, self.new_kind])(entity)
        ends = {"last": f"{self.choice([1, 24, 25, 200])} hours"} | self.choice([{}, {"offset": "24 hours"}])
        times = [{}, {}, {"window": self.time_field() | ends}, {"per": self.time_field() | self.period()}]
        return drawn | self.choice(times) | {"timezone": self.choice(ZONES)}
