"""A DataHub server's address, token and connection options."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import yaml

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.model.values import parse_number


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

    @property
    def written(self) -> SplitResult:
        """The URL as it was given, with http as the default scheme."""
        url = self.url.strip().rstrip("/")
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:  # Its message may quote a password.
            usable = False
        if not usable:
            raise invalid(None, "DataHub's address is not a URL. Write it as http://host:8080.")
        return parts

    @property
    def endpoint(self) -> SplitResult:
        """The URL to call. DataHub Cloud's is ``https://<name>.acryl.io/gms``, however it was written."""
        parts = self.written
        if not (parts.hostname or "").endswith(".acryl.io"):
            return parts
        default_port = ":80" if parts.scheme == "http" else ":443"
        return parts._replace(
            scheme="https",
            netloc=parts.netloc.removesuffix(":8080").removesuffix(default_port),
            path="/gms" if parts.path in ("", "/api/gms") else parts.path,
        )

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


def without_password(url: SplitResult) -> str:
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
