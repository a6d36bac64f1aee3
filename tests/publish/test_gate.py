"""What holds a publication back, and what it is checked against."""

import pytest

from tests.support.files import condition, fresh, query, rows, volume
from tests.support.publications import BAD_LOAD, GOOD_LOAD, SALES, TARGET

pytestmark = pytest.mark.slow


def keyed(against, **others):
    return {"type": "comparison", "key": ["id"], "against": against, **others}


def test_readers_keep_the_old_data_and_the_failing_rows_can_be_read(mart):
    mart.run()
    assert (mart.ids(), mart.stages()) == ([1, 2, 4], [])
    mart.execute(BAD_LOAD)
    blocked = mart.run("--show-rows", 5, status=1)
    assert mart.ids() == [1, 2, 4]
    (result,), (attempt,) = blocked.json["results"], blocked.json["publications"]
    assert (result["table"], [row["ID"] for row in result["rows"]]) == (TARGET, [9])
    assert mart.execute(result["failing_rows_query"]) == [(9, -1)]
    assert (attempt["status"], mart.ids(attempt["stage"])) == ("blocked", [1, 2, 4, 9])


def test_every_way_of_naming_the_target_reads_the_new_data(mart):
    mart.execute("CREATE TABLE shop.mart.limits AS SELECT 0 AS least; CREATE TABLE shop.core.sales AS SELECT 9 AS id")
    mart.checked_by()
    assert "nothing can hold it back" in mart.run().said("warning")
    statements = {
        "bare": "select count(*) from sales where amount < (select least from limits)",
        "qualified": "select count(*) from shop.mart.sales where mart.sales.amount < 0 and sales.id = 9",
        "aliased": 'select count(*) from mart."SALES" sales join sales b using (id) where sales.amount < 0',
        "namesake": "select count(*) from core.sales join shop.mart.sales as new on new.id = sales.id",
        "shadowed": "with sales as (select * from mart.sales where amount < 0) select count(*) from sales",
    }
    filters = {
        "own row": "sales.amount < 0",
        "correlated": "exists (select 1 from limits where sales.amount < limits.least)",
        "subquery": "id in (select sales.id from sales where sales.amount < 0)",
    }
    mart.checked_by(
        *(query(statement, name=name) for name, statement in statements.items()),
        *(volume("equal_to", 0, name=name, filters=kept) for name, kept in filters.items()),
        rows(name="itself", field="id", condition={"type": "references", "entity": TARGET, "field": "id"}),
    )
    mart.execute(BAD_LOAD)
    assert mart.run(status=1).verdicts == {**dict.fromkeys([*statements, *filters], ("fail", 1)), "itself": ("pass", 0)}


def dmf(function, *fields, **keys):
    return {"name": "dmf", "type": "dmf", "function": function, "fields": fields, **keys}


def test_an_assertion_that_would_see_the_old_data_through_a_view_or_a_function_is_refused(mart):
    mart.run()
    negatives, none = "SELECT COUNT(*) FROM sales WHERE amount < 0", condition("equal_to", 0)
    mart.execute(
        f"""USE SCHEMA shop.mart;
        CREATE VIEW recent AS SELECT * FROM sales; CREATE VIEW "lower" AS SELECT * FROM recent;
        CREATE FUNCTION bad() RETURNS NUMBER AS $$ {negatives} $$;
        CREATE FUNCTION core.wrapped() RETURNS NUMBER AS $$ mart.bad() + 0 $$;
        CREATE VIEW called AS SELECT bad() AS n;
        CREATE FUNCTION twice(n NUMBER) RETURNS NUMBER AS $$ 2 * n $$;
        CREATE DATA METRIC FUNCTION named(t TABLE(amount NUMBER)) RETURNS NUMBER AS $$ {negatives} $$;
        CREATE DATA METRIC FUNCTION given(sales TABLE(amount NUMBER)) RETURNS NUMBER AS $$ {negatives} $$;
        {BAD_LOAD}"""
    )
    detours = {
        "view SHOP.MART.RECENT": query("select count(*) from recent where amount < 0"),
        'view SHOP.MART."lower"': query("select count(*) from lower where amount < 0"),
        "view SHOP.MART.CALLED": query("select n from called"),
        "function SHOP.MART.BAD": query("select shop.mart.bad()"),
        "function SHOP.CORE.WRAPPED": volume(filters="shop.core.wrapped() = 0"),
        "function SHOP.MART.NAMED": dmf("shop.mart.named", "amount", condition=none),
    }
    mart.checked_by(*({**one, "name": f"n{at}"} for at, one in enumerate(detours.values())))
    said = mart.run(status=3).said()
    assert [way for way in detours if f"through the {way}," not in said] == []
    assert mart.ids() == [1, 2, 4]

    mart.checked_by(
        query("select shop.mart.bad()", name="mild", severity="warn"),
        query("select count(*) from sales where shop.mart.twice(amount) < 0"),
        dmf("shop.mart.given", "amount", condition=none),
    )
    ran = mart.run(status=1)
    assert ran.verdicts == {"mild": ("pass", 0), "query": ("fail", 1), "dmf": ("fail", 1)}
    (warned,) = ran.said("warning").splitlines()
    assert warned.startswith("'mild' reads SHOP.MART.SALES through the function SHOP.MART.BAD")


def test_what_cannot_be_seen_through_brings_a_warning(mart):
    mart.execute(
        "CREATE ROLE publisher;"
        + "".join(f"GRANT USAGE ON DATABASE {db} TO ROLE publisher;" for db in ("shop", "sandbox"))
        + "".join(f"GRANT ALL ON SCHEMA {s} TO ROLE publisher;" for s in ("shop.core", "shop.mart", "sandbox.dq"))
        + "GRANT SELECT ON TABLE shop.core.orders TO ROLE publisher"
    )
    mart.run("--role", "publisher")
    mart.execute(
        f"""CREATE SECURE VIEW shop.mart.hidden AS SELECT * FROM sales;
        CREATE SECURE FUNCTION shop.mart.sealed() RETURNS NUMBER AS $$ SELECT COUNT(*) FROM {TARGET} $$;
        GRANT SELECT ON VIEW shop.mart.hidden TO ROLE publisher;
        GRANT USAGE ON FUNCTION shop.mart.sealed() TO ROLE publisher"""
    )
    statements = {
        "SHOP.MART.HIDDEN": "select count(*) from hidden",
        "SHOP.MART.SEALED": "select shop.mart.sealed()",
        "SHOP.INFORMATION_SCHEMA.TABLES": "select row_count from information_schema.tables where table_name = 'SALES'",
    }
    mart.checked_by(*(query(sql, value=3, name=name) for name, sql in statements.items()))
    said = mart.run("--role", "publisher").said("warning")
    assert [line.partition(",")[0] for line in said.splitlines()] == [f"'{name}' uses {name}" for name in statements]


def test_a_condition_beside_anomaly_detection_holds_the_data_back(mart):
    watched = dmf("row_count", anomaly_detection=True)
    mart.checked_by(watched, {**watched, "name": "few", "condition": condition("less_than", 4)})
    assert mart.run().verdicts == {"few": ("pass", 3)}
    mart.execute(GOOD_LOAD)
    assert mart.run(status=1).verdicts == {"few": ("fail", 4)}


def test_selecting_a_publication_never_leaves_its_assertions_out(mart):
    mart.execute(BAD_LOAD)
    mart.run(path=mart.files.folder / "published.yml", status=1)
    mart.run("--select", "published.yml", status=1)
    assert "matches no publication" in mart.run("--exclude", "rows", status=2).said()
    assert mart("status").json["publications"][0]["state"] == "unpublished"


def test_a_blocked_half_size_load_is_blocked_again(mart, dq):
    mart.checked_by(volume("greater_than", -25, change_type="percentage", filters="id in (select id from sales)"))
    mart.execute(GOOD_LOAD)
    assert mart.run().verdicts == {"volume": ("learning", None)}
    mart.execute("DELETE FROM shop.core.orders WHERE id < 3")
    assert [mart.run(status=1).verdicts for _ in range(2)] == [{"volume": ("fail", -50)}] * 2
    assert dq("check").verdicts == {"volume": ("learning", None)}
    mart.execute(GOOD_LOAD + ", (6, 1, 'open', NULL), (7, 1, 'open', NULL)")
    assert mart.run().verdicts == {"volume": ("pass", 25)}


def test_a_load_that_passed_but_was_not_shown_is_no_baseline(mart):
    mart.checked_by(volume("less_than", 2, change_type="absolute"))
    mart.run()
    mart.execute(GOOD_LOAD)
    with mart.account.refusing("^INSERT OVERWRITE"):
        assert mart.run(status=3).verdicts == {"volume": ("pass", 1)}
    mart.execute(GOOD_LOAD)
    assert mart.run(status=1).verdicts == {"volume": ("fail", 2)}


@pytest.mark.parametrize(
    ("assertion", "status", "outcome"),
    [
        pytest.param(query("select max(id) from sales where false"), 1, "blocked", id="no data"),
        pytest.param(rows(field="gone"), 3, "error", id="missing column"),
        pytest.param(
            {"type": "schema", "condition": {"type": "exact_match", "columns": [{"name": "id", "type": "number"}]}},
            1,
            "blocked",
            id="schema",
        ),
    ],
)
def test_whatever_is_not_a_pass_holds_it_back(mart, assertion, status, outcome):
    mart.checked_by(assertion)
    assert mart.run(status=status).json["publications"][0]["status"] == outcome
    assert mart.execute("SHOW TABLES IN SCHEMA shop.mart") == []


def test_warnings_and_what_only_a_published_table_has_hold_nothing_back(mart):
    scheduled = dmf("freshness", condition=condition("less_than", 1))
    mart.checked_by(rows(severity="warn"), fresh(), scheduled, volume(value=100, enabled=False))
    mart.execute(BAD_LOAD)
    ran = mart.run()
    assert ran.verdicts == {"rows": ("fail", 1)}
    assert mart.execute(ran.results["rows"]["failing_rows_query"]) == [(9, -1)]


def test_the_failing_rows_of_published_data_are_read_from_the_target(mart):
    negative = "exists (select 1 from core.orders as o where o.id = sales.id and sales.amount < 0)"
    mart.checked_by(
        volume("equal_to", 0, name="filter", filters=negative, severity="warn"),
        query("select min(amount) from sales", name="query", severity="warn"),
    )
    mart.execute(BAD_LOAD)
    found = {name: mart.execute(result["failing_rows_query"]) for name, result in mart.run().results.items()}
    assert found == {"filter": [(9, -1)], "query": [(-1,)]}


def test_a_view_is_checked_before_it_gets_a_new_definition(mart):
    mart.define(kind="view")
    mart.run()
    mart.define(kind="view", sql="select id, amount from core.orders")
    assert "already see" not in mart.run("--republish", status=1).out
    assert mart.ids() == [1, 2, 4]
    mart.define(kind="view")
    mart.execute(BAD_LOAD)
    assert "its readers already see this data" in mart.run(status=1).out


def test_publications_run_in_order_and_a_blocked_one_stops_its_readers(mart):
    top, middle = (
        {"target": f"shop.mart.{a}", "sql": f"select * from {b}"} for a, b in [("top", "mid"), ("mid", "sales")]
    )
    mart.define(top, middle, {"target": "shop.mart.apart", "sql": "select id from core.orders"})
    mart.run()
    assert mart.ids("shop.mart.top") == [1, 2, 4]
    mart.execute(BAD_LOAD)
    outcomes = {one["target"]: one["status"] for one in mart.run("--exclude", "mid", status=1).json["publications"]}
    assert outcomes == {TARGET: "blocked", "shop.mart.top": "blocked", "shop.mart.apart": "published"}


def test_a_publication_waits_for_one_that_it_reads_through_a_view(mart):
    mart.run()
    mart.execute(f"CREATE VIEW shop.core.between_them AS SELECT * FROM {TARGET}; {GOOD_LOAD}")
    base = {"target": TARGET, "sql": SALES}
    mart.define(base, target="shop.mart.a_top", sql="select * from core.between_them")
    mart.run()
    assert mart.ids("shop.mart.a_top") == [1, 2, 4, 5]
    mart.execute(BAD_LOAD)
    assert [one["status"] for one in mart.run(status=1).json["publications"]] == ["blocked", "blocked"]


@pytest.mark.parametrize(
    "assertion",
    [
        {"type": "row", "expression": "sales.amount > 0"},
        {"type": "row", "expression": "(select max(id) from sales) < 9"},
        {"type": "sql", "failing_rows": "select * from dq_table where amount < 0"},
        {"type": "sql", "failing_rows": "select * from sales where amount < 0"},
        keyed({"entity": "shop.mart.expected"}),
        keyed({"entity": TARGET, "filters": "id < 9 or amount < 0"}, filters="id < 9"),
        keyed({"entity": "shop.mart.expected", "filters": "9 not in (select id from sales)"}, filters="id < 9"),
    ],
)
def test_row_expressions_queries_and_comparisons_read_the_new_data(mart, assertion):
    mart.execute(f"CREATE TABLE shop.mart.expected AS {SALES}")
    mart.checked_by({"name": "checked", **assertion})
    assert mart.run().verdicts["checked"][0] == "pass"
    mart.execute(BAD_LOAD)
    assert mart.run(status=1).verdicts["checked"][0] == "fail"
    assert mart.ids() == [1, 2, 4]


def test_a_warning_names_the_target_and_not_the_stage(mart):
    mart.define(sql=f"{SALES} and id < 0")
    assert mart.run().said("warning").startswith(f"{TARGET} has no rows, so no row was checked.")
