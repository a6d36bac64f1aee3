"""The page's routes. Reading takes an Airflow login that may read assets. Muting takes one that may also edit DAGs."""

import time
from typing import Annotated

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_asset
from fastapi import Cookie, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse

from airflow_dq_provider.plugin.muting import NewMute, Subject, lift_mute, set_mute
from airflow_dq_provider.plugin.pages import Pages
from airflow_dq_provider.report.page import notice, with_mute_buttons

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}
_CHANGED_COOKIE = "airflow_dq_changed"
"""When this browser last changed a mute. Each API server process has its own cache, and this tells the others."""
_pages = Pages()
# Airflow does not authenticate a plugin's routes. Checking on the whole app also covers any route added later.
app = FastAPI(dependencies=[Depends(requires_access_asset("GET"))], openapi_url=None)


def _may_mute(user: GetUserDep) -> bool:
    # Airflow's requires_access_dag would take a dag_id from the query, and so settle for the right to edit one DAG.
    return get_auth_manager().is_authorized_dag(method="PUT", user=user)


def _editor_name(request: Request, user: GetUserDep) -> str:
    """Return the user's name, if they may mute and the request comes from the page itself.

    A browser sends its login with requests that other sites make, too. Those cannot add our header unless
    Airflow's CORS settings allow it, and even then the browser says in Sec-Fetch-Site where they come from.
    """
    same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    if not same_origin or request.headers.get("X-Requested-With") != "airflow-dq":
        raise HTTPException(403, "Mutes can only be changed from the Data quality page, or with 'airflow-dq mute'.")
    if not _may_mute(user):
        raise HTTPException(403, "Only those who may edit all DAGs can mute and unmute.")
    return user.get_name()


def _is_browser(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("Accept", "")


@app.get("/")
def page(
    request: Request,
    user: GetUserDep,
    project: str | None = None,
    assertion: str | None = None,
    changed: Annotated[str, Cookie(alias=_CHANGED_COOKIE)] = "",
) -> HTMLResponse:
    changed_at = int(changed) / 1000 if changed.isdecimal() and len(changed) < 20 else 0
    not_before = changed_at if changed_at <= time.time() else 0
    answer = _pages.get(project or None, assertion, not_before=not_before, browser=_is_browser(request))
    return HTMLResponse(with_mute_buttons(answer.html) if _may_mute(user) else answer.html, answer.status, _HEADERS)


@app.post("/mute")
def mute(wanted: NewMute, user: Annotated[str, Depends(_editor_name)]) -> Response:
    set_mute(_pages, wanted, user)
    return _changed()


@app.post("/unmute")
def unmute(subject: Subject, user: Annotated[str, Depends(_editor_name)]) -> Response:
    lift_mute(_pages, subject, user)
    return _changed()


def _changed() -> Response:
    response = Response(status_code=204)
    # With no path, the browser sends it to the page's own address alone.
    response.set_cookie(_CHANGED_COOKIE, str(int(time.time() * 1000)), max_age=86400, path=None, httponly=True)
    return response


@app.exception_handler(HTTPException)
async def _refusal(request: Request, error: HTTPException) -> Response:
    """Tell a person in words why they cannot see the page. Programs get Airflow's usual JSON."""
    if not _is_browser(request) or error.status_code not in (401, 403):
        return await http_exception_handler(request, error)
    if error.status_code == 403 and error.detail == "Forbidden":
        html = notice("You may not see this page", ["It takes an Airflow role that may read assets."])
    else:
        html = notice("You are not logged in", ["This page is part of Airflow."], login="../api/v2/auth/login")
    return HTMLResponse(html, error.status_code, _HEADERS)
