import pytest

from airflow_dq_provider.sql.expectation import equivalent, parse_expectation
from airflow_dq_provider.sql.parsing import parse_filter, parse_query
from airflow_dq_provider.sql.regex import regex_error


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("a -- b ) c", "a"),
        ("a // b\nOR c /* ; */ = '--'", "a OR c = '--'"),
        ("show AND call;", "show AND call"),
        ("a = $$ ) ; $$", "a = $$ ) ; $$"),
        (r"a = '\') --'", r"a = '\') --'"),
        ("v:a.b[0]::int > 1e3", "v:a.b[0]::int > 1e3"),
    ],
)
def test_a_filter_keeps_its_own_characters_without_comments(written, text):
    assert parse_filter(written).text == text


@pytest.mark.parametrize(
    ("statement", "tables"),
    [
        ("WITH a AS (SELECT 1 FROM b), b AS (SELECT 1 FROM a) SELECT 1 FROM b, c", ["b", "c"]),
        ("WITH a AS (SELECT 1 FROM a) SELECT 1 FROM A", ["a"]),
        ("WITH a AS (SELECT 1 FROM t UNION ALL SELECT 1 FROM a) SELECT 1 FROM a", ["t"]),
        ("SELECT (WITH a AS (SELECT 1) SELECT 1 FROM a) FROM a", ["a"]),
        ('SELECT 1 FROM d..t, s."T t", LATERAL FLATTEN(input => x)', ["d.PUBLIC.t", 's."T t"']),
    ],
)
def test_tables_are_told_from_with_clauses(statement, tables):
    assert [".".join(map(str, m.parts)) for m in parse_query(statement).mentions if m.kind == "table"] == tables


def test_a_raw_expectation_is_put_in_the_form_that_snowflake_surely_takes():
    written = "25 < value or not (VALUE between -1 and 1e2) and equal_null(VALUE, 3) -- why"
    assert parse_expectation(written).text == "VALUE > 25 OR ((NOT (VALUE >= -1 AND VALUE <= 100)) AND VALUE = 3)"


def test_date_parts_and_lambda_parameters_are_no_columns():
    fragment = parse_filter("DATEADD(day, 1, a) > DATE_TRUNC(month, b) AND ARRAY_SIZE(FILTER(c, x -> x > 1)) > 0")
    assert [str(mention.parts[0]) for mention in fragment.mentions] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("predicate", "volatile"),
    [
        *((f"a > {clock}", True) for clock in ("CURRENT_DATE", "SYSDATE()", "getdate()", "LOCALTIMESTAMP", "RANDOM()")),
        ("my_udf(a)", True),
        ("util.length(a) > 1", True),
        ("a = 'CURRENT_DATE' AND HASH(\"SYSDATE\") > 0 AND IS_INTEGER(v)", False),
    ],
)
def test_what_a_dmf_may_not_use_is_found_in_the_tree_and_not_in_the_text(predicate, volatile):
    assert bool(parse_filter(predicate).volatile) is volatile


@pytest.mark.parametrize("pattern", [r"\(?\d+\)?", r"[(?]+", r"[[:alpha:]_]{2,}\.\w*", r"[]*?]", r"a\\1", r"\+?1"])
def test_patterns_that_only_look_like_what_snowflake_lacks(pattern):
    assert regex_error(pattern) is None


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("VALUE >= 1 AND VALUE <= 2", "((value>=1) and (value<=2.0))", True),
        ("VALUE < -1", "VALUE <= -1", False),
        ("VALUE = 1 OR VALUE = 2 AND VALUE > 1", "(VALUE = 1 OR VALUE = 2) AND VALUE > 1", False),
        ("VALUE = 1", "nonsense(", False),
    ],
)
def test_expectations_are_compared_by_meaning(one, other, same):
    assert equivalent(one, other) is same
