"""Finds the files that a pattern matches. Spark lists them, since it may see other disks than this process does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import StatementError

_PLACE = re.compile(r"([^/]*:(?://[^/]*)?)/(.*)", re.DOTALL)


def matching(spark: Any, pattern: str) -> list[str]:
    """Return the URLs of the files. A folder that matches stands for the files in it, as it does in Spark."""
    from pyspark.errors import AnalysisException

    root, parts = _split(pattern if urls.is_url(pattern) else f"file:{pattern}")
    # Hadoop's patterns have no **, and give braces and backslashes a meaning.
    start = re.sub(r"\[\[\]|[{}\\]", lambda m: "\\" + m[0][len(m[0]) // 2], "/".join(takewhile("**".__ne__, parts)))
    try:
        listed = spark.read.format("binaryFile").load(f"{root}/{start}", recursiveFileLookup=True).inputFiles()
    except AnalysisException as error:
        if error.getCondition() != "PATH_NOT_FOUND":
            raise
        listed = []
    if found := sorted(url for url in map(unquote, listed) if _matches(_split(url)[1], parts)):
        return found
    raise StatementError(f"no file matches {urls.shown(pattern)}. Spark skips names that start with _ or a dot.")


def literal(url: str) -> str:
    """A file's URL as a pattern that matches only that file."""
    return re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", url)


def partition_root(files: Sequence[str]) -> str | None:
    """Return the folder above the Hive partitions, such as ``day=2024-03-10``, or None if there are none."""
    layouts = {_layout(url) for url in files}
    if not any(keys for _, keys in layouts):
        return None
    if len(layouts) > 1:  # Spark would leave out the files that are in no partition.
        raise StatementError("its files are not all in the same key=value folders under one root. Narrow the pattern.")
    return layouts.pop()[0]


def _layout(url: str) -> tuple[str, tuple[str, ...]]:
    folders = url.split("/")[:-1]
    keys = tuple(folder.partition("=")[0] for folder in folders if "=" in folder)
    return "/".join(takewhile(lambda folder: "=" not in folder, folders)), keys


def _split(url: str) -> tuple[str, list[str]]:
    place = _PLACE.fullmatch(url)
    root, path = place.groups() if place else (url, "")
    parts: list[str] = []
    for part in path.split("/"):
        parts = parts[:-1] if part == ".." else parts if part in ("", ".") else [*parts, part]
    return root, parts


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(path[skipped:], pattern[1:]) for skipped in range(len(path)))
    return bool(path) and fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
