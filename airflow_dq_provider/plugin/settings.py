"""Reads the plugin's section of Airflow's configuration."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from airflow.configuration import conf

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import suggest
from airflow_dq_provider.provider_info import SECTION, SETTINGS


@dataclass(frozen=True)
class Source:
    """A project to show, and where its history is. The fields are named like the operators' arguments."""

    name: str
    path: str
    snowflake_conn_id: str
    history_conn_id: str | None = None
    env: str | None = None
    project: str | None = None
    dmf_schema: str | None = None
    style: str | None = None
    role: str | None = None
    warehouse: str | None = None


@dataclass(frozen=True)
class Settings:
    sources: tuple[Source, ...]
    days: int
    cache_seconds: int


def read_settings() -> Settings:
    sources = tuple(map(_source, _entries(_text("projects"))))
    names = [source.name for source in sources]
    if twice := [name for name in names if names.count(name) > 1]:
        raise _invalid_option("projects", f"has two called '{twice[0]}'. List them as JSON, and give one a \"name\".")
    return Settings(sources, _number("page_days", 1, 3660), _number("page_cache_seconds", 0, 86400))


def _text(option: str) -> str:
    return str(conf.get(SECTION, option, fallback=None) or SETTINGS[option][0]).strip()


def _invalid_option(option: str, fault: str) -> InvalidInputError:
    return invalid(None, f"[{SECTION}] {option} {fault}")


def _number(option: str, least: int, most: int) -> int:
    text = _text(option)
    if not text.isdecimal() or not least <= int(text) <= most:
        raise _invalid_option(option, f"must be a whole number from {least} to {most:,}.")
    return int(text)


def _entries(text: str) -> list[Any]:
    if not text.startswith(("[", "{")):
        return [path.strip() for path in text.replace("\n", ",").split(",") if path.strip()]
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        raise _invalid_option("projects", f"is not JSON: {error}.") from None
    return parsed if isinstance(parsed, list) else [parsed]


def _source(entry: Any) -> Source:
    given = {"path": entry} if isinstance(entry, str) else entry
    if not isinstance(given, dict) or not given.get("path"):
        raise _invalid_option("projects", 'takes paths, or objects such as {"path": "shop", "env": "dev"}.')
    known = [field.name for field in fields(Source)]
    for key, value in given.items():
        if key not in known:
            raise _invalid_option("projects", f"has the unknown key '{key}'.{suggest(key, known)}")
        if not isinstance(value, (str, type(None))):
            raise _invalid_option("projects", f"needs text in quotes for '{key}'.")
    path = Path(conf.get_mandatory_value("core", "dags_folder")).expanduser() / given["path"]
    defaults: dict[str, Any] = {
        "name": " ".join(filter(None, (given.get("project") or path.stem, given.get("env")))),
        "snowflake_conn_id": _text("snowflake_conn_id"),
        "history_conn_id": _text("history_conn_id"),
    }
    return Source(**defaults | {key: value for key, value in given.items() if value is not None} | {"path": str(path)})
