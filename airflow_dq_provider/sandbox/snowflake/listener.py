"""HTTPS on a free loopback port, one thread a connection."""

from __future__ import annotations

import gzip
import json
import socket
import ssl
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from airflow_dq_provider.sandbox.errors import NetworkError
from airflow_dq_provider.sandbox.snowflake.protocol import Json, Request

HOST = "127.0.0.1"


class Listener:
    """A threaded HTTPS server. `socketserver` is not used because it is slow to stop and leaves connections open."""

    def __init__(self, context: ssl.SSLContext, respond: Callable[[Request], Json | None]) -> None:
        self.respond = respond
        self._context = context
        self._socket = socket.create_server((HOST, 0), backlog=256)
        self.port: int = self._socket.getsockname()[1]
        self._clients: set[socket.socket] = set()
        self._closed = False
        self._thread = threading.Thread(target=self._accept, name="sandbox-snowflake", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):  # Only a connection wakes `accept` on every platform.
            socket.create_connection((HOST, self.port), timeout=1).close()
        self._thread.join()
        self._socket.close()
        for client in self._clients.copy():
            with suppress(OSError):
                # The plain socket's method, which leaves the TLS state to the thread that is using it.
                socket.socket.shutdown(client, socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                plain, address = self._socket.accept()
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                client = self._context.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
                self._clients.add(client)
                threading.Thread(target=self._serve, args=(client, address), name="sandbox-client", daemon=True).start()

    def _serve(self, client: ssl.SSLSocket, address: Any) -> None:
        with suppress(OSError), client:
            client.do_handshake()
            _Handler(client, address, self)  # type: ignore[arg-type]
        self._clients.discard(client)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # Headers and body leave together.
    server: Listener  # type: ignore[assignment]

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        try:
            body = self._read_body()
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        token = self.headers.get("Authorization", "").removeprefix("Snowflake Token=").strip('"')
        try:
            answer = self.server.respond(Request(url.path, dict(parse_qsl(url.query)), token, body))
        except NetworkError:
            # The connector reports this at once, as it does a dead network after minutes of retries.
            self._send(b"null")
            return
        if answer is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(json.dumps(answer).encode())

    def _send(self, payload: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def do_GET(self) -> None:
        self.do_POST()

    def _read_body(self) -> Json:
        raw = self.rfile.read(max(0, int(self.headers.get("Content-Length", 0))))
        if raw and self.headers.get("Content-Encoding") == "gzip":
            raw = gzip.decompress(raw)
        return (json.loads(raw) if raw else None) or {}

    def log_message(self, *_: Any, **__: Any) -> None:
        """Log nothing, because the terminal belongs to the command that the sandbox runs."""
