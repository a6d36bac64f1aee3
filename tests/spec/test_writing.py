"""What is written as YAML is read back as it was."""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_dq_provider.model.problems import Location
from airflow_dq_provider.spec.nodes import node_of, parse_documents
from airflow_dq_provider.spec.writing import entry_lines

AWKWARD = [
    "null",
    "No",
    "1",
    "1e3",
    "2024-01-01",
    "a: b",
    "#",
    " ",
    "\n",
    "\t",
    "'",
    '"',
    "\\",
    "- ",
    "é",
    "\u2028",
    "<<",
]
TEXTS = st.lists(st.sampled_from([*AWKWARD, "select 1", "x" * 70]), max_size=5).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


def plain(node):
    """What our loader sees: the text of each scalar, and whether it can be anything but text."""
    if isinstance(node.value, dict):
        return {key: plain(value) for key, (_, value) in node.value.items()}
    return [plain(item) for item in node.value] if isinstance(node.value, list) else (node.value.lower(), node.is_null)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from(["name", "filters", "condition"]), VALUES, min_size=1))
def test_any_entry_is_read_back(entry):
    text, problems = "\n".join(entry_lines(entry)) + "\n", []
    assert yaml.safe_load(text) == [entry]
    (document,) = parse_documents(text, "file", problems)
    assert plain(document) == plain(node_of([entry], Location("file")))
    assert problems == []


def test_sql_of_several_lines_stays_readable():
    assert entry_lines({"name": "late", "failing_rows": "SELECT *\n\n  FROM t"}) == [
        "  - name: late",
        "    failing_rows: |-",
        "      SELECT *",
        "",
        "        FROM t",
    ]
