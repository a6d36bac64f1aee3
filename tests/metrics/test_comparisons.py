"""Comparisons of columns whose types only some sources have: collated, nested, guessed from a file, or all NULL."""

import json

import duckdb
import pytest


@pytest.fixture
def verdict(files, dq, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.execute("CREATE TABLE t (a VARCHAR COLLATE NOCASE, b VARCHAR COLLATE NOCASE, list INT[], n INT)")
        database.execute("INSERT INTO t VALUES ('x', 'X', [1], 1)")
        database.execute("CREATE TABLE wide AS SELECT 9007199254740993::UHUGEINT AS a, 9007199254740992::HUGEINT AS b")
    (tmp_path / "codes.csv").write_text("id,code,words,empty\n1,1.50,1.50,\n2,2.5,other,\n")

    def run(table, **entry):
        source = {"connections": {"duckdb": f"duckdb:///{tmp_path}/shop.duckdb"}}
        source = {"files": {"shop.main.codes": str(tmp_path / "codes.csv")}} if table == "codes" else source
        files.text(json.dumps({"platform": "duckdb", **source}), "dq.yml")
        files.write({"entity": f"shop.main.{table}", "type": "comparison", **entry})
        ran = dq("check", "--show-rows", "9")
        assert ran.results, ran.said()
        (result,) = ran.results.values()
        assert result["status"] != "fail" or result.get("rows"), result["message"]
        return result

    return run


def test_a_collation_hides_no_difference(verdict):
    assert verdict("t", key=["a"], against={"key": ["b"]})["value"] == 2
    assert verdict("t", key=["n"], fields=["a"], against={"fields": ["b"]})["rows"][0]["dq_fields"] == "a"
    assert verdict("t", metric="distribution", field="a", against={"field": "b"})["value"] == 1


def test_integers_without_a_common_type_are_not_turned_into_floats(verdict):
    assert verdict("wide", key=["a"], against={"key": ["b"]})["value"] == 2


@pytest.mark.parametrize("entry", [{"key": ["list"]}, {"metric": "distribution", "field": "list"}])
def test_a_nested_column_is_refused(verdict, entry):
    result = verdict("t", **entry, against={})
    assert result["status"] == "error"
    assert "list is INTEGER[]" in result["message"]


def test_a_guessed_number_beside_text_is_read_as_the_file_spells_it(verdict):
    assert verdict("codes", key=["id"], fields=["code"], against={"fields": ["words"]})["value"] == 1
    assert verdict("codes", key=["id"], fields=["words"], against={"fields": ["code"]})["value"] == 1


def test_a_column_without_values_compares_with_any_other(verdict):
    assert verdict("codes", key=["id"], fields=["empty"], against={"fields": ["code"]})["value"] == 2
    assert verdict("codes", key=["id"], fields=["empty"], against={})["value"] == 0
    assert verdict("codes", metric="distribution", field="code", against={"field": "empty"})["status"] == "no_data"


def test_two_sides_without_rows_agree_with_a_warning(verdict, dq):
    verdict("t", key=["n"], against={})
    ran = dq("check", "--partition", "n = 2", status=0)
    assert "keeps no rows" in ran.said("warning")
    assert dq("check", status=0).said("warning") == ""
