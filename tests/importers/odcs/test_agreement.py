"""Our verdicts and values against those that datacontract-cli gave on the same drawn tables."""

import json

import pytest

from tests.importers.odcs import drawn
from tests.support.command import Command

RECORDED = json.loads(drawn.RECORDED.read_text())["verdicts"]


def as_the_tool_says(result):
    status = {"pass": "passed", "fail": "warning" if result["severity"] == "warn" else "failed"}[result["status"]]
    return status, pytest.approx(result["value"], abs=1e-6)


@pytest.mark.parametrize("seed", [pytest.param(s, marks=[pytest.mark.slow] * (s >= 8)) for s in drawn.SEEDS])
def test_a_drawn_contract_gets_the_tools_verdicts(tmp_path, seed):
    drawn.load(seed, database := tmp_path / "shop.duckdb")
    (path := tmp_path / "contract.yaml").write_text(json.dumps(drawn.contract(seed, database)))
    ran = Command(path)("check", "--from", "odcs", "--conn", f"duckdb:///{database}", "--no-record")
    assert [problem for problem in ran.json["problems"] if "ODCS" in problem["message"]] == []
    ours = {name.replace(" references sizes.n", ".references"): result for name, result in ran.results.items()}
    assert [ours.pop(f"{table}.properties")["status"] for table in ("lines", "sizes")] == ["pass", "pass"]
    assert ours.keys() == RECORDED[seed].keys()
    # We count repeated NULLs in duplicateValues, and this version of the tool does not.
    has_nulls = any("NULL" in row for row in drawn.setup_sql(seed)[1:-1])
    theirs = {name: said.split() for name, said in RECORDED[seed].items() if not (has_nulls and "_duplicate" in name)}
    expected = {name: (status, float(value)) for name, (status, value) in theirs.items()}
    assert {name: as_the_tool_says(ours[name]) for name in theirs} == expected
