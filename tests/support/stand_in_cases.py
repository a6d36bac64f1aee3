"""The cases and the traps of ``tests/adapters``, at a size that a stand-in answers quickly."""

import re

from tests.adapters.test_cases import assert_as_expected, assert_extremes, entries_of
from tests.adapters.test_traps import ERROR, TRAPS, check_columns
from tests.support.case_tables import tables_of


def assert_verdicts(project_of, engine):
    """Each case gives its value, and its failing-rows query finds the rows that were counted."""
    tables = {name: table for name, table in tables_of("verdicts").items() if name[2] != "clicks"}
    entries = [entry for entry in entries_of("verdicts", engine) if not entry["entity"].endswith(".clicks")]
    ran = project_of(tables).check(*entries, flags=("--show-rows", "200"), status=1)
    assert_as_expected(ran, entries)
    failed = [result for result in ran.results.values() if result["status"] == "fail"]
    assert [result["message"] for result in failed if "could not be read" in result["message"]] == []
    counts = [r for r in failed if re.match(r"[\d,]+ of [\d,]+ rows? where|outlier_count", r["message"])]
    assert len(counts) > 20
    assert {r["name"]: len(r["rows"]) for r in counts} == {r["name"]: r["value"] for r in counts}
    assert_extremes(project_of, engine)


def assert_traps(project_of, own):
    """Those that all engines share, but for the one of 30,000 rows, and a platform's own."""
    traps = {name: trap for name, trap in TRAPS.items() if len(trap[0]) < 1000} | own
    results = check_columns(project_of, {name: trap for name, trap in traps.items() if trap})
    found = {name: ERROR if result["status"] == ERROR else result["value"] for name, result in results.items()}
    assert {name: results[name]["message"] for name in found if found[name] != traps[name][2]} == {}
