"""The few calls that we make to DataHub's metadata service.

DataHub's own client would bring dozens of packages and pins that clash with Airflow's.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import requests
import yaml
from requests.adapters import HTTPAdapter
from urllib3.util.retry import Retry

from airflow_dq_provider.model.batches import batches, isolate_failures
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import parse_number

_BATCH_PROPOSALS, _BATCH_BYTES = 200, 15_000_000
_ADVICE = {
    401: "Check the token.",
    403: "The token's user lacks a privilege: it needs to edit assertions and the datasets' incidents and operations.",
    404: "Check the address: it is that of GMS, such as http://host:8080 or https://host/api/gms.",
}


class Proposal(NamedTuple):
    """An upsert of one aspect. Sending it twice is harmless."""

    urn: str
    aspect_name: str
    aspect: Mapping[str, Any]

    def to_wire(self) -> dict[str, Any]:
        return {
            "entityType": self.urn.split(":")[2],
            "entityUrn": self.urn,
            "changeType": "UPSERT",
            "aspectName": self.aspect_name,
            "aspect": {"contentType": "application/json", "value": json.dumps(self.aspect)},
        }


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    timeout: float = 30
    retries: int = 4
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    verify: bool | str = True
    client_certificate: str | None = None
    frontend: str | None = None

    @classmethod
    def from_datahub_cli(cls) -> Server | None:
        """Return the server that DataHub's own CLI would use: from its environment variables or ``~/.datahubenv``."""
        if url := os.environ.get("DATAHUB_GMS_URL"):
            return cls(url, os.environ.get("DATAHUB_GMS_TOKEN"))
        path = Path.home() / ".datahubenv"
        if not path.is_file():
            return None
        try:
            gms = yaml.safe_load(path.read_text(encoding="utf-8"))["gms"]
            return cls.with_options(gms["server"], gms.get("token"), gms)
        except (OSError, ValueError, yaml.YAMLError, KeyError, TypeError):
            # The parser's own message would quote the line, which may be the token's.
            raise invalid(
                Location(str(path)), "cannot be read. It should be YAML with gms.server and gms.token."
            ) from None

    @classmethod
    def with_options(cls, url: str, token: str | None, options: Mapping[str, Any]) -> Server:
        """``options`` have the names that DataHub's own emitter gives them."""
        unverified = str(options.get("disable_ssl_verification")).lower() == "true"
        timeout, retries = _number(options, "timeout_sec"), _number(options, "retry_max_times")
        headers = options.get("extra_headers") or {}
        with suppress(ValueError):
            headers = json.loads(headers) if isinstance(headers, str) else headers
        if not isinstance(headers, Mapping):
            raise invalid(None, 'the DataHub connection\'s extra_headers must be a mapping, such as {"X-Team": "a"}.')
        return cls(
            url,
            token,
            timeout=timeout or cls.timeout,
            retries=cls.retries if retries is None else int(retries),
            headers={str(name): str(value) for name, value in headers.items()},
            verify=False if unverified else options.get("ca_certificate_path") or True,
            client_certificate=options.get("client_certificate_path") or None,
            frontend=options.get("frontend_url") or None,
        )


def _number(options: Mapping[str, Any], key: str) -> float | None:
    if options.get(key) in (None, ""):
        return None
    number = parse_number(str(options[key]).strip())
    if number is None or number < 0:
        raise invalid(None, f"the DataHub connection's {key} must be a plain number from 0 up, not '{options[key]}'.")
    return float(number)


class RejectedError(ServiceError):
    """DataHub is up, but rejected the content of this request (HTTP 422)."""


class DataHubClient:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._url = (server.url if "://" in server.url else f"http://{server.url}").strip().rstrip("/")
        try:
            parts = urlsplit(self._url)
        except ValueError:  # Its message may quote a password.
            raise invalid(None, "DataHub's address is not a URL. Write it as http://host:8080.") from None
        self.address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        """The server's URL without any password, so it is safe to log and to store."""
        token = (server.token or "").strip()
        self._secrets = [secret for secret in (token, parts.password, *server.headers.values()) if secret]
        self._session = requests.Session()
        self._session.headers.update({"X-RestLi-Protocol-Version": "2.0.0", **server.headers})
        if token:
            self._session.headers["Authorization"] = f"Bearer {token}"
        # Our calls are safe to repeat unless they say otherwise, so POSTs are retried too.
        retry = Retry(
            total=server.retries,
            backoff_factor=0.5,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
        )
        self._adapter = HTTPAdapter(max_retries=retry)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, self._adapter)

    def emit(self, proposals: Iterable[Proposal]) -> None:
        """Send the proposals in batches, and return once DataHub has stored them all."""
        wire = (proposal.to_wire() for proposal in proposals)
        for batch in batches(wire, _BATCH_PROPOSALS, lambda item: len(json.dumps(item)), _BATCH_BYTES):
            self._request("POST", "/aspects?action=ingestProposalBatch", {"proposals": batch, "async": "false"})

    def emit_groups(self, groups: Mapping[str, Sequence[Proposal]]) -> dict[str, str]:
        """Send each group of proposals, and return the reason for each group that DataHub rejected, by its key.

        One bad proposal fails its whole batch, so a rejected batch is split until the other groups are stored.
        """

        def send(keys: Sequence[str]) -> list[tuple[str, str]]:
            self.emit(proposal for key in keys for proposal in groups[key])
            return []

        return dict(
            isolate_failures(
                send, list(groups), lambda key, why: [(key, str(why))], lambda why: isinstance(why, RejectedError)
            )
        )

    def whoami(self) -> str:
        return str(self.graphql("query { me { corpUser { urn } } }")["me"]["corpUser"]["urn"])

    def dataset_url(self, dataset_urn: str) -> str:
        """Return the URL of a dataset's page. Without ``frontend_url``, the UI is assumed at its default address."""
        default_frontend = re.sub(r":8080$", ":9002", re.sub(r"(/api)?/gms$", "", self.address))
        return f"{(self._server.frontend or default_frontend).rstrip('/')}/dataset/{quote(dataset_urn, safe='')}"

    def aspect(self, urn: str, name: str) -> dict[str, Any] | None:
        payload = self._request("GET", f"/aspects/{quote(urn, safe='')}?aspect={quote(name)}&version=0")
        return next(iter(payload["aspect"].values()), None) if payload.get("aspect") else None

    def graphql(
        self, query: str, variables: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> dict[str, Any]:
        retry = self._adapter.max_retries
        self._adapter.max_retries = retry if repeatable else retry.new(read=0, status_forcelist=(429,))
        try:
            payload = self._request("POST", "/api/graphql", {"query": query, "variables": variables or {}})
        finally:
            self._adapter.max_retries = retry
        return dict(payload.get("data") or {})

    def close(self) -> None:
        self._session.close()

    def _request(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        server = self._server
        try:
            response = self._session.request(
                method,
                self._url + path,
                json=body,
                timeout=server.timeout,
                verify=server.verify,
                cert=server.client_certificate,
                allow_redirects=False,  # A redirect turns a POST into a GET, and a login page answers that with 200.
            )
        except (requests.exceptions.InvalidHeader, UnicodeError):
            raise self._failure("was not called: the token or a header holds characters that HTTP forbids.") from None
        except OSError as error:
            raise self._failure(f"did not answer: {error}") from None
        if response.status_code == 404 and method == "GET":
            return {}
        try:
            payload = response.json()
        except ValueError:
            payload = None
        if response.status_code == 200 and isinstance(payload, dict):
            return self._without_errors(payload)
        message = (payload.get("message") or payload.get("error")) if isinstance(payload, dict) else response.reason
        refused = response.status_code in (400, 401, 403, 422)
        advice = _ADVICE.get(404 if response.status_code < 400 else response.status_code, "")
        what = f"answered {response.status_code}: {str(message).rstrip('.')}. {advice}".strip()
        failure = self._failure(what, retryable=not refused)
        raise RejectedError(str(failure), retryable=False) if response.status_code == 422 else failure

    def _without_errors(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Return the response, or raise the errors in it. GraphQL reports them with the status 200."""
        if errors := payload.get("errors"):
            message = "; ".join(dict.fromkeys(str(error.get("message")) for error in errors))
            codes = {(error.get("extensions") or {}).get("code") for error in errors}
            refused = bool(codes & {400, 403}) or message.startswith("Validation error")
            raise self._failure(f"refused a GraphQL call: {message}", retryable=not refused)
        return payload

    def _failure(self, what: str, *, retryable: bool = True) -> ServiceError:
        for secret in self._secrets:
            what = what.replace(secret, "***")
        return ServiceError(f"DataHub at {self.address} {what[:1000]}", retryable=retryable)
