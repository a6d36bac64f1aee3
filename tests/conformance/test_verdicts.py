"""The same cases through each of the three ways of measuring."""

import re
from decimal import Decimal

import pytest

from tests.support.command import Command
from tests.support.files import CASES, as_expected, expectations

EXPECTED = expectations(CASES / "verdicts" / "checks.yml")


@pytest.mark.parametrize("name", EXPECTED)
def test_by_query(by_query, name):
    assert by_query.verdicts[name] == as_expected(**EXPECTED[name]), by_query.results[name]["message"]


@pytest.mark.parametrize("name", EXPECTED)
def test_by_native_dmf_and_by_its_expectation(by_native_dmfs, violations, name):
    assert by_native_dmfs.verdicts[name] == as_expected(**EXPECTED[name]), by_native_dmfs.results[name]["message"]
    assert violations[name] is (EXPECTED[name]["status"] != "pass")


@pytest.mark.parametrize("name", EXPECTED)
def test_by_datahub_style_dmf(by_datahub_style_dmfs, name):
    expected = ("pass" if EXPECTED[name]["status"] == "pass" else "fail", None)
    assert by_datahub_style_dmfs.verdicts[name] == expected, by_datahub_style_dmfs.results[name]["message"]


def test_every_dmf_result_reaches_datahub(verdicts, by_native_dmfs, hub):
    types = {"pass": "SUCCESS", "fail": "FAILURE", "no_data": "ERROR"}

    def newest(result):
        return [(kind, value and float(Decimal(value))) for kind, value in hub.results(result["id"])[-1:]]

    ran = verdicts("results", "--datahub", status=1)
    assert ran.results.keys() == EXPECTED.keys()
    expected = {
        name: [(types[status], value if value is None else float(value))]
        for name, (status, value) in ran.verdicts.items()
    }
    hub.settled(lambda: {name: newest(result) for name, result in ran.results.items()}, expected)


def test_every_failure_has_a_query_that_runs_and_row_counts_agree_with_it(scratch, by_query):
    counted, without_query = 0, []
    for name, result in by_query.results.items():
        if result["status"] == "fail" and result["failing_rows_query"] is None:
            without_query.append(name)
        elif result["status"] == "fail":
            found = scratch.rows(result["failing_rows_query"])
            if re.match(r"[\d,]+ of [\d,]+ rows? where|null_count|outlier_count", result["message"]):
                assert len(found) == result["value"], name
                counted += 1
    assert counted > 20
    assert without_query == ["empty table has no rows"]  # A count that is too low has no failing rows.


@pytest.mark.parametrize("file", sorted((CASES / "files" / "accept").iterdir()), ids=lambda file: file.stem)
def test_accepted_forms_give_the_same_results(scratch, verdicts, file, tmp_path):
    content = file.read_bytes()
    for encoding in ("utf-8", "utf-16-le"):
        home = re.escape("shop.core".encode(encoding))
        content = re.sub(home, scratch.name.encode(encoding), content, flags=re.IGNORECASE)
    assert content != file.read_bytes()
    (tmp_path / file.name).write_bytes(content)
    assert Command(tmp_path / file.name)("check").verdicts == {
        "enough orders": ("pass", 10),
        "Nordic only": ("fail", 1),
        "café notes": ("fail", 1),
    }
