"""BigQuery, as far as ZetaSQL and a stand-in for its API can show. None of this has met the real service."""

from datetime import datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_dq_provider.model.errors import QueryTimeoutError, ServiceError, StatementError
from tests.adapters import test_cases
from tests.adapters.test_traps import BIG, TRAPS, decimals, failing, measure
from tests.support.engines.bigquery import BigQuery
from tests.support.files import fresh, metric, query, rows, volume
from tests.support.stand_in_cases import assert_traps, assert_verdicts

pytestmark = pytest.mark.slow
NOON = datetime(2024, 3, 10, 12, tzinfo=timezone.utc)
OWN_TRAPS = {
    **dict.fromkeys(name for name in TRAPS if "32-bit" in name),  # BigQuery has no such float.
    # Its parser refuses these two, which RFC 8259 leaves it free to do.
    **{f"JSON has {text!r}": ([text], measure("invalid_json_count"), 1) for text in ("1e999", '"\\ud800"')},
    "a fraction makes no float of a whole number": ([BIG, BIG + 1], failing("in", [1.5, BIG]), 1),
    "nor of a decimal": (decimals("0.1", "0.1000000000000000001", scale=19), failing("in", [0.1, 7]), 1),
    "a literal passes 64 bits": ([1], failing("less_than", 10**30), 0),
    "also beside a float": ([1e31], failing("less_than", 10**30), 1),
    "a decimal has all its digits": (pa.array([Decimal("10.50")], pa.decimal128(10, 2)), measure("max_length"), 5),
}
EVENTS = pa.table(
    {
        "events": ["a", None, "a"],
        "weight": [0.0, -0.0, 1.0],
        "tags": [["x"], ["x"], []],
        "place": [{"city": "Oslo"}, {"city": "Bergen"}, None],
        "body": pa.array(['{"a":1}', '{"a":1}', None], pa.json_()),
        "_PARTITIONTIME": [NOON] * 3,
    }
)


@pytest.fixture(scope="module")
def bigquery(request, tmp_path_factory):
    with BigQuery(tmp_path_factory.mktemp("engine"), request) as started:
        yield started


@pytest.fixture(scope="module")
def project_of(bigquery, tmp_path_factory):
    from tests.adapters.conftest import Project

    return lambda tables: Project(bigquery, tables, tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def lake(project_of):
    return project_of({("my-lake-1", "Raw", "events"): EVENTS})


def check_events(lake, *entries):
    on_events = ({**entry, "entity": "my-lake-1.raw.events"} for entry in entries)
    ran = lake.check(*on_events, flags=("--now", "2024-03-10T12:30:00Z", "--show-rows", "5"))
    assert [one["message"] for one in ran.results.values() if one["status"] == "error"] == []
    assert "could not be read" not in ran.out
    return ran.results


def values_of(results):
    return {name: result["value"] for name, result in results.items()}


def test_verdicts(project_of, bigquery):
    assert_verdicts(project_of, bigquery)


def test_traps(project_of):
    assert_traps(project_of, OWN_TRAPS)


def test_freshness(project_of, bigquery):
    test_cases.test_freshness(project_of, bigquery)


def test_a_column_named_like_its_table_is_not_the_whole_row(lake):
    assert values_of(check_events(lake, metric(field="events"))) == {"null_count": 1}


def test_repeated_floats_can_be_shown(lake):
    (result,) = check_events(lake, metric("duplicate_count", "weight")).values()
    assert (result["value"], len(result["rows"])) == (1, 2)


def test_arrays_structs_and_json(lake):
    entries = [
        metric(name, field) | {"name": f"{name} of {field}"}
        for name in ("unique_count", "duplicate_count", "empty_count")
        for field in ("tags", "place", "body")
    ]
    found = values_of(check_events(lake, *entries, volume(filters="place.city = 'Oslo' AND 'x' IN UNNEST(tags)")))
    assert [found[entry["name"]] for entry in entries] == [2, 2, 1, 1, 0, 1, 0, 1, 1]
    assert found["volume"] == 1


def test_a_pseudo_column_can_be_read_and_is_no_part_of_the_schema(lake):
    types = {"events": "string", "weight": "number", "tags": "array", "place": "struct", "body": "struct"}
    columns = [{"name": name, "type": type_} for name, type_ in types.items()]
    found = check_events(
        lake,
        fresh(last_modified_field="_partitiontime"),
        rows("weight", filters="_PARTITIONTIME > '2024-03-01'"),
        {"name": "schema", "type": "schema", "condition": {"type": "exact_match", "columns": columns}},
    )
    assert values_of(found) == {"fresh": 1800, "rows": 2, "schema": 0}


def test_a_users_sql_may_name_a_table_in_any_of_bigquerys_ways(lake):
    whole = ["`my-lake-1.Raw.events`", "`my-lake-1`.Raw.events", "my-lake-1.Raw.events", "`my-lake-1.Raw`.events"]
    names = [*whole, "`Raw.events`", "raw.events", "`events`"]
    entries = [query(f"SELECT COUNT(e.weight) FROM {name} AS e", name=f"from {name}") for name in names]
    assert list(values_of(check_events(lake, *entries)).values()) == [3] * len(names)


def test_a_job_has_labels_and_a_time_limit_and_is_cancelled(lake, bigquery):
    lake.write(query_timeout="1 second")
    with lake.adapter() as adapter, pytest.raises(QueryTimeoutError):
        adapter.query(bigquery.endless)
    *_, job = bigquery.server.jobs.values()
    labels = {"app": "airflow-dq", "project": "contract", "task": "dag_task", "team": "data"}
    assert (job["configuration"]["labels"], job["configuration"]["jobTimeoutMs"]) == (labels, "2000")
    assert job["status"]["errorResult"]["reason"] == "stopped"


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("SELECT CAST(x AS INT64) FROM UNNEST(['top secret']) AS x", "Bad int64 value"),
        ("SELECT x / 0 FROM UNNEST([4711]) AS x", "division by zero"),
        ("SELECT PARSE_DATE('%F', x) FROM UNNEST(['secret']) AS x", "Failed to parse input string '...'"),
        ("SELECT [1][OFFSET(x)] FROM UNNEST([4711]) AS x", "Array index ... is out of bounds"),
        ("SELECT nothing", "Unrecognized name: nothing at [1:8]"),
    ],
)
def test_an_error_shows_no_rows_value(lake, sql, shown):
    lake.write()
    with lake.adapter() as adapter, pytest.raises(StatementError) as failure:
        adapter.query(sql)
    assert str(failure.value) == shown


@pytest.mark.parametrize(
    ("reason", "kind", "retryable"),
    [
        ("accessDenied", StatementError, False),
        ("resourcesExceeded", StatementError, False),
        ("quotaExceeded", ServiceError, False),
        ("rateLimitExceeded", ServiceError, True),
        ("backendError", ServiceError, True),
    ],
)
def test_an_outage_is_told_from_a_refusal_and_is_not_run_again(lake, bigquery, monkeypatch, reason, kind, retryable):
    monkeypatch.setattr(bigquery.server, "fault", (reason, "It went wrong."))
    before = len(bigquery.server.jobs)
    with lake.adapter() as adapter, pytest.raises(ServiceError, match=r"It went wrong\.$") as failure:
        adapter.query("SELECT 1")
    assert (type(failure.value), failure.value.retryable, len(bigquery.server.jobs)) == (kind, retryable, before + 1)


def test_a_key_that_is_refused_at_the_first_query_is_not_retried(lake, monkeypatch):
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import RefreshError

    def refuse(*_):
        raise RefreshError("invalid_grant: Invalid JWT Signature.")

    monkeypatch.setattr(AnonymousCredentials, "before_request", refuse)
    with lake.adapter() as adapter, pytest.raises(ServiceError, match="Cannot connect to BigQuery") as failure:
        adapter.query("SELECT 1")
    assert not failure.value.retryable
