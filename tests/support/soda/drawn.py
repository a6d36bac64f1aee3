"""Seeded random tables, and SodaCL checks on them."""

import re
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from airflow_dq_provider.spec.importers.soda.formats import FORMATS

NOW = datetime(2024, 3, 10, 12, tzinfo=UTC)
_WORDS = ("a", "ab", "AB", "abc", "", " ", "N/A", "x1", "1x", "Zoë", "a b")
_PRICES = ("1", "2.5", "-3,25", "+ 4", " 10 ", "none", "", "7%")
_REGEXES = ("^a", "b$", "[A-Z]", "^[a-z]+$", "^a|1$", r"\d", r"^\w+$", "^(a|AB)$", "^$", "^(?:a|x)", "a.*?c")
_FILTERS = ("n > 2", "s <> 'a'", "(n < 0 OR x > 1)", "n > 1000", "n >= ${LEAST}", "day < DATE '2024-03-09'")
# Each is one edit away from many texts that are just inside a format, or just outside it.
_SAMPLES = (
    *("0", "-12", "+ 7", "0.0", "-0,5", ".5", "12.50 %", "-3,5%", "0%", "12.5 USD", "1,200.50 usd", "-1.200,5EUR"),
    *("12/31/1999", "31.12.99", "2024-02-30", "2024-W09-5", "2024061", "2024-03-01T23:59:59.5+01:00", "20240301 1200Z"),
    *(
        "23:59",
        "12:00:59.5",
        "9:5:3",
        "123e4567-e89b-12d3-a456-426614174000",
        "192.168.0.999",
        "zoë+x@mail.example.info",
    ),
    *("1:2:3:4:5:6:7:8", "a::b:c", "::1", "1:2:3:4:5:6::7", "fe80::1%eth0", "::ffff:10.0.0.255", "1:2::10.20.249.1"),
    *("+1 (212) 555-0100", "555.0100", "212-555-0100"),
)
_CARDS = (
    "4111111111111",
    "41111111111111",
    "4" * 19,
    "4111-1111-1111-1111",
    "4111 1111 1111 1111",
    "4111-1111 1111-1111",
)


def tables(random):
    def column(values, rows):
        return [None if random.random() < 0.15 else random.choice(values) for _ in range(rows)]

    def table(rows):
        moments = [NOW - timedelta(hours=random.randint(1, 90)) for _ in range(5)]
        return pa.table(
            {
                "id": pa.array(range(rows), pa.int32()),
                "n": pa.array(column(range(-3, 9), rows), pa.int32()),
                "x": pa.array(column([0.0, 0.5, -1.25, 2.0, 100.0], rows), pa.float64()),
                "s": pa.array(column(_WORDS, rows), pa.string()),
                "price": pa.array(column(_PRICES, rows), pa.string()),
                "day": pa.array(column([date(2024, 3, day) for day in range(5, 11)], rows), pa.date32()),
                "naive": pa.array(column([one.replace(tzinfo=None) for one in moments], rows), pa.timestamp("us")),
                "zoned": pa.array(column(moments, rows), pa.timestamp("us", "UTC")),
            }
        )

    texts = [*_SAMPLES, *(_edited(random, random.choice(_SAMPLES)) for _ in range(3000))]
    # A section's filter is on a column of its own, since Soda leaves it unqualified in a join.
    big = table(60).append_column("part", pa.array(range(60), pa.int32()))
    named = {"big": big, "small": table(9), "vacant": table(0)}
    return {**named, "texts": pa.table({"text": texts}), "cards": pa.table({"text": _CARDS})}


def _edited(random, text):
    at = random.randrange(len(text) + 1)
    return text[:at] + random.choice(["", *"0123456789:.,-+ /%aZ@é"]) + text[at + random.randint(0, 1) :]


def sodacl(random, count):
    """A file's sections, in which each check's name is a number and its line."""
    sections = {
        "variables": {"LEAST": "1"},
        "filter big [some]": {"where": "part % 3 > 0"},
        "configurations for small": {
            "missing values for s": ["N/A"],
            "valid values for s": ["a"],
            "valid max for n": 6,
        },
        "checks for texts": [],
        "checks for cards": [],
    }

    def add(heading, line, options):
        name = f"{sum(len(one) for one in sections.values())}: {heading}: {line} {options}".replace("$", "")
        sections.setdefault(heading, []).append({line: {"name": name, **options}})

    for name in FORMATS:
        table = "cards" if name == "credit card number" else "texts"
        add(f"checks for {table}", "invalid_count(text) = 0", {"valid format": name, "samples limit": 0})
    for number in range(count):
        table = random.choice(["big", "big", "big [some]", "small", "vacant"])
        line, options = random.choice(_KINDS)(random)
        # Soda gives one value to checks that differ only in these rules, or in the first of several columns.
        if options.keys() & {"invalid values", "invalid regex", "invalid format"} or re.match(r"duplicate.*,", line):
            options["filter"] = f"id <> -{number + 1}"
        add(f"checks for {table}", line, options)
    return sections


def _threshold(random, *, for_counts):
    low = random.choice([1, 2, 3, 5, 10, 20] if for_counts else [-1, 0, 1, 2, 2.5, 8])
    if random.random() < 0.7:
        return f"{random.choice(['=', '!=', '<>', '<', '<=', '>', '>='])} {low}{random.choice(['', '', '%'])}"
    left, right = random.choice(["", "(", "["]), random.choice(["", ")", "]"])
    return f"{random.choice(['', 'not '])}between {left}{low} and {low + random.choice([2, 5, 30])}{right}"


def _alerts(random, *, for_counts=True):
    if random.random() < 0.5:
        return {"warn": f"when > {random.randint(0, 6)}", "fail": f"when >= {random.randint(2, 30)}"}
    return {random.choice(["warn", "fail"]): f"when {_threshold(random, for_counts=for_counts)}"}


def _judged(random, metric, options, *, for_counts=True, may_filter=True):
    if may_filter and random.random() < 0.3:
        options["filter"] = random.choice(_FILTERS)
    if random.random() < 0.3:
        return metric, options | _alerts(random, for_counts=for_counts)
    return f"{metric} {_threshold(random, for_counts=for_counts)}", options


def _rules(random, column, most=3):
    rules = {
        "n": {
            **{f"{kind} values": random.sample(range(-3, 9), 3) for kind in ("missing", "valid", "invalid")},
            "valid min": random.randint(-2, 2),
            "valid max": random.choice([2, 4.5, 6]),
        },
        "s": {
            **{f"{kind} values": random.sample(_WORDS, 3) for kind in ("missing", "valid", "invalid")},
            **{f"{kind} regex": random.choice(_REGEXES) for kind in ("missing", "valid", "invalid")},
            "valid length": 2,
            "valid min length": 1,
            "valid max length": random.randint(1, 3),
        },
        "price": {"missing format": "integer", "invalid format": "percentage", "valid format": "decimal"},
    }[column]
    return dict(random.sample(sorted(rules.items()), random.randint(min(1, most), most)))


def _row_count(random):
    return _judged(random, "row_count", {})


def _missing_or_invalid(random):
    column = random.choice(["n", "s", "s", "price"])
    metric = random.choice(
        ["missing_count", "missing_percent", *["invalid_count", "invalid_percent"] * 2, "valid_count"]
    )
    options = _rules(random, column) | ({"include null": True} if random.random() < 0.15 else {})
    if metric.startswith("invalid") and not any("valid" in rule for rule in options):  # Soda refuses that.
        metric = metric.replace("invalid", "missing")
    return _judged(random, f"{metric}({column})", options | {"samples limit": 0})


def _duplicates(random):
    columns = ", ".join(random.sample(["n", "s", "x", "day"], random.randint(1, 2)))
    return _judged(random, f"duplicate_{random.choice(['count', 'percent'])}({columns})", {"samples limit": 0})


def _aggregate(random):
    if random.random() < 0.3:
        metric = f"{random.choice(['min', 'max', 'avg'])}_length(s)"
        return _judged(random, metric, _rules(random, "s", random.randint(0, 1)))
    spread = random.choice(["stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"])
    metric = random.choice(["min({})", "max({})", "avg({})", "sum({})", f"{spread}({{}})", "percentile({}, 0.7)"])
    column = random.choice(["n", "n", "x"])
    options = _rules(random, "n", random.randint(0, 2)) if column == "n" else {}
    return _judged(random, metric.format(column), options, for_counts="{}" in metric and metric[:3] == "std")


def _numbers_in_text(random):
    if random.random() < 0.5:
        return _judged(random, f"{random.choice(['min', 'sum', 'avg'])}(price)", {"valid format": "decimal"})
    return _judged(random, "invalid_count(price)", {"valid format": "decimal", "valid min": 2, "samples limit": 0})


def _own_sql(random):
    name = f"m{random.randrange(10**9)}"
    queries = (
        "select count(*) from big;",
        "select n from big where n > 0 order by n desc",
        "select 1, max(n) from small",
    )
    definition = random.choice([{f"{name} expression": "sum(n * x)"}, *({f"{name} query": query} for query in queries)])
    return _judged(random, name, definition, for_counts=False, may_filter=False)


def _failed_rows(random):
    condition = random.choice([*_FILTERS, "n > 5 or s = 'a'"])
    rows = random.choice([{"fail condition": condition}, {"fail query": f"select * from small where {condition}"}])
    return "failed rows", rows | (_alerts(random) if random.random() < 0.5 else {})


def _other_table(random):
    columns = random.choice(["n", "s", "n, s", "x, day"])
    # Soda gives one value to "must" and "must not" on the same columns, unless they are spelt differently.
    ends = [("must", columns)] * 2 + [("must not", columns.upper())]
    references = [f"values in ({columns}) {must} exist in small ({theirs})" for must, theirs in ends]
    return random.choice([*references, "row_count same as small", "row_count same as big [some]"]), {}


def _freshness(random):
    metric = f"freshness({random.choice(['day', 'naive', 'zoned'])})"
    options = {"filter": random.choice(_FILTERS)} if random.random() < 0.6 else {}
    if random.random() < 0.4:
        return metric, options | {"warn": "when > 10h"} | random.choice([{}, {"fail": "when > 1d6h"}])
    return f"{metric} < {random.choice(['30m', '12h', '1d', '1d12h30m'])}", options


def _schema(random):
    rules = {
        "when required column missing": random.sample(["id", "n", "s", "ID", "absent"], 2),
        "when forbidden column present": [random.choice(["pri", "%ive", "*z", "ssn", "rice"])],
        "when wrong column type": random.choice([{"n": "integer"}, {"x": "integer"}, {"day": "date"}, {"n": "bigint"}]),
        "when wrong column index": {"n": random.randint(0, 1)},
    }
    levels = random.sample(["fail", "warn"], random.randint(1, 2))
    return "schema", {level: dict(random.sample(sorted(rules.items()), 1)) for level in levels}


_KINDS = (
    *[_missing_or_invalid] * 5,
    *[_aggregate] * 2,
    *(_row_count, _duplicates, _numbers_in_text, _own_sql, _failed_rows, _other_table, _freshness, _schema),
)
