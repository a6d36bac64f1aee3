"""What the sandbox turns down, and in which words."""

import json
from urllib.parse import quote

import pytest

from tests.sandbox.datahub.wire import (
    ASSERTION,
    INCIDENT,
    ORDERS,
    USERS,
    column,
    freshness,
    incident,
    operation,
    proposal,
    run_event,
    schema,
    volume,
)

INGEST = "/aspects?action=ingestProposal"
JSON = {"Content-Type": "application/json"}
GOOD = proposal(ASSERTION, "status", {"removed": False})


def every(days):
    return freshness({"type": "FIXED_INTERVAL", "fixedInterval": {"unit": "DAY", "multiple": days}})


def measured(value):
    return run_event(result={"type": "SUCCESS", "actualAggValue": value})


def assert_refused(server, response, status, words):
    body = response.json()
    assert (response.status_code, body["status"]) == (status, status)
    assert body["exceptionClass"] == "com.linkedin.restli.server.RestLiServiceException"
    assert words in body["message"]
    assert server.proposals == []


BAD_ASPECTS = [
    (ASSERTION, "assertionInfo", volume(colour="red"), "/colour :: unrecognized field found but not allowed"),
    (ASSERTION, "assertionInfo", volume(description=None), "/description :: null is not allowed"),
    (ASSERTION, "assertionInfo", volume(source={}), "/source/type :: field is required"),
    (ASSERTION, "assertionInfo", volume(type="volume"), '"volume" is not an enum symbol'),
    (ASSERTION, "assertionInfo", volume(customProperties={"n": 1}), "/customProperties/n :: 1 cannot be coerced"),
    (ASSERTION, "assertionInfo", volume("shop.sales.orders"), "/volumeAssertion/entity :: Invalid urn"),
    (ASSERTION, "assertionInfo", volume(type="SQL"), "/sqlAssertion :: field is required when type is SQL"),
    (
        ASSERTION,
        "assertionInfo",
        volume(volumeAssertion={"type": "ROW_COUNT_CHANGE", "entity": ORDERS}),
        "/volumeAssertion/rowCountChange :: field is required when",
    ),
    (ASSERTION, "assertionInfo", freshness({"type": "CRON"}), "/schedule/cron :: field is required when"),
    (ASSERTION, "assertionInfo", every(2**31), "2147483648 does not fit in a 32-bit integer"),
    (ASSERTION, "assertionInfo", [], "/ :: [] cannot be coerced to record"),
    (ASSERTION, "assertionRunEvent", run_event(assertionUrn="urn:li:assertion:x"), "not the entity being written"),
    (ASSERTION, "assertionRunEvent", run_event(asserteeUrn="urn:li:tag:x"), "entity type must be dataset"),
    (ASSERTION, "assertionRunEvent", run_event(1000.0), "1000.0 cannot be coerced to long"),
    (ASSERTION, "assertionRunEvent", run_event(True), "true cannot be coerced to long"),
    (ASSERTION, "assertionRunEvent", run_event(2**63), "does not fit in a 64-bit integer"),
    (ASSERTION, "assertionRunEvent", run_event(2**45), "more than 5 minutes ahead"),
    (ASSERTION, "assertionRunEvent", measured("1"), '"1" cannot be coerced to float'),
    (ASSERTION, "assertionRunEvent", measured(1e39), "does not fit in a 32-bit float"),
    (ASSERTION, "assertionRunEvent", measured(10**400), "does not fit in a 32-bit float"),
    (ASSERTION, "status", {"removed": "true"}, "cannot be coerced to boolean"),
    (ASSERTION, "dataPlatformInstance", {"platform": "snowflake"}, "/platform :: Invalid urn"),
    (ASSERTION, "operation", operation(1, 1), "Unknown aspect operation for entity assertion"),
    (INCIDENT, "status", {"removed": True}, "Unknown aspect status for entity incident"),
    (INCIDENT, "incidentInfo", incident(entities=[]), "at least one entity"),
    (INCIDENT, "incidentInfo", incident(entities=ORDERS), "cannot be coerced to array"),
    (INCIDENT, "incidentInfo", incident(priority=4), "4 is not from 0 (critical) to 3 (low)"),
    (ORDERS, "operation", {"timestampMillis": 1, "operationType": "INSERT"}, "/lastUpdatedTimestamp :: field is"),
    (ORDERS, "datasetProfile", {"timestampMillis": 1, "fieldProfiles": [{"fieldPath": "a", "min": 0}]}, "/0/min"),
    (ORDERS, "schemaMetadata", schema(column("id", "IntegerType")), "is not a member type of union"),
    (ORDERS, "schemaMetadata", schema() | {"platformSchema": {}}, "exactly one entry for a union"),
    (ORDERS, "schemaMetadata", schema(column("id"), column("id")), "/fields/1/fieldPath :: 'id' is empty or repeated"),
    (ORDERS, "globalTags", {"tags": [{"tag": "gold"}]}, "/tags/0/tag :: Invalid urn"),
]


@pytest.mark.parametrize(("urn", "name", "value", "words"), BAD_ASPECTS, ids=[case[3] for case in BAD_ASPECTS])
def test_bad_aspect_is_refused_by_both_apis(server, wire, urn, name, value, words):
    assert_refused(server, wire.post(INGEST, json={"proposal": proposal(urn, name, value)}), 422, words)
    response = wire.post(f"/openapi/v3/entity/{urn.split(':')[2]}", json=[{"urn": urn, name: {"value": value}}])
    assert response.status_code == 422
    assert words in response.json()["error"]
    assert server.proposals == []


def test_largest_32_bit_integer_is_accepted(server, wire):
    wire.write(ASSERTION, "assertionInfo", every(2**31 - 1))
    assert server.proposals[0].aspect == every(2**31 - 1)


@pytest.mark.parametrize(
    ("urn", "words"),
    [
        ("urn:li:assertion:", "must have the form"),
        ("urn:li:assertion:a ", "trailing whitespace"),
        ("urn:li:assertion:a,b", "',' must be percent-encoded"),
        ("urn:li:assertion:(a)", "'(' must be percent-encoded"),
        pytest.param("urn:li:assertion:" + "é" * 100, "longer than 512 bytes", id="long once encoded"),
        ("urn:li:dataset:orders", "the key of a dataset is (platform,name,origin)"),
        ("urn:li:dataset:(urn:li:dataPlatform:snowflake,a,b,PROD)", "the key of a dataset is"),
        ("urn:li:dataset:(urn:li:dataPlatform:snowflake,a(b,PROD)", "parentheses do not match"),
        ("urn:li:dataset:(urn:li:dataPlatform:snowflake,,PROD)", "a part of its key is empty"),
        ("urn:li:dataset:(urn:li:dataPlatform:snowflake,orders,prod)", "'prod' is not an environment"),
        ("urn:li:dataset:(snowflake,orders,PROD)", "Invalid urn 'snowflake'"),
        ("urn:li:assertoin:a", "Unknown entity assertoin"),
    ],
)
def test_bad_entity_urn(server, wire, urn, words):
    assert_refused(server, wire.post(INGEST, json={"proposal": proposal(urn, "status", {})}), 400, words)


@pytest.mark.parametrize("urn", [f"{ASSERTION} ", ASSERTION + "x" * 600, ORDERS.replace("PROD", "PRODUCTION")], ids=len)
def test_a_batch_skips_an_invalid_urn_in_silence(server, wire, urn):
    assert wire.ingest(proposal(urn, "status", {}), GOOD).json() == {"value": "success"}
    assert [accepted.urn for accepted in server.proposals] == [ASSERTION]


@pytest.mark.parametrize(
    ("write", "needs"),
    [
        ((ASSERTION, "assertionInfo", volume()), ["Edit Entity", "Edit Assertions"]),
        ((ASSERTION, "assertionRunEvent", run_event()), ["Edit Entity", "Edit Assertions"]),
        ((INCIDENT, "incidentInfo", incident()), ["Edit Entity"]),
        ((ORDERS, "operation", operation(1, 1)), ["Edit Entity"]),
    ],
)
def test_one_forbidden_item_refuses_the_whole_batch(server, wire, write, needs):
    for privilege in ("Edit Operations", "Edit Incidents", "Edit Assertions", "Edit Entity"):
        server.restrict(ORDERS, privilege)
        server.proposals.clear()
        response = wire.ingest(proposal(USERS, "status", {}), proposal(*write))
        assert (response.status_code, len(server.proposals)) == ((200, 2) if privilege in needs else (403, 0))


def test_operations_that_may_not_be_viewed_are_an_empty_list(server, wire):
    wire.write(ORDERS, "operation", operation(1, 1))
    server.restrict(ORDERS, "Edit Entity")
    query = "query($urn: String!) { dataset(urn: $urn) { operations(limit: 1) { timestampMillis } } }"
    assert wire.data(query, urn=ORDERS) == {"operations": []}


def test_an_older_release_refuses_newer_fields(server, wire):
    server.refuse_fields("/result/severity")
    event = proposal(ASSERTION, "assertionRunEvent", run_event(result={"type": "FAILURE", "severity": "LOW"}))
    assert_refused(server, wire.ingest(event), 422, "/result/severity :: unrecognized field")


def carrying(text, content_type="application/json"):
    return {"proposal": GOOD | {"aspect": {"contentType": content_type, "value": text}}}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 400, "/proposal :: field is required"),
        ({"proposal": GOOD, "async": False}, 400, "/async :: false cannot be coerced"),
        ({"proposal": GOOD | {"systemMetadata": None}}, 400, "null is not allowed"),
        ({"proposal": GOOD | {"entityType": "dataset"}}, 400, "entity type must be dataset"),
        ({"proposal": GOOD | {"changeType": "PATCH"}}, 501, "but the sandbox does not"),
        ({"proposal": {key: value for key, value in GOOD.items() if key != "aspect"}}, 400, "needs an aspect"),
        (carrying({"removed": False}), 400, "/proposal/aspect/value ::"),
        (carrying("{}", "text/plain"), 400, "not a supported content type"),
        (carrying("{"), 400, "Cannot parse aspect status"),
        (carrying('{"removed": NaN}'), 400, "non-standard token 'NaN'"),
        (carrying('{"é": 1}'), 400, "outside ASCII"),
    ],
)
def test_bad_envelope(server, wire, body, status, words):
    assert_refused(server, wire.post(INGEST, json=body), status, words)


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("GET", INGEST, 400, "must be submitted as a POST (was GET)"),
        ("POST", INGEST, 415, "Content-Type"),
        ("POST", "/api/gms" + INGEST, 404, "no endpoint"),
        ("GET", f"/aspects/{ASSERTION}?aspect=status", 400, "must be percent-encoded"),
        ("GET", f"/aspects/{quote(ASSERTION)}", 400, "'aspect' is required"),
        ("GET", f"/aspects/{quote(ASSERTION)}?aspect=status&version=0", 404, "has no aspect status"),
        ("GET", f"/aspects/{quote(ASSERTION)}?aspect=status&version=1", 501, "earlier versions"),
    ],
)
def test_bad_call(server, wire, method, path, status, words):
    assert_refused(server, wire.request(method, path), status, words)


def test_deleting_one_aspect_does_not_delete_the_entity(server, wire):
    wire.write(ORDERS, "operation", operation(1, 1))
    assert wire.post("/entities?action=delete", json={"urn": ORDERS, "aspectName": "operation"}).status_code == 501
    assert server.urns("dataset") == [ORDERS]


@pytest.mark.parametrize(
    "body",
    [
        {"urn": ASSERTION},
        [{"status": {"value": {}}}],
        [{"urn": ASSERTION, "status": {"removed": True}}],
        [{"urn": ORDERS, "status": {"value": {}}}],
    ],
)
def test_bad_openapi_body(wire, body):
    response = wire.post("/openapi/v3/entity/assertion", json=body)
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_one_bad_item_refuses_the_whole_batch(server, wire):
    assert_refused(server, wire.ingest(GOOD, proposal(ASSERTION, "status", {"gone": True})), 422, "/gone")
    entities = [{"urn": ASSERTION, "status": {"value": value}} for value in ({}, {"gone": True})]
    assert wire.post("/openapi/v3/entity/assertion", json=entities).status_code == 422
    assert server.urns("assertion") == []


def test_size_limit(server, wire):
    body = json.dumps({"proposal": GOOD})
    assert_refused(server, wire.post(INGEST, data=body.ljust(16_000_001), headers=JSON), 400, "16000000 bytes")
    assert wire.post(INGEST, data=body.ljust(16_000_000), headers=JSON).status_code == 200


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 100_000], ids=["empty", "not UTF-8", "too deep"])
def test_unreadable_body(server, wire, body):
    assert_refused(server, wire.post(INGEST, data=body, headers=JSON), 400, "Cannot parse request entity")
