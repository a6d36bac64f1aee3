"""Lets the manual link to files outside ``docs/``, such as the changelog and the example DAGs.

Such a link works on a git host as it is. For the site, the file becomes a page under ``repository/``.
"""

from __future__ import annotations

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parent.parent
LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")


def site_path(path: str) -> str:
    """Return where a file of the repository is in the site."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removesuffix('.md')}.md"


def with_site_links(path: str, linked: list[str]) -> str:
    """Return a file as Markdown whose links work in the site, and add the files that it links to to ``linked``."""
    text = (ROOT / path).read_text(encoding="utf-8")
    if not path.endswith(".md"):
        return f"# {path}\n\n````{Path(path).suffix[1:] or 'text'}\n{text}````\n"

    def rewrite(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link[0]))
        if target.startswith("../") or not (ROOT / target).is_file():
            return link[0]  # MkDocs reports it.
        if target not in linked and not target.startswith("docs/"):
            linked.append(target)
        return posixpath.relpath(site_path(target), posixpath.dirname(site_path(path)) or ".")

    return LINK.sub(rewrite, text)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    linked: list[str] = []
    for file in files.documentation_pages():
        file.content_string = with_site_links(f"docs/{file.src_uri}", linked)
    for path in linked:  # The list grows as these files link to others.
        content = with_site_links(path, linked)
        files.append(File.generated(config, site_path(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV))
    return files
