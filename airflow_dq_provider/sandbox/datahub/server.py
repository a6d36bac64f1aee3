"""The local DataHub server, with methods to inspect its contents and to make it fail."""

import secrets
import threading
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from airflow_dq_provider.sandbox.datahub.api import GRAPHQL_PATH, Api, failure
from airflow_dq_provider.sandbox.datahub.aspects import Proposal
from airflow_dq_provider.sandbox.datahub.faults import Fault, Outage
from airflow_dq_provider.sandbox.datahub.messages import Json, Request, Response
from airflow_dq_provider.sandbox.datahub.policies import PRIVILEGES
from airflow_dq_provider.sandbox.datahub.store import Store
from airflow_dq_provider.sandbox.datahub.transport import Listener

# Five writes for each assertion of the largest project. Only a sandbox that stays up for long reaches it.
LOG_LIMIT = 250_000

_INJECTED = "Fault injected by the sandbox"
_Entry = TypeVar("_Entry")


class DataHubServer:
    """A DataHub on a free loopback port, for as long as its ``with`` block lasts. Its contents stay readable after.

    :param cloud: Also offer the mutations that only DataHub Cloud has.
    :param clock: Returns the time by which a result counts as dated ahead. By default that is the machine's.
    :ivar token: The bearer token that every call needs, but for ``/config`` and ``/health``.
    :ivar proposals: Accepted writes from all three APIs, oldest first. Clearing it leaves what is stored.
    :ivar requests: The method and path (with its query) of each call, whether it succeeded or not.
    """

    def __init__(self, *, cloud: bool = False, clock: Callable[[], datetime] | None = None) -> None:
        self.token = f"sandbox-{secrets.token_hex(16)}"
        self.proposals: list[Proposal] = []
        self.requests: list[tuple[str, str]] = []
        self._store = Store(on_write=lambda proposal: _log(self.proposals, proposal))
        if clock:
            self._store.policies.clock = clock
        self._api = Api(self._store, self.token, cloud=cloud)
        self._outage: Outage | None = None
        self._listener: Listener | None = None
        self._port: int | None = None
        # Calls are pure computation, which Python would not overlap anyway. One lock makes each of them atomic.
        self._lock = threading.Lock()
        self._recovered = threading.Event()

    def __enter__(self) -> "DataHubServer":
        if self._listener:
            raise RuntimeError("This DataHubServer is already running.")
        self._listener = Listener(self._serve)
        self._port = self._listener.port
        return self

    def __exit__(self, *_: object) -> None:
        if self._listener:
            self.recover()
            self._listener.close()
            self._listener = None

    @property
    def url(self) -> str:
        if self._port is None:
            raise RuntimeError("This DataHubServer has no address yet. Start it with a `with` statement.")
        return f"http://127.0.0.1:{self._port}"

    def aspect(self, urn: str, name: str) -> Json | None:
        """Return an aspect as stored.

        For ``assertionInfo`` that includes the ``entityUrn`` that the server fills in.
        """
        with self._lock:
            return deepcopy(self._store.aspects(urn).get(name))

    def timeseries(self, urn: str, name: str) -> list[Json]:
        """Return the events that remain after de-duplication, newest first."""
        with self._lock:
            return deepcopy(self._store.events(urn, name))

    def urns(self, entity_type: str) -> list[str]:
        """Return the entities in the order in which they were first written, including soft-deleted ones."""
        with self._lock:
            return self._store.urns(entity_type)

    def restrict(self, dataset: str, *privileges: str, status: int = 403) -> None:
        """Leave the token only these privileges on a dataset, such as ``"Edit Assertions"``, or none.

        :param status: The status of every refusal for want of a privilege. Older servers answer 401.
        """
        if unknown := set(privileges) - PRIVILEGES:
            raise ValueError(f"Unknown privilege {min(unknown)!r}. Choose from {sorted(PRIVILEGES)}.")
        with self._lock:
            self._store.policies.privileges[dataset] = frozenset(privileges)
            self._store.policies.denial_status = status

    def refuse_fields(self, *paths: str) -> None:
        """Be an older release, whose aspects lack these fields, such as ``/result/severity``. No paths undo it."""
        with self._lock:
            self._store.policies.unknown_fields = paths

    def fail(self, fault: Fault, times: int | None = 1, after: int = 0, *, retry_after: float | str = 1) -> None:
        """Make coming calls fail, in place of any fault set before.

        :param fault: An HTTP status; ``"graphql"`` for a 200 with errors, which touches and counts only GraphQL calls;
            a dict for a 200 with that body and nothing stored, as from a proxy; ``"hang"`` to say nothing until
            :meth:`recover`; ``"drop"`` to hang up with nothing stored; or ``"drop-after-write"`` to do the work first.
        :param times: How many calls fail. With None, all do until :meth:`recover`.
        :param after: How many calls to let through first.
        :param retry_after: The ``Retry-After`` header of a 429.
        """
        with self._lock:
            self._outage = Outage(fault, times, after, retry_after)
            self._recovered.clear()

    def recover(self) -> None:
        with self._lock:
            self._outage = None
            self._recovered.set()

    def _serve(self, request: Request) -> Response | None:
        with self._lock:
            _log(self.requests, (request.method, request.target))
            if not (self._outage and self._outage.should_fail(is_graphql=request.path == GRAPHQL_PATH)):
                return self._api.answer(request)
            if self._outage.fault != "hang":
                return self._misbehave(self._outage, request)
        self._recovered.wait()
        return None

    def _misbehave(self, outage: Outage, request: Request) -> Response | None:
        if isinstance(outage.fault, int):
            response = failure(request, outage.fault, _INJECTED)
            wait = {"Retry-After": str(outage.retry_after)} if outage.fault == 429 else {}
            return replace(response, headers={**response.headers, **wait})
        if isinstance(outage.fault, dict):
            return Response.of(outage.fault)
        if outage.fault == "graphql":
            error = {"message": _INJECTED, "locations": [], "extensions": {"code": 500, "type": "SERVER_ERROR"}}
            return Response.of({"errors": [error], "data": None})
        if outage.fault == "drop-after-write":
            self._api.answer(request)
        return None


def _log(entries: list[_Entry], entry: _Entry) -> None:
    """Keep at least the latest ``LOG_LIMIT`` entries. Trimming in bulk keeps the cost of one entry constant."""
    entries.append(entry)
    if len(entries) > LOG_LIMIT + LOG_LIMIT // 10:
        del entries[:-LOG_LIMIT]
