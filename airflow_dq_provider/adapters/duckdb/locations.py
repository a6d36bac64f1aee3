"""Where a table's files are: their paths as SQL, and the Hive partitions in those paths."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence

from airflow_dq_provider.adapters.duckdb.dialect import SQL
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.files import FileTable

FILE_COLUMN = "dq_file"
"""The column in which a reader gives each row's path. No assertion sees it."""

_SECRET = re.compile(r"://[^/:@]*:([^/]+)@|\?([^/=]+=.*)", re.DOTALL)
_PARTITION = re.compile(r"([^=]+)=[^=]*")


def secrets_of(file: FileTable) -> dict[str, str]:
    """Return a URL's password and query string, by the name of the session variable that holds each."""
    found = _SECRET.findall(file.path) if urls.is_url(file.path) else []
    return {f"{file.name} secret {n}": password or query for n, (password, query) in enumerate(found, 1)}


def path_sql(file: FileTable, path: str) -> str:
    """Return a path as SQL that holds no secret, since failing-rows queries are shown and stored."""
    parts = []
    for variable, secret in secrets_of(file).items():
        # The user's name may be the same as the password, and the scheme may hold it.
        before, found, after = path.partition(f"{secret}@") if f"{secret}@" in path else path.partition(secret)
        if found:
            parts += [SQL.text(before), f"GETVARIABLE({SQL.text(variable)})"]
            path = found.removeprefix(secret) + after
    return " || ".join([*parts, SQL.text(path)])


def exact_path_sql(file: FileTable, path: str) -> str:
    """The same for a file that was found, whose name may hold characters that are wildcards in a pattern."""
    return path_sql(file, path if urls.is_url(path) else glob.escape(path))


def partitions(file: FileTable, paths: Sequence[str]) -> dict[str, str]:
    """Return SQL for the text of each Hive partition, by its name.

    DuckDB's own ``hive_partitioning`` also takes any folder with ``=`` far above the data, and lets a folder's value
    replace a column that the file has.
    """
    root = _folders_above_partitions(file)
    folders = (folder for path in paths for folder in path.split("/")[root:-1])
    names = dict.fromkeys(match[1] for folder in folders if (match := _PARTITION.fullmatch(folder)))
    values = {}
    for name in names:
        regex = SQL.text(f"^(?:[^/]*/){{{root},}}{re.escape(name)}=([^/]*)/")
        value = f"URL_DECODE(REGEXP_EXTRACT({FILE_COLUMN}, {regex}, 1))"
        values[name] = f"NULLIF(NULLIF(NULLIF({value}, ''), 'NULL'), '__HIVE_DEFAULT_PARTITION__')"
    return values


def _folders_above_partitions(file: FileTable) -> int:
    """Partitions start at the first wildcard, or at the ``name=value`` folders that lead straight to it."""
    folders = file.path.split("/")[:-1]
    given = len(file.folder.split("/")) if file.folder else 0
    root = next((n for n in range(given, len(folders)) if glob.has_magic(folders[n])), len(folders))
    while root > given and _PARTITION.fullmatch(folders[root - 1]):
        root -= 1
    return root
