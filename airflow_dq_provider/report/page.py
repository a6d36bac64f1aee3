"""One HTML file that holds its own style, script and data, and may load nothing else."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from airflow_dq_provider.model.project import Project
from airflow_dq_provider.model.values import utc_now
from airflow_dq_provider.outcomes.services import Services
from airflow_dq_provider.report.content import page_content
from airflow_dq_provider.report.publications import describe_publications

Json = Sequence[Mapping[str, Any]]
_SCRIPTS = (
    "elements.js",
    "words.js",
    "charts.js",
    "groups.js",
    "calendar.js",
    "mutes.js",
    "failures.js",
    "assertions.js",
    "publications.js",
    "address.js",
    "filters.js",
    "main.js",
)


class Link(NamedTuple):
    """A link to one project's page, for the navigation bar."""

    name: str
    href: str
    current: bool


class Page(NamedTuple):
    html: str
    counts: Mapping[str, int]
    """The number of assertions in each state."""


def build_page(
    project: Project,
    services: Services,
    publications: Callable[[], tuple[Json, Json]],
    *,
    days: int,
    links: Sequence[Link] = (),
    airflow_url: str | None = None,
) -> Page:
    """Build the page from history, and measure nothing. ``publications`` gives their statuses and runs, as JSON."""
    content = page_content(project, services.require_history(), utc_now(), days)
    content["publications"] = describe_publications(*publications())
    content["airflow"] = airflow_url
    content["source"] = next((link.name for link in links if link.current), None)
    return Page(render(content, links), Counter(assertion["state"] for assertion in content["assertions"]))


def render(content: Mapping[str, Any], links: Sequence[Link] = ()) -> str:
    data = json.dumps(content, separators=(",", ":"))
    # With no angle bracket in it, no text can end the element that holds the data.
    data = data.replace("<", "\\u003c").replace(">", "\\u003e")
    title = " · ".join(filter(None, ("Data quality", content["project"], content["env"])))
    scripts = f'<script type="application/json" id="data">{data}</script>\n<script>{_script()}</script>'
    return _document(title, links, _asset("body.html") + scripts)


def with_mute_buttons(page: str) -> str:
    """Return a page as those who may mute see it."""
    return page.replace("<html ", "<html data-may-mute ", 1)


def notice(
    heading: str, lines: Sequence[str], links: Sequence[Link] = (), *, reloads: bool = False, login: str | None = None
) -> str:
    """Return a page that says why there is nothing to show. It may load itself again, or go on to a ``login``."""
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
    if login:
        paragraphs += f'<p><a id="login" href="{html.escape(login)}">Log in</a></p>'
    busy = ' aria-busy="true"' if reloads else ""
    body = f'<main class="notice"{busy}><h1>{html.escape(heading)}</h1>{paragraphs}</main>'
    return _document("Data quality", links, body)


def _document(title: str, links: Sequence[Link], body: str) -> str:
    style, first = _asset("page.css"), _asset("theme.js") + _asset("frame.js")
    # Only in Airflow does a page have links, and only there may it make a request: to set or lift a mute.
    requests = "connect-src 'self'; " if links else ""
    policy = (
        f"default-src 'none'; script-src {_hash(first)} {_hash(_script())}; style-src {_hash(style)}; "
        f"{requests}img-src data:; base-uri 'none'; form-action 'none'"
    )
    anchors = "".join(
        f'<a href="{html.escape(link.href)}" aria-current="{str(link.current).lower()}">{html.escape(link.name)}</a>'
        for link in links
    )
    navigation = f'<nav aria-label="Projects">{anchors}</nav>' if len(links) > 1 else ""
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="referrer" content="no-referrer">\n<link rel="icon" href="data:,">\n'
        f"<title>{html.escape(title)}</title>\n<style>{style}</style>\n<script>{first}</script>\n</head>\n"
        f"<body>\n{navigation}\n{body}\n</body>\n</html>\n"
    )


@cache
def _asset(name: str) -> str:
    return (files("airflow_dq_provider.report") / "assets" / name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    return '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))


@cache
def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
