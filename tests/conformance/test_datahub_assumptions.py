"""One probe for each thing about DataHub that we have inferred and never seen. docs/live-tests.md lists them."""

from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from airflow_dq_provider.datahub import events
from airflow_dq_provider.datahub.client import DataHubClient, Proposal
from airflow_dq_provider.datahub.definitions import soft_delete
from airflow_dq_provider.hooks import DataHubHook
from airflow_dq_provider.model.errors import ServiceError
from airflow_dq_provider.model.result import Status
from tests.support.waiting import eventually

matters_to = pytest.mark.matters_to


def defined(hub, name):
    """A new assertion's id and URN, and its dataset's URN."""
    own, dataset = f"{hub.mark}-{name}", hub.dataset(name)
    info = {"type": "CUSTOM", "customAssertion": {"type": "Probe", "entity": dataset}}
    return own, DataHubHook().upsert_assertion(own, info), dataset


def kept_of(hub, name, again):
    """How many results there are after one has been sent, and then what ``again`` makes of it."""
    (own, urn, dataset), now = defined(hub, name), datetime.now(timezone.utc)
    event = events.run_event(urn, dataset, Status.FAIL, now - timedelta(seconds=1))
    # A repeat that is merged never shows, so a later result tells when the index has caught up.
    for proposal in (event, again(event), events.run_event(urn, dataset, Status.PASS, now)):
        hub.client.emit([proposal])
    found = eventually(
        lambda: hub.results(own), lambda found: len(found) > 1 and found[-1][0] == "SUCCESS", hub.patience
    )
    assert found[-1] == ("SUCCESS", None)
    return len(found) - 1


@matters_to("outcomes/reporter.py, which sends a result again when it cannot tell that it arrived.")
def test_a_repeated_result_is_kept_once(hub):
    assert kept_of(hub, "repeated", lambda event: event) == 1


@matters_to("datahub/events.py, which spells the partition as DataHub's ingestion does, to land on the same result.")
def test_a_result_without_its_partition(hub, answer):
    def bare(event):
        return event._replace(aspect={key: value for key, value in event.aspect.items() if key != "partitionSpec"})

    answer({1: "is the same", 2: "is another"}[kept_of(hub, "bare", bare)], sandbox="is another")


@matters_to("datahub/events.py, which chooses an incident's URN so that a retry raises no second one.")
def test_an_incident_can_have_a_urn_of_ours(hub):
    own, assertion, dataset = defined(hub, "incident")
    urn, now = f"urn:li:incident:{own}", datetime.now(timezone.utc)
    events.raise_incident(hub.client, urn, dataset, "Probe", "", now, assertion_urn=assertion, assertion_type="sql")
    assert hub.client.aspect(urn, "incidentInfo")["source"] == {"type": "ASSERTION_FAILURE", "sourceUrn": assertion}
    hub.settled(lambda: hub.incidents(dataset), {urn: "ACTIVE"})


@matters_to("datahub/definitions.py, which restores a retired assertion by writing its status too.")
def test_rewriting_a_retired_definition(hub, answer):
    _, urn, _ = defined(hub, "retired")
    info = hub.client.aspect(urn, "assertionInfo")
    hub.client.emit([soft_delete(urn)])
    hub.client.emit([Proposal(urn, "assertionInfo", {**info, "description": "Rewritten"})])
    answer(
        "leaves it retired" if hub.client.aspect(urn, "status")["removed"] else "restores it",
        sandbox="leaves it retired",
    )
    defined(hub, "retired")
    assert hub.client.aspect(urn, "status")["removed"] is False


@matters_to("doctor and the connection's test, which try the token by asking who we are.")
def test_a_wrong_token(hub, answer):
    with closing(DataHubClient(replace(hub.client._server, token="not-a-token"))) as client:
        try:
            found = f"is let in as {client.whoami()}"
        except ServiceError as error:
            found = "is refused" if not error.retryable and "Check the token" in str(error) else None
            if not found:
                raise
    answer(found, sandbox="is refused")


@matters_to("datahub/client.py, which tells by a GraphQL error's code whether to try again.")
def test_a_malformed_urn_in_graphql(hub, answer):
    with pytest.raises(ServiceError, match="refused a GraphQL call") as refusal:
        hub.of_dataset(hub.mark, "exists")
    answer("would be retried" if refusal.value.retryable else "fails for good", sandbox="fails for good")


@matters_to("datahub/client.py, which reads an entity's key to learn whether DataHub skipped its URN.")
def test_a_written_entity_has_a_key(hub):
    _, assertion, _ = defined(hub, "keyed")
    dataset = DataHubHook().report_operation(hub.dataset("operated"))
    assert hub.client.aspect(assertion, "assertionKey")
    assert hub.client.aspect(dataset, "datasetKey")
    assert hub.client.aspect(f"{assertion}-unwritten", "assertionKey") is None


@matters_to("datahub/client.py, which leaves a custom assertion's `fields` out for a server that refuses them.")
def test_the_columns_of_a_custom_assertion(hub, answer):
    dataset = hub.dataset("columns")
    column = f"urn:li:schemaField:({dataset},id)"
    custom = {"type": "Probe", "entity": dataset, "field": column, "fields": [column]}
    urn = DataHubHook().upsert_assertion(f"{hub.mark}-columns", {"type": "CUSTOM", "customAssertion": custom})
    stored = hub.client.aspect(urn, "assertionInfo")["customAssertion"]
    assert stored.get("field") == column or stored.get("fields") == [column]
    answer("are kept as a list" if "fields" in stored else "are cut to the first", sandbox="are kept as a list")
