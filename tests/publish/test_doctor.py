"""The grants that doctor prints for publishing are enough, and each of them is needed."""

import pytest

from tests.dmf.test_account import heal
from tests.support.files import query, rows
from tests.support.publications import GOOD_LOAD, SALES, TARGET, WIDER

AS_PUBLISHER = ("--role", "publisher")
KNOWN = {"type": "references", "entity": "shop.core.customers", "field": "id"}


@pytest.fixture(autouse=True)
def publisher(mart):
    mart.execute("CREATE ROLE publisher; CREATE ROLE reader; GRANT MANAGE GRANTS ON ACCOUNT TO ROLE publisher")
    mart.files.settings(defaults={"schedule": {"type": "manual"}})


def missing(dq, *flags):
    return [grant["statement"] for grant in dq("doctor", *AS_PUBLISHER, *flags).json["grants"]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "view"])
def test_from_no_privileges_to_a_changed_definition(mart, dq, kind):
    mart.execute(
        "CREATE SCHEMA shop.tools; CREATE FUNCTION shop.tools.twice(n NUMBER) RETURNS NUMBER AS 'n * 2';"
        "CREATE SCHEMA shop.other; CREATE TABLE shop.other.limits AS SELECT 0 AS n"
    )
    mart.checked_by(rows(), query("SELECT MAX(n) FROM shop.other.limits"))
    later = {"target": "shop.mart.doubled", "sql": "select tools.twice(id) as id from sales"}
    mart.define(later, kind=kind)
    assert "shop.mart.sales is not published yet" in dq("doctor", *AS_PUBLISHER, status=1).said("warning").lower()
    heal(mart.account, dq, *AS_PUBLISHER, "--reader-role", "reader")
    mart.run(*AS_PUBLISHER)
    mart.define(later, kind=kind, sql=WIDER)
    mart.run("--republish", *AS_PUBLISHER)
    assert mart.ids("shop.mart.doubled") == [2, 4, 8]
    assert dq("doctor", *AS_PUBLISHER, status=0).json == {"grants": [], "unsupported": [], "problems": []}
    heal(mart.account, dq, *AS_PUBLISHER, "--reader-role", "reader")
    dq("check", "--role", "reader", status=0)


def test_each_grant_is_needed(mart, dq):
    heal(mart.account, dq, *AS_PUBLISHER)
    for privilege in ("CREATE TABLE ON SCHEMA SANDBOX.DQ", "CREATE TABLE ON SCHEMA SHOP.MART"):
        mart.execute(f"REVOKE {privilege} FROM ROLE publisher")
        assert mart.run(*AS_PUBLISHER, status=None).status >= 2
        assert missing(dq) == [f"GRANT {privilege} TO ROLE PUBLISHER;"]
        heal(mart.account, dq, *AS_PUBLISHER)


def test_a_selected_publication_needs_what_all_its_assertions_read(mart, dq):
    mart.checked_by({"name": "known", "type": "field", "field": "id", "condition": KNOWN})
    mart.define(tags=["daily"])
    assert "GRANT SELECT ON TABLE SHOP.CORE.CUSTOMERS TO ROLE PUBLISHER;" in missing(dq, "--select", "tag:daily")
    assert not [grant for grant in missing(dq, "--select", "known") if "CREATE TABLE ON SCHEMA SHOP.MART" in grant]


def test_another_roles_table_can_be_refreshed_and_not_replaced(mart, dq):
    mart.execute(f"CREATE TABLE {TARGET} AS {SALES}; {GOOD_LOAD}; GRANT SELECT ON TABLE {TARGET} TO ROLE publisher")
    heal(mart.account, dq, *AS_PUBLISHER)
    mart.run("--adopt", *AS_PUBLISHER)
    assert mart.ids() == [1, 2, 4, 5]
    assert "refuse to lose its owner, SYSADMIN" in dq("doctor", *AS_PUBLISHER, status=0).said("warning")


def test_the_policies_and_tags_that_a_replacement_keeps(mart, dq):
    heal(mart.account, dq, *AS_PUBLISHER)
    mart.run(*AS_PUBLISHER)
    mart.execute(
        "CREATE TAG shop.core.secret; CREATE MASKING POLICY shop.core.hide AS (v NUMBER) RETURNS NUMBER -> v;"
        f"ALTER TABLE {TARGET} MODIFY COLUMN amount SET MASKING POLICY shop.core.hide;"
        f"ALTER TABLE {TARGET} SET TAG shop.core.secret = 'yes'; GRANT READ ON TAG shop.core.secret TO ROLE publisher"
    )
    assert missing(dq) == ["GRANT APPLY ON TAG SHOP.CORE.SECRET TO ROLE PUBLISHER;"]
    assert "a policy that this role may not apply" in dq("doctor", *AS_PUBLISHER).said("warning")
    heal(mart.account, dq, *AS_PUBLISHER)
    mart.execute("GRANT APPLY MASKING POLICY ON ACCOUNT TO ROLE publisher")
    assert dq("doctor", *AS_PUBLISHER, status=0).json == {"grants": [], "unsupported": [], "problems": []}
    mart.define(sql=WIDER)
    mart.run("--republish", *AS_PUBLISHER)
