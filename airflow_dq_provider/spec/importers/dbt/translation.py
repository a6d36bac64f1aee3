"""Decides what a data test measures: one of our own assertions where that counts alike, and else dbt's own SQL."""

from __future__ import annotations

import inspect
import re
from functools import cache
from typing import Any

from airflow_dq_provider.spec.importers.base import NotSupportedError
from airflow_dq_provider.spec.importers.dbt import built_in_and_utils, expectations
from airflow_dq_provider.spec.importers.dbt.generic import Entry, NeedsCompiledSqlError, Scope, all_of, require
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, compiled_sql
from airflow_dq_provider.spec.importers.dbt.thresholds import (
    NO_FAILURES,
    STRICT,
    Thresholds,
    fail_and_warn_if,
    thresholds_of,
)

TRANSLATIONS = built_in_and_utils.TRANSLATIONS | expectations.TRANSLATIONS
_COUNT = "count(*)"
_JINJA = re.compile(r"\{[{%#]|^\s*(?:env_var|ref|var|source|doc)\s*\(")
"""dbt renders a test's arguments only when it compiles, and takes some calls for Jinja even without braces."""


def own_assertion(test: DbtNode, macro: str | None, scope: Scope) -> Entry | None:
    """Return the keys of the assertion that gives the test's verdict and failures, if there is one."""
    config = test["config"]
    thresholds = thresholds_of(*fail_and_warn_if(config), scope.adapter)
    if macro not in TRANSLATIONS or not thresholds or not _counts_rows(config):
        return None
    arguments = {name: value for name, value in test["test_metadata"]["kwargs"].items() if name != "model"}
    required, known = _parameters(macro)
    try:
        # An argument that we do not know, as another version of a package may have, could change what is counted.
        require(required <= arguments.keys() <= known)
        require(not any(_is_jinja(value) for name, value in arguments.items() if name != "to"))
        entry = TRANSLATIONS[macro](scope, **arguments)
        entry["filters"] = all_of(config.get("where"), entry.get("filters"))
        _require_valid_sql(entry, scope.adapter)
        return _with_thresholds(entry, thresholds, config.get("limit"))
    except NeedsCompiledSqlError:
        return None


def compiled_assertion(test: DbtNode, scope: Scope) -> Entry:
    """Return the keys of a sql assertion that runs the test as dbt does."""
    query, config, platform = _query(test, scope), test["config"], scope.adapter
    conditions, limit, is_count = fail_and_warn_if(config), config.get("limit"), _counts_rows(config)
    thresholds = thresholds_of(*conditions, platform, is_count=is_count)
    if thresholds and is_count:
        return _with_thresholds({"type": "sql", "failing_rows": query}, thresholds, limit)
    failures = (config.get("fail_calc") or _COUNT).strip()
    if not thresholds:
        # One number cannot hold both the failures and what the database makes of them, so it holds the verdict.
        failures = "CASE WHEN {0} {1} THEN 2 WHEN {0} {2} THEN 1 ELSE 0 END".format(failures, *conditions)
        thresholds = thresholds_of("> 1", "> 1" if conditions[0] == conditions[1] else "> 0", platform)
        assert thresholds
    rows = query if limit is None else f"{query}\nLIMIT {limit}"
    statement = f"SELECT {failures} AS failures\nFROM (\n{rows}\n) dbt_internal_test"
    return _reported_as_dbt({"type": "sql", "statement": statement, **thresholds.as_conditions()}, thresholds)


def _query(test: DbtNode, scope: Scope) -> str:
    """Return the compiled SQL, with each file that it reads under the name of its table."""
    query = compiled_sql(test)
    for source in filter(scope.manifest.is_file, scope.parents):
        query = query.replace(source["relation_name"], scope.manifest.table_of_source(source))
    if not query.strip():
        raise NotSupportedError("it runs from its compiled SQL, which this manifest lacks. Run 'dbt compile'.")
    if any(f"{node.get('relation_name')} where false limit 0" in query for node in scope.parents):
        raise NotSupportedError("it was compiled with --empty, so its SQL reads no rows. Run 'dbt compile' without.")
    return _tidy(query)


def _counts_rows(config: dict[str, Any]) -> bool:
    """Whether the failures are the number of rows, up to a limit that our language takes."""
    limit = config.get("limit")
    return (config.get("fail_calc") or _COUNT).strip().lower() == _COUNT and (limit is None or limit > 0)


@cache
def _parameters(macro: str) -> tuple[set[str], set[str]]:
    """Return the names of the arguments that a translation needs, and of all that it takes."""
    _, *parameters = inspect.signature(TRANSLATIONS[macro]).parameters.values()
    return {one.name for one in parameters if one.default is one.empty}, {one.name for one in parameters}


def _is_jinja(value: Any) -> bool:
    return any(map(_is_jinja, value)) if isinstance(value, list) else bool(_JINJA.search(str(value)))


def _require_valid_sql(entry: Entry, platform: str) -> None:
    """dbt pastes text into its query, so a ``where`` may go on with QUALIFY or LIMIT, which a filter may not."""
    for sql in (entry["filters"], entry["expression"] if entry["type"] == "row" else None):
        if sql:
            from airflow_dq_provider.sql.parsing import SqlRefusedError, parse_filter

            require("dbt_subquery" not in sql.lower())  # What dbt calls the rows that 'where' keeps.
            try:
                parse_filter(sql, platform)
            except SqlRefusedError:
                raise NeedsCompiledSqlError from None


def _with_thresholds(entry: Entry, thresholds: Thresholds, limit: int | None) -> Entry:
    if entry["type"] == "schema" or "group_by" in entry:
        # Their value is the number of columns or groups at fault, and a single one fails them.
        require(thresholds == STRICT and limit is None and not (entry["type"] == "schema" and entry["filters"]))
    if entry["type"] == "aggregate":
        entry |= thresholds.as_conditions()  # It counts at most one row, so no limit cuts that short.
    elif "metric" in entry:
        entry |= {**thresholds.as_conditions(), "limit": limit}
    elif entry["type"] != "schema":
        entry |= {**thresholds.as_failure_thresholds(entry.get("failure_threshold", {})), "limit": limit}
    return _reported_as_dbt({key: value for key, value in entry.items() if value is not None}, thresholds)


def _reported_as_dbt(entry: Entry, thresholds: Thresholds) -> Entry:
    """dbt reports no failures for a test that passes, however many its thresholds let through."""
    only_zero_passes = (thresholds.warn or thresholds.bound) == NO_FAILURES and "group_by" not in entry
    return entry if only_zero_passes else entry | {"zero_on_pass": True}


def _tidy(sql: str) -> str:
    """Remove the blank lines that Jinja leaves, unless one of them could be inside a text."""
    lines = sql.strip().split("\n")
    if "$$" in sql or "\\'" in sql or any(line.count("'") % 2 or line.count('"') % 2 for line in lines):
        return sql.strip()
    return "\n".join(line.rstrip() for line in lines if line.strip())
