"""Sends a message to Slack, by mail, or to any service that Apprise knows."""

from __future__ import annotations

import html
import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple
from urllib.parse import unquote

from airflow_dq_provider.adapters import airflow_connections
from airflow_dq_provider.model import urls
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError
from airflow_dq_provider.model.routes import Route
from airflow_dq_provider.model.values import digest

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ADDRESS = re.compile(r"https?://\S+")
_LONGEST = 3800
"""Slack splits a message of over 4,000 characters into several."""
_LONGEST_MAIL = 30_000


class Message(NamedTuple):
    title: str
    body: str
    level: str
    """``failure``, ``warning``, ``success`` or ``info``, as Apprise names them."""


@dataclass(frozen=True, repr=False)
class Messenger:
    """One service. An Apprise connection may hold several."""

    key: str
    longest: int
    _post: Callable[[Message], object]
    _secrets: tuple[str, ...]

    def send(self, message: Message) -> None:
        try:
            self._post(message)
        except Exception as error:  # Each client library has errors of its own, and any may quote the address.
            text = str(error) if isinstance(error, ServiceError) else f"{type(error).__name__}: {error}"
            raise ServiceError(_hidden(" ".join(text.split()), self._secrets)) from None


def unset_variables(route: Route) -> list[str]:
    return [name for name in _VARIABLE.findall(route.to) if not os.environ.get(name)]


def messengers_of(route: Route) -> list[Messenger]:
    """Look up where a route's messages go. Raise ``ServiceError`` if it is not set up here."""
    if unset := unset_variables(route):
        raise _not_set_up(f"The environment variable {unset[0]} is not set. Set it wherever the checks run.")
    values = tuple(os.environ[name] for name in _VARIABLE.findall(route.to))
    target = _VARIABLE.sub(lambda match: os.environ[match[1]], route.to).strip()
    if urls.is_url(target):
        return [_apprise(target, values)]
    if values:
        raise _not_set_up("With its variables filled in, it is not a URL. Write it as slack://${SLACK_TOKEN}.")
    try:
        connection = airflow_connections.find(target)
    except InvalidInputError as error:
        raise _not_set_up(error.problems[0].message) from None
    if connection.conn_type == "apprise":
        return [_apprise(url, ()) for url in _urls_in(connection)]
    if connection.conn_type not in _HOOKS:
        raise _not_set_up(f"Its type is '{connection.conn_type}'. Use one of: apprise, {', '.join(_HOOKS)}.")
    return [_HOOKS[connection.conn_type](route, _parts(connection.password or ""))]


def _slack_webhook(route: Route, secrets: tuple[str, ...]) -> Messenger:
    hook = _imported("airflow.providers.slack.hooks.slack_webhook", "apache-airflow-providers-slack").SlackWebhookHook
    return Messenger("", _LONGEST, lambda m: hook(slack_webhook_conn_id=route.to).send_dict(_for_slack(m)), secrets)


def _slack(route: Route, secrets: tuple[str, ...]) -> Messenger:
    if not route.channel:
        raise _not_set_up("A connection of the type slack names no channel. Add 'channel' to the route.")
    hook = _imported("airflow.providers.slack.hooks.slack", "apache-airflow-providers-slack").SlackHook

    def post(message: Message) -> None:
        hook(slack_conn_id=route.to).call("chat.postMessage", json={"channel": route.channel, **_for_slack(message)})

    return Messenger("", _LONGEST, post, secrets)


def _for_slack(message: Message) -> dict[str, Any]:
    text = html.escape(f"{message.title}\n\n{message.body}", quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _smtp(route: Route, secrets: tuple[str, ...]) -> Messenger:
    if not route.recipients:
        raise _not_set_up("A connection of the type smtp names nobody to write to. Add 'recipients' to the route.")
    hook = _imported("airflow.providers.smtp.hooks.smtp", "apache-airflow-providers-smtp").SmtpHook

    def post(message: Message) -> None:
        linked = _ADDRESS.sub(r'<a href="\g<0>">\g<0></a>', html.escape(message.body))
        with hook(smtp_conn_id=route.to) as server:
            content = f'<pre style="font: inherit; white-space: pre-wrap">{linked}</pre>'
            server.send_email_smtp(to=list(route.recipients), subject=message.title, html_content=content)

    return Messenger("", _LONGEST_MAIL, post, secrets)


_HOOKS = {"slack": _slack, "slackwebhook": _slack_webhook, "smtp": _smtp}


def _urls_in(connection: Any) -> list[str]:
    """Airflow's own hook for Apprise does not say whether a message was sent, so only its connection is used."""
    try:
        config = connection.extra_dejson["config"]
        config = json.loads(config) if isinstance(config, str) else config
        found = [str(service["path"]) for service in (config if isinstance(config, list) else [config])]
    except (KeyError, TypeError, ValueError):
        found = []
    if not found:
        raise _not_set_up("""It names no service. Give it the extra {"config": {"path": "AN APPRISE URL"}}.""")
    return list(dict.fromkeys(found))


def _apprise(url: str, variables: tuple[str, ...]) -> Messenger:
    apprise = _imported("apprise", "airflow-dq-provider[alerts]")
    secrets = (*variables, *urls.secrets_in(url), *_parts(url.partition("://")[2]))
    with _apprise_log() as logged:
        service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(async_mode=False))
    if service is None:
        is_web = urls.scheme_of(url) in ("http", "https")
        why = "For a webhook, write json:// for http://, or jsons:// for https://." if is_web else _said(logged)
        raise _not_set_up(_hidden(f"Apprise cannot use this URL. {why}".strip(), secrets))
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Otherwise the service refuses a long message for ever.
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    return Messenger(digest(url, length=8), service.body_maxlen, partial(_notify, apprise.Apprise(service)), secrets)


def _notify(client: Any, message: Message) -> None:
    with _apprise_log() as logged:
        sent = client.notify(title=message.title, body=message.body, notify_type=message.level, body_format="text")
    if not sent:
        raise ServiceError(_said(logged) or "The service did not take it.")


@contextmanager
def _apprise_log() -> Iterator[list[logging.LogRecord]]:
    """Apprise gives its reasons only in its log. That may quote a URL, so it is kept out of the task's log."""
    logger, handler = logging.getLogger("apprise"), BufferingHandler(1000)
    handler.setLevel(logging.WARNING)
    before = logger.propagate, logger.level
    logger.propagate = False
    logger.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = before[0]
        logger.setLevel(before[1])


def _said(records: list[logging.LogRecord]) -> str:
    return " ".join(dict.fromkeys(record.getMessage() for record in records))


def _parts(secret: str) -> tuple[str, ...]:
    """Return a secret, and its pieces that are long enough to be tokens."""
    return (secret, *re.findall(r"[^/:@?&=#]{8,}", secret))


def _hidden(text: str, secrets: tuple[str, ...]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def _imported(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise _not_set_up(f"It needs a package that is not installed. Run: pip install '{package}'.") from None


def _not_set_up(message: str) -> ServiceError:
    return ServiceError(message[0].upper() + message[1:], retryable=False)
