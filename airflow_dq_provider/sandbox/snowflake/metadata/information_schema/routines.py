"""FUNCTIONS and PROCEDURES."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_dq_provider.sandbox.snowflake.catalog.routines import Routine
from airflow_dq_provider.sandbox.snowflake.metadata.information_schema.view import TIMES, View, ViewContext, yes_or_no
from airflow_dq_provider.sandbox.snowflake.results import Row, text_fields


def _functions(viewer: ViewContext) -> Iterator[Row]:
    rights = viewer.rights
    for schema in rights.schemas(viewer.database.path):
        for metric in filter(rights.can_see, schema.all_metrics()):
            body = metric.definition if rights.owns(metric) or not metric.secure else None
            yield (
                *(*metric.path, metric.owner, metric.signature, "NUMBER(38,0)", "SQL", body, "VOLATILE"),
                *(
                    yes_or_no(metric.secure),
                    "NO",
                    "YES",
                    None,
                    None,
                    None,
                    metric.created,
                    metric.created,
                    metric.comment,
                ),
            )
    for routine in _routines(viewer, "FUNCTION"):
        yield (
            *_head(routine, viewer),
            routine.settings["VOLATILITY"],
            yes_or_no(routine.secure),
            "NO",
            "NO",
            *_tail(routine),
        )


def _procedures(viewer: ViewContext) -> Iterator[Row]:
    for routine in _routines(viewer, "PROCEDURE"):
        yield *_head(routine, viewer), *_tail(routine)


def _routines(viewer: ViewContext, kind: str) -> list[Routine]:
    return [one for one in viewer.rights.members(viewer.database.path, Routine) if one.kind == kind]


def _head(routine: Routine, viewer: ViewContext) -> Row:
    body = routine.definition if viewer.rights.owns(routine) or not routine.secure else None
    return *routine.path, routine.owner, routine.signature, str(routine.returns), routine.settings["LANGUAGE"], body


def _tail(routine: Routine) -> Row:
    runtime = map(routine.settings.get, ("RUNTIME_VERSION", "PACKAGES", "HANDLER"))
    return *runtime, routine.created, routine.created, routine.comment


FUNCTIONS = View(
    [
        *text_fields(
            """FUNCTION_CATALOG FUNCTION_SCHEMA FUNCTION_NAME FUNCTION_OWNER ARGUMENT_SIGNATURE DATA_TYPE
            FUNCTION_LANGUAGE FUNCTION_DEFINITION VOLATILITY IS_SECURE IS_EXTERNAL IS_DATA_METRIC RUNTIME_VERSION
            PACKAGES HANDLER"""
        ),
        *TIMES,
        *text_fields("COMMENT"),
    ],
    _functions,
)
PROCEDURES = View(
    [
        *text_fields(
            """PROCEDURE_CATALOG PROCEDURE_SCHEMA PROCEDURE_NAME PROCEDURE_OWNER ARGUMENT_SIGNATURE DATA_TYPE
            PROCEDURE_LANGUAGE PROCEDURE_DEFINITION RUNTIME_VERSION PACKAGES HANDLER"""
        ),
        *TIMES,
        *text_fields("COMMENT"),
    ],
    _procedures,
)
