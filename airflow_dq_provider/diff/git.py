"""Copies a project's files, as a git commit has them, into a folder. The work tree and the index are not touched."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.spec.project_files import find_settings

_READ_BY_LOADERS = (".yml", ".yaml", ".sql", "manifest.json")
_LINK, _SUBMODULE = "120000", "160000"
_SET_BY_HOOKS = ("GIT_DIR", "GIT_WORK_TREE")


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def holding(cls, path: Path) -> Repository | None:
        """Return None if the path is in no work tree, or git is not installed."""
        if not shutil.which("git"):
            return None
        root = cls(path if path.is_dir() else path.parent)._run("rev-parse", "--show-toplevel")
        return cls(Path(os.fsdecode(root.removesuffix(b"\n"))).resolve()) if root else None

    def commit_of(self, ref: str) -> str | None:
        """``main...`` is the commit at which the present branch left ``main``."""
        name = ref.removesuffix("...")
        found = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if found and name != ref:
            found = self._run("merge-base", found.decode().strip(), "HEAD")
        return found.decode().strip() if found else None

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository") == b"true\n"

    def ignores(self, path: Path) -> bool:
        return bool(self._run("check-ignore", "--", str(path)))

    def export(self, commit: str, inside: Path, folder: Path) -> Path:
        """Write what a run on ``inside``, a path from the root, could read. Return where the root's copy is."""
        tree = folder / self.root.name
        tree.mkdir()
        if outer := find_settings(self.root.parent):  # It is in no commit, so both sides have the same.
            shutil.copy(outer, folder)
        wanted = []
        for line in filter(None, self._require("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")):
            facts, _, written = line.partition(b"\t")
            (mode, _, blob), name = facts.decode().split(), PurePosixPath(os.fsdecode(written))
            if mode == _SUBMODULE and name.is_relative_to(inside):
                raise invalid(
                    None, f"{name} is a git submodule, which --base cannot read. Check the base out, and give its path."
                )
            is_read = mode == _LINK or name.name.lower().endswith(_READ_BY_LOADERS) or name == PurePosixPath(inside)
            if is_read and mode != _SUBMODULE and ".." not in name.parts:
                wanted.append((mode == _LINK, name, blob))
        wanted.sort()  # Links go last, so that no file is written through one.
        contents = self._contents([blob for *_, blob in wanted])
        for _, name, _ in wanted:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
        for (is_link, name, _), content in zip(wanted, contents, strict=True):
            if is_link:
                self._link(tree, name, os.fsdecode(content))
            else:
                (tree / name).write_bytes(content)
        return tree

    def _link(self, tree: Path, name: PurePosixPath, target: str) -> None:
        real = Path(os.path.normpath(self.root / name.parent / target))
        if not os.path.lexists(tree / name):
            (tree / name).symlink_to(tree / real.relative_to(self.root) if real.is_relative_to(self.root) else real)

    def _contents(self, blobs: list[str]) -> list[bytes]:
        output = self._require("cat-file", "--batch", given="".join(f"{blob}\n" for blob in blobs).encode())
        contents, position = [], 0
        for blob in blobs:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise invalid(None, f"this clone lacks the git object {blob}. Fetch the base again, without --filter.")
            contents.append(output[start : start + int(size)])
            position = start + int(size) + 1
        return contents

    def _require(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._call(arguments, given)
        if done.returncode:
            raise invalid(None, f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def _run(self, *arguments: str) -> bytes | None:
        done = self._call(arguments, b"")
        return None if done.returncode else done.stdout

    def _call(self, arguments: tuple[str, ...], given: bytes) -> subprocess.CompletedProcess[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in _SET_BY_HOOKS}
        command = ["git", "-C", str(self.root), *arguments]
        return subprocess.run(command, input=given, env=environment, capture_output=True, check=False)
