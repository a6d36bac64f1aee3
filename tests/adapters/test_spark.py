"""What is Spark's alone: sessions, catalogs, files and frames. The user's session has hostile settings throughout."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet
import pytest

import airflow_dq_provider as dq
from airflow_dq_provider.adapters.base import QueryTag
from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.adapters.database import Database
from airflow_dq_provider.adapters.spark import sessions
from airflow_dq_provider.model.errors import InvalidInputError, ServiceError
from airflow_dq_provider.model.names import ObjectName
from tests.support.engines.spark import HOSTILE, connect_url, require_java, running
from tests.support.files import metric, query, rows, volume

pytestmark = pytest.mark.spark
NAN = float("nan")


@pytest.fixture
def spark():
    return running()


@pytest.fixture(params=["classic", "connect"])
def users(request, spark):
    """A session of the user's, of each kind."""
    session = spark.newSession() if request.param == "classic" else sessions.remote(connect_url())
    yield session
    sessions.release(session)


@pytest.fixture(params=["classic", "connect"])
def conn(request, spark):
    return None if request.param == "classic" else connect_url()


def check(*entries, entity="t", **options):
    run = dq.check([{"entity": entity, **entry} for entry in entries], **{"platform": "spark", **options}).to_dict()
    results = {result["name"]: result for result in run["results"]}
    return SimpleNamespace(
        values={name: one["message"] if one["status"] == "error" else one["value"] for name, one in results.items()},
        results=results,
        warnings=" ".join(problem["message"] for problem in run["problems"]),
    )


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pyarrow.parquet.write_table(pa.table(content), folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_frame_is_checked_in_its_own_session_which_stays_as_it_was(users):
    users.conf.set("spark.sql.parser.escapedStringLiterals", "true")
    users.sql("SELECT 1L AS id").createTempView("known")
    frame = users.sql(
        "SELECT id, CONCAT('$', '{spark.app.name}') AS Note, TIMESTAMP'2024-03-10 12:00:00Z' AS at FROM range(3)"
    ).cache()
    before = users.conf.getAll
    ran = check(
        volume(filters="at = '2024-03-10 12:00'"),
        rows("note", "equal_to", "${spark.app.name}"),
        rows("note", "matches_regex", r"\$\{\w+\..*", name="regex"),
        rows("id", name="known", condition={"type": "references", "entity": "known", "field": "id"}),
        query("SELECT MAX(ID) FROM t"),
        frames={"t": frame},
    )
    assert ran.values == {"volume": 3, "rows": 0, "regex": 0, "known": 2, "query": 2}
    assert {key: users.conf.get(key) for key in HOSTILE} == HOSTILE
    assert users.conf.getAll == before
    assert [view.viewName for view in users.sql("SHOW VIEWS").collect()] == ["known"]
    assert frame.storageLevel.useMemory
    frame.unpersist()


def test_a_spark_frame_needs_no_platform_and_takes_no_connection(spark):
    frames = {"t": spark.range(2)}
    assert check(volume(), frames=frames, platform=None).values == {"volume": 2}
    with pytest.raises(InvalidInputError, match="its own session"):
        check(volume(), frames=frames, conn=connect_url())


def test_tables_and_views_of_the_active_session_are_found_from_any_thread(spark):
    spark.sql("CREATE SCHEMA IF NOT EXISTS mart")
    for table, count in (("mart.sales", 1), ("default.sales", 2), ("default.stock", 3)):
        spark.range(count).write.mode("overwrite").saveAsTable(table)
    spark.range(4).createTempView("Sales")
    spark.range(5).createGlobalTempView("shared")
    counts = {"mart.sales": 1, "spark_catalog.default.sales": 2, "stock": 3, "Sales": 4, "global_temp.shared": 5}
    try:
        with ThreadPoolExecutor(1) as pool:
            ran = pool.submit(check, *(volume(name=name, entity=name) for name in (*counts, "mart.sale"))).result()
    finally:
        spark.catalog.dropTempView("Sales")
        spark.catalog.dropGlobalTempView("shared")
    assert "Did you mean 'sales'?" in ran.values.pop("mart.sale")
    assert ran.values == counts


def test_collations_padding_and_wide_numbers(spark):
    spark.sql("DROP TABLE IF EXISTS odd")
    spark.sql(
        "CREATE TABLE odd (word STRING COLLATE UTF8_LCASE, code CHAR(4), n DECIMAL(38, 0), d DECIMAL(38, 10), "
        "big BIGINT) USING parquet"
    )
    spark.sql(
        "INSERT INTO odd VALUES ('a', 'x', 2, 0.000000002, -9007199254740993), "
        "('A', 'xy', 1, 0.000000004, -9007199254740997), ('a', 'x', 1, 12345678901.0000000001, 5), "
        "('a', 'x', 1, -12345678901.0000000001, -9007199254740991)"
    )
    assert check(
        rows("word", "equal_to", "a", name="case"),
        metric("unique_count", "word"),
        metric("max_length", "code"),
        rows("n", "less_than_or_equal_to", 1.6, name="fraction"),
        metric("median", "d", name="small"),
        metric("median", "big", name="big"),
        metric("sum", "big"),
        entity="odd",
    ).values == {
        "case": 1,
        "unique_count": 2,
        "max_length": 2,
        "fraction": 1,
        "small": 3e-9,
        "big": -9007199254740992,
        "sum": -27021597764222976,
    }


def test_parquet_statistics_hide_no_nan(spark, tmp_path):
    write(tmp_path, {"t.parquet": {"x": [1.0, NAN, 2.0]}})
    files = {"t": tmp_path / "t.parquet"}
    assert check(volume(), files=files, partition="x > 5").values == {"volume": 1}
    result = check(rows("x", "less_than", 5), files=files, show_rows=5).results["rows"]
    assert (result["value"], result["rows"]) == (1, [{"x": "nan"}])


def test_a_long_text_does_not_end_spark_in_a_regular_expression(spark):
    ran = check(
        rows("s", "matches_regex", "(a|bc)*", name="group"),
        rows("s", "matches_regex", "((a|(b|c))+|d)*", name="short", filters="LENGTH(s) <= 1000"),
        rows("s", "matches_regex", "[abc]*", name="class"),
        frames={"t": pa.table({"s": ["abc" * 20_000, "abc" * 333]})},
    )
    assert "repeated group" in ran.values.pop("group")
    assert ran.values == {"short": 0, "class": 0}


def test_patterns_and_partitions(conn, tmp_path):
    folder = tmp_path / "id=a [b] {c} 100%"
    write(folder, {"in/y=1/m=2/a.parquet": {"id": [1]}, "in/y=3/m=4/b.parquet": {"id": [2], "late": [7]}})
    write(
        folder, {"in/y=3/m=4/notes.txt": "no rows", "mixed/a.parquet": {"id": [1]}, "mixed/y=1/b.parquet": {"id": [1]}}
    )
    patterns = {"deep": "in/**/*.parquet", "one": "in/y=1/*/a.parquet", "plain": "mixed/a.parquet"}
    patterns |= {"none": "in/**/*.pq", "gone": "gone.parquet", "mixed": "mixed/**/*.parquet"}
    write(folder, {"dq.yml": json.dumps({"platform": "spark", "files": patterns})})
    entries = [
        *(volume(name=name, entity=name) for name in patterns),
        *(
            metric("sum", field, name=f"{name}.{field}", entity=name)
            for name, field in (("deep", "y"), ("one", "m"), ("plain", "id"))
        ),
        metric("null_count", "late", entity="deep"),
    ]
    write(folder, {"checks.yml": json.dumps({"version": 1, "assertions": entries})})
    results = dq.check(folder, conn=conn).to_dict()["results"]
    found = {one["name"]: one["message"] if one["status"] == "error" else one["value"] for one in results}
    assert "no file matches" in found.pop("none")
    assert "no file matches" in found.pop("gone")
    assert "same key=value folders" in found.pop("mixed")
    assert found == {"deep": 2, "one": 1, "plain": 1, "deep.y": 4, "one.m": 2, "plain.id": 1, "null_count": 1}


def test_text_files_and_their_options(conn, tmp_path):
    write(
        tmp_path,
        {
            "saved.csv": '\ufeffID;Note;At\r\n1;"a;""b""\nc";2024-03-10 21:00:00\r\n;;\r\n2;;2024-03-10 20:00:00\r\n',
            "other.csv": "007|'é|x'|10/03/2024\nNA||11/03/2024\n".encode("latin-1"),
            "zoned.csv": "id,at\n1,2024-03-10T21:00:00+09:00\n",
            "t.jsonl": '{"id": 1, "a b": {"c d": [1]}, "zip": "1234"}\n{"id": 2, "day": "2024-03-10"}\n',
        },
    )
    other = {"delimiter": "|", "header": False, "quote": "'", "encoding": "latin-1", "null_values": "NA"}
    other |= {"types": {"_c0": "VARCHAR"}, "date_format": "dd/MM/yyyy"}
    files = {
        "t": {"path": str(tmp_path / "saved.csv"), "delimiter": ";"},
        "other": {"path": str(tmp_path / "other.csv"), **other},
        "zoned": tmp_path / "zoned.csv",
        "lines": {"path": str(tmp_path / "t.jsonl"), "types": {"day": "DATE"}},
    }
    ran = check(
        metric("sum", "id"),
        volume(),
        rows("note", "equal_to", 'a;"b"\nc', name="quoted"),
        metric("future_timestamp_count", "at", timezone="Asia/Tokyo"),
        rows("at", "equal_to", "2024-03-10 12:00", name="zoned", entity="zoned"),
        rows("_c0", "equal_to", "007", name="typed", entity="other"),
        rows("_c1", "equal_to", "é|x", name="encoded", entity="other", exclude_nulls=False),
        rows("_c2", "less_than", "2024-03-11", name="dated", entity="other"),
        rows("day", "equal_to", "2024-03-10", name="json", entity="lines", filters="zip IS NULL"),
        files=files,
        conn=conn,
        now="2024-03-10T11:30:00Z",
    )
    assert ran.values == {
        "sum": 3,
        "volume": 2,
        "quoted": 0,
        "future_timestamp_count": 1,
        "typed": 0,
        "encoded": 1,
        "dated": 1,
        "json": 0,
        "zoned": 0,
    }
    assert "skipped 1 row" in ran.warnings


def test_text_assertions_see_the_text_of_a_column_whose_type_was_guessed(conn, tmp_path):
    lines = "phone,zip,day,at,short\n+4712345678,007,10/03/2024,2024-03-10T10:00:00,31/12/24\n,,,,\n"
    write(tmp_path, {"k=01/on=2024-03-10/t.csv": lines, "t.jsonl": '{"n": 12}\n'})
    ran = check(
        rows("phone", "length_less_than", 11, name="long", filters="zip = 7 AND k = 1"),
        rows("zip", "matches_regex", "[0-9]{3}", name="zip"),
        rows("day", "starts_with", "10/", name="starts"),
        rows("day", "less_than", "2024-03-10", name="dated"),
        rows("at", "less_than", "2024-03-10 10:00", name="timed"),
        rows("short", "less_than", "2024-06-01", name="short"),
        metric("max_length", "k", filters="DAY(`on`) = 10"),
        metric("invalid_numeric_type_cast_count", "n", name="json", entity="u"),
        volume(),
        files={"t": {"path": str(tmp_path / "*/*/t.csv"), "date_format": "dd/MM/yyyy"}, "u": tmp_path / "t.jsonl"},
        conn=conn,
    )
    assert "short is string" in ran.values.pop("short")
    assert ran.values == {
        "long": 1,
        "zip": 0,
        "starts": 0,
        "dated": 1,
        "timed": 1,
        "max_length": 2,
        "json": 0,
        "volume": 1,
    }


def test_a_column_is_never_checked_in_place_of_its_namesake(spark):
    for names in (["A", "a"], ["a", "a"]):
        ran = check(rows("a", "greater_than", 0, name="a"), frames={"t": pa.table([[1], [-1]], names=names)})
        assert ran.results["a"]["status"] == "error"


BAD_FILES = {
    "short.csv": ("a,b\n1,secret\n2\n", {}, "too few cells"),
    "long.csv": ("a,b\n1,2\n3,4,secret\n", {"empty_rows": "keep"}, "too many"),
    "twice.csv": ("a,b\n1,secret\na,b\n", {}, "header comes again in 1 row"),
    "year.csv": ("a,b\n31/12/24,2\n", {"types": {"a": "DATE"}, "date_format": "dd/MM/yyyy"}, "another type"),
    "typed.csv": ("a,b\nsecret,2\n", {"types": {"a": "INT"}, "empty_rows": "keep"}, "another type"),
    "broken.jsonl": ('{"a": 1}\n{"a": secret\n', {}, "broken JSON"),
    "cut.parquet": ("PAR1 secret", {}, "not Parquet"),
    "semicolons.csv": ("a;b\n1;2\n", {}, "delimiter"),
    "skip.csv": ("a,b\n", {"skip": 1}, "cannot take skip"),
    "decimal.csv": ("a,b\n", {"decimal": ","}, "decimal comma"),
    "union.csv": ("a,b\n", {"union_by_name": True}, "union_by_name: true"),
    "nulls.csv": ("a,b\n", {"null_values": ["NA", "-"]}, "null_values"),
    "unknown.csv": ("a,b\n1,2\n", {"types": {"c": "INT"}}, "not a column"),
}


def test_a_bad_file_is_an_error_that_shows_no_value(conn, tmp_path, capfd):
    write(tmp_path, {name: text for name, (text, _, _) in BAD_FILES.items()})
    files = {f'"{name}"': {"path": str(tmp_path / name), **options} for name, (_, options, _) in BAD_FILES.items()}
    ran = check(
        *(metric("null_count", "a", name=name, entity=f'"{name}"') for name in BAD_FILES), files=files, conn=conn
    )
    assert {name: said for name, said in ran.values.items() if BAD_FILES[name][2] not in str(said)} == {}
    assert "secret" not in str(ran.values) + "".join(capfd.readouterr())


def test_the_frames_of_other_libraries(conn):
    import polars as pl

    noon = datetime(2024, 3, 10, 12, tzinfo=timezone.utc)
    table = pa.table(
        {
            "id": pa.array([1, 200], pa.uint8()),
            "kind": pa.array(["a", None]).dictionary_encode(),
            "note": ["x", "y"],
            "price": [Decimal("1.5"), None],
            "naive": [noon.replace(tzinfo=None)] * 2,
            "zoned": [noon] * 2,
            "nothing": pa.nulls(2),
        }
    )
    frames = {"arrow": table, "pandas": table.to_pandas().set_axis(["a", "b"]), "polars": pl.from_arrow(table).lazy()}
    entries = [
        metric("sum", "id"),
        metric("null_count", "kind"),
        metric("negative_count", "nothing"),
        metric("future_timestamp_count", "naive", timezone="America/Lima"),
        rows("zoned", "equal_to", "2024-03-10 12:00"),
    ]
    named = [{**entry, "entity": name, "name": f"{name} {at}"} for name in frames for at, entry in enumerate(entries)]
    ran = check(*named, frames=frames, conn=conn, now=noon)
    assert ran.values == {f"{name} {at}": value for name in frames for at, value in enumerate([201, 1, 0, 2, 0])}


def test_500_assertions_take_one_scan_and_a_person_can_run_the_failing_rows_query(spark, tmp_path, monkeypatch):
    write(tmp_path, {"t.parquet": {"n": range(1000), "word": list(map(str, range(1000)))}})
    sent, send = [], Database.query
    monkeypatch.setattr(Database, "query", lambda self, sql, **options: sent.append(sql) or send(self, sql, **options))
    entries = [rows("n", "greater_than_or_equal_to", at, name=f"from {at}") for at in range(497)]
    others = [metric("median", "n"), metric("unique_count", "word"), metric("sum", "n")]
    run = dq.check(
        [{"entity": "t", **entry} for entry in (*entries, *others)],
        platform="spark",
        files={"t": tmp_path / "t.parquet"},
    )
    assert [one["value"] for one in run.to_dict()["results"]] == [*range(497), 499.5, 1000, 499500]
    (statement,) = (sql for sql in sent if "DQ_PART" in sql)
    assert spark.sql(f"EXPLAIN {statement}").first()[0].count("FileScan") == 1
    assert spark.sql(run.results[3].failing_rows_query).count() == 3


def test_jobs_are_tagged_with_the_project_and_the_task(spark, conn):
    task = f"dag.task_{bool(conn)}"
    adapter = Connections([conn] if conn else [], tag=QueryTag("sales", task)).adapter("spark")
    adapter.query("SELECT SUM(id) FROM range(9)")
    adapter.close()
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    job = context.statusStore().jobsList(None).head()
    assert f"airflow-dq sales {task}" in f"{job.description()} {job.jobTags()}"


def test_a_sensor_sees_files_that_arrive_and_lineage_has_the_tables_folder(spark, conn, tmp_path):
    write(tmp_path, {"a.parquet": {"id": [1]}})
    spark.sql("DROP TABLE IF EXISTS landing")
    spark.sql(f"CREATE TABLE landing USING parquet LOCATION '{tmp_path}'")
    adapter, name = Connections([conn] if conn else []).adapter("spark"), ObjectName("", "", "landing")
    for count in (1, 2):
        assert adapter.query(f"SELECT COUNT(*) AS n FROM {adapter.from_clause(name)}") == [{"N": count}]
        write(tmp_path, {"b.parquet": {"id": [2]}})
    assert adapter.lineage_dataset(name) == ("file", str(tmp_path))
    adapter.close()


def test_an_airflow_connection(spark, monkeypatch):
    connection = {"conn_type": "spark_connect", "host": "sc://127.0.0.1", "login": "d q", "extra": {"use_ssl": False}}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({**connection, "port": int(connect_url().rpartition(":")[2])}))
    assert check(volume(), frames={"t": pa.table({"id": [1]})}, conn="lake").values == {"volume": 1}


def test_a_server_that_is_down_is_an_outage_and_its_token_stays_hidden():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match="Cannot connect to Spark") as failure:
            check(volume(), conn=f"sc://127.0.0.1:{closed.getsockname()[1]}/;token=hush")
    assert failure.value.retryable
    assert "hush" not in str(failure.value)


def test_without_a_session_the_command_starts_one_and_leaves_nothing_behind(tmp_path):
    require_java()
    entries = [volume(entity="t"), volume(name="cast", entity="t", filters="CAST(note AS INT) > 0")]
    write(tmp_path, {"t.csv": "id,note\n1,secret\n", "checks.yml": json.dumps({"version": 1, "assertions": entries})})
    command = "check checks.yml --platform spark --file t=t.csv --format json"
    ran = subprocess.run(
        [sys.executable, "-m", "airflow_dq_provider", *command.split()],
        cwd=tmp_path,
        env={**os.environ, "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert [result["status"] for result in json.loads(ran.stdout)["results"]] == ["pass", "error"]
    assert "secret" not in ran.stdout + ran.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checks.yml", "t.csv"]
