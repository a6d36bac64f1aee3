"""Reads ``alerts`` in ``dq.yml``, and finds the assertions of each route."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from airflow_dq_provider.model import urls
from airflow_dq_provider.model.assertion import Assertion
from airflow_dq_provider.model.errors import invalid
from airflow_dq_provider.model.patterns import is_pattern
from airflow_dq_provider.model.problems import Problem, suggest, warning
from airflow_dq_provider.model.routes import Route
from airflow_dq_provider.spec.nodes import Node
from airflow_dq_provider.spec.selection import choose
from airflow_dq_provider.spec.shapes import BOOLEAN, NON_BLANK, Record, Shape, choice, list_of

_CONNECTION_ID = re.compile(r"[\w.-]+")
_ADDRESS = re.compile(r"[^\s@,;<>]+@[^\s@,;<>]+")
_TEXTS = list_of(NON_BLANK, or_one=True)


def _destination(node: Node, key: str) -> str:
    text = NON_BLANK.read(node, key).strip()
    if urls.is_url(text) or _CONNECTION_ID.fullmatch(text) or "${" in text:
        return str(text)
    advice = "Write slack_default, or slack://${SLACK_TOKEN}/#data."
    if _ADDRESS.fullmatch(text):
        advice = "For mail, write 'to: smtp_default', and give the address under 'recipients'."
    # The text is not repeated, since it may be a URL with a secret and a typo.
    raise invalid(node.location, f"'to' takes an Airflow connection's id or an Apprise URL. {advice}")


def _address(node: Node, key: str) -> str:
    if not _ADDRESS.fullmatch(text := NON_BLANK.read(node, key).strip()):
        raise invalid(node.location, f"{node} is not one email address. Write several as a list: [a@b.org, c@d.org].")
    return str(text)


def _page_url(node: Node, key: str) -> str:
    if not re.fullmatch(r"https?://[^\s<>|]+", text := NON_BLANK.read(node, key).strip()):
        raise invalid(node.location, f"{key} must be a web address, such as https://example.com/data-quality.html.")
    return str(text)


def _route(values: dict[str, Any], node: Node) -> Route:
    for key in values.keys() & {"channel", "recipients"} if urls.is_url(values["to"]) else ():
        raise invalid(node.location, f"'{key}' goes with an Airflow connection. An Apprise URL names its own targets.")
    return Route(node.location, owners=values.pop("owner", ()), severities=values.pop("severity", ()), **values)


_ROUTE = Record(
    {
        "to": Shape(_destination, NON_BLANK.schema).about(
            "A Slack, SMTP or Apprise connection of Airflow's, or an Apprise URL with ${VARIABLE} for its secret."
        ),
        "select": _TEXTS.about("Only these assertions, as in --select. By default all."),
        "exclude": _TEXTS.about("Leave these assertions out, as in --exclude."),
        "owner": _TEXTS.about("Only the assertions with this owner."),
        "severity": list_of(choice(["error", "warn"]), or_one=True).about("Only failures of this severity."),
        "channel": NON_BLANK.about("The channel to post in, for a connection of the type slack."),
        "recipients": list_of(Shape(_address, NON_BLANK.schema), or_one=True).about(
            "The email addresses to write to, for a connection of the type smtp."
        ),
        "show_values": BOOLEAN.about("Also send the keys of failing groups, which are values from the table."),
    },
    ("to",),
)
ALERTS = list_of(_ROUTE.shape(_route), may_be_empty=True).about(
    "Who is told when an assertion starts failing or recovers."
)
PAGE_URL = Shape(_page_url, NON_BLANK.schema).about(
    "The address of the data quality page, for the links in alerts. In Airflow 3 it is known without this."
)


def routed(route: Route, assertions: Sequence[Assertion]) -> list[Assertion]:
    """Return the assertions that a route is for, whatever their severity.

    A wildcard whose tables could not be listed has an error of its own, which is for every route that one might fit.
    """
    owners = {owner.casefold() for owner in route.owners}
    patterns = {one.id for one in assertions if is_pattern(one.entity.table)}
    chosen = choose(assertions, route.select, route.exclude, [], unexpanded=patterns)
    return [one for one in chosen if not owners or (one.owner or "").casefold() in owners]


def route_warnings(routes: Sequence[Route], assertions: Sequence[Assertion]) -> Iterator[Problem]:
    """Yield a warning for each pattern or owner that fits none of a whole project's assertions."""
    known = {one.owner.casefold(): one.owner for one in assertions if one.owner}
    for route in routes:
        problems: list[Problem] = []
        choose(assertions, route.select, route.exclude, problems)
        yield from (warning(route.location, f"in this alert route, {problem.message}") for problem in problems)
        for owner in (owner for owner in route.owners if owner.casefold() not in known):
            message = f"no assertion has the owner '{owner}', so this alert route gets nothing for it."
            yield warning(route.location, message + suggest(owner, known.values()))
