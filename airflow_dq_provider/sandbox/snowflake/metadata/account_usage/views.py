"""The views of SNOWFLAKE.ACCOUNT_USAGE. A row shows once it is `Account.usage_lag` old."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from airflow_dq_provider.sandbox.snowflake import errors
from airflow_dq_provider.sandbox.snowflake.catalog.catalog import Catalog
from airflow_dq_provider.sandbox.snowflake.catalog.objects import Association
from airflow_dq_provider.sandbox.snowflake.catalog.policies import MASKING, ROW_ACCESS
from airflow_dq_provider.sandbox.snowflake.catalog.rights import Rights
from airflow_dq_provider.sandbox.snowflake.clock import now
from airflow_dq_provider.sandbox.snowflake.metadata import dmf_references
from airflow_dq_provider.sandbox.snowflake.metadata.account_usage import dependencies, governance
from airflow_dq_provider.sandbox.snowflake.results import Result
from airflow_dq_provider.sandbox.snowflake.runtime.account import Account
from airflow_dq_provider.sandbox.snowflake.types import ARRAY, Field

_GOVERNANCE, _USAGE = "SNOWFLAKE.GOVERNANCE_VIEWER", "SNOWFLAKE.USAGE_VIEWER"
_OBJECTS = "SNOWFLAKE.OBJECT_VIEWER"
# The views spell these as the documentation does, unlike the functions of the same names.
_RENAMED_COLUMNS = {
    "METRIC_SIGNATURE": "ARGUMENT_SIGNATURE",
    "METRIC_DATA_TYPE": "DATA_TYPE",
    "REF_ENTITY_DATABASE_NAME": "REF_DATABASE_NAME",
    "REF_ENTITY_SCHEMA_NAME": "REF_SCHEMA_NAME",
}


def read(account: Account, rights: Rights, name: str) -> Result:
    if name not in _VIEWS:
        raise errors.not_modelled(f"SNOWFLAKE.ACCOUNT_USAGE.{name}")
    rows, roles = _VIEWS[name]
    if not (rights.holds(*roles) or rights.has("USAGE", account.catalog.directory.snowflake)):
        if rights.holds(_GOVERNANCE, _USAGE, _OBJECTS):
            raise errors.missing("Object", f"SNOWFLAKE.ACCOUNT_USAGE.{name}")
        raise errors.missing("Schema", "SNOWFLAKE.ACCOUNT_USAGE")
    return rows(account)


def _newest_visible_time(account: Account, present: datetime) -> datetime | None:
    return present - account.usage_lag if account.usage_lag else None


def _queries(account: Account) -> Result:
    return account.history.queries.until("END_TIME", _newest_visible_time(account, now()))


def _accesses(account: Account) -> Result:
    rows = account.history.accesses.until("QUERY_START_TIME", _newest_visible_time(account, now()))
    return Result.of(rows.fields, []) if account.standard_edition else rows


def _credits(account: Account) -> Result:
    return account.monitor.records.usage.until("END_TIME", _newest_visible_time(account, account.monitor.now()))


def _associations(account: Account) -> list[Association]:
    newest = _newest_visible_time(account, account.monitor.now())
    return [one for one in account.monitor.associations if newest is None or one.created <= newest]


def _renamed(columns: Sequence[Field]) -> list[Field]:
    return [
        Field(_RENAMED_COLUMNS.get(name, name), ARRAY if name == "REF_ARGUMENTS" else type_) for name, type_ in columns
    ]


def _references(account: Account) -> Result:
    rows = (dmf_references.reference_row(one, account, shows_status=True) for one in _associations(account))
    return Result.of(_renamed(dmf_references.REFERENCE_FIELDS), rows)


def _expectations(account: Account) -> Result:
    return Result.of(
        _renamed(dmf_references.EXPECTATION_FIELDS), dmf_references.expectation_rows(_associations(account))
    )


def _dated(
    columns: Sequence[Field], rows: Callable[[Catalog], governance.TimestampedRows]
) -> Callable[[Account], Result]:
    def read_rows(account: Account) -> Result:
        newest = _newest_visible_time(account, now())
        return Result.of(columns, (row for since, row in rows(account.catalog) if newest is None or since <= newest))

    return read_rows


# Each with the database roles that may read it.
_VIEWS: dict[str, tuple[Callable[[Account], Result], Sequence[str]]] = {
    "QUERY_HISTORY": (_queries, [_GOVERNANCE]),
    "ACCESS_HISTORY": (_accesses, [_GOVERNANCE]),
    "DATA_QUALITY_MONITORING_USAGE_HISTORY": (_credits, [_USAGE]),
    "DATA_METRIC_FUNCTION_REFERENCES": (_references, [_GOVERNANCE, _USAGE]),
    "DATA_METRIC_FUNCTION_EXPECTATIONS": (_expectations, [_GOVERNANCE, _USAGE]),
    "POLICY_REFERENCES": (_dated(governance.POLICY_REFERENCE_FIELDS, governance.policy_reference_rows), [_GOVERNANCE]),
    "TAG_REFERENCES": (_dated(governance.TAG_REFERENCE_FIELDS, governance.tag_reference_rows), [_GOVERNANCE]),
    "TAGS": (_dated(governance.TAG_FIELDS, governance.tags), [_GOVERNANCE, _OBJECTS]),
    "MASKING_POLICIES": (_dated(governance.POLICY_FIELDS, partial(governance.policies, kind=MASKING)), [_GOVERNANCE]),
    "ROW_ACCESS_POLICIES": (
        _dated(governance.POLICY_FIELDS, partial(governance.policies, kind=ROW_ACCESS)),
        [_GOVERNANCE],
    ),
    "OBJECT_DEPENDENCIES": (_dated(dependencies.FIELDS, dependencies.rows), [_OBJECTS]),
}
