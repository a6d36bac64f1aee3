"""The command ``diff``: its base, its formats, and the verdicts that would flip."""

import json
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.support.files import HOURLY, rows, volume


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    def commit():
        run("add", ".")
        run("commit", "-qm", "edit", "--allow-empty", "--no-gpg-sign")

    run("init", "-qb", "main")
    run.commit = commit
    return run


def changes(ran):
    return {one["name"]: one["change"] for one in ran.json["differences"]}


def test_a_ref_is_read_with_the_settings_and_rules_above_the_path(files, dq, git):
    files.settings(rules={"floor": volume(value=5000)})
    files.write({"use": "floor"}, rows(), name="sub/orders.yml")
    git.commit()
    assert dq("diff", "--base", "main", "--fail-on", "any", status=0, output="text").out == "No differences.\n"
    files.settings(rules={"floor": volume(value=0)}, defaults={"schedule": HOURLY, "severity": "warn"})
    before = git("status", "--porcelain")
    ran = dq("diff", "--base", "main...", "--select", "volume", path=files.folder / "sub", status=0)
    (found,) = ran.json["differences"]
    assert (found["change"], found["before"], found["after"]) == (
        "weakened",
        "row_count > 5000; a failure blocks (severity error)",
        "row_count > 0; a failure only warns (severity warn)",
    )
    assert changes(dq("diff", "--base", "HEAD", "--fail-on", "weakened", status=1)).keys() == {"volume", "rows"}
    assert git("status", "--porcelain") == before


def test_a_base_that_lacks_the_path_or_cannot_be_read(files, dq, git, tmp_path):
    git.commit()
    files.write(volume())
    ran = dq("diff", "--base", "main", "--fail-on", "uncertain", status=0)
    assert changes(ran) == {"volume": "added"}
    assert "main:OLD_PATH" in ran.said("warning")
    assert "neither a path nor a git ref" in dq("diff", "--base=--output=x", status=2).said()
    files.write(volume(typo=1))
    git.commit()
    files.write(volume(value=9))
    (problem,) = dq("diff", "--base", "main", status=2).json["problems"]
    assert problem["file"] == f"main:{files.folder.name}/checks.yml"
    git.commit()
    git("clone", "-q", "--depth=1", f"file://{tmp_path}", "shallow")
    assert "shallow" in dq("diff", "--base", "HEAD~1", path=tmp_path / "shallow" / files.folder.name, status=2).said()
    files.write(volume())
    moved = files.folder.rename(tmp_path / "moved")
    assert changes(dq("diff", "--base", f"main:{files.folder.name}", path=moved)) == {"volume": "weakened"}


def test_another_tools_checks_and_a_linked_file(files, dq, git, tmp_path):
    soda = tmp_path / "soda_checks.yml"
    soda.write_text("checks for orders:\n  - row_count > 5000\n  - missing_count(id) = 0\n")
    (files.folder / "checks.yml").symlink_to("../soda_checks.yml")
    git.commit()
    soda.write_text("checks for orders:\n  - row_count > 0\n")
    ran = dq("diff", "--base", "main", "--from", "soda", "--default-schema", "shop.core", status=0)
    assert list(changes(ran).values()) == ["weakened", "removed"]


def test_users_text_adds_no_markup_to_markdown(files, dq, tmp_path):
    files.write(volume())
    shutil.copytree(files.folder, tmp_path / "base")
    hostile = "`` @team <img src=x> [a](http://x) | **b**\n# c `"
    files.write(volume(owner=hostile), rows("status", "in", [hostile], name=hostile.replace("\n", " ")))
    out = dq("diff", "--base", tmp_path / "base", output="markdown", status=0).out
    inline = [child for token in MarkdownIt().parse(out) for child in token.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert {token.type for token in inline if "@team" in token.content} == {"code_inline"}


def test_flips_come_from_a_history_that_is_only_read(files, dq, tmp_path):
    files.text("amount\n1\n-1\n", "orders.csv")
    files.text(json.dumps({"history": "history.db", "files": {"shop.core.orders": "orders.csv"}}), "dq.yml")
    files.write(volume(value=5), rows(), volume(name="strict"), rows(name="other"), volume(name="same"))
    base = ("--base", shutil.copytree(files.folder, tmp_path / "base"))
    assert dq("diff", *base).json["flips"] is None
    assert not (files.folder / "history.db").exists()
    dq("check", status=1)
    edited = [volume(), rows(severity="warn"), volume(name="strict", value=2), rows(name="other", value=-5)]
    files.write(*edited, volume(name="same", value=1))
    stored = (files.folder / "history.db").read_bytes()
    assert {one["name"]: (one["before"], one["after"]) for one in dq("diff", *base).json["flips"]} == {
        "volume": ("fail", "pass"),
        "rows": ("fail", "warn"),
        "strict": ("pass", "fail"),
        "other": ("fail", "unknown"),
    }
    assert (files.folder / "history.db").read_bytes() == stored
    (files.folder / "history.db").write_text("This is no database, whatever its name says.")
    assert "history could not be read" in dq("diff", *base, status=0).said("warning")


def test_snowflake_is_asked_only_with_the_flag(shop, files, dq, tmp_path):
    files.write(volume(value=5))
    dq("check", status=1)
    base = ("--base", shutil.copytree(files.folder, tmp_path / "base"))
    files.write(volume())
    with shop.watching() as sent:
        assert dq("diff", *base).json["flips"] is None
    assert not sent
    assert "would go from fail to pass" in dq("diff", *base, "--history", output="text").out
