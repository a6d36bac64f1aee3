"""What an entry takes from the model or source that it checks: its id, tags and owner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from airflow_dq_provider.model.values import digest
from airflow_dq_provider.spec.importers.dbt.manifest import DbtNode, Manifest
from airflow_dq_provider.spec.selection import DBT_MODEL_TAG, DBT_SOURCE_TAG

_NOT_IN_IDS = re.compile("[^a-z0-9]+")
_LONGEST_STEM = 80


def stable_id(manifest: Manifest, entity: str, words: Iterable[str | None], *identity: str) -> str:
    """Return an id such as ``orders_status_accepted_values_4f0c1e9a7b``, which also suits the datahub style.

    dbt's own id changes with a test's arguments, and is the same for the tables of every target.
    """
    stem = "_".join(filter(None, words))
    readable = _NOT_IN_IDS.sub("_", stem.lower())[:_LONGEST_STEM].strip("_")
    return f"{readable}_{digest(manifest.platform, entity, stem, *identity, length=10).lower()}".lstrip("_")


def tags_of(node: DbtNode) -> list[str]:
    """Return the tags of a model or a source, and the one by which it is selected."""
    if node["resource_type"] == "source":
        return [*node.get("tags", ()), f"{DBT_SOURCE_TAG}{node['source_name']}.{node['name']}"]
    return [*node.get("tags", ()), f"{DBT_MODEL_TAG}{node['name']}"]


def owner_of(node: DbtNode, manifest: Manifest) -> str | None:
    for meta in (node["config"].get("meta"), node.get("meta"), node.get("source_meta")):
        if meta and (owner := meta.get("owner")):
            return _as_text(owner)
    group = manifest.groups.get(node.get("group") or node["config"].get("group"))
    return _as_text(group["owner"]) if group else None


def _as_text(owner: Any) -> str:
    if isinstance(owner, dict):
        owner = owner.get("name") or owner.get("email") or list(owner.values())
    return ", ".join(map(_as_text, owner)) if isinstance(owner, list) else str(owner)


def labels(manifest: Manifest, tags: Sequence[str], *owned: DbtNode) -> dict[str, Any]:
    """Return the keys ``tags`` and ``owner``. The first of the nodes that has an owner gives it."""
    keys: dict[str, Any] = {"tags": list(dict.fromkeys(tags))} if tags else {}
    for node in owned:
        if owner := owner_of(node, manifest):
            return keys | {"owner": owner}
    return keys
