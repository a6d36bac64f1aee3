"""HTTP calls to DataHub, with retries, and with one limit on the time that a run may lose to calls that fail."""

from __future__ import annotations

import itertools
import logging
import math
import time
from concurrent import futures
from contextlib import suppress
from datetime import timezone
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import requests

from airflow_dq_provider.datahub.refusals import INTERNAL_ERROR
from airflow_dq_provider.datahub.server import Server, without_password
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.threads import in_thread

log = logging.getLogger(__name__)
MOST_SECONDS_LOST = 45.0
"""The seconds that a run may lose to failures, refusals and pauses, unless ``timeout_sec`` is longer."""
_ANSWERED = (200, 404)
_THROTTLED = 429
_OUTAGES = (_THROTTLED, 502, 503, 504)


class Transport:
    def __init__(self, server: Server) -> None:
        self._server, self._url = server, server.endpoint.geturl()
        self.address = without_password(server.endpoint)
        token = (server.token or "").strip()
        self._secrets = [secret for secret in (token, server.endpoint.password, *server.headers.values()) if secret]
        self._session = requests.Session()
        self._session.headers.update({"X-RestLi-Protocol-Version": "2.0.0", **server.headers})
        if token:
            self._session.headers["Authorization"] = f"Bearer {token}"
        self._most_seconds_lost = max(MOST_SECONDS_LOST, server.timeout)
        self.forget_failures()

    def forget_failures(self) -> None:
        self._seconds_left, self._last_fault = self._most_seconds_lost, ""
        self._gave_up_on_500 = False
        """Retrying a 500 has not helped, so later ones are not retried. A batch's halves would each cause another."""

    def close(self) -> None:
        self._session.close()
        self.forget_failures()

    def describe(self, what: str) -> str:
        """Return a sentence about this server, without the secrets that ``what`` may quote."""
        for secret in self._secrets:
            what = what.replace(secret, "***")
        # The start has the status, and the end has the advice.
        return f"DataHub at {self.address} {what if len(what) <= 1000 else f'{what[:700]} ... {what[-300:]}'}"

    def send(self, method: str, path: str, body: Any, *, repeatable: bool) -> requests.Response:
        """Return DataHub's answer, which may be a refusal or a 500. Raise if there is none, or only word of an outage.

        A call that is not ``repeatable`` is sent again only after a 429, which says that nothing was done.
        """
        for attempt in itertools.count():
            response = self._attempt(method, path, body)
            if attempt >= self._server.retries or not self._is_worth_retrying(response, repeatable=repeatable):
                break
            self._pause(attempt, response)
        if response is None or response.status_code in _OUTAGES:
            raise ServiceError(self.describe(self._last_fault))
        self._gave_up_on_500 |= response.status_code == INTERNAL_ERROR
        return response

    def _attempt(self, method: str, path: str, body: Any) -> requests.Response | None:
        """Call once, and count the time as lost unless the call succeeds."""
        if self._seconds_left <= 0:
            limit = (
                f"A run may lose {self._most_seconds_lost:g} seconds to such calls, so this one calls DataHub no more."
            )
            raise ServiceError(f"{self.describe(self._last_fault)} {limit}")
        started, response = time.monotonic(), None
        try:
            response = self._send_once(method, path, body)
        except futures.TimeoutError:
            self._last_fault = "did not answer in time."
        except OSError as error:
            self._last_fault = f"did not answer: {error}"
        else:
            if response.status_code in _ANSWERED:
                return response
            self._last_fault = f"answered {status_line(response)}"
            if (asked := _retry_after(response)) is not None:
                self._last_fault += f" It asked for a pause of {asked:,.10g} seconds."
        self._seconds_left -= time.monotonic() - started
        return response

    def _is_worth_retrying(self, response: requests.Response | None, *, repeatable: bool) -> bool:
        if response is None:
            return repeatable
        status = response.status_code
        transient = status in _OUTAGES or (status == INTERNAL_ERROR and not self._gave_up_on_500)
        return status == _THROTTLED or (transient and repeatable)

    def _pause(self, attempt: int, response: requests.Response | None) -> None:
        """Wait before a retry, unless that would use up the time that is left."""
        if response is None or (seconds := _retry_after(response)) is None:
            seconds = 0.5 * 2 ** min(attempt, 5) if attempt else 0.0
        self._seconds_left -= seconds
        if self._seconds_left > 0:
            if seconds:
                log.info("%s Trying again in %.3g s", self.describe(self._last_fault), seconds)
            time.sleep(seconds)

    def _send_once(self, method: str, path: str, body: Any) -> requests.Response:
        """Call from a thread, since the timeout of ``requests`` covers neither a name's look-up nor a slow trickle."""
        server, seconds = self._server, self._seconds_left
        call = partial(
            self._session.request,
            method,
            self._url + path,
            json=body,
            timeout=min(server.timeout, seconds),
            verify=server.verify,
            cert=server.client_certificate,
            # A redirect turns a POST into a GET, and a login page answers that with 200.
            allow_redirects=False,
        )
        try:
            return in_thread(call, "datahub").result(seconds)
        except (requests.exceptions.InvalidHeader, UnicodeError):
            fault = "was not called: the token or a header holds characters that HTTP forbids."
            raise ServiceError(self.describe(fault), retryable=False) from None


def json_of(response: requests.Response) -> dict[str, Any]:
    """Return the body if it is a JSON object, and else an empty one."""
    with suppress(ValueError, RecursionError):
        if isinstance(payload := response.json(), dict):
            return payload
    return {}


def is_web_page(response: requests.Response) -> bool:
    """Whether the answer is HTML, which a proxy sends and DataHub's API does not."""
    return "html" in response.headers.get("Content-Type", "") or response.content.lstrip().startswith(b"<")


def status_line(response: requests.Response) -> str:
    """Return the status and the server's words on it, as in ``422: Failed to validate record.``"""
    payload = json_of(response)
    words = str(payload.get("message") or payload.get("error") or response.reason)
    return f"{response.status_code}: {words.rstrip('.')}."


def _retry_after(response: requests.Response) -> float | None:
    """Return the seconds that ``Retry-After`` asks for, as a number or a date, or None if it is neither."""
    header = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return seconds if 0 <= (seconds := float(header)) < math.inf else None
    with suppress(ValueError, OverflowError):
        until = parsedate_to_datetime(header)
        # One of HTTP's date formats names no zone, and means UTC.
        return max(math.ceil(until.replace(tzinfo=until.tzinfo or timezone.utc).timestamp() - time.time()), 0)
    return None
