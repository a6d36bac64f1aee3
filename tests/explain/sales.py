"""A small table of sales with a known fault in each of several columns, and the segments that must be named."""

import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import cache

import pyarrow as pa

from tests.support.files import condition

SALES, COPY, ITEMS = "shop.core.sales", "shop.core.sales_copy", "shop.core.items"
NOW = "2024-03-05T06:00:00Z"
ODD = "O'Hara \\ 100% "
DAYS, ROWS_A_DAY = 4, 120


@cache
def rows():
    draw, made = random.Random(7), []
    for at in range(DAYS * ROWS_A_DAY):
        day = at // ROWS_A_DAY
        row = {
            "id": at,
            "sold_at": datetime(2024, 3, 1, tzinfo=timezone.utc) + timedelta(days=day, seconds=draw.randrange(86400)),
            "batch": day,
            "region": draw.choice(["EU", "US", ODD, None]),
            "till": draw.randrange(4),
            "online": draw.random() < 0.5,
            "rate": Decimal(draw.choice(["0.50", "1.25", "2.00"])),
        }
        # Each of these has a value of its own in every row, so that none explains another's fault.
        row["amount"] = -1.0 - at if row["region"] == ODD and at % 3 else 1.0 + at
        row["item"] = 1000 + at if row["till"] == 2 and row["online"] else at
        row["code"] = None if row["region"] is None and at % 3 else f"c{at}"
        row["receipt"] = at - at % 20 + 10_000 if row["rate"] == Decimal("1.25") else at
        row["weight"] = 10_000.0 + at if day == 1 and row["till"] == 0 else 10 + draw.random()
        row["price"] = (10 + draw.random()) * (3 if day == 3 and row["till"] == 1 else 1)
        made.append(row)
    return made


def tables(every=1):
    kept = rows()[::every]
    sales = pa.Table.from_pylist(kept)
    copy = pa.Table.from_pylist([row for row in kept if row["region"] != "EU" or row["till"] != 3], sales.schema)
    items = pa.table({"id": [row["id"] for row in kept]})
    return {tuple(name.split(".")): table for name, table in ((SALES, sales), (COPY, copy), (ITEMS, items))}


def field(name, operator, value=None, **keys):
    return {"type": "field", "field": name, "condition": condition(operator, value), **keys}


def entries(cases, entity=SALES):
    return [{"name": name, "entity": entity, **keys} for name, (keys, _) in cases.items()]


def first_segments(ran):
    return {one["name"]: one["segments"][0]["where"] if one["segments"] else None for one in ran.json["explanations"]}


def expected(cases):
    return {name: where for name, (_, where) in cases.items()}


PER_DAY = {"per": {"field": "sold_at", "period": "day"}}
AGAINST = {"type": "comparison", "against": {"entity": COPY}}
ON_EVERY_PLATFORM = {
    "text": (field("amount", "greater_than", 0), {"region": ODD}),
    "null": (field("code", "is_not_null"), {"region": None}),
    "reference": (
        {"type": "field", "field": "item", "condition": {"type": "references", "entity": ITEMS, "field": "id"}},
        {"till": 2, "online": True},
    ),
    "duplicates": (field("receipt", "equal_to", 0, metric="duplicate_count"), {"rate": 1.25}),
    "day": ({"type": "row", "expression": "batch <> 2 OR id < 250"}, {"sold_at": "2024-03-03"}),
    "noise": ({"type": "row", "expression": "id NOT IN (5, 130, 260, 301, 444)"}, None),
    "per": (field("price", "less_than", 11, metric="mean", **PER_DAY), {"till": 1}),
    "rows apart": ({**AGAINST, "metric": "row_count"}, {"region": "EU", "till": 3}),
    "keys apart": ({**AGAINST, "key": ["id"]}, {"region": "EU", "till": 3}),
    "outliers": (field("weight", "equal_to", 0, metric="outlier_count"), {"sold_at": "2024-03-02", "till": 0}),
}
