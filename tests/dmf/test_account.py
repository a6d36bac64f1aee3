"""doctor and cost."""

from datetime import timedelta

import pytest

from tests.support.account import ddl
from tests.support.files import fresh, metric, rows, volume

CUSTOMERS = "shop.core.customers"
REFERENCES = {"type": "references", "entity": CUSTOMERS, "field": "id"}


@pytest.fixture
def roles(shop, files):
    shop.execute(
        "CREATE ROLE deployer; CREATE ROLE loader; CREATE ROLE reader; CREATE ROLE runner;"
        "GRANT OWNERSHIP ON TABLE shop.core.orders TO ROLE loader; GRANT MANAGE GRANTS ON ACCOUNT TO ROLE deployer"
    )
    files.write(volume(), rows(), {"name": "known", "type": "field", "field": "id", "condition": REFERENCES})
    return shop


def heal(account, dq, *flags):
    """Runs doctor's own output until it has no more to say. A table that it may now see can bring up more."""
    for _ in range(3):
        ran = dq("doctor", *flags, output="text")
        if ran.status == 0:
            return
        assert ran.status == 1, ran.err
        account.execute(ran.out)
    pytest.fail(f"Still missing:\n{ran.out}")


def test_a_role_that_may_do_everything_lacks_nothing(shop, files, dq):
    files.write(volume(), rows(), fresh(source_type="audit_log"))
    for _ in range(2):
        with shop.watching() as sent:
            assert dq("doctor", status=0).json == {"grants": [], "unsupported": [], "problems": []}
        assert ddl(sent) == []
        dq.apply()


@pytest.mark.parametrize("settings", [{}, {"execute_as_role": "runner"}], ids=["as owner", "execute_as_role"])
def test_the_grants_that_doctor_prints_are_enough(roles, files, dq, settings):
    files.settings(**settings)
    deployer = "--role", "deployer"
    dq("apply", *deployer, status=2)
    heal(roles, dq, *deployer, "--reader-role", "reader")
    dq.apply(*deployer)
    heal(roles, dq, *deployer, "--reader-role", "reader")
    files.write(metric("mean", "amount", "greater_than", 0), name="later.yml")
    dq.apply(*deployer)
    roles.measure()
    statuses = {name: status for name, (status, _) in dq("results", "--role", "reader", status=1).verdicts.items()}
    assert statuses == {"volume": "pass", "rows": "fail", "known": "fail", "mean": "pass"}
    held = {row[1] for row in roles.execute("SHOW GRANTS OF ROLE loader")}
    assert bool(held) == (not settings)


def test_a_revoked_grant_is_the_cause_of_an_error_and_doctor_names_it(roles, dq):
    heal(roles, dq, "--role", "deployer")
    dq.apply("--role", "deployer")
    roles.measure()
    roles.execute("REVOKE EXECUTE DATA METRIC FUNCTION ON ACCOUNT FROM ROLE loader")
    assert "lacks EXECUTE DATA METRIC FUNCTION" in dq("results", status=3).results["volume"]["message"]
    grants = dq("doctor", "--role", "deployer", status=1).json["grants"]
    assert [grant["statement"] for grant in grants] == ["GRANT EXECUTE DATA METRIC FUNCTION ON ACCOUNT TO ROLE LOADER;"]


def test_grants_that_cannot_be_read_are_listed_as_unverified(roles, dq):
    heal(roles, dq, "--role", "deployer")
    roles.execute("REVOKE MANAGE GRANTS ON ACCOUNT FROM ROLE deployer")
    grants = dq("doctor", "--role", "deployer", "--reader-role", "reader").json["grants"]
    assert {(grant["role"], grant["verified"]) for grant in grants} == {("READER", False)}


def test_the_edition_and_datahubs_token(shop, files, dq, monkeypatch):
    files.write(volume())
    assert "accepts the token" in dq("doctor", output="text", status=0).out
    shop.snowflake.standard_edition = True
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "a wrong token")
    ran = dq("doctor", status=3)
    assert "Enterprise Edition" in ran.said()
    assert "401" in ran.said()
    assert "a wrong token" not in ran.out + ran.err


def test_cost_gives_runs_and_credits_a_table(shop, files, dq):
    files.write(volume(), rows(), volume(entity=CUSTOMERS, schedule={"type": "on_table_change"}))
    dq.apply()
    shop.execute("ALTER TABLE shop.core.orders ADD DATA METRIC FUNCTION snowflake.core.null_count ON (id)")
    shop.snowflake.advance(timedelta(hours=2))
    ran = dq("cost", status=0)
    assert [(one["table"], one["dmfs"], one["others"], one["runs_a_day"]) for one in ran.json["tables"]] == [
        ("SHOP.CORE.ORDERS", 2, 1, 48),
        ("SHOP.CORE.CUSTOMERS", 1, 0, None),
    ]
    assert ran.json["credits"] == pytest.approx(0.006)
    with shop.refusing("USAGE_HISTORY"):
        ran = dq("cost", status=0)
    assert (ran.json["runs_a_day"], ran.json["credits"]) == (48, None)
    assert "USAGE_VIEWER" in ran.said("warning")
