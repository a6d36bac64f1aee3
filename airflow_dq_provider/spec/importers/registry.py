"""The formats that ``--from`` and ``include`` accept. A new one is a row of ``IMPORTERS`` and a package beside this.

The command line reads this table as it starts, so it imports nothing. A package is imported when its format is read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

TopLevel = Mapping[str, object]
"""The keys at the top of a YAML file, with their values."""


class Importer(NamedTuple):
    """How to recognise a format's files, so that someone who forgot ``--from`` can be told what to pass."""

    recognises: Callable[[TopLevel], bool]
    what: str
    """Says what a recognised file is, as the first sentence of the error."""
    path_advice: str = ""
    """What to give as the path, if that is not the recognised file itself."""


_OUR_KEYS = frozenset(("assertions", "publications", "rules"))
_DBT_KEYS = ("models", "sources", "seeds", "snapshots", "unit_tests", "exposures", "config-version", "profile")
_SODA_SECTIONS = ("checks for ", "for each dataset ", "for each table ", "configurations for ", "filter ")


def _is_dbt(top: TopLevel) -> bool:
    return any(key in top for key in _DBT_KEYS) or top.keys() >= {"metadata", "nodes"}


def _is_soda(top: TopLevel) -> bool:
    return "checks" in top or top.keys() >= {"dataset", "columns"} or any(key.startswith(_SODA_SECTIONS) for key in top)


def _is_odcs(top: TopLevel) -> bool:
    return top.get("kind") == "DataContract" or top.keys() >= {"apiVersion", "schema"}


IMPORTERS = {
    "dbt": Importer(_is_dbt, "this is a file of dbt.", "the dbt project's folder or manifest.json"),
    "soda": Importer(_is_soda, "these checks are written for Soda."),
    "odcs": Importer(_is_odcs, "this is an ODCS data contract."),
}
"""By the format's name, which is also that of its package."""


def foreign_file_message(top: TopLevel) -> str | None:
    """Return the error for another tool's file that is being read as one of ours, or None if it is not such a file."""
    for name, importer in IMPORTERS.items() if _OUR_KEYS.isdisjoint(top) else ():
        if importer.recognises(top):
            path = f" with {importer.path_advice}" if importer.path_advice else ""
            return f"{importer.what} Pass --from {name}{path}, or list it under 'include' in dq.yml."
    return None
