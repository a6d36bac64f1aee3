"""Finds the files that a pattern matches. Spark lists them, since it may see other disks than this process does."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import StatementError
from airflow_dq_provider.model.files import FileTable, matches_path

_PLACE = re.compile(r"([^/]*:(?://[^/]*)?)/(.*)", re.DOTALL)


def matching(spark: Any, pattern: str) -> list[str]:
    """Return the URLs of the files. A folder that matches stands for the files in it, as it does in Spark."""
    from pyspark.errors import AnalysisException

    root, parts = _split(_as_url(pattern))
    # Hadoop's patterns have no **, and give braces and backslashes a meaning.
    start = re.sub(r"\[\[\]|[{}\\]", lambda m: "\\" + m[0][len(m[0]) // 2], "/".join(takewhile("**".__ne__, parts)))
    try:
        listed = spark.read.format("binaryFile").load(f"{root}/{start}", recursiveFileLookup=True).inputFiles()
    except AnalysisException as error:
        if error.getCondition() != "PATH_NOT_FOUND":
            raise
        listed = []
    if found := sorted(url for url in map(unquote, listed) if matches_path(_split(url)[1], parts)):
        return found
    raise StatementError(f"no file matches {urls.shown(pattern)}. Spark skips names that start with _ or a dot.")


def literal(url: str) -> str:
    """A file's URL as a pattern that matches only that file."""
    return re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", url)


def partitions(file: FileTable, found: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Return the folder above the Hive partitions, such as ``day=2024-03-10``, and their keys. There may be none."""
    # They start at the first wildcard, or at the key=value folders that lead straight to it.
    given, fixed = len(_split(f"file:{file.folder}")[1]), _split(_as_url(file.path))[1][:-1]
    start = next((at for at in range(given, len(fixed)) if glob.has_magic(fixed[at])), len(fixed))
    while start > given and "=" in fixed[start - 1]:
        start -= 1
    layouts = {_layout(url, start) for url in found}
    if len(layouts) > 1:  # Spark would leave out the files that are in no partition.
        raise StatementError("its files are not all in the same key=value folders under one root. Narrow the pattern.")
    return layouts.pop()


def _layout(url: str, start: int) -> tuple[str, tuple[str, ...]]:
    root, parts = _split(url)
    places = [at for at in range(start, len(parts) - 1) if "=" in parts[at]]
    keys = tuple(parts[at].partition("=")[0] for at in places)
    return "/".join([root, *parts[: places[0]]]) if places else "", keys


def _as_url(path: str) -> str:
    return path if urls.is_url(path) else f"file:{path}"


def _split(url: str) -> tuple[str, list[str]]:
    place = _PLACE.fullmatch(url)
    root, path = place.groups() if place else (url, "")
    parts: list[str] = []
    for part in path.split("/"):
        parts = parts[:-1] if part == ".." else parts if part in ("", ".") else [*parts, part]
    return root, parts
