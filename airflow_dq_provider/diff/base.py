"""Loads the version that ``diff`` compares with: another path, or the same path in a git commit."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from airflow_dq_provider.diff.differences import Version
from airflow_dq_provider.diff.git import Repository
from airflow_dq_provider.model.errors import InvalidInputError, invalid
from airflow_dq_provider.model.problems import Problem, warning
from airflow_dq_provider.model.project import Project, Settings
from airflow_dq_provider.spec.project_files import find_settings, yaml_files

Loader = Callable[[Path], Project]


def load_base(base: str, path: Path, load: Loader, *, is_foreign: bool) -> Version:
    """``base`` is a path, a git ref, or ``REF:PATH`` from the repository's root. Its own warnings are dropped.

    ``is_foreign`` says that the files are another tool's.
    """
    repository = Repository.holding(path.resolve())
    ref, _, moved_from = base.partition(":")
    commit = repository.commit_of(ref) if repository and ref else None
    if not base.strip():
        raise invalid(None, "--base is empty. Give a path or a git ref, such as origin/main.")
    if Path(base).exists():
        if commit:
            raise invalid(None, f"--base {base} is both a path and a git ref. Write ./{base} or {base}^0.")
        return _load(Path(base), load, {})
    if not repository:
        raise invalid(
            None,
            f"--base {base} is not a path, and cannot be a git ref: {path} is in no work tree that git can read. "
            "Check the path, that git is installed, and that 'git status' works there.",
        )
    if not commit:
        advice = "This clone is shallow. Fetch the base first, as with 'git fetch --unshallow origin'."
        advice = advice if repository.is_shallow() else "Check its spelling, or fetch it."
        raise invalid(None, f"--base {base} is neither a path nor a git ref of {repository.root}. {advice}")
    inside = Path(moved_from) if moved_from else path.resolve().relative_to(repository.root)
    if inside.is_absolute() or ".." in inside.parts:
        raise invalid(None, f"in --base {base}, the path must lead down from the repository's root.")
    with tempfile.TemporaryDirectory(prefix="airflow-dq-") as folder:
        tree = repository.export(commit, inside, Path(folder).resolve())
        if (tree / inside).exists() and (is_foreign or _holds_checks(tree / inside)):
            return _load(tree / inside, load, {f"{tree}/": f"{ref}:", str(tree): f"{ref}:"})
    if moved_from:
        raise invalid(None, f"{ref} has no checks at {moved_from}. Give the path from the repository's root.")
    if repository.ignores(path.resolve()):
        raise invalid(None, f"git ignores {path}, so {ref} does not have it. Build the base's copy, and give its path.")
    message = f"{ref} has no checks at {inside}, so all count as added. If they were moved, pass --base {ref}:OLD_PATH."
    return Version(Project(Settings(), (), (), None, (warning(None, message),)), path)


def _holds_checks(path: Path) -> bool:
    settings = find_settings(path)
    return bool(yaml_files(path, [])) or bool(settings and "include" in settings.read_text(errors="replace"))


def _load(path: Path, load: Loader, shown: dict[str, str]) -> Version:
    """``shown`` gives the text that stands for a temporary folder in errors."""

    def readable(text: str) -> str:
        for folder, label in shown.items():
            text = text.replace(folder, label)
        return text

    try:
        project = load(path)
    except InvalidInputError as error:
        problems = [
            Problem(
                one.location and one.location._replace(file=readable(one.location.file)),
                f"in the base: {readable(one.message)}",
            )
            for one in error.errors
        ]
        raise InvalidInputError(problems) from None
    return Version(replace(project, warnings=()), path)
