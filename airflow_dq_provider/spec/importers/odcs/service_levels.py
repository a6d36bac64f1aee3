"""The service levels that a table's own rows can show: freshness and retention."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial

from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.values import parse_duration
from airflow_dq_provider.spec.importers.base import Check, NotSupportedError, attempt
from airflow_dq_provider.spec.importers.odcs.contract import LABELS, Contract, Entry, custom_property, labels_in
from airflow_dq_provider.spec.importers.odcs.relationships import find_property
from airflow_dq_provider.spec.importers.odcs.values import Keys, keys_of, label
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.writing import duration_text

_KINDS = {"freshness": "freshness", "retention": "retention", "re": "retention", "latency": "latency", "ly": "latency"}
_DAY = 86_400
_LONG_UNITS = {
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365 * _DAY),
    **dict.fromkeys(("mo", "month", "months"), 30 * _DAY),
}
_AMOUNT = r"(\d{1,12}(?:\.\d{1,9})?)"
_ISO_DURATION = re.compile("P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _AMOUNT))
_ISO_UNITS = (365 * _DAY, 30 * _DAY, 7 * _DAY, _DAY, 3600, 60, 1)
_ALL_EARLIER_TIME = "1000000 days"


def service_level_checks(contract: Contract) -> Iterator[Check | Problem]:
    levels = contract.each(
        contract.keys, "slaProperties", "slaProperties", lambda node: (node, keys_of(node, "a service level"))
    )
    others = []
    for node, keys in levels:
        written = label(keys, "property")
        if kind := _KINDS.get(written.lower()):
            name = label(keys, "id") or f"slaProperties.{written}"
            yield from attempt(node.location, name, partial(_checks, contract, node, keys, kind))
        else:
            others.append(written or "one without a property")
    if others:
        listed = ", ".join(dict.fromkeys(others))
        message = f"only freshness and retention can be measured in a table. These are not checked: {listed}."
        yield warning(contract.keys["slaProperties"].location, message)


def _checks(contract: Contract, node: Node, keys: Keys, kind: str) -> Iterator[Check]:
    if kind == "latency":
        raise NotSupportedError(
            "the standard does not say between which two times a latency runs. "
            "If it is the age of the newest value, write 'property: freshness'."
        )
    elements = (label(keys, "element") or label(contract.keys, "slaDefaultElement")).split(",")
    if not all(element.strip() for element in elements):
        raise NotSupportedError(f"{kind} needs a column of times. Name one with 'element: TABLE.COLUMN'.")
    limit = duration_text(_seconds(keys, kind))
    only_table = contract.tables[0] if len(contract.tables) == 1 else None
    for element in elements:
        one = find_property(contract, element, node, only_table)
        reading = {key: value for key, value in one.typed_field.items() if key not in ("type", "field")}
        own = label(keys, "id")
        name = f"{own} ({one.place})" if own and len(elements) > 1 else own or one.distinct(f"{one.place}.{kind}")
        labels = {"name": name, "id_raw": name, "description": label(keys, "description")}
        entry = (_freshness if kind == "freshness" else _retention)(one.column, reading, limit)
        if "window" in entry:  # A computed id would change with the limit, which is part of the window.
            entry["id"] = hashlib.sha256(f"{one.table.entity.lower()} {name}".encode()).hexdigest()[:32]
        saved = labels_in(custom_property(one.keys, LABELS), name.removeprefix(f"{one.place}."))
        yield one.check(node, labels | saved, entry)


def _freshness(column: str, reading: Entry, limit: str) -> Entry:
    return {"type": "freshness", "last_modified_field": column, **reading, "lookback_interval": limit}


def _retention(column: str, reading: Entry, limit: str) -> Entry:
    """No row may be as old as the limit."""
    if "path" in reading:
        raise NotSupportedError("retention cannot be checked inside a column. Write a sql rule instead.")
    window = {"field": column, "last": _ALL_EARLIER_TIME, "offset": limit}
    if "read_as" in reading:
        window["read_as"] = reading.pop("read_as")
    return {"type": "volume", "window": window, **reading, "condition": {"type": "equal_to", "value": 0}}


def _seconds(keys: Keys, kind: str) -> Decimal:
    """As in datacontract-cli, a bare number is days, and 'm' is minutes of freshness and months of retention."""
    value, seconds = label(keys, "value"), None
    if iso := _ISO_DURATION.fullmatch(value.upper()):
        seconds = sum((Decimal(amount or 0) * unit for amount, unit in zip(iso.groups(), _ISO_UNITS, strict=True)))
    elif written := re.fullmatch(rf"{_AMOUNT} *([a-z]*)", value.lower()):
        unit = written[2] or label(keys, "unit").lower() or "d"
        unit = "mo" if (unit, kind) == ("m", "retention") else unit
        size = _LONG_UNITS.get(unit) or parse_duration(f"1 {unit}")
        seconds = Decimal(written[1]) * size if size else None
    if not seconds:
        given = f"{value} {label(keys, 'unit')}".strip()
        raise NotSupportedError(f"'{given}' is not a duration. Write one such as 'value: 4' with 'unit: h', or P1D.")
    return Decimal(seconds)
