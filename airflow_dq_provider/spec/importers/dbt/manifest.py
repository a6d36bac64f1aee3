"""Finds and loads ``manifest.json``, and answers questions about its nodes."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.names import TableRef, quoted, split_name
from airflow_dq_provider.model.platforms import PLATFORMS
from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.spec.importers.base import Context, MadeFrom, NotSupportedError
from airflow_dq_provider.spec.importers.dbt.names import table_name
from airflow_dq_provider.spec.nodes import parse_documents
from airflow_dq_provider.spec.shapes import child
from airflow_dq_provider.spec.text import read_text

DbtNode = dict[str, Any]
"""A model, seed, snapshot, source or test, as the manifest has it."""
_MANIFEST, _PROJECT = "manifest.json", "dbt_project.yml"
_SCHEMA_VERSION = re.compile(r"/manifest/v(\d+)\.json")
_OLDEST_SCHEMA = 4  # That of dbt 1.0.


def find_manifest(path: Path) -> Path:
    if path.name == _PROJECT:
        path = path.parent
    if not path.is_dir():
        if path.suffix.lower() in (".yml", ".yaml", ".sql"):
            message = f"dbt's tests are read from its {_MANIFEST}. Give that file, or the dbt project's folder."
            raise invalid(Location(str(path)), message)
        return path
    in_target = path / _target_path(path) / _MANIFEST
    for file in (in_target, path / _MANIFEST):
        if file.is_file():
            return file
    raise invalid(None, f"{in_target} does not exist. Run 'dbt compile' in the project, or give its {_MANIFEST}.")


def _target_path(project: Path) -> str:
    if given := os.environ.get("DBT_TARGET_PATH"):
        return given
    file = project / _PROJECT
    for document in parse_documents(read_text(file), str(file), []) if file.is_file() else ():
        if isinstance(folder := child(document, "target-path").value, str):
            return folder
    return "target"


def _load(file: Path) -> dict[str, Any]:
    at = Location(str(file))
    try:
        content: dict[str, Any] = json.loads(file.read_bytes())
    except OSError as error:
        raise invalid(at, f"cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError):
            at = Location(str(file), error.lineno, error.colno)
        raise invalid(at, "this is not valid JSON. If dbt has finished, run 'dbt compile' to write it again.") from None
    metadata = content.get("metadata") if isinstance(content, dict) else None
    version = _SCHEMA_VERSION.search(metadata.get("dbt_schema_version", "")) if metadata else None
    if not version:
        raise invalid(at, f"this is not dbt's manifest. Give target/{_MANIFEST}, or the dbt project's folder.")
    if int(version[1]) < _OLDEST_SCHEMA:
        raise invalid(at, f"dbt {content['metadata'].get('dbt_version')} wrote this. Compile with dbt 1.0 or later.")
    if (adapter := content["metadata"].get("adapter_type")) not in PLATFORMS:
        raise invalid(at, f"this project is for {adapter}. Checks run only on: {', '.join(PLATFORMS)}.")
    return content


class Manifest:
    def __init__(self, file: Path, context: Context) -> None:
        content = _load(file)
        self.platform: str = content["metadata"]["adapter_type"]
        self.project: str | None = content["metadata"].get("project_name")
        self.nodes: dict[str, DbtNode] = content["nodes"] | content["sources"]
        self.macros: dict[str, Any] = content.get("macros") or {}
        self.groups = {group["name"]: group for group in (content.get("groups") or {}).values()}
        self.context = context
        self._children: dict[str, list[str]] = content.get("child_map") or {}
        self._root = next((folder for folder in file.parents if (folder / _PROJECT).is_file()), file.parent)
        self._entities: dict[str, str | None] = {}
        self._locations: dict[tuple[str, str], Location] = {}

    def enabled(self, resource_type: str) -> list[DbtNode]:
        """dbt moves most disabled nodes aside, but leaves the tests of a disabled model among the others."""
        nodes = (node for node in self.nodes.values() if node["resource_type"] == resource_type)
        return [node for node in nodes if node["config"].get("enabled", True)]

    def parents(self, node: DbtNode) -> list[DbtNode]:
        keys = dict.fromkeys(node.get("depends_on", {}).get("nodes", ()))  # A table may refer to itself.
        return [self.nodes[key] for key in keys if key in self.nodes]

    def entity(self, node: DbtNode) -> str | None:
        """Return the node's table. An ephemeral model has none, nor has a source that is a file we were not given."""
        key = node["unique_id"]
        if key not in self._entities:
            name = table_name(node.get("relation_name") or "", self.platform)
            if self.is_file(node):
                name = _full_name(node)
                name = name if self.context.files.find(TableRef.of(split_name(name))) else None
            self._entities[key] = name and self.context.entity(name) if self.context.default_schema else name
        return self._entities[key]

    def lineage(self) -> Iterator[MadeFrom]:
        """Yield what each model and snapshot reads. A node without a table, if ephemeral say, goes by its id."""

        def name(node: DbtNode) -> str:
            try:
                return self.entity(node) or quoted(node["unique_id"])
            except NotSupportedError:
                return quoted(node["unique_id"])

        for node in (*self.enabled("model"), *self.enabled("snapshot")):
            yield from (MadeFrom(self.platform, name(node), name(parent)) for parent in self.parents(node))

    def is_file(self, node: DbtNode) -> bool:
        """Whether it is a source that dbt reads with SQL such as ``read_csv('orders.csv')``."""
        return node["resource_type"] == "source" and not table_name(node.get("relation_name") or "", self.platform)

    def table_of_source(self, source: DbtNode) -> str:
        if not (entity := self.entity(source)):
            name = _full_name(source)
            raise NotSupportedError(
                f"the source is {source.get('relation_name')}, which is no table. Pass --file {name}=PATH, "
                "or give it that name under 'files' in dq.yml."
            )
        return entity

    @cached_property
    def first_entity(self) -> str | None:
        """The first table by name, of the project's own models if it has any."""
        nodes = [node for kind in ("model", "snapshot", "seed", "source") for node in self.enabled(kind)]
        nodes.sort(key=lambda one: (one["package_name"] != self.project, one["unique_id"]))
        return next(filter(None, map(self.entity, nodes)), None)

    def nearest_entity(self, nodes: list[DbtNode]) -> str | None:
        """Return the table of the first of the nodes that has one, or else the nearest upstream, or downstream."""
        upstream: list[DbtNode] = []
        for node in _breadth_first(nodes, self.parents):
            if entity := self.entity(node):
                return entity
            upstream.append(node)
        return next(filter(None, map(self.entity, _breadth_first(upstream, self._models_reading))), None)

    def _models_reading(self, node: DbtNode) -> list[DbtNode]:
        return [self.nodes[key] for key in self._children.get(node["unique_id"], ()) if key.startswith("model.")]

    def location(self, node: DbtNode) -> Location:
        """Return the start of the file that declares the node's checks. The manifest has no line numbers."""
        package, _, patch = (node.get("patch_path") or "").partition("://")
        key = (package, patch) if patch else (node["package_name"], node["original_file_path"])
        if key not in self._locations:
            folder = self._root if self.project in (key[0], None) else self._root / "dbt_packages" / key[0]
            self._locations[key] = Location(str(folder / key[1].replace("\\", "/")))
        return self._locations[key]

    def position(self, node: DbtNode, *words: str | None) -> Location:
        """Return where the words stand in the node's file, one after another, if the project's files are here."""
        start = self.location(node)
        try:
            lines = _lines_of(start.file, Path(start.file).stat().st_mtime_ns)
        except (OSError, InvalidInputError):
            return start
        at = start
        for word in filter(None, words):
            pattern = re.compile(rf"^[\s-]*(?:name|[\w.]*tests?(?:_name)?)?(?::.*?|[\w.]*?)\b({re.escape(word)})\b")
            for number, line in enumerate(lines[at.line - 1 :], at.line):
                if not line.lstrip(" -").startswith("description") and (found := pattern.search(line)):
                    at = Location(start.file, number, found.start(1) + 1)
                    break
        return at


def _full_name(source: DbtNode) -> str:
    return ".".join(filter(None, (source["database"], source["schema"], source["identifier"])))


def compiled_sql(test: DbtNode) -> str:
    return str(test.get("compiled_code") or test.get("compiled_sql") or "")  # dbt 1.3 renamed it.


@lru_cache(maxsize=16)
def _lines_of(file: str, _modified: int) -> list[str]:
    return read_text(Path(file)).splitlines()


def _breadth_first(start: list[DbtNode], neighbours: Callable[[DbtNode], list[DbtNode]]) -> Iterator[DbtNode]:
    queue, seen = list(start), {node["unique_id"] for node in start}
    for node in queue:
        yield node
        found = {one["unique_id"]: one for one in neighbours(node) if one["unique_id"] not in seen}
        seen.update(found)
        queue += found.values()


def resolve(reference: str, candidates: Iterable[DbtNode]) -> DbtNode | None:
    """Return the one candidate that a ``ref(...)`` or a ``source(...)`` can mean, also inside ``{{ }}``."""
    if not (call := _call_in(reference)):
        return None
    function, names, version = call
    if function == "source":
        found = [node for node in candidates if (node.get("source_name"), node["name"]) == names]
    else:
        found = [
            node
            for node in candidates
            if node["resource_type"] in ("model", "seed", "snapshot")
            and (node["package_name"], node["name"])[-len(names) :] == names
            and str(node.get("version")) == (version or str(node.get("latest_version")))
        ]
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=4096)
def _call_in(jinja: str) -> tuple[str, tuple[str, ...], str | None] | None:
    """Return the function, its names and its version. With constant arguments, Jinja's calls are Python's too."""
    try:
        call = ast.parse(jinja.strip().removeprefix("{{").removesuffix("}}").strip(), mode="eval").body
        match call:
            case ast.Call(func=ast.Name(id="get_where_subquery"), args=[inner]):
                call = inner
        match call:
            case ast.Call(func=ast.Name(id="ref" | "source" as function), args=[_, *_] as names, keywords=keywords):
                version = next((str(ast.literal_eval(one.value)) for one in keywords), None)
                return function, tuple(map(ast.literal_eval, names)), version
    except (SyntaxError, ValueError):
        pass
    return None
