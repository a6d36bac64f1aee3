"""A DMF counts the groups that fail, and a query names them."""

import pytest

from tests.support.files import ORDERS, condition, metric, volume

BY_STATUS = {"group_by": ["status"]}
GROUP_QUERY = "DQ_MERGED"


def groups_of(result):
    return {tuple(group["key"]): group["value"] for group in result["groups"]}


def queries(sent):
    return sum(GROUP_QUERY in statement for statement in sent)


@pytest.fixture
def failing(shop, files, dq):
    """Two statuses have too few rows, and the DMF has counted them."""
    files.write(volume(value=1, **BY_STATUS))
    dq.apply()
    shop.measure()


def test_the_failing_groups_are_named_by_one_query_for_each_result(shop, dq, failing):
    with shop.watching() as sent:
        first, again = (dq("results", status=1).results["volume"] for _ in range(2))
    assert (first["value"], groups_of(first), queries(sent)) == (2, {("sent",): 1, ("void",): 1}, 1)
    assert "'sent'" in first["message"]
    assert {**again, "failing_since": None} == {**first, "failing_since": None}
    assert sorted(row[0] for row in shop.execute(first["failing_rows_query"])) == [3, 4]
    shop.execute(f"INSERT INTO {ORDERS} (status) VALUES ('sent')")
    shop.measure()
    assert groups_of(dq("results", status=1).results["volume"]) == {("void",): 1}


def test_a_gate_names_them_too(shop, dq, failing):
    gate = dq("results", "--wait", "--since", "2000-01-01T00:00:00Z", status=1).results["volume"]
    assert groups_of(gate) == {("sent",): 1, ("void",): 1}
    assert "by query" not in gate["message"]


def test_a_query_that_finds_the_table_mended_leaves_the_verdict(shop, dq, failing):
    shop.execute(f"DELETE FROM {ORDERS} WHERE status <> 'open'")
    for _ in range(2):
        result = dq("results", status=1).results["volume"]
        assert (result["status"], result["value"], result["groups"]) == ("fail", 2, [])
        assert "a query found: row_count: none fails" in result["message"]


def test_a_query_that_fails_leaves_the_verdict_and_is_tried_again(shop, dq, failing):
    with shop.refusing(GROUP_QUERY):
        refused = dq("results", status=1)
    assert refused.verdicts == {"volume": ("fail", 2)}
    assert "Insufficient privileges" in refused.said("warning")
    with shop.watching() as sent:
        assert [len(dq("results", status=1).results["volume"]["groups"]) for _ in range(2)] == [2, 2]
    assert queries(sent) == 1


def test_a_pass_under_the_former_threshold_does_not_count(shop, files, dq, passed):
    passed(volume(**BY_STATUS))
    files.write(volume(value=1, **BY_STATUS))
    assert dq("results", status=3).verdicts == {"volume": ("error", None)}
    assert {"attach", "detach"} <= set(dq.apply().actions)
    assert dq("results", status=1).verdicts == {"volume": ("fail", 2)}
    shop.measure()
    assert "by query" not in dq("results", status=1).results["volume"]["message"]
    assert (len(shop.functions()), dq("plan").actions) == (1, [])


def test_grouping_an_assertion_that_keeps_its_id_replaces_its_dmf(files, dq, passed):
    passed(volume(value=1, id="orders"))
    files.write(volume(value=1, id="orders", **BY_STATUS))
    assert dq("results", status=3).verdicts == {"volume": ("error", None)}


@pytest.mark.slow
def test_each_kind_of_group_gives_what_a_query_gives(shop, files, dq):
    shop.execute("ALTER TABLE shop.core.customers ADD COLUMN status VARCHAR")
    shop.execute("UPDATE shop.core.customers SET status = CASE WHEN id = 1 THEN 'void' END")
    shop.execute("CREATE TABLE shop.core.cased (status VARCHAR COLLATE 'en-ci', qty VARCHAR, loaded TIMESTAMP_LTZ)")
    shop.execute(
        "INSERT INTO shop.core.cased SELECT 'a', '1', CURRENT_TIMESTAMP() UNION ALL SELECT 'A', '2', NULL "
        "UNION ALL SELECT NULL, 'many', DATEADD(DAY, -2, CURRENT_TIMESTAMP()) UNION ALL SELECT 'b', '3', NULL"
    )
    cased, nothing = {"entity": "shop.core.cased"}, {"filters": "id < 0"}
    compared = {"type": "comparison", "against": {"entity": "shop.core.customers"}}
    fresh = {"type": "freshness", "last_modified_field": "loaded", "lookback_interval": "1 day"}
    cases = [
        (volume(**nothing), "no_data", None),
        (volume(**nothing, on_no_data="pass"), "pass", None),
        (volume(**nothing, expected_groups=["open", None]), "fail", 2),
        (volume(value=1, min_group_rows=2, expected_groups=["void", "lost"]), "fail", 1),
        (volume(warn={"condition": condition("greater_than", 1)}), "fail", 2),
        (volume("less_than", 2, warn={"condition": condition("less_than", 1)}), "fail", 1),
        (volume("less_than", 3, warn={"condition": condition("between", (1, 2))}, expected_groups=["x"]), "fail", 1),
        (volume("equal_to", 1, **cased), "fail", 1),
        (metric("sum", "qty", "greater_than", 0, read_as="number", **cased), "fail", 1),
        (metric("duplicate_count", "day"), "fail", 1),
        (metric("outlier_count", "amount"), "pass", 0),
        (metric("min", "day", "greater_than", "2024-03-01"), "fail", 1),
        ({"type": "row", "expression": "id IN (SELECT id FROM shop.core.customers)"}, "fail", 2),
        (fresh | cased | {"expected_groups": ["c"]}, "fail", 3),
        (compared | {"metric": "row_count"}, "fail", 3),
        (compared | {"metric": "row_count", "min_group_rows": 2, "difference": "percentage"}, "fail", 1),
        (compared | {"metric": "max", "field": "id", "on_no_data": "pass", "expected_groups": ["x"]}, "fail", 1),
    ]
    files.write(*(entry | BY_STATUS | {"name": str(at)} for at, (entry, *_) in enumerate(cases)))
    dq.apply()
    shop.measure()
    by_dmf, by_query = dq("results"), dq("check", "--no-record")
    assert by_dmf.verdicts == by_query.verdicts == {str(at): case[1:] for at, case in enumerate(cases)}
    for name, result in by_dmf.results.items():
        assert result["severity"] == by_query.results[name]["severity"], name
