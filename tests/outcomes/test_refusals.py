"""What DataHub refuses or skips is said, holds nothing else up, and does not cost more with each run."""

import re

import pytest

from airflow_dq_provider.datahub.refusals import GroupSender, RejectedError
from airflow_dq_provider.sandbox.datahub import urns
from tests.support.command import invoke
from tests.support.files import ORDERS_URN, metric, volume

pytestmark = pytest.mark.slow
CUSTOMERS = "shop.core.customers"
GRADED = {"failure_severity_config": {"default_severity": "LOW"}}


def volumes(count, prefix="orders", limit=0, **others):
    return [volume("greater_than", limit, id=f"{prefix}{n}", name=f"{prefix}{n}", **others) for n in range(count)]


@pytest.fixture
def check(shop, dq):
    """Runs ``check``, and notes how many requests it took."""

    def run(status, *flags):
        shop.datahub.requests.clear()
        ran = dq("check", "--datahub", *flags, status=status)
        ran.requests, ran.reported = len(shop.datahub.requests), ran.json["reported"]
        return ran

    return run


@pytest.mark.parametrize("status", [403, 401])
def test_a_forbidden_dataset_holds_no_other_up_and_loses_nothing(shop, files, check, status):
    files.write(*volumes(40), *volumes(2, "customers", entity=CUSTOMERS))
    shop.datahub.restrict(ORDERS_URN, status=status)
    runs = [check(3) for _ in range(3)]
    assert [ran.reported for ran in runs] == [2, 2, 2]
    calls_a_refusal = 1 if status == 403 else 2
    assert runs[0].requests < 20 * calls_a_refusal
    assert runs[1].requests == runs[2].requests == 1 + calls_a_refusal
    for ran in runs:
        assert re.search(r"not reported for shop.core.orders: .* Edit Entity .* set aside", ran.said())
        assert ran.said().count("not reported") == 1
    shop.datahub.restrict(ORDERS_URN, "Edit Assertions")
    assert check(0).reported == 4 * 40 + 2
    assert check(0).requests == 1


@pytest.mark.parametrize("status", [400, 403, 413, 422])
def test_any_refusal_of_one_assertion_lets_the_others_through(shop, files, check, status):
    files.write(*volumes(2))
    shop.datahub.fail(status, times=2)
    assert check(3).reported == 1
    assert check(0).reported == 3


def test_without_history_a_forbidden_dataset_holds_no_other_up_either(shop, files, check):
    files.write(*volumes(1), *volumes(1, "customers", entity=CUSTOMERS))
    shop.datahub.restrict(ORDERS_URN)
    ran = check(3, "--no-record")
    assert (ran.reported, "set aside" in ran.said()) == (1, False)


def test_a_lasting_422_costs_one_request_a_run_until_the_files_change(shop, files, check):
    files.write(*volumes(10, limit=9, **GRADED))
    shop.datahub.refuse_fields("/result/severity")
    first, second, third = (check(3).requests for _ in range(3))
    assert (first < 19, second < 6, third) == (True, True, 1)
    assert "unrecognized field" in check(3).said()
    files.write(*volumes(10, limit=9))
    assert check(1).reported == 5 * 10


@pytest.mark.parametrize("command", [["register"], ["check", "--datahub", "--no-record"]], ids=" ".join)
def test_a_refusal_of_everything_is_not_halved_to_the_end(shop, files, dq, refuse, command):
    files.write(*volumes(100))
    refuse(422, bool)
    ran = dq(*command, status=3)
    assert len(shop.datahub.requests) < 20
    assert re.search(r"92 other assertions were not \w+, because the run stopped after 8 refusals", ran.said())


@pytest.mark.parametrize(("bad", "table"), [(7, "shop.core.orders"), (60, CUSTOMERS)])
def test_bad_assertions_that_come_first_starve_no_good_one(files, dq, refuse, bad, table):
    files.write(*volumes(bad, "bad", entity=table), *volumes(20, "good"))
    refuse(422, lambda body: "assertion:bad" in body)
    assert dq("register", status=3).json["registered"] == [f"good{n}" for n in range(20)]


def test_one_good_assertion_among_many_bad_ones_is_found_in_the_end():
    def send(keys):
        if keys != ["19"]:
            raise RejectedError("No", 422)

    datasets = dict.fromkeys(map(str, range(20)), ORDERS_URN)
    assert any("19" not in GroupSender(send, datasets).run([list(datasets)]) for _ in range(200))


def test_slow_refusals_use_up_the_runs_time_and_the_next_run_gets_further(shop, files, check, refuse, pauses):
    names = [f"shop.core.t{n}" for n in range(8)]
    shop.execute(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in names))
    files.write(*(volume(entity=name) for name in names))
    refuse(403, lambda body: re.search(r"shop.core.t[0-6]", body), seconds=5)
    assert ("calls DataHub no more" in check(3).said(), sum(pauses)) == (True, 45)
    assert [check(3).reported for _ in range(2)] == [0, 3]


def test_a_proxy_that_forbids_everything_is_no_missing_privilege(files, check, refuse):
    files.write(*volumes(4), *volumes(4, "customers", entity=CUSTOMERS))
    refuse(403, lambda body: True, body=b"<html>Forbidden</html>")
    ran = check(3)
    assert (ran.requests, "proxy or firewall" in ran.said()) == (2, True)
    assert not re.search("privilege|set aside", ran.said())


@pytest.mark.parametrize(("status", "body"), [(500, b"{}"), (403, b"<html>Blocked</html>")])
def test_a_fault_that_one_dataset_causes_holds_no_other_up(files, check, refuse, status, body):
    files.write(*volumes(2), *volumes(2, "customers", entity=CUSTOMERS))
    refuse(status, lambda sent: CUSTOMERS in sent, body=body)
    assert [check(3).reported for _ in range(2)] == [2, 2]
    refuse(status, lambda sent: False)
    assert check(0).reported == 2 + 3 * 2


def test_a_result_that_meets_a_500_is_never_given_up(shop, files, check, refuse):
    files.write(volume("greater_than", 4, id="volume"))
    refuse(500, lambda body: "FAILURE" in body)
    check(3)
    shop.execute("INSERT INTO shop.core.orders (id) VALUES (5)")
    assert check(3).reported == 1
    refuse(500, lambda body: False)
    assert (check(0).reported, len(shop.events("volume"))) == (2, 3)


def test_datasets_take_turns_and_register_has_them_all_tried(shop, files, dq, check):
    names = [f"shop.core.t{n}" for n in range(7)]
    shop.execute(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in names))
    files.write(*(volume(entity=name) for name in names))
    datasets = [ORDERS_URN.replace("shop.core.orders", name) for name in names]
    for dataset in datasets:
        shop.datahub.restrict(dataset)
    check(3)
    shop.datahub.restrict(datasets[5], "Edit Entity")
    assert [check(3).reported for _ in range(2)] == [0, 3]
    shop.datahub.restrict(datasets[6], "Edit Entity")
    assert len(dq("register", status=3).json["registered"]) == 2
    assert check(3).reported == 1 + 4


def test_one_result_that_is_refused_for_good_is_given_up_once(shop, files, check):
    files.write(volume("greater_than", 4, id="volume", **GRADED))
    shop.datahub.refuse_fields("/result/severity")
    check(3)
    shop.execute("INSERT INTO shop.core.orders (id) VALUES (5)")
    ran = check(3)
    assert (ran.reported, "no later run will try again to report 1 result of 'volume'" in ran.said()) == (1, True)
    assert check(0).requests == 1


def test_without_the_privilege_to_raise_incidents_results_still_arrive(shop, files, check):
    files.write(metric(id="nulls", incident=True), volume("greater_than", 9, incident=True))
    shop.datahub.restrict(ORDERS_URN, "Edit Assertions")
    for ran in [check(3) for _ in range(3)]:
        assert (ran.reported, ran.said().count("were reported, but no incident was updated")) == (2, 1)
        assert not re.search("not reported|set aside|no later run", ran.said())
    shop.datahub.restrict(ORDERS_URN, "Edit Entity")
    check(1)
    assert (len(shop.events("nulls")), len(shop.incidents())) == (4, 2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"id": "x" * 600}, "the limit is 512"),
        ({"id": "é" * 100}, "the limit is 512"),
        ({"id": "spaced "}, "ends in white space"),
        ({"id": "a\u241fb"}, "U+241F"),
        ({"id": "count(*)"}, "allows no '(', ')' or ','"),
        ({"id": "bad", "entity": ORDERS_URN.replace("PROD", "PRODUCTION")}, "unknown environment 'PRODUCTION'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_urn_that_datahub_skips_is_an_error_at_its_place(shop, files, dq, check, keys, words):
    files.write(volume(id="good"), volume(name="bad", **keys))
    registered, checked = dq("register", status=3), check(3)
    assert (registered.json["registered"], checked.reported) == (["good"], 1)
    for ran in (registered, checked):
        (error,) = (problem for problem in ran.json["problems"] if problem["level"] == "error")
        assert (error["line"], words in error["message"]) == (4, True)
    files.write(volume(id="good"), volume(name="bad", id="mended"))
    assert dq("register", status=0).json["retired"] == []


def test_validate_warns_of_such_a_urn_once(files, dq):
    files.write(volume(id="spaced "), *volumes(3, entity=ORDERS_URN.replace("PROD", "PRODUCTION")))
    problems = dq("validate", status=0).json["problems"]
    assert [(one["line"], "cannot be reported" in one["message"]) for one in problems] == [(3, True), (4, True)]
    dq("validate", "--strict", status=2)


def test_brackets_in_an_id_are_fine_where_the_server_allows_them(shop, files, check, monkeypatch):
    monkeypatch.setattr(urns, "_RESERVED", re.compile("\u241f"))
    files.write(volume(id="lenient(1)"))
    assert check(0).reported == len(shop.events("lenient(1)")) == 1


def test_upsert_claims_only_what_was_stored(shop, files):
    path = files.write(volume(id="orders"), volume(id="customers", entity=CUSTOMERS))
    shop.datahub.restrict(ORDERS_URN)
    ran = invoke("assertions", "upsert", "-f", path)
    assert (ran.status, ran.out) == (3, "Update succeeded for urn urn:li:assertion:customers.\n")
    assert "'volume' was not registered for shop.core.orders" in ran.err


def test_a_forbidden_dataset_holds_no_other_profile_up(shop, tmp_path):
    shop.datahub.restrict(ORDERS_URN)
    ran = invoke("collect", "shop", "-o", tmp_path / "shop.json", "--datahub", "--format", "json")
    assert (ran.status, ran.json["reported"]) == (3, 1)
    assert "No profile was stored for SHOP.CORE.ORDERS" in ran.said()
