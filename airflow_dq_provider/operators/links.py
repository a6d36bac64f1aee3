"""The link from a task in Airflow's UI to its dataset's page in DataHub."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseOperatorLink, XCom

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

_KEY = "datahub_page"


class DataHubLink(BaseOperatorLink):
    """Internal. If the task checks several tables, it leads to the first one with a blocking failure."""

    name = "DataHub"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return XCom.get_value(ti_key=ti_key, key=_KEY) or ""

    @staticmethod
    def persist(context: Context, url: str) -> None:
        context["ti"].xcom_push(key=_KEY, value=url)
