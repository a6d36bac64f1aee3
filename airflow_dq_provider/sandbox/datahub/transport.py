"""HTTP/1.1 on a loopback port.

``http.server`` parses the requests, but its server classes are not used: they look up the host's name on start, poll
for the order to stop, and leave kept-alive connections answering afterwards.
"""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from airflow_dq_provider.sandbox.datahub.messages import MAX_BODY_BYTES, Request, Response

# An answer of None closes the connection without a response.
Application = Callable[[Request], Response | None]

_BLOCK_BYTES = 1 << 20
_MAX_LINE_BYTES = 1 << 16


class Listener:
    """Serves an application from the moment it is made, with one thread a connection."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._stop_sender, self._stop_receiver = socket.socketpair()
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._lock = threading.Lock()
        self._acceptor = threading.Thread(target=self._accept, name="sandbox-datahub", daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        # A byte rather than a close: a forked child may hold a copy of the sending end.
        self._stop_sender.send(b"x")
        self._acceptor.join()
        for own in (self._socket, self._stop_sender, self._stop_receiver):
            own.close()
        with self._lock:
            threads = list(self._connections.values())
            for connection in self._connections:
                _hang_up(connection)
        for thread in threads:
            thread.join()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._stop_receiver, selectors.EVENT_READ)
            while all(key.fileobj is self._socket for key, _ in selector.select()):
                try:
                    connection, _ = self._socket.accept()
                except OSError:  # The client gave up while it was in the queue.
                    continue
                connection.setblocking(True)
                thread = threading.Thread(target=self._serve, args=(connection,), name="sandbox-datahub", daemon=True)
                with self._lock:
                    self._connections[connection] = thread
                thread.start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError):  # A client may leave at any point.
                _Handler(connection, self._application)
        finally:
            with self._lock:
                del self._connections[connection]
                _hang_up(connection)
                connection.close()


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Otherwise an answer's body waits about 40 ms for the client's delayed acknowledgement of its headers.
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, application: Application) -> None:
        self._application = application
        no_server: Any = None
        super().__init__(connection, ("127.0.0.1", 0), no_server)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Log nothing, because the terminal belongs to the command that the sandbox runs."""

    def _answer(self) -> None:
        try:
            body = self._read_body()
        except ValueError:
            self.send_error(400, "Malformed request body")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self._application(Request(self.command, self.path, headers, body))
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        self.wfile.write(response.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer  # noqa: N815

    def _read_body(self) -> bytes | None:
        """Read to the end even past the limit, so that the client gets a refusal rather than a broken pipe."""
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            blocks = self._chunks()
        else:
            blocks = self._blocks(int(self.headers.get("Content-Length", 0)))
        body = bytearray()
        for block in blocks:
            if len(body) <= MAX_BODY_BYTES:
                body += block
        return bytes(body) if len(body) <= MAX_BODY_BYTES else None

    def _chunks(self) -> Iterator[bytes]:
        while size := int(self.rfile.readline(_MAX_LINE_BYTES).partition(b";")[0], 16):
            yield from self._blocks(size)
            self.rfile.readline(_MAX_LINE_BYTES)
        while self.rfile.readline(_MAX_LINE_BYTES).strip():
            pass  # Trailers.

    def _blocks(self, size: int) -> Iterator[bytes]:
        if size < 0:
            raise ValueError("negative length")
        while size:
            block = self.rfile.read(min(size, _BLOCK_BYTES))
            if not block:
                raise ConnectionError("the client left in mid-request")
            size -= len(block)
            yield block
