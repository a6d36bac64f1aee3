"""Redshift, as far as a stand-in on PostgreSQL can show. None of this has met the real service."""

import random
import re
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_dq_provider.adapters.base import Target
from airflow_dq_provider.adapters.redshift import RedshiftAdapter, regex
from airflow_dq_provider.model.errors import QueryTimeoutError, ServiceError, StatementError
from airflow_dq_provider.model.names import ObjectName
from tests.adapters import test_cases
from tests.adapters.test_traps import failing, measure
from tests.support.engines.redshift import Redshift
from tests.support.files import metric, rows
from tests.support.stand_in_cases import assert_traps, assert_verdicts

ORDERS = ObjectName("depot", "core", "orders")
OWN_TRAPS = {
    "a value with a trailing space is another": (["a", "a "], failing("equal_to", "a"), 1),
    "so is an argument with one": (["a", "a "], failing("not_equal_to", "a "), 1),
    "and a member of a list": (["a", "a ", "b"], failing("in", ["a", "c"]), 2),
    "an ending may be a space": (["a", "a ", ""], failing("ends_with", " "), 2),
    "a start may end in one": (["a", "a b"], failing("starts_with", "a "), 1),
    "empty text can match": (["", "a", "b"], failing("matches_regex", "a*"), 1),
    "a boolean is never empty": ([True, False, None], measure("empty_count"), 1),
    "a sum keeps its decimals": (pa.array([Decimal("0.25")] * 3, pa.decimal128(5, 2)), measure("sum"), 0.75),
}


@pytest.fixture(scope="module")
def redshift(request, tmp_path_factory):
    with Redshift(tmp_path_factory.mktemp("engine"), request) as started:
        yield started


@pytest.fixture(scope="module")
def project_of(redshift, tmp_path_factory):
    from tests.adapters.conftest import Project

    return lambda tables: Project(redshift, tables, tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def depot(project_of):
    return project_of({ORDERS: pa.table({"id": [1, 2], "note": ["top secret", None]})})


def test_verdicts(project_of, redshift):
    assert_verdicts(project_of, redshift)


def test_traps(project_of):
    assert_traps(project_of, OWN_TRAPS)


def test_freshness(project_of, redshift):
    test_cases.test_freshness(project_of, redshift)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FILTER (WHERE id > 1) FROM core.orders",
        "SELECT E'a'",
        "SELECT MEDIAN(id * 1.0), COUNT(DISTINCT note) FROM core.orders",
    ],
)
def test_the_stand_in_refuses_what_redshift_lacks(depot, sql):
    with depot.adapter() as adapter, pytest.raises(StatementError, match="redshift_would_refuse_this"):
        adapter.query(sql)


def test_a_pattern_means_the_same_to_an_engine_of_characters_and_to_one_of_bytes():
    draw = random.Random(0)
    atoms = [*"a.é°東$^", r"\W", r"\S", r"\b", "[^é]", "[^a°]", "[à-ÿ]", "[ -é]", r"[\s\S]", r"[^\x00-\x7f]", "(é|a.)"]
    texts = ["".join(draw.choices("aa .é°ĀĿ東😀", k=draw.randrange(4))) for _ in range(150)]
    for _ in range(300):
        chosen = draw.choices(atoms, k=draw.randint(1, 3))
        written = "".join(a if a in ("^", "$", r"\b") else a + draw.choice(["", "", "*", "?", "{2}"]) for a in chosen)
        pattern = regex.whole_value(written).replace(r"\z", r"\Z")
        expected = [bool(re.fullmatch(written, text, re.ASCII)) for text in texts]
        assert [bool(re.search(pattern, text + regex.END_MARK)) for text in texts] == expected, written
        assert [bool(re.search(pattern.encode(), (t + regex.END_MARK).encode())) for t in texts] == expected, written


@pytest.mark.parametrize("kind", ["url", "postgres"])
def test_postgresqls_drivers_serve_too(depot, redshift, kind):
    url = f"postgresql://dq@127.0.0.1:{redshift.server.port}/depot"
    conn = url if kind == "url" else redshift.connection("depot", "postgres")
    entries = [{**one, "entity": "depot.core.orders"} for one in (metric(field="note"), rows("id"))]
    assert depot.check(*entries, connections={"redshift": conn}).verdicts == {
        "null_count": ("fail", 1),
        "rows": ("pass", 0),
    }
    adapter = RedshiftAdapter(Target(conn, timeout=0.5))
    for _ in range(8):  # psycopg would prepare the sixth, and then send DEALLOCATE ALL.
        assert adapter.query("SELECT 1 AS one") == [{"ONE": 1}]
    with pytest.raises(StatementError, match="read-only"):
        adapter.query(redshift.write)
    with pytest.raises(QueryTimeoutError):
        adapter.query(redshift.endless)
    assert not [sql for sql in redshift.server.statements if "DEALLOCATE" in sql]
    # Before 3.3.5, psycopg does not know the name that Redshift gives its own encoding.
    assert redshift.server.logins[-1][b"client_encoding"] == b"utf8"


def test_amazons_driver_has_a_time_limit_and_keeps_no_statement_past_a_rebuild(depot, redshift):
    adapter = RedshiftAdapter(Target(redshift.connection("depot")))
    with closing(adapter), redshift.connect("depot") as session:
        for column in ("1 AS id", "'a'::TEXT AS name"):
            session.execute(f"DROP TABLE IF EXISTS core.rebuilt; CREATE TABLE core.rebuilt AS SELECT {column}")
            (row,) = adapter.query("SELECT * FROM core.rebuilt")
        assert row == {"NAME": "a"}
        assert adapter._with_session(lambda own: own._usock.gettimeout()) == 6 * 3600 + 30


def test_amazons_driver_cancels_from_a_second_session(depot, redshift):
    adapter = RedshiftAdapter(Target(redshift.connection("depot"), timeout=0.5))
    (own,) = adapter.query("SELECT PG_BACKEND_PID() AS pid, CURRENT_SETTING('statement_timeout') AS most")
    with pytest.raises(QueryTimeoutError):
        adapter.query(redshift.endless)
    assert own["MOST"] == "2s"
    assert f"SELECT PG_CANCEL_BACKEND({own['PID']})" in redshift.server.statements


def test_a_users_own_query_group_is_kept(depot, redshift, monkeypatch):
    monkeypatch.setattr(redshift.server, "query_group", "nightly")
    with depot.adapter() as adapter:
        assert list(adapter.query(redshift.tag_query)[0].values()) == ["nightly"]


@pytest.mark.parametrize(
    ("state", "message", "retryable", "shown"),
    [
        ("XX000", "Invalid digit, Value ''t'', Pos 0", False, "Invalid digit, Value '...', Pos 0"),
        ("XX000", "1023", True, "Redshift failed: 1023"),
        ("XX000", "abort query", True, "Redshift failed: abort query"),
        ("XX000", "Query cancelled by WLM", True, "Redshift failed: Query cancelled by WLM"),
        ("57P01", "terminating connection", True, "Redshift failed: terminating connection"),
    ],
)
def test_an_outage_is_told_from_a_refusal(depot, state, message, retryable, shown):
    with depot.adapter() as adapter, pytest.raises(ServiceError) as failure:
        adapter.query(f"DO $$ BEGIN RAISE '{message}' USING ERRCODE = '{state}', DETAIL = 'top secret'; END $$")
    assert (failure.value.retryable, str(failure.value)) == (retryable, shown)


@pytest.mark.parametrize(
    ("native", "family"),
    [("super", "struct"), ("array<int>", "array"), ("string", "string"), ("binary varying", "bytes")],
)
def test_its_own_types_and_those_of_external_tables(native, family):
    assert RedshiftAdapter(Target()).column_type(native).family.value == family


def test_a_table_has_the_name_that_amazons_operators_give_it(monkeypatch):
    # Naming a table connects to nothing.
    server = "dq@sales.abc123.eu-west-1.redshift.amazonaws.com:5439/depot"
    monkeypatch.setenv("AIRFLOW_CONN_SALES", f"redshift://{server}")
    for conn in ("sales", f"postgresql://{server}"):
        found = RedshiftAdapter(Target(conn)).lineage_dataset(ORDERS)
        assert found == ("redshift://sales.eu-west-1:5439", "depot.core.orders")
