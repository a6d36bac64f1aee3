"""Finds the files of a project."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.problems import Location, Problem, suggest

SETTINGS_FILES = ("dq.yml", "dq.yaml")


def find_settings(start: Path) -> Path | None:
    """Return the ``dq.yml`` in a folder, or in the nearest parent that has one."""
    for folder in (start, *start.resolve().parents):
        if files := [folder / name for name in SETTINGS_FILES if (folder / name).is_file()]:
            if len(files) > 1:
                raise invalid(None, f"{folder} holds both dq.yml and dq.yaml. Keep one.")
            return files[0]
    return None


def check_exists(path: Path) -> None:
    if not path.exists():
        siblings = [str(sibling) for sibling in path.parent.glob("*")]
        raise invalid(None, f"{path} does not exist.{suggest(str(path), siblings, most=0)}")


def yaml_files(path: Path, problems: list[Problem], left_out: Collection[Path] = ()) -> list[Path]:
    """Return the file itself or the YAML files of a folder, apart from those at or below the paths in ``left_out``."""

    def unreadable(error: OSError) -> None:
        # Skipping a folder silently would make its assertions look deleted.
        problems.append(Problem(Location(str(error.filename)), f"cannot be read: {error.strerror}."))

    visited = {one.resolve() for one in left_out}
    if any(map(path.resolve().is_relative_to, visited)):
        return []
    if not path.is_dir():
        return [path]
    files = []
    for root, folders, names in os.walk(path, onerror=unreadable, followlinks=True):
        folder = Path(root)
        visited.add(folder.resolve())
        # Hidden folders hold tools' own files, and a Kubernetes volume keeps a second copy of each file in one.
        folders[:] = sorted(name for name in folders if name[0] != "." and (folder / name).resolve() not in visited)
        for name in sorted(names):
            if name in SETTINGS_FILES and folder != path:
                message = f"this file starts another project inside {path}. Run on {folder} by itself, or move it out."
                problems.append(Problem(Location(str(folder / name)), message))
            elif name[0] != "." and name not in SETTINGS_FILES and name.lower().endswith((".yml", ".yaml")):
                files.append(folder / name)
    return [file for file in files if file.resolve() not in visited] if left_out else files
