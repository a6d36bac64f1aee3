"""The page's route. It requires an Airflow login with permission to read assets."""

from __future__ import annotations

from airflow.api_fastapi.core_api.security import requires_access_asset
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse

from airflow_dq_provider.plugin.pages import Pages

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}
_pages = Pages()
# Airflow does not authenticate a plugin's routes. Checking on the whole app also covers any route added later.
app = FastAPI(dependencies=[Depends(requires_access_asset("GET"))], openapi_url=None)


@app.get("/")
def page(project: str | None = None) -> HTMLResponse:
    answer = _pages.get(project)
    return HTMLResponse(answer.html, answer.status, _HEADERS)
