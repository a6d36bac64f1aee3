"""Seeded random tables and assertions. Filters are in Snowflake's SQL."""

import itertools
import random
from decimal import Decimal

from tests.support.files import condition

PIECES = [*"aB7 _%'\"\\$\n\t;.(é東😀", "$$", "--", "/*", "\\'", "{x}", "%s", "NULL", "NO", "  "]
PATTERNS = [r"[a-z]+", r"\d*", r"a|B7", r".*\\.*", r".*'.*", r".*\$\$.*", r"(.|\s)*%", r"[^ ]{1,3}"]
COLUMNS = {"n": "NUMBER(38,0)", "d": "NUMBER(12,3)", "f": "FLOAT", "t": "VARCHAR", "u": "VARCHAR", "b": "BOOLEAN"}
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
        nulls = {column: self.choice([0, 0.2, 0.2, 0.6, 1]) for column in COLUMNS}
        size = self.choice([0, 1, 2, 7, 13, 30])
        return [{c: None if self.random() < nulls[c] else self.value(c) for c in COLUMNS} for _ in range(size)]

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
        operator = self.choice([*COMPARISONS, "between", "in", "not_in"])
        one, other = sorted(float(x) if isinstance(x, Decimal) else x for x in (draw(), draw()))
        return condition(operator, {"between": (one, other), "in": [one, other], "not_in": [one]}.get(operator, one))

    def on_rows(self, column):
        text = self.value("t")
        if column in "ndf":
            choices = [self.comparison(lambda: self.value(column))] * 6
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
                {"type": "references", "field": "u"},
            ]
        threshold = self.choice([("count", 0), ("count", 2), ("percentage", 50), ("percentage", 33.3)])
        return {
            "condition": self.choice([*choices, condition("is_null"), condition("is_not_null")]),
            "exclude_nulls": self.random() < 0.6,
            "failure_threshold": dict(zip(("type", "value"), threshold, strict=True)),
        }

    def on_metric(self, column):
        stems = [
            "null",
            "empty",
            "unique",
            *{"t": ["blank", "untrimmed_string"], "b": []}.get(column, ["negative", "zero"]),
        ]
        whole = {"t": ["min_length", "max_length"], "b": []}.get(
            column, ["min", "max", "sum", "mean", "median", "stddev"]
        )
        name = self.choice(
            [*map("_".join, itertools.product(stems, ("count", "percentage"))), *whole * 2, "duplicate_count"]
        )
        limits = [1, 2, 50] if name.endswith(("count", "length", "percentage", "stddev")) else [-3, 0, 0.3, 2.5, 7]
        allowed = {"on_no_data": "pass"} if self.random() < 0.3 else {}
        return {"metric": name, "condition": self.comparison(lambda: self.choice(limits)), **allowed}

    def assertion(self, entity):
        column = self.choice("ndfttb")
        if self.random() < 0.1:
            return {"type": "volume", "condition": self.comparison(lambda: self.choice([1, 2, 7]))}
        drawn = {"type": "field", "field": column, **self.choice([self.on_rows, self.on_metric])(column)}
        if drawn["condition"]["type"] == "references":
            drawn["condition"]["entity"] = entity
        return drawn
