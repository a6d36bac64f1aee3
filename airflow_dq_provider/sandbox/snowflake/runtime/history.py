"""Stores the rows of QUERY_HISTORY and ACCESS_HISTORY."""

from __future__ import annotations

from airflow_dq_provider.sandbox.snowflake.results import fields, text_fields
from airflow_dq_provider.sandbox.snowflake.runtime.log import Log
from airflow_dq_provider.sandbox.snowflake.types import ARRAY, COUNT, LTZ, OBJECT, TEXT

_QUERY_FIELDS = [
    *text_fields("QUERY_ID QUERY_TEXT DATABASE_NAME SCHEMA_NAME QUERY_TYPE"),
    *fields(SESSION_ID=COUNT),
    *text_fields("USER_NAME ROLE_NAME WAREHOUSE_NAME QUERY_TAG EXECUTION_STATUS ERROR_CODE ERROR_MESSAGE"),
    *fields(START_TIME=LTZ, END_TIME=LTZ, TOTAL_ELAPSED_TIME=COUNT),
    *fields(ROWS_INSERTED=COUNT, ROWS_UPDATED=COUNT, ROWS_DELETED=COUNT, TRANSACTION_ID=COUNT),
]
_ACCESS_FIELDS = [
    *fields(QUERY_ID=TEXT, QUERY_START_TIME=LTZ, USER_NAME=TEXT),
    *fields(DIRECT_OBJECTS_ACCESSED=ARRAY, BASE_OBJECTS_ACCESSED=ARRAY, OBJECTS_MODIFIED=ARRAY),
    *fields(OBJECT_MODIFIED_BY_DDL=OBJECT, PARENT_QUERY_ID=TEXT, ROOT_QUERY_ID=TEXT),
]


class History:
    def __init__(self) -> None:
        self.queries = Log(_QUERY_FIELDS)
        self.accesses = Log(_ACCESS_FIELDS)
