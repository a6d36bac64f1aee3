"""Requests, answers and refusals as plain values, so that no endpoint knows about sockets."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn
from urllib.parse import parse_qsl

Json = dict[str, Any]

MAX_BODY_BYTES = 16_000_000


class RefusalError(Exception):
    """A request that the server rejects. Each of the three APIs formats the error in its own way."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message


def not_simulated(what: str) -> RefusalError:
    """Return the error for a feature that the sandbox lacks, with a status that clients do not retry."""
    return RefusalError(501, f"DataHub supports {what}, but the sandbox does not")


def parse_json(text: str | bytes, what: str) -> Any:
    """Read JSON without Python's extensions: ``json.dumps`` writes NaN and Infinity, which are not JSON."""
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise RefusalError(400, f"Cannot parse {what}: {error}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"non-standard token '{name}'")


@dataclass(frozen=True)
class Request:
    method: str
    target: str  # The path and the query, still percent-encoded.
    headers: Mapping[str, str]  # Names are in lower case.
    body: bytes | None  # None when it was over the size limit.

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2]))

    def json(self) -> Any:
        if self.body is None:
            raise RefusalError(400, f"Cannot parse request entity: it is over the limit of {MAX_BODY_BYTES} bytes")
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise RefusalError(415, "Content-Type must be application/json")
        return parse_json(self.body, "request entity")


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, value: Any, status: int = 200) -> "Response":
        return cls(status, json.dumps(value).encode(), {"Content-Type": "application/json"})
