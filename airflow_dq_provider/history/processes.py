"""Names this process so that another on the same machine can later tell whether it has ended."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from airflow_dq_provider.model.values import digest


class Process(NamedTuple):
    machine: str
    """The same for two processes only if they see the same process ids. Empty if that cannot be told."""
    pid: int

    @classmethod
    def current(cls) -> Process:
        return cls(_machine(), os.getpid())

    @property
    def has_ended(self) -> bool:
        """True only if it is known to have. Of a process on another machine, nothing is known."""
        if not self.machine or self.machine != _machine():
            return False
        try:
            os.kill(self.pid, 0)  # This sends no signal.
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _machine() -> str:
    if os.name != "posix":
        return ""
    parts = [socket.gethostname()]
    # Containers may share a host name. On Linux, the boot and the namespace of process ids tell them apart.
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")]
        parts += [str(Path("/proc/self/ns/pid").readlink())]
    return digest(*parts)
