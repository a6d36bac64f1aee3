"""The few calls that we make to DataHub's metadata service, and what their answers mean.

DataHub's own client would bring dozens of packages and pins that clash with Airflow's.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import requests

from airflow_dq_provider.datahub.refusals import FORBIDDEN, INTERNAL_ERROR, GroupSender, RejectedError
from airflow_dq_provider.datahub.server import Server, without_password
from airflow_dq_provider.datahub.transport import Transport, is_web_page, json_of, status_line
from airflow_dq_provider.model.batches import batches
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.urns import has_reserved_characters, urn_error

_BATCH_PROPOSALS, _BATCH_BYTES = 200, 15_000_000
_BAD_TOKEN, _INVALID_ASPECT = 401, 422
_REJECTIONS = (400, FORBIDDEN, 413, _INVALID_ASPECT)
_FAILURE = re.compile(r"\s*(err|fail|false|[45]\d\d$)", re.IGNORECASE)
_CHECK_ADDRESS = "Check the address: it is that of GMS, such as http://host:8080 or https://host/api/gms."
_ADVICE = {_BAD_TOKEN: "Check the token.", FORBIDDEN: "The token's user lacks a privilege.", 404: _CHECK_ADDRESS}
_PRIVILEGES = (
    "Grant it Edit Entity on the dataset, its assertions and its incidents. "
    "For assertions and their results, Edit Assertions on the dataset is enough in releases since January 2026."
)


class Proposal(NamedTuple):
    """An upsert of one aspect. Sending it twice is harmless."""

    urn: str
    aspect_name: str
    aspect: Mapping[str, Any]

    @property
    def dataset(self) -> str:
        """The URN of the dataset that this is about, or "" if it names none."""
        if self.urn.startswith("urn:li:dataset:"):
            return self.urn
        aspect = self.aspect
        details = (value for key, value in aspect.items() if key.endswith("Assertion") and isinstance(value, Mapping))
        named = (aspect.get("asserteeUrn"), *aspect.get("entities", ()), *(value.get("entity") for value in details))
        return str(next(filter(None, named), ""))

    def to_wire(self) -> dict[str, Any]:
        return {
            "entityType": self.urn.split(":")[2],
            "entityUrn": self.urn,
            "changeType": "UPSERT",
            "aspectName": self.aspect_name,
            "aspect": {"contentType": "application/json", "value": json.dumps(self.aspect)},
        }


class DataHubClient:
    def __init__(self, server: Server) -> None:
        self._server, self._transport = server, Transport(server)
        self.address = self._transport.address
        """The URL that is called, without any password, so it is safe to log."""
        self.written_address = without_password(server.written)
        """The URL as it was given, without any password. History identifies the server by it."""

    def emit(self, proposals: Iterable[Proposal]) -> None:
        """Send the proposals in batches, and return once DataHub has stored them all."""
        proposals = list(proposals)
        if fault := _urn_error_in(proposals):
            raise RejectedError(fault)
        try:
            self._ingest(proposals)
        except RejectedError as error:
            older = list(map(_for_older_servers, proposals))
            if error.status != _INVALID_ASPECT or older == proposals:
                raise
            self._ingest(older)
        for urn in dict.fromkeys(proposal.urn for proposal in proposals if has_reserved_characters(proposal.urn)):
            self._confirm_stored(urn)

    def emit_groups(self, groups: Mapping[str, Sequence[Proposal]]) -> dict[str, ServiceError]:
        """Send each group of proposals, and return the error of each group that is not stored, by its key.

        That is a ``RejectedError`` unless an outage cut the sending short.
        """
        invalid = {key: RejectedError(fault) for key, group in groups.items() if (fault := _urn_error_in(group))}
        datasets = {key: group[0].dataset for key, group in groups.items() if key not in invalid}
        ordered = sorted(datasets, key=datasets.__getitem__)
        parts = batches(ordered, _BATCH_PROPOSALS, lambda key: len(groups[key]), _BATCH_PROPOSALS)
        sender = GroupSender(lambda keys: self.emit(proposal for key in keys for proposal in groups[key]), datasets)
        return invalid | sender.run(parts)

    def whoami(self) -> str:
        try:
            return str(self.graphql("query { me { corpUser { urn } } }")["me"]["corpUser"]["urn"])
        except (KeyError, TypeError):
            raise self._failure("did not say who the token's user is.") from None

    def dataset_url(self, dataset_urn: str) -> str:
        """Return the URL of a dataset's page. Without ``frontend_url``, the UI is assumed at its default address."""
        default_frontend = re.sub(r":8080$", ":9002", re.sub(r"(/api)?/gms$", "", self.address))
        return f"{(self._server.frontend or default_frontend).rstrip('/')}/dataset/{quote(dataset_urn, safe='')}"

    def aspect(self, urn: str, name: str) -> dict[str, Any] | None:
        path = f"/aspects/{quote(urn, safe='')}?aspect={quote(name)}&version=0"
        response = self._call_rest("GET", path)
        # A web page that says 404 is from a proxy, which knows nothing of the aspect.
        if response.status_code == 404 and not is_web_page(response):
            return None
        union = self._member(response, "aspect", dict)
        if not isinstance(value := next(iter(union.values()), None), dict):
            raise self._not_an_answer(response)
        return value

    def graphql(
        self, query: str, variables: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> dict[str, Any]:
        data, errors = self.graphql_by_field(query, variables, repeatable=repeatable)
        if errors:
            raise next(iter(errors.values()))
        return data

    def graphql_by_field(
        self, query: str, variables: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> tuple[dict[str, Any], dict[str, ServiceError]]:
        """Return the data, and the error of each top-level field that failed. Raise an error of the whole query."""
        body = {"query": query, "variables": variables or {}}
        response = self._transport.send("POST", "/api/graphql", body, repeatable=repeatable)
        payload = json_of(response)
        if response.status_code != 200 or not (errors := payload.get("errors")):
            return self._member(response, "data", dict), {}
        errors, data = errors if isinstance(errors, list) else [errors], payload.get("data")
        by_field = defaultdict(list)
        for error in errors:
            match error:
                case {"path": [str(field), *_]} if isinstance(data, dict) and field in data:
                    by_field[field].append(error)
                case _:
                    raise self._graphql_failure(errors)
        return payload["data"], {field: self._graphql_failure(own) for field, own in by_field.items()}

    def forget_failures(self) -> None:
        """Allow calls again after earlier ones have used up the time that a run may lose to an outage."""
        self._transport.forget_failures()

    def close(self) -> None:
        self._transport.close()

    def _ingest(self, proposals: Sequence[Proposal]) -> None:
        wire = map(Proposal.to_wire, proposals)
        for batch in batches(wire, _BATCH_PROPOSALS, lambda item: len(json.dumps(item)), _BATCH_BYTES):
            body = {"proposals": batch, "async": "false"}
            response = self._call_rest("POST", "/aspects?action=ingestProposalBatch", body)
            status = response.status_code
            if (status == FORBIDDEN and not is_web_page(response)) or (status == _BAD_TOKEN and self._accepts_token()):
                what = f"answered {status_line(response)} {_ADVICE[FORBIDDEN]} {_PRIVILEGES}"
                raise RejectedError(self._transport.describe(what), FORBIDDEN)
            # Releases differ in the text that means success, so only one that speaks of failure is refused.
            if _FAILURE.match(self._member(response, "value", str)):
                raise self._not_an_answer(response)

    def _call_rest(self, method: str, path: str, body: Any = None) -> requests.Response:
        """Return the answer. A 500, or a proxy's refusal, is this request's own fault if another call succeeds."""
        response = self._transport.send(method, path, body, repeatable=True)
        if response.status_code == INTERNAL_ERROR and self._accepts_token():
            raise RejectedError(self._transport.describe(_refusal(response)), INTERNAL_ERROR)
        if response.status_code in _REJECTIONS and is_web_page(response) and self._accepts_token():
            raise RejectedError(self._transport.describe(_refusal(response)))
        return response

    def _accepts_token(self) -> bool:
        """Whether DataHub is up and knows us. Older servers answer 401 for a missing privilege too."""
        with suppress(ServiceError):
            return bool(self.whoami())
        return False

    def _confirm_stored(self, urn: str) -> None:
        try:
            if self.aspect(urn, f"{urn.split(':')[2]}Key") is not None:
                return
        except RejectedError as error:
            if error.retryable:
                raise
        advice = "It allows no '(', ')' or ',' in an id or a name."
        raise RejectedError(self._transport.describe(f"skipped {urn!r}. {advice}"))

    def _member(self, response: requests.Response, name: str, kind: type) -> Any:
        """Return the member that DataHub's answer has on success, or raise. A 200 alone may be a proxy's."""
        status = response.status_code
        if status == 200:
            payload = json_of(response)
            failed = payload.get("errors") or payload.get("error") or _FAILURE.match(str(payload.get("status")))
            if failed or not isinstance(payload.get(name), kind):
                raise self._not_an_answer(response)
            return payload[name]
        if status in _REJECTIONS and not is_web_page(response):
            raise RejectedError(self._transport.describe(_refusal(response)), status)
        raise self._failure(_refusal(response), retryable=status not in (_BAD_TOKEN, *_REJECTIONS))

    def _not_an_answer(self, response: requests.Response) -> ServiceError:
        # The whole text is scrubbed before it is cut, so that no part of a secret is left.
        said = self._transport.describe(f"answered 200, but not as DataHub does: {' '.join(response.text.split())}")
        return ServiceError(f"{said[:300]} {_CHECK_ADDRESS}")

    def _graphql_failure(self, errors: list[Any]) -> ServiceError:
        described = [error if isinstance(error, dict) else {"message": error} for error in errors]
        message = "; ".join(dict.fromkeys(str(error.get("message", error)) for error in described))
        codes = [extensions.get("code") for e in described if isinstance(extensions := e.get("extensions"), dict)]
        refused = any(code in _REJECTIONS for code in codes) or message.startswith("Validation error")
        return self._failure(f"refused a GraphQL call: {message}", retryable=not refused)

    def _failure(self, what: str, *, retryable: bool = True) -> ServiceError:
        return ServiceError(self._transport.describe(what), retryable=retryable)


def _refusal(response: requests.Response) -> str:
    status = response.status_code
    advice = _CHECK_ADDRESS if status < 400 else _ADVICE.get(status, "")
    if status in _REJECTIONS and is_web_page(response):
        advice = "The answer is a web page, so check the proxy or firewall in front of DataHub."
    return f"answered {status_line(response)} {advice}".strip()


def _urn_error_in(proposals: Iterable[Proposal]) -> str | None:
    urns = (urn for proposal in proposals for urn in (proposal.urn, proposal.dataset or proposal.urn))
    return next((f"DataHub would not store it: {fault}" for urn in urns if (fault := urn_error(urn))), None)


def _for_older_servers(proposal: Proposal) -> Proposal:
    """Leave out a custom assertion's ``fields`` and a warning's ``severity``, which older releases refuse.

    They still get ``field``, and the severity among the result's ``nativeResults``.
    """
    result = proposal.aspect.get("result", {})
    if result.get("nativeResults", {}).get("severity") == "warn":
        ungraded = {key: value for key, value in result.items() if key != "severity"}
        return proposal._replace(aspect={**proposal.aspect, "result": ungraded})
    custom = proposal.aspect.get("customAssertion")
    if not isinstance(custom, Mapping) or "field" not in custom:
        return proposal
    older = {key: value for key, value in custom.items() if key != "fields"}
    return proposal._replace(aspect={**proposal.aspect, "customAssertion": older})
