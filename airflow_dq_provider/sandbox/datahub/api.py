"""Checks a request's token, routes it to Rest.li, OpenAPI or GraphQL, and formats errors as that API does."""

import traceback
from http.client import responses

from airflow_dq_provider.sandbox.datahub import openapi, restli
from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError, Request, Response
from airflow_dq_provider.sandbox.datahub.store import Store

GRAPHQL_PATH = "/api/graphql"


class Api:
    def __init__(self, store: Store, token: str, *, cloud: bool) -> None:
        self._store = store
        self._token = token
        self._cloud = cloud

    def answer(self, request: Request) -> Response:
        try:
            return self._route(request)
        except RefusalError as refusal:
            return failure(request, refusal.status, refusal.message)
        except Exception:  # A bug in the sandbox. The server logs nothing, so the error goes to the client.
            return failure(request, 500, traceback.format_exc())

    def _route(self, request: Request) -> Response:
        if (request.method, request.path) == ("GET", "/health"):
            return Response(200)
        if (request.method, request.path) == ("GET", "/config"):
            return Response.of(self._config())
        if request.headers.get("authorization") != f"Bearer {self._token}":
            raise RefusalError(401, "Unauthorized to perform this action.")
        if request.path == GRAPHQL_PATH:
            # Imported on first use: loading graphql-core takes longer than most tests that never query it.
            from airflow_dq_provider.sandbox.datahub.gql import endpoint

            return Response.of(endpoint.handle(self._store, request, cloud=self._cloud))
        if request.path.startswith("/openapi/"):
            return openapi.handle(self._store, request)
        return Response.of(restli.handle(self._store, request))

    def _config(self) -> Json:
        return {
            "noCode": "true",
            "versions": {"acryldata/datahub": {"version": "v1.7.0"}},
            "datahub": {"serverType": "sandbox", "serverEnv": "cloud" if self._cloud else "core"},
            "patchCapable": False,
            "statefulIngestionCapable": False,
            "telemetry": {"enabledCli": False, "enabledIngestion": False},
        }


def failure(request: Request, status: int, message: str) -> Response:
    if status in (401, 502, 503, 504):
        # These come from a filter or a proxy in front of the APIs, so a client cannot count on JSON.
        page = f"<html><body><h2>HTTP ERROR {status} {responses[status]}</h2><p>{message}</p></body></html>"
        return Response(status, page.encode(), {"Content-Type": "text/html"})
    if request.path == GRAPHQL_PATH or request.path.startswith("/openapi/"):
        return Response.of({"error": message}, status)
    return Response.of(restli.error_body(status, message), status)
