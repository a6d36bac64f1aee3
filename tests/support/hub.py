"""A corner of DataHub of the tests' own, reached only over HTTP, so that it may be on a real server."""

import json
import re
from contextlib import closing, contextmanager

import pytest

from airflow_dq_provider.model.errors import ServiceError
from tests.support.waiting import eventually

_DELETIONS_TO_FAIL = 10
_DATASET = re.compile(r"urn:li:dataset:\([^()]*\)")


class Hub:
    """A URN is ours if it, or an aspect that is written to it, bears the run's ``mark``."""

    def __init__(self, client, mark, patience):
        self.client, self.mark, self.patience = client, mark.lower(), patience
        self.written = set()

    def table(self, name):
        return f"dq_tests.{self.mark}.{name}"

    def dataset(self, name):
        return f"urn:li:dataset:(urn:li:dataPlatform:snowflake,{self.table(name)},PROD)"

    def settled(self, read, expected):
        """Listings and timeseries come from a search index, which trails the writes."""
        assert eventually(read, lambda found: found == expected, self.patience) == expected

    def of_dataset(self, urn, members):
        return self.client.graphql(f"query($urn: String!) {{ dataset(urn: $urn) {{ {members} }} }}", {"urn": urn})[
            "dataset"
        ]

    def assertions(self, dataset):
        listed = self.of_dataset(dataset, "assertions(start: 0, count: 200) { assertions { urn } }")["assertions"]
        return {one["urn"].removeprefix("urn:li:assertion:") for one in listed["assertions"]}

    def incidents(self, dataset):
        listed = self.of_dataset(dataset, "incidents(start: 0, count: 20) { incidents { urn status { state } } }")
        return {one["urn"]: one["status"]["state"] for one in listed["incidents"]["incidents"]}

    def results(self, assertion_id):
        """The type and the exact value of each, oldest first."""
        members = "runEvents(limit: 100) { runEvents { timestampMillis result { type nativeResults { key value } } } }"
        query = f"query($urn: String!) {{ assertion(urn: $urn) {{ {members} }} }}"
        events = self.client.graphql(query, {"urn": f"urn:li:assertion:{assertion_id}"})["assertion"]["runEvents"]
        results = (one["result"] for one in sorted(events["runEvents"], key=lambda one: one["timestampMillis"]))
        return [
            (one["type"], next((note["value"] for note in one["nativeResults"] or () if note["key"] == "value"), None))
            for one in results
        ]

    def claim(self, proposal):
        """Before it is sent, since an answer may be lost."""
        text = f"{proposal.urn} {json.dumps(proposal.aspect)}"
        marked = proposal.urn if proposal.urn.startswith("urn:li:dataset:") else text
        assert self.mark in marked or proposal.urn in self.written, f"{proposal.urn} is not this run's to write"
        # DataHub may write a summary of its own to a dataset that an assertion or an incident names.
        self.written |= {proposal.urn, *(urn for urn in _DATASET.findall(text) if self.mark in urn)}

    def remove(self):
        left, failures = sorted(self.written, key=lambda urn: urn.startswith("urn:li:dataset:")), []
        for urn in list(left):
            try:
                answer = self.client._transport.send("POST", "/entities?action=delete", {"urn": urn}, repeatable=True)
                self.client._member(answer, "value", dict)
                left.remove(urn)
            except ServiceError as error:
                failures.append(error)
                if len(failures) == _DELETIONS_TO_FAIL:
                    break
        if left:
            pytest.fail("\n".join([f"{failures[0]} These are left to delete:", *left]), pytrace=False)


@contextmanager
def own_corner(mark, patience=0):
    from airflow_dq_provider.datahub.client import DataHubClient
    from airflow_dq_provider.datahub.connection import open_datahub

    emit = DataHubClient.emit

    def emit_own(client, proposals):
        proposals = list(proposals)
        for proposal in proposals:
            hub.claim(proposal)
        emit(client, proposals)

    with closing(open_datahub("datahub_rest_default")) as client, pytest.MonkeyPatch.context() as patch:
        client.whoami()
        hub = Hub(client, mark, patience)
        patch.setattr(DataHubClient, "emit", emit_own)
        try:
            yield hub
        finally:
            hub.remove()
