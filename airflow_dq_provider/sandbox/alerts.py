"""A webhook that takes alerts, so that a project's routes have somewhere to go."""

from __future__ import annotations

import re
import sys

from airflow_dq_provider.sandbox.datahub.messages import RefusalError, Request, Response
from airflow_dq_provider.sandbox.datahub.transport import Listener

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class AlertInbox:
    """Keeps each message that Apprise posts to it, and prints it on stderr. It listens from the moment it is made."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        """Each one's title, an empty line and its text, oldest first."""
        self._listener = Listener(self._receive)

    @property
    def airflow_connection(self) -> dict[str, object]:
        return {"conn_type": "apprise", "extra": {"config": {"path": f"json://127.0.0.1:{self._listener.port}/"}}}

    def close(self) -> None:
        self._listener.close()

    def _receive(self, request: Request) -> Response:
        try:
            posted = request.json()
            message = f"{posted['title']}\n\n{posted['message']}"
        except (RefusalError, TypeError, KeyError):
            return Response(400)
        self.messages.append(message)
        print(f"\n--- An alert arrived ---\n{_CONTROL.sub(' ', message)}\n---\n", file=sys.stderr, flush=True)
        return Response(200)
