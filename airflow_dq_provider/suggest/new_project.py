"""The files that ``init`` writes: ``dq.yml``, and a file of suggested checks for each table."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import ServiceError, invalid
from airflow_dq_provider.spec.project_files import SETTINGS_FILES, find_settings
from airflow_dq_provider.spec.writing import inline
from airflow_dq_provider.suggest.draft import Section, to_yaml
from airflow_dq_provider.suggest.suggestions import heading

CHECKS = "checks"
HISTORY = ".dq/history.db"


def check_has_no_project(folder: Path) -> None:
    """Raise unless a project can be started in the folder, which need not exist yet."""
    if settings := find_settings(folder):
        advice = "To add checks to it, run 'airflow-dq suggest'. For a new project, give --folder a place outside it."
        raise invalid(None, f"there is a project here already, in {settings}. {advice}")
    for path in (folder / CHECKS, folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise invalid(None, f"{path} is a file, and a folder of that name is needed. Choose another with --folder.")
    if other := first_yaml_file(folder / CHECKS):
        raise invalid(None, f"{other} exists, and would be read with the new checks. Choose another --folder.")


def first_yaml_file(folder: Path) -> Path | None:
    """Return a file that ``check`` would read if it were run on the folder, if there is any."""
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and name.lower().endswith((".yml", ".yaml")):
                return Path(root, name)
    return None


def identifier(text: str, taken: Collection[str] = (), default: str = "data") -> str:
    """Return a lower-case name that needs no quotes and is not taken: ``Orders 2024`` gives ``orders_2024``."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_") or default
    name = f"{default}_{name}" if name[0].isdigit() else name
    return next(one for one in (name if n == 1 else f"{name}_{n}" for n in count(1)) if one not in taken)


def table_name_for(path: str, taken: Collection[str]) -> str:
    """Return a table name for a file or a pattern: ``flights`` for ``flights.csv`` or ``flights/day=*/*.parquet``."""
    *folders, file = re.split(r"[/\\]", path.partition("?")[0] if urls.is_url(path) else path)
    words = [file.partition(".")[0], *(folder for folder in reversed(folders) if "=" not in folder)]
    return identifier(next((word for word in words if re.search("[A-Za-z0-9]", word)), ""), taken)


def settings_for(folder: Path, platform: str | None, conn: str | None, files: Mapping[str, str]) -> dict[str, Any]:
    """Return the keys of ``dq.yml``. Paths are given from the working folder, and are rewritten from ``folder``."""
    settings: dict[str, Any] = {"project": identifier(folder.resolve().name, default="project")}
    if platform:
        settings["platform"] = platform
    if platform and conn:
        settings["connections"] = {platform: _connection(conn, folder)}
    settings["history"] = HISTORY
    for name, path in files.items():
        if urls.is_url(path) and urls.secrets_in(path):
            raise invalid(None, f"'{urls.shown(path)}' holds a secret, which dq.yml must not. Give a URL without it.")
        settings.setdefault("files", {})[name] = path if urls.is_url(path) else _relative(path, folder)
    return settings


def project_files(folder: Path, settings: Mapping[str, Any], sections: Sequence[Section]) -> dict[Path, str]:
    """Return the text of each file to write."""
    lines = []
    for key, value in settings.items():
        if isinstance(value, dict):
            lines += [f"{key}:", *(f"  {inline(name)}: {inline(one)}" for name, one in value.items())]
        else:
            lines.append(f"{key}: {inline(value)}")
    texts = {folder / SETTINGS_FILES[0]: "\n".join(lines) + "\n"}
    for section in sections:
        path = folder / CHECKS / f"{identifier(section.table.name, [one.stem for one in texts])}.yml"
        texts[path] = to_yaml(heading([section]), [section], unstated=[section.platform.name])
    return texts


def write_new_files(texts: Mapping[Path, str]) -> None:
    """Write all of the files or none, and never over an existing one."""
    try:
        with ExitStack() as undo:
            for path, text in texts.items():
                for folder in reversed(path.parents):
                    if not folder.exists():
                        folder.mkdir()
                        undo.callback(folder.rmdir)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(text)
            undo.pop_all()
    except OSError as error:
        raise ServiceError(f"{path} cannot be written: {error.strerror}. Nothing was written.") from None


def _relative(pattern: str, folder: Path) -> str:
    """Return a path, which may hold wildcards, as seen from another folder."""
    working = glob.escape(str(Path.cwd().resolve()))
    absolute = os.path.join(working, Path(pattern).expanduser())  # noqa: PTH118
    return Path(os.path.relpath(absolute, glob.escape(str(folder.resolve())))).as_posix()


def _connection(conn: str, folder: Path) -> str:
    """Return a connection for ``dq.yml``: without its password, and with a database file's path from the folder."""
    for secret in map(re.escape, urls.secrets_in(conn)):
        conn = re.sub(rf":{secret}(?=@)|(?<=[?&;])\w+={secret}([&;]|$)", "", conn).rstrip("?&;")
    if urls.with_absolute_path(conn, Path()) == conn:
        return conn
    scheme, _, rest = conn.partition(":///")
    path, mark, options = rest.partition("?")
    return f"{scheme}:///{Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()}{mark}{options}"
