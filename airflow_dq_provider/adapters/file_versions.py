"""Proves that files on this machine's disks have not changed, by their list, sizes and times."""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path

from airflow_dq_provider.model.values import digest

_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
"""How far a file system's clock can move without showing it. One that keeps only whole seconds may round to two."""


def version_of_files(paths: Iterable[str]) -> str | None:
    """Return text that changes whenever one of the files does, or None if a change could go unnoticed.

    That is so for a file that was written within the last tick: written again at once, it would keep its time.
    """
    now, facts = time.time_ns(), []
    for path in sorted(paths):
        try:
            stat = Path(path).stat()
        except (OSError, ValueError):
            return None
        # A program can put the time of modification back, as `cp -p` does, but not that of the inode's change.
        times = stat.st_mtime_ns, stat.st_ctime_ns
        if any(now - one <= (_FINE_TICK if one % _SECOND else _COARSE_TICK) for one in times):
            return None
        facts += [path, str((stat.st_size, stat.st_ino, *times))]
    return digest(*facts, length=32) if facts else None
