"""Adds the "Data quality" page to Airflow 3's UI. On Airflow 2 the plugin loads, but adds nothing."""

from __future__ import annotations

import logging
from typing import Any
from urllib.parse import quote

import airflow
from airflow.plugins_manager import AirflowPlugin

from airflow_dq_provider.provider_info import SECTION

_ROUTE = "data-quality"


async def _serve(scope: Any, receive: Any, send: Any) -> None:
    """Serve a request. FastAPI is imported only here, because every Airflow process loads plugins."""
    from airflow_dq_provider.plugin.routes import app

    await app(scope, receive, send)


def _icon(colour: str, fill: str) -> str:
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="{fill}" stroke="{colour}" stroke-width="2" '
        'stroke-linecap="round" stroke-linejoin="round"><path d="M12 2 4 5v7c0 5 4 8 8 10 4-2 8-5 8-10V5z"/>'
        '<path d="m8.5 12 2.5 2.5 4.5-5"/></svg>'
    )
    return f"data:image/svg+xml,{quote(svg)}"


class DataQualityPlugin(AirflowPlugin):
    name = "data_quality"
    fastapi_apps = [{"name": "Data quality", "app": _serve, "url_prefix": f"/{_ROUTE}"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {
            "name": "Data quality",
            "href": f"{_ROUTE}/",  # Relative, for an Airflow that is served under a path.
            "url_route": _ROUTE,
            "destination": "nav",
            "nav_top_level": True,
            "icon": _icon("#27272a", "#fafafa"),
            "icon_dark_mode": _icon("#fafafa", "none"),
        }
    ]

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        """On Airflow 2, warn that the page will not appear if it has been configured."""
        if airflow.__version__.startswith("2."):
            from airflow.configuration import conf

            if conf.get(SECTION, "projects", fallback=None):
                logging.getLogger(__name__).warning(
                    "The Data quality page needs Airflow 3, so [%s] projects has no effect. "
                    "'airflow-dq report' writes the same page to a file.",
                    SECTION,
                )
