"""Shows a command's log on stderr and, on a terminal, a line that says what it is doing and for how long."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from airflow_dq_provider.model import progress

if TYPE_CHECKING:
    from rich.live import Live

_SECONDS_BEFORE_SHOWING = 1.0


class _Display(logging.StreamHandler):  # type: ignore[type-arg]  # It takes no arguments before Python 3.11.
    """A command that ends within a second shows no line, and does not pay for importing what draws it."""

    def __init__(self, command: str) -> None:
        super().__init__(sys.stderr)
        self._working = self._doing = f"Running {command}"
        self._started, self._ended = time.monotonic(), False
        self._live: Live | None = None
        self._timer = threading.Timer(_SECONDS_BEFORE_SHOWING, self._show)
        self._timer.daemon = True
        self._changing = threading.Lock()
        if self.stream.isatty():
            self._timer.start()

    def __call__(self, doing: str, done: int, total: int) -> None:
        self._doing = f"{doing}: {done:,} of {total:,} done" if done < total else self._working

    def emit(self, record: logging.LogRecord) -> None:
        with self._changing:
            if self._live:
                self._live.console.out(self.format(record), highlight=False)
            else:
                super().emit(record)

    def end(self) -> None:
        self._timer.cancel()
        with self._changing:
            self._ended = True
            if self._live:
                self._live.stop()
                self._live = None

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots" if self.stream.encoding.lower().startswith("utf") else "line")

        def line() -> Spinner:
            minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
            spinner.update(text=Text(f"{self._doing} ({minutes}:{seconds:02})"))
            return spinner

        with self._changing:
            if not self._ended:
                own_streams = {"redirect_stdout": False, "redirect_stderr": False}
                console = Console(file=self.stream)
                self._live = Live(console=console, get_renderable=line, transient=True, **own_streams)  # type: ignore[arg-type]
                self._live.start(refresh=True)


@contextmanager
def progress_on_stderr(command: str) -> Iterator[None]:
    logger, display = logging.getLogger("airflow_dq_provider"), _Display(command)
    before, token = (logger.level, logger.propagate), progress.listener.set(display)
    logger.addHandler(display)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        display.end()
        progress.listener.reset(token)
        logger.removeHandler(display)
        logger.setLevel(before[0])
        logger.propagate = before[1]


def end_progress() -> None:
    """Remove the line for good. Call it before printing anything while the command still works."""
    if isinstance(display := progress.listener.get(), _Display):
        display.end()
