"""URLs that stand in for a connection id, such as ``postgresql://host/db``. They may hold a password."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote

_SCHEME = re.compile(r"([A-Za-z][\w+.-]*)://")
_SECRETS = re.compile(r"://[^/:@]*:(.*)@|[?&;]\w*(?:password|token|secret)\w*=([^&;]*)", re.IGNORECASE)
_FILE_DATABASES = ("duckdb:///", "sqlite:///")


def is_url(conn: str) -> bool:
    return bool(_SCHEME.match(conn))


def scheme_of(url: str) -> str:
    """Return a URL's scheme without any driver: ``postgresql`` for ``postgresql+psycopg://``."""
    return url.partition("://")[0].partition("+")[0].lower()


def secrets_in(url: str) -> list[str]:
    return [secret for match in _SECRETS.findall(url) for secret in match if secret]


def without_secrets(text: str, url: str | None) -> str:
    """The text with the URL's password and tokens hidden, wherever they stand in it."""
    for secret in secrets_in(url or ""):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def shown(conn: str) -> str:
    """A connection id or a URL, for a message."""
    return without_secrets(conn, conn)


def file_of(url: str) -> str:
    """The file that ``duckdb:///relative.db`` or ``duckdb:////absolute.db`` names, without any options."""
    return url.partition("://")[2].removeprefix("/").partition("?")[0]


def with_absolute_path(conn: str, folder: Path) -> str:
    """Return the connection with the path of its database file, if it has one, made absolute from a folder."""
    if not conn.startswith(_FILE_DATABASES) or file_of(conn) in ("", ":memory:"):
        return conn
    scheme, _, path = conn.partition(":///")
    return f"{scheme}:///{folder.absolute() / path}"


def history_conn(written: str, folder: Path, file_suffixes: tuple[str, ...] = ()) -> str:
    """Return the ``history`` setting as a connection id or a URL. A text with a slash is the path of a SQLite file."""
    is_file = not is_url(written) and ("/" in written or written.endswith(file_suffixes))
    return with_absolute_path(f"sqlite:///{Path(written).expanduser()}" if is_file else written, folder)
