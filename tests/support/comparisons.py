"""Two tables that nearly agree, comparisons of them drawn at random, and their values by plain Python."""

import random
from collections import Counter, defaultdict
from datetime import date, datetime, timezone
from decimal import Decimal
from fractions import Fraction
from math import floor

import pyarrow as pa

NAN = float("nan")
_TEXTS = ["", " ", "a", "a ", "A", "\u00e9", "e\u0301", "NULL", "a,b", "b'\"", "\\N", "1", "1.0", "\U0001f600"]
_VALUES = {
    "n": [0, 1, 2, -1, 100],
    "big": [2**53, 2**53 + 1, -(2**63) + 1, 1],
    "d": list(map(Decimal, ("0", "1", "0.1", "1.5", "-1", "100"))),
    "f": [0.0, -0.0, 0.1, 1.0, 1.5, -1.0],
    "odd": [0.0, -0.0, NAN, float("inf"), -float("inf"), 1.0],
    "t": _TEXTS,
    "u": _TEXTS[:5],
    "b": [True, False],
    "dt": [date(1969, 12, 31), date(2024, 2, 29)],
    "ts": [datetime(2024, 3, 31, 1, 0, 0, micros, timezone.utc) for micros in (0, 1, 999999)],
}
_SHARED = {"draw": pa.int64(), "big": pa.int64(), "odd": pa.float64(), "t": pa.string(), "u": pa.string()}
_SHARED |= {"b": pa.bool_(), "dt": pa.date32(), "ts": pa.timestamp("us", "UTC")}
SCHEMAS = (
    pa.schema(_SHARED | {"n": pa.int64(), "d": pa.decimal128(12, 3), "f": pa.float64()}),
    pa.schema(_SHARED | {"n": pa.decimal128(9, 0), "d": pa.decimal128(30, 1), "f": pa.float64()}),
)
_COUNTERPARTS = {"n": "nnndf", "d": "dddnf", "f": "fffnd", "t": "tttu"}
_METRICS = {
    "null_count": lambda values: values.count(None),
    "null_percentage": lambda values: Fraction(100 * values.count(None), len(values) or 1),
    "unique_count": lambda values: len(set(_present(values))),
    "duplicate_count": lambda values: sum(copies > 1 for copies in Counter(values).values()),
    "min": lambda values: min(_present(values), default=None),
    "max": lambda values: max(_present(values), default=None),
    "sum": lambda values: sum(_present(values)) if _present(values) else None,
    "mean": lambda values: sum(_present(values)) / len(_present(values)) if _present(values) else None,
}


class Comparisons:
    """``entries`` lack their entities. ``expected`` has each one's status and value, by its name."""

    def __init__(self, seed, draws):
        self._random = random.Random(seed)
        self._rows = [], []
        self.entries, self.expected, self.differing_keys = [], {}, {}
        for draw in range(draws):
            sides = self._sides(draw)
            for rows, drawn in zip(self._rows, sides, strict=True):
                rows += drawn
            for make in (self._keyed, self._keyed, self._distribution, self._metric):
                name = str(len(self.entries))
                entry, against, value = make(name, *sides)
                kept = {"filters": f"draw = {draw}"}
                self.entries.append({"name": name, "type": "comparison", **entry, **kept, "against": against | kept})
                self.expected[name] = _verdict(value)

    def tables(self, *schema):
        pairs = zip(("ours", "theirs"), self._rows, SCHEMAS, strict=True)
        return {(*schema, name): pa.Table.from_pylist(rows, types) for name, rows, types in pairs}

    def on(self, ours, theirs):
        return [{**one, "entity": ours, "against": {**one["against"], "entity": theirs}} for one in self.entries]

    def _value(self, column):
        return None if self._random.random() < 0.2 else self._random.choice(_VALUES[column])

    def _sides(self, draw):
        """Most of our rows are theirs too. Some are missing there, doubled on either side or both, or changed."""
        choose, ours, theirs = self._random, [], []
        for _ in range(choose.choice([0, 1, 3, 8, 8, 20, 20])):
            row = {"draw": draw} | {column: self._value(column) for column in _VALUES}
            changed = {column: self._value(column) for column in choose.sample(list(_VALUES), choose.choice([0, 0, 3]))}
            copies = choose.choice([(1, 1)] * 6 + [(2, 2), (0, 1), (1, 0), (2, 1), (1, 2)])
            ours += [row] * copies[0]
            theirs += [row | changed] * copies[1]
        return ours, theirs

    def _counterpart(self, column):
        return self._random.choice(_COUNTERPARTS.get(column, [column]))

    def _keyed(self, name, ours, theirs):
        length = self._random.randint(1, 3)
        own = self._random.sample(list(_VALUES), length + self._random.randint(0, 3))
        other = list(map(self._counterpart, own))
        other = other if len(set(other)) == len(other) else own
        by_key = defaultdict(lambda: (Counter(), Counter()))
        for side, (rows, columns) in enumerate(((ours, own), (theirs, other))):
            for row in rows:
                values = tuple(plain(row[column]) for column in columns)
                by_key[values[:length]][side][values[length:]] += 1
        differing = self.differing_keys[name] = {key: pair for key, pair in by_key.items() if pair[0] != pair[1]}
        entry, against = (
            {"key": columns[:length]} | ({"fields": columns[length:]} if own[length:] else {})
            for columns in (own, other)
        )
        return entry, against, len(differing)

    def _distribution(self, _, ours, theirs):
        other = self._counterpart(own := self._random.choice(list(_VALUES)))
        a, b = (_present([plain(row[column]) for row in rows]) for rows, column in ((ours, own), (theirs, other)))

        def gap(counts):
            return abs(Fraction(sum(map(counts, a)), len(a)) - Fraction(sum(map(counts, b)), len(b)))

        if own == "odd" and "NaN" in a + b:
            value = NAN
        elif not (a and b):
            value = None
        elif own in "tub":
            value = sum(gap(lambda x, at=at: x == at) for at in set(a + b)) / 2
        else:
            value = max(gap(lambda x, at=at: x <= at) for at in a + b)
        return {"metric": "distribution", "field": own}, {"field": other}, value

    def _metric(self, _, ours, theirs):
        metric, percentage = self._random.choice(list(_METRICS)), self._random.random() < 0.5
        other = self._counterpart(own := self._random.choice("ndf"))
        a, b = (_METRICS[metric]([plain(row[name]) for row in rows]) for rows, name in ((ours, own), (theirs, other)))
        value = None
        if None not in (a, b):
            value = (a := _rounded(a)) - (b := _rounded(b))
            if percentage and value:
                value = 100 * value / abs(b) if b else None
        entry = {"metric": metric, "field": own} | ({"difference": "percentage"} if percentage else {})
        return entry, {"field": other}, value


def plain(value):
    """Return a value that equals another exactly if a comparison should find them the same."""
    if isinstance(value, float) and not abs(value) < float("inf"):
        return "NaN" if value != value else value
    return Fraction(str(value)) if type(value) in (int, float, Decimal) else value


def _present(values):
    return [value for value in values if value is not None]


def _rounded(value):
    return Fraction(floor(abs(value) * 10**9 + Fraction(1, 2)), 10**9) * (-1 if value < 0 else 1)


def _verdict(value):
    if value is None or value is NAN:
        return "no_data" if value is None else "error", None
    return "fail" if _rounded(value) else "pass", float(_rounded(value))
