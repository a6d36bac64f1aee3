"""Comparing numbers of different scales, and text that has a collation."""

import pytest

IDS = "(SELECT $1::NUMBER(38,0) FROM VALUES (1), (2))"
FRACTIONS = "(SELECT $1::NUMBER(38,12) FROM VALUES (1.4), (2))"
ONE = "1::NUMBER(38,0)"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"1.4 IN {IDS}", False),
        (f"1.4 NOT IN {IDS}", True),
        (f"2.0::NUMBER(10,1) IN {IDS}", True),
        (f"{ONE} IN {FRACTIONS}", False),
        (f"1.4 = ANY {IDS}", False),
        (f"2.4 > ALL {IDS}", True),
        (f"(1.4, 1) IN (SELECT {ONE}, 1)", False),
        (f"(1.4, 1) IN (({ONE}, 1))", False),
        (f"1.4 IN ({ONE}, 2)", False),
        (f"{ONE} IN (1.4, 0.6)", False),
        (f"{ONE} BETWEEN 1.1 AND 1.4", False),
        (f"{ONE} = 1.4", False),
        (f"{ONE} < 1.4", True),
        (f"{ONE} IS DISTINCT FROM 1.4", True),
        (f"CASE {ONE} WHEN 1.4 THEN TRUE ELSE FALSE END", False),
        (f"DECODE({ONE}, 1.4, TRUE, FALSE)", False),
        (f"NULLIF({ONE}, 1.4) IS NULL", False),
        (f"'1.4' IN {IDS}", False),
        (f"EXISTS (SELECT 1 FROM {IDS} a (x) JOIN {FRACTIONS} b (x) USING (x) WHERE a.x = 1)", False),
        (f"EXISTS (SELECT {ONE} INTERSECT SELECT 1.4)", False),
        (f"1::NUMBER(38,12)::FLOAT < {10**28}", True),
        (f"1::NUMBER(38,9) < {10**28}", True),
    ],
)
def test_no_side_of_a_comparison_is_rounded(shared, expression, expected):
    assert shared.value(f"SELECT {expression}") is expected


@pytest.mark.parametrize(
    "expression",
    [
        f"1::NUMBER(38,12) < {10**28}",
        f"{10**30}::NUMBER(38,0) > 0.000000000001",
        f"{10**38 - 1} > 1.5",
        f"1::NUMBER(38,12) IN (2, {10**28})",
        f"1::NUMBER(38,12) BETWEEN 0 AND {10**28}",
        f"{10**28} IN {FRACTIONS}",
        f"1::NUMBER(38,12) + {10**28}",
        f"1::NUMBER(38,12) UNION ALL SELECT {10**28}",
        f"STDDEV($1) FROM VALUES ({10**19}), ({2 * 10**19})",
        "VARIANCE($1::NUMBER(38,18)) FROM VALUES (100), (200)",
    ],
)
def test_exact_numbers_overflow_when_brought_to_one_scale(shared, expression):
    assert shared.error(f"SELECT {expression}").errno == 100046


@pytest.mark.parametrize("number", ["NaN", "inf"])
def test_a_float_that_is_not_finite_is_no_boolean(shared, number):
    assert "Boolean value" in shared.error(f"SELECT CAST('{number}'::FLOAT AS BOOLEAN)").msg


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'a' COLLATE 'en-ci' = 'A'", True),
        ("'a' COLLATE 'en' = 'A'", False),
        ("COLLATE('é', 'fr-ai') = 'e'", True),
        ("'é' COLLATE 'en-ci' = 'E'", False),
        ("'a-b' COLLATE 'en-pi' = 'ab'", True),
        ("' a ' COLLATE 'rtrim' IN ('a', 'a ')", False),
        ("' a ' COLLATE 'en-ci-trim' IN ('A')", True),
        ("'a' COLLATE 'upper' < 'B'", True),
        ("COLLATE('a' COLLATE 'en-ci', '') = 'A'", False),
        ("CONTAINS('abc' COLLATE 'en-ci', 'B')", True),
        ("'abc' COLLATE 'en-ci' LIKE 'A%'", True),
        ("UPPER('a' COLLATE 'en-ci') || 'b' = 'aB'", True),
        ("COLLATION(SUBSTR(COALESCE('ab' COLLATE 'en-ci', 'c'), 2)::VARCHAR)", "en-ci"),
        ("COLLATION('a')", None),
    ],
)
def test_text_is_compared_by_its_collation(shared, expression, expected):
    assert shared.value(f"SELECT {expression}") == expected


@pytest.fixture
def names(sql):
    sql(
        "CREATE TABLE t (name VARCHAR(10) COLLATE 'en-ci' NOT NULL, other VARCHAR COLLATE 'de')",
        "INSERT INTO t (name) VALUES ('a'), ('B'), ('b'), ('C')",
    )
    return sql


def test_a_columns_collation_rules_its_groups_and_order(names):
    assert names("SELECT COUNT(DISTINCT name), MIN(name), MAX(name) FROM t") == [(3, "a", "C")]
    assert names("SELECT name, COUNT(*) FROM t GROUP BY name ORDER BY name") == [("a", 1), ("B", 2), ("C", 1)]
    assert len(names("SELECT DISTINCT name FROM t")) == 3
    assert len(names("SELECT 1 FROM t QUALIFY COUNT(*) OVER (PARTITION BY name) > 1")) == 2
    assert names.value("SELECT 'A' IN (SELECT name FROM t)") is True
    assert names.value("SELECT COUNT(DISTINCT name COLLATE '') FROM t") == 4
    assert names.value("SELECT COUNT_IF(name = 'A' COLLATE 'utf8') FROM t") == 0


def test_a_function_sees_its_argument_without_the_collation(names):
    names("CREATE FUNCTION is_a(x VARCHAR) RETURNS BOOLEAN AS $$x = 'A'$$")
    names("CREATE DATA METRIC FUNCTION kinds(r TABLE(x VARCHAR)) RETURNS NUMBER AS 'SELECT COUNT(DISTINCT x) FROM r'")
    assert names.value("SELECT COUNT_IF(is_a(name)) FROM t") == 0
    assert names("SELECT kinds(SELECT name FROM t), SNOWFLAKE.CORE.DUPLICATE_COUNT(SELECT name FROM t)") == [(4, 0)]


def test_a_collation_is_listed_and_carried_to_views_and_copies(names):
    names("CREATE VIEW v AS SELECT name FROM t", "CREATE TABLE u AS SELECT name, name COLLATE '' AS plain FROM v")
    listed = "SELECT collation_name FROM information_schema.columns WHERE table_name IN ('U', 'V')"
    assert names(f"{listed} ORDER BY table_name, column_name") == [("en-ci",), (None,), ("en-ci",)]
    assert names("DESCRIBE TABLE t")[0][1] == "VARCHAR(10) COLLATE 'en-ci'"
    names("ALTER TABLE t ALTER COLUMN name TYPE VARCHAR(20) COLLATE 'en-ci'")
    assert "cannot change column" in names.error("ALTER TABLE t ALTER COLUMN name TYPE VARCHAR(30)").msg


def test_what_a_collation_rules_out(names):
    refusals = {
        "REGEXP_LIKE(name, 'a')": "does not support collation",
        "TRIM(name) RLIKE 'a'": "does not support collation",
        "REGEXP_COUNT(name, 'a')": "does not support collation",
        "REGEXP_REPLACE(name, 'a', 'b')": "does not support collation",
        "INITCAP(name)": "does not support collation",
        "name = other": "Incompatible collations",
        "name COLLATE 'en-xx'": "Unknown collation",
        "1 COLLATE 'en'": "Cannot specify a collation",
        "REPLACE(name, 'a', 'b')": "does not model",
        "name FROM t UNION SELECT name": "does not model",
    }
    for expression, words in refusals.items():
        assert words in names.error(f"SELECT {expression} FROM t").msg, expression
    assert names.value("SELECT COUNT_IF(REGEXP_LIKE(name COLLATE '', 'b')) FROM t") == 1
