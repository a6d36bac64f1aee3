"""The probes of ``doctor --probe``, one test each, and two more that need a whole schema to themselves."""

import pytest

from airflow_dq_provider.diagnose.probes.catalog import PROBES
from airflow_dq_provider.sandbox.snowflake.assumptions import Assumption
from tests.conformance.settled_by import SETTLED_BY
from tests.support import live
from tests.support.command import invoke
from tests.support.scratch import scratch_schema

NEEDS_THE_SCHEDULER = True
NAMES = [probe.name for probe in PROBES]
SKIPPED_ON_THE_SANDBOX = ("dmfs_of_the_schema", "edition_without_dmfs")
SANDBOX_GRANTS = """
    CREATE ROLE reader;
    GRANT USAGE ON DATABASE sandbox TO ROLE reader;
    GRANT EXECUTE DATA METRIC FUNCTION ON ACCOUNT TO ROLE reader;
"""


def probed(schema, names, *flags):
    chosen = [word for name in names for word in ("--select", name)]
    ran = invoke("doctor", "--probe", schema.name, "--format", "json", *chosen, *flags)
    assert "probes" in ran.json, ran.out + ran.err
    assert schema.tables() == {}, ran.err
    assert "could not be dropped" not in ran.said(), ran.err
    return {finding["name"]: finding for finding in ran.json["probes"]}


@pytest.fixture(scope="module")
def own_schema(scratch, services, mark):
    """Makes a schema beside the scratch one, for a test that changes it or expects to find it empty."""
    yield lambda suffix: scratch_schema(scratch.database, f"{mark}_{suffix}")
    if services:  # sqlfluff is there to judge the product's DDL, and the probes' is sometimes wrong on purpose.
        services.snowflake.statements.clear()


@pytest.fixture(scope="module")
def findings(request, own_schema, services, pytestconfig):
    """Runs the probes of the chosen tests together, so that they share one wait."""
    names = [item.callspec.params["name"] for item in request.session.items if "findings" in item.fixturenames]
    if run := live.of(pytestconfig):
        run.say(f"Running {len(names)} probes, which wait up to {run.wait // 60} minutes.")
    else:
        services.execute(SANDBOX_GRANTS)
    reader, seconds = (run.reader_role, run.wait or 1) if run else ("reader", 4 * 3600)
    with own_schema("PROBES") as schema:
        if reader:
            schema.run(f"GRANT USAGE ON SCHEMA {schema.name} TO ROLE {reader}")
        return probed(schema, names, "--timeout", f"{seconds}s", *(["--reader-role", reader] if reader else []))


@pytest.mark.parametrize("name", NAMES)
def test_probe(name, findings, request, pytestconfig):
    finding = findings[name]
    status, observed = finding["status"], finding["observed"]
    if status == "skipped" and (live.of(pytestconfig) or name in SKIPPED_ON_THE_SANDBOX):
        pytest.skip(observed)
    assert status != "broken", f"We assume: {finding['assumption']}\n{observed}\nEffect: {finding['consequence']}"
    assert status in ("held", "recorded"), observed
    unlike = [one for one, (probe, words) in SETTLED_BY.items() if probe == name and words not in observed]
    assert live.of(pytestconfig) or not unlike, observed
    difference = f" (unlike the sandbox's {', '.join(unlike)})" if unlike else ""
    request.node.user_properties.append(("answer", observed + difference))


def test_dmfs_of_a_whole_schema(own_schema):
    with own_schema("WATCHED") as schema:
        dmf = "DATA METRIC FUNCTION SNOWFLAKE.CORE.ROW_COUNT ON ()"
        refusal = schema.refusal(f"ALTER SCHEMA {schema.name} ADD {dmf}")
        if refusal and "privilege" in refusal:
            pytest.skip(f"It needs MANAGE DATA QUALITY on the account: {refusal}")
        assert not refusal
        (finding,) = probed(schema, ["dmfs_of_the_schema"]).values()
    assert finding["status"] == "held", finding


@pytest.mark.matters_to("doctor, which prints grants on ALL DATA METRIC FUNCTIONS.")
def test_grants_on_all_functions(own_schema, answer):
    with own_schema("GRANTS") as schema:
        role = schema.value("SELECT CURRENT_ROLE()")
        schema.run("CREATE DATA METRIC FUNCTION one(r TABLE(n NUMBER)) RETURNS NUMBER AS $$SELECT COUNT(n) FROM r$$")

        def is_covered_by(kind):
            schema.run(f'GRANT USAGE ON ALL {kind} IN SCHEMA {schema.name} TO ROLE "{role}"')
            usable = (row for row in schema.rows(f'SHOW GRANTS TO ROLE "{role}"') if row["PRIVILEGE"] == "USAGE")
            return any(row["NAME"].startswith(f"{schema.name}.") for row in usable)

        answer("cover DMFs" if is_covered_by("FUNCTIONS") else "leave out DMFs", sandbox="leave out DMFs")
        assert is_covered_by("DATA METRIC FUNCTIONS")


def test_each_assumption_of_the_sandbox_has_a_probe():
    assert SETTLED_BY.keys() == Assumption.__members__.keys()
    assert {probe for probe, _ in SETTLED_BY.values()} - set(NAMES) == {test_grants_on_all_functions.__name__}
