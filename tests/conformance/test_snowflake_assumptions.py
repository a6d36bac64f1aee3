"""One probe for each thing about Snowflake that we have inferred and never seen. docs/live-tests.md lists them.

A probe that takes ``answer`` reports what it finds, since the product copes either way.
"""

import json
from contextlib import closing
from decimal import Decimal

import pytest

from airflow_dq_provider.adapters.connections import Connections
from airflow_dq_provider.adapters.snowflake.metadata import read_metadata_of
from airflow_dq_provider.adapters.snowflake.views import read_view_graph
from airflow_dq_provider.dmf.compile import ddl
from airflow_dq_provider.dmf.compile.encoding import NO_DATA, Encoding
from airflow_dq_provider.dmf.compile.naming import ExpectationTag, Signature, function_prefix
from airflow_dq_provider.dmf.deploy.associations import read_attached, read_functions, read_schedule
from airflow_dq_provider.dmf.deploy.error_messages import is_race
from airflow_dq_provider.model.names import SchemaName
from airflow_dq_provider.model.tables import Table
from airflow_dq_provider.publish.snapshots import snapshot_sources
from airflow_dq_provider.spec.schedules import meaning
from airflow_dq_provider.sql import quoting
from airflow_dq_provider.sql.definitions import hash_query
from airflow_dq_provider.sql.expectation import equivalent
from airflow_dq_provider.sql.regex import regex_error
from tests.conformance.scheduled import LONGEST, SYSTEM_COUNTS, add, function, table

matters_to = pytest.mark.matters_to
OWNER = "0123ABCD"
NULLS = "SNOWFLAKE.CORE.NULL_COUNT ON (n)"
RARELY = "USING CRON 0 0 1 1 * UTC"


class Product:
    """The scratch schema, as the product reads it."""

    def __init__(self, scratch, warehouse):
        self.warehouse, self.schema = warehouse, SchemaName(scratch.database, scratch.schema.strip('"'))

    def table(self, name):
        return Table(self.schema.object(name), {})

    def associations(self, name):
        own = self.table(name)
        return list(read_attached(self.warehouse, [own], OWNER).get(own.name, {}).values())

    def stamp(self, name):
        (stamp,) = read_metadata_of(self.warehouse, [self.schema.object(name)]).values()
        return stamp


@pytest.fixture(scope="module")
def product(scratch):
    with closing(Connections().snowflake) as warehouse:
        yield Product(scratch, warehouse)


@pytest.fixture
def idle(scratch):
    """Makes a table whose DMFs are not due before New Year. They are not awaited."""

    def make(name, *targets, **options):
        table(scratch, name, **options, schedule=RARELY)
        scratch.unawaited.add(name if '"' in name else f'"{name.upper()}"')
        if targets:
            scratch.run(add(name, *targets))

    return make


@pytest.fixture
def stored(scratch, attached_probes, measured):
    """The distinct values that a table's scheduled runs have left."""
    return lambda name: {row["VALUE"] for row in scratch.results(name)}


def ids(scratch, name):
    return {row["REF_ID"] for row in scratch.references(name)}


# Defining a DMF


@matters_to("dmf/compile/compiler.py, which passes columns of these types to a DMF as they are declared.")
@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("NUMBER(12,3)", "1.005"),
        ("FLOAT", "0.25"),
        ("TIMESTAMP_TZ(9)", "'2024-03-10 13:30:00.125 +02:00'"),
    ],
)
def test_an_argument_arrives_unchanged(scratch, idle, type_, value):
    name = f"takes_{type_.partition('(')[0]}"
    idle(name, columns=f"n {type_}", values=f"({value})")
    scratch.run(function(f"of_{name}", f"COUNT_IF(n = CAST({value} AS {type_}))", f"n {type_}"))
    scratch.run(add(name, f"{scratch.name}.of_{name} ON (n)"))
    assert scratch.value(f"SELECT {scratch.name}.of_{name}(SELECT n FROM {name})") == 1


@matters_to("dmf/compile/compiler.py, which has no other column to attach to when a table holds only VARIANT.")
def test_a_variant_argument(scratch, answer):
    refusal = scratch.refusal(function("of_variant", "COUNT(n)", "n VARIANT"))
    answer("is refused" if refusal else "is accepted", sandbox="is refused")


@matters_to("dmf/compile/encoding.py, which sends fractions as billionths in case they are rounded.")
def test_a_fraction_from_a_custom_dmf(scratch, idle, answer):
    idle("quarters", values="(5)")
    scratch.run(function("of_quarters", "MAX(n) / 4"))
    value = scratch.value(f"SELECT {scratch.name}.of_quarters(SELECT n FROM quarters)")
    answer({1: "is rounded", Decimal("1.25"): "is kept"}[value], sandbox="is rounded")


@matters_to("sql/quoting.py, which puts users' values and patterns inside a DMF's body.")
@pytest.mark.parametrize(
    ("name", "text"), [("in_dollars", "a\\d'\n"), ("in_quotes", "a\\d'\n$$")], ids=["$$", "quotes"]
)
def test_a_literal_in_a_body_is_unescaped_once(scratch, idle, name, text):
    idle(name, columns="t VARCHAR", values=f"({quoting.text(text)})")
    body = quoting.body(f"SELECT MAX(LENGTH(t)) FROM r WHERE t = {quoting.text(text)}")
    scratch.run(f"CREATE DATA METRIC FUNCTION of_{name}(r TABLE(t VARCHAR)) RETURNS NUMBER AS {body}")
    assert scratch.value(f"SELECT {scratch.name}.of_{name}(SELECT t FROM {name})") == len(text)


@matters_to(
    "dmf/deploy/associations.py, which knows our functions by the end of their comments, after the user's description."
)
def test_a_long_comment_reads_back_whole(scratch, product):
    name, signature = f"{function_prefix(OWNER)}COMMENTED", Signature(OWNER, "0", ("NUMBER",))
    comment = f"COMMENT = '{'Words. ' * 600}{signature}'"
    scratch.run(function(name, "COUNT(n)").replace(" AS $$", f" {comment} AS $$"))
    assert read_functions(product.warehouse, product.schema, OWNER)[product.schema.object(name)] == [signature]


@matters_to("the scripts of the datahub style, which say CREATE OR REPLACE. apply detaches first.")
def test_replacing_an_attached_dmf(scratch, idle, answer):
    scratch.run(function("of_replaced", "COUNT(n)"))
    idle("replaced", f"{scratch.name}.of_replaced ON (n)")
    refusal = scratch.refusal(function("of_replaced", "MAX(n)", verb="CREATE OR REPLACE"))
    left = [row["SCHEDULE_STATUS"] for row in scratch.references("replaced")]
    answer("is refused" if refusal else f"leaves the associations {left}", sandbox="is refused")


# Attaching


@matters_to("dmf/deploy/sync.py, which plans again when another apply has got there first.")
def test_adding_twice(scratch, idle, answer):
    idle("twice", f"{NULLS} EXPECTATION one (VALUE = 0)")
    refusal = scratch.refusal(add("twice", f"{NULLS} EXPECTATION one (VALUE = 0)"))
    assert len(ids(scratch, "twice")) == 1
    assert not refusal or is_race(refusal), refusal
    answer("is refused" if refusal else "does nothing", sandbox="is refused")


@matters_to("dmf/deploy/executor.py, which sends a table's additions together, and singly if that fails.")
def test_one_bad_dmf_among_several(scratch, idle, answer):
    idle("several")
    refusal = scratch.refusal(add("several", NULLS, "SNOWFLAKE.CORE.NULL_COUNT ON (absent)"))
    assert refusal
    assert not is_race(refusal), refusal
    answer("leaves the others attached" if ids(scratch, "several") else "stops them all", sandbox="stops them all")


@matters_to(
    "dmf/compile/naming.py and dmf/deploy/planner.py: "
    "an expectation's name says that it is ours, and its text its threshold."
)
def test_an_expectation_reads_back_with_its_meaning(idle, product, answer):
    tag = ExpectationTag("0123456789AB", variant="CDEF")
    written = f"VALUE = {NO_DATA} OR (VALUE >= -0.5 AND VALUE <= {10**37 + 1})"
    idle("expecting", f"{NULLS} EXPECTATION {tag.name(OWNER, 'long ' * 20)} ({written})")
    ((read,),) = (association.expectations for association in product.associations("EXPECTING"))
    assert read.tag == tag
    assert equivalent(read.expression, written), read.expression
    answer("as written" if read.expression == written else "respelt", sandbox="respelt")


@matters_to("dmf/deploy/associations.py and dmf/compile/ddl.py, for 'type: dmf' with ACCEPTED_VALUES.")
def test_a_lambda_is_no_column_and_is_dropped_unnamed(scratch, idle, product):
    idle("accepting", "SNOWFLAKE.CORE.ACCEPTED_VALUES ON (n, n -> n IN (1, 2))")
    (association,) = product.associations("ACCEPTING")
    assert association.target.columns == ("N",)
    scratch.run(ddl.detach(product.table("ACCEPTING"), association.target))
    assert ids(scratch, "accepting") == set()


@matters_to("dmf/deploy/associations.py, which must get past other people's DMFs on two tables.")
def test_a_second_table_argument(scratch, idle, product, answer):
    idle("parent")
    target = f"SNOWFLAKE.CORE.REFERENTIAL_INTEGRITY_COUNT ON (n, TABLE({scratch.name}.parent(n)))"
    idle("child", target)
    (association,), (row,) = product.associations("CHILD"), scratch.references("child")
    scratch.run(f"ALTER TABLE child DROP DATA METRIC FUNCTION {target}")
    assert association.target.columns[0] == "N"
    domains = ", ".join(one["domain"] for one in json.loads(row["REF_ARGUMENTS"]))
    answer(f"reads back as {domains}", sandbox="reads back as COLUMN, TABLE, COLUMN")


@matters_to("dmf/deploy/associations.py, which matches associations to tables and columns by name.")
def test_names_that_need_quotes(scratch, idle, product, answer):
    idle('"Odd one"', 'SNOWFLAKE.CORE.NULL_COUNT ON ("Unit Price")', columns='"Unit Price" NUMBER')
    assert [one.target.columns for one in product.associations("Odd one")] == [("Unit Price",)]
    (row,) = scratch.references('"Odd one"')
    answer(f"read back as {row['REF_ENTITY_NAME']}", sandbox='read back as "Odd one"')


@matters_to("spec/schedules.py. Otherwise every apply sets the schedule again, and missed runs go unnoticed.")
@pytest.mark.parametrize("schedule", [*(f"{minutes} MINUTE" for minutes in (5, 15, 720, 1440)), ""], ids=repr)
def test_a_schedule_reads_back_with_its_meaning(scratch, idle, product, schedule):
    name = f"EVERY_{schedule.replace(' ', '_')}"
    idle(name)
    # A new association takes the schedule at once, but an empty one may be there only to stop those that exist.
    steps = [f"ALTER TABLE {name} SET DATA_METRIC_SCHEDULE = '{schedule}'", add(name, NULLS)]
    scratch.run(*(steps if schedule else reversed(steps)))
    read = [read_schedule(product.warehouse, product.table(name).name)]
    read += [one.schedule for one in product.associations(name) if schedule or "PENDING" not in one.status]
    scratch.detach_all(name)
    assert {meaning(one) for one in read} == {meaning(schedule)}, read


@matters_to("every DMF on a table that is loaded in place: nothing applies again after such a load.")
def test_loads_keep_associations(scratch, idle):
    idle("reloaded", NULLS)
    (before,) = ids(scratch, "reloaded")
    for load in ("DELETE FROM reloaded", "TRUNCATE TABLE reloaded", "INSERT OVERWRITE INTO reloaded SELECT 2"):
        scratch.run(load)
        assert ids(scratch, "reloaded") == {before}, load


@matters_to(
    "dmf/results/new_results.py, which would take the old table's result for the new one's, and publish/dmfs.py."
)
def test_a_rebuilt_table_gets_new_association_ids(scratch, idle, product, answer):
    idle("rebuilt", NULLS)
    (before,) = ids(scratch, "rebuilt")
    scratch.run("CREATE OR REPLACE TABLE rebuilt (n NUMBER) COPY GRANTS AS SELECT 2")
    assert ids(scratch, "rebuilt") == set()
    kept = meaning(read_schedule(product.warehouse, product.table("REBUILT").name)) == meaning(RARELY)
    scratch.run(f"ALTER TABLE rebuilt SET DATA_METRIC_SCHEDULE = '{RARELY}'", add("rebuilt", NULLS))
    (after,) = ids(scratch, "rebuilt")
    assert after != before
    answer("and keeps its schedule" if kept else "and loses its schedule", sandbox="and loses its schedule")


@matters_to("dmf/results/new_results.py, which would take a clone's results for the original's, and to cost.")
def test_a_clone_gets_new_association_ids(scratch, idle, answer):
    idle("original", NULLS)
    scratch.unawaited.add('"CLONED"')
    scratch.run("CREATE TABLE cloned CLONE original")
    (row,) = scratch.references("cloned")
    assert row["REF_ID"] not in ids(scratch, "original")
    answer(f"which are {row['SCHEDULE_STATUS']}", sandbox="which are STARTED")


# Running on a schedule


@matters_to("dmf/compile/encoding.py, whose markers and billionths take up to 38 digits.")
def test_a_result_keeps_38_digits(stored):
    for position, number in enumerate(LONGEST):
        assert {Decimal(value) for value in stored(f"long_{position}")} == {number}


@matters_to("metrics/catalog.py, which uses these system DMFs for counts that are 0 on no rows.")
def test_system_counts_of_no_rows_are_stored_as_0(scratch, stored):
    found = {(row["METRIC_NAME"], Encoding.PLAIN.decode(row["VALUE"]).value) for row in scratch.results("no_rows")}
    assert found == {(name, 0) for name in SYSTEM_COUNTS}


@matters_to("dmf/compile/encoding.py, which gives 'no data' a marker in case NULL is stored as 0.")
def test_a_null_result(stored, answer):
    (value,) = stored("only_null")
    answer(f"is stored as {value}", sandbox="is stored as 0")


@matters_to("dmf/results/status.py, which finds a failing DMF by its silence. A 0 would read as no failures.")
def test_a_failed_run_leaves_no_value(stored, answer):
    found = stored("failing")
    assert {Encoding.PLAIN.decode(value).value for value in found} <= {None}
    answer("but a row" if found else "and no row", sandbox="and no row")


@matters_to("dmf/compile/encoding.py, which parses the text of a stored FLOAT for 'type: dmf'.")
def test_a_float_result(stored, answer):
    (text,) = stored("floats")
    assert Encoding.PLAIN.decode(text).value == Decimal("0.00025")
    answer(f"arrives as {text}", sandbox="arrives as 2.500000000000000e-04")


@matters_to(
    "dmf/compile/dialect.py, which takes the scheduled time for now, as future_timestamp_count does on every schedule."
)
def test_a_run_after_a_change_is_scheduled_near_it(stored):
    delays = sorted(map(int, stored("changing")))
    assert delays
    assert -60 <= delays[0] <= delays[-1] <= 3600


@matters_to("users' filters and statements that mix times with and without a zone. Our own SQL names its zones.")
def test_the_zone_of_scheduled_runs(stored, answer):
    (seconds,) = stored("midnight")
    answer(f"is UTC{-int(seconds) / 3600:+g} in winter", sandbox="is UTC-8 in winter")


@matters_to("dmf/results/results_query.py, when a role that lacks the view reads the last results of a replaced DMF.")
def test_results_of_a_removed_association(scratch, stored, answer):
    assert stored("removed")
    scratch.detach_all("removed")
    answer(f"are {'shown' if stored('removed') else 'hidden'} by the function", sandbox="are hidden by the function")


# Metadata and SQL


@matters_to("adapters/snowflake/metadata.py: freshness from metadata would pass after every apply.")
def test_attaching_is_not_taken_for_a_load(scratch, idle, product, answer):
    idle("altered")
    scratch.run("INSERT INTO altered VALUES (2)")
    before = product.stamp("ALTERED")
    scratch.run(add("altered", NULLS))
    after = product.stamp("ALTERED")
    assert after.written <= before.altered
    moved = [name for name in ("altered", "ddl", "token") if getattr(after, name) != getattr(before, name)]
    answer(f"and moves {moved}", sandbox="and moves ['altered', 'ddl', 'token']")


@matters_to("adapters/snowflake/change_sources.py, which has only the change token to tell a view's age by.")
def test_a_views_change_token_is_the_time_of_the_load(scratch, idle, product):
    idle("beneath")
    scratch.run("CREATE VIEW above AS SELECT n FROM beneath", "INSERT INTO beneath VALUES (2)")
    assert product.stamp("ABOVE").committed == pytest.approx(product.stamp("BENEATH").altered, abs=60 * 10**6)


@matters_to("adapters/snowflake/views.py and collect, which find a view's tables in its definition.")
def test_a_views_definition_names_its_tables(scratch, idle, product):
    idle("named", values="(1), (2), (3)")
    scratch.run("CREATE VIEW naming COMMENT = 'FROM elsewhere' AS SELECT n FROM named")
    view = product.table("NAMING").name
    graph = read_view_graph(product.warehouse, [view])
    assert [one.metadata.rows for name, one in graph.objects.items() if name != view] == [3]


@matters_to("publish/snapshots.py. Otherwise a published view always looks edited, and each run replaces it.")
def test_a_views_query_reads_back_with_its_meaning(scratch, idle, product):
    idle("source")
    query, view = f"select n, 'a  b' as t -- why\nfrom {scratch.name}.source", product.table("SHOWN").name
    scratch.run(f"CREATE OR REPLACE VIEW shown (n, t COMMENT 'as is') COPY GRANTS COMMENT = 'as it was' AS\n{query}")
    graph = read_view_graph(product.warehouse, [view])
    assert snapshot_sources(product.warehouse, graph)[view].query_hash == hash_query(query)


@matters_to("publish/swap.py, which promises readers the old rows or the new, whole.")
def test_a_failed_overwrite_keeps_the_old_rows(scratch, idle):
    idle("published", values="(1), (0)")
    assert "Division by zero" in scratch.refusal("INSERT OVERWRITE INTO published SELECT 5 / n FROM published")
    assert scratch.rows("SELECT n FROM published ORDER BY n") == [{"N": 0}, {"N": 1}]


@matters_to("sql/regex.py, which lets these patterns through validate.")
def test_the_patterns_that_we_allow_work(scratch):
    texts = {r"\t\n\r\f\v": "\t\n\r\f\v", r"\x41": "A", r"[[:word:]]+": "a_1", r"[\d-]+": "1-2", "a{1000}": "a" * 1000}
    for pattern, text in texts.items():
        assert regex_error(pattern) is None
        assert scratch.value(f"SELECT REGEXP_LIKE({quoting.text(text)}, {quoting.text(pattern)})"), pattern


@matters_to("sql/regex.py, which refuses these patterns in validate.")
def test_patterns_beyond_posix(scratch, answer):
    patterns = ("(?:a)", "(?i)A", "(?=a)a", r"\Aa")
    assert all(map(regex_error, patterns))
    taken = [one for one in patterns if not scratch.refusal(f"SELECT REGEXP_LIKE('a', {quoting.text(one)})")]
    answer(f"are accepted: {taken}" if taken else "are refused", sandbox="are refused")
